//! A constant layout as an index expression.
//!
//! Nothing is computed until the type is used. Each node is a constant of its own: rustc follows
//! every pointer of an allocation anew, so nodes kept in shared arrays take exponential time.

use core::marker::PhantomData;

use super::Layout;
use super::builder::Leaf;
use crate::expr::node::{BinaryOp, Node};
use crate::expr::opaque_expr;

/// A type that names a constant [`Layout`], so that it can be [`Lifted`].
pub trait ConstLayout: 'static {
    /// The layout.
    const LAYOUT: Layout;
}

/// The [`Expr`](crate::Expr) whose value at `k` is the offset of index `k` in `L::LAYOUT`.
///
/// It works in [`eval`](crate::eval), in a [`Tile`](crate::Tile) and inside other expressions, but
/// not in [`Eval`](crate::Eval). Past the size of the layout, the last mode runs on.
///
/// A tile's `k` is row-major, and a layout's index has its first mode fastest. So a tile's shape
/// lists the modes last first, unless [`Layout::reverse_modes`] has turned them round:
///
/// ```
/// use tilex::algebra::{ConstLayout, Layout, Lifted, layout, unwrap};
/// use tilex::{Const, Tile, eval};
///
/// /// A 4 × 6 matrix, stored as row-major 2 × 2 blocks.
/// struct Blocks;
///
/// impl ConstLayout for Blocks {
///     const LAYOUT: Layout =
///         unwrap(layout("(2,2):(2,1)").blocked_product(&layout("(2,3):(3,1)"))).reverse_modes();
/// }
///
/// let tile = Tile::<(Const<4>, Const<6>), Lifted<Blocks>>::new();
/// const _: () = assert!(eval::<Lifted<Blocks>>(6 + 2) == 6); // row 1, column 2
/// ```
///
/// A layout that is refused is a build error where its type is first used:
///
/// ```compile_fail,E0080
/// # use tilex::algebra::{ConstLayout, Layout, Lifted, layout, unwrap};
/// struct Refused;
///
/// impl ConstLayout for Refused {
///     const LAYOUT: Layout = unwrap(layout("(2,2):(1,10)").compose(&layout("(2,2):(1,1)")));
/// }
///
/// let _ = tilex::eval::<Lifted<Refused>>(3);
/// ```
pub struct Lifted<L>(PhantomData<fn() -> L>);

opaque_expr!(Lifted<L> where [L: ConstLayout] = Term::<L, Last>::SUM);

impl<L: ConstLayout> Lifted<L> {
    const FLAT: &'static Layout = &L::LAYOUT.coalesce_unbounded();
}

/// A mode, counted back from the last.
trait Cursor {
    const FROM_END: usize;
}

struct Last;
struct Before<P>(PhantomData<P>);

impl Cursor for Last {
    const FROM_END: usize = 0;
}

impl<P: Cursor> Cursor for Before<P> {
    const FROM_END: usize = P::FROM_END + 1;
}

/// One mode's `k / below % extent * stride`, without the operators that change nothing.
struct Term<L, P>(PhantomData<(L, P)>);

impl<L: ConstLayout, P: Cursor> Term<L, P> {
    const MODE: usize = Lifted::<L>::FLAT.len - 1 - P::FROM_END;
    const BELOW: u64 = Lifted::<L>::FLAT.index_stride(Self::MODE) as u64;
    const LEAF: Leaf = Lifted::<L>::FLAT.leaves[Self::MODE];

    const QUOTIENT: &'static Node = match Self::BELOW {
        1 => &Node::Index,
        _ => &Node::Binary(BinaryOp::Div, &Node::Index, &Node::Literal(Self::BELOW)),
    };
    // The last digit is not reduced, so that its mode runs on.
    const DIGIT: &'static Node = match P::FROM_END {
        0 => Self::QUOTIENT,
        _ => &Node::Binary(BinaryOp::Mod, Self::QUOTIENT, &Node::Literal(Self::LEAF.extent as u64)),
    };
    const PRODUCT: &'static Node = match Self::LEAF.stride {
        0 => &Node::Literal(0),
        1 => Self::DIGIT,
        _ => &Node::Binary(BinaryOp::Mult, Self::DIGIT, &Node::Literal(Self::LEAF.stride as u64)),
    };
    const EARLIER: &'static Node = match Self::MODE {
        0 => &Node::Literal(0),
        _ => Self::sum_before(),
    };
    /// The terms up to this one.
    const SUM: &'static Node = match (Self::EARLIER, Self::PRODUCT) {
        (Node::Literal(0), only) | (only, Node::Literal(0)) => only,
        _ => &Node::Binary(BinaryOp::Add, Self::EARLIER, Self::PRODUCT),
    };

    /// A constant evaluates every constant that it names, even in an arm that is not taken; a
    /// function does so only when called. That is what ends the recursion.
    #[inline]
    const fn sum_before() -> &'static Node {
        Term::<L, Before<P>>::SUM
    }
}
