//! The element types, and which of them convert to which.

mod classes;
pub(crate) mod convert;
pub(crate) mod kind;
pub(crate) mod short_float;
mod small_float;
mod small_integer;

use core::fmt::{self, Debug};

use half::{bf16, f16};
use num_complex::Complex;

use self::convert::Scalar;
use self::kind::{Class, Format};
use self::public::*;

pub(crate) mod public {
    pub use super::classes::{Float, Integer};
    pub use super::small_float::{e2m1, e4m3, e5m2, e8m0};
    pub use super::small_integer::{i4, u4};
    pub use super::{ConvertTo, Element, ElementType, Real, Storable};
}

/// A type that a view can hold: an [`Element`], or one of [`e2m1`], [`u4`] and [`i4`].
///
/// Those three take half a byte, the first of a pair in the low half. No buffer has their type: a view
/// sees them in a buffer of bytes. The trait is sealed.
///
/// ```
/// use tilex::{Storable, e4m3, i4};
///
/// static_assertions::assert_type_eq_all!(<e4m3 as Storable>::Widened, f32);
/// static_assertions::assert_type_eq_all!(<i4 as Storable>::Widened, i8);
/// ```
#[diagnostic::on_unimplemented(
    message = "a view cannot hold `{Self}`",
    note = "a view holds an element type, or e2m1, u4 or i4"
)]
pub trait Storable: Scalar + Copy + Debug + Default + PartialEq + Send + Sync + 'static {
    /// The type that it arrives as in a formula, which holds each of its values: `f32` for narrower
    /// floats, `u8` and `i8` for `u4` and `i4`, else the type itself.
    type Widened: Element<Widened = Self::Widened> + Converts<Self>;

    /// The type of a buffer that can hold its values: itself, if it is an element.
    #[doc(hidden)]
    type Carrier: Element;

    /// An element's `KIND`, under a name that does not clash with it.
    #[doc(hidden)]
    const STORED: Kind;
}

/// A type that a tensor can hold: `bool`, `i8`, `u8`, `i16`, `u16`, `i32`, `u32`, `i64`, `u64`,
/// [`e4m3`], [`e5m2`], [`e8m0`], [`f16`](struct@f16), [`bf16`], `f32`, `f64`, `Complex<f32>` or
/// `Complex<f64>`.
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
    note = "the element types are bool, the integers of 8 to 64 bits, e4m3, e5m2, e8m0, f16, bf16, f32, f64, Complex<f32> and Complex<f64>"
)]
pub trait Element: Storable + Converts<Self> + Converts<C64> {
    /// The type of a sum or a product: `i64` or `u64` for integers, `u64` for `bool`, `f32` for narrower floats, else
    /// the type itself.
    type Accumulator: Element;
    /// The type of a mean: `f64` for integers and `bool`, else the accumulator.
    type Mean: Element;
    /// The type of a complex number's parts and of its magnitude; `u8` for `bool`; else the type itself.
    type Part: Real;

    #[doc(hidden)]
    const KIND: Kind = Self::STORED;
    /// The working type of a chain that needs floating point.
    #[doc(hidden)]
    type Floating: Element;
    #[doc(hidden)]
    type Negated: Element;
}

/// An element type of integers or floats, and so with an order. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "this operator needs real elements, and `{Self}` is not a real element type",
    note = "complex numbers have no order: Max, Min, ArgMax, ArgMin, Clamp, Round and Sqrt take integers and floats only",
    note = "to use the magnitude, start the chain with `op::Abs` or `op::NormSqr`; of bools, take `any` or `all`"
)]
pub trait Real: Element<Part = Self, Widened: Ordered> + PartialOrd + Ordered {}

#[diagnostic::do_not_recommend]
impl<T: Ordered + Element<Widened: Ordered>> Real for T {}

/// The property behind [`Real`], apart from it so that a `Real` can imply that its widened type is one.
pub trait Ordered: Element<Part = Self> + PartialOrd {
    /// The unsigned integer of its size.
    type Bits: Integer;
}

/// An element type that converts to `U`. Every pair does, except complex to real.
///
/// A conversion to a float rounds once, to nearest even, but up to [`e8m0`]. The floats of 8 and 4 bits
/// saturate. A conversion to an integer is Rust's `as`, and one to `bool` is `!= 0`. The trait is sealed.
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
    note = "every element type converts to every other, except complex to real: take the magnitude first, by `abs` or `op::Abs`, or take a part"
)]
pub trait ConvertTo<U: Storable>: Element<Widened: Converts<U>> + Converts<U> {
    /// Converts one value, exactly as the kernels do.
    #[inline]
    fn convert(self) -> U {
        convert::convert(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element<Widened: Converts<U>> + Converts<U>, U: Storable> ConvertTo<U> for T {}

/// The relation behind [`ConvertTo`], apart from it so that [`Element`] can imply it for `Self`.
///
/// It implies a second target too: with only one, the compiler would take it for every unknown `U`.
pub trait Converts<U> {}

impl<T: Real, U> Converts<U> for T {}
impl<U> Converts<U> for bool {}
impl<P> Converts<Complex<P>> for Complex<f32> {}
impl<P> Converts<Complex<P>> for Complex<f64> {}

/// [`ConvertTo`] from the destination's side. A bound on the source would let the compiler guess the
/// destination from a caller's `where` clause, before it has seen the argument.
pub trait Receives<T>: Element {}

impl<T: ConvertTo<U>, U: Element> Receives<T> for U {}

/// A row ends in the type of its buffers if it is no element, and else in the types of [`Element`].
macro_rules! types {
    ($($type:ty: $kind:ident, $name:literal, $class:ident, $bits:literal, $fraction:literal, $format:ident,
        $widened:ty, $rest:tt;)*) => {
        /// An element type as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kind {
            $($kind),*
        }

        impl Kind {
            const fn row(self) -> (&'static str, Class, usize, u32, Format) {
                match self {
                    $(Kind::$kind => ($name, Class::$class, $bits, $fraction, Format::$format)),*
                }
            }
        }

        /// A [`Storable`] type as a run-time value, such as one that a file names. It prints as that type's name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $(#[doc = concat!("`", $name, "`.")] $kind),*
        }

        impl ElementType {
            pub(crate) const fn kind(self) -> Kind {
                match self {
                    $(ElementType::$kind => Kind::$kind),*
                }
            }
        }

        $(types!(@ $type, $kind, $widened, $rest);)*
    };
    (@ $type:ty, $kind:ident, $widened:ty, [in $carrier:ty]) => {
        impl Storable for $type {
            type Widened = $widened;
            type Carrier = $carrier;
            const STORED: Kind = Kind::$kind;
        }
    };
    (@ $type:ty, $kind:ident, $widened:ty, [$sum:ty, $mean:ty, $floating:ty, $negated:ty, $part:ty
        $(, $unsigned:ty)?]) => {
        types!(@ $type, $kind, $widened, [in $type]);
        impl Element for $type {
            type Accumulator = $sum;
            type Mean = $mean;
            type Floating = $floating;
            type Negated = $negated;
            type Part = $part;
        }
        $(impl Ordered for $type {
            type Bits = $unsigned;
        })?
    };
}

impl ElementType {
    /// The bits that an element takes in memory.
    pub const fn bits(self) -> usize {
        self.kind().bits()
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.kind().name())
    }
}

pub(crate) type C32 = Complex<f32>;
pub(crate) type C64 = Complex<f64>;

types! {
//  type  kind  name            class     bits fraction format widened [sum, mean, floating, negated, part, bits]
    bool: Bool, "bool",         Bool,     8,   0,  Whole,      bool, [u64, f64, f32, bool, u8];
    i4:   I4,   "i4",           Signed,   4,   0,  Whole,      i8,  [in i8];
    u4:   U4,   "u4",           Unsigned, 4,   0,  Whole,      u8,  [in u8];
    i8:   I8,   "i8",           Signed,   8,   0,  Whole,      i8,  [i64, f64, f32, i8,   i8,   u8];
    u8:   U8,   "u8",           Unsigned, 8,   0,  Whole,      u8,  [u64, f64, f32, u8,   u8,   u8];
    i16:  I16,  "i16",          Signed,   16,  0,  Whole,      i16, [i64, f64, f32, i16,  i16,  u16];
    u16:  U16,  "u16",          Unsigned, 16,  0,  Whole,      u16, [u64, f64, f32, u16,  u16,  u16];
    i32:  I32,  "i32",          Signed,   32,  0,  Whole,      i32, [i64, f64, f64, i32,  i32,  u32];
    u32:  U32,  "u32",          Unsigned, 32,  0,  Whole,      u32, [u64, f64, f64, u32,  u32,  u32];
    i64:  I64,  "i64",          Signed,   64,  0,  Whole,      i64, [i64, f64, f64, i64,  i64,  u64];
    u64:  U64,  "u64",          Unsigned, 64,  0,  Whole,      u64, [u64, f64, f64, i64,  u64,  u64];
    e2m1: E2m1, "e2m1",         Float,    4,   1,  Finite,     f32, [in f32];
    e4m3: E4m3, "e4m3",         Float,    8,   3,  OneNan,     f32, [f32, f32, f32, e4m3, e4m3, u8];
    e5m2: E5m2, "e5m2",         Float,    8,   2,  Saturating, f32, [f32, f32, f32, e5m2, e5m2, u8];
    e8m0: E8m0, "e8m0",         Float,    8,   0,  Powers,     f32, [f32, f32, f32, f32,  e8m0, u8];
    f16:  F16,  "f16",          Float,    16,  10, Ieee,       f32, [f32, f32, f32, f16,  f16,  u16];
    bf16: Bf16, "bf16",         Float,    16,  7,  Ieee,       f32, [f32, f32, f32, bf16, bf16, u16];
    f32:  F32,  "f32",          Float,    32,  23, Ieee,       f32, [f32, f32, f32, f32,  f32,  u32];
    f64:  F64,  "f64",          Float,    64,  52, Ieee,       f64, [f64, f64, f64, f64,  f64,  u64];
    C32:  C32,  "Complex<f32>", Complex,  64,  23, Ieee,       C32, [C32, C32, C32, C32,  f32];
    C64:  C64,  "Complex<f64>", Complex,  128, 52, Ieee,       C64, [C64, C64, C64, C64,  f64];
}
