//! Divides integers by one divisor, with the multiplication and shifts of Granlund and Montgomery.

use std::marker::PhantomData;

use super::Batch;
use crate::cpu::isa::Kernel;

/// The second operand is the same for the whole batch.
pub struct Divide<T, const GIVES_REMAINDER: bool>(PhantomData<T>);

/// Each type is divided as a magnitude of 32 or 64 bits, whose products have twice that many.
macro_rules! divisions {
    ($($($type:ty),*: $magnitude:ty, $product:ty;)*) => {$($(
        impl<const GIVES_REMAINDER: bool> Kernel for Divide<$type, GIVES_REMAINDER> {
            type Arguments = Batch;

            #[inline(always)]
            unsafe fn run(&Batch { to, from: [dividends, divisor, _], len }: &Batch) {
                const BITS: u32 = <$magnitude>::BITS;

                let (to, dividends) = (to.cast::<$type>(), dividends.cast::<$type>());
                // SAFETY: the caller's promise.
                let divisor = unsafe { *divisor.cast::<$type>() };
                if divisor == 0 {
                    // SAFETY: there is room for `len` results.
                    return unsafe { to.write_bytes(0, len) };
                }
                let size = divisor.abs_diff(0) as $magnitude;
                let power = <$product>::from(size).next_power_of_two();
                let shift = power.ilog2();
                macro_rules! each {
                    ($quotient:expr) => {
                        for index in 0..len {
                            // SAFETY: the index is below `len`.
                            let dividend = unsafe { *dividends.add(index) };
                            let quotient = $quotient(dividend.abs_diff(0) as $magnitude) as $type;
                            let is_negative = <$type>::MIN != 0 && (dividend ^ divisor).leading_zeros() == 0;
                            let quotient = if is_negative { quotient.wrapping_neg() } else { quotient };
                            let rest = dividend.wrapping_sub(quotient.wrapping_mul(divisor));
                            // SAFETY: as above.
                            unsafe { *to.add(index) = if GIVES_REMAINDER { rest } else { quotient } };
                        }
                    };
                }
                if size.is_power_of_two() {
                    return each!(|x: $magnitude| x >> shift);
                }
                let excess = power - <$product>::from(size);
                let multiplier = ((excess << BITS) / <$product>::from(size) + 1) as $magnitude;
                each!(|x: $magnitude| {
                    let high = ((<$product>::from(x) * <$product>::from(multiplier)) >> BITS) as $magnitude;
                    (high + ((x - high) >> 1)) >> (shift - 1)
                })
            }
        }
    )*)*};
}
divisions! {
    u8, i8, u16, i16, u32, i32: u32, u64;
    u64, i64: u64, u128;
}
