//! The box that a block of the staged transform moves. The loops come fastest in the destination first.
//!
//! A side's chain is the loops that together make one unbroken run of it. The box grows along both chains in turn.

use arrayvec::ArrayVec;

use crate::lean::{Lean, LeanArray};
use crate::math;
use crate::plan::channel::Channel;
use crate::plan::gpu::budget::STAGE_BYTES;
use crate::plan::gpu::call::{Call, PACKET, SECTOR};
use crate::plan::gpu::target::MAX_SHARED_BYTES;
use crate::plan::nest::{Indices, Loop, MAX_LOOPS, count};
use crate::plan::quantity::Quantity;

/// A box gives both sides of a byte transpose runs of 128 bytes or more.
const BYTES: i64 = 32 << 10;
/// The elements of a box in a job too small to fill the GPU with larger ones.
const SMALL_ELEMENTS: i64 = 4096;
/// Up to this length, a misaligned run is stored whole: cut up, most of its boxes would have a head or a tail.
const WHOLE_RUN_BYTES: i64 = 1024;
/// With fewer boxes along a run, each has a head or a tail, and a skew saves nothing.
const SKEWED_BOXES: i64 = 3;
/// The swizzle permutes the chunks of a row of banks.
pub const BANK_ROW: i64 = 128;

pub type PerLoop = ArrayVec<Quantity, MAX_LOOPS>;

pub struct Shape<'a> {
    pub call: &'a Call,
    /// The source's chain and the destination's.
    chains: [Indices; 2],
    /// The box's extent in each loop.
    pub extents: PerLoop,
    pub skew: Option<Skew>,
}

/// How a box holds the start of the next one, so that its stores can start and end on aligned addresses.
#[derive(Clone, Copy)]
pub struct Skew {
    /// The loop that ends the destination's runs.
    pub across: usize,
    /// The iterations of it that the two boxes share.
    overlap: Quantity,
    pub alignment: i64,
}

/// The chain of a tile follows its `k`. The source's may run backwards through some of its loops.
fn chain(call: &Call, port: usize) -> Indices {
    let (loops, has_tile) = (&call.loops, call.tile(port).is_some());
    let continues = |each: &Loop, length: i64| {
        let (linear, tile) = each.moves(port);
        each.extent.get > 1
            && (linear.abs(), tile) == if has_tile { (0, length) } else { (length, 0) }
    };
    let mut chain = Indices::new();
    let mut length = 1;
    while let Some(next) = loops.iter().position(|each| continues(each, length)) {
        chain.push(next);
        length = length.saturating_mul(loops[next].extent.get);
    }
    chain
}

/// Whether a job needs small boxes, to have enough for the whole GPU.
pub fn is_small(call: &Call) -> bool {
    count(&call.loops).get / (2 * call.target.multiprocessors) < 2 * SMALL_ELEMENTS
}

impl<'a> Shape<'a> {
    /// `None` if a side has no runs, or if the destination's do not go forwards from the first loop on. In a general
    /// kernel, the loops may have been ordered and turned for another output.
    pub fn choose(call: &'a Call, is_small: bool) -> Option<Self> {
        let chains = [call.source, call.destination].map(|port| chain(call, port));
        let falls = |&index: &usize| call.loops[index].moves(call.destination).0 < 0;
        if chains[0].is_empty() || chains[1].first() != Some(&0) || chains[1].iter().any(falls) {
            return None;
        }
        let mut shape = Shape { chains, ..Shape::of_one_element(call) };
        let budget = shape.budget(is_small);
        shape.take_short_misaligned_loops(budget);
        shape.grow(budget);
        shape.skew = shape.choose_skew();
        if shape.skew.is_some() && shape.shared_bytes() > MAX_SHARED_BYTES {
            shape.skew = None;
        }
        Some(shape)
    }

    pub fn of_one_element(call: &'a Call) -> Self {
        let extents = call.loops.iter().map(|_| Quantity::ONE).arrayed();
        Shape { call, chains: [(); 2].map(|()| Indices::from_iter([0])), extents, skew: None }
    }

    /// The port whose runs a chain follows.
    fn port(&self, chain: usize) -> usize {
        [self.call.source, self.call.destination][chain]
    }

    /// The size of that port's elements.
    #[inline(never)]
    pub fn size(&self, chain: usize) -> i64 {
        self.call.size(self.port(chain))
    }

    /// Whether the destination has a tile, whose packets are all whole and aligned.
    pub fn stores_to_tile(&self) -> bool {
        self.call.tile(self.port(1)).is_some()
    }

    pub fn is_whole(&self, index: usize) -> bool {
        self.extents[index].get == self.call.loops[index].extent.get
    }

    /// The first loop of a chain that the box does not cover.
    #[inline(never)]
    pub fn frontier(&self, chain: usize) -> Option<usize> {
        self.chains[chain].iter().copied().find(|&index| !self.is_whole(index))
    }

    /// The loops of a chain that make up the box's runs.
    #[inline(never)]
    pub fn run(&self, chain: usize) -> &[usize] {
        let whole = self.chains[chain].iter().take_while(|&&index| self.is_whole(index)).count();
        &self.chains[chain][..self.chains[chain].len().min(whole + 1)]
    }

    /// The iterations of a loop that are in shared memory.
    #[inline(never)]
    pub fn held(&self, index: usize) -> Quantity {
        let skew = self.skew.filter(|skew| skew.across == index);
        self.extents[index] + skew.map_or(Quantity::ZERO, |skew| skew.overlap)
    }

    pub fn product<'i>(&self, indices: impl IntoIterator<Item = &'i usize>) -> Quantity {
        indices.into_iter().fold(Quantity::ONE, |product, &index| product * self.held(index))
    }

    #[inline(never)]
    pub fn run_length(&self, chain: usize) -> Quantity {
        let mut length = Quantity::ONE;
        for &index in &self.chains[chain] {
            length = length * self.held(index);
            if !self.is_whole(index) {
                break;
            }
        }
        length
    }

    /// The elements of a run for each iteration of the loop that ends it.
    pub fn run_unit(&self, chain: usize) -> Quantity {
        self.product(self.run(chain).iter().filter(|&&index| self.is_whole(index)))
    }

    /// The elements of a source run that come before its first in memory: those that its whole loops give, and those
    /// for each iteration after the first of the loop that ends it.
    pub fn backward(&self) -> [Quantity; 2] {
        let mut before = [Quantity::ZERO; 2];
        for &index in self.run(0) {
            let stride = self.call.loops[index].strides.get(Channel::offset(self.port(0)));
            match self.is_whole(index) {
                _ if stride.get > 0 => {}
                true => before[0] = before[0] - stride * (self.extents[index] - 1),
                false => before[1] = -stride,
            }
        }
        before
    }

    /// The loops of the box that lead from one run of a side to another.
    pub fn between_runs(&self, chain: usize) -> Indices {
        let outside =
            |index: &usize| self.extents[*index].get > 1 && !self.run(chain).contains(index);
        (0..self.extents.len()).filter(outside).arrayed()
    }

    /// A loop that grows only when both chains have ended.
    pub fn spare(&self) -> Option<usize> {
        let ended = self.frontier(0).is_none() && self.frontier(1).is_none();
        (0..self.extents.len()).find(|&index| ended && !self.is_whole(index))
    }

    /// The elements that a box should hold at most.
    fn budget(&self, is_small: bool) -> i64 {
        // A widening box is mostly stores.
        let budget = BYTES / self.size(0).max(self.size(1) / 2);
        // The quarter more is for loops that are taken whole.
        (if is_small { budget.min(SMALL_ELEMENTS) } else { budget }) * 5 / 4
    }

    fn fits(&self, budget: i64) -> bool {
        let elements: i64 = self.extents.iter().map(|extent| extent.get).product();
        // A run has less than three chunks of padding, which spares most boxes the exact count.
        let room = || STAGE_BYTES - 2 * BANK_ROW - elements * self.size(0);
        let surely_fits = || elements * 3 * PACKET <= room() * self.run_length(0).get;
        elements <= budget && (surely_fits() || self.shared_bytes() <= STAGE_BYTES)
    }

    pub fn shared_bytes(&self) -> i64 {
        math::i64::round_up(self.staged_strides().1 * self.size(0), BANK_ROW)
    }

    /// Stores that end inside a sector are slow, so misaligned runs take whole loops while those are short.
    fn take_short_misaligned_loops(&mut self, budget: i64) {
        let least_runs = 2 * SECTOR / self.size(0);
        let longest = (WHOLE_RUN_BYTES / self.size(1)).min(budget / least_runs);
        let is_misaligned = |shape: &Self| {
            let unit = shape.run_unit(1).get * shape.size(1);
            // A run that is whole sectors only at a great length is likely to be cut inside one.
            let needs_long_runs =
                unit % SECTOR != 0 && math::i64::lcm(unit, SECTOR) > WHOLE_RUN_BYTES / 4;
            needs_long_runs || !shape.stores_whole_sectors()
        };
        while let Some(index) = self.frontier(1).filter(|_| is_misaligned(self)) {
            let extent = self.call.loops[index].extent;
            if self.run_length(1).get.saturating_mul(extent.get) > longest {
                return;
            }
            self.extents[index] = extent;
        }
    }

    /// Doubles the box along the side whose runs are shorter, while it fits. A tie goes to the source.
    fn grow(&mut self, budget: i64) {
        let sizes = [0, 1].mapped(|chain| self.size(chain));
        loop {
            let bytes = [0, 1].mapped(|chain| self.run_length(chain).get * sizes[chain]);
            let first = usize::from(bytes[1] * 4 <= bytes[0] * 3);
            let Some(index) = self.frontier(first).or(self.frontier(1 - first)).or(self.spare())
            else {
                return;
            };
            let (before, extent) = (self.extents[index], self.call.loops[index].extent);
            // Taking a whole loop early saves a second, nearly empty, box along it.
            let whole = (extent.get <= 3 * before.get).then_some(extent);
            let doubled = (2 * before.get < extent.get).then_some(before * 2);
            let grew = whole.into_iter().chain(doubled).any(|grown| {
                self.extents[index] = grown;
                self.fits(budget)
            });
            if !grew {
                self.extents[index] = before;
                return;
            }
        }
    }

    /// Whether only static loops lie within it, so that other run-time extents could have the same box.
    pub fn is_static(&self) -> bool {
        let is_outside = |index: usize| {
            self.extents[index].get == 1
                && self.spare() != Some(index)
                && !(0..2).any(|chain| self.run(chain).contains(&index))
        };
        self.call.loops.iter().enumerate().all(|(index, each)| each.is_baked() || is_outside(index))
    }

    /// Whether the destination's runs all start on a sector's edge, if the first does and they are long enough.
    fn stores_whole_sectors(&self) -> bool {
        let size = self.size(1);
        let in_line = |each: &Loop| each.moves(self.port(1)).0.wrapping_mul(size) % SECTOR == 0;
        let mut loops = self.call.loops.iter().enumerate();
        self.stores_to_tile()
            || (self.call.starts_aligned(self.port(1), PACKET)
                && loops.all(|(index, each)| self.run(1).contains(&index) || in_line(each)))
    }

    fn choose_skew(&self) -> Option<Skew> {
        let across = self.frontier(1).filter(|_| !self.stores_whole_sectors())?;
        let (size, extent) = (self.size(1), self.extents[across].get);
        let alignment = (1 << (self.run_length(1).get * size).trailing_zeros()).min(SECTOR);
        let overlap = Quantity::baked(alignment / size - 1).div_ceil(self.run_unit(1));
        let boxes = self.call.loops[across].extent.div_ceil(extent).get;
        (alignment >= PACKET && 2 * overlap.get <= extent && boxes >= SKEWED_BOXES)
            .then_some(Skew { across, overlap, alignment })
    }

    /// Whether every run of a side starts on a 16-byte boundary, in every box.
    pub fn aligned(&self, chain: usize) -> bool {
        let (call, port) = (self.call, self.port(chain));
        let keeps = |index: usize| {
            let each = &call.loops[index];
            match self.run(chain).contains(&index) {
                true => {
                    self.is_whole(index)
                        || call.keeps_aligned(&each.stepped(self.extents[index]), port, PACKET)
                }
                false => call.keeps_aligned(each, port, PACKET),
            }
        };
        let skewed = chain == 1 && self.skew.is_some();
        let starts_aligned =
            match (chain, self.frontier(0), self.backward().mapped(|each| each.get)) {
                (0, Some(along), [whole, step]) if step > 0 => {
                    let starts = [self.held(along).get, call.loops[along].extent.get];
                    starts.iter().all(|held| {
                        (call.operands[port].first - whole - (held - 1) * step)
                            % call.per_packet(port)
                            == 0
                    })
                }
                (0, _, [whole, _]) => {
                    (call.operands[port].first - whole) % call.per_packet(port) == 0
                }
                _ => call.starts_aligned(port, PACKET),
            };
        !skewed && starts_aligned && (0..self.extents.len()).all(keeps)
    }

    /// Each loop's stride in shared memory, and the elements that the box takes there.
    pub fn staged_strides(&self) -> (PerLoop, i64) {
        let (loops, chunk) = (&self.call.loops, PACKET / self.size(0));
        let offset = Channel::offset(self.port(0));
        let mut strides: PerLoop = loops.iter().map(|_| Quantity::ZERO).arrayed();
        for &index in self.run(0) {
            strides[index] = loops[index].strides.get(offset);
        }
        // Misaligned runs stay a chunk apart, so that no two share one.
        let mut size = self.run_length(0) + if self.aligned(0) { 0 } else { chunk - 1 };
        for index in self.between_runs(0) {
            let padded =
                |size: i64, stride: i64| size + stride.wrapping_sub(size).rem_euclid(chunk);
            let stride = loops[index].strides.get(offset);
            let known = Quantity { baked: stride.baked || stride.get % chunk == 0, ..stride };
            strides[index] = size.combine(known, padded);
            size = strides[index] * self.held(index);
        }
        (strides, size.get + 2 * chunk)
    }
}
