//! The sizes that the CPU back end works in.
//!
//! None depends on the machine, because those of reductions fix the order of floating-point sums.

/// A register of this size leaves room in a first-level cache for those that are used beside it.
pub const REGISTER_BYTES: usize = 8 << 10;

/// The most of the next block that is asked for ahead, and so the most that a block of a map reads.
pub const AHEAD_BYTES: usize = 16 << 10;

/// A block of a map that reads this much fits a first-level cache, with its registers and the next block.
pub const MAP_BYTES: usize = 8 << 10;

/// The processor's own prefetcher keeps up with fewer instructions than this, and a smaller port stays in a cache.
pub const AHEAD_INSTRUCTIONS: usize = 4;
pub const AHEAD_PORT_BYTES: usize = 2 << 20;

/// The most steps of a chain.
pub const CHAIN_STEPS: usize = 128;

/// What a fold takes at a time, where it reads straight from memory.
pub const FOLD_BYTES: usize = 16 << 10;

/// The values that a formula of a fold's definition takes at a time.
pub const ROUTINE_LANES: usize = 1024;

/// The elements of a block whose sums of products need no register for their terms.
pub const DOT_BLOCK: usize = 16 << 10;

/// The partial sums of a run of products, side by side. A shorter run takes the kernels of any other sum.
pub const DOT_LANES: usize = 16;

/// The rows of a matrix that stay in the processor's registers while they meet several vectors.
pub const DOT_ROWS: usize = 4;

/// The most results that take their turns at one block of an operand that they share.
pub const MAX_SHARERS: usize = 16;

/// A smaller operand stays in a second-level cache, so to read it again costs little.
pub const SHARED_PORT_BYTES: usize = 256 << 10;

/// A block has the whole of an irregular tile up to this long, so that its offsets are computed once.
pub const WHOLE_TILE: usize = 16 << 10;

/// The longest row that stays in registers from one pass of a formula to the next.
pub const WHOLE_ROW: usize = 8 << 10;

/// The running results of one fold, for one block.
pub const TOTALS_BYTES: usize = 8 << 10;

/// A block whose ports run in different directions stays in a second-level cache, and still has rows
/// of several cache lines on both sides.
pub const CROSSED_BLOCK_BYTES: usize = 64 << 10;

/// A block that only copies runs to or from a table need not fit a cache, but should make several to a task.
pub const COPIED_BLOCK_BYTES: usize = 64 << 10;

/// It has no more runs than this, since each has a place in a register.
pub const COPIED_RUNS: usize = 512;

/// The most scratch that a thread keeps for its next call.
pub const KEPT_SCRATCH_BYTES: usize = 1 << 20;

/// Streams through memory that are closer than this share a page, and confuse the prefetcher.
pub const STREAM_BYTES: usize = 3 << 10;

/// About what one core reads during one trip to memory.
pub const PREFETCH_BYTES: usize = 2 << 10;

/// From this many adjacent elements up, a kernel is called for each line, and needs no packed copy.
pub const LONG_RUN: usize = 32;

/// With shorter runs than this, a transposed block is slower than picking elements one by one.
pub const TRANSPOSED_RUN: usize = 8;

/// The most roundings in a row on one float, before partial results are joined pairwise.
pub const SEQUENTIAL_ROUNDINGS: usize = 32;

/// Below this, waking other threads costs more than they save.
pub const PARALLEL_BYTES: usize = 2 << 20;

/// The work that one thread takes at a time.
pub const TASK_BYTES: usize = 256 << 10;

/// An output of this size would only flush the caches, so its stores bypass them.
pub const UNCACHED_BYTES: usize = 32 << 20;

/// A shorter run has too few whole cache lines to gain from that.
pub const UNCACHED_RUN_BYTES: usize = 256;

/// From this many lanes up, the part of an offset that they share is added as they are moved.
pub const LISTED_RUN: usize = 16;

/// From this many lanes up, a filter packs those of a line that it keeps, and computes no place for each.
pub const PACKED_RUN: usize = 128;

/// This much of each gathered row of a block is asked for before any is copied.
pub const ROW_AHEAD_BYTES: usize = 512;

/// With fewer writes than this, threads take turns at a whole table.
pub const SHARED_WRITES: usize = 32 << 10;

/// The largest table of which each thread may have a copy.
pub const COPIED_TABLE_BYTES: usize = 8 << 20;

/// A repeatable `add` keeps a total for each place of a table that has up to this many.
pub const SMALL_TABLE: usize = 4096;

/// It does so for a larger one with this many writes for each place, and each shift must have as many.
pub const WRITES_PER_TOTAL: usize = 16;

/// The most threads that share a repeatable `add`.
pub const MOST_SHIFTS: usize = 32;

/// The neighbouring places of a large table that get their totals together.
pub const PAGE_PLACES: usize = 64;

/// The neighbouring elements of a larger one that have one lock. It is even, so that no byte has two.
pub const REGION_ELEMENTS: usize = 4 << 10;

/// With this many locks, a thread seldom waits for one.
pub const LOCKS_PER_THREAD: usize = 16;

/// The elements of the ragged rows that one thread takes at a time. A row of half as many is a job of its own.
pub const RAGGED_BATCH: usize = 128 << 10;

/// From this many results for each ragged row, they are folded side by side.
pub const RAGGED_COLUMNS: usize = 8;

/// From this mean length up, a value is spread over each ragged row in turn, and not gathered for each element.
pub const LONG_RAGGED_ROW: usize = 8;

/// The keys of the short lines that one thread sorts at a time.
pub const SORT_BATCH: usize = 16 << 10;

/// Lines of up to this many keys are sorted, or selected from, side by side, if there are at least this many of them.
pub const SHORT_LINE_KEYS: usize = 32;
pub const FEWEST_ABREAST: usize = 8;

/// The lines that go through a sorting network together. Their items stay in a first-level cache.
pub const SORTED_ABREAST: usize = 32;

/// A line with more than this share of a thread's keys is cut into as many parts for each thread.
pub const SORT_PARTS_PER_THREAD: usize = 4;

/// The most segments of a scan's row, and so the most threads that share one.
pub const MAX_SEGMENTS: usize = 64;

/// The columns that are scanned side by side. Each line of them is then a page or more, which the prefetcher can follow.
pub const SCANNED_COLUMNS: usize = 1024;

/// The lines that those take between a load and a store of their states.
pub const SCANNED_LINES: usize = 4;

/// The bits of a key that one sweep of a selection fixes. Their counts stay in a first-level cache.
pub const DIGIT_BITS: u32 = 11;

/// A selection that has no more candidates than this collects them, and counts no further digit.
pub const COLLECTED_KEYS: usize = 16 << 10;

/// To compare each of this many keys with every other is faster than to partition or sort them, since it takes no branch.
pub const RANKED_KEYS: usize = 16;

/// A selection moves its candidates together once they are fewer than its keys by this factor.
pub const THINNING: usize = 8;

/// The most long rows that are selected from side by side, each with its own counts.
pub const SEARCHES: usize = 32;

/// The jobs whose plans a thread keeps.
pub const CACHED_PLANS: usize = 32;

/// A larger job hides the time of its planning, and a longer formula has a large plan.
pub const CACHED_ITERATIONS: usize = 256 << 10;
pub const CACHED_TERMS: usize = 256;
