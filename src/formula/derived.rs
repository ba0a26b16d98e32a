//! The functions of one element that are spelled in other functions.

use super::Function::{self, Abs, Add, CopySign, Div, Eq, Lt, Max, Mul, Ne, Neg, Rem, Sub};
use super::{Draft, Elementary, Id};
use crate::element::kind::{Class, Kind};
use crate::lean::LeanArray;

/// Up to this power, products are faster than `powf`, and their roundings stay within its limit.
const MOST_MULTIPLIED: i32 = 8;

impl Draft {
    fn elementary(&mut self, function: Elementary, x: Id) -> Id {
        self.unary(Function::Elementary(function), x)
    }

    /// Rust's `%`.
    pub fn truncated_remainder(&mut self, a: Id, b: Id) -> Id {
        let is_integer = self.kind(a).is_integer();
        self.binary(if is_integer { Rem } else { Function::Elementary(Elementary::Fmod) }, a, b)
    }

    fn is_below_zero(&mut self, x: Id) -> Id {
        let zero = self.constant(self.kind(x), 0);
        self.binary(Lt, x, zero)
    }

    pub fn rem_euclid(&mut self, a: Id, b: Id) -> Id {
        let rest = self.truncated_remainder(a, b);
        if self.kind(a).class() == Class::Unsigned {
            return rest;
        }
        let (is_negative, step) = (self.is_below_zero(rest), self.unary(Abs, b));
        let raised = self.binary(Add, rest, step);
        self.select(is_negative, raised, rest)
    }

    pub fn div_euclid(&mut self, a: Id, b: Id) -> Id {
        if self.kind(a).class() == Class::Unsigned {
            return self.binary(Div, a, b);
        }
        let rest = self.truncated_remainder(a, b);
        let truncated = if self.kind(a).is_integer() {
            self.binary(Div, a, b)
        } else {
            // `a / b` may round up to the next whole number, and then disagree with the remainder.
            let multiple = self.binary(Sub, a, rest);
            let quotient = self.binary(Div, multiple, b);
            self.unary(Function::Round, quotient)
        };
        let (is_negative, step) = (self.is_below_zero(rest), self.signum(b));
        let moved = self.binary(Sub, truncated, step);
        self.select(is_negative, moved, truncated)
    }

    pub fn signum(&mut self, x: Id) -> Id {
        let kind = self.kind(x);
        if !kind.is_integer() {
            let (one, is_nan) = (self.float(kind, 1.0), self.binary(Ne, x, x));
            let unit = self.binary(CopySign, one, x);
            return self.select(is_nan, x, unit);
        }
        let zero = self.constant(kind, 0);
        let [above, below] = [(zero, x), (x, zero)].mapped(|(lesser, greater)| {
            let holds = self.binary(Lt, lesser, greater);
            self.convert(holds, kind)
        });
        self.binary(Sub, above, below)
    }

    pub fn infinite(&mut self, x: Id) -> Id {
        let (magnitude, infinity) = (self.unary(Abs, x), self.float(self.kind(x), f64::INFINITY));
        self.binary(Eq, magnitude, infinity)
    }

    pub fn hypot(&mut self, a: Id, b: Id) -> Id {
        let z = self.binary(Function::Complex, a, b);
        self.unary(Function::Magnitude, z)
    }

    pub fn powi(&mut self, x: Id, exponent: i32) -> Id {
        let kind = self.kind(x);
        match exponent {
            -1 => self.reciprocal(x),
            0 => self.float(kind, 1.0),
            1 => x,
            2..=MOST_MULTIPLIED => {
                let root = self.powi(x, exponent / 2);
                let square = self.binary(Mul, root, root);
                if exponent % 2 == 1 { self.binary(Mul, square, x) } else { square }
            }
            _ => {
                let fits = i128::from(exponent).abs() <= kind.whole_numbers()[1];
                let base = self.convert(x, if fits { kind } else { Kind::F64 });
                let exponent = self.float_argument(self.kind(base), exponent.into());
                let power = self.binary(Function::Elementary(Elementary::Pow), base, exponent);
                self.convert(power, kind)
            }
        }
    }

    /// max(x, 0) + ln(1 + e^-|x|).
    pub fn softplus(&mut self, x: Id) -> Id {
        let (zero, magnitude) = (self.float(self.kind(x), 0.0), self.unary(Abs, x));
        let (ramp, exponent) = (self.binary(Max, x, zero), self.unary(Neg, magnitude));
        let decay = self.elementary(Elementary::Exp, exponent);
        let bend = self.elementary(Elementary::Ln1p, decay);
        self.binary(Add, ramp, bend)
    }

    /// Of a float or a complex number.
    pub fn exp(&mut self, z: Id) -> Id {
        if !self.kind(z).is_complex() {
            return self.elementary(Elementary::Exp, z);
        }
        let (kind, [re, im]) = (self.kind(z).part(), self.parts(z));
        let [zero, half, one, limit] =
            [0.0, 0.5, 1.0, if kind == Kind::F32 { 88.0 } else { 709.0 }]
                .mapped(|x| self.float(kind, x));
        // A modulus that would overflow is two factors, since a part may still be finite.
        let (is_large, halved) = (self.binary(Lt, limit, re), self.binary(Mul, re, half));
        let exponent = self.select(is_large, halved, re);
        let first = self.elementary(Elementary::Exp, exponent);
        let second = self.select(is_large, first, one);
        let [real, imaginary] = [Elementary::Cos, Elementary::Sin].mapped(|wave| {
            let share = self.elementary(wave, im);
            let part = self.binary(Mul, share, first);
            self.binary(Mul, part, second)
        });
        // An infinite modulus would make a NaN of a sine of 0.
        let is_real = self.binary(Eq, im, zero);
        let imaginary = self.select(is_real, im, imaginary);
        self.binary(Function::Complex, real, imaginary)
    }
}
