//! The unsigned keys of a selection: makes them, and counts and marks those that lie in a range.

use std::marker::PhantomData;
use std::ops::{Add, Sub};

use super::{Batch, bits_of, elementwise};
use crate::cpu::isa::{Compiled, Isa, Kernel};
use crate::plan::members;

/// The keys that have one word of marks.
const GROUP: usize = u64::BITS as usize;

/// The keys that are marked before any is visited.
const STRETCH: usize = 16 * GROUP;

pub trait Unsigned: Copy + Ord + Into<u64> + Add<Output = Self> + Sub<Output = Self> {
    fn truncate(bits: u64) -> Self;
}

impl Unsigned for u32 {
    #[inline(always)]
    fn truncate(bits: u64) -> Self {
        bits as u32
    }
}

impl Unsigned for u64 {
    #[inline(always)]
    fn truncate(bits: u64) -> Self {
        bits
    }
}

/// Gives each f32 a key in its order. That of every NaN is all ones.
pub fn keys_of_f32(isa: Isa) -> Compiled<Batch> {
    elementwise!(isa.compile_narrow, |x: f32| {
        let flips = (x.to_bits() as i32 >> 31) as u32 | 1 << 31;
        (x.to_bits() ^ flips) | u32::from(x.is_nan()).wrapping_neg()
    })
}

/// The arguments of both kernels of a sieve. To run one is safe if there are `len` aligned keys, and room for its answer.
struct Sifting<K> {
    keys: *const K,
    len: usize,
    range: [K; 2],
    answer: *mut u64,
}

#[derive(Clone, Copy)]
pub struct Sieve<K> {
    count: Compiled<Sifting<K>>,
    mark: Compiled<Sifting<K>>,
}

impl<K: Unsigned> Sieve<K> {
    #[inline]
    pub fn new(isa: Isa) -> Self {
        Sieve { count: isa.compile_narrow::<Count<K>>(), mark: isa.compile_narrow::<Mark<K>>() }
    }

    /// The number of keys that are greater than `bound`. There are fewer than 2^32.
    #[inline]
    pub fn count_above(self, keys: &[K], bound: K) -> usize {
        let (mut count, len) = (0, keys.len());
        let range = [bound; 2];
        // SAFETY: the answer is one word.
        unsafe {
            (self.count)(&Sifting { keys: keys.as_ptr(), len, range, answer: &raw mut count })
        };
        count as usize
    }

    /// Calls `visit` with the index of each of `len` keys that is in a closed range, in order.
    ///
    /// # Safety
    /// There are that many aligned keys. `visit` may change only those that it has been shown, and earlier ones.
    #[inline(always)]
    pub unsafe fn each(
        self,
        keys: *const K,
        len: usize,
        range: [K; 2],
        mut visit: impl FnMut(usize),
    ) {
        let mut marks = [0; STRETCH / GROUP];
        for first in (0..len).step_by(STRETCH) {
            let (len, answer) = (STRETCH.min(len - first), marks.as_mut_ptr());
            // SAFETY: the caller's promise, and there is a word for each group.
            unsafe { (self.mark)(&Sifting { keys: keys.add(first), len, range, answer }) };
            for (group, &set) in marks[..len.div_ceil(GROUP)].iter().enumerate() {
                members(set).for_each(|at| visit(first + group * GROUP + at));
            }
        }
    }
}

struct Count<K>(PhantomData<K>);

impl<K: Unsigned> Kernel for Count<K> {
    type Arguments = Sifting<K>;

    #[inline(always)]
    unsafe fn run(&Sifting { keys, len, range: [bound, _], answer }: &Sifting<K>) {
        // A count as wide as a key needs no packing of lanes.
        let mut count = K::truncate(0);
        // SAFETY: the caller's promise.
        unsafe {
            for at in 0..len {
                count = count + K::truncate((*keys.add(at) > bound).into());
            }
            *answer = count.into();
        }
    }
}

struct Mark<K>(PhantomData<K>);

impl<K: Unsigned> Kernel for Mark<K> {
    type Arguments = Sifting<K>;

    #[inline(always)]
    unsafe fn run(&Sifting { keys, len, range: [low, high], answer }: &Sifting<K>) {
        // SAFETY: the caller's promise.
        let keys = unsafe { std::slice::from_raw_parts(keys, len) };
        let is_inside = |key: K| K::truncate(key.into().wrapping_sub(low.into())) <= high - low;
        let (groups, rest) = keys.as_chunks::<GROUP>();
        for (index, group) in groups.iter().enumerate() {
            let mut marks = [false; GROUP];
            for at in 0..GROUP {
                marks[at] = is_inside(group[at]);
            }
            // SAFETY: the caller's promise.
            unsafe { *answer.add(index) = bits_of(&marks) };
        }
        if !rest.is_empty() {
            let mut marks = [false; GROUP];
            for (mark, &key) in marks.iter_mut().zip(rest) {
                *mark = is_inside(key);
            }
            // SAFETY: the caller's promise.
            unsafe { *answer.add(groups.len()) = bits_of(&marks) };
        }
    }
}
