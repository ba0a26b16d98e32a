//! Host memory that the GPU reaches directly.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::{CudaContext, sys};

use super::driver::{Doing, beside_captures, bind};
use crate::Result;
use crate::memory::Returned;

/// Where a kernel writes its results for the host, with no copy to queue.
pub struct ResultSlot {
    host: *mut c_void,
    pub address: u64,
    context: Arc<CudaContext>,
}

// SAFETY: the slot owns its memory.
unsafe impl Send for ResultSlot {}

impl ResultSlot {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let mut host = ptr::null_mut();
        // SAFETY: the context is bound, and each output is valid. The bytes are cleared, so that any can be read.
        beside_captures(|| unsafe {
            sys::cuMemHostAlloc(&mut host, size_of::<Returned>(), sys::CU_MEMHOSTALLOC_DEVICEMAP)
                .doing("allocate pinned memory")?;
            host.write_bytes(0, size_of::<Returned>());
            let mut slot = ResultSlot { host, address: 0, context: context.clone() };
            sys::cuMemHostGetDevicePointer_v2(&mut slot.address, host, 0)
                .doing("map pinned memory")?;
            Ok(slot)
        })
    }

    /// # Safety
    /// No kernel is writing it.
    pub unsafe fn read(&self) -> Returned {
        // SAFETY: initialised bytes, which the caller says are at rest.
        unsafe { self.host.cast::<Returned>().read_volatile() }
    }
}

impl Drop for ResultSlot {
    fn drop(&mut self) {
        if bind(&self.context).is_ok() {
            // SAFETY: a `Cuda` waits for its stream before it lets the slot go.
            beside_captures(|| unsafe { sys::cuMemFreeHost(self.host) });
        }
    }
}
