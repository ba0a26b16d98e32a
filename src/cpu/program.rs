//! A series of elementwise stages over dense data.

use arrayvec::ArrayVec;

use super::buffer::Scratch;
use super::isa::{Compiled, Isa};
use super::kernel::order::Keying;
use super::kernel::{Batch, Constants, convert, in_streams, map, uncached};
use super::tuning::{STAGE_LEN, STREAM_BYTES, UNCACHED_STAGE_BYTES};
use crate::element::kind::Kind;
use crate::op::pipeline::{MAX_STEPS, Step};
use crate::plan::Job;

/// The steps, a conversion of up to three stages at each end, and a last conjugate.
const MAX_STAGES: usize = MAX_STEPS + 7;

/// Room for [`STAGE_LEN`] values of any type.
type StageScratch = Scratch<{ STAGE_LEN * Kind::C64.size() }>;

pub struct Program {
    isa: Isa,
    stages: ArrayVec<(Compiled<Batch>, Constants), MAX_STAGES>,
    operand_size: usize,
    /// The type after the last stage.
    result: Kind,
}

impl Program {
    /// Copies values of `kind`, until stages are added.
    pub fn new(isa: Isa, kind: Kind) -> Self {
        Program { isa, stages: ArrayVec::new(), operand_size: kind.size(), result: kind }
    }

    /// Starts with a kernel that makes a `result` of something that is no element.
    pub fn decoding(
        isa: Isa,
        operand_size: usize,
        kernel: Compiled<Batch>,
        keying: Keying,
        result: Kind,
    ) -> Self {
        let mut program = Program { operand_size, ..Program::new(isa, result) };
        program.stages.push((kernel, Constants { keying, ..Constants::default() }));
        program
    }

    /// Takes a job's source through its steps, as far as the pipeline's mapped type.
    pub fn for_steps(isa: Isa, job: &Job<'_>) -> Self {
        let mut program = Program::new(isa, job.pipeline.source);
        program.convert(job.pipeline.working());
        for (&step, &parameters) in job.pipeline.split_steps().0.iter().zip(job.parameters) {
            program.step(step, parameters);
        }
        program
    }

    pub fn step(&mut self, step: Step, parameters: [f64; 2]) {
        if let Some(kernel) = map::step(self.isa, step, self.result) {
            self.stages.push((kernel, Constants { parameters, ..Constants::default() }));
        }
        self.result = step.result(self.result);
    }

    pub fn divide(&mut self, count: usize) {
        // Rounded once, straight to the type that divides.
        let count =
            if self.result.part() == Kind::F32 { (count as f32).into() } else { count as f64 };
        let constants = Constants { parameters: [count, 0.0], ..Constants::default() };
        self.stages.push((map::divide(self.isa, self.result), constants));
    }

    pub fn convert(&mut self, to: Kind) {
        while self.result != to {
            let next = convert::next_on_route(self.result, to);
            if let Some(kernel) = convert::kernel(self.isa, self.result, next) {
                self.stages.push((kernel, Constants::default()));
            }
            self.result = next;
        }
    }

    #[inline]
    pub fn is_copy(&self) -> bool {
        self.stages.is_empty()
    }

    #[inline]
    pub fn operand_size(&self) -> usize {
        self.operand_size
    }

    #[inline]
    pub fn result_size(&self) -> usize {
        self.result.size()
    }

    /// # Safety
    /// `from` holds `len` operands and `to` has room for `len` results; both are aligned, and they do not overlap.
    #[inline]
    pub unsafe fn apply(&self, from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the stages were picked for these types, and the caller vouches for the memory.
        unsafe {
            match self.stages[..] {
                [] => std::ptr::copy_nonoverlapping(from, to, len * self.operand_size),
                [(kernel, constants)] => kernel(&Batch { from, to, len, constants }),
                _ => self.apply_in_pieces(from, to, len, false),
            }
        }
    }

    /// As [`Program::apply`], with stores that bypass the caches.
    ///
    /// # Safety
    /// As [`Program::apply`] and [`uncached::copy`].
    #[inline]
    pub unsafe fn apply_uncached(&self, from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_copy() && len * self.operand_size < STREAM_BYTES {
                uncached::copy(from, to, len * self.operand_size);
            } else {
                self.apply_in_pieces(from, to, len, true);
            }
        }
    }

    /// # Safety
    /// As [`Program::apply`], or if `is_uncached` as [`Program::apply_uncached`].
    unsafe fn apply_in_pieces(
        &self,
        operands: *const u8,
        results: *mut u8,
        total: usize,
        is_uncached: bool,
    ) {
        let (mut even, mut odd) = (StageScratch::NEW, StageScratch::NEW);
        let (between, size) = ([even.start(), odd.start()], self.result_size());
        let widest = size.max(self.operand_size);
        let most = if is_uncached {
            (UNCACHED_STAGE_BYTES / widest).clamp(uncached::LINE, STAGE_LEN)
        } else {
            STAGE_LEN
        };
        // The first piece is short by this much, so that each ends where a cache line of the results does.
        let lead = results.addr() % uncached::LINE / size;
        for piece in in_streams((lead + total).div_ceil(most), most * widest) {
            let done = (piece * most).saturating_sub(lead);
            let len = ((piece + 1) * most - lead).min(total) - done;
            let mut from = operands.wrapping_add(done * self.operand_size);
            let last = results.wrapping_add(done * size);
            for (index, &(kernel, constants)) in self.stages.iter().enumerate() {
                let is_last = index + 1 == self.stages.len() && !is_uncached;
                let to = if is_last { last } else { between[index % 2] };
                // SAFETY: each stage reads what the one before wrote, and writes elsewhere, to room for `len` values.
                unsafe { kernel(&Batch { from, to, len, constants }) };
                from = to;
            }
            if is_uncached {
                // SAFETY: `from` holds this piece's results, and the caller will fence.
                unsafe { uncached::copy(from, last, len * size) };
            }
        }
    }
}
