//! Binary floats of every width, to and from f64.

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub fn to_whole(self, x: f64) -> f64 {
        match self {
            Rounding::Nearest => x.round_ties_even(),
            Rounding::Zero => x.trunc(),
            Rounding::Down => x.floor(),
            Rounding::Up => x.ceil(),
        }
    }

    /// The same for the size of a number that has this sign.
    fn of_size(self, is_negative: bool) -> Self {
        match (self, is_negative) {
            (Rounding::Down, false) | (Rounding::Up, true) => Rounding::Zero,
            (Rounding::Down, true) => Rounding::Up,
            _ => self,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Format {
    exponent: u32,
    fraction: u32,
}

pub const F64: Format = Format { exponent: 11, fraction: 52 };
pub const F32: Format = Format { exponent: 8, fraction: 23 };
pub const F16: Format = Format { exponent: 5, fraction: 10 };
pub const BF16: Format = Format { exponent: 8, fraction: 7 };
pub const E5M2: Format = Format { exponent: 5, fraction: 2 };
/// It has no infinity, and one NaN of each sign.
pub const E4M3: Format = Format { exponent: 4, fraction: 3 };

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

impl Format {
    pub fn bits(self) -> u32 {
        1 + self.exponent + self.fraction
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The NaN that the hardware makes in every format but f64, which keeps an operand's.
    pub fn nan(self) -> u64 {
        self.sign() - 1
    }

    fn largest(self) -> u64 {
        if self == E4M3 { self.nan() - 1 } else { self.sign() - (1 << self.fraction) - 1 }
    }

    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent - 1))
    }

    /// Makes a zero of a subnormal.
    pub fn flush(self, code: u64) -> u64 {
        if code & self.nan() < 1 << self.fraction { code & self.sign() } else { code }
    }

    /// Makes the largest number of an infinity.
    pub fn finite(self, code: u64) -> u64 {
        if self.value(code).is_infinite() { code - 1 } else { code }
    }

    pub fn value(self, code: u64) -> f64 {
        match self {
            F64 => return f64::from_bits(code),
            F32 => return f32::from_bits(code as u32).into(),
            _ => {}
        }
        let magnitude = code & self.nan();
        let size = if magnitude <= self.largest() {
            let binade = (magnitude >> self.fraction).saturating_sub(1);
            let steps = magnitude - (binade << self.fraction);
            steps as f64
                * power_of_two(self.least_exponent() + binade as i32 - self.fraction as i32)
        } else if magnitude == self.largest() + 1 && self != E4M3 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if code & self.sign() == 0 { size } else { -size }
    }

    /// E4M3 saturates, since it has nothing else to overflow to.
    pub fn code(self, x: f64, rounding: Rounding) -> u64 {
        if self == F64 {
            return x.to_bits();
        } else if x.is_nan() {
            return self.nan();
        } else if (self, rounding) == (F32, Rounding::Nearest) {
            return (x as f32).to_bits().into();
        }
        let (size, rounding) = (x.abs(), rounding.of_size(x.is_sign_negative()));
        let exponent = ((size.to_bits() >> 52) as i32 - 1023).clamp(self.least_exponent(), 200);
        let steps = rounding.to_whole(size * power_of_two(self.fraction as i32 - exponent));
        let binade = (exponent - self.least_exponent()) as u64;
        let magnitude = (binade << self.fraction).saturating_add(steps as u64);
        let overflows = self != E4M3 && (rounding != Rounding::Zero || x.is_infinite());
        let sign = if x.is_sign_negative() { self.sign() } else { 0 };
        sign | magnitude.min(self.largest() + u64::from(overflows))
    }
}

/// Moves a rounded value to its odd neighbour if the true one is `error` away. A second rounding is then right.
pub fn to_odd(rounded: f64, error: f64) -> f64 {
    if error == 0.0 || !rounded.is_finite() || rounded.to_bits() & 1 == 1 {
        rounded
    } else if error > 0.0 {
        rounded.next_up()
    } else {
        rounded.next_down()
    }
}

/// A sum that is fit to be rounded to a narrower format.
pub fn odd_sum(a: f64, b: f64, rounding: Rounding) -> f64 {
    let sum = a + b;
    if sum == 0.0 && rounding == Rounding::Down {
        return -(-a - b);
    }
    let (large, small) = if a.abs() >= b.abs() { (a, b) } else { (b, a) };
    to_odd(sum, small - (sum - large))
}
