//! The rules of the segments skeleton. A call's first loop runs through the places of all rows.

use super::listed::{Listed, MOST_CELL_BYTES};
use super::runs::along_first;
use super::{Rules, Skeleton};
use crate::lean::LeanArray;
use crate::math;
use crate::plan::channel::Channel;
use crate::plan::gpu::access::{Caching, Lanes, Pattern};
use crate::plan::gpu::bind::Grid;
use crate::plan::gpu::call::{Call, MAX_THREADS, WARP, power_below, widest};
use crate::plan::gpu::kernel::{Edge, Kernel, Packets};
use crate::plan::gpu::menu::{Class, Menu};
use crate::plan::gpu::numbers::{Divisor, Input, Writer, parameters};
use crate::plan::gpu::ragged::{self, BASE_BYTES};
use crate::plan::nest::Loop;
use crate::plan::quantity::Quantity;

/// The most places of a thread in one chunk. The more they are, the less the rows weigh on each.
const PLACES: i64 = 16;
/// The warps that should fit a multiprocessor.
const LEAST_WARPS: i64 = 16;
/// A row takes about as long as this many places.
const ROW_COST: i64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Segments;

parameters! {
    rows: Quantity,
    capacity: Quantity,
    /// Whether each row has results, and whether the count of a fold is in the places of all rows.
    scans: bool,
    counts_all: bool,
    /// What a row adds to the path, the spans of that, and the least length of one.
    row_cost: Quantity,
    spans: Quantity,
    least_span: Quantity,
    /// The warps of a block, whether there are enough for each row to have its own, and how many then share one.
    gang: Divisor,
    has_few_rows: Quantity,
    row_warps: Divisor,
    /// The bytes of a warp's shared memory, and of what is listed there of a row.
    board_bytes: Quantity,
    row_bytes: Quantity,
    /// The address of the totals that the pieces of rows leave for each other.
    cells: Input,
}

/// For a map or a reduction of one pass, in which a place is one element.
pub fn classify(call: &mut Call, menu: Menu) -> Option<Class> {
    let [only] = call.dense_loops() else { return None };
    let reduces = call.only_reduces && ragged::loops(call)[0].reduced;
    if only.extent != Quantity::ONE
        || !(call.is_map || reduces)
        || call.cell_bytes(1) > MOST_CELL_BYTES
    {
        return None;
    }
    let offsets = call.ragged?;
    let all = Loop {
        extent: Quantity::argument(offsets.capacity),
        reduced: reduces,
        ..ragged::starts(call)
    };
    let only = std::mem::replace(&mut call.loops[0], all);
    let is_tidy = call.ports().all(|port| call.is_tidy_in(port, 1, PLACES));
    let class = menu.settle(call, Segments, is_tidy);
    if class.is_none() {
        call.loops[0] = only;
    }
    class
}

/// A fold scans a thread's places as one packet. A map takes them as several, which fill whole sectors.
fn packets(call: &Call, listed: &Listed) -> Packets {
    let offsets = call.ragged.expect("the call is ragged");
    let inputs = call
        .ports()
        .filter(|&port| call.reads(port) && (offsets.moves(port) || call.is_table(port)));
    let bits: i64 = inputs.map(|port| call.bits(port)).sum();
    let is_narrow = if call.is_map { (1..=8).contains(&bits) } else { bits <= 32 };
    let is_light = is_narrow && call.formula.tables == 0 && call.cell_bytes(1) <= 8;
    let places = widest(if is_light { PLACES } else { PLACES / 2 }, |places| {
        BASE_BYTES + LEAST_WARPS * board_bytes(call, listed, places) <= call.target.shared_bytes
    });
    let moved = call.ports().filter(|&port| offsets.moves(port)).map(|port| call.per_packet(port));
    let lanes = if call.is_map { moved.fold(places, i64::min) } else { places };
    Packets { edge: Edge::Along, ..Packets::of(lanes).in_rounds(places / lanes, false) }
}

/// A warp's shared memory: its heads, its threads' totals, and a cell for each of their places.
fn board_bytes(call: &Call, listed: &Listed, places: i64) -> i64 {
    let (totals, running) = (call.cell_bytes(1), if call.is_map { 0 } else { call.cell_bytes(1) });
    4 * WARP + (WARP + 4) * totals + WARP * places * running.max(listed.bytes)
}

impl Rules for Segments {
    fn lanes<'a>(&self, call: &'a Call) -> Lanes<'a> {
        Lanes { others: &[], ..along_first(call) }
    }

    fn choose(&self, call: &Call) -> Kernel {
        let listed = Listed::of(call);
        let packets = packets(call, &listed);
        let warps = (call.target.shared_bytes - BASE_BYTES)
            / board_bytes(call, &listed, (packets.lanes * packets.unroll) as i64);
        // The warps of a multiprocessor take neighbouring spans, so that its cache serves their gathers together.
        let threads = (WARP * power_below(warps)).min(MAX_THREADS);
        let mut kernel = Kernel::new(Skeleton::Segments, &self.lanes(call), packets, threads);
        let offsets = call.ragged.expect("the call is ragged");
        for access in kernel.accesses.iter_mut().filter(|access| offsets.moves(access.port)) {
            access.caching = if call.is_map { Caching::Usual } else { Caching::Passing };
            // A span may end within a byte.
            if call.writes(access.port) && access.kind.bits() < 8 {
                (access.pattern, access.aligned) = (Pattern::Walked, 1);
            }
        }
        Kernel { is_plain: true, listed, ..kernel }
    }

    fn bind(&self, kernel: &Kernel, writer: &mut Writer<'_>) -> Grid {
        let (call, packets, warps) = (writer.call, &kernel.packets, kernel.max_threads / WARP);
        let offsets = call.ragged.expect("the call is ragged");
        // A ragged port's offset comes from its place among all, and needs no row.
        let [places, rows] = ragged::loops(call).mapped(|each| {
            let moved = call.ports().filter(|&port| offsets.moves(port));
            let tiles = moved.clone().filter(|&port| call.tile(port).is_some());
            let channels = moved.map(Channel::offset).chain(tiles.map(Channel::tile));
            channels.fold(*each, |each, channel| each.with(channel, Quantity::ZERO))
        });
        ragged::write_walks(writer, &rows, &places);

        let chunk = WARP * (packets.lanes * packets.unroll) as i64;
        let blocks = math::i64::div_rounding_up(ragged::spans(call, ROW_COST, chunk, 1), warps);
        let shared_gangs = if !call.is_map && blocks > 1 { blocks } else { 0 };
        let scans = !call.is_map && !rows.reduced;
        let row_warps = warps / math::i64::div_rounding_up(offsets.rows().get, blocks).max(1);
        let board_bytes = board_bytes(call, &kernel.listed, chunk / WARP);
        Parameters {
            rows: offsets.rows(),
            capacity: Quantity::argument(offsets.capacity),
            scans,
            counts_all: offsets.counts_all,
            row_cost: ROW_COST.into(),
            spans: Quantity::argument(blocks * warps),
            least_span: chunk.into(),
            gang: Divisor(warps.into()),
            has_few_rows: if scans { Quantity::argument(row_warps.min(1)) } else { Quantity::ZERO },
            row_warps: Divisor(Quantity::argument(row_warps.max(1))),
            board_bytes: board_bytes.into(),
            row_bytes: kernel.listed.bytes.into(),
            cells: writer.room(2 * shared_gangs * kernel.cell_bytes),
        }
        .write(writer);
        let mut grid = Grid::new(call, blocks, kernel.max_threads.into());
        (grid.geometry.split, grid.tickets) = (i64::from(!call.is_map).into(), shared_gangs);
        Grid { shared_bytes: BASE_BYTES + warps * board_bytes, ..grid }
    }
}
