//! Merging a bundle's totals among threads that then deal out its results.
//!
//! At each level a thread keeps half of its totals and hands over the rest. So it ends with those whose number, modulo
//! the threads, is its own, which as a rule are those of the results that it is dealt.

use super::{Registers, Totals, select};
use crate::codegen::code::Width::{B32, Pred};
use crate::codegen::code::{Code, Reg, compute, emit};
use crate::codegen::fold::State;
use crate::codegen::warp;
use crate::lean::Lean;
use crate::plan::gpu::call::{WARP, axes};
use crate::plan::gpu::kernel::{Deal, Dealers};

impl Totals<'_> {
    /// Afterwards a thread's totals are right only for the results that it is dealt.
    pub fn merge_dealt(&self, code: &mut Code, deal: Deal, dealers: Dealers, shared: Reg) {
        let is_like = |a: &Registers, b: &Registers| {
            (a.total.fold(), a.total.kinds()) == (b.total.fold(), b.total.kinds())
        };
        let thread = code.copy(B32, "%tid.x");
        let halve = |folds| (folds, halve(code, folds, thread, dealers.members));
        let mut sets = self.folds.chunk_by(is_like).map(halve).listed();
        if dealers.warps > 1 {
            self.merge_warps(code, &mut sets, thread, dealers.warps, shared);
        }
        for (folds, states) in sets {
            self.hand_out(code, folds, &states, thread, (deal, dealers.members));
        }
    }

    /// Each thread has one state of each set of like folds. It merges those of the same lane of its group's warps.
    fn merge_warps(
        &self,
        code: &mut Code,
        sets: &mut [(&[Registers], Vec<State>)],
        thread: Reg,
        warps: i64,
        shared: Reg,
    ) {
        let cell_bytes = self.kernel.cell_bytes;
        let lane = compute!(code, B32, "and.b32"; "{thread}, {}", WARP - 1);
        let warp = compute!(code, B32, "shr.u32"; "{thread}, {}", WARP.ilog2());
        let first = compute!(code, B32, "and.b32"; "{warp}, -{warps}");
        // In a warp's cell, each word of a set's states has a column with a place for each fold.
        let (mut column, mut places) = (0, Vec::new());
        for (folds, states) in sets.iter() {
            let (count, words) = (folds.len() as i64, super::words_of(code, states));
            let has_one = compute!(code, Pred, "setp.lt.u32"; "{lane}, {count}");
            let place = compute!(code, B32, "min.u32"; "{lane}, {}", count - 1);
            let place = compute!(code, B32, "mad.lo.u32"; "{place}, 4, {shared}");
            let own = compute!(code, B32, "mad.lo.u32"; "{warp}, {cell_bytes}, {place}");
            places.push((
                compute!(code, B32, "mad.lo.u32"; "{first}, {cell_bytes}, {place}"),
                column,
            ));
            for word in words {
                emit!(code, "@{has_one} st.shared.b32 [{own}+{column}], {word}");
                column += 4 * count;
            }
        }
        emit!(code, "bar.sync 0");
        for ((folds, states), (place, column)) in sets.iter_mut().paired(places) {
            for warp in 0..warps {
                let mut columns = (warp * cell_bytes + column..).step_by(4 * folds.len());
                let mut word = |code: &mut Code| compute!(code, B32, "ld.shared.b32"; "[{place}+{}]", columns.next().unwrap_or(0));
                let read = super::state_like(code, &states[0], &mut word);
                states[0] =
                    if warp == 0 { read } else { folds[0].total.merge(code, &states[0], &read) };
            }
        }
    }

    /// Sets each fold's total, in the threads that are dealt a result that needs it.
    fn hand_out(
        &self,
        code: &mut Code,
        folds: &[Registers],
        states: &[State],
        thread: Reg,
        (Deal { copies, .. }, members): (Deal, i64),
    ) {
        let fetch = |code: &mut Code, index: i64, lane: Reg| -> State {
            let state = states[(index / members) as usize].iter();
            state.map(|&reg| warp::shuffle(code, reg, "idx", &lane, members)).listed()
        };
        let mut first = 0;
        while let Some(fold) = folds.get(first as usize) {
            let varies = self.kernel.formula[fold.id].axes;
            let extent = |at: usize| if varies & axes::STRANDS[at] == 0 { 1 } else { copies[at] };
            let count = extent(0) * extent(1);
            // Whether its copies are numbered as the results are.
            let is_in_step =
                count == copies[0] * copies[1] && (copies[0].count_ones() == 1 || copies[1] == 1);
            let shifted = compute!(code, B32, "add.u32"; "{thread}, {first}");
            let mut total = State::new();
            for index in first..first + count {
                if !is_in_step {
                    let lane = code.constant(B32, index as u64);
                    total = fetch(code, index, lane);
                } else if first % members == 0 {
                    total.clone_from(&states[(index / members) as usize]);
                } else if index == first || index % members == 0 {
                    total = fetch(code, index, shifted);
                }
                code.assign_each(&folds[index as usize].totals[0], &total);
            }
            first += count;
        }
    }
}

/// The states that a thread is left with, of like folds that `members` neighbours share.
fn halve(code: &mut Code, folds: &[Registers], thread: Reg, members: i64) -> Vec<State> {
    let mut states = folds.iter().map(|fold| fold.totals[0].clone()).listed();
    for apart in (0..members.ilog2()).map(|level| 1 << level) {
        let bit = compute!(code, B32, "and.b32"; "{thread}, {apart}");
        let is_upper = compute!(code, Pred, "setp.ne.u32"; "{bit}, 0");
        let of_pair = |pair: &[State]| {
            let (even, odd) = (pair[..1].to_vec(), pair[pair.len() - 1..].to_vec());
            let (kept, sent) =
                (select(code, is_upper, &odd, &even), select(code, is_upper, &even, &odd));
            let exchange = |&reg| warp::shuffle(code, reg, "bfly", &apart, members);
            let received = sent[0].iter().map(exchange).listed();
            folds[0].total.merge(code, &kept[0], &received)
        };
        states = states.chunks(2).map(of_pair).listed();
    }
    states
}
