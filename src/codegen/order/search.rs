//! Finding the bin of each histogram in which a selection reaches its target.
//!
//! A few threads of a warp take a histogram. Each sums a chunk of its bins, and then all take the chunk that has the
//! target in the same way. The blocks of a cluster each do the whole search, on the sum of their histograms.

use super::cells;
use super::select::Selections;
use super::{for_each, if_several, meet_cluster};
use crate::codegen::code::Width::{B32, Pred};
use crate::codegen::code::{Code, Reg, Width, compute, emit};
use crate::codegen::index;
use crate::codegen::number::width_of;
use crate::codegen::totals::words_of;
use crate::codegen::words::At;
use crate::lean::LeanArray;
use crate::plan::gpu::call::WARP;
use crate::plan::gpu::numbers::Input;

/// A thread's part in the search of one histogram.
struct Searcher {
    histogram: Reg,
    /// If not, it only keeps its warp company, at the last histogram.
    is_needed: Reg,
    rank: Reg,
    team: Reg,
    team_bits: Reg,
    /// The address of the sum of its first chunk.
    sum: Reg,
}

impl Selections<'_> {
    fn blocks(&self) -> Input {
        self.seat.kernel.numbers.crew.expect("a selection has a crew").blocks
    }

    /// Leaves each selection's bin, and what it has yet to reach there, for all threads to read.
    pub(super) fn search(&self, code: &mut Code, selections: usize) {
        emit!(code, "bar.sync 0");
        self.each_searcher(code, selections, |code, own| {
            let (bins, span) = (self.bins(code, own.histogram), self.all_bins(code));
            let chunk = compute!(code, B32, "shr.u32"; "{span}, {}", own.team_bits);
            let sum = self.sum_chunk(code, own, [bins, chunk], Input::Baked(1));
            cells::store(code, At::new("shared", own.sum), Some(own.is_needed), &vec![vec![sum]]);
        });
        if_several(code, self.blocks(), meet_cluster);
        emit!(code, "bar.warp.sync -1");
        self.each_searcher(code, selections, |code, own| self.descend(code, own));
        emit!(code, "bar.sync 0");
        if_several(code, self.blocks(), meet_cluster);
    }

    fn each_searcher(
        &self,
        code: &mut Code,
        selections: usize,
        body: impl FnOnce(&mut Code, &Searcher),
    ) {
        let threads = self.seat.kernel.numbers.geometry.threads;
        let [results, team_bits, threads] =
            [self.histograms.results, self.histograms.searcher_bits, threads]
                .mapped(|own| index::load(code, B32, own));
        let histograms = compute!(code, B32, "mul.lo.u32"; "{results}, {selections}");
        let all = compute!(code, B32, "shl.b32"; "{histograms}, {team_bits}");
        let end = compute!(code, B32, "add.u32"; "{all}, {}", WARP - 1);
        let (end, thread) =
            (compute!(code, B32, "and.b32"; "{end}, -{WARP}"), code.copy(B32, "%tid.x"));
        code.repeat((thread, end), ("add.u32", threads), |code, number| {
            let is_needed = compute!(code, Pred, "setp.lt.u32"; "{number}, {all}");
            let last = compute!(code, B32, "sub.u32"; "{all}, 1");
            let number = compute!(code, B32, "min.u32"; "{number}, {last}");
            let histogram = compute!(code, B32, "shr.u32"; "{number}, {team_bits}");
            let team = compute!(code, B32, "shl.b32"; "1, {team_bits}");
            let last_rank = compute!(code, B32, "sub.u32"; "{team}, 1");
            let rank = compute!(code, B32, "and.b32"; "{thread}, {last_rank}");
            let sums = self.seat.at(code, self.histograms.sums);
            let sum = compute!(code, B32, "mad.lo.u32"; "{number}, {}, {sums}", self.bin.size());
            body(code, &Searcher { histogram, is_needed, rank, team, team_bits, sum });
        });
    }

    /// Adds to `sum` the number at an address in each of some blocks.
    fn add_cell(&self, code: &mut Code, sum: Reg, address: Reg, blocks: Input) {
        let add = |code: &mut Code, at| {
            let (cell, bits) = (cells::load(code, at, &vec![vec![sum]])[0][0], sum.width.bits());
            emit!(code, "add.u{bits} {sum}, {sum}, {cell}");
        };
        if blocks == Input::Baked(1) {
            return add(code, At::new("shared", address));
        }
        for_each(code, blocks, |code, block| {
            let remote = compute!(code, B32, "mapa.shared::cluster.u32"; "{address}, {block}");
            add(code, At::new("shared::cluster", remote));
        });
    }

    /// The sum of the searcher's chunk, of those from an address on.
    fn sum_chunk(
        &self,
        code: &mut Code,
        own: &Searcher,
        [bins, chunk]: [Reg; 2],
        blocks: Input,
    ) -> Reg {
        let (sum, size) = (code.constant(width_of(self.bin), 0), self.bin.size());
        let first = compute!(code, B32, "mul.lo.u32"; "{}, {chunk}", own.rank);
        let first = compute!(code, B32, "mad.lo.u32"; "{first}, {size}, {bins}");
        let (last, thread) =
            (compute!(code, B32, "sub.u32"; "{chunk}, 1"), code.copy(B32, "%tid.x"));
        // Each thread starts elsewhere in its chunk, to spread a warp over the banks.
        let add = |code: &mut Code, step: Reg, more: usize| {
            let turned = compute!(code, B32, "add.u32"; "{step}, {thread}");
            let turned = compute!(code, B32, "add.u32"; "{turned}, {more}");
            let bin = compute!(code, B32, "and.b32"; "{turned}, {last}");
            let address = compute!(code, B32, "mad.lo.u32"; "{bin}, {size}, {first}");
            self.add_cell(code, sum, address, blocks);
        };
        let together = if blocks == Input::Baked(1) { 8 } else { 1 };
        let most = compute!(code, B32, "and.b32"; "{chunk}, -{together}");
        code.repeat((0, most), ("add.u32", together), |code, step| {
            (0..together).for_each(|more| add(code, step, more))
        });
        code.repeat((most, chunk), ("add.u32", 1), |code, step| add(code, step, 0));
        sum
    }

    fn descend(&self, code: &mut Code, own: &Searcher) {
        let (width, size) = (width_of(self.bin), self.bin.size());
        let (progress, bins) = (self.progress(code, own.histogram), self.bins(code, own.histogram));
        let (sum, first) = (code.constant(width, 0), code.constant(B32, 0));
        let target = cells::load(code, progress, &vec![vec![sum]])[0][0];
        self.add_cell(code, sum, own.sum, self.blocks());
        let (span, chunks) = (self.all_bins(code), code.copy(B32, own.team));
        let chunk = compute!(code, B32, "shr.u32"; "{span}, {}", own.team_bits);
        code.do_while(|code| {
            let (chosen, passed) = choose(code, own, [sum, target], chunks, width);
            emit!(code, "sub.u{} {target}, {target}, {passed}", width.bits());
            emit!(code, "mad.lo.u32 {first}, {chosen}, {chunk}, {first}");
            let has_more = compute!(code, Pred, "setp.gt.u32"; "{chunk}, 1");
            emit!(code, "min.u32 {chunks}, {chunk}, {}", own.team);
            emit!(code, "shr.u32 {chunk}, {chunk}, {}", own.team_bits);
            emit!(code, "max.u32 {chunk}, {chunk}, 1");
            let sums =
                compute!(code, Pred, "setp.lt.and.u32"; "{}, {chunks}, {has_more}", own.rank);
            code.when(sums, |code| {
                let start = compute!(code, B32, "mad.lo.u32"; "{first}, {size}, {bins}");
                let next = self.sum_chunk(code, own, [start, chunk], self.blocks());
                code.assign(sum, next);
            });
            has_more
        });
        let writes = compute!(code, Pred, "setp.eq.and.u32"; "{}, 0, {}", own.rank, own.is_needed);
        let words = words_of(code, &[vec![target]]);
        emit!(code, "bar.warp.sync -1");
        progress.store(code, Some(writes), size, &words);
        progress.plus(8).store(code, Some(writes), 4, &[first]);
    }
}

/// The first of a team's `chunks` whose `sum` reaches the target with those before it, and the sum of those.
fn choose(
    code: &mut Code,
    own: &Searcher,
    [sum, target]: [Reg; 2],
    chunks: Reg,
    width: Width,
) -> (Reg, Reg) {
    let (bits, thread, mut running) = (width.bits(), code.copy(B32, "%tid.x"), sum);
    for apart in (0..WARP.ilog2()).map(|level| 1 << level) {
        let lane = compute!(code, B32, "sub.u32"; "{thread}, {apart}");
        let earlier = cells::from_lane(code, &vec![vec![running]], lane)[0][0];
        let is_in_team = compute!(code, Pred, "setp.ge.u32"; "{}, {apart}", own.rank);
        let both = compute!(code, width, "add.u{bits}"; "{running}, {earlier}");
        running = code.select(is_in_team, both, running);
    }
    // The last chunk is never passed, so that a target above the total still finds a bin.
    let next = compute!(code, B32, "add.u32"; "{}, 1", own.rank);
    let may_pass = compute!(code, Pred, "setp.lt.u32"; "{next}, {chunks}");
    let is_passed = compute!(code, Pred, "setp.lt.and.u{bits}"; "{running}, {target}, {may_pass}");
    let votes = compute!(code, B32, "vote.sync.ballot.b32"; "{is_passed}, -1");
    let first = compute!(code, B32, "sub.u32"; "{thread}, {}", own.rank);
    let first = compute!(code, B32, "and.b32"; "{first}, {}", WARP - 1);
    let votes = compute!(code, B32, "bfe.u32"; "{votes}, {first}, {}", own.team);
    let chosen = compute!(code, B32, "popc.b32"; "{votes}");
    let lane = compute!(code, B32, "add.u32"; "{first}, {chosen}");
    let before = compute!(code, width, "sub.u{bits}"; "{running}, {sum}");
    (chosen, cells::from_lane(code, &vec![vec![before]], lane)[0][0])
}
