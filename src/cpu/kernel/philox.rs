//! Philox4x32-10. One block of the generator has the words of four neighbouring counters.

use std::iter::zip;
use std::slice;

use super::Batch;
use crate::cpu::isa::Kernel;

/// The blocks that are computed side by side.
const BLOCKS: usize = 32;
const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// Takes seeds, or one for the whole batch, and counters.
pub struct Philox<const HAS_ONE_SEED: bool>;

#[inline(always)]
fn block(seed: u64, number: u64) -> [u32; 4] {
    // Words lie in the low halves of u64, which is how vector instructions multiply them. The high halves mean nothing.
    let low = |word: u64| u64::from(word as u32);
    let (mut words, mut key) = ([number, number >> 32, 0, 0], [seed, seed >> 32]);
    for _ in 0..10 {
        let (first, second) = (low(words[0]) * MULTIPLIERS[0], low(words[2]) * MULTIPLIERS[1]);
        words = [second >> 32 ^ words[1] ^ key[0], second, first >> 32 ^ words[3] ^ key[1], first];
        key = [key[0].wrapping_add(KEY_STEPS[0].into()), key[1].wrapping_add(KEY_STEPS[1].into())];
    }
    [words[0] as u32, words[1] as u32, words[2] as u32, words[3] as u32]
}

impl<const HAS_ONE_SEED: bool> Kernel for Philox<HAS_ONE_SEED> {
    type Arguments = Batch;

    #[inline(always)]
    unsafe fn run(&Batch { to, from: [seeds, counters, _], len }: &Batch) {
        // SAFETY: the caller's promise.
        let (seeds, counters) = unsafe {
            let count = if HAS_ONE_SEED { 1 } else { len };
            (
                slice::from_raw_parts(seeds.cast::<u64>(), count),
                slice::from_raw_parts(counters.cast::<u64>(), len),
            )
        };
        let (to, mut done) = (to.cast::<u32>(), 0);
        while done < len {
            let (first, skipped) = (counters[done], counters[done] as usize % 4);
            let count = (4 * BLOCKS - skipped).min(len - done);
            let counters = &counters[done..][..count];
            let seeds = if HAS_ONE_SEED { seeds } else { &seeds[done..][..count] };
            let gaps =
                zip(counters, 0..).fold(0, |gaps, (&x, at)| gaps | x ^ first.wrapping_add(at));
            let changes = seeds.iter().fold(0, |changes, &seed| changes | seed ^ seeds[0]);
            let mut words = [[0; 4]; BLOCKS];
            let words = if gaps | changes == 0 && first.checked_add(count as u64).is_some() {
                for (words, at) in zip(&mut words[..(skipped + count).div_ceil(4)], 0..) {
                    *words = block(seeds[0], first / 4 + at);
                }
                &words.as_flattened()[skipped..]
            } else {
                for (at, (word, &counter)) in zip(words.as_flattened_mut(), counters).enumerate() {
                    let [a, b, c, d] = block(seeds[if HAS_ONE_SEED { 0 } else { at }], counter / 4);
                    let (even, odd) = if counter & 2 == 0 { (a, b) } else { (c, d) };
                    *word = if counter & 1 == 0 { even } else { odd };
                }
                words.as_flattened()
            };
            // SAFETY: there is room for `len` results.
            unsafe { to.add(done).copy_from_nonoverlapping(words.as_ptr(), count) };
            done += count;
        }
    }
}
