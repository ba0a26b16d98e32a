//! The checks that kernels trust. Of every view:
//!
//! 1. The extents that are not 0 multiply to at most `isize::MAX`.
//! 2. Each stride's magnitude, and the distance from the lowest offset to the highest, fit in an
//!    `isize`. So does every partial sum of an offset, in any order.
//! 3. Every `k` is below the tile's `len`.
//! 4. Every offset is within the buffer.
//! 5. In a destination, no two elements share a place.
//!
//! A `Layout` hands out only descriptions that meet 1 to 3. A view adds 4 and 5.

use super::description::{Axis, Description, MAX_RANK, TileMap};
use super::dim::Entry;
use crate::LayoutError;
use crate::expr::constant::require;

/// The most that a count, a stride or an offset may be.
pub(crate) const LIMIT: usize = isize::MAX as usize;

impl Axis {
    pub(crate) const UNIT: Self =
        Self { extent: 1, stride: 0, tile_stride: 0, static_extent: true, static_stride: true };

    /// Axis number `axis`, which steps through memory.
    #[inline]
    pub(crate) const fn new(
        axis: usize,
        extent: Entry,
        stride: Entry,
    ) -> Result<Self, LayoutError> {
        if stride.value > LIMIT {
            let (extent, stride) = (extent.value, stride.value as i128);
            return Err(LayoutError::StrideOverflow { axis, extent, stride });
        }
        Ok(Self {
            extent: extent.value,
            stride: stride.value as isize,
            tile_stride: 0,
            static_extent: extent.is_static,
            static_stride: stride.is_static,
        })
    }
}

impl Description {
    /// Rank 0: one element, at offset 0.
    pub(crate) const SCALAR: Self =
        Self { rank: 0, axes: [Axis::UNIT; MAX_RANK], offset: 0, tile: None, tile_start: 0 };

    /// The number of elements.
    #[inline]
    pub const fn len(&self) -> usize {
        let (mut len, mut index) = (1, 0);
        while index < self.rank {
            len *= self.axes[index].extent;
            index += 1;
        }
        len
    }

    /// Whether there are no elements.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The offset of the element at a row-major `position`, which is below `len()`.
    pub const fn offset_of(&self, mut position: usize) -> isize {
        let (mut offset, mut k) = (self.offset, self.tile_start as isize);
        let mut index = self.rank;
        while index > 0 {
            index -= 1;
            let axis = &self.axes[index];
            offset += (position % axis.extent) as isize * axis.stride;
            k += (position % axis.extent) as isize * axis.tile_stride;
            position /= axis.extent;
        }
        match &self.tile {
            Some(tile) => offset + tile.value(k as usize) as isize,
            None => offset,
        }
    }

    /// Rules 1 and 2. Rule 3 holds of a whole tile, and no rearrangement names a new `k`.
    #[inline]
    pub(crate) const fn check(&self) -> Result<(), LayoutError> {
        let (mut count, mut index) = (1_usize, 0);
        let mut reach = match &self.tile {
            Some(tile) => tile.span.saturating_sub(1),
            None => 0,
        };
        while index < self.rank {
            let Axis { extent, stride, .. } = self.axes[index];
            let steps = extent.saturating_sub(1);
            count = count.saturating_mul(steps + 1);
            if count > LIMIT {
                return Err(LayoutError::SizeOverflow { axis: index, extent });
            }
            reach = reach.saturating_add(steps.saturating_mul(stride.unsigned_abs()));
            if reach > LIMIT || stride == isize::MIN {
                let stride = stride as i128;
                return Err(LayoutError::StrideOverflow { axis: index, extent, stride });
            }
            index += 1;
        }
        Ok(())
    }

    /// Bounds on the offsets, unless there are none. They count the whole of a tile.
    #[inline]
    pub(crate) const fn bounds(&self) -> Option<(i128, i128)> {
        let (mut below, mut above, mut index) = (0, 0, 0);
        while index < self.rank {
            let Axis { extent, stride, .. } = self.axes[index];
            if extent == 0 {
                return None;
            }
            let reach = (extent - 1) as isize * stride;
            *(if reach < 0 { &mut below } else { &mut above }) += reach;
            index += 1;
        }
        let (mut first, mut last) = (below as i128, above as i128);
        if let Some(tile) = &self.tile {
            first += tile.lowest as i128;
            last += tile.span as i128 - 1;
        }
        Some((first + self.offset as i128, last + self.offset as i128))
    }
}

/// Checks that each stride passes all that the smaller ones reach, from a block that reaches `block`.
#[inline]
pub(crate) const fn check_nested(axes: &[Axis], block: usize) -> Result<(), LayoutError> {
    let mut index = 0;
    while index < axes.len() {
        let Axis { extent, stride, .. } = axes[index];
        let (mut reach, mut other) = (block, 0);
        while extent > 1 && other < axes.len() {
            let step = axes[other].stride.unsigned_abs();
            if step < stride.unsigned_abs() || step == stride.unsigned_abs() && other > index {
                reach = reach.saturating_add((axes[other].extent - 1).saturating_mul(step));
            }
            other += 1;
        }
        if extent > 1 && stride.unsigned_abs() <= reach {
            let span = reach.saturating_add(1);
            return Err(LayoutError::MayOverlap { axis: index, stride, span });
        }
        index += 1;
    }
    Ok(())
}

impl TileMap {
    /// The offset of `k`, which is below `len`.
    pub const fn value(&self, k: usize) -> usize {
        require(self.expr.eval(k as u64)) as usize
    }
}
