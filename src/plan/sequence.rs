//! A job as several, one after another. The earlier ones leave folds' values in a workspace, which the later ones read.

use std::cmp::Reverse;

use arrayvec::ArrayVec;

use super::quantity::Quantity;
use super::{Addressing, Job, MAX_PORTS, Port, analyse, members};
use crate::formula::{Axes, Formula, Id, Node, Store};
use crate::layout::description::{Axis, Description, MAX_RANK};

/// A fold is computed ahead if more results than this would each repeat it.
const SHARING_RESULTS: i64 = 16;
/// With fewer elements than this, another job costs more than the pass that it saves.
const SMALL_JOB: i64 = 1 << 20;
/// Each fold's values start at a multiple of this in the workspace.
const ALIGNMENT: i64 = 16;

pub struct Sequence<'a> {
    job: &'a Job<'a>,
    /// The folds that are carried are those that vary along none of these kept axes.
    shared: Axes,
    /// That of each carried fold's values.
    layout: Description,
}

impl<'a> Sequence<'a> {
    /// Takes out of a job of several passes the folds that many of its results share, if it has any.
    pub fn of_shared_folds(job: &'a Job<'a>) -> Option<Self> {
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
        (job.nominal_count(shared) > SHARING_RESULTS && !is_small).then(|| Self::new(job, shared))
    }

    /// A job for each pass.
    pub fn of_passes(job: &'a Job<'a>) -> Self {
        Self::new(job, 0)
    }

    fn new(job: &'a Job<'a>, shared: Axes) -> Self {
        let mut sequence = Sequence { job, shared, layout: Description::SCALAR };
        // The values are dense, and in the order of the largest input's memory.
        let inputs = members(job.formula.read).map(|port| &job.ports[port]);
        let largest = inputs
            .filter(|port| port.varies & shared == 0)
            .min_by_key(|port| Reverse((port.per_element, job.nominal_count(port.varies))));
        let mut order: ArrayVec<_, MAX_RANK> =
            members(sequence.axes().into()).enumerate().collect();
        order.sort_by_key(|&(_, whole)| {
            let own = largest.and_then(|port| port.axis(whole));
            own.map_or(usize::MAX, |axis| axis.stride.unsigned_abs())
        });
        sequence.layout.rank = order.len();
        let (mut stride, mut static_stride, run_time) = (1, true, job.run_time_axes());
        for (own, whole) in order {
            let (extent, static_extent) =
                (job.shape[whole].get as usize, run_time >> whole & 1 == 0);
            sequence.layout.axes[own] =
                Axis { extent, stride, tile_stride: 0, static_extent, static_stride };
            (stride, static_stride) = (stride * extent as isize, static_stride && static_extent);
        }
        sequence
    }

    pub fn shares_folds(&self) -> bool {
        self.shared != 0
    }

    /// The axes of the carried values.
    fn axes(&self) -> Axes {
        ((1 << self.job.shape.len()) - 1) & !(self.job.reduced | self.shared)
    }

    /// Each carried fold, with the port that holds its values.
    fn carried(&self) -> impl Iterator<Item = (usize, Id)> + Clone {
        let formula = self.job.formula;
        let folds = formula.folds().map(|(id, ..)| id);
        (self.job.ports.len()..).zip(folds.filter(|&id| formula[id].axes & self.shared == 0))
    }

    /// Where a port past the job's own starts in the workspace. Past the last, that is the workspace's size.
    pub fn offset(&self, port: usize) -> i64 {
        let bytes = |(_, id): (usize, Id)| {
            let bytes =
                (self.layout.len() as i64).saturating_mul(self.job.formula[id].kind.size() as i64);
            bytes.saturating_add(ALIGNMENT - 1) & -ALIGNMENT
        };
        self.carried().take_while(|&(own, _)| own < port).map(bytes).fold(0, i64::saturating_add)
    }

    pub fn workspace_bytes(&self) -> i64 {
        self.offset(usize::MAX)
    }

    /// Lends each job to `run`, in order, with whether it is the last. Ports past the first job's are in the workspace.
    pub fn run<E>(&self, mut run: impl FnMut(&Job<'_>, bool) -> Result<(), E>) -> Result<(), E> {
        let (job, whole, axes) = (self.job, self.job.formula, self.axes());
        let carried = self.carried().map(|(_, id)| Port {
            layout: &self.layout,
            kind: whole[id].kind,
            axes,
            varies: axes & !job.unit_axes(),
            per_element: false,
            addressing: Addressing::Streamed,
        });
        let ports: ArrayVec<_, MAX_PORTS> = job.ports.iter().copied().chain(carried).collect();
        let mut narrow: ArrayVec<_, MAX_RANK> = job.shape.iter().copied().collect();
        members(self.shared.into()).for_each(|axis| narrow[axis] = Quantity::ONE);

        let parts = self.parts();
        for (index, (done, stores)) in parts.iter().enumerate() {
            let mut formula = Formula { stores: stores.clone(), ..whole.clone() };
            for (port, id) in self.carried().filter(|&(_, id)| whole[id].passes <= *done) {
                formula.terms[usize::from(id.0)].node = Node::Load(port as u8);
            }
            let carries = stores.iter().any(|store| usize::from(store.port) >= job.ports.len());
            let shape = if carries { &narrow } else { job.shape };
            analyse(&mut formula, shape, job.reduced, job.ragged, &ports);
            run(
                &Job { shape, ports: &ports, formula: &formula, ..*job },
                index + 1 == parts.len(),
            )?;
        }
        Ok(())
    }

    /// The stores of each job, with the number of passes whose carried folds it finds in the workspace.
    fn parts(&self) -> Vec<(u8, Vec<Store>)> {
        let (job, whole) = (self.job, self.job.formula);
        let folds_of = |pass: u8| {
            let folds = self.carried().filter(|&(_, id)| whole[id].passes == pass + 1);
            (pass, folds.map(|(port, value)| Store { port: port as u8, value }).collect())
        };
        let mut parts: Vec<(u8, Vec<Store>)> = (0..whole.passes).map(folds_of).collect();
        let mut rest = whole.stores.clone();
        if self.shared == 0 {
            let per_result = |store: &Store| !job.is_per_element(store);
            // An output that is also read must keep its old value until every job has read it.
            let is_free =
                |store: &mut Store| per_result(store) && whole.read >> store.port & 1 == 0;
            parts
                .last_mut()
                .into_iter()
                .for_each(|(_, last)| last.extend(rest.extract_if(.., is_free)));
            parts.push((whole.passes, rest.extract_if(.., |store| !per_result(store)).collect()));
        }
        parts.push((whole.passes, rest));
        parts.retain(|(_, stores)| !stores.is_empty());
        parts
    }
}
