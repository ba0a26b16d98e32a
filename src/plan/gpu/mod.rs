//! Chooses a skeleton and its constants for a job, by rules about strides, sizes and the GPU.

pub(crate) mod access;
pub(crate) mod accumulator;
pub(crate) mod builder;
pub(crate) mod call;
mod folding;
mod inner_reduce;
pub(crate) mod kernel;
mod launches;
pub(crate) mod name;
mod outer_reduce;
mod row;
mod slab;
mod staged_box;
mod staged_reduce;
mod staged_transform;
mod stream;
pub(crate) mod target;
pub(crate) mod tuning;
mod variants;

use self::builder::Plans;
use self::call::{Call, PACKET};
use self::folding::Fold;
use self::target::Target;
use self::variants::Class;
use super::{Job, Port};

/// The most ports of a launch: those of a call, and one for each fold that an earlier launch has finished.
pub const MAX_PORTS: usize = 64;

/// The address of the element at a port's offset, in a buffer at `address`. For a 4-bit type it counts halves of a byte.
pub fn position(port: &Port<'_>, address: u64) -> u64 {
    let start = address << u32::from(port.kind.bits() < 8);
    start.wrapping_add((port.layout.offset as u64).wrapping_mul(port.kind.size() as u64))
}

/// The number of elements from a 16-byte boundary to a port's [`position`].
pub fn phase(port: &Port<'_>, position: u64) -> u8 {
    let unit = port.kind.bits().min(8) as u8;
    ((position as u8).wrapping_mul(unit) & 127) >> port.kind.bits().trailing_zeros()
}

/// Replaces `plans` by the job's launches, given the [`phase`] of each port.
pub fn plan(job: &Job<'_>, target: &Target, phases: &[u8], plans: &mut Plans) {
    plans.truncate(0);
    add_launches(job, target, phases, Class::Tidy, plans);
}

fn add_launches(job: &Job<'_>, target: &Target, phases: &[u8], class: Class, plans: &mut Plans) {
    let (call, before) = (&mut Call::new(job, target, phases, class), plans.launches().len());
    call.load();
    if job.is_map() {
        map(call, plans);
    } else {
        reduce(call, phases, plans);
    }
    if call.variants.changed_class() {
        plans.truncate(before);
        add_launches(job, target, phases, Class::Ragged, plans);
    }
}

fn reduce(call: &mut Call<'_>, phases: &[u8], plans: &mut Plans) {
    let only_reduces = call.job.only_reduces();
    if !call.variants.rare {
        let fold = |rule: fn(&Call<'_>) -> Option<Fold>| only_reduces.then(|| rule(call))?;
        if let Some(fold) = fold(folding::whole_runs).or_else(|| fold(folding::overlapping)) {
            return outer_reduce::plan(call, Some(fold), plans.add());
        }
        if let Some(stretch) = staged_reduce::Stretch::of_rows(call) {
            return stretch.plan(call, plans.add());
        }
        if let Some(fold) = fold(folding::odd_runs) {
            return outer_reduce::plan(call, Some(fold), plans.add());
        }
        if only_reduces || call.nest.loops[0].extent.baked {
            spread_over_results(call);
        }
    }
    match call.nest.loops[0].reduced {
        true if only_reduces => inner_reduce::plan(call, plans.add()),
        false if only_reduces => outer_reduce::plan(call, None, plans.add()),
        _ => {
            let rows = row::Rows::choose(call);
            if rows.are_too_few(call) && launches::fit_scratch(call) {
                launches::plan(call, phases, plans);
            } else if rows.are_rare() && !call.wide {
                call.wide = true;
                row::Rows::choose(call).plan(call, plans.add());
            } else {
                rows.plan(call, plans.add());
            }
        }
    }
}

fn map(call: &mut Call<'_>, plans: &mut Plans) {
    if call.variants.rare {
        return stream::plan(call, plans.add());
    }
    if let Some(stretch) = staged_reduce::Stretch::of_gaps(call) {
        return stretch.plan(call, plans.add());
    }
    if let Some(source) = stream::port_to_stage(call) {
        call.nest.source = source;
        if let Some(shape) = staged_box::Shape::choose(call) {
            return shape.plan(plans.add());
        }
    }
    match staged_reduce::Stretch::of_tiles(call) {
        Some(stretch) => stretch.plan(call, plans.add()),
        None => stream::plan(call, plans.add()),
    }
}

/// Threads that shared a tiny run would waste most of each sector: this spreads them over the next loop instead.
fn spread_over_results(call: &mut Call<'_>) {
    let [first, next, ..] = &call.nest.loops[..] else { return };
    let extent = first.extent.get;
    let bytes = extent.saturating_mul(call.bits(call.nest.source)) / 8;
    let few_and_ragged = extent < 8 && bytes % PACKET != 0 && next.extent.get >= 32;
    if first.reduced && !next.reduced && (bytes < PACKET || few_and_ragged) {
        call.nest.loops.swap(0, 1);
        if !call.nest.loops[1].extent.baked {
            call.variants.make_ragged();
        }
    }
}
