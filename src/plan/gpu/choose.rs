//! The second stage: a kernel from a key.

use super::access::{Access, Caching, Lanes, Pattern};
use super::bind::{self, Binding};
use super::call::{Call, PACKET, WARP};
use super::kernel::{Edge, Kernel, Merge, Packets, Quick, Rounds, ShortRounds};
use super::key::Key;
use super::numbers::Numbers;
use super::skeleton::Skeleton;
use crate::lean::Lean;
use crate::plan::channel::Channel;
use crate::plan::quantity::Quantity;

pub fn choose(Key { outline, class }: &Key) -> Kernel {
    let rules = class.scheme.rules();
    let mut kernel = rules.choose(outline);
    let packets = kernel.packets;
    for access in kernel.accesses.iter_mut().filter(|access| outline.reads(access.port)) {
        access.overhangs |= access.realigns(&packets)
            || matches!(access.pattern, Pattern::Windows(_))
            || (access.pattern.is_packed() && packets.edge != Edge::None);
    }
    kernel.cell_bytes = outline.cell_bytes(kernel.results_in_hand());
    if outline.is_bundled() {
        kernel.formula = outline.unroll(&mut kernel.accesses);
    }
    let mut numbers = Numbers::default();
    bind::write(outline, rules, &kernel, &mut numbers, &mut Binding::default());
    Kernel { numbers, ..kernel }
}

fn caching(call: &Call, port: usize) -> Caching {
    let is_streamed = call.is_heavy(port) && !call.is_table(port);
    match call.is_map {
        // The L2 does a table's atomics, and should keep its lines.
        true if is_streamed && call.combined_tables().count() > 0 => Caching::Passing,
        // The L1 should keep a bundle's other inputs.
        false if call.is_bundled() && port == call.source => Caching::Swept,
        _ => Caching::Usual,
    }
}

fn positions_rise(call: &Call) -> bool {
    let mut reduced = call.loops.iter().filter(|each| each.reduced);
    let rises = reduced.next().is_some_and(|each| each.strides.get(Channel::POSITION).or(0) > 0);
    rises && reduced.next().is_none() && call.taps.is_none() && call.ragged.is_none()
}

impl Kernel {
    /// A kernel of one round, with what every skeleton starts from.
    pub fn new(skeleton: Skeleton, lanes: &Lanes<'_>, packets: Packets, max_threads: i64) -> Self {
        let call = lanes.call;
        let access = |port: usize| {
            let (pattern, aligned) = lanes.pattern(port, &packets);
            Access {
                port,
                operand: port,
                copy: [0; 2],
                kind: call.operands[port].kind,
                tile: call.tile(port).map(|tile| (tile.expr, tile.len)),
                packed_axis: call.operands[port].packed_axis,
                per_lane: call.is_per_lane(port),
                pattern,
                aligned,
                overhangs: call.is_table(port) && call.reads(port) && call.size(port) < 4,
                read_in: call.read_in(port),
                held: false,
                is_light: !call.is_heavy(port),
                caching: caching(call, port),
            }
        };
        Kernel {
            skeleton,
            architecture: call.target.architecture,
            wide: call.wide,
            positions: call.positions,
            formula: call.formula.clone(),
            is_map: call.is_map,
            is_followed: call.is_followed,
            early_operands: 0,
            is_bundled: call.is_bundled(),
            bundled_places: call.bundled_places(),
            deal: None,
            quick: Quick::Never,
            listed: Default::default(),
            filters: Vec::new(),
            scans_runs: false,
            is_plain: call.formula.has_scans,
            accesses: call.ports().map(access).listed(),
            source: call.source,
            destination: call.destination,
            packets,
            rounds: Rounds::One,
            short_rounds: ShortRounds::None,
            fences_loads: false,
            is_often_tidy: false,
            positions_rise: positions_rise(call),
            merge: Merge::Packets,
            cell_bytes: 0,
            cell_pitch: PACKET,
            scan_cell_bytes: call.scan_cell_bytes(packets.results()),
            max_threads,
            resident_threads: call.resident_threads(),
            numbers: Numbers::default(),
        }
    }
}

impl Rounds {
    /// For a thread that takes up to `per_thread` packets in each pass.
    pub fn many(call: &Call, packets: &Packets, per_thread: Quantity, has_interior: bool) -> Self {
        let limit =
            call.packets_per_flush(packets).filter(|&limit| per_thread.or(i64::MAX) > limit);
        Rounds::Many { per_flush: limit.map(|limit| limit / packets.unroll as i64), has_interior }
    }
}

/// Whether a single pass gains from a second way through its rounds, with no masks.
pub fn interior_pays(call: &Call, packets: &Packets, per_thread: Quantity, run: Quantity) -> bool {
    let Packets { lanes, unroll, certain, edge, .. } = *packets;
    let is_masked = certain < unroll || edge != Edge::None;
    // Where a whole packet takes a few instructions, its masks are hidden by the wait for memory.
    let is_busy = (lanes as i64) < call.per_packet(call.source) || call.partial_words() > 1;
    // With under four rounds for a thread, or for a warp in each run, too few are clear of every edge.
    let is_short = |count: Quantity, per_round: usize| count.or(i64::MAX) < 4 * per_round as i64;
    let is_all_edges = is_short(per_thread, unroll)
        || (edge == Edge::Along && is_short(run, WARP as usize * unroll * lanes));
    is_masked && is_busy && !is_all_edges
}
