//! The rules of the stream skeleton. Its loops come fastest in the destination first.

use super::access::{Lanes, Pattern};
use super::builder::Plan;
use super::call::{Call, power_below};
use super::kernel::{Edge, Packets, Skeleton};
use super::name::{Name, Walk};
use super::tuning;
use crate::plan::channel::Channel;
use crate::plan::nest::{Loop, count};

const NO_LOOP: Loop = Loop::unit(false);

/// Lanes that run along the first loop.
pub fn along_first<'a>(call: &'a Call<'_>) -> Lanes<'a> {
    let (within, others) = call.nest.loops.split_first().expect("a call has a loop");
    Lanes { within, abreast: &NO_LOOP, others }
}

/// The first loop, a packet at a time.
pub fn packets_along(first: &Loop, packets: &Packets) -> Loop {
    let lanes = packets.lanes as i64;
    let mut stepped = first.stepped(lanes).with(Channel::ALONG, if lanes > 1 { lanes } else { 0 });
    if packets.early.is_some() {
        stepped.extent = (first.extent + (lanes - 1)).div_ceil(lanes);
    }
    stepped
}

/// Packets of `lanes` along the first loop, which start early if that aligns their stores, or else their loads.
pub fn packets_of(call: &Call<'_>, lanes: i64) -> Packets {
    let (extent, stores) = (call.nest.loops[0].extent, call.is_per_lane(call.nest.destination));
    let lead = if stores { call.nest.destination } else { call.nest.source };
    // A load can be realigned instead, which spares a short run one more packet.
    let is_worth = stores || !extent.baked || extent.get >= tuning::EARLY_PACKETS * lanes;
    let early = (is_worth
        && call.is_per_lane(lead)
        && call.can_start_early(lead)
        && !call.trusts_runs(lead, lanes))
    .then_some(lead);
    let is_ragged = early.is_some() || !call.divides(lanes, extent);
    Packets {
        early,
        edge: if is_ragged { Edge::Along } else { Edge::None },
        positions_fall: call.nest.loops[0].stride(Channel::POSITION) < 0,
        ..Packets::of(lanes)
    }
}

fn packets(call: &Call<'_>) -> Packets {
    let loops = &call.nest.loops;
    let allowed = |lanes| {
        let is_long = loops[0].extent.get >= 2 * lanes
            || (!loops[0].extent.baked && (call.variants.rare || count(&loops[1..]).get == 1));
        Some(packets_of(call, lanes)).filter(|packets| packets.edge == Edge::None || is_long)
    };
    // Both halves of a byte should be in one thread.
    let most = call.natural_lanes().max(8 / call.bits(call.nest.destination));
    packets_of(call, along_first(call).widest(call, most, allowed))
}

/// The input that should go through a box: the heaviest whose runs are not the destination's, or are too short.
pub fn port_to_stage(call: &Call<'_>) -> Option<usize> {
    let (first, destination) = (&call.nest.loops[0], call.nest.destination);
    if count(&call.nest.loops[1..]).get == 1 || call.bits(destination) < 8 {
        return None;
    }
    let is_ragged = |port| {
        let packets = packets(call);
        let (pattern, aligned) = along_first(call).pattern(call, port, &packets);
        let is_shifted = pattern != Pattern::Repeated
            && (aligned as i64) < call.per_packet(port).min(packets.lanes as i64);
        packets.edge != Edge::None || is_shifted
    };
    let suits = |port| {
        let bytes = first.extent.get * call.size(port).min(call.size(destination));
        first.moves(port).0.abs() <= 1
            && bytes >= tuning::STREAM_RUN_BYTES
            && (bytes >= tuning::RAGGED_RUN_BYTES || !is_ragged(port))
    };
    let inputs = call.heavy_ports().filter(|&port| call.reads(port) && call.bits(port) >= 8);
    let awkward = inputs.filter(|&port| call.nest.tile(port).is_none() && !suits(port));
    // One that is also written is already in the order of the stores.
    awkward
        .min_by_key(|&port| (first.moves(port).0.abs() <= 1, call.writes(port), -call.weight(port)))
}

pub fn plan(call: &Call<'_>, plan: &mut Plan) {
    let (lanes, mut packets) = (along_first(call), packets(call));
    let along = packets_along(lanes.within, &packets);
    let items = along.extent * count(lanes.others);
    let (threads, thread_bytes) = match packets.lanes {
        1 => (tuning::STREAM_THREADS, tuning::GATHER_THREAD_BYTES),
        _ if call.work() >= tuning::HEAVY_WORK => {
            (tuning::WORKING_THREADS, tuning::WORKING_THREAD_BYTES)
        }
        _ => (tuning::STREAM_THREADS, tuning::STREAM_THREAD_BYTES),
    };
    let read = call.heavy_ports().filter(|&port| call.reads(port)).map(|port| call.bits(port));
    let packet_bits = packets.lanes as i64 * read.sum::<i64>().max(call.bits(call.nest.source));
    // A small job is spread over more threads, to end sooner.
    let is_small =
        (items.baked && items.get < call.capacity()) || call.work() > tuning::UNROLLED_WORK;
    let unroll = if is_small { 1 } else { power_below((8 * thread_bytes / packet_bits).min(8)) };
    let per_block = threads * unroll;
    packets.unroll = unroll as usize;
    packets.certain = if items.baked && items.get % per_block == 0 { packets.unroll } else { 0 };

    plan.start(call, Skeleton::Stream, packets, lanes);
    let loops = [along].into_iter().chain(lanes.others.iter().copied());
    plan.loose_walk(call, Walk::Items, loops, 1, call.variants.digits(false));
    plan.value(Name::Items, items);
    plan.flag(Name::OneRound, true);
    if packets.edge == Edge::Along {
        plan.value(Name::RunLength, lanes.within.extent);
    }
    plan.launch(call, items.div_ceil(per_block).get, threads.into(), threads, 0);
}
