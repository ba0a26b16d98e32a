//! Evaluation, to a number and to a type.

use generic_array::ArrayLength;
use typenum::ToUInt;

use super::constant::require;
use super::natural::Natural;
use super::node::Node;
use super::outcome::{Accepted, Bounded, Outcome};
use super::tree::{Expr, Tree};
use crate::{Const, LayoutError};

/// The value of `E` at `k`, at compile time or at run time.
///
/// In an optimised build it is the plain arithmetic, with the checks that cannot be proved needless.
///
/// ```
/// use tilex::{eval, expr};
///
/// type Padded = expr!(k / 32 * 33 + k % 32);
/// const LAST: usize = eval::<Padded>(1023);
/// assert_eq!(LAST, 1054);
/// ```
///
/// # Panics
/// On division or modulo by zero, a negative result or an overflow at this `k`. The message has the
/// numbers, and in a constant it is a compile error.
#[inline]
#[track_caller]
pub const fn eval<E: Expr>(k: usize) -> usize {
    let _ = E::AST;
    let k = k as u64;
    let value = value::<E>(k, k);
    if value > usize::MAX as u64 {
        LayoutError::ValueTooLarge { k, value, limit: usize::MAX }.panic();
    }
    value as usize
}

/// Recurses over types and not over the tree, so that the optimiser sees straight-line code.
#[inline]
#[track_caller]
const fn value<E: Tree>(index: u64, k: u64) -> u64 {
    match *E::NODE {
        Node::Index => index,
        Node::Literal(value) => value,
        Node::Binary(op, ..) if E::HAS_OPERANDS => {
            let (left, right) = (value::<E::Left>(index, k), value::<E::Right>(index, k));
            match op.apply(left, right) {
                Some(value) => value,
                None => op.fault(k, left, right).panic(),
            }
        }
        Node::Substitute(..) if E::HAS_OPERANDS => value::<E::Left>(value::<E::Right>(index, k), k),
        _ => require(E::NODE.eval_within(index, k)),
    }
}

/// The value of `E` at the number `K`, as a typenum number.
///
/// Division or modulo by zero, a negative result and an overflow of 64 bits are type errors.
///
/// ```
/// use tilex::consts::{U3, U5, U8};
/// use tilex::{Add, Eval, Ik};
///
/// let _: U8 = Eval::<Add<Ik, U5>, U3>::new();
/// ```
pub type Eval<E, K> = <E as Computed<K>>::Value;

/// An expression that has a value at the number `K`: the one bound that [`Eval`] needs.
///
/// ```
/// use tilex::consts::U3;
/// use tilex::generic_array::GenericArray;
/// use tilex::{Eval, EvalAt, expr};
///
/// fn lanes<E: EvalAt<K>, K>() -> GenericArray<f32, Eval<E, K>> {
///     GenericArray::default()
/// }
/// assert_eq!(lanes::<expr!(k + 5), U3>().len(), 8);
/// ```
pub trait EvalAt<K>: Expr + Computed<K, Value = <Self as EvalAt<K>>::Output> {
    /// The value.
    type Output: ArrayLength;
}

impl<E: Expr + Computed<K, Value: ArrayLength>, K> EvalAt<K> for E {
    type Output = <E as Computed<K>>::Value;
}

/// [`EvalAt`] without `ArrayLength`, which takes longer to prove than the value does to compute.
pub trait Computed<K> {
    #[doc(hidden)]
    type Value;
}

impl<E: Spelled, K: Number, O: Outcome<Fault: Accepted>> Computed<K> for E
where
    E::InTypenum: At<K::InTypenum, Outcome = O>,
{
    type Value = O::Value;
}

/// Gives the outcome a name, so that it is computed once for its fault and its value.
pub trait At<K> {
    type Outcome;
}

impl<E: Tree, K: Natural> At<K> for E {
    type Outcome = E::At<Bounded<K>>;
}

/// An expression whose every number typenum can spell.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index expression that `Eval` can take",
    label = "expected `Ik`, a typenum number such as `U5`, `Const<N>`, or an operator such as `Add<Ik, U5>`"
)]
pub trait Spelled {
    type InTypenum: Tree;
}

/// A number as a type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number",
    label = "expected a typenum number such as `U3`, or `Const<N>`"
)]
pub trait Number {
    type InTypenum: Natural;
}

impl Number for typenum::UTerm {
    type InTypenum = Self;
}

impl<H, B> Number for typenum::UInt<H, B>
where
    Self: Natural,
{
    type InTypenum = Self;
}

impl<const N: usize> Number for Const<N>
where
    typenum::Const<N>: ToUInt<Output: Natural>,
{
    type InTypenum = typenum::U<N>;
}

impl<const N: usize> Spelled for Const<N>
where
    typenum::Const<N>: ToUInt<Output: Tree>,
{
    type InTypenum = typenum::U<N>;
}
