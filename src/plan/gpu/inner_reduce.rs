//! The rules of the inner-reduce skeleton, whose first loop is reduced.

use super::accumulator::{padded, partial_words};
use super::builder::Plan;
use super::call::{Call, MAX_THREADS, PACKET, WARP, lanes_for, power_above, power_below};
use super::kernel::{Edge, Packets, Skeleton};
use super::name::Name;
use super::stream::{along_first, packets_along, packets_of};
use super::target::{MAX_BLOCKS, TICKETS, TOTALS_BYTES};
use super::tuning;
use super::variants::nominal;
use crate::plan::nest::count;
use crate::plan::quantity::Quantity;

/// Room for the totals of each of 32 warps.
const CELLS: i64 = 34;

/// How threads and blocks share the packets of the results.
struct Sharing {
    threads: i64,
    group: i64,
    splits: Quantity,
}

impl Sharing {
    fn choose(call: &Call<'_>, results: Quantity, items: Quantity, packet_bytes: i64) -> Self {
        // Four threads read a pair of sectors together, if that leaves each two packets.
        let least = power_above(items.div_ceil(2).get).clamp(2, 4);
        let deep = power_above(items.div_ceil(tuning::INNER_UNROLL).get).max(least);
        let busy =
            power_above(call.capacity() / if items.baked { nominal(results) } else { results.get });
        let group = deep
            .max(busy)
            .min(power_above(items.get))
            .min(power_below(MAX_BLOCKS / results.get * 128));
        if group <= tuning::INNER_THREADS {
            return Sharing { threads: tuning::INNER_THREADS, group, splits: Quantity::ONE };
        }
        let bytes = items.get.saturating_mul(packet_bytes);
        let least_block = match partial_words(call.job.formula, call.positions()) {
            ..=2 => tuning::INNER_THREADS,
            _ => tuning::INNER_BUSY_THREADS,
        };
        let block = if busy > tuning::INNER_THREADS {
            group.min(MAX_THREADS)
        } else {
            least_block.max(busy)
        };
        let unsplit = Sharing { threads: block, group: block, splits: Quantity::ONE };
        if bytes <= tuning::UNSPLIT_BYTES {
            return unsplit;
        }

        // Long rows are split to fill the GPU, and then so that the last blocks to run are short.
        let threads = tuning::INNER_SPLIT_THREADS;
        let wave = call.capacity() / threads;
        let waves = (bytes.saturating_mul(results.get) / (wave * tuning::INNER_BLOCK_BYTES))
            .clamp(1, tuning::INNER_WAVES);
        let cells = TOTALS_BYTES / (4 * padded(call.total_words() as usize) as i64);
        let most = (wave * waves).min(TICKETS).min(cells) / results.get;
        let rounds = items.div_ceil(threads * tuning::INNER_UNROLL);
        let splits = rounds.div_ceil(rounds.div_ceil(most.max(1)));
        if splits.get == 1 {
            return unsplit;
        }
        let splits = Quantity { baked: splits.baked && results.baked, ..splits };
        Sharing { threads, group: threads, splits }
    }
}

pub fn plan(call: &Call<'_>, plan: &mut Plan) {
    let lanes = along_first(call);
    let first = lanes.within;
    let most = lanes_for(first.extent, call.natural_lanes());
    let mut packets = packets_of(call, lanes.widest(call, most, |lanes| Some(Packets::of(lanes))));
    let along = packets_along(first, &packets);
    let others = |reduced| lanes.others.iter().filter(move |each| each.reduced == reduced);
    let (results, items) = (count(others(false)), along.extent * count(others(true)));
    let packet_bytes = (packets.lanes as i64 * call.bits(call.nest.source) / 8).max(1);
    let Sharing { threads, group, splits } = Sharing::choose(call, results, items, packet_bytes);
    // Rows of a run-time length share one kernel, which is told how they are shared.
    let chosen = |get| Quantity { get, baked: items.baked };
    let per_thread = items.div_ceil(splits * group);
    let in_flight = if packet_bytes < PACKET { 8 } else { tuning::INNER_UNROLL };
    let in_flight = lanes.in_flight(call, &packets, in_flight, tuning::WORDS_IN_FLIGHT);
    let unroll = lanes_for(per_thread, in_flight);
    packets.unroll = unroll as usize;
    packets.certain =
        if items.baked && items.get % (group * unroll) == 0 { packets.unroll } else { 1 };

    plan.start(call, Skeleton::InnerReduce, packets, lanes);
    let cell_bytes = plan.passes(call, false, per_thread, 1);
    plan.offer_interior(call, per_thread.baked_if(results.baked), first.extent);
    plan.walk_rows(call, &along);
    if packets.edge == Edge::Along {
        plan.value(Name::RunLength, first.extent);
    }
    plan.value(Name::Items, items);
    plan.value(Name::Results, results);
    plan.value(Name::Width, 1);
    plan.divisor(Name::Group, chosen(group));
    plan.value(Name::WarpMembers, chosen(group.min(WARP)));
    plan.value(Name::GroupWarps, chosen((group / WARP).max(1)));
    let (groups, is_split) = (threads / group, splits.get > 1);
    plan.value(Name::Groups, chosen(groups));
    plan.flag(
        Name::WholeBlocks,
        items.baked && (groups == 1 || (results.baked && results.get % groups == 0)),
    );
    plan.switch(Name::Split, is_split, items.baked);
    plan.value(Name::Splits, splits.baked_if(items.baked));
    plan.divisor(Name::Tiles, if is_split { results } else { Quantity::ONE }.baked_if(items.baked));
    let (blocks, most) = (
        results.div_ceil(groups).get * splits.get,
        if items.baked { threads } else { MAX_THREADS },
    );
    plan.launch(call, blocks, chosen(threads), most, CELLS * cell_bytes);
}
