//! Divides u32 by one divisor, with the multiplication and shifts of Granlund and Montgomery, which vectorise.

use super::Batch;
use crate::cpu::isa::Kernel;

/// The second operand is the same for the whole batch.
pub struct Divide<const GIVES_REMAINDER: bool>;

impl<const GIVES_REMAINDER: bool> Kernel for Divide<GIVES_REMAINDER> {
    type Arguments = Batch;

    #[inline(always)]
    unsafe fn run(&Batch { to, from: [dividends, divisor, _], len }: &Batch) {
        let (to, dividends) = (to.cast::<u32>(), dividends.cast::<u32>());
        // SAFETY: the caller's promise.
        let divisor = unsafe { *divisor.cast::<u32>() };
        if divisor == 0 {
            // SAFETY: there is room for `len` results.
            return unsafe { to.write_bytes(0, len) };
        }
        let wide = u64::from(divisor);
        let power = wide.next_power_of_two();
        let multiplier = (((power - wide) << 32) / wide + 1) as u32;
        let (early, late) = (power.ilog2().min(1), power.ilog2().saturating_sub(1));
        for index in 0..len {
            // SAFETY: the index is below `len`.
            let dividend = unsafe { *dividends.add(index) };
            let high = ((u64::from(dividend) * u64::from(multiplier)) >> 32) as u32;
            let quotient = (high + ((dividend - high) >> early)) >> late;
            let result = if GIVES_REMAINDER { dividend - quotient * divisor } else { quotient };
            // SAFETY: as above.
            unsafe { *to.add(index) = result };
        }
    }
}
