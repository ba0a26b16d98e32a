//! The memory in which a call's launches leave values for each other.

use std::sync::{Arc, Weak};

use cudarc::driver::result;

use super::Cuda;
use super::buffer::{Allocation, allocate};
use super::driver::beside_captures;
use super::queue::{Queue, Turn, lock};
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
    pub fn new(gpu: &Cuda, turn: &'a Turn<'a>, bytes: i64) -> Result<Self> {
        if bytes <= WORKSPACE_BYTES {
            let address = gpu.scratch.address + (SCRATCH_BYTES - WORKSPACE_BYTES) as u64;
            return Ok(Workspace { address, lent: None, owned: None });
        }
        let (len, queue) = (allocation_bytes(bytes as usize, 1)?, &gpu.queue);
        if turn.capture.is_none() && queue.context().has_async_alloc() {
            // SAFETY: the turn has bound the context, and the stream is live.
            let address = allocate(len, 1, || unsafe { result::malloc_async(turn.stream(), len) })?;
            return Ok(Workspace { address, lent: Some(turn), owned: None });
        }
        // A graph with a node that allocates could be instantiated only once, so graphs have memory of their own.
        let owned = match turn.capture {
            Some(_) => lock(&gpu.graph_workspace).at_least(queue, len)?,
            None => outside_the_pool(queue, len)?,
        };
        let workspace = Workspace { address: owned.address, lent: None, owned: Some(owned) };
        if let (Some(capture), Some(owned)) = (turn.capture, &workspace.owned) {
            capture.keep(vec![owned.clone()])?;
        }
        Ok(workspace)
    }
}

/// The latest workspace of a `Cuda`'s captured calls. They share it as they do the scratch, and their graphs keep it alive.
#[derive(Default)]
pub struct GraphWorkspace {
    memory: Weak<Allocation>,
    len: usize,
}

impl GraphWorkspace {
    fn at_least(&mut self, queue: &Arc<Queue>, len: usize) -> Result<Arc<Allocation>> {
        if let Some(memory) = (len <= self.len).then(|| self.memory.upgrade()).flatten() {
            return Ok(memory);
        }
        // A capture cannot free the ones that it outgrows. Growing by half bounds their sum.
        let outgrown = if self.memory.strong_count() > 0 { self.len } else { 0 };
        let room = |len: usize| {
            let len = len.next_multiple_of(4);
            outside_the_pool(queue, len).map(|memory| (memory, len))
        };
        let (memory, len) = match room(len.max(outgrown + outgrown / 2)) {
            Err(Error::OutOfMemory { .. }) if outgrown > 0 => room(len),
            grown => grown,
        }?;
        *self = GraphWorkspace { memory: Arc::downgrade(&memory), len };
        Ok(memory)
    }
}

/// The caller must hold a turn.
fn outside_the_pool(queue: &Arc<Queue>, len: usize) -> Result<Arc<Allocation>> {
    // SAFETY: the turn has bound the context.
    let address = allocate(len, 1, || unsafe { result::malloc_sync(len) })?;
    Ok(Arc::new(Allocation { address, queue: queue.clone() }))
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
