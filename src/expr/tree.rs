//! The `Expr` trait, and the sealed traits behind it.

use core::fmt::Display;

use super::constant::require;
use super::cuda::{ExprFunction, Name};
use super::node::{BinaryOp, Node};
use super::outcome::{Accepted, Fine, Opaque, Outcome};

/// What a [`Term`] does with its operands.
pub enum Role {
    /// It has none, and stands for this tree.
    Leaf(&'static Node),
    Binary(BinaryOp),
    Substitute,
}

/// One level of an expression: a leaf, or an operator whatever its operands are.
///
/// An operand that is no expression fails this trait, which names it in the error. The impls are
/// `do_not_recommend`, so that the error does not list them; they have no bounds for that to hide.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index expression",
    label = "expected `Ik`, a typenum number such as `U5`, `Const<N>`, or an operator such as `Add<Ik, U5>`"
)]
pub trait Term {
    const ROLE: Role;
    type Left;
    type Right;
    /// The fault, if `R` is a divisor and is a constant zero.
    type Divisor<R: Tree>;
    type At<L: Tree, R: Tree, K: Outcome>: Outcome;
}

/// Anything built of operators and operands, whether or not it divides by zero.
pub trait Tree {
    #[doc(hidden)]
    const NODE: &'static Node;
    /// Whether `NODE` is an operator on `Left` and `Right`.
    #[doc(hidden)]
    const HAS_OPERANDS: bool;
    #[doc(hidden)]
    type Left: Tree;
    #[doc(hidden)]
    type Right: Tree;
    /// The faults of the constant divisors. It is a tree of tuples, so that one bound on a generic
    /// operand is enough to accept the whole.
    #[doc(hidden)]
    type Divisors;
    /// The outcome at `K`, computed in types.
    #[doc(hidden)]
    type At<K: Outcome>: Outcome;
}

/// The operand of a leaf.
pub struct End;

impl Tree for End {
    const NODE: &'static Node = &Node::Index;
    const HAS_OPERANDS: bool = false;
    type Left = Self;
    type Right = Self;
    type Divisors = Fine;
    type At<K: Outcome> = Opaque;
}

impl<T: Term<Left: Tree, Right: Tree>> Tree for T {
    const NODE: &'static Node = &match T::ROLE {
        Role::Leaf(node) => *node,
        Role::Binary(op) => Node::Binary(op, T::Left::NODE, T::Right::NODE),
        Role::Substitute => Node::Substitute(T::Left::NODE, T::Right::NODE),
    };
    const HAS_OPERANDS: bool = !matches!(T::ROLE, Role::Leaf(_));
    type Left = T::Left;
    type Right = T::Right;
    type Divisors =
        (<T::Left as Tree>::Divisors, <T::Right as Tree>::Divisors, T::Divisor<T::Right>);
    type At<K: Outcome> = T::At<T::Left, T::Right, K>;
}

/// An index expression: a type that computes an unsigned 64-bit value from an index `k`.
///
/// It is [`Ik`](crate::Ik), a typenum number, a [`Const`](crate::Const), or an operator such as
/// [`Add`](crate::Add) on two expressions; [`expr!`](crate::expr!) writes one in infix. A type that
/// divides by a constant zero is not an `Expr`. The trait is sealed.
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
/// A generic divisor might be zero, so it needs the bound on the whole: `where Div<Ik, E>: Expr`.
pub trait Expr: Tree<Divisors: Accepted> {
    #[doc(hidden)]
    const AST: &'static Node;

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

impl<E: Tree<Divisors: Accepted>> Expr for E {
    const AST: &'static Node = checked(E::NODE);
}

#[track_caller]
const fn checked(node: &'static Node) -> &'static Node {
    require(node.check());
    node
}

/// Makes a type an `Expr`, given its generic parameters in brackets and its tree.
macro_rules! opaque_expr {
    ([$($generics:tt)*] $type:ty = $node:expr) => {
        $crate::expr::opaque_expr!([$($generics)*] $type = $node, at K: $crate::expr::outcome::Opaque);
    };
    ([$($generics:tt)*] $type:ty = $node:expr, at $k:ident: $outcome:ty) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $crate::expr::tree::Term for $type {
            const ROLE: $crate::expr::tree::Role = $crate::expr::tree::Role::Leaf($node);
            type Left = $crate::expr::tree::End;
            type Right = $crate::expr::tree::End;
            type Divisor<Right: $crate::expr::tree::Tree> = $crate::expr::outcome::Fine;
            type At<
                Left: $crate::expr::tree::Tree,
                Right: $crate::expr::tree::Tree,
                $k: $crate::expr::outcome::Outcome,
            > = $outcome;
        }
    };
}
pub(crate) use opaque_expr;
