//! The rules of the teams skeleton, in which a few threads of a warp, or all, take each ragged row.

use super::runs::{along_first, packets_along};
use super::{Rules, Skeleton, row, stream};
use crate::lean::{Lean, LeanArray};
use crate::math;
use crate::plan::channel::Channel;
use crate::plan::gpu::access::Lanes;
use crate::plan::gpu::bind::Grid;
use crate::plan::gpu::budget::{HEAVY_WORK, STAGE_BYTES, TOTAL_WORDS};
use crate::plan::gpu::call::{
    Call, LINE, Tier, WARP, axes, lanes_for, power_above, power_below, widest,
};
use crate::plan::gpu::kernel::{Kernel, Packets, Quick, Rounds};
use crate::plan::gpu::menu::{Class, Menu};
use crate::plan::gpu::numbers::{Divisor, Input, Walk, Writer, parameters};
use crate::plan::gpu::ragged::{BASE_BYTES, MOST_ROW_COST, loops, pools, spans, write_walks};
use crate::plan::nest::{Loop, Loops, count};
use crate::plan::quantity::Quantity;

/// The warps of a block: as a rule, and where they merge the pieces of rows.
const WARPS: i64 = 4;
const GANG: i64 = 8;
/// The packets that a thread has in flight.
const DEPTH: i64 = 8;
/// The rounds of the shortest span: as a rule, and at most.
const SPAN_ROUNDS: [i64; 2] = [2, 8];
/// Half the pieces that a thread merges in one level, since some rows are longer than the mean.
const LEVEL_PIECES: i64 = 4;
/// To start a row takes about as long as this many packets.
const ROW_PACKETS: i64 = 8;
/// The registers in which the skeleton keeps its place, beyond those that others need.
const OWN_WORDS: i64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Teams;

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
    /// The places that a thread takes together.
    bundled_places: Divisor,
    /// The threads that share a result of one place.
    group: Divisor,
    /// What a row adds to the path, the spans of that, and the least length of one.
    row_cost: Quantity,
    spans: Quantity,
    least_span: Quantity,
    /// A span is a multiple of this many places.
    span_step: Quantity,
    /// The warps of a block that have neighbouring spans of one tile.
    gang: Divisor,
    /// The parts of a row's results, each of which a warp takes.
    tiles: Divisor,
    /// The places in a line of the source, if it is worth a prefetch.
    line_places: Quantity,
    /// The address of the totals that the pieces of rows leave for each other.
    cells: Input,
    /// The bytes from there to those that they leave for scans.
    scan_cells: Quantity,
    /// The scans whose totals earlier launches have left, and whether this launch only leaves those of the next.
    scans_ready: Quantity,
    prepares: Quantity,
}

fn keeps_places(call: &Call) -> bool {
    !call.is_map && !loops(call)[0].reduced
}

/// Whether the pieces of a row have totals to merge.
fn splits(call: &Call) -> bool {
    !call.is_map && !keeps_places(call)
}

fn packets(call: &Call) -> Packets {
    if call.is_map { stream::packets(call) } else { row::packets(call).0 }
}

/// `None` if the pieces of a row would have to wait for each other, so that each pass must be a launch.
pub fn classify(call: &mut Call, menu: Menu) -> Option<Class> {
    let is_one_pass = call.scans_once() || call.formula.passes <= 1 && !call.writes_elements();
    if call.formula.has_selections || !(call.is_map || keeps_places(call) || is_one_pass) {
        return None;
    }
    let is_tidy =
        call.is_tidy(if call.is_map { stream::most_lanes(call) } else { row::most_lanes(call) });
    Some(menu.settle_with_bundle(call, Teams, is_tidy, |call, bundle| {
        call.only_reduces
            && packets(call).early.is_none()
            && call.add_bundle(bundle, keeps_places(call) && call.loops[0].reduced)
    }))
}

/// The loops within one place, a packet at a time: those from result to result, and those along one.
fn dense_loops(call: &Call, packets: &Packets) -> [Loops; 2] {
    let first =
        if call.is_map { packets_along(call, packets) } else { row::first_loop(call, packets) };
    let part = |reduced| call.loops_from(&first, reduced).copied().arrayed();
    if call.is_map { [Loops::new(), part(false)] } else { [false, true].map(part) }
}

/// The threads of a warp that take neighbouring results, and those that share each result of one place.
fn width_and_group(
    call: &Call,
    packets: &Packets,
    results: Quantity,
    items: Quantity,
) -> [Quantity; 2] {
    let (first, [places, _]) = (&call.loops[0], loops(call));
    let up_to_a_warp =
        |count: Quantity| count.combine(WARP, |count, warp| power_above(count).min(warp));
    if keeps_places(call) {
        // Four threads read a pair of sectors together.
        let depth = if call.is_bundled() { DEPTH / 4 } else { DEPTH / 2 };
        let group = items.div_ceil(depth).combine(items, |deep, items| deep.max(items.min(4)));
        return [Quantity::ONE, if first.reduced { up_to_a_warp(group) } else { Quantity::ONE }];
    }
    let [step, place] =
        [first, places].mapped(|each| each.strides.get(Channel::offset(call.source)));
    let runs_along_places = place.or(0).abs() == 1 && step.or(2).abs() > 1;
    // Each warp of a gang has a cell of shared memory for each of them.
    let room = power_below(STAGE_BYTES / GANG / call.cell_bytes(packets.results()));
    let width = up_to_a_warp(results).combine(room, i64::min);
    [if first.reduced || runs_along_places { Quantity::ONE } else { width }, Quantity::ONE]
}

/// The packets of a round, if the threads across a place have so much in common that they should relay it.
fn relayed_packets(call: &Call, packets: &Packets) -> Option<i64> {
    let (formula, run) = (&call.formula, row::first_loop(call, packets));
    let suits = call.quick_rounds(packets) == Quick::Alone
        && call.is_bundled()
        && !keeps_places(call)
        && !run.reduced
        && call.tier != Tier::General
        && formula.folds().all(|(.., x)| formula[x].axes & axes::RUN != 0);
    let own_work = call.work_of(|varies| varies & axes::REDUCED != 0 && varies & axes::RUN != 0);
    let (words, _) = row::lanes(call).loads(packets);
    let by_words = (call.words_in_flight() - OWN_WORDS) / words.max(1);
    let most = DEPTH.min(by_words).min(call.round_work() / own_work.max(1));
    let unroll = widest(most, |unroll| run.extent.or(1) % unroll == 0);
    (suits && unroll >= DEPTH / 2 && call.unrolled_work() - own_work >= HEAVY_WORK)
        .then_some(unroll)
}

impl Rules for Teams {
    fn lanes<'a>(&self, call: &'a Call) -> Lanes<'a> {
        if call.is_map { along_first(call) } else { row::lanes(call) }
    }

    /// A piece of a row needs each scan's totals of the pieces before it, and those may need an earlier scan.
    fn preparations(&self, call: &Call) -> i64 {
        if keeps_places(call) { 0 } else { call.formula.scans().count() as i64 }
    }

    fn choose(&self, call: &Call) -> Kernel {
        let (lanes, packets) = (self.lanes(call), packets(call));
        let [results, items] = dense_loops(call, &packets).map(|loops| count(&loops));
        let [width, group] = width_and_group(call, &packets, results, items);
        let most = lanes.scanned_in_flight(&packets).min(if call.is_bundled() {
            DEPTH / 2
        } else {
            DEPTH
        });
        let unroll = lanes.in_flight(&packets, most, call.words_in_flight() - OWN_WORDS);
        let relayed = relayed_packets(call, &packets);
        let unroll = relayed.unwrap_or(unroll);
        let per_thread = items.div_ceil(group).baked_if(keeps_places(call));
        let unroll = lanes_for(per_thread, unroll);
        let mut packets =
            packets.in_rounds(unroll, per_thread.baked && items.get % (group.get * unroll) == 0);
        // In a scan, a thread with no packet left still takes part in the round.
        if call.formula.has_scans {
            packets.certain = 0;
        }
        let threads = WARP * if splits(call) { GANG } else { WARPS };
        let mut kernel = Kernel::new(Skeleton::Teams, &lanes, packets, threads);
        kernel.rounds = match Rounds::many(call, &packets, per_thread, false) {
            // Each row's partials join the totals of those before.
            Rounds::Many { per_flush: None, has_interior } if pools(call) => {
                Rounds::Many { per_flush: Some(i32::MAX.into()), has_interior }
            }
            rounds => rounds,
        };
        // A store to part of a sector is slow, so a warp's cells are interleaved.
        kernel.cell_pitch *= width.or(1);
        kernel.deal = call.deal((keeps_places(call) && group.baked).then_some(group.get));
        let has_many_totals =
            call.only_reduces && packets.results() as i64 * call.total_words() >= TOTAL_WORDS / 2;
        if has_many_totals || call.formula.has_scans && packets.results() > 1 {
            kernel.double_registers();
        }
        kernel.quick = relayed.map_or(call.quick_rounds(&packets), |_| Quick::Relayed);
        Kernel { is_plain: kernel.is_plain || pools(call), fences_loads: true, ..kernel }
    }

    fn bind(&self, kernel: &Kernel, writer: &mut Writer<'_>) -> Grid {
        let (call, packets) = (writer.call, &kernel.packets);
        let (offsets, [places, rows]) = (call.ragged.expect("the call is ragged"), loops(call));
        let [kept, reduced] = dense_loops(call, packets);
        let (results, items, keeps_places) = (count(&kept), count(&reduced), keeps_places(call));
        write_walks(writer, rows, places);
        let (bundled, mut bundles) = (call.bundled_places(), *places);
        if bundled > 1 {
            writer.digit(Walk::Left, None, &Loop::unit(false).with(Channel::LEFT, 1));
            bundles = places.with(Channel::LEFT, -1).stepped(bundled);
        }
        writer.walk(Walk::Kept, kept.into_iter().chain(keeps_places.then_some(bundles)));
        writer.walk(Walk::Items, reduced.into_iter().chain((!keeps_places).then_some(*places)));

        let [width, group] = width_and_group(call, packets, results, items);
        let tiles = if keeps_places { Quantity::ONE } else { results.div_ceil(width) };
        let place_packets =
            if keeps_places { results * items } else { width * items }.combine(1, i64::max);
        // A relayed round that is not whole takes as long as two, and only the end of a row should have one.
        let relayed = (kernel.quick == Quick::Relayed).then_some(packets.unroll as i64);
        let row_cost = match relayed {
            Some(_) => Quantity::baked(MOST_ROW_COST),
            None => Quantity::baked(ROW_PACKETS).div_ceil(place_packets),
        };
        let (splits, warps) = (splits(call), kernel.max_threads / WARP);
        // Each level of a merge of pieces takes as long as several rounds, so long rows are cut for one level.
        let [least, most] = SPAN_ROUNDS.mapped(|rounds| {
            Quantity::baked(rounds * WARP * packets.unroll as i64).div_ceil(place_packets).get
        });
        let (mean, pieces) =
            (offsets.capacity / offsets.rows().get.max(1), LEVEL_PIECES * warps * WARP / width.get);
        let least_span =
            Quantity::argument((if splits { mean / pieces } else { 0 }).clamp(least, most));
        let spans = spans(call, row_cost.get, least_span.get, tiles.get);
        // Few spans are given up to make whole gangs.
        let gang = widest(if splits { warps } else { 1 }, |gang| spans % gang <= spans / 8);
        let (gangs, spans) = (spans / gang, spans - spans % gang);
        let shared_tasks = if splits && gangs > 1 { gangs * tiles.get } else { 0 };
        let place_bits = places.strides.get(Channel::offset(call.source)) * call.bits(call.source);
        let is_streamed = offsets.moves(call.source) && call.reads(call.source);
        let line_places =
            place_bits.combine(0, |bits, _| if bits > 0 { 8 * LINE / bits } else { 0 });
        let scan_cells = math::i64::round_up(2 * shared_tasks * width.get * kernel.cell_bytes, 16);
        let preparations = self.preparations(call);
        let scan_bytes = spans * tiles.get * width.get * preparations * kernel.scan_cell_bytes;
        let for_scans = |get| Quantity { get, baked: preparations == 0 };
        Parameters {
            rows: offsets.rows(),
            capacity: Quantity::argument(offsets.capacity),
            keeps_places,
            is_map: call.is_map,
            pools: pools(call),
            counts_all: offsets.counts_all,
            results,
            items,
            bundled_places: Divisor(bundled.into()),
            group: Divisor(group),
            row_cost,
            spans: Quantity::argument(spans),
            least_span,
            span_step: relayed.unwrap_or(1).into(),
            gang: Divisor(Quantity { get: gang, baked: !splits }),
            tiles: Divisor(tiles),
            line_places: if is_streamed { line_places } else { Quantity::ZERO },
            cells: writer.room(scan_cells + scan_bytes),
            scan_cells: for_scans(scan_cells * preparations.min(1)),
            scans_ready: for_scans(preparations - call.launches_left),
            prepares: for_scans((call.launches_left > 0).into()),
        }
        .write(writer);
        let blocks = math::i64::div_rounding_up(spans.saturating_mul(tiles.get), warps);
        let mut grid = Grid::new(call, blocks, kernel.max_threads.into());
        (grid.geometry.width, grid.geometry.members, grid.geometry.split) =
            (width, group, i64::from(splits).into());
        grid.tickets = shared_tasks;
        grid.shared_bytes =
            i64::from(splits) * (BASE_BYTES + warps * width.get * kernel.cell_bytes);
        grid
    }
}
