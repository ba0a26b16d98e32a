//! Host memory that the GPU reaches directly.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cudarc::driver::{CudaContext, sys};

use super::driver::{Doing, beside_captures, bind};
use crate::Result;
use crate::memory::Returned;
use crate::plan::gpu::alarm::Report;

/// Where a kernel writes numbers for the host, with no copy to queue.
pub struct HostSlot<T> {
    host: *mut T,
    pub address: u64,
    context: Arc<CudaContext>,
}

// SAFETY: the slot owns its memory.
unsafe impl<T> Send for HostSlot<T> {}

impl<T> HostSlot<T> {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let mut host = ptr::null_mut();
        // SAFETY: the context is bound, and each output is valid. The bytes are cleared, so that any can be read.
        beside_captures(|| unsafe {
            sys::cuMemHostAlloc(&mut host, size_of::<T>(), sys::CU_MEMHOSTALLOC_DEVICEMAP)
                .doing("allocate pinned memory")?;
            host.write_bytes(0, size_of::<T>());
            let mut slot = HostSlot { host: host.cast(), address: 0, context: context.clone() };
            sys::cuMemHostGetDevicePointer_v2(&mut slot.address, host, 0)
                .doing("map pinned memory")?;
            Ok(slot)
        })
    }
}

impl HostSlot<Returned> {
    /// # Safety
    /// No kernel is writing it.
    pub unsafe fn read(&self) -> Returned {
        // SAFETY: initialised bytes, which the caller says are at rest.
        unsafe { self.host.read_volatile() }
    }
}

impl HostSlot<Report> {
    fn mark(&self) -> &AtomicU64 {
        // SAFETY: the first word is initialised and aligned, and the host reaches it only through this.
        unsafe { AtomicU64::from_ptr(self.host.cast()) }
    }

    /// The report, if a kernel has finished writing one.
    pub fn read_if_marked(&self) -> Option<Report> {
        // SAFETY: once the first word is set, no kernel writes the report until it has been unmarked.
        (self.mark().load(Ordering::Acquire) != 0).then(|| unsafe { self.host.read_volatile() })
    }

    pub fn unmark(&self) {
        self.mark().store(0, Ordering::SeqCst);
    }
}

impl<T> Drop for HostSlot<T> {
    fn drop(&mut self) {
        if bind(&self.context).is_ok() {
            // SAFETY: a `Cuda` waits for its stream before it lets the slot go.
            beside_captures(|| unsafe { sys::cuMemFreeHost(self.host.cast()) });
        }
    }
}
