//! Activations, and `erf`, which shares the normal distribution's tail with `gelu`.
//!
//! An error in an exponent is that relative error in the result, so exponents are kept in two parts.

use std::f64::consts::SQRT_2;

use super::exponential::{Power, limit};
use super::float::Float;

#[inline(always)]
pub fn sigmoid<T: Float>(x: T) -> T {
    let decay = Power::of(-x.abs().at_most(limit())).value();
    (if x < T::ZERO { decay } else { T::ONE }) / (T::ONE + decay)
}

/// x sigmoid(u), where u has the sign of x, `decay` is e^-|u|, and `a` is |x| made finite.
#[inline(always)]
fn times_sigmoid<T: Float>(x: T, a: T, decay: Power<T>) -> T {
    let tail = -decay.times(a);
    (if x < T::ZERO { tail } else { x }) / (T::ONE + decay.value())
}

#[inline(always)]
pub fn silu<T: Float>(x: T) -> T {
    let a = x.abs().at_most(limit());
    times_sigmoid(x, a, Power::of(-a))
}

/// √(8/π) (x + 0.044715 x³) is rate x (x² + shift).
#[inline(always)]
pub fn gelu_tanh<T: Float>(x: T) -> T {
    let rate = T::of(0.07135481627260025);
    let rate_rest = T::either(2.3988325e-9, -6.175149918155315e-19);
    // The shift ends in zeros, so that taking the sum from it is exact.
    let shift = T::either(22.363861, 22.363860002253205);
    let shift_rest = T::either(-1.081748e-6, -1.6818583898065502e-11);

    let a = x.abs().at_most(T::either(11.0, 22.0));
    let sum = a.mul_add(a, shift);
    let (cubic, cubic_rest) = a.exact_product(sum);
    let cubic_rest = a.mul_add(a.mul_add(a, shift - sum) + shift_rest, cubic_rest);
    let (high, low) = cubic.exact_product(rate);
    let low = cubic.mul_add(rate_rest, cubic_rest.mul_add(rate, low));
    times_sigmoid(x, a, Power::of_sum(-high, -low))
}

/// `factor` times the chance that a standard normal variable exceeds `a`, which is from 0 to
/// [`tail_limit`].
#[inline(always)]
fn normal_tail<T: Float>(a: T, factor: T) -> T {
    let pole = T::either(3.75, 5.0);
    let inverse = T::ONE / (a + pole);
    let ratio = (a * inverse).mul_add(T::TWO, -T::ONE).polynomial(
        &[
            0.7502941,
            -0.5881883,
            0.35293928,
            -0.15152088,
            0.037494276,
            0.0012014213,
            -0.00417151,
            0.0005062364,
            0.00044238512,
        ],
        &[
            0.769193049750063,
            -0.6653825028900566,
            0.49530561596997513,
            -0.3135331566713135,
            0.16502036617041965,
            -0.06911863870600847,
            0.020795066799409023,
            -0.002993376775070611,
            -0.0007978693948428009,
            0.0005448991023353735,
            -5.937574350018025e-5,
            -4.976299993299124e-5,
            1.66812443984389e-5,
            3.981479522486707e-6,
            -2.7692525705578656e-6,
            -3.377568201446999e-7,
            4.329298940199194e-7,
            4.367019934354297e-8,
            -6.549016756754984e-8,
            -1.0276539411248102e-8,
            7.2336318267455415e-9,
            2.0403944648882547e-9,
        ],
    );
    let (high, low) = a.exact_product(-T::HALF * a);
    Power::of_sum(high, low).times(ratio * inverse * factor)
}

/// From here on, x times the tail rounds to 0.
#[inline(always)]
fn tail_limit<T: Float>() -> T {
    T::either(14.5, 39.0)
}

#[inline(always)]
pub fn gelu<T: Float>(x: T) -> T {
    let a = x.abs().at_most(tail_limit());
    ((if x < T::ZERO { T::ZERO } else { x }) - normal_tail(a, a)).copysign(x)
}

#[inline(always)]
#[allow(clippy::approx_constant, reason = "fitted with the other coefficients")]
pub fn erf<T: Float>(x: T) -> T {
    let near = x
        * (x * x).polynomial(
            &[
                1.1283791,
                -0.37612465,
                0.11282327,
                -0.026811404,
                0.0051185936,
                -0.0007458386,
                6.171297e-5,
            ],
            &[
                1.1283791670955126,
                -0.3761263890318346,
                0.11283791670942667,
                -0.026866170642932893,
                0.0052239776049469245,
                -0.0008548325882234805,
                0.00012055292359564101,
                -1.4924691638904182e-5,
                1.6446902627627573e-6,
                -1.6204719452524535e-7,
                1.3704646862551071e-8,
                -7.768521540446827e-10,
            ],
        );
    // Past 9 the tail is lost in the difference.
    let far = T::ONE - normal_tail((x.abs() * T::of(SQRT_2)).at_most(T::of(9.0)), T::TWO);
    (if x.abs() < T::ONE { near } else { far }).copysign(x)
}
