//! The rules of the ragged skeleton. A call's last two loops are the places in a row, and the rows.

use super::runs::{along_first, packets_along};
use super::{Rules, Skeleton, row, stream};
use crate::formula::Axes;
use crate::math;
use crate::plan::channel::Channel;
use crate::plan::gpu::access::Lanes;
use crate::plan::gpu::bind::Grid;
use crate::plan::gpu::call::{Call, WARP, lanes_for, power_above};
use crate::plan::gpu::kernel::{Kernel, Packets, Rounds};
use crate::plan::gpu::load::NARROW_LIMIT;
use crate::plan::gpu::menu::{Class, Menu};
use crate::plan::gpu::numbers::{Divisor, Input, Walk, Writer, parameters};
use crate::plan::gpu::tables;
use crate::plan::gpu::target::TICKETS;
use crate::plan::nest::{Loop, Loops, count};
use crate::plan::quantity::Quantity;
use crate::plan::{self, Addressing, Job};

pub const THREADS: i64 = 128;
/// The packets that a thread has in flight.
const DEPTH: i64 = 8;
/// Starting a row takes about as long as this many packets.
const ROW_PACKETS: i64 = 8;
/// The registers in which the skeleton keeps its place, beyond those that others need.
const OWN_WORDS: i64 = 8;
/// What a prefetch reads, in bytes.
const LINE: i64 = 128;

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
    pub fn load_offsets(&mut self, job: &Job<'_>, ragged: plan::Ragged) {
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
        let path = rows.saturating_mul(ROW_PACKETS).saturating_add(ragged.capacity);
        if path.max(greatest - least).max(layout.tile.map_or(0, |tile| tile.len as i64))
            >= NARROW_LIMIT
        {
            self.widen();
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ragged;

parameters! {
    rows: Quantity,
    capacity: Quantity,
    /// Whether each place has results of its own; whether there are none; whether all rows have the same.
    keeps_places: bool,
    is_map: bool,
    pools: bool,
    /// Whether the count of a fold is in the places of all rows.
    counts_all: bool,
    /// The packets of results, and the packets that go into each. Both leave out the places.
    results: Quantity,
    items: Quantity,
    /// The threads that share a result of one place.
    group: Divisor,
    /// What a row adds to the path, the spans of that, and the least length of one.
    row_cost: Quantity,
    spans: Quantity,
    least_span: Quantity,
    /// The parts of a row's results, each of which a warp takes.
    tiles: Divisor,
    /// The places in a line of the source, if it is worth a prefetch.
    line_places: Quantity,
    /// The address of the totals that the pieces of rows leave for each other.
    cells: Input,
}

/// The loop along the places, and that along the rows.
pub fn loops(call: &Call) -> [&Loop; 2] {
    [2, 1].map(|from_end| &call.loops[call.loops.len() - from_end])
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

fn keeps_places(call: &Call) -> bool {
    !call.is_map && !loops(call)[0].reduced
}

fn pools(call: &Call) -> bool {
    loops(call)[1].reduced
}

fn packets(call: &Call) -> Packets {
    if call.is_map { stream::packets(call) } else { row::packets(call).0 }
}

/// `None` if the pieces of a row would have to wait for each other, so that each pass must be a launch.
pub fn classify(call: &mut Call, menu: Menu) -> Option<Class> {
    if !(call.is_map || keeps_places(call) || (call.formula.passes <= 1 && !call.writes_elements()))
    {
        return None;
    }
    let is_tidy =
        call.is_tidy(if call.is_map { stream::most_lanes(call) } else { row::most_lanes(call) });
    Some(menu.settle_with_bundle(call, Ragged, is_tidy, |call, bundle| {
        call.only_reduces && packets(call).early.is_none() && call.add_bundle(bundle, false)
    }))
}

/// The loops within one place, a packet at a time: those from result to result, and those along one.
fn dense_loops(call: &Call, packets: &Packets) -> [Loops; 2] {
    let first =
        if call.is_map { packets_along(call, packets) } else { row::first_loop(call, packets) };
    let part = |reduced| call.loops_from(&first, reduced).copied().collect();
    if call.is_map { [Loops::new(), part(false)] } else { [false, true].map(part) }
}

/// The threads of a warp that take neighbouring results, and those that share each result of one place.
fn width_and_group(call: &Call, results: Quantity, items: Quantity) -> [Quantity; 2] {
    let (first, [places, _]) = (&call.loops[0], loops(call));
    let up_to_a_warp =
        |count: Quantity| count.combine(WARP, |count, warp| power_above(count).min(warp));
    if keeps_places(call) {
        // Four threads read a pair of sectors together.
        let group = items.div_ceil(DEPTH / 2).combine(items, |deep, items| deep.max(items.min(4)));
        return [Quantity::ONE, if first.reduced { up_to_a_warp(group) } else { Quantity::ONE }];
    }
    let [step, place] = [first, places].map(|each| each.strides.get(Channel::offset(call.source)));
    let runs_along_places = place.or(0).abs() == 1 && step.or(2).abs() > 1;
    [
        if first.reduced || runs_along_places { Quantity::ONE } else { up_to_a_warp(results) },
        Quantity::ONE,
    ]
}

impl Rules for Ragged {
    fn lanes<'a>(&self, call: &'a Call) -> Lanes<'a> {
        if call.is_map { along_first(call) } else { row::lanes(call) }
    }

    fn choose(&self, call: &Call) -> Kernel {
        let (lanes, packets) = (self.lanes(call), packets(call));
        let [results, items] = dense_loops(call, &packets).map(|loops| count(&loops));
        let [_, group] = width_and_group(call, results, items);
        let unroll = lanes.in_flight(&packets, DEPTH, call.words_in_flight() - OWN_WORDS);
        let per_thread = items.div_ceil(group).baked_if(keeps_places(call));
        let unroll = lanes_for(per_thread, unroll);
        let packets =
            packets.in_rounds(unroll, per_thread.baked && items.get % (group.get * unroll) == 0);
        let mut kernel = Kernel::new(Skeleton::Ragged, &lanes, packets, THREADS);
        kernel.rounds = match Rounds::many(call, &packets, per_thread, false) {
            // Each row's partials join the totals of those before.
            Rounds::Many { per_flush: None, has_interior } if pools(call) => {
                Rounds::Many { per_flush: Some(i32::MAX.into()), has_interior }
            }
            rounds => rounds,
        };
        Kernel { is_plain: pools(call), ..kernel }
    }

    fn bind(&self, kernel: &Kernel, writer: &mut Writer<'_>) -> Grid {
        let (call, packets) = (writer.call, &kernel.packets);
        let (offsets, [places, rows]) = (call.ragged.expect("the call is ragged"), loops(call));
        let [kept, reduced] = dense_loops(call, packets);
        let (results, items, keeps_places) = (count(&kept), count(&reduced), keeps_places(call));
        write_walks(writer, rows, places);
        writer.walk(Walk::Kept, kept.into_iter().chain(keeps_places.then_some(*places)));
        writer.walk(Walk::Items, reduced.into_iter().chain((!keeps_places).then_some(*places)));

        let [width, group] = width_and_group(call, results, items);
        let tiles = if keeps_places { Quantity::ONE } else { results.div_ceil(width) };
        let place_packets =
            if keeps_places { results * items } else { width * items }.combine(1, i64::max);
        let row_cost = Quantity::baked(ROW_PACKETS).div_ceil(place_packets);
        let least_span = Quantity::baked(2 * WARP * packets.unroll as i64).div_ceil(place_packets);
        let spans = spans(call, row_cost.get, least_span.get, tiles.get);
        let splits = !call.is_map && !keeps_places;
        let shared_tasks = if splits && spans > 1 { spans * tiles.get } else { 0 };
        let place_bits = places.strides.get(Channel::offset(call.source)) * call.bits(call.source);
        let is_streamed = offsets.moves(call.source) && call.reads(call.source);
        let line_places =
            place_bits.combine(0, |bits, _| if bits > 0 { 8 * LINE / bits } else { 0 });
        Parameters {
            rows: offsets.along.extent,
            capacity: Quantity::argument(offsets.capacity),
            keeps_places,
            is_map: call.is_map,
            pools: pools(call),
            counts_all: offsets.counts_all,
            results,
            items,
            group: Divisor(group),
            row_cost,
            spans: Quantity::argument(spans),
            least_span,
            tiles: Divisor(tiles),
            line_places: if is_streamed { line_places } else { Quantity::ZERO },
            cells: writer.room(2 * shared_tasks * width.get * kernel.cell_bytes),
        }
        .write(writer);
        let blocks = math::i64::div_rounding_up(spans.saturating_mul(tiles.get), THREADS / WARP);
        let mut grid = Grid::new(call, blocks, THREADS.into());
        (grid.geometry.width, grid.geometry.members, grid.geometry.split) =
            (width, group, i64::from(splits).into());
        grid.tickets = shared_tasks + 1;
        grid
    }
}
