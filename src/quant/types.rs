//! The types that a recipe can give its codes and its scales.

use crate::{Real, Storable, bf16, e2m1, e4m3, e5m2, f16, i4, u4};

/// The range of a type of code. Unnameable outside the crate.
pub trait Code: Storable<Widened: Real> {
    #[doc(hidden)]
    const LARGEST: f32;
}

/// A code with a sign: `i8`, [`i4`], or a [`FloatCode`]. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a code with a sign",
    note = "`symmetric` makes i8, i4, e4m3, e5m2 or e2m1; `asymmetric` makes u8 or u4"
)]
pub trait SignedCode: Code {}

/// A code with no sign: `u8` or [`u4`]. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an unsigned code",
    note = "`asymmetric` makes u8 or u4; `symmetric` makes i8, i4, e4m3, e5m2 or e2m1"
)]
pub trait UnsignedCode: Code<Widened = u8> {}

/// A code that is a float: [`e4m3`], [`e5m2`] or [`e2m1`]. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a code of an MX format",
    note = "MXFP8 has e4m3 or e5m2, and MXFP4 has e2m1"
)]
pub trait FloatCode: SignedCode<Widened = f32> {}

macro_rules! codes {
    ($($type:ty: $largest:expr, $($marker:ident),+;)*) => {$(
        impl Code for $type {
            const LARGEST: f32 = $largest;
        }
        $(impl $marker for $type {})+
    )*};
}

codes! {
    i8:   127.0,              SignedCode;
    i4:   7.0,                SignedCode;
    u8:   255.0,              UnsignedCode;
    u4:   15.0,               UnsignedCode;
    e4m3: e4m3::MAX.to_f32(), SignedCode, FloatCode;
    e5m2: e5m2::MAX.to_f32(), SignedCode, FloatCode;
    e2m1: e2m1::MAX.to_f32(), SignedCode, FloatCode;
}

/// A type to store a scale in: `f32`, [`f16`](struct@f16) or [`bf16`]. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a type for this recipe's scale",
    note = "use f32, f16 or bf16; `mx` makes scales of e8m0, and `nvfp4` of e4m3"
)]
pub trait Scale: Storable<Widened = f32> {
    #[doc(hidden)]
    const LEAST_NORMAL: f32;
}

impl Scale for f32 {
    const LEAST_NORMAL: f32 = f32::MIN_POSITIVE;
}

impl Scale for f16 {
    const LEAST_NORMAL: f32 = f16::MIN_POSITIVE.to_f32_const();
}

impl Scale for bf16 {
    const LEAST_NORMAL: f32 = bf16::MIN_POSITIVE.to_f32_const();
}
