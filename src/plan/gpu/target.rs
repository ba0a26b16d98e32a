//! The GPU that a plan is for.

use crate::{Error, Result};

/// The instruction sets that kernels are written for. A newer GPU runs the newest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Architecture {
    Sm75,
    /// Adds bf16 conversion, NaN-aware max and asynchronous copies to shared memory.
    Sm80,
    /// Adds fp8 conversion, clusters of blocks, and launches that overlap the end of the kernel before them.
    Sm90,
}

impl Architecture {
    /// The best that a compute capability runs, if it runs any.
    pub fn of(capability: (u32, u32)) -> Option<Self> {
        match capability {
            (9.., _) => Some(Architecture::Sm90),
            (8, _) => Some(Architecture::Sm80),
            (7, 5..) => Some(Architecture::Sm75),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Architecture::Sm75 => "sm_75",
            Architecture::Sm80 => "sm_80",
            Architecture::Sm90 => "sm_90",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub architecture: Architecture,
    pub multiprocessors: i64,
    /// The most shared memory that a block can have.
    pub shared_bytes: i64,
    /// The most blocks that can share their shared memory: a power of two.
    pub cluster: i64,
}

impl Target {
    /// A GPU with the limits that are usual for its kind. `Cuda` replaces them by the driver's.
    pub fn new(capability: (u32, u32), multiprocessors: u32) -> Result<Self> {
        let (major, minor) = capability;
        let architecture = Architecture::of(capability).ok_or_else(|| Error::NoGpu {
            reason: format!(
                "the GPU has compute capability {major}.{minor}; tilex needs 7.5 or newer"
            ),
            code: None,
        })?;
        let shared_bytes = match capability {
            (7, _) => MAX_SHARED_BYTES,
            (8, 0 | 7) => 163 << 10,
            (9 | 10, _) => 227 << 10,
            _ => 99 << 10,
        };
        let multiprocessors = multiprocessors.max(1).into();
        let cluster = if architecture >= Architecture::Sm90 { PORTABLE_CLUSTER } else { 1 };
        let mut target = Target { architecture, multiprocessors, shared_bytes, cluster };
        target.limit_cluster(multiprocessors);
        Ok(target)
    }

    pub fn limit_cluster(&mut self, blocks: i64) {
        self.cluster = 1 << self.cluster.min(blocks).max(1).ilog2();
    }
}

/// The size of a buffer. No GPU addresses 2^48 bytes, and the planner counts on that.
pub fn allocation_bytes(len: usize, element_size: usize) -> Result<usize> {
    let bytes = len.checked_mul(element_size).filter(|&bytes| bytes as u64 >> 48 == 0);
    bytes.ok_or(Error::OutOfMemory { len, element_size })
}

/// The largest cluster that a kernel can have without asking for more.
const PORTABLE_CLUSTER: i64 = 8;
/// The shared memory that a block has on every GPU: what sm_75 has. Only rows are held in more.
pub const MAX_SHARED_BYTES: i64 = 64 << 10;
/// The scratch starts with a 32-bit ticket for each group of blocks that merge their totals.
pub const TICKETS: i64 = 1 << 15;
pub const TICKET_BYTES: i64 = 4 * TICKETS;
/// The whole scratch: the tickets, the totals, the rising tickets, the alarm, and room for a small workspace.
pub const SCRATCH_BYTES: i64 = 8 << 20;
pub const WORKSPACE_BYTES: i64 = 2 << 20;
/// Where the alarm is: a word that the first thread to find bad data sets, and 8 bytes on the address of its report.
pub const ALARM: i64 = SCRATCH_BYTES - WORKSPACE_BYTES - 16;
/// Where those of ragged rows are, which have 64 bits and are never cleared. See ptx/src/rising_tickets.cuh.
pub const RISING_TICKETS: i64 = ALARM - 8 * TICKETS;
pub const TOTALS_BYTES: i64 = RISING_TICKETS - TICKET_BYTES;
/// The most blocks in a launch.
pub const MAX_BLOCKS: i64 = i32::MAX as i64;
