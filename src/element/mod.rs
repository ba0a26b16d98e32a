//! The element types, and which of them convert to which.

pub(crate) mod convert;
pub(crate) mod kind;
pub(crate) mod short_float;

use core::fmt::Debug;

use half::{bf16, f16};
use num_complex::Complex;

use self::convert::Scalar;
use self::kind::Kind;

pub(crate) mod public {
    pub use super::{ConvertTo, Element, Real};
}

/// A type that a tensor can hold: `i8`, `u8`, `i16`, `u16`, `i32`, `u32`, `i64`, `u64`,
/// [`f16`](struct@f16), [`bf16`], `f32`, `f64`, `Complex<f32>` or `Complex<f64>`.
///
/// This one bound lets generic code copy, sum, multiply and average. The trait is sealed.
///
/// ```
/// use tilex::{Element, f16};
///
/// static_assertions::assert_type_eq_all!(<f16 as Element>::Accumulator, f32);
/// static_assertions::assert_type_eq_all!(<u8 as Element>::Mean, f64);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an element type",
    note = "the element types are the integers of 8 to 64 bits, f16, bf16, f32, f64, Complex<f32> and Complex<f64>"
)]
pub trait Element:
    Scalar + Converts<Self> + Converts<C64> + Copy + Debug + Default + PartialEq + Send + Sync + 'static
{
    /// The type of a sum or a product: `i64` or `u64` for integers, `f32` for 16-bit floats, else
    /// the type itself.
    type Accumulator: Element;
    /// The type of a mean: `f64` for integers, else the accumulator.
    type Mean: Element;

    #[doc(hidden)]
    const KIND: Kind;
    /// The working type of a chain that needs floating point.
    #[doc(hidden)]
    type Floating: Element;
    #[doc(hidden)]
    type Negated: Element;
    #[doc(hidden)]
    type Part: Real;
}

/// An element type that is not complex, and so has an order. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "this operator needs real elements, and `{Self}` is not a real element type",
    note = "complex numbers have no order: Max, Min, ArgMax, ArgMin, Clamp, Round and Sqrt take integers and floats only",
    note = "to use the magnitude, start the chain with `op::Abs` or `op::NormSqr`"
)]
pub trait Real: Element + PartialOrd {}

/// An element type that converts to `U`. Every pair does, except complex to real.
///
/// A conversion to a float rounds once, to nearest even. A conversion to an integer is Rust's `as`.
/// The trait is sealed.
///
/// ```
/// use tilex::{Complex, ConvertTo, f16};
///
/// let narrow: u8 = 300_i32.convert();
/// let rounded: f16 = 3001_u64.convert();
/// let complex: Complex<f32> = rounded.convert();
/// assert_eq!((narrow, complex), (44, Complex::new(3000.0, 0.0)));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not convert to `{U}`",
    note = "every element type converts to every other, except complex to real: take `op::Abs` or `op::NormSqr` first"
)]
pub trait ConvertTo<U: Element>: Element + Converts<U> {
    /// Converts one value, exactly as the kernels do.
    #[inline]
    fn convert(self) -> U {
        convert::convert(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element + Converts<U>, U: Element> ConvertTo<U> for T {}

/// The relation behind [`ConvertTo`], apart from it so that [`Element`] can imply it for `Self`.
///
/// It implies a second target too: with only one, the compiler would take it for every unknown `U`.
pub trait Converts<U> {}

impl<T: Real, U> Converts<U> for T {}
impl<P> Converts<Complex<P>> for Complex<f32> {}
impl<P> Converts<Complex<P>> for Complex<f64> {}

/// [`ConvertTo`] from the destination's side. A bound on the source would let the compiler guess the
/// destination from a caller's `where` clause, before it has seen the argument.
#[diagnostic::on_unimplemented(
    message = "`{T}` does not convert to `{Self}`",
    note = "every element type converts to every other, except complex to real: take `op::Abs` or `op::NormSqr` first"
)]
pub trait Receives<T>: Element {}

#[diagnostic::do_not_recommend]
impl<T: Converts<U>, U: Element> Receives<T> for U {}

/// An element type that can hold a position.
#[diagnostic::on_unimplemented(
    message = "ArgMax and ArgMin give positions, which `{Self}` cannot hold",
    note = "use a destination of integers, such as u32 or i64"
)]
pub trait Integer: Real {}

macro_rules! elements {
    ($($type:ty: $kind:ident, $sum:ty, $mean:ty, $floating:ty, $negated:ty, $part:ty $(, $marker:ident)*;)*) => {$(
        impl Element for $type {
            type Accumulator = $sum;
            type Mean = $mean;
            const KIND: Kind = Kind::$kind;
            type Floating = $floating;
            type Negated = $negated;
            type Part = $part;
        }
        $(impl $marker for $type {})*
    )*};
}

pub(crate) type C32 = Complex<f32>;
pub(crate) type C64 = Complex<f64>;

elements! {
//  type  kind  sum  mean floating negated part
    i8:   I8,   i64, f64, f32,     i8,     i8,   Real, Integer;
    u8:   U8,   u64, f64, f32,     u8,     u8,   Real, Integer;
    i16:  I16,  i64, f64, f32,     i16,    i16,  Real, Integer;
    u16:  U16,  u64, f64, f32,     u16,    u16,  Real, Integer;
    i32:  I32,  i64, f64, f64,     i32,    i32,  Real, Integer;
    u32:  U32,  u64, f64, f64,     u32,    u32,  Real, Integer;
    i64:  I64,  i64, f64, f64,     i64,    i64,  Real, Integer;
    u64:  U64,  u64, f64, f64,     i64,    u64,  Real, Integer;
    f16:  F16,  f32, f32, f32,     f16,    f16,  Real;
    bf16: Bf16, f32, f32, f32,     bf16,   bf16, Real;
    f32:  F32,  f32, f32, f32,     f32,    f32,  Real;
    f64:  F64,  f64, f64, f64,     f64,    f64,  Real;
    C32:  C32,  C32, C32, C32,     C32,    f32;
    C64:  C64,  C64, C64, C64,     C64,    f64;
}
