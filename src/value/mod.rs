//! The values that a closure computes with, and so records a formula.

mod coordinates;
mod methods;
mod methods_of_floats;
pub(crate) mod operands;
mod operators;
pub(crate) mod recording;
mod reductions;
pub(crate) mod results;
mod scans;
mod selections;
mod table;
pub(crate) mod types;

use std::marker::PhantomData;
use std::{any, fmt};

use self::recording::{CallId, Mark};
use self::table::{Table, TableMut};
use self::types::IntoValue;
use crate::{ConvertTo, Storable};

pub(crate) mod public {
    pub use super::coordinates::Coordinates;
    pub use super::operands::Operands;
    pub use super::results::Results;
    pub use super::selections::{Fraction, Rank};
    pub use super::table::{Table, TableMut};
    pub use super::types::IntoValue;
    pub use super::{Output, Value};
}

/// A number in a formula, which stands for every element of a call at once.
///
/// The closure of [`map`](crate::Device::map), [`map_axes`](crate::Device::map_axes) or
/// [`map_reduce`](crate::Device::map_reduce) gets one for each input. Its operations compute nothing:
/// they record a formula, which the device then runs in one pass.
///
/// ```
/// use tilex::{Cpu, Device, Value};
///
/// fn rms_norm(x: Value<f32>) -> Value<f32> {
///     x * ((x * x).mean() + 1e-6).rsqrt()
/// }
///
/// let dev = Cpu::new();
/// let mut x = dev.tensor(&[300.0_f32, -300.0, 0.0, 0.0], (2, 2))?;
/// dev.map_axes(&mut x, [1], |x| x.set(rms_norm(x.get()).round()))?;
/// assert_eq!(dev.read(&x)?, [1.0, -1.0, 0.0, 0.0]);
/// # Ok::<(), tilex::Error>(())
/// ```
///
/// `T` is an integer of 8 to 64 bits, `f32`, `f64`, a `Complex` of those two, or `bool`. Narrower
/// types arrive [widened](Storable::Widened). The two sides of an operator have one type, and either
/// may be a host number.
///
/// | Values | Operators | Bound in generic code |
/// |---|---|---|
/// | Any number | `+ - * /`, and `-x` | [`Element`](crate::Element), or [`Real`](crate::Real) for an order |
/// | Floats | The same, rounded correctly, and an exact `%` | [`Float`](crate::Float) |
/// | Integers | Also `% & \| ^ ! << >>` | [`Integer`](crate::Integer) |
/// | Complex | Also `*` and `/` by a real | |
/// | `bool` | `& \| ^ !`. As in NumPy, `+` is `\|` and `*` is `&` | |
///
/// Integers wrap in their own type. A quotient or a remainder by 0 is 0, and a shift by the type's
/// width or more shifts every bit out. To compare, use [`lt`](Self::lt) and its like, and to choose,
/// [`select`](Self::select).
///
/// A value belongs to the call whose closure made it, and any other call refuses it. A formula has at
/// most 256 operations, 8 reductions and 2,048 bytes of host numbers.
#[must_use = "a value does nothing until an output is set to it, or it is returned"]
pub struct Value<T> {
    mark: Mark,
    element: PhantomData<fn() -> T>,
}

impl<T> Value<T> {
    #[inline]
    pub(crate) fn new(mark: Mark) -> Self {
        Value { mark, element: PhantomData }
    }
}

/// An output of type `T`, as a formula's closure sees it. The closure must [`set`](Self::set) it.
///
/// ```
/// use tilex::{Cpu, Device};
///
/// let dev = Cpu::new();
/// let (step, mut total) = (dev.tensor(&[1_u8, 2], (2,))?, dev.tensor(&[10_u8, 20], (2,))?);
/// dev.map((&step, &mut total), |(step, total)| total.set(total.get() + step))?;
/// assert_eq!(dev.read(&total)?, [11, 22]);
/// # Ok::<(), tilex::Error>(())
/// ```
pub struct Output<T> {
    call: CallId,
    port: usize,
    /// It is not `Send`: on another thread, `set` would record nothing.
    element: PhantomData<*const T>,
}

impl<T: Storable> Output<T> {
    /// Gives the output its value, converted once to `T`. Of several calls, the last counts.
    ///
    /// The call is refused if the value comes from `argmax`, `argmin`, `position` or `count`, and `T` cannot
    /// hold exactly every whole number that it may be. To accept the loss, write [`to::<T>()`](Value::to).
    pub fn set<U>(self, value: impl IntoValue<U>)
    where
        U: ConvertTo<T>,
    {
        recording::store(self.call, self.port, T::STORED, value.mark());
    }

    /// As `set`, where the caller knows that the types agree.
    pub(crate) fn copy<U>(self, value: Value<U>) {
        recording::store(self.call, self.port, T::STORED, value.mark);
    }

    /// What the output held before the call, even after a `set`.
    pub fn get(self) -> Value<T::Widened> {
        Value::new(recording::load(self.call, self.port, T::STORED))
    }
}

macro_rules! handles {
    ($($name:ident),*) => {$(
        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}<{}>", stringify!($name), any::type_name::<T>())
            }
        }
    )*};
}
handles!(Value, Output, Table, TableMut);
