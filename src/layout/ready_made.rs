//! Tiles that many kernels want.

use core::marker::PhantomData;

use super::dim::StaticDim;
use crate::expr::constant::Message;
use crate::expr::node::{BinaryOp, Node};
use crate::expr::opaque_expr;
use crate::expr::outcome::{Fine, Opaque, Outcome};
use crate::expr::tree::{Role, Term, Tree};
use crate::{And, Ik, Shl, Shr, Tile, expr};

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

impl<Rows: StaticDim, Columns: StaticDim> MortonOrder<Rows, Columns> {
    const ROWS: u64 = Rows::KNOWN.unwrap().value as u64;
    const COLUMNS: u64 = Columns::KNOWN.unwrap().value as u64;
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

opaque_expr!([Rows: StaticDim, Columns: StaticDim] MortonOrder<Rows, Columns> = Self::OFFSET);

/// CuTe's swizzle, as an index expression: it xors the `B` bits of `k` that start at bit `M + S` into
/// the `B` bits that start at bit `M`. A negative `S` xors those at `M` into those at `M - S`.
///
/// So it keeps runs of `2^M` elements together. `|S|` must be at least `B`. To swizzle another
/// expression, [`Substitute`](crate::Substitute) it. [`Eval`](crate::Eval) does not take a swizzle.
///
/// ```
/// use tilex::consts::U64;
/// use tilex::{Tile, layouts::Swizzle};
///
/// // Lanes that go down a column, eight f16 each, meet no conflict.
/// type Shared = Tile<(U64, U64), Swizzle<3, 3, 3>>;
/// const _: () = assert!(Shared::WIDEST_VECTOR == 8 && Shared::worst_bank_conflict(0, 2, 8) == 1);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Swizzle<const B: usize, const M: usize, const S: isize>;

impl<const B: usize, const M: usize, const S: isize> Swizzle<B, M, S> {
    /// The bit that is read from, the mask, and the bit that is written to.
    const NUMBERS: [u64; 3] = {
        let (b, m, s) = (B as i128, M as i128, S as i128);
        if s.abs() < b || b + m + s.abs() > 63 {
            let text = "Swizzle<{}, {}, {}> is not valid: \
                        |S| must be at least B, and B + M + |S| at most 63";
            Message::new(text, &[b, m, s]).panic();
        }
        let (near, far) = (M as u64, (m + s.abs()) as u64);
        if S < 0 { [near, (1 << B) - 1, far] } else { [far, (1 << B) - 1, near] }
    };
}

/// One of a swizzle's numbers, as an expression.
pub struct Number<Of, const INDEX: usize>(PhantomData<Of>);

opaque_expr! {
    [const B: usize, const M: usize, const S: isize, const INDEX: usize]
    Number<Swizzle<B, M, S>, INDEX> = &Node::Literal(Swizzle::<B, M, S>::NUMBERS[INDEX])
}

// Spelled in types, so that `eval` compiles to the plain arithmetic.
#[diagnostic::do_not_recommend]
impl<const B: usize, const M: usize, const S: isize> Term for Swizzle<B, M, S> {
    const ROLE: Role = Role::Binary(BinaryOp::Xor);
    type Left = Ik;
    type Right = Shl<And<Shr<Ik, Number<Self, 0>>, Number<Self, 1>>, Number<Self, 2>>;
    type Divisor<R: Tree> = Fine;
    type At<L: Tree, R: Tree, K: Outcome> = Opaque;
}
