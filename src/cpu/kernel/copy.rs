//! Kernels that move values and leave their bits alone.

use std::marker::PhantomData;
use std::ptr::copy_nonoverlapping;

use super::{Batch, elementwise, uncached};
use crate::cpu::isa::{Compiled, Isa, Kernel};
use crate::element::C64;

/// Any element of 8 bytes. A `Complex<f32>` is aligned to 4 only.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Eight(pub u64);

/// Copies elements of `size` bytes.
pub fn plain(size: usize) -> Compiled<Batch> {
    sized::<false>(size)
}

/// As [`plain`], on the conditions of [`uncached::copy`].
pub fn past_caches(size: usize) -> Compiled<Batch> {
    sized::<true>(size)
}

fn sized<const IS_UNCACHED: bool>(size: usize) -> Compiled<Batch> {
    /// # Safety
    /// As [`Batch`] states.
    unsafe fn copy<const SIZE: usize, const IS_UNCACHED: bool>(batch: &Batch) {
        let copy = if IS_UNCACHED { uncached::copy } else { copy_nonoverlapping };
        // SAFETY: the caller's promise.
        unsafe { copy(batch.from[0], batch.to, batch.len * SIZE) }
    }
    match size {
        1 => copy::<1, IS_UNCACHED>,
        2 => copy::<2, IS_UNCACHED>,
        4 => copy::<4, IS_UNCACHED>,
        8 => copy::<8, IS_UNCACHED>,
        16 => copy::<16, IS_UNCACHED>,
        _ => unreachable!("no element has {size} bytes"),
    }
}

/// Makes two codes of each byte, the low half first.
pub fn unpack(isa: Isa) -> Compiled<Batch> {
    elementwise!(isa.compile_narrow, |byte: u8| {
        let wide = u16::from(byte);
        Pair(((wide | wide << 4) & 0x0F0F).to_le())
    })
}

/// The reverse of [`unpack`].
pub fn pack(isa: Isa) -> Compiled<Batch> {
    elementwise!(isa.compile_narrow, |codes: Pair| {
        let wide = u16::from_le(codes.0);
        (wide | wide >> 4) as u8
    })
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Pair(u16);

/// The arguments of a kernel that writes each of `len` values `times` times in a row.
///
/// To run one is safe if both sides are aligned, have that many values, and do not overlap.
pub struct Repetition {
    pub to: *mut u8,
    pub from: *const u8,
    pub len: usize,
    pub times: usize,
}

pub fn repeat(isa: Isa, size: usize) -> Compiled<Repetition> {
    match size {
        1 => isa.compile_once::<Repeat<u8, 16>>(),
        2 => isa.compile_once::<Repeat<u16, 8>>(),
        4 => isa.compile_narrow::<Repeat<u32, 16>>(),
        8 => isa.compile_narrow::<Repeat<Eight, 8>>(),
        16 => isa.compile_once::<Repeat<C64, 1>>(),
        _ => unreachable!("no element has {size} bytes"),
    }
}

/// Writes `N` copies at a time.
struct Repeat<T, const N: usize>(PhantomData<T>);

impl<T: Copy, const N: usize> Kernel for Repeat<T, N> {
    type Arguments = Repetition;

    #[inline(always)]
    unsafe fn run(&Repetition { to, from, len, times }: &Repetition) {
        let (to, from, total) = (to.cast::<T>(), from.cast::<T>(), len * times);
        for index in 0..len {
            let (mut at, end) = (index * times, (index + 1) * times);
            // SAFETY: no write ends past `total`. What one puts past `end`, the next value's overwrite.
            unsafe {
                let value = *from.add(index);
                while at < end && at + N <= total {
                    to.add(at).cast::<[T; N]>().write([value; N]);
                    at += N;
                }
                (at..end).for_each(|at| to.add(at).write(value));
            }
        }
    }
}
