//! What can be compared, and the exact value of each lane.

use core::fmt;

use generic_array::{ArrayLength, GenericArray};
use half::{bf16, f16};
use num_complex::Complex;

use super::ulp::power_of_2;
use crate::{e4m3, e5m2, e8m0};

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

const fn float(precision: i32, min_exponent: i32, max_exponent: i32, rounding: Rounding) -> Format {
    Format::Float { precision, min_exponent, max_exponent, rounding }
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

/// Decodes a 16-bit float from its fields, so that no conversion under test is trusted.
fn decode(bits: u16, precision: i32, max_exponent: i32) -> Exact {
    let hidden = 1 << (precision - 1);
    let (exponent, fraction) = (i32::from((bits & 0x7FFF) / hidden), bits % hidden);
    let unit = |exponent: i32| power_of_2(exponent - max_exponent - precision + 1);
    let magnitude = match (exponent > 2 * max_exponent, exponent, fraction) {
        (true, _, 0) => f64::INFINITY,
        (true, _, _) => f64::NAN,
        (false, 0, _) => f64::from(fraction) * unit(1),
        (false, _, _) => f64::from(hidden + fraction) * unit(exponent),
    };
    Exact::float(if bits < 0x8000 { magnitude } else { -magnitude })
}

/// It is an f16 with a lower bias, but its last exponent holds numbers too.
fn decode_e4m3(bits: u8) -> Exact {
    let (sign, magnitude) = (u16::from(bits >> 7), u16::from(bits & 0x7F));
    let as_f16 = decode(sign << 15 | magnitude << 7, 11, 15).high;
    Exact::float(if magnitude == 0x7F { f64::NAN } else { as_f16 * power_of_2(15 - 7) })
}

fn decode_e8m0(bits: u8) -> Exact {
    Exact::float(if bits == 0xFF { f64::NAN } else { power_of_2(i32::from(bits) - 127) })
}

macro_rules! scalars {
    ($($($scalar:ty),+ => $format:expr, $exact:expr;)*) => {$($(
        impl Split for $scalar {
            const LANES: usize = 1;
            const FORMAT: Format = $format;

            fn lane(&self, _: usize) -> Exact {
                let exact: fn($scalar) -> Exact = $exact;
                exact(*self)
            }
        }

        impl Lanes for $scalar {}
        impl Scalar for $scalar {}
    )+)*};
}

scalars! {
    bool, i8, u8, i16, u16, i32, u32, i64, u64 => Format::Integer, |x| Exact::integer(x.into());
    isize, usize => Format::Integer, |x| Exact::integer(x as i128);
    e4m3 => float(4, -6, 8, Rounding::Saturating(448.0)), |x| decode_e4m3(x.to_bits());
    e5m2 => float(3, -14, 15, Rounding::Saturating(57344.0)), |x| decode(u16::from(x.to_bits()) << 8, 11, 15);
    e8m0 => float(1, -127, 127, Rounding::PowerAbove), |x| decode_e8m0(x.to_bits());
    f16 => float(11, -14, 15, Rounding::Nearest), |x| decode(x.to_bits(), 11, 15);
    bf16 => float(8, -126, 127, Rounding::Nearest), |x| decode(x.to_bits(), 8, 127);
    f32 => float(24, -126, 127, Rounding::Nearest), |x| Exact::float(x.into());
    f64 => float(53, -1022, 1023, Rounding::Nearest), Exact::float;
}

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
