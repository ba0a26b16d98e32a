//! A job of several passes, as steps that hand on the values of its folds.

use std::cmp::Reverse;

use arrayvec::ArrayVec;

use super::{Operand, Sequence, Step};
use crate::element::kind::Kind;
use crate::formula::{Axes, Id, Store};
use crate::layout::description::MAX_RANK;
use crate::plan::gpu::load::Role;
use crate::plan::quantity::Quantity;
use crate::plan::{Job, members};

/// A fold is computed ahead if more results than this would each repeat it.
const SHARING_RESULTS: i64 = 16;
/// With fewer elements than this, another job costs more than the pass that it saves.
const SMALL_JOB: i64 = 1 << 20;

impl Sequence {
    /// Takes out of a job of several passes the folds that many of its results share, if it has any.
    pub fn of_shared_folds(job: &Job<'_>) -> Option<Self> {
        if job.only_reduces() || job.formula.passes == 0 {
            return None;
        }
        let (all, run_time) = ((1 << job.shape.len()) - 1, job.run_time_axes());
        // Where a run-time extent is 1, nothing tells which operands are broadcast at other extents.
        let unsure = if run_time & job.unit_axes() == 0 { 0 } else { run_time };
        let sure = all & !(job.reduced | job.unit_axes() | unsure);
        let feeding = job.formula.folds().filter(|&(id, ..)| job.formula[id].needed_in != 0);
        let lacking = feeding.map(|(id, ..)| sure & !job.formula[id].axes);
        let shared = lacking.max_by_key(|&axes| job.nominal_count(axes))?;
        // What is left of a job over ragged rows must be one pass, in which pieces of a row need not wait for each other.
        let is_one_pass = || {
            let mut feeding =
                job.formula.folds().filter(|&(id, ..)| job.formula[id].needed_in != 0);
            !job.writes(true) && feeding.all(|(id, ..)| job.formula[id].axes & shared == 0)
        };
        if job.ragged.is_some_and(|ragged| job.reduced & ragged.places() == 0 || !is_one_pass()) {
            return None;
        }
        let is_small = run_time == 0 && job.nominal_count(all) < SMALL_JOB;
        (job.nominal_count(shared) > SHARING_RESULTS && !is_small)
            .then(|| Self::carrying(job, shared))
    }

    /// A job for each pass.
    pub fn of_passes(job: &Job<'_>) -> Self {
        Self::carrying(job, 0)
    }

    /// The folds that are carried are those that vary along none of the kept axes `shared`.
    fn carrying(job: &Job<'_>, shared: Axes) -> Self {
        let (whole, mut sequence) = (job.formula, Sequence::default());
        let axes = ((1 << job.shape.len()) - 1) & !(job.reduced | shared);
        let folds = whole.folds().filter(|&(id, ..)| whole[id].axes & shared == 0);
        let carried: Vec<(Id, Operand)> = folds
            .map(|(id, ..)| (id, sequence.house(values(job, whole[id].kind, axes, shared))))
            .collect();
        let after = |passes: u8| {
            let mut step = Step::like(job);
            step.role = Role::Part;
            for &(id, operand) in carried.iter().filter(|(id, _)| whole[*id].passes <= passes) {
                let value = step.load(operand);
                step.substitute(id, value);
            }
            step
        };

        for pass in 0..whole.passes {
            let mut step = after(pass);
            members(shared.into()).for_each(|axis| step.shape[axis] = Quantity::ONE);
            for &(id, operand) in carried.iter().filter(|(id, _)| whole[*id].passes == pass + 1) {
                let value = step.import(whole, id);
                step.store(operand, value);
            }
            sequence.steps.push(step);
        }
        let mut rest = whole.stores.clone();
        if shared == 0 {
            let per_result = |store: &Store| !job.is_per_element(store);
            // An output that is also read must keep its old value until every job has read it.
            let is_free =
                |store: &mut Store| per_result(store) && whole.read >> store.port & 1 == 0;
            if let Some(last) = sequence.steps.last_mut() {
                rest.extract_if(.., is_free).for_each(|store| last.import_store(whole, &store));
            }
            let mut step = after(whole.passes);
            rest.extract_if(.., |store| !per_result(store))
                .for_each(|store| step.import_store(whole, &store));
            sequence.steps.push(step);
        }
        let mut step = after(whole.passes);
        step.role = if shared == 0 { Role::Part } else { Role::Rest };
        rest.iter().for_each(|store| step.import_store(whole, store));
        sequence.steps.push(step);
        sequence.steps.retain(|step| !step.draft.formula.stores.is_empty());
        sequence
    }
}

/// Dense values along some of a job's axes, in the order of the memory of its largest input that lacks the axes `shared`.
fn values(job: &Job<'_>, kind: Kind, axes: Axes, shared: Axes) -> Operand {
    let inputs = members(job.formula.read).map(|port| &job.ports[port]);
    let largest = inputs
        .filter(|port| port.varies & shared == 0)
        .min_by_key(|port| Reverse((port.per_element, job.nominal_count(port.varies))));
    let mut order: ArrayVec<_, MAX_RANK> = members(axes.into()).collect();
    order.sort_by_key(|&whole| {
        let own = largest.and_then(|port| port.axis(whole));
        own.map_or(usize::MAX, |axis| axis.stride.unsigned_abs())
    });
    let run_time = job.run_time_axes();
    let extent =
        |axis: usize| Quantity { get: job.shape[axis].get, baked: run_time >> axis & 1 == 0 };
    let shape: ArrayVec<_, MAX_RANK> = (0..job.shape.len()).map(extent).collect();
    Operand::dense(kind, &shape, order)
}
