//! Selection from a short row, whose keys one thread sorts in its registers.

use crate::codegen::code::Width::Pred;
use crate::codegen::code::{Code, Reg, compute};
use crate::lean::LeanArray;

/// The key at a 32-bit `rank`, which is 1 for the greatest.
pub fn key_at(code: &mut Code, mut keys: Vec<Reg>, rank: Reg) -> Reg {
    let (width, bits) = (keys[0].width, keys[0].width.bits());
    for [first, second] in network(keys.len()) {
        let (a, b) = (keys[first], keys[second]);
        [keys[first], keys[second]] =
            ["max", "min"].mapped(|name| compute!(code, width, "{name}.u{bits}"; "{a}, {b}"));
    }
    (1..keys.len()).fold(keys[0], |found, place| {
        let is_further = compute!(code, Pred, "setp.gt.u32"; "{rank}, {place}");
        code.select(is_further, keys[place], found)
    })
}

/// The pairs that Batcher's odd-even merge sort compares, in order. Those past the end would change nothing.
fn network(len: usize) -> Vec<[usize; 2]> {
    let mut pairs = Vec::new();
    for level in 0..len.next_power_of_two().ilog2() {
        let run = 1 << level;
        for apart in (0..=level).rev().map(|bit| 1 << bit) {
            let is_compared = |&first: &usize| {
                first / (2 * run) == (first + apart) / (2 * run)
                    && (first & apart == 0) == (apart == run)
            };
            pairs.extend((0..len - apart).filter(is_compared).map(|first| [first, first + apart]));
        }
    }
    pairs
}
