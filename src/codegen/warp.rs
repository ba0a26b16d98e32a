//! Votes and shuffles among the threads of a warp.

use std::fmt::Display;

use super::code::Width::{B16, B32, B64, Pred};
use super::code::{Code, Reg, compute, emit};
use crate::lean::LeanArray;
use crate::plan::gpu::call::WARP;

/// A bit for each thread of the warp that is here with this one.
pub fn active(code: &mut Code) -> Reg {
    let active = code.fresh(B32);
    emit!(code, "activemask.b32 {active}");
    active
}

/// Whether it holds in all of those.
pub fn all(code: &mut Code, predicate: Reg) -> Reg {
    let active = active(code);
    compute!(code, Pred, "vote.sync.all.pred"; "{predicate}, {active}")
}

/// A register of the thread that `mode` and `lane` pick, among `members` neighbours. The whole warp must be here.
pub fn shuffle(code: &mut Code, own: Reg, mode: &str, lane: &dyn Display, members: i64) -> Reg {
    let word = |code: &mut Code, word: Reg| compute!(code, B32, "shfl.sync.{mode}.b32"; "{word}, {lane}, {}, -1", (WARP - members) << 8 | 31);
    match own.width {
        B32 => word(code, own),
        B64 => {
            let [low, high] = code.halves(own).mapped(|half| word(code, half));
            code.join(low, high)
        }
        B16 => {
            let doubled = code.join(own, own);
            let doubled = word(code, doubled);
            code.halves(doubled)[0]
        }
        Pred => {
            let bit = compute!(code, B32, "selp.b32"; "1, 0, {own}");
            let bit = word(code, bit);
            compute!(code, Pred, "setp.ne.u32"; "{bit}, 0")
        }
    }
}
