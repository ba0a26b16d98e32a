//! Packets along the first loop, and how many threads share a row of them.

use crate::plan::channel::Channel;
use crate::plan::gpu::access::Lanes;
use crate::plan::gpu::call::Call;
use crate::plan::gpu::kernel::{Edge, Packets};
use crate::plan::gpu::target::MAX_BLOCKS;
use crate::plan::nest::Loop;
use crate::plan::quantity::Quantity;

/// With fewer packets, a run is mostly the partial ones at its ends.
pub const LONG_RUN_PACKETS: i64 = 16;
/// With fewer bytes, a run that is untidy is better passed through shared memory.
pub const LONG_RUN_BYTES: i64 = 512;

/// About how many results share the GPU. A kernel for rows of a static length is made for one such number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Crowd {
    Tiny = 8,
    Small = 128,
    Large = 2048,
    Huge = 1 << 20,
}

impl Crowd {
    pub fn of(results: Quantity) -> Self {
        let fits = |&crowd: &Crowd| results.get < 4 * crowd as i64;
        [Crowd::Tiny, Crowd::Small, Crowd::Large].into_iter().find(fits).unwrap_or(Crowd::Huge)
    }
}

/// The most threads that each of these results can have, in a grid of the smallest blocks.
pub fn most_threads_each(results: i64) -> i64 {
    crate::plan::gpu::call::power_below(MAX_BLOCKS / results * 128)
}

/// Lanes that run along the first loop.
#[inline(never)]
pub fn along_first(call: &Call) -> Lanes<'_> {
    Lanes { call, within: call.loops[0], abreast: Loop::unit(false), others: &call.loops[1..] }
}

/// The first loop, a packet at a time.
pub fn packets_along(call: &Call, packets: &Packets) -> Loop {
    let (first, lanes) = (&call.loops[0], packets.lanes as i64);
    let mut stepped = first.stepped(lanes).with(Channel::ALONG, if lanes > 1 { lanes } else { 0 });
    if packets.early.is_some() {
        stepped.extent = (first.extent + (lanes - 1)).div_ceil(lanes);
    }
    stepped
}

/// Packets of `lanes` along the first loop, which start early if that aligns their stores, or else their loads.
pub fn packets_of(call: &Call, lanes: i64) -> Packets {
    let (extent, stores) = (call.loops[0].extent, call.is_per_lane(call.destination));
    let lead = if stores { call.destination } else { call.source };
    // A load can be realigned instead, which spares a short run one more packet.
    let is_worth = stores || extent.or(i64::MAX) >= LONG_RUN_PACKETS * lanes;
    let can_lead = call.is_per_lane(lead) && call.can_start_early(lead);
    let early = (is_worth && can_lead && !call.trusts_runs(lead, lanes)).then_some(lead);
    let is_untidy = early.is_some() || !call.divides(lanes, extent);
    Packets {
        early,
        edge: if is_untidy { Edge::Along } else { Edge::None },
        positions_fall: call.loops[0].stride(Channel::POSITION) < 0,
        ..Packets::of(lanes)
    }
}
