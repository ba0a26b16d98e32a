//! The rules of the row skeleton.

mod sharing;
mod splitting;

use std::ops::RangeInclusive;

use self::sharing::Rows;
use super::runs::{Crowd, along_first, packets_along, packets_of};
use super::{Rules, Skeleton};
use crate::plan::channel::Channel;
use crate::plan::gpu::access::Lanes;
use crate::plan::gpu::bind::Grid;
use crate::plan::gpu::budget::TOTAL_WORDS;
use crate::plan::gpu::call::{Call, MAX_LANES, SECTOR, WARP, lanes_for, power_above, power_below};
use crate::plan::gpu::kernel::{Edge, Kernel, Packets, Rounds, ShortRounds};
use crate::plan::gpu::menu::{Class, Menu};
use crate::plan::gpu::numbers::{Crew, Divisor, Walk, Writer, parameters};
use crate::plan::gpu::order::selecting;
use crate::plan::nest::{Loop, count};
use crate::plan::quantity::Quantity;

/// The elements of a row that a thread keeps in registers, as loaded or as computed.
pub const HELD_VALUES: i64 = 32;
/// Threads that read 128 neighbouring bytes together.
const WIDTH: i64 = 8;
/// The lengths of the strips that have narrow packets, and their least lanes. One thread holds all of a shorter strip.
const SHORT_STRIPS: RangeInclusive<i64> = 5..=128;
const NARROW_LANES: i64 = 4;

/// The packets that a thread with columns of its own has in flight, where others have one.
const ALONE: i64 = 8;
/// A thread scans a column of this length sooner than blocks could share it.
const SHORT_COLUMN: i64 = 32;
/// The keys that the smallest kernel for short rows of a run-time length has room for.
const FEWEST_RANKED: i64 = 8;

/// Where a row is between one pass and the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Home {
    Registers,
    Shared,
    /// It is read again.
    Memory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holding {
    /// The first home that fits, with the threads of a row baked in.
    Fixed(Crowd),
    Told(Home),
    /// Each thread has rows of its own, which it takes in one pass.
    Alone,
    /// The same in long rounds, where such threads are too few to hide the wait for memory.
    Sparse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Row {
    /// The first loop is reduced.
    Along(Holding),
    /// It is kept, and a row is a strip of neighbouring results.
    Across(Holding),
    /// Each thread has a short row, and sorts its keys in registers. It has room for so many, unless they are static.
    Ranked(Option<u8>),
}

parameters! {
    items: Quantity,
    results: Quantity,
    /// The threads that share a result, those of them in one warp, their warps, and those that read the warps' totals.
    group: Divisor,
    warp_members: Divisor,
    group_warps: Quantity,
    warp_readers: Quantity,
    /// The groups of a block, and whether each has a result.
    groups: Quantity,
    whole_blocks: bool,
    /// The blocks of a cluster, the threads that read their totals, and where those are in shared memory.
    splits: Divisor,
    cluster_readers: Quantity,
    cluster_cells: Quantity,
    /// Where held packets are in shared memory, and the bytes of a round's.
    stash: Quantity,
    stash_step: Quantity,
}

/// Whether a kernel can have the threads of a row baked in.
pub fn has_static_rows(call: &Call) -> bool {
    call.loops[0].extent.baked && call.loops.iter().all(|each| !each.reduced || each.extent.baked)
}

/// `None` if a launch for each pass would be faster, and the call `may_split` into those.
pub fn classify(call: &mut Call, menu: Menu, may_split: bool) -> Option<Class> {
    let (class, should_split) = None
        .or_else(|| settle(call, menu, None, |rows| rows.hold_anywhere()))
        .or_else(|| settle(call, menu, Some(Home::Registers), |rows| rows.hold_in_registers()))
        .or_else(|| settle(call, menu, Some(Home::Shared), |rows| rows.hold_in_shared_memory()))
        .or_else(|| settle(call, menu, Some(Home::Memory), |rows| rows.read_again()))
        .expect("every menu has rows that are read again");
    (!(should_split && may_split)).then_some(class)
}

/// For a scan of one pass: of rows that fit the registers, or of so many columns that each thread can have its own.
pub fn classify_scan(call: &mut Call, menu: Menu) -> Option<Class> {
    if call.loops[0].reduced {
        let mut homes = [None, Some(Home::Registers)].into_iter();
        return homes
            .find_map(|home| Some(settle(call, menu, home, |rows| rows.hold_in_registers())?.0));
    }
    let is_tidy = call.is_tidy(most_lanes(call));
    let class = scans_own_columns(call)
        .then(|| menu.settle(call, Row::Across(Holding::Alone), is_tidy))??;
    let is_sparse = column_threads(call) <= call.capacity() / 2 && call.count.get > SHORT_COLUMN;
    Some(if is_sparse { menu.refine(class, Row::Across(Holding::Sparse)) } else { class })
}

pub fn scans_own_columns(call: &Call) -> bool {
    column_threads(call) >= call.capacity() / ALONE || call.count.get <= SHORT_COLUMN
}

/// The threads that would each have a packet of columns.
fn column_threads(call: &Call) -> i64 {
    count(call.loops.iter().filter(|each| !each.reduced)).get / most_lanes(call)
}

/// For selections from rows that one thread can hold.
pub fn classify_ranked(call: &mut Call) -> Option<Class> {
    let is_static = has_static_rows(call);
    let room =
        if is_static { call.count.get } else { power_above(call.count.get).max(FEWEST_RANKED) };
    let menu = Menu::of_ranked_rows(call).filter(|_| call.can_rank(room))?;
    call.order_for_caches();
    let is_tidy = call.is_tidy(most_lanes(call));
    menu.settle(call, Row::Ranked((!is_static).then_some(room as u8)), is_tidy)
}

/// The class for a home, or with none for static rows, and whether passes would be faster. `hold` tells if they fit.
#[inline(never)]
fn settle(
    call: &mut Call,
    menu: Menu,
    home: Option<Home>,
    hold: fn(&mut Rows<'_>) -> bool,
) -> Option<(Class, bool)> {
    call.order_for_caches();
    let scheme = if call.loops[0].reduced { Row::Along } else { Row::Across };
    let (kept, across) =
        (count(call.loops.iter().filter(|each| !each.reduced)), !call.loops[0].reduced);
    let crowd = Crowd::of(kept.div_ceil(if across { most_lanes(call) } else { 1 }));
    let holding = home.map_or(Holding::Fixed(crowd), Holding::Told);
    // Each holding's packets depend on its class's alignment.
    let class = menu.settle(call, scheme(holding), call.is_tidy(most_lanes(call)))?;
    let rows = &mut Rows::new(call, holding, held_packets(call, holding));
    ((home.is_some() || has_static_rows(call)) && hold(rows)).then(|| (class, rows.should_split()))
}

#[inline(never)]
pub fn lanes(call: &Call) -> Lanes<'_> {
    let lanes = along_first(call);
    if lanes.within.reduced {
        lanes
    } else {
        Lanes { within: Loop::unit(true), abreast: lanes.within, ..lanes }
    }
}

fn is_held(call: &Call, port: usize) -> bool {
    let passes = call.read_in(port);
    call.is_per_lane(port) && (passes.count_ones() > 1 || passes & selecting(&call.formula) != 0)
}

pub fn most_lanes(call: &Call) -> i64 {
    let (first, natural) = (&call.loops[0], call.natural_lanes());
    if !first.reduced {
        let most = natural.min(TOTAL_WORDS / call.total_words()).min(call.most_ordered_results());
        let whole = call.ragged.map_or(most, |_| call.whole_lanes(call.source));
        return lanes_for(first.extent, power_below(most.min(whole)));
    }
    // In a short row, a narrower output fills its sectors only if each thread has more of it.
    let doubles = call.narrows() && [2 * natural, 4 * natural].contains(&first.extent.or(0));
    lanes_for(first.extent, (natural << u32::from(doubles)).min(MAX_LANES))
}

/// Short aligned strips have narrow packets. A thread then holds more of each of fewer results, and has less to merge.
fn held_packets(call: &Call, holding: Holding) -> (Packets, i64) {
    let rows = call.loops_from(&call.loops[0], true);
    let keeps_sectors = |each: &Loop| {
        each.strides.get(Channel::offset(call.source)).or(0).wrapping_mul(call.size(call.source))
            % SECTOR
            == 0
    };
    let gains = match holding {
        Holding::Fixed(_) => {
            SHORT_STRIPS.contains(&count(rows.clone()).get) && rows.clone().all(keeps_sectors)
        }
        // Its strips may be too short to have any merge, so the others must gain much.
        holding => holding == Holding::Told(Home::Registers) && call.total_words() > 1,
    };
    let suits = gains && !call.loops[0].reduced && !call.formula.has_order();
    let narrow = (call.per_packet(call.source) / 2).max(NARROW_LANES);
    match packets(call) {
        (usual, 1) if suits && usual.lanes as i64 > narrow => packets_up_to(call, narrow),
        usual => usual,
    }
}

/// The packets, and how many of them a thread could take as one but for misaligned stores.
pub fn packets(call: &Call) -> (Packets, i64) {
    packets_up_to(call, most_lanes(call))
}

fn packets_up_to(call: &Call, most: i64) -> (Packets, i64) {
    let (lanes, first) = (lanes(call), &call.loops[0]);
    if first.reduced {
        return (packets_of(call, lanes.widest(most, |lanes| Some(packets_of(call, lanes)))), 1);
    }
    let packets = |lanes| {
        let edge = if call.divides(lanes, first.extent) { Edge::None } else { Edge::Across };
        Packets { taps: 1, edge, ..Packets::of(lanes) }
    };
    let widest = lanes.widest(most, |lanes| Some(packets(lanes)));
    // A misaligned packet is stored in pieces, each of which asks for every sector again. So threads take the pieces,
    // or pairs of narrow elements.
    let piece = |port| match lanes.pattern(port, &packets(widest)) {
        (pattern, aligned) if pattern.is_packed() && (aligned as i64) < call.per_packet(port) => {
            (aligned as i64).max(if call.size(port) < 4 { 2 } else { 1 })
        }
        _ => widest,
    };
    let narrowest =
        call.heavy_ports().filter(|&port| call.writes(port)).map(piece).fold(widest, i64::min);
    (packets(narrowest), widest / narrowest)
}

/// The threads that take neighbouring results, where `pieces` of their packets make one.
pub fn width(first: &Loop, pieces: i64) -> i64 {
    let most = if first.reduced { 1 } else { (WIDTH * pieces).min(WARP) };
    most.min(power_above(first.extent.get))
}

/// The first loop, a packet at a time.
#[inline(never)]
pub fn first_loop(call: &Call, packets: &Packets) -> Loop {
    match call.loops[0] {
        first if first.reduced => packets_along(call, packets),
        first if packets.lanes == 1 => first,
        first => first.stepped(packets.lanes as i64).with(Channel::ACROSS, packets.lanes as i64),
    }
}

impl Row {
    fn rows(self, call: &Call) -> Rows<'_> {
        let holding = match self {
            Row::Along(holding) | Row::Across(holding) => holding,
            Row::Ranked(room) => return Rows::ranked(call, room),
        };
        let mut rows = Rows::new(call, holding, held_packets(call, holding));
        // The first stage has seen that a call's rows fit. An outline's need not.
        match holding {
            Holding::Fixed(_) => rows.hold_anywhere(),
            Holding::Told(Home::Registers) => rows.hold_in_registers(),
            Holding::Told(Home::Shared) => rows.hold_in_shared_memory(),
            Holding::Told(Home::Memory) => rows.read_again(),
            Holding::Alone => rows.take_alone(),
            Holding::Sparse => rows.take_alone_in_long_rounds(),
        };
        rows
    }
}

impl Rules for Row {
    #[inline(never)]
    fn lanes<'a>(&self, call: &'a Call) -> Lanes<'a> {
        lanes(call)
    }

    fn choose(&self, call: &Call) -> Kernel {
        let rows = self.rows(call);
        let resident_threads = rows.resident_threads();
        let max_threads = if rows.is_fixed { rows.threads } else { resident_threads };
        let mut kernel = Kernel {
            resident_threads,
            scans_runs: rows.scans_runs,
            fences_loads: call.scans_once(),
            ..Kernel::new(Skeleton::Row, &lanes(call), rows.packets, max_threads)
        };
        if rows.home != Home::Registers {
            let per_thread =
                Quantity { get: rows.per_thread(), baked: rows.is_fixed && rows.items.baked };
            kernel.rounds = Rounds::many(call, &rows.packets, per_thread, false);
        } else if !rows.is_fixed && !call.formula.has_order() {
            kernel.short_rounds = ShortRounds::Halves;
        }
        // The keys and their sorted copy need more registers than a packet in flight.
        let values = (rows.packets.unroll * rows.packets.lanes) as i64;
        if rows.is_ranked && !call.can_rank(2 * values) {
            kernel.double_registers();
        }
        for access in &mut kernel.accesses {
            access.held = rows.home != Home::Memory && is_held(call, access.port);
        }
        kernel
    }

    fn bind(&self, kernel: &Kernel, writer: &mut Writer<'_>) -> Grid {
        let (call, rows) = (writer.call, self.rows(writer.call));
        assert_eq!(rows.packets, kernel.packets, "a row's packets follow from its key");
        let Rows { results, items, width, group, threads, splits, .. } = rows;
        writer.walk(Walk::Kept, call.loops_from(&rows.first, false));
        writer.walk(Walk::Items, call.loops_from(&rows.first, true));
        let chosen = |get| Quantity { get, baked: rows.is_fixed };
        let may_split =
            rows.home == Home::Shared || rows.home == Home::Memory && call.formula.has_order();
        let clustered =
            |get| Quantity { get, baked: rows.is_fixed || !may_split || call.target.cluster == 1 };
        let (groups, in_warp) = (threads / (group * width), group.min(WARP / width));
        let [cluster_cells, scan_cells, histograms, stash] = rows.shared_starts();
        if call.formula.has_order() {
            let ([warps, blocks], pitch) = (rows.cells(), width * rows.scan_cell_bytes);
            writer.numbers.crew = Some(Crew {
                warps: writer.input(chosen(group / in_warp)),
                blocks: writer.input(clustered(splits)),
                cells: writer.input(chosen(scan_cells)),
                set_bytes: writer.input(chosen((warps + blocks) * pitch)),
                block_cells: writer.input(chosen(warps * pitch)),
            });
        }
        if call.formula.has_selections && !rows.is_ranked {
            rows.digits().write(writer, histograms, rows.is_fixed);
        }
        Parameters {
            items,
            results,
            group: Divisor(chosen(group)),
            warp_members: Divisor(chosen(in_warp)),
            group_warps: chosen(group / in_warp),
            warp_readers: chosen(in_warp.min(group / in_warp)),
            groups: chosen(groups),
            whole_blocks: rows.is_fixed && results.or(1) % (groups * width) == 0,
            splits: Divisor(clustered(splits)),
            cluster_readers: clustered(in_warp.min(splits)),
            cluster_cells: chosen(cluster_cells),
            stash: chosen(stash),
            stash_step: chosen(kernel.packets.unroll as i64 * threads * 4 * rows.held_words),
        }
        .write(writer);
        let mut grid = Grid::new(
            call,
            results.div_ceil(groups * width).get.saturating_mul(splits),
            chosen(threads),
        );
        grid.geometry.width = if rows.first.reduced { Quantity::ONE } else { chosen(width) };
        (grid.geometry.members, grid.geometry.split) =
            (chosen(in_warp), clustered((splits > 1).into()));
        grid.packets_per_thread = rows.per_thread();
        (grid.shared_bytes, grid.cluster) = (rows.shared_bytes(), splits);
        grid
    }
}
