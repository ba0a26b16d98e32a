//! Transforms: each block is read, put through the program, transposed if need be, and written.

use std::ops::Range;

use super::access::{Access, Side, leading_run};
use super::buffer::Scratch;
use super::isa::{Compiled, Isa};
use super::kernel::transpose::{self, Matrix};
use super::program::Program;
use super::space::{Loops, Order, Place, Space, Walk, share, volume};
use super::tuning::{PARALLEL_BYTES, TASK_BYTES, TRANSFORM_BLOCK_BYTES};
use crate::op::pipeline::Step;
use crate::plan::Job;
use crate::plan::nest::{DESTINATION, SOURCE};

/// With shorter runs than this, a transposed block is slower than picking elements one by one.
const MIN_TRANSPOSED_RUN: usize = 8;

type BlockScratch = Scratch<TRANSFORM_BLOCK_BYTES>;

/// # Safety
/// As `Backend::run`, for the places that `space` names on the two sides.
pub unsafe fn run(isa: Isa, job: &Job<'_>, [source, destination]: [&Side; 2], space: Space) {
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
    reading: Loops,
    writing: Loops,
    /// If the orders differ, the block is read as a matrix with this many columns, and written transposed.
    columns: Option<usize>,
}

/// Sets the chunks of a block of at most `capacity` elements that is long on both sides, by doubling
/// whichever side has the shorter run.
fn choose_shape(space: &mut Space, sizes: [usize; 2], capacity: usize) -> Shape {
    let loops = &mut space.loops;
    let by_source: Order = (0..loops.len()).collect();
    let mut by_destination = by_source.clone();
    by_destination.sort_unstable_by_key(|&index| {
        [DESTINATION, DESTINATION + 1].map(|channel| loops[index].strides[channel].unsigned_abs())
    });
    let orders = [&by_source, &by_destination];
    // The loops that each side was the first to grow.
    let mut claimed = [Order::new(), Order::new()];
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
                    return fits.then_some((run_bytes, side, index, chunk));
                }
            }
            None
        };
        let Some((_, side, index, chunk)) = (0..2).filter_map(growth).min() else { break };
        if loops[index].chunk == 1 {
            // The destination's fastest loop is its own, even if the source reaches it first.
            claimed[if index == by_destination[0] { 1 } else { side }].push(index);
        }
        len = len / loops[index].chunk * chunk;
        loops[index].chunk = chunk;
    }

    let [across, down] = &mut claimed;
    down.sort_unstable_by_key(|index| by_destination.iter().position(|other| other == index));
    if by_destination.first().is_some_and(|&fastest| fastest != 0) {
        let reading = space.within_block(across.iter().chain(&*down));
        let writing = space.within_block(down.iter().chain(&*across));
        let run = leading_run(&reading, SOURCE).0.min(leading_run(&writing, DESTINATION).0);
        if run >= MIN_TRANSPOSED_RUN {
            return Shape {
                reading,
                writing,
                columns: Some(volume(&space.within_block(&*across))),
            };
        }
    }
    let writing = space.within_block(&by_destination);
    Shape { reading: writing.clone(), writing, columns: None }
}

impl Transform<'_> {
    /// # Safety
    /// As [`run`].
    unsafe fn run(&self, mut space: Space) {
        let sizes = [self.source.size, self.destination.size];
        let shape = choose_shape(&mut space, sizes, TRANSFORM_BLOCK_BYTES / sizes[0].max(sizes[1]));
        while let Some(rest) = space.peel() {
            // SAFETY: it is a part of the space, and no other part has its places.
            unsafe { self.run(rest) };
        }
        let blocks = Blocks {
            transform: self,
            source: Access::new(self.source, &shape.reading),
            destination: Access::new(self.destination, &shape.writing),
            len: volume(&shape.reading),
            columns: shape.columns,
            outer: space.between_blocks().collect(),
            start: space.start,
        };
        let (count, block_bytes) = (volume(&blocks.outer), blocks.len * (sizes[0] + sizes[1]));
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
    outer: Loops,
    start: Place,
}

impl Blocks<'_> {
    /// # Safety
    /// As [`run`], for the blocks in `range`.
    #[inline(never)]
    unsafe fn run(&self, range: Range<usize>) {
        let (mut first, mut second) = (BlockScratch::NEW, BlockScratch::NEW);
        let scratch = [first.start(), second.start()];
        let mut walk = Walk::new(&self.outer, &self.start, range.start);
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
    }

    /// # Safety
    /// As [`run`], for the block at `at`; each scratch has room for it.
    unsafe fn stream(&self, at: &Place, [first, second]: [*mut u8; 2]) {
        let Transform { source, destination, program, stages: [inward, outward], .. } =
            *self.transform;
        let in_place = source.base == destination.base;
        // SAFETY: memory goes straight to memory only where the sides share no place.
        unsafe {
            match (self.source.as_dense(at), self.destination.as_dense(at)) {
                (Some(from), _) if !in_place => {
                    self.destination.scatter(at, self.len, program, from, first);
                }
                (_, Some(to)) if !in_place => self.source.gather(at, self.len, program, to, first),
                _ => {
                    self.source.gather(at, self.len, inward, first, second);
                    self.destination.scatter(at, self.len, outward, first, second);
                }
            }
        }
    }

    /// # Safety
    /// As [`Blocks::stream`]. A job in place is never transposed, so the sides share no place.
    unsafe fn transpose(&self, at: &Place, columns: usize, [first, second]: [*mut u8; 2]) {
        let [inward, outward] = self.transform.stages;
        let direct = self.destination.as_dense(at).filter(|_| outward.is_copy());
        // SAFETY: each step reads the `len` values that the one before left, and writes elsewhere.
        unsafe {
            let from = self.source.as_dense(at).filter(|_| inward.is_copy()).unwrap_or_else(|| {
                self.source.gather(at, self.len, inward, first, second);
                first
            });
            let to = direct.unwrap_or(second);
            (self.transform.transpose)(&Matrix { from, to, rows: self.len / columns, columns });
            if direct.is_none() {
                self.destination.scatter(at, self.len, outward, second, first);
            }
        }
    }
}
