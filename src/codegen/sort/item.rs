//! An [`Item`] in registers, as words from the lowest.

use crate::codegen::code::Width::{B32, B64, Pred};
use crate::codegen::code::{Code, Reg, compute, emit};
use crate::lean::{Lean, LeanArray};
use crate::plan::gpu::sort::item::Item;

/// The words of a register.
pub fn split(code: &mut Code, whole: Reg) -> Vec<Reg> {
    if whole.width == B64 { code.halves(whole).into() } else { vec![whole] }
}

/// One or two words as a register.
pub fn joined(code: &mut Code, words: &[Reg]) -> Reg {
    if let &[low, high] = words { code.join(low, high) } else { words[0] }
}

/// The first bit and the length of the place, the code and the row.
fn fields(item: Item) -> [(u32, u32); 3] {
    let Item { place_bits, code_bits, row_bits, .. } = item;
    [(0, place_bits), (place_bits, code_bits), (place_bits + code_bits, row_bits)]
}

/// Each field must fit its bits.
pub fn pack(code: &mut Code, item: Item, values: [Reg; 3]) -> Vec<Reg> {
    let words = (0..item.words()).map(|_| code.constant(B32, 0)).listed();
    for ((first, len), value) in fields(item).into_iter().paired(values) {
        for (part, done) in split(code, value).into_iter().paired((0..len).step_by(32)) {
            let (word, shift) = ((first + done) as usize / 32, first % 32);
            let low = compute!(code, B32, "shl.b32"; "{part}, {shift}");
            emit!(code, "or.b32 {0}, {0}, {low}", words[word]);
            if shift + (len - done).min(32) > 32 {
                let high = compute!(code, B32, "shr.u32"; "{part}, {}", 32 - shift);
                emit!(code, "or.b32 {0}, {0}, {high}", words[word + 1]);
            }
        }
    }
    words
}

/// The place, the code and the row.
pub fn unpack(code: &mut Code, item: Item, words: &[Reg]) -> [Reg; 3] {
    fields(item).mapped(|(first, len)| {
        let parts = (0..len.max(1)).step_by(32).map(|done| {
            let word = |at: usize| words[at.min(words.len() - 1)];
            let (at, mask) = ((first + done) as usize / 32, (1_u64 << (len - done).min(32)) - 1);
            let part = compute!(code, B32, "shf.r.wrap.b32"; "{}, {}, {}", word(at), word(at + 1), first % 32);
            compute!(code, B32, "and.b32"; "{part}, {mask}")
        });
        let parts = parts.listed();
        joined(code, &parts)
    })
}

pub fn is_less(code: &mut Code, a: &[Reg], b: &[Reg]) -> Reg {
    let mut lower = None;
    for (a, b) in a.chunks(2).paired(b.chunks(2)) {
        let (a, b) = (joined(code, a), joined(code, b));
        let bits = a.width.bits();
        lower = Some(match lower {
            None => compute!(code, Pred, "setp.lt.u{bits}"; "{a}, {b}"),
            Some(lower) => {
                let by_lower = compute!(code, Pred, "setp.eq.and.u{bits}"; "{a}, {b}, {lower}");
                compute!(code, Pred, "setp.lt.or.u{bits}"; "{a}, {b}, {by_lower}")
            }
        });
    }
    lower.expect("an item has a word")
}

/// The lesser of two items, and the greater.
pub fn ordered(code: &mut Code, a: &[Reg], b: &[Reg]) -> [Vec<Reg>; 2] {
    if let ([a], [b]) = (a, b) {
        return ["min", "max"].map(|name| vec![compute!(code, B32, "{name}.u32"; "{a}, {b}")]);
    }
    let is_less = is_less(code, a, b);
    [(a, b), (b, a)]
        .map(|(a, b)| a.iter().paired(b).map(|(&a, &b)| code.select(is_less, a, b)).listed())
}
