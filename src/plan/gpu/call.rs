//! What the rules of every skeleton ask about a call.

use super::accumulator::Positions;
use super::target::Target;
use super::variants::{Class, Variants};
use super::{MAX_PORTS, accumulator, tuning};
use crate::formula::{Function, Node};
use crate::math;
use crate::plan::channel::Channel;
use crate::plan::nest::{Loop, Nest, count};
use crate::plan::quantity::Quantity;
use crate::plan::{Job, members};

/// The widest access, in bytes.
pub const PACKET: i64 = 16;
/// The unit in which the L2 is read and written, in bytes.
pub const SECTOR: i64 = 32;
pub const WARP: i64 = 32;
/// The most lanes of a packet, and the most threads of a block.
pub const MAX_LANES: i64 = 16;
pub const MAX_THREADS: i64 = 1024;

/// Below this, 32-bit indices have room for the overshoot of a last block.
const NARROW_LIMIT: i64 = 3 << 29;

pub struct Call<'a> {
    pub job: &'a Job<'a>,
    /// Its `start` counts from the views' offsets.
    pub nest: Nest<'a>,
    pub target: &'a Target,
    pub wide: bool,
    pub variants: Variants,
    phases: &'a [u8],
    is_map: bool,
    /// The bits that each port moves, and the most that any does.
    weights: [i64; MAX_PORTS],
    heaviest: i64,
    /// The least and the greatest offset of each port, its tile included.
    pub ranges: [(i64, i64); MAX_PORTS],
}

impl<'a> Call<'a> {
    /// It is too large to move once it is loaded.
    #[inline]
    pub fn new(job: &'a Job<'a>, target: &'a Target, phases: &'a [u8], class: Class) -> Self {
        let (weights, ranges) = ([0; MAX_PORTS], [(0, 0); MAX_PORTS]);
        let (nest, is_map) = (Nest::EMPTY, job.is_map());
        let variants = Variants::new(job, class);
        Call {
            job,
            nest,
            target,
            wide: false,
            variants,
            phases,
            is_map,
            weights,
            heaviest: 0,
            ranges,
        }
    }

    pub fn load(&mut self) {
        match self.variants.loose {
            true => self.nest.load_with_units(self.job),
            false => self.nest.load(self.job),
        }
        if self.nest.loops.is_empty() {
            self.nest.loops.push(Loop::unit(!self.is_map));
        }
        if self.is_map {
            let destination = self.nest.destination;
            self.nest.loops.sort_unstable_by_key(|each| each.rank(destination));
        }
        self.variants.arrange(self.job, &mut self.nest);
        let mut longest = count(&self.nest.loops).get.max(self.nest.kept_count().get);
        for port in self.ports() {
            let start = &mut self.nest.start[Channel::offset(port)];
            *start = start.wrapping_sub(self.job.ports[port].layout.offset as i64);
            let (start, tile) = (*start, self.nest.tile(port));
            let reaches = self
                .nest
                .loops
                .iter()
                .map(|each| (each.extent.get - 1).max(0) * each.moves(port).0);
            let (least, greatest) = reaches.fold((start, start), |(least, greatest), reach| {
                (least + reach.min(0), greatest + reach.max(0))
            });
            let (lowest, span, len) =
                tile.map_or((0, 1, 0), |tile| (tile.lowest, tile.span, tile.len));
            self.ranges[port] = (least + lowest as i64, greatest + (span - 1) as i64);
            longest = longest.max((greatest - least).saturating_add(span.max(len) as i64));
            self.weights[port] = self.weigh(port);
            self.heaviest = self.heaviest.max(self.weights[port]);
        }
        let source = self.nest.source;
        let outweighs = |&port: &usize| {
            self.reads(port) && self.is_per_lane(port) && self.weights[port] > self.weights[source]
        };
        let has_same_order = |&port: &usize| {
            self.nest
                .loops
                .iter()
                .all(|each| each.extent.get == 1 || each.moves(port) == each.moves(source))
        };
        // An input that is broadcast only along extents of 1 would not lead at any others.
        if let Some(port) = self.ports().filter(outweighs).find(has_same_order) {
            self.nest.source = port;
        }
        let reduced_count = self.job.reduced_count();
        // A run-time count that outgrows the keys shares the kernels of one that outgrows 32 bits.
        self.wide = longest.max(reduced_count.get) >= NARROW_LIMIT
            || self.variants.are_wide()
            || (!reduced_count.baked && self.outgrows_keys());
        if self.wide && self.variants.crowded && self.job.only_reduces() {
            self.variants.rare = true;
            self.nest.loops[0].extent.baked = false;
        }
        if self.wide && !self.nest.loops[0].extent.baked {
            self.variants.make_ragged();
        }
    }

    /// The bits that a port moves. Every run-time extent counts as the same, so that none changes the choices.
    fn weigh(&self, port: usize) -> i64 {
        let moving = self.nest.loops.iter().filter(|each| each.moves(port) != (0, 0));
        let extents = moving
            .map(|each| if each.extent.baked { each.extent.get } else { tuning::NOMINAL_EXTENT });
        extents.fold(self.bits(port), i64::saturating_mul)
    }

    /// The ports that the formula reads or writes.
    pub fn ports(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        members(self.job.formula.read | self.job.formula.written)
    }

    pub fn reads(&self, port: usize) -> bool {
        self.job.formula.read >> port & 1 == 1
    }

    pub fn writes(&self, port: usize) -> bool {
        self.job.formula.written >> port & 1 == 1
    }

    /// Whether a port has an element for each lane of a packet, and not only for each result.
    pub fn is_per_lane(&self, port: usize) -> bool {
        self.is_map || self.job.ports[port].per_element
    }

    /// The passes that read a port, a bit each.
    pub fn read_in(&self, port: usize) -> u16 {
        let loads = self.job.formula.live().filter(|(_, term)| term.node == Node::Load(port as u8));
        loads.fold(0, |passes, (_, term)| passes | if self.is_map { 1 } else { term.needed_in })
    }

    pub fn weight(&self, port: usize) -> i64 {
        self.weights[port]
    }

    /// Whether a port's traffic counts. One that is broadcast widely is read from the caches.
    pub fn is_heavy(&self, port: usize) -> bool {
        self.weights[port] >= self.heaviest / tuning::HEAVY_SHARE
    }

    /// The heavy ports that have an element for each lane.
    pub fn heavy_ports(&self) -> impl Iterator<Item = usize> + Clone {
        self.ports().filter(|&port| self.is_per_lane(port) && self.is_heavy(port))
    }

    /// The lanes at which no heavy port needs more than one access.
    pub fn natural_lanes(&self) -> i64 {
        if self.variants.plain {
            return 1;
        }
        let moving = self.heavy_ports().filter(|&port| self.nest.loops[0].moves(port) != (0, 0));
        let fewest = moving.map(|port| self.per_packet(port)).min();
        fewest.unwrap_or(self.per_packet(self.nest.source)).min(MAX_LANES)
    }

    pub fn bits(&self, port: usize) -> i64 {
        self.job.ports[port].kind.bits() as i64
    }

    /// The bytes that hold one of a port's elements.
    pub fn size(&self, port: usize) -> i64 {
        self.job.ports[port].kind.size() as i64
    }

    /// The elements of a port that fill the widest access.
    pub fn per_packet(&self, port: usize) -> i64 {
        8 * PACKET / self.bits(port)
    }

    /// The elements from a 16-byte boundary to a port's first, its tile aside.
    pub fn first(&self, port: usize) -> i64 {
        self.nest.start[Channel::offset(port)].wrapping_add(self.phases[port].into())
    }

    /// Whether a port's first element starts an aligned access of `lanes`, or of as many as the widest holds.
    pub fn starts_aligned(&self, port: usize, lanes: i64) -> bool {
        self.first(port) % lanes.min(self.per_packet(port)) == 0
    }

    /// Whether each step of a loop keeps that alignment.
    pub fn keeps_aligned(&self, each: &Loop, port: usize, lanes: i64) -> bool {
        each.moves(port).0 % lanes.min(self.per_packet(port)) == 0
    }

    /// Whether packets of `lanes` are aligned in every run that the first `run` loops make.
    pub fn runs_aligned(&self, port: usize, run: usize, lanes: i64) -> bool {
        self.starts_aligned(port, lanes)
            && self.nest.loops[run..].iter().all(|each| self.keeps_aligned(each, port, lanes))
    }

    /// Whether a kernel may count on that, for runs of the first loop.
    pub fn trusts_runs(&self, port: usize, lanes: i64) -> bool {
        let chunk = lanes.min(self.per_packet(port));
        let keeps = |each: &Loop| self.divides(chunk, each.strides.get(Channel::offset(port)));
        self.starts_aligned(port, lanes) && self.nest.loops[1..].iter().all(keeps)
    }

    /// Whether a kernel may count on `number` being a multiple of `divisor`.
    pub fn divides(&self, divisor: i64, number: Quantity) -> bool {
        self.variants.divides(divisor, number)
    }

    /// Whether packets can start early, so that they are aligned in a port.
    pub fn can_start_early(&self, port: usize) -> bool {
        self.nest.loops[0].moves(port) == (1, 0)
            && self.nest.tile(port).is_none()
            && self.bits(port) >= 8
    }

    fn outgrows_keys(&self) -> bool {
        self.job.reduced_count().get >= accumulator::KEYED_POSITIONS
            && accumulator::has_keys(self.job.formula)
    }

    pub fn positions(&self) -> Positions {
        match self.wide {
            true => Positions::Bits64,
            false if self.outgrows_keys() => Positions::Bits32,
            false => Positions::Bits24,
        }
    }

    /// The words of the totals of one result, in the pass that has most.
    pub fn total_words(&self) -> i64 {
        accumulator::most_words(self.job.formula, self.positions(), |accumulator| accumulator.total)
    }

    /// About how many instructions each element takes.
    pub fn work(&self) -> i64 {
        self.work_where(!0)
    }

    /// The part of that which each packet of a round repeats.
    pub fn unrolled_work(&self) -> i64 {
        if self.is_map { self.work() } else { self.work_where(self.job.reduced) }
    }

    fn work_where(&self, axes: u32) -> i64 {
        let cost = |node| match node {
            Node::Apply(Function::Elementary(_), _) => 12,
            Node::Apply(
                Function::Div | Function::Rem | Function::Sqrt | Function::Magnitude,
                _,
            ) => 8,
            Node::Apply(..) => 1,
            _ => 0,
        };
        let terms = self.job.formula.live().filter(|(_, term)| term.axes & axes != 0);
        terms.map(|(_, term)| cost(term.node)).sum()
    }

    /// The threads that keep the whole GPU busy.
    pub fn capacity(&self) -> i64 {
        self.target.multiprocessors * tuning::RESIDENT_THREADS
    }
}

/// The greatest power of two, up to `most`, that `allowed` accepts; else 1.
pub fn widest(most: i64, allowed: impl Fn(i64) -> bool) -> i64 {
    (1..=math::i64::log2(most.max(1)))
        .rev()
        .map(|power| 1 << power)
        .find(|&lanes| allowed(lanes))
        .unwrap_or(1)
}

/// The greatest power of two that is at most `x`; 1 for anything less.
pub fn power_below(x: i64) -> i64 {
    1 << math::i64::log2(x.max(1))
}

/// The least power of two that is at least `x`, up to 2^62.
pub fn power_above(x: i64) -> i64 {
    (x.clamp(1, 1 << 62) as u64).next_power_of_two() as i64
}

/// The most lanes, up to `most`, that a run of `extent` has use for.
pub fn lanes_for(extent: Quantity, most: i64) -> i64 {
    if extent.baked { most.min(power_above(extent.get)) } else { most }
}
