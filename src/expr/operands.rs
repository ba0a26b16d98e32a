//! The index and the numbers: what expressions are built from.

use core::fmt;

use generic_array::{ArrayLength, IntoArrayLength};
use typenum::{B0, B1, ToUInt, U0, UInt, UTerm};

use super::declare::{leaf, subexpr};
use super::natural::Natural;
use super::node::Node;
use super::outcome::{Bounded, Fine, Opaque};
use super::tree::{Expr, Term, number};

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

/// It is the length of a fragment, if typenum has a name for `N`.
#[diagnostic::do_not_recommend]
impl<const N: usize> IntoArrayLength for Const<N>
where
    typenum::Const<N>: ToUInt<Output: ArrayLength>,
{
    type ArrayLength = typenum::U<N>;
}

impl fmt::Display for Ik {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Node::Index.fmt(f)
    }
}

subexpr!([] Ik);
leaf!([] Ik = &Node::Index, within S: Self, at K: K, is a number: B0);

/// A number as a type: a typenum number, a [`Const`], or an operator on two of them, such as `Mult<Const<N>, U2>`. The trait is sealed.
///
/// Each is an [`Expr`](crate::Expr) and a static [`Dim`](crate::Dim). It is the bound for a generic typenum
/// number, since typenum's own `Unsigned` does not say enough.
///
/// ```
/// use tilex::consts::U5;
/// use tilex::{Add, Const, Constant, Ik, eval};
///
/// fn shifted<W: Constant>(k: usize) -> [usize; 2] {
///     [W::VALUE, eval::<Add<Ik, W>>(k)]
/// }
/// assert_eq!(shifted::<U5>(1), [5, 6]);
/// assert_eq!(shifted::<Const<5000>>(1), [5000, 5001]);
/// ```
// Whatever is no expression fails this trait, so it words that error.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index expression, or has a `k` where a constant is needed",
    label = "expected `Ik`, a typenum number such as `U5`, `Const<N>`, or an operator such as `Add<Ik, U5>`",
    note = "a generic parameter needs the bound `Constant` to be a number, or `Expr` to be any expression"
)]
pub trait Constant: Expr + Term + 'static {
    /// The number.
    const VALUE: usize = number::<Self>();
}

macro_rules! constant {
    ([$($generics:tt)*] $type:ty = $value:expr, $outcome:ty) => {
        leaf!([$($generics)*] $type = &Node::Literal($value), within S: Self, at K: $outcome, is a number: B1);

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Constant for $type {}
    };
}

constant!([const N: usize] Const<N> = N as u64, Opaque);
constant!([] UTerm = 0, (U0, Fine));
constant!([H: Natural] UInt<H, B0> = <Self as Natural>::WIDE, Bounded<Self>);
constant!([H: Natural] UInt<H, B1> = <Self as Natural>::WIDE, Bounded<Self>);
