//! A job of several passes, as steps that hand on the values of its folds, its selections and some of its scans.

use std::cmp::Reverse;

use arrayvec::ArrayVec;

use super::selection::Selection;
use super::{Operand, Sequence, Step};
use crate::element::kind::Kind;
use crate::few::sort_few;
use crate::formula::{Axes, Id, Node, Store};
use crate::layout::description::MAX_RANK;
use crate::lean::Lean;
use crate::plan::gpu::load::Role;
use crate::plan::quantity::Quantity;
use crate::plan::{Job, members};

/// A fold is computed ahead if more results than this would each repeat it.
const SHARING_RESULTS: i64 = 16;
/// With fewer elements than this, another job costs more than the pass that it saves.
pub const SMALL_JOB: i64 = 1 << 20;

/// What is done in a pass, in this order. After the last pass, the job's own stores take the place of its folds.
#[derive(Clone, Copy)]
enum Phase {
    /// The scans that the next phase needs.
    Scans,
    /// What takes several launches, none of which can scan: selections, or after the last pass, sums into tables.
    Sweeps,
    Folds,
}

/// A set of the phases of all passes, a bit each, in the order in which they run.
type Phases = u64;

fn phase(pass: u8, phase: Phase) -> Phases {
    1 << (3 * pass + phase as u8)
}

/// A sequence while it is built.
struct Passes<'a> {
    job: &'a Job<'a>,
    /// Only what varies along none of these kept axes is carried.
    shared: Axes,
    sequence: Sequence,
    /// The terms that the steps so far have left in the workspace.
    carried: Vec<(Id, Operand)>,
    /// The scans that are to be, each with the phase that computes it.
    scans: Vec<(Id, Phases)>,
    /// For each term, the phases that use its value.
    needs: Vec<Phases>,
}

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
        let feeding = job.formula.live().map(|(_, term)| term).filter(|term| {
            matches!(term.node, Node::Fold(..) | Node::Select(_)) && term.needed_in != 0
        });
        let lacking = feeding.clone().map(|term| sure & !term.axes);
        let shared = lacking.max_by_key(|&axes| job.nominal_count(axes))?;
        // What is left of a job over ragged rows must be one pass, in which pieces of a row need not wait for each other.
        let is_one_pass =
            || !job.writes(true) && feeding.clone().all(|term| term.axes & shared == 0);
        if job.ragged.is_some_and(|ragged| job.reduced & ragged.places() == 0 || !is_one_pass()) {
            return None;
        }
        let is_small = run_time == 0 && job.nominal_count(all) < SMALL_JOB;
        (job.nominal_count(shared) > SHARING_RESULTS && !is_small)
            .then(|| Passes::sequence(job, shared))
    }

    /// A job or a few for each pass.
    pub fn of_passes(job: &Job<'_>) -> Self {
        Passes::sequence(job, 0)
    }
}

impl<'a> Passes<'a> {
    fn sequence(job: &'a Job<'a>, shared: Axes) -> Sequence {
        let (sequence, carried, scans, needs) = Default::default();
        let mut passes = Passes { job, shared, sequence, carried, scans, needs };
        (passes.needs, passes.scans) = passes.trace_needs();
        for pass in 0..job.formula.passes {
            passes.add_phase(phase(pass, Phase::Scans), &[]);
            passes.add_selections(pass);
            let own = phase(pass, Phase::Folds);
            let is_handed_on = |&id: &Id| {
                passes.is_carried_from(id, pass) && passes.needs[usize::from(id.0)] > own
            };
            let folds = job.formula.folds().map(|(id, ..)| id).filter(is_handed_on).listed();
            let derived = passes.derived_from(&folds, own);
            let is_better = (1..=2 * folds.len()).contains(&derived.len());
            passes.add_phase(own, if is_better { &derived } else { &folds });
        }
        passes.add_phase(phase(job.formula.passes, Phase::Scans), &[]);
        passes.add_stores();
        passes.sequence
    }

    /// Whether a fold or a selection is computed in this pass, and carried.
    fn is_carried_from(&self, id: Id, pass: u8) -> bool {
        let term = &self.job.formula[id];
        term.passes == pass + 1 && term.axes & self.shared == 0
    }

    /// What the phases after this one take of some folds and of numbers alone, such as a mean or a reciprocal. With those
    /// in place of the folds, no element has to compute them again.
    fn derived_from(&self, folds: &[Id], phase: Phases) -> Vec<Id> {
        let whole = self.job.formula;
        // For each term that needs nothing else: whether it needs one of the folds.
        let mut sources: Vec<Option<bool>> = vec![None; whole.terms.len()];
        for (id, term) in whole.live() {
            let mut operands = term.node.operands().iter().map(|x| sources[usize::from(x.0)]);
            sources[usize::from(id.0)] = match term.node {
                Node::Constant(_) | Node::Argument(_) | Node::Count => Some(false),
                Node::Apply(..) if term.axes & self.shared == 0 => {
                    operands.try_fold(false, |any, own| Some(any | own?))
                }
                _ => folds.contains(&id).then_some(true),
            };
        }
        let later = whole.stores.iter().filter(|store| self.phase_of(store) > phase);
        let mut wanted = vec![false; whole.terms.len()];
        later.for_each(|store| wanted[usize::from(store.value.0)] = true);
        let mut derived = Vec::new();
        for (id, term) in whole.live().rev() {
            let at = usize::from(id.0);
            // An integer may be an offset that has been checked. After bad data, a workspace could hold any other.
            let is_safe = matches!(term.kind, Kind::F32 | Kind::F64) || folds.contains(&id);
            let descends = match sources[at] {
                Some(true) if wanted[at] && is_safe => {
                    derived.push(id);
                    false
                }
                Some(_) => wanted[at],
                None => self.needs[at] > phase,
            };
            term.node.operands().iter().for_each(|x| wanted[usize::from(x.0)] |= descends);
        }
        derived
    }

    /// The phase that makes a store. No output is written while a later step could read what it held.
    fn phase_of(&self, store: &Store) -> Phases {
        let (job, whole) = (self.job, self.job.formula);
        if whole.summed() >> store.port & 1 == 1 {
            return phase(whole.passes, Phase::Sweeps);
        }
        let has_last_folds = whole.folds().any(|(id, ..)| whole[id].passes == whole.passes);
        let joins_last_folds = match job.is_per_element(store) {
            true => whole.store_pass < whole.passes && whole.summed() == 0,
            false => whole.read >> store.port & 1 == 0,
        };
        phase(
            whole.passes - u8::from(self.shared == 0 && has_last_folds && joins_last_folds),
            Phase::Folds,
        )
    }

    /// The phases that use each term, and the scans to carry: those that sweeps need, and those of floats that several
    /// phases do, since another plan would give other bits.
    fn trace_needs(&self) -> (Vec<Phases>, Vec<(Id, Phases)>) {
        let (whole, mut scans) = (self.job.formula, Vec::new());
        let sweeps: Phases = (0..=whole.passes).map(|pass| phase(pass, Phase::Sweeps)).sum();
        let mut needs: Vec<Phases> = vec![0; whole.terms.len()];
        whole
            .stores
            .iter()
            .for_each(|store| needs[usize::from(store.value.0)] |= self.phase_of(store));
        for (id, term) in whole.live().rev() {
            let mut phases = needs[usize::from(id.0)];
            match term.node {
                Node::Fold(..) if term.axes & self.shared == 0 => {
                    phases = phase(term.passes - 1, Phase::Folds)
                }
                Node::Select(_) if term.axes & self.shared == 0 => {
                    phases = phase(term.passes - 1, Phase::Sweeps)
                }
                Node::Scan(scan, _) => {
                    let is_exact = term.kind.is_integer() || scan.fold.picks();
                    if phases & sweeps != 0 || (!is_exact && phases.count_ones() > 1) {
                        let first = phases & phases.wrapping_neg();
                        phases = if first & sweeps == 0 { first } else { first >> 1 };
                        scans.push((id, phases));
                    }
                }
                _ => {}
            }
            term.node.operands().iter().for_each(|x| needs[usize::from(x.0)] |= phases);
        }
        (needs, scans)
    }

    /// A step that loads what has been carried so far, along every axis but those that are `left_out`.
    fn begin(job: &Job<'_>, carried: &[(Id, Operand)], left_out: Axes) -> Step {
        let mut step = Step::like(job);
        members(left_out.into()).for_each(|axis| step.shape[axis] = Quantity::ONE);
        for &(id, operand) in carried {
            let value = step.load(operand);
            step.substitute(id, value);
        }
        step
    }

    /// Adds the step of a phase that is no sweep, if it has anything to do.
    fn add_phase(&mut self, phase: Phases, folds: &[Id]) {
        let (job, mut step) = (self.job, Self::begin(self.job, &self.carried, self.shared));
        let scans = self.scans.iter().filter(|&&(_, own)| own == phase).map(|&(id, _)| id);
        for id in scans.chain(folds.iter().copied()).listed() {
            self.carry(&mut step, id);
        }
        let stores = job.formula.stores.iter().filter(|store| self.phase_of(store) == phase);
        stores.clone().for_each(|store| step.import_store(job.formula, store));
        let role = if stores.clone().any(|store| job.is_per_element(store)) {
            Role::Whole
        } else {
            Role::Part
        };
        self.push(step, role);
    }

    fn add_selections(&mut self, pass: u8) {
        let job = self.job;
        for (id, [key, weight, target]) in job.formula.selections() {
            if !self.is_carried_from(id, pass) {
                continue;
            }
            if self.shared != 0 {
                // Alone, it may be one launch.
                let mut step = Self::begin(job, &self.carried, self.shared);
                self.carry(&mut step, id);
                self.push(step, Role::Whole);
                continue;
            }
            let found = self.house(id);
            let begin = &|| Self::begin(job, &self.carried, 0);
            Selection { job, key, weight, target, begin, found }.add_steps(&mut self.sequence);
            self.carried.push((id, found));
        }
    }

    /// Adds the steps that follow the last pass: one for each table of sums, and then those of the other stores.
    fn add_stores(&mut self) {
        let (job, whole) = (self.job, self.job.formula);
        let last = phase(whole.passes, Phase::Folds);
        let others =
            whole.stores.iter().copied().filter(|store| self.phase_of(store) == last).listed();
        let mut groups: Vec<(Vec<Store>, Role)> = Vec::new();
        for port in members(whole.summed()) {
            let own = whole.stores.iter().filter(|store| usize::from(store.port) == port);
            groups.push((own.copied().listed(), Role::Whole));
        }
        if self.shared == 0 {
            let role = if whole.summed() == 0 { Role::Part } else { Role::Whole };
            let (per_element, per_result) =
                others.into_iter().partition(|store| job.is_per_element(store));
            groups.extend([(per_element, role), (per_result, role)]);
        } else {
            groups.push((others, Role::Rest));
        }
        for (stores, role) in groups {
            let mut step = Self::begin(job, &self.carried, 0);
            stores.iter().for_each(|store| step.import_store(whole, store));
            self.push(step, role);
        }
    }

    /// Makes a step leave a term in the workspace.
    fn carry(&mut self, step: &mut Step, id: Id) {
        let (operand, value) = (self.house(id), step.import(self.job.formula, id));
        step.store(operand, value);
        self.carried.push((id, operand));
    }

    fn push(&mut self, mut step: Step, role: Role) {
        let formula = &step.draft.formula;
        // The menus of the other roles are for folds and maps alone.
        let has_order =
            formula.terms.iter().any(|term| matches!(term.node, Node::Scan(..) | Node::Select(_)));
        if !formula.stores.is_empty() {
            step.role = if has_order { Role::Whole } else { role };
            self.sequence.steps.push(step);
        }
    }

    /// Room for a term's values. They are dense, and in the order of the elements that a last map stores, since that
    /// reads each many times; or else in that of the largest input.
    fn house(&mut self, id: Id) -> Operand {
        let (job, term) = (self.job, &self.job.formula[id]);
        let reduced = if matches!(term.node, Node::Scan(..)) { 0 } else { job.reduced };
        let axes: Axes = ((1 << job.shape.len()) - 1) & !(reduced | self.shared);
        let inputs = members(job.formula.read).map(|port| &job.ports[port]);
        let largest = inputs
            .filter(|port| port.varies & self.shared == 0)
            .min_by_key(|port| Reverse((port.per_element, job.nominal_count(port.varies))));
        let mut outputs =
            members(job.formula.written & !job.formula.tables).map(|port| &job.ports[port]);
        let largest = outputs.find(|port| port.per_element && reduced != 0).or(largest);
        let mut order: ArrayVec<_, MAX_RANK> = members(axes.into()).arrayed();
        sort_few(&mut order, |&whole| {
            // A stride of 0, such as that of ragged rows, says nothing of which elements are neighbours.
            let own = largest.and_then(|port| port.axis(whole)).filter(|axis| axis.stride != 0);
            own.map_or(usize::MAX, |axis| axis.stride.unsigned_abs())
        });
        self.sequence.house(Operand::along(job, term.kind, order))
    }
}
