//! Index expressions: types that compute an offset from an index `k`.
//!
//! Each has a constant tree, a [`node::Node`], and everything but `Eval` works on that.
//!
//! Elsewhere in the crate, a type becomes an `Expr` by giving only its tree:
//!
//! ```text
//! crate::expr::opaque_expr!(Lifted<L> where [L: ConstLayout] = tree_of::<L>());
//! ```
//!
//! It then works in `eval`, `Tile` and kernels, and as an operand, but not in `Eval`.
//! The tree must keep within `node::MAX_DEPTH` and `node::MAX_SIZE`.

pub(crate) mod constant;
pub(crate) mod coordinate;
pub(crate) mod cuda;
pub(crate) mod declare;
mod divisor;
pub(crate) mod evaluate;
mod infix;
pub(crate) mod natural;
pub(crate) mod node;
mod operands;
mod operators;
pub(crate) mod outcome;
mod syntax;
pub(crate) mod tree;
pub(crate) mod unroll;

pub(crate) use declare::opaque_expr;

pub(crate) mod public {
    pub use super::coordinate::Coordinate;
    pub use super::divisor::Divisor;
    pub use super::evaluate::{AtNumber, Eval, EvalAt, eval};
    pub use super::operands::{Const, Constant, Ik};
    pub use super::operators::{
        Add, And, Div, DivCeil, Max, Min, Mod, Mult, Or, RoundUp, Shl, Shr, Sub, Substitute, Xor,
    };
    pub use super::tree::{Expr, Subexpr};
    pub use super::unroll::{LoopBody, static_for};
}

pub(crate) mod hidden {
    pub use super::node::{BinaryOp, Node};
    pub use super::syntax::{Advised, Literal, nibble, require_const_item};
}
