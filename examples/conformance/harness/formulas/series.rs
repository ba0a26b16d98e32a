//! Elementary functions of [`Wide`] numbers, from their textbook series. Each is good to 70 bits or more.

use std::sync::LazyLock;

use super::quarter_turns::{self, HALF_PI};
use super::wide::{Wide, wide};

pub static LN_2: LazyLock<Wide> = LazyLock::new(|| twice_atanh(wide(3.0).recip()));

/// Sums terms until they vanish. Term n, counted from 0, is the one before it times `ratio(n)`.
fn series(first: Wide, ratio: impl Fn(f64) -> Wide) -> Wide {
    let (mut sum, mut term, mut n) = (first, first, 0.0);
    while !term.is_zero() && term.binade() > sum.binade() - 105 {
        n += 1.0;
        term = term * ratio(n);
        sum = sum + term;
    }
    sum
}

/// Arguments beyond ±5,000 count as that, which no `f64` can tell.
pub fn exp(x: Wide) -> Wide {
    let x = if x.to_f64().abs() > 5e3 { wide(5e3_f64.copysign(x.to_f64())) } else { x };
    let doublings = (x.to_f64() / LN_2.to_f64()).round();
    let rest = x - wide(doublings) * *LN_2;
    series(wide(1.0), |n| rest / wide(n)).scale(doublings as i32)
}

pub fn exp_m1(x: Wide) -> Wide {
    if x.binade() < -2 { series(x, |n| x / wide(n + 1.0)) } else { exp(x) - wide(1.0) }
}

fn twice_atanh(x: Wide) -> Wide {
    series(x.scale(1), |n| x * x * wide(2.0 * n - 1.0) / wide(2.0 * n + 1.0))
}

pub fn ln(x: Wide) -> Wide {
    let doublings = (x * wide(1.5)).binade();
    let rest = x.scale(-doublings);
    wide(doublings.into()) * *LN_2 + twice_atanh((rest - wide(1.0)) / (rest + wide(1.0)))
}

pub fn ln_1p(x: Wide) -> Wide {
    if x.binade() < -2 { twice_atanh(x / (x + wide(2.0))) } else { ln(x + wide(1.0)) }
}

pub fn sin(x: Wide) -> Wide {
    sin_after(x, if x.is_negative() { 2 } else { 0 })
}

pub fn cos(x: Wide) -> Wide {
    sin_after(x, 1)
}

/// The sine of `|x|`, which is an `f64`, plus some quarter turns.
fn sin_after(x: Wide, quarters: u32) -> Wide {
    let (whole, rest) = quarter_turns::split(x.abs().to_f64());
    let quarters = whole + quarters;
    let (first, odd) = if quarters.is_multiple_of(2) { (rest, 1.0) } else { (wide(1.0), 0.0) };
    let value = series(first, |n| -rest * rest / wide((2.0 * n + odd) * (2.0 * n + odd - 1.0)));
    if quarters % 4 < 2 { value } else { -value }
}

/// The angle of a point that is not the origin.
pub fn atan2(y: Wide, x: Wide) -> Wide {
    if x.is_negative() {
        let half_turn = if y.is_negative() { -HALF_PI.scale(1) } else { HALF_PI.scale(1) };
        return half_turn - atan2(y, -x);
    }
    // Each step halves the angle.
    let t = y / (0..3).fold(x, |x, _| x + (x * x + y * y).sqrt());
    series(t.scale(3), |n| -t * t * wide(2.0 * n - 1.0) / wide(2.0 * n + 1.0))
}

/// The other coordinate of a point on the unit circle.
pub fn other_leg(x: Wide) -> Wide {
    let square = (wide(1.0) - x) * (wide(1.0) + x);
    if square.is_zero() { square } else { square.sqrt() }
}

pub fn sinh(x: Wide) -> Wide {
    (exp_m1(x) - exp_m1(-x)).scale(-1)
}

pub fn cosh(x: Wide) -> Wide {
    (exp(x) + exp(-x)).scale(-1)
}

pub fn softplus(x: Wide) -> Wide {
    if x.is_negative() { ln_1p(exp(x)) } else { x + ln_1p(exp(-x)) }
}

pub fn tanh(x: Wide) -> Wide {
    let less_one = exp_m1(x.scale(1));
    less_one / (less_one + wide(2.0))
}

/// e^(-x²) / √π.
fn bell(x: Wide) -> Wide {
    exp(-x * x) / HALF_PI.scale(1).sqrt()
}

pub fn erf(x: Wide) -> Wide {
    match (x.binade() < 2, x.is_negative()) {
        (true, _) => bell(x) * series(x.scale(1), |n| x * x / wide(n + 0.5)),
        (false, true) => -erf(-x),
        (false, false) => wide(1.0) - erfc(x),
    }
}

pub fn erfc(x: Wide) -> Wide {
    if x.binade() < 2 || x.is_negative() {
        return wide(1.0) - erf(x);
    }
    // Laplace's continued fraction.
    bell(x) / (1..50).rev().fold(x, |deeper, n| x + wide(n.into()).scale(-1) / deeper)
}

pub fn sigmoid(x: Wide) -> Wide {
    (wide(1.0) + exp(-x)).recip()
}

pub fn gelu(x: Wide) -> Wide {
    x.scale(-1) * erfc(-x / wide(2.0).sqrt())
}

pub fn gelu_tanh(x: Wide) -> Wide {
    let cubic = x + x * x * x * wide(44_715.0) / wide(1e6);
    x * sigmoid(cubic.scale(1) / HALF_PI.sqrt())
}
