//! Composition.
//!
//! Adding two indices adds their offsets, unless a digit of the outer layout carries. So each
//! inner mode is cut into pieces where its offsets stop rising evenly, which is the only way a
//! layout could give them. The pieces are then proved to add up: by showing that no digit can
//! carry, or else, since carries may cancel, by trying the indices of one period.

use super::builder::{Builder, Leaf};
use super::{Culprit, Layout, MAX_MODES, Operand, Result, gcd};
use crate::error::AlgebraError;
use crate::expr::constant::attempt;

/// The most indices that one composition tries; a constant can afford that many.
const TRIALS: usize = 4096;

impl Layout {
    /// The composition `A ∘ B`, where `A` is `self`: the elements of `A` that `B` picks.
    ///
    /// **Law:** `R(i) = A(B(i))` for every index of `B`, and `R` has the shape of `B`, in which
    /// an extent may be split into a tuple. As in CuTe, where `B` reaches past the size of `A`,
    /// the last mode of `A` runs on.
    ///
    /// ```
    /// # use tilex::algebra::layout;
    /// let picked = layout("20:2").compose(&layout("(5,4):(4,1)"))?;
    /// assert_eq!(picked, layout("(5,4):(8,2)"));
    /// # Ok::<(), tilex::AlgebraError>(())
    /// ```
    #[inline]
    pub const fn compose(&self, inner: &Self) -> Result<Self> {
        self.compose_with_rest(inner, inner.len)
    }

    /// As `compose`; an error blames the leaves from `rest` on as those of a tiler's complement.
    #[inline]
    pub(super) const fn compose_with_rest(&self, inner: &Self, rest: usize) -> Result<Self> {
        let outer = self.coalesce_unbounded();
        let mut composer = Composer {
            period: outer.index_stride(outer.len - 1),
            outer,
            inner,
            rest,
            pieces: Builder::new(),
            steps: [0; MAX_MODES],
            sources: [0; MAX_MODES],
            tried: 0,
        };
        let mut source = 0;
        while source < inner.len {
            attempt!(composer.cut(source));
            source += 1;
        }
        if let Some(piece) = composer.first_carry() {
            attempt!(composer.try_indices(piece));
        }
        composer.pieces.finish(Operand::Result)
    }
}

struct Composer<'a> {
    outer: Layout,
    /// Adding a multiple of this to an index of `outer` never carries.
    period: usize,
    inner: &'a Layout,
    rest: usize,
    /// The leaves of the result.
    pieces: Builder,
    /// How far a step of each piece moves the index of `outer`.
    steps: [usize; MAX_MODES],
    /// The leaf of `inner` that each piece is cut from.
    sources: [usize; MAX_MODES],
    tried: usize,
}

impl Composer<'_> {
    /// Cuts a leaf of `inner` into pieces.
    #[inline]
    const fn cut(&mut self, source: usize) -> Result<()> {
        let leaf = self.inner.leaves[source];
        let start = self.pieces.len;
        let mut done = 1;
        loop {
            let (step, left) = (leaf.stride * done, leaf.extent / done);
            let stride = match self.offset(step, source) {
                Ok(stride) => stride,
                Err(_) if left == 1 => 0,
                Err(error) => return Err(error),
            };
            let run = attempt!(self.even_run(step, stride, left, source));
            if left % run != 0 {
                return Err(attempt!(self.irregular(source, done * run)));
            }
            attempt!(self.pieces.push(Leaf::new(run, stride)));
            self.steps[self.pieces.len - 1] = step;
            self.sources[self.pieces.len - 1] = source;
            done *= run;
            if done == leaf.extent {
                break;
            }
        }
        if self.pieces.len - start > 1 {
            self.pieces.bracket(start);
        }
        self.pieces.leaves[start].opens += leaf.opens;
        self.pieces.leaves[self.pieces.len - 1].closes += leaf.closes;
        Ok(())
    }

    /// How many of the first `limit` multiples of `step` have offsets that rise by `stride`.
    #[inline]
    const fn even_run(
        &mut self,
        step: usize,
        stride: usize,
        limit: usize,
        source: usize,
    ) -> Result<usize> {
        let mut count = 0;
        loop {
            let mut jump = limit - count;
            let (mut boundary, mut i) = (1, 0);
            while i + 1 < self.outer.len {
                boundary *= self.outer.leaves[i].extent;
                let (room, rise) = (boundary - count * step % boundary, step % boundary);
                if rise > 0 {
                    let until_carry = room.div_ceil(rise);
                    if until_carry < jump {
                        jump = until_carry;
                    }
                }
                i += 1;
            }
            count += jump;
            if count == limit || self.outer.reach(count * step) != count as u128 * stride as u128 {
                return Ok(count);
            }
            if (count * step).is_multiple_of(self.period) {
                return Ok(limit);
            }
            if !self.may_try() {
                return Err(AlgebraError::Unproved { mode: self.blame(source), tried: TRIALS });
            }
        }
    }

    /// A piece that, added to those before it, can make a digit of `outer` carry.
    #[inline]
    const fn first_carry(&self) -> Option<usize> {
        let (mut boundary, mut i) = (1, 0);
        while i + 1 < self.outer.len {
            boundary *= self.outer.leaves[i].extent;
            let (mut most, mut piece) = (0, 0);
            while piece < self.pieces.len {
                most += (self.pieces.leaves[piece].extent - 1) * (self.steps[piece] % boundary);
                if most >= boundary {
                    return Some(piece);
                }
                piece += 1;
            }
            i += 1;
        }
        None
    }

    /// Checks the law at every index that can differ from the others in its carries.
    #[inline]
    const fn try_indices(&mut self, suspect: usize) -> Result<()> {
        let count = self.pieces.len;
        let mut last = [0; MAX_MODES];
        let mut piece = 0;
        while piece < count {
            // After a whole cycle of steps, which is checked too, the carries repeat.
            let cycle = self.period / gcd(self.period, self.steps[piece]);
            let largest = self.pieces.leaves[piece].extent - 1;
            if cycle > 1 {
                last[piece] = if cycle < largest { cycle } else { largest };
            }
            piece += 1;
        }

        let mut digits = [0; MAX_MODES];
        while self.may_try() {
            let mut piece = 0;
            while piece < count && digits[piece] == last[piece] {
                digits[piece] = 0;
                piece += 1;
            }
            if piece == count {
                return Ok(());
            }
            digits[piece] += 1;
            attempt!(self.check(&digits));
        }

        // The far corners have the most carries, so they nearly always show a broken law.
        let mut corner = [0; MAX_MODES];
        let mut piece = 0;
        while piece < count {
            corner[piece] = self.pieces.leaves[piece].extent - 1;
            attempt!(self.check(&corner));
            piece += 1;
        }
        Err(AlgebraError::Unproved { mode: self.blame(self.sources[suspect]), tried: TRIALS })
    }

    /// Checks the law at the index that has one digit for each piece.
    #[inline]
    const fn check(&self, digits: &[usize; MAX_MODES]) -> Result<()> {
        let (mut index, mut weight, mut picked, mut sum) = (0, 1, 0, 0);
        let (mut source, mut piece) = (0, 0);
        while piece < self.pieces.len {
            let (leaf, digit) = (self.pieces.leaves[piece], digits[piece]);
            if digit > 0 {
                source = self.sources[piece];
                index += digit * weight;
                picked += digit * self.steps[piece];
                sum += digit as u128 * leaf.stride as u128;
            }
            weight *= leaf.extent;
            piece += 1;
        }
        let needed = attempt!(self.offset(picked, source));
        if sum > usize::MAX as u128 {
            Err(AlgebraError::Overflow { mode: self.blame(source) })
        } else if sum as usize != needed {
            Err(AlgebraError::Carry { mode: self.blame(source), index, needed, sum: sum as usize })
        } else {
            Ok(())
        }
    }

    #[inline]
    const fn irregular(&self, source: usize, run: usize) -> Result<AlgebraError> {
        let leaf = self.inner.leaves[source];
        let (mut offsets, mut i) = ([0; 8], 1);
        while i < offsets.len() && i < leaf.extent {
            offsets[i] = attempt!(self.offset(i * leaf.stride, source));
            i += 1;
        }
        Ok(AlgebraError::Irregular { mode: self.blame(source), run, offsets })
    }

    #[inline]
    const fn offset(&self, index: usize, source: usize) -> Result<usize> {
        let offset = self.outer.reach(index);
        if offset >= usize::MAX as u128 {
            return Err(AlgebraError::Overflow { mode: self.blame(source) });
        }
        Ok(offset as usize)
    }

    #[inline]
    const fn may_try(&mut self) -> bool {
        self.tried += 1;
        self.tried <= TRIALS
    }

    #[inline]
    const fn blame(&self, source: usize) -> Culprit {
        let leaf = self.inner.leaves[source];
        if source < self.rest {
            leaf.blame(source, Operand::Second)
        } else {
            leaf.blame(source - self.rest, Operand::Complement)
        }
    }
}
