//! What may stand where a value is wanted, and the operations that several classes of types share.

use super::Value;
use super::recording::{self, Mark};
use crate::element::convert::convert;
use crate::element::kind::{Class, Kind};
use crate::element::{C32, C64};
use crate::{Complex, Element, Float, Integer};

// Any other type fits only the first impl of each of these, so the compiler suggests the public bound there.

/// An integer or `bool`.
pub trait Logical {}

impl<T: Integer> Logical for T {}
#[diagnostic::do_not_recommend]
impl Logical for bool {}

/// A float, or a complex number.
#[diagnostic::on_unimplemented(
    message = "`exp` needs floats or complex numbers, and has `{Self}`",
    note = "convert a value first, as in `x.to::<f32>()`"
)]
pub trait Exponential {}

impl<T: Float> Exponential for T {}
#[diagnostic::do_not_recommend]
impl<P: Float> Exponential for Complex<P> {}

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
    note = "convert a `Value` of another type, as in `x.to::<{T}>()`, and read an `Output` with `y.get()`",
    note = "cast a host number, as in `n as u64`, or where the type is generic write `Value::from(0.5).to::<{T}>()`"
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
                [re.to_bits().into(), im.to_bits().into()]
            }
            (Class::Float | Class::Complex, _) => {
                let C64 { re, im } = convert(self);
                [re.to_bits(), im.to_bits()]
            }
        };
        recording::number(kind, bits)
    }
}

impl<T: Element<Widened = T>> From<T> for Value<T> {
    /// A host number, as an argument of the kernel. Like any value, it must be made inside the closure.
    fn from(number: T) -> Self {
        Value::new(number.mark())
    }
}
