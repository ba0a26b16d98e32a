//! The rules of the row skeleton: how many threads and blocks share a row, and where it waits between passes.

use super::runs::{Crowd, along_first, most_threads_each, packets_along, packets_of};
use super::{Rules, Skeleton};
use crate::math;
use crate::plan::channel::Channel;
use crate::plan::gpu::access::Lanes;
use crate::plan::gpu::accumulator::padded;
use crate::plan::gpu::bind::Grid;
use crate::plan::gpu::budget::{TOTAL_WORDS, UNROLLED_WORK};
use crate::plan::gpu::call::{
    Call, MAX_LANES, MAX_THREADS, WARP, lanes_for, power_above, power_below,
};
use crate::plan::gpu::kernel::{Edge, Kernel, Packets, Rounds};
use crate::plan::gpu::menu::{Class, Menu};
use crate::plan::gpu::numbers::{Crew, Divisor, Walk, Writer, parameters};
use crate::plan::gpu::order::{Digits, selecting};
use crate::plan::gpu::target::MAX_SHARED_BYTES;
use crate::plan::nest::{Loop, count};
use crate::plan::quantity::Quantity;

/// The elements of a row that a thread keeps in registers, as loaded or as computed.
pub const HELD_VALUES: i64 = 32;
/// A larger group than this holds its row in shared memory, where more rows fit a multiprocessor.
const THREADS: i64 = 256;
/// Threads that read 128 neighbouring bytes together.
const WIDTH: i64 = 8;
/// The blocks that should fit a multiprocessor, so that one can compute while others load and store.
const BLOCKS: i64 = 3;
/// The bytes of a row in shared memory for each thread, and the least that are worth a block of their own.
const THREAD_BYTES: i64 = 160;
const SHARE_BYTES: i64 = 16 << 10;
/// Rows that do not fit the chip are given a block each if every multiprocessor then has this many.
const WAVES: i64 = 8;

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
    let (lanes, kept) = (most_lanes(call), count(call.loops.iter().filter(|each| !each.reduced)));
    let is_wide = kept.get / lanes >= call.capacity() / ALONE || call.count.get <= SHORT_COLUMN;
    let is_tidy = call.is_tidy(lanes);
    is_wide.then(|| menu.settle(call, Row::Across(Holding::Alone), is_tidy))?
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
fn settle(
    call: &mut Call,
    menu: Menu,
    home: Option<Home>,
    hold: fn(&mut Rows<'_>) -> bool,
) -> Option<(Class, bool)> {
    call.order_for_caches();
    let scheme = if call.loops[0].reduced { Row::Along } else { Row::Across };
    let is_tidy = call.is_tidy(most_lanes(call));
    let (kept, across) =
        (count(call.loops.iter().filter(|each| !each.reduced)), !call.loops[0].reduced);
    let crowd = Crowd::of(kept.div_ceil(if across { most_lanes(call) } else { 1 }));
    let holding = home.map_or(Holding::Fixed(crowd), Holding::Told);
    // Each holding's packets depend on its class's alignment.
    let class = menu.settle(call, scheme(holding), is_tidy)?;
    let rows = &mut Rows::new(call, holding, packets(call));
    ((home.is_some() || has_static_rows(call)) && hold(rows)).then(|| (class, rows.should_split()))
}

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
        return lanes_for(first.extent, power_below(most));
    }
    // In a short row, a narrower output fills its sectors only if each thread has more of it.
    let narrows = call.heavy_ports().any(|port| call.per_packet(port) > natural);
    let doubles = narrows && [2 * natural, 4 * natural].contains(&first.extent.or(0));
    lanes_for(first.extent, (natural << u32::from(doubles)).min(MAX_LANES))
}

/// The packets, and how many of them a thread could take as one but for misaligned stores.
pub fn packets(call: &Call) -> (Packets, i64) {
    let (lanes, first) = (lanes(call), &call.loops[0]);
    if first.reduced {
        return (
            packets_of(call, lanes.widest(most_lanes(call), |lanes| Some(packets_of(call, lanes)))),
            1,
        );
    }
    let packets = |lanes| {
        let edge = if call.divides(lanes, first.extent) { Edge::None } else { Edge::Across };
        Packets { taps: 1, edge, ..Packets::of(lanes) }
    };
    let widest = lanes.widest(most_lanes(call), |lanes| Some(packets(lanes)));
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
pub fn first_loop(call: &Call, packets: &Packets) -> Loop {
    match call.loops[0] {
        first if first.reduced => packets_along(call, packets),
        first if packets.lanes == 1 => first,
        first => first.stepped(packets.lanes as i64).with(Channel::ACROSS, packets.lanes as i64),
    }
}

struct Rows<'a> {
    call: &'a Call,
    packets: Packets,
    pieces: i64,
    /// The first loop, a packet at a time.
    first: Loop,
    /// The packets of results, and the packets that go into each.
    results: Quantity,
    items: Quantity,
    /// The words of a packet that later passes need, and the bytes of a thread's totals.
    held_words: i64,
    cell_bytes: i64,
    scan_cell_bytes: i64,
    home: Home,
    /// Whether selections need no histograms.
    is_ranked: bool,
    /// Whether the numbers below are baked in, and the results that they are for.
    is_fixed: bool,
    crowd: i64,
    width: i64,
    group: i64,
    threads: i64,
    splits: i64,
}

impl<'a> Rows<'a> {
    /// Rows that have yet to be given a home.
    fn new(call: &'a Call, holding: Holding, (packets, pieces): (Packets, i64)) -> Self {
        let first = first_loop(call, &packets);
        let [results, items] = [false, true].map(|reduced| count(call.loops_from(&first, reduced)));
        let words =
            |port| lanes(call).pattern(port, &packets).0.words(call.operands[port].kind, &packets);
        Rows {
            call,
            packets,
            pieces,
            first,
            results,
            items,
            held_words: call
                .ports()
                .filter(|&port| is_held(call, port))
                .map(|port| padded(words(port)) as i64)
                .sum(),
            cell_bytes: call.cell_bytes(packets.results()),
            scan_cell_bytes: call.scan_cell_bytes(packets.results()),
            home: Home::Memory,
            is_ranked: false,
            is_fixed: !matches!(holding, Holding::Told(_)),
            crowd: if let Holding::Fixed(crowd) = holding {
                results.or(crowd as i64)
            } else {
                results.get
            },
            width: width(&first, pieces),
            group: 1,
            threads: THREADS,
            splits: 1,
        }
    }

    /// Short rows, of which each thread has one. It takes packets only if they are whole and aligned.
    fn ranked(call: &'a Call, room: Option<u8>) -> Self {
        let (own, _) = packets(call);
        let is_whole = own.edge == Edge::None && !lanes(call).loads(&own).1;
        let packs = room.is_none() && call.loops[0].reduced && is_whole;
        let rows = Rows::new(call, Holding::Alone, (if packs { own } else { Packets::of(1) }, 1));
        let packets =
            rows.packets.in_rounds(room.map_or(rows.items.get, i64::from), room.is_none());
        Rows {
            packets,
            home: Home::Registers,
            is_ranked: true,
            width: 1,
            threads: THREADS / 2,
            ..rows
        }
    }

    fn hold_anywhere(&mut self) -> bool {
        self.hold_in_registers() || self.hold_in_shared_memory() || self.read_again()
    }

    /// The most threads that a block has room to merge the totals of.
    fn most_threads(&self) -> i64 {
        let warp_bytes = self.width * (self.cell_bytes + 2 * self.scan_cell_bytes);
        (WARP * power_below(MAX_SHARED_BYTES / 4 / warp_bytes)).min(MAX_THREADS)
    }

    /// Whether they fit there.
    fn hold_in_registers(&mut self) -> bool {
        let (call, items) = (self.call, self.items);
        let by_work = 2 * UNROLLED_WORK / call.work().max(1);
        // Keys are held too, and take the place of the packets unless those are needed later.
        let has_both =
            call.formula.has_selections && (call.writes_elements() || call.formula.passes > 2);
        let by_words = call.words_in_flight() / (self.held_words.max(1) << u32::from(has_both));
        let by_scans = lanes(call).scanned_in_flight(&self.packets);
        let deepest = (HELD_VALUES / self.packets.lanes as i64).min(by_words).min(by_work);
        let deepest = deepest.min(by_scans).clamp(1, 8);
        // Neighbouring threads should read whole lines of a row, as far as that leaves each two packets.
        let together = power_above(if items.get <= 4 { items.get } else { items.div_ceil(2).get });
        let together = together.min(if self.is_fixed { WIDTH } else { 2 }) / self.width;
        let busy = power_above(call.capacity() / self.crowd).min(power_above(items.get));
        let most = self.most_threads() / self.width;
        // A selection's threads wait for each other often, so the packet of an early start is not worth twice as many.
        let spare = self.is_fixed && call.formula.has_selections && self.packets.early.is_some();
        let group = power_above((items - i64::from(spare)).div_ceil(deepest).get)
            .max(together.min(most_threads_each(self.crowd)))
            .max(busy.min(most));
        // A scan of one pass has no use for shared memory.
        let largest = THREADS << u32::from(call.scans_once());
        let fits =
            group <= busy.min(most) || group <= largest.min(self.most_threads()) / self.width;
        if fits && !self.first.reduced {
            self.width = self.width.max((WARP / group).min(power_above(self.first.extent.get)));
        }
        let (unroll, certain) = if self.is_fixed {
            // In a scan a warp's packets are neighbours, so the last warps may have none.
            let is_uneven = call.formula.has_scans && items.get % group != 0;
            (items.div_ceil(group).get.max(1), if is_uneven { 0 } else { items.get / group })
        } else {
            (deepest, 0)
        };
        (self.packets.unroll, self.packets.certain) = (unroll as usize, certain as usize);
        // Small blocks end, and make room, sooner.
        (self.home, self.group, self.threads) =
            (Home::Registers, group, group.saturating_mul(self.width).max(THREADS / 2));
        fits
    }

    /// Whether they fit there.
    fn hold_in_shared_memory(&mut self) -> bool {
        let target = &self.call.target;
        let bytes = self.items.get.saturating_mul(self.width * 4 * self.held_words);
        let strips = math::i64::div_rounding_up(self.crowd, self.width);
        let busy =
            power_below(target.multiprocessors / strips).min(power_below(bytes / SHARE_BYTES));
        let splits =
            power_above(bytes / (target.shared_bytes / BLOCKS) + 1).max(busy).min(target.cluster);
        let is_one_wave = strips.saturating_mul(splits) <= target.multiprocessors;
        let threads = power_above(bytes / splits / THREAD_BYTES).max(THREADS);
        self.go_in_rounds(Home::Shared, threads, splits);
        // Strips that have a multiprocessor each, and wait for a cluster, are slower than reading them again.
        let must_share = !self.first.reduced && splits > 1 && !is_one_wave;
        self.held_words > 0
            && bytes <= splits * target.shared_bytes
            && self.shared_bytes() <= target.shared_bytes >> u32::from(must_share)
    }

    /// They always can be.
    fn read_again(&mut self) -> bool {
        let Call { formula, target, .. } = self.call;
        let strips = math::i64::div_rounding_up(self.crowd, self.width);
        let splits = power_above(2 * target.multiprocessors / strips).min(target.cluster);
        self.go_in_rounds(Home::Memory, 2 * THREADS, if formula.has_order() { splits } else { 1 });
        true
    }

    /// They always can be.
    fn take_alone(&mut self) -> bool {
        let lanes = lanes(self.call);
        let most = lanes.scanned_in_flight(&self.packets).min(ALONE * self.pieces);
        let unroll = lanes.in_flight(&self.packets, most, self.call.words_in_flight());
        let unroll = lanes_for(self.items, unroll);
        let certain = if self.items.or(1) % unroll == 0 && self.items.baked { unroll } else { 0 };
        self.packets =
            Packets { unroll: unroll as usize, certain: certain as usize, ..self.packets };
        (self.width, self.threads) = (1, THREADS / 2);
        true
    }

    fn go_in_rounds(&mut self, home: Home, threads: i64, splits: i64) {
        (self.home, self.threads, self.splits) = (home, threads.min(self.most_threads()), splits);
        self.group = self.threads / self.width;
        // A thread that has one result has few totals, and more room for packets.
        let room = self.call.words_in_flight() * if self.first.reduced { 3 } else { 2 } / 2;
        let most = lanes(self.call).scanned_in_flight(&self.packets).min(4 * self.pieces);
        let mut unroll = lanes(self.call).in_flight(&self.packets, most, room);
        if self.is_fixed {
            // Rounds of equal length leave the fewest packets idle.
            let per_thread = self.per_thread().max(1);
            unroll = math::i64::div_rounding_up(
                per_thread,
                math::i64::div_rounding_up(per_thread, unroll),
            );
        }
        let is_whole = self.is_fixed && self.items.get % (self.group * splits * unroll) == 0;
        self.packets = self.packets.in_rounds(unroll, is_whole);
        // In a scan, a thread with no packet left still takes part in the round.
        if self.call.formula.has_scans && !is_whole {
            self.packets.certain = 0;
        }
    }

    fn should_split(&self) -> bool {
        let is_poor = || self.scatter_their_stores() || self.fill_multiprocessors();
        self.are_too_few() || (!self.call.formula.has_order() && is_poor())
    }

    /// Whether each store would have a sector to itself, where a map of its own could go through a box.
    fn scatter_their_stores(&self) -> bool {
        let (call, first) = (self.call, &self.call.loops[0]);
        // Neighbouring threads also spread over the elements of a strip, and over the loop after a short one.
        let is_spread_over = |index: usize| {
            (!first.reduced && call.loops[index].reduced)
                || (index == 1 && first.extent.get <= WARP)
        };
        count(&call.loops).get >= call.capacity()
            && call.crossings().any(|(port, index)| call.writes(port) && !is_spread_over(index))
    }

    /// Whether each block would have a multiprocessor to itself, which is then idle while its cluster waits.
    fn fill_multiprocessors(&self) -> bool {
        let blocks = (self.results.get / self.width).saturating_mul(self.splits);
        self.threads == MAX_THREADS && self.splits > 1 && blocks > self.call.target.multiprocessors
    }

    /// Whether rows that are read again would leave the GPU partly idle.
    fn are_too_few(&self) -> bool {
        // Launches would take a selection through memory as often, and more slowly.
        let waves = if self.call.formula.has_selections { 1 } else { WAVES };
        let blocks = (self.results.get / self.width).saturating_mul(self.splits);
        self.home == Home::Memory
            && self.per_thread() > HELD_VALUES
            && blocks < waves * self.call.target.multiprocessors
    }

    fn per_thread(&self) -> i64 {
        let step = if self.call.formula.has_scans { self.packets.unroll as i64 } else { 1 };
        self.items.div_ceil(self.group * self.splits * step).get * step
    }

    fn digits(&self) -> Digits {
        if self.is_ranked {
            return Digits::default();
        }
        let results = self.threads / self.group * self.packets.results() as i64;
        Digits::new(
            self.call,
            results,
            self.items.get.saturating_mul(self.packets.taps as i64),
            self.threads,
        )
    }

    /// The warps that have a cell, and the blocks.
    fn cells(&self) -> [i64; 2] {
        let warps = if self.group * self.width > WARP { self.threads / WARP } else { 0 };
        [warps, if self.splits > 1 { self.splits } else { 0 }]
    }

    /// Where these start in shared memory, after the warps' cells: the cluster's, the scans', the histograms, and the
    /// held packets.
    fn shared_starts(&self) -> [i64; 4] {
        let ([warps, blocks], passes) = (self.cells(), i64::from(self.call.formula.passes));
        let [warp_cells, block_cells] =
            [warps, blocks * passes].map(|cells| cells * self.width * self.cell_bytes);
        let scan_cells = 2 * (warps + blocks) * self.width * self.scan_cell_bytes;
        let mut end = 0;
        [warp_cells, block_cells, scan_cells, self.digits().bytes()].map(|bytes| {
            end = math::i64::round_up(end + bytes, 16);
            end
        })
    }

    fn shared_bytes(&self) -> i64 {
        let held = if self.home == Home::Shared { self.per_thread() } else { 0 };
        self.shared_starts()[3] + held * self.threads * 4 * self.held_words
    }
}

impl Row {
    fn rows(self, call: &Call) -> Rows<'_> {
        let holding = match self {
            Row::Along(holding) | Row::Across(holding) => holding,
            Row::Ranked(room) => return Rows::ranked(call, room),
        };
        let mut rows = Rows::new(call, holding, packets(call));
        // The first stage has seen that a call's rows fit. An outline's need not.
        match holding {
            Holding::Fixed(_) => rows.hold_anywhere(),
            Holding::Told(Home::Registers) => rows.hold_in_registers(),
            Holding::Told(Home::Shared) => rows.hold_in_shared_memory(),
            Holding::Told(Home::Memory) => rows.read_again(),
            Holding::Alone => rows.take_alone(),
        };
        rows
    }
}

impl Rules for Row {
    fn lanes<'a>(&self, call: &'a Call) -> Lanes<'a> {
        lanes(call)
    }

    fn choose(&self, call: &Call) -> Kernel {
        let rows = self.rows(call);
        let max_threads = if rows.is_fixed { rows.threads } else { MAX_THREADS };
        let mut kernel = Kernel::new(Skeleton::Row, &lanes(call), rows.packets, max_threads);
        if rows.home != Home::Registers {
            let per_thread =
                Quantity { get: rows.per_thread(), baked: rows.is_fixed && rows.items.baked };
            kernel.rounds = Rounds::many(call, &rows.packets, per_thread, false);
        }
        // The keys and their sorted copy need more registers than a packet in flight.
        if rows.is_ranked && !call.can_rank(2 * (rows.packets.unroll * rows.packets.lanes) as i64) {
            kernel.resident_threads /= 2;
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
        writer.walk(Walk::Kept, call.loops_from(&rows.first, false).copied());
        writer.walk(Walk::Items, call.loops_from(&rows.first, true).copied());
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
