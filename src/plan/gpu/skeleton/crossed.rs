//! Reductions of two large inputs, of which one has its neighbours along a kept loop and the other along a reduced one.
//!
//! Packets lie along the kept loop. A warp takes a few of them in each of several rows, so it reads runs of both.

use crate::few::sort_few;
use crate::plan::gpu::call::{Call, Tier};

/// Along a shorter loop, the caches join the parts of a sector.
pub const LEAST_EXTENT: i64 = 8;
/// Narrower elements take so many loads that it is faster to transpose their input first.
pub const LEAST_BITS: i64 = 16;
/// The L1 can keep shorter runs of the other input, while each thread takes a whole one.
pub const SHORT_COLUMN: i64 = 32;
/// The rows of a warp are at least this many, and make a packet of the other input. The L1 keeps the rest of its sector.
const LEAST_ROWS: i64 = 4;

/// Whether the call is such a one. If so, the input that runs along a kept loop is now its source.
pub fn arrange(call: &mut Call) -> bool {
    let Some((port, _)) = inputs(call) else { return false };
    call.source = port;
    sort_few(&mut call.loops, |each| each.pace(port));
    let (_, other) = inputs(call).expect("the loops are the same");
    let index = neighbours(call, other).expect("it has neighbours");
    let first = call.loops.iter().position(|each| each.reduced).expect("that loop is reduced");
    call.loops[first..=index].rotate_right(1);
    true
}

/// The rows that a warp should take together, if the call has been arranged.
pub fn warp_rows(call: &Call) -> Option<i64> {
    let (port, other) = inputs(call)?;
    (neighbours(call, port) == Some(0)).then(|| call.per_packet(other).max(LEAST_ROWS))
}

/// The loop along which a port has neighbours, if that is long and the only one.
fn neighbours(call: &Call, port: usize) -> Option<usize> {
    let steps_by_one = |&index: &usize| call.loops[index].moves(port).0 == 1;
    let mut found = (0..call.loops.len()).filter(steps_by_one);
    let (Some(index), None) = (found.next(), found.next()) else { return None };
    (call.loops[index].extent.or(LEAST_EXTENT) >= LEAST_EXTENT).then_some(index)
}

/// The input whose neighbours are of different results, and the one whose neighbours are of the same.
fn inputs(call: &Call) -> Option<(usize, usize)> {
    let suits = call.only_reduces
        && call.ragged.is_none()
        && call.taps.is_none()
        && call.joined.is_none()
        && call.formula.tables == 0
        && matches!(call.tier, Tier::Static | Tier::Regular);
    let mut heavy = call.heavy_inputs();
    let (true, Some(a), Some(b), None) = (suits, heavy.next(), heavy.next(), heavy.next()) else {
        return None;
    };
    let is_whole = |port: usize| {
        call.tile(port).is_none()
            && call.bits(port) >= LEAST_BITS
            && call.loops.iter().all(|each| each.moves(port).0 > 0)
    };
    let is_reduced =
        |port: usize| Some(call.loops[neighbours(call, port).filter(|_| is_whole(port))?].reduced);
    match (is_reduced(a)?, is_reduced(b)?) {
        (false, true) => Some((a, b)),
        (true, false) => Some((b, a)),
        _ => None,
    }
}
