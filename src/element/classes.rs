//! The floats and the integers that formulas compute in.

use super::{Element, Real};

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
    message = "this operation needs floats, and has `{Self}`",
    label = "needs `f32` or `f64`",
    note = "convert a value first, as in `x.to::<f32>()`; to a table of another type, use `add` and not `add_unordered`"
)]
pub trait Float: Real + Element<Widened = Self, Accumulator = Self, Mean = Self> {}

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
    message = "this operation needs integers, and has `{Self}`",
    label = "needs an integer type",
    note = "convert a value first, as in `x.to::<i32>()`, or take its bits with `to_bits`",
    note = "positions, as from `ArgMax` or `argsort`, need a destination of integers, such as u32 or i64"
)]
pub trait Integer: Real + Element<Widened = Self, Mean = f64> {}

macro_rules! members {
    ($class:ident: $($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl $class for $type {}
    )*};
}
members!(Float: f32, f64);
members!(Integer: i8, u8, i16, u16, i32, u32, i64, u64);
