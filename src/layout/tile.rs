//! Layouts that an index expression defines.

use core::fmt;
use core::marker::PhantomData;

use super::derived::Repeated;
use super::description::{Description, MAX_RANK, TileMap};
use super::dim::{Dim, StaticShape};
use super::proof::{self, Proof};
use super::traits::{Layout, Sealed};
use crate::error::build::require_at_build;
use crate::expr::coordinate::Scope;
use crate::expr::node::Node;
use crate::expr::tree::Tree;
use crate::{Expr, LayoutError};

/// A layout of the static shape `S`, whose element at row-major position `k` lies at offset `E(k)`.
///
/// In `E`, `k[0]`, `k[1]` and so on are the element's [coordinates](crate::Coordinate).
///
/// A tile is proved when it is built: a zero divisor, a negative value or an overflow at any `k` is
/// a build error that names the `k`, and so is writing to a tile that puts two elements in one
/// place. Regular tiles are proved by their structure, at any size. An irregular one that is too
/// large to enumerate at compile time is checked once, when first viewed.
///
/// ```
/// use tilex::consts::U32;
/// use tilex::{Tile, expr};
///
/// type Padded = Tile<(U32, U32), expr!(k[0] * 33 + k[1])>;
/// const _: () = assert!(Padded::SPAN == 1055 && Padded::IS_INJECTIVE);
/// let batch = Padded::new().repeat(100, 1056);
/// ```
pub struct Tile<S, E>(PhantomData<Invariant<(S, E)>>);

/// A subtype of an expression may lift another layout, so a checked view must not coerce to one.
type Invariant<T> = fn(T) -> T;

impl<S, E> Tile<S, E> {
    /// The tile.
    // On one line, since an error quotes it.
    #[rustfmt::skip]
    pub const fn new() -> Self where S: StaticShape, E: Expr {
        let _ = Self::PROOF;
        Self(PhantomData)
    }

    /// `count` copies of the tile, `stride` elements apart, along a new leading axis.
    pub const fn repeat<N: Dim, T: Dim>(self, count: N, stride: T) -> Repeated<Self, N, T> {
        Repeated { layout: self, count, stride }
    }
}

impl<S: StaticShape, E: Tree> Tile<S, E> {
    /// The shape, with the strides of `k`.
    pub(super) const DENSE: Description =
        require_at_build(Description::row_major(&S::KNOWN.unwrap()));

    /// The expression, with its coordinates spelled in `k`.
    pub(super) const NODE: &'static Node = E::Within::<S>::NODE;

    /// `None` if the proof must wait for run time.
    pub(super) const PROOF: &'static Option<Proof> =
        &require_at_build(proof::at_build_time(Self::NODE, Self::DENSE.len()));
}

impl<S: StaticShape> Scope for S {
    const EXTENTS: &'static [usize] = Extents::<S>::PADDED.split_at(S::COUNT.unwrap()).0;
}

struct Extents<S>(PhantomData<S>);

impl<S: StaticShape> Extents<S> {
    const PADDED: &'static [usize; MAX_RANK] = &{
        let dense = require_at_build(Description::row_major(&S::KNOWN.unwrap()));
        let (mut extents, mut axis) = ([1; MAX_RANK], 0);
        while axis < dense.rank {
            extents[axis] = dense.axes[axis].extent;
            axis += 1;
        }
        extents
    };
}

impl Description {
    /// This dense layout's offsets as the `k` of a tile.
    pub(super) const fn through(mut self, tile: TileMap) -> Self {
        let mut index = 0;
        while index < self.rank {
            let axis = &mut self.axes[index];
            (axis.stride, axis.tile_stride) = (0, axis.stride);
            index += 1;
        }
        self.tile = Some(tile);
        self
    }
}

impl<S: StaticShape, E: Tree> Sealed for Tile<S, E> {}

// Bounded by `Tree`, not `Expr`, so that a zero divisor is reported once, at `new`.
impl<S: StaticShape, E: Tree> Layout for Tile<S, E> {
    const RANK: Option<usize> = S::COUNT;
    const STATIC: Option<Description> = match Self::PROOF {
        Some(proof) => Some(Self::DENSE.through(proof.map())),
        None => None,
    };

    #[inline]
    fn describe(&self, description: &mut Description) -> Result<(), LayoutError> {
        match &Self::STATIC {
            Some(known) => *description = *known,
            None => {
                *description = Self::DENSE.through(proof::cached(Self::NODE, Self::DENSE.len())?)
            }
        }
        Ok(())
    }
}

impl<S, E> Clone for Tile<S, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, E> Copy for Tile<S, E> {}

impl<S: StaticShape, E: Expr> Default for Tile<S, E> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: StaticShape, E: Tree> fmt::Debug for Tile<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Tile(")?;
        f.debug_list().entries(Self::DENSE.axes().iter().map(|axis| axis.extent)).finish()?;
        write!(f, ", {})", Self::NODE)
    }
}
