//! Rearrangements of a description's axes. Typed layouts, `AnyLayout` and views all come here.
//!
//! Each takes a checked description and leaves a checked one, whose elements are among the first's.
//! An entry stays static if all that it is computed from is.

use super::description::{Axis, Description, MAX_RANK};
use super::dim::{Entries, Entry};
use crate::LayoutError;
use crate::expr::constant::attempt;

impl Axis {
    /// `extent` steps, each `step` of this axis's.
    ///
    /// The strides fit wherever a step is really taken. Where none is, they do not matter.
    #[inline]
    const fn stepped(self, extent: Entry, step: Entry) -> Self {
        let (stride, tile_stride) = match (
            self.stride.checked_mul(step.value as isize),
            self.tile_stride.checked_mul(step.value as isize),
        ) {
            (Some(stride), Some(tile_stride)) if stride != isize::MIN => (stride, tile_stride),
            _ => (0, 0),
        };
        Self {
            extent: extent.value,
            stride,
            tile_stride,
            static_extent: extent.is_static,
            static_stride: self.static_stride && step.is_static,
        }
    }
}

const ONE: Entry = Entry { value: 1, is_static: true };

impl Description {
    #[inline]
    const fn axis(&self, axis: usize) -> Result<Axis, LayoutError> {
        if axis < self.rank {
            Ok(self.axes[axis])
        } else {
            Err(LayoutError::NoSuchAxis { axis, rank: self.rank })
        }
    }

    /// Makes room for `added` axes in place of the `removed` ones from `at` on.
    #[inline]
    const fn splice(&mut self, at: usize, removed: usize, added: usize) -> Result<(), LayoutError> {
        let (rank, after) = (self.rank - removed + added, self.rank - at - removed);
        if rank > MAX_RANK {
            return Err(LayoutError::RankTooHigh { rank });
        }
        let mut done = 0;
        while done < after {
            let index = if added > removed { after - 1 - done } else { done };
            self.axes[at + added + index] = self.axes[at + removed + index];
            done += 1;
        }
        self.rank = rank;
        Ok(())
    }

    /// Moves the first element `steps` along `axis`, to another element if there are any.
    #[inline]
    const fn advance(&mut self, axis: Axis, steps: usize) {
        if !self.is_empty() {
            self.offset += axis.stride * steps as isize;
            self.tile_start =
                (self.tile_start as isize + axis.tile_stride * steps as isize) as usize;
        }
    }

    #[inline]
    pub(super) const fn repeat(
        &mut self,
        count: &Entry,
        stride: &Entry,
    ) -> Result<(), LayoutError> {
        attempt!(self.splice(0, 0, 1));
        self.axes[0] = attempt!(Axis::new(0, *count, *stride));
        self.check()
    }

    #[inline]
    pub(super) const fn permute(&mut self, order: &Entries) -> Result<(), LayoutError> {
        if order.len() != self.rank {
            return Err(LayoutError::PermutationLength { len: order.len(), rank: self.rank });
        }
        let (order, before) = (attempt!(order.get()), *self);
        let (mut listed, mut index) = (0_u32, 0);
        while index < order.len() {
            let axis = order[index].value;
            self.axes[index] = attempt!(before.axis(axis));
            if listed >> axis & 1 == 1 {
                return Err(LayoutError::RepeatedAxis { axis });
            }
            listed |= 1 << axis;
            index += 1;
        }
        Ok(())
    }

    #[inline]
    pub(super) const fn slice(
        &mut self,
        axis: &Entry,
        start: &Entry,
        len: &Entry,
        step: &Entry,
    ) -> Result<(), LayoutError> {
        let (axis, start) = (axis.value, start.value);
        let before = attempt!(self.axis(axis));
        if step.value == 0 {
            return Err(LayoutError::ZeroStep { axis });
        }
        let reach =
            if len.value == 0 { 0 } else { (len.value - 1) as u128 * step.value as u128 + 1 };
        if start as u128 + reach > before.extent as u128 {
            let (len, step, extent) = (len.value, step.value, before.extent);
            return Err(LayoutError::SliceOutOfRange { len, start, step, axis, extent });
        }
        self.axes[axis] = before.stepped(*len, *step);
        self.advance(before, start);
        Ok(())
    }

    #[inline]
    pub(super) const fn flip(&mut self, axis: &Entry) -> Result<(), LayoutError> {
        let before = attempt!(self.axis(axis.value));
        self.advance(before, before.extent.saturating_sub(1));
        self.axes[axis.value] =
            Axis { stride: -before.stride, tile_stride: -before.tile_stride, ..before };
        Ok(())
    }

    #[inline]
    pub(super) const fn broadcast(&mut self, shape: &Entries) -> Result<(), LayoutError> {
        let shape = attempt!(shape.get());
        let Some(added) = shape.len().checked_sub(self.rank) else {
            return Err(LayoutError::BroadcastRank { rank: self.rank, target: shape.len() });
        };
        attempt!(self.splice(0, 0, added));
        let mut index = 0;
        while index < shape.len() {
            let (axis, target) = (&mut self.axes[index], shape[index]);
            if index < added || axis.extent == 1 && target.value != 1 {
                *axis = Axis::UNIT.stepped(target, ONE);
            } else if axis.extent == target.value {
                axis.static_extent |= target.is_static;
            } else {
                let (axis, extent, target) = (index - added, axis.extent, target.value);
                return Err(LayoutError::BroadcastExtent { axis, extent, target });
            }
            index += 1;
        }
        self.check()
    }

    #[inline]
    pub(super) const fn split(&mut self, axis: &Entry, parts: &Entries) -> Result<(), LayoutError> {
        let (axis, parts) = (axis.value, attempt!(parts.get()));
        let before = attempt!(self.axis(axis));
        attempt!(self.splice(axis, 1, parts.len()));
        let (mut step, mut index) = (ONE, parts.len());
        while index > 0 {
            index -= 1;
            self.axes[axis + index] = before.stepped(parts[index], step);
            step.value = step.value.saturating_mul(parts[index].value);
            step.is_static &= parts[index].is_static;
        }
        if step.value != before.extent {
            let (product, extent) = (step.value, before.extent);
            return Err(LayoutError::SplitMismatch { axis, product, extent });
        }
        self.check()
    }

    #[inline]
    pub(super) const fn merge(&mut self, first: &Entry, last: &Entry) -> Result<(), LayoutError> {
        let (first, last) = (first.value, last.value);
        let mut merged = attempt!(self.axis(last));
        if first > last {
            return Err(LayoutError::MergeOrder { first, last });
        }
        let (is_empty, mut axis) = (self.is_empty(), last);
        while axis > first {
            axis -= 1;
            let outer = self.axes[axis];
            let extent = merged.extent * outer.extent;
            let static_extent = merged.static_extent && outer.static_extent;
            if is_empty {
                merged = Axis::UNIT;
            } else if merged.extent == 1 {
                merged = outer;
            } else if outer.extent != 1 {
                attempt!(check_follows(axis, outer, merged));
            }
            merged = Axis { extent, static_extent, ..merged };
        }
        attempt!(self.splice(first, last - first + 1, 1));
        self.axes[first] = merged;
        Ok(())
    }

    #[inline]
    pub(super) const fn windows(
        &mut self,
        axis: &Entry,
        size: &Entry,
        step: &Entry,
    ) -> Result<(), LayoutError> {
        let axis = axis.value;
        let before = attempt!(self.axis(axis));
        if step.value == 0 {
            return Err(LayoutError::ZeroStep { axis });
        }
        if size.value == 0 || size.value > before.extent {
            return Err(LayoutError::WindowSize { size: size.value, axis, extent: before.extent });
        }
        let count = Entry {
            value: (before.extent - size.value) / step.value + 1,
            is_static: before.static_extent && size.is_static && step.is_static,
        };
        attempt!(self.splice(self.rank, 0, 1));
        self.axes[axis] = before.stepped(count, *step);
        self.axes[self.rank - 1] = before.stepped(*size, ONE);
        self.check()
    }
}

/// Checks that a step of `outer`, which is axis number `axis`, goes on where `inner` ends.
#[inline]
const fn check_follows(axis: usize, outer: Axis, inner: Axis) -> Result<(), LayoutError> {
    let (stride, step) = match (outer.tile_stride, inner.tile_stride) {
        (0, 0) => (outer.stride, inner.stride),
        (0, _) | (_, 0) => return Err(LayoutError::MergeAcrossTile { axis }),
        in_tile => in_tile,
    };
    let needed = step as i128 * inner.extent as i128;
    if stride as i128 == needed {
        Ok(())
    } else {
        Err(LayoutError::NotMergeable { axis, stride, needed })
    }
}
