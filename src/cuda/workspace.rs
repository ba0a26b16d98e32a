//! The memory in which a call's launches leave values for each other.

use std::sync::Arc;

use cudarc::driver::{DriverError, result, sys};

use super::buffer::Allocation;
use super::driver::{Doing, beside_captures};
use super::queue::{Queue, Turn};
use super::release::free_later;
use crate::plan::gpu::target::{SCRATCH_BYTES, WORKSPACE_BYTES, allocation_bytes};
use crate::{Error, Result};

/// It lasts for the work that is queued before it is dropped.
pub struct Workspace<'a> {
    pub address: u64,
    /// The turn in whose order it goes back to the stream's pool, if it came from there.
    lent: Option<&'a Turn<'a>>,
    /// Its memory, if that is neither the scratch's nor the pool's.
    owned: Option<Arc<Allocation>>,
}

impl<'a> Workspace<'a> {
    pub fn new(
        queue: &Arc<Queue>,
        turn: &'a Turn<'a>,
        scratch: &Allocation,
        bytes: i64,
    ) -> Result<Self> {
        if bytes <= WORKSPACE_BYTES {
            return Ok(Workspace {
                address: scratch.address + (SCRATCH_BYTES - WORKSPACE_BYTES) as u64,
                lent: None,
                owned: None,
            });
        }
        let len = allocation_bytes(bytes as usize, 1)?;
        // A graph with a node that allocates could be instantiated only once, so a graph gets memory of its own.
        let is_lent = turn.capture.is_none() && queue.context().has_async_alloc();
        // SAFETY: the turn has bound the context, and the stream is live.
        let address = beside_captures(|| unsafe {
            if is_lent {
                result::malloc_async(turn.stream(), len)
            } else {
                result::malloc_sync(len)
            }
        });
        let address = match address {
            Err(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
                Err(Error::OutOfMemory { len, element_size: 1 })
            }
            address => address.doing("allocate a workspace"),
        }?;
        let owned = (!is_lent).then(|| Arc::new(Allocation { address, queue: queue.clone() }));
        let workspace = Workspace { address, lent: is_lent.then_some(turn), owned };
        if let (Some(capture), Some(owned)) = (turn.capture, &workspace.owned) {
            capture.keep(vec![owned.clone()])?;
        }
        Ok(workspace)
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        // Freeing takes a turn, and the caller holds one.
        self.owned.take().into_iter().for_each(|owned| free_later(owned));
        if let Some(turn) = self.lent {
            // SAFETY: the memory is of this stream's pool, and the launches that use it have been queued.
            let freed =
                beside_captures(|| unsafe { result::free_async(self.address, turn.stream()) });
            turn.queue.context().record_err(freed);
        }
    }
}
