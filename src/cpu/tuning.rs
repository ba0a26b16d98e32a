//! The sizes that the CPU back end works in.
//!
//! None depends on the machine, because those of reductions fix the order of floating-point sums.

/// A block of a reduction, with its scratch, stays in a first-level cache.
pub const REDUCTION_BLOCK_BYTES: usize = 16 << 10;

/// The running results of one block. The lower levels of the summation tree each keep this much on the stack.
pub const TOTALS_BYTES: usize = 8 << 10;

/// A block of a transform stays in a second-level cache, and when transposed still has rows of
/// several cache lines on both sides.
pub const TRANSFORM_BLOCK_BYTES: usize = 64 << 10;

/// The elements that go through all stages of a chain before the next ones start.
pub const STAGE_LEN: usize = 256;

/// The same limit in bytes, for a transform that streams through memory: its loads and stores overlap
/// only if they alternate this often.
pub const UNCACHED_STAGE_BYTES: usize = 512;

/// Streams through memory that are closer than this share a page, and confuse the prefetcher.
pub const STREAM_BYTES: usize = 3 << 10;

/// About what one core reads during one trip to memory.
pub const PREFETCH_BYTES: usize = 2 << 10;

/// From this many adjacent elements up, a stage reads or writes memory directly, not a packed copy.
pub const LONG_RUN: usize = 32;

/// The most roundings in a row on one float, before partial results are joined pairwise.
pub const SEQUENTIAL_ROUNDINGS: usize = 32;

/// Below this, waking other threads costs more than they save.
pub const PARALLEL_BYTES: usize = 2 << 20;

/// The work that one thread takes at a time.
pub const TASK_BYTES: usize = 256 << 10;

/// A transform that writes this much would only flush the caches, so its stores bypass them.
pub const UNCACHED_BYTES: usize = 32 << 20;

/// A shorter run has too few whole cache lines to gain from that.
pub const UNCACHED_RUN_BYTES: usize = 256;
