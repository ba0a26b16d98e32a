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

/// How the lanes of a packet lie in the loops of the destination's run.
#[derive(Clone, Copy, PartialEq)]
enum Gather {
    /// Within one iteration of every loop but the first.
    Even,
    /// They pass the end of the first loop at most once.
    WrapsOnce,
    /// Within one iteration of every loop but the first two.
    TwoLoops,
    Walked,
}

impl Shape<'_> {
    /// The shift that brings the bits in which neighbouring threads' addresses differ onto the chunk's number.
    fn swizzle_shift(&self, strides: &PerLoop, lanes: i64) -> Option<i64> {
        let (first, second) = match *self.run(1) {
            [first, second, ..] => (first, second),
            ref run => (run[0], run[0]),
        };
        let extent = self.extents[first].get;
        let step = match extent >= lanes && strides[first].get.abs() > 1 {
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
        let (variants, is_baked) = (&call.variants, self.is_baked());
        let chosen = |number: Quantity| number.baked_if(is_baked);
        let mut between = self.between_runs(1);
        // Runs that are neighbours in shared memory go to neighbouring threads.
        between.sort_unstable_by_key(|&index| (strides[index].get, index));
        let inside = [
            (Walk::SourceRuns, &self.between_runs(0)[..]),
            (Walk::DestinationRuns, &between),
            (Walk::DestinationRun, self.run(1)),
        ];
        let digits = self.digits(inside.map(|(_, indices)| indices.len()));
        let gather =
            self.gather(lanes, is_baked || digits[0] < variants.digits(false) || digits[0] <= 2);
        self.start(plan, lanes, gather == Gather::Even);
        let mut walk = |walk, loops: &mut dyn Iterator<Item = Loop>, digits: usize| {
            if is_baked {
                return plan.walk(walk, loops);
            }
            let loosened = |each: Loop| {
                let own = [Channel::ALONG, Channel::ACROSS, Channel::STAGED].into_iter();
                variants.loosened(own.fold(each, |each, channel| {
                    each.with(channel, Quantity::argument(each.stride(channel)))
                }))
            };
            let digit = |_| loosened(loops.next().unwrap_or(Loop::unit(false)));
            plan.walk(walk, (0..digits).map(digit));
        };
        for ((name, indices), digits) in inside.into_iter().zip(digits) {
            walk(name, &mut indices.iter().copied().map(in_box), digits);
        }

        // Boxes that run together are neighbours on both sides, so the L2 joins the sectors that they share.
        let mut order: Indices = (0..loops.len()).filter(|&index| !self.is_whole(index)).collect();
        let boxes_in = |index: usize| loops[index].extent.div_ceil(self.extents[index]).get;
        let narrow_source = along.map(|index| 4 * boxes_in(index)) < across.map(boxes_in);
        let cuts = if narrow_source { [along, across] } else { [across, along] };
        order.sort_unstable_by_key(|&index| {
            (cuts.iter().position(|&cut| cut == Some(index)).unwrap_or(2), index)
        });
        let boxes: i64 = order.iter().copied().map(boxes_in).product();
        let order = &mut order.iter().map(|&index| digit(index, self.extents[index]));
        if is_baked {
            let whole =
                (0..loops.len()).filter(|&index| loops[index].extent.baked && self.is_whole(index));
            plan.loose_walk(
                call,
                Walk::Boxes,
                order,
                0,
                variants.digits(false).saturating_sub(whole.count()),
            );
        } else {
            walk(Walk::Boxes, order, variants.digits(false));
        }
        for (cut, [name, extent, flag]) in [
            (along, [Name::Along, Name::AlongExtent, Name::CutAlong]),
            (across, [Name::Across, Name::AcrossExtent, Name::CutAcross]),
        ] {
            let (part, whole) = cut.map_or((Quantity::ONE, Quantity::ONE), |index| {
                (self.held(index), loops[index].extent)
            });
            plan.value(name, chosen(part));
            plan.value(extent, chosen(whole));
            let overlaps = self.skew.is_some_and(|skew| cut == Some(skew.across));
            plan.flag(flag, overlaps || !is_baked || whole.get % part.get != 0);
        }

        let overhang = if realign { PACKET - size } else { 0 };
        let chunks_per_run = (self.run_length(0) * size + overhang).div_ceil(PACKET);
        let source_cut = along.map_or(0, |index| loops[index].extent.get * self.run_unit(0).get);
        if realign || !is_baked || (self.run_length(0).get | source_cut) * size % PACKET != 0 {
            plan.clip(call, call.nest.source);
        }
        let (runs, packets_per_run) = (self.product(&between), stored_length / lanes);
        let [backward, backward_step] = self.backward();
        plan.value(Name::SourceSize, size);
        plan.value(Name::DestinationSizeLog2, i64::from(self.size(1).ilog2()));
        plan.divisor(Name::ChunksPerRun, chosen(chunks_per_run));
        plan.divisor(Name::PacketsPerRun, chosen(packets_per_run.combine(1, i64::max)));
        for (name, number) in [
            (Name::SourceRunUnit, self.run_unit(0)),
            (Name::Backward, backward),
            (Name::BackwardStep, backward_step),
            (Name::Chunks, chunks_per_run * self.product(&self.between_runs(0))),
            (Name::DestinationRunUnit, self.run_unit(1)),
            (Name::StoreAlignment, self.skew.map_or(PACKET, |skew| skew.alignment).into()),
            (Name::StoredLength, stored_length),
            (Name::Runs, runs),
            (Name::Packets, packets_per_run * runs),
        ] {
            plan.value(name, chosen(number));
        }
        for (name, flag) in [
            (Name::Realign, realign),
            (Name::Masked, ragged || !self.aligned(1)),
            (Name::AlongEndsRun, self.frontier(0).is_some()),
            (Name::AcrossEndsRun, across.is_some()),
            (Name::RealignStores, !self.aligned(1)),
            (Name::Skewed, self.skew.is_some()),
        ] {
            plan.switch(name, flag, is_baked);
        }
        self.plan_gather(plan, &strides, gather);

        let is_busy = match gather {
            Gather::WrapsOnce => lanes == PACKET,
            Gather::TwoLoops => lanes == PACKET || !is_baked,
            Gather::Even | Gather::Walked => false,
        };
        let threads = if is_busy { tuning::BUSY_BOX_THREADS } else { tuning::BOX_THREADS };
        plan.launch(call, boxes, threads.into(), threads, self.shared_bytes());
    }

    /// Whether the box is the same at any run-time extents. If not, they choose only a [`Gather`] and the walks' digits.
    fn is_baked(&self) -> bool {
        let is_outside = |index: usize| {
            self.extents[index].get == 1
                && self.spare() != Some(index)
                && !(0..2).any(|chain| self.run(chain).contains(&index))
        };
        let mut loops = self.call.nest.loops.iter().enumerate();
        !self.call.variants.loose || loops.all(|(index, each)| each.is_baked() || is_outside(index))
    }

    /// The digits of the walks inside a box of run-time extents: between each side's runs, and along a stored run.
    fn digits(&self, needed: [usize; 3]) -> [usize; 3] {
        let most = self.call.variants.digits(false);
        let between = most.div_ceil(2).max(2).min(most);
        let few = [between, between, between.max(most * 2 / 3)];
        let suffice = needed.iter().zip(&few).all(|(needed, few)| needed <= few);
        if suffice && !self.call.wide { few } else { [most; 3] }
    }

    /// The cheapest that is right. A rare box is not worth a kernel for each.
    fn gather(&self, lanes: i64, is_common: bool) -> Gather {
        let run = self.run(1);
        let first = self.held(run[0]).get;
        let in_two_loops =
            || run.len() == 2 || (self.aligned(1) && self.product(&run[..2]).get % lanes == 0);
        match () {
            () if self.has_whole_packets(lanes) || self.run_length(1).get == first => Gather::Even,
            () if first >= lanes && lanes > 2 && self.is_baked() => Gather::WrapsOnce,
            () if in_two_loops() && (self.is_baked() || !self.call.wide) => Gather::TwoLoops,
            () if first >= lanes && lanes > 2 && is_common => Gather::WrapsOnce,
            () => Gather::Walked,
        }
    }

    fn has_whole_packets(&self, lanes: i64) -> bool {
        self.aligned(1) && self.extents[self.run(1)[0]].get % lanes == 0
    }

    /// Sets how the ports are reached. Each packet starts where the destination is aligned.
    fn start(&self, plan: &mut Plan, lanes: i64, is_even: bool) {
        let (call, loops, run) = (self.call, &self.call.nest.loops, self.run(1));
        let (source, mut within) = (call.nest.source, loops[run[0]]);
        if !call.writes(source) {
            within.strides.set(Channel::offset(source), Quantity::ZERO);
        }
        if !is_even {
            call.variants.make_ragged();
        }
        let others = if self.stores_to_tile() { &loops[1..] } else { &loops[..] };
        let packets = Packets {
            early: (!self.stores_to_tile()).then_some(call.nest.destination),
            ..Packets::of(lanes)
        };
        plan.start(
            call,
            Skeleton::StagedTransform,
            packets,
            Lanes { within: &within, abreast: &Loop::unit(false), others },
        );
        for access in &mut plan.kernel.accesses {
            let runs_on = |pair: &[usize]| {
                loops[pair[1]].follows(&loops[pair[0]], Channel::offset(access.port))
            };
            if access.port == source {
                (access.pattern, access.aligned) = (Pattern::Boxed, 1);
            } else if !is_even && (access.tile.is_some() || !run.windows(2).all(runs_on)) {
                (access.pattern, access.aligned) = (Pattern::Walked, 1);
            }
        }
    }

    /// Sets the way to the shared-memory addresses of a packet's lanes.
    fn plan_gather(&self, plan: &mut Plan, strides: &PerLoop, gather: Gather) {
        let (run, lanes, is_baked) =
            (self.run(1), plan.kernel.packets.lanes as i64, self.is_baked());
        let (extent, step) = (self.extents[run[0]], strides[run[0]] * self.size(0));
        let shift = self.swizzle_shift(strides, lanes);
        // The lanes then differ only in bits between those that the swizzle changes and those that it reads.
        let swizzle_once = is_baked
            && self.has_whole_packets(lanes)
            && self.aligned(0)
            && self.between_runs(0).first() == Some(&run[0])
            && step.get >= BANK_ROW
            && shift.is_some_and(|shift| step.get * lanes == 1 << (shift + 4));
        let jump = run
            .get(1)
            .map_or(Quantity::ZERO, |&second| strides[second] * self.size(0) - extent * step);
        for (name, number) in [
            (Name::SwizzleShift, shift.unwrap_or(0).into()),
            (
                Name::SwizzleMask,
                Quantity::baked(if shift.is_some() { BANK_ROW - PACKET } else { 0 }),
            ),
            (Name::LaneStep, step),
            (Name::LaneJump, jump),
            (Name::LaneInverse, Quantity::baked(1 << 16).div_ceil(extent.combine(lanes, i64::min))),
        ] {
            plan.value(name, number.baked_if(is_baked));
        }
        plan.divisor(Name::LaneLoop, extent.baked_if(is_baked));
        plan.flag(Name::SwizzleOnce, swizzle_once);
        plan.flag(Name::EvenLanes, gather == Gather::Even);
        plan.flag(Name::WrapsOnce, gather == Gather::WrapsOnce);
        plan.flag(Name::TwoLoops, gather == Gather::TwoLoops);
    }
}
