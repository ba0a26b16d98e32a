//! The rules of the network skeleton, which sorts a tile of items in shared memory.

use super::{Rules, Skeleton};
use crate::math;
use crate::plan::gpu::bind::Grid;
use crate::plan::gpu::call::{Call, power_above};
use crate::plan::gpu::kernel::{Kernel, Packets};
use crate::plan::gpu::numbers::{Divisor, Input, Writer, parameters};
use crate::plan::gpu::sort::item::Item;
use crate::plan::gpu::sort::write_walks;
use crate::plan::gpu::target::Target;
use crate::plan::quantity::Quantity;

pub const THREADS: i64 = 256;
/// With more on a multiprocessor, a thread would lack registers for its items and their addresses.
const RESIDENT_THREADS: i64 = 3 * THREADS;
/// The most keys of a long line that it selects: half of the smallest tile.
pub const MOST_SELECTED: i64 = 1024;
/// The longest ragged row that one block selects from. An item has bits for its places.
pub const LONGEST_SELECTED_ROW: i64 = 1 << 17;
/// The most blocks that sort ragged rows, each of which leaves a word in the scratch.
pub const MOST_VERDICTS: i64 = 1024;
/// A span of long ragged rows takes no time here, so each block has several, which lie far apart.
const SPANS_PER_BLOCK: i64 = 4;
/// The keys that a block loads at a time as it selects.
const ROUND: i64 = 16 * THREADS;
/// A block that selects from a piece of a line takes this many keys for each that it keeps, at least.
const LEAST_THINNING: i64 = 16;

/// What a block fills its tile with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Network {
    /// Short lines. Neighbouring threads take neighbouring places, or else go across the lines.
    Lines { reads_across: bool, writes_across: bool },
    /// Short ragged rows. If it `selects`, it also takes longer ones, each as a selection does.
    Rows { selects: bool },
    /// The keys of a piece of a long line that could be among its first.
    Selection,
}

impl Network {
    pub const ALONG: Network = Network::Lines { reads_across: false, writes_across: false };
}

parameters! {
    sorts_places: bool,
    keeps_places: bool,
    selects: bool,
    reads_across: bool,
    writes_across: bool,
    item_bytes: Quantity,
    /// The logarithms of the items of a thread, and of the powers of two that hold a line and what is kept of it.
    own_level: Quantity,
    line_level: Quantity,
    kept_level: Quantity,
    length: Quantity,
    kept: Quantity,
    columns: Quantity,
    /// The parts of a long line, or the spans of ragged rows.
    pieces: Divisor,
    /// The most keys that a block selects from.
    piece_length: Quantity,
    rows: Quantity,
    capacity: Quantity,
    row_cost: Quantity,
    /// The address of the items that pieces leave for each other, or of the verdicts on ragged rows.
    cells: Input,
}

fn resident_blocks(target: Target) -> i64 {
    target.multiprocessors * RESIDENT_THREADS / THREADS
}

/// The spans of a path of ragged rows, and the blocks that take those of every column.
pub fn tasks(target: Target, tile: i64, path: i64, columns: i64) -> [i64; 2] {
    let most = resident_blocks(target).min(MOST_VERDICTS);
    let spans = (SPANS_PER_BLOCK * most / columns).min(path / tile).max(1);
    [spans, most.min(spans * columns)]
}

impl Network {
    fn item(self, call: &Call) -> Item {
        Item::new(self, &call.sort(), |port| call.operands[port].kind, call.wide)
    }
}

impl Rules for Network {
    fn choose(&self, call: &Call) -> Kernel {
        let kernel = Kernel::new(Skeleton::Network, &self.lanes(call), Packets::of(1), THREADS);
        Kernel { resident_threads: RESIDENT_THREADS, ..kernel }
    }

    fn bind(&self, _: &Kernel, writer: &mut Writer<'_>) -> Grid {
        let (call, item) = (writer.call, self.item(writer.call));
        let (length, kept, columns) = (call.loops[0].extent, call.count, call.most_columns());
        let [rows, capacity] = call.rows_and_capacity();
        let level =
            |count: Quantity| count.combine(0, |count, _| power_above(count).ilog2().into());
        let run = power_above(kept.get).max(item.own());
        let (pieces, blocks, room, own_bytes) = match self {
            Network::Lines { .. } => {
                let lines = (item.tile() / power_above(length.get)).max(1);
                (1, math::i64::div_rounding_up(columns, lines), 0, 0)
            }
            Network::Rows { .. } => {
                let [spans, blocks] =
                    tasks(call.target, item.tile(), rows.get + capacity.get, columns);
                (spans, blocks, 4 * blocks, 2 * item.tile())
            }
            Network::Selection => {
                let least = (2 * ROUND).max(LEAST_THINNING * run);
                let pieces =
                    (resident_blocks(call.target) / columns).min(length.get / least).max(1);
                let shared = if pieces > 1 { pieces * columns } else { 0 };
                (pieces, pieces * columns, shared * run * item.bytes(), 4)
            }
        };
        let (is_lines, is_selection) =
            (matches!(self, Network::Lines { .. }), *self == Network::Selection);
        let only = |applies: bool, number: Quantity| if applies { number } else { Quantity::ZERO };
        let piece_length = match self {
            Network::Rows { .. } => LONGEST_SELECTED_ROW,
            _ => math::i64::round_up(length.div_ceil(pieces).get, THREADS),
        };
        write_walks(writer);
        writer.numbers.item = Some(item);
        Parameters {
            sorts_places: call.sorts_places(),
            keeps_places: call.keeps_places(),
            selects: is_selection || *self == Network::Rows { selects: true },
            reads_across: matches!(self, Network::Lines { reads_across: true, .. }),
            writes_across: matches!(self, Network::Lines { writes_across: true, .. }),
            item_bytes: item.bytes().into(),
            own_level: level(item.own().into()),
            line_level: only(is_lines, level(length)),
            kept_level: level(kept),
            length: length.baked_if(is_lines),
            kept,
            columns: call.columns(),
            pieces: Divisor(Quantity::argument(pieces)),
            piece_length: Quantity::argument(piece_length),
            rows,
            capacity,
            row_cost: Quantity::ONE,
            cells: writer.room(room),
        }
        .write(writer);
        let shared_bytes = (item.tile() + THREADS) * item.bytes() + own_bytes;
        let tickets = if is_selection && pieces > 1 { blocks } else { 0 };
        let mut grid = Grid { shared_bytes, tickets, ..Grid::new(call, blocks, THREADS.into()) };
        (grid.geometry.run_length, grid.geometry.row_length) = (Quantity::ZERO, Quantity::ZERO);
        grid
    }
}
