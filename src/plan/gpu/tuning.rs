//! The planner's constants. Each was chosen on an H100, over the benchmark's table and its sweep.

/// Threads on each multiprocessor that are enough to hide the latency of memory. They bound a kernel's registers.
pub const RESIDENT_THREADS: i64 = 1024;
/// An operand counts towards the choice of a plan if it moves this share of the largest one's bytes.
pub const HEAVY_SHARE: i64 = 16;
/// What a run-time extent counts as, in that share.
pub const NOMINAL_EXTENT: i64 = 256;
/// The words of packets that a thread has in flight, and those of its totals.
pub const WORDS_IN_FLIGHT: i64 = 32;
pub const TOTAL_WORDS: i64 = 32;
/// The instructions for each lane of a round. Longer code only keeps the driver's compiler busy.
pub const UNROLLED_WORK: i64 = 256;
/// With fewer rounds for a thread, or for a warp in each run, too few are clear of every edge to have their own code.
pub const INTERIOR_ROUNDS: i64 = 4;

/// Blocks that end soon after they start copied fastest: a thread takes one packet, or two narrow ones.
pub const STREAM_THREADS: i64 = 512;
pub const STREAM_THREAD_BYTES: i64 = 8;
/// From this many instructions an element, too few threads are loading at a time, and each must take more.
pub const HEAVY_WORK: i64 = 10;
pub const WORKING_THREADS: i64 = 128;
pub const WORKING_THREAD_BYTES: i64 = 32;
/// A thread that gathers single elements needs more of them in flight.
pub const GATHER_THREAD_BYTES: i64 = 32;
/// Runs of two sectors need no staging.
pub const STREAM_RUN_BYTES: i64 = 64;
/// Below this, a run that is ragged or misaligned has too many partial packets.
pub const RAGGED_RUN_BYTES: i64 = 512;
/// A misaligned run of this many packets is read from the aligned address before it.
pub const EARLY_PACKETS: i64 = 16;

/// A box gives both sides of a byte transpose runs of 128 bytes or more, and four fit a multiprocessor.
pub const BOX_BYTES: i64 = 32 << 10;
pub const BOX_THREADS: i64 = 512;
/// A box whose gather is much work: more of them then fit, and some load while others gather.
pub const BUSY_BOX_THREADS: i64 = 256;
/// A smaller box has fewer packets for each thread to wait for, where another large input joins it.
pub const JOINED_BOX_BYTES: i64 = 16 << 10;
/// A source run below this would use too little of the chunks that are copied for it.
pub const LEAST_BOX_RUN_BYTES: i64 = 16;
/// Up to this length, a misaligned run is stored whole: cut up, most of its boxes would have a head or a tail.
pub const WHOLE_RUN_BYTES: i64 = 1024;
/// A run that is whole sectors only at a greater length than this is likely to be cut inside one.
pub const USUAL_RUN_BYTES: i64 = 256;
/// With fewer boxes along a run, each has a head or a tail, and a skew saves nothing.
pub const SKEWED_BOXES: i64 = 3;

pub const INNER_THREADS: i64 = 256;
/// Totals of several words take longer to merge, so fewer threads share a long row.
pub const INNER_BUSY_THREADS: i64 = 128;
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
/// With a partial of this many words, a thread has half the totals and half the words in flight.
pub const BULKY_PARTIAL_WORDS: i64 = 4;
/// Where many such partials have static loops, fewer threads are resident instead, and keep all their words in flight.
pub const ROOMY_RESIDENT_THREADS: i64 = 768;
/// The words in flight of a thread that has many totals.
pub const OUTER_BUSY_WORDS: i64 = 16;
/// A job up to this size takes strips of this width.
pub const NARROW_JOB_BYTES: i64 = 64 << 20;
pub const NARROW_STRIP_BYTES: i64 = 128;
/// A packet of windows: its results, the elements of each, and the packets in flight.
pub const WINDOW_RESULTS: i64 = 8;
pub const WINDOW_TAPS: i64 = 8;
pub const WINDOW_UNROLL: i64 = 2;
/// Ragged rows of fewer packets waste too much of their last one.
pub const PERIODIC_PACKETS: i64 = 16;
/// Totals that a thread reads from the scratch in one level of a merge.
pub const MERGE_DEPTH: i64 = 24;
pub const MERGE_BYTES: i64 = 256;

/// Small stretches let one block add while others copy.
pub const STRETCH_BYTES: i64 = 16 << 10;
pub const STRETCH_THREADS: i64 = 256;
/// The same for rows that are mapped after they are reduced.
pub const MAPPED_STRETCH_BYTES: i64 = 4 << 10;
pub const MAPPED_STRETCH_THREADS: i64 = 64;
/// Ragged rows up to this length are faster staged than realigned, in a job that fills the GPU.
pub const STAGED_ROW_BYTES: i64 = 8192;
/// The same in a smaller job, which needs more threads for each row than a stretch gives it.
pub const SMALL_JOB_ROW_BYTES: i64 = 128;
/// The same for rows that are mapped after they are reduced, which one warp must get through.
pub const STAGED_MAPPED_ROW_BYTES: i64 = 2048;
/// The most shared memory for all operands of a stretch, so that four fit a multiprocessor.
pub const STRETCH_SHARED_BYTES: i64 = 48 << 10;

/// Stores around gaps take an element at a time, and so more threads. Bytes are short of instructions instead.
pub const MARKED_STRETCH_THREADS: i64 = 512;
pub const MARKED_UNROLL: usize = 4;

/// The sectors with a gap that make their line worth a prefetch, which also reads the others for nothing.
/// Elements of a smaller `size` take more stores to fill a line, and lose more without one.
pub fn prefetched_sectors(size: usize) -> usize {
    if size <= 2 { 2 } else { 3 }
}

/// The elements of a row that a thread keeps in registers, as loaded or as computed.
pub const ROW_VALUES: i64 = 32;
pub const ROW_THREADS: i64 = 256;
/// Small blocks end, and make room, sooner.
pub const ROW_LEAST_THREADS: i64 = 128;
/// A larger group than this holds its row in shared memory, where more rows fit a multiprocessor.
pub const ROW_REGISTER_THREADS: i64 = 256;
/// Threads that read 128 neighbouring bytes together.
pub const ROW_WIDTH: i64 = 8;
/// The blocks that should fit a multiprocessor, so that one can compute while others load and store.
pub const ROW_BLOCKS: i64 = 3;
/// The bytes of a held row for each thread, and the packets that it has in flight.
pub const ROW_THREAD_BYTES: i64 = 160;
pub const ROW_UNROLL: i64 = 4;
/// The words of those packets, in a thread that has one result and so few totals.
pub const ROW_WORDS_IN_FLIGHT: i64 = 48;
/// The least of a row that is worth a block of its own.
pub const ROW_SHARE_BYTES: i64 = 16 << 10;
/// Rows that do not fit the chip are given a block each if every multiprocessor then has this many.
pub const ROW_WAVES: i64 = 8;
