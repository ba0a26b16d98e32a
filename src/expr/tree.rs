//! The `Expr` trait, and the sealed trait behind it.

use core::fmt::Display;

use super::constant::require;
use super::cuda::{ExprFunction, Name};
use super::node::Node;
use super::outcome::{Accepted, Outcome};

/// Anything built of operators and operands, whether or not it divides by zero.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index expression",
    label = "expected `Ik`, a typenum number such as `U5`, `Const<N>`, or an operator such as `Add<Ik, U5>`"
)]
pub trait Tree: 'static {
    #[doc(hidden)]
    const NODE: &'static Node;
    /// Whether `NODE` is an operator on `Left` and `Right`.
    #[doc(hidden)]
    const HAS_OPERANDS: bool;
    #[doc(hidden)]
    type Left: Tree;
    #[doc(hidden)]
    type Right: Tree;
    /// The faults of the constant divisors. It is a tree of pairs, so that one bound on a generic
    /// operand is enough to accept the whole.
    #[doc(hidden)]
    type Divisors;
    /// The outcome at `K`, computed in types.
    #[doc(hidden)]
    type At<K: Outcome>: Outcome;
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

pub(crate) const fn checked(node: &'static Node) -> &'static Node {
    require!(node.check());
    node
}

/// Makes a type an `Expr`, given its generic parameters in brackets and its tree.
macro_rules! opaque_expr {
    ([$($generics:tt)*] $type:ty = $node:expr) => {
        impl<$($generics)*> $crate::expr::tree::Tree for $type {
            const NODE: &'static $crate::expr::node::Node = $node;
            const HAS_OPERANDS: bool = false;
            type Left = $crate::Ik;
            type Right = $crate::Ik;
            type Divisors = $crate::expr::outcome::Fine;
            type At<K: $crate::expr::outcome::Outcome> = $crate::expr::outcome::Opaque;
        }
    };
}
pub(crate) use opaque_expr;
