//! Several cheap operations on `f32`, for one strip of a line after another.
//!
//! The strip stays in the processor's registers from step to step, and memory is read while it is computed.

use crate::cpu::isa::Isa;
use crate::formula::Function;

/// The most elements that take a step together.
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

/// How a step reads its operand.
#[derive(Clone, Copy)]
pub enum Form {
    Plain,
    /// It has one value for each line.
    Same,
    /// Each element is multiplied by this.
    Scaled(f32),
}

#[derive(Clone, Copy)]
pub struct Step {
    pub operation: Operation,
    pub form: Form,
    pub operand: *mut u8,
    /// The bytes from one of its lines to the next.
    pub pitch: isize,
}

/// Takes steps, a number of lines and their length.
///
/// To run one is safe if each step that has an operand has that many lines of it, those that are stored may be
/// written and are not the same for a line, and two that overlap are equal unless both are only read.
pub type Chain = unsafe fn(&mut [Step], usize, usize);

/// A kernel, and how far ahead it asks for a port: a few strips. A page ahead, the lines would compete with those in use
/// for a set of the cache.
#[derive(Clone, Copy)]
pub struct Runner {
    pub kernel: Chain,
    pub ahead_bytes: usize,
}

pub fn runner(_isa: Isa) -> Option<Runner> {
    #[cfg(target_arch = "x86_64")]
    if _isa != Isa::BASELINE {
        return Some(match _isa.has_avx512() {
            true => Runner { kernel: avx512::run, ahead_bytes: 3 << 10 },
            false => Runner { kernel: avx2::run, ahead_bytes: 1 << 10 },
        });
    }
    None
}

/// The kernel, in a module that has one instruction set's names for what it does.
#[cfg(target_arch = "x86_64")]
macro_rules! chain {
    ($features:literal) => {
        #[target_feature(enable = $features)]
        pub unsafe fn run(steps: &mut [super::Step], lines: usize, len: usize) {
            for _ in 0..lines {
                let mut at = 0;
                // SAFETY: the caller's promise, and each call stays within the line.
                unsafe {
                    while at + VECTORS * LANES <= len {
                        take::<VECTORS>(steps, at, None);
                        at += VECTORS * LANES;
                    }
                    while at < len {
                        take::<LAST_VECTORS>(steps, at, Some(len - at));
                        at += LAST_VECTORS * LANES;
                    }
                }
                for step in &mut *steps {
                    step.operand = step.operand.wrapping_offset(step.pitch);
                }
            }
        }

        /// Takes `N` vectors through the steps, or only the elements that are `left`.
        ///
        /// # Safety
        /// As [`super::Chain`] states, and the line has those elements from `at` on.
        #[inline]
        #[target_feature(enable = $features)]
        unsafe fn take<const N: usize>(steps: &[super::Step], at: usize, left: Option<usize>) {
            use super::Operation::*;
            let lanes = |index: usize| {
                left.map(|left| first_lanes(left.saturating_sub(index * LANES).min(LANES)))
            };
            // Each comparison alone would give its second operand for a NaN, or for two zeros.
            let least = |a, b| or(min(a, b), min(b, a));
            let negated = |a| xor(a, splat(-0.0));
            let mut strip = [splat(0.0); N];
            for step in steps {
                let start = step.operand.cast::<f32>();
                let vector = |index: usize| start.wrapping_add(at + index * LANES);
                macro_rules! each {
                    (|$a:ident| $rule:expr) => {
                        for $a in &mut strip {
                            *$a = $rule;
                        }
                    };
                    (|$a:ident, $b:ident| $rule:expr) => {
                        match step.form {
                            super::Form::Plain => each!(|$a, $b| $rule, |x| x),
                            super::Form::Scaled(scale) => {
                                each!(|$a, $b| $rule, |x| mul(x, splat(scale)))
                            }
                            super::Form::Same => {
                                let $b = splat(*start);
                                each!(|$a| $rule)
                            }
                        }
                    };
                    (|$a:ident, $b:ident| $rule:expr, |$x:ident| $operand:expr) => {
                        for index in 0..N {
                            let $x = load(vector(index), lanes(index));
                            let ($a, $b) = (&mut strip[index], $operand);
                            *$a = $rule;
                        }
                    };
                }
                // SAFETY: the caller's promise. A masked lane is neither read nor written.
                unsafe {
                    match step.operation {
                        Load => each!(|a, b| b),
                        Store => {
                            for index in 0..N {
                                store(vector(index), lanes(index), strip[index]);
                            }
                        }
                        Prefetch => {
                            for line in 0..N * LANES / 16 {
                                crate::cpu::kernel::prefetch(
                                    vector(0).wrapping_add(16 * line).cast(),
                                );
                            }
                        }
                        Add => each!(|a, b| add(*a, b)),
                        Sub => each!(|a, b| sub(*a, b)),
                        SubFrom => each!(|a, b| sub(b, *a)),
                        Mul => each!(|a, b| mul(*a, b)),
                        Div => each!(|a, b| div(*a, b)),
                        DivInto => each!(|a, b| div(b, *a)),
                        Min => each!(|a, b| least(*a, b)),
                        Max => each!(|a, b| negated(least(negated(*a), negated(b)))),
                        Abs => each!(|a| and_not(splat(-0.0), *a)),
                        Neg => each!(|a| negated(*a)),
                        Sqrt => each!(|a| sqrt(*a)),
                    }
                }
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::{
        _mm256_add_ps as add, _mm256_andnot_ps as and_not, _mm256_div_ps as div,
        _mm256_min_ps as min, _mm256_mul_ps as mul, _mm256_or_ps as or, _mm256_set1_ps as splat,
        _mm256_sqrt_ps as sqrt, _mm256_sub_ps as sub, _mm256_xor_ps as xor, *,
    };

    const LANES: usize = 8;
    /// Those of a strip, and of one at the end of a line. Masks are slow here, so only those have them.
    const VECTORS: usize = 8;
    const LAST_VECTORS: usize = 2;

    #[inline]
    #[target_feature(enable = "avx2")]
    fn first_lanes(count: usize) -> __m256i {
        _mm256_cmpgt_epi32(
            _mm256_set1_epi32(count as i32),
            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
        )
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn load(from: *const f32, lanes: Option<__m256i>) -> __m256 {
        // SAFETY: the caller may read those lanes.
        unsafe {
            if let Some(lanes) = lanes {
                _mm256_maskload_ps(from, lanes)
            } else {
                _mm256_loadu_ps(from)
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn store(to: *mut f32, lanes: Option<__m256i>, x: __m256) {
        // SAFETY: the caller may write those lanes.
        unsafe {
            if let Some(lanes) = lanes {
                _mm256_maskstore_ps(to, lanes, x)
            } else {
                _mm256_storeu_ps(to, x)
            }
        }
    }

    chain!("avx2");
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::{
        _mm512_add_ps as add, _mm512_andnot_ps as and_not, _mm512_div_ps as div,
        _mm512_min_ps as min, _mm512_mul_ps as mul, _mm512_or_ps as or, _mm512_set1_ps as splat,
        _mm512_sqrt_ps as sqrt, _mm512_sub_ps as sub, _mm512_xor_ps as xor, *,
    };

    const LANES: usize = 16;
    const VECTORS: usize = super::STRIP / LANES;
    const LAST_VECTORS: usize = 4;

    #[inline]
    fn first_lanes(count: usize) -> u16 {
        ((1_u32 << count) - 1) as u16
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn load(from: *const f32, lanes: Option<u16>) -> __m512 {
        // SAFETY: the caller may read those lanes.
        unsafe { _mm512_maskz_loadu_ps(lanes.unwrap_or(u16::MAX), from) }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn store(to: *mut f32, lanes: Option<u16>, x: __m512) {
        // SAFETY: the caller may write those lanes.
        unsafe { _mm512_mask_storeu_ps(to, lanes.unwrap_or(u16::MAX), x) }
    }

    chain!("avx512f,avx512dq");
}
