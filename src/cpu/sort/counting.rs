//! Sorts a long line of narrow keys by counting their codes. An item for each would take several times their memory.

use std::ops::Range;
use std::sync::Mutex;

use super::items::{Item, Lines, room};
use crate::cpu::threads::{self, lock};
use crate::formula::Coding;
use crate::lean::Lean;

/// A part has at least this many keys for each of its counts.
const KEYS_PER_COUNT: usize = 4;

/// The counts of a line that is sorted in parts. Each is an item's place.
#[derive(Clone, Copy)]
pub struct Counts {
    codes: usize,
    parts: usize,
}

impl Counts {
    /// For up to `parts`, unless the items of the first `kept` of `len` keys take less room.
    #[inline]
    pub fn new(coding: Coding, [len, kept]: [usize; 2], parts: usize) -> Option<Self> {
        let codes = usize::from(u16::try_from(coding.mask).ok()?) + 1;
        let parts = parts.min(room(len, kept) / (KEYS_PER_COUNT * codes));
        (parts > 0).then_some(Counts { codes, parts })
    }

    #[inline]
    pub fn room(self) -> usize {
        self.codes * self.parts
    }

    /// Writes the first `kept` of `len` keys. `counts` has the [`Counts::room`].
    ///
    /// # Safety
    /// The sources have `len` places. The destinations have `kept`, and nothing else reaches those.
    pub unsafe fn sort<I: Item>(
        self,
        lines: &Lines<'_>,
        [len, kept]: [usize; 2],
        counts: &mut [I],
    ) {
        let counts = &mut counts[..self.room()];
        counts.fill(I::default());
        let advance = |count: &mut I, by: usize| {
            std::mem::replace(count, I::new(0, count.place() + by)).place()
        };
        self.for_each_part(len, counts, &|places, counts| {
            // SAFETY: the caller's promise.
            unsafe {
                lines.for_each_code(places, |code, _| _ = advance(&mut counts[code as usize], 1))
            }
        });
        // Each count becomes the place of its part's first key with that code.
        let mut next = I::default();
        for code in 0..self.codes {
            for count in counts[code..].iter_mut().step_by(self.codes) {
                *count = I::new(0, advance(&mut next, count.place()));
            }
        }
        self.for_each_part(len, counts, &|places, counts| {
            // SAFETY: the caller's promise, and each key has a place of its own.
            unsafe {
                lines.for_each_code(places, |code, from| {
                    let place = advance(&mut counts[code as usize], 1);
                    if place < kept {
                        lines.sorted_keys.inspect(|sorted| sorted.set(place, lines.keys.get(from)));
                        lines.values.inspect(|[values, sorted]| sorted.copy(place, (values, from)));
                    }
                })
            }
        });
    }

    fn for_each_part<I: Item>(
        self,
        len: usize,
        counts: &mut [I],
        work: &(dyn Fn(Range<usize>, &mut [I]) + Sync),
    ) {
        if self.parts == 1 {
            return work(0..len, counts);
        }
        let start = |part: usize| len.min(part * len.div_ceil(self.parts));
        let parts = counts.chunks_mut(self.codes).map(Mutex::new).listed();
        threads::share(self.parts, &|part| {
            work(start(part)..start(part + 1), &mut lock(&parts[part]))
        });
    }
}
