//! Merging the totals of a warp's threads, by shuffles.

use super::Totals;
use crate::codegen::code::Width::{B32, Pred};
use crate::codegen::code::{Code, Reg, compute, emit};
use crate::codegen::fold::{Algebra, State};
use crate::codegen::function::extreme;
use crate::codegen::number::arithmetic;
use crate::codegen::{index, statistics, warp};
use crate::element::kind::Kind;
use crate::formula::Fold;
use crate::lean::Lean;
use crate::plan::gpu::call::WARP;

/// The number of a warp's threads that merge their totals: a power of two.
#[derive(Clone, Copy)]
pub enum Members {
    Baked(i64),
    In(Reg),
}

/// Merges a fold's state with another thread's, whose registers it can ask for.
type Merge = fn(&Algebra, &mut Code, &[Reg], Fetch<'_>) -> State;
type Fetch<'a> = &'a dyn Fn(&mut Code, Reg) -> Reg;

fn by_definition(algebra: &Algebra, code: &mut Code, own: &[Reg], fetch: Fetch<'_>) -> State {
    let other = own.iter().map(|&reg| fetch(code, reg)).listed();
    algebra.merge(code, own, &other)
}

/// Adds up some parts of a state, and leaves the others.
fn add_parts(code: &mut Code, own: &[Reg], parts: &[usize], fetch: Fetch<'_>) -> State {
    let mut state = own.to_vec();
    for &part in parts {
        let other = fetch(code, own[part]);
        state[part] = arithmetic(code, "add", own[part], other);
    }
    state
}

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

    fn of_fold(&self, fold: Fold) -> impl Iterator<Item = (Kind, &State)> {
        let own = self.in_hand().filter(move |(algebra, _)| algebra.fold() == fold);
        own.map(|(algebra, total)| (algebra.kinds()[0], total))
    }

    /// The same, where a count that is not baked in is above 1.
    fn merge_members(&self, code: &mut Code, count: Members) {
        let has = |fold| self.of_fold(fold).next().is_some();
        if has(Fold::ExpSum) && !has(Fold::Deviation) && !matches!(count, Members::Baked(..=2)) {
            return self.pool_exponentials(code, count);
        }
        let members = match count {
            _ if !has(Fold::Deviation) => None,
            Members::Baked(..=2) => None,
            Members::Baked(count) => Some(code.constant(B32, count as u64)),
            Members::In(count) => Some(count),
        };
        let Some(members) = members else { return self.butterfly(code, count, by_definition) };
        let width = index::load(code, B32, self.kernel.numbers.geometry.width);
        let (first, mut can_pool) = (first_member(code, members, width), code.constant(Pred, 1));
        for (kind, own) in self.of_fold(Fold::Deviation) {
            let first_count = warp::shuffle(code, own[0], "idx", &first, WARP);
            can_pool = statistics::can_pool(code, kind, own, first_count, can_pool);
        }
        let all_can = compute!(code, Pred, "vote.sync.all.pred"; "{can_pool}, -1");
        code.either(all_can, |code, all_can| match all_can {
            true => self.pool(code, count, first),
            false => code.repeat((1, members), ("shl.b32", 1), |code, apart| {
                self.exchange(code, apart, by_definition)
            }),
        });
    }

    /// Merges moments by sums alone: of the threads' means, and then of their deviations from the mean of all.
    fn pool(&self, code: &mut Code, count: Members, first: Reg) {
        let mut own = Vec::new();
        for (_, total) in self.of_fold(Fold::Deviation) {
            let pivot = warp::shuffle(code, total[1], "idx", &first, WARP);
            own.push(statistics::move_to_pivot(code, total, pivot));
        }
        self.butterfly(code, count, |algebra, code, own, fetch| match algebra.fold() {
            Fold::Deviation => add_parts(code, own, &[0, 2], fetch),
            _ => by_definition(algebra, code, own, fetch),
        });
        for ((kind, total), own) in self.of_fold(Fold::Deviation).paired(own) {
            statistics::move_to_mean(code, kind, total, own);
        }
        self.butterfly(code, count, |algebra, code, own, fetch| {
            add_parts(code, own, if algebra.fold() == Fold::Deviation { &[3] } else { &[] }, fetch)
        });
    }

    /// Finds the peak of all before it adds the sums of exponentials, so that each thread scales its own only once.
    fn pool_exponentials(&self, code: &mut Code, count: Members) {
        let peaks =
            self.of_fold(Fold::ExpSum).map(|(_, total)| code.copy(total[0].width, total[0]));
        let peaks = peaks.listed();
        self.butterfly(code, count, |algebra, code, own, fetch| match algebra.fold() {
            Fold::ExpSum => {
                let other = fetch(code, own[0]);
                vec![extreme(code, "max", algebra.kinds()[0], own[0], other), own[1]]
            }
            _ => by_definition(algebra, code, own, fetch),
        });
        for ((kind, total), own_peak) in self.of_fold(Fold::ExpSum).paired(peaks) {
            statistics::move_to_peak(code, kind, total, own_peak);
        }
        self.butterfly(code, count, |algebra, code, own, fetch| {
            add_parts(code, own, if algebra.fold() == Fold::ExpSum { &[1] } else { &[] }, fetch)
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
        let width = index::load(code, B32, self.kernel.numbers.geometry.width);
        let distance = compute!(code, B32, "mul.lo.u32"; "{width}, {apart}");
        let fetch = |code: &mut Code, reg| warp::shuffle(code, reg, "bfly", &distance, WARP);
        let merged =
            self.in_hand().map(|(algebra, own)| merge(algebra, code, own, &fetch)).listed();
        self.set(code, &merged);
    }
}

/// The first of this thread's `members` in its warp, which lie `width` apart.
pub fn first_member(code: &mut Code, members: Reg, width: Reg) -> Reg {
    let (lane, last) = (code.copy(B32, "%tid.x"), compute!(code, B32, "sub.u32"; "{members}, 1"));
    let apart = compute!(code, B32, "mul.lo.u32"; "{last}, {width}");
    compute!(code, B32, "lop3.b32"; "{lane}, {apart}, 31, 0x20")
}
