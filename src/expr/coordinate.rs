//! Coordinates, and their spelling in `k`.

use core::marker::PhantomData;

use super::constant::Message;
use super::declare::{leaf, subexpr};
use super::node::{BinaryOp, Node};
use super::outcome::Opaque;
use crate::error::build::refuse_build;

/// `k[AXIS]`: an element's coordinate along an axis of a [`Tile`](crate::Tile), slowest axis first.
///
/// The tile spells it in `k`. In the shape `(A, B, C)`, `k[0]` is `k / (B * C)`, `k[1]` is
/// `k / C % B`, and `k[2]` is `k % C`. So the proofs and the kernel are those of that spelling.
/// A coordinate that the shape lacks, or one outside a tile, is a build error.
///
/// ```
/// use tilex::consts::U32;
/// use tilex::{Tile, expr};
///
/// type Padded = Tile<(U32, U32), expr!(k[0] * 33 + k[1])>;
/// assert_eq!(format!("{:?}", Padded::new()), "Tile([32, 32], k / 32 * 33 + k % 32)");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Coordinate<const AXIS: usize>;

subexpr!([const AXIS: usize] Coordinate<AXIS>);
leaf! {
    [const AXIS: usize] Coordinate<AXIS> = outside_a_tile(AXIS), within S: InK<S, AXIS>, at K: Opaque,
    is a number: typenum::B0
}

#[track_caller]
const fn outside_a_tile(axis: usize) -> &'static Node {
    let text = "the coordinate k[{}] is outside a tile: only the expression of a `Tile` has a shape \
                to take it from; elsewhere, write it in `k`";
    Message::new(text, &[axis as i128]).panic()
}

/// The shape that coordinates refer to.
pub trait Scope {
    /// Slowest first. Those that are not 0 multiply to at most `isize::MAX`.
    const EXTENTS: &'static [usize];
}

/// A coordinate of the shape `S`, as one would write it by hand.
pub struct InK<S, const AXIS: usize>(PhantomData<S>);

impl<S: Scope, const AXIS: usize> InK<S, AXIS> {
    /// The axis's extent, and how far a step along it moves `k`.
    const PLACE: (u64, u64) = place::<S>(AXIS);
    const QUOTIENT: &'static Node = if AXIS == S::EXTENTS.len().saturating_sub(1) {
        &Node::Index
    } else {
        &Node::Binary(BinaryOp::Div, &Node::Index, &Node::Literal(Self::PLACE.1))
    };
}

leaf! {
    [S: Scope, const AXIS: usize] InK<S, AXIS> = match AXIS {
        0 => Self::QUOTIENT,
        _ => &Node::Binary(BinaryOp::Mod, Self::QUOTIENT, &Node::Literal(Self::PLACE.0)),
    }
}

/// An empty axis counts as 1, so that an empty tile does not divide by zero.
const fn place<S: Scope>(axis: usize) -> (u64, u64) {
    let extents = S::EXTENTS;
    if axis >= extents.len() {
        refuse_build!(
            "there is no coordinate k[{}]: the tile's shape has rank {}, and an axis must be below that",
            axis,
            extents.len()
        );
    }
    let (mut extent, mut weight, mut index) = (1, 1, extents.len());
    while index > axis {
        index -= 1;
        weight *= extent;
        extent = if extents[index] == 0 { 1 } else { extents[index] as u64 };
    }
    (extent, weight)
}
