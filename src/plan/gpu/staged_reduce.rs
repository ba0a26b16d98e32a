//! The rules of the staged-reduce skeleton.
//!
//! A slab is the first few loops, with every reduced loop among them. A block takes a stretch of the next loop.

use super::accumulator::Accumulator;
use super::builder::{Digit, Lists, Plan};
use super::call::{Call, PACKET, power_above, power_below, widest};
use super::kernel::{ALONG, Access, Skeleton};
use super::tuning;
use crate::plan::nest::{Loop, POSITION, SOURCE, count};
use crate::plan::value::Value;

const WARP: i64 = 32;

/// The most items that a thread adds up: there is no flush here.
fn longest_chain(accumulator: &Accumulator) -> i64 {
    accumulator.packets_per_flush().unwrap_or(i64::MAX).min(256)
}

/// Where in the source an index into some loops leads.
fn offset<'a>(loops: impl Iterator<Item = &'a Loop>, mut index: i64) -> i64 {
    let digit = |each: &Loop| {
        let digit = index % each.extent.get;
        index /= each.extent.get;
        digit * each.stride(SOURCE)
    };
    loops.map(digit).sum()
}

/// The turns that shared memory takes to give each thread of a warp the byte at its address.
fn bank_conflict(address: impl Fn(i64) -> i64) -> i64 {
    let (mut turns, mut last_words) = ([0; WARP as usize], [-1; WARP as usize]);
    for word in (0..WARP).map(|thread| address(thread) / 4) {
        let bank = (word % WARP) as usize;
        turns[bank] += i64::from(std::mem::replace(&mut last_words[bank], word) != word);
    }
    turns.into_iter().fold(0, i64::max)
}

pub struct Shape {
    /// The number of loops in a slab.
    depth: usize,
    /// The elements from a slab's first to its last.
    span: Value,
    slabs: Value,
}

impl Shape {
    pub fn choose(call: &Call<'_>, accumulator: &Accumulator) -> Option<Self> {
        let (loops, size) = (&call.nest.loops, call.size(SOURCE));
        let depth = loops.iter().rposition(|each| each.reduced)? + 1;
        let (slab, stretch) = (&loops[..depth], loops.get(depth)?);
        if call.tile(SOURCE).is_some() || loops[0].stride(SOURCE) != 1 || loops[0].extent.get == 0 {
            return None;
        }
        let run_bytes = loops[0].extent.get * size;
        let whole = run_bytes % PACKET == 0 && call.runs_aligned(SOURCE, 1, PACKET / size);
        // Rows a whole number of packets apart would meet in the same banks, an element at a time.
        let collide = depth == 1 && call.keeps_aligned(stretch, SOURCE, PACKET);
        let fills = count(loops).get / call.target.multiprocessors >= tuning::STRETCH_BYTES / size;
        let longest = if fills { tuning::STAGED_ROW_BYTES } else { tuning::SMALL_JOB_ROW_BYTES };
        let short = match loops[0].reduced {
            true => run_bytes <= longest && !whole && !collide,
            false => run_bytes < if whole { 128 } else { 256 },
        };
        let span = slab
            .iter()
            .fold(Value::ONE, |span, each| span + (each.extent - 1) * each.strides[SOURCE]);
        let stride = stretch.strides[SOURCE];
        let budget = tuning::STRETCH_BYTES / size;
        let dense = stride.get > 0 && stride.get.max(span.get) / 2 <= count(slab).get;
        if !short
            || !dense
            || span.get > budget
            || call.reduced_count.get > WARP * longest_chain(accumulator)
        {
            return None;
        }
        let slabs =
            ((Value::baked(budget) - span) / stride + 1).combine(0, |slabs, _| power_below(slabs));
        // A stretch of a few small slabs would leave most of a block idle.
        let used = slabs.get.min(stretch.extent.get) * stride.get;
        (used >= budget / 16 || loops.len() == depth + 1).then_some(Shape { depth, span, slabs })
    }

    pub fn plan(&self, call: &Call<'_>, accumulator: &Accumulator, lists: Lists) -> Plan {
        let (loops, size) = (&call.nest.loops, call.size(SOURCE));
        let (first, stretch) = (&loops[0], &loops[self.depth]);
        let lanes = widest(PACKET / size, |lanes| {
            first.reduced && first.extent.get % lanes == 0 && call.runs_aligned(SOURCE, 1, lanes)
        });
        // Fewer threads make smaller groups, whose shuffles would otherwise rival the reading of single bytes.
        let threads = tuning::STRETCH_THREADS / if lanes * size == 1 { 2 } else { 1 };
        let packets = first.stepped(lanes.into());
        let part = |reduced| {
            [&packets]
                .into_iter()
                .chain(&loops[1..self.depth])
                .filter(move |each| each.reduced == reduced)
        };
        let (items, results_per_slab) = (count(part(true)), count(part(false)));
        let results = results_per_slab.get * self.slabs.get.min(stretch.extent.get);
        // Neighbouring threads that read neighbouring packets meet no bank conflicts.
        let spread = if lanes * size == PACKET { power_below(packets.extent.get / 2) } else { 1 };
        let group = power_below(threads / results).max(spread).min(power_below(items.get / 2));
        let least =
            group.max(power_above(items.div_ceil(longest_chain(accumulator)).get)).min(WARP);
        // A warp should read at least 16 bytes a turn, which is about what the GPU's memory delivers.
        let spares_banks = |&group: &i64| {
            let result = |thread| offset(part(false).chain([stretch]), thread / group);
            let address = |thread| (result(thread) + offset(part(true), thread % group)) * size;
            bank_conflict(address) <= 2 * lanes * size
        };
        let mut groups =
            (0..).map(|power| least << power).take_while(|&group| group <= WARP.min(items.get));
        let group = groups.find(spares_banks).unwrap_or(least);
        let unroll = if lanes > 4 { 2 } else { 8 };
        let access = Access {
            lanes: lanes as usize,
            fold: lanes as usize,
            positions_fall: first.stride(POSITION) < 0,
            unroll: unroll as usize,
            ..Access::SCALAR
        };

        let mut plan = Plan::new(lists, call, Skeleton::StagedReduce, access);
        plan.accumulate(call, accumulator, first, 0);
        let stretches = stretch.stepped(self.slabs);
        let slower = &loops[self.depth + 1..];
        let first_digit = Digit::from(&stretches).with(ALONG, self.slabs);
        plan.walk("stretches", [first_digit].into_iter().chain(slower.iter().map(Digit::from)));
        plan.walk("kept", part(false).chain([stretch]).map(Digit::from));
        plan.walk("reduced", part(true).map(Digit::from));
        plan.clip(call, true);
        plan.value("slab_count", stretch.extent);
        plan.value("slabs", self.slabs);
        plan.value("slab_stride", stretch.strides[SOURCE]);
        plan.value("slab_span", self.span);
        plan.value("results_per_slab", results_per_slab);
        plan.value("items", items);
        plan.value("full_rounds", items / (group * unroll));
        plan.value("group", group);
        plan.value("groups", threads / group);
        let staged =
            (self.slabs.get.min(stretch.extent.get) - 1) * stretch.stride(SOURCE) + self.span.get;
        plan.launch(
            stretches.extent.get * count(slower).get,
            threads.into(),
            threads,
            staged * size + 2 * PACKET,
        )
    }
}
