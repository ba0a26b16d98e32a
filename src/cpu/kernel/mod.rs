//! The inner loops, over dense data. They are plain Rust, shaped so that the compiler vectorises them.

pub mod arg;
pub mod arithmetic;
pub mod convert;
pub mod elementary;
pub mod fold;
pub mod map;
pub mod order;
pub mod transpose;
pub mod uncached;

use std::mem::MaybeUninit;
use std::slice;

use self::order::Keying;
use super::tuning::{PREFETCH_BYTES, STREAM_BYTES};

/// An order in which to visit `count` adjacent pieces of `bytes` each. Where there are enough, it
/// takes from each quarter in turn: one core gets more from memory as four streams than as one.
#[inline(always)]
pub fn in_streams(count: usize, bytes: usize) -> impl Iterator<Item = usize> {
    let quarter = if count * bytes >= 4 * STREAM_BYTES { count / 4 } else { 0 };
    (0..count)
        .map(move |turn| if turn < 4 * quarter { turn % 4 * quarter + turn / 4 } else { turn })
}

/// Asks for memory some way past `at`. Short rows need this: the work between their loads keeps the
/// processor from looking far ahead by itself.
#[inline(always)]
fn prefetch_after<T>(at: *const T) {
    let _ahead = at.cast::<i8>().wrapping_add(PREFETCH_BYTES);
    // SAFETY: a prefetch is a hint that accesses nothing, at any address, and every x86-64 has SSE.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_ahead);
    }
}

/// The run-time constants of an elementwise stage.
#[derive(Clone, Copy, Default)]
pub struct Constants {
    pub parameters: [f64; 2],
    pub keying: Keying,
}

/// The arguments of an elementwise stage.
///
/// To run one is safe if `from` holds `len` operands and `to` has room for `len` results, both are
/// aligned, and they do not overlap.
pub struct Batch {
    pub from: *const u8,
    pub to: *mut u8,
    pub len: usize,
    pub constants: Constants,
}

impl Batch {
    /// # Safety
    /// As the type states, for operands `T` and results `U`.
    #[inline(always)]
    unsafe fn map<T: Copy, U>(&self, rule: impl Fn(T) -> U) {
        // SAFETY: the caller's promise.
        let (operands, results) = unsafe {
            (
                slice::from_raw_parts(self.from.cast::<T>(), self.len),
                slice::from_raw_parts_mut(self.to.cast::<MaybeUninit<U>>(), self.len),
            )
        };
        for (result, &operand) in results.iter_mut().zip(operands) {
            result.write(rule(operand));
        }
    }
}

/// An elementwise stage from a closure-like rule, which may name its two run-time parameters.
macro_rules! stage {
    ($isa:expr, |$operand:ident: $type:ty $(, $first:pat_param, $second:pat_param)?| $rule:expr) => {{
        struct Stage;

        impl $crate::cpu::isa::Kernel for Stage {
            type Arguments = $crate::cpu::kernel::Batch;

            #[inline(always)]
            unsafe fn run(batch: &Self::Arguments) {
                $(let [$first, $second] = batch.constants.parameters;)?
                let rule = |$operand: $type| $rule;
                // SAFETY: the caller's promise.
                unsafe { batch.map(rule) }
            }
        }

        $isa.compile::<Stage>()
    }};
}
use stage;
