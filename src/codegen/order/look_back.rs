//! How a tile learns the totals of those before it.
//!
//! The tiles of a strip are the leaves of a fixed tree, and the last tile under each node leaves that node's total. A
//! tile needs only the earlier siblings of its ancestors. So timing changes no bit, and no wait is for a long chain.

use super::Seat;
use super::cells::{self, Row};
use super::scan::Waiting;
use crate::codegen::code::Width::{B32, B64, Pred};
use crate::codegen::code::{Code, Reg, compute, emit};
use crate::codegen::words::At;
use crate::codegen::{index, marked};
use crate::lean::{Lean, LeanArray};
use crate::plan::gpu::call::WARP;
use crate::plan::gpu::numbers::{Input, Tree};
use crate::plan::gpu::skeleton::chain::MARKED;

/// The most words that a thread waits for together.
const BATCH: i64 = 8;

/// One scan's part of the tree, for one strip.
struct Nodes {
    start: Reg,
    /// Twice the tiles. Each level has half the room of the one below.
    room: Reg,
    /// The bytes of a node, with its marks and without.
    marked: Reg,
    pitch: Reg,
}

impl Nodes {
    fn address(&self, code: &mut Code, level: Reg, node: Reg) -> Reg {
        let left = compute!(code, B32, "shr.u32"; "{}, {level}", self.room);
        let first = compute!(code, B32, "sub.u32"; "{}, {left}", self.room);
        let cell = compute!(code, B32, "add.u32"; "{first}, {node}");
        compute!(code, B64, "mad.wide.u32"; "{cell}, {}, {}", self.marked, self.start)
    }
}

impl Seat<'_> {
    /// Leaves the tile's `total` for a scan of some number, and puts those of the earlier tiles in front of what waits.
    pub(super) fn look_back(
        &self,
        code: &mut Code,
        (tree, scan): (Tree, usize),
        waiting: &Waiting<'_>,
        total: &Row,
    ) {
        let (nodes, cell) = (self.nodes(code, tree, scan), self.kernel.scan_cell_bytes);
        let [levels, fan_bits] =
            [tree.levels, tree.fan_bits].mapped(|own| index::load(code, B32, own));
        let (leaves, leads) = (code.constant(B32, 0), self.leads(code));
        let leaf = nodes.address(code, leaves, self.block);
        code.when(leads, |code| self.leave(code, leaf, total));

        // A board has the siblings of one level, and then the carry of the earlier ones.
        let (boards, column) = (self.at(code, tree.boards), self.column(code));
        let siblings = compute!(code, B32, "shl.b32"; "{}, {fan_bits}", nodes.pitch);
        let board_bytes = compute!(code, B32, "mad.lo.u32"; "{}, 2, {siblings}", nodes.pitch);
        let board = |code: &mut Code, level: Reg| {
            let board = compute!(code, B32, "mad.lo.u32"; "{level}, {board_bytes}, {boards}");
            let carries = compute!(code, B32, "add.u32"; "{board}, {siblings}");
            [board, compute!(code, B32, "mad.lo.u32"; "{column}, {}, {carries}", 2 * cell)]
        };
        // Each level has a warp of its own, so that leaving a node never waits for a higher level.
        let warps = self.kernel.max_threads / WARP;
        code.repeat((self.warp, levels), ("add.u32", warps), |code, level| {
            let board = board(code, level);
            self.take_level(code, &nodes, [level, fan_bits], board, waiting, total);
        });
        emit!(code, "bar.sync 0");
        code.repeat((0, levels), ("add.u32", 1), |code, level| {
            let ([_, address], like) = (board(code, level), waiting.chains.empty_carry(code));
            let carry = cells::load(code, At::new("shared", address), &like);
            waiting.follow(code, &carry);
        });
    }

    fn nodes(&self, code: &mut Code, tree: Tree, scan: usize) -> Nodes {
        let (width, tiles) = (self.width(code), index::load(code, B32, tree.tiles));
        let pitch = compute!(code, B32, "mul.lo.u32"; "{width}, {}", self.kernel.scan_cell_bytes);
        let marked = compute!(code, B32, "mul.lo.u32"; "{pitch}, {MARKED}");
        let room = compute!(code, B32, "mul.lo.u32"; "{tiles}, 2");
        let [base, offset, strips] =
            [tree.room, tree.cells, tree.strips].mapped(|own| index::load(code, B64, own));
        let strip = index::resize(code, self.row, B64);
        let strip = compute!(code, B64, "mad.lo.u64"; "{strips}, {scan}, {strip}");
        let strip_bytes = compute!(code, B64, "mul.wide.u32"; "{room}, {marked}");
        let first = compute!(code, B64, "add.u64"; "{base}, {offset}");
        let start = compute!(code, B64, "mad.lo.u64"; "{strip}, {strip_bytes}, {first}");
        Nodes { start, room, marked, pitch }
    }

    /// Writes the thread's part of a node.
    fn leave(&self, code: &mut Code, node: Reg, total: &Row) {
        let (column, cell) = (self.column(code), self.kernel.scan_cell_bytes);
        let own = compute!(code, B64, "mad.wide.u32"; "{column}, {}, {node}", MARKED * cell);
        let words = cells::words(code, total);
        marked::leave(code, own, words.into_iter().cycle().take(cell as usize / 4));
    }

    /// Leaves the carry of one level's earlier siblings on its board, and their parent in the tree if this tile ends it.
    fn take_level(
        &self,
        code: &mut Code,
        nodes: &Nodes,
        [level, fan_bits]: [Reg; 2],
        [board, carry_address]: [Reg; 2],
        waiting: &Waiting<'_>,
        like: &Row,
    ) {
        let (chains, tile, cell) = (waiting.chains, self.block, self.kernel.scan_cell_bytes);
        let shift = compute!(code, B32, "mul.lo.u32"; "{level}, {fan_bits}");
        let node = compute!(code, B32, "shr.u32"; "{tile}, {shift}");
        let parent = compute!(code, B32, "shr.u32"; "{node}, {fan_bits}");
        let first = compute!(code, B32, "shl.b32"; "{parent}, {fan_bits}");
        let earlier = compute!(code, B32, "sub.u32"; "{node}, {first}");
        let next = compute!(code, B32, "add.u32"; "{tile}, 1");
        let next = compute!(code, B32, "shr.u32"; "{next}, {shift}");
        let next = compute!(code, B32, "shr.u32"; "{next}, {fan_bits}");
        let wanted = compute!(code, B32, "sub.u32"; "{next}, {parent}");
        let ends_parent = compute!(code, Pred, "setp.ne.u32"; "{wanted}, 0");
        let wanted = compute!(code, B32, "add.u32"; "{wanted}, {earlier}");
        let bytes = compute!(code, B32, "mul.lo.u32"; "{wanted}, {}", nodes.pitch);
        let siblings = nodes.address(code, level, first);
        self.fetch(code, siblings, board, bytes);

        let is_first = compute!(code, Pred, "setp.eq.u32"; "{}, 0", self.rank);
        code.when(is_first, |code| {
            let (column, carry) = (self.column(code), chains.empty_carry(code));
            let own = compute!(code, B32, "mad.lo.u32"; "{column}, {cell}, {board}");
            let add = |code: &mut Code, sibling: Reg| {
                let address =
                    compute!(code, B32, "mad.lo.u32"; "{sibling}, {}, {own}", nodes.pitch);
                let total = cells::load(code, At::new("shared", address), like);
                chains.extend(code, &carry, &total);
            };
            // Four at a time, so that their loads overlap.
            let fours = compute!(code, B32, "and.b32"; "{earlier}, -4");
            code.repeat((0, fours), ("add.u32", 4), |code, first| {
                for step in 0..4 {
                    let sibling = compute!(code, B32, "add.u32"; "{first}, {step}");
                    add(code, sibling);
                }
            });
            code.repeat((fours, earlier), ("add.u32", 1), add);
            cells::store(code, At::new("shared", carry_address), None, &carry);
            code.when(ends_parent, |code| {
                add(code, earlier);
                let above = compute!(code, B32, "add.u32"; "{level}, 1");
                let parent = nodes.address(code, above, parent);
                self.leave(code, parent, &chains.total(&carry));
            });
        });
        emit!(code, "bar.warp.sync -1");
    }

    /// The warp waits for some bytes of the tree, their marks aside, and copies them to a board.
    fn fetch(&self, code: &mut Code, from: Reg, board: Reg, bytes: Reg) {
        let batch = match self.kernel.numbers.geometry.width {
            Input::Baked(width) => (width * self.kernel.scan_cell_bytes / 4).min(BATCH),
            _ => BATCH,
        };
        let thread = code.copy(B32, "%tid.x");
        let lane = compute!(code, B32, "and.b32"; "{thread}, {}", WARP - 1);
        let first = compute!(code, B32, "mul.lo.u32"; "{lane}, 4");
        code.repeat((first, bytes), ("add.u32", 4 * WARP * batch), |code, done| {
            let source = compute!(code, B64, "mad.wide.u32"; "{done}, {MARKED}, {from}");
            let left = compute!(code, B32, "sub.u32"; "{bytes}, {done}");
            let place =
                |at| (compute!(code, Pred, "setp.gt.u32"; "{left}, {at}"), source, MARKED * at);
            let places = (0..batch).map(|index| 4 * WARP * index).map(place).listed();
            let target = At::new("shared", compute!(code, B32, "add.u32"; "{board}, {done}"));
            for (word, (exists, _, at)) in
                marked::wait_for(code, &places).into_iter().paired(places)
            {
                target.plus((at / MARKED) as usize).store(code, Some(exists), 4, &[word]);
            }
        });
        emit!(code, "bar.warp.sync -1");
    }
}
