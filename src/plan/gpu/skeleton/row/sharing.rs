//! How many threads and blocks share a row, and where it waits between passes.

use super::{ALONE, HELD_VALUES, Holding, Home, WIDTH, first_loop, is_held, lanes, packets, width};
use crate::formula::Fold;
use crate::lean::LeanArray;
use crate::math;
use crate::plan::gpu::accumulator::padded;
use crate::plan::gpu::alignment::Alignment;
use crate::plan::gpu::budget::{HEAVY_WORK, RESIDENT_THREADS, TOTAL_WORDS, UNROLLED_WORK};
use crate::plan::gpu::call::{Call, WARP, lanes_for, power_above, power_below};
use crate::plan::gpu::kernel::{Edge, Packets};
use crate::plan::gpu::order::Digits;
use crate::plan::gpu::skeleton::runs::most_threads_each;
use crate::plan::gpu::target::MAX_SHARED_BYTES;
use crate::plan::nest::{Loop, count};
use crate::plan::quantity::Quantity;

/// A larger group than this holds its row in shared memory, where more rows fit a multiprocessor.
const THREADS: i64 = 256;
/// The blocks that should fit a multiprocessor, so that one can compute while others load and store.
const BLOCKS: i64 = 3;
/// The bytes of a row in shared memory for each thread: as a rule, and where it has much to merge or to work out for its results.
const THREAD_BYTES: [i64; 2] = [160, 288];
/// Two warps whose threads hold this many words each are worth a block.
const DEEP_WORDS: i64 = 12;
/// The longest strip of narrow elements in the registers of a kernel that is told its length.
const TOLD_STRIP: i64 = 64;
/// A strip of up to this size in shared memory may have a smaller block, with fewer totals to merge.
const SMALL_STRIP_BYTES: i64 = 24 << 10;
/// The least bytes that are worth a block of their own.
const SHARE_BYTES: i64 = 16 << 10;

pub struct Rows<'a> {
    pub call: &'a Call,
    pub packets: Packets,
    pub pieces: i64,
    /// The first loop, a packet at a time.
    pub first: Loop,
    /// The packets of results, and the packets that go into each.
    pub results: Quantity,
    pub items: Quantity,
    /// The words of a packet that later passes need, and the bytes of a thread's totals.
    pub held_words: i64,
    pub cell_bytes: i64,
    pub scan_cell_bytes: i64,
    pub home: Home,
    /// Whether selections need no histograms.
    pub is_ranked: bool,
    /// As [`Kernel::scans_runs`](crate::plan::gpu::kernel::Kernel::scans_runs).
    pub scans_runs: bool,
    /// Whether the numbers below are baked in, and the results that they are for.
    pub is_fixed: bool,
    pub crowd: i64,
    pub width: i64,
    pub group: i64,
    pub threads: i64,
    pub splits: i64,
}

impl<'a> Rows<'a> {
    /// Rows that have yet to be given a home.
    pub fn new(call: &'a Call, holding: Holding, (packets, pieces): (Packets, i64)) -> Self {
        let first = first_loop(call, &packets);
        let [results, items] =
            [false, true].mapped(|reduced| count(call.loops_from(&first, reduced)));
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
            scans_runs: false,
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
    pub fn ranked(call: &'a Call, room: Option<u8>) -> Self {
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

    pub fn hold_anywhere(&mut self) -> bool {
        self.hold_in_registers() || self.hold_in_shared_memory() || self.read_again()
    }

    /// The threads that must fit a multiprocessor. They are fewer where the usual registers would spill.
    pub fn resident_threads(&self) -> i64 {
        let (call, packets) = (self.call, &self.packets);
        let has_long_totals = packets.results() > 1 && call.total_words() >= TOTAL_WORDS / 4;
        let is_wide = call.size(call.source) == 8;
        let has_exponentials = call.formula.folds().any(|(_, fold, _)| fold == Fold::ExpSum);
        // A kernel that is told its rows has room for the longest, and may have to cut each packet from two.
        let is_crammed = match self.is_fixed {
            true => is_wide && (call.unrolled_work() >= HEAVY_WORK || has_exponentials),
            false => is_wide || call.alignment == Alignment::Untidy || call.formula.tables != 0,
        };
        match self.home {
            _ if self.scans_runs => RESIDENT_THREADS / 2,
            Home::Registers | Home::Shared if has_long_totals => RESIDENT_THREADS / 2,
            Home::Registers if is_crammed && !self.is_ranked => RESIDENT_THREADS * 3 / 4,
            _ => RESIDENT_THREADS,
        }
    }

    /// The most threads that a block has registers for, and room to merge the totals of.
    pub fn most_threads(&self) -> i64 {
        let warp_bytes = self.width * (self.cell_bytes + 2 * self.scan_cell_bytes);
        power_below(self.resident_threads().min(WARP * (MAX_SHARED_BYTES / 4 / warp_bytes).max(1)))
    }

    /// Whether they fit there.
    pub fn hold_in_registers(&mut self) -> bool {
        self.home = Home::Registers;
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
        // Each thread of a kernel that is told its rows has much to work out, so only whole sectors are worth more threads.
        let most_together = match () {
            () if self.is_fixed => WIDTH,
            () if items.get <= 2 => 1,
            () => 2 << u32::from(call.narrows()),
        };
        let together = together.min(most_together) / self.width;
        let busy = power_above(call.capacity() / self.crowd).min(power_above(items.get));
        let most = self.most_threads() / self.width;
        // A selection's threads wait for each other often, so the packet of an early start is not worth twice as many.
        let spare = self.is_fixed && call.formula.has_selections && self.packets.early.is_some();
        let group = power_above((items - i64::from(spare)).div_ceil(deepest).get)
            .max(together.min(most_threads_each(self.crowd)))
            .max(busy.min(most));
        // A scan of one pass has no use for shared memory.
        let largest = THREADS << u32::from(call.scans_once());
        // A kernel that is told its strips merges the totals of many warps more slowly than it goes in rounds.
        let is_long_strip = !(self.is_fixed || self.first.reduced || call.formula.has_order())
            && self.held_words > 0
            && call.size(call.source) < 4
            && items.get > TOLD_STRIP;
        let fits = group <= busy.min(most)
            || group <= largest.min(self.most_threads()) / self.width && !is_long_strip;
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
        let is_deep = self.is_fixed && self.first.reduced && unroll * self.held_words >= DEEP_WORDS;
        let least = if is_deep { THREADS / 4 } else { THREADS / 2 };
        (self.group, self.threads) = (group, group.saturating_mul(self.width).max(least));
        fits
    }

    /// Whether they fit there.
    pub fn hold_in_shared_memory(&mut self) -> bool {
        let target = &self.call.target;
        let bytes = self.items.get.saturating_mul(self.width * 4 * self.held_words);
        let strips = math::i64::div_rounding_up(self.crowd, self.width);
        let busy =
            power_below(target.multiprocessors / strips).min(power_below(bytes / SHARE_BYTES));
        let splits =
            power_above(bytes / (target.shared_bytes / BLOCKS) + 1).max(busy).min(target.cluster);
        let is_one_wave = strips.saturating_mul(splits) <= target.multiprocessors;
        let is_busy = self.call.total_words() > 1 || self.call.narrows();
        let is_deep = is_busy && self.pieces == 1 && !self.call.formula.has_order();
        let is_small_strip =
            !self.first.reduced && !self.call.formula.has_order() && bytes <= SMALL_STRIP_BYTES;
        // Static strips in pieces need every thread to keep enough of those in flight.
        let has_small_block = is_small_strip
            && (self.pieces == 1 || !self.is_fixed)
            && strips >= self.call.capacity() / THREADS;
        let least = if has_small_block { THREADS / 4 } else { THREADS };
        let threads = power_above(bytes / splits / THREAD_BYTES[usize::from(is_deep)]).max(least);
        self.go_in_rounds(Home::Shared, threads, splits);
        // Strips that have a multiprocessor each, and wait for a cluster, are slower than reading them again.
        let must_share = !self.first.reduced && splits > 1 && !is_one_wave;
        self.held_words > 0
            && bytes <= splits * target.shared_bytes
            && self.shared_bytes() <= target.shared_bytes >> u32::from(must_share)
    }

    /// They always can be.
    pub fn read_again(&mut self) -> bool {
        let Call { formula, target, .. } = self.call;
        let strips = math::i64::div_rounding_up(self.crowd, self.width);
        let splits = power_above(2 * target.multiprocessors / strips).min(target.cluster);
        self.go_in_rounds(Home::Memory, 2 * THREADS, if formula.has_order() { splits } else { 1 });
        true
    }

    /// They always can be.
    pub fn take_alone(&mut self) -> bool {
        let lanes = lanes(self.call);
        let most = lanes.scanned_in_flight(&self.packets).min(ALONE * self.pieces);
        self.take_alone_by(lanes.in_flight(&self.packets, most, self.call.words_in_flight()))
    }

    /// They always can be.
    pub fn take_alone_in_long_rounds(&mut self) -> bool {
        self.scans_runs = true;
        self.take_alone_by(lanes(self.call).run_in_flight(&self.packets))
    }

    fn take_alone_by(&mut self, unroll: i64) -> bool {
        let unroll = lanes_for(self.items, unroll);
        let certain = if self.items.or(1) % unroll == 0 && self.items.baked { unroll } else { 0 };
        self.packets =
            Packets { unroll: unroll as usize, certain: certain as usize, ..self.packets };
        (self.width, self.threads) = (1, THREADS / 2);
        true
    }

    pub fn go_in_rounds(&mut self, home: Home, threads: i64, splits: i64) {
        self.home = home;
        (self.threads, self.splits) = (threads.min(self.most_threads()), splits);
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

    pub fn per_thread(&self) -> i64 {
        let step = if self.call.formula.has_scans { self.packets.unroll as i64 } else { 1 };
        self.items.div_ceil(self.group * self.splits * step).get * step
    }

    pub fn digits(&self) -> Digits {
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
    pub fn cells(&self) -> [i64; 2] {
        let warps = if self.group * self.width > WARP { self.threads / WARP } else { 0 };
        [warps, if self.splits > 1 { self.splits } else { 0 }]
    }

    /// Where these start in shared memory, after the warps' cells: the cluster's, the scans', the histograms, and the
    /// held packets.
    pub fn shared_starts(&self) -> [i64; 4] {
        let ([warps, blocks], passes) = (self.cells(), i64::from(self.call.formula.passes));
        let [warp_cells, block_cells] =
            [warps, blocks * passes].mapped(|cells| cells * self.width * self.cell_bytes);
        let scan_cells = 2 * (warps + blocks) * self.width * self.scan_cell_bytes;
        let mut end = 0;
        [warp_cells, block_cells, scan_cells, self.digits().bytes()].mapped(|bytes| {
            end = math::i64::round_up(end + bytes, 16);
            end
        })
    }

    pub fn shared_bytes(&self) -> i64 {
        let held = if self.home == Home::Shared { self.per_thread() } else { 0 };
        self.shared_starts()[3] + held * self.threads * 4 * self.held_words
    }
}
