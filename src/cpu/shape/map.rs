//! The block of a map: long in the destination, and in a port that runs across it.

use std::cmp::Reverse;

use super::{Method, Shape};
use crate::cpu::access::only_copies_runs;
use crate::cpu::pattern::leading_run;
use crate::cpu::space::{Order, Space};
use crate::cpu::tuning::{
    AHEAD_BYTES, COPIED_BLOCK_BYTES, COPIED_RUNS, CROSSED_BLOCK_BYTES, LONG_RUN, MAP_BYTES,
    REGISTER_BYTES, TRANSPOSED_RUN, WHOLE_TILE,
};
use crate::lean::{Lean, LeanArray};
use crate::plan::nest::Nest;
use crate::plan::{Job, members};

/// `widest` is the size of the widest value.
pub fn choose(job: &Job<'_>, nest: &Nest<'_>, widest: usize, space: &mut Space<'_>) -> Shape {
    let destination = nest.destination;
    let by_destination = by_pace(space, destination);
    let other = crossing_port(job, nest, space, &by_destination);
    let mut order = by_destination;
    if let Some(other) = other {
        let by_other = by_pace(space, other);
        let sizes = [other, destination].mapped(|port| job.ports[port].kind.size());
        grow(space, [&by_other, &order], sizes, CROSSED_BLOCK_BYTES / widest);
        if let Some([reading, writing]) =
            transposed(space, [&by_other, &order], [other, destination])
        {
            // Values take the wider port's order, so that the narrower one is transposed.
            order = if sizes[1] < sizes[0] { reading } else { writing };
        }
    } else {
        let tiles =
            members(job.formula.read | job.formula.written).filter_map(|port| nest.tile(port));
        let read: usize = members(job.formula.read).map(|port| job.ports[port].kind.size()).sum();
        let capacity = match tiles.map(|tile| tile.len).max() {
            None if order
                .first()
                .is_some_and(|&first| only_copies_runs(job, space.loops[first].of)) =>
            {
                let most = space.loops[order[0]].extent.saturating_mul(COPIED_RUNS);
                most.min(COPIED_BLOCK_BYTES / job.ports[destination].kind.size())
            }
            None => {
                // A block that reaches a table has more overhead to spread.
                let most = if job.formula.tables == 0 { MAP_BYTES } else { AHEAD_BYTES };
                (REGISTER_BYTES / widest).min(most / read.max(1))
            }
            Some(len @ ..=WHOLE_TILE) => len.max(REGISTER_BYTES / widest),
            Some(_) => REGISTER_BYTES / widest.max(size_of::<u32>()),
        };
        grow(space, [&order; 2], [1; 2], capacity);
    }
    let is_long = |&line: &usize| space.block_len(&order[..line]) >= LONG_RUN;
    let line = (0..order.len()).find(is_long).unwrap_or(order.len());
    Shape { order, line, method: Method::Columns(1), vectors: 1 }
}

fn by_pace(space: &Space<'_>, port: usize) -> Order {
    let pace = |index: usize| space.loops[index].of.pace(port);
    let mut order = Order::new();
    for index in 0..space.loops.len() {
        order.insert(order.partition_point(|&other| pace(other) <= pace(index)), index);
    }
    order
}

/// The port whose order differs soonest from the destination's, and of those the largest.
fn crossing_port(
    job: &Job<'_>,
    nest: &Nest<'_>,
    space: &Space<'_>,
    order: &Order,
) -> Option<usize> {
    if order.len() < 2 {
        return None;
    }
    let crossings = members(job.formula.read | job.formula.written).filter_map(|port| {
        let moving =
            order.iter().map(|&index| space.loops[index].of.pace(port)).filter(|pace| !pace.0);
        let mut paces = moving.clone().enumerate();
        let agreed =
            paces.position(|(at, pace)| moving.clone().skip(at).any(|later| later < pace))?;
        Some((agreed, Reverse(nest.bits_moved(job, port)), port))
    });
    crossings.min().map(|(.., port)| port)
}

/// Sets the chunks of a block of at most `capacity` elements that is long on both sides, by doubling
/// whichever side has the shorter run.
fn grow(space: &mut Space<'_>, orders: [&Order; 2], sizes: [usize; 2], capacity: usize) {
    let loops = &mut space.loops;
    if loops.iter().map(|each| each.extent).product::<usize>() <= capacity {
        return loops.iter_mut().for_each(|each| each.chunk = each.extent);
    }
    let mut len = 1;
    loop {
        let growth = |side: usize| {
            let mut run_bytes = sizes[side];
            for &index in orders[side] {
                let each = &loops[index];
                run_bytes *= each.chunk;
                if each.chunk < each.extent {
                    let chunk = each.extent.min(2 * each.chunk);
                    let fits = len / each.chunk * chunk <= capacity;
                    return fits.then_some((run_bytes, index, chunk));
                }
            }
            None
        };
        let Some((_, index, chunk)) = (0..2).filter_map(growth).min() else { break };
        len = len / loops[index].chunk * chunk;
        loops[index].chunk = chunk;
    }
}

/// Makes a matrix of the block, with the destination's fastest loops down it and the rest across, split
/// where that leaves the longest runs. Gives the order of each side, unless there is no good split.
fn transposed(
    space: &Space<'_>,
    [by_other, by_destination]: [&Order; 2],
    ports: [usize; 2],
) -> Option<[Order; 2]> {
    let (mut best, mut longest) = (None, TRANSPOSED_RUN - 1);
    // The other port's fastest loop must run across.
    for split in 1..=by_destination.iter().position(|&index| index == by_other[0])? {
        let down = by_destination[..split].iter().copied();
        let across =
            by_other.iter().copied().filter(|index| by_destination[split..].contains(index));
        let orders: [Order; 2] =
            [across.clone().chain(down.clone()).arrayed(), down.chain(across).arrayed()];
        let run = |side: usize| {
            let loops =
                orders[side].iter().map(|&index| space.loops[index]).filter(|each| each.chunk > 1);
            leading_run(loops.map(|each| (each.chunk, each.of.moves(ports[side]).0)))
        };
        let shorter = run(0).min(run(1));
        if shorter > longest {
            (best, longest) = (Some(orders), shorter);
        }
    }
    best
}
