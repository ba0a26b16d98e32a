//! Finds how a gather or a scatter moves through its table along one loop, so that lanes need no arithmetic each.

use arrayvec::ArrayVec;

use super::table::{Edge, Ramp, wrap};
use super::tuning::LONG_RUN;
use crate::element::kind::Kind;
use crate::formula::Function::{
    Add, Clamped, Convert, Mirrored, Mul, Neg, Reinterpret, Sub, Wrapped,
};
use crate::formula::{Axes, Id, Node, Scan};
use crate::plan::Job;
use crate::plan::channel::Channel;
use crate::plan::nest::{self, Loop, Nest};

/// The most terms that are followed from an offset or a mask. A longer one is computed for each lane.
const MOST_TERMS: usize = 64;

/// An offset, as a base that the loop leaves alone plus a multiple of one term, the pivot.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    job: &'a Job<'a>,
    /// Those of the loop.
    axes: Axes,
    pub offset: Id,
    pub mask: Id,
    pub pivot: Id,
    /// Without this, the multiple is 1, and the pivot is computed for each lane.
    pub slope: Option<Slope>,
}

/// A pivot that follows from a coordinate, which gains the same at each step of the loop.
#[derive(Clone, Copy)]
pub struct Slope {
    pub ramp: Ramp,
    pub coordinate: Id,
    /// The one term under the coordinate that the loop changes, and how.
    pub source: (Id, Pace),
}

#[derive(Clone, Copy)]
pub enum Pace {
    /// It is a position, which has this channel.
    Position(Channel),
    /// It counts the earlier lanes for which the access's own condition holds. So it steps only at the lanes that are kept.
    Count,
}

impl<'a> Access<'a> {
    /// Computes the whole offset of the gather, scatter or check `id` for each lane.
    pub fn whole(job: &'a Job<'a>, id: Id) -> Self {
        let (offset, mask) = match job.formula[id].node {
            // A check is its own mask. It has no offset, so any number that no loop changes will do.
            Node::Inside(_, [_, extent, _]) => (extent, id),
            node => (node.operands()[0], node.operands()[1]),
        };
        Access { job, axes: 0, offset, mask, pivot: offset, slope: None }
    }

    /// A gather from `rows_port` is the ragged row of an element, which may then be a pivot.
    pub fn along(job: &'a Job<'a>, id: Id, run: &Loop, rows_port: Option<usize>) -> Self {
        let mut access = Access { axes: run.axes, ..Access::whole(job, id) };
        if let Some((pivot, slope)) = access.find_slope(run, rows_port, None) {
            return Access { pivot, slope: Some(slope), ..access };
        }
        for _ in 0..MOST_TERMS {
            match job.formula[access.pivot].node {
                Node::Apply(Add, [a, b, _]) if access.varies(a) != access.varies(b) => {
                    access.pivot = if access.varies(a) { a } else { b }
                }
                _ => break,
            }
        }
        access
    }

    /// The scatter `id`, if it writes the lanes that it keeps to neighbouring places, as a filter does.
    pub fn packing(job: &'a Job<'a>, id: Id, run: &Loop) -> Option<Self> {
        let access = Access { axes: run.axes, ..Access::whole(job, id) };
        let (condition, _) = access.level_checks();
        let (count, ..) = job.formula.scans().find(|&(_, scan, [x, _])| {
            scan == Scan::EXCLUSIVE_SUM
                && job.formula[x].kind.is_integer()
                && job.formula.widened_from(x) == Some(condition)
        })?;
        let (pivot, slope) = access.find_slope(run, None, Some((count, condition)))?;
        let access = Access { pivot, slope: Some(slope), ..access };
        (access.is_adjacent() && access.varies(condition)).then_some(access)
    }

    pub fn packs(&self) -> bool {
        matches!(self.slope, Some(Slope { source: (_, Pace::Count), .. }))
    }

    pub fn varies(&self, id: Id) -> bool {
        self.job.formula[id].axes & self.axes != 0
    }

    /// Whether neighbouring lanes are neighbours in the table, as long as they are inside it.
    pub fn is_adjacent(&self) -> bool {
        self.slope.is_some_and(|Slope { ramp, .. }| {
            ramp.slope.wrapping_mul(ramp.stride) == 1 && !matches!(ramp.edge, Edge::Rows)
        })
    }

    /// Calls `need` with each term whose value it takes.
    pub fn inputs(&self, need: &mut dyn FnMut(Id)) {
        self.level_parts(self.offset, self.pivot, need);
        let Some(Slope { coordinate, source, .. }) = self.slope else {
            return [self.pivot, self.mask].into_iter().for_each(need);
        };
        self.level_parts(coordinate, source.0, need);
        self.job.formula[source.0].node.operands().iter().for_each(|&id| need(id));
        let (root, checks) = self.level_checks();
        checks
            .iter()
            .flat_map(|&id| &self.job.formula[id].node.operands()[..2])
            .for_each(|&id| need(id));
        need(root);
    }

    /// The mask without the check of the pivot: a term, and the checks to apply to it in turn.
    pub fn level_checks(&self) -> (Id, Vec<Id>) {
        let (mut root, mut checks) = (self.mask, Vec::new());
        while let Node::Inside(_, [x, _, inner]) = self.job.formula[root].node
            && self.varies(root)
        {
            checks.extend((!self.varies(x)).then_some(root));
            root = inner;
        }
        checks.reverse();
        (root, checks)
    }

    /// Calls `visit` with the terms beside `pivot` of which `id` is made.
    fn level_parts(&self, id: Id, pivot: Id, visit: &mut dyn FnMut(Id)) {
        if id != pivot && self.varies(id) {
            let operands = self.job.formula[id].node.operands();
            operands.iter().for_each(|&operand| self.level_parts(operand, pivot, visit));
        } else if id != pivot {
            visit(id);
        }
    }

    /// The coordinate follows a position, or else the count of a condition if those two are given.
    fn find_slope(
        &self,
        run: &Loop,
        rows_port: Option<usize>,
        counted: Option<(Id, Id)>,
    ) -> Option<(Id, Slope)> {
        let (count, condition) = counted.unzip();
        let formula = self.job.formula;
        let (pivot, coordinate, extent, edge) = if self.varies(self.mask) {
            let Node::Inside(axis, [x, extent, _]) = formula[self.varying_check(condition)?].node
            else {
                return None;
            };
            let x = self.unconverted(x);
            (x, x, self.number(extent)?, Edge::Checked(axis))
        } else {
            let pivot = self.source(self.offset)?;
            match formula[pivot].node {
                Node::Apply(border @ (Clamped | Wrapped | Mirrored), [x, extent, _]) => {
                    (pivot, x, self.number(extent)?, Edge::Border(border))
                }
                Node::Gather(port, [element, _]) if rows_port == Some(port.into()) => {
                    (pivot, element, i64::MAX, Edge::Rows)
                }
                _ => (pivot, pivot, i64::MAX, Edge::Checked(None)),
            }
        };
        let coordinate = self.unconverted(coordinate);
        let (source, kind) = (self.source(coordinate)?, formula[coordinate].kind);
        let (pace, step) = match (formula[source].node, count) {
            (Node::Position(axis), None) => {
                let channel = Channel::axis(axis.into());
                (Pace::Position(channel), run.stride(channel))
            }
            _ if count == Some(source) => (Pace::Count, 1),
            _ => return None,
        };
        let gain = |id, of| self.gain(id, of, &mut { MOST_TERMS });
        let slope = gain(coordinate, source)?.wrapping_mul(step);
        let signed = |number: i64, id: Id| match formula[id].kind.size() {
            4 => (number as i32).into(),
            _ => number,
        };
        let (slope, stride) =
            (signed(slope, coordinate), signed(gain(self.offset, pivot)?, self.offset));
        let ramp = Ramp { kind, slope, extent, edge, stride };
        let is_known = slope == 1 || !matches!(edge, Edge::Rows);
        is_known.then_some((pivot, Slope { ramp, coordinate, source: (source, pace) }))
    }

    /// The term of which a coordinate is a copy. A u64 is read as an i64 either way.
    fn unconverted(&self, id: Id) -> Id {
        let formula = self.job.formula;
        match formula[id].node {
            Node::Apply(Convert, [x, ..])
                if (formula[x].kind, formula[id].kind) == (Kind::U64, Kind::I64) =>
            {
                x
            }
            _ => formula.widened_from(id).unwrap_or(id),
        }
    }

    /// The check of the mask whose coordinate the loop changes, if it changes nothing else there but a `condition`.
    fn varying_check(&self, condition: Option<Id>) -> Option<Id> {
        let (mut id, mut found) = (self.mask, ArrayVec::<_, 1>::new());
        while self.varies(id) && Some(id) != condition {
            let Node::Inside(_, [x, _, inner]) = self.job.formula[id].node else { return None };
            if self.varies(x) {
                found.try_push(id).ok()?;
            }
            id = inner;
        }
        found.pop()
    }

    /// A term that the loop changes, under the linear arithmetic that `id` starts with.
    fn source(&self, mut id: Id) -> Option<Id> {
        while let node @ Node::Apply(Add | Sub | Mul | Neg | Convert | Reinterpret, _) =
            &self.job.formula[id].node
        {
            id = *node.operands().iter().find(|&&operand| self.varies(operand))?;
        }
        self.varies(id).then_some(id)
    }

    /// What `id` gains, in its own wrapping arithmetic, when `pivot` gains 1. The loop changes it in no other way.
    fn gain(&self, id: Id, pivot: Id, budget: &mut usize) -> Option<i64> {
        let formula = self.job.formula;
        *budget = budget.checked_sub(1)?;
        if !self.varies(id) {
            return Some(0);
        }
        let kind = Some(formula[id].kind).filter(|kind| kind.is_integer() && kind.size() >= 4)?;
        let mut of = |id| self.gain(id, pivot, budget);
        match formula[id].node {
            _ if id == pivot => Some(1),
            Node::Apply(Add, [a, b, _]) => Some(of(a)?.wrapping_add(of(b)?)),
            Node::Apply(Sub, [a, b, _]) => Some(of(a)?.wrapping_sub(of(b)?)),
            Node::Apply(Neg, [x, ..]) => Some(of(x)?.wrapping_neg()),
            Node::Apply(Mul, [a, b, _]) => {
                let (x, factor) = if self.varies(a) { (a, b) } else { (b, a) };
                Some(of(x)?.wrapping_mul(self.number(factor)?))
            }
            // A term that is widened may have wrapped, unless it is a pivot, which is inside its table.
            Node::Apply(Convert | Reinterpret, [x, ..])
                if x == pivot || formula[x].kind.size() >= kind.size() =>
            {
                of(x)
            }
            _ => None,
        }
    }

    /// The value of an integer that the host knows.
    fn number(&self, id: Id) -> Option<i64> {
        let term = Some(&self.job.formula[id]).filter(|term| term.kind.is_integer())?;
        let bits = match term.node {
            Node::Constant(bits) => bits as i64,
            Node::Argument(word) => argument(self.job, word, term.kind.size()) as i64,
            Node::Apply(Convert, [x, ..]) => self.number(x)?,
            _ => return None,
        };
        Some(wrap(term.kind, bits))
    }
}

/// The bits of the host number of `size` bytes that starts at a word.
pub fn argument(job: &Job<'_>, word: u16, size: usize) -> u64 {
    let words = &job.arguments[word.into()..][..size.div_ceil(4)];
    words.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word))
}

/// Makes the fastest loop one along which a table is adjacent, if more of that is moved than of the source.
#[inline(never)]
pub fn lead_with_table(job: &Job<'_>, nest: &mut Nest<'_>) {
    let accesses = job.formula.live().filter_map(|(id, term)| {
        matches!(term.node, Node::Gather(..) | Node::Scatter(..)).then_some(())?;
        let index =
            nest.loops.iter().position(|run| Access::along(job, id, run, None).is_adjacent())?;
        let count = nest::count(nest.loops.iter().filter(|each| each.axes & term.axes != 0));
        Some((count.get.saturating_mul(term.kind.bits() as i64), index))
    });
    if let Some((bits, index)) = accesses.max()
        && bits > nest.bits_moved(job, nest.source)
    {
        nest.loops[..=index].rotate_right(1);
    }
}

/// Whether a map does nothing along a loop but copy runs to or from tables, and so has no register for its lanes.
pub fn only_copies_runs(job: &Job<'_>, run: &Loop) -> bool {
    let is_run = |id: Id| Access::along(job, id, run, None).is_adjacent();
    let copies = |id: Id| match job.formula[id].node {
        Node::Gather(..) => run.extent.get >= LONG_RUN as i64 && is_run(id),
        Node::Scatter(_, [.., value]) => {
            is_run(id) && matches!(job.formula[value].node, Node::Load(_))
        }
        _ => false,
    };
    job.formula.stores.iter().all(|store| copies(store.value))
}
