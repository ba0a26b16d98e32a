//! Powers of e and of 2, and the hyperbolic functions.

use std::f64::consts::{LN_2, LOG2_E};

use super::float::Float;

/// ln 2, and what its rounding lost.
#[inline(always)]
pub fn ln_2<T: Float>() -> (T, T) {
    (T::of(LN_2), T::either(-1.9046542e-9, 2.3190468138462996e-17))
}

/// Past this magnitude, e^x and x e^x are infinite or round to 0.
#[inline(always)]
pub fn limit<T: Float>() -> T {
    T::either(110.0, 760.0)
}

/// (1 + `excess`) 2^`exponent`, which may be outside the type's range.
#[derive(Clone, Copy)]
pub struct Power<T> {
    excess: T,
    exponent: T,
}

impl<T: Float> Power<T> {
    /// e^(high + low), where `high` is not far past the [`limit`], and `low` is a rounding error.
    #[inline(always)]
    pub fn of_sum(high: T, low: T) -> Self {
        let (ln_2, ln_2_rest) = ln_2::<T>();
        let exponent = high.round_product(T::of(LOG2_E));
        Self::reduced(exponent.mul_add(-ln_2_rest, exponent.mul_add(-ln_2, high)) + low, exponent)
    }

    #[inline(always)]
    pub fn of(x: T) -> Self {
        // The compiler drops the addition of this zero only.
        Self::of_sum(x, -T::ZERO)
    }

    /// e^r 2^exponent, for |r| up to ½ ln 2.
    #[inline(always)]
    fn reduced(r: T, exponent: T) -> Self {
        let series = r.polynomial(
            &[0.49999997, 0.16666539, 0.04166749, 0.008367147, 0.0013866542],
            &[
                0.5,
                0.16666666666666677,
                0.041666666666666595,
                0.00833333333332119,
                0.0013888888888932,
                0.00019841269887687713,
                2.480158722170449e-5,
                2.7557242265967438e-6,
                2.7557365121148717e-7,
                2.510982535878784e-8,
                2.0886264279133307e-9,
            ],
        );
        Power { excess: (r * r).mul_add(series, r), exponent }
    }

    #[inline(always)]
    pub fn value(self) -> T {
        (T::ONE + self.excess).scale(self.exponent)
    }

    /// The product is accurate even where the power alone is subnormal.
    #[inline(always)]
    pub fn times(self, factor: T) -> T {
        factor.mul_add(self.excess, factor).scale(self.exponent)
    }
}

/// 0 for an `x` below `-limit`, such as a mask's -∞, and else 1. A product that underflows is far slower than one of 0.
#[inline(always)]
fn kept_share<T: Float>(x: T, limit: T) -> T {
    if x < -limit { T::ZERO } else { T::ONE }
}

#[inline(always)]
pub fn exp<T: Float>(x: T) -> T {
    Power::of(x.within(limit())).times(kept_share(x, limit()))
}

#[inline(always)]
pub fn exp2<T: Float>(x: T) -> T {
    let limit = limit::<T>() * T::of(LOG2_E);
    let (x, share) = (x.within(limit), kept_share(x, limit));
    let exponent = x.round_product(T::ONE);
    Power::reduced((x - exponent) * T::of(LN_2), exponent).times(share)
}

#[inline(always)]
pub fn exp_m1<T: Float>(x: T) -> T {
    // These bounds keep half the power of two normal. The whole may overflow before the result does.
    let raised = if x < T::of(-40.0) { T::of(-40.0) } else { x };
    let Power { excess, exponent } = Power::of(raised.at_most(T::either(89.0, 710.0)));
    let half = (exponent - T::ONE).power_of_two();
    let far = half.mul_add(excess, half - T::HALF) * T::TWO;
    (if exponent == T::ZERO { excess } else { far }).copysign(x)
}

/// e^a / 2, which is finite a little longer than e^a is.
#[inline(always)]
fn half_exp<T: Float>(a: T) -> T {
    let Power { excess, exponent } = Power::of(a.at_most(limit()));
    Power { excess, exponent: exponent - T::ONE }.value()
}

#[inline(always)]
pub fn sinh<T: Float>(x: T) -> T {
    // Past this, e^-a is lost in the difference.
    let (a, far) = (x.abs(), T::of(20.0));
    let less_one = exp_m1(a.at_most(far));
    let near = T::HALF * (less_one + less_one / (less_one + T::ONE));
    (if a < far { near } else { half_exp(a) }).copysign(x)
}

#[inline(always)]
pub fn cosh<T: Float>(x: T) -> T {
    let half = half_exp(x.abs());
    half + T::of(0.25) / half
}

#[inline(always)]
pub fn tanh<T: Float>(x: T) -> T {
    let Power { excess, exponent } = Power::of(x.abs().at_most(T::of(20.0)) * T::TWO);
    let power = exponent.power_of_two();
    let less_one = power.mul_add(excess, power - T::ONE);
    (less_one / (less_one + T::TWO)).copysign(x)
}
