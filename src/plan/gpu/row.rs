//! The rules of the row skeleton: how many threads and blocks share a row, and where it waits between passes.

use super::access::Lanes;
use super::accumulator::padded;
use super::builder::Plan;
use super::call::{Call, MAX_LANES, MAX_THREADS, WARP, lanes_for, power_above, power_below};
use super::kernel::{Edge, Packets, Skeleton};
use super::name::Name;
use super::stream::{along_first, packets_along, packets_of};
use super::target::{MAX_BLOCKS, MAX_SHARED_BYTES};
use super::tuning;
use super::variants::nominal;
use crate::math;
use crate::plan::channel::Channel;
use crate::plan::nest::{Loop, count};
use crate::plan::quantity::Quantity;

const NO_LOOP: Loop = Loop::unit(true);

/// Where a row is between one pass and the next.
#[derive(Clone, Copy, PartialEq)]
enum Home {
    Registers,
    Shared,
    /// It is read again.
    Memory,
}

pub struct Rows {
    packets: Packets,
    /// How many of them a thread could take as one, but for misaligned stores.
    pieces: i64,
    /// The first loop, a packet at a time.
    first: Loop,
    /// The packets of results, and the packets that go into each.
    results: Quantity,
    items: Quantity,
    /// The words of a packet that later passes need, and the bytes of a thread's totals.
    held_words: i64,
    cell_bytes: i64,
    home: Home,
    /// Whether the numbers below are the same at any run-time extents, but for a few classes of `results`.
    is_baked: bool,
    width: i64,
    group: i64,
    threads: i64,
    splits: i64,
}

fn lanes<'a>(call: &'a Call<'_>) -> Lanes<'a> {
    let lanes = along_first(call);
    if lanes.within.reduced {
        lanes
    } else {
        Lanes { within: &NO_LOOP, abreast: lanes.within, ..lanes }
    }
}

fn is_held(call: &Call<'_>, port: usize) -> bool {
    call.is_per_lane(port) && call.read_in(port).count_ones() > 1
}

/// Packets along a first loop that is reduced.
fn packets_within(call: &Call<'_>) -> Packets {
    let (first, natural) = (&call.nest.loops[0], call.natural_lanes());
    // In a short row, a narrower output fills its sectors only if each thread has more of it.
    let narrows = call.heavy_ports().any(|port| call.per_packet(port) > natural);
    let doubles = narrows
        && first.extent.baked
        && first.extent.get <= 4 * natural
        && first.extent.get % (2 * natural) == 0;
    let most = lanes_for(first.extent, (natural << u32::from(doubles)).min(MAX_LANES));
    packets_of(call, lanes(call).widest(call, most, |lanes| Some(packets_of(call, lanes))))
}

/// Packets along a first loop that is kept, and their [`pieces`](Rows::pieces).
fn packets_abreast(call: &Call<'_>) -> (Packets, i64) {
    let extent = call.nest.loops[0].extent;
    let packets = |lanes| Packets {
        fold: 1,
        edge: if call.divides(lanes, extent) { Edge::None } else { Edge::Across },
        ..Packets::of(lanes)
    };
    let most = lanes_for(
        extent,
        power_below(call.natural_lanes().min(tuning::TOTAL_WORDS / call.total_words())),
    );
    let widest = lanes(call).widest(call, most, |lanes| Some(packets(lanes)));
    // A misaligned packet is stored in pieces, each of which asks for every sector again. So threads take the pieces,
    // or pairs of narrow elements.
    let piece = |port| match lanes(call).pattern(call, port, &packets(widest)) {
        (pattern, aligned) if pattern.is_packed() && (aligned as i64) < call.per_packet(port) => {
            (aligned as i64).max(if call.size(port) < 4 { 2 } else { 1 })
        }
        _ => widest,
    };
    let lanes =
        call.heavy_ports().filter(|&port| call.writes(port)).map(piece).fold(widest, i64::min);
    (packets(lanes), widest / lanes)
}

impl Rows {
    pub fn choose(call: &Call<'_>) -> Self {
        let loops = &call.nest.loops;
        let (packets, pieces) =
            if loops[0].reduced { (packets_within(call), 1) } else { packets_abreast(call) };
        let first = match loops[0].reduced {
            true => packets_along(&loops[0], &packets),
            false if packets.lanes == 1 => loops[0],
            false => {
                loops[0].stepped(packets.lanes as i64).with(Channel::ACROSS, packets.lanes as i64)
            }
        };
        let [results, items] = [false, true].map(|reduced| {
            count([&first].into_iter().chain(&loops[1..]).filter(|each| each.reduced == reduced))
        });
        let words = |port| {
            lanes(call).pattern(call, port, &packets).0.words(call.job.ports[port].kind, &packets)
        };
        let held_words = call
            .ports()
            .filter(|&port| is_held(call, port))
            .map(|port| padded(words(port)) as i64)
            .sum();
        let mut rows = Rows {
            packets,
            pieces,
            first,
            results,
            items,
            held_words,
            cell_bytes: 4 * padded(packets.results() * call.total_words() as usize) as i64,
            home: Home::Registers,
            is_baked: items.baked && first.extent.baked,
            width: if first.reduced {
                1
            } else {
                (tuning::ROW_WIDTH * pieces).min(WARP).min(power_above(first.extent.get))
            },
            group: 1,
            threads: tuning::ROW_THREADS,
            splits: 1,
        };
        if !rows.hold_in_registers(call) {
            rows.hold_in_shared_memory(call);
        } else if call.variants.plain {
            rows.home = Home::Memory;
        }
        if call.variants.plain {
            (rows.packets.unroll, rows.packets.certain) = (tuning::ROW_UNROLL as usize, 1);
        }
        rows
    }

    /// The most threads that a block has room to merge the totals of.
    fn most_threads(&self) -> i64 {
        (WARP * power_below(MAX_SHARED_BYTES / 4 / (self.width * self.cell_bytes))).min(MAX_THREADS)
    }

    fn nominal_results(&self) -> i64 {
        if self.is_baked { nominal(self.results) } else { self.results.get }
    }

    fn hold_in_registers(&mut self, call: &Call<'_>) -> bool {
        let (_, realigns) = lanes(call).loads(call, &self.packets);
        let (items, lanes) = (self.items.get, self.packets.lanes as i64);
        let by_work = 2 * tuning::UNROLLED_WORK / call.work().max(1);
        let deepest =
            (tuning::ROW_VALUES / lanes).min(tuning::WORDS_IN_FLIGHT / self.held_words.max(1));
        // A thread can hold more narrow packets, unless each takes the registers of two while it is realigned.
        let narrowness = if realigns { 1 } else { self.pieces.min(2) };
        let deepest = deepest.min(by_work).clamp(1, 8 * narrowness);
        let needed = power_above(self.items.div_ceil(deepest).get);
        // Neighbouring threads should read whole lines of a row, as far as that leaves each two packets.
        let together = power_above(if items <= 4 { items } else { self.items.div_ceil(2).get })
            .min(tuning::ROW_WIDTH);
        let together = if self.is_baked { together } else { together.min(2) };
        let together =
            (together / self.width).min(power_below(MAX_BLOCKS / self.results.get * 128));
        let busy = power_above(call.capacity() / self.nominal_results()).min(power_above(items));
        let most = self.most_threads() / self.width;
        let group = needed.max(together).max(busy.min(most));
        let is_small_job = group <= busy && group <= most;
        if group * self.width > (tuning::ROW_REGISTER_THREADS * narrowness).min(self.most_threads())
            && !is_small_job
        {
            return false;
        }
        if !self.first.reduced {
            self.width = self.width.max((WARP / group).min(power_above(self.first.extent.get)));
        }
        let (unroll, certain) = if self.is_baked {
            (self.items.div_ceil(group).get.max(1), items / group)
        } else {
            (deepest, 0)
        };
        (self.packets.unroll, self.packets.certain) = (unroll as usize, certain as usize);
        (self.group, self.threads) = (group, tuning::ROW_LEAST_THREADS.max(group * self.width));
        true
    }

    fn hold_in_shared_memory(&mut self, call: &Call<'_>) {
        let bytes = self.items.get.saturating_mul(self.width * 4 * self.held_words);
        let roomy = call.target.shared_bytes / tuning::ROW_BLOCKS;
        let strips = math::i64::div_rounding_up(self.nominal_results(), self.width);
        let busy = power_below(call.target.multiprocessors / strips)
            .min(power_below(bytes / tuning::ROW_SHARE_BYTES));
        self.splits = power_above(bytes / roomy + 1).max(busy).min(call.target.cluster);
        let is_one_wave = strips * self.splits <= call.target.multiprocessors;
        let threads = match is_one_wave {
            true => MAX_THREADS,
            false => {
                power_above(bytes / self.splits / tuning::ROW_THREAD_BYTES).max(tuning::ROW_THREADS)
            }
        };
        self.set_threads(threads);
        self.home = Home::Shared;
        // Strips that have a multiprocessor each, and wait for a cluster, are slower than reading them again.
        let must_share = !self.first.reduced && self.splits > 1 && !is_one_wave;
        if self.held_words == 0
            || (call.wide && !self.first.extent.baked)
            || bytes > self.splits * call.target.shared_bytes
            || self.shared_bytes(call) > call.target.shared_bytes >> u32::from(must_share)
        {
            (self.home, self.splits) = (Home::Memory, 1);
            self.set_threads(2 * tuning::ROW_THREADS);
            if !self.first.extent.baked {
                call.variants.make_ragged();
            }
        }
        let room =
            if self.first.reduced { tuning::ROW_WORDS_IN_FLIGHT } else { tuning::WORDS_IN_FLIGHT };
        let mut unroll =
            lanes(call).in_flight(call, &self.packets, tuning::ROW_UNROLL * self.pieces, room);
        if self.is_baked {
            // Rounds of equal length leave the fewest packets idle.
            let per_thread = self.per_thread().max(1);
            unroll = math::i64::div_rounding_up(
                per_thread,
                math::i64::div_rounding_up(per_thread, unroll),
            );
        }
        let whole_rounds =
            self.is_baked && self.items.get % (self.group * self.splits * unroll) == 0;
        (self.packets.unroll, self.packets.certain) =
            (unroll as usize, if whole_rounds { unroll as usize } else { 1 });
    }

    fn set_threads(&mut self, threads: i64) {
        self.threads = threads.min(self.most_threads());
        self.group = self.threads / self.width;
    }

    /// Whether rows that are read again would leave the GPU partly idle, with one block for each.
    pub fn are_too_few(&self, call: &Call<'_>) -> bool {
        self.home == Home::Memory
            && self.per_thread() > tuning::ROW_VALUES
            && self.results.get / self.width < tuning::ROW_WAVES * call.target.multiprocessors
    }

    /// Whether rows of a run-time length are read again, which is worth only one kernel.
    pub fn are_rare(&self) -> bool {
        self.home == Home::Memory && !self.first.extent.baked
    }

    fn per_thread(&self) -> i64 {
        self.items.div_ceil(self.group * self.splits).get
    }

    /// Where the cluster's cells start in shared memory, after the warps', and where the held packets do.
    fn shared_starts(&self, call: &Call<'_>) -> [i64; 2] {
        let pitch = self.width * self.cell_bytes;
        let warps = if self.group * self.width > WARP { self.threads / WARP } else { 0 };
        let blocks =
            if self.splits > 1 { self.splits * i64::from(call.job.formula.passes) } else { 0 };
        [warps, warps + blocks].map(|cells| (cells * pitch + 15) & !15)
    }

    fn shared_bytes(&self, call: &Call<'_>) -> i64 {
        let held = if self.home == Home::Shared {
            self.per_thread() * self.threads * 4 * self.held_words
        } else {
            0
        };
        self.shared_starts(call)[1] + held
    }

    pub fn plan(&self, call: &Call<'_>, plan: &mut Plan) {
        let Rows { packets, results, width, group, threads, splits, .. } = *self;
        let loops = &call.nest.loops;
        let chosen = |get| Quantity { get, baked: self.is_baked };
        plan.start(call, Skeleton::Row, packets, lanes(call));
        plan.passes(
            call,
            self.home == Home::Registers,
            chosen(self.per_thread()),
            packets.results(),
        );
        for access in &mut plan.kernel.accesses {
            access.held = self.home != Home::Memory && is_held(call, access.port);
        }
        plan.walk_rows(call, &self.first);
        match packets.edge {
            Edge::None | Edge::Both => {}
            Edge::Along => plan.value(Name::RunLength, loops[0].extent),
            Edge::Across => plan.value(Name::RowLength, loops[0].extent),
        }
        let (groups, in_warp) = (threads / (group * width), group.min(WARP / width));
        plan.value(Name::Items, self.items);
        plan.value(Name::Results, results);
        plan.divisor(
            Name::Width,
            if self.first.reduced && !call.variants.plain { Quantity::ONE } else { chosen(width) },
        );
        plan.divisor(Name::Group, chosen(group));
        plan.value(Name::Groups, chosen(groups));
        plan.divisor(Name::WarpMembers, chosen(in_warp));
        plan.value(Name::GroupWarps, chosen(group / in_warp));
        plan.value(Name::WarpReaders, chosen(in_warp.min(group / in_warp)));
        let whole_blocks =
            groups * width == 1 || (results.baked && results.get % (groups * width) == 0);
        plan.flag(Name::WholeBlocks, self.is_baked && whole_blocks);
        let splits_are_baked =
            self.is_baked || self.home != Home::Shared || call.target.cluster == 1;
        plan.switch(Name::Split, splits > 1, splits_are_baked);
        plan.divisor(Name::Splits, Quantity { get: splits, baked: splits_are_baked });
        plan.value(
            Name::ClusterReaders,
            Quantity { get: in_warp.min(splits), baked: splits_are_baked },
        );
        let [cluster_cells, stash] = self.shared_starts(call);
        plan.value(Name::ClusterCells, chosen(cluster_cells));
        plan.value(Name::Stash, chosen(stash));
        plan.value(Name::StashStep, chosen(packets.unroll as i64 * threads * 4 * self.held_words));
        let blocks = results.div_ceil(groups * width).get * splits;
        plan.launch(
            call,
            blocks,
            chosen(threads),
            if self.is_baked { threads } else { MAX_THREADS },
            self.shared_bytes(call),
        );
        plan.launch.cluster = splits;
    }
}
