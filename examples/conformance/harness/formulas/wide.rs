//! Numbers of 125 bits that neither overflow nor underflow, in which to judge `f64`.

use std::ops::{Add, Div, Mul, Neg, Sub};

const BITS: i32 = 125;

/// `mantissa` 2^`exponent`. The mantissa is 0, or has [`BITS`] bits.
#[derive(Clone, Copy, Debug)]
pub struct Wide {
    mantissa: i128,
    exponent: i32,
}

/// The number must be finite.
pub fn wide(x: f64) -> Wide {
    assert!(x.is_finite(), "{x} has no wide form");
    let field = (x.to_bits() >> 52 & 0x7FF) as i32;
    let magnitude = i128::from(x.to_bits() & ((1 << 52) - 1)) | i128::from(field > 0) << 52;
    Wide::new(if x < 0.0 { -magnitude } else { magnitude }, field.max(1) - 1075)
}

impl Wide {
    pub fn new(mantissa: i128, exponent: i32) -> Wide {
        let Some(top) = mantissa.unsigned_abs().checked_ilog2() else {
            return Wide { mantissa: 0, exponent: -1_000_000 };
        };
        let excess = top as i32 + 1 - BITS;
        let mantissa = if excess > 0 { mantissa >> excess } else { mantissa << -excess };
        Wide { mantissa, exponent: exponent + excess }
    }

    /// The floor of the magnitude's logarithm to base 2. That of 0 is very low.
    pub fn binade(self) -> i32 {
        self.exponent + BITS - 1
    }

    pub fn is_zero(self) -> bool {
        self.mantissa == 0
    }

    pub fn is_negative(self) -> bool {
        self.mantissa < 0
    }

    pub fn abs(self) -> Wide {
        if self.is_negative() { -self } else { self }
    }

    /// Times 2^`power`.
    pub fn scale(self, power: i32) -> Wide {
        Wide::new(self.mantissa, self.exponent + power)
    }

    /// The mantissa that goes with a higher exponent.
    fn aligned(self, exponent: i32) -> i128 {
        self.mantissa >> (exponent - self.exponent).min(127)
    }

    pub fn to_f64(self) -> f64 {
        let binade = self.binade().clamp(-2000, 2000);
        let power = |n: i32| f64::from_bits(((1023 + n) as u64) << 52);
        self.mantissa as f64 * power(1 - BITS) * power(binade / 2) * power(binade - binade / 2)
    }

    /// One step of Newton's method from `f64`, which gives over 100 bits.
    pub fn recip(self) -> Wide {
        let guess = wide(1.0 / self.mantissa as f64).scale(-self.exponent);
        guess + guess * (wide(1.0) - self * guess)
    }

    /// As [`Wide::recip`].
    pub fn sqrt(self) -> Wide {
        let half = self.binade() / 2;
        let guess = wide(self.scale(-2 * half).to_f64().sqrt()).scale(half);
        (guess + self / guess).scale(-1)
    }
}

impl Neg for Wide {
    type Output = Wide;

    fn neg(self) -> Wide {
        Wide { mantissa: -self.mantissa, ..self }
    }
}

impl Add for Wide {
    type Output = Wide;

    fn add(self, other: Wide) -> Wide {
        let exponent = self.exponent.max(other.exponent);
        Wide::new(self.aligned(exponent) + other.aligned(exponent), exponent)
    }
}

impl Sub for Wide {
    type Output = Wide;

    fn sub(self, other: Wide) -> Wide {
        self + -other
    }
}

impl Mul for Wide {
    type Output = Wide;

    fn mul(self, other: Wide) -> Wide {
        let halves = |x: Wide| (x.mantissa >> 62, x.mantissa & ((1 << 62) - 1));
        let ((a, b), (c, d)) = (halves(self), halves(other));
        let mantissa = a * c + ((a * d + b * c + ((b * d) >> 62)) >> 62);
        Wide::new(mantissa, self.exponent + other.exponent + 124)
    }
}

impl Div for Wide {
    type Output = Wide;

    #[allow(clippy::suspicious_arithmetic_impl, reason = "it multiplies by the reciprocal")]
    fn div(self, other: Wide) -> Wide {
        self * other.recip()
    }
}
