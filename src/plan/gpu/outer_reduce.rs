//! The rules of the outer-reduce skeleton, whose first loop is kept, or folds inside a packet.

use super::access::{Lanes, Pattern};
use super::accumulator::{padded, partial_words};
use super::builder::Plan;
use super::call::{Call, MAX_LANES, PACKET, lanes_for, power_above, power_below, widest};
use super::folding::Fold;
use super::kernel::{Edge, Packets, Skeleton};
use super::name::{Name, Walk};
use super::target::{MAX_BLOCKS, MAX_SHARED_BYTES, TICKETS, TOTALS_BYTES};
use super::tuning;
use crate::math;
use crate::plan::channel::Channel;
use crate::plan::members;
use crate::plan::nest::{Loop, Loops, count};
use crate::plan::quantity::Quantity;

/// The loops of a call, as threads see them.
struct Strips {
    packets: Packets,
    /// The lanes of one result, and the length of its run if that is not a whole number of those.
    within: Loop,
    ragged_run: Option<Quantity>,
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
        && !(call.variants.displaced || call.variants.rare)
        && row.moves(call.nest.source).0 == 1
        && row.extent.get % totals != 0
        && row.extent.get < tuning::PERIODIC_PACKETS * totals
        && row.extent.get.saturating_mul(next.extent.get) >= 256 * totals
        // The longest period must fit the smallest block.
        && call.total_words() <= 16
        && formula.positions == 0
        && members(formula.read).all(runs_on)
}

/// Whether a partial needs as many words again while a batch joins it.
fn is_bulky(call: &Call<'_>) -> bool {
    partial_words(call.job.formula, call.positions()) >= tuning::BULKY_PARTIAL_WORDS
}

/// The results that a thread has registers for.
fn most_totals(call: &Call<'_>) -> i64 {
    (tuning::TOTAL_WORDS >> u32::from(is_bulky(call))) / call.total_words()
}

impl Strips {
    fn new(call: &mut Call<'_>, fold: Option<&Fold>) -> Self {
        let (source, destination) = (call.nest.source, call.nest.destination);
        let within = fold.map_or(Loop::unit(true), |fold| fold.within(call));
        let (taps, mut ragged_run) = (within.extent.get, None);
        let mut totals = match fold {
            Some(fold) => fold.results,
            None => power_below(call.natural_lanes().min(most_totals(call))),
        };
        if let Some(fold) = fold {
            let run = call.nest.loops.remove(fold.run);
            // Only windows that overlap are longer than a packet's part of them, or could be.
            if call.nest.loops[0].moves(source).0 != taps && run.extent != within.extent {
                ragged_run =
                    Some(run.extent).filter(|length| !length.baked || length.get % taps != 0);
                call.nest.loops.insert(1, run.stepped(taps).with(Channel::ALONG, taps));
            }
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
        // Where the results outweigh the source, a thread's stores should be narrow enough to fill sectors together.
        let items = count(&reduced);
        if items.baked
            && items.get.saturating_mul(taps * call.bits(source)) < 8 * call.bits(destination)
        {
            totals = totals.min((2 * call.per_packet(destination)).max(if fold.is_some() {
                4
            } else {
                1
            }));
        }
        let periodic = fold.is_none() && is_periodic(call, totals);
        let packets = |totals| Packets { fold: taps as usize, ..Packets::of(totals * taps) };
        if !periodic {
            let lanes = Lanes { within: &within, abreast: &row, others: &call.nest.loops[1..] };
            // A short row would leave much of its last packet empty.
            let is_filled = |totals| {
                let spare = math::i64::round_up(row.extent.get, totals) - row.extent.get;
                !row.extent.baked || 2 * spare <= row.extent.get || totals * call.bits(source) <= 32
            };
            totals = lanes.widest(call, lanes_for(row.extent, totals), |totals| {
                is_filled(totals).then(|| packets(totals))
            });
        }
        let packets =
            Packets { positions_fall: within.stride(Channel::POSITION) < 0, ..packets(totals) };
        let period = periodic
            .then(|| row.extent.combine(totals, |row, lanes| row / math::i64::gcd(row, lanes)));
        Strips { packets, within, ragged_run, row, kept, reduced, period }
    }

    fn totals(&self) -> i64 {
        self.packets.results() as i64
    }

    /// The words of a thread's partials.
    fn words(&self, call: &Call<'_>) -> i64 {
        self.totals() * partial_words(call.job.formula, call.positions())
    }

    /// Whether a thread is given more registers, for longer batches. With run-time loops those would still spill.
    fn is_roomy(&self, call: &Call<'_>) -> bool {
        is_bulky(call) && self.words(call) > 8 && !call.variants.loose
    }
}

/// A block: `height` rows of `width` threads, of `most` or fewer.
struct Block {
    width: Quantity,
    height: Quantity,
    most: i64,
    /// The greatest `most` at any extents.
    limit: i64,
}

impl Block {
    fn choose(call: &Call<'_>, strips: &Strips, total_bytes: i64, is_flat: bool) -> Self {
        let row_packets = strips.row.extent.div_ceil(strips.totals());
        let packets = row_packets.get * count(&strips.kept[1..]).get;
        let items = count(&strips.reduced).get;
        let crowded = packets.saturating_mul(tuning::OUTER_THREADS / tuning::OUTER_WIDTH)
            < call.capacity()
            && packets.saturating_mul(items) > call.capacity();
        let fitting = power_below(MAX_SHARED_BYTES * 3 / 4 / (strips.totals() * total_bytes));
        let is_large = crowded && !strips.is_roomy(call);
        let most =
            fitting.min(if is_large { tuning::OUTER_SPLIT_THREADS } else { tuning::OUTER_THREADS });
        let limit = fitting.min(tuning::OUTER_SPLIT_THREADS);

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
                limit,
            };
        }
        let narrow = row_packets.get < tuning::OUTER_WIDTH / 2;
        let deep = power_below(items / if narrow { 2 } else { tuning::OUTER_DEPTH });
        let busy = power_above(2 * call.capacity() / packets).min(power_below(items / 2));
        let height = deep.max(busy).min(power_below(MAX_BLOCKS / packets * 128));
        let height = if is_flat { 1 } else { height };
        if row_packets.get < 2 * tuning::OUTER_WIDTH && height * row_packets.get >= most {
            // Where tiles abound, a smaller block has fewer totals to merge for each packet that it reads.
            let abound = packets / row_packets.get >= call.capacity() / 64;
            let enough = power_above(items.saturating_mul(row_packets.get) / 16).max(64);
            let most = if abound { most.min(enough) } else { most };
            return Block {
                width: row_packets,
                height: Quantity::baked(most) / row_packets,
                most,
                limit,
            };
        }
        // A small job ends sooner in narrow strips than in blocks that must merge their totals.
        let packet_bytes = (strips.packets.lanes as i64 * call.bits(call.nest.source) / 8).max(1);
        let line = (tuning::NARROW_STRIP_BYTES / packet_bytes).clamp(1, tuning::OUTER_WIDTH);
        let is_small = packets.saturating_mul(items) <= tuning::NARROW_JOB_BYTES / packet_bytes;
        if crowded && is_small && packets / line >= call.target.multiprocessors {
            let height = height.min(most / line);
            return Block {
                width: Quantity::baked(most / height),
                height: height.into(),
                most,
                limit,
            };
        }
        let height = height.min(most / tuning::OUTER_WIDTH);
        Block { width: Quantity::baked(most / height), height: height.into(), most, limit }
    }
}

pub fn plan(call: &mut Call<'_>, fold: Option<Fold>, plan: &mut Plan) {
    // Whole runs of a run-time length have one plan, in which a thread has its results alone.
    let is_flat = fold.as_ref().is_some_and(|fold| {
        !call.nest.loops[fold.run].extent.baked
            && call.nest.loops[1 - fold.run].moves(call.nest.source).0 == fold.taps
    });
    let mut strips = Strips::new(call, fold.as_ref());
    let (row, totals, destination) = (strips.row, strips.totals(), call.nest.destination);
    let total_bytes = 4 * padded(call.total_words() as usize) as i64;
    let Block { width, height, most, limit } = Block::choose(call, &strips, total_bytes, is_flat);
    let (periodic, is_baked) = (strips.period.is_some(), !call.variants.loose);
    if !row.extent.baked && (periodic || call.variants.displaced) {
        call.variants.make_ragged();
    }
    // A thread that has whole results stores them itself, as a packet.
    let alone = !periodic
        && !call.variants.rare
        && height.get == 1
        && (totals == 1 || row.moves(destination) == (1, 0));
    let stores_aligned = alone
        && call.trusts_runs(destination, totals)
        && (!call.variants.crowded || row.extent.baked || call.variants.is_tidy());
    let realign_stores = alone
        && !stores_aligned
        && call.can_start_early(destination)
        && fold.is_none()
        && row.extent.get >= tuning::PERIODIC_PACKETS * totals
        && count(&strips.reduced).get < 2 * tuning::OUTER_DEPTH;
    // A static period has a block of two sizes.
    let is_settled = is_baked || (periodic && row.extent.baked);
    let (width, height) = (width.baked_if(is_settled), height.baked_if(is_baked || periodic));
    let threads = width * height;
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
    let edge = match strips.ragged_run {
        Some(_) => Edge::Both,
        None if periodic => Edge::Along,
        None if realign_stores || !call.divides(totals, row.extent) => Edge::Across,
        None => Edge::None,
    };
    let mut packets =
        Packets { edge, early: realign_stores.then_some(destination), ..strips.packets };
    let abreast = row.with(if periodic { Channel::ALONG } else { Channel::ACROSS }, 1);
    let lanes = Lanes {
        within: &strips.within,
        abreast: &abreast,
        others: &call.nest.loops[1 + usize::from(periodic)..],
    };

    // A thread's registers hold its partials, its totals and its packets in flight.
    let (words, is_roomy) = (strips.words(call), strips.is_roomy(call));
    let (loaded, realigns) = lanes.loads(call, &packets);
    let in_flight = match packets.lanes as i64 > MAX_LANES {
        true => tuning::WINDOW_UNROLL,
        false if realigns && words == 8 && loaded > 4 => 4,
        false if words > 8 || periodic => {
            let is_halved = is_bulky(call) && !is_roomy;
            ((tuning::OUTER_BUSY_WORDS >> u32::from(is_halved)) / loaded.max(1)).max(4)
        }
        false if loaded == 1 => tuning::OUTER_BUSY_WORDS,
        false => 8,
    };
    let unroll = lanes_for(
        items.div_ceil(height),
        lanes.in_flight(call, &packets, in_flight, tuning::WORDS_IN_FLIGHT),
    );
    let unroll = if is_flat { unroll.min(2) } else { lanes_for(items, unroll) };
    let whole_rounds = items.baked && height.baked && items.get % (height.get * unroll) == 0;
    (packets.unroll, packets.certain) =
        (unroll as usize, if whole_rounds { unroll as usize } else { 1 });

    let rounds = items.div_ceil(height * unroll);
    let room = TICKETS.min(TOTALS_BYTES / total_bytes / columns.get) / 2;
    let resident = if is_roomy { tuning::ROOMY_RESIDENT_THREADS } else { tuning::RESIDENT_THREADS };
    let wanted = (call.target.multiprocessors * resident / most).min(room) / tiles.get;
    let splits = if wanted < 2 || rounds.get <= 2 || realign_stores || is_flat {
        Quantity::ONE
    } else {
        let splits = rounds.div_ceil(rounds.div_ceil(wanted));
        Quantity { baked: splits.baked && tiles.baked && columns.baked, ..splits }
    };
    let direct = splits.get == 1 && (stores_aligned || realign_stores || (alone && fold.is_some()));
    let (is_split, splits) = (splits.get > 1, splits.baked_if(is_baked || direct));

    plan.start(call, Skeleton::OuterReduce, packets, lanes);
    // These are stored one at a time, so their alignment need not make another kernel.
    for port in call.ports().filter(|&port| !direct && !call.reads(port)) {
        let access = plan.access_mut(port);
        (access.pattern, access.aligned) = (Pattern::Strided, 1);
    }
    // Many totals leave no registers for a flush that is not needed.
    let per_thread = if direct { items } else { rounds.div_ceil(splits) * unroll };
    let is_crammed =
        periodic && !call.variants.crowded && totals * call.total_words() > tuning::TOTAL_WORDS / 2;
    plan.passes(call, false, Quantity { baked: per_thread.baked || is_crammed, ..per_thread }, 1);
    let folded = usize::from(
        fold.is_some()
            && call.nest.loops.get(1).is_none_or(|next| next.stride(Channel::ALONG) == 0),
    );
    let [kept, reduced] = [false, true].map(|reduced| call.variants.digits(reduced));
    let sure = usize::from(periodic || (fold.is_some() && folded == 0));
    plan.loose_walk(
        call,
        Walk::Kept,
        strips.kept.iter().copied(),
        usize::from(!periodic),
        kept.saturating_sub(periodic.into()),
    );
    plan.loose_walk(
        call,
        Walk::Items,
        strips.reduced.iter().copied(),
        sure,
        reduced.saturating_sub(folded),
    );
    plan.flag(Name::Periodic, periodic);
    plan.flag(Name::Direct, direct);
    plan.flag(Name::RealignStores, realign_stores);
    plan.value(Name::StoreAlignment, (totals * call.size(destination)).min(PACKET));
    plan.value(Name::DestinationSizeLog2, i64::from(call.size(destination).ilog2()));
    plan.value(Name::RowLength, row.extent);
    let rows = call.nest.loops.get(1).filter(|_| periodic);
    let run_length = strips.ragged_run.or(rows.map(|rows| row.extent * rows.extent));
    let run_length = run_length.unwrap_or(Quantity::ZERO);
    plan.value(Name::RunLength, run_length);
    plan.offer_interior(call, per_thread, run_length);
    plan.value(
        Name::RowPosition,
        rows.map_or(Quantity::ZERO, |rows| rows.strides.get(Channel::POSITION)),
    );
    plan.value(Name::Totals, totals);
    plan.value(Name::Results, results);
    plan.value(Name::Items, items);
    plan.divisor(Name::Width, width);
    plan.value(Name::Height, if direct { Quantity::ONE } else { height });
    plan.divisor(Name::Columns, columns);
    plan.value(Name::CellRows, threads * totals / columns);
    plan.switch(Name::Split, is_split, is_baked || direct);
    plan.divisor(
        Name::Tiles,
        if is_split { tiles } else { Quantity::ONE }.baked_if(is_baked || direct),
    );
    plan.value(Name::Splits, splits);
    let depth = tuning::MERGE_DEPTH.min(tuning::MERGE_BYTES / total_bytes).max(2);
    plan.value(Name::MergeRows, (threads / columns).combine(1, i64::max));
    plan.divisor(Name::FanIn, (threads * depth / columns).combine(4, i64::max));
    let cells = threads.get * totals;
    let shared_bytes = if direct { 0 } else { (cells + cells / 16 + 1) * total_bytes };
    plan.launch(
        call,
        tiles.get * splits.get,
        threads,
        if is_settled { most } else { limit },
        shared_bytes,
    );
    plan.kernel.min_blocks = resident / plan.kernel.max_threads;
}
