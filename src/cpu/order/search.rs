//! Finds the key that a selection asks for, in sweeps over its elements.
//!
//! While many keys could be the one, a sweep counts them by their next digit, and so fixes that digit. Once they are
//! few, a sweep collects them, and they are partitioned. So a search takes little memory, however long its row.

use std::hint::select_unpredictable;
use std::iter::zip;

use super::Selecting;
use crate::cpu::kernel::bits_of;
use crate::cpu::tuning::{COLLECTED_KEYS, DIGIT_BITS, RANKED_KEYS};
use crate::element::kind::Kind;
use crate::plan::members;

/// The keys that are tested before any is taken.
const GROUP: usize = u64::BITS as usize;

/// Evenly spaced elements of one row. To take them is safe if each is there, aligned, in the selection's types.
#[derive(Clone, Copy)]
pub struct Elements {
    /// The first key and the first weight, each with the bytes to the next. Weights of 1 are not read.
    pub keys: (*const u8, isize),
    pub weights: (*const u8, isize),
    pub len: usize,
}

#[derive(Clone, Default)]
pub struct Search {
    /// The key, but for its lowest `unknown` bits, which are 0 here. Keys that agree with the rest are *candidates*.
    pub key: u64,
    unknown: u32,
    /// What the greater keys that are no candidates weigh.
    passed: u64,
    target: u64,
    is_wide: bool,
    is_weighted: bool,
    /// For each value of the next digit, its candidates and their weight. There are none in a sweep that collects.
    counts: Vec<u64>,
    weights: Vec<u64>,
    /// The candidates that were collected, in one of these.
    plain: Vec<u64>,
    weighted: Vec<(u64, u64)>,
}

impl Search {
    /// Begins again, for a row of `len` elements.
    pub fn start(&mut self, selecting: &Selecting, len: usize) {
        (self.key, self.unknown, self.passed) = (0, selecting.bits, 0);
        (self.is_wide, self.is_weighted) =
            (selecting.item == Kind::U64, selecting.weight.is_some());
        self.prepare(len as u64);
    }

    /// The key of a whole row.
    ///
    /// # Safety
    /// As [`Elements`] states.
    pub unsafe fn find(&mut self, selecting: &Selecting, row: Elements, target: u64) -> u64 {
        self.start(selecting, row.len);
        while !self.has_ended() {
            // SAFETY: the caller's promise.
            unsafe { self.take(row, target) };
            self.narrow();
        }
        self.key
    }

    pub fn has_ended(&self) -> bool {
        self.unknown == 0
    }

    fn prepare(&mut self, candidates: u64) {
        let counts = candidates > COLLECTED_KEYS as u64 && !self.has_ended();
        let digits = if counts { 1 << DIGIT_BITS.min(self.unknown) } else { 0 };
        self.counts.clear();
        self.weights.clear();
        self.plain.clear();
        self.weighted.clear();
        self.counts.resize(digits, 0);
        self.weights.resize(if self.is_weighted { digits } else { 0 }, 0);
    }

    /// Adds some elements to the sweep.
    ///
    /// # Safety
    /// As [`Elements`] states.
    pub unsafe fn take(&mut self, elements: Elements, target: u64) {
        self.target = target;
        let (first, step) = elements.keys;
        let (narrow, wide) = (first.cast::<u32>(), first.cast::<u64>());
        // SAFETY: the caller's promise. Keys are asked for only below the length.
        unsafe {
            match (self.is_wide, step) {
                _ if self.has_ended() => {}
                (false, 4) => self.take_keys(elements, move |at| *narrow.add(at)),
                (false, _) => {
                    self.take_keys(elements, move |at| *narrow.byte_offset(at as isize * step))
                }
                (true, _) => {
                    self.take_keys(elements, move |at| *wide.byte_offset(at as isize * step))
                }
            }
        }
    }

    /// # Safety
    /// As [`Elements`] states, for the weights.
    #[inline(always)]
    unsafe fn take_keys<K: Unsigned>(&mut self, elements: Elements, key: impl Fn(usize) -> K) {
        let (first, step) = elements.weights;
        // SAFETY: the caller's promise.
        let weight = |at: usize| unsafe { *first.offset(at as isize * step).cast::<u64>() };
        let Search { counts, weights, plain, weighted, .. } = self;
        let (counts, weights) = (&mut counts[..], &mut weights[..]);
        let known = u64::MAX.unbounded_shl(self.unknown);
        let candidates = Candidates {
            len: elements.len,
            known: K::truncate(known),
            bits: K::truncate(self.key),
        };
        if counts.is_empty() {
            return match self.is_weighted {
                true => candidates.each(&key, |at| weighted.push((key(at).into(), weight(at)))),
                false if candidates.are_all() => {
                    plain.extend((0..elements.len).map(|at| key(at).into()))
                }
                false => candidates.each(&key, |at| plain.push(key(at).into())),
            };
        }
        let (shift, last) = (self.unknown - counts.len().ilog2(), counts.len() - 1);
        let digit = |at: usize| (key(at).into() >> shift) as usize & last;
        match self.is_weighted {
            true => candidates.each(&key, |at| {
                counts[digit(at)] += 1;
                weights[digit(at)] = weights[digit(at)].wrapping_add(weight(at));
            }),
            false => candidates.each(&key, |at| counts[digit(at)] += 1),
        }
    }

    /// Adds what a copy of this search has taken, in the same sweep.
    pub fn join(&mut self, other: &Search) {
        self.target = other.target;
        for (own, other) in [(&mut self.counts, &other.counts), (&mut self.weights, &other.weights)]
        {
            zip(own, other).for_each(|(own, &other)| *own = own.wrapping_add(other));
        }
        self.plain.extend_from_slice(&other.plain);
        self.weighted.extend_from_slice(&other.weighted);
    }

    /// Ends a sweep. A target that is 0 or above the total gives some key, and no panic.
    pub fn narrow(&mut self) {
        if self.has_ended() {
            return;
        }
        let wanted = self.target.saturating_sub(self.passed);
        if self.counts.is_empty() {
            self.key = match self.is_weighted {
                true => by_weight(&mut self.weighted, wanted),
                false => by_rank(&mut self.plain, wanted),
            };
            self.unknown = 0;
            return self.prepare(0);
        }
        let weights = if self.is_weighted { &self.weights } else { &self.counts };
        let (mut digit, mut above) = (weights.len() - 1, 0_u64);
        while digit > 0 && above.saturating_add(weights[digit]) < wanted {
            (above, digit) = (above + weights[digit], digit - 1);
        }
        self.unknown -= weights.len().ilog2();
        self.key |= (digit as u64) << self.unknown;
        self.passed += above;
        self.prepare(self.counts[digit]);
    }
}

trait Unsigned: Copy + Eq + Into<u64> + std::ops::BitAnd<Output = Self> {
    fn truncate(bits: u64) -> Self;
}

impl Unsigned for u32 {
    fn truncate(bits: u64) -> Self {
        bits as u32
    }
}

impl Unsigned for u64 {
    fn truncate(bits: u64) -> Self {
        bits
    }
}

/// Those of `len` keys that have certain `bits` in the places that are `known`.
struct Candidates<K> {
    len: usize,
    known: K,
    bits: K,
}

impl<K: Unsigned> Candidates<K> {
    fn are_all(&self) -> bool {
        self.known.into() == 0
    }

    #[inline(always)]
    fn each(&self, key: impl Fn(usize) -> K, mut visit: impl FnMut(usize)) {
        let Candidates { len, known, bits } = *self;
        if self.are_all() {
            for at in 0..len {
                visit(at);
            }
            return;
        }
        for first in (0..len).step_by(GROUP) {
            let mut agree = [false; GROUP];
            let test = |agree: &mut [bool]| {
                for (at, agrees) in agree.iter_mut().enumerate() {
                    *agrees = key(first + at) & known == bits;
                }
            };
            // A whole group has a loop of its own, whose length is known.
            if len - first >= GROUP {
                test(&mut agree)
            } else {
                test(&mut agree[..len - first])
            }
            for at in members(bits_of(&agree)) {
                visit(first + at);
            }
        }
    }
}

/// The key at a rank, from 1 for the greatest.
fn by_rank(keys: &mut [u64], rank: u64) -> u64 {
    let place = (keys.len() as u64).saturating_sub(rank.max(1)) as usize;
    if keys.len() > RANKED_KEYS {
        return *keys.select_nth_unstable(place).1;
    }
    // The one that is wanted is the greatest that has no more than `place` below it.
    let below = |key: u64| keys.iter().filter(|&&other| other < key).count();
    keys.iter().fold(0, |found, &key| found.max(select_unpredictable(below(key) <= place, key, 0)))
}

/// The greatest key such that those at least as great weigh `wanted`.
fn by_weight(mut elements: &mut [(u64, u64)], mut wanted: u64) -> u64 {
    while elements.len() > 1 {
        let middle = elements.len() / 2;
        elements.select_nth_unstable_by_key(middle, |&(key, _)| key);
        let (lower, upper) = elements.split_at_mut(middle);
        let weight = upper.iter().fold(0_u64, |sum, &(_, weight)| sum.wrapping_add(weight));
        (elements, wanted) =
            if weight >= wanted { (upper, wanted) } else { (lower, wanted - weight) };
    }
    elements.first().map_or(0, |&(key, _)| key)
}
