//! What each operation on single values may give.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::bounds::{Bounds, Span, in_order, round, ulp};
use super::kind::Kind::{self, F32, F64};
use super::program::Op::{self, *};
use crate::harness::value::Value;

// The C library's, which Rust does not offer.
unsafe extern "C" {
    safe fn erf(x: f64) -> f64;
    safe fn erfc(x: f64) -> f64;
}

/// `from` is the first operand's type, and `to` the result's.
pub fn apply(op: Op, from: Kind, to: Kind, [a, b, c]: [Bounds; 3]) -> Bounds {
    match (op, a) {
        (To(kind), _) => a.convert(kind),
        (Select, Bounds::Integer(1, 1)) => b,
        (Select, Bounds::Integer(0, 0)) => c,
        (Select, _) => b.hull(c),
        (Gt, _) => apply(Lt, from, to, [b, a, c]),
        (Ge, _) => apply(Le, from, to, [b, a, c]),
        (Ne, _) => {
            let (certain, possible) = apply(Eq, from, to, [a, b, c]).integer();
            Bounds::truth(possible == 0, certain == 0)
        }
        (Clamp, Bounds::Real(x)) => {
            Bounds::Real(limit(Minimum, from, limit(Maximum, from, x, b.real()), c.real()))
        }
        (Clamp, _) => apply(Minimum, from, to, [apply(Maximum, from, to, [a, b, c]), c, c]),
        (ToBits | FromBits(_), Bounds::Integer(low, high)) if low == high => {
            Bounds::exact(to.decode(from.encode(Value::Integer(low))))
        }
        (ToBits, Bounds::Real(x)) if x.is_exact() && !x.is_nan() => {
            Bounds::exact(to.decode(from.encode(Value::Real(x.low))))
        }
        (ToBits | FromBits(_), _) => Bounds::any(to),
        (_, Bounds::Integer(..)) => of_integers(op, from, a.integer(), b.integer()),
        (Eq | Lt | Le | IsNan | IsFinite, Bounds::Real(x)) => test(op, x, b.real()),
        (FromParts, _) => Bounds::Complex(a.real(), b.real()),
        (_, Bounds::Real(x)) => Bounds::Real(of_floats(op, from, [x, b.real(), c.real()])),
        (_, Bounds::Complex(..)) => of_complex(op, from.part(), a.parts(), b.parts()),
    }
}

fn of_integers(op: Op, kind: Kind, a: (i128, i128), b: (i128, i128)) -> Bounds {
    let exact = a.0 == a.1 && b.0 == b.1;
    let (x, y, width) = (a.0, b.0, kind.bits() as i128);
    let count = if y < 0 || y > width { width } else { y };
    let result = match op {
        Eq => return Bounds::truth(exact && x == y, a.0 <= b.1 && b.0 <= a.1),
        Lt => return Bounds::truth(a.1 < b.0, a.0 < b.1),
        Le => return Bounds::truth(a.1 <= b.0, a.0 <= b.1),
        Minimum => return Bounds::Integer(a.0.min(b.0), a.1.min(b.1)),
        Maximum => return Bounds::Integer(a.0.max(b.0), a.1.max(b.1)),
        Add if !exact => return Bounds::Integer(a.0 + b.0, a.1 + b.1).convert(kind),
        Sub if !exact => return Bounds::Integer(a.0 - b.1, a.1 - b.0).convert(kind),
        _ if !exact => return Bounds::any(kind),
        Add => x + y,
        Sub => x - y,
        Mul => x.wrapping_mul(y),
        Div => x.checked_div(y).unwrap_or(0),
        Rem => x.checked_rem(y).unwrap_or(0),
        Neg => -x,
        Abs => x.abs(),
        And => x & y,
        Or => x | y,
        Xor => x ^ y,
        Not => !x,
        Shl => x << count,
        Shr => x >> count,
        _ => panic!("{op:?} does not take integers"),
    };
    Bounds::exact(Value::Integer(kind.wrap(result)))
}

fn test(op: Op, x: Span, y: Span) -> Bounds {
    let known = !x.is_any() && !y.is_any();
    let (certain, possible) = match op {
        Eq => (x.low == y.high && x.high == y.low, x.low <= y.high && y.low <= x.high),
        Lt => (x.high < y.low, x.low < y.high),
        Le => (x.high <= y.low, x.low <= y.high),
        IsNan => (x.is_nan(), x.is_nan() || x.is_any()),
        _ => (x.is_finite(), x.low < f64::INFINITY && x.high > f64::NEG_INFINITY),
    };
    Bounds::truth(certain && known, possible)
}

/// Half of a clamp: as `extreme`, but a zero that equals its bound keeps its own sign.
fn limit(extreme: Op, kind: Kind, x: Span, bound: Span) -> Span {
    let either = of_floats(extreme, kind, [x, bound, bound]);
    let is_beyond = if extreme == Maximum { test(Lt, x, bound) } else { test(Lt, bound, x) };
    match is_beyond.integer() {
        _ if either.is_nan() || either.is_any() => either,
        (1, 1) => bound,
        (0, 0) => x,
        _ if either.meets_zero() => either.hull(Span::between(-0.0, 0.0)),
        _ => either,
    }
}

/// Whether a product may be 0 × ∞, though none of its corners is.
fn hides_nan(x: Span, y: Span) -> bool {
    let hides = |x: Span, y: Span| !x.is_exact() && x.meets_zero() && !y.is_finite();
    hides(x, y) || hides(y, x)
}

/// An f32 operation that is done in f64 and rounded again is still correctly rounded, but for `mul_add`.
pub fn of_floats(op: Op, kind: Kind, [x, y, z]: [Span; 3]) -> Span {
    match op {
        Powf | CopySign => {}
        _ if x.is_nan() || y.is_nan() || z.is_nan() => return Span::NAN,
        _ => {}
    }
    match op {
        Add => x.corners(y, |x, y| round(kind, x + y)),
        Sub => x.corners(y, |x, y| round(kind, x - y)),
        Mul | MulAdd if hides_nan(x, y) => Span::ANY,
        Mul => x.corners(y, |x, y| round(kind, x * y)),
        MulAdd if z.is_any() => Span::ANY,
        MulAdd => {
            let fused = |x: f64, y: f64, z: f64| match kind {
                F32 => (x as f32).mul_add(y as f32, z as f32) as f64,
                _ => x.mul_add(y, z),
            };
            x.corners(y, |x, y| fused(x, y, z.low)).hull(x.corners(y, |x, y| fused(x, y, z.high)))
        }
        Div if y.meets_zero() && !(y.is_exact() && (x.is_exact() || !x.meets_zero())) => Span::ANY,
        Div => x.corners(y, |x, y| round(kind, x / y)),
        Recip => of_floats(Div, kind, [Span::exact(1.0), x, x]),
        Sqrt => x.map(|x| round(kind, x.sqrt())),
        Neg => x.map(|x| -x),
        Abs => x.abs(),
        Minimum => x.corners(y, |x, y| if in_order(x, y) { x } else { y }),
        Maximum => x.corners(y, |x, y| if in_order(x, y) { y } else { x }),
        Floor => x.map(f64::floor),
        Ceil => x.map(f64::ceil),
        Trunc => x.map(f64::trunc),
        Round => x.map(f64::round_ties_even),
        // The sign of a NaN is free.
        CopySign if y.is_nan() || y.is_any() => x.hull(x.map(|x| -x)),
        CopySign => x.abs().corners(y, f64::copysign),
        // 1 to the power of NaN is 1, and any other base gives NaN.
        Powf if y.is_nan() && !x.is_exact() && x.low <= 1.0 && 1.0 <= x.high => Span::ANY,
        Powf if x.low > 0.0 || (x.is_exact() && y.is_exact()) => {
            x.corners(y, f64::powf).within_ulps(kind, 16.0)
        }
        Powf => Span::ANY,
        _ => elementary(op, kind, x),
    }
}

fn elementary(op: Op, kind: Kind, x: Span) -> Span {
    fn sigmoid(x: f64) -> f64 {
        x.min(0.0).exp() / (1.0 + (-x.abs()).exp())
    }
    let monotonic = |f: fn(f64) -> f64, ulps| x.map(f).within_ulps(kind, ulps);
    // No slope of these reaches 1.2.
    let gentle = |f: fn(f64) -> f64, ulps| {
        let spread = 1.2 * (x.high - x.low);
        match x.is_finite() {
            true => Span::exact(f(x.low)).widen(F64, |_| spread).within_ulps(kind, ulps),
            false => Span::ANY,
        }
    };
    // An activation's tail magnifies the rounding of its exponent's argument, and may pass through a subnormal.
    let tail = |power: i32| 16.0 + 2.0 * (-x.low).clamp(0.0, 800.0).powi(power);
    match op {
        Rsqrt if !x.is_exact() && x.meets_zero() => Span::ANY,
        Rsqrt => monotonic(|x| 1.0 / x.sqrt(), 2.0),
        Exp => monotonic(f64::exp, 3.0),
        Exp2 => monotonic(f64::exp2, 3.0),
        ExpM1 => monotonic(f64::exp_m1, 3.0),
        Ln => monotonic(f64::ln, 3.0),
        Log2 => monotonic(f64::log2, 3.0),
        Ln1p => monotonic(f64::ln_1p, 3.0),
        Tanh => monotonic(f64::tanh, 5.0),
        Erf => monotonic(|x| erf(x), 16.0),
        Sigmoid => monotonic(sigmoid, tail(1)),
        Sin | Cos if x.is_exact() && !x.is_finite() => Span::NAN,
        Sin => gentle(f64::sin, 4.0),
        Cos => gentle(f64::cos, 4.0),
        Silu => gentle(|x| x * sigmoid(x), tail(1)),
        Gelu => gentle(|x| x / 2.0 * erfc(-x * FRAC_1_SQRT_2), tail(2)),
        GeluTanh => {
            gentle(|x| x * sigmoid(2.0 * FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)), tail(3))
        }
        _ => panic!("{op:?} does not take floats"),
    }
}

fn of_complex(op: Op, part: Kind, (a, b): (Span, Span), (c, d): (Span, Span)) -> Bounds {
    let real = |op, x, y| of_floats(op, part, [x, y, y]);
    let size = |x: Span, y: Span| x.magnitude().hypot(y.magnitude());
    // The rules do not say which products are fused, or how a quotient is scaled.
    let tame = |x, y| (1e-12..1e12).contains(&size(x, y)) || size(x, y) == 0.0;
    let near = |x: Span, size: f64| x.widen(part, |_| 4.0 * ulp(part, size));
    let dot = |op, [a, b, c, d]: [Span; 4]| real(op, real(Mul, a, b), real(Mul, c, d));
    let norm_sqr = |x: Span, y: Span| dot(Add, [x.abs(), x.abs(), y.abs(), y.abs()]);
    match op {
        Add | Sub => Bounds::Complex(real(op, a, c), real(op, b, d)),
        Neg => Bounds::Complex(real(Neg, a, a), real(Neg, b, b)),
        Conj => Bounds::Complex(a, real(Neg, b, b)),
        Scale => Bounds::Complex(real(Mul, a, c), real(Mul, b, c)),
        Re => Bounds::Real(a),
        Im => Bounds::Real(b),
        Eq => apply(And, Kind::Bool, Kind::Bool, [test(Eq, a, c), test(Eq, b, d), test(Eq, b, d)]),
        Abs => Bounds::Real(a.abs().corners(b.abs(), f64::hypot).within_ulps(part, 2.0)),
        NormSqr => Bounds::Real(norm_sqr(a, b).within_ulps(part, 2.0)),
        Mul if tame(a, b) && tame(c, d) => {
            let size = size(a, b) * size(c, d);
            Bounds::Complex(near(dot(Sub, [a, c, b, d]), size), near(dot(Add, [a, d, b, c]), size))
        }
        Div if tame(a, b) && tame(c, d) && norm_sqr(c, d).low > 0.0 => {
            let divisor = norm_sqr(c, d);
            let quotient = |x| near(real(Div, x, divisor), 2.0 * size(a, b) / divisor.low.sqrt());
            Bounds::Complex(quotient(dot(Add, [a, c, b, d])), quotient(dot(Sub, [b, c, a, d])))
        }
        Mul | Div => Bounds::Complex(Span::ANY, Span::ANY),
        _ => panic!("{op:?} does not take complex numbers"),
    }
}
