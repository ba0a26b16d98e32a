//! A thread's partials and totals, and the adding of packets to them.

use super::code::Width::{B32, Pred};
use super::code::{Code, Reg, compute, emit};
use super::number::Number;
use super::reducer::{Algebra, State};
use super::{index, memory, step};
use crate::element::kind::Kind;
use crate::op::pipeline::Reducer;
use crate::plan::gpu::accumulator::{Accumulator, Form};
use crate::plan::gpu::kernel::{Kernel, Operand};

pub struct Accumulators<'a> {
    kernel: &'a Kernel,
    partial: Algebra<'a>,
    pub total: Algebra<'a>,
    partials: Vec<State>,
    totals: Vec<State>,
}

fn overwrite(code: &mut Code, target: &[Reg], state: &[Reg]) {
    target.iter().zip(state).for_each(|(target, &reg)| code.assign(target, reg));
}

impl<'a> Accumulators<'a> {
    pub fn new(code: &mut Code, kernel: &'a Kernel) -> Option<Self> {
        let Accumulator { reducer, partial, total } = Accumulator::of(&kernel.pipeline)?;
        let [partial, total] = [partial, total].map(|form| Algebra { kernel, reducer, form });
        let [partials, totals] = [partial, total].map(|algebra| {
            let fresh = |_| algebra.widths().into_iter().map(|width| code.fresh(width)).collect();
            (0..kernel.access.results()).map(fresh).collect()
        });
        Some(Accumulators { kernel, partial, total, partials, totals })
    }

    pub fn reset_partials(&self, code: &mut Code) {
        let identity = self.partial.identity(code);
        self.partials.iter().for_each(|partial| overwrite(code, partial, &identity));
    }

    pub fn reset_totals(&self, code: &mut Code) {
        let identity = self.total.identity(code);
        self.totals.iter().for_each(|total| overwrite(code, total, &identity));
    }

    pub fn flush(&self, code: &mut Code) {
        let only_once = self.kernel.value("flushes") == Some(Operand::Baked(0));
        for (partial, total) in self.partials.iter().zip(&self.totals) {
            let mut state = match self.partial.form {
                Form::Number(kind) => {
                    self.total.lift(code, Number::from_parts(kind, partial), None)
                }
                Form::Exact | Form::Best(_) => partial.clone(),
            };
            if !only_once {
                state = self.total.merge(code, total, &state);
            }
            overwrite(code, total, &state);
        }
    }

    /// A total, its position moved on by `bias` unless it has none yet.
    pub fn take(&self, code: &mut Code, lane: usize, bias: Reg) -> State {
        let mut state = self.totals[lane].clone();
        if let (Form::Best(_), [_, position]) = (self.total.form, &mut state[..]) {
            let bits = bias.width.bits();
            let unset = compute!(code, Pred, "setp.eq.s{bits}"; "{position}, -1");
            let moved = compute!(code, bias.width, "add.s{bits}"; "{position}, {bias}");
            *position = code.select(unset, *position, moved);
        }
        state
    }

    /// Adds a whole packet, whose first lane is at `position`.
    pub fn add_packet(&self, code: &mut Code, words: &[Reg], position: Reg) {
        let fold = self.kernel.access.fold;
        for (result, partial) in self.partials.iter().enumerate() {
            let lanes = result * fold..(result + 1) * fold;
            let sum = if self.sums_bytes() {
                vec![self.add_bytes(code, words, lanes, partial[0])]
            } else {
                let folded = self.fold(code, words, lanes, position);
                self.partial.merge(code, partial, &folded)
            };
            overwrite(code, partial, &sum);
        }
    }

    /// Adds the first `count` lanes of a packet.
    pub fn add_lanes(&self, code: &mut Code, words: &[Reg], position: Reg, count: &str) {
        let access = self.kernel.access;
        for lane in 0..access.lanes - 1 {
            let partial = &self.partials[lane / access.fold];
            let offset = code.constant(position.width, (lane % access.fold) as u64);
            let position = self.position_of(code, position, offset);
            let state = self.lift_lane(code, words, lane, position);
            let sum = self.partial.merge(code, partial, &state);
            let present = compute!(code, Pred, "setp.gt.s32"; "{count}, {lane}");
            for (target, reg) in partial.iter().zip(sum) {
                emit!(code, "@{present} mov.{} {target}, {reg}", reg.width);
            }
        }
    }

    fn lift_lane(&self, code: &mut Code, words: &[Reg], lane: usize, position: Reg) -> State {
        let element = memory::unpack(code, self.kernel.pipeline.source, words, lane);
        let mapped = step::map(code, self.kernel, element);
        self.partial.lift(code, mapped, self.partial.reducer.finds_position().then_some(position))
    }

    fn position_of(&self, code: &mut Code, first: Reg, lane: Reg) -> Reg {
        let Some(step) =
            self.kernel.value("lane_position").filter(|&step| step != Operand::Baked(0))
        else {
            return first;
        };
        let (step, bits) = (index::load(code, first.width, step), first.width.bits());
        compute!(code, first.width, "mad.lo.s{bits}"; "{lane}, {step}, {first}")
    }

    fn fold(
        &self,
        code: &mut Code,
        words: &[Reg],
        lanes: std::ops::Range<usize>,
        position: Reg,
    ) -> State {
        let lift = |(offset, lane)| {
            let offset = code.constant(position.width, offset as u64);
            self.lift_lane(code, words, lane, offset)
        };
        let mut states: Vec<State> = lanes.enumerate().map(lift).collect();
        // Neighbours in the list meet in the order of their positions, so a tie needs no test.
        if self.kernel.access.positions_fall {
            states.reverse();
        }
        while states.len() > 1 {
            let merge = |pair: &[State]| match self.partial.form {
                Form::Best(kind) => {
                    let later_wins = self.partial.beats(code, kind, pair[1][0], pair[0][0]);
                    pair[0]
                        .iter()
                        .zip(&pair[1])
                        .map(|(&earlier, &later)| code.select(later_wins, later, earlier))
                        .collect()
                }
                _ => self.partial.merge(code, &pair[0], &pair[1]),
            };
            states = states.chunks(2).map(merge).collect();
        }
        let mut state = states.swap_remove(0);
        if let Form::Best(_) = self.partial.form {
            state[1] = self.position_of(code, position, state[1]);
        }
        state
    }

    fn sums_bytes(&self) -> bool {
        let pipeline = &self.kernel.pipeline;
        pipeline.mapped().size() == 1
            && self.kernel.access.lanes > 1
            && matches!(self.partial.reducer, Reducer::Sum | Reducer::Mean)
    }

    /// A dot product with ones and zeros adds any bytes of a word in one instruction.
    fn add_bytes(
        &self,
        code: &mut Code,
        words: &[Reg],
        lanes: std::ops::Range<usize>,
        mut sum: Reg,
    ) -> Reg {
        let ty = if self.kernel.pipeline.source == Kind::I8 { "s32" } else { "u32" };
        for (index, word) in words.iter().enumerate() {
            let ones: u32 = (0..4)
                .filter(|byte| lanes.contains(&(4 * index + byte)))
                .map(|byte| 1 << (8 * byte))
                .sum();
            if ones != 0 {
                sum = compute!(code, B32, "dp4a.{ty}.{ty}"; "{word}, {ones:#x}, {sum}");
            }
        }
        sum
    }
}
