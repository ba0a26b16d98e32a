//! Layouts that an index expression defines.

use core::fmt;
use core::marker::PhantomData;

use super::description::{Axis, Description, MAX_RANK, TileMap};
use super::dim::{Dim, Entry, StaticShape};
use super::proof::{self, Proof};
use super::traits::{Layout, Sealed};
use crate::expr::constant::{attempt, require};
use crate::expr::tree::Tree;
use crate::{Expr, LayoutError};

/// A layout of the static shape `S`, whose element at row-major position `k` lies at offset `E(k)`.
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
/// type Padded = Tile<(U32, U32), expr!(k / 32 * 33 + k % 32)>;
/// const _: () = assert!(Padded::SPAN == 1055 && Padded::IS_INJECTIVE);
/// let batch = Padded::new().repeat(100, 1056);
/// ```
pub struct Tile<S, E>(PhantomData<fn() -> (S, E)>);

impl<S, E> Tile<S, E> {
    /// The tile.
    pub const fn new() -> Self
    where
        S: StaticShape,
        E: Expr,
    {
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
    pub(super) const DENSE: Description = require!(Description::dense(&S::KNOWN.unwrap(), true));

    /// `None` if the proof must wait for run time.
    pub(super) const PROOF: &'static Option<Proof> =
        &require!(proof::at_build_time(E::NODE, Self::DENSE.len()));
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

    #[inline]
    const fn repeat(mut self, count: Entry, stride: Entry) -> Result<Self, LayoutError> {
        if self.rank == MAX_RANK {
            return Err(LayoutError::RankTooHigh { rank: MAX_RANK + 1 });
        }
        let mut index = self.rank;
        while index > 0 {
            self.axes[index] = self.axes[index - 1];
            index -= 1;
        }
        self.axes[0] = attempt!(Axis::new(0, count, stride));
        self.rank += 1;
        attempt!(self.check());
        Ok(self)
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
    fn try_description(&self) -> Result<Description, LayoutError> {
        match Self::STATIC {
            Some(description) => Ok(description),
            None => Ok(Self::DENSE.through(proof::cached(E::NODE, Self::DENSE.len())?)),
        }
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
        write!(f, ", {})", E::NODE)
    }
}

/// Copies of a tile along a new leading axis, made by [`Tile::repeat`].
#[derive(Clone, Copy, Debug)]
pub struct Repeated<L, N, T> {
    layout: L,
    count: N,
    stride: T,
}

impl<L, N, T> Repeated<L, N, T> {
    /// `count` copies of all this, `stride` elements apart, along another leading axis.
    pub const fn repeat<M: Dim, U: Dim>(self, count: M, stride: U) -> Repeated<Self, M, U> {
        Repeated { layout: self, count, stride }
    }
}

impl<L: Layout, N: Dim, T: Dim> Sealed for Repeated<L, N, T> {}

impl<L: Layout, N: Dim, T: Dim> Layout for Repeated<L, N, T> {
    const RANK: Option<usize> = match L::RANK {
        Some(rank) => Some(rank + 1),
        None => None,
    };
    const STATIC: Option<Description> = match (L::STATIC, N::KNOWN, T::KNOWN) {
        (Some(tile), Some(count), Some(stride)) => Some(require!(tile.repeat(count, stride))),
        _ => None,
    };

    #[inline]
    fn try_description(&self) -> Result<Description, LayoutError> {
        match Self::STATIC {
            Some(description) => Ok(description),
            None => {
                self.layout.try_description()?.repeat(self.count.argument(), self.stride.argument())
            }
        }
    }
}
