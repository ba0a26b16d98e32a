//! The plan of the staged-transform skeleton, for a box of a chosen shape.

use super::access::{Lanes, Pattern};
use super::builder::Plan;
use super::call::{PACKET, power_below};
use super::kernel::{Packets, Skeleton};
use super::name::{Name, Walk};
use super::staged_box::{BANK_ROW, PerLoop, Shape};
use super::tuning;
use crate::plan::channel::Channel;
use crate::plan::nest::{Indices, Loop};
use crate::plan::quantity::Quantity;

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
        let zeros = i64::from((step * self.size(0)).trailing_zeros());
        (5..32).contains(&zeros).then_some((zeros - 4).max(3))
    }

    pub fn plan(&self, plan: &mut Plan) {
        let (call, loops) = (self.call, &self.call.nest.loops);
        let (size, lanes) = (self.size(0), PACKET / self.size(1));
        let (along, across) = (self.frontier(0).or(self.spare()), self.frontier(1));
        let (strides, _) = self.staged_strides();
        let digit = |index: usize, step: Quantity| {
            let coordinate = |cut| if cut == Some(index) { step } else { Quantity::ZERO };
            loops[index]
                .stepped(step)
                .with(Channel::ALONG, coordinate(along))
                .with(Channel::ACROSS, coordinate(across))
        };
        let in_box = |index: usize| {
            Loop { extent: self.held(index), ..digit(index, Quantity::ONE) }
                .with(Channel::STAGED, strides[index])
        };
        let cut_length = across.map_or(0, |index| loops[index].extent.get * self.run_unit(1).get);
        let stored_length =
            self.run_unit(1) * across.map_or(Quantity::ONE, |index| self.extents[index]);
        let ragged = stored_length.get % lanes != 0 || cut_length % lanes != 0;
        let realign = !self.aligned(0);
        self.start(plan, lanes);
        plan.value(Name::SourceSize, size);
        plan.value(Name::DestinationSizeLog2, i64::from(self.size(1).ilog2()));
        plan.flag(Name::Realign, realign);
        plan.flag(Name::Masked, ragged || !self.aligned(1));

        // Boxes that run together are neighbours on both sides, so the L2 joins the sectors that they share.
        let mut order: Indices = (0..loops.len()).filter(|&index| !self.is_whole(index)).collect();
        let boxes_in = |index: usize| loops[index].extent.div_ceil(self.extents[index]).get;
        let narrow_source = along.map(|index| 4 * boxes_in(index)) < across.map(boxes_in);
        let cuts = if narrow_source { [along, across] } else { [across, along] };
        order.sort_unstable_by_key(|&index| {
            (cuts.iter().position(|&cut| cut == Some(index)).unwrap_or(2), index)
        });
        let boxes: i64 = order.iter().copied().map(boxes_in).product();
        plan.walk(Walk::Boxes, order.iter().map(|&index| digit(index, self.extents[index])));
        for (cut, [name, extent, flag]) in [
            (along, [Name::Along, Name::AlongExtent, Name::CutAlong]),
            (across, [Name::Across, Name::AcrossExtent, Name::CutAcross]),
        ] {
            let (part, whole) = cut.map_or((Quantity::ONE, Quantity::ONE), |index| {
                (self.held(index), loops[index].extent)
            });
            plan.value(name, part);
            plan.value(extent, whole);
            let overlaps = self.skew.is_some_and(|skew| cut == Some(skew.across));
            plan.flag(flag, overlaps || !whole.baked || whole.get % part.get != 0);
        }

        let overhang = if realign { PACKET - size } else { 0 };
        let chunks_per_run = (self.run_length(0) * size + overhang).div_ceil(PACKET);
        let source_cut = along.map_or(0, |index| loops[index].extent.get * self.run_unit(0).get);
        if realign || (self.run_length(0).get | source_cut) * size % PACKET != 0 {
            plan.clip(call, call.nest.source);
        }
        plan.walk(Walk::SourceRuns, self.between_runs(0).into_iter().map(in_box));
        plan.value(Name::SourceRunUnit, self.run_unit(0));
        plan.flag(Name::AlongEndsRun, self.frontier(0).is_some());
        plan.divisor(Name::ChunksPerRun, chunks_per_run);
        plan.value(Name::Chunks, chunks_per_run * self.product(&self.between_runs(0)));

        // Runs that are neighbours in shared memory go to neighbouring threads.
        let mut between = self.between_runs(1);
        between.sort_unstable_by_key(|&index| (strides[index].get, index));
        let (runs, packets_per_run) = (self.product(&between), stored_length / lanes);
        plan.walk(Walk::DestinationRuns, between.into_iter().map(in_box));
        plan.walk(Walk::DestinationRun, self.run(1).iter().copied().map(in_box));
        plan.value(Name::DestinationRunUnit, self.run_unit(1));
        plan.flag(Name::AcrossEndsRun, across.is_some());
        plan.flag(Name::RealignStores, !self.aligned(1));
        plan.flag(Name::Skewed, self.skew.is_some());
        plan.value(Name::StoreAlignment, self.skew.map_or(PACKET, |skew| skew.alignment));
        plan.value(Name::StoredLength, stored_length);
        plan.value(Name::Runs, runs);
        plan.divisor(Name::PacketsPerRun, packets_per_run.combine(1, i64::max));
        plan.value(Name::Packets, packets_per_run * runs);
        self.plan_gather(plan, &strides);

        let threads = tuning::BOX_THREADS;
        plan.launch(call, boxes, threads.into(), threads, self.shared_bytes());
    }

    /// Whether each packet lies within one iteration of every loop but the first.
    fn has_even_lanes(&self, lanes: i64) -> bool {
        self.has_whole_packets(lanes) || self.run_length(1).get == self.held(self.run(1)[0]).get
    }

    fn has_whole_packets(&self, lanes: i64) -> bool {
        self.aligned(1) && self.extents[self.run(1)[0]].get % lanes == 0
    }

    /// Sets how the ports are reached. Each packet starts where the destination is aligned.
    fn start(&self, plan: &mut Plan, lanes: i64) {
        let (call, loops, run) = (self.call, &self.call.nest.loops, self.run(1));
        let (source, within) = (call.nest.source, &loops[run[0]]);
        let others = if self.stores_to_tile() { &loops[1..] } else { &loops[..] };
        let packets = Packets { early: !self.stores_to_tile(), ..Packets::of(lanes) };
        plan.start(
            call,
            Skeleton::StagedTransform,
            packets,
            Lanes { within, abreast: &Loop::unit(false), others },
        );
        for access in &mut plan.kernel.accesses {
            let runs_on = |pair: &[usize]| {
                loops[pair[1]].follows(&loops[pair[0]], Channel::offset(access.port))
            };
            if access.port == source {
                access.pattern = Pattern::Boxed;
            } else if !self.has_even_lanes(lanes)
                && (access.tile.is_some() || !run.windows(2).all(runs_on))
            {
                access.pattern = Pattern::Walked;
            }
        }
        plan.flag(
            Name::Prefetches,
            call.heavy_ports().any(|port| port != source && call.reads(port)),
        );
        if plan.kernel.has(Name::Prefetches) {
            plan.kernel
                .accesses
                .iter_mut()
                .for_each(|access| access.held = call.is_heavy(access.port));
        }
    }

    /// Finds the cheapest way to the shared-memory addresses of a packet's lanes.
    fn plan_gather(&self, plan: &mut Plan, strides: &PerLoop) {
        let (first, lanes) = (self.run(1)[0], plan.kernel.packets.lanes as i64);
        let step = strides[first] * self.size(0);
        let shift = self.swizzle_shift(strides, lanes);
        // The lanes then differ only in bits between those that the swizzle changes and those that it reads.
        let swizzle_once = self.has_whole_packets(lanes)
            && self.aligned(0)
            && self.between_runs(0).first() == Some(&first)
            && step.get >= BANK_ROW
            && shift.is_some_and(|shift| step.get * lanes == 1 << (shift + 4));
        plan.value(Name::SwizzleShift, shift.unwrap_or(0));
        plan.value(Name::SwizzleMask, if shift.is_some() { BANK_ROW - PACKET } else { 0 });
        plan.value(Name::LaneStep, step);
        plan.flag(Name::EvenLanes, self.has_even_lanes(lanes));
        plan.flag(Name::WrapsOnce, self.extents[first].get >= lanes && lanes > 2);
        plan.divisor(Name::LaneLoop, self.extents[first]);
        plan.flag(Name::SwizzleOnce, swizzle_once);
    }
}
