//! What a kernel may spend of a multiprocessor: registers, shared memory and instructions.

use super::call::{Call, MAX_THREADS};

/// The 32-bit registers of a multiprocessor.
const REGISTERS: i64 = 1 << 16;
/// The threads on a multiprocessor that are enough to hide the latency of memory.
pub const RESIDENT_THREADS: i64 = 1024;
/// The words of a thread's totals.
pub const TOTAL_WORDS: i64 = 32;
/// The shared memory through which a block passes its work, so that four blocks fit a multiprocessor.
pub const STAGE_BYTES: i64 = 48 << 10;
/// The instructions for each lane of a round. Longer code only keeps the driver's compiler busy.
pub const UNROLLED_WORK: i64 = 256;
/// From this many instructions an element, a thread computes for about as long as it waits.
pub const HEAVY_WORK: i64 = 10;

impl Call {
    /// A bundle's many totals need the registers of two threads.
    pub fn resident_threads(&self) -> i64 {
        RESIDENT_THREADS >> u32::from(self.is_bundled() && !self.is_map)
    }

    /// The most threads of a block. Several blocks of bundles fit, so that some load while others merge.
    pub fn block_threads(&self) -> i64 {
        if self.is_bundled() { self.resident_threads() / 2 } else { MAX_THREADS }
    }

    /// The words of the packets that a thread has in flight: the registers that its totals leave.
    pub fn words_in_flight(&self) -> i64 {
        REGISTERS / self.resident_threads() - TOTAL_WORDS
    }

    /// The instructions for each lane of a round.
    pub fn round_work(&self) -> i64 {
        UNROLLED_WORK * RESIDENT_THREADS / self.resident_threads()
    }

    /// The threads that keep the whole GPU busy.
    pub fn capacity(&self) -> i64 {
        self.target.multiprocessors * self.resident_threads()
    }
}
