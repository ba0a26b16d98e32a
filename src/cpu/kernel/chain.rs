//! Several cheap operations on `f32`, for one strip of a line after another.
//!
//! The strip stays in the processor's registers from step to step, and memory is read while it is computed.

use crate::cpu::isa::Isa;
use crate::formula::Function;

/// The elements that take a step together, in 16 vectors.
pub const STRIP: usize = 256;

/// What a step does to the strip. Each gives the bits that its function's own kernel does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Load,
    Store,
    /// Asks for its operand, which may be at any address. The processor's own prefetcher cannot follow a chain.
    Prefetch,
    Add,
    Sub,
    SubFrom,
    Mul,
    Div,
    DivInto,
    Min,
    Max,
    Abs,
    Neg,
    Sqrt,
}

impl Operation {
    pub fn of(function: Function) -> Option<Self> {
        Some(match function {
            Function::Add => Operation::Add,
            Function::Sub => Operation::Sub,
            Function::Mul => Operation::Mul,
            Function::Div | Function::QuickDiv => Operation::Div,
            Function::Min => Operation::Min,
            Function::Max => Operation::Max,
            Function::Abs => Operation::Abs,
            Function::Neg => Operation::Neg,
            Function::Sqrt => Operation::Sqrt,
            _ => return None,
        })
    }

    /// Of one with two operands, the same with the strip as its second.
    pub fn swapped(self) -> Option<Self> {
        match self {
            Operation::Add | Operation::Mul | Operation::Min | Operation::Max => Some(self),
            Operation::Sub => Some(Operation::SubFrom),
            Operation::Div => Some(Operation::DivInto),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Step {
    pub operation: Operation,
    /// Whether the operand has one value for each line.
    pub is_same: bool,
    pub operand: *mut u8,
    /// The bytes from one of its lines to the next.
    pub pitch: isize,
}

/// Takes steps, a number of lines and their length.
///
/// To run one is safe if each step that has an operand has that many lines of it, those that are stored may be
/// written and are not the same for a line, and two that overlap are equal unless both are only read.
pub type Chain = unsafe fn(&[Step], usize, usize);

/// With only the 16 registers of AVX2, to choose each step costs more than the chain saves.
pub fn kernel(_isa: Isa) -> Option<Chain> {
    #[cfg(target_arch = "x86_64")]
    if _isa.has_avx512() {
        return Some(avx512::run);
    }
    None
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;

    use super::{Operation, STRIP, Step};
    use crate::cpu::kernel::prefetch;

    const LANES: usize = 16;
    /// The end of a line goes in strips of this many elements, with a bit of a mask for each.
    const SHORT_STRIP: usize = u64::BITS as usize;

    #[target_feature(enable = "avx512f", enable = "avx512dq")]
    pub unsafe fn run(steps: &[Step], lines: usize, len: usize) {
        for line in 0..lines {
            let mut at = 0;
            // SAFETY: the caller's promise, and each call stays within the line.
            unsafe {
                while at + STRIP <= len {
                    take::<{ STRIP / LANES }>(steps, line, at, None);
                    at += STRIP;
                }
                while at < len {
                    let mask = u64::MAX >> (at + SHORT_STRIP).saturating_sub(len);
                    take::<{ SHORT_STRIP / LANES }>(steps, line, at, Some(mask));
                    at += SHORT_STRIP;
                }
            }
        }
    }

    /// Takes `N` vectors through the steps, or those of their elements that have a bit in `mask`.
    ///
    /// # Safety
    /// As [`super::Chain`] states, and the line has those elements from `at` on.
    #[inline]
    #[target_feature(enable = "avx512f", enable = "avx512dq")]
    unsafe fn take<const N: usize>(steps: &[Step], line: usize, at: usize, mask: Option<u64>) {
        let lanes = |index: usize| mask.map_or(u16::MAX, |mask| (mask >> (index * LANES)) as u16);
        // Each comparison alone would give its second operand for a NaN, or for two zeros.
        let least = |a, b| _mm512_or_ps(_mm512_min_ps(a, b), _mm512_min_ps(b, a));
        let negated = |a| _mm512_xor_ps(a, _mm512_set1_ps(-0.0));
        let mut strip = [_mm512_setzero_ps(); N];
        for step in steps {
            let start = step.operand.wrapping_offset(line as isize * step.pitch).cast::<f32>();
            let vector = |index: usize| start.wrapping_add(at + index * LANES);
            macro_rules! each {
                (|$a:ident| $rule:expr) => {
                    for $a in &mut strip {
                        *$a = $rule;
                    }
                };
                (|$a:ident, $b:ident| $rule:expr) => {
                    if step.is_same {
                        let $b = _mm512_set1_ps(*start);
                        each!(|$a| $rule)
                    } else {
                        for index in 0..N {
                            let $b = _mm512_maskz_loadu_ps(lanes(index), vector(index));
                            let $a = &mut strip[index];
                            *$a = $rule;
                        }
                    }
                };
            }
            // SAFETY: the caller's promise. A masked lane is neither read nor written.
            unsafe {
                match step.operation {
                    Operation::Load => each!(|a, b| b),
                    Operation::Store => {
                        for index in 0..N {
                            _mm512_mask_storeu_ps(vector(index), lanes(index), strip[index]);
                        }
                    }
                    Operation::Prefetch => {
                        for index in 0..N {
                            prefetch(vector(index).cast());
                        }
                    }
                    Operation::Add => each!(|a, b| _mm512_add_ps(*a, b)),
                    Operation::Sub => each!(|a, b| _mm512_sub_ps(*a, b)),
                    Operation::SubFrom => each!(|a, b| _mm512_sub_ps(b, *a)),
                    Operation::Mul => each!(|a, b| _mm512_mul_ps(*a, b)),
                    Operation::Div => each!(|a, b| _mm512_div_ps(*a, b)),
                    Operation::DivInto => each!(|a, b| _mm512_div_ps(b, *a)),
                    Operation::Min => each!(|a, b| least(*a, b)),
                    Operation::Max => each!(|a, b| negated(least(negated(*a), negated(b)))),
                    Operation::Abs => each!(|a| _mm512_abs_ps(*a)),
                    Operation::Neg => each!(|a| negated(*a)),
                    Operation::Sqrt => each!(|a| _mm512_sqrt_ps(*a)),
                }
            }
        }
    }
}
