//! The plan of the staged-transform skeleton, for a box of a chosen shape.

use super::builder::{Digit, Lists, Plan};
use super::call::{PACKET, power_below};
use super::kernel::{ACROSS, ALONG, Access, STAGED, Skeleton};
use super::staged_box::{BANK_ROW, Indices, PerLoop, Shape};
use super::tuning;
use crate::plan::nest::{DESTINATION, SOURCE};
use crate::plan::value::Value;

impl Shape<'_> {
    /// The shift that brings the bits in which neighbouring threads' addresses differ onto the chunk's number.
    fn swizzle_shift(&self, strides: &PerLoop, lanes: i64) -> Option<i64> {
        let (first, second) = match *self.run(1) {
            [first, second, ..] => (first, second),
            ref run => (run[0], run[0]),
        };
        let extent = self.extents[first].get;
        let step = match extent >= lanes && strides[first].get > 1 {
            true => strides[first].get * lanes,
            false => strides[second].get * power_below(lanes / extent),
        };
        let zeros = i64::from((step * self.call.size(SOURCE)).trailing_zeros());
        (5..32).contains(&zeros).then_some((zeros - 4).max(3))
    }

    pub fn plan(&self, lists: Lists) -> Plan {
        let (call, loops) = (self.call, &self.call.nest.loops);
        let (size, lanes) = (call.size(SOURCE), PACKET / call.size(DESTINATION));
        let (along, across) = (self.frontier(0).or(self.spare()), self.frontier(1));
        let (strides, _) = self.staged_strides();
        let digit = |index: usize, step: Value| {
            let coordinate = |cut| if cut == Some(index) { step } else { Value::ZERO };
            Digit::from(&loops[index].stepped(step))
                .with(ALONG, coordinate(along))
                .with(ACROSS, coordinate(across))
        };
        let in_box = |index: usize| {
            Digit { extent: self.held(index), ..digit(index, Value::ONE) }
                .with(STAGED, strides[index])
        };
        let cut_length = across.map_or(0, |index| loops[index].extent.get * self.run_unit(1).get);
        let stored_length =
            self.run_unit(1) * across.map_or(Value::ONE, |index| self.extents[index]);
        let ragged = stored_length.get % lanes != 0 || cut_length % lanes != 0;
        let access = Access {
            lanes: lanes as usize,
            realign: !self.aligned(0),
            masked: ragged || !self.aligned(1),
            ..Access::SCALAR
        };
        let mut plan = Plan::new(lists, call, Skeleton::StagedTransform, access);

        // Boxes that run together are neighbours on both sides, so the L2 joins the sectors that they share.
        let mut order: Indices = (0..loops.len()).filter(|&index| !self.is_whole(index)).collect();
        let boxes_in = |index: usize| loops[index].extent.div_ceil(self.extents[index]).get;
        let narrow_source = along.map(|index| 4 * boxes_in(index)) < across.map(boxes_in);
        let cuts = if narrow_source { [along, across] } else { [across, along] };
        order.sort_unstable_by_key(|&index| {
            (cuts.iter().position(|&cut| cut == Some(index)).unwrap_or(2), index)
        });
        let boxes: i64 = order.iter().copied().map(boxes_in).product();
        plan.walk("boxes", order.iter().map(|&index| digit(index, self.extents[index])));
        for (cut, [name, extent, flag]) in [
            (along, ["along", "along_extent", "cut_along"]),
            (across, ["across", "across_extent", "cut_across"]),
        ] {
            let (part, whole) = cut
                .map_or((Value::ONE, Value::ONE), |index| (self.held(index), loops[index].extent));
            plan.value(name, part);
            plan.value(extent, whole);
            let overlaps = self.skew.is_some_and(|skew| cut == Some(skew.across));
            plan.flag(flag, overlaps || !whole.baked || whole.get % part.get != 0);
        }

        let overhang = if access.realign { PACKET - size } else { 0 };
        let chunks_per_run = (self.run_length(0) * size + overhang).div_ceil(PACKET);
        let source_cut = along.map_or(0, |index| loops[index].extent.get * self.run_unit(0).get);
        plan.clip(
            call,
            access.realign || (self.run_length(0).get | source_cut) * size % PACKET != 0,
        );
        plan.walk("source_runs", self.between_runs(0).into_iter().map(in_box));
        plan.value("source_run_unit", self.run_unit(0));
        plan.flag("along_ends_run", self.frontier(0).is_some());
        plan.divisor("chunks_per_run", chunks_per_run);
        plan.value("chunks", chunks_per_run * self.product(&self.between_runs(0)));

        // Runs that are neighbours in shared memory go to neighbouring threads.
        let mut between = self.between_runs(1);
        between.sort_unstable_by_key(|&index| (strides[index].get, index));
        let (runs, packets_per_run) = (self.product(&between), stored_length / lanes);
        plan.walk("destination_runs", between.into_iter().map(in_box));
        plan.walk("destination_run", self.run(1).iter().copied().map(in_box));
        plan.value("destination_run_unit", self.run_unit(1));
        plan.flag("across_ends_run", across.is_some());
        plan.flag("realign_stores", !self.aligned(1));
        plan.flag("skewed", self.skew.is_some());
        plan.value("store_alignment", self.skew.map_or(PACKET, |skew| skew.alignment));
        plan.value("stored_length", stored_length);
        plan.value("runs", runs);
        plan.divisor("packets_per_run", packets_per_run.combine(1, i64::max));
        plan.value("packets", packets_per_run * runs);
        self.plan_gather(&mut plan, &strides);

        let threads = tuning::BOX_THREADS;
        plan.launch(boxes, threads.into(), threads, self.shared_bytes())
    }

    /// Finds the cheapest way to the shared-memory addresses of a packet's lanes.
    fn plan_gather(&self, plan: &mut Plan, strides: &PerLoop) {
        let (first, access) = (self.run(1)[0], plan.kernel.access);
        let lanes = access.lanes as i64;
        let step = strides[first] * self.call.size(SOURCE);
        let shift = self.swizzle_shift(strides, lanes);
        let whole_packets = self.aligned(1) && self.extents[first].get % lanes == 0;
        let even_lanes = whole_packets || self.run_length(1).get == self.held(first).get;
        // The lanes then differ only in bits between those that the swizzle changes and those that it reads.
        let swizzle_once = whole_packets
            && !access.realign
            && self.between_runs(0).first() == Some(&first)
            && step.get >= BANK_ROW
            && shift.is_some_and(|shift| step.get * lanes == 1 << (shift + 4));
        plan.value("swizzle_shift", shift.unwrap_or(0));
        plan.value("swizzle_mask", if shift.is_some() { BANK_ROW - PACKET } else { 0 });
        plan.value("lane_step", step);
        plan.flag("even_lanes", even_lanes);
        plan.flag("wraps_once", self.extents[first].get >= lanes && lanes > 2);
        plan.divisor("lane_loop", self.extents[first]);
        plan.flag("swizzle_once", swizzle_once);
    }
}
