//! Tables, as the planner sees them: each has a made-up layout, with strides that tell how its offsets move.
//!
//! No address comes from those strides. They only lead the rules that order loops, size packets and form bundles.

use arrayvec::ArrayVec;

use super::call::{Call, MAX_LANES, PACKET, Tier, widest};
use super::kernel::{Edge, Packets, Quick};
use super::skeleton::runs::LONG_RUN_PACKETS;
use crate::formula::{Axes, Combine, Fold, Formula, Id, Node};
use crate::layout::description::{Axis, Description};
use crate::lean::Lean;
use crate::plan::channel::SEPARATE_PORTS;
use crate::plan::{Job, MAX_PORTS, Port, members};

/// The stride of an axis along which an offset depends on data.
const FAR: isize = 1 << 20;
/// That of an axis along which it is computed from positions alone, but does not gain the same at each step.
const NEAR: isize = 2;

/// The offsets at which a formula reads or writes a table.
pub fn offsets(formula: &Formula, port: usize) -> impl Iterator<Item = Id> + Clone {
    formula.live().filter_map(move |(_, term)| match term.node {
        Node::Gather(own, [offset, _]) if usize::from(own) == port => Some(offset),
        Node::Scatter(own, [offset, ..]) if usize::from(own.port) == port => Some(offset),
        _ => None,
    })
}

/// Lends `run` the job with made-up layouts for its tables. `slopes` is room to work in.
pub fn with_strides<T>(
    job: &Job<'_>,
    slopes: &mut Vec<Option<i64>>,
    run: impl FnOnce(&Job<'_>) -> T,
) -> T {
    if job.formula.tables == 0 {
        return run(job);
    }
    let tables = members(job.formula.tables);
    let layouts: ArrayVec<_, SEPARATE_PORTS> =
        tables.clone().map(|port| made_up(job, port, slopes)).arrayed();
    let mut ports: ArrayVec<_, MAX_PORTS> = job.ports.iter().copied().arrayed();
    for (port, (layout, varies)) in tables.paired(&layouts) {
        let per_element = varies & job.reduced != 0;
        ports[port] = Port { layout, axes: *varies, varies: *varies, per_element, ..ports[port] };
    }
    run(&Job { ports: &ports, ..*job })
}

/// A table's layout, and the axes of the whole shape that it has.
fn made_up(job: &Job<'_>, port: usize, slopes: &mut Vec<Option<i64>>) -> (Description, Axes) {
    let (formula, offsets) = (job.formula, offsets(job.formula, port));
    let varies = offsets.clone().fold(0, |axes, offset| axes | formula[offset].axes);
    let mut layout = Description { rank: varies.count_ones() as usize, ..Description::SCALAR };
    let (mut far, mut is_far_static) = (FAR, true);
    let axes = (0..job.shape.len()).filter(|axis| varies >> axis & 1 == 1);
    for (own, axis) in (0..layout.rank).rev().paired(axes.rev()) {
        // With a step of 0 for its positions, a term has a slope only if no data move it.
        let mut slope = |step: i64| {
            let of_leaf = |leaf| match leaf {
                Node::Position(own) => Some(if usize::from(own) == axis { step } else { 0 }),
                Node::Load(own) => {
                    (job.ports[usize::from(own)].varies >> axis & 1 == 0).then_some(0)
                }
                Node::Fold(..) | Node::Select(_) | Node::Scan(..) => {
                    let varies = leaf.operands().iter().fold(0, |set, &x| set | formula[x].axes);
                    let varies = if leaf.takes_a_pass() {
                        varies & !job.reduced
                    } else {
                        varies | job.reduced
                    };
                    (varies >> axis & 1 == 0).then_some(0)
                }
                _ => Some(0),
            };
            formula.slopes(of_leaf, slopes);
            offsets.clone().try_fold(0, |steepest, offset| {
                let slope = slopes[usize::from(offset.0)]?;
                Some(steepest.max(if slope < 0 {
                    NEAR.max(-slope as isize)
                } else {
                    slope as isize
                }))
            })
        };
        let extent = job.shape[axis];
        let (stride, static_stride) = match slope(1) {
            Some(stride) => (stride, true),
            None if own + 1 == layout.rank && slope(0).is_some() => (NEAR, true),
            None => {
                let own = (far, is_far_static);
                (far, is_far_static) =
                    (far.saturating_mul(extent.get as isize), is_far_static && extent.baked);
                own
            }
        };
        let (extent, static_extent) = (extent.get as usize, extent.baked);
        layout.axes[own] = Axis { extent, stride, tile_stride: 0, static_extent, static_stride };
    }
    (layout, varies)
}

/// The least and the greatest offset of a layout, from its own.
pub fn range(layout: &Description) -> (i64, i64) {
    let (lowest, span) = layout.tile.map_or((0, 1), |tile| (tile.lowest as i64, tile.span as i64));
    let reaches =
        layout.axes().iter().map(|axis| axis.extent.saturating_sub(1) as i64 * axis.stride as i64);
    reaches.fold((lowest, span - 1), |(least, greatest), reach| {
        (least + reach.min(0), greatest + reach.max(0))
    })
}

impl Call {
    pub fn is_table(&self, port: usize) -> bool {
        self.formula.tables >> port & 1 == 1
    }

    /// The tables that are written by atomics.
    pub fn combined_tables(&self) -> impl Iterator<Item = usize> + Clone {
        members(self.formula.tables)
            .filter(|&port| self.formula.combine(port).is_some_and(|how| how != Combine::Put))
    }

    /// Whether a reduction's rounds are likely to be whole, with only aligned gathers. Those that are not are then taken
    /// in halves, so no fold may be one whose bits depend on its batches.
    pub fn quick_rounds(&self, packets: &Packets) -> Quick {
        let batches = |(_, fold, _)| matches!(fold, Fold::ExpSum | Fold::Deviation);
        // Short ragged rows have few whole rounds, but a bundle's few warps cannot hide a branch for each gather.
        let pays = self.is_bundled() || self.ragged.is_none() && !self.is_brief_gather();
        let suits = self.only_reduces
            && self.is_table(self.source)
            && self.loops[0].moves(self.source).0 == 1
            && packets.lanes > 1
            && packets.edge == Edge::None
            && !self.formula.folds().any(batches);
        if suits && pays { Quick::Alone } else { Quick::Never }
    }

    /// Whether the lanes of a packet may be anywhere in a table.
    pub fn is_scattered(&self, port: usize) -> bool {
        self.is_table(port)
            && (self.tier == Tier::General || self.loops[0].moves(port).0 >= FAR as i64)
    }

    /// The most lanes for static rows whose place the data give. Narrow packets that are whole and aligned are faster
    /// than wide ones that are neither: in short rows, and where one pass would have to cut narrow elements from words.
    pub fn whole_lanes(&self, port: usize) -> i64 {
        let extent = self.loops[0].extent.or(0);
        let lanes = widest(MAX_LANES, |lanes| extent % lanes == 0);
        let is_short = extent < LONG_RUN_PACKETS * self.per_packet(port);
        let least_bytes = match (self.size(port) < 4, self.only_reduces, self.is_map) {
            _ if is_short => 2,
            (true, true, _) => 4,
            (true, _, true) => 8,
            _ => PACKET,
        };
        if lanes * self.bits(port) >= 8 * least_bytes { lanes } else { MAX_LANES }
    }

    /// The most lanes at which neighbouring threads still share a table's sectors, where it has no packets.
    pub fn table_lanes(&self, port: usize) -> i64 {
        let is_atomic = self.formula.combine(port).is_some_and(|how| how != Combine::Put);
        match self.loops[0].moves(port).0 as isize {
            _ if self.tier == Tier::General => MAX_LANES,
            1 if is_atomic => 1,
            1 => self.whole_lanes(port),
            NEAR..FAR => (self.per_packet(port) / 2).max(1),
            _ => MAX_LANES,
        }
    }
}
