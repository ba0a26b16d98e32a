//! A layout as a value: all that the planner and the back ends know of it.

use crate::expr::node::Node;

/// The most axes that a layout has.
pub const MAX_RANK: usize = 16;

/// One axis of a [`Description`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub extent: usize,
    /// Elements of memory that a step moves.
    pub stride: isize,
    /// How far a step moves the tile's `k`; 0 where there is no tile.
    pub tile_stride: isize,
    /// Whether a kernel may bake in the extent.
    pub static_extent: bool,
    /// Whether a kernel may bake in both strides.
    pub static_stride: bool,
}

/// One mixed-radix digit of a tile's `k`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digit {
    pub radix: usize,
    pub stride: isize,
}

/// What is proved of an index expression for every `k` below `len`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileMap {
    /// Neither divides by zero, goes negative nor overflows.
    pub expr: &'static Node,
    pub len: usize,
    /// The value at `k = 0`.
    pub origin: usize,
    /// The largest value plus one.
    pub span: usize,
    /// A power of two, `v`, at most 16 and dividing `len`: where `v` divides `k` it divides `expr(k)`,
    /// and `expr(k + j) = expr(k) + j` for `j < v`.
    pub vector: usize,
    /// If not empty, `expr(k) = origin + Σ digit(k) · stride`, least significant digit first.
    /// Each radix is 2 or more, and they multiply to `len` or more.
    pub digits: &'static [Digit],
    /// The least value.
    pub lowest: usize,
    pub overlap: Overlap,
}

/// Whether two values of a tile's `k` share an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Overlap {
    Never,
    /// These two do, the lesser first.
    At(usize, usize),
    /// Only trying every `k` would tell.
    Unknown,
}

/// The element at index `i` lies at `offset + Σ i·stride + tile.expr(tile_start + Σ i·tile_stride)`.
#[derive(Clone, Copy, Debug)]
pub struct Description {
    pub rank: usize,
    /// Slowest first; those past `rank` mean nothing.
    pub axes: [Axis; MAX_RANK],
    pub offset: isize,
    pub tile: Option<TileMap>,
    pub tile_start: usize,
}

impl Description {
    /// The axes in use.
    pub const fn axes(&self) -> &[Axis] {
        self.axes.split_at(self.rank).0
    }
}
