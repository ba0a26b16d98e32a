//! One scan's arithmetic on rows of states.
//!
//! A *carry* is the total of a long chain. That of a sum of floats also has the error of its last rounding, so that
//! small terms still count. With a zero after it, it gives the same bits as the last value before it.

use super::cells::{self, Row};
use crate::codegen::code::Width::Pred;
use crate::codegen::code::{Code, Reg, compute};
use crate::codegen::fold::{Algebra, State};
use crate::codegen::number::arithmetic;
use crate::lean::{Lean, LeanArray};

pub struct Chains {
    pub algebra: Algebra,
    /// As [`Form::is_stepwise`](crate::plan::gpu::accumulator::Form::is_stepwise).
    pub is_stepwise: bool,
    pub results: usize,
}

impl Chains {
    pub fn identity(&self, code: &mut Code) -> Row {
        (0..self.results).map(|_| self.algebra.identity(code)).listed()
    }

    pub fn merge(&self, code: &mut Code, a: &Row, b: &Row) -> Row {
        a.iter().paired(b).map(|(a, b)| self.algebra.merge(code, a, b)).listed()
    }

    /// The carry of nothing.
    pub fn empty_carry(&self, code: &mut Code) -> Row {
        let halves = 1 + usize::from(self.is_stepwise);
        let carry = |_| (0..halves).flat_listed(|_| self.algebra.identity(code));
        (0..self.results).map(carry).listed()
    }

    /// Registers for a carry, which hold nothing yet.
    pub fn fresh_carry(&self, code: &mut Code) -> Row {
        let widths = self.algebra.widths().listed().repeat(1 + usize::from(self.is_stepwise));
        (0..self.results).map(|_| widths.iter().map(|&width| code.fresh(width)).listed()).listed()
    }

    /// A carry as a state.
    pub fn total(&self, carry: &Row) -> Row {
        carry.iter().map(|carry| carry[..self.algebra.kinds().len()].to_vec()).listed()
    }

    /// The states of what comes after a carry, with that in them.
    pub fn after(&self, code: &mut Code, carry: &Row, row: &Row) -> Row {
        let after = |(carry, state): (&State, &State)| {
            let parts = carry.chunks(state.len()).rev();
            parts.fold(state.clone(), |state, part| self.algebra.merge(code, part, &state))
        };
        carry.iter().paired(row).map(after).listed()
    }

    /// Adds to a carry.
    pub fn extend(&self, code: &mut Code, carry: &Row, row: &Row) {
        let extended = |(carry, state): (&State, &State)| {
            if !self.is_stepwise {
                return self.algebra.merge(code, carry, state);
            }
            let (sums, errors) = carry.split_at(state.len());
            let terms = self.algebra.merge(code, errors, state);
            let pairs = sums.iter().paired(terms).map(|(&sum, term)| exact_sum(code, sum, term));
            let (sums, errors): (State, State) = pairs.unzip();
            [sums, errors].concat()
        };
        let extended = carry.iter().paired(row).map(extended).listed();
        cells::assign(code, carry, &extended);
    }
}

/// Knuth's sum and its error, which is taken for 0 if it is not finite.
fn exact_sum(code: &mut Code, a: Reg, b: Reg) -> (Reg, Reg) {
    let sum = arithmetic(code, "add", a, b);
    let b_part = arithmetic(code, "sub", sum, a);
    let a_part = arithmetic(code, "sub", sum, b_part);
    let [a_lost, b_lost] =
        [(a, a_part), (b, b_part)].mapped(|(x, part)| arithmetic(code, "sub", x, part));
    let (error, zero) = (arithmetic(code, "add", a_lost, b_lost), code.constant(a.width, 0));
    let bits = a.width.bits();
    let is_finite = compute!(code, Pred, "testp.finite.f{bits}"; "{error}");
    (sum, code.select(is_finite, error, zero))
}
