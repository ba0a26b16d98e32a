//! Operators: transforms, which map each element, and reductions, which combine many.
//!
//! Transforms chain with `then`, and a chain may end in a reduction. It is still one pass over memory.
//!
//! ```
//! use tilex::{Cpu, Device, RowMajor, View, op};
//!
//! let samples = [3_i8, -128, 5];
//! let view = View::new(&samples, RowMajor::new((3,)))?;
//! assert_eq!(Cpu::new().reduce(op::Abs.then(op::Max), view)?, 128);
//! # Ok::<(), tilex::Error>(())
//! ```
//!
//! The traits here are needed only by code that is generic over the operator.

pub(crate) mod chain;
#[cfg(feature = "std")]
pub(crate) mod lower;
mod reductions;
mod transform_op;
mod transforms;
#[cfg(feature = "std")]
mod whole;

pub use self::chain::Then;
use self::chain::{Operator, Produces};
pub use self::reductions::{ArgMax, ArgMin, Max, Mean, Min, Product, ReductionOp, Sum};
pub use self::transforms::{
    Abs, Affine, Clamp, Conjugate, Identity, Neg, NormSqr, Round, Sqrt, Square,
};
use crate::element::Element;

/// A transform, or a chain of them, that reads `T` and can write `U`. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a transform",
    note = "a reduction can only end a chain, and goes to `reduce` or `reduce_axes`"
)]
pub trait Transform<T: Element, U: Element = T>: Operator {}

/// A reduction of `T`, or a chain that ends in one, whose result has a known type. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a reduction with a known result type",
    note = "end a chain with a reduction, as in `op::Abs.then(op::Max)`",
    note = "a `ReductionOp` goes to `reduce_axes`, where the destination gives the type"
)]
pub trait Reduction<T: Element>:
    Operator + Produces<T, Reduced = <Self as Reduction<T>>::Output>
{
    /// What `reduce` returns.
    type Output: Element;
}

/// A reduction of `T`, or a chain that ends in one, that can write `U`. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a reduction",
    note = "end a chain with a reduction, as in `op::Abs.then(op::Max)`"
)]
pub trait ReductionInto<T: Element, U: Element>: Operator {}
