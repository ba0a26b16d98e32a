//! The rules of the chain skeleton, which cuts long rows into tiles of one round each.

use super::{Rules, Skeleton, row};
use crate::lean::{Lean, LeanArray};
use crate::math;
use crate::plan::channel::Channel;
use crate::plan::gpu::access::Lanes;
use crate::plan::gpu::bind::Grid;
use crate::plan::gpu::call::{Call, PACKET, SECTOR, Tier, WARP};
use crate::plan::gpu::filter::Filter;
use crate::plan::gpu::kernel::{Kernel, Packets, ShortRounds};
use crate::plan::gpu::menu::{Class, Menu};
use crate::plan::gpu::numbers::{Crew, Divisor, Input, Tree, Walk, Writer, parameters};
use crate::plan::gpu::target::MAX_SHARED_BYTES;
use crate::plan::nest::count;
use crate::plan::quantity::Quantity;

/// A block that takes a single row has twice as many, so that its tile has fewer others to wait for.
const THREADS: i64 = 256;
/// The most packets of a thread.
const DEPTH: i64 = 8;
/// Shorter strips would leave much of a tile of long rounds empty.
const LONG_STRIP: i64 = 1024;
const MANY_LANES: i64 = 8;
/// How many tickets ahead a block reads. Much further, the L2 has dropped a tile before it is needed.
const AHEAD: i64 = 16;
/// The most bytes that a tile leaves for a scan.
const MOST_PITCH: i64 = 256;
/// The logarithm of the cells that make one of the tree's next level: where a tile leaves up to a sector, and else.
const FAN_BITS: [i64; 2] = [4, 3];
/// In the tree, each word has another beside it which says that it has been written.
pub const MARKED: i64 = 2;
/// The bytes that a thread clears.
const CLEARED: i64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Chain {
    /// As in the row skeleton.
    Along,
    Across,
    /// The same, for long strips about a sector wide or more. A thread then loses little by taking rows that follow each other.
    Strips,
    /// Along a loop in which each operand has neighbours, in a call whose kernel would not otherwise know that.
    Run,
}

parameters! {
    items: Quantity,
    results: Quantity,
    /// The strips of neighbouring results, and the tiles of each.
    strips: Divisor,
    tiles: Quantity,
    /// The threads that share a result: those of them in one warp, their warps, and those that read the warps' totals.
    warp_members: Divisor,
    group_warps: Quantity,
    warp_readers: Quantity,
    /// Whether there are outputs for each result.
    has_results: bool,
    /// How many tickets ahead the tile is that a block asks the L2 for.
    ahead: Quantity,
    /// The address of the counter of tickets. The tiles' totals and the tree follow it.
    tickets: Input,
    /// The bytes of all those if this launch only clears them, and else 0.
    clears: Quantity,
}

pub fn classify(call: &mut Call, menu: Menu) -> Option<Class> {
    let scheme = if call.loops[0].reduced { Chain::Along } else { Chain::Across };
    let is_tidy = call.is_tidy(row::most_lanes(call));
    let class = settle_run(call, menu, is_tidy).or_else(|| menu.settle(call, scheme, is_tidy))?;
    // Packets of 16-bit elements are so small that their prefixes cost more than half a sector does.
    let least = if call.size(call.source) == 2 { SECTOR / 2 } else { SECTOR };
    let is_wide =
        scheme == Chain::Across && strip_bytes(call) >= least && call.count.get >= LONG_STRIP;
    Some(if is_wide { menu.refine(class, Chain::Strips) } else { class })
}

/// The bytes across a strip of the output.
fn strip_bytes(call: &Call) -> i64 {
    let (packets, _) = packets(call);
    let results = call.loops[0].extent.get.min(width(call, &packets).get * packets.lanes as i64);
    results * call.bits(call.destination) / 8
}

/// Bakes in the steps from lane to lane, if all are 1. That holds whichever extents are 1, so it takes only one kernel.
fn settle_run(call: &mut Call, menu: Menu, is_tidy: bool) -> Option<Class> {
    let (first, ports) = (call.loops[0], call.ports().filter(|&port| call.is_per_lane(port)));
    let is_run = |port| first.moves(port) == (1, 0) && call.tile(port).is_none();
    let is_plain = first.reduced && call.formula.tables == 0 && ports.clone().all(is_run);
    if call.tier != Tier::General || !is_plain {
        return None;
    }
    let baked = ports.fold(first, |each, port| each.with(Channel::offset(port), 1));
    let class = menu.settle(call, Chain::Run, is_tidy)?;
    (call.loops[0], call.tier) = (baked, Tier::Anchored);
    Some(class)
}

/// As in the row skeleton, but with half the results if their states are large, so that a tile has more rows.
fn packets(call: &Call) -> (Packets, i64) {
    let (packets, pieces) = row::packets(call);
    match packets.results() > 1 && call.scan_cell_bytes(packets.results()) > PACKET {
        true => (Packets { lanes: packets.lanes / 2, ..packets }, 2 * pieces),
        false => (packets, pieces),
    }
}

/// The threads that take neighbouring results.
fn width(call: &Call, packets: &Packets) -> Quantity {
    let first = row::first_loop(call, packets);
    let most = MOST_PITCH / call.scan_cell_bytes(packets.results());
    let get = row::width(&first, self::packets(call).1).min(most);
    Quantity { get, baked: first.reduced || first.extent.baked }
}

/// The filters whose elements are packed in shared memory, as far as there is room.
fn filters(call: &Call, packets: &Packets, threads: i64) -> Vec<Filter> {
    let stores =
        call.formula.stores.iter().filter(|store| call.is_per_item(store) && call.loops[0].reduced);
    let mut filters = stores.filter_map(|store| Filter::of(&call.formula, store.value)).listed();
    while threads * packed_bytes(call, &filters, packets) > window_bytes(call) {
        filters.pop();
    }
    filters
}

/// The shared memory that they may have: what a block of any GPU can, unless that would leave none for the rest.
fn window_bytes(call: &Call) -> i64 {
    MAX_SHARED_BYTES.min(call.target.shared_bytes / 2)
}

/// The room that they need for one packet.
fn packed_bytes(call: &Call, filters: &[Filter], packets: &Packets) -> i64 {
    let bytes = filters.iter().map(|filter| filter.cell_bytes(&call.formula));
    packets.lanes as i64 * bytes.sum::<i64>()
}

impl Rules for Chain {
    fn lanes<'a>(&self, call: &'a Call) -> Lanes<'a> {
        row::lanes(call)
    }

    fn preparations(&self, _: &Call) -> i64 {
        1
    }

    fn choose(&self, call: &Call) -> Kernel {
        let (lanes, (packets, pieces)) = (row::lanes(call), packets(call));
        let (threads, width) = (THREADS << u32::from(call.loops[0].reduced), width(call, &packets));
        let filters = filters(call, &packets, threads);
        let by_windows =
            window_bytes(call) / (threads * packed_bytes(call, &filters, &packets)).max(1);
        let most = lanes.scanned_in_flight(&packets).min(DEPTH * pieces).min(by_windows);
        let scans_runs = *self == Chain::Strips;
        let unroll = if scans_runs {
            lanes.run_in_flight(&packets)
        } else {
            lanes.in_flight(&packets, most, call.words_in_flight())
        };
        let items = count(call.loops_from(&row::first_loop(call, &packets), true));
        let is_whole = width.baked && items.or(1) % (threads / width.get * unroll) == 0;
        let certain = if is_whole { unroll as usize } else { 0 };
        let packets = Packets { unroll: unroll as usize, certain, ..packets };
        let kernel = Kernel::new(Skeleton::Chain, &lanes, packets, threads);
        // The prefixes of several results need more registers than the usual blocks would leave. So do many lanes that
        // each wait for one prefix, beside their packet.
        let has_many_lanes = packets.taps as i64 >= MANY_LANES
            && filters.is_empty()
            && !call.scan_forms().any(|(_, form)| form.is_stepwise());
        let spared = match () {
            () if scans_runs => kernel.resident_threads / 2,
            () if packets.results() > 1 || has_many_lanes => threads,
            () => 0,
        };
        let short_rounds = if is_whole || !call.loops[0].reduced {
            ShortRounds::None
        } else {
            ShortRounds::LastTile
        };
        Kernel {
            scans_runs,
            fences_loads: !call.loops[0].reduced || !filters.is_empty(),
            filters,
            short_rounds,
            resident_threads: kernel.resident_threads - spared,
            ..kernel
        }
    }

    fn bind(&self, kernel: &Kernel, writer: &mut Writer<'_>) -> Grid {
        let (call, packets, threads) = (writer.call, &kernel.packets, kernel.max_threads);
        let (first, width) = (row::first_loop(call, packets), width(call, packets));
        let [results, items] =
            [false, true].mapped(|reduced| count(call.loops_from(&first, reduced)));
        writer.walk(Walk::Kept, call.loops_from(&first, false));
        writer.walk(Walk::Items, call.loops_from(&first, true));

        let (warps, in_warp) = (threads / WARP, Quantity::baked(WARP) / width);
        let tiles = items.div_ceil(in_warp * warps * packets.unroll as i64);
        let (strips, pitch) = (results.div_ceil(width), width * kernel.scan_cell_bytes);
        let fan_bits = pitch.combine(0, |pitch, _| FAN_BITS[usize::from(pitch > 32)]);
        let levels = tiles.combine(fan_bits, |tiles, bits| {
            math::i64::div_rounding_up((64 - (tiles - 1).leading_zeros()).into(), bits)
        });

        let has_results = call.formula.stores.iter().any(|store| !call.is_per_item(store));
        let blocks = strips.combine(tiles, i64::saturating_mul);
        let rounded = |bytes: Quantity| bytes.div_ceil(CLEARED) * CLEARED;
        let tree =
            rounded(blocks * width * kernel.cell_bytes * MARKED * i64::from(has_results)) + CLEARED;
        let scans = call.formula.scans().count() as i64;
        let bytes = rounded(tree + blocks * 2 * pitch * MARKED * scans).get;
        let tickets = writer.room(bytes);

        let scan_cells = rounded(width * warps * kernel.cell_bytes) + 16;
        let boards = rounded(scan_cells + pitch * warps * 2);
        // A board has the cells of one level, and then their total as a carry.
        let windows =
            rounded(boards + levels * fan_bits.combine(0, |bits, _| (1 << bits) + 2) * pitch);
        let packed = threads * packets.unroll as i64 * packed_bytes(call, &kernel.filters, packets);
        writer.numbers.crew = Some(Crew {
            warps: Input::Baked(warps),
            blocks: Input::Baked(1),
            cells: writer.input(scan_cells),
            set_bytes: writer.input(pitch * warps),
            block_cells: Input::Baked(0),
        });
        writer.numbers.tree = Some(Tree {
            room: tickets,
            cells: writer.input(tree),
            strips: writer.input(strips),
            tiles: writer.input(tiles),
            levels: writer.input(levels),
            fan_bits: writer.input(fan_bits),
            boards: writer.input(boards),
            windows: writer.input(windows),
        });
        let clears = call.launches_left > 0;
        Parameters {
            items,
            results,
            strips: Divisor(strips),
            tiles,
            warp_members: Divisor(in_warp),
            group_warps: warps.into(),
            warp_readers: in_warp.combine(warps, i64::min),
            has_results,
            ahead: if first.reduced { AHEAD } else { 0 }.into(),
            tickets,
            clears: Quantity::argument(if clears { bytes } else { 0 }),
        }
        .write(writer);
        let clearing = math::i64::div_rounding_up(bytes, threads * CLEARED);
        let mut grid = Grid::new(call, if clears { clearing } else { blocks.get }, threads.into());
        let geometry = &mut grid.geometry;
        (geometry.width, geometry.members) = (width, in_warp);
        grid.shared_bytes = windows.get + packed;
        grid
    }
}
