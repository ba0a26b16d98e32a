//! The rules of the outer-reduce skeleton, whose first loop is kept, or folds inside a packet.

use super::access::Lanes;
use super::accumulator::{most_words, padded};
use super::builder::Plan;
use super::call::{Call, PACKET, power_above, power_below, widest};
use super::kernel::{Edge, Packets, Skeleton};
use super::name::{Name, Walk};
use super::target::{MAX_BLOCKS, MAX_SHARED_BYTES, TICKETS, TOTALS_BYTES};
use super::tuning;
use crate::math;
use crate::plan::channel::Channel;
use crate::plan::members;
use crate::plan::nest::{Loop, Loops, count};
use crate::plan::quantity::Quantity;

/// The first loop, if a packet holds several whole runs of it that go to neighbouring results.
pub fn fold(call: &Call<'_>) -> Option<Loop> {
    let ([first, next, ..], source) = (&call.nest.loops[..], call.nest.source) else { return None };
    let extent = first.extent.get;
    let folds = first.reduced
        && !next.reduced
        && call.nest.tile(source).is_none()
        && (first.moves(source).0, next.moves(source).0) == (1, extent)
        && [2, 4, 8].contains(&extent)
        && extent < call.per_packet(source);
    folds.then_some(Loop { extent: Quantity::baked(extent), ..*first })
}

/// The loops of a call, as threads see them.
struct Strips {
    packets: Packets,
    /// The first kept loop, an element at a time.
    row: Loop,
    /// The kept and the reduced loops, with the first of one of them taking a step of a whole thread or block.
    kept: Loops,
    reduced: Loops,
    /// The packets in a period, if rows are read as one run.
    period: Option<Quantity>,
}

/// Whether short rows follow each other with no gap in every input, so that a block can read them as one run.
fn is_periodic(call: &Call<'_>, totals: i64) -> bool {
    let ([row, next, ..], formula) = (&call.nest.loops[..], call.job.formula) else { return false };
    let runs_on = |port| call.nest.tile(port).is_none() && next.follows(row, Channel::offset(port));
    next.reduced
        && row.moves(call.nest.source).0 == 1
        && row.extent.get % totals != 0
        && row.extent.get < tuning::PERIODIC_PACKETS * totals
        && row.extent.get.saturating_mul(next.extent.get) >= 256 * totals
        // The longest period must fit the smallest block.
        && call.total_words() <= 16
        && formula.positions == 0
        && members(formula.read).all(runs_on)
}

impl Strips {
    fn new(call: &mut Call<'_>, fold: &Loop) -> Self {
        let (source, destination, fold_lanes) =
            (call.nest.source, call.nest.destination, fold.extent.get);
        let natural = call.natural_lanes();
        if fold_lanes > 1 {
            call.nest.loops.remove(0);
        }
        let row = call.nest.loops[0];
        let part = |reduced| {
            call.nest
                .loops
                .iter()
                .filter(|each| each.reduced == reduced)
                .copied()
                .collect::<Loops>()
        };
        let (kept, reduced) = (part(false), part(true));
        let mut totals =
            power_below((natural / fold_lanes).min(tuning::TOTAL_WORDS / call.total_words()));
        // Where the results outweigh the source, a thread's stores should be narrow enough to fill sectors together.
        if count(&reduced).get.saturating_mul(fold_lanes * call.bits(source))
            < 8 * call.bits(destination)
        {
            totals = totals.min(2 * call.per_packet(destination));
        }
        let periodic = fold_lanes == 1 && is_periodic(call, totals);
        let packets =
            |totals| Packets { fold: fold_lanes as usize, ..Packets::of(totals * fold_lanes) };
        if !periodic {
            let lanes = Lanes { within: fold, abreast: &row, others: &call.nest.loops[1..] };
            totals = lanes.widest(call, totals.min(power_above(row.extent.get)), |totals| {
                Some(packets(totals))
            });
        }
        let packets =
            Packets { positions_fall: fold.stride(Channel::POSITION) < 0, ..packets(totals) };
        let period = periodic
            .then(|| row.extent.combine(totals, |row, lanes| row / math::i64::gcd(row, lanes)));
        Strips { packets, row, kept, reduced, period }
    }

    fn totals(&self) -> i64 {
        self.packets.results() as i64
    }
}

/// A block: `height` rows of `width` threads, of `most` or fewer.
struct Block {
    width: Quantity,
    height: Quantity,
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
            fitting.min(if crowded { tuning::OUTER_SPLIT_THREADS } else { tuning::OUTER_THREADS });

        if let Some(period) = strips.period {
            // Whole lines of 128 bytes, where the period allows.
            let unit = period.combine(0, |period, _| {
                let packets =
                    widest(128 / PACKET, |packets| math::i64::lcm(period, packets) <= most / 2);
                math::i64::lcm(period, packets)
            });
            return Block {
                width: Quantity::baked(most) / unit * unit,
                height: Quantity::ONE,
                most,
            };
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
            return Block { width: row_packets, height: Quantity::baked(most) / row_packets, most };
        }
        let height = height.min(most / tuning::OUTER_WIDTH);
        Block { width: Quantity::baked(most / height), height: height.into(), most }
    }
}

/// `fold` is a loop of one iteration where nothing folds.
pub fn plan(call: &mut Call<'_>, fold: Loop, plan: &mut Plan) {
    let mut strips = Strips::new(call, &fold);
    let (row, totals, destination) = (strips.row, strips.totals(), call.nest.destination);
    let total_bytes = 4 * padded(call.total_words() as usize) as i64;
    let Block { width, height, most } = Block::choose(call, &strips, total_bytes);
    let (periodic, threads) = (strips.period.is_some(), width * height);
    // A thread that has whole results stores them itself, as a packet.
    let alone = !periodic && height.get == 1 && (totals == 1 || row.moves(destination) == (1, 0));
    let stores_aligned = call.runs_aligned(destination, 1, totals);
    let realign_stores = alone
        && !stores_aligned
        && call.can_start_early()
        && fold.extent.get == 1
        && row.extent.get >= tuning::PERIODIC_PACKETS * totals
        && count(&strips.reduced).get < 2 * tuning::OUTER_DEPTH;
    let columns = if periodic {
        strips.kept.remove(0);
        let step = width * totals;
        strips.reduced[0] = strips.reduced[0].stepped(step / row.extent).with(Channel::ALONG, step);
        row.extent
    } else {
        strips.kept[0] = row.stepped(totals).with(Channel::ACROSS, totals);
        if realign_stores {
            strips.kept[0].extent = (row.extent + (totals - 1)).div_ceil(totals);
        }
        width * totals
    };
    let (results, items) = (count(&strips.kept), count(&strips.reduced));
    let tiles = if periodic { results } else { results.div_ceil(width) };
    let is_ragged = realign_stores || row.extent.get % totals != 0;
    let edge = if periodic {
        Edge::Along
    } else if is_ragged {
        Edge::Across
    } else {
        Edge::None
    };
    let mut packets = Packets { edge, early: realign_stores, ..strips.packets };
    let abreast = row.with(if periodic { Channel::ALONG } else { Channel::ACROSS }, 1);
    let lanes = Lanes {
        within: &fold,
        abreast: &abreast,
        others: &call.nest.loops[1 + usize::from(periodic)..],
    };

    // A thread's registers hold its partials, its totals and its packets in flight.
    let words =
        totals * most_words(call.job.formula, |accumulator| accumulator.partial.words(call.wide));
    let heavy = words > 8;
    let in_flight = lanes.in_flight(call, &packets, if heavy || periodic { 4 } else { 8 });
    let realigns = in_flight < 8 && !heavy && !periodic;
    let in_flight = if realigns && words == 8 { in_flight.min(2) } else { in_flight };
    let unroll = power_above(items.div_ceil(height).get).min(in_flight);
    let whole_rounds = items.baked && height.baked && items.get % (height.get * unroll) == 0;
    (packets.unroll, packets.certain) =
        (unroll as usize, if whole_rounds { unroll as usize } else { 1 });

    let rounds = items.div_ceil(height * unroll);
    let room = TICKETS.min(TOTALS_BYTES / total_bytes / columns.get) / 2;
    let wanted = (call.capacity() / most).min(room) / tiles.get;
    let splits = if wanted < 2 || rounds.get <= 2 || realign_stores {
        Quantity::ONE
    } else {
        let splits = rounds.div_ceil(rounds.div_ceil(wanted));
        Quantity { baked: splits.baked && tiles.baked && columns.baked, ..splits }
    };
    let direct = alone && splits.get == 1 && (stores_aligned || realign_stores);

    plan.start(call, Skeleton::OuterReduce, packets, lanes);
    plan.passes(call, false, rounds.div_ceil(splits).get * unroll, 1);
    plan.walk(Walk::Kept, strips.kept.iter().copied());
    plan.walk(Walk::Items, strips.reduced.iter().copied());
    plan.flag(Name::Periodic, periodic);
    plan.flag(Name::Direct, direct);
    plan.flag(Name::RealignStores, realign_stores);
    plan.value(Name::StoreAlignment, (totals * call.size(destination)).min(PACKET));
    plan.value(Name::DestinationSizeLog2, i64::from(call.size(destination).ilog2()));
    plan.value(Name::RowLength, row.extent);
    let rows = call.nest.loops.get(1).filter(|_| periodic);
    plan.value(Name::RunLength, rows.map_or(Quantity::ZERO, |rows| row.extent * rows.extent));
    plan.value(
        Name::RowPosition,
        rows.map_or(Quantity::ZERO, |rows| rows.strides.get(Channel::POSITION)),
    );
    plan.value(Name::Totals, totals);
    plan.value(Name::Results, results);
    plan.value(Name::Items, items);
    plan.divisor(Name::Width, width);
    plan.value(Name::Height, height);
    plan.divisor(Name::Columns, columns);
    plan.value(Name::CellRows, threads * totals / columns);
    plan.flag(Name::Split, splits.get > 1);
    plan.divisor(Name::Tiles, if splits.get > 1 { tiles } else { Quantity::ONE });
    plan.value(Name::Splits, splits);
    plan.value(Name::MergeRows, (threads / columns).combine(1, i64::max));
    plan.divisor(Name::FanIn, (threads * tuning::MERGE_DEPTH / columns).combine(4, i64::max));
    if splits.get > 1 && !heavy {
        plan.kernel.min_blocks = (tuning::RESIDENT_THREADS / most).clamp(1, 1024 / most);
    }
    let cells = threads.get * totals;
    let shared_bytes = if direct { 0 } else { (cells + cells / 16 + 1) * total_bytes };
    plan.launch(call, tiles.get * splits.get, threads, most, shared_bytes);
}
