//! The rules of the tally skeleton, which keeps copies of small tables in shared memory.

use super::runs::{along_first, packets_along};
use super::{Rules, Skeleton, stream};
use crate::plan::gpu::bind::Grid;
use crate::plan::gpu::call::{Call, MAX_THREADS, WARP, power_below};
use crate::plan::gpu::kernel::{Kernel, Rounds};
use crate::plan::gpu::menu::{Class, Menu};
use crate::plan::gpu::numbers::{Bins, Walk, Writer, parameters};
use crate::plan::nest::count;
use crate::plan::quantity::Quantity;

/// The least elements that a block should take for each cell that it clears and empties.
const ELEMENTS_PER_CELL: i64 = 2;
/// The packets that a thread has in flight.
const DEPTH: i64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tally;

parameters! {
    items: Quantity,
}

/// Each table that has bins: their number, and the bytes of each.
fn tables(call: &Call) -> impl Iterator<Item = (usize, i64, i64)> + Clone {
    call.combined_tables().map(|port| {
        let operand = &call.operands[port];
        (port, operand.range.1 - operand.range.0 + 1, operand.kind.in_register().size() as i64)
    })
}

/// The blocks, and the copies of the tables that each has use and room for.
fn blocks_and_copies(call: &Call) -> (i64, i64) {
    let elements = count(&call.loops).get;
    let blocks = (elements / (MAX_THREADS * DEPTH * stream::most_lanes(call)))
        .clamp(1, call.target.multiprocessors);
    let add = |(cells, bytes): (i64, i64), (_, bins, size): (usize, i64, i64)| {
        (
            cells.saturating_add(bins),
            bytes.saturating_add(bins.saturating_mul(size).saturating_add(size)),
        )
    };
    let (cells, bytes) = tables(call).fold((0, 0), add);
    (
        blocks,
        (call.target.shared_bytes / bytes)
            .min(elements / blocks / ELEMENTS_PER_CELL / cells)
            .min(WARP),
    )
}

/// For a map that combines its elements into tables, if those are small.
pub fn classify(call: &mut Call, menu: Menu) -> Option<Class> {
    // A float of one byte might not come back from its register with the same bits.
    let converts = |port: usize| call.operands[port].kind.is_integer() || call.size(port) > 1;
    let suits = tables(call).count() > 0
        && call.combined_tables().all(converts)
        && blocks_and_copies(call).1 >= 1;
    let is_tidy = call.is_tidy(stream::most_lanes(call));
    suits.then(|| menu.settle(call, Tally, is_tidy))?
}

impl Rules for Tally {
    fn choose(&self, call: &Call) -> Kernel {
        let (lanes, packets) = (along_first(call), stream::packets(call));
        let most = if packets.lanes == 1 { 2 * DEPTH } else { DEPTH };
        let packets =
            packets.in_rounds(lanes.in_flight(&packets, most, call.words_in_flight()), false);
        let rounds = Rounds::Many { per_flush: None, has_interior: false };
        Kernel { rounds, ..Kernel::new(Skeleton::Tally, &lanes, packets, MAX_THREADS) }
    }

    fn bind(&self, kernel: &Kernel, writer: &mut Writer<'_>) -> Grid {
        let (call, packets) = (writer.call, &kernel.packets);
        writer.walk(Walk::Items, call.loops_from(&packets_along(call, packets), false).copied());
        Parameters { items: stream::items(call, packets) }.write(writer);
        let (blocks, copies) = blocks_and_copies(call);
        let (copies, mut region) = (power_below(copies), 0);
        for (port, count, size) in tables(call) {
            region = crate::math::i64::round_up(region, size);
            let numbers = [region, call.operands[port].range.0, count, copies];
            let [start, lowest, bins, each] =
                numbers.map(|number| writer.input(Quantity::argument(number)));
            let at = kernel
                .accesses
                .iter()
                .position(|access| access.port == port)
                .expect("a table is in use");
            writer.numbers.locations[at].bins =
                Some(Bins { region: start, lowest, count: bins, copies: each });
            region += count * copies * size;
        }
        Grid { shared_bytes: region, ..Grid::new(call, blocks, MAX_THREADS.into()) }
    }
}
