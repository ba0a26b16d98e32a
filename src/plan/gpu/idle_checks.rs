//! Leaving out the checks and the borders of coordinates that cannot be outside.

use crate::element::kind::Class;
use crate::formula::Function::{And, Clamped, Convert, Div, Mirrored, Rem, Shr, Wrapped};
use crate::formula::{Formula, Id, Node};
use crate::plan::Job;
use crate::plan::quantity::Quantity;

impl Formula {
    /// Replaces each check of a coordinate that positions keep inside by its mask. It must then be analysed again.
    ///
    /// The job has the same terms. This is safe since a kernel masks the lanes that are past the whole shape.
    pub(super) fn drop_idle_checks(&mut self, job: &Job<'_>) {
        for index in 0..self.terms.len() {
            let node = self.terms[index].node.with_operands(|id| self.needed_check(job, id));
            self.terms[index].node = node;
        }
    }

    /// A term, or its mask if it is such a check, or its coordinate if it is such a border.
    fn needed_check(&self, job: &Job<'_>, id: Id) -> Id {
        let ([x, extent, instead], is_reported) = match self[id].node {
            Node::Inside(axis, operands) => (operands, axis.is_some()),
            Node::Apply(Clamped | Wrapped | Mirrored, [x, extent, _]) => ([x, extent, x], false),
            _ => return id,
        };
        let (Some(end), Some(extent)) = (self.end_of(job, x), self.number(job, extent)) else {
            return id;
        };
        // A run-time number may choose the kernel only if the other choice is an error.
        let may_choose = end.baked && extent.baked || is_reported && self.is_unmasked(instead);
        if may_choose && end.get <= extent.get { instead } else { id }
    }

    fn is_unmasked(&self, mask: Id) -> bool {
        match self[mask].node {
            Node::Inside(Some(_), [.., earlier]) => self.is_unmasked(earlier),
            node => node == Node::Constant(1),
        }
    }

    /// The value of an integer that is a constant or a host number.
    pub(super) fn number(&self, job: &Job<'_>, id: Id) -> Option<Quantity> {
        match self[id].node {
            Node::Constant(bits) => Some(Quantity::baked(bits as i64)),
            Node::Argument(word) => {
                let words = &job.arguments[word.into()..][..self[id].kind.size().div_ceil(4)];
                Some(Quantity::argument(
                    words.iter().rfold(0, |bits, &word| bits << 32 | i64::from(word)),
                ))
            }
            _ => None,
        }
    }

    /// A number that an integer is below, if that is not negative.
    fn end_of(&self, job: &Job<'_>, id: Id) -> Option<Quantity> {
        let divisor = |id: Id| match self[id].node {
            Node::Constant(bits @ 1..0x8000_0000) => Some(bits as i64),
            _ => None,
        };
        let end = match self[id].node {
            Node::Position(axis) if job.ragged.is_none_or(|own| own.places() != 1 << axis) => {
                job.shape[usize::from(axis)]
            }
            Node::Apply(Convert, [x, ..]) if self[x].kind.is_integer() => self.end_of(job, x)?,
            Node::Apply(Div, [x, by, _]) => self.end_of(job, x)?.div_ceil(divisor(by)?),
            Node::Apply(Rem, [_, by, _]) if self[id].kind.class() == Class::Unsigned => {
                divisor(by)?.into()
            }
            Node::Apply(Shr, [x, by, _]) => self.end_of(job, x)?.div_ceil(
                1 << divisor(by).filter(|&bits| bits < self[x].kind.bits().min(31) as i64)?,
            ),
            Node::Apply(And, [_, mask, _]) => (divisor(mask)? + 1).into(),
            _ => return None,
        };
        let kind = self[id].kind;
        (kind.is_integer() && i128::from(end.get) - 1 <= kind.whole_numbers()[1]).then_some(end)
    }
}
