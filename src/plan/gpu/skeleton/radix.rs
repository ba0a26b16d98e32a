//! The rules of the radix skeleton, whose three launches move the keys of long lines by one byte of their codes.

use super::network::MOST_VERDICTS;
use super::{Rules, Skeleton};
use crate::math;
use crate::plan::gpu::bind::{Grid, Memory};
use crate::plan::gpu::budget::RESIDENT_THREADS;
use crate::plan::gpu::call::{self, Call, SECTOR, WARP};
use crate::plan::gpu::kernel::{Kernel, Packets};
use crate::plan::gpu::numbers::{Input, Writer, parameters};
use crate::plan::gpu::sort::{Pass, kind_of, value_bytes, write_walks};
use crate::plan::gpu::target::{MAX_SHARED_BYTES, TICKET_BYTES, TOTALS_BYTES, Target};
use crate::plan::quantity::Quantity;

const THREADS: i64 = 512;
/// The blocks on a multiprocessor. One ranks its keys while the other waits at a barrier.
const RESIDENT_BLOCKS: i64 = RESIDENT_THREADS / THREADS;
/// The bytes of the keys that a thread has in a tile; and of its keys or its values, if there are values.
const OWN_BYTES: [i64; 2] = [64, 48];
/// The most keys that are stored together.
const LONGEST_GRANULE: i64 = 8;
const DIGITS: i64 = 256;
/// What shared memory has before the warps' counters, with 32-bit and with 64-bit indices.
const HEAD_BYTES: [i64; 2] = [128 + 12 * DIGITS, 128 + 20 * DIGITS];
const COUNTER_BYTES: i64 = THREADS / WARP * DIGITS * 4;
/// The shared memory that the driver keeps for each block.
const RESERVED_BYTES: i64 = 1 << 10;
/// The keys that a thread stores at a time.
const STORED: i64 = 4;
/// Each span has two cells, and a thread of the launch that sums them takes five.
const MOST_SPANS: i64 = 5 * DIGITS / 2;

/// Where the launches leave numbers for each other in the scratch: the network's verdicts on ragged rows, and then a
/// search and two tables of counts for each cell.
const VERDICTS: i64 = TICKET_BYTES;
const SEARCHES: i64 = VERDICTS + 4 * MOST_VERDICTS;
const COUNTS: i64 = SEARCHES + 2 * MOST_SPANS * 16;
const TABLE_BYTES: i64 = 2 * MOST_SPANS * DIGITS * 8;
const _: () = assert!(COUNTS + 2 * TABLE_BYTES <= TICKET_BYTES + TOTALS_BYTES);

/// A launch that `selects` is about a threshold, and not about a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Radix {
    Count { selects: bool },
    Sum,
    Move { selects: bool },
}

parameters! {
    counts_digits: bool,
    sums_counts: bool,
    selects: bool,
    sorts_places: bool,
    keeps_places: bool,
    key_bytes: Quantity,
    value_bytes: Quantity,
    /// The keys that a thread has in a tile.
    own: Quantity,
    granule_level: Quantity,
    /// The cells of the waiting granules that each thread carries from tile to tile.
    carried: Quantity,
    stage_size: Quantity,
    digit: Quantity,
    length: Quantity,
    kept: Quantity,
    columns: Quantity,
    spans: Quantity,
    rows: Quantity,
    capacity: Quantity,
    row_cost: Quantity,
    longest_short: Quantity,
    verdict_count: Quantity,
    verdicts: Input,
    searches: Input,
    counts: Input,
    sums: Input,
    /// An argument, since the driver would turn a multiplication by the constant into a subtraction.
    minus_one: Quantity,
}

/// The shared memory in which a block sorts a tile before it stores it.
pub struct Stage {
    /// The keys that a block moves at a time, and those of a digit that it stores together.
    pub tile: i64,
    granule: i64,
    /// The keys that it has room for: each digit's may start and end within a granule.
    size: i64,
}

impl Stage {
    /// The largest that suits a thread's registers, and lets each resident block have one.
    pub fn new(target: Target, key_bytes: i64, value_bytes: i64, wide: bool) -> Self {
        let (bytes, widest) = (key_bytes + value_bytes, key_bytes.max(value_bytes).max(4));
        let share = target.shared_bytes / RESIDENT_BLOCKS - RESERVED_BYTES;
        let share = if share * RESIDENT_BLOCKS < 2 * MAX_SHARED_BYTES {
            target.shared_bytes
        } else {
            share
        };
        let room = (share - HEAD_BYTES[usize::from(wide)] - COUNTER_BYTES) / bytes;
        let narrowest = if value_bytes > 0 { key_bytes.min(value_bytes) } else { key_bytes };
        let gaps = |granule: i64| DIGITS * 2 * (granule - 1);
        let most = (SECTOR / narrowest).min(2 * SECTOR / widest).min(LONGEST_GRANULE);
        let granule = call::widest(most, |granule| 3 * gaps(granule) <= room);
        // Warps read whole batches, which may pass the last key.
        let batch = STORED * WARP;
        let fitting = (room / batch * batch - gaps(granule) - granule) / THREADS;
        let tile = THREADS * fitting.min(OWN_BYTES[usize::from(value_bytes > 0)] / widest);
        Stage { tile, granule, size: math::i64::round_up(tile + gaps(granule) + granule, batch) }
    }
}

/// The blocks that share some keys. All can be on the GPU at once, so equal spans end together.
pub fn spans(target: Target, tile: i64, keys: i64) -> i64 {
    let resident = target.multiprocessors * RESIDENT_BLOCKS;
    math::i64::div_rounding_up(keys, tile).min(resident).min(MOST_SPANS)
}

impl Radix {
    fn threads(self) -> i64 {
        if self == Radix::Sum { DIGITS } else { THREADS }
    }
}

impl Rules for Radix {
    fn choose(&self, call: &Call) -> Kernel {
        Kernel::new(Skeleton::Radix, &self.lanes(call), Packets::of(1), self.threads())
    }

    fn bind(&self, _: &Kernel, writer: &mut Writer<'_>) -> Grid {
        let (call, sort) = (writer.call, writer.call.sort());
        let kind = |port: usize| call.operands[port].kind;
        let (key_bytes, value_bytes) =
            (kind_of(sort.keys, kind).size() as i64, value_bytes(&sort, kind));
        let Stage { tile, granule, size } =
            Stage::new(call.target, key_bytes, value_bytes, call.wide);
        let (head_bytes, [rows, capacity]) =
            (HEAD_BYTES[usize::from(call.wide)], call.rows_and_capacity());
        let Pass { digit, length, spans, longest_short, verdicts } = call.pass;
        write_walks(writer);
        Parameters {
            counts_digits: matches!(self, Radix::Count { .. }),
            sums_counts: *self == Radix::Sum,
            selects: matches!(self, Radix::Count { selects: true } | Radix::Move { selects: true }),
            sorts_places: call.sorts_places(),
            keeps_places: call.keeps_places(),
            key_bytes: key_bytes.into(),
            value_bytes: value_bytes.into(),
            own: (tile / THREADS).into(),
            granule_level: i64::from(granule.ilog2()).into(),
            carried: Quantity::baked(DIGITS * granule).div_ceil(THREADS),
            stage_size: size.into(),
            digit: Quantity::argument(digit),
            length: Quantity::argument(length),
            kept: Quantity::argument(call.count.get),
            columns: call.columns(),
            spans: Quantity::argument(spans),
            rows,
            capacity,
            row_cost: Quantity::ZERO,
            longest_short: Quantity::argument(longest_short),
            verdict_count: Quantity::argument(verdicts),
            verdicts: writer.pointer(Memory::Scratch, VERDICTS),
            searches: writer.pointer(Memory::Scratch, SEARCHES),
            counts: writer.pointer(Memory::Scratch, COUNTS),
            sums: writer.pointer(Memory::Scratch, COUNTS + TABLE_BYTES),
            minus_one: Quantity::argument(-1),
        }
        .write(writer);
        let (blocks, shared_bytes) = match self {
            Radix::Count { .. } => (spans, head_bytes + 4 * DIGITS),
            Radix::Sum => (DIGITS, head_bytes),
            Radix::Move { .. } => {
                (spans, head_bytes + COUNTER_BYTES + size * (key_bytes + value_bytes))
            }
        };
        let mut grid = Grid { shared_bytes, ..Grid::new(call, blocks, self.threads().into()) };
        (grid.geometry.run_length, grid.geometry.row_length) = (Quantity::ZERO, Quantity::ZERO);
        grid
    }
}
