//! An index expression as a constant tree.

use super::constant::attempt;
use crate::LayoutError;

/// The most levels that an expression nests. Constant evaluation stops at 128 frames.
pub const MAX_DEPTH: usize = 100;

/// The most operators and operands in an expression, with its substitutions written out.
pub const MAX_SIZE: usize = 4096;

/// An operator on two unsigned 64-bit values.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mult,
    Div,
    Mod,
    Min,
    Max,
    And,
    Or,
    Xor,
    /// Shifting out a set bit, or by 64 or more, is an overflow.
    Shl,
    /// A shift by 64 or more gives 0.
    Shr,
    /// Division, rounding up.
    DivCeil,
    /// The least multiple of the right operand that is not below the left.
    RoundUp,
}

/// An expression in the index `k`.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The index `k`.
    Index,
    Literal(u64),
    Binary(BinaryOp, &'static Node, &'static Node),
    /// The first expression, with the second in place of its `k`.
    Substitute(&'static Node, &'static Node),
}

impl BinaryOp {
    /// The result, if there is one.
    #[inline(always)]
    pub const fn apply(self, left: u64, right: u64) -> Option<u64> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Sub => left.checked_sub(right),
            Self::Mult => left.checked_mul(right),
            Self::Div | Self::Mod | Self::DivCeil | Self::RoundUp if right == 0 => None,
            Self::Div => Some(left / right),
            Self::Mod => Some(left % right),
            Self::Min => Some(if left < right { left } else { right }),
            Self::Max => Some(if left > right { left } else { right }),
            Self::And => Some(left & right),
            Self::Or => Some(left | right),
            Self::Xor => Some(left ^ right),
            Self::Shl if right >= 64 || left << right >> right != left => None,
            Self::Shl => Some(left << right),
            Self::Shr => Some(if right >= 64 { 0 } else { left >> right }),
            Self::DivCeil => Some(left.div_ceil(right)),
            Self::RoundUp => left.checked_next_multiple_of(right),
        }
    }

    /// Why [`BinaryOp::apply`] had no result.
    #[cold]
    pub(crate) const fn fault(self, k: u64, left: u64, right: u64) -> LayoutError {
        match self {
            Self::Div | Self::DivCeil => LayoutError::DivisionByZero { k, dividend: left },
            Self::RoundUp if right == 0 => LayoutError::DivisionByZero { k, dividend: left },
            Self::Mod => LayoutError::ModuloByZero { k, dividend: left },
            Self::Sub => LayoutError::NegativeResult { k, left, right },
            _ => LayoutError::Overflow { k, left, right },
        }
    }
}

/// The bulk of an expression with its substitutions written out.
#[derive(Clone, Copy)]
struct Bulk {
    size: usize,
    depth: usize,
}

impl Node {
    /// The value at `k`.
    pub const fn eval(&self, k: u64) -> Result<u64, LayoutError> {
        self.eval_within(k, k)
    }

    /// The value at `index`, which a substitution may have made of the `k` that an error names.
    pub(crate) const fn eval_within(&self, index: u64, k: u64) -> Result<u64, LayoutError> {
        match *self {
            Node::Index => Ok(index),
            Node::Literal(value) => Ok(value),
            Node::Binary(op, left, right) => {
                let left = attempt!(left.eval_within(index, k));
                let right = match *right {
                    Node::Literal(value) => value,
                    _ => attempt!(right.eval_within(index, k)),
                };
                match op.apply(left, right) {
                    Some(value) => Ok(value),
                    None => Err(op.fault(k, left, right)),
                }
            }
            Node::Substitute(outer, inner) => {
                outer.eval_within(attempt!(inner.eval_within(index, k)), k)
            }
        }
    }

    /// The number of terms with substitutions written out, if that and the depth are within limits.
    pub const fn size(&self) -> Result<usize, LayoutError> {
        Ok(attempt!(self.bulk(Bulk { size: 1, depth: 1 }, MAX_DEPTH)).size)
    }

    /// Stops as soon as a limit is passed, so a tree that shares its branches costs no more.
    const fn bulk(&self, index: Bulk, levels_left: usize) -> Result<Bulk, LayoutError> {
        if levels_left == 0 {
            return Err(LayoutError::ExpressionTooDeep {});
        }
        let bulk = match *self {
            Node::Index => index,
            Node::Literal(_) => Bulk { size: 1, depth: 1 },
            Node::Binary(_, left, right) => {
                let left = attempt!(left.bulk(index, levels_left - 1));
                let right = attempt!(right.bulk(index, levels_left - 1));
                let depth = if left.depth > right.depth { left.depth } else { right.depth };
                Bulk { size: left.size + right.size + 1, depth: depth + 1 }
            }
            Node::Substitute(outer, inner) => {
                let inner = attempt!(inner.bulk(index, levels_left - 1));
                let outer = attempt!(outer.bulk(inner, levels_left - 1));
                // The inner one is evaluated even where the outer has no `k`.
                Bulk { size: inner.size + outer.size, depth: outer.depth }
            }
        };
        if bulk.depth > MAX_DEPTH {
            Err(LayoutError::ExpressionTooDeep {})
        } else if bulk.size > MAX_SIZE {
            Err(LayoutError::ExpressionTooLarge {})
        } else {
            Ok(bulk)
        }
    }

    /// Refuses what is wrong whatever `k` is: too much bulk, or a constant part with no value.
    pub(crate) const fn check(&self) -> Result<(), LayoutError> {
        attempt!(self.size());
        match self.fold(None) {
            Ok(_) => Ok(()),
            // It fails at every `k`, so `k = 0` has the true numbers.
            Err(error) => Err(if let Err(first) = self.eval(0) { first } else { error }),
        }
    }

    /// The value, if it does not depend on an `index` that is unknown.
    pub(super) const fn fold(&self, index: Option<u64>) -> Result<Option<u64>, LayoutError> {
        match *self {
            Node::Index => Ok(index),
            Node::Literal(value) => Ok(Some(value)),
            Node::Substitute(outer, inner) => outer.fold(attempt!(inner.fold(index))),
            Node::Binary(op, left, right) => {
                match (attempt!(left.fold(index)), attempt!(right.fold(index))) {
                    (Some(left), Some(right)) => match op.apply(left, right) {
                        None => Err(op.fault(0, left, right)),
                        value => Ok(value),
                    },
                    (None, Some(0)) if op.apply(0, 0).is_none() => Err(op.fault(0, 0, 0)),
                    _ => Ok(None),
                }
            }
        }
    }
}
