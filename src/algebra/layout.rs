//! A layout as a value: its parts, its measures, and coalescing.

use super::builder::{Builder, Leaf};
use super::{MAX_MODES, Operand, Result, unwrap};
use crate::error::AlgebraError;
use crate::expr::constant::attempt;

/// A function from an index to an offset, written `shape:stride` with the first mode fastest.
///
/// The index is split into one digit for each extent, and the offset is the sum of each digit
/// times its stride. Extents are 1 or more and strides 0 or more; the size and the cosize fit
/// a `usize`. Two layouts are equal when they are written alike.
///
/// ```
/// use tilex::algebra::Layout;
///
/// let rows: Layout = "(2,3):(3,1)".parse()?;
/// assert!(rows.offsets().eq([0, 3, 1, 4, 2, 5]));
/// # Ok::<(), tilex::AlgebraError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    pub(super) leaves: [Leaf; MAX_MODES],
    /// 1 or more.
    pub(super) len: usize,
}

impl Layout {
    pub(super) const UNIT: Self = Self { leaves: [Leaf::UNIT; MAX_MODES], len: 1 };

    /// A layout with no nesting: `4:1` from one extent, `(4,2):(1,4)` from two, `1:0` from none.
    #[inline]
    pub const fn new(shape: &[usize], strides: &[usize]) -> Result<Self> {
        let (extents, count) = (shape.len(), strides.len());
        if extents != count {
            let mode = if extents < count { extents } else { count };
            return Err(AlgebraError::Incongruent { mode, extents, strides: count });
        }
        let mut flat = Builder::new();
        while flat.len < count {
            attempt!(flat.push(Leaf::new(shape[flat.len], strides[flat.len])));
        }
        flat.finish_flat(Operand::Only)
    }

    /// The layout whose top-level modes are the given ones: CuTe's `make_layout(a, b, ...)`.
    #[inline]
    pub const fn tuple(modes: &[Self]) -> Result<Self> {
        let mut tuple = Builder::new();
        let mut i = 0;
        while i < modes.len() {
            attempt!(tuple.append(&modes[i]));
            i += 1;
        }
        tuple.finish_tuple(Operand::Result)
    }

    /// The number of indices.
    #[inline]
    pub const fn size(&self) -> usize {
        self.index_stride(self.len)
    }

    /// The largest offset plus one.
    #[inline]
    pub const fn cosize(&self) -> usize {
        self.reach(self.size() - 1) as usize + 1
    }

    /// The number of top-level modes; 1 for a layout that is no tuple.
    #[inline]
    pub const fn rank(&self) -> usize {
        let (mut rank, mut start) = (0, 0);
        while start < self.len {
            start = self.end_of_mode(start);
            rank += 1;
        }
        rank
    }

    /// A top-level mode, counted from 0. A layout that is no tuple is its own mode 0.
    #[inline]
    pub const fn mode(&self, mode: usize) -> Result<Self> {
        let (mut start, mut skipped) = (0, 0);
        while skipped < mode && start < self.len {
            start = self.end_of_mode(start);
            skipped += 1;
        }
        if start == self.len {
            return Err(AlgebraError::NoSuchMode { mode, rank: skipped });
        }
        let mut part = Self::UNIT;
        part.len = self.end_of_mode(start) - start;
        let mut i = 0;
        while i < part.len {
            part.leaves[i] = self.without_outer_brackets(start + i);
            i += 1;
        }
        Ok(part)
    }

    /// The same top-level modes, last first.
    ///
    /// This turns CuTe's order into row-major order: the reversed layout takes an element's
    /// row-major position in the original's shape.
    #[inline]
    pub const fn reverse_modes(&self) -> Self {
        let mut reversed = *self;
        let mut start = 0;
        while start < self.len {
            let end = self.end_of_mode(start);
            let mut i = start;
            while i < end {
                reversed.leaves[self.len - end + i - start] = self.without_outer_brackets(i);
                i += 1;
            }
            start = end;
        }
        if self.leaves[0].opens > 0 {
            reversed.leaves[0].opens += 1;
            reversed.leaves[self.len - 1].closes += 1;
        }
        reversed
    }

    /// The extent and the stride of each mode, with nesting removed.
    #[inline]
    pub fn flat_modes(&self) -> impl ExactSizeIterator<Item = (usize, usize)> + '_ {
        self.leaves[..self.len].iter().map(|leaf| (leaf.extent, leaf.stride))
    }

    /// The offset of an index, or `None` unless the index is below the size.
    #[inline]
    pub const fn offset(&self, index: usize) -> Option<usize> {
        if index < self.size() { Some(self.reach(index) as usize) } else { None }
    }

    /// The offset of each index, in order.
    #[inline]
    pub fn offsets(&self) -> impl ExactSizeIterator<Item = usize> + '_ {
        (0..self.size()).map(|index| self.reach(index) as usize)
    }

    /// `==`, for constants.
    #[inline]
    pub const fn equals(&self, other: &Self) -> bool {
        let mut i = 0;
        while i < self.len {
            let (a, b) = (self.leaves[i], other.leaves[i]);
            if a.extent != b.extent
                || a.stride != b.stride
                || a.opens != b.opens
                || a.closes != b.closes
            {
                return false;
            }
            i += 1;
        }
        self.len == other.len
    }

    /// The same function with the fewest modes, and no nesting.
    ///
    /// **Law:** `R(i) = A(i)` for every index, and the sizes are equal. Two layouts are the same
    /// function exactly when they coalesce to equal layouts.
    ///
    /// ```
    /// # use tilex::algebra::layout;
    /// assert_eq!(layout("(2,(1,6)):(1,(6,2))").coalesce(), layout("12:1"));
    /// ```
    #[inline]
    pub const fn coalesce(&self) -> Self {
        unwrap(self.merged().finish_flat(Operand::Result))
    }

    /// As `coalesce`, but also the same function past the size, where the last mode runs on.
    #[inline]
    pub(super) const fn coalesce_unbounded(&self) -> Self {
        let mut flat = self.merged();
        let last = self.leaves[self.len - 1];
        if last.extent == 1
            && (flat.len == 0 || !flat.leaves[flat.len - 1].continues_with(last.stride))
        {
            flat.leaves[flat.len] = Leaf::new(1, last.stride);
            flat.len += 1;
        }
        unwrap(flat.finish_flat(Operand::Result))
    }

    #[inline]
    const fn merged(&self) -> Builder {
        let mut flat = Builder::new();
        let mut i = 0;
        while i < self.len {
            // Merging adds no modes, so there is room.
            let _ = flat.push_coalesced(self.leaves[i].extent, self.leaves[i].stride);
            i += 1;
        }
        flat
    }

    /// The offset of any index; past the size, the last mode runs on.
    ///
    /// The digits add up to at most the index, so the sum fits.
    #[inline]
    pub(crate) const fn reach(&self, mut index: usize) -> u128 {
        let (mut offset, mut i) = (0, 0);
        while i + 1 < self.len {
            offset += (index % self.leaves[i].extent) as u128 * self.leaves[i].stride as u128;
            index /= self.leaves[i].extent;
            i += 1;
        }
        offset + index as u128 * self.leaves[i].stride as u128
    }

    /// How far a step of a leaf moves the index: the product of the extents before it.
    #[inline]
    pub(super) const fn index_stride(&self, leaf: usize) -> usize {
        let (mut product, mut i) = (1, 0);
        while i < leaf {
            product *= self.leaves[i].extent;
            i += 1;
        }
        product
    }

    /// The positions of the leaves that move the offset, by rising stride, and their number.
    #[inline]
    pub(super) const fn by_stride(&self) -> ([usize; MAX_MODES], usize) {
        let (mut order, mut count, mut i) = ([0; MAX_MODES], 0, 0);
        while i < self.len {
            let leaf = self.leaves[i];
            if leaf.extent > 1 && leaf.stride > 0 {
                let mut slot = count;
                while slot > 0 && self.leaves[order[slot - 1]].stride > leaf.stride {
                    order[slot] = order[slot - 1];
                    slot -= 1;
                }
                order[slot] = i;
                count += 1;
            }
            i += 1;
        }
        (order, count)
    }

    /// The leaf after the top-level mode that starts at the leaf `start`.
    #[inline]
    const fn end_of_mode(&self, start: usize) -> usize {
        let (mut depth, mut end) = (0, start);
        loop {
            let leaf = self.without_outer_brackets(end);
            depth = depth + leaf.opens - leaf.closes;
            end += 1;
            if depth == 0 {
                return end;
            }
        }
    }

    #[inline]
    const fn without_outer_brackets(&self, position: usize) -> Leaf {
        let mut leaf = self.leaves[position];
        if self.leaves[0].opens > 0 {
            leaf.opens -= (position == 0) as u8;
            leaf.closes -= (position + 1 == self.len) as u8;
        }
        leaf
    }
}
