//! An index expression, spelled in the terms of a formula.

use super::Function::{self, Add, And, Div, Le, Lt, Mul, Ne, Rem, Shr, Xor};
use super::{Draft, Id};
use crate::element::kind::{Class, Kind};
use crate::expr::node::{BinaryOp, Node as Expression};

/// Parts with no `k` are computed here, in 64 bits.
#[derive(Clone, Copy)]
enum Part {
    Number(u64),
    Term(Id),
}

impl Draft {
    /// The expression at `k`, in the type of `k`. The error is a constant that this type cannot hold.
    pub fn expression(&mut self, expression: &Expression, k: Id) -> Result<Id, u64> {
        let kind = self.kind(k);
        let whole = self.part(expression, Part::Term(k), kind)?;
        self.part_as_term(whole, kind)
    }

    fn part(&mut self, expression: &Expression, k: Part, kind: Kind) -> Result<Part, u64> {
        let (op, left, right) = match *expression {
            Expression::Index => return Ok(k),
            Expression::Literal(number) => return Ok(Part::Number(number)),
            Expression::Substitute(outer, inner) => {
                let k = self.part(inner, k, kind)?;
                return self.part(outer, k, kind);
            }
            Expression::Binary(op, left, right) => {
                (op, self.part(left, k, kind)?, self.part(right, k, kind)?)
            }
        };
        Ok(match (op, left, right) {
            // Only a tile with no elements can have a constant part with no value.
            (_, Part::Number(a), Part::Number(b)) => Part::Number(op.apply(a, b).unwrap_or(0)),
            (BinaryOp::Add, Part::Number(0), x) | (BinaryOp::Add, x, Part::Number(0)) => x,
            (BinaryOp::Mult, Part::Number(1), x) | (BinaryOp::Mult, x, Part::Number(1)) => x,
            (BinaryOp::Div, x, Part::Number(1)) => x,
            _ => {
                let (a, b) = (self.part_as_term(left, kind)?, self.part_as_term(right, kind)?);
                Part::Term(self.operator(op, a, b))
            }
        })
    }

    fn part_as_term(&mut self, part: Part, kind: Kind) -> Result<Id, u64> {
        match part {
            Part::Term(id) => Ok(id),
            Part::Number(number) if i128::from(number) > kind.whole_numbers()[1] => Err(number),
            Part::Number(number) => Ok(self.constant(kind, number)),
        }
    }

    fn operator(&mut self, op: BinaryOp, a: Id, b: Id) -> Id {
        let function = match op {
            BinaryOp::Div => return self.quotient(a, b),
            BinaryOp::Mod => return self.remainder(a, b),
            BinaryOp::DivCeil => return self.quotient_rounded_up(a, b),
            BinaryOp::RoundUp => {
                let quotient = self.quotient_rounded_up(a, b);
                return self.binary(Mul, quotient, b);
            }
            BinaryOp::Add => Add,
            BinaryOp::Sub => Function::Sub,
            BinaryOp::Mult => Mul,
            BinaryOp::Min => Function::Min,
            BinaryOp::Max => Function::Max,
            BinaryOp::And => And,
            BinaryOp::Or => Function::Or,
            BinaryOp::Xor => Xor,
            BinaryOp::Shl => Function::Shl,
            BinaryOp::Shr => Shr,
        };
        self.binary(function, a, b)
    }

    /// Its value, if it is an unsigned constant that is a power of two.
    fn unsigned_power_of_two(&self, x: Id) -> Option<u64> {
        let super::Node::Constant(bits) = self.formula[x].node else { return None };
        (self.kind(x).class() == Class::Unsigned && bits.is_power_of_two()).then_some(bits)
    }

    fn quotient(&mut self, a: Id, b: Id) -> Id {
        let Some(power) = self.unsigned_power_of_two(b) else { return self.binary(Div, a, b) };
        let shift = self.constant(self.kind(a), power.ilog2().into());
        self.binary(Shr, a, shift)
    }

    pub(super) fn remainder(&mut self, a: Id, b: Id) -> Id {
        let Some(power) = self.unsigned_power_of_two(b) else { return self.binary(Rem, a, b) };
        let mask = self.constant(self.kind(a), power - 1);
        self.binary(And, a, mask)
    }

    /// It adds nothing to the dividend, which might wrap.
    fn quotient_rounded_up(&mut self, a: Id, b: Id) -> Id {
        let kind = self.kind(a);
        let (quotient, rest) = (self.quotient(a, b), self.remainder(a, b));
        let zero = self.constant(kind, 0);
        let is_constant = matches!(self.formula[b].node, super::Node::Constant(_));
        let was_rounded_down = if is_constant || kind.class() == Class::Unsigned {
            self.binary(Lt, zero, rest)
        } else {
            let signs = self.binary(Xor, rest, b);
            let (is_inexact, is_positive) =
                (self.binary(Ne, rest, zero), self.binary(Le, zero, signs));
            self.binary(And, is_inexact, is_positive)
        };
        let carry = self.convert(was_rounded_down, kind);
        self.binary(Add, quotient, carry)
    }
}

/// A bound on an expression's value for any `k` up to `last`, unless some part of it may need more than 32 bits.
pub fn bound_in_32_bits(expression: &Expression, last: u32) -> Option<u32> {
    let (op, left, right) = match *expression {
        Expression::Index => return Some(last),
        Expression::Literal(number) => return number.try_into().ok(),
        Expression::Substitute(outer, inner) => {
            return bound_in_32_bits(outer, bound_in_32_bits(inner, last)?);
        }
        Expression::Binary(op, left, right) => (op, left, right),
    };
    let (a, b) = (bound_in_32_bits(left, last)?, bound_in_32_bits(right, last)?);
    match op {
        BinaryOp::Div | BinaryOp::Shr | BinaryOp::DivCeil
            if !matches!(right, Expression::Literal(_)) =>
        {
            Some(a)
        }
        BinaryOp::Sub => Some(a),
        BinaryOp::Mod | BinaryOp::And => Some(a.min(b)),
        BinaryOp::Or | BinaryOp::Xor => Some(u32::MAX.unbounded_shr((a | b).leading_zeros())),
        BinaryOp::RoundUp => a.checked_add(b),
        // The rest never fall as `a` grows, nor as `b` does where that is only a bound.
        _ => op.apply(a.into(), b.into())?.try_into().ok(),
    }
}
