//! A job's iteration space: cutting it into equal blocks, and walking over them.

use std::ops::Range;

use arrayvec::ArrayVec;

use crate::plan::nest::{CHANNELS, MAX_LOOPS, Nest};

/// Each channel's value at one iteration.
pub type Place = [i64; CHANNELS];

#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub extent: usize,
    pub strides: Place,
    pub reduced: bool,
    /// The iterations that one block takes.
    pub chunk: usize,
}

/// Large enough that moving one shows in a small call, so they are filled in place and lent.
pub type Loops = ArrayVec<Loop, MAX_LOOPS>;

/// Positions in a [`Space`]'s loops.
pub type Order = ArrayVec<usize, MAX_LOOPS>;

/// Loops, fastest in the source first.
#[derive(Clone, Debug, Default)]
pub struct Space {
    pub loops: Loops,
    pub start: Place,
}

/// Offsets wrap, as in the planner: one past the end of a loop may not fit, and is never used.
fn advance(place: &mut Place, strides: &Place, steps: i64) {
    for (value, stride) in place.iter_mut().zip(strides) {
        *value = value.wrapping_add(stride.wrapping_mul(steps));
    }
}

/// The number of iterations.
pub fn volume(loops: &[Loop]) -> usize {
    loops.iter().map(|each| each.extent).product()
}

impl Space {
    /// Fills an empty space.
    pub fn load(&mut self, nest: &Nest) {
        self.start = nest.start;
        self.loops.extend(nest.loops.iter().map(|each| Loop {
            extent: each.extent.get as usize,
            strides: each.strides.map(|stride| stride.get),
            reduced: each.reduced,
            chunk: 1,
        }));
    }

    /// Shortens a kept loop to a whole number of chunks, and returns the part cut off, not yet blocked.
    pub fn peel(&mut self) -> Option<Space> {
        let ragged = |each: &Loop| !each.reduced && !each.extent.is_multiple_of(each.chunk);
        let index = self.loops.iter().position(ragged)?;
        let mut rest = self.clone();
        let cut = &mut self.loops[index];
        rest.loops[index].extent = cut.extent % cut.chunk;
        cut.extent -= cut.extent % cut.chunk;
        advance(&mut rest.start, &cut.strides, cut.extent as i64);
        rest.loops.retain(|each| each.extent != 1);
        rest.loops.iter_mut().for_each(|each| each.chunk = 1);
        Some(rest)
    }

    /// The loops inside a block, in the order given.
    pub fn within_block(&self, order: &[usize]) -> impl Iterator<Item = Loop> + Clone {
        let loops = order.iter().map(|&index| self.loops[index]);
        loops.filter(|each| each.chunk > 1).map(|each| Loop { extent: each.chunk, ..each })
    }

    /// The iterations that a block has of these loops.
    pub fn block_len(&self, loops: &[usize]) -> usize {
        loops.iter().map(|&index| self.loops[index].chunk).product()
    }

    /// The loops from block to block.
    pub fn between_blocks(&self) -> impl Iterator<Item = Loop> {
        self.loops.iter().filter(|each| each.chunk < each.extent).map(|each| Loop {
            extent: each.extent.div_ceil(each.chunk),
            strides: each.strides.map(|stride| stride.wrapping_mul(each.chunk as i64)),
            ..*each
        })
    }
}

/// An odometer over loops, the first of them fastest.
pub struct Walk<'a> {
    loops: &'a [Loop],
    pub counters: ArrayVec<usize, MAX_LOOPS>,
    pub place: Place,
}

impl<'a> Walk<'a> {
    /// Starts at iteration number `first`.
    pub fn new(loops: &'a [Loop], start: &Place, mut first: usize) -> Self {
        let mut walk = Walk { loops, counters: ArrayVec::new(), place: *start };
        for each in loops {
            let counter = first % each.extent;
            first /= each.extent;
            walk.counters.push(counter);
            advance(&mut walk.place, &each.strides, counter as i64);
        }
        walk
    }

    #[inline]
    pub fn step(&mut self) {
        for (each, counter) in self.loops.iter().zip(&mut self.counters) {
            if *counter + 1 < each.extent {
                *counter += 1;
                return advance(&mut self.place, &each.strides, 1);
            }
            advance(&mut self.place, &each.strides, -(*counter as i64));
            *counter = 0;
        }
    }
}

/// Hands out `range` to rayon's threads, in pieces of at most `grain`.
pub fn share(range: Range<usize>, grain: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    if range.len() <= grain.max(1) {
        return work(range);
    }
    let middle = range.start + range.len() / 2;
    rayon::join(
        || share(range.start..middle, grain, work),
        || share(middle..range.end, grain, work),
    );
}
