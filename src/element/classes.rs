//! The floats and the integers that formulas compute in, and the operations that only some types have.

use num_complex::Complex;

use super::bounds::private_bound;
use super::{Element, HoldsPosition, Real};

/// The type of a floating-point `Value`: `f32` or `f64`. The trait is sealed.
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
pub trait Float:
    Real + Element<Widened = Self, Accumulator = Self, Mean = Self> + AddsUnordered + Exponential
{
}

/// The type of an integer `Value`, of 8 to 64 bits. The trait is sealed.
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
pub trait Integer: Real + Element<Widened = Self, Mean = f64> + HoldsPosition + Logical {}

macro_rules! members {
    ($class:ident: $($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl $class for $type {}
    )*};
}
members!(Float: f32, f64);
members!(Integer: i8, u8, i16, u16, i32, u32, i64, u64);

private_bound! {
    /// An integer or `bool`.
    Logical for [bool, i8, u8, i16, u16, i32, u32, i64, u64], or else NoLogic(
        message = "`&`, `|`, `^` and `!` need integers or bools, and this is a `Value<{T}>`",
        note = "take a float's bits with `to_bits`; in generic code, the bound is `Integer`"
    )
}

private_bound! {
    /// A float, or a complex number.
    Exponential for [f32, f64], or else NoExponential(
        message = "`exp` needs floats or complex numbers, and the value is a `Value<{T}>`",
        note = "convert it first, as in `x.to::<f32>()`; in generic code, the bound is `Float`"
    )
}

impl<P: Float> Exponential for Complex<P> {}

private_bound! {
    /// A float that hardware adds atomically.
    AddsUnordered for [f32, f64], or else NoAtomicSum(
        message = "`add_unordered` needs a table of f32 or f64, and this one holds `{T}`",
        note = "`add` takes a table of any type",
        note = "in generic code, the bound is `Float`"
    )
}
