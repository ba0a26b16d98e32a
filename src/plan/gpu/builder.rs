//! A plan: a kernel, its arguments and its launch. The rules of each skeleton fill one in.

use super::access::{Access, Lanes, Pattern};
use super::accumulator::{Positions, packets_per_flush, padded, partial_words};
use super::call::{Call, WARP};
use super::kernel::{Edge, Input, Kernel, Packets, Reciprocal, Skeleton, Step};
use super::name::{Name, Walk};
use super::target::{Architecture, TICKET_BYTES};
use super::tuning;
use crate::formula::Formula;
use crate::plan::channel::Channel;
use crate::plan::members;
use crate::plan::nest::Loop;
use crate::plan::quantity::Quantity;

/// The most 64-bit arguments that a kernel can take. Once they are used up, numbers are baked in instead.
pub const MAX_ARGUMENTS: usize = 512;
/// The first argument is the scratch. The formula's host numbers follow, then the pointers, then the plan's own.
pub const FIRST_NUMBER: usize = 1;

#[derive(Clone, Copy, Debug, Default)]
pub struct Launch {
    pub blocks: i64,
    pub threads: i64,
    pub shared_bytes: i64,
    /// The blocks that can reach each other's shared memory.
    pub cluster: i64,
}

/// An argument that each call sets, to an address.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "cuda"), expect(dead_code))]
pub struct Pointer {
    pub argument: usize,
    /// The port that it points into, or else the scratch.
    pub port: Option<usize>,
    /// From the port's offset, in bytes or, for a 4-bit type, in halves of one.
    pub distance: i64,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub kernel: Kernel,
    /// The pointers and the host numbers are left for each call to set.
    pub arguments: Vec<u64>,
    pub pointers: Vec<Pointer>,
    pub launch: Launch,
}

/// The launches of a call. Their lists are kept between calls, so that planning allocates nothing.
#[derive(Debug, Default)]
pub struct Plans {
    plans: Vec<Plan>,
    len: usize,
}

impl Plans {
    pub fn truncate(&mut self, len: usize) {
        self.len = len;
    }

    /// A plan to [`start`](Plan::start).
    pub fn add(&mut self) -> &mut Plan {
        self.len += 1;
        if self.plans.len() < self.len {
            self.plans.push(Plan::with_room());
        }
        &mut self.plans[self.len - 1]
    }

    pub fn launches(&mut self) -> &mut [Plan] {
        &mut self.plans[..self.len]
    }
}

impl Plan {
    fn with_room() -> Self {
        let kernel = Kernel {
            skeleton: Skeleton::Stream,
            architecture: Architecture::Sm75,
            wide: false,
            positions: Positions::Bits24,
            formula: Formula::default(),
            is_map: true,
            accesses: Vec::new(),
            source: 0,
            destination: 0,
            packets: Packets::of(1),
            max_threads: 0,
            min_blocks: 1,
            starts: Vec::with_capacity(8),
            values: Vec::with_capacity(64),
            steps: Vec::with_capacity(256),
            argument_count: 0,
        };
        Plan {
            kernel,
            arguments: Vec::with_capacity(MAX_ARGUMENTS),
            pointers: Vec::new(),
            launch: Launch::default(),
        }
    }

    /// Starts over, with what every skeleton has.
    pub fn start(
        &mut self,
        call: &Call<'_>,
        skeleton: Skeleton,
        packets: Packets,
        lanes: Lanes<'_>,
    ) {
        let (kernel, job) = (&mut self.kernel, call.job);
        (kernel.skeleton, kernel.architecture, kernel.wide) =
            (skeleton, call.target.architecture, call.wide);
        (kernel.source, kernel.destination) = (call.nest.source, call.nest.destination);
        (kernel.is_map, kernel.packets, kernel.positions) =
            (job.is_map(), packets, call.positions());
        kernel.formula.clone_from(job.formula);
        kernel.formula.analyse(2, |node| match node {
            crate::formula::Node::Load(port) => {
                1 | u32::from(job.ports[usize::from(port)].per_element) << 1
            }
            crate::formula::Node::Position(axis) => {
                1 | u32::from(job.shape[usize::from(axis)].get != 1 && job.reduced >> axis & 1 == 1)
                    << 1
            }
            _ => 0,
        });
        kernel.accesses.clear();
        kernel.starts.clear();
        kernel.values.clear();
        kernel.steps.clear();
        kernel.values.push((Name::Scratch, Input::Argument(0)));
        self.arguments.clear();
        self.arguments.resize(FIRST_NUMBER + job.arguments.len().div_ceil(2), 0);
        self.pointers.clear();
        self.pointers.push(Pointer { argument: 0, port: None, distance: 0 });
        call.ports().for_each(|port| self.add_port(call, port, lanes));

        let tiles = call.ports().filter(|&port| call.nest.tile(port).is_some()).map(Channel::tile);
        let axes = members(job.formula.positions.into()).map(Channel::axis);
        for channel in
            tiles.chain(axes).chain(job.formula.finds_position().then_some(Channel::POSITION))
        {
            let start = self.input(Quantity::argument(call.nest.start[channel]));
            self.kernel.starts.push((channel, start));
        }
        let within = lanes
            .within
            .with(Channel::ALONG, i64::from(matches!(packets.edge, Edge::Along | Edge::Both)));
        for (walk, each) in [(Walk::Within, &within), (Walk::Abreast, lanes.abreast)] {
            self.kernel.steps.push((walk, Step::Digit(None)));
            for channel in each
                .strides
                .moving()
                .filter(|&channel| each.stride(channel) != 0 && packets.lanes > 1)
            {
                // A port's pattern already depends on so short a step.
                let stride = each.strides.get(channel);
                let stride =
                    self.input(Quantity { baked: stride.baked || stride.get.abs() <= 1, ..stride });
                self.kernel.steps.push((walk, Step::Stride(channel, stride)));
            }
        }
        self.value(Name::Lanes, packets.lanes as i64);
        self.value(Name::Unroll, packets.unroll as i64);
        if job.formula.live().any(|(_, term)| term.node == crate::formula::Node::Count) {
            self.value(Name::Count, job.reduced_count());
        }
    }

    fn add_port(&mut self, call: &Call<'_>, port: usize, lanes: Lanes<'_>) {
        let (pattern, aligned) = lanes.pattern(call, port, &self.kernel.packets);
        let distance = call.nest.start[Channel::offset(port)].wrapping_mul(call.size(port));
        self.pointers.push(Pointer { argument: self.arguments.len(), port: Some(port), distance });
        self.kernel.accesses.push(Access {
            port,
            kind: call.job.ports[port].kind,
            pointer: self.arguments.len(),
            tile: call.nest.tile(port).map(|tile| (tile.expr, tile.len)),
            per_lane: call.is_per_lane(port),
            pattern,
            aligned,
            clip: None,
            read_in: call.read_in(port),
            held: false,
            staging: None,
            is_light: !call.is_heavy(port),
        });
        self.arguments.push(0);
    }

    pub fn access_mut(&mut self, port: usize) -> &mut Access {
        self.kernel
            .accesses
            .iter_mut()
            .find(|access| access.port == port)
            .expect("a port in use has an access")
    }

    /// Has a port's loads checked against the ends of its view.
    pub fn clip(&mut self, call: &Call<'_>, port: usize) {
        let start = call.nest.start[Channel::offset(port)];
        let bytes = |offset: i64| ((offset - start) * call.bits(port)).div_euclid(8);
        let (first, last) = (bytes(call.ranges[port].0), bytes(call.ranges[port].1));
        let clip = [first, last + call.size(port) - first]
            .map(|bytes| self.input(Quantity::argument(bytes)));
        self.access_mut(port).clip = Some(clip);
    }

    /// Sets what the passes need. A thread takes up to `packets` in each, and merges the totals of `results` at a time.
    pub fn passes(
        &mut self,
        call: &Call<'_>,
        one_round: bool,
        packets: Quantity,
        results: usize,
    ) -> i64 {
        let formula = call.job.formula;
        let limit = packets_per_flush(formula)
            .filter(|&limit| (packets.get > limit || !packets.baked) && !one_round);
        let maps = self.kernel.is_map || call.job.writes(true);
        let cell_bytes = 4 * padded(results * call.total_words() as usize) as i64;
        self.value(Name::FoldPasses, i64::from(formula.passes));
        self.value(Name::Passes, i64::from(formula.passes) + i64::from(maps));
        self.flag(Name::OneRound, one_round);
        self.flag(Name::Flushes, limit.is_some());
        self.value(Name::RoundsPerFlush, limit.unwrap_or(0) / self.kernel.packets.unroll as i64);
        self.value(Name::CellBytes, cell_bytes);
        self.value(Name::TicketBytes, TICKET_BYTES);
        cell_bytes
    }

    /// Gives the rounds of a single pass a second way, with no masks, where that pays.
    pub fn offer_interior(&mut self, call: &Call<'_>, per_thread: Quantity, run: Quantity) {
        let Packets { lanes, unroll, certain, edge, .. } = self.kernel.packets;
        let is_masked = certain < unroll || edge != Edge::None;
        // Where a whole packet takes a few instructions, its masks are hidden by the wait for memory.
        let is_busy = (lanes as i64) < call.per_packet(call.nest.source)
            || partial_words(call.job.formula, call.positions()) > 1;
        let is_short = |count: Quantity, per_round: usize| {
            count.baked && count.get < tuning::INTERIOR_ROUNDS * per_round as i64
        };
        let is_all_edges = is_short(per_thread, unroll)
            || (edge == Edge::Along && is_short(run, WARP as usize * unroll * lanes));
        self.flag(Name::Interior, is_masked && is_busy && !is_all_edges);
    }

    /// Ends the plan. `threads` may vary from call to call, up to `max_threads`.
    pub fn launch(
        &mut self,
        call: &Call<'_>,
        blocks: i64,
        threads: Quantity,
        max_threads: i64,
        shared_bytes: i64,
    ) {
        let packets = self.kernel.packets;
        for index in 0..self.kernel.accesses.len() {
            let access = self.kernel.accesses[index];
            let overhangs = access.realigns(&packets)
                || matches!(access.pattern, Pattern::Windows(_))
                || (access.pattern.is_packed() && packets.edge != Edge::None);
            if overhangs && call.reads(access.port) {
                self.clip(call, access.port);
            }
        }
        self.value(Name::Threads, threads);
        self.kernel.max_threads = max_threads;
        self.kernel.min_blocks = (tuning::RESIDENT_THREADS / max_threads).max(1);
        self.kernel.argument_count = self.arguments.len();
        self.launch = Launch { blocks, threads: threads.get, shared_bytes, cluster: 1 };
    }

    pub fn value(&mut self, name: Name, value: impl Into<Quantity>) {
        let input = self.input(value.into());
        self.kernel.values.push((name, input));
    }

    pub fn flag(&mut self, name: Name, flag: bool) {
        self.value(name, i64::from(flag));
    }

    /// A flag that is an argument, unless `baked`.
    pub fn switch(&mut self, name: Name, flag: bool, baked: bool) {
        self.value(name, Quantity { get: flag.into(), baked });
    }

    /// A value that the kernel also divides by.
    pub fn divisor(&mut self, name: Name, value: impl Into<Quantity>) {
        let input = self.divisor_input(value.into());
        self.kernel.values.push((name, input));
    }

    /// A list of loops, fastest first, that the kernel walks with one index.
    pub fn walk(&mut self, walk: Walk, loops: impl IntoIterator<Item = Loop>) {
        let mut loops = loops.into_iter().filter(|each| each.extent != Quantity::ONE).peekable();
        while let Some(each) = loops.next() {
            let radix = loops.peek().map(|_| self.divisor_input(each.extent));
            self.kernel.steps.push((walk, Step::Digit(radix)));
            for channel in each.strides.moving() {
                let stride = self.input(each.strides.get(channel));
                self.kernel.steps.push((walk, Step::Stride(channel, stride)));
            }
        }
    }

    /// A walk that at other run-time extents could have up to `digits` loops, and others after the first `sure`.
    pub fn loose_walk(
        &mut self,
        call: &Call<'_>,
        walk: Walk,
        loops: impl IntoIterator<Item = Loop>,
        sure: usize,
        digits: usize,
    ) {
        if !call.variants.loose {
            return self.walk(walk, loops);
        }
        let mut padded = loops.into_iter().map(Some).chain(std::iter::repeat(None)).enumerate();
        let mut is_sure = true;
        let digit = || {
            let (index, each) =
                padded.next().filter(|(index, each)| each.is_some() || *index < digits)?;
            // The only loop that is left to come is the same one in every call.
            let is_known =
                |each: Loop| each.is_baked() || (index + 1 == digits && each.strides.are_baked());
            is_sure = index < sure || (is_sure && each.is_some_and(is_known));
            Some(match each {
                Some(each) if is_sure => Loop { extent: each.extent.combine(1, i64::max), ..each },
                _ => call.variants.loosened(each.unwrap_or(Loop::unit(false))),
            })
        };
        self.walk(walk, std::iter::from_fn(digit));
    }

    /// The walks of the kept loops and of the reduced ones, with `first` in place of the nest's first.
    pub fn walk_rows(&mut self, call: &Call<'_>, first: &Loop) {
        for (walk, reduced) in [(Walk::Kept, false), (Walk::Items, true)] {
            let loops = [first]
                .into_iter()
                .chain(&call.nest.loops[1..])
                .filter(|each| each.reduced == reduced);
            let sure = usize::from(first.reduced == reduced && !call.variants.plain);
            self.loose_walk(call, walk, loops.copied(), sure, call.variants.digits(reduced));
        }
    }

    pub fn input(&mut self, value: Quantity) -> Input {
        if value.baked || self.arguments.len() == MAX_ARGUMENTS {
            return Input::Baked(value.get);
        }
        self.arguments.push(value.get as u64);
        Input::Argument(self.arguments.len() - 1)
    }

    fn divisor_input(&mut self, value: Quantity) -> Input {
        if value.baked || self.arguments.len() + 3 > MAX_ARGUMENTS {
            return Input::Baked(value.get);
        }
        let reciprocal = Reciprocal::new(value.get as u64, if self.kernel.wide { 64 } else { 32 });
        self.arguments.extend([value.get as u64, reciprocal.multiplier, reciprocal.shift.into()]);
        Input::Divisor(self.arguments.len() - 3)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_baked_in_once_the_arguments_are_used_up() {
        let mut plan = Plan::with_room();
        plan.arguments.resize(MAX_ARGUMENTS - 2, 0);
        let seven = Quantity::argument(7);
        assert_eq!(plan.divisor_input(seven), Input::Baked(7));
        let last = [2, 1].map(|left| Input::Argument(MAX_ARGUMENTS - left));
        assert_eq!([(); 3].map(|()| plan.input(seven)), [last[0], last[1], Input::Baked(7)]);
        assert_eq!(plan.arguments.len(), MAX_ARGUMENTS);
    }
}
