//! The `Expr` trait, and the sealed traits behind it.

use core::fmt::{Debug, Display};

use typenum::B1;

use super::coordinate::Scope;
use super::cuda::{ExprFunction, Name};
use super::declare::subexpr;
use super::divisor::{Divides, Divisor, Permits};
use super::natural::Bit;
use super::node::{BinaryOp, Node};
use super::outcome::{Opaque, Outcome};
use crate::error::build::{refuse_build, require_at_build};
use crate::{Constant, LayoutError};

/// What a [`Term`] does with its operands.
pub enum Role {
    /// It has none, and stands for this tree.
    Leaf(&'static Node),
    Binary(BinaryOp),
    Substitute,
}

/// One level of an expression: a leaf, or an operator whatever its operands are.
///
/// `Expr` has one impl, over this trait, so that an error has no long list of impls.
pub trait Term {
    #[doc(hidden)]
    const ROLE: Role;
    #[doc(hidden)]
    type Left;
    #[doc(hidden)]
    type Right;
    /// What it divides by, or [`End`]; and the fault if that is zero.
    #[doc(hidden)]
    type Divisor;
    #[doc(hidden)]
    type ByZero;
    /// `B1` for a typenum number or a `Const`, and not for an operator on them.
    #[doc(hidden)]
    type IsNumber;
    /// `B0` if its operands, by not being zero, keep it from being zero.
    #[doc(hidden)]
    type MayVanish<L: Tree, R: Tree>: Bit;
    #[doc(hidden)]
    type Within<L: Tree, R: Tree, S: Scope>: Tree;
    #[doc(hidden)]
    type At<L: Tree, R: Tree, K: Outcome>: Outcome;
}

/// An operand of an [`Expr`], or an operator whatever its operands are. The trait is sealed.
///
/// It shows in the compiler's notes on a type that is no expression. As a bound, use [`Expr`].
// Such a type fits only the impl for a `Constant`, so that is the bound that the compiler suggests.
pub trait Subexpr: Sealed {}

/// Seals [`Subexpr`].
pub trait Sealed {}

impl<N: Constant + Term<IsNumber = B1>> Sealed for N {}
impl<N: Constant + Term<IsNumber = B1>> Subexpr for N {}

/// Anything built of operators and operands, whether or not it divides by zero.
pub trait Tree {
    /// A build error if there is a coordinate in it.
    #[doc(hidden)]
    const NODE: &'static Node;
    /// Whether `NODE` is an operator on `Left` and `Right`.
    #[doc(hidden)]
    const HAS_OPERANDS: bool;
    #[doc(hidden)]
    type Left: Tree;
    #[doc(hidden)]
    type Right: Tree;
    #[doc(hidden)]
    type MayVanish: Bit;
    /// The same in a tile, with each coordinate spelled in `k`.
    #[doc(hidden)]
    type Within<S: Scope>: Tree;
    /// The outcome at `K`, computed in types.
    #[doc(hidden)]
    type At<K: Outcome>: Outcome;
}

/// The operand of a leaf.
#[derive(Clone, Copy, Debug, Default)]
pub struct End;

impl Tree for End {
    const NODE: &'static Node = &Node::Index;
    const HAS_OPERANDS: bool = false;
    type Left = Self;
    type Right = Self;
    type MayVanish = B1;
    type Within<S: Scope> = Self;
    type At<K: Outcome> = Opaque;
}

subexpr!([] End);

#[diagnostic::do_not_recommend]
impl Expr for End {}

impl<T: Term<Left: Tree, Right: Tree>> Tree for T {
    const NODE: &'static Node = &match T::ROLE {
        Role::Leaf(node) => *node,
        Role::Binary(op) => Node::Binary(op, T::Left::NODE, T::Right::NODE),
        Role::Substitute => Node::Substitute(T::Left::NODE, T::Right::NODE),
    };
    const HAS_OPERANDS: bool = !matches!(T::ROLE, Role::Leaf(_));
    type Left = T::Left;
    type Right = T::Right;
    type MayVanish = T::MayVanish<T::Left, T::Right>;
    type Within<S: Scope> = T::Within<T::Left, T::Right, S>;
    type At<K: Outcome> = T::At<T::Left, T::Right, K>;
}

/// An index expression: a type that computes an unsigned 64-bit value from an index `k`.
///
/// It is [`Ik`](crate::Ik), a [`Constant`](crate::Constant), a [`Coordinate`](crate::Coordinate), or
/// an operator such as [`Add`](crate::Add) on two expressions; [`expr!`](crate::expr!) writes one in
/// infix. A type that divides by a constant zero is not an `Expr`. The trait is sealed.
///
/// ```
/// use tilex::{Expr, eval, expr};
///
/// fn padded<E: Expr>(k: usize) -> usize {
///     eval::<expr!({E} + {E} / 32)>(k)
/// }
/// assert_eq!(padded::<expr!(k * 2)>(16), 33);
/// ```
///
/// A generic divisor might be zero, so its bound is [`Divisor`](crate::Divisor). An expression with
/// no `k` is also a static extent or stride: see [`Dim`](crate::Dim).
pub trait Expr: Tree + Copy + Debug + Default + Send + Sync {
    #[doc(hidden)]
    const AST: &'static Node = {
        require_at_build(Self::NODE.check());
        Self::NODE
    };

    /// The expression in infix, as [`expr!`](crate::expr!) reads it.
    ///
    /// ```
    /// use tilex::consts::{U3, U5};
    /// use tilex::{Add, Expr, Ik, Mult};
    ///
    /// assert_eq!(Mult::<Add<Ik, U5>, U3>::infix().to_string(), "(k + 5) * 3");
    /// ```
    fn infix() -> impl Display {
        Self::AST
    }

    /// The text of a CUDA C++ function, `unsigned long long name(unsigned long long k)`, for your
    /// own kernel.
    ///
    /// It equals [`eval`](crate::eval) wherever that has a value, and checks nothing. The function is
    /// `constexpr`, needs no header, and compiles for the device, the host, and as plain C++14.
    ///
    /// ```
    /// use tilex::{Expr, expr};
    ///
    /// type Padded = expr!(k + k / 32);
    /// let kernel = format!("{}__global__ void transpose() {{ }}", Padded::cuda_function("padded")?);
    /// assert!(kernel.contains("padded(unsigned long long k)"));
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `name` is not an identifier.
    fn cuda_function(name: &str) -> crate::Result<impl Display> {
        Ok(ExprFunction { name: Name::new(name)?, node: Self::AST })
    }
}

impl<T> Expr for T
where
    // Of two errors with one cause the compiler shows the first, and `Divisor` is the better advice.
    T: Subexpr + Term<Divisor: Divisor, Left: Expr, Right: Expr>,
    T::Divisor: Divides<IsZero: Permits<T::ByZero>>,
    T: Copy + Debug + Default + Send + Sync,
{
}

/// The value of an expression that stands for an extent, a stride or a count. Only a constant may call it.
pub(crate) const fn number<E: Expr>() -> usize {
    match require_at_build(E::AST.fold(None)) {
        Some(value) if value <= usize::MAX as u64 => value as usize,
        Some(value) => LayoutError::ValueTooLarge { k: 0, value, limit: usize::MAX }.refuse(),
        None => refuse_build!(
            "an extent, a stride or a count cannot depend on `k`; \
             use an expression of constants alone, such as `Mult<Const<N>, U2>`"
        ),
    }
}
