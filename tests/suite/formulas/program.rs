//! A formula as a list of steps, so that one can be drawn at run time, recorded, judged and printed.

use std::fmt;

use super::kind::Kind::{self, *};
use crate::harness::value::Value;

/// One for each method or operator of `tilex::Value`.
#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    /// An input, or what an output held.
    Operand(usize),
    Number(Kind, Value),
    Position(usize),
    To(Kind),
    Add, Sub, Mul, Div, Neg, Abs, Eq, Ne,
    Lt, Le, Gt, Ge, Minimum, Maximum, Clamp, ToBits, FromBits(Kind),
    MulAdd, Recip, Sqrt, Floor, Ceil, Trunc, Round, CopySign, IsNan, IsFinite,
    Rsqrt, Exp, Exp2, ExpM1, Ln, Log2, Ln1p, Powf, Sin, Cos, Tanh, Erf,
    Sigmoid, Silu, Gelu, GeluTanh,
    Rem, And, Or, Xor, Not, Shl, Shr,
    Conj, Re, Im, NormSqr, FromParts, Scale,
    Select,
    Reduce(Reduction),
}

#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduction {
    Sum, Product, Mean, Max, Min, ArgMax, ArgMin,
    Variance(u8), Norm, LogSumExp, Count, Any, All, Softmax, LogSoftmax,
}

/// The place of a step in its program.
pub type Id = usize;

#[derive(Clone)]
pub struct Step {
    pub op: Op,
    pub operands: Vec<Id>,
    pub kind: Kind,
}

#[derive(Clone, Default)]
pub struct Program {
    pub steps: Vec<Step>,
    /// Each output, or each returned value after the operands, with what it is given.
    pub sets: Vec<(usize, Id)>,
}

impl Program {
    pub fn kind(&self, id: Id) -> Kind {
        self.steps[id].kind
    }

    pub fn operand(&mut self, operand: usize, stored: Kind) -> Id {
        self.typed(Op::Operand(operand), &[], stored.arrives_as())
    }

    /// The nearest number of the type.
    pub fn number(&mut self, kind: Kind, value: f64) -> Id {
        self.push(Op::Number(kind, kind.convert(Value::Real(value))), &[])
    }

    /// An operation whose second operand is a host number.
    pub fn with(&mut self, op: Op, x: Id, number: f64) -> Id {
        let number = self.number(self.kind(x), number);
        self.push(op, &[x, number])
    }

    pub fn reduce(&mut self, reduction: Reduction, x: Id) -> Id {
        self.push(Op::Reduce(reduction), &[x])
    }

    /// Adds a step, of the type that the rules give it.
    pub fn push(&mut self, op: Op, operands: &[Id]) -> Id {
        use Reduction::*;
        let first = || self.kind(operands[0]);
        let kind = match op {
            Op::Number(kind, _) | Op::FromBits(kind) => kind,
            Op::To(kind) => kind.arrives_as(),
            Op::Position(_) | Op::Reduce(ArgMax | ArgMin | Count) => U64,
            Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge | Op::IsNan | Op::IsFinite => Bool,
            Op::Abs | Op::Re | Op::Im | Op::NormSqr => first().part(),
            Op::ToBits => [U8, U16, U32, U64][first().bits().ilog2() as usize - 3],
            Op::FromParts if first() == F32 => C32,
            Op::FromParts => C64,
            Op::Select => self.kind(operands[1]),
            Op::Reduce(Sum | Product) if first().is_signed() => I64,
            Op::Reduce(Sum | Product) if first().is_integer() => U64,
            Op::Reduce(Mean) if first().is_integer() => F64,
            _ => first(),
        };
        self.typed(op, operands, kind)
    }

    fn typed(&mut self, op: Op, operands: &[Id], kind: Kind) -> Id {
        self.steps.push(Step { op, operands: operands.to_vec(), kind });
        self.steps.len() - 1
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (id, Step { op, operands, kind }) in self.steps.iter().enumerate() {
            let operands: String = operands.iter().map(|operand| format!(" v{operand}")).collect();
            write!(f, "v{id}: {kind:?} = {op:?}{operands}; ")?;
        }
        self.sets.iter().try_for_each(|(output, id)| write!(f, "set #{output} v{id}; "))
    }
}
