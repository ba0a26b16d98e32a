//! The rules of the staged-transform skeleton, in which a block moves a box.

use super::box_shape::{BANK_ROW, PerLoop, Shape, is_small};
use super::runs::{LONG_RUN_BYTES, along_first};
use super::{Rules, Skeleton, stream};
use crate::few::sort_few;
use crate::lean::{Lean, LeanArray};
use crate::plan::channel::Channel;
use crate::plan::gpu::access::{Lanes, Pattern};
use crate::plan::gpu::bind::Grid;
use crate::plan::gpu::budget::HEAVY_WORK;
use crate::plan::gpu::call::{Call, MAX_LANES, PACKET, SECTOR, Tier, power_below};
use crate::plan::gpu::kernel::{Edge, Kernel, Packets};
use crate::plan::gpu::menu::{Class, Menu};
use crate::plan::gpu::numbers::{Divisor, Walk, Writer, parameters};
use crate::plan::nest::{Indices, Loop, count};
use crate::plan::quantity::Quantity;

const THREADS: i64 = 512;
/// The most lanes of a packet whose source has elements of 8 bytes or more.
const WIDE_LANES: i64 = 4;

/// How the lanes of a packet lie in the loops of the destination's run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gather {
    /// Within one iteration of every loop but the first.
    Even,
    /// They pass the end of the first loop at most once.
    WrapsOnce,
    /// Within one iteration of every loop but the first two.
    TwoLoops,
    Walked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StagedTransform {
    /// The box is baked in.
    Fixed { is_small: bool },
    /// Its walks have a digit for every loop if it `is_deep`, and else for about half.
    Told { gather: Gather, is_deep: bool },
}

parameters! {
    /// On each of the two loops that cut a box: its part, their extent, whether the last part is short, and whether
    /// the loop ends a side's runs.
    along: Quantity,
    along_extent: Quantity,
    cut_along: bool,
    along_ends_run: Quantity,
    across: Quantity,
    across_extent: Quantity,
    cut_across: bool,
    across_ends_run: Quantity,

    source_size: Quantity,
    source_run_unit: Quantity,
    /// As [`Shape::backward`].
    backward: Quantity,
    backward_step: Quantity,
    realign: Quantity,
    chunks: Quantity,
    chunks_per_run: Divisor,

    destination_size_log2: Quantity,
    destination_run_unit: Quantity,
    store_alignment: Quantity,
    realign_stores: Quantity,
    /// Whether runs have heads or tails.
    masked: Quantity,
    skewed: Quantity,
    stored_length: Quantity,
    runs: Quantity,
    packets: Quantity,
    packets_per_run: Divisor,

    swizzle_shift: Quantity,
    swizzle_mask: Quantity,
    even_lanes: bool,
    wraps_once: bool,
    two_loops: bool,
    /// The first loop of a stored run: its extent, its inverse in 16 bits, and in shared memory its step and its jump
    /// at the end.
    lane_loop: Divisor,
    lane_inverse: Quantity,
    lane_step: Quantity,
    lane_jump: Quantity,
}

/// The input that a box would hold, if its runs are not the destination's, or are too short.
pub fn port_to_stage(call: &Call) -> Option<usize> {
    let (first, destination) = (&call.loops[0], call.destination);
    if count(&call.loops[1..]).get == 1 || call.bits(destination) < 8 || call.is_table(destination)
    {
        return None;
    }
    let inputs = call.heavy_ports().filter(|&port| {
        call.reads(port)
            && call.bits(port) >= 8
            && !call.is_table(port)
            && call.tile(port).is_none()
    });
    let runs_along = |port: usize| first.moves(port).0.abs() <= 1;
    // One that is also written is already in the order of the stores.
    let port =
        inputs.min_by_key(|&port| (runs_along(port), call.writes(port), -call.weight(port)))?;
    let is_untidy = || {
        let packets = stream::packets(call);
        let (pattern, aligned) = along_first(call).pattern(port, &packets);
        let is_shifted = pattern != Pattern::Repeated
            && (aligned as i64) < call.per_packet(port).min(packets.lanes as i64);
        packets.edge != Edge::None || is_shifted
    };
    let bytes = first.extent.get.saturating_mul(call.size(port).min(call.size(destination)));
    let streams =
        runs_along(port) && bytes >= 2 * SECTOR && (bytes >= LONG_RUN_BYTES || !is_untidy());
    (!streams && (call.tier != Tier::General || port == call.source)).then_some(port)
}

/// For a map that gains from a box, if the menu has a kernel for it.
pub fn classify(call: &mut Call, menu: Menu) -> Option<Class> {
    let (source, staged) = (call.source, port_to_stage(call)?);
    call.source = staged;
    let found = schemes(call)
        .into_iter()
        .flatten()
        .find_map(|(scheme, is_tidy)| menu.settle(call, scheme, is_tidy));
    if found.is_none() {
        call.source = source;
    }
    found
}

/// A packet of the destination, unless a thread would have no registers for so many elements of the source.
fn lanes(call: &Call) -> i64 {
    call.per_packet(call.destination).min(if call.size(call.source) >= 8 {
        WIDE_LANES
    } else {
        MAX_LANES
    })
}

/// Those that would be right, the best first, each with whether the call is tidy for it.
fn schemes(call: &Call) -> arrayvec::ArrayVec<Option<(StagedTransform, bool)>, 9> {
    let (destination, lanes, is_small) = (call.destination, lanes(call), is_small(call));
    let is_usable = |shape: &Shape<'_>| {
        // A shorter run would use too little of the chunks that are copied for it.
        shape.run_length(0).get * shape.size(0) >= PACKET
            && (!shape.stores_to_tile()
                || (along_first(call).pattern(destination, &Packets::of(lanes)).0
                    == Pattern::Forward
                    && shape.extents[shape.run(1)[0]].get % lanes == 0))
    };
    let Some(shape) = Shape::choose(call, is_small).filter(is_usable) else {
        return Default::default();
    };
    let is_tidy = call.is_tidy(lanes);
    let keeps_sectors = |port: usize| {
        let strides = call.loops.iter().map(|each| each.strides.get(Channel::offset(port)));
        call.starts_aligned(port, PACKET)
            && strides
                .filter(|stride| !stride.baked)
                .all(|stride| stride.get.wrapping_mul(call.size(port)) % SECTOR == 0)
    };
    let is_fixed = call.tier == Tier::Static
        || (call.tier == Tier::Regular
            && shape.is_static()
            && keeps_sectors(call.source)
            && keeps_sectors(destination));
    let needed = [shape.between_runs(0).len(), shape.between_runs(1).len(), shape.run(1).len()];
    let is_shallow = needed.iter().paired(digits(call, false)).all(|(&needed, few)| needed <= few);
    let mut schemes = arrayvec::ArrayVec::new();
    schemes.push(is_fixed.then_some((StagedTransform::Fixed { is_small }, is_tidy)));
    for gather in [Gather::Even, Gather::TwoLoops, Gather::WrapsOnce, Gather::Walked] {
        for is_deep in [false, true] {
            let is_right =
                shape.allows(gather) && (is_deep || is_shallow) && call.has_arguments_for(4);
            let told = StagedTransform::Told { gather, is_deep };
            schemes.push(is_right.then_some((told, is_tidy && gather == Gather::Even)));
        }
    }
    schemes
}

/// The digits of the walks inside a box that is told: between each side's runs, and along a stored run.
fn digits(call: &Call, is_deep: bool) -> [usize; 3] {
    let most = call.loops.len();
    let between = most.div_ceil(2).max(2).min(most);
    if is_deep { [most; 3] } else { [between, between, between.max((most * 2).div_ceil(3))] }
}

impl Shape<'_> {
    fn lanes(&self) -> i64 {
        lanes(self.call)
    }

    fn has_whole_packets(&self) -> bool {
        self.aligned(1) && self.extents[self.run(1)[0]].get % self.lanes() == 0
    }

    fn allows(&self, gather: Gather) -> bool {
        let (run, lanes) = (self.run(1), self.lanes());
        let first = self.held(run[0]).get;
        match gather {
            Gather::Even => self.has_whole_packets() || self.run_length(1).get == first,
            Gather::WrapsOnce => first >= lanes && lanes > 2,
            Gather::TwoLoops => {
                run.len() == 2
                    || (run.len() > 2
                        && self.aligned(1)
                        && self.product(&run[..2]).get % lanes == 0)
            }
            Gather::Walked => true,
        }
    }

    /// The shift that brings the bits in which neighbouring threads' addresses differ onto the chunk's number.
    fn swizzle_shift(&self, strides: &PerLoop) -> Option<i64> {
        let (run, lanes) = (self.run(1), self.lanes());
        let (first, second) = (run[0], *run.get(1).unwrap_or(&run[0]));
        let extent = self.extents[first].get;
        let step = match extent >= lanes && strides[first].get.abs() > 1 {
            true => strides[first].get * lanes,
            false => strides[second].get * power_below(lanes / extent),
        };
        let zeros = i64::from((step * self.size(0)).trailing_zeros());
        (5..32).contains(&zeros).then_some((zeros - 4).max(3))
    }
}

impl StagedTransform {
    fn shape(self, call: &Call) -> (Shape<'_>, Gather) {
        let chosen =
            |is_small| Shape::choose(call, is_small).expect("the first stage has found a box");
        match self {
            StagedTransform::Told { gather, .. } if call.is_outline => {
                (Shape::of_one_element(call), gather)
            }
            StagedTransform::Told { gather, .. } => (chosen(is_small(call)), gather),
            StagedTransform::Fixed { is_small } => {
                let (shape, cheaper) =
                    (chosen(is_small), [Gather::Even, Gather::WrapsOnce, Gather::TwoLoops]);
                let gather = cheaper.into_iter().find(|&gather| shape.allows(gather));
                (shape, gather.unwrap_or(Gather::Walked))
            }
        }
    }

    fn is_fixed(self) -> bool {
        matches!(self, StagedTransform::Fixed { .. })
    }

    /// Writes the walks, given the loops that cut the box. Returns the number of boxes.
    fn write_walks(
        self,
        writer: &mut Writer<'_>,
        shape: &Shape<'_>,
        strides: &PerLoop,
        cuts: [Option<usize>; 2],
    ) -> i64 {
        let (loops, [along, across]) = (&shape.call.loops, cuts);
        let digit = |index: usize, step: Quantity| {
            let coordinate = |cut| if cut == Some(index) { step } else { Quantity::ZERO };
            loops[index]
                .stepped(step)
                .with(Channel::ALONG, coordinate(along))
                .with(Channel::ACROSS, coordinate(across))
        };
        let in_box = |&index: &usize| {
            Loop { extent: shape.held(index), ..digit(index, Quantity::ONE) }
                .with(Channel::STAGED, strides[index])
        };
        let own = [Channel::ALONG, Channel::ACROSS, Channel::STAGED];
        let mut between = shape.between_runs(1);
        // Runs that are neighbours in shared memory go to neighbouring threads.
        sort_few(&mut between, |&index| (strides[index].get, index));
        let inside = [
            (Walk::SourceRuns, &shape.between_runs(0)[..]),
            (Walk::DestinationRuns, &between),
            (Walk::DestinationRun, shape.run(1)),
        ];
        for (at, (walk, indices)) in inside.into_iter().enumerate() {
            match self {
                StagedTransform::Fixed { .. } => writer.walk(walk, indices.iter().map(in_box)),
                StagedTransform::Told { is_deep, .. } => writer.any_walk(
                    walk,
                    indices.iter().map(in_box),
                    digits(shape.call, is_deep)[at],
                    &own,
                ),
            }
        }

        // Boxes that run together are neighbours on both sides, so the L2 joins the sectors that they share.
        let mut order: Indices = (0..loops.len()).filter(|&index| !shape.is_whole(index)).arrayed();
        let boxes_in = |index: usize| loops[index].extent.div_ceil(shape.extents[index]).get;
        // Misaligned runs of the source share their end sectors, which the L2 would drop during a long walk across.
        let may_choose = !self.is_fixed() || shape.call.tier == Tier::Static;
        let is_narrow = || along.map(|index| 4 * boxes_in(index)) < across.map(boxes_in);
        let goes_along = may_choose && !shape.aligned(0) && is_narrow();
        let cuts = if goes_along { [along, across] } else { [across, along] };
        sort_few(&mut order, |&index| {
            (cuts.iter().position(|&cut| cut == Some(index)).unwrap_or(2), index)
        });
        let boxes = order.iter().map(|&index| digit(index, shape.extents[index]));
        match self.is_fixed() {
            true => writer.walk(Walk::Boxes, boxes),
            false => writer.any_walk(Walk::Boxes, boxes, loops.len(), &own),
        }
        order.into_iter().map(boxes_in).fold(1, i64::saturating_mul)
    }
}

impl Rules for StagedTransform {
    /// Each packet starts where the destination is aligned.
    fn lanes<'a>(&self, call: &'a Call) -> Lanes<'a> {
        let mut lanes = along_first(call);
        if !call.writes(call.source) {
            lanes.within.strides.set(Channel::offset(call.source), Quantity::ZERO);
        }
        if call.tile(call.destination).is_some() {
            lanes
        } else {
            Lanes { others: &call.loops, ..lanes }
        }
    }

    fn choose(&self, call: &Call) -> Kernel {
        let ((shape, gather), destination) = (self.shape(call), call.destination);
        let (lanes, wraps) = (shape.lanes(), gather != Gather::Even);
        let packets = Packets {
            early: (!shape.stores_to_tile()).then_some(destination),
            wraps,
            ..Packets::of(lanes)
        };
        // More small blocks fit, so where there is much to compute some load while others gather.
        let is_wrapping = matches!(gather, Gather::WrapsOnce | Gather::TwoLoops);
        let is_busy =
            !self.is_fixed() || lanes == PACKET && (is_wrapping || call.work() >= HEAVY_WORK);
        let mut kernel = Kernel::new(
            Skeleton::StagedTransform,
            &self.lanes(call),
            packets,
            THREADS >> u32::from(is_busy),
        );
        // The box of a call's part has no kernel for tidy calls.
        kernel.is_often_tidy = !call.loops[0].extent.baked;
        let runs_on = |port: usize| match self.is_fixed() {
            true => shape.run(1).windows(2).all(|pair| {
                call.loops[pair[1]].follows(&call.loops[pair[0]], Channel::offset(port))
            }),
            false => call.operands[port].twin == call.operands[destination].twin,
        };
        for access in &mut kernel.accesses {
            if access.port == call.source {
                let cut = shape
                    .frontier(0)
                    .or(shape.spare())
                    .map_or(0, |index| call.loops[index].extent.get * shape.run_unit(0).get);
                let is_whole_chunks =
                    (shape.run_length(0).get | cut).wrapping_mul(shape.size(0)) % PACKET == 0;
                access.overhangs = !(self.is_fixed() && shape.aligned(0) && is_whole_chunks);
                (access.pattern, access.aligned) = (Pattern::Boxed, 1);
            } else if wraps && (access.tile.is_some() || !runs_on(access.port)) {
                (access.pattern, access.aligned) = (Pattern::Walked, 1);
            }
        }
        kernel
    }

    fn bind(&self, kernel: &Kernel, writer: &mut Writer<'_>) -> Grid {
        let (call, is_fixed) = (writer.call, self.is_fixed());
        let (shape, gather) = self.shape(call);
        let (size, lanes, run) = (shape.size(0), shape.lanes(), shape.run(1));
        let (along, across) = (shape.frontier(0).or(shape.spare()), shape.frontier(1));
        let (strides, _) = shape.staged_strides();
        let boxes = self.write_walks(writer, &shape, &strides, [along, across]);

        let chosen = |number: Quantity| number.baked_if(is_fixed);
        let switch = |on: bool| chosen(i64::from(on).into());
        let [(along_part, along_extent, cut_along), (across_part, across_extent, cut_across)] =
            [along, across].mapped(|cut| {
                let (part, whole) = cut.map_or((Quantity::ONE, Quantity::ONE), |index| {
                    (shape.held(index), call.loops[index].extent)
                });
                let overlaps = shape.skew.is_some_and(|skew| cut == Some(skew.across));
                (chosen(part), chosen(whole), overlaps || !is_fixed || whole.get % part.get != 0)
            });
        let realign = !shape.aligned(0);
        let chunks_per_run =
            (shape.run_length(0) * size + if realign { PACKET - size } else { 0 }).div_ceil(PACKET);
        let stored_length =
            shape.run_unit(1) * across.map_or(Quantity::ONE, |index| shape.extents[index]);
        let cut_length =
            across.map_or(0, |index| call.loops[index].extent.get * shape.run_unit(1).get);
        let (runs, packets_per_run) =
            (shape.product(&shape.between_runs(1)), stored_length / lanes);
        let [backward, backward_step] = shape.backward().mapped(chosen);
        let (extent, step, shift) =
            (shape.extents[run[0]], strides[run[0]] * size, shape.swizzle_shift(&strides));
        Parameters {
            along: along_part,
            along_extent,
            cut_along,
            along_ends_run: switch(shape.frontier(0).is_some()),
            across: across_part,
            across_extent,
            cut_across,
            across_ends_run: switch(across.is_some()),
            source_size: size.into(),
            source_run_unit: chosen(shape.run_unit(0)),
            backward,
            backward_step,
            realign: switch(realign),
            chunks: chosen(chunks_per_run * shape.product(&shape.between_runs(0))),
            chunks_per_run: Divisor(chosen(chunks_per_run)),
            destination_size_log2: i64::from(shape.size(1).ilog2()).into(),
            destination_run_unit: chosen(shape.run_unit(1)),
            store_alignment: chosen(shape.skew.map_or(PACKET, |skew| skew.alignment).into()),
            realign_stores: switch(!shape.aligned(1)),
            masked: switch((stored_length.get | cut_length) % lanes != 0 || !shape.aligned(1)),
            skewed: switch(shape.skew.is_some()),
            stored_length: chosen(stored_length),
            runs: chosen(runs),
            packets: chosen(packets_per_run * runs),
            packets_per_run: Divisor(chosen(packets_per_run)),
            swizzle_shift: chosen(shift.unwrap_or(0).into()),
            swizzle_mask: chosen(shift.map_or(0, |_| BANK_ROW - PACKET).into()),
            even_lanes: gather == Gather::Even,
            wraps_once: gather == Gather::WrapsOnce,
            two_loops: gather == Gather::TwoLoops,
            lane_loop: Divisor(chosen(extent)),
            lane_inverse: chosen(
                Quantity::baked(1 << 16).div_ceil(extent.combine(lanes, i64::min)),
            ),
            lane_step: chosen(step),
            lane_jump: chosen(
                run.get(1).map_or(Quantity::ZERO, |&second| strides[second] * size - extent * step),
            ),
        }
        .write(writer);
        Grid {
            shared_bytes: shape.shared_bytes(),
            ..Grid::new(call, boxes, kernel.max_threads.into())
        }
    }
}
