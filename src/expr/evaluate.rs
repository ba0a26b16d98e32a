//! Evaluation, to a number and to a type.

use generic_array::ArrayLength;
use typenum::{ToUInt, UInt, UTerm};

use super::constant::require;
use super::natural::Natural;
use super::node::Node;
use super::outcome::{Accepted, Bounded, Outcome};
use super::tree::{Expr, Tree};
use crate::{Const, Constant, Ik, LayoutError};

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
pub type Eval<E, K> = <<E as AtNumber<K>>::Same as Computed<K>>::Value;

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
///
/// An expression that is built on `E` may overflow where `E` does not, so it needs a bound of its
/// own: `where Add<E, U1>: EvalAt<K>`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not known to have a value at `{K}`",
    label = "`Eval` needs a value here",
    note = "in generic code, each expression that `Eval` takes needs an `EvalAt` bound of its own",
    note = "otherwise, look for a division or modulo by zero, a negative result or an overflow, or a `K` that is no number"
)]
pub trait EvalAt<K>:
    Expr + AtNumber<K, Same = Self> + Computed<K, Unchanged = Self, Value = <Self as EvalAt<K>>::Output>
{
    /// The value.
    type Output: ArrayLength;
}

/// [`EvalAt`] without `ArrayLength`, which takes several times longer to prove than the value does
/// to compute.
pub trait Computed<K> {
    /// `Self`. Where this trait fails it is unknown, which silences the errors that would follow.
    #[doc(hidden)]
    type Unchanged;
    #[doc(hidden)]
    type Value;
}

/// What [`Eval`] asks first: that `K` is a number, or else that [`EvalAt`] holds. The trait is sealed.
///
/// It shows in the compiler's notes where that bound is missing. As a bound, use [`EvalAt`].
pub trait AtNumber<K> {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    type Same;
}

/// No other crate can name it. A supertrait would show in errors.
pub struct Seal;

macro_rules! at_numbers {
    ($([$($generics:tt)*] $number:ty => $in_typenum:ty $(where $($bounded:ty: $bound:path),*)?;)*) => {$(
        impl<E, $($generics)*> AtNumber<$number> for E {
            const SEAL: Seal = Seal;
            type Same = E;
        }

        impl<E: Spellable<Known: Spelled>, O: Outcome<Fault: Accepted>, $($generics)*> Computed<$number> for E
        where
            InTypenum<E>: At<$in_typenum, Outcome = O>,
            $($($bounded: $bound),*)?
        {
            type Unchanged = E;
            type Value = O::Value;
        }

        #[diagnostic::do_not_recommend]
        impl<E: Expr + Computed<$number, Unchanged = E, Value: ArrayLength>, $($generics)*> EvalAt<$number> for E {
            type Output = E::Value;
        }
    )*};
}

at_numbers! {
    [] UTerm => UTerm;
    [H, B] UInt<H, B> => UInt<H, B>;
    [const N: usize] Const<N> => typenum::U<N> where typenum::Const<N>: ToUInt;
}

macro_rules! at_computed_numbers {
    ($($operator:ident)*) => {
        at_numbers! {$(
            [L, R] crate::$operator<L, R> => <crate::$operator<L, R> as Computed<UTerm>>::Value
            where crate::$operator<L, R>: Constant, crate::$operator<L, R>: Computed<UTerm>;
        )*}
    };
}
at_computed_numbers!(Add Sub Mult Div Mod Min Max And Or Xor Shl Shr DivCeil RoundUp Substitute);

// No `K` has the next two impls, but they alone fit a generic `K`. The compiler drops an error that
// another implies, so of all that fails it reports only the second impl, as `E: EvalAt<K>`.
impl<E, K, Alias> AtNumber<K> for E
where
    K: Never,
    // `E` by another name, since `E: EvalAt<K>` would assume this very impl.
    Option<E>: IntoIterator<Item = Alias>,
    Alias: EvalAt<K>,
{
    const SEAL: Seal = Seal;
    type Same = Alias::Unchanged;
}

#[diagnostic::do_not_recommend]
impl<E: NoValue<K>, K: NoNumber> EvalAt<K> for E {
    type Output = E::Value;
}

pub trait Never {}
pub trait NoNumber: Never {}
pub trait NoValue<K>: Expr + Computed<K, Unchanged = Self, Value: ArrayLength> {}

/// Gives the outcome a name, so that it is computed once for its fault and its value.
pub trait At<K> {
    type Outcome;
}

impl<E: Tree, K: Natural> At<K> for E {
    type Outcome = E::At<Bounded<K>>;
}

/// An expression whose every number typenum can spell.
pub trait Spelled {
    type InTypenum: Tree;
}

pub type InTypenum<E> = <<E as Spellable>::Known as Spelled>::InTypenum;

/// A type with an impl of [`Spelled`], whatever that impl asks.
pub trait Spellable {
    /// `Self`. For any other type it is unknown, so that [`Takes`] gives the only error.
    type Known;
}

/// Makes a type [`Spellable`], given its generic parameters in brackets.
macro_rules! spellable {
    ([$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> $crate::expr::evaluate::Spellable for $type {
            type Known = Self;
        }
    };
}
pub(crate) use spellable;

spellable!([] Ik);
spellable!([] UTerm);
spellable!([H, B] UInt<H, B>);
spellable!([const N: usize] Const<N>);

impl<E> Spellable for E
where
    (): Takes<E>,
{
    type Known = <() as Takes<E>>::Unknown;
}

/// It holds for no `E`, so the compiler does not suggest it as a bound, as it would `Spelled`.
#[diagnostic::on_unimplemented(
    message = "`{E}` is not an index expression that `Eval` can take",
    label = "expected `Ik`, a typenum number such as `U5`, `Const<N>`, or an operator such as `Add<Ik, U5>`",
    note = "for a generic `E`, put the bound on the whole expression, as in `where Add<E, U1>: EvalAt<U3>`"
)]
pub trait Takes<E> {
    type Unknown;
}

impl Spelled for Ik {
    type InTypenum = Self;
}

impl Spelled for UTerm {
    type InTypenum = Self;
}

impl<H, B> Spelled for UInt<H, B>
where
    Self: Natural,
{
    type InTypenum = Self;
}

impl<const N: usize> Spelled for Const<N>
where
    typenum::Const<N>: ToUInt<Output: Tree>,
{
    type InTypenum = typenum::U<N>;
}
