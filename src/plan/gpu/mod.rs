//! Chooses a skeleton and its constants for a job, by rules about strides, sizes and the GPU.

pub(crate) mod accumulator;
pub(crate) mod builder;
mod call;
mod inner_reduce;
pub(crate) mod kernel;
mod outer_reduce;
mod staged_box;
mod staged_reduce;
mod staged_transform;
mod stream;
pub(crate) mod target;
mod tuning;

use self::accumulator::Accumulator;
use self::builder::{Lists, Plan};
use self::call::{Call, PACKET};
use self::target::Target;
use super::Job;
use super::nest::{DESTINATION, Loop, SOURCE};

/// `phases` are the addresses at the source's and the destination's offsets, modulo 16.
pub fn plan(job: &Job<'_>, target: &Target, phases: [u64; 2], lists: Lists) -> Plan {
    let mut call = Call::new(job, target, phases);
    let accumulator = Accumulator::of(job.pipeline);
    if call.nest.loops.is_empty() {
        call.nest.loops.push(Loop::unit(accumulator.is_some()));
    }
    match accumulator {
        Some(accumulator) => reduction(&mut call, &accumulator, lists),
        None => transform(&mut call, lists),
    }
}

fn transform(call: &mut Call<'_>, lists: Lists) -> Plan {
    call.nest.loops.sort_unstable_by_key(|each| each.pace(DESTINATION));
    let strided = call.tile(SOURCE).is_none() && call.tile(DESTINATION).is_none();
    if strided && !stream::suits(call) {
        staged_box::prepare(call);
        if let Some(shape) = staged_box::Shape::choose(call) {
            return shape.plan(lists);
        }
    }
    stream::plan(call, lists)
}

fn reduction(call: &mut Call<'_>, accumulator: &Accumulator, lists: Lists) -> Plan {
    if let Some(fold) = outer_reduce::fold(call) {
        return outer_reduce::plan(call, accumulator, fold, lists);
    }
    if let Some(shape) = staged_reduce::Shape::choose(call, accumulator) {
        return shape.plan(call, accumulator, lists);
    }
    let loops = &call.nest.loops;
    if loops[0].reduced {
        // Threads that shared a tiny run would waste most of each sector: spread them over the next loop instead.
        let (extent, size) = (loops[0].extent.get, call.size(SOURCE));
        let bytes = extent.saturating_mul(size);
        let few_and_ragged = extent < 8 && bytes % PACKET != 0;
        let spreads = |next: &Loop| bytes < PACKET || (few_and_ragged && next.extent.get >= 32);
        if !loops.get(1).is_some_and(|next| !next.reduced && spreads(next)) {
            return inner_reduce::plan(call, accumulator, lists);
        }
        call.nest.loops.swap(0, 1);
    }
    outer_reduce::plan(call, accumulator, Loop::unit(true), lists)
}
