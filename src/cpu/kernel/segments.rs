//! Folds many short rows of unequal lengths in one call.

use std::marker::PhantomData;
use std::slice;

use super::fold::{LANES, Lift, Monoid, fold_items, join_lanes, join_stored};
use super::order::Keying;
use super::prefetch_after;
use crate::cpu::isa::{Compiled, Isa, Kernel};
use crate::cpu::tuning::SEQUENTIAL_ROUNDINGS;

/// The items that are taken at once. A row's last ones are masked, so most short rows take no branch on their length.
const WINDOW: usize = 4 * LANES;

/// The arguments of such a fold.
///
/// To run one is safe if `starts` has the first item of each row and then the end of the last, and never falls;
/// `items` has that many aligned ones; and `totals`, which overlaps neither, holds a total for each row.
pub struct Segments {
    pub items: *const u8,
    pub starts: *const [u32],
    pub totals: *mut u8,
    pub keying: Keying,
}

impl Segments {
    /// # Safety
    /// As the type states, for these items and totals.
    #[inline(always)]
    unsafe fn open<'a, Item, Total>(&self) -> (&'a [Item], &'a [u32], &'a mut [Total]) {
        // SAFETY: the caller's promise.
        unsafe {
            let (starts, rows) = (&*self.starts, self.starts.len() - 1);
            let items = slice::from_raw_parts(self.items.cast(), starts[rows] as usize);
            (items, starts, slice::from_raw_parts_mut(self.totals.cast(), rows))
        }
    }
}

/// A kernel that folds each row of up to `longest` items into its total, and leaves the others alone.
#[derive(Clone, Copy)]
pub struct ShortRows {
    pub kernel: Compiled<Segments>,
    pub longest: u32,
}

impl ShortRows {
    pub fn in_windows<F: Lift>(isa: Isa) -> Self {
        ShortRows {
            kernel: isa.compile_narrow::<Windows<F>>(),
            longest: (WINDOW * SEQUENTIAL_ROUNDINGS) as u32,
        }
    }

    pub fn one_by_one<F: ShortRow>(isa: Isa) -> Self {
        ShortRows {
            kernel: isa.compile_once::<OneByOne<F>>(),
            longest: SEQUENTIAL_ROUNDINGS as u32,
        }
    }
}

/// A fold by a plain loop, where windows would not be worth their build time, or cannot be had.
pub trait ShortRow {
    type Item;
    type Total: Monoid;

    /// The row is not empty.
    fn fold(row: &[Self::Item], keying: Keying) -> Self::Total;
}

impl<F: Lift> ShortRow for F {
    type Item = F::Item;
    type Total = F::Total;

    #[inline(always)]
    fn fold(row: &[F::Item], keying: Keying) -> F::Total {
        fold_items::<F>(row, keying)
    }
}

struct OneByOne<F>(PhantomData<F>);

impl<F: ShortRow> Kernel for OneByOne<F> {
    type Arguments = Segments;

    #[inline(always)]
    unsafe fn run(segments: &Segments) {
        // SAFETY: the caller's promise.
        let (items, starts, totals) = unsafe { segments.open::<F::Item, F::Total>() };
        for at in 0..totals.len() {
            let row = &items[starts[at] as usize..starts[at + 1] as usize];
            if (1..=SEQUENTIAL_ROUNDINGS).contains(&row.len()) {
                totals[at] = totals[at].join(F::fold(row, segments.keying));
            }
        }
    }
}

struct Windows<F>(PhantomData<F>);

/// Each index of a window. Given the loop's own, the compiler compares in 64 bits, and needs twice the vectors.
const PLACES: [i32; WINDOW] = {
    let (mut places, mut index) = ([0; WINDOW], 0);
    while index < WINDOW {
        places[index] = index as i32;
        index += 1;
    }
    places
};

/// Joins the first `len` items of a window to the lanes.
#[inline(always)]
fn fold_window<F: Lift>(
    lanes: &mut [F::Lane; LANES],
    window: &[F::Item; WINDOW],
    len: i32,
    keying: Keying,
) {
    let mut lifted = [F::Lane::EMPTY; WINDOW];
    for index in 0..WINDOW {
        let own = F::lift(window[index], keying);
        lifted[index] = if PLACES[index] < len { own } else { F::Lane::EMPTY };
    }
    let pair = |index: usize| lifted[index].join(lifted[index + LANES]);
    join_lanes(lanes, |index| pair(index).join(pair(index + 2 * LANES)));
}

/// The last items of all, which are fewer than a window but not none, and then copies of one.
#[cold]
fn padded<T: Copy>(items: &[T]) -> [T; WINDOW] {
    let mut window = [items[0]; WINDOW];
    window[..items.len()].copy_from_slice(items);
    window
}

impl<F: Lift> Kernel for Windows<F> {
    type Arguments = Segments;

    #[inline(always)]
    unsafe fn run(segments: &Segments) {
        const BATCH: usize = 16;

        // SAFETY: the caller's promise.
        let ((items, starts, totals), keying) =
            (unsafe { segments.open::<F::Item, F::Total>() }, segments.keying);
        // As in any fold of rows, lanes are stored before they are joined to each other.
        let mut stored = [[F::Lane::EMPTY; LANES]; BATCH];
        for (batch, totals) in totals.chunks_mut(BATCH).enumerate() {
            let starts = &starts[batch * BATCH..];
            for row in 0..totals.len().min(BATCH) {
                let (start, end) = (starts[row], starts[row + 1]);
                let is_short = (end - start) as usize <= WINDOW * SEQUENTIAL_ROUNDINGS;
                let (mut rest, mut len) =
                    (&items[start as usize..], if is_short { (end - start) as i32 } else { 0 });
                let mut lanes = [F::Lane::EMPTY; LANES];
                while !rest.is_empty() {
                    prefetch_after(rest.as_ptr());
                    let last;
                    let window = match rest.first_chunk() {
                        Some(window) => window,
                        None => {
                            last = padded(rest);
                            &last
                        }
                    };
                    fold_window::<F>(&mut lanes, window, len, keying);
                    if len <= WINDOW as i32 {
                        break;
                    }
                    (rest, len) = (&rest[WINDOW..], len - WINDOW as i32);
                }
                stored[row] = lanes;
            }
            join_stored::<F>(totals, &stored);
        }
    }
}
