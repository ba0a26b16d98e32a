//! The rules of the stream skeleton. Its loops come fastest in the destination first.

use super::builder::{Digit, Lists, Plan};
use super::call::{Call, PACKET, power_below, widest};
use super::kernel::{ALONG, Access, LaneOrder, Skeleton};
use super::tuning;
use crate::plan::nest::{DESTINATION, SOURCE, count};
use crate::plan::value::Value;

/// Whether both sides have runs that are long enough to need no staging.
pub fn suits(call: &Call<'_>) -> bool {
    let (first, access) = (&call.nest.loops[0], access(call));
    let bytes = first.extent.get * call.size(SOURCE).min(call.size(DESTINATION));
    let enough = if access.masked || access.realign {
        tuning::RAGGED_RUN_BYTES
    } else {
        tuning::STREAM_RUN_BYTES
    };
    call.nest.loops.len() == 1 || (first.stride(SOURCE).abs() <= 1 && bytes >= enough)
}

fn access(call: &Call<'_>) -> Access {
    let first = &call.nest.loops[0];
    let order = match first.stride(SOURCE) {
        -1 if call.tile(SOURCE).is_none() => LaneOrder::Backward,
        0 if first.stride(SOURCE + 1) == 0 => LaneOrder::Repeated,
        _ => LaneOrder::Forward,
    };
    let whole = |lanes| first.extent.get % lanes == 0 && call.runs_aligned(DESTINATION, 1, lanes);
    let most = PACKET / call.size(SOURCE).max(call.size(DESTINATION));
    let lanes = widest(most, |lanes| {
        let may_be_ragged = first.extent.get >= 2 * lanes && call.tile(SOURCE).is_none();
        call.packs(DESTINATION, lanes)
            && (order != LaneOrder::Forward || call.packs(SOURCE, lanes))
            && (whole(lanes) || may_be_ragged)
    });
    if lanes == 1 {
        return Access::SCALAR;
    }
    let realign = match order {
        LaneOrder::Forward => {
            !call.runs_aligned(SOURCE, 1, lanes) || !call.runs_aligned(DESTINATION, 1, lanes)
        }
        LaneOrder::Backward => true,
        LaneOrder::Repeated => false,
    };
    Access { lanes: lanes as usize, order, realign, masked: !whole(lanes), ..Access::SCALAR }
}

pub fn plan(call: &mut Call<'_>, lists: Lists) -> Plan {
    let mut access = access(call);
    let (first, lanes) = (call.nest.loops[0], access.lanes as i64);
    let realign_stores = !call.runs_aligned(DESTINATION, 1, lanes);
    if access.order == LaneOrder::Backward {
        call.nest.start[SOURCE] -= lanes - 1;
    }

    let mut packets = first.stepped(lanes.into());
    if realign_stores {
        packets.extent = (first.extent + (lanes - 1)).div_ceil(lanes);
    }
    let others = &call.nest.loops[1..];
    let items = packets.extent * count(others);
    let thread_bytes =
        if lanes == 1 { tuning::GATHER_THREAD_BYTES } else { tuning::STREAM_THREAD_BYTES };
    let unroll = thread_bytes / (lanes * call.size(SOURCE));
    // A small job is spread over more threads, to end sooner.
    let unroll = if items.get < call.capacity() { 1 } else { power_below(unroll.min(8)) };
    access.unroll = unroll as usize;
    let per_block = tuning::STREAM_THREADS * unroll;

    let mut plan = Plan::new(lists, call, Skeleton::Stream, access);
    plan.walk(
        "items",
        [Digit::from(&packets).with(ALONG, lanes)]
            .into_iter()
            .chain(others.iter().map(Digit::from)),
    );
    plan.value("items", items);
    plan.flag("whole_blocks", items.baked && items.get % per_block == 0);
    plan.clip(call, access.order != LaneOrder::Repeated && (access.realign || access.masked));
    plan.value("run_length", first.extent);
    plan.flag("realign_stores", realign_stores);
    plan.value("store_bytes", (lanes * call.size(DESTINATION)).min(PACKET));
    plan.value("source_step", if realign_stores { first.stride(SOURCE) } else { 0 });
    plan.launch(
        items.div_ceil(per_block).get,
        Value::baked(tuning::STREAM_THREADS),
        tuning::STREAM_THREADS,
        0,
    )
}
