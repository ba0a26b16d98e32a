//! The floats of 8 and 4 bits. Their conversions are free of branches, so that loops over them vectorise.
#![expect(non_camel_case_types, reason = "they are named as the primitive numbers are")]

use core::cmp::Ordering;
use core::fmt;
use core::ops::Neg;

use super::Storable;
use super::convert::narrow;
use super::kind::{Format, Kind};
use super::short_float::f64_to_odd_f32;

const SIGN: u32 = 1 << 31;
/// The NaN that a GPU's conversions make.
const NAN: u32 = !SIGN;

/// A float of one byte, with 4 bits of exponent and 3 of fraction: OCP's E4M3, PyTorch's `float8_e4m3fn`.
///
/// It reaches from 2^-9 to 448, and has NaN but no infinity. A conversion rounds once, to nearest
/// even, and saturates. Every NaN becomes `0x7F`.
///
/// ```
/// use tilex::e4m3;
///
/// assert_eq!(e4m3::from_f32(17.0).to_f32(), 16.0);
/// assert_eq!(e4m3::from_f32(f32::INFINITY), e4m3::MAX);
/// ```
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct e4m3(u8);

/// A float of one byte, with 5 bits of exponent and 2 of fraction: OCP's E5M2, PyTorch's `float8_e5m2`.
///
/// It reaches from 2^-16 to 57344. A conversion rounds once, to nearest even, and saturates, so it
/// never makes one of the type's infinities. Every NaN becomes `0x7F`.
///
/// ```
/// use tilex::e5m2;
///
/// assert_eq!(e5m2::from_f32(11.0).to_f32(), 12.0);
/// assert_eq!(e5m2::from_f32(f32::INFINITY), e5m2::MAX);
/// assert_eq!(e5m2::INFINITY.to_f32(), f32::INFINITY);
/// ```
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct e5m2(u8);

/// A power of two in one byte, from 2^-127 to 2^127, or NaN: the scale of an MX block.
///
/// It has no sign and no zero. A conversion rounds the magnitude *up*, and saturates at both ends.
/// The default is code 0, which is 2^-127.
///
/// ```
/// use tilex::e8m0;
///
/// assert_eq!(e8m0::from_f32(-4.5).to_f32(), 8.0);
/// assert_eq!(e8m0::from_f32(0.0).to_bits(), 0);
/// ```
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct e8m0(u8);

/// A float of half a byte: 0, 0.5, 1, 1.5, 2, 3, 4 or 6, with a sign.
///
/// It is [`Storable`](crate::Storable) but no [`Element`](crate::Element). A conversion rounds once,
/// to nearest even, and saturates. NaN becomes +6.
///
/// ```
/// use tilex::e2m1;
///
/// assert_eq!(e2m1::from_f32(-2.5).to_f32(), -2.0);
/// assert_eq!(e2m1::from_f32(100.0).to_bits(), 0x7);
/// ```
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct e2m1(u8);

/// The fields of a float that has a sign and subnormals.
#[derive(Clone, Copy)]
struct Fields {
    exponent: u32,
    fraction: u32,
    /// The code of the largest finite value.
    largest: u32,
    /// The code of infinity, if there is one.
    infinity: Option<u32>,
    /// The code that NaN converts to.
    nan: u32,
}

impl Fields {
    const fn of(kind: Kind) -> Self {
        let (exponent, fraction) = (kind.exponent_bits(), kind.fraction_bits());
        let largest = kind.largest_code() as u32;
        let has_infinity = matches!(kind.format(), Format::Saturating);
        let infinity = if has_infinity { Some(largest + 1) } else { None };
        Fields { exponent, fraction, largest, infinity, nan: (1 << (exponent + fraction)) - 1 }
    }

    #[inline(always)]
    const fn sign(self) -> u32 {
        1 << (self.exponent + self.fraction)
    }

    /// The bits of f32's fraction that it lacks.
    #[inline(always)]
    const fn dropped(self) -> u32 {
        23 - self.fraction
    }

    /// The difference between f32's exponent bias and its own, in f32's exponent field.
    #[inline(always)]
    const fn rebias(self) -> u32 {
        (128 - (1 << (self.exponent - 1))) << 23
    }

    /// The power of two at which f32 has the spacing of its subnormals.
    #[inline(always)]
    const fn anchor(self) -> f32 {
        f32::from_bits(self.rebias() + ((1 + self.dropped()) << 23))
    }

    #[inline(always)]
    const fn encode(self, value: f32) -> u8 {
        let largest = (self.largest << self.dropped()) + self.rebias();
        let magnitude = value.to_bits() & !SIGN;
        let magnitude = if magnitude < largest { magnitude } else { largest };
        let code = if magnitude < self.rebias() + (1 << 23) {
            // The addition does the rounding.
            (f32::from_bits(magnitude) + self.anchor()).to_bits() - self.anchor().to_bits()
        } else {
            let to_even = (1 << (self.dropped() - 1)) - 1 + (magnitude >> self.dropped() & 1);
            (magnitude - self.rebias() + to_even) >> self.dropped()
        };
        let sign = (value.to_bits() >> 31) * self.sign();
        (if value.is_nan() { self.nan } else { code | sign }) as u8
    }

    #[inline(always)]
    const fn decode(self, code: u8) -> f32 {
        let magnitude = code as u32 & (self.sign() - 1);
        let sign = (code as u32 / self.sign()) << 31;
        f32::from_bits(if magnitude < 1 << self.fraction {
            (f32::from_bits(self.anchor().to_bits() + magnitude) - self.anchor()).to_bits() | sign
        } else if magnitude <= self.largest {
            ((magnitude << self.dropped()) + self.rebias()) | sign
        } else if matches!(self.infinity, Some(infinity) if magnitude == infinity) {
            f32::INFINITY.to_bits() | sign
        } else {
            NAN
        })
    }
}

macro_rules! signed_floats {
    ($($type:ident),*) => {$(
        impl $type {
            const FIELDS: Fields = Fields::of(Self::STORED);

            /// 0.
            pub const ZERO: Self = Self(0);
            /// The largest finite value.
            pub const MAX: Self = Self(Self::FIELDS.largest as u8);
            /// The least finite value, which is `-MAX`.
            pub const MIN: Self = Self(Self::MAX.0 | Self::FIELDS.sign() as u8);

            /// Rounds to the nearest value, with ties to even, and saturates.
            #[inline(always)]
            pub const fn from_f32(value: f32) -> Self {
                Self(Self::FIELDS.encode(value))
            }

            /// The same value, exactly.
            #[inline(always)]
            pub const fn to_f32(self) -> f32 {
                Self::FIELDS.decode(self.0)
            }
        }

        impl Neg for $type {
            type Output = Self;

            #[inline]
            fn neg(self) -> Self {
                Self(self.0 ^ Self::FIELDS.sign() as u8)
            }
        }
    )*};
}

signed_floats!(e4m3, e5m2, e2m1);

impl e4m3 {
    /// Not a number.
    pub const NAN: Self = Self(0x7F);
}

impl e5m2 {
    /// Not a number.
    pub const NAN: Self = Self(0x7F);
    /// Positive infinity.
    pub const INFINITY: Self = Self(0x7C);
    /// Negative infinity.
    pub const NEG_INFINITY: Self = Self(0xFC);
}

impl e8m0 {
    /// Not a number.
    pub const NAN: Self = Self(0xFF);
    /// 2^127.
    pub const MAX: Self = Self(0xFE);
    /// 2^-127.
    pub const MIN: Self = Self(0);

    /// [`MIN`](Self::MIN) as the bits of an f32, in which it is subnormal.
    const MIN_BITS: u32 = 1 << 22;

    /// Rounds the magnitude up to a power of two, and saturates.
    #[inline(always)]
    pub const fn from_f32(value: f32) -> Self {
        let magnitude = value.to_bits() & !SIGN;
        if value.is_nan() {
            Self::NAN
        } else if magnitude <= Self::MIN_BITS {
            Self::MIN
        } else if magnitude > (Self::MAX.0 as u32) << 23 {
            Self::MAX
        } else {
            Self(((magnitude + (1 << 23) - 1) >> 23) as u8)
        }
    }

    /// The same value, exactly.
    #[inline(always)]
    pub const fn to_f32(self) -> f32 {
        f32::from_bits(match self.0 {
            0 => Self::MIN_BITS,
            0xFF => NAN,
            code => (code as u32) << 23,
        })
    }
}

macro_rules! floats {
    ($($type:ident: $mask:expr, $from_bits:literal;)*) => {$(
        impl $type {
            /// 1.
            pub const ONE: Self = Self::from_f32(1.0);

            #[doc = $from_bits]
            #[inline(always)]
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits & $mask)
            }

            /// Its code.
            #[inline(always)]
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// Rounds once, by the rule of [`from_f32`](Self::from_f32).
            #[inline(always)]
            pub fn from_f64(value: f64) -> Self {
                Self::from_f32(f64_to_odd_f32(value))
            }

            /// The same value, exactly.
            #[inline(always)]
            pub const fn to_f64(self) -> f64 {
                self.to_f32() as f64
            }

            /// Whether it is NaN.
            #[inline]
            pub const fn is_nan(self) -> bool {
                self.to_f32().is_nan()
            }

            /// Whether it is neither infinite nor NaN.
            #[inline]
            pub const fn is_finite(self) -> bool {
                self.to_f32().is_finite()
            }
        }

        narrow!($type: $type::to_f32, $type::from_f32);

        impl From<$type> for f32 {
            #[inline]
            fn from(value: $type) -> f32 {
                value.to_f32()
            }
        }

        impl From<$type> for f64 {
            #[inline]
            fn from(value: $type) -> f64 {
                value.to_f64()
            }
        }

        impl PartialEq for $type {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $type {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }
    )*};
}

floats! {
    e4m3: u8::MAX, "The value with this code.";
    e5m2: u8::MAX, "The value with this code.";
    e8m0: u8::MAX, "The value with this code, which is 2^(`bits` - 127), or NaN for `0xFF`.";
    e2m1: 0xF,     "The value whose code is the low half of `bits`.";
}
