//! The inner loops, over dense data. They are plain Rust, shaped so that the compiler vectorises them.

#![allow(
    clippy::needless_range_loop,
    reason = "iterator adaptors are built again for each type, and slowly"
)]

pub mod arg;
pub mod arithmetic;
pub mod border;
pub mod chain;
pub mod combine;
pub mod convert;
pub mod copy;
pub mod deviation;
mod divide;
pub mod dot;
pub mod elementary;
pub mod fold;
pub mod function;
pub mod order;
mod philox;
pub mod ranks;
pub mod running;
pub mod scan;
pub mod segments;
pub mod sieve;
pub mod transpose;
pub mod uncached;

use std::mem::MaybeUninit;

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
    prefetch(at.cast::<u8>().wrapping_add(PREFETCH_BYTES));
}

#[inline(always)]
pub fn prefetch(_at: *const u8) {
    // SAFETY: a prefetch is a hint that accesses nothing, at any address, and every x86-64 has SSE.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_at.cast());
    }
}

/// The same, but into the second-level cache. Lines that are a page apart would push each other out of the first.
#[inline(always)]
fn prefetch_far(_at: *const u8) {
    // SAFETY: as in `prefetch`.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_at.cast());
    }
}

/// A bit for each of up to 64 bools. To go through those that are set takes no branch on each, which would be mispredicted.
#[inline(always)]
pub fn bits_of(bools: &[bool]) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if let Ok(all) = <&[bool; 64]>::try_from(bools) {
        use std::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8, _mm_slli_epi16};

        // SAFETY: each load is of 16 bools, and every x86-64 has SSE2.
        return all.as_chunks::<16>().0.iter().rfold(0, |set, sixteen| unsafe {
            let tops = _mm_slli_epi16::<7>(_mm_loadu_si128(sixteen.as_ptr().cast()));
            set << 16 | _mm_movemask_epi8(tops) as u64
        });
    }
    let (eights, rest) = bools.as_chunks::<8>();
    let last = rest.iter().rfold(0, |set, &holds| set << 1 | u64::from(holds));
    // The product gathers the low bit of each byte into the top byte.
    eights.iter().rfold(last, |set, eight| {
        set << 8 | u64::from_le_bytes(eight.map(u8::from)).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

/// The arguments of an elementwise kernel.
///
/// To run one is safe if `to` has room for `len` results, each of `from` that the kernel takes holds
/// `len` operands or one that is the [`Same`], all are aligned, and `to` overlaps none.
pub struct Batch {
    pub to: *mut u8,
    pub from: [*const u8; 3],
    pub len: usize,
}

/// An operand that has one value for the whole batch.
pub struct Same<T>(T);

/// The way in which a kernel reads one of its operands.
trait Operand {
    type Value;
    type Reader;

    /// # Safety
    /// As [`Batch`] states.
    unsafe fn open(from: *const u8) -> Self::Reader;

    /// # Safety
    /// `index` is below the batch's `len`.
    unsafe fn read(reader: &Self::Reader, index: usize) -> Self::Value;
}

impl<T: Copy> Operand for T {
    type Value = T;
    type Reader = *const T;

    #[inline(always)]
    unsafe fn open(from: *const u8) -> *const T {
        from.cast()
    }

    #[inline(always)]
    unsafe fn read(reader: &*const T, index: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { *reader.add(index) }
    }
}

impl<T: Copy> Operand for Same<T> {
    type Value = T;
    type Reader = Self;

    #[inline(always)]
    unsafe fn open(from: *const u8) -> Self {
        // SAFETY: the caller's promise.
        Same(unsafe { *from.cast() })
    }

    #[inline(always)]
    unsafe fn read(reader: &Self, _: usize) -> T {
        reader.0
    }
}

/// An elementwise kernel from a closure-like rule, compiled by one of the methods of `Isa`.
macro_rules! elementwise {
    ($isa:ident.$compile:ident, |$($operand:ident: $type:ty),*| $rule:expr) => {{
        use $crate::cpu::kernel::{Batch, Operand};

        struct Rule;

        impl $crate::cpu::isa::Kernel for Rule {
            type Arguments = Batch;

            #[inline(always)]
            unsafe fn run(&Batch { to, from: [$($operand,)* ..], len }: &Batch) {
                // SAFETY: the caller's promise.
                let ($($operand,)*) = unsafe { ($(<$type as Operand>::open($operand),)*) };
                // SAFETY: as above.
                let to = unsafe { std::slice::from_raw_parts_mut(to.cast(), len) };
                $crate::cpu::kernel::fill(to, #[inline(always)] move |index| {
                    // SAFETY: the index is below `len`.
                    let ($($operand,)*) = unsafe { ($(<$type as Operand>::read(&$operand, index),)*) };
                    $rule
                })
            }
        }

        $isa.$compile::<Rule>()
    }};
}
use elementwise;

/// Through the reference, the compiler knows that no operand overlaps the results, and so writes no test for that.
#[inline(always)]
fn fill<T: Copy>(to: &mut [MaybeUninit<T>], value: impl Fn(usize) -> T) {
    let mut index = 0;
    while index < to.len() {
        to[index] = MaybeUninit::new(value(index));
        index += 1;
    }
}
