//! A few rows too long for the chip take a launch for each pass, since blocks cannot wait for each other.
//!
//! Each launch is a job of its own. It leaves its folds' values in the scratch, where the later ones read them as inputs.

use arrayvec::ArrayVec;

use super::builder::Plans;
use super::call::{Call, PACKET};
use super::target::{CARRIED_BYTES, SCRATCH_BYTES};
use super::variants::Class;
use super::{MAX_PORTS, add_launches};
use crate::formula::{Formula, Node, Store};
use crate::layout::description::{Axis, Description};
use crate::plan::{Job, Port, members};

/// The bytes that one fold's values take.
fn region_bytes(results: i64, size: usize) -> i64 {
    results.saturating_mul(size as i64).saturating_add(PACKET - 1) & -PACKET
}

pub fn fit_scratch(call: &Call<'_>) -> bool {
    let (formula, results) = (call.job.formula, call.nest.kept_count().get);
    let regions = formula.folds().map(|(id, ..)| region_bytes(results, formula[id].kind.size()));
    regions.fold(0, i64::saturating_add) <= CARRIED_BYTES
}

/// A dense layout of the kept axes, which are in the same order in memory as the source's.
fn carried_layout(job: &Job<'_>, kept: u32, source: usize) -> Description {
    let mut layout = Description { rank: kept.count_ones() as usize, ..Description::SCALAR };
    let mut order: Vec<(usize, usize)> = members(kept.into()).enumerate().collect();
    order.sort_by_key(|&(_, whole)| {
        job.ports[source].axis(whole).map_or(usize::MAX, |axis| axis.stride.unsigned_abs())
    });
    let (mut stride, mut static_stride) = (1, true);
    for (own, whole) in order {
        let (extent, static_extent) = (job.shape[whole].get as usize, job.shape[whole].baked);
        layout.axes[own] = Axis { extent, stride, tile_stride: 0, static_extent, static_stride };
        (stride, static_stride) = (stride * extent as isize, static_stride && static_extent);
    }
    layout
}

pub fn plan(call: &Call<'_>, phases: &[u8], plans: &mut Plans) {
    let (job, source, whole) = (call.job, call.nest.source, call.job.formula);
    // Each launch is a kernel more, so rows of a run-time length have those of one class only.
    let class = if call.nest.loops[0].extent.baked { Class::Part } else { Class::Rare };
    let kept = !job.reduced & ((1 << job.shape.len()) - 1);
    let layout = carried_layout(job, kept, source);
    let carried = whole.folds().map(|(id, ..)| Port {
        layout: &layout,
        kind: whole[id].kind,
        axes: kept,
        varies: kept,
        per_element: false,
    });
    let ports: ArrayVec<Port<'_>, MAX_PORTS> = job.ports.iter().copied().chain(carried).collect();
    let mut all_phases = [0; MAX_PORTS];
    all_phases[..phases.len()].copy_from_slice(phases);

    // The launch that makes `stores`, once the folds of the first `done` passes are in the scratch.
    let mut launch = |done: u8, stores: Vec<Store>| {
        let mut formula = Formula { stores, ..whole.clone() };
        for (port, (id, ..)) in
            (job.ports.len()..).zip(whole.folds()).filter(|(_, (id, ..))| whole[*id].passes <= done)
        {
            formula.terms[usize::from(id.0)].node = Node::Load(port as u8);
        }
        crate::plan::analyse(&mut formula, job.shape, job.reduced, &ports);
        if !formula.stores.is_empty() {
            add_launches(
                &Job { ports: &ports, formula: &formula, ..*job },
                call.target,
                &all_phases,
                class,
                plans,
            );
        }
    };
    let (per_element, mut per_result): (Vec<Store>, Vec<Store>) =
        whole.stores.iter().partition(|store| job.ports[usize::from(store.port)].per_element);
    for pass in 0..whole.passes {
        let is_last = pass + 1 == whole.passes;
        let folds = (job.ports.len()..)
            .zip(whole.folds())
            .filter(|(_, (id, ..))| whole[*id].passes == pass + 1);
        let mut stores: Vec<Store> =
            folds.map(|(port, (value, ..))| Store { port: port as u8, value }).collect();
        // An output that is also read must keep its old value until every launch has read it.
        stores.extend(
            per_result.extract_if(.., |store| is_last && whole.read >> store.port & 1 == 0),
        );
        launch(pass, stores);
    }
    launch(whole.passes, per_element);
    launch(whole.passes, per_result);

    let start = |port: usize| {
        let earlier = ports[job.ports.len()..port]
            .iter()
            .map(|each| region_bytes(layout.len() as i64, each.kind.size()));
        SCRATCH_BYTES - CARRIED_BYTES + earlier.sum::<i64>()
    };
    for pointer in plans.launches().iter_mut().flat_map(|plan| &mut plan.pointers) {
        if let Some(port) = pointer.port.take_if(|port| *port >= job.ports.len()) {
            pointer.distance += start(port);
        }
    }
}
