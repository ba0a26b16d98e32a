//! Tiles that many kernels want.

use core::marker::PhantomData;

use super::dim::StaticShape;
use crate::expr::coordinate::Scope;
use crate::expr::node::{BinaryOp, Node};
use crate::expr::opaque_expr;
use crate::{Tile, expr};

/// A matrix whose rows start `Pitch` elements apart.
///
/// ```
/// use tilex::consts::{U32, U33};
/// use tilex::layouts::Padded;
///
/// const _: () = assert!(Padded::<U32, U32, U33>::worst_bank_conflict(0, 4, 1) == 1);
/// ```
pub type Padded<Rows, Columns, Pitch> =
    Tile<(Rows, Columns), expr!(k / { Columns } * { Pitch } + k % { Columns })>;

/// A matrix stored as blocks of `Height` by `Width`: the blocks are in row-major order, and so is
/// each inside. Those at the edges are padded to the full size, which may make the [`Tile`] irregular.
///
/// ```
/// use tilex::consts::{U2, U4};
/// use tilex::{Layout, layouts::Blocked};
///
/// assert_eq!(Blocked::<U4, U4, U2, U2>::new().to_any()?.offset_at(&[1, 2]), Some(6));
/// # Ok::<(), tilex::Error>(())
/// ```
#[rustfmt::skip]
pub type Blocked<Rows, Columns, Height, Width> = Tile<
    (Rows, Columns),
    expr!(
        (k / {Columns} / {Height} * div_ceil({Columns}, {Width}) + k % {Columns} / {Width})
            * ({Height} * {Width})
            + k / {Columns} % {Height} * {Width}
            + k % {Columns} % {Width}
    ),
>;

/// A matrix in Morton, or Z, order: the bits of the column and the row alternate, the column's lowest.
///
/// A rectangle is a line of such squares. Extents that are not powers of two leave gaps, and may make
/// the [`Tile`] irregular.
///
/// ```
/// use tilex::consts::U4096;
/// use tilex::{Layout, layouts::Morton};
///
/// const _: () = assert!(Morton::<U4096, U4096>::IS_BIJECTION);
/// assert_eq!(Morton::<U4096, U4096>::new().to_any()?.offset_at(&[2, 3]), Some(0b1101));
/// # Ok::<(), tilex::Error>(())
/// ```
pub type Morton<Rows, Columns> = Tile<(Rows, Columns), MortonOrder<Rows, Columns>>;

/// The index expression of [`Morton`]. [`Eval`](crate::Eval) does not take it.
pub struct MortonOrder<Rows, Columns>(PhantomData<fn() -> (Rows, Columns)>);

/// Entry `n` moves bit `i` of `k` to bit `2·i`, for each `i` below `n`.
static SPREAD: [Node; 33] = {
    macro_rules! moved {
        ($($bit:literal)*) => {
            [$(&Node::Binary(
                BinaryOp::Shl,
                &Node::Binary(BinaryOp::And, &Node::Index, &Node::Literal(1 << $bit)),
                &Node::Literal($bit),
            )),*]
        };
    }
    let moved: [&Node; 32] = moved!(
        0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
    );
    let (mut spread, mut bit) = ([Node::Literal(0); 33], 1);
    spread[1] = Node::Binary(BinaryOp::And, &Node::Index, &Node::Literal(1));
    while bit < 32 {
        spread[bit + 1] = Node::Binary(BinaryOp::Or, &SPREAD[bit], moved[bit]);
        bit += 1;
    }
    spread
};

impl<Rows, Columns> MortonOrder<Rows, Columns>
where
    (Rows, Columns): StaticShape,
{
    const ROWS: u64 = <(Rows, Columns)>::EXTENTS[0] as u64;
    const COLUMNS: u64 = <(Rows, Columns)>::EXTENTS[1] as u64;
    /// The bits that each of the row and the column has within a square.
    const BITS: u32 = if Self::ROWS < Self::COLUMNS { Self::ROWS } else { Self::COLUMNS }
        .next_power_of_two()
        .ilog2();

    const PITCH: &Node = &Node::Literal(if Self::COLUMNS == 0 { 1 } else { Self::COLUMNS });
    const ROW: &Node = &Node::Binary(BinaryOp::Div, &Node::Index, Self::PITCH);
    const COLUMN: &Node = &Node::Binary(BinaryOp::Mod, &Node::Index, Self::PITCH);
    const SPREAD: &Node = &SPREAD[Self::BITS as usize];
    const WITHIN_SQUARE: &Node = &Node::Binary(
        BinaryOp::Or,
        &Node::Binary(BinaryOp::Shl, &Node::Substitute(Self::SPREAD, Self::ROW), &Node::Literal(1)),
        &Node::Substitute(Self::SPREAD, Self::COLUMN),
    );
    const SQUARE: &Node = &Node::Binary(
        BinaryOp::Shr,
        if Self::ROWS < Self::COLUMNS { Self::COLUMN } else { Self::ROW },
        &Node::Literal(Self::BITS as u64),
    );
    const OFFSET: &Node = &Node::Binary(
        BinaryOp::Or,
        &Node::Binary(BinaryOp::Shl, Self::SQUARE, &Node::Literal(2 * Self::BITS as u64)),
        Self::WITHIN_SQUARE,
    );
}

opaque_expr!(MortonOrder<Rows, Columns> where [(Rows, Columns): StaticShape] = Self::OFFSET);
