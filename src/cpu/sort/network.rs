//! Sorts short lines side by side, by Batcher's merge exchange. Each exchange is a loop over the lines, in vectors.

use std::marker::PhantomData;

use super::items::{Item, Lines, Steps};
use crate::cpu::isa::{Isa, Kernel};
use crate::cpu::tuning::SORTED_ABREAST;

/// The items that some lines have at one place.
type Column<I> = [I; SORTED_ABREAST];

impl Lines<'_> {
    /// Writes the first `kept` of `len` keys of each of `count` lines, which are `steps` apart. There are at most
    /// [`SORTED_ABREAST`], and `items` has that many for each place.
    ///
    /// # Safety
    /// As [`Lines::sort`], for each of those lines.
    pub unsafe fn sort_abreast<I: Item>(
        &self,
        isa: Isa,
        (steps, count): (&Steps, usize),
        [len, kept]: [usize; 2],
        items: &mut [I],
    ) {
        let columns = &mut items.as_chunks_mut().0[..len];
        let mut codes = [0; SORTED_ABREAST];
        // SAFETY: the caller's promise. An item's place is one of its own line's.
        unsafe {
            for (place, column) in columns.iter_mut().enumerate() {
                self.keys.across(place, steps[0]).encode(self.coding, 0, &mut codes[..count]);
                *column = codes.map(|code| I::new(code, place));
            }
            isa.compile_narrow::<Exchanges<I>>()(&std::ptr::from_mut(columns));
            for (place, column) in columns[..kept].iter().enumerate() {
                if let Some(sorted) = self.sorted_keys {
                    let key = |line: usize| {
                        let item = column[line];
                        let load = || self.keys.across(item.place(), steps[0]).get(line);
                        self.coding.decode(item.code()).unwrap_or_else(load)
                    };
                    sorted.across(place, steps[1]).fill(0..count, key);
                }
                if let Some([values, sorted]) = self.values {
                    let sorted = sorted.across(place, steps[3]);
                    for (line, item) in column[..count].iter().enumerate() {
                        sorted.copy(line, (&values.across(item.place(), steps[2]), line));
                    }
                }
            }
        }
    }
}

struct Exchanges<I>(PhantomData<I>);

impl<I: Item> Kernel for Exchanges<I> {
    /// To run it is safe if these are set, and nothing else is at them.
    type Arguments = *mut [Column<I>];

    #[inline(always)]
    unsafe fn run(&columns: &Self::Arguments) {
        // SAFETY: the caller's promise.
        let columns = unsafe { &mut *columns };
        let half = columns.len().next_power_of_two() / 2;
        let mut bit = half;
        // Each round leaves the items in order at a distance of `bit`.
        while bit > 0 {
            let (mut distance, mut side, mut reach) = (bit, 0, half);
            while distance > 0 {
                for at in (0..columns.len() - distance).filter(|at| at & bit == side) {
                    let (front, back) = columns.split_at_mut(at + distance);
                    exchange(&mut front[at], &mut back[0]);
                }
                (distance, side, reach) = (reach - bit, bit, reach / 2);
            }
            bit /= 2;
        }
    }
}

#[inline(always)]
fn exchange<I: Item>(first: &mut Column<I>, second: &mut Column<I>) {
    for (a, b) in first.iter_mut().zip(second) {
        (*a, *b) = ((*a).min(*b), (*a).max(*b));
    }
}
