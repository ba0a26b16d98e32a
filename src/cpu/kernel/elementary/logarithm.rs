//! Logarithms, and `powf`.
//!
//! For x = (1 + f) 2^k and s = f / (2 + f), ln x = k ln 2 + 2s + s³ (⅔ + s² P(s²)).

use std::f64::consts::{LOG2_E, LOG10_E};

use super::exponential::{Power, limit, ln_2};
use super::float::Float;

/// P.
#[inline(always)]
fn series<T: Float>(square: T) -> T {
    square.polynomial(
        &[0.40000153, 0.28547078, 0.23420148],
        &[
            0.4000000000000229,
            0.2857142857008278,
            0.2222222252306224,
            0.18181784081064337,
            0.15386770991432028,
            0.132564892321841,
            0.13199467855679792,
        ],
    )
}

/// f and k.
#[inline(always)]
fn reduce<T: Float>(x: T) -> (T, T) {
    let lift = T::of(60.0);
    let (lifted, is_subnormal) = (x * lift.power_of_two(), x < T::MIN_POSITIVE);
    let (m, k) = (if is_subnormal { lifted } else { x }).split_exponent();
    (m - T::ONE, k - if is_subnormal { lift } else { T::ZERO })
}

/// ln(1 + f). Since 2s = f - sf, the largest term is exact.
#[inline(always)]
fn ln_reduced<T: Float>(f: T) -> T {
    let s = f / (T::TWO + f);
    let square = s * s;
    s.mul_add(square.mul_add(square.mul_add(series(square), T::of(2.0 / 3.0)), -f), f)
}

#[inline(always)]
fn ln_of_parts<T: Float>(f: T, k: T) -> T {
    let (ln_2, ln_2_rest) = ln_2();
    k.mul_add(ln_2, k.mul_add(ln_2_rest, ln_reduced(f)))
}

/// Puts right a logarithm of `x` that assumed it positive and finite.
#[inline(always)]
fn with_special_cases<T: Float>(x: T, logarithm: T) -> T {
    let of_positive = if x < T::INFINITY { logarithm } else { x };
    let of_others = if x == T::ZERO { -T::INFINITY } else { T::NAN };
    if x > T::ZERO { of_positive } else { of_others }
}

#[inline(always)]
pub fn ln<T: Float>(x: T) -> T {
    let (f, k) = reduce(x);
    with_special_cases(x, ln_of_parts(f, k))
}

#[inline(always)]
pub fn log2<T: Float>(x: T) -> T {
    let (f, k) = reduce(x);
    with_special_cases(x, ln_reduced(f).mul_add(T::of(LOG2_E), k))
}

/// From the wide logarithm, so that a power of ten gives its exponent exactly.
#[inline(always)]
pub fn log10<T: Float>(x: T) -> T {
    let (high, low) = wide_ln(x);
    let (factor, factor_rest) = (T::of(LOG10_E), T::either(-1.010305e-8, 1.098319650216765e-17));
    with_special_cases(x, high.mul_add(factor, high.mul_add(factor_rest, low * factor)))
}

#[inline(always)]
pub fn ln_1p<T: Float>(x: T) -> T {
    let sum = T::ONE + x;
    let (m, k) = sum.split_exponent();
    // What the sum lost goes back into f. That is nothing long before 2^-k is subnormal.
    let lost = x - (sum - T::ONE);
    let f = lost.mul_add((-k.at_most(T::of(100.0))).power_of_two(), m - T::ONE);
    with_special_cases(sum, ln_of_parts(f, k).copysign(x))
}

/// ln x in two parts, good to about 10 bits more than the type has, all of which `powf` can magnify.
#[inline(always)]
fn wide_ln<T: Float>(x: T) -> (T, T) {
    let (f, k) = reduce(x);
    let inverse = T::ONE / (T::TWO + f);
    let s = f * inverse;
    let s_rest = s.mul_add(-f, s.mul_add(-T::TWO, f)) * inverse;

    let (square, square_rest) = s.exact_product(s);
    let (cube, cube_rest) = s.exact_product(square);
    let (factor, factor_rest) = T::of(2.0 / 3.0).exact_sum(square * series(square));
    let (tail, rest) = cube.exact_product(factor);
    let rest = cube.mul_add(factor_rest + T::either(-1.9868216e-8, 3.700743415417188e-17), rest);
    let rest = factor.mul_add(s.mul_add(square_rest, cube_rest), rest);
    let slope = square.mul_add(square.mul_add(T::TWO, T::TWO), T::TWO);
    let rest = slope.mul_add(s_rest, rest);

    let (ln_2, ln_2_rest) = ln_2();
    let (whole, whole_rest) = k.exact_product(ln_2);
    let (part, part_rest) = (s + s).exact_sum(tail);
    let (high, low) = whole.exact_sum(part);
    (with_special_cases(x, high), low + (part_rest + rest) + k.mul_add(ln_2_rest, whole_rest))
}

/// With the special cases of C's `pow`.
#[inline(always)]
pub fn powf<T: Float>(x: T, y: T) -> T {
    let (ln, ln_rest) = wide_ln(x.abs());
    let (high, low) = y.exact_product(ln);
    let low = y.mul_add(ln_rest, low);
    let low = if high.abs() < limit() { low } else { T::ZERO };
    let power = Power::of_sum(high.within(limit()), low).value();
    let magnitude = if (y == T::ZERO) | (x.abs() == T::ONE) { T::ONE } else { power };

    let (is_whole, half) = (y.trunc() == y, y * T::HALF);
    let sign = if is_whole & (half.trunc() != half) { x } else { T::ONE };
    let is_complex = !is_whole & (x < T::ZERO) & (x > -T::INFINITY);
    (if is_complex { T::NAN } else { magnitude }).copysign(sign)
}
