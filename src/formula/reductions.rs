//! The reductions that are more than one fold.

use std::f64::consts::LOG2_E;

use super::Function::{self, Abs, Add, Div, Eq, Lt, Mul, Ne, Not, Or, Sqrt, Sub};
use super::fold::LARGE_DEVIATION_EXPONENT;
use super::{Draft, Elementary, Fold, Id, Node};
use crate::element::kind::Kind;
use crate::lean::LeanArray;

/// 2^`exponent`, which is a normal number.
pub(super) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

impl Draft {
    /// The integers of a byte or more of which integers `x` are an exact copy, or else `x`.
    pub fn narrowed(&self, x: Id) -> Id {
        let is_whole = |x: Id| self.kind(x).is_integer() && self.kind(x).bits() >= 8;
        self.formula.widened_from(x).filter(|&narrow| is_whole(x) && is_whole(narrow)).unwrap_or(x)
    }

    /// A sum, an extreme or a position, taken before integers are widened.
    pub fn narrow_fold(&mut self, fold: Fold, x: Id) -> Id {
        let result = self.fold(fold, self.narrowed(x));
        self.convert(result, fold.result(self.kind(x)))
    }

    /// A maximum or a minimum. That of an empty row is the far end of the type of `x`.
    pub fn extreme(&mut self, fold: Fold, x: Id, may_be_empty: bool) -> Id {
        let (kind, picked) = (self.kind(x), self.narrow_fold(fold, x));
        // A fold's identity is the far end of its state's type, which has 32 bits or more.
        if !may_be_empty || kind.bits() >= 32 && self.narrowed(x) == x {
            return picked;
        }
        let end = kind.whole_numbers()[usize::from(fold == Fold::Min)];
        let end = self.constant(kind, end as u64);
        self.if_empty(end, picked)
    }

    /// `empty` where the folds take no elements, and else `x`.
    pub(super) fn if_empty(&mut self, empty: Id, x: Id) -> Id {
        let (count, zero) = (self.count(), self.constant(Kind::U64, 0));
        let is_empty = self.binary(Eq, count, zero);
        self.select(is_empty, empty, x)
    }

    /// The number of elements that each fold takes.
    pub(super) fn count(&mut self) -> Id {
        self.term(Node::Count, Kind::U64)
    }

    /// The mean of at most `count` values. The count only chooses how wide a sum of integers must be.
    pub fn mean(&mut self, x: Id, count: u64) -> Id {
        let x = self.as_number(x);
        let kind = self.kind(x);
        let sum = if kind.is_integer() {
            let may_wrap = u128::from(count.max(1)) << kind.bits() > 1 << 63;
            let sum = self.fold(if may_wrap { Fold::ExactSum } else { Fold::Sum }, x);
            self.convert(sum, Kind::F64)
        } else {
            self.fold(Fold::Sum, x)
        };
        let count = self.count();
        let count = self.convert(count, self.kind(sum).part());
        self.scale(Div, sum, count)
    }

    /// `correction` is a u64.
    pub fn variance(&mut self, x: Id, correction: Id) -> Id {
        let (kind, count) = (self.kind(x), self.count());
        let (is_defined, freedom) =
            (self.binary(Lt, correction, count), self.binary(Sub, count, correction));
        let freedom = self.convert(freedom, kind);
        let (divisor, deviation) =
            (self.or_nan(is_defined, freedom), self.fold(Fold::Deviation, x));
        let quotient = self.binary(Div, deviation, divisor);
        let [zero, up] = [0.0, -power_of_two(LARGE_DEVIATION_EXPONENT)]
            .mapped(|number| self.float(kind, number));
        let (is_scaled, unscaled) =
            (self.binary(Lt, deviation, zero), self.binary(Mul, quotient, up));
        self.select(is_scaled, unscaled, quotient)
    }

    pub fn norm(&mut self, x: Id) -> Id {
        if self.kind(x) == Kind::F64 {
            return self.scaled_norm(x);
        }
        // No square of an f32 leaves the range of f64.
        let wide = self.convert(x, Kind::F64);
        let squares = self.sum_of_squares(wide);
        let norm = self.unary(Sqrt, squares);
        self.convert(norm, Kind::F32)
    }

    /// Blue's method: the large, the small and the other f64 have a sum each, at a scale that suits them.
    fn scaled_norm(&mut self, x: Id) -> Id {
        let [large_limit, small_limit, down, up] =
            [486, -511, -538, 537].mapped(|exponent| self.float(Kind::F64, power_of_two(exponent)));
        let (zero, magnitude) = (self.float(Kind::F64, 0.0), self.unary(Abs, x));
        let (is_large, is_small) =
            (self.binary(Lt, large_limit, magnitude), self.binary(Lt, magnitude, small_limit));
        let [large, small] = [(is_large, down), (is_small, up)].mapped(|(belongs, scale)| {
            let member = self.select(belongs, x, zero);
            let scaled = self.binary(Mul, member, scale);
            self.sum_of_squares(scaled)
        });
        // A NaN is neither large nor small, and both ways out take in the middle sum.
        let is_extreme = self.binary(Or, is_large, is_small);
        let member = self.select(is_extreme, zero, x);
        let middle = self.sum_of_squares(member);

        let lowered = [down; 2].into_iter().fold(middle, |sum, scale| self.binary(Mul, sum, scale));
        let with_large = self.binary(Add, large, lowered);
        let lowered = [up; 2].into_iter().fold(small, |sum, scale| self.binary(Div, sum, scale));
        let with_small = self.binary(Add, middle, lowered);
        let (has_large, only_small) = (self.binary(Lt, zero, large), self.binary(Eq, middle, zero));
        let one = self.float(Kind::F64, 1.0);
        let [squares, scale] =
            [[with_large, small, with_small], [down, up, one]].mapped(|[large, small, other]| {
                let unless_large = self.select(only_small, small, other);
                self.select(has_large, large, unless_large)
            });
        let root = self.unary(Sqrt, squares);
        self.binary(Div, root, scale)
    }

    fn sum_of_squares(&mut self, x: Id) -> Id {
        let square = self.binary(Mul, x, x);
        self.fold(Fold::Sum, square)
    }

    /// The maximum, whether it is finite, and if so the sum of `exp(x - maximum)`.
    pub(super) fn exp_sum(&mut self, x: Id) -> [Id; 3] {
        let pair = self.fold(Fold::ExpSum, x);
        let [max, sum] = self.parts(pair);
        [max, self.finite(max), sum]
    }

    /// `exp(x - max)`, as a term of a sum that the maximum's own term of 1 outweighs.
    pub(super) fn exp_below(&mut self, x: Id, max: Id) -> Id {
        let (shifted, log2_e) = (self.binary(Sub, x, max), self.float(self.kind(x), LOG2_E));
        let exponent = self.binary(Mul, shifted, log2_e);
        self.unary(Function::Elementary(Elementary::Exp2), exponent)
    }

    pub fn log_sum_exp(&mut self, x: Id) -> Id {
        let [max, is_finite, sum] = self.exp_sum(x);
        let logarithm = self.unary(Function::Elementary(Elementary::Ln), sum);
        let result = self.binary(Add, max, logarithm);
        self.select(is_finite, result, max)
    }

    pub fn softmax(&mut self, x: Id) -> Id {
        let [max, is_finite, sum] = self.exp_sum(x);
        let factor = self.reciprocal(sum);
        let factor = self.or_nan(is_finite, factor);
        let power = self.exp_below(x, max);
        self.binary(Mul, power, factor)
    }

    pub fn log_softmax(&mut self, x: Id) -> Id {
        let [max, is_finite, sum] = self.exp_sum(x);
        let logarithm = self.unary(Function::Elementary(Elementary::Ln), sum);
        // Added to the maximum first, the logarithm would be lost in a large one.
        let (logarithm, shifted) = (self.or_nan(is_finite, logarithm), self.binary(Sub, x, max));
        self.binary(Sub, shifted, logarithm)
    }

    pub(super) fn or_nan(&mut self, condition: Id, x: Id) -> Id {
        let nan = self.float(self.kind(x), f64::NAN);
        self.select(condition, x, nan)
    }

    pub fn count_true(&mut self, condition: Id) -> Id {
        let ones = self.convert(condition, Kind::U8);
        self.fold(Fold::Sum, ones)
    }

    /// By a sum, as is `all`: unlike an extreme, it has a value for an empty row.
    pub fn any(&mut self, condition: Id) -> Id {
        let (count, zero) = (self.count_true(condition), self.constant(Kind::U64, 0));
        self.binary(Ne, count, zero)
    }

    pub fn all(&mut self, condition: Id) -> Id {
        let fails = self.unary(Not, condition);
        let any_fails = self.any(fails);
        self.unary(Not, any_fails)
    }
}
