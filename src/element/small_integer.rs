//! The integers of 4 bits.
#![expect(non_camel_case_types, reason = "they are named as the primitive numbers are")]

use core::fmt;

/// An integer of half a byte, from 0 to 15.
///
/// It is [`Storable`](crate::Storable) but no [`Element`](crate::Element). As with `as`, a float is
/// truncated and saturates, and an integer keeps its low bits.
///
/// ```
/// use tilex::{ConvertTo, u4};
///
/// let (saturated, wrapped): (u4, u4) = (18.0_f32.convert(), 18_i32.convert());
/// assert_eq!((u8::from(saturated), u8::from(wrapped)), (15, 2));
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct u4(u8);

/// An integer of half a byte, from -8 to 7, in two's complement.
///
/// It is [`Storable`](crate::Storable) but no [`Element`](crate::Element). As with `as`, a float is
/// truncated and saturates, and an integer keeps its low bits.
///
/// ```
/// use tilex::{ConvertTo, i4};
///
/// let (saturated, wrapped): (i4, i4) = (9.0_f32.convert(), 9_i32.convert());
/// assert_eq!((i8::from(saturated), i8::from(wrapped), wrapped.to_bits()), (7, -7, 9));
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct i4(i8);

macro_rules! integers {
    ($($type:ident: $byte:ty, $min:literal, $max:literal;)*) => {$(
        impl $type {
            /// The least value.
            pub const MIN: Self = Self($min);
            /// The largest value.
            pub const MAX: Self = Self($max);

            /// The value whose code is the low half of `bits`.
            #[inline(always)]
            pub const fn from_bits(bits: u8) -> Self {
                Self((bits << 4) as $byte >> 4)
            }

            /// Its code, from 0 to 15.
            #[inline(always)]
            pub const fn to_bits(self) -> u8 {
                self.0 as u8 & 0xF
            }

            #[inline(always)]
            pub(super) fn saturating(value: $byte) -> Self {
                Self(value.clamp($min, $max))
            }
        }

        impl From<$type> for $byte {
            #[inline(always)]
            fn from(value: $type) -> $byte {
                value.0
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }
    )*};
}

integers! {
    u4: u8, 0, 15;
    i4: i8, -8, 7;
}
