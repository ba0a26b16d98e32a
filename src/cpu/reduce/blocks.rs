//! Folds the blocks of one group of results.

use std::ops::Range;

use super::recipe::Recipe;
use crate::cpu::access::Access;
use crate::cpu::buffer::{Address, Scratch};
use crate::cpu::isa::Compiled;
use crate::cpu::kernel::fold::{Block, Totals};
use crate::cpu::kernel::transpose::Matrix;
use crate::cpu::space::{Loop, Place, Walk};
use crate::cpu::tuning::{REDUCTION_BLOCK_BYTES, TOTALS_BYTES};
use crate::plan::nest::POSITION;

type BlockScratch = Scratch<REDUCTION_BLOCK_BYTES>;

/// How a block meets the folder's kernels.
#[derive(Clone, Copy)]
pub enum Method {
    Rows,
    /// Rows, transposed into columns.
    ShortRows,
    /// Columns, with this many rows side by side; a power of two.
    Columns(usize),
}

/// A reduced loop whose last block is short.
#[derive(Clone, Copy)]
pub struct Ragged {
    /// Its place among the loops between blocks.
    pub index: usize,
    pub last_block: usize,
    /// The reduced elements of that block.
    pub len: usize,
}

/// A reduction over blocks of one shape.
pub struct Blocks<'a> {
    pub recipe: &'a Recipe,
    pub transpose: Compiled<Matrix>,
    pub source: Access<'a>,
    pub destination: Access<'a>,
    pub method: Method,
    pub kept: usize,
    pub reduced: usize,
    pub position_step: i64,
    /// The length of a vector of totals.
    pub width: usize,
    /// The loops over the blocks of one group of results.
    pub reduced_loops: &'a [Loop],
    pub ragged: Option<Ragged>,
    /// The most blocks that are folded one after another.
    pub leaf_blocks: usize,
    /// More blocks than this are shared between threads.
    pub task_blocks: usize,
}

impl Blocks<'_> {
    /// Computes and stores the group of results at `at`, from all its blocks.
    ///
    /// # Safety
    /// As [`super::run`], for that group.
    pub unsafe fn reduce(&self, at: &Place, blocks: Range<usize>) {
        let mut scratch = Scratch::<TOTALS_BYTES>::NEW;
        let totals = scratch.start();
        let folder = &self.recipe.folder;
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
        let finish = &self.recipe.finish;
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
            } else if blocks.len() <= self.task_blocks {
                self.fold_halves_here(at, blocks, totals);
            } else {
                // On the heap, because a thread that waits in `join` piles other tasks on its stack.
                let bytes = self.width * self.recipe.folder.total_size;
                let mut others = Vec::<u128>::with_capacity(bytes.div_ceil(size_of::<u128>()));
                self.fold_halves(at, blocks, totals, Address(others.as_mut_ptr().cast()));
            }
        }
    }

    /// # Safety
    /// As [`Blocks::fold`].
    #[inline(never)]
    unsafe fn fold_halves_here(&self, at: &Place, blocks: Range<usize>, totals: Address) {
        let mut others = Scratch::<TOTALS_BYTES>::NEW;
        // SAFETY: the caller's promise, and `width` totals fit the scratch.
        unsafe { self.fold_halves(at, blocks, totals, Address(others.start())) }
    }

    /// # Safety
    /// As [`Blocks::fold`], and `others` is room like `totals`.
    unsafe fn fold_halves(
        &self,
        at: &Place,
        blocks: Range<usize>,
        totals: Address,
        others: Address,
    ) {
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
            (self.recipe.folder.merge)(&Totals {
                totals: totals.0,
                others: others.0,
                len: self.width,
            });
        }
    }

    /// # Safety
    /// As [`Blocks::fold`].
    #[inline(never)]
    unsafe fn fold_in_sequence(&self, at: &Place, blocks: Range<usize>, totals: *mut u8) {
        let (mut first, mut second) = (BlockScratch::NEW, BlockScratch::NEW);
        let scratch = [first.start(), second.start()];
        // SAFETY: `totals` has room for `width` of them.
        unsafe { (self.recipe.folder.reset)(totals, self.width) };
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
        let Recipe { prepare, folder, keying, .. } = self.recipe;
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
                    (self.transpose)(&Matrix { from, to: second, rows: kept, columns: reduced });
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
