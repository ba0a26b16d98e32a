//! 64-bit integers in a chain that works in f64, with no bit lost.

use super::transform_op::TransformOp;
use crate::element::kind::Kind;
use crate::formula::Function::{Abs, Add, And, Eq, Lt, Min, Neg, Round, Sub};
use crate::formula::{Draft, Fold, Id};
use crate::lean::LeanArray;

/// The exact sum of two f64: a number's rounding, and a remainder of at most 2^10.
#[derive(Clone, Copy)]
pub struct Whole {
    rounded: Id,
    rest: Id,
}

impl Whole {
    /// Whether a step keeps an integer exact. After any other, the remainder has no part in the result.
    pub fn takes(step: TransformOp) -> bool {
        match step {
            TransformOp::Conjugate
            | TransformOp::Neg
            | TransformOp::Abs
            | TransformOp::Round
            | TransformOp::Clamp { .. } => true,
            TransformOp::Square
            | TransformOp::NormSqr
            | TransformOp::Sqrt
            | TransformOp::Affine { .. } => false,
        }
    }

    /// From an i64 or a u64.
    pub fn new(draft: &mut Draft, x: Id) -> Self {
        // An f64 holds the top 53 bits exactly, and another the low 11.
        let [high, low] = [!0x7FF, 0x7FF].mapped(|mask| {
            let mask = draft.constant(draft.kind(x), mask);
            let bits = draft.binary(And, x, mask);
            draft.convert(bits, Kind::F64)
        });
        let rounded = draft.binary(Add, high, low);
        let excess = draft.binary(Sub, rounded, high);
        Whole { rounded, rest: draft.binary(Sub, low, excess) }
    }

    pub fn apply(self, draft: &mut Draft, step: TransformOp) -> Self {
        let Whole { rounded, rest } = self;
        match step {
            TransformOp::Conjugate => self,
            TransformOp::Neg => {
                Whole { rounded: draft.unary(Neg, rounded), rest: draft.unary(Neg, rest) }
            }
            TransformOp::Abs => {
                let zero = draft.float(Kind::F64, 0.0);
                let (negative, negated) = (draft.binary(Lt, rounded, zero), draft.unary(Neg, rest));
                Whole {
                    rounded: draft.unary(Abs, rounded),
                    rest: draft.select(negative, negated, rest),
                }
            }
            // An earlier clamp may have left a fraction.
            TransformOp::Round => Whole { rounded: draft.unary(Round, rounded), rest },
            TransformOp::Clamp { min, max } => {
                let bounds = [min, max].mapped(|bound| draft.float_argument(Kind::F64, bound));
                self.clamp(draft, bounds)
            }
            TransformOp::Square
            | TransformOp::NormSqr
            | TransformOp::Sqrt
            | TransformOp::Affine { .. } => {
                unreachable!("a chain with this step works in plain f64")
            }
        }
    }

    fn clamp(self, draft: &mut Draft, [min, max]: [Id; 2]) -> Self {
        // The distance to a bound is exact wherever the remainder could decide.
        let [to_min, to_max] = [min, max].mapped(|bound| draft.binary(Sub, bound, self.rounded));
        let (below, above) =
            (draft.binary(Lt, self.rest, to_min), draft.binary(Lt, to_max, self.rest));
        let zero = draft.float(Kind::F64, 0.0);
        [(below, min), (above, max)].into_iter().fold(self, |x, (beyond, bound)| Whole {
            rounded: draft.select(beyond, bound, x.rounded),
            rest: draft.select(beyond, zero, x.rest),
        })
    }

    /// To an i64 or a u64, saturating as a float does.
    pub fn to_integer(self, draft: &mut Draft, kind: Kind) -> Id {
        let range = if kind == Kind::I64 {
            [i64::MIN as f64, i64::MAX as f64]
        } else {
            [0.0, u64::MAX as f64]
        };
        let [least, end] = range.mapped(|bound| draft.float(Kind::F64, bound));
        let Whole { rounded, rest } = self.clamp(draft, [least, end]);
        // The end is one more than the greatest integer, to which it converts.
        let [zero, one] = [0.0, 1.0].mapped(|value| draft.float(Kind::F64, value));
        let from_greatest = draft.binary(Add, rest, one);
        let from_greatest = draft.binary(Min, from_greatest, zero);
        let at_end = draft.binary(Eq, rounded, end);
        let rest = draft.select(at_end, from_greatest, rest);
        let rest = draft.convert(rest, Kind::I64);
        let [rounded, rest] = [rounded, rest].mapped(|part| draft.convert(part, kind));
        draft.binary(Add, rounded, rest)
    }

    /// The extreme as a `kind`, or its position. Among equal roundings, the remainders decide.
    pub fn pick(self, draft: &mut Draft, fold: Fold, kind: Kind) -> Id {
        let (extreme, worst) = match fold {
            Fold::Max | Fold::ArgMax => (Fold::Max, f64::NEG_INFINITY),
            _ => (Fold::Min, f64::INFINITY),
        };
        let rounded = draft.fold(extreme, self.rounded);
        let (is_tied, worst) =
            (draft.binary(Eq, self.rounded, rounded), draft.float(Kind::F64, worst));
        let candidate = draft.select(is_tied, self.rest, worst);
        let picked = draft.fold(fold, candidate);
        if fold.finds_position() {
            picked
        } else {
            Whole { rounded, rest: picked }.to_integer(draft, kind)
        }
    }
}
