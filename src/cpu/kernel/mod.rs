//! The inner loops, over dense data. They are plain Rust, shaped so that the compiler vectorises them.

pub mod arg;
pub mod arithmetic;
pub mod convert;
pub mod fold;
pub mod map;
pub mod order;
pub mod transpose;
pub mod uncached;

use std::mem::MaybeUninit;
use std::slice;

use self::order::Keying;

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
