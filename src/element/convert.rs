//! Conversions: a value widens exactly to one of a few hubs, and is rounded once from there.

use half::{bf16, f16};
use num_complex::Complex;

use super::short_float::{
    bf16_to_f32, f16_to_f32, f32_to_bf16, f32_to_f16, f64_to_odd_f32, i64_to_odd_f32,
    u64_to_odd_f32,
};
use super::small_integer::{i4, u4};
use super::{C32, C64, Storable};

/// Converts any element to any other. Complex to real, which the public bounds forbid, takes the real part.
#[inline(always)]
pub fn convert<T: Storable, U: Storable>(value: T) -> U {
    if const { T::STORED as u8 == U::STORED as u8 } {
        // SAFETY: each kind belongs to one type, so `U` is `T`.
        unsafe { core::mem::transmute_copy(&value) }
    } else {
        value.through_hub()
    }
}

/// The ways into and out of an element type. Unnameable outside the crate, which seals `Storable`.
pub trait Scalar: Sized {
    fn through_hub<U: Scalar>(self) -> U;
    /// From an integer of at most 16 bits.
    fn of_short(value: i32) -> Self;
    fn of_i64(value: i64) -> Self;
    fn of_u64(value: u64) -> Self;
    fn of_f32(value: f32) -> Self;
    fn of_f64(value: f64) -> Self;

    #[inline(always)]
    fn of_c32(value: C32) -> Self {
        Self::of_f32(value.re)
    }

    #[inline(always)]
    fn of_c64(value: C64) -> Self {
        Self::of_f64(value.re)
    }

    #[inline(always)]
    fn conjugated(self) -> Self {
        self
    }
}

/// Defines the method that leaves for a hub, and those that arrive from the real hubs.
macro_rules! hubs {
    ($hub:ident($widen:expr), |$value:ident| $every:expr) => {
        hubs!($hub($widen), |$value| $every, $every, $every, $every, $every);
    };
    ($hub:ident($widen:expr), |$value:ident| $short:expr, $i64:expr, $u64:expr, $f32:expr, $f64:expr) => {
        #[inline(always)]
        fn through_hub<U: Scalar>(self) -> U {
            U::$hub($widen(self))
        }
        hubs!(@ $value, of_short i32 $short, of_i64 i64 $i64, of_u64 u64 $u64, of_f32 f32 $f32, of_f64 f64 $f64);
    };
    (@ $value:ident, $($name:ident $type:ident $body:expr),*) => {$(
        #[inline(always)]
        fn $name($value: $type) -> Self {
            $body
        }
    )*};
}

macro_rules! primitives {
    ($($type:ty => $hub:ident),*) => {$(
        impl Scalar for $type {
            hubs!($hub(Into::into), |value| value as $type);
        }
    )*};
}
primitives! {
    i8 => of_short, u8 => of_short, i16 => of_short, u16 => of_short,
    i32 => of_i64, u32 => of_i64, i64 => of_i64, u64 => of_u64,
    f32 => of_f32, f64 => of_f64
}

impl Scalar for bool {
    hubs!(
        of_short(Into::into),
        |value| value != 0,
        value != 0,
        value != 0,
        value != 0.0,
        value != 0.0
    );
}

/// A float narrower than f32. Unnameable outside the crate.
pub trait Narrow {
    fn widen(self) -> f32;
    fn narrow(value: f32) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Narrow> Scalar for T {
    hubs!(
        of_f32(T::widen),
        |value| T::narrow(value as f32),
        T::narrow(i64_to_odd_f32(value)),
        T::narrow(u64_to_odd_f32(value)),
        T::narrow(value),
        T::narrow(f64_to_odd_f32(value))
    );
}

macro_rules! narrow {
    ($type:ty: $widen:path, $narrow:path) => {
        impl $crate::element::convert::Narrow for $type {
            #[inline(always)]
            fn widen(self) -> f32 {
                $widen(self)
            }

            #[inline(always)]
            fn narrow(value: f32) -> Self {
                $narrow(value)
            }
        }
    };
}
pub(super) use narrow;

narrow!(f16: f16_to_f32, f32_to_f16);
narrow!(bf16: bf16_to_f32, f32_to_bf16);

macro_rules! small_integers {
    ($($type:ty: $byte:ty),*) => {$(
        impl Scalar for $type {
            hubs!(
                of_short(|small| i32::from(<$byte>::from(small))),
                |value| Self::from_bits(value as u8),
                Self::from_bits(value as u8),
                Self::from_bits(value as u8),
                Self::saturating(value as $byte),
                Self::saturating(value as $byte)
            );
        }
    )*};
}
small_integers!(u4: u8, i4: i8);

macro_rules! complexes {
    ($($part:ty => $hub:ident),*) => {$(
        impl Scalar for Complex<$part> {
            hubs!($hub(Into::into), |value| Complex::new(value as $part, 0.0));

            #[inline(always)]
            fn of_c32(value: C32) -> Self {
                Complex::new(value.re as $part, value.im as $part)
            }

            #[inline(always)]
            fn of_c64(value: C64) -> Self {
                Complex::new(value.re as $part, value.im as $part)
            }

            #[inline(always)]
            fn conjugated(self) -> Self {
                Complex::new(self.re, -self.im)
            }
        }
    )*};
}
complexes!(f32 => of_c32, f64 => of_c64);
