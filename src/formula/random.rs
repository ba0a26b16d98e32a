//! Random floats, each from one random u32.

use super::Function::{Elementary, Mul, MulAdd, Shr, Sqrt, Sub, Xor};
use super::reductions::power_of_two;
use super::{Draft, Id};
use crate::element::kind::Kind;
use crate::lean::LeanArray;

/// With `x` from -1 to 1, the quantile of `(1 + x) / 2` is `x` times this polynomial of
/// `sqrt(QUANTILE_SHIFT - log2(1 - x²)) - QUANTILE_CENTRE`. `tools/fit.py` prints it, lowest power first.
const QUANTILE: [f32; 16] = [
    3.8846312,
    1.5136079,
    -0.090887286,
    0.020441711,
    0.002331359,
    -0.0076111048,
    0.0057709804,
    -0.0027278392,
    0.0006319812,
    0.00058673933,
    -0.00070976204,
    0.00013526645,
    0.00014151225,
    -5.390079e-05,
    -9.909482e-06,
    4.979161e-06,
];
const QUANTILE_SHIFT: f64 = 8.0;
const QUANTILE_CENTRE: f64 = 4.5;

impl Draft {
    /// The top 24 bits, times 2^-24.
    pub fn uniform(&mut self, bits: Id) -> Id {
        let eight = self.constant(Kind::U32, 8);
        let top = self.binary(Shr, bits, eight);
        let (top, scale) = (self.convert(top, Kind::F32), self.float(Kind::F32, power_of_two(-24)));
        self.binary(Mul, top, scale)
    }

    /// The standard normal quantile of `(bits + 1/2) / 2^32`.
    pub fn normal(&mut self, bits: Id) -> Id {
        let bits = self.convert(bits, Kind::I32);
        let [top_bit, last] = [i32::MIN, 31].mapped(|n| self.constant(Kind::I32, n as u64));
        let [step, half_step, two, shift, centre] =
            [power_of_two(-31), power_of_two(-32), 2.0, QUANTILE_SHIFT, QUANTILE_CENTRE]
                .mapped(|number| self.float(Kind::F32, number));
        // `1 - |x|` comes from the integer too: near either end, `x` itself rounds to 1.
        let upper_half = self.binary(Shr, bits, last);
        let [x, tail] = [top_bit, upper_half].mapped(|flipped| {
            let steps = self.binary(Xor, bits, flipped);
            let steps = self.convert(steps, Kind::F32);
            self.ternary(MulAdd, steps, step, half_step)
        });
        let rest = self.binary(Sub, two, tail);
        let product = self.binary(Mul, tail, rest);
        let logarithm = self.unary(Elementary(super::Elementary::RoughLog2), product);
        let square = self.binary(Sub, shift, logarithm);
        let root = self.unary(Sqrt, square);
        let variable = self.binary(Sub, root, centre);
        let [lower @ .., highest] = QUANTILE.mapped(|number| self.float(Kind::F32, number.into()));
        let factor =
            lower.into_iter().rfold(highest, |sum, next| self.ternary(MulAdd, sum, variable, next));
        self.binary(Mul, x, factor)
    }
}
