//! The rules of the outer-reduce skeleton, whose first loop is kept, or folds inside a packet.

use super::accumulator::Accumulator;
use super::builder::{Digit, Lists, Plan};
use super::call::{Call, PACKET, power_above, power_below, widest};
use super::kernel::{ACROSS, ALONG, Access, Skeleton};
use super::target::{MAX_BLOCKS, MAX_SHARED_BYTES, TICKETS, TOTALS_BYTES};
use super::tuning;
use crate::math;
use crate::plan::nest::{DESTINATION, Loop, Loops, POSITION, SOURCE, count};
use crate::plan::value::Value;

/// The most bytes of totals in a thread's registers.
const TOTALS_PER_THREAD: i64 = 128;
/// Ragged rows of fewer packets waste too much of their last one.
const PERIODIC_PACKETS: i64 = 16;
/// Totals that a thread reads from the scratch in one level of a merge.
const MERGE_DEPTH: i64 = 24;

/// The first loop, if a packet holds several whole runs of it that go to neighbouring results.
pub fn fold(call: &Call<'_>) -> Option<Loop> {
    let [first, next, ..] = call.nest.loops[..] else { return None };
    let extent = first.extent.get;
    let folds = first.reduced
        && !next.reduced
        && call.tile(SOURCE).is_none()
        && (first.stride(SOURCE), next.stride(SOURCE)) == (1, extent)
        && [2, 4, 8].contains(&extent)
        && extent * call.size(SOURCE) < PACKET;
    folds.then_some(Loop { extent: Value::baked(extent), ..first })
}

/// The loops of a call, as threads see them.
struct Strips {
    access: Access,
    /// The first kept loop, an element at a time.
    row: Loop,
    /// The kept and the reduced loops, with the first of one of them taking a step of a whole thread or block.
    kept: Loops,
    reduced: Loops,
    /// The packets in a period, if rows are read as one run.
    period: Option<Value>,
}

impl Strips {
    fn new(call: &mut Call<'_>, accumulator: &Accumulator, fold: &Loop) -> Self {
        let (size, fold_lanes) = (call.size(SOURCE), fold.extent.get);
        if fold_lanes > 1 {
            call.nest.loops.remove(0);
        }
        let row = call.nest.loops[0];
        let part = |reduced| {
            call.nest
                .loops
                .iter()
                .copied()
                .filter(|each| each.reduced == reduced)
                .collect::<Loops>()
        };
        let (kept, reduced) = (part(false), part(true));
        let mut totals = (PACKET / size / fold_lanes)
            .min(TOTALS_PER_THREAD / 4 / accumulator.total.words(call.wide));
        // Where the results outweigh the source, a thread's stores should be narrow enough to fill sectors together.
        if count(&reduced).get.saturating_mul(fold_lanes * size) < 8 * call.size(DESTINATION) {
            totals = totals.min(2 * PACKET / call.size(DESTINATION));
        }
        let periodic = fold_lanes == 1
            && call.tile(SOURCE).is_none()
            && row.stride(SOURCE) == 1
            && row.extent.get % totals != 0
            && row.extent.get < PERIODIC_PACKETS * totals
            && call
                .nest
                .loops
                .get(1)
                .is_some_and(|next| next.reduced && next.stride(SOURCE) == row.extent.get)
            && row.extent.get.saturating_mul(reduced[0].extent.get) >= 256 * totals;
        if !periodic {
            let most = totals.min(power_above(row.extent.get));
            totals = widest(most, |totals| fold_lanes > 1 || call.packs(SOURCE, totals));
        }
        let lanes = totals * fold_lanes;
        let access = Access {
            lanes: lanes as usize,
            fold: fold_lanes as usize,
            positions_fall: fold.stride(POSITION) < 0,
            realign: !call.runs_aligned(SOURCE, if periodic { 2 } else { 1 }, lanes),
            masked: periodic,
            ..Access::SCALAR
        };
        let period = periodic
            .then(|| row.extent.combine(lanes, |row, lanes| row / math::i64::gcd(row, lanes)));
        Strips { access, row, kept, reduced, period }
    }

    fn totals(&self) -> i64 {
        self.access.results() as i64
    }
}

/// A block: `height` rows of `width` threads, of `most` or fewer.
struct Block {
    width: Value,
    height: Value,
    most: i64,
}

impl Block {
    fn choose(call: &Call<'_>, strips: &Strips, total_bytes: i64) -> Self {
        let row_packets = strips.row.extent.div_ceil(strips.totals());
        let packets = row_packets.get * count(&strips.kept[1..]).get;
        let items = count(&strips.reduced).get;
        let crowded = packets.saturating_mul(tuning::OUTER_THREADS / tuning::OUTER_WIDTH)
            < call.capacity()
            && packets.saturating_mul(items) > call.capacity();
        let fitting = power_below(MAX_SHARED_BYTES * 3 / 4 / (strips.totals() * total_bytes));
        let most =
            if crowded { tuning::OUTER_SPLIT_THREADS.min(fitting) } else { tuning::OUTER_THREADS };

        if let Some(period) = strips.period {
            // Whole lines of 128 bytes, where the period allows.
            let unit = period.combine(0, |period, _| {
                let packets =
                    widest(128 / PACKET, |packets| math::i64::lcm(period, packets) <= most / 2);
                math::i64::lcm(period, packets)
            });
            return Block { width: Value::baked(most) / unit * unit, height: Value::ONE, most };
        }
        let narrow = row_packets.get < tuning::OUTER_WIDTH / 2;
        let deep = power_below(items / if narrow { 2 } else { tuning::OUTER_DEPTH });
        let busy = power_above(2 * call.capacity() / packets).min(power_below(items / 2));
        let height = deep.max(busy).min(power_below(MAX_BLOCKS / packets * 128));
        if row_packets.get < 2 * tuning::OUTER_WIDTH && height * row_packets.get >= most {
            // Where tiles abound, a smaller block has fewer totals to merge for each packet that it reads.
            let abound = packets / row_packets.get >= call.capacity() / 64;
            let enough = power_above(items.saturating_mul(row_packets.get) / 16).max(64);
            let most = if abound { most.min(enough) } else { most };
            return Block { width: row_packets, height: Value::baked(most) / row_packets, most };
        }
        let height = height.min(most / tuning::OUTER_WIDTH);
        Block { width: Value::baked(most / height), height: height.into(), most }
    }
}

/// `fold` is a loop of one iteration where nothing folds.
pub fn plan(call: &mut Call<'_>, accumulator: &Accumulator, fold: Loop, lists: Lists) -> Plan {
    let mut strips = Strips::new(call, accumulator, &fold);
    let (row, totals) = (strips.row, strips.totals());
    let total_bytes = 4 * accumulator.total.words(call.wide);
    let Block { width, height, most } = Block::choose(call, &strips, total_bytes);
    let (periodic, threads) = (strips.period.is_some(), width * height);
    let store_bytes = totals * call.size(DESTINATION);
    // A thread that has whole results stores them itself, as a packet.
    let alone = !periodic && height.get == 1 && call.packs(DESTINATION, totals);
    let stores_aligned = call.runs_aligned(DESTINATION, 1, totals);
    let realign_stores = alone
        && !stores_aligned
        && call.tile(SOURCE).is_none()
        && row.extent.get >= PERIODIC_PACKETS * totals
        && count(&strips.reduced).get < 2 * tuning::OUTER_DEPTH;
    strips.access.realign |= realign_stores;
    let (columns, run_length) = if periodic {
        let rows = strips.reduced[0];
        strips.kept.remove(0);
        strips.reduced[0] = rows.stepped(width * totals / row.extent);
        (row.extent, row.extent * rows.extent)
    } else {
        strips.kept[0] = row.stepped(totals.into());
        if realign_stores {
            strips.kept[0].extent = (row.extent + (totals - 1)).div_ceil(totals);
        }
        (width * totals, Value::ZERO)
    };
    let (packets, items) = (count(&strips.kept), count(&strips.reduced));
    let tiles = if periodic { packets } else { packets.div_ceil(width) };

    // A thread's registers hold its partials, its totals and its packets in flight.
    let words = totals * accumulator.partial.words(call.wide);
    let heavy = words > 8;
    let in_flight = match strips.access.realign {
        true if words >= 8 || periodic => 2,
        false if !heavy && !periodic => 8,
        _ => 4,
    };
    let unroll = power_above(items.div_ceil(height).get).min(in_flight);
    strips.access.unroll = unroll as usize;

    let rounds = items.div_ceil(height * unroll);
    let room = TICKETS.min(TOTALS_BYTES / total_bytes / columns.get) / 2;
    let wanted = (call.capacity() / most).min(room) / tiles.get;
    let splits = if wanted < 2 || rounds.get <= 2 || realign_stores {
        Value::ONE
    } else {
        let splits = rounds.div_ceil(rounds.div_ceil(wanted));
        Value { baked: splits.baked && tiles.baked && columns.baked, ..splits }
    };
    let direct = alone && splits.get == 1 && (stores_aligned || realign_stores);
    let ragged_rows = realign_stores || row.extent.get % totals != 0;

    let mut plan = Plan::new(lists, call, Skeleton::OuterReduce, strips.access);
    plan.accumulate(call, accumulator, &fold, rounds.div_ceil(splits).get * unroll);
    let first_of = |loops: &'_ Loops, field: usize, step: Value| {
        let digits = loops.clone().into_iter().enumerate();
        digits.map(move |(index, each)| {
            Digit::from(&each).with(field, if index == 0 { step } else { Value::ZERO })
        })
    };
    plan.walk(
        "kept",
        first_of(&strips.kept, ACROSS, Value::baked(if periodic { 0 } else { totals })),
    );
    plan.walk(
        "reduced",
        first_of(&strips.reduced, ALONG, if periodic { width * totals } else { Value::ZERO }),
    );
    plan.walk("lane", [Digit::from(&row).with(ACROSS, 1)]);
    plan.clip(call, strips.access.realign || ragged_rows);
    plan.flag("periodic", periodic);
    plan.flag("direct", direct);
    plan.flag("realign_stores", realign_stores);
    plan.value("store_bytes", store_bytes.min(PACKET));
    plan.value("source_step", fold.extent);
    plan.flag("ragged_rows", ragged_rows);
    plan.value("run_length", run_length);
    plan.value("row_length", row.extent);
    plan.value(
        "row_position",
        if periodic { call.nest.loops[1].strides[POSITION] } else { Value::ZERO },
    );
    plan.value("totals", totals);
    plan.value("packets", packets);
    plan.value("items", items);
    plan.flag(
        "whole_rounds",
        items.baked && height.baked && items.get % (height.get * unroll) == 0,
    );
    plan.divisor("width", width);
    plan.value("height", height);
    plan.divisor("columns", columns);
    plan.value("cell_rows", threads * totals / columns);
    plan.flag("split", splits.get > 1);
    plan.divisor("tiles", if splits.get > 1 { tiles } else { Value::ONE });
    plan.value("splits", splits);
    plan.value("slots_per_tile", splits * 2);
    plan.value("merge_rows", (threads / columns).combine(1, i64::max));
    plan.divisor("fan_in", (threads * MERGE_DEPTH / columns).combine(4, i64::max));
    if splits.get > 1 && !heavy {
        plan.kernel.min_blocks = (tuning::RESIDENT_THREADS / most).clamp(1, 1024 / most);
    }
    let cells = threads.get * totals;
    let shared_bytes = if direct { 0 } else { (cells + cells / 16 + 1) * total_bytes };
    plan.launch(tiles.get * splits.get, threads, most, shared_bytes)
}
