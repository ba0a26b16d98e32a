//! Arcsines, arccosines and arctangents. Each is the angle of a point: whole eighths of a turn, and a small rest.

use std::f64::consts::FRAC_PI_4;

use super::float::Float;
use super::trigonometric::FRAC_PI_2_REST;

/// The arctangent, for |t| up to ½.
#[inline(always)]
fn small_angle<T: Float>(t: T) -> T {
    let square = t * t;
    let series = square.polynomial(
        &[-0.33333233, 0.19994184, -0.14174557, 0.10158028, -0.051295333],
        &[
            -0.3333333333333298,
            0.1999999999990312,
            -0.14285714276387118,
            0.11111110659692244,
            -0.09090896246090362,
            0.07692073932544471,
            -0.06663810807870778,
            0.058583001217474485,
            -0.05122010800042389,
            0.04186517486144381,
            -0.027435148448848874,
            0.010116979003208966,
        ],
    );
    (t * square).mul_add(series, t)
}

/// With the special cases of C's `atan2`.
#[inline(always)]
pub fn atan2<T: Float>(y: T, x: T) -> T {
    let (rise, run) = (y.abs(), x.abs());
    let (is_steep, is_corner) = (rise > run, (rise == T::INFINITY) & (run == T::INFINITY));
    let (small, large) = (if is_steep { run } else { rise }, if is_steep { rise } else { run });
    let small = if is_corner { T::ONE } else { small };
    let large = if is_corner | (large == T::ZERO) { T::ONE } else { large };

    // Near the diagonal the rest is measured from there. The difference is exact, and the scale keeps the sum finite.
    let (is_diagonal, scale) =
        (small + small > large, if large > T::ONE { T::HALF } else { T::ONE });
    let rest = small_angle(
        (if is_diagonal { (small - large) * scale } else { small })
            / if is_diagonal { small.mul_add(scale, large * scale) } else { large },
    );
    let eighths = if is_diagonal { T::ONE } else { T::ZERO };
    let eighths = if is_steep { T::TWO - eighths } else { eighths };
    let is_left = T::ONE.copysign(x) < T::ZERO;
    let eighths = if is_left { T::of(4.0) - eighths } else { eighths };
    let rest = if is_steep ^ is_left { -rest } else { rest };
    let eighth_rest = T::HALF * T::either(-4.371139e-8, FRAC_PI_2_REST);
    eighths.mul_add(T::of(FRAC_PI_4), eighths.mul_add(eighth_rest, rest)).copysign(y)
}

#[inline(always)]
pub fn atan<T: Float>(x: T) -> T {
    atan2(x, T::ONE)
}

/// The other coordinate of a point on the unit circle.
#[inline(always)]
fn other_leg<T: Float>(x: T) -> T {
    x.mul_add(-x, T::ONE).sqrt()
}

#[inline(always)]
pub fn asin<T: Float>(x: T) -> T {
    atan2(x, other_leg(x))
}

#[inline(always)]
pub fn acos<T: Float>(x: T) -> T {
    atan2(other_leg(x), x)
}
