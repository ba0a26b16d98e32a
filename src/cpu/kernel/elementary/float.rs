//! What lets each function be written once for `f32` and `f64`.

use std::ops::{Add, Div, Mul, Neg, Sub};

pub trait Float:
    Copy
    + PartialOrd
    + Into<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    const ZERO: Self;
    const ONE: Self;
    const TWO: Self;
    const HALF: Self;
    const INFINITY: Self;
    const NAN: Self;
    const MIN_POSITIVE: Self;
    /// Adding this rounds a number to an integer, and leaves that in the low bits.
    const ROUNDER: Self;

    fn of(value: f64) -> Self;
    /// The argument that has this type.
    fn either(single: f32, double: f64) -> Self;
    /// The polynomial that has this type, lowest power first.
    fn polynomial(self, single: &[f32], double: &[f64]) -> Self;
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn trunc(self) -> Self;
    fn low_bit(self, index: u32) -> bool;
    /// 2 to this integer, which is the exponent of a normal number.
    fn power_of_two(self) -> Self;
    /// A positive normal number as `m` and `k` of m 2^k, with `m` between √½ and √2.
    fn split_exponent(self) -> (Self, Self);

    /// A NaN stays.
    #[inline(always)]
    fn at_most(self, limit: Self) -> Self {
        if self > limit { limit } else { self }
    }

    /// Clamps the magnitude. A NaN stays.
    #[inline(always)]
    fn within(self, limit: Self) -> Self {
        (if self < -limit { -limit } else { self }).at_most(limit)
    }

    /// The integer nearest to a product that is far below [`Float::ROUNDER`].
    #[inline(always)]
    fn round_product(self, factor: Self) -> Self {
        self.mul_add(factor, Self::ROUNDER) - Self::ROUNDER
    }

    /// Multiplies by 2 to an integer, in two steps, so that the result may overflow or be subnormal.
    #[inline(always)]
    fn scale(self, exponent: Self) -> Self {
        let half = exponent.round_product(Self::HALF);
        self * half.power_of_two() * (exponent - half).power_of_two()
    }

    /// The rounded product, and what the rounding lost.
    #[inline(always)]
    fn exact_product(self, factor: Self) -> (Self, Self) {
        let product = self * factor;
        (product, self.mul_add(factor, -product))
    }

    /// As [`Float::exact_product`], for a term of smaller magnitude, or any term added to 0.
    #[inline(always)]
    fn exact_sum(self, term: Self) -> (Self, Self) {
        let sum = self + term;
        (sum, (self - sum) + term)
    }
}

macro_rules! forward {
    ($type:ident: $($name:ident($($argument:ident),*))*) => {$(
        #[inline(always)]
        fn $name(self $(, $argument: Self)*) -> Self {
            $type::$name(self $(, $argument)*)
        }
    )*};
}

macro_rules! float {
    ($type:ident, $choice:tt) => {
        impl Float for $type {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const TWO: Self = 2.0;
            const HALF: Self = 0.5;
            const INFINITY: Self = $type::INFINITY;
            const NAN: Self = $type::NAN;
            const MIN_POSITIVE: Self = $type::MIN_POSITIVE;
            const ROUNDER: Self = 1.5 / $type::EPSILON;

            forward!($type: mul_add(factor, term) copysign(sign) abs() sqrt() trunc());

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $type
            }

            #[inline(always)]
            fn either(single: f32, double: f64) -> Self {
                (single, double).$choice
            }

            #[inline(always)]
            fn polynomial(self, single: &[f32], double: &[f64]) -> Self {
                let coefficients = (single, double).$choice;
                let mut power = coefficients.len() - 1;
                let mut sum = coefficients[power];
                while power > 0 {
                    power -= 1;
                    sum = sum.mul_add(self, coefficients[power]);
                }
                sum
            }

            #[inline(always)]
            fn low_bit(self, index: u32) -> bool {
                self.to_bits() & (1 << index) != 0
            }

            #[inline(always)]
            fn power_of_two(self) -> Self {
                let biased = self + (Self::ROUNDER + (Self::MAX_EXP - 1) as Self);
                Self::from_bits(biased.to_bits() << (Self::MANTISSA_DIGITS - 1))
            }

            #[inline(always)]
            fn split_exponent(self) -> (Self, Self) {
                let width = Self::MANTISSA_DIGITS - 1;
                let start = std::$type::consts::FRAC_1_SQRT_2.to_bits();
                let shifted = self.to_bits().wrapping_add(Self::ONE.to_bits() - start);
                let biased = Self::from_bits(Self::ROUNDER.to_bits() | (shifted >> width));
                (
                    Self::from_bits(start + (shifted & ((1 << width) - 1))),
                    biased - (Self::ROUNDER + (Self::MAX_EXP - 1) as Self),
                )
            }
        }
    };
}
float!(f32, 0);
float!(f64, 1);
