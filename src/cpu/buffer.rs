//! Host memory: the user's vectors, slices and arrays, and the back end's own scratch.

use std::alloc::{Layout, alloc_zeroed};
use std::cell::Cell;
use std::mem::MaybeUninit;

use super::Cpu;
use super::kernel::uncached::LINE;
use super::tuning::KEPT_SCRATCH_BYTES;
use crate::element::Element;
use crate::memory::{Buffer, BufferMut, Region, Sealed};
use crate::{Error, Result};

/// Where a buffer starts. Unnameable outside the crate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(pub *mut u8);

// SAFETY: it is only a number; the borrow that a view holds governs access through it.
unsafe impl Send for Address {}
// SAFETY: as above.
unsafe impl Sync for Address {}

macro_rules! buffers {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<T: Element, $($generics)*> Sealed for $type {}

        impl<T: Element, $($generics)*> Buffer for $type {
            type Device = Cpu;
            type Element = T;

            #[inline]
            fn region(&self) -> Region<Cpu> {
                Region { handle: Address(self.as_ptr().cast_mut().cast()), len: self.len() }
            }
        }

        impl<T: Element, $($generics)*> BufferMut for $type {
            #[inline]
            fn region_mut(&mut self) -> Region<Cpu> {
                Region { len: self.len(), handle: Address(self.as_mut_ptr().cast()) }
            }
        }
    )*};
}
buffers!([] [T], [] Vec<T>, [] Box<[T]>, [const N: usize] [T; N], [] &mut [T]);

// So that `View::new(&slice, ..)` works where `slice` is itself a reference.
impl<T: Element> Sealed for &[T] {}

impl<T: Element> Buffer for &[T] {
    type Device = Cpu;
    type Element = T;

    #[inline]
    fn region(&self) -> Region<Cpu> {
        <[T]>::region(self)
    }
}

fn out_of_memory<T>(len: usize) -> Error {
    Error::OutOfMemory { len, element_size: size_of::<T>() }
}

/// `to_vec`, with an error in place of an abort.
pub fn copied<T: Element>(values: &[T]) -> Result<Vec<T>> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(values.len()).map_err(|_| out_of_memory::<T>(values.len()))?;
    copy.extend_from_slice(values);
    Ok(copy)
}

/// `vec![0; len]`, with an error in place of an abort. The pages stay untouched until they are used.
pub fn zeroed<T: Element>(len: usize) -> Result<Vec<T>> {
    if len == 0 {
        return Ok(Vec::new());
    }
    let layout = Layout::array::<T>(len).map_err(|_| out_of_memory::<T>(len))?;
    // SAFETY: the size is not zero, since neither `len` nor any element's size is.
    let start = unsafe { alloc_zeroed(layout) };
    if start.is_null() {
        return Err(out_of_memory::<T>(len));
    }
    // SAFETY: the global allocator gave room for exactly `len` elements, and zero bits are a valid element.
    Ok(unsafe { Vec::from_raw_parts(start.cast(), len, len) })
}

#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "it is reached by address")] MaybeUninit<[u8; LINE]>);

thread_local! {
    static SPARE: Cell<Vec<Line>> = const { Cell::new(Vec::new()) };
}

/// Uninitialised bytes that start on a cache line. A thread reuses them from call to call.
#[derive(Default)]
pub struct Scratch(Vec<Line>);

impl Scratch {
    pub fn new(bytes: usize) -> Self {
        let mut scratch = Scratch(SPARE.try_with(Cell::take).unwrap_or_default());
        scratch.at_least(bytes);
        scratch
    }

    /// The start of room for `bytes`. What it held may be lost.
    #[inline]
    pub fn at_least(&mut self, bytes: usize) -> *mut u8 {
        if self.0.capacity() * LINE < bytes {
            self.0 = Vec::with_capacity(bytes.div_ceil(LINE));
        }
        self.start()
    }

    #[inline]
    pub fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if (1..=KEPT_SCRATCH_BYTES).contains(&(self.0.capacity() * LINE)) {
            let _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.0)));
        }
    }
}
