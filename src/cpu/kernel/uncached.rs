//! Stores that bypass the caches, and so need not first read the lines that they fill.

use std::ptr::copy_nonoverlapping;

/// Bytes in a cache line.
pub const LINE: usize = 64;

/// Whether [`copy`] differs from a plain copy here.
pub const IS_AVAILABLE: bool = cfg!(all(target_arch = "x86_64", not(miri)));

/// Copies `len` bytes; the whole lines of the destination bypass the caches.
///
/// # Safety
/// As `copy_nonoverlapping`, and this thread calls [`fence`] before anything else accesses `to`.
#[inline]
pub unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    let head = (to.addr().wrapping_neg() % LINE).min(len);
    let tail = len - (len - head) % LINE;
    // SAFETY: the three parts make up the `len` bytes, and the middle one is aligned to a line.
    unsafe {
        if head > 0 {
            copy_nonoverlapping(from, to, head);
        }
        if tail < len {
            copy_nonoverlapping(from.add(tail), to.add(tail), len - tail);
        }
        for line in (head..tail).step_by(LINE) {
            copy_line(from.add(line), to.add(line));
        }
    }
}

/// # Safety
/// As [`copy`], for one line, to which `to` is aligned.
#[inline(always)]
unsafe fn copy_line(from: *const u8, to: *mut u8) {
    // SAFETY: the caller's promise; every x86-64 has SSE2.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_stream_si128};

        for part in 0..LINE / size_of::<__m128i>() {
            _mm_stream_si128(
                to.cast::<__m128i>().add(part),
                _mm_loadu_si128(from.cast::<__m128i>().add(part)),
            );
        }
    }
    // SAFETY: the caller's promise.
    #[cfg(not(target_arch = "x86_64"))]
    unsafe {
        copy_nonoverlapping(from, to, LINE);
    }
}

/// Orders this thread's uncached stores before all that it does next.
pub fn fence() {
    // SAFETY: every x86-64 has SSE.
    #[cfg(target_arch = "x86_64")]
    #[allow(unused_unsafe, reason = "the intrinsic is safe only in newer releases of Rust")]
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}
