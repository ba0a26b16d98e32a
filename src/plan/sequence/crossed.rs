//! A scan or a gather whose output has another fastest axis than its input. No box can hold either, so a copy through
//! one is a step of its own.

use arrayvec::ArrayVec;

use super::passes::SMALL_JOB;
use super::{Operand, Sequence, Step};
use crate::few::sort_few;
use crate::formula::{Node, Store};
use crate::layout::description::MAX_RANK;
use crate::lean::Lean;
use crate::plan::gpu::load::Role;
use crate::plan::{Job, Port, members};

/// Along a shorter axis, the caches join the parts of a sector.
const LEAST_EXTENT: i64 = 4;

/// The axis along which a port has neighbours, if that is long.
fn fastest_axis(job: &Job<'_>, port: &Port<'_>) -> Option<usize> {
    let steps_by_one = |&axis: &usize| port.axis(axis).is_some_and(|own| own.stride.abs() == 1);
    let axis = members(port.varies.into()).find(steps_by_one)?;
    (port.layout.tile.is_none() && job.nominal_count(1 << axis) >= LEAST_EXTENT).then_some(axis)
}

impl Sequence {
    /// `steered` is the job with [made-up layouts](crate::plan::gpu::tables) for its tables.
    pub fn of_crossed_output(job: &Job<'_>, steered: &Job<'_>) -> Option<Self> {
        let (formula, run_time, all) =
            (job.formula, job.run_time_axes(), (1 << job.shape.len()) - 1);
        let [store] = formula.stores[..] else { return None };
        let is_whole = |&port: &usize| steered.ports[port].varies == all & !job.unit_axes();
        let output = usize::from(store.port);
        let suits = (formula.has_scans || formula.tables != 0)
            && formula.passes == 0
            && job.ragged.is_none()
            && run_time & job.unit_axes() == 0
            && (run_time != 0 || job.nominal_count(all) >= SMALL_JOB)
            && (formula.read | formula.tables) >> output & 1 == 0
            && is_whole(&output)
            && job.ports[output].kind.bits() >= 8;
        let mut inputs = members(formula.read).filter(is_whole);
        let (true, Some(input), None) = (suits, inputs.next(), inputs.next()) else { return None };
        if fastest_axis(job, &steered.ports[input])? == fastest_axis(job, &steered.ports[output])? {
            return None;
        }
        let (from, to) = (job.ports[input].kind, job.ports[output].kind);
        match (formula.has_scans, formula.tables >> input & 1 == 1) {
            (true, false) if from == to || to.holds(from) => Some(in_place(job, input, store)),
            (false, true) => Some(through_workspace(job, &steered.ports[input], store)),
            _ => None,
        }
    }
}

fn copy(job: &Job<'_>, from: Operand, to: Operand) -> Step {
    let mut step = Step::new(job.shape, 0);
    let value = step.load(from);
    let value = step.draft.convert(value, to.kind);
    step.store(to, value);
    step.role = Role::Part;
    step
}

/// Copies the input to the output, and scans it there.
fn in_place(job: &Job<'_>, input: usize, store: Store) -> Sequence {
    let [from, to] = [input, store.port.into()].map(|port| Operand::of(job, port));
    let mut scan = Step::like(job);
    let copied = scan.draft.load(store.port.into(), to.kind);
    let copied = scan.draft.convert(copied, from.kind);
    let loads = job.formula.live().filter(|(_, term)| term.node == Node::Load(input as u8));
    loads.for_each(|(id, _)| scan.substitute(id, copied));
    scan.import_store(job.formula, &store);
    Sequence { steps: vec![copy(job, from, to), scan], workspace_bytes: 0 }
}

/// Gathers into the workspace in the table's order, and copies from there.
fn through_workspace(job: &Job<'_>, table: &Port<'_>, store: Store) -> Sequence {
    let (output, mut sequence) = (Operand::of(job, store.port.into()), Sequence::default());
    let mut order: ArrayVec<_, MAX_RANK> = members(table.varies.into()).arrayed();
    sort_few(&mut order, |&axis| table.axis(axis).map(|own| own.stride.abs()));
    let between = sequence.house(Operand::along(job, output.kind, order));
    let mut gather = Step::like(job);
    gather.operands[usize::from(store.port)] = between;
    gather.import_store(job.formula, &store);
    sequence.steps.extend([gather, copy(job, between, output)]);
    sequence
}
