//! The rules of [`crate::layout::check`] that a view adds to a layout's.

use crate::LayoutError;
use crate::expr::constant::attempt;
use crate::layout::check::{LIMIT, check_nested};
use crate::layout::description::{Axis, Description, MAX_RANK, Overlap, TileMap};
use crate::layout::proof::MAX_DIGITS;

impl Description {
    /// Rule 4, for a view that starts `offset` elements into a buffer of `len`.
    #[inline]
    pub(super) const fn check_bounds(&self, offset: usize, len: usize) -> Result<(), LayoutError> {
        let (start, end) = (offset as i128, if len < LIMIT { len } else { LIMIT } as i128);
        match self.bounds() {
            None if start <= end => Ok(()),
            None => Err(LayoutError::OutOfBounds { first: start, last: start, len }),
            Some((first, last)) if start + first >= 0 && start + last < end => Ok(()),
            Some((first, last)) => {
                Err(LayoutError::OutOfBounds { first: start + first, last: start + last, len })
            }
        }
    }

    /// Rule 5, but for a tile whose overlap is `Unknown`, which the caller must settle.
    #[inline]
    pub(super) const fn check_distinct(&self) -> Result<(), LayoutError> {
        match &self.tile {
            _ if self.is_empty() => Ok(()),
            None => check_nested(self.axes(), 0),
            Some(tile) => self.check_distinct_with(tile),
        }
    }

    /// An axis moves either through the tile or through memory, never both.
    const fn check_distinct_with(&self, tile: &TileMap) -> Result<(), LayoutError> {
        if let Overlap::At(first, second) = tile.overlap {
            return Err(LayoutError::TileOverlaps { first, second, offset: tile.value(first) });
        }
        let mut inside = [Axis::UNIT; MAX_RANK];
        let mut outside = [Axis::UNIT; MAX_RANK + MAX_DIGITS];
        let mut index = 0;
        while index < self.rank {
            let axis = self.axes[index];
            if axis.tile_stride == 0 {
                outside[index] = axis;
            } else {
                inside[index] = Axis { stride: axis.tile_stride, ..axis };
            }
            index += 1;
        }
        attempt!(check_nested(inside.split_at(self.rank).0, 0));
        let as_block = check_nested(outside.split_at(self.rank).0, tile.span - 1 - tile.lowest);
        if as_block.is_ok() || tile.digits.is_empty() {
            return as_block;
        }
        // Copies may still fit in each other's gaps, as tiles side by side in a matrix do.
        while index < self.rank + tile.digits.len() {
            let digit = tile.digits[index - self.rank];
            outside[index] = Axis { extent: digit.radix, stride: digit.stride, ..Axis::UNIT };
            index += 1;
        }
        if check_nested(outside.split_at(index).0, 0).is_ok() { Ok(()) } else { as_block }
    }
}
