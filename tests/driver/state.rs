//! What the mock driver shares with the tests that load it.

use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64, AtomicUsize};

pub const PER_THREAD_STREAM: usize = 2;
/// What every capture records into.
pub const GRAPH: usize = 0x6000;
pub const ACTIVE: u32 = 1;
pub const INVALIDATED: u32 = 2;

#[repr(C)]
#[derive(Default)]
pub struct State {
    /// What `cuDriverGetVersion`, `cuInit`, `cuModuleLoadDataEx` and `cuGraphInstantiateWithFlags` return.
    pub version_result: AtomicU32,
    pub init_result: AtomicU32,
    pub load_result: AtomicU32,
    pub instantiate_result: AtomicU32,
    /// What every use of a stream returns, as after a kernel's fault.
    pub fault: AtomicU32,
    pub lacks_memory_pools: AtomicU32,
    /// The most bytes of one allocation, unless it is 0: then 8 GiB.
    pub allocation_limit: AtomicUsize,
    /// Whether a new allocation holds random bits, which a kernel may read. Otherwise they count as never written.
    pub dirties_memory: AtomicU32,
    /// The most blocks of a cluster, unless it is 0: then 8.
    pub cluster_limit: AtomicU32,
    /// Unless it is 0: then 132. It and the seed of the order of blocks and warps are read when the GPU is first opened.
    pub multiprocessors: AtomicU32,
    pub seed: AtomicU64,
    /// The status of the capture of `captured_stream`, or 0.
    pub capture: AtomicU32,
    pub captured_stream: AtomicUsize,

    /// How many of each are live.
    pub contexts: AtomicI32,
    pub buffers: AtomicI32,
    pub modules: AtomicI32,
    pub pinned: AtomicI32,
    pub graphs: AtomicI32,
    /// The launches since the last wait.
    pub running: AtomicI32,
    /// Those of them that let the next kernel start early.
    pub leading: AtomicI32,
    /// The loads that the last graph's threads made before their wait for the launch ahead.
    pub early_loads: AtomicI32,
    /// The copies since the last wait, which may still be reading the host's memory.
    pub copying: AtomicI32,
    /// The blocks in each cluster of the last launch.
    pub cluster: AtomicU32,
    /// The calls that would spoil a capture, use a dead graph, or unload a kernel that may be running.
    pub misuses: AtomicI32,
    /// The architecture of the last kernel loaded, such as 90.
    pub architecture: AtomicU32,
}
