//! The operators of expressions.

use core::fmt;
use core::marker::PhantomData;

use generic_array::IntoArrayLength;
use typenum::{B0, B1, U0, U63, U64};

use super::coordinate::Scope;
use super::declare::marker_traits;
use super::divisor::{BothAreZero, EitherIsZero, Vanishes};
use super::evaluate::{EvalAt, InTypenum, Spellable, Spelled, spellable};
use super::natural::{Bit, Natural, Pair, Sum};
use super::node::BinaryOp;
use super::operands::Constant;
use super::outcome::{
    After, Bounded, DivisionByZero, Fault, Fine, ModuloByZero, Negative, Outcome, Overflow, Raise,
};
use super::tree::{End, Expr, Role, Term, Tree};

/// Declares a type of two operands, `L` and `R`, given its role and its outcome at `K`.
macro_rules! operator_type {
    (
        $(#[$doc:meta])* $name:ident<$left:ident, $right:ident> = $role:expr, at K: $outcome:ty,
        divides by: $divisor:ty, or else: $fault:ty, may vanish: $vanishes:ty
    ) => {
        $(#[$doc])*
        pub struct $name<$left, $right>(PhantomData<fn() -> ($left, $right)>);

        marker_traits!($name<L, R>);

        impl<L, R> fmt::Display for $name<L, R> where Self: Expr {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(Self::AST, f)
            }
        }

        impl<Left, Right> Term for $name<Left, Right> {
            const ROLE: Role = $role;
            type Left = Left;
            type Right = Right;
            type Divisor = $divisor;
            type ByZero = $fault;
            type IsNumber = B0;
            type MayVanish<L: Tree, R: Tree> = $vanishes;
            type Within<L: Tree, R: Tree, S: Scope> = $name<L::Within<S>, R::Within<S>>;
            type At<L: Tree, R: Tree, K: Outcome> = $outcome;
        }

        #[diagnostic::do_not_recommend]
        impl<L: Constant, R: Constant> Constant for $name<L, R> where Self: Expr {}

        #[diagnostic::do_not_recommend]
        impl<L, R> IntoArrayLength for $name<L, R> where Self: Constant + EvalAt<U0> {
            type ArrayLength = <Self as EvalAt<U0>>::Output;
        }

        spellable!([L, R] $name<L, R>);

        impl<L: Spellable<Known: Spelled>, R: Spellable<Known: Spelled>> Spelled for $name<L, R> {
            type InTypenum = $name<InTypenum<L>, InTypenum<R>>;
        }
    };
}

/// An operator's arithmetic on typenum's numbers.
pub trait Arithmetic {
    type Of<A: Natural, B: Natural>: Outcome;
}

/// An operator on two outcomes.
pub trait Apply<Op> {
    type Outcome: Outcome;
}

impl<Op: Arithmetic, A: Outcome, B: Outcome> Apply<Op> for (A, B) {
    type Outcome = After<<A::Fault as Fault>::Or<B::Fault>, Op::Of<A::Value, B::Value>>;
}

/// Each row is a type, its outcome for the numbers `A` and `B`, and the fault of a zero `B`.
macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident = $outcome:ty $(, unless zero: $fault:ty)?;)*) => {$(
        operator_type! {
            $(#[$doc])* $name<L, R> = Role::Binary(BinaryOp::$name),
            at K: <(L::At<K>, R::At<K>) as Apply<$name<(), ()>>>::Outcome,
            divides by: operators!(@divisor $($fault)?), or else: operators!(@fault $($fault)?),
            may vanish: operators!(@vanishes $name)
        }

        impl Arithmetic for $name<(), ()> {
            type Of<A: Natural, B: Natural> =
                operators!(@guard $outcome $(, Raise<B::IsZero, $fault>)?);
        }
    )*};
    (@guard $outcome:ty) => { $outcome };
    (@guard $outcome:ty, $fault:ty) => { After<$fault, $outcome> };
    (@vanishes Mult) => { EitherIsZero<L, R> };
    (@vanishes Min) => { EitherIsZero<L, R> };
    (@vanishes Add) => { BothAreZero<L, R> };
    (@vanishes Max) => { BothAreZero<L, R> };
    (@vanishes Or) => { BothAreZero<L, R> };
    (@vanishes Shl) => { Vanishes<L> };
    (@vanishes DivCeil) => { Vanishes<L> };
    (@vanishes RoundUp) => { Vanishes<L> };
    (@vanishes $other:ident) => { B1 };
    (@divisor) => { End };
    (@divisor $fault:ty) => { Right };
    (@fault) => { () };
    (@fault $fault:ty) => { $fault };
}

type Less<A, B> = <A as Natural>::Below<B, B0>;
type Choose<Condition, Then, Else> = <Condition as Bit>::If<Then, Else>;
type Quotient<A, B> = <<B as Natural>::Divide<A> as Pair>::Quotient;
type Remainder<A, B> = <<B as Natural>::Divide<A> as Pair>::Remainder;
type Ceiling<A, B> =
    <Quotient<A, B> as Natural>::Add<U0, <<Remainder<A, B> as Natural>::IsZero as Bit>::Not>;
/// A shift's count, cut down to 64.
type Count<B> = Choose<Less<B, U64>, B, U64>;
/// Whether `A << B` is an overflow: `A` has a bit at `64 - B` or above, or `B` is 64 or more.
type ShiftsOut<A, B> = <Less<U63, B> as Bit>::Or<
    <U0 as Natural>::Below<<<U64 as Natural>::Sub<Count<B>, B0> as Natural>::ShiftRight<A>, B0>,
>;

operators! {
    /// `L + R`.
    Add = Bounded<Sum<A, B>>;
    /// `L - R`. A negative result is an error.
    Sub = (A::Sub<B, B0>, Raise<Less<A, B>, Negative>);
    /// `L * R`.
    Mult = Bounded<B::Mult<A>>;
    /// `L / R`, rounded down.
    Div = (Quotient<A, B>, Fine), unless zero: DivisionByZero;
    /// `L % R`.
    Mod = (Remainder<A, B>, Fine), unless zero: ModuloByZero;
    /// `min(L, R)`.
    Min = (Choose<Less<A, B>, A, B>, Fine);
    /// `max(L, R)`.
    Max = (Choose<A::Below<B, B1>, B, A>, Fine);
    /// `L & R`, bit by bit.
    And = (B::And<A>, Fine);
    /// `L | R`, bit by bit.
    Or = (B::Or<A>, Fine);
    /// `L ^ R`, bit by bit.
    Xor = (B::Xor<A>, Fine);
    /// `L << R`. Shifting out a set bit, or by 64 or more, is an overflow.
    Shl = (
        <Count<B> as Natural>::ShiftLeft<Choose<ShiftsOut<A, B>, U0, A>>,
        Raise<ShiftsOut<A, B>, Overflow>,
    );
    /// `L >> R`. A shift by 64 or more gives 0.
    Shr = (<Count<B> as Natural>::ShiftRight<A>, Fine);
    /// `div_ceil(L, R)`: `L / R`, rounded up.
    DivCeil = (Ceiling<A, B>, Fine), unless zero: DivisionByZero;
    /// `round_up(L, R)`: the least multiple of `R` that is not below `L`.
    RoundUp = Bounded<B::Mult<Ceiling<A, B>>>, unless zero: DivisionByZero;
}

operator_type! {
    /// `substitute(Outer, Inner)`: `Outer`, with `Inner` in place of its `k`.
    ///
    /// ```
    /// use tilex::{Substitute, eval, expr};
    ///
    /// type Transposed = expr!(k % 32 * 32 + k / 32);
    /// type Padded = expr!(k / 32 * 33 + k % 32);
    /// assert_eq!(eval::<Substitute<Padded, Transposed>>(1), 33);
    /// ```
    Substitute<Outer, Inner> = Role::Substitute,
    at K: After<<R::At<K> as Outcome>::Fault, L::At<R::At<K>>>,
    divides by: End, or else: (), may vanish: B1
}
