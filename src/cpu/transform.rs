//! Transforms: each block is read, put through the program, transposed if need be, and written.

use std::ops::Range;

use super::access::{Access, Side, leading_run};
use super::buffer::Scratch;
use super::isa::{Compiled, Isa};
use super::kernel::transpose::{self, Matrix};
use super::kernel::uncached;
use super::program::Program;
use super::space::{Loop, Loops, Order, Place, Space, Walk, share, volume};
use super::tuning::{
    PARALLEL_BYTES, TASK_BYTES, TRANSFORM_BLOCK_BYTES, UNCACHED_BYTES, UNCACHED_RUN_BYTES,
};
use crate::op::pipeline::Step;
use crate::plan::Job;
use crate::plan::nest::{DESTINATION, SOURCE};

/// With shorter runs than this, a transposed block is slower than picking elements one by one.
const MIN_TRANSPOSED_RUN: usize = 8;

type BlockScratch = Scratch<TRANSFORM_BLOCK_BYTES>;

/// # Safety
/// As `Backend::run`, for the places that `space` names on the two sides.
pub unsafe fn run(isa: Isa, job: &Job<'_>, [source, destination]: [&Side; 2], space: &mut Space) {
    let pipeline = job.pipeline;
    let mut program = Program::for_steps(isa, job);
    program.convert(pipeline.destination);
    if pipeline.split_steps().1 {
        program.step(Step::Conjugate, [0.0; 2]);
    }
    // Blocks wait in scratch, and are transposed, in the narrower of the two types.
    let narrows = destination.size <= source.size;
    let copy = Program::new(isa, if narrows { pipeline.destination } else { pipeline.source });
    let transform = Transform {
        source,
        destination,
        program: &program,
        stages: if narrows { [&program, &copy] } else { [&copy, &program] },
        transpose: transpose::kernel(isa, copy.result_size()),
    };
    // SAFETY: the caller's promise.
    unsafe { transform.run(space) }
}

struct Transform<'a> {
    source: &'a Side,
    destination: &'a Side,
    program: &'a Program,
    /// What runs on the way into scratch, and on the way out. One is the program, the other a copy.
    stages: [&'a Program; 2],
    transpose: Compiled<Matrix>,
}

/// The loops of a block, in the order in which each side is walked.
struct Shape {
    reading: Order,
    writing: Order,
    /// If the orders differ, the block is read as a matrix with this many columns, and written transposed.
    columns: Option<usize>,
}

/// Sets the chunks of a block of at most `capacity` elements that is long on both sides, by doubling
/// whichever side has the shorter run.
fn choose_shape(space: &mut Space, sizes: [usize; 2], capacity: usize) -> Shape {
    let loops = &mut space.loops;
    let by_source: Order = (0..loops.len()).collect();
    let pace = |index: usize| {
        [DESTINATION, DESTINATION + 1].map(|channel| loops[index].strides[channel].unsigned_abs())
    };
    let mut by_destination = Order::new();
    for index in 0..loops.len() {
        by_destination
            .insert(by_destination.partition_point(|&other| pace(other) <= pace(index)), index);
    }
    let orders = [&by_source, &by_destination];
    let mut len = 1;
    loop {
        let growth = |side: usize| {
            let mut run_bytes = sizes[side];
            for &index in orders[side] {
                let each = &loops[index];
                run_bytes *= each.chunk;
                if each.chunk < each.extent {
                    let chunk = each.extent.min(2 * each.chunk);
                    let fits = len / each.chunk * chunk <= capacity;
                    return fits.then_some((run_bytes, index, chunk));
                }
            }
            None
        };
        let Some((_, index, chunk)) = (0..2).filter_map(growth).min() else { break };
        len = len / loops[index].chunk * chunk;
        loops[index].chunk = chunk;
    }

    order_block(space, by_destination)
}

/// Makes a matrix of the block, with the destination's fastest loops down it and the rest across,
/// split where that leaves the longest runs. With no good split, both sides take the destination's order.
fn order_block(space: &Space, by_destination: Order) -> Shape {
    let mut best =
        Shape { reading: by_destination.clone(), writing: by_destination.clone(), columns: None };
    let mut longest = MIN_TRANSPOSED_RUN - 1;
    // The source's fastest loop, number 0, must run across.
    for split in 1..=by_destination.iter().position(|&index| index == 0).unwrap_or(0) {
        let down = by_destination[..split].iter().copied();
        let across = (0..space.loops.len()).filter(|index| by_destination[split..].contains(index));
        let reading: Order = across.clone().chain(down.clone()).collect();
        let writing: Order = down.chain(across).collect();
        let run = |order, channel| leading_run(space.within_block(order), channel).0;
        let shorter = run(&reading, SOURCE).min(run(&writing, DESTINATION));
        if shorter > longest {
            let columns = Some(space.block_len(&writing[split..]));
            (best, longest) = (Shape { reading, writing, columns }, shorter);
        }
    }
    best
}

impl Transform<'_> {
    /// Whether the sides may share their places.
    fn is_in_place(&self) -> bool {
        self.source.base == self.destination.base
    }

    /// # Safety
    /// As [`run`].
    unsafe fn run(&self, space: &mut Space) {
        let sizes = [self.source.size, self.destination.size];
        let shape = choose_shape(space, sizes, TRANSFORM_BLOCK_BYTES / sizes[0].max(sizes[1]));
        while let Some(rest) = &mut space.peel() {
            // SAFETY: it is a part of the space, and no other part has its places.
            unsafe { self.run(rest) };
        }
        let mut outer = Loops::new();
        outer.extend(space.between_blocks());
        let destination = Access::new(self.destination, space, &shape.writing);
        let is_uncached = uncached::IS_AVAILABLE
            && !self.is_in_place()
            && volume(&space.loops) * sizes[1] >= UNCACHED_BYTES
            && destination.run_bytes() >= UNCACHED_RUN_BYTES;
        let blocks = Blocks {
            transform: self,
            source: Access::new(self.source, space, &shape.reading),
            destination,
            len: space.block_len(&shape.reading),
            columns: shape.columns,
            is_uncached,
            outer: &outer,
            start: space.start,
        };
        let (count, block_bytes) = (volume(&outer), blocks.len * (sizes[0] + sizes[1]));
        let parallel = count.saturating_mul(block_bytes) >= PARALLEL_BYTES;
        let grain = if parallel { TASK_BYTES / block_bytes } else { count };
        // SAFETY: the ranges are disjoint, and so are the places that their blocks write.
        share(0..count, grain, &|range| unsafe { blocks.run(range) });
    }
}

/// A transform over blocks of one shape.
struct Blocks<'a> {
    transform: &'a Transform<'a>,
    source: Access<'a>,
    destination: Access<'a>,
    len: usize,
    columns: Option<usize>,
    is_uncached: bool,
    outer: &'a [Loop],
    start: Place,
}

impl Blocks<'_> {
    /// # Safety
    /// As [`run`], for the blocks in `range`.
    #[inline(never)]
    unsafe fn run(&self, range: Range<usize>) {
        let (mut first, mut second) = (BlockScratch::NEW, BlockScratch::NEW);
        let scratch = [first.start(), second.start()];
        let mut walk = Walk::new(self.outer, &self.start, range.start);
        for _ in range {
            // SAFETY: the walk is at a block of the range, and a block fits the scratch in either type.
            unsafe {
                match self.columns {
                    Some(columns) => self.transpose(&walk.place, columns, scratch),
                    None => self.stream(&walk.place, scratch),
                }
            }
            walk.step();
        }
        if self.is_uncached {
            uncached::fence();
        }
    }

    /// # Safety
    /// As [`run`], for the block at `at`; each scratch has room for it.
    unsafe fn stream(&self, at: &Place, [first, second]: [*mut u8; 2]) {
        let Transform { program, stages: [inward, outward], .. } = *self.transform;
        let is_apart = !self.transform.is_in_place();
        // SAFETY: memory goes straight to memory only where the sides share no place.
        unsafe {
            match (self.source.as_dense(at), self.destination.as_dense(at)) {
                (Some(from), _) if is_apart => self.write(at, program, from, first),
                (_, Some(to)) if is_apart && !self.is_uncached => {
                    self.source.gather(at, self.len, program, to, first)
                }
                _ => {
                    self.source.gather(at, self.len, inward, first, second);
                    self.write(at, outward, first, second);
                }
            }
        }
    }

    /// # Safety
    /// As [`Access::scatter`].
    unsafe fn write(&self, at: &Place, program: &Program, from: *const u8, spare: *mut u8) {
        // SAFETY: the caller's promise. No block is written twice, and `run` ends with the fence.
        unsafe {
            if self.is_uncached {
                self.destination.scatter_uncached(at, self.len, program, from);
            } else {
                self.destination.scatter(at, self.len, program, from, spare);
            }
        }
    }

    /// # Safety
    /// As [`Blocks::stream`]. A job in place is never transposed, so the sides share no place.
    unsafe fn transpose(&self, at: &Place, columns: usize, [first, second]: [*mut u8; 2]) {
        let [inward, outward] = self.transform.stages;
        let direct =
            self.destination.as_dense(at).filter(|_| outward.is_copy() && !self.is_uncached);
        // SAFETY: each step reads the `len` values that the one before left, and writes elsewhere.
        unsafe {
            let from = self.source.as_dense(at).filter(|_| inward.is_copy()).unwrap_or_else(|| {
                self.source.gather(at, self.len, inward, first, second);
                first
            });
            let to = direct.unwrap_or(second);
            (self.transform.transpose)(&Matrix { from, to, rows: self.len / columns, columns });
            if direct.is_none() {
                self.write(at, outward, second, first);
            }
        }
    }
}
