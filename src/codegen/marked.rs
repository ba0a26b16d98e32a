//! Words that one block leaves for another. Each is stored together with a mark, so no fence is needed.

use super::code::Width::{B32, B64, Pred};
use super::code::{Code, Reg, compute, emit};
use crate::lean::Lean;

/// Stores some words from an address on, where all was 0.
pub fn leave(code: &mut Code, address: Reg, words: impl IntoIterator<Item = Reg>) {
    let mark = code.constant(B32, 1);
    for (index, word) in words.into_iter().enumerate() {
        let marked = code.join(word, mark);
        emit!(code, "st.relaxed.gpu.global.b64 [{address}+{}], {marked}", 8 * index);
    }
}

/// Waits for words, each given as whether it exists, an address, and the bytes from that. Any other is 0.
pub fn wait_for(code: &mut Code, places: &[(Reg, Reg, i64)]) -> Vec<Reg> {
    let marked = places.iter().map(|_| code.constant(B64, 1 << 32)).listed();
    code.do_while(|code| {
        for ((exists, address, bytes), word) in places.iter().paired(&marked) {
            emit!(code, "@{exists} ld.relaxed.gpu.global.b64 {word}, [{address}+{bytes}]");
        }
        let marks = code.constant(B32, 1);
        for &word in &marked {
            let [_, mark] = code.halves(word);
            emit!(code, "and.b32 {marks}, {marks}, {mark}");
        }
        compute!(code, Pred, "setp.eq.u32"; "{marks}, 0")
    });
    marked.into_iter().map(|word| code.halves(word)[0]).listed()
}
