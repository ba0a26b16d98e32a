//! Runs any fold from its definition.
//!
//! Items are lifted into vectors of states, which have a vector for each part. One half of those is merged with the
//! other until each result has one state. A total is a state whose parts lie together.

use std::ptr::copy_nonoverlapping;

use arrayvec::ArrayVec;

use super::routine::Routine;
use crate::cpu::buffer::Scratch;
use crate::cpu::isa::Isa;
use crate::cpu::kernel::fold::{Block, ROW_GROUP, Totals};
use crate::cpu::tuning::ROUTINE_LANES as LANES;
use crate::element::C64;
use crate::element::kind::Kind;
use crate::few::sort_few;
use crate::formula::Fold;
use crate::formula::fold::{Definition, Parts, Types};
use crate::lean::{Lean, zip};

/// The room that a part has in a total, which is also the size of a position.
const PART: usize = size_of::<u64>();

pub struct Defined {
    pub is_exact: bool,
    types: Types,
    reads_position: bool,
    identity: Routine,
    lift: Routine,
    merge: Routine,
    finish: Routine,
}

/// The vectors of one call, each of [`LANES`] values.
struct Vectors {
    _scratch: Scratch,
    items: *mut u8,
    positions: *mut u8,
    states: [Parts<*mut u8>; 2],
    registers: *mut u8,
}

/// One direction of a block: its length, and the bytes from one item to the next.
type Side = (usize, isize);

impl Defined {
    pub fn new(isa: Isa, fold: Fold, operand: Kind) -> Self {
        let Definition { types, identity, lift, merge, finish, .. } =
            Definition::new(fold, fold.types(operand, Kind::U64));
        let reads_position = lift.read >> 1 & 1 == 1;
        let [identity, lift, merge, finish] =
            [identity, lift, merge, finish].map(|formula| Routine::new(isa, &formula));
        let is_exact = fold.picks() || types.state.iter().all(|part| part.is_integer());
        Defined { is_exact, types, reads_position, identity, lift, merge, finish }
    }

    pub fn total_size(&self) -> usize {
        self.types.state.len() * PART
    }

    #[inline(never)]
    fn vectors(&self) -> Vectors {
        let routines = [&self.identity, &self.lift, &self.merge, &self.finish];
        let register_bytes = routines.iter().fold(0, |most, each| each.register_bytes.max(most));
        let lane_bytes = size_of::<C64>() + PART + 2 * self.total_size();
        let mut scratch = Scratch::new(LANES * lane_bytes + register_bytes);
        let mut next = scratch.start();
        let mut vector = |size: usize| {
            let start = next;
            next = next.wrapping_add(LANES * size);
            start
        };
        let (items, positions) = (vector(size_of::<C64>()), vector(PART));
        let states = [(); 2].map(|()| self.types.state.iter().map(|_| vector(PART)).arrayed());
        Vectors { _scratch: scratch, items, positions, states, registers: next }
    }

    /// Each part's vector, with its size and its place in a total.
    fn parts(&self, states: &[*mut u8]) -> impl Iterator<Item = (*mut u8, usize, usize)> {
        let parts = zip(states, &self.types.state).enumerate();
        parts.map(|(index, (&vector, kind))| (vector, kind.size(), index * PART))
    }

    /// Copies `len` totals, from number `first` on, into vectors.
    ///
    /// # Safety
    /// Both sides have that many, and they do not overlap.
    unsafe fn load(&self, states: &[*mut u8], totals: *const u8, first: usize, len: usize) {
        let pitch = self.total_size();
        for (vector, size, offset) in self.parts(states) {
            // SAFETY: the caller's promise.
            unsafe {
                let from = totals.add(first * pitch + offset);
                copy_spaced(from, vector, [pitch as isize, size as isize], size, len);
            }
        }
    }

    /// The reverse of [`Defined::load`].
    ///
    /// # Safety
    /// As that states.
    unsafe fn store(&self, states: &[*mut u8], totals: *mut u8, first: usize, len: usize) {
        let pitch = self.total_size();
        for (vector, size, offset) in self.parts(states) {
            // SAFETY: the caller's promise.
            unsafe {
                let to = totals.add(first * pitch + offset);
                copy_spaced(vector, to, [size as isize, pitch as isize], size, len);
            }
        }
    }

    /// # Safety
    /// Both have room for `len` states, and they do not overlap.
    unsafe fn copy(&self, from: &[*mut u8], to: &[*mut u8], len: usize) {
        for ((from, size, _), &to) in zip(self.parts(from), to) {
            // SAFETY: the caller's promise.
            unsafe { copy_nonoverlapping(from, to, len * size) };
        }
    }

    /// Merges the second of the vectors' `states` into `len` totals, from number `first` on.
    ///
    /// # Safety
    /// Both have that many.
    unsafe fn merge_into(&self, vectors: &Vectors, totals: *mut u8, first: usize, len: usize) {
        let inputs: ArrayVec<_, 8> = vectors.states.iter().flatten().copied().collect();
        // SAFETY: the caller's promise.
        unsafe {
            self.load(&vectors.states[0], totals, first, len);
            self.store(&self.merge.run(vectors.registers, &inputs, len), totals, first, len);
        }
    }

    /// # Safety
    /// `totals` has room for `len`.
    pub unsafe fn reset(&self, totals: *mut u8, len: usize) {
        let vectors = self.vectors();
        for (first, len) in pieces(len, LANES) {
            // SAFETY: the caller's promise.
            unsafe {
                self.store(&self.identity.run(vectors.registers, &[], len), totals, first, len)
            };
        }
    }

    /// # Safety
    /// As [`Totals`] states.
    pub unsafe fn merge(&self, &Totals { to, from, len, .. }: &Totals) {
        let vectors = self.vectors();
        for (first, len) in pieces(len, LANES) {
            // SAFETY: the caller's promise.
            unsafe {
                self.load(&vectors.states[1], from, first, len);
                self.merge_into(&vectors, to, first, len);
            }
        }
    }

    /// # Safety
    /// As [`Totals`] states, from totals to results.
    pub unsafe fn finish(&self, &Totals { to, from, len, .. }: &Totals) {
        let (vectors, size) = (self.vectors(), self.types.result.size());
        for (first, len) in pieces(len, LANES) {
            // SAFETY: the caller's promise.
            unsafe {
                self.load(&vectors.states[0], from, first, len);
                let results = self.finish.run(vectors.registers, &vectors.states[0], len)[0];
                copy_nonoverlapping(results, to.add(first * size), len * size);
            }
        }
    }

    /// # Safety
    /// As [`Block`] states.
    pub unsafe fn rows(&self, block: &Block) {
        let along = (block.len, self.types.operand.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { self.fold(block, (block.rows, block.pitch), along, block.len.min(LANES)) }
    }

    /// # Safety
    /// As [`Block`] states.
    pub unsafe fn columns(&self, block: &Block) {
        let across = (block.len, self.types.operand.size() as isize);
        let depth = block.rows.min(ROW_GROUP.max(LANES / block.len));
        // SAFETY: the caller's promise.
        unsafe { self.fold(block, across, (block.rows, block.pitch), depth) }
    }

    /// Folds the items `along` each result into its total, `depth` of them at a time.
    ///
    /// # Safety
    /// As [`Block`] states, with a total for each of `results`. `depth` is from 1 to [`LANES`].
    unsafe fn fold(&self, block: &Block, results: Side, along: Side, depth: usize) {
        let (vectors, size) = (self.vectors(), self.types.operand.size());
        for (first, width) in pieces(results.0, LANES / depth) {
            for (start, depth) in pieces(along.0, depth) {
                // SAFETY: the caller's promise, and `width * depth` values fit a vector.
                unsafe {
                    let items =
                        block.items.offset(first as isize * results.1 + start as isize * along.1);
                    gather(items, vectors.items, [(width, results.1), (depth, along.1)], size);
                    for index in (0..depth).filter(|_| self.reads_position) {
                        let position =
                            block.first_position + (start + index) as i64 * block.position_step;
                        let row = vectors.positions.cast::<i64>().add(index * width);
                        (0..width).for_each(|result| row.add(result).write(position));
                    }
                    self.fold_items(&vectors, width, depth);
                    self.merge_into(&vectors, block.totals, first, width);
                }
            }
        }
    }

    /// Leaves a state for each of `width` results in the second of the vectors' `states`.
    ///
    /// # Safety
    /// The vectors hold `depth` rows of `width` items, and their positions if those are read.
    unsafe fn fold_items(&self, vectors: &Vectors, width: usize, mut depth: usize) {
        let &Vectors { items, positions, states: [_, ref states], registers, .. } = vectors;
        // SAFETY: the caller's promise. A routine's outputs are in its registers, apart from the states.
        unsafe {
            self.copy(
                &self.lift.run(registers, &[items, positions], depth * width),
                states,
                depth * width,
            );
            while depth > 1 {
                let len = depth / 2 * width;
                depth = depth.div_ceil(2);
                let upper =
                    self.parts(states).map(|(vector, size, _)| vector.add(depth * width * size));
                let inputs: ArrayVec<_, 8> = states.iter().copied().chain(upper).collect();
                self.copy(&self.merge.run(registers, &inputs, len), states, len);
            }
        }
    }
}

/// The start and the length of each piece of `0..len`.
fn pieces(len: usize, most: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..len).step_by(most).map(move |first| (first, most.min(len - first)))
}

/// Packs a matrix of values of `size` bytes, with its first side fastest.
///
/// # Safety
/// `from` has those values, and `to` has room for them apart from it.
unsafe fn gather(from: *const u8, to: *mut u8, [fast, slow]: [Side; 2], size: usize) {
    let mut sides = [(fast, size as isize), (slow, (fast.0 * size) as isize)];
    sort_few(&mut sides, |&((len, _), _)| len);
    let [((lines, from_pitch), to_pitch), ((len, from_step), to_step)] = sides;
    for line in 0..lines as isize {
        // SAFETY: the caller's promise.
        unsafe {
            let (from, to) = (from.offset(line * from_pitch), to.offset(line * to_pitch));
            copy_spaced(from, to, [from_step, to_step], size, len);
        }
    }
}

/// Copies `len` values of `size` bytes, which are `pitches` bytes apart on each side.
///
/// # Safety
/// Both sides have those places, and they do not overlap.
#[inline(never)]
unsafe fn copy_spaced(from: *const u8, to: *mut u8, pitches: [isize; 2], size: usize, len: usize) {
    macro_rules! each {
        ($size:expr) => {
            for index in 0..len as isize {
                copy_nonoverlapping(
                    from.offset(index * pitches[0]),
                    to.offset(index * pitches[1]),
                    $size,
                );
            }
        };
    }
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            _ if pitches == [size as isize; 2] => copy_nonoverlapping(from, to, len * size),
            1 => each!(1),
            2 => each!(2),
            4 => each!(4),
            8 => each!(8),
            _ => each!(size),
        }
    }
}
