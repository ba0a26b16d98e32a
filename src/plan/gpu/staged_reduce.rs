//! The rules of the staged-reduce skeleton, in which a block takes a stretch of slabs.

use super::access::{Pattern, Staging};
use super::accumulator::packets_per_flush;
use super::builder::Plan;
use super::call::{Call, PACKET, SECTOR, WARP, power_above, power_below, widest};
use super::kernel::{Packets, Skeleton};
use super::name::{Name, Walk};
use super::slab::Slab;
use super::stream::along_first;
use super::tuning;
use crate::math;
use crate::plan::channel::Channel;
use crate::plan::members;
use crate::plan::nest::{Loop, count};
use crate::plan::quantity::Quantity;

/// The most items that a thread should add up: a flush would cost it more than another thread's help.
fn longest_chain(call: &Call<'_>) -> i64 {
    packets_per_flush(call.job.formula).unwrap_or(i64::MAX).min(256)
}

/// Where in a port an index into some loops leads.
fn offset<'a>(loops: impl Iterator<Item = &'a Loop>, port: usize, mut index: i64) -> i64 {
    let digit = |each: &Loop| {
        let digit = index % each.extent.get;
        index /= each.extent.get;
        digit * each.moves(port).0
    };
    loops.map(digit).sum()
}

/// The turns that shared memory takes to give each thread of a warp the byte at its address.
fn bank_conflict(address: impl Fn(i64) -> i64) -> i64 {
    let (mut turns, mut last_words) = ([0; WARP as usize], [i64::MIN; WARP as usize]);
    for word in (0..WARP).map(|thread| address(thread) / 4) {
        let bank = word.rem_euclid(WARP) as usize;
        turns[bank] += i64::from(std::mem::replace(&mut last_words[bank], word) != word);
    }
    turns.into_iter().fold(0, i64::max)
}

pub struct Stretch {
    /// The number of loops in a slab.
    depth: usize,
    slabs: Quantity,
    /// The ports that go through shared memory, a bit each.
    staged: u64,
    threads: i64,
}

impl Stretch {
    /// For rows that are too short, or too ragged, to read as packets.
    pub fn of_rows(call: &Call<'_>) -> Option<Self> {
        let (loops, source) = (&call.nest.loops, call.nest.source);
        let is_inside =
            |each: &Loop| (each.reduced || each.moves(source).1 != 0) && each.extent.get != 1;
        let depth = loops.iter().rposition(is_inside)? + 1;
        let (first, next, size) = (&loops[0], loops.get(depth)?, call.size(source));
        let only_reduces = call.job.only_reduces();
        let run_bytes = first.extent.get * size;
        let whole = run_bytes % PACKET == 0 && call.runs_aligned(source, 1, PACKET);
        // Rows a whole number of packets apart would meet in the same banks, an element at a time.
        let collide = depth == 1 && call.keeps_aligned(next, source, PACKET);
        let fills = count(loops).get / call.target.multiprocessors >= tuning::STRETCH_BYTES / size;
        let longest = match (fills, only_reduces) {
            (false, _) => tuning::SMALL_JOB_ROW_BYTES,
            (true, true) => tuning::STAGED_ROW_BYTES,
            (true, false) => tuning::STAGED_MAPPED_ROW_BYTES,
        };
        let suits = match first.reduced {
            _ if call.nest.tile(source).is_some() => is_scattered(call, source),
            _ if first.moves(source).0 != 1 => false,
            true => run_bytes <= longest && !whole && !(collide && only_reduces),
            false => run_bytes < if whole { 128 } else { 256 },
        };
        let is_short = (1..=WARP * longest_chain(call)).contains(&call.job.reduced_count().get);
        // Threads take each slab's reduced loops, and a loop of one iteration at the end is none of a slab's.
        let has_rows = loops[..depth].iter().any(|each| each.reduced);
        (suits && is_short && has_rows && (only_reduces || !call.wide || first.extent.baked))
            .then(|| Self::choose(call, depth, source))?
    }

    /// For a map through a tile that keeps too few elements together.
    pub fn of_tiles(call: &mut Call<'_>) -> Option<Self> {
        let port = call
            .heavy_ports()
            .find(|&port| call.nest.tile(port).is_some() && is_scattered(call, port))?;
        let depth = call.nest.loops.iter().rposition(|each| each.moves(port).1 != 0)? + 1;
        let stretch = call.nest.loops.get(depth).and_then(|_| Self::choose(call, depth, port))?;
        Some(stretch.for_map(call))
    }

    /// For a map that stores short runs with shorter gaps. The L2 is slow to write part of a sector, so each
    /// should be written only once.
    pub fn of_gaps(call: &mut Call<'_>) -> Option<Self> {
        let ([run, next, ..], port) = (&call.nest.loops[..], call.nest.destination) else {
            return None;
        };
        let [length, pitch] =
            [run.extent.get, next.moves(port).0].map(|each| each.saturating_mul(call.size(port)));
        let splits_sectors = (length | pitch) % SECTOR != 0 || !call.starts_aligned(port, PACKET);
        let has_short_runs = run.moves(port) == (1, 0) && length < tuning::RAGGED_RUN_BYTES;
        if !(has_short_runs && length < pitch && splits_sectors) || call.nest.tile(port).is_some() {
            return None;
        }
        let all = call.heavy_ports().fold(0, |set, port| set | 1 << port);
        let whole = |depth| Self::choose(call, depth, port).filter(|stretch| stretch.staged == all);
        (1..call.nest.loops.len()).rev().find_map(whole).map(|stretch| stretch.for_map(call))
    }

    /// Threads share a slab as they would a row.
    fn for_map(self, call: &mut Call<'_>) -> Self {
        call.nest.loops[..self.depth].iter_mut().for_each(|each| each.reduced = true);
        self
    }

    fn choose(call: &Call<'_>, depth: usize, needed: usize) -> Option<Self> {
        let loops = &call.nest.loops;
        if loops[depth].reduced {
            return None;
        }
        // Passes that follow one another leave memory idle, unless many small blocks take turns.
        let (bytes, threads) = match call.job.formula.passes > 0 && call.job.writes(true) {
            true => (tuning::MAPPED_STRETCH_BYTES, tuning::MAPPED_STRETCH_THREADS),
            false => (tuning::STRETCH_BYTES, tuning::STRETCH_THREADS),
        };
        let staged =
            call.heavy_ports().filter(|&port| Slab::of(call, depth, port).can_be_staged(call));
        let staged = staged.fold(0_u64, |set, port| set | 1 << port);
        if staged >> needed & 1 == 0 {
            return None;
        }
        let marked = members(staged).filter(|&port| Slab::of(call, depth, port).needs_marks(call));
        let narrowest = marked.clone().map(|port| call.size(port)).min();
        let threads = if narrowest > Some(1) { tuning::MARKED_STRETCH_THREADS } else { threads };
        let regions = members(staged).chain(marked).count() as i64;
        let shared = tuning::STRETCH_SHARED_BYTES / regions;
        // Slabs that overlap are more work than their bytes.
        let mut slabs = (Quantity::baked(4 * bytes) / count(&loops[..depth])).combine(1, i64::max);
        for port in members(staged) {
            let slab = Slab::of(call, depth, port);
            let (span, stride) = (slab.span, slab.pitch());
            // One tile may take all the room that there is.
            let room = if call.nest.tile(needed).is_some() {
                shared
            } else {
                shared.min(tuning::STRETCH_BYTES)
            };
            if span.get > room / call.size(port) {
                return None;
            }
            let budget = shared.min(bytes) / call.size(port);
            slabs = slabs.combine((Quantity::baked(budget) - span) / stride + 1, i64::min);
        }
        let slabs = slabs.combine(0, |slabs, _| power_below(slabs));
        // A stretch of a few small slabs would leave most of a block idle.
        let used = slabs.get.min(loops[depth].extent.get)
            * loops[depth].moves(needed).0.abs()
            * call.size(needed);
        let is_last = count(&loops[depth + 1..]).get == 1;
        let grows = !is_last && !call.job.is_map() && 2 * loops[depth].extent.get <= slabs.get;
        let own =
            (used >= bytes / 16 || is_last).then_some(Stretch { depth, slabs, staged, threads });
        grows
            .then(|| Self::choose(call, depth + 1, needed))
            .flatten()
            .filter(|grown| grown.staged == staged)
            .or(own)
    }

    /// The loops of a slab that are reduced, or those that are kept, with `first` in place of the first.
    fn part<'a>(
        &self,
        call: &'a Call<'_>,
        first: &'a Loop,
        reduced: bool,
    ) -> impl Iterator<Item = &'a Loop> {
        [first]
            .into_iter()
            .chain(&call.nest.loops[1..self.depth])
            .filter(move |each| each.reduced == reduced)
    }

    /// The threads that share a result.
    fn group(&self, call: &Call<'_>, along: &Loop, lanes: i64, threads: i64) -> i64 {
        let (source, stretch) = (call.nest.source, &call.nest.loops[self.depth]);
        let (items, size) = (count(self.part(call, along, true)), call.size(source));
        if call.job.is_map() {
            return power_below(items.get / 4).min(threads);
        }
        let slabs = if stretch.extent.baked {
            self.slabs.get.min(stretch.extent.get)
        } else {
            self.slabs.get
        };
        let results = count(self.part(call, along, false)).get * slabs;
        // Neighbouring threads that read neighbouring packets meet no bank conflicts.
        let spread = if lanes * size == PACKET { power_below(along.extent.get / 2) } else { 1 };
        let group = power_below(threads / results).max(spread).min(power_below(items.get / 2));
        let least = group.max(power_above(items.div_ceil(longest_chain(call)).get)).min(WARP);
        // A warp should read at least 16 bytes a turn, which is about what the GPU's memory delivers.
        let spares_banks = |&group: &i64| {
            let result = |thread| {
                offset(self.part(call, along, false).chain([stretch]), source, thread / group)
            };
            let address = |thread| {
                (result(thread) + offset(self.part(call, along, true), source, thread % group))
                    * size
            };
            bank_conflict(address) <= 2 * lanes * size
        };
        let mut groups =
            (0..).map(|power| least << power).take_while(|&group| group <= WARP.min(items.get));
        groups.find(spares_banks).unwrap_or(least)
    }

    pub fn plan(&self, call: &Call<'_>, plan: &mut Plan) {
        let loops = &call.nest.loops;
        let (first, stretch, slower) = (&loops[0], &loops[self.depth], &loops[self.depth + 1..]);
        let lanes = widest(call.natural_lanes(), |lanes| {
            let packs = |port| {
                along_first(call).pattern(call, port, &Packets::of(lanes)).0 == Pattern::Forward
                    && call.trusts_runs(port, lanes)
            };
            first.reduced
                && first.extent.baked
                && first.extent.get % lanes == 0
                && members(self.staged).all(packs)
        });
        // Fewer threads make smaller groups, whose shuffles would otherwise rival the reading of single bytes.
        let is_bytes = lanes * call.size(call.nest.source) == 1 && !call.job.is_map();
        let threads =
            if is_bytes { self.threads.min(tuning::STRETCH_THREADS / 2) } else { self.threads };
        let along = first.stepped(lanes);
        let (items, group) =
            (count(self.part(call, &along, true)), self.group(call, &along, lanes, threads));
        let per_thread = items.div_ceil(group).get;
        let inputs =
            members(call.job.formula.read).filter(|&port| call.is_per_lane(port)).count().max(1)
                as i64;
        let deepest =
            (tuning::ROW_VALUES / lanes).min(4 * tuning::UNROLLED_WORK / (call.work() + inputs));
        let is_baked = !call.variants.loose
            || loops[..self.depth].iter().all(Loop::is_baked) && self.slabs.baked;
        let one_round = is_baked && per_thread <= deepest;
        let unroll = match one_round {
            true => per_thread,
            false => along_first(call).in_flight(
                call,
                &Packets::of(lanes),
                if lanes > 4 || per_thread <= 4 || !is_baked { 4 } else { 8 },
                tuning::WORDS_IN_FLIGHT,
            ),
        };
        let certain = match one_round {
            true => items.get / group,
            false if is_baked && items.get % (group * unroll) == 0 => unroll,
            false => 1,
        };
        let positions_fall = first.stride(Channel::POSITION) < 0;
        let packets = Packets {
            positions_fall,
            unroll: unroll as usize,
            certain: certain as usize,
            ..Packets::of(lanes)
        };

        plan.start(call, Skeleton::StagedReduce, packets, along_first(call));
        plan.passes(call, one_round, per_thread.into(), 1);
        let stretches = stretch.stepped(self.slabs).with(Channel::STAGED, self.slabs);
        self.plan_walks(call, plan, &along, stretches, is_baked);
        let chosen = |get| Quantity { get, baked: is_baked };
        plan.value(Name::SlabCount, stretch.extent.baked_if(is_baked));
        plan.value(Name::Slabs, chosen(self.slabs.get));
        plan.value(Name::ResultsPerSlab, chosen(count(self.part(call, &along, false)).get));
        plan.value(Name::Items, chosen(items.get));
        plan.value(Name::Width, 1);
        plan.divisor(Name::Group, chosen(group));
        plan.value(Name::Groups, chosen(threads / group));
        plan.flag(Name::StagesOutputs, self.staged & call.job.formula.written != 0);
        for access in &mut plan.kernel.accesses {
            access.held = one_round && access.per_lane && access.read_in.count_ones() > 1;
        }
        let has_marks = |port| Slab::of(call, self.depth, port).needs_marks(call);
        plan.flag(Name::HasMarks, members(self.staged).any(has_marks));
        let shared_bytes = self.place_ports(call, plan, is_baked);
        plan.launch(
            call,
            stretches.extent.get * count(slower).get,
            threads.into(),
            threads,
            shared_bytes,
        );
    }

    fn plan_walks(
        &self,
        call: &Call<'_>,
        plan: &mut Plan,
        along: &Loop,
        stretches: Loop,
        is_baked: bool,
    ) {
        let (loops, variants) = (&call.nest.loops, &call.variants);
        let kept = self.part(call, along, false).chain([&loops[self.depth]]).copied();
        let (items, depth) =
            (self.part(call, along, true).copied(), self.part(call, along, false).count());
        let slower = loops[self.depth + 1..].iter().copied().filter(|each| !each.reduced);
        // Blocks that run together should fill each other's sectors, where results are written in short runs.
        let interleaves = |each: &Loop| {
            let port = call.nest.destination;
            let is_static = each.extent.baked && each.strides.get(Channel::offset(port)).baked;
            (is_static || !variants.loose) && each.pace(port) < loops[self.depth].pace(port)
        };
        let (sooner, slower) =
            (slower.clone().filter(interleaves), slower.filter(|each| !interleaves(each)));
        if is_baked {
            let digits = variants.digits(false).saturating_sub(if call.job.is_map() {
                self.depth
            } else {
                depth
            });
            plan.loose_walk(
                call,
                Walk::Stretches,
                sooner.clone().chain([stretches]).chain(slower),
                usize::from(sooner.count() == 0),
                digits,
            );
            plan.walk(Walk::Kept, kept);
            return plan.walk(Walk::Items, items);
        }
        let stretches = sooner.chain([stretches]).map(|each| variants.loosened(each)).chain(slower);
        plan.loose_walk(call, Walk::Stretches, stretches, 1, variants.digits(false));
        // These two are walked for each result and each element, so one loop in each has a kernel of its own.
        let is_simple = depth == 0 && self.depth == 1;
        let digits = |reduced| if is_simple { 1 } else { variants.digits(reduced) };
        plan.loose_walk(
            call,
            Walk::Kept,
            kept.map(|each| variants.loosened(each)),
            0,
            digits(false),
        );
        let items = items.map(|each| if is_simple { each } else { variants.loosened(each) });
        plan.loose_walk(call, Walk::Items, items, is_simple.into(), digits(true));
    }

    /// Gives each staged port a region of shared memory, and returns the bytes of all.
    fn place_ports(&self, call: &Call<'_>, plan: &mut Plan, is_baked: bool) -> i64 {
        let slabs = self.slabs.combine(call.nest.loops[self.depth].extent, i64::min);
        let mut region = Quantity::ZERO;
        for port in members(self.staged) {
            let slab = Slab::of(call, self.depth, port);
            let [lowest, span, stride, pitch] = [slab.lowest, slab.span, slab.stride, slab.pitch()]
                .map(|each| each.baked_if(is_baked));
            let has_marks = slab.needs_marks(call);
            let bytes = |slabs: Quantity| {
                (((slabs - 1) * pitch + span) * call.size(port) + PACKET)
                    .combine(PACKET, math::i64::round_up)
            };
            // Marks are a fixed distance away, which then costs no instruction.
            let bytes = bytes(if has_marks { self.slabs } else { slabs });
            plan.access_mut(port).staging = Some(Staging {
                region: plan.input(region),
                lowest: plan.input(lowest),
                span: plan.input(span),
                stride: plan.input(stride),
                marks: has_marks.then(|| plan.input(bytes)),
            });
            if call.reads(port) {
                plan.clip(call, port);
            }
            region = region + bytes * (1 + i64::from(has_marks));
        }
        region.get
    }
}

/// Whether a tile keeps so few elements together that global memory would be read or written piecemeal.
fn is_scattered(call: &Call<'_>, port: usize) -> bool {
    along_first(call).pattern(call, port, &Packets::of(call.per_packet(port).max(2))).0
        != Pattern::Forward
}
