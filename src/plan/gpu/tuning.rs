//! The planner's constants. Each was chosen on an H100, over the benchmark's table and its sweep.

/// Threads on each multiprocessor that are enough to hide the latency of memory.
pub const RESIDENT_THREADS: i64 = 1024;

/// Blocks that end soon after they start copied fastest: a thread takes one packet, or two narrow ones.
pub const STREAM_THREADS: i64 = 512;
pub const STREAM_THREAD_BYTES: i64 = 8;
/// A thread that gathers single elements needs more of them in flight.
pub const GATHER_THREAD_BYTES: i64 = 32;
/// Runs of two sectors need no staging.
pub const STREAM_RUN_BYTES: i64 = 64;
/// Below this, a run that is ragged or misaligned has too many partial packets.
pub const RAGGED_RUN_BYTES: i64 = 512;

/// A box gives both sides of a byte transpose runs of 128 bytes or more, and four fit a multiprocessor.
pub const BOX_BYTES: i64 = 32 << 10;
pub const BOX_THREADS: i64 = 512;
/// Up to this length, a misaligned run is stored whole: cut up, most of its boxes would have a head or a tail.
pub const WHOLE_RUN_BYTES: i64 = 1024;
/// With fewer boxes along a run, each has a head or a tail, and a skew saves nothing.
pub const SKEWED_BOXES: i64 = 3;

pub const INNER_THREADS: i64 = 256;
/// Larger blocks leave fewer totals to merge.
pub const INNER_SPLIT_THREADS: i64 = 512;
/// Packets in flight for a thread, and so the packets that it is given. Eight cost more in registers than they gain.
pub const INNER_UNROLL: i64 = 4;
/// A split row has up to this many blocks for each that runs at once, so that the multiprocessors end together.
pub const INNER_WAVES: i64 = 16;
/// The least that such a block reads, to pay for its ticket.
pub const INNER_BLOCK_BYTES: i64 = 32 << 10;
/// One block reads a row of this size sooner than several could merge their totals.
pub const UNSPLIT_BYTES: i64 = 256 << 10;

pub const OUTER_THREADS: i64 = 256;
/// For few columns: larger blocks leave fewer totals to merge.
pub const OUTER_SPLIT_THREADS: i64 = 512;
/// A warp reads 512 neighbouring bytes of one row.
pub const OUTER_WIDTH: i64 = 32;
/// The rows that a thread takes before it shares its column with another.
pub const OUTER_DEPTH: i64 = 32;

/// Small stretches let one block add while others copy.
pub const STRETCH_BYTES: i64 = 16 << 10;
pub const STRETCH_THREADS: i64 = 256;
/// Ragged rows up to this length are faster staged than realigned, in a job that fills the GPU.
pub const STAGED_ROW_BYTES: i64 = 8192;
/// The same in a smaller job, which needs more threads for each row than a stretch gives it.
pub const SMALL_JOB_ROW_BYTES: i64 = 128;
