//! The elementary functions and activations.
//!
//! The C library's `f64` functions give the special cases, and judge `f32`. Series judge `f64`.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use tilex::{Device, Float};

use super::case::{Cases, Model, Outcome};
use super::inputs::Operands;
use super::series::{self, LN_2};
use super::truth::Truth;
use super::wide::{Wide, wide};
use crate::harness::value::{Item, Type, Value as Number};

unsafe extern "C" {
    safe fn erf(x: f64) -> f64;
    safe fn erfc(x: f64) -> f64;
}

impl<D: Device, T: Item<Widened = W>, W: Float + Outcome> Cases<'_, D, T> {
    pub fn elementary(&mut self) {
        macro_rules! functions {
            ($($name:ident, $limit:literal, $rough:expr, $precise:expr;)*) => {$(
                let model = unary(T::TYPE, $rough, $precise);
                self.add(stringify!($name), $limit, |[x, ..]| x.$name(), model);
            )*};
        }
        functions! {
            rsqrt,     2.0,  |x| x.sqrt().recip(), |x| x.sqrt().recip();
            exp,       3.0,  f64::exp,    series::exp;
            exp2,      3.0,  f64::exp2,   |x| series::exp(x * *LN_2);
            exp_m1,    3.0,  f64::exp_m1, series::exp_m1;
            ln,        3.0,  f64::ln,     series::ln;
            log2,      3.0,  f64::log2,   |x| series::ln(x) / *LN_2;
            log10,     3.0,  f64::log10,  |x| series::ln(x) / series::ln(wide(10.0));
            ln_1p,     3.0,  f64::ln_1p,  series::ln_1p;
            sin,       4.0,  f64::sin,    series::sin;
            cos,       4.0,  f64::cos,    series::cos;
            tan,       5.0,  f64::tan,    |x| series::sin(x) / series::cos(x);
            asin,      4.0,  f64::asin,   |x| series::atan2(x, series::other_leg(x));
            acos,      4.0,  f64::acos,   |x| series::atan2(series::other_leg(x), x);
            atan,      5.0,  f64::atan,   |x| series::atan2(x, wide(1.0));
            sinh,      4.0,  f64::sinh,   series::sinh;
            cosh,      4.0,  f64::cosh,   series::cosh;
            tanh,      5.0,  f64::tanh,   series::tanh;
            erf,       16.0, |x| erf(x),  series::erf;
            sigmoid,   16.0, sigmoid,     series::sigmoid;
            softplus,  16.0, softplus,    series::softplus;
            silu,      16.0, |x| gated(x, sigmoid(x)), |x| x * series::sigmoid(x);
            gelu,      16.0, |x| gated(x, erfc(-x / SQRT_2) / 2.0), series::gelu;
            gelu_tanh, 16.0, gelu_tanh,   series::gelu_tanh;
        }
        self.add("powf", 16.0, |[x, y, _]| x.powf(y), power(T::TYPE));
        self.add("atan2", 6.0, |[y, x, _]| y.atan2(x), binary(T::TYPE, f64::atan2, series::atan2));
        let model = binary(T::TYPE, f64::hypot, |x, y| (x * x + y * y).sqrt());
        self.add("hypot", 2.0, |[x, y, _]| x.hypot(y), model);
        // The last is odd, and is not an f32.
        macro_rules! powers {
            ($($exponent:literal),*) => {$(
                let model = whole_power(T::TYPE, $exponent);
                self.add(concat!("powi ", $exponent), 16.0, |[x, ..]| x.powi($exponent), model);
            )*};
        }
        powers!(-3, -1, 0, 7, 16_777_217);
    }
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn softplus(x: f64) -> f64 {
    if x > 700.0 { x } else { x.exp().ln_1p() }
}

/// The limit at -∞ is -0.
fn gated(x: f64, gate: f64) -> f64 {
    if gate == 0.0 { -0.0 } else { x * gate }
}

fn gelu_tanh(x: f64) -> f64 {
    gated(x, sigmoid(2.0 * FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)))
}

fn truth(of: Type, operands: &[f64], rough: f64, precise: impl Fn() -> Wide) -> Truth {
    if !rough.is_finite() || operands.iter().any(|x| *x == 0.0 || !x.is_finite()) {
        return Truth::Exact(Number::Real(rough));
    }
    let value = if of == Type::F64 { precise() } else { wide(rough) };
    if value.is_zero() { Truth::Exact(Number::Real(rough)) } else { Truth::Near(value) }
}

fn unary(of: Type, rough: fn(f64) -> f64, precise: fn(Wide) -> Wide) -> Model {
    let model = move |[x, ..]: [Number; 3]| {
        let x = x.parts().0;
        truth(of, &[x], rough(x), || precise(wide(x)))
    };
    Model::Elementwise(Operands::Dense, Box::new(model))
}

/// The C library makes an exception of signalling NaNs.
fn quiet(x: Number) -> f64 {
    if x.is_nan() { f64::NAN } else { x.parts().0 }
}

fn binary(of: Type, rough: fn(f64, f64) -> f64, precise: fn(Wide, Wide) -> Wide) -> Model {
    let model = move |[x, y, _]: [Number; 3]| {
        let [x, y] = [x, y].map(quiet);
        truth(of, &[x, y], rough(x, y), || precise(wide(x), wide(y)))
    };
    Model::Elementwise(Operands::Assorted(2), Box::new(model))
}

fn true_power(of: Type, x: f64, y: f64) -> Truth {
    let rough = x.powf(y);
    if x.abs() == 1.0 {
        return Truth::Exact(Number::Real(rough));
    }
    truth(of, &[x, y], rough, || {
        wide(1_f64.copysign(rough)) * series::exp(wide(y) * series::ln(wide(x.abs())))
    })
}

fn power(of: Type) -> Model {
    let model = move |[x, y, _]: [Number; 3]| true_power(of, quiet(x), quiet(y));
    Model::Elementwise(Operands::Power, Box::new(model))
}

fn whole_power(of: Type, exponent: i32) -> Model {
    let model = move |[x, ..]: [Number; 3]| true_power(of, quiet(x), exponent.into());
    Model::Elementwise(Operands::Dense, Box::new(model))
}
