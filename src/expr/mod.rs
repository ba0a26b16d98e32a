//! Index expressions: types that compute an offset from an index `k`.
//!
//! Each has a constant tree, a [`node::Node`], and everything but `Eval` works on that.
//!
//! Elsewhere in the crate, a type becomes an `Expr` by giving only its tree:
//!
//! ```text
//! crate::expr::opaque_expr!([L: ConstLayout] Lifted<L> = tree_of::<L>());
//! ```
//!
//! It then works in `eval`, `Tile` and kernels, and as an operand, but not in `Eval`.
//! The tree must keep within `node::MAX_DEPTH` and `node::MAX_SIZE`.

pub(crate) mod constant;
pub(crate) mod cuda;
mod evaluate;
mod infix;
pub(crate) mod natural;
pub(crate) mod node;
mod operators;
pub(crate) mod outcome;
mod syntax;
pub(crate) mod tree;

pub(crate) use tree::opaque_expr;

pub(crate) mod public {
    pub use super::evaluate::{Eval, EvalAt, eval};
    pub use super::operators::{
        Add, And, Const, Div, DivCeil, Ik, Max, Min, Mod, Mult, Or, RoundUp, Shl, Shr, Sub,
        Substitute, Xor,
    };
    pub use super::tree::Expr;
}

pub(crate) mod hidden {
    pub use super::node::{BinaryOp, Node};
    pub use super::syntax::{Literal, nibble};
}
