//! A bounded search for the left inverse of a small layout whose strides do not divide.
//!
//! Every layout can be written with prime extents and a last mode that runs on. So the search
//! picks a prime and a stride for the first mode, takes that mode's share off every index, and
//! goes on with the quotients of the offsets.

use super::builder::Builder;
use super::{Culprit, Layout, Operand, Result};
use crate::error::AlgebraError;
use crate::expr::constant::attempt;

/// The largest layout that is searched.
const MAX_POINTS: usize = 128;

/// The most steps that one search takes; a constant can afford that many.
const STEPS: usize = 100_000;

/// Offsets in rising order, each with the index that the inverse must give there.
struct Points {
    offsets: [usize; MAX_POINTS],
    indices: [usize; MAX_POINTS],
    len: usize,
}

/// A refusal blames `mode`, whose stride is no multiple of `smaller`.
#[inline]
pub(super) const fn left_inverse(layout: &Layout, mode: Culprit, smaller: usize) -> Result<Layout> {
    if layout.size() > MAX_POINTS {
        return Err(AlgebraError::NoLeftInverse { mode, smaller, proved: false });
    }
    let points = attempt!(Points::of(layout));
    let mut search = Search { modes: [(0, 0); usize::BITS as usize + 1], len: 0, steps: 0 };
    if !search.fit(&points, 0) {
        return Err(AlgebraError::NoLeftInverse { mode, smaller, proved: search.steps < STEPS });
    }
    let (mut inverse, mut i) = (Builder::new(), 0);
    while i < search.len {
        attempt!(inverse.push_coalesced(search.modes[i].0, search.modes[i].1));
        i += 1;
    }
    inverse.finish_flat(Operand::Result)
}

struct Search {
    /// Each level at least halves the offsets, which bounds the depth.
    modes: [(usize, usize); usize::BITS as usize + 1],
    len: usize,
    steps: usize,
}

impl Search {
    /// Looks for modes, from `level` on, that pass through the points.
    #[inline]
    const fn fit(&mut self, points: &Points, level: usize) -> bool {
        let largest = points.offsets[points.len - 1];
        if let Some(stride) = points.slope() {
            self.modes[level] = (largest + 1, stride);
            self.len = level + 1;
            return true;
        }
        let mut radix = 2;
        while radix <= largest && self.steps < STEPS {
            self.steps += points.len;
            let (mut stride, most) = points.strides_for(radix);
            while stride <= most && self.steps < STEPS {
                self.steps += points.len;
                if let Some(rest) = points.without_mode(radix, stride)
                    && self.fit(&rest, level + 1)
                {
                    self.modes[level] = (radix, stride);
                    return true;
                }
                stride += 1;
            }
            radix = self.prime_after(radix);
        }
        false
    }

    #[inline]
    const fn prime_after(&mut self, prime: usize) -> usize {
        let (mut candidate, mut divisor) = (prime + 1, 2);
        while divisor * divisor <= candidate {
            self.steps += 1;
            (candidate, divisor) = if candidate % divisor == 0 {
                (candidate + 1, 2)
            } else {
                (candidate, divisor + 1)
            };
        }
        candidate
    }
}

impl Points {
    /// The origin alone.
    const START: Self = Self { offsets: [0; MAX_POINTS], indices: [0; MAX_POINTS], len: 1 };

    #[inline]
    const fn of(layout: &Layout) -> Result<Self> {
        let mut points = Self::START;
        while points.len < layout.size() {
            let (index, mut slot) = (points.len, points.len);
            let offset = layout.reach(index) as usize;
            while points.offsets[slot - 1] > offset {
                points.offsets[slot] = points.offsets[slot - 1];
                points.indices[slot] = points.indices[slot - 1];
                slot -= 1;
            }
            if points.offsets[slot - 1] == offset {
                // This is the first collision, so the other index is 0 in this one's last mode.
                let mut last = layout.len - 1;
                while layout.index_stride(last) > index {
                    last -= 1;
                }
                let mode = layout.leaves[last].blame(last, Operand::Only);
                let indices = [points.indices[slot - 1], index];
                return Err(AlgebraError::NotInjective { mode, indices, offset });
            }
            (points.offsets[slot], points.indices[slot]) = (offset, index);
            points.len += 1;
        }
        Ok(points)
    }

    /// The stride of one mode that passes through all the points.
    #[inline]
    const fn slope(&self) -> Option<usize> {
        let mut i = self.len - 1;
        let stride = if i == 0 { 0 } else { self.indices[i] / self.offsets[i] };
        while i > 0 {
            if self.indices[i] != stride * self.offsets[i] {
                return None;
            }
            i -= 1;
        }
        Some(stride)
    }

    /// The least and the greatest stride worth trying for a first mode of this extent.
    #[inline]
    const fn strides_for(&self, radix: usize) -> (usize, usize) {
        let (mut most, mut i) = (None, 1);
        while i < self.len {
            let (offset, before) = (self.offsets[i], self.offsets[i - 1]);
            if offset / radix == before / radix {
                let forced =
                    self.indices[i].saturating_sub(self.indices[i - 1]) / (offset - before);
                return (forced, forced);
            }
            if let Some(limit) = self.indices[i].checked_div(offset % radix)
                && !matches!(most, Some(least) if least < limit)
            {
                most = Some(limit);
            }
            i += 1;
        }
        (0, if let Some(most) = most { most } else { 0 })
    }

    /// What the later modes must give, if that is a function.
    #[inline]
    const fn without_mode(&self, radix: usize, stride: usize) -> Option<Self> {
        let (mut rest, mut i) = (Self::START, 1);
        while i < self.len {
            let (offset, share) = (self.offsets[i] / radix, self.offsets[i] % radix * stride);
            if share > self.indices[i] {
                return None;
            }
            let index = self.indices[i] - share;
            if offset != rest.offsets[rest.len - 1] {
                (rest.offsets[rest.len], rest.indices[rest.len]) = (offset, index);
                rest.len += 1;
            } else if index != rest.indices[rest.len - 1] {
                return None;
            }
            i += 1;
        }
        Some(rest)
    }
}
