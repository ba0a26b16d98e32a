//! Ragged rows, as both of their skeletons see them. A call's last two loops are the places in a row, and the rows.

use super::call::{Call, WARP};
use super::load::NARROW_LIMIT;
use super::numbers::{Walk, Writer};
use super::tables;
use super::target::TICKETS;
use crate::formula::Axes;
use crate::lean::LeanArray;
use crate::math;
use crate::plan::channel::Channel;
use crate::plan::nest::Loop;
use crate::plan::quantity::Quantity;
use crate::plan::{self, Addressing, Job};

/// The most that a row adds to the path, besides its places.
pub const MOST_ROW_COST: i64 = 16;
/// What both skeletons keep at the start of shared memory: the base of their tickets.
pub const BASE_BYTES: i64 = 16;

/// What a call knows of its ragged rows before it has read their offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Offsets {
    pub port: usize,
    /// The loop along them, whose extent is the number of rows.
    along: Loop,
    pub capacity: i64,
    /// The axis of the places in a row.
    pub places: Axes,
    /// The ports that they move, a bit each, and the one that an error names.
    moved: u64,
    pub operand: usize,
    /// Whether the count of a fold is in places, and whether in those of all rows.
    pub counts_places: bool,
    pub counts_all: bool,
}

impl Offsets {
    pub fn rows(&self) -> Quantity {
        self.along.extent
    }

    pub fn moves(&self, port: usize) -> bool {
        self.moved >> port & 1 == 1
    }

    /// With a stand-in for each of its run-time numbers.
    pub fn erased(mut self) -> Self {
        self.along.strides.change(|stride| Quantity { get: stride.or(1), ..stride });
        Offsets { along: Loop { extent: Quantity::argument(1), ..self.along }, capacity: 1, ..self }
    }
}

impl Call {
    /// Adds the offsets to a call whose other ports have been measured.
    pub fn load_offsets(&mut self, job: &Job<'_>, ragged: plan::RaggedAxes) {
        let (port, layout, rows) =
            (ragged.offsets, job.ports[ragged.offsets].layout, job.shape[ragged.axis].get);
        let stride =
            Quantity { get: layout.axes[0].stride as i64, baked: layout.axes[0].static_stride };
        let mut along = Loop { extent: Quantity::argument(rows), ..Loop::unit(false) }
            .with(Channel::offset(port), stride);
        if layout.tile.is_some() {
            along = along
                .with(Channel::tile(port), Quantity::argument(layout.axes[0].tile_stride as i64));
            self.start[Channel::tile(port)] = layout.tile_start as i64;
        }
        (self.operands[port].tile, self.operands[port].per_lane) = (layout.tile, false);
        let is_moved = |&port: &usize| job.ports[port].addressing == Addressing::Ragged;
        self.ragged = Some(Offsets {
            port,
            along,
            capacity: ragged.capacity,
            places: ragged.places(),
            moved: self.ports().filter(is_moved).fold(0, |set, port| set | 1 << port),
            operand: ragged.operand,
            counts_places: job.reduced & ragged.places() != 0,
            counts_all: job.reduced & ragged.rows() != 0,
        });
        let dense = (0..job.shape.len())
            .filter(|&axis| (job.reduced & !ragged.rows() & !ragged.places()) >> axis & 1 == 1);
        self.count = dense.fold(Quantity::ONE, |count, axis| count * job.shape[axis]);
        // One row would hide which ports the rows move, so any might.
        let last = self.loops.len() - 1;
        let each = self.loops[last].with(Channel::POSITION, 0);
        self.loops[last] = self.loosened(Loop { extent: Quantity::ONE, ..each });
        let (least, greatest) = tables::range(layout);
        let path = rows.saturating_mul(MOST_ROW_COST).saturating_add(ragged.capacity);
        if path.max(greatest - least).max(layout.tile.map_or(0, |tile| tile.len as i64))
            >= NARROW_LIMIT
        {
            self.widen();
        }
    }
}

/// Whether all rows have the same results.
pub fn pools(call: &Call) -> bool {
    loops(call)[1].reduced
}

/// The loop along the places, and that along the rows.
pub fn loops(call: &Call) -> [&Loop; 2] {
    [2, 1].mapped(|from_end| &call.loops[call.loops.len() - from_end])
}

/// The loop along the places, with only some of its channels.
fn places_in(call: &Call, channels: impl Iterator<Item = Channel>) -> Loop {
    let [places, _] = loops(call);
    let none = Loop { extent: places.extent, ..Loop::unit(false) };
    channels.fold(none, |each, channel| each.with(channel, places.strides.get(channel)))
}

/// The loop from one row's start to the next place at which a row could.
pub fn starts(call: &Call) -> Loop {
    let moved = plan::members(call.ragged.map_or(0, |offsets| offsets.moved));
    let tiles = moved.clone().filter(|&port| call.tile(port).is_some()).map(Channel::tile);
    places_in(call, moved.map(Channel::offset).chain(tiles))
}

/// Writes what each skeleton of ragged rows needs to find a place.
pub fn write_walks(writer: &mut Writer<'_>, rows: &Loop, places: &Loop) {
    let call = writer.call;
    let offsets = call.ragged.expect("the call is ragged");
    writer.digit(Walk::Offsets, None, &offsets.along);
    writer.digit(Walk::Rows, None, rows);
    writer.digit(Walk::Starts, None, &starts(call));
    writer.digit(
        Walk::Earlier,
        None,
        &places_in(call, pools(call).then_some(Channel::POSITION).into_iter()),
    );
    writer.digit(Walk::Places, None, places);
    writer.numbers.offsets = Some(offsets.erased());
}

/// The spans of the longest path that a call could have, each of which takes a warp for each tile.
pub fn spans(call: &Call, row_cost: i64, least_span: i64, tiles: i64) -> i64 {
    let offsets = call.ragged.expect("the call is ragged");
    let path = offsets.rows().get * row_cost + offsets.capacity;
    let warps = (call.capacity() / WARP).min(TICKETS - 1);
    (warps / tiles).min(math::i64::div_rounding_up(path, least_span)).max(1)
}
