//! Merging the loops of positions that a formula uses only together, such as a table's last coordinates.
//!
//! Where a step of one loop does to the formula what all of a faster loop does, the faster position can run on past its
//! extent while the slower stays at 0. A gathered image is then one long run, and not many of three channels.

use super::call::Call;
use crate::formula::Function::{Add, Convert, Mul};
use crate::formula::{Axes, Formula, Id, Node};
use crate::plan::channel::Channel;
use crate::plan::nest::Loop;
use crate::plan::quantity::Quantity;
use crate::plan::{Job, members};

/// What each term gains, where that is known.
pub type Gains = Vec<Option<Quantity>>;

impl Call {
    /// The loops along the axes `apart` merge with no others. `gains` is room to work in.
    pub(super) fn merge_positions(&mut self, job: &Job<'_>, apart: Axes, gains: &mut Gains) {
        let mut inner = 0;
        while self.formula.positions.count_ones() > 1 && inner < self.loops.len() {
            let fast = &self.loops[inner];
            let joins = |slow: &Loop| {
                (slow.axes | fast.axes) & apart == 0
                    && slow.axes != fast.axes
                    && self.runs_on(job, [fast, slow], gains)
            };
            let Some(outer) = self.loops.iter().position(joins) else {
                inner += 1;
                continue;
            };
            let slow = self.loops.remove(outer);
            inner -= usize::from(outer < inner);
            self.loops[inner].extent = self.loops[inner].extent * slow.extent;
            self.loops[inner].axes |= slow.axes;
        }
    }

    /// Whether a step of `slow` is as good as going on past the end of `fast`.
    fn runs_on(&self, job: &Job<'_>, [fast, slow]: [&Loop; 2], gains: &mut Gains) -> bool {
        let positions = || members(self.formula.positions.into()).map(Channel::axis);
        let is_computed = |channel: &Channel| {
            positions()
                .chain(members(self.formula.tables).map(Channel::offset))
                .any(|own| own == *channel)
        };
        let mut walked =
            fast.strides.moving().chain(slow.strides.moving()).filter(|own| !is_computed(own));
        let rises = |each: &Loop| positions().any(|channel| each.stride(channel) > 0);
        let jump = |axis: u8| {
            let channel = Channel::axis(axis.into());
            match fast.stride(channel) {
                0 => slow.strides.get(channel),
                step => slow.strides.get(channel) - fast.extent * step,
            }
        };
        fast.reduced == slow.reduced
            && rises(fast)
            && rises(slow)
            && walked.all(|channel| slow.follows(fast, channel))
            && self.formula.is_blind_to(job, &jump, gains)
    }
}

impl Formula {
    /// Whether no output changes when each position makes its `jump`.
    ///
    /// Run-time numbers count only in the offset of a table, so that none of the caller's own chooses a kernel.
    fn is_blind_to(&self, job: &Job<'_>, jump: &dyn Fn(u8) -> Quantity, gains: &mut Gains) -> bool {
        gains.clear();
        for term in &self.terms {
            let of = |id: Id| gains[usize::from(id.0)];
            let are_level = |ids: &[Id]| ids.iter().all(|&id| of(id) == Some(Quantity::ZERO));
            let scaled = |x: Id, by: Id| {
                let (gain, by) = (of(x)?, self.number(job, by)?);
                Some(Quantity { get: gain.get.checked_mul(by.get)?, baked: gain.baked && by.baked })
            };
            let operands = term.node.operands();
            // Sums and products wrap, so they gain the same in any width. A widened value does not, once it has wrapped.
            let gain = match term.node {
                Node::Position(axis) => {
                    Some(if self.positions >> axis & 1 == 1 { jump(axis) } else { Quantity::ZERO })
                }
                _ if are_level(operands) => Some(Quantity::ZERO),
                Node::Gather(_, [offset, _]) | Node::Scatter(_, [offset, ..]) => of(offset)
                    .filter(|gain| gain.get == 0 && are_level(&operands[1..]))
                    .and(Some(Quantity::ZERO)),
                _ if !(term.kind.is_integer() && term.kind.bits() >= 32) => None,
                Node::Apply(Convert, [x, ..]) if self[x].kind.bits() >= term.kind.bits() => of(x),
                Node::Apply(Add, [a, b, _]) => of(a).zip(of(b)).and_then(|(a, b)| {
                    Some(Quantity { get: a.get.checked_add(b.get)?, baked: a.baked && b.baked })
                }),
                Node::Apply(Mul, [a, b, _]) => scaled(a, b).or_else(|| scaled(b, a)),
                _ => None,
            };
            gains.push(gain);
        }
        self.stores.iter().all(|store| gains[usize::from(store.value.0)] == Some(Quantity::ZERO))
    }
}
