//! Sorts one line. Each key's code and place make one number, an *item*. No two are equal, so the standard library's
//! unstable sort and selection give a stable order.

use std::ops::Range;
use std::sync::Mutex;

use super::line::Line;
use crate::cpu::threads::{self, lock};
use crate::cpu::tuning::RANKED_KEYS;
use crate::formula::Coding;
use crate::lean::Lean;

/// The codes that are computed together.
const CHUNK: usize = 32;
/// The shortest run of items that is halved for two threads to share.
const SHARED_RUN: usize = 1 << 10;

pub trait Item: Copy + Ord + Default + Send + Sync {
    fn new(code: u64, place: usize) -> Self;
    fn code(self) -> u64;
    fn place(self) -> usize;
}

macro_rules! items {
    ($($item:ty, $half:ty;)*) => {$(
        impl Item for $item {
            #[inline]
            fn new(code: u64, place: usize) -> Self {
                (code as $item) << <$half>::BITS | place as $item
            }

            #[inline]
            fn code(self) -> u64 {
                (self >> <$half>::BITS) as u64
            }

            #[inline]
            fn place(self) -> usize {
                self as $half as usize
            }
        }
    )*};
}

items! {
    u64, u32;
    u128, u64;
}

/// The operands of a sort, at one line.
#[derive(Clone, Copy)]
pub struct Lines<'a> {
    pub coding: Coding,
    pub keys: Line<'a>,
    pub sorted_keys: Option<Line<'a>>,
    /// The values, and their destination.
    pub values: Option<[Line<'a>; 2]>,
}

/// The items that are enough to find the first `kept` of `len` keys. Each time they fill up, a selection halves them.
#[inline]
pub fn room(len: usize, kept: usize) -> usize {
    len.min(kept.saturating_mul(2).saturating_add(32))
}

/// Moves the least `kept` items to the front, in no order.
fn select<I: Item>(items: &mut [I], kept: usize) -> &mut [I] {
    if kept < items.len() {
        items.select_nth_unstable(kept - 1);
    }
    let len = kept.min(items.len());
    &mut items[..len]
}

/// Puts items in order.
fn arrange<I: Item>(items: &mut [I]) {
    if items.len() > RANKED_KEYS {
        return items.sort_unstable();
    }
    let mut copy = [I::default(); RANKED_KEYS];
    let copy = &mut copy[..items.len()];
    copy.copy_from_slice(items);
    for &item in &*copy {
        items[copy.iter().filter(|&&other| other < item).count()] = item;
    }
}

/// How far a step along some axis moves the keys, their destination, the values and theirs.
pub type Steps = [[isize; 2]; 4];

impl Lines<'_> {
    #[inline]
    pub fn advance(&mut self, steps: &Steps, count: usize) {
        self.keys.advance(steps[0], count);
        if let Some(sorted) = &mut self.sorted_keys {
            sorted.advance(steps[1], count);
        }
        if let Some([values, sorted]) = &mut self.values {
            values.advance(steps[2], count);
            sorted.advance(steps[3], count);
        }
    }

    /// Visits the code and the place of each of some keys, in order.
    ///
    /// # Safety
    /// The keys have those places.
    #[inline(always)]
    pub unsafe fn for_each_code(&self, places: Range<usize>, mut visit: impl FnMut(u64, usize)) {
        let mut codes = [0; CHUNK];
        for first in places.clone().step_by(CHUNK) {
            let codes = &mut codes[..CHUNK.min(places.end - first)];
            // SAFETY: the caller's promise.
            unsafe { self.keys.encode(self.coding, first, codes) };
            for (&code, place) in codes.iter().zip(first..) {
                visit(code, place);
            }
        }
    }

    /// Leaves the first `kept` of some keys at the front of `items`, which has their [`room`], and returns them.
    ///
    /// # Safety
    /// The keys have those places.
    unsafe fn collect<'i, I: Item>(
        &self,
        places: Range<usize>,
        kept: usize,
        items: &'i mut [I],
    ) -> &'i mut [I] {
        let mut len = 0;
        // A later key with this code or a greater one cannot be among the first.
        let mut limit = None;
        let take = |code, place| {
            if limit.is_some_and(|limit| code >= limit) {
                return;
            }
            if len == items.len() {
                (len, limit) = (kept, Some(select(items, kept)[kept - 1].code()));
            }
            items[len] = I::new(code, place);
            len += 1;
        };
        // SAFETY: the caller's promise.
        unsafe { self.for_each_code(places, take) };
        select(&mut items[..len], kept)
    }

    /// Sorts some items, and writes their keys and values from a place on.
    ///
    /// # Safety
    /// The sources have the items' places. The destinations have those from `first` on, and nothing else reaches them.
    unsafe fn finish<I: Item>(&self, items: &mut [I], first: usize) {
        arrange(items);
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(sorted) = self.sorted_keys {
                for (item, place) in items.iter().zip(first..) {
                    let key = self.coding.decode(item.code());
                    sorted.set(place, key.unwrap_or_else(|| self.keys.get(item.place())));
                }
            }
            if let Some([values, sorted]) = self.values {
                for (item, place) in items.iter().zip(first..) {
                    sorted.copy(place, (&values, item.place()));
                }
            }
        }
    }

    /// Writes the first `kept` of `len` keys, of which there is one at least. `items` has their [`room`].
    ///
    /// # Safety
    /// The sources have `len` places. The destinations have `kept`, and nothing else reaches those.
    pub unsafe fn sort<I: Item>(&self, len: usize, kept: usize, items: &mut [I]) {
        // SAFETY: the caller's promise.
        unsafe { self.finish(self.collect(0..len, kept, &mut items[..room(len, kept)]), 0) }
    }

    /// The same, in `parts` that threads share. `items` has the [`shared_room`].
    ///
    /// # Safety
    /// As `sort`.
    pub unsafe fn sort_together<I: Item>(
        &self,
        len: usize,
        kept: usize,
        parts: usize,
        items: &mut [I],
    ) {
        let part_len = len.div_ceil(parts);
        let places = |part: usize| len.min(part * part_len)..len.min((part + 1) * part_len);
        let (stride, end) = (room(part_len, kept), shared_room(len, kept, parts));
        let rooms = items[..end].chunks_mut(stride).map(Mutex::new).listed();
        threads::share(rooms.len(), &|part| {
            // SAFETY: the caller's promise.
            unsafe { self.collect(places(part), kept, &mut lock(&rooms[part])) };
        });
        let mut found = 0;
        for part in 0..rooms.len() {
            let (start, count) = (part * stride, places(part).len().min(kept));
            if start != found {
                items.copy_within(start..start + count, found);
            }
            found += count;
        }

        // Each round of selections halves the runs that are left to sort.
        let (items, mut run) = (select(&mut items[..found], kept), kept.next_power_of_two());
        while run > kept.div_ceil(parts).max(SHARED_RUN) {
            for_each_run(items, run, &|items, _| {
                select(items, run / 2);
            });
            run /= 2;
        }
        // SAFETY: the caller's promise, and the runs are apart.
        for_each_run(items, run, &|items, first| unsafe { self.finish(items, first) });
    }
}

/// The items that `sort_together` needs.
#[inline]
pub fn shared_room(len: usize, kept: usize, parts: usize) -> usize {
    len.min(parts * room(len.div_ceil(parts), kept))
}

/// Shares runs of items between threads. `work` also gets the place of a run's first.
fn for_each_run<I: Item>(items: &mut [I], run: usize, work: &(dyn Fn(&mut [I], usize) + Sync)) {
    let runs = items.chunks_mut(run).map(Mutex::new).listed();
    threads::share(runs.len(), &|index| work(&mut lock(&runs[index]), index * run));
}
