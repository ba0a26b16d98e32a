//! The storage of a layout, and the one place where its invariants are checked.

use super::{Culprit, Layout, MAX_DEPTH, MAX_MODES, Operand, Result};
use crate::error::AlgebraError;
use crate::expr::constant::attempt;

/// A mode that is no tuple, with the brackets that stand before and after it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Leaf {
    pub extent: usize,
    pub stride: usize,
    pub opens: u8,
    pub closes: u8,
}

impl Leaf {
    /// The mode `1:0`, which also fills unused slots, so that equal layouts have equal bytes.
    pub const UNIT: Self = Self::new(1, 0);

    #[inline]
    pub const fn new(extent: usize, stride: usize) -> Self {
        Self { extent, stride, opens: 0, closes: 0 }
    }

    #[inline]
    pub const fn blame(self, position: usize, operand: Operand) -> Culprit {
        Culprit { position, extent: self.extent, stride: self.stride, operand, tiling: None }
    }

    /// Whether a mode of this stride carries straight on from this one.
    #[inline]
    pub const fn continues_with(self, stride: usize) -> bool {
        self.extent as u128 * self.stride as u128 == stride as u128
    }
}

/// A layout in the making.
pub(super) struct Builder {
    pub leaves: [Leaf; MAX_MODES],
    pub len: usize,
}

impl Builder {
    #[inline]
    pub const fn new() -> Self {
        Self { leaves: [Leaf::UNIT; MAX_MODES], len: 0 }
    }

    #[inline]
    pub const fn push(&mut self, leaf: Leaf) -> Result<()> {
        if self.len == MAX_MODES {
            return Err(AlgebraError::TooManyModes);
        }
        self.leaves[self.len] = leaf;
        self.len += 1;
        Ok(())
    }

    /// Adds a mode to a flat layout and keeps it coalesced.
    #[inline]
    pub const fn push_coalesced(&mut self, extent: usize, stride: usize) -> Result<()> {
        if extent == 1 {
            return Ok(());
        }
        if self.len > 0 {
            let last = &mut self.leaves[self.len - 1];
            if let (true, Some(merged)) =
                (last.continues_with(stride), last.extent.checked_mul(extent))
            {
                last.extent = merged;
                return Ok(());
            }
        }
        self.push(Leaf::new(extent, stride))
    }

    /// Adds a whole layout as one mode.
    #[inline]
    pub const fn append(&mut self, mode: &Layout) -> Result<()> {
        let mut i = 0;
        while i < mode.len {
            attempt!(self.push(mode.leaves[i]));
            i += 1;
        }
        Ok(())
    }

    /// Adds the top-level modes of a layout, from `first` on, each as a mode.
    #[inline]
    pub const fn append_modes(&mut self, layout: &Layout, first: usize) -> Result<()> {
        let (mut i, rank) = (first, layout.rank());
        while i < rank {
            attempt!(self.append(&attempt!(layout.mode(i))));
            i += 1;
        }
        Ok(())
    }

    /// Puts brackets round the leaves from `start` on, of which there must be some.
    #[inline]
    pub const fn bracket(&mut self, start: usize) {
        self.leaves[start].opens += 1;
        self.leaves[self.len - 1].closes += 1;
    }

    /// The tuple of the modes that were added.
    #[inline]
    pub const fn finish_tuple(mut self, operand: Operand) -> Result<Layout> {
        if self.len == 0 {
            return Err(AlgebraError::Empty);
        }
        self.bracket(0);
        self.finish(operand)
    }

    /// The flat layout of the leaves that were added: `1:0` for none, and no tuple for one.
    #[inline]
    pub const fn finish_flat(mut self, operand: Operand) -> Result<Layout> {
        match self.len {
            0 => self.len = 1,
            1 => {}
            _ => self.bracket(0),
        }
        self.finish(operand)
    }

    /// Checks the invariants of [`Layout`]. The brackets must already balance.
    #[inline]
    pub const fn finish(self, operand: Operand) -> Result<Layout> {
        let (mut size, mut cosize, mut depth) = (1u128, 1u128, 0);
        let mut i = 0;
        while i < self.len {
            let leaf = self.leaves[i];
            if leaf.extent == 0 {
                return Err(AlgebraError::ZeroExtent { mode: leaf.blame(i, operand) });
            }
            size *= leaf.extent as u128;
            cosize += (leaf.extent - 1) as u128 * leaf.stride as u128;
            if size > usize::MAX as u128 || cosize > usize::MAX as u128 {
                return Err(AlgebraError::Overflow { mode: leaf.blame(i, operand) });
            }
            depth += leaf.opens as usize;
            if depth > MAX_DEPTH {
                return Err(AlgebraError::TooDeep);
            }
            depth -= leaf.closes as usize;
            i += 1;
        }
        Ok(Layout { leaves: self.leaves, len: self.len })
    }
}
