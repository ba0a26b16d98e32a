//! The rules of the outer-reduce skeleton, whose first loop is kept.

use super::runs::LONG_RUN_PACKETS;
use super::strips::{self, DEPTH, Strips, is_bulky, is_roomy};
use super::taps::Taps;
use super::{Rules, Skeleton, crossed, joined};
use crate::lean::LeanArray;
use crate::math;
use crate::plan::channel::Channel;
use crate::plan::gpu::access::{Lanes, Pattern};
use crate::plan::gpu::bind::Grid;
use crate::plan::gpu::budget::TOTAL_WORDS;
use crate::plan::gpu::bundle::Bundle;
use crate::plan::gpu::call::{Call, MAX_LANES, PACKET, Tier, lanes_for, power_below};
use crate::plan::gpu::choose::interior_pays;
use crate::plan::gpu::kernel::{Edge, Kernel, Merge, Packets, Rounds};
use crate::plan::gpu::menu::{Class, Menu};
use crate::plan::gpu::numbers::{Divisor, Walk, Writer, parameters};
use crate::plan::members;
use crate::plan::nest::{Loop, count};
use crate::plan::quantity::Quantity;

/// The totals that a thread reads from the scratch in one level of a merge.
const MERGE_DEPTH: i64 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Finish {
    /// Threads and blocks share results.
    Merged,
    /// A thread has whole results, and stores them itself, as a packet.
    Direct,
    /// Short rows follow each other with no gap, and a block reads them as one run.
    Periodic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Runs {
    /// Each lane is a result of its own.
    None,
    /// Several neighbouring lanes are [`joined`] into one result.
    Joined,
    /// Each result has [`Taps`], as many as static numbers say.
    Tapped,
    /// The same, of a run-time length.
    Of(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OuterReduce(pub Runs, pub Finish);

parameters! {
    periodic: bool,
    direct: bool,
    /// Whether each row's packets start early, and the bytes at which that aligns their stores.
    realign_stores: bool,
    store_alignment: Quantity,
    destination_size_log2: Quantity,
    /// In a period: from one row's position to the next one's.
    row_position: Quantity,
    /// The results of a packet, the packets of results, and the packets that go into each.
    totals: Quantity,
    results: Quantity,
    items: Quantity,
    height: Quantity,
    /// A block's cells are a matrix with a column for each result.
    columns: Divisor,
    cell_rows: Quantity,
    /// Whether packets may lie past the end of their row.
    is_padded: bool,
    /// The columns of each result, and the results of a block.
    joined: Divisor,
    block_results: Quantity,
    /// The runs of the source that a block takes, and the columns of each.
    patch_runs: Divisor,
    run_columns: Quantity,
    /// The blocks that share a tile of results, and the tiles that are so shared.
    splits: Quantity,
    tiles: Divisor,
    /// The rows of cells in which a block merges the totals of others, and how many others.
    merge_rows: Quantity,
    fan_in: Divisor,
}

fn items(call: &Call) -> Quantity {
    count(call.loops.iter().filter(|each| each.reduced))
}

/// The results that a thread has registers for, and use for.
fn most_totals(call: &Call) -> i64 {
    totals_if(call, is_bulky(call))
}

#[inline(never)]
fn totals_if(call: &Call, is_bulky: bool) -> i64 {
    let room = (TOTAL_WORDS >> u32::from(is_bulky)) / call.total_words();
    // The most lanes leave no registers for a second input, nor for long totals beside run-time loops.
    let is_crammed =
        call.heavy_inputs().count() > 1 || call.total_words() > 1 && call.tier != Tier::Static;
    let room = room.min(MAX_LANES >> u32::from(is_crammed));
    call.taps.map_or(power_below(call.natural_lanes().min(room)), |taps| taps.results)
}

fn is_periodic(call: &Call) -> bool {
    let ([row, next, ..], totals) = (&call.loops[..], most_totals(call)) else { return false };
    next.reduced
        && row.moves(call.source).0 == 1
        && row.extent.get % totals != 0
        && row.extent.get < LONG_RUN_PACKETS * totals
        && row.extent.get.saturating_mul(next.extent.get) >= 256 * totals
        // The longest period must fit the smallest block.
        && call.total_words() <= 16
        && call.formula.positions == 0
        && call.formula.tables == 0
        && call.inputs_run_on(row, next)
}

/// For a call whose first loop is kept.
pub fn classify(call: &mut Call, menu: Menu) -> Class {
    let totals = most_totals(call);
    if is_periodic(call) {
        let is_tidy = members(call.formula.read).all(|port| call.is_tidy_in(port, 2, totals));
        let periodic = OuterReduce(Runs::None, Finish::Periodic);
        let fits = |call: &Call| {
            let (packets, strips) = periodic.design(call);
            periodic
                .unflushed(call, &packets)
                .is_none_or(|most| periodic.per_thread(call, &packets, &strips).get <= most)
        };
        if let Some(class) = menu.settle(call, periodic, is_tidy).filter(|_| fits(call)) {
            return class;
        }
    }
    // No bundle is bulky, so one whose results share their folds has wider packets than the call has now.
    let widest = totals_if(call, is_bulky(call) && call.wanted_bundle() == Bundle::None);
    let (merged, is_tidy) = (OuterReduce(Runs::None, Finish::Merged), call.is_tidy(widest));
    let class = menu
        .settle_with_bundle(call, merged, is_tidy, |call, bundle| call.add_bundle(bundle, false));
    call.order_for_caches();
    let direct = OuterReduce(Runs::None, Finish::Direct);
    let is_direct = match crossed::warp_rows(call) {
        Some(_) => call.count.get < crossed::SHORT_COLUMN && direct.is_better_direct(call),
        None => merged.is_better_direct(call),
    };
    if is_direct { menu.refine(class, direct) } else { class }
}

/// For a call whose first two loops should be [`joined`], if the menu has a kernel for it.
pub fn classify_joined(call: &mut Call, menu: Menu) -> Option<Class> {
    let scheme = OuterReduce(Runs::Joined, Finish::Merged);
    (joined::suits(call) && menu.has(scheme)).then(|| {
        joined::arrange(call);
        let is_tidy = call.is_tidy(most_totals(call));
        menu.settle(call, scheme, is_tidy).expect("a regular call has 32-bit indices")
    })
}

/// For a call with taps, if the menu has a kernel for it.
pub fn classify_taps(call: &mut Call, menu: Menu, taps: Taps) -> Option<Class> {
    let (first_two, is_measured) = ([call.loops[0], call.loops[1]], !taps.run.extent.baked);
    let loops = call.loops.len();
    taps.arrange(call);
    let is_tidy = call.is_tidy(most_totals(call));
    let class = if is_measured && call.taps.is_some_and(|taps| taps.run.extent.baked) {
        // Each run-time length is a kernel, so it gets the commonest plan only.
        let is_common = items(call).get <= DEPTH && call.loops[0].moves(call.destination) == (1, 0);
        is_common
            .then(|| menu.settle(call, OuterReduce(Runs::Of(taps.count), Finish::Direct), is_tidy))
            .flatten()
    } else {
        let [merged, direct] =
            [Finish::Merged, Finish::Direct].mapped(|finish| OuterReduce(Runs::Tapped, finish));
        let is_direct = merged.is_better_direct(call);
        is_direct
            .then(|| menu.settle(call, direct, is_tidy))
            .flatten()
            .or_else(|| menu.settle(call, merged, is_tidy))
    };
    if class.is_none() {
        call.loops.splice(..call.loops.len() + 2 - loops, first_two);
        call.taps = None;
    }
    class
}

impl OuterReduce {
    fn is_periodic(self) -> bool {
        self.1 == Finish::Periodic
    }

    fn is_direct(self) -> bool {
        self.1 == Finish::Direct
    }

    /// Whether each thread would have whole results anyway, and could store them well.
    fn is_better_direct(self, call: &Call) -> bool {
        let (packets, strips) = self.design(call);
        let (row, totals, destination) =
            (&call.loops[0], packets.results() as i64, call.destination);
        let tiles = count(&strips.kept).div_ceil(strips.width).get;
        let stores_well = match call.taps.is_some() || call.trusts_runs(destination, totals) {
            true => strips.splits(call, &packets, tiles) == 1,
            false => {
                let is_long = row.extent.get >= LONG_RUN_PACKETS * totals;
                is_long
                    && call.can_start_early(destination)
                    && items(call).get < 2 * DEPTH
                    && !call.is_bundled()
            }
        };
        let is_patched = strips.patch_runs.is_some_and(|runs| runs.get > 1);
        let suits = row.moves(destination) == (1, 0) || totals == 1 && !is_patched;
        strips.height == 1 && suits && stores_well
    }

    fn packets(self, call: &Call) -> Packets {
        let (row, taps) = (call.loops[0].extent, call.taps.map_or(1, |taps| taps.count));
        let packets = |totals| Packets { taps: taps as usize, ..Packets::of(totals * taps) };
        // A short row would leave much of its last packet empty.
        let is_filled = |totals| {
            let spare = math::i64::round_up(row.get, totals) - row.get;
            !row.baked || 2 * spare <= row.get || totals * call.bits(call.source) <= 32
        };
        let (lanes, most) = (self.lanes(call), most_totals(call));
        let totals = match self.is_periodic() {
            true => most,
            false if !self.is_direct() && crossed::warp_rows(call).is_some() => {
                lanes_for(row, most)
            }
            false => lanes
                .widest(lanes_for(row, most), |totals| is_filled(totals).then(|| packets(totals))),
        };
        let may_start_early =
            self.is_direct() && call.taps.is_none() && call.can_start_early(call.destination);
        let early = (may_start_early && !call.trusts_runs(call.destination, totals))
            .then_some(call.destination);
        let edge = match () {
            () if call.taps.is_some_and(|taps| taps.is_untidy()) => Edge::Both,
            () if self.is_periodic() => Edge::Along,
            () if early.is_some() || !call.divides(totals, row) => Edge::Across,
            () => Edge::None,
        };
        Packets {
            edge,
            early,
            positions_fall: lanes.within.stride(Channel::POSITION) < 0,
            ..packets(totals)
        }
    }

    fn strips(self, call: &Call, packets: &Packets) -> Strips {
        Strips::new(call, packets, self.is_periodic(), self.is_direct())
    }

    fn design(self, call: &Call) -> (Packets, Strips) {
        let (lanes, packets) = (self.lanes(call), self.packets(call));
        let strips = self.strips(call, &packets);
        // A thread's registers hold its partials, its totals and its packets in flight.
        let words = packets.results() as i64 * call.partial_words();
        let ((loaded, realigns), half) = (lanes.loads(&packets), call.words_in_flight() / 2);
        let most = match packets.lanes as i64 > MAX_LANES || matches!(self.0, Runs::Of(_)) {
            true => 2,
            false if words > 8 || self.is_periodic() => {
                let room = half >> u32::from(is_bulky(call) && !is_roomy(call, &packets));
                // Each round ends with a merge of its batch, so narrow packets stay four even if they are realigned.
                (room / loaded.max(1)).max(4 << u32::from(realigns && loaded <= 4))
            }
            false if loaded == 1 => half,
            false => 8,
        };
        let items = count(&strips.reduced);
        let per_thread = items.div_ceil(self.height(call, &strips));
        let unroll = lanes_for(
            per_thread,
            lanes_for(items, lanes.in_flight(&packets, most, call.words_in_flight())),
        );
        (
            packets
                .in_rounds(unroll, per_thread.baked && items.get % (strips.height * unroll) == 0),
            strips,
        )
    }

    fn height(self, call: &Call, strips: &Strips) -> Quantity {
        Quantity {
            get: strips.height,
            baked: call.tier == Tier::Static || self.1 != Finish::Merged,
        }
    }

    /// The tiles of results, and the blocks that share each.
    fn tiles(self, call: &Call, packets: &Packets, strips: &Strips) -> (i64, Quantity) {
        let tiles =
            count(&strips.kept).div_ceil(if self.is_periodic() { 1 } else { strips.width }).get;
        let splits = if self.is_direct() { 1 } else { strips.splits(call, packets, tiles) };
        (tiles, Quantity { get: splits, baked: call.tier == Tier::Static || self.is_direct() })
    }

    fn per_thread(self, call: &Call, packets: &Packets, strips: &Strips) -> Quantity {
        if self.is_direct() {
            return items(call);
        }
        let (_, splits) = self.tiles(call, packets, strips);
        Quantity::baked(strips.rounds(packets)).div_ceil(splits) * packets.unroll as i64
    }

    /// The most packets of a thread, in a kernel that has too many totals to flush them and hardly ever has to.
    fn unflushed(self, call: &Call, packets: &Packets) -> Option<i64> {
        let is_crammed = packets.results() as i64 * call.total_words() > TOTAL_WORDS / 2;
        let applies = self.is_periodic() && is_crammed && call.tier != Tier::Static;
        call.packets_per_flush(packets).filter(|&most| applies && most > 2 * DEPTH)
    }

    /// The length at which packets are cut off along a run.
    fn run_length(self, call: &Call) -> Quantity {
        match (call.taps, &call.loops[..]) {
            (Some(taps), _) => taps.run.extent,
            (None, [row, rows, ..]) if self.is_periodic() => row.extent * rows.extent,
            (None, _) => Quantity::ZERO,
        }
    }
}

impl Rules for OuterReduce {
    fn lanes<'a>(&self, call: &'a Call) -> Lanes<'a> {
        Lanes {
            call,
            within: call.taps.map_or(Loop::unit(true), |taps| taps.within()),
            abreast: call.loops[0]
                .with(if self.is_periodic() { Channel::ALONG } else { Channel::ACROSS }, 1),
            others: &call.loops[1 + usize::from(self.is_periodic())..],
        }
    }

    fn choose(&self, call: &Call) -> Kernel {
        let (packets, strips) = self.design(call);
        let per_thread = self.per_thread(call, &packets, &strips);
        let per_thread = self.unflushed(call, &packets).map_or(per_thread, Quantity::baked);
        let max_threads =
            if strips.columns.baked { strips.most } else { strips::most_threads(call, &packets) };
        let mut kernel = Kernel {
            rounds: Rounds::many(
                call,
                &packets,
                per_thread,
                interior_pays(call, &packets, per_thread, self.run_length(call)),
            ),
            quick: call.quick_rounds(&packets),
            merge: if self.is_direct() { Merge::Never } else { Merge::Results },
            resident_threads: strips::resident_threads(call, &packets),
            ..Kernel::new(Skeleton::OuterReduce, &self.lanes(call), packets, max_threads)
        };
        // In the usual registers, the loads of a period's second input would wait for those of the first.
        if self.is_periodic() && call.heavy_inputs().count() > 1 {
            kernel.double_registers();
        }
        // Merged results are stored one at a time.
        for access in kernel
            .accesses
            .iter_mut()
            .filter(|access| !self.is_direct() && !call.reads(access.port))
        {
            (access.pattern, access.aligned) = (Pattern::Strided, 1);
        }
        kernel
    }

    fn bind(&self, kernel: &Kernel, writer: &mut Writer<'_>) -> Grid {
        let (call, packets) = (writer.call, &kernel.packets);
        let (strips, totals) = (self.strips(call, packets), packets.results() as i64);
        let (tiles, splits) = self.tiles(call, packets, &strips);
        let (height, columns) = (self.height(call, &strips), strips.columns);
        let width = Quantity { get: strips.width, baked: columns.baked };
        let (threads, size, is_split) =
            (width * height, call.size(call.destination), splits.get > 1);
        writer.walk(Walk::Kept, &strips.kept);
        writer.walk(Walk::Items, &strips.reduced);
        call.joined.iter().for_each(|joined| writer.digit(Walk::Joined, None, joined));
        let rows = call.loops.get(1).filter(|_| self.is_periodic());
        let patch_runs = strips.patch_runs.unwrap_or(Quantity::ONE);
        Parameters {
            periodic: self.is_periodic(),
            direct: self.is_direct(),
            realign_stores: packets.early.is_some(),
            store_alignment: (totals * size).min(PACKET).into(),
            destination_size_log2: i64::from(size.ilog2()).into(),
            row_position: rows.map_or(Quantity::ZERO, |rows| rows.strides.get(Channel::POSITION)),
            totals: totals.into(),
            results: count(&strips.kept),
            items: count(&strips.reduced),
            height,
            columns: Divisor(columns),
            cell_rows: threads * totals / columns,
            is_padded: strips.patch_runs.is_some() || call.joined.is_some(),
            joined: Divisor(joined::columns(call)),
            block_results: columns / joined::columns(call),
            patch_runs: Divisor(patch_runs),
            run_columns: columns / patch_runs,
            splits,
            tiles: Divisor(Quantity { get: if is_split { tiles } else { 1 }, ..splits }),
            merge_rows: (threads / columns).combine(1, i64::max),
            fan_in: Divisor((threads * MERGE_DEPTH / columns).combine(4, i64::max)),
        }
        .write(writer);

        let mut grid = Grid::new(call, tiles * splits.get, threads);
        (grid.geometry.width, grid.geometry.run_length) = (width, self.run_length(call));
        grid.geometry.split = Quantity { get: is_split.into(), ..splits };
        let cells = threads.get * totals;
        grid.shared_bytes =
            if self.is_direct() { 0 } else { (cells + cells / 16 + 1) * kernel.cell_bytes };
        grid.packets_per_thread = self.per_thread(call, packets, &strips).get;
        grid.tickets = if is_split { 2 * grid.blocks } else { 0 };
        grid.scratch_cells = grid.tickets * columns.get;
        grid
    }
}
