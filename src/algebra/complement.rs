//! The complement: where to put copies of a layout.

use super::builder::Builder;
use super::{Layout, Operand, Result};
use crate::error::AlgebraError;
use crate::expr::constant::attempt;

/// What the copies of a layout must achieve.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// To cover each offset below this one, with no hole.
    Cover(usize),
    /// To be this many, or more. Padding that is too narrow for a copy stays empty.
    Count(usize),
}

impl Layout {
    /// The layout of the gaps: the offsets at which copies of `self` fill `0..bound`.
    ///
    /// **Law:** the offsets of `R` rise, and the sums `A(i) + R(j)` give each offset of `0..n`
    /// exactly once, for the least possible `n` that is `bound` or more. Modes of stride 0 are
    /// left out of `A`.
    ///
    /// ```
    /// # use tilex::algebra::layout;
    /// assert_eq!(layout("4:2").complement(24)?, layout("(2,3):(1,8)"));
    /// # Ok::<(), tilex::AlgebraError>(())
    /// ```
    #[inline]
    pub const fn complement(&self, bound: usize) -> Result<Self> {
        self.copies(Goal::Cover(bound), Operand::Only)
    }

    /// The rising offsets of copies of `self` that do not overlap.
    #[inline]
    pub(super) const fn copies(&self, goal: Goal, operand: Operand) -> Result<Self> {
        let (order, count) = self.by_stride();
        let mut gaps = Builder::new();
        // The last span may pass `usize::MAX`, which matters only if a copy is put there.
        let (mut span, mut placed, mut i) = (1u128, 1, 0);
        while i < count {
            let leaf = self.leaves[order[i]];
            let stride = leaf.stride as u128;
            if stride < span || (!stride.is_multiple_of(span) && matches!(goal, Goal::Cover(_))) {
                let mode = leaf.blame(order[i], operand);
                return Err(if span > usize::MAX as u128 {
                    AlgebraError::Overflow { mode }
                } else {
                    AlgebraError::NoComplement { mode, span: span as usize }
                });
            }
            attempt!(gaps.push_coalesced((stride / span) as usize, span as usize));
            placed *= (stride / span) as usize;
            span = leaf.extent as u128 * stride;
            i += 1;
        }
        let repeats = match goal {
            Goal::Cover(bound) => (bound as u128).div_ceil(span) as usize,
            Goal::Count(copies) => copies.div_ceil(placed),
        };
        if repeats > 1 {
            if span > usize::MAX as u128 {
                let mode = self.leaves[order[count - 1]].blame(order[count - 1], operand);
                return Err(AlgebraError::Overflow { mode });
            }
            attempt!(gaps.push_coalesced(repeats, span as usize));
        }
        gaps.finish_flat(Operand::Result)
    }
}
