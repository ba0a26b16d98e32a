//! Reductions: blocks fold into a vector of totals, and totals join in a balanced tree.
//!
//! The tree depends on the layout alone. Threads only decide who computes each branch, so a
//! floating-point result is the same at any thread count.

mod recipe;
mod shape;

use std::ops::Range;

use self::recipe::Recipe;
use self::shape::Shape;
use super::access::{Access, Side};
use super::buffer::{Address, Scratch};
use super::isa::{Compiled, Isa};
use super::kernel::fold::{Block, ROW_GROUP, Totals};
use super::kernel::transpose::{self, Matrix};
use super::space::{Loop, Loops, Place, Space, Walk, share, volume};
use super::tuning::{
    PARALLEL_BYTES, REDUCTION_BLOCK_BYTES, SEQUENTIAL_ROUNDINGS, TASK_BYTES, TOTALS_BYTES,
};
use crate::op::pipeline::Reducer;
use crate::plan::Job;
use crate::plan::nest::POSITION;

/// Rows of fewer bytes than this are transposed, so that vectors run across them.
const SHORT_ROW_BYTES: usize = 64;
/// Fewer columns than this are laid side by side, several rows to a vector of totals.
const NARROW_COLUMNS: usize = 128;

type BlockScratch = Scratch<REDUCTION_BLOCK_BYTES>;

/// # Safety
/// As `Backend::run`, for the places that `space` names on the two sides.
pub unsafe fn run(
    isa: Isa,
    job: &Job<'_>,
    reducer: Reducer,
    [source, destination]: [&Side; 2],
    space: &mut Space,
) {
    let count = space.loops.iter().filter(|each| each.reduced).map(|each| each.extent).product();
    space.loops.retain(|each| each.extent != 0);
    let recipe = &Recipe::new(isa, job, reducer, count);
    let reduction = Reduction {
        source,
        destination,
        recipe,
        transpose: transpose::kernel(isa, recipe.prepare.result_size()),
        positions: reducer.finds_position(),
        is_empty: count == 0,
    };
    // SAFETY: the caller's promise.
    unsafe { reduction.run(space) }
}

struct Reduction<'a> {
    source: &'a Side,
    destination: &'a Side,
    recipe: &'a Recipe,
    transpose: Compiled<Matrix>,
    positions: bool,
    is_empty: bool,
}

/// How a block meets the folder's kernels.
#[derive(Clone, Copy)]
enum Method {
    Rows,
    /// Rows, transposed into columns.
    ShortRows,
    /// Columns, with this many rows side by side; a power of two.
    Columns(usize),
}

/// A reduced loop whose last block is short.
#[derive(Clone, Copy)]
struct Ragged {
    /// Its place among the loops between blocks.
    index: usize,
    last_block: usize,
    /// The reduced elements of that block.
    len: usize,
}

/// A reduction over blocks of one shape.
struct Blocks<'a> {
    reduction: &'a Reduction<'a>,
    source: Access<'a>,
    destination: Access<'a>,
    method: Method,
    kept: usize,
    reduced: usize,
    position_step: i64,
    /// The length of a vector of totals.
    width: usize,
    /// The loops over the blocks of one group of results.
    reduced_loops: &'a [Loop],
    ragged: Option<Ragged>,
    /// The most blocks that are folded one after another.
    leaf_blocks: usize,
    /// More blocks than this are shared between threads.
    task_blocks: usize,
}

impl Reduction<'_> {
    fn method(&self, by_rows: bool, kept: usize, reduced: usize) -> Method {
        let is_short = reduced * self.recipe.prepare.result_size() < SHORT_ROW_BYTES;
        match by_rows {
            true if is_short && kept > reduced => Method::ShortRows,
            true => Method::Rows,
            false if self.positions => Method::Columns(1),
            false => {
                let wanted = NARROW_COLUMNS.div_ceil(kept).next_power_of_two();
                Method::Columns(wanted.min(1 << (reduced / ROW_GROUP).max(1).ilog2()))
            }
        }
    }

    /// # Safety
    /// As [`run`].
    unsafe fn run(&self, space: &mut Space) {
        let Recipe { prepare, folder, .. } = self.recipe;
        let capacity = REDUCTION_BLOCK_BYTES / self.source.size.max(prepare.result_size());
        let max_kept = TOTALS_BYTES / folder.total_size.max(self.destination.size / 2);
        let shape = Shape::choose(space, capacity, max_kept, self.positions);
        while let Some(rest) = &mut space.peel() {
            // SAFETY: it is a part of the space, and no other part has its results.
            unsafe { self.run(rest) };
        }

        let (kept, reduced) = (space.block_len(&shape.kept), space.block_len(&shape.reduced));
        let method = self.method(shape.by_rows, kept, reduced);
        let (width, roundings) = match method {
            Method::Rows => (kept, 1),
            Method::ShortRows => (kept, reduced.div_ceil(ROW_GROUP)),
            Method::Columns(abreast) => (kept * abreast, reduced.div_ceil(abreast * ROW_GROUP)),
        };
        let (mut reduced_loops, mut kept_loops) = (Loops::new(), Loops::new());
        reduced_loops.extend(space.between_blocks().filter(|each| each.reduced));
        kept_loops.extend(space.between_blocks().filter(|each| !each.reduced));
        let mut cut =
            space.loops.iter().filter(|each| each.reduced && each.chunk < each.extent).enumerate();
        let ragged =
            cut.find(|(_, each)| each.extent % each.chunk != 0).map(|(index, each)| Ragged {
                index,
                last_block: each.extent / each.chunk,
                len: reduced / each.chunk * (each.extent % each.chunk),
            });

        let block_bytes = kept * reduced * self.source.size;
        let task_blocks = TASK_BYTES / block_bytes;
        let (groups, depth) = (volume(&kept_loops), volume(&reduced_loops));
        let parallel = (groups * depth).saturating_mul(block_bytes) >= PARALLEL_BYTES;
        let blocks = Blocks {
            reduction: self,
            source: Access::new(self.source, space, &shape.order()),
            destination: Access::new(self.destination, space, &shape.kept),
            method,
            kept,
            reduced,
            position_step: shape
                .reduced
                .first()
                .map_or(0, |&index| space.loops[index].strides[POSITION]),
            width,
            reduced_loops: &reduced_loops,
            ragged,
            leaf_blocks: match folder.is_exact {
                true => task_blocks,
                false => (SEQUENTIAL_ROUNDINGS / roundings).clamp(1, task_blocks),
            },
            task_blocks: if parallel { task_blocks } else { usize::MAX },
        };
        let range = 0..if self.is_empty { 0 } else { depth };
        share(0..groups, blocks.task_blocks / depth, &|groups| {
            let mut walk = Walk::new(&kept_loops, &space.start, groups.start);
            for _ in groups {
                // SAFETY: each group of results is visited once, by one thread.
                unsafe { blocks.reduce(&walk.place, range.clone()) };
                walk.step();
            }
        });
    }
}

impl Blocks<'_> {
    /// Computes and stores the group of results at `at`, from all its blocks.
    ///
    /// # Safety
    /// As [`run`], for that group.
    unsafe fn reduce(&self, at: &Place, blocks: Range<usize>) {
        let mut scratch = Scratch::<TOTALS_BYTES>::NEW;
        let totals = scratch.start();
        let folder = &self.reduction.recipe.folder;
        // SAFETY: `width` totals fit the scratch, and `fold` sets them all.
        unsafe {
            self.fold(at, blocks, Address(totals));
            let mut len = self.width;
            while len > self.kept {
                len /= 2;
                (folder.merge)(&Totals {
                    totals,
                    others: totals.add(len * folder.total_size),
                    len,
                });
            }
            self.store(at, totals);
        }
    }

    /// # Safety
    /// As [`Blocks::reduce`]; `totals` holds the group's totals.
    #[inline(never)]
    unsafe fn store(&self, at: &Place, totals: *const u8) {
        let mut spare = Scratch::<{ 2 * TOTALS_BYTES }>::NEW;
        let finish = &self.reduction.recipe.finish;
        // SAFETY: `kept` was limited so that as many elements of the destination fit `spare`.
        unsafe { self.destination.scatter(at, self.kept, finish, totals, spare.start()) }
    }

    /// Sets `totals` to the fold of `blocks`.
    ///
    /// # Safety
    /// The blocks are readable, and `totals` is this call's own room for `width` totals.
    unsafe fn fold(&self, at: &Place, blocks: Range<usize>, totals: Address) {
        // SAFETY: the caller's promise.
        unsafe {
            if blocks.len() <= self.leaf_blocks {
                self.fold_in_sequence(at, blocks, totals.0);
            } else {
                self.fold_halves(at, blocks, totals);
            }
        }
    }

    /// # Safety
    /// As [`Blocks::fold`].
    #[inline(never)]
    unsafe fn fold_halves(&self, at: &Place, blocks: Range<usize>, totals: Address) {
        let mut scratch = Scratch::<TOTALS_BYTES>::NEW;
        let others = Address(scratch.start());
        let middle = blocks.start + blocks.len() / 2;
        // SAFETY: each half has totals of its own, and both are set before they are merged.
        unsafe {
            let left = || self.fold(at, blocks.start..middle, totals);
            let right = || self.fold(at, middle..blocks.end, others);
            if blocks.len() > self.task_blocks {
                rayon::join(left, right);
            } else {
                left();
                right();
            }
            let both = Totals { totals: totals.0, others: others.0, len: self.width };
            (self.reduction.recipe.folder.merge)(&both);
        }
    }

    /// # Safety
    /// As [`Blocks::fold`].
    #[inline(never)]
    unsafe fn fold_in_sequence(&self, at: &Place, blocks: Range<usize>, totals: *mut u8) {
        let (mut first, mut second) = (BlockScratch::NEW, BlockScratch::NEW);
        let scratch = [first.start(), second.start()];
        // SAFETY: `totals` has room for `width` of them.
        unsafe { (self.reduction.recipe.folder.reset)(totals, self.width) };
        let mut walk = Walk::new(self.reduced_loops, at, blocks.start);
        for _ in blocks {
            let short = self.ragged.filter(|cut| walk.counters[cut.index] == cut.last_block);
            let reduced = short.map_or(self.reduced, |cut| cut.len);
            // SAFETY: the walk is at one of `blocks`, which has `reduced` elements for each result.
            unsafe { self.fold_block(&walk.place, reduced, totals, scratch) };
            walk.step();
        }
    }

    /// # Safety
    /// The block at `at` has `reduced` readable elements for each result, `totals` holds `width`
    /// totals, and each scratch has room for a block.
    unsafe fn fold_block(
        &self,
        at: &Place,
        reduced: usize,
        totals: *mut u8,
        [first, second]: [*mut u8; 2],
    ) {
        let Recipe { prepare, folder, keying, .. } = self.reduction.recipe;
        let (kept, size) = (self.kept, prepare.result_size());
        // Rows of `len` items: in place if they can be, else packed into the first scratch.
        let load = |len: usize, must_be_dense: bool| {
            let dense_pitch = (len * size) as isize;
            let usable = |&(_, pitch): &(_, isize)| !must_be_dense || pitch == dense_pitch;
            let direct = self.source.as_rows(at, len).filter(usable).filter(|_| prepare.is_copy());
            direct.unwrap_or_else(|| {
                // SAFETY: a short block is a prefix of a whole one, and ends between runs.
                unsafe { self.source.gather(at, kept * reduced, prepare, first, second) };
                (first, dense_pitch)
            })
        };
        let block = |(items, pitch): (*mut u8, isize), rows: usize, len: usize| Block {
            items,
            pitch,
            rows,
            len,
            totals,
            keying: *keying,
            first_position: at[POSITION],
            position_step: self.position_step,
        };
        // SAFETY: each kernel gets the `kept * reduced` items that were loaded, and at most `width` totals.
        unsafe {
            match self.method {
                Method::Rows => (folder.rows)(&block(load(reduced, false), kept, reduced)),
                Method::ShortRows => {
                    let from = load(reduced, true).0;
                    (self.reduction.transpose)(&Matrix {
                        from,
                        to: second,
                        rows: kept,
                        columns: reduced,
                    });
                    (folder.columns)(&block((second, (kept * size) as isize), reduced, kept));
                }
                Method::Columns(abreast) => {
                    let (items, pitch) = load(kept, abreast > 1);
                    let (whole, left_over) = (reduced / abreast, reduced % abreast);
                    let pitch = pitch * abreast as isize;
                    (folder.columns)(&block((items, pitch), whole, self.width));
                    if left_over > 0 {
                        let rest = items.offset(whole as isize * pitch);
                        (folder.columns)(&block((rest, pitch), 1, left_over * kept));
                    }
                }
            }
        }
    }
}
