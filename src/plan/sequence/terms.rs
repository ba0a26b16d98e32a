//! The terms that many steps need: the planner's own numbers, offsets into the workspace, and writes to tables.

use super::{Operand, Step};
use crate::element::kind::Kind;
use crate::formula::Function::{self, Add, Mul};
use crate::formula::{Combine, Draft, Id, Node, Scatter, Store};
use crate::lean::Lean;
use crate::plan::quantity::Quantity;
use crate::plan::{Job, members};

/// The type of an offset into this many elements.
pub fn offset_kind(elements: i64) -> Kind {
    if elements <= i32::MAX.into() { Kind::I32 } else { Kind::I64 }
}

impl Draft {
    /// A function of an integer and a number of its type.
    #[inline(never)]
    pub fn with(&mut self, function: Function, x: Id, number: impl Into<Quantity>) -> Id {
        let number = self.number(self.kind(x), number);
        self.binary(function, x, number)
    }

    /// `sum`, plus the position along an axis times a stride.
    pub fn add_position(&mut self, sum: Id, axis: usize, stride: Quantity) -> Id {
        let position = self.term(Node::Position(axis as u8), Kind::U64);
        let mut steps = self.convert(position, self.kind(sum));
        if stride != Quantity::ONE {
            steps = self.with(Mul, steps, stride);
        }
        self.binary(Add, sum, steps)
    }

    /// `sum`, plus the offset that an operand with no tile has at the positions along some of its axes.
    pub fn add_offset(&mut self, sum: Id, operand: &Operand, axes: impl Fn(usize) -> bool) -> Id {
        let own = members(operand.axes.into()).paired(operand.layout.axes());
        own.filter(|&(whole, own)| axes(whole) && own.extent != 1).fold(sum, |sum, (whole, own)| {
            self.add_position(
                sum,
                whole,
                Quantity { get: own.stride as i64, baked: own.static_stride },
            )
        })
    }
}

impl Step {
    /// The element of one of its tables at an offset, where a bool holds.
    pub fn gather(&mut self, port: usize, place: [Id; 2]) -> Id {
        self.draft.term(Node::Gather(port as u8, place), self.operands[port].kind)
    }

    /// Writes one of its tables at an offset, where a bool holds, with a value of the table's type.
    pub fn scatter(&mut self, port: usize, combine: Combine, per_element: bool, write: [Id; 3]) {
        let scatter = Scatter { port: port as u8, combine, per_element };
        let value = self.draft.term(Node::Scatter(scatter, write), self.operands[port].kind);
        self.draft.formula.stores.push(Store { port: scatter.port, value });
    }

    /// Keeps the count of a job with no ragged rows as it is, whatever the step's own shape.
    pub fn keep_count(&mut self, job: &Job<'_>) {
        if let Some((id, _)) = job.formula.live().find(|(_, term)| term.node == Node::Count) {
            let count = self.draft.number(Kind::U64, job.reduced_count());
            self.substitute(id, count);
        }
    }
}
