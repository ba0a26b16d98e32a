//! A job whose large operands have different fastest axes, and which no box can hold: a scan, a gather or a reduction.
//! A copy through a box is then a step of its own.

use arrayvec::ArrayVec;

use super::passes::SMALL_JOB;
use super::{Operand, Sequence, Step};
use crate::element::kind::Kind;
use crate::few::sort_few;
use crate::formula::{Axes, Node, Store};
use crate::layout::description::MAX_RANK;
use crate::lean::Lean;
use crate::plan::gpu::call::SECTOR;
use crate::plan::gpu::load::{NARROW_LIMIT, Role};
use crate::plan::gpu::skeleton::crossed;
use crate::plan::quantity::Quantity;
use crate::plan::{Job, Port, members};

/// Along a shorter axis, the caches join the parts of a sector.
const LEAST_EXTENT: i64 = 4;
/// If both fastest axes are this long, the L1 loses a sector before its other elements are wanted.
const EVICTING_EXTENT: i64 = 96;

/// The axis along which a port has neighbours, if that is long.
fn fastest_axis(job: &Job<'_>, port: &Port<'_>) -> Option<usize> {
    let steps_by_one = |&axis: &usize| port.axis(axis).is_some_and(|own| own.stride.abs() == 1);
    let axis = members(port.varies.into()).find(steps_by_one)?;
    (port.layout.tile.is_none() && job.nominal_count(1 << axis) >= LEAST_EXTENT).then_some(axis)
}

/// The axes of a port that has an element for each of the job's. `None` unless the job is worth a further launch.
fn whole_axes(job: &Job<'_>) -> Option<Axes> {
    let (run_time, all) = (job.run_time_axes(), (1 << job.shape.len()) - 1);
    let is_large = run_time != 0 || job.nominal_count(all) >= SMALL_JOB;
    (is_large && job.ragged.is_none() && run_time & job.unit_axes() == 0)
        .then_some(all & !job.unit_axes())
}

/// Whether an output can hold the elements of an input until it gets its own.
fn can_hold(job: &Job<'_>, output: usize, input: usize) -> bool {
    let (from, to) = (job.ports[input].kind, job.ports[output].kind);
    job.formula.read >> output & 1 == 0 && to.bits() >= 8 && (from == to || to.holds(from))
}

/// Whether a copy of an input moves fewer bytes in the workspace than it would in an output.
fn is_narrower(job: &Job<'_>, input: usize, output: usize) -> bool {
    (8..job.ports[output].kind.bits()).contains(&job.ports[input].kind.bits())
}

impl Sequence {
    /// `steered` is the job with [made-up layouts](crate::plan::gpu::tables) for its tables.
    pub fn of_crossed_output(job: &Job<'_>, steered: &Job<'_>) -> Option<Self> {
        let formula = job.formula;
        let [store] = formula.stores[..] else { return None };
        // At run-time extents, the menus of several passes leave no room for the copy's kernels.
        let has_room = formula.passes == 0 || !formula.has_order() && job.run_time_axes() == 0;
        if !((formula.has_scans || formula.tables != 0) && has_room) {
            return None;
        }
        let (whole, output) = (whole_axes(job)?, usize::from(store.port));
        let is_whole = |&port: &usize| steered.ports[port].varies == whole;
        let suits = (formula.read | formula.tables) >> output & 1 == 0
            && is_whole(&output)
            && job.ports[output].kind.bits() >= 8;
        let mut inputs = members(formula.read).filter(is_whole);
        let (true, Some(input), None) = (suits, inputs.next(), inputs.next()) else { return None };
        if fastest_axis(job, &steered.ports[input])? == fastest_axis(job, &steered.ports[output])? {
            return None;
        }
        match (formula.has_scans, formula.tables >> input & 1 == 1) {
            (true, false)
                if is_narrower(job, input, output) && job.capacity(whole) < NARROW_LIMIT =>
            {
                Some(from_workspace(job, input, &job.ports[output], Role::Whole))
            }
            (true, false) if can_hold(job, output, input) => {
                Some(in_place(job, input, output, Role::Whole))
            }
            (false, true) => Some(through_workspace(job, &steered.ports[input], store)),
            _ => None,
        }
    }

    /// For a reduction or a scan with one input that is crossed with the large operands.
    ///
    /// Read as it lies, each element of that input takes a cycle of the L1, which is about the time of a copy for 4 bytes.
    pub fn of_crossed_input(job: &Job<'_>) -> Option<Self> {
        let formula = job.formula;
        if job.is_map() || formula.tables != 0 || formula.has_selections {
            return None;
        }
        let whole = whole_axes(job)?;
        let large = |ports| members(ports).filter(|&port| job.ports[port].varies == whole);
        // The limit bounds the workspace, and longer calls have general kernels in any case.
        if members(formula.read).count() < 2 || job.capacity(whole) >= NARROW_LIMIT {
            return None;
        }
        let output = large(formula.written).next();
        // Of the inputs, the narrower is the cheaper to copy.
        let model = output
            .or_else(|| large(formula.read).max_by_key(|&port| job.ports[port].kind.bits()))?;
        let run = fastest_axis(job, &job.ports[model])?;
        let is_crossed = |&port: &usize| {
            job.ports[port].varies >> run & 1 == 1 && are_crossed(job, [port, model])
        };
        let mut crossed = large(formula.read).filter(is_crossed);
        let (input, is_large) = match (crossed.next(), crossed.next()) {
            (Some(input), None) if large(formula.read).count() > 1 => (input, true),
            // A scan's menus leave room for one copy alone, which is kept for a large input.
            (None, _) if formula.passes > 0 || job.run_time_axes() == 0 => {
                (members(formula.read).find(is_crossed)?, false)
            }
            _ => return None,
        };
        if is_large && large(formula.read).count() == 2 && are_read_as_they_lie(job, [input, model])
        {
            return None;
        }
        // Only the menus of a call's parts leave room for the copy's kernels within the bound.
        let role = match () {
            () if job.run_time_axes() == 0 || formula.passes == 0 => Role::Whole,
            () if job.only_reduces() => Role::Part,
            () => Role::Passes,
        };
        let evicts = |port: usize| {
            let axis = fastest_axis(job, &job.ports[port]);
            axis.is_some_and(|axis| job.nominal_count(1 << axis) >= EVICTING_EXTENT)
        };
        let widest = match is_large {
            true if job.run_time_axes() == 0 && evicts(input) && evicts(model) => 32,
            true => 16,
            // The copy of an input that is broadcast costs little, however wide it is.
            false => usize::MAX,
        };
        let holder = output.filter(|&output| is_large && can_hold(job, output, input));
        match (holder, job.ports[input].kind.bits()) {
            (Some(output), 8..=32) => Some(in_place(job, input, output, role)),
            (None, bits @ 8..) if bits <= widest && formula.written >> input & 1 == 0 => {
                Some(from_workspace(job, input, &job.ports[model], role))
            }
            _ => None,
        }
    }
}

/// Whether two ports have different fastest axes, unless the neighbours of each are known to be near in the other.
fn are_crossed(job: &Job<'_>, ports: [usize; 2]) -> bool {
    let (a, b) = (&job.ports[ports[0]], &job.ports[ports[1]]);
    let is_near = |port: &Port<'_>, axis: usize| {
        let near = SECTOR as usize / port.kind.size();
        port.axis(axis).is_some_and(|own| own.static_stride && own.stride.unsigned_abs() < near)
    };
    let axes = fastest_axis(job, a).zip(fastest_axis(job, b));
    axes.is_some_and(|(own, other)| own != other && !(is_near(a, other) && is_near(b, own)))
}

/// Whether one launch can read two [`crossed`] inputs well.
fn are_read_as_they_lie(job: &Job<'_>, ports: [usize; 2]) -> bool {
    let is_reduced = |port: &Port<'_>| {
        let axis = fastest_axis(job, port)?;
        let suits = job.nominal_count(1 << axis) >= crossed::LEAST_EXTENT
            && port.kind.bits() as i64 >= crossed::LEAST_BITS
            && port.layout.axes().iter().all(|own| own.stride >= 0);
        suits.then_some(job.reduced >> axis & 1)
    };
    let both = is_reduced(&job.ports[ports[0]]).zip(is_reduced(&job.ports[ports[1]]));
    job.only_reduces() && both.is_some_and(|(first, second)| first != second)
}

#[inline(never)]
fn copy(job: &Job<'_>, from: Operand, to: Operand) -> Step {
    let mut step = Step::new(job.shape, 0);
    let value = step.load(from);
    let value = step.draft.convert(value, to.kind);
    step.store(to, value);
    step.role = Role::Part;
    step
}

/// Copies the input to an output, and works on it there.
fn in_place(job: &Job<'_>, input: usize, output: usize, role: Role) -> Sequence {
    let (from, to) = (Operand::of(job, input), Operand::of(job, output));
    let mut rest = Step::like(job);
    let copied = rest.draft.load(output, to.kind);
    let copied = rest.draft.convert(copied, from.kind);
    let loads = job.formula.live().filter(|(_, term)| term.node == Node::Load(input as u8));
    loads.for_each(|(id, _)| rest.substitute(id, copied));
    Sequence { steps: vec![copy(job, from, to), with_stores(job, rest, role)], workspace_bytes: 0 }
}

/// Copies the input to the workspace in the order of `model`, and reads it from there.
fn from_workspace(job: &Job<'_>, input: usize, model: &Port<'_>, role: Role) -> Sequence {
    let (from, mut sequence, mut rest) =
        (Operand::of(job, input), Sequence::default(), Step::like(job));
    let varies = job.ports[input].varies;
    let between = sequence.house(dense_like(job, from.kind, &Port { varies, ..*model }));
    rest.operands[input] = between;
    let mut first = copy(job, from, between);
    members((model.varies & !varies).into()).for_each(|axis| first.shape[axis] = Quantity::ONE);
    sequence.steps.extend([first, with_stores(job, rest, role)]);
    sequence
}

/// Gathers into the workspace in the table's order, and copies from there.
fn through_workspace(job: &Job<'_>, table: &Port<'_>, store: Store) -> Sequence {
    let (output, mut sequence) = (Operand::of(job, store.port.into()), Sequence::default());
    let between = sequence.house(dense_like(job, output.kind, table));
    let mut gather = Step::like(job);
    gather.operands[usize::from(store.port)] = between;
    sequence.steps.extend([with_stores(job, gather, Role::Whole), copy(job, between, output)]);
    sequence
}

fn dense_like(job: &Job<'_>, kind: Kind, model: &Port<'_>) -> Operand {
    let mut order: ArrayVec<_, MAX_RANK> = members(model.varies.into()).arrayed();
    sort_few(&mut order, |&axis| model.axis(axis).map(|own| own.stride.abs()));
    Operand::along(job, kind, order)
}

fn with_stores(job: &Job<'_>, mut step: Step, role: Role) -> Step {
    job.formula.stores.iter().for_each(|store| step.import_store(job.formula, store));
    step.role = role;
    step
}
