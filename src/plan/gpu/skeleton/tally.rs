//! The rules of the tally skeleton, which keeps copies of small tables in shared memory, and a cache of large ones.

use super::runs::{along_first, packets_along};
use super::{Rules, Skeleton, stream};
use crate::lean::LeanArray;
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
/// A tag holds the index of an element of its table, or says that its bin is free.
const TAG_BYTES: i64 = 4;
const MOST_TAGGED: i64 = u32::MAX as i64;
/// A cache with fewer bins would miss too many of the places that elements crowd into.
const LEAST_CACHE: i64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tally;

parameters! {
    items: Quantity,
}

/// What a block keeps of one table.
#[derive(Clone, Copy)]
struct Share {
    bins: i64,
    copies: i64,
    is_cache: bool,
}

fn blocks(call: &Call) -> i64 {
    (count(&call.loops).get / (MAX_THREADS * DEPTH * stream::most_lanes(call)))
        .clamp(1, call.target.multiprocessors)
}

fn bin_bytes(call: &Call, port: usize) -> i64 {
    call.operands[port].kind.in_register().size() as i64
}

/// `None` if shared memory would not help.
fn share(call: &Call, port: usize) -> Option<Share> {
    let ((least, greatest), size) = (call.operands[port].range, bin_bytes(call, port));
    let (span, tables) = (greatest - least + 1, call.combined_tables().count() as i64);
    let room = call.target.shared_bytes / tables - size;
    let useful = count(&call.loops).get / blocks(call) / ELEMENTS_PER_CELL / tables;
    let copies = (room / size).min(useful) / span;
    if copies >= 1 {
        return Some(Share { bins: span, copies: power_below(copies.min(WARP)), is_cache: false });
    }
    // The card takes a warp's atomics on neighbouring places together, and any others one at a time.
    let bins = (room / (size + TAG_BYTES)).min(useful / ELEMENTS_PER_CELL);
    let helps = call.is_scattered(port) && bins >= LEAST_CACHE && span <= MOST_TAGGED;
    helps.then_some(Share { bins, copies: 1, is_cache: true })
}

/// For a map that combines its elements into tables.
pub fn classify(call: &mut Call, menu: Menu) -> Option<Class> {
    // A float of one byte might not come back from its register with the same bits.
    let converts = |port: usize| call.operands[port].kind.is_integer() || call.size(port) > 1;
    let suits = call.combined_tables().count() > 0
        && call.combined_tables().all(|port| converts(port) && share(call, port).is_some());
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
        let mut end = 0;
        for port in call.combined_tables() {
            // An outline has none, and needs only arguments.
            let share = share(call, port).unwrap_or(Share { bins: 1, copies: 1, is_cache: false });
            let region = crate::math::i64::round_up(end, bin_bytes(call, port));
            end = region + share.bins * share.copies * bin_bytes(call, port);
            let tags = if share.is_cache { end } else { 0 };
            end += if share.is_cache { share.bins * TAG_BYTES } else { 0 };
            let numbers = [region, call.operands[port].range.0, share.bins, share.copies, tags];
            let [region, lowest, count, copies, tags] =
                numbers.mapped(|number| writer.input(Quantity::argument(number)));
            let at = kernel.accesses.iter().position(|access| access.port == port);
            writer.numbers.locations[at.expect("a table is in use")].bins =
                Some(Bins { region, lowest, count, copies, tags });
        }
        Grid { shared_bytes: end, ..Grid::new(call, blocks(call), MAX_THREADS.into()) }
    }
}
