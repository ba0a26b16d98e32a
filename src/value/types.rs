//! The types that a value can have, and what may stand where one is wanted.

use super::Value;
use super::recording::{self, Mark};
use crate::element::convert::convert;
use crate::element::kind::{Class, Kind};
use crate::element::{C32, C64, Converts};
use crate::{Element, Real, Storable};

/// The type of a floating-point [`Value`]: `f32` or `f64`. The trait is sealed.
///
/// ```
/// use tilex::{Float, Value};
///
/// fn standardise<T: Float>(x: Value<T>) -> Value<T> {
///     let epsilon = Value::from(1e-5).to::<T>();
///     (x - x.mean()) * (x.variance(0) + epsilon).rsqrt()
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "this operation needs floats, and the value is a `Value<{Self}>`",
    label = "needs a `Value<f32>` or a `Value<f64>`",
    note = "convert it first, as in `x.to::<f32>()`"
)]
pub trait Float: Real + Element<Widened = Self, Accumulator = Self, Mean = Self> + HasBits {}

/// The type of an integer [`Value`], of 8 to 64 bits. The trait is sealed.
///
/// ```
/// use tilex::{Integer, Value};
///
/// fn lowest_bit<T: Integer>(x: Value<T>) -> Value<T> {
///     x & -x
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "this operation needs integers, and the value is a `Value<{Self}>`",
    label = "needs a value of integers",
    note = "convert it first, as in `x.to::<i32>()`, or take its bits with `to_bits`"
)]
pub trait Integer: Real + Element<Widened = Self, Mean = f64> + HasBits + Logical {}

/// A real type, with the unsigned integer of its size.
#[diagnostic::on_unimplemented(
    message = "only values of floats and of integers have bits, and this is a `Value<{Self}>`",
    note = "in generic code, use the bound `Float` or `Integer`"
)]
pub trait HasBits {
    type Bits: Integer;
}

/// An integer or `bool`.
#[diagnostic::on_unimplemented(
    message = "`&`, `|`, `^` and `!` need integers or bools, and this is a `Value<{Self}>`",
    note = "take a float's bits with `to_bits`"
)]
pub trait Logical {}

impl Logical for bool {}

macro_rules! reals {
    ($($type:ty: $bits:ty, $($marker:ident),*;)*) => {$(
        impl HasBits for $type {
            type Bits = $bits;
        }
        $(#[diagnostic::do_not_recommend] impl $marker for $type {})*
    )*};
}

reals! {
    i8:  u8,  Integer, Logical;
    u8:  u8,  Integer, Logical;
    i16: u16, Integer, Logical;
    u16: u16, Integer, Logical;
    i32: u32, Integer, Logical;
    u32: u32, Integer, Logical;
    i64: u64, Integer, Logical;
    u64: u64, Integer, Logical;
    f32: u32, Float;
    f64: u64, Float;
}

/// A type that a value of `T` converts to.
#[diagnostic::on_unimplemented(
    message = "a `Value<{T}>` does not convert to `{Self}`",
    note = "a value converts to any type that a view can hold, except complex to real: take `abs`, `norm_sqr`, `re` or `im` first",
    note = "in generic code, the bound `Real` on the source allows every conversion"
)]
pub trait Takes<T>: Storable {}

#[diagnostic::do_not_recommend]
impl<T: Converts<U>, U: Storable> Takes<T> for U {}

impl<U> Converts<U> for bool {}

/// A [`Value<T>`], or a host number of type `T`, which becomes an argument of the kernel. The trait is sealed.
///
/// ```
/// use tilex::{IntoValue, Value};
///
/// fn leaky_relu(x: Value<f32>, slope: impl IntoValue<f32>) -> Value<f32> {
///     x.lt(0.0).select(x * slope, x)
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "mixed types in a formula: expected a `Value<{T}>` or a host `{T}`, found `{Self}`",
    label = "has another type",
    note = "nothing is converted by itself: convert one side, as in `x.to::<{T}>()`"
)]
pub trait IntoValue<T>: Marked<T> + Copy {}

#[diagnostic::do_not_recommend]
impl<T, V: Marked<T> + Copy> IntoValue<T> for V {}

/// Seals [`IntoValue`].
pub trait Marked<T> {
    #[doc(hidden)]
    fn mark(self) -> Mark;
}

impl<T> Marked<T> for Value<T> {
    #[inline]
    fn mark(self) -> Mark {
        self.mark
    }
}

impl<T: Element> Marked<T> for T {
    fn mark(self) -> Mark {
        let kind = T::KIND.widened();
        let bits = match (kind.class(), kind.part()) {
            (Class::Signed | Class::Unsigned | Class::Bool, _) => [convert(self), 0],
            (Class::Float | Class::Complex, Kind::F32) => {
                let C32 { re, im } = convert(self);
                [re, im].map(|part| part.to_bits().into())
            }
            (Class::Float | Class::Complex, _) => {
                let C64 { re, im } = convert(self);
                [re, im].map(f64::to_bits)
            }
        };
        recording::number(kind, bits)
    }
}

impl Marked<bool> for bool {
    fn mark(self) -> Mark {
        recording::number(Kind::Bool, [self.into(), 0])
    }
}

impl<T: Element<Widened = T>> From<T> for Value<T> {
    /// A host number, as an argument of the kernel. Like any value, it must be made inside the closure.
    fn from(number: T) -> Self {
        Value::new(number.mark())
    }
}

impl From<bool> for Value<bool> {
    fn from(truth: bool) -> Self {
        Value::new(truth.mark())
    }
}
