//! Device memory that tilex owns.

use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;

use cudarc::driver::{DriverError, result, sys};

use super::driver::{Doing, beside_captures};
use super::handle::Handle;
use super::queue::Queue;
use super::{Cuda, release};
use crate::memory::{Region, Sealed};
use crate::plan::gpu::target::allocation_bytes;
use crate::{Buffer, BufferMut, Element, Error, Result};

/// The address of the room that `ask` gets from the driver for `len` elements.
pub fn allocate(
    len: usize,
    element_size: usize,
    ask: impl FnOnce() -> Result<u64, DriverError>,
) -> Result<u64> {
    match beside_captures(ask) {
        Err(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
            Err(Error::OutOfMemory { len, element_size })
        }
        address => address.doing("allocate"),
    }
}

/// Bytes on the device. Every use of them is ordered with their queue, which also frees them.
pub struct Allocation {
    /// 0 if there are no bytes.
    pub address: u64,
    pub queue: Arc<Queue>,
}

impl Allocation {
    /// Room for `len` elements, which hold nothing yet.
    pub fn new(
        queue: &Arc<Queue>,
        len: usize,
        element_size: usize,
        call: &'static str,
    ) -> Result<Arc<Self>> {
        release::free_released();
        // Part of a word may be changed by an atomic on all of it.
        let bytes = allocation_bytes(len, element_size)?.next_multiple_of(4);
        let turn = queue.uncaptured_turn(call)?;
        // SAFETY: the context is bound, and the stream is live.
        let address = allocate(len, element_size, || unsafe {
            match bytes {
                0 => Ok(0),
                _ if queue.context().has_async_alloc() => {
                    result::malloc_async(turn.stream(), bytes)
                }
                _ => result::malloc_sync(bytes),
            }
        })?;
        Ok(Arc::new(Allocation { address, queue: queue.clone() }))
    }

    /// Sets the first `bytes` to 0, and the rest of their last word.
    pub fn clear(&self, bytes: usize, call: &'static str) -> Result<()> {
        let turn = self.queue.uncaptured_turn(call)?;
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: callers pass no more than they allocated.
        unsafe {
            result::memset_d8_async(self.address, 0, bytes.next_multiple_of(4), turn.stream())
        }
        .doing("clear a buffer")
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.address == 0 {
            return;
        }
        let again = || Allocation { address: self.address, queue: self.queue.clone() };
        let Some(turn) = release::turn_or_later(&self.queue, again) else { return };
        // SAFETY: nothing refers to the bytes any more, and all work on them precedes this turn.
        let _ = beside_captures(|| unsafe {
            match self.queue.context().has_async_alloc() {
                true => result::free_async(self.address, turn.stream()),
                false => result::stream::synchronize(turn.stream())
                    .and_then(|()| result::free_sync(self.address)),
            }
        });
    }
}

/// Elements on a GPU, made by [`Device::upload`](crate::Device::upload) or [`Device::zeros`](crate::Device::zeros).
///
/// Any [`Cuda`] of the same context can use it. Dropping it does not wait: it is freed after the work queued on it,
/// and after the last graph that uses it.
pub struct CudaBuffer<T> {
    pub(crate) allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<T>,
}

impl<T> CudaBuffer<T> {
    /// The caller must fill it before it hands it out.
    pub(super) fn uninitialised(
        queue: &Arc<Queue>,
        len: usize,
        call: &'static str,
    ) -> Result<Self> {
        Ok(CudaBuffer {
            allocation: Allocation::new(queue, len, size_of::<T>(), call)?,
            len,
            element: PhantomData,
        })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl<T> fmt::Debug for CudaBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CudaBuffer")
            .field("len", &self.len)
            .field("gpu", &self.allocation.queue.context().ordinal())
            .finish()
    }
}

impl<T: Element> Sealed for CudaBuffer<T> {}

impl<T: Element> Buffer for CudaBuffer<T> {
    type Device = Cuda;
    type Element = T;

    fn region(&self) -> Region<Cuda> {
        Region { handle: Handle::Owned(NonNull::from(&self.allocation)), len: self.len }
    }
}

impl<T: Element> BufferMut for CudaBuffer<T> {
    fn region_mut(&mut self) -> Region<Cuda> {
        self.region()
    }
}
