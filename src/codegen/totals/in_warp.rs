//! Merging the totals of a warp's threads, by shuffles.

use super::{Hand, Totals, words_of};
use crate::codegen::code::Width::{B32, Pred};
use crate::codegen::code::{Code, Reg, compute, emit};
use crate::codegen::fold::{Algebra, State};
use crate::codegen::{index, warp};
use crate::lean::Lean;
use crate::plan::gpu::call::WARP;

/// The number of a warp's threads that merge their totals: a power of two.
#[derive(Clone, Copy)]
pub enum Members {
    Baked(i64),
    In(Reg),
}

type Merge = fn(&Algebra, &mut Code, &[Reg], &[Reg]) -> State;

impl Totals<'_> {
    /// Merges the totals of `count` threads of a warp, which lie `width` apart.
    pub fn merge_in_warp(&self, code: &mut Code, count: Members) {
        let members = match count {
            Members::Baked(_) => return self.merge_members(code, count),
            Members::In(members) => members,
        };
        let is_shared = compute!(code, Pred, "setp.gt.u32"; "{members}, 1");
        code.when(is_shared, |code| self.merge_members(code, count));
    }

    /// The same, where a count that is not baked in is above 1.
    fn merge_members(&self, code: &mut Code, count: Members) {
        let are_tame = |code: &mut Code| {
            self.in_hand().fold(None, |all, (algebra, total)| {
                let own = algebra.is_tame(code, total);
                code.both(all, own)
            })
        };
        let Some(were_tame) = are_tame(code).filter(|_| !matches!(count, Members::Baked(..=2)))
        else {
            return self.butterfly(code, count, Algebra::merge);
        };
        let copy = |state: State| state.into_iter().map(|reg| code.copy(reg.width, reg)).listed();
        let before: Hand = self.hand().into_iter().map(copy).listed();
        self.butterfly(code, count, Algebra::merge_quickly);
        let still_are = are_tame(code);
        let are_right = code.both(Some(were_tame), still_are).unwrap_or(were_tame);
        let any_is_wrong = compute!(code, Pred, "vote.sync.any.pred"; "!{are_right}, -1");
        code.when(any_is_wrong, |code| {
            self.set(code, &before);
            let count = match count {
                Members::Baked(count) => code.constant(B32, count as u64),
                Members::In(count) => count,
            };
            code.repeat((1, count), ("shl.b32", 1), |code, apart| {
                self.exchange(code, apart, Algebra::merge)
            });
        });
    }

    fn butterfly(&self, code: &mut Code, count: Members, merge: Merge) {
        let exchange = |code: &mut Code, level: u32| {
            let apart = code.constant(B32, 1 << level);
            self.exchange(code, apart, merge);
        };
        let count = match count {
            Members::Baked(count) => {
                return (0..count.ilog2()).for_each(|level| exchange(code, level));
            }
            Members::In(count) => count,
        };
        code.skippable(|code, end| {
            exchange(code, 0);
            for level in 1..WARP.ilog2() {
                let is_done = compute!(code, Pred, "setp.le.u32"; "{count}, {}", 1 << level);
                emit!(code, "@{is_done} bra {end}");
                exchange(code, level);
            }
        });
    }

    /// Merges the totals of pairs of a result's threads, whose numbers differ by a power of two.
    fn exchange(&self, code: &mut Code, apart: Reg, merge: Merge) {
        let (own, width) =
            (self.hand(), index::load(code, B32, self.kernel.numbers.geometry.width));
        let distance = compute!(code, B32, "mul.lo.u32"; "{width}, {apart}");
        let words = words_of(code, &own).into_iter();
        let words = words.map(|word| warp::shuffle(code, word, "bfly", &distance, WARP)).listed();
        let other = self.hand_of(code, words);
        let pairs = self.in_hand().paired(own.iter().paired(&other));
        let merged = pairs.map(|((algebra, _), (a, b))| merge(algebra, code, a, b)).listed();
        self.set(code, &merged);
    }
}
