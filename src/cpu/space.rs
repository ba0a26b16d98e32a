//! A job's iteration space: cutting it into equal blocks, and walking over them.

use arrayvec::ArrayVec;

use crate::formula::Axes;
use crate::plan::Job;
use crate::plan::channel::{Place, Strides};
use crate::plan::nest::{self, MAX_LOOPS, Nest};

#[derive(Clone, Copy, Debug)]
pub struct Loop<'a> {
    /// The loop of the nest, of which this may be a part.
    pub of: &'a nest::Loop,
    pub extent: usize,
    /// The iterations that one block takes.
    pub chunk: usize,
}

/// Large enough that moving one shows in a small call, so they are filled in place and lent.
pub type Loops<'a> = ArrayVec<Loop<'a>, MAX_LOOPS>;

/// Positions in a [`Space`]'s loops.
pub type Order = ArrayVec<usize, MAX_LOOPS>;

/// The slowest loop that has stepped since the block before. What no loop up to it moves is as it was.
pub type Carry = u8;

/// There is no block before.
pub const FIRST: Carry = Carry::MAX;

/// Loops, fastest in the source first.
#[derive(Clone, Debug)]
pub struct Space<'a> {
    pub loops: Loops<'a>,
    pub start: Place,
}

/// The iterations of a job that differ along some axes.
pub fn count(job: &Job<'_>, axes: Axes) -> usize {
    let extents = job.shape.iter().enumerate().filter(|(axis, _)| axes >> axis & 1 == 1);
    extents.fold(1, |count, (_, extent)| count.saturating_mul(extent.get as usize))
}

impl Loop<'_> {
    pub fn blocks(&self) -> usize {
        self.extent.div_ceil(self.chunk)
    }
}

/// A loop from block to block, as a plan keeps it.
pub struct Leap {
    strides: Strides,
    extent: usize,
    chunk: usize,
}

impl Leap {
    pub fn new(each: &Loop<'_>) -> Self {
        Leap { strides: each.of.strides, extent: each.extent, chunk: each.chunk }
    }

    pub fn blocks(&self) -> usize {
        self.extent.div_ceil(self.chunk)
    }
}

/// Offsets wrap, as in the planner: one past the end of a loop may not fit, and is never used.
#[inline]
fn advance(place: &mut Place, strides: &Strides, iterations: i64) {
    for channel in strides.moving() {
        place[channel] =
            place[channel].wrapping_add(strides.get(channel).get.wrapping_mul(iterations));
    }
}

impl<'a> Space<'a> {
    /// All the loops of a nest but an empty one.
    #[inline]
    pub fn new(nest: &'a Nest<'_>) -> Self {
        let mut space = Space { loops: Loops::new(), start: nest.start };
        let loops =
            nest.loops.iter().map(|of| Loop { of, extent: of.extent.get as usize, chunk: 1 });
        space.loops.extend(loops.filter(|each| each.extent != 0));
        space
    }

    /// Shortens a kept loop to a whole number of chunks, and returns the part cut off, not yet blocked.
    pub fn peel(&mut self) -> Option<Box<Self>> {
        let ragged = |each: &Loop<'_>| !each.of.reduced && !each.extent.is_multiple_of(each.chunk);
        let index = self.loops.iter().position(ragged)?;
        let mut rest = Box::new(self.clone());
        let cut = &mut self.loops[index];
        rest.loops[index].extent = cut.extent % cut.chunk;
        cut.extent -= cut.extent % cut.chunk;
        advance(&mut rest.start, &cut.of.strides, cut.extent as i64);
        rest.loops.retain(|each| each.extent != 1);
        rest.loops.iter_mut().for_each(|each| each.chunk = 1);
        Some(rest)
    }

    /// The iterations that a block has of these loops.
    pub fn block_len(&self, loops: &[usize]) -> usize {
        loops.iter().map(|&index| self.loops[index].chunk).product()
    }

    /// The reduced or the kept loops that go from block to block.
    pub fn between_blocks(&self, reduced: bool) -> impl Iterator<Item = Loop<'a>> {
        self.loops
            .iter()
            .copied()
            .filter(move |each| each.chunk < each.extent && each.of.reduced == reduced)
    }
}

/// An odometer over blocks. The first loop is the fastest.
pub struct Walk<'a> {
    loops: &'a [Leap],
    /// The iteration of each loop at which the block starts.
    counters: ArrayVec<usize, MAX_LOOPS>,
    pub place: Place,
    pub carry: Carry,
}

impl<'a> Walk<'a> {
    /// Starts at block number `first`.
    #[inline]
    pub fn new(loops: &'a [Leap], start: &Place, mut first: usize) -> Self {
        let mut walk = Walk { loops, counters: ArrayVec::new(), place: *start, carry: FIRST };
        for each in loops {
            let counter = first % each.blocks() * each.chunk;
            first /= each.blocks();
            walk.counters.push(counter);
            advance(&mut walk.place, &each.strides, counter as i64);
        }
        walk
    }

    /// Whether the block has less than a whole chunk of a loop.
    #[inline]
    pub fn is_short(&self, index: usize) -> bool {
        self.counters[index] + self.loops[index].chunk > self.loops[index].extent
    }

    #[inline]
    pub fn step(&mut self) {
        for (index, (each, counter)) in self.loops.iter().zip(&mut self.counters).enumerate() {
            self.carry = index as Carry;
            if *counter + each.chunk < each.extent {
                *counter += each.chunk;
                return advance(&mut self.place, &each.strides, each.chunk as i64);
            }
            advance(&mut self.place, &each.strides, -(*counter as i64));
            *counter = 0;
        }
    }
}
