//! What an expression may divide by.
//!
//! A division asks two things of its right operand: `Divisor`, and `Permits`, which that implies.
//! Both fail together, and the compiler drops an error that another implies. So a constant zero is
//! reported in the operator's own words, whose trait implies `NotZero`; and a generic operand is
//! reported as lacking `Divisor`, whose `NotZero` implies `Permits`.

use typenum::{B0, B1};

use super::natural::{Bit, Conjunction};
use super::outcome::{
    DivisionByZero, IsZero, ModuloByZero, NonZeroDivisor, NonZeroModulus, Opaque,
};
use super::tree::{Expr, Subexpr, Tree};

/// An expression that is not a constant zero, so that another may divide by it. The trait is sealed.
///
/// It is the bound for a generic right operand of `/`, `%`, `div_ceil` and `round_up`. A
/// [`Const<N>`](crate::Const) needs no bound, since `Const<0>` is refused when the program is built. Nor does a
/// product of divisors, or a sum with one.
///
/// ```
/// use tilex::consts::U32;
/// use tilex::{Divisor, eval, expr};
///
/// fn padded<Width: Divisor>(k: usize) -> usize {
///     eval::<expr!(k / {Width} * ({Width} + 1) + k % {Width})>(k)
/// }
/// assert_eq!(padded::<U32>(64), 66);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index expression that is known to be nonzero",
    label = "this might divide by zero; a generic divisor needs the bound `Divisor`"
)]
pub trait Divisor: Expr + Divides<IsZero: NotZero> {}

#[diagnostic::do_not_recommend]
impl<E: Subexpr + Expr + Divides<IsZero: NotZero>> Divisor for E {}

/// Whether an expression is zero whatever `k` is.
pub trait Divides {
    #[doc(hidden)]
    type IsZero: Bit;
}

// Where an operand is generic, the value may be unknown and the form still tell: no multiple of a divisor is zero.
impl<E: Tree> Divides for E {
    type IsZero = <IsZero<E::At<Opaque>> as Conjunction>::Both<E::MayVanish>;
}

type Not<B> = <B as Bit>::Not;
/// By way of `Not`, it is `B0` itself for a generic [`Divisor`].
pub type Vanishes<E> = Not<Not<<E as Divides>::IsZero>>;
pub type BothAreZero<L, R> = <Vanishes<L> as Conjunction>::Both<Vanishes<R>>;
pub type EitherIsZero<L, R> = <Vanishes<L> as Bit>::Or<Vanishes<R>>;

/// The answer "not zero".
pub trait NotZero: Bit<Not = B1> + Permits<DivisionByZero> + Permits<ModuloByZero> {}

impl NotZero for B0 {}

/// The same, with a failure worded as the fault `F`.
pub trait Permits<F> {}

impl<F> Permits<F> for B0 {}
impl<T: NonZeroDivisor> Permits<DivisionByZero<T>> for B1 {}
impl<T: NonZeroModulus> Permits<ModuloByZero<T>> for B1 {}
