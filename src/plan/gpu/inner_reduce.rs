//! The rules of the inner-reduce skeleton, whose first loop is reduced.

use super::accumulator::Accumulator;
use super::builder::{Digit, Lists, Plan};
use super::call::{Call, PACKET, power_above, power_below, widest};
use super::kernel::{ALONG, Access, Skeleton};
use super::target::{MAX_BLOCKS, TICKETS};
use super::tuning;
use crate::plan::nest::{POSITION, SOURCE, count};
use crate::plan::value::Value;

/// Room for a total from each of 32 warps.
const SHARED_BYTES: i64 = 34 * 16;
const MAX_THREADS: i64 = 1024;

/// How threads and blocks share the packets of the results.
struct Sharing {
    threads: i64,
    group: i64,
    splits: Value,
}

impl Sharing {
    fn choose(call: &Call<'_>, results: Value, items: Value, packet_bytes: i64) -> Self {
        // Four threads read a pair of sectors together, if that leaves each two packets.
        let least = power_above(items.div_ceil(2).get).clamp(2, 4);
        let deep = power_above(items.div_ceil(tuning::INNER_UNROLL).get).max(least);
        let busy = power_above(call.capacity() / results.get);
        let group = deep
            .max(busy)
            .min(power_above(items.get))
            .min(power_below(MAX_BLOCKS / results.get * 128));
        if group <= tuning::INNER_THREADS {
            return Sharing { threads: tuning::INNER_THREADS, group, splits: Value::ONE };
        }
        let bytes = items.get.saturating_mul(packet_bytes);
        let block = if busy > tuning::INNER_THREADS {
            group.min(MAX_THREADS)
        } else {
            tuning::INNER_THREADS
        };
        let unsplit = Sharing { threads: block, group: block, splits: Value::ONE };
        if bytes <= tuning::UNSPLIT_BYTES {
            return unsplit;
        }

        // Long rows are split to fill the GPU, and then so that the last blocks to run are short.
        let threads = tuning::INNER_SPLIT_THREADS;
        let wave = call.capacity() / threads;
        let waves = (bytes.saturating_mul(results.get) / (wave * tuning::INNER_BLOCK_BYTES))
            .clamp(1, tuning::INNER_WAVES);
        let most = (wave * waves).min(TICKETS) / results.get;
        let rounds = items.div_ceil(threads * tuning::INNER_UNROLL);
        let splits = rounds.div_ceil(rounds.div_ceil(most.max(1)));
        if splits.get == 1 {
            return unsplit;
        }
        let splits = Value { baked: splits.baked && results.baked, ..splits };
        Sharing { threads, group: threads, splits }
    }
}

pub fn plan(call: &Call<'_>, accumulator: &Accumulator, lists: Lists) -> Plan {
    let (first, size) = (&call.nest.loops[0], call.size(SOURCE));
    let lanes = widest((PACKET / size).min(power_above(first.extent.get)), |lanes| {
        call.packs(SOURCE, lanes)
    });
    let packets = first.stepped(lanes.into());
    let others = |reduced| call.nest.loops[1..].iter().filter(move |each| each.reduced == reduced);
    let (results, items) = (count(others(false)), packets.extent * count(others(true)));
    let Sharing { threads, group, splits } = Sharing::choose(call, results, items, lanes * size);
    let per_thread = items.div_ceil(splits * group).get;
    let realign = !call.runs_aligned(SOURCE, 1, lanes);
    let in_flight = if lanes * size < PACKET { 8 } else { tuning::INNER_UNROLL };
    // A realigned packet is two loads, and twice the registers.
    let unroll = power_above(per_thread).min(in_flight >> u32::from(realign));
    let access = Access {
        lanes: lanes as usize,
        fold: lanes as usize,
        positions_fall: first.stride(POSITION) < 0,
        unroll: unroll as usize,
        realign,
        masked: first.extent.get % lanes != 0,
        ..Access::SCALAR
    };

    let mut plan = Plan::new(lists, call, Skeleton::InnerReduce, access);
    plan.accumulate(call, accumulator, first, per_thread);
    plan.walk("kept", others(false).map(Digit::from));
    plan.walk(
        "reduced",
        [Digit::from(&packets).with(ALONG, lanes)].into_iter().chain(others(true).map(Digit::from)),
    );
    plan.clip(call, access.realign || access.masked);
    plan.value("run_length", first.extent);
    plan.value("items", items);
    plan.flag("whole_rounds", items.get % (group * unroll) == 0);
    plan.value("results", results);
    plan.value("group", group);
    let groups = threads / group;
    plan.value("groups", groups);
    plan.flag("whole_blocks", groups == 1 || (results.baked && results.get % groups == 0));
    plan.flag("split", splits.get > 1);
    plan.value("splits", splits);
    plan.divisor("split_results", if splits.get > 1 { results } else { Value::ONE });
    plan.launch(results.div_ceil(groups).get * splits.get, threads.into(), threads, SHARED_BYTES)
}
