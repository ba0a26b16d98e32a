//! All the values that the rules allow a step to have. Where they fix the bits, that is one value.

use std::fmt;

use super::kind::Kind;
use crate::harness::value::Value;

/// The floats from `low` to `high`, where -0 is less than +0. Both are NaN if the value must be.
#[derive(Clone, Copy)]
pub struct Span {
    pub low: f64,
    pub high: f64,
}

/// A bool is 0 or 1.
#[derive(Clone, Copy)]
pub enum Bounds {
    Integer(i128, i128),
    Real(Span),
    Complex(Span, Span),
}

/// Whether `a` comes no later than `b`. Neither is NaN.
pub fn in_order(a: f64, b: f64) -> bool {
    a < b || (a == b && (a.is_sign_negative() || b.is_sign_positive()))
}

/// Rounds to f32 or f64.
pub fn round(kind: Kind, x: f64) -> f64 {
    if matches!(kind, Kind::F32) { x as f32 as f64 } else { x }
}

/// No less than the spacing of f32 or f64 at `x`.
pub fn ulp(kind: Kind, x: f64) -> f64 {
    match kind {
        Kind::F32 => x.abs() * f32::EPSILON as f64 + f32::from_bits(1) as f64,
        _ => x.abs() * f64::EPSILON + f64::from_bits(1),
    }
}

impl Span {
    /// Nothing is known: it may be NaN too.
    pub const ANY: Span = Span { low: f64::NEG_INFINITY, high: f64::INFINITY };
    pub const NAN: Span = Span::exact(f64::NAN);

    pub const fn exact(x: f64) -> Span {
        Span { low: x, high: x }
    }

    pub fn between(a: f64, b: f64) -> Span {
        Span::exact(a).hull(Span::exact(b))
    }

    pub fn is_exact(self) -> bool {
        self.low.to_bits() == self.high.to_bits()
    }

    pub fn is_nan(self) -> bool {
        self.low.is_nan()
    }

    pub fn is_any(self) -> bool {
        self.low == f64::NEG_INFINITY && self.high == f64::INFINITY
    }

    pub fn is_finite(self) -> bool {
        self.low > f64::NEG_INFINITY && self.high < f64::INFINITY
    }

    pub fn meets_zero(self) -> bool {
        self.low <= 0.0 && self.high >= 0.0
    }

    pub fn magnitude(self) -> f64 {
        if -self.low > self.high { -self.low } else { self.high }
    }

    pub fn holds(self, x: f64) -> bool {
        match x.is_nan() {
            true => self.is_nan() || self.is_any(),
            false => in_order(self.low, x) && in_order(x, self.high),
        }
    }

    pub fn hull(self, other: Span) -> Span {
        match (self.is_nan(), other.is_nan()) {
            (true, true) => Span::NAN,
            (true, false) | (false, true) => Span::ANY,
            (false, false) => Span {
                low: if in_order(self.low, other.low) { self.low } else { other.low },
                high: if in_order(self.high, other.high) { other.high } else { self.high },
            },
        }
    }

    /// Through a function that only rises or only falls.
    pub fn map(self, f: impl Fn(f64) -> f64) -> Span {
        match self {
            _ if self.is_exact() => Span::exact(f(self.low)),
            _ if self.is_any() => Span::ANY,
            _ => Span::between(f(self.low), f(self.high)),
        }
    }

    /// Through a function whose extremes are at the corners.
    pub fn corners(self, other: Span, f: impl Fn(f64, f64) -> f64) -> Span {
        match self {
            _ if self.is_exact() => other.map(|y| f(self.low, y)),
            _ if self.is_any() => Span::ANY,
            _ => other.map(|y| f(self.low, y)).hull(other.map(|y| f(self.high, y))),
        }
    }

    pub fn abs(self) -> Span {
        let ends = self.map(f64::abs);
        if self.meets_zero() { ends.hull(Span::exact(0.0)) } else { ends }
    }

    /// Moves each finite end out by its `error`, and rounds it.
    pub fn widen(self, kind: Kind, error: impl Fn(f64) -> f64) -> Span {
        let moved = |x: f64, sign: f64| if x.is_finite() { x + sign * error(x) } else { x };
        Span { low: round(kind, moved(self.low, -1.0)), high: round(kind, moved(self.high, 1.0)) }
    }

    /// Allows an error of so many ULP, and two more for that of a reference in f64.
    pub fn within_ulps(self, kind: Kind, ulps: f64) -> Span {
        self.widen(kind, |x| ulps * ulp(kind, x) + 2.0 * ulp(Kind::F64, x))
    }
}

impl Bounds {
    pub fn exact(value: Value) -> Bounds {
        match value {
            Value::Integer(n) => Bounds::Integer(n, n),
            Value::Real(x) => Bounds::Real(Span::exact(x)),
            Value::Complex(re, im) => Bounds::Complex(Span::exact(re), Span::exact(im)),
        }
    }

    pub fn any(kind: Kind) -> Bounds {
        match kind {
            _ if kind.is_complex() => Bounds::Complex(Span::ANY, Span::ANY),
            _ if kind.is_float() => Bounds::Real(Span::ANY),
            _ => Bounds::Integer(kind.range().0, kind.range().1),
        }
    }

    pub fn truth(certain: bool, possible: bool) -> Bounds {
        Bounds::Integer(certain as i128, possible as i128)
    }

    pub fn real(self) -> Span {
        let Bounds::Real(span) = self else { panic!("{self} is no float") };
        span
    }

    pub fn integer(self) -> (i128, i128) {
        let Bounds::Integer(low, high) = self else { panic!("{self} is no integer") };
        (low, high)
    }

    pub fn parts(self) -> (Span, Span) {
        match self {
            Bounds::Complex(re, im) => (re, im),
            real => (real.real(), Span::exact(0.0)),
        }
    }

    pub fn is_exact(self) -> bool {
        match self {
            Bounds::Integer(low, high) => low == high,
            Bounds::Real(span) => span.is_exact(),
            Bounds::Complex(re, im) => re.is_exact() && im.is_exact(),
        }
    }

    pub fn holds(self, value: Value) -> bool {
        match (self, value) {
            (Bounds::Integer(low, high), Value::Integer(n)) => low <= n && n <= high,
            (Bounds::Real(span), Value::Real(x)) => span.holds(x),
            (Bounds::Complex(re, im), Value::Complex(x, y)) => re.holds(x) && im.holds(y),
            _ => panic!("{value:?} and {self} differ in type"),
        }
    }

    pub fn hull(self, other: Bounds) -> Bounds {
        match self {
            Bounds::Integer(low, high) => {
                Bounds::Integer(low.min(other.integer().0), high.max(other.integer().1))
            }
            Bounds::Real(span) => Bounds::Real(span.hull(other.real())),
            Bounds::Complex(re, im) => {
                Bounds::Complex(re.hull(other.parts().0), im.hull(other.parts().1))
            }
        }
    }

    pub fn convert(self, to: Kind) -> Bounds {
        let through =
            |low, high| Bounds::exact(to.convert(low)).hull(Bounds::exact(to.convert(high)));
        match self {
            Bounds::Real(span) if matches!(to, Kind::F32 | Kind::F64) => {
                Bounds::Real(span.map(|x| round(to, x)))
            }
            Bounds::Complex(re, im) => {
                let part = |span: Span| span.map(|x| round(to.part(), x));
                Bounds::Complex(part(re), part(im))
            }
            Bounds::Integer(n, high) if n == high => Bounds::exact(to.convert(Value::Integer(n))),
            Bounds::Real(x) if x.is_exact() => Bounds::exact(to.convert(Value::Real(x.low))),
            Bounds::Integer(low, high) => {
                let wraps = to.is_integer() && to.wrap(high) - to.wrap(low) != high - low;
                match wraps || (to == Kind::E8m0 && low < 0) {
                    true => Bounds::any(to),
                    false => through(Value::Integer(low), Value::Integer(high)),
                }
            }
            Bounds::Real(span) if span.is_any() => Bounds::any(to),
            Bounds::Real(span) => {
                let span = if to == Kind::E8m0 { span.abs() } else { span };
                through(Value::Real(span.low), Value::Real(span.high))
            }
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_exact() {
            true => write!(f, "{:?}", self.low),
            false => write!(f, "{:?}..={:?}", self.low, self.high),
        }
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Bounds::Integer(low, high) if low == high => write!(f, "{low}"),
            Bounds::Integer(low, high) => write!(f, "{low}..={high}"),
            Bounds::Real(span) => write!(f, "{span}"),
            Bounds::Complex(re, im) => write!(f, "({re}, {im})"),
        }
    }
}
