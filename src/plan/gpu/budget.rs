//! What a kernel may spend of a multiprocessor: registers, shared memory and instructions.

use super::call::{Call, MAX_THREADS};
use super::tables;
use super::target::Architecture;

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
/// The most elements of each result of a brief gather.
const BRIEF_ELEMENTS: i64 = 8;

impl Call {
    /// A bundle's many totals need the registers of two threads.
    pub fn resident_threads(&self) -> i64 {
        match () {
            () if self.is_bundled() && !self.is_map => RESIDENT_THREADS / 2,
            () if self.is_brief_gather() => RESIDENT_THREADS * 2,
            () => RESIDENT_THREADS,
        }
    }

    /// Whether a thread waits for a few coordinates, then for their packets, and ends. Many such threads, in small blocks,
    /// do better than a few with deep rounds.
    pub fn is_brief_gather(&self) -> bool {
        let is_gathered =
            self.is_table(self.source) && tables::offsets(&self.formula, self.source).count() == 1;
        let is_direct = self.only_reduces
            && self.ragged.is_none()
            && !self.loops[0].reduced
            && !self.is_bundled();
        // Its registers are then few enough, on a GPU that has room for so many threads.
        let is_small = || {
            self.total_words() == 1
                && self.work() < 2 * HEAVY_WORK
                && self.target.architecture >= Architecture::Sm90
        };
        is_gathered && is_direct && self.count.or(i64::MAX) <= BRIEF_ELEMENTS && is_small()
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
