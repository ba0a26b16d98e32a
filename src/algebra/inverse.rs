//! Inverses, and the common vector of two layouts.

use super::builder::Builder;
use super::{Layout, MAX_MODES, Operand, Result, gcd, search, unwrap};
use crate::error::AlgebraError;
use crate::expr::constant::attempt;

impl Layout {
    /// The indices that hold the offsets 0, 1, 2 and so on.
    ///
    /// **Law:** `A(R(i)) = i` for every index of `R`. If `A` is injective, `R` runs up to the
    /// first offset that `A` lacks; it is `1:0` if that is 1.
    ///
    /// ```
    /// # use tilex::algebra::layout;
    /// assert_eq!(layout("(2,3):(3,1)").right_inverse(), layout("(3,2):(2,1)"));
    /// ```
    #[inline]
    pub const fn right_inverse(&self) -> Self {
        let flat = self.coalesce();
        let (order, count) = flat.by_stride();

        // From the largest stride down: how far the offsets can be counted from each mode on, and
        // the mode to go on with. Where modes overlap, only part of a mode may be used.
        let (mut reach, mut next) = ([0; MAX_MODES], [None; MAX_MODES]);
        let mut first: Option<usize> = None;
        let mut i = count;
        while i > 0 {
            i -= 1;
            let leaf = flat.leaves[order[i]];
            reach[i] = leaf.extent as u128 * leaf.stride as u128;
            let mut j = i + 1;
            while j < count {
                let stride = flat.leaves[order[j]].stride;
                let follows =
                    stride.is_multiple_of(leaf.stride) && stride / leaf.stride <= leaf.extent;
                if follows && reach[j] > reach[i] {
                    (reach[i], next[i]) = (reach[j], Some(j));
                }
                j += 1;
            }
            if leaf.stride == 1 && !matches!(first, Some(best) if reach[best] > reach[i]) {
                first = Some(i);
            }
        }

        // The result picks indices of `self`, each once, so it is within every limit.
        let mut inverse = Builder::new();
        while let Some(i) = first {
            let leaf = flat.leaves[order[i]];
            let extent = match next[i] {
                Some(j) => flat.leaves[order[j]].stride / leaf.stride,
                None => leaf.extent,
            };
            let _ = inverse.push_coalesced(extent, flat.index_stride(order[i]));
            first = next[i];
        }
        unwrap(inverse.finish_flat(Operand::Result))
    }

    /// The index that holds each offset.
    ///
    /// **Law:** `R(A(i)) = i` for every index of `A`, and the size of `R` is at least the cosize
    /// of `A`. What `R` gives at other offsets is not specified.
    ///
    /// ```
    /// # use tilex::algebra::layout;
    /// let padded = layout("(4,8):(1,5)");
    /// assert_eq!(padded.left_inverse()?, layout("(5,8):(1,4)"));
    /// # Ok::<(), tilex::AlgebraError>(())
    /// ```
    #[inline]
    pub const fn left_inverse(&self) -> Result<Self> {
        attempt!(self.refuse_colliding_pairs());
        let (order, count) = self.by_stride();
        let mut inverse = Builder::new();
        // As in CuTe, gaps that a complement would fill get the indices after those of `self`.
        let mut unused = self.size();
        let (mut below, mut extent, mut index_stride) = (1, 1, 0);
        let mut i = 0;
        while i < count {
            let leaf = self.leaves[order[i]];
            if !leaf.stride.is_multiple_of(below) {
                let mode = leaf.blame(order[i], Operand::Only);
                return search::left_inverse(self, mode, below);
            }
            let radix = leaf.stride / below;
            match unused.checked_mul(radix / extent) {
                Some(after) if radix.is_multiple_of(extent) => {
                    attempt!(inverse.push_coalesced(extent, index_stride));
                    attempt!(inverse.push_coalesced(radix / extent, unused));
                    unused = after;
                }
                _ => attempt!(inverse.push_coalesced(radix, index_stride)),
            }
            (below, extent, index_stride) = (leaf.stride, leaf.extent, self.index_stride(order[i]));
            i += 1;
        }
        attempt!(inverse.push_coalesced(extent, index_stride));
        inverse.finish_flat(Operand::Result)
    }

    /// Refuses a layout in which one mode, or two, reach an offset twice.
    #[inline]
    const fn refuse_colliding_pairs(&self) -> Result<()> {
        let mut late = 0;
        while late < self.len {
            let b = self.leaves[late];
            let (mode, b_index) = (b.blame(late, Operand::Only), self.index_stride(late));
            if b.extent > 1 && b.stride == 0 {
                return Err(AlgebraError::NotInjective { mode, indices: [0, b_index], offset: 0 });
            }
            let mut early = 0;
            while early < late && b.extent > 1 {
                let a = self.leaves[early];
                let common = gcd(a.stride, b.stride);
                let (a_steps, b_steps) = (b.stride / common, a.stride / common);
                if a_steps < a.extent && b_steps < b.extent {
                    let indices = [a_steps * self.index_stride(early), b_steps * b_index];
                    let offset = a_steps * a.stride;
                    return Err(AlgebraError::NotInjective { mode, indices, offset });
                }
                early += 1;
            }
            late += 1;
        }
        Ok(())
    }

    /// The most elements that a copy between two layouts can move as one vector.
    ///
    /// **Law:** the indices fall into groups of this many, and each group has consecutive
    /// offsets, in the same order, in both layouts. As in CuTe, alignment is not considered.
    ///
    /// ```
    /// # use tilex::algebra::layout;
    /// let dense = layout("(8,4):(1,8)");
    /// assert_eq!(dense.max_common_vector(&layout("(8,4):(1,12)")), 8);
    /// assert_eq!(dense.max_common_vector(&layout("(8,4):(4,1)")), 1);
    /// ```
    #[inline]
    pub const fn max_common_vector(&self, other: &Self) -> usize {
        let (a, b) = (self.coalesce(), other.coalesce());
        let mut widest = 1;
        // Each round looks for a digit of the index that has the stride `widest` in both.
        loop {
            let (mut radix, mut i) = (1, 0);
            while i < a.len {
                let mut j = 0;
                while j < b.len && a.leaves[i].stride == widest {
                    if b.leaves[j].stride == widest && a.index_stride(i) == b.index_stride(j) {
                        let shared = gcd(a.leaves[i].extent, b.leaves[j].extent);
                        radix = if shared > radix { shared } else { radix };
                    }
                    j += 1;
                }
                i += 1;
            }
            if radix == 1 {
                return widest;
            }
            widest *= radix;
        }
    }
}
