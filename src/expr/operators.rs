//! The operands and operators that expressions are built of.

use core::fmt;
use core::marker::PhantomData;

use typenum::{B0, B1, U0, U63, U64, UInt, UTerm};

use super::evaluate::Spelled;
use super::natural::{Bit, Natural, Pair, Sum};
use super::node::{BinaryOp, Node};
use super::outcome::{
    After, Bounded, DivisionByZero, Fault, Fine, IfZero, ModuloByZero, Negative, Opaque, Outcome,
    Overflow, Raise,
};
use super::tree::{Expr, Role, Term, Tree};

/// The index `k`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ik;

/// The number `N`, as an expression, an extent, a stride or an axis.
///
/// It serves where typenum has no name for a number, and in code that is generic over a constant.
/// As a divisor, `Const<0>` is a build error and not a type error; and [`Eval`](crate::Eval) takes
/// only an `N` that typenum names.
///
/// ```
/// use tilex::{Const, eval, expr};
///
/// const fn row<const WIDTH: usize>(k: usize) -> usize {
///     eval::<expr!(k / {Const<WIDTH>})>(k)
/// }
/// assert_eq!(row::<1056>(3000), 2);
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Const<const N: usize>;

super::opaque_expr!([const N: usize] Const<N> = &Node::Literal(N as u64));

impl<const N: usize> fmt::Debug for Const<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Const<{N}>")
    }
}

impl<const N: usize> fmt::Display for Const<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        N.fmt(f)
    }
}

impl fmt::Display for Ik {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Node::Index.fmt(f)
    }
}

macro_rules! leaf {
    ([$($generics:tt)*] $type:ty, $node:expr, $at:ty) => {
        super::opaque_expr!([$($generics)*] $type = &$node, at K: $at);

        impl<$($generics)*> Spelled for $type {
            type InTypenum = Self;
        }
    };
}

leaf!([] Ik, Node::Index, K);
leaf!([] UTerm, Node::Literal(0), (U0, Fine));
leaf!([H: Natural] UInt<H, B0>, Node::Literal(<Self as Natural>::VALUE), Bounded<Self>);
leaf!([H: Natural] UInt<H, B1>, Node::Literal(<Self as Natural>::VALUE), Bounded<Self>);

/// Declares a type of two operands, with the traits that ask nothing of them.
macro_rules! operator_type {
    ($(#[$doc:meta])* $name:ident<$left:ident, $right:ident>) => {
        $(#[$doc])*
        pub struct $name<$left, $right>(PhantomData<fn() -> ($left, $right)>);

        impl<L, R> Clone for $name<L, R> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<L, R> Copy for $name<L, R> {}

        impl<L, R> Default for $name<L, R> {
            fn default() -> Self {
                Self(PhantomData)
            }
        }

        impl<L, R> fmt::Display for $name<L, R> where Self: Expr {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(Self::AST, f)
            }
        }

        impl<L, R> fmt::Debug for $name<L, R> where Self: Expr {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl<L: Spelled, R: Spelled> Spelled for $name<L, R> {
            type InTypenum = $name<L::InTypenum, R::InTypenum>;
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
        operator_type!($(#[$doc])* $name<L, R>);

        impl Arithmetic for $name<(), ()> {
            type Of<A: Natural, B: Natural> =
                operators!(@guard $outcome $(, Raise<B::IsZero, $fault>)?);
        }

        #[diagnostic::do_not_recommend]
        impl<Left, Right> Term for $name<Left, Right> {
            const ROLE: Role = Role::Binary(BinaryOp::$name);
            type Left = Left;
            type Right = Right;
            type Divisor<R: Tree> = operators!(@or_fine $(IfZero<R::At<Opaque>, $fault>)?);
            type At<L: Tree, R: Tree, K: Outcome> =
                <(L::At<K>, R::At<K>) as Apply<$name<(), ()>>>::Outcome;
        }
    )*};
    (@guard $outcome:ty) => { $outcome };
    (@guard $outcome:ty, $fault:ty) => { After<$fault, $outcome> };
    (@or_fine) => { Fine };
    (@or_fine $fault:ty) => { $fault };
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
    Substitute<Outer, Inner>
}

#[diagnostic::do_not_recommend]
impl<Outer, Inner> Term for Substitute<Outer, Inner> {
    const ROLE: Role = Role::Substitute;
    type Left = Outer;
    type Right = Inner;
    type Divisor<R: Tree> = Fine;
    type At<L: Tree, R: Tree, K: Outcome> = After<<R::At<K> as Outcome>::Fault, L::At<R::At<K>>>;
}
