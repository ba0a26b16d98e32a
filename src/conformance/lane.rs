//! What can be compared, and the exact value of each lane.

use core::fmt;
use core::mem::transmute_copy;

use generic_array::{ArrayLength, GenericArray};
use num_complex::Complex;

use super::ulp::power_of_2;
use crate::Real;
use crate::element::convert::convert;
use crate::element::kind::{self, Class, Kind};

/// A result or a reference: a [`Scalar`], a complex number, or a fragment or array of those.
///
/// A complex number has two lanes, the real part first. This trait is sealed.
pub trait Lanes: Split {}

/// One lane: a `bool`, an integer of up to 64 bits, or a real float of 8 to 64 bits. This trait is sealed.
pub trait Scalar: Lanes + Copy {}

/// The working part of [`Lanes`]. Unnameable outside the crate.
pub trait Split {
    const LANES: usize;
    const FORMAT: Format;

    fn lane(&self, lane: usize) -> Exact;
}

/// The values that a type holds.
#[derive(Clone, Copy, Debug)]
pub enum Format {
    Integer,
    /// `precision` counts the hidden bit. Normal values reach from `2^min_exponent` to below
    /// `2^(max_exponent + 1)`.
    Float {
        precision: i32,
        min_exponent: i32,
        max_exponent: i32,
        rounding: Rounding,
    },
}

/// How a number becomes a float.
#[derive(Clone, Copy, Debug)]
pub enum Rounding {
    /// To nearest even, and past the largest value to infinity.
    Nearest,
    /// To nearest even, and to no magnitude above this.
    Saturating(f64),
    /// The magnitude goes up to a power of two, and saturates at both ends.
    PowerAbove,
}

impl Format {
    const fn of(kind: Kind) -> Self {
        let (bias, fraction_bits) = match kind.format() {
            kind::Format::Whole => return Format::Integer,
            _ => (bias(kind), kind.fraction_bits()),
        };
        let (min_exponent, rounding) = match kind.format() {
            kind::Format::Ieee => (1 - bias, Rounding::Nearest),
            kind::Format::Powers => (-bias, Rounding::PowerAbove),
            _ => (1 - bias, Rounding::Saturating(decode(kind, kind.largest_code()))),
        };
        let max_exponent = (kind.largest_code() >> fraction_bits) as i32 - bias;
        Format::Float { precision: fraction_bits as i32 + 1, min_exponent, max_exponent, rounding }
    }
}

/// The number `high + low`. `low` is what an `f64` cannot hold of a 64-bit integer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exact {
    pub(super) high: f64,
    pub(super) low: f64,
}

impl Exact {
    pub(super) fn float(high: f64) -> Self {
        Exact { high, low: 0.0 }
    }

    fn integer(value: i128) -> Self {
        let high = value as f64;
        Exact { high, low: (value - high as i128) as f64 }
    }

    pub(super) fn minus(self, other: Exact) -> f64 {
        (self.high - other.high) + (self.low - other.low)
    }

    /// Written as a value of `format` would be, but with every digit.
    pub(super) fn show(self, format: Format) -> String {
        let text: &dyn fmt::Debug = match format {
            Format::Integer => &(self.high as i128 + self.low as i128),
            Format::Float { .. } => &self.high,
        };
        format!("{text:?}")
    }
}

const fn bias(kind: Kind) -> i32 {
    (1 << (kind.exponent_bits() - 1)) - 1
}

/// Decodes a narrow float from its fields, so that no conversion under test is trusted.
const fn decode(kind: Kind, bits: u64) -> f64 {
    let (hidden, sign) =
        (1 << kind.fraction_bits(), 1 << (kind.exponent_bits() + kind.fraction_bits()));
    let (code, largest) = (bits % sign, kind.largest_code());
    let (exponent, fraction) = ((code / hidden) as i32, code % hidden);
    let unit = -bias(kind) - kind.fraction_bits() as i32;
    let magnitude = match kind.format() {
        kind::Format::Ieee | kind::Format::Saturating if code == largest + 1 => f64::INFINITY,
        _ if code > largest => f64::NAN,
        kind::Format::Powers => power_of_2(unit + exponent),
        _ if exponent == 0 => fraction as f64 * power_of_2(unit + 1),
        _ => (hidden + fraction) as f64 * power_of_2(unit + exponent),
    };
    if bits < sign { magnitude } else { -magnitude }
}

impl<T: Real> Split for T {
    const LANES: usize = 1;
    const FORMAT: Format = Format::of(T::KIND);

    fn lane(&self, _: usize) -> Exact {
        let narrow = |bits: u16| Exact::float(decode(T::KIND, bits.into()));
        match (T::KIND.class(), size_of::<T>()) {
            (Class::Signed, _) => Exact::integer(convert::<T, i64>(*self).into()),
            (Class::Unsigned, _) => Exact::integer(convert::<T, u64>(*self).into()),
            // SAFETY: the sizes are equal, and an element has no padding.
            (_, 1) => narrow(unsafe { transmute_copy::<T, u8>(self) }.into()),
            // SAFETY: as above.
            (_, 2) => narrow(unsafe { transmute_copy::<T, u16>(self) }),
            _ => Exact::float(convert(*self)),
        }
    }
}

impl<T: Real> Lanes for T {}
impl<T: Real> Scalar for T {}

macro_rules! other_integers {
    ($($scalar:ty),*) => {$(
        impl Split for $scalar {
            const LANES: usize = 1;
            const FORMAT: Format = Format::Integer;

            fn lane(&self, _: usize) -> Exact {
                Exact::integer(*self as i128)
            }
        }

        impl Lanes for $scalar {}
        impl Scalar for $scalar {}
    )*};
}
other_integers!(bool, isize, usize);

impl<T: Scalar> Split for Complex<T> {
    const LANES: usize = 2;
    const FORMAT: Format = T::FORMAT;

    fn lane(&self, lane: usize) -> Exact {
        [self.re, self.im].lane(lane)
    }
}

impl<T: Lanes, const N: usize> Split for [T; N] {
    const LANES: usize = N * T::LANES;
    const FORMAT: Format = T::FORMAT;

    fn lane(&self, lane: usize) -> Exact {
        lane_of_slice(self, lane)
    }
}

impl<T: Lanes, N: ArrayLength> Split for GenericArray<T, N> {
    const LANES: usize = N::USIZE * T::LANES;
    const FORMAT: Format = T::FORMAT;

    fn lane(&self, lane: usize) -> Exact {
        lane_of_slice(self, lane)
    }
}

fn lane_of_slice<T: Lanes>(values: &[T], lane: usize) -> Exact {
    values[lane / T::LANES].lane(lane % T::LANES)
}

impl<T: Scalar> Lanes for Complex<T> {}
impl<T: Lanes, const N: usize> Lanes for [T; N] {}
impl<T: Lanes, N: ArrayLength> Lanes for GenericArray<T, N> {}
