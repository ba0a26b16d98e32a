//! The rules of the staged-transform skeleton. Its loops come fastest in the destination first.
//!
//! A side's chain is the loops that together make one unbroken run of it. The box grows along both chains in turn.

use arrayvec::ArrayVec;

use super::builder::{Digit, Lists, Plan};
use super::call::{Call, PACKET, power_below};
use super::kernel::{ACROSS, ALONG, Access, STAGED, Skeleton};
use super::target::MAX_SHARED_BYTES;
use crate::math;
use crate::plan::nest::{DESTINATION, MAX_LOOPS, SOURCE};
use crate::plan::value::Value;

/// A source run below this would use too little of the chunks that are copied for it.
const LEAST_RUN_BYTES: i64 = 16;
/// The swizzle permutes the chunks of a row of banks.
const BANK_ROW: i64 = 128;

type Indices = ArrayVec<usize, MAX_LOOPS>;
type PerLoop = ArrayVec<Value, MAX_LOOPS>;

pub struct Shape<'a> {
    call: Call<'a>,
    /// The source's chain and the destination's.
    chains: [Indices; 2],
    /// The box's extent in each loop.
    extents: PerLoop,
    skew: Option<Skew>,
}

/// How a box holds the start of the next one, so that its stores can start and end on aligned addresses.
#[derive(Clone, Copy)]
struct Skew {
    /// The loop that ends the destination's runs.
    across: usize,
    /// The iterations of it that the two boxes share.
    overlap: Value,
    alignment: i64,
}

fn chain(call: &Call<'_>, side: usize) -> Indices {
    let loops = &call.nest.loops;
    let mut chain = Indices::new();
    let mut length = 1;
    while let Some(next) = (0..loops.len()).find(|&index| loops[index].stride(side) == length) {
        chain.push(next);
        length *= loops[next].extent.get;
    }
    chain
}

impl<'a> Shape<'a> {
    pub fn choose(call: &Call<'a>) -> Option<Self> {
        if call.tile(SOURCE).is_some() || call.tile(DESTINATION).is_some() {
            return None;
        }
        let mut call = call.clone();
        if let Some(backward) =
            call.nest.loops[1..].iter_mut().find(|each| each.stride(SOURCE) == -1)
        {
            backward.flip(&mut call.nest.start);
        }
        let chains = [SOURCE, DESTINATION].map(|side| chain(&call, side));
        let extents = call.nest.loops.iter().map(|_| Value::ONE).collect();
        let mut shape = Shape { call, chains, extents, skew: None };
        shape.grow();
        let t = shape.call.target.tuning;
        if t.e0 > 0 { for (index, e) in [t.e0, t.e1, t.e2, t.e3, t.e4, t.e5].into_iter().enumerate().take(shape.extents.len()) { shape.extents[index] = e.max(1).min(shape.call.nest.loops[index].extent.get).into(); } }
        shape.skew = shape.choose_skew();
        if shape.staged_strides().1 * shape.call.size(SOURCE) > MAX_SHARED_BYTES - BANK_ROW {
            shape.skew = None;
        }
        let usable = shape.run_length(0).get * shape.call.size(SOURCE) >= LEAST_RUN_BYTES
            && !shape.chains[1].is_empty();
        usable.then_some(shape)
    }

    fn is_whole(&self, index: usize) -> bool {
        self.extents[index].get == self.call.nest.loops[index].extent.get
    }

    /// The first loop of a chain that the box does not cover.
    fn frontier(&self, chain: usize) -> Option<usize> {
        self.chains[chain].iter().copied().find(|&index| !self.is_whole(index))
    }

    /// The loops of a chain that make up the box's runs.
    fn run(&self, chain: usize) -> &[usize] {
        let whole = self.chains[chain].iter().take_while(|&&index| self.is_whole(index)).count();
        &self.chains[chain][..self.chains[chain].len().min(whole + 1)]
    }

    /// The iterations of a loop that are in shared memory.
    fn held(&self, index: usize) -> Value {
        let skew = self.skew.filter(|skew| skew.across == index);
        self.extents[index] + skew.map_or(Value::ZERO, |skew| skew.overlap)
    }

    fn product<'i>(&self, indices: impl IntoIterator<Item = &'i usize>) -> Value {
        indices.into_iter().fold(Value::ONE, |product, &index| product * self.held(index))
    }

    fn run_length(&self, chain: usize) -> Value {
        self.product(self.run(chain))
    }

    /// The elements of a run for each iteration of the loop that ends it.
    fn run_unit(&self, chain: usize) -> Value {
        self.product(self.run(chain).iter().filter(|&&index| self.is_whole(index)))
    }

    /// The loops of the box that lead from one run of a side to another.
    fn between_runs(&self, chain: usize) -> Indices {
        let outside =
            |index: &usize| self.extents[*index].get > 1 && !self.run(chain).contains(index);
        (0..self.extents.len()).filter(outside).collect()
    }

    /// A loop that grows only when both chains have ended.
    fn spare(&self) -> Option<usize> {
        let ended = self.frontier(0).is_none() && self.frontier(1).is_none();
        (0..self.extents.len()).find(|&index| ended && !self.is_whole(index))
    }

    /// Doubles the box along the side whose runs are shorter, while it fits.
    fn grow(&mut self) {
        let (tuning, sizes) =
            (self.call.target.tuning, [SOURCE, DESTINATION].map(|side| self.call.size(side)));
        // A widening box is mostly stores, and a small job needs enough boxes to fill the GPU.
        let share = crate::plan::nest::count(&self.call.nest.loops).get
            / (2 * self.call.target.multiprocessors);
        let budget = (tuning.box_bytes / sizes[0].max(sizes[1] / 2)).min(if share < 8192 {
            4096
        } else {
            i64::MAX
        });
        loop {
            let bytes = [0, 1].map(|chain| self.run_length(chain).get * sizes[chain]);
            let first = usize::from(bytes[1] * 4 <= bytes[0] * (3 + tuning.box_bias));
            let Some(index) = self.frontier(first).or(self.frontier(1 - first)).or(self.spare())
            else {
                return;
            };
            let (before, extent) = (self.extents[index], self.call.nest.loops[index].extent);
            // Taking a whole loop early saves a second, nearly empty, box along it.
            let grown = [(3, extent), (0, before * 2)].into_iter().filter(|&(reach, grown)| {
                if reach == 0 { grown.get < extent.get } else { extent.get <= reach * before.get }
            });
            let fits = |shape: &Self| {
                let elements: i64 = shape.extents.iter().map(|extent| extent.get).product();
                let shared = shape.staged_strides().1 * sizes[0];
                elements <= budget * 5 / 4
                    && shared <= (tuning.box_bytes * 3 / 2).min(MAX_SHARED_BYTES - BANK_ROW)
            };
            let mut candidates = grown;
            let grew = candidates.any(|(_, grown)| {
                self.extents[index] = grown;
                fits(self)
            });
            if !grew {
                self.extents[index] = before;
                return;
            }
        }
    }

    fn choose_skew(&self) -> Option<Skew> {
        let across = self.frontier(1).filter(|_| !self.aligned(1))?;
        let tuning = self.call.target.tuning;
        let (size, extent) = (self.call.size(DESTINATION), self.extents[across].get);
        let alignment = (1 << (self.run_length(1).get * size).trailing_zeros()).min(tuning.skew_bytes);
        let overlap = Value::baked(alignment / size - 1).div_ceil(self.run_unit(1));
        let boxes = self.call.nest.loops[across].extent.div_ceil(extent).get;
        (alignment >= PACKET && 2 * overlap.get <= extent && boxes >= tuning.skew_boxes)
            .then_some(Skew { across, overlap, alignment })
    }

    /// Whether every run of a side starts on a 16-byte boundary, in every box.
    fn aligned(&self, chain: usize) -> bool {
        let (call, side) = (&self.call, [SOURCE, DESTINATION][chain]);
        let keeps = |index: usize| {
            let each = &call.nest.loops[index];
            match self.run(chain).contains(&index) {
                true => {
                    self.is_whole(index)
                        || call.keeps_aligned(&each.stepped(self.extents[index]), side, PACKET)
                }
                false => call.keeps_aligned(each, side, PACKET),
            }
        };
        call.starts_aligned(side, PACKET) && (0..self.extents.len()).all(keeps)
    }

    /// Each loop's stride in shared memory, and the elements that the box takes there.
    fn staged_strides(&self) -> (PerLoop, i64) {
        let (loops, chunk) = (&self.call.nest.loops, PACKET / self.call.size(SOURCE));
        let mut strides: PerLoop = loops.iter().map(|_| Value::ZERO).collect();
        for &index in self.run(0) {
            strides[index] = loops[index].strides[SOURCE];
        }
        // Misaligned runs stay a chunk apart, so that no two share one.
        let mut size = self.run_length(0) + if self.aligned(0) { 0 } else { chunk - 1 };
        for index in self.between_runs(0) {
            let padded =
                |size: i64, stride: i64| size + stride.wrapping_sub(size).rem_euclid(chunk);
            let stride = loops[index].strides[SOURCE];
            let known = Value { baked: stride.baked || stride.get % chunk == 0, ..stride };
            strides[index] = size.combine(known, padded);
            size = strides[index] * self.held(index);
        }
        (strides, size.get + 2 * chunk)
    }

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
        let (call, loops) = (&self.call, &self.call.nest.loops);
        let (size, lanes) = (call.size(SOURCE), PACKET / call.size(DESTINATION));
        let (along, across) = (self.frontier(0).or(self.spare()), self.frontier(1));
        let (strides, staged_size) = self.staged_strides();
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
        let stored_length = self.run_unit(1) * across.map_or(Value::ONE, |index| self.extents[index]);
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
        let cuts =
            if call.target.tuning.box_order == 0 { [across, along] } else { [along, across] };
        order.sort_unstable_by_key(|&index| {
            (cuts.iter().position(|&cut| cut == Some(index)).unwrap_or(2), index)
        });
        let boxes: i64 = order
            .iter()
            .map(|&index| loops[index].extent.div_ceil(self.extents[index]).get)
            .product();
        plan.walk("boxes", order.iter().map(|&index| digit(index, self.extents[index])));
        for (cut, [name, extent, flag]) in [
            (along, ["along", "along_extent", "cut_along"]),
            (across, ["across", "across_extent", "cut_across"]),
        ] {
            let (part, whole) = cut.map_or((Value::ONE, Value::ONE), |index| {
                (self.held(index), loops[index].extent)
            });
            plan.value(name, part);
            plan.value(extent, whole);
            let overlaps = self.skew.is_some_and(|skew| cut == Some(skew.across));
            plan.flag(flag, overlaps || !whole.baked || whole.get % part.get != 0);
        }

        let overhang = if access.realign { PACKET - size } else { 0 };
        let chunks_per_run = (self.run_length(0) * size + overhang).div_ceil(PACKET);
        let source_cut = along.map_or(0, |index| loops[index].extent.get * self.run_unit(0).get);
        plan.flag(
            "clip",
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

        let threads = call.target.tuning.box_threads;
        plan.launch(
            boxes,
            threads.into(),
            threads,
            math::i64::round_up(staged_size * size, BANK_ROW),
        )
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
