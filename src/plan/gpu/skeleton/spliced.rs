//! Maps whose large operands run on from one short or misaligned row to the next, while a small one does not.
//!
//! The first loops are streamed as one run. Each lane finds its own row and column in the small operands.

use super::runs::{along_first, packets_along, packets_of};
use super::{staged_transform, stream};
use crate::math;
use crate::plan::channel::Channel;
use crate::plan::gpu::access::Pattern;
use crate::plan::gpu::budget::UNROLLED_WORK;
use crate::plan::gpu::call::{Call, LINE, PACKET, Tier, power_below};
use crate::plan::gpu::kernel::{Edge, Packets};
use crate::plan::members;
use crate::plan::nest::{Loop, count};
use crate::plan::quantity::Quantity;

/// With fewer packets, too much of a run is its ends.
const LEAST_PACKETS: i64 = 64;
/// The last part may pass its run's end by many periods, for which 32-bit indices must have room.
const MOST_PERIOD: i64 = 1 << 18;

/// The ports that have an element for each place of the first `depth` loops, a bit each.
fn running(call: &Call, depth: usize) -> u64 {
    let (first, later) = (&call.loops[0], &call.loops[1..depth]);
    let runs = |&port: &usize| {
        first.moves(port) == (1, 0) && later.iter().all(|each| each.moves(port).0 != 0)
    };
    call.ports().filter(runs).fold(0, |set, port| set | 1 << port)
}

/// Whether the last of those loops moves nothing else. The small operands then repeat, and a thread loads them once.
fn repeats(call: &Call, depth: usize) -> bool {
    call.loops.get(depth - 1).is_some_and(|last| {
        let ports = running(call, depth);
        let runs_on = |channel| members(ports).any(|port| Channel::offset(port) == channel);
        ports >> call.source & 1 == 1 && last.strides.moving().all(runs_on)
    })
}

/// The loops that become one run: two, or three if that gives a period.
fn depth(call: &Call) -> usize {
    2 + usize::from(!repeats(call, 2) && repeats(call, 3))
}

/// The elements after which the small operands repeat, or 1 if they do not.
fn period(loops: &[Loop], repeats: bool) -> Quantity {
    if repeats { count(&loops[..loops.len() - 1]) } else { Quantity::ONE }
}

/// The packets of which a part has a multiple: whole lines, and whole periods.
fn unit(period: Quantity, lanes: i64) -> Quantity {
    period.combine(lanes, |period, lanes| {
        math::i64::lcm(period / math::i64::gcd(period, lanes), LINE / PACKET)
    })
}

pub fn suits(call: &Call) -> bool {
    let is_plain = |port| call.tile(port).is_none() && call.bits(port) >= 8;
    if call.loops.len() < 2
        || !matches!(call.tier, Tier::Static | Tier::Regular)
        || call.formula.tables != 0
        || !call.ports().all(is_plain)
    {
        return false;
    }
    let depth = depth(call);
    let (loops, ports, repeats) =
        (&call.loops[..depth], running(call, depth), repeats(call, depth));
    let is_streamed_or_small = |port: usize| match ports >> port & 1 {
        1 => loops.windows(2).all(|pair| pair[1].follows(&pair[0], Channel::offset(port))),
        _ => !call.writes(port) && loops.iter().any(|each| each.moves(port).0 == 0),
    };
    if ports >> call.source & 1 == 0 || !call.ports().all(is_streamed_or_small) {
        return false;
    }
    let (lanes, period) = (stream::most_lanes(call), period(loops, repeats));
    lanes > 1
        && period.get <= MOST_PERIOD
        && count(loops).get / lanes >= LEAST_PACKETS.max(2 * unit(period, lanes).get)
        && (repeats && loops[0].extent.get % lanes != 0
            || staged_transform::port_to_stage(call).is_some())
}

/// Makes one loop of them, which moves only the ports that run on.
pub fn arrange(call: &mut Call) {
    let depth = depth(call);
    let mut run = Loop { extent: count(&call.loops[..depth]), ..Loop::unit(false) };
    let channels = members(running(call, depth)).map(Channel::offset);
    call.spliced.extend(call.loops.drain(..depth));
    for channel in channels {
        run.strides.set(channel, Quantity::ONE);
        call.spliced.iter_mut().for_each(|each| each.strides.set(channel, Quantity::ZERO));
    }
    call.loops.insert(0, run);
}

fn is_periodic(call: &Call) -> bool {
    call.spliced.last().is_some_and(|last| last.strides.moving().next().is_none())
}

/// The parts of a run. A thread takes the same packet of each, and has registers for fewer if each has several loads.
fn part_count(call: &Call) -> i64 {
    let streamed = members(call.formula.read).filter(|&port| call.loops[0].moves(port).0 != 0);
    let most = if is_periodic(call) && streamed.count() == 1 { 4 } else { 2 };
    most.min(power_below(UNROLLED_WORK / call.work().max(1)))
}

pub fn packets(call: &Call) -> Packets {
    let packets = Packets { wraps: true, ..packets_of(call, stream::most_lanes(call)) };
    let [part, parts] = parts(call, &packets);
    let spare = part.extent * parts.extent - packets_along(call, &packets).extent;
    let edge = if spare == Quantity::ZERO { packets.edge } else { Edge::Along };
    Packets { edge, ..packets.in_rounds(part_count(call), true) }
}

/// The loop along the packets of a part, and that from part to part.
pub fn parts(call: &Call, packets: &Packets) -> [Loop; 2] {
    let unit = unit(period(&call.spliced, is_periodic(call)), packets.lanes as i64);
    let run = packets_along(call, packets);
    let extent = run.extent.div_ceil(part_count(call)).combine(unit, math::i64::round_up);
    [Loop { extent, ..run }, Loop { extent: part_count(call).into(), ..run.stepped(extent) }]
}

pub fn pattern(call: &Call, port: usize, packets: &Packets) -> (Pattern, usize) {
    match call.spliced.iter().any(|each| each.moves(port).0 != 0) {
        true => (Pattern::Walked, 1),
        false => along_first(call).pattern(port, packets),
    }
}
