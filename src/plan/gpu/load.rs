//! From a job to a [`Call`], in the tier that its run-time extents allow.
//!
//! At any extents above 1, the calls of one call site have the same loops, so their keys can keep those. An extent of
//! 1 takes its loop away, and hides which operands are broadcast along it. Each set of such extents would have loops
//! of its own, so these calls share keys that tell only what the types do.

use std::cmp::Reverse;

use super::accumulator::Positions;
use super::alignment::Alignment;
use super::call::{Call, MAX_LANES, Operand, Tier, axes};
use super::numbers::MAX_ARGUMENTS;
use super::positions::Gains;
use super::sort::Part;
use super::tables;
use crate::few::sort_few;
use crate::formula::{Axes, Node};
use crate::lean::{Lean, LeanArray};
use crate::plan::channel::{Channel, Strides};
use crate::plan::nest::{Loop, Nest, count};
use crate::plan::quantity::Quantity;
use crate::plan::{Job, Port, members};

/// Below this, 32-bit indices have room for the overshoot of a last block.
pub const NARROW_LIMIT: i64 = 3 << 29;
/// A static first loop of this many elements fills its packets without merging with the next.
const ANCHOR_EXTENT: usize = 64;

/// What a job is to its call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// All of it, or a step that is planned as if it were.
    Whole,
    /// What is left once shared folds have been computed ahead.
    Rest,
    /// A step that takes a launch for each pass, whatever its extents.
    Passes,
    /// One pass of a job that takes a launch for each.
    Part,
    /// A reduction whose run-time extents leave each result one element, so that it is a map.
    Trivial,
    /// One launch of a sort.
    Sort(Part),
}

impl Call {
    /// Replaces it by a job whose tables have made-up layouts. The `real` ports have their own.
    pub fn load(&mut self, job: &Job<'_>, real: &[Port<'_>], phases: &[u8], gains: &mut Gains) {
        let dense = !ragged_axes(job);
        let (run_time, units) = (job.run_time_axes() & dense, job.unit_axes());
        let has_others = run_time & !units != 0
            || (job.ragged.is_some()
                && job.nominal_count(dense & !units & ((1 << job.shape.len()) - 1)) > 1);
        self.load_nest(job, phases, run_time & units != 0 && has_others, gains);
        // A call that needs 64-bit indices is rare, and long enough to bear a general kernel.
        if self.wide && self.tier == Tier::Regular && job.ragged.is_none() {
            self.load_nest(job, phases, true, gains);
        }
        if !self.has_arguments_for(2) {
            self.load_nest(job, phases, false, gains);
            self.bake();
        }
        for port in members(job.formula.tables) {
            self.operands[port].range = tables::range(real[port].layout);
        }
    }

    /// Whether a kernel has enough arguments for this many walks of every loop.
    pub fn has_arguments_for(&self, walks: usize) -> bool {
        const PER_PORT: usize = 8;
        const SKELETONS_OWN: usize = 64;
        let channels = self.ports().count() + self.counters().count();
        // A digit has a divisor and the skeleton's own three channels.
        let walked = walks * self.loops.len() * (channels + 6);
        let accesses: i64 = self.ports().map(|port| self.port_copies(port)).sum();
        let others = self.host_numbers
            + PER_PORT * self.ports().count()
            + 3 * (channels + accesses as usize);
        self.tier == Tier::Static || walked + others + SKELETONS_OWN <= MAX_ARGUMENTS
    }

    /// Takes every run-time number for a static one.
    fn bake(&mut self) {
        for each in &mut self.loops {
            each.extent.baked = true;
            each.strides.change(|stride| stride.get.into());
        }
        (self.count.baked, self.tier) = (true, Tier::Static);
    }

    fn load_nest(&mut self, job: &Job<'_>, phases: &[u8], forgets: bool, gains: &mut Gains) {
        let weigh = |port: usize, axes| {
            job.nominal_count(axes).saturating_mul(job.ports[port].kind.bits() as i64)
        };
        let weight = |port: usize| weigh(port, job.ports[port].varies);
        let anchor = if forgets { anchor(job) } else { 0 };
        let mut nest = Nest::empty();
        // What is stored for each ragged row may depend on its length, with no fold.
        let is_per_row = job.ragged.is_some_and(|ragged| job.reduced & ragged.places() != 0)
            && !job.writes(true);
        (self.is_map, self.only_reduces) = (job.is_map() && !is_per_row, job.only_reduces());
        nest.load_weighing(job, self.is_map, weight, anchor);

        (self.source, self.destination) = (nest.source, nest.destination);
        (self.count, self.start, self.alignment) =
            (job.reduced_count(), nest.start, Alignment::Exact);
        self.host_numbers = job.arguments.len().div_ceil(2);
        self.formula.clone_from(job.formula);
        if job.formula.tables != 0 {
            self.formula.drop_idle_checks(job);
        }
        (self.taps, self.joined, self.slab_depth) = (None, None, 0);
        self.spliced.clear();
        self.strands.clear();
        self.loops.clear();
        self.loops.extend_from_slice(&nest.loops);
        if !forgets {
            self.merge_positions(job, ragged_axes(job), gains);
        }
        if self.is_map {
            sort_few(&mut self.loops, |each| each.pace(nest.destination));
        }
        let mut ragged_loops = |axes: Axes| {
            let index = self.loops.iter().position(|each| each.axes == axes);
            let reduced = job.reduced & axes != 0 && !self.is_map;
            index.map_or(Loop::unit(reduced), |index| self.loops.remove(index))
        };
        let ragged_loops =
            job.ragged.map(|ragged| [ragged.places(), ragged.rows()].mapped(&mut ragged_loops));
        if self.loops.is_empty() {
            self.loops.push(Loop::unit(!self.is_map));
        }
        if job.formula.has_scans {
            self.order_for_scans();
        }
        self.loops.extend(ragged_loops.into_iter().flatten());
        self.ragged = None;
        self.tier = match () {
            () if forgets && anchor != 0 && self.loops[0].axes == anchor => Tier::Anchored,
            () if forgets => Tier::General,
            () if self.loops.iter().all(Loop::is_baked) => Tier::Static,
            () => Tier::Regular,
        };
        // A kernel must know which way positions run along its lanes.
        if self.tier == Tier::General && self.loops[0].stride(Channel::POSITION) < 0 {
            self.loops[0].flip(&mut self.start);
        }
        self.operands.clear();
        for (index, port) in job.ports.iter().enumerate() {
            self.operands.push(Operand {
                kind: port.kind,
                tile: nest.tile(index).copied(),
                per_lane: self.is_map || port.per_element,
                weight: if forgets {
                    weigh(index, possible_axes(job, index))
                } else {
                    weight(index)
                },
                twin: index,
                is_staged: false,
                packed_axis: members(port.varies.into())
                    .filter(|_| job.formula.tables >> index & 1 == 1)
                    .find(|&axis| port.axis(axis).is_some_and(|own| own.stride == 1))
                    .map(|axis| axis as u8),
                first: 0,
                range: (0, 0),
            });
        }
        self.measure(job, phases);
        if let Some(ragged) = job.ragged {
            self.load_offsets(job, ragged);
        }
        if forgets {
            self.forget_layouts(job);
        } else {
            self.find_twins();
        }
        // Which way a port moves in packets is part of every key that keeps the loop.
        let kept = match self.tier {
            Tier::Static | Tier::Regular => self.loops.len() - usize::from(self.ragged.is_some()),
            Tier::Anchored => 1,
            Tier::General => 0,
        };
        for each in &mut self.loops[..kept] {
            each.strides.change(|stride| Quantity {
                baked: stride.baked || stride.get.abs() <= 1,
                ..stride
            });
        }
        let reduced =
            if forgets { self.per_element_positions(job) } else { job.reduced & !job.unit_axes() };
        self.reduced_positions = reduced & job.formula.positions;
        self.analyse();
    }

    /// Finds where each port starts and how far it reaches, and from that the width of the indices.
    fn measure(&mut self, job: &Job<'_>, phases: &[u8]) {
        // Ragged rows share their places.
        let unshared = self
            .loops
            .iter()
            .filter(|each| job.ragged.is_none_or(|ragged| each.axes != ragged.rows()));
        let [kept, reduced] = [false, true]
            .mapped(|reduced| count(unshared.clone().filter(|each| each.reduced == reduced)));
        let mut longest = kept.get.max(reduced.get);
        // The places have an extent of at least 2, even in a shorter buffer.
        let extent = |each: &Loop| match job.ragged {
            Some(ragged) if each.axes == ragged.places() => ragged.capacity,
            _ => each.extent.get,
        };
        for port in members((self.formula.read | self.formula.written) & !self.formula.tables) {
            let start = &mut self.start[Channel::offset(port)];
            *start = start.wrapping_sub(job.ports[port].layout.offset as i64);
            let reaches =
                self.loops.iter().map(|each| (extent(each) - 1).max(0) * each.moves(port).0);
            let (least, greatest) = reaches.fold((*start, *start), |(least, greatest), reach| {
                (least + reach.min(0), greatest + reach.max(0))
            });
            let operand = &mut self.operands[port];
            let (lowest, span, len) =
                operand.tile.map_or((0, 1, 0), |tile| (tile.lowest, tile.span, tile.len));
            operand.range = (least + lowest as i64, greatest + (span - 1) as i64);
            operand.first = start.wrapping_add(phases[port].into());
            longest = longest.max((greatest - least).saturating_add(span.max(len) as i64));
        }
        let positions = Positions::of(&self.formula, reduced.get);
        // A run-time count that outgrows 24 bits shares the kernels of one that outgrows 32.
        self.wide =
            longest >= NARROW_LIMIT || (!self.count.baked && positions != Positions::Bits24);
        self.positions = positions;
        if self.wide {
            self.widen();
        }
    }

    pub fn widen(&mut self) {
        (self.wide, self.positions) = (true, Positions::Bits64);
    }

    fn find_twins(&mut self) {
        for port in self.ports() {
            let is_twin = |&other: &usize| {
                let chunk = self.per_packet(port).min(self.per_packet(other));
                self.operands[port].first.wrapping_sub(self.operands[other].first) % chunk == 0
                    && self.loops.iter().all(|each| each.moves(port) == each.moves(other))
            };
            // A twin of a twin is one too only if each vouches for as long a packet.
            let as_narrow =
                |&other: &usize| self.bits(other) <= self.bits(port) && !self.is_table(other);
            let twins = self.ports().filter(as_narrow).filter(is_twin);
            self.operands[port].twin = twins.min_by_key(|&other| self.bits(other)).unwrap_or(port);
        }
    }

    /// Leaves only what every call of the call site would have.
    fn forget_layouts(&mut self, job: &Job<'_>) {
        let run_time = job.run_time_axes();
        let axes = ((1 << job.shape.len()) - 1) & (run_time | !job.unit_axes()) & !ragged_axes(job);
        let reduced = if self.is_map { 0 } else { job.reduced };
        for (is_reduced, axes) in [(false, axes & !reduced), (true, axes & reduced)] {
            let present =
                self.dense_loops().iter().filter(|each| each.reduced == is_reduced).count();
            let missing = (axes.count_ones() as usize).saturating_sub(present);
            let end = self.dense_loops().len();
            self.loops.splice(end..end, std::iter::repeat_n(Loop::unit(is_reduced), missing));
        }
        for index in usize::from(self.tier == Tier::Anchored)..self.loops.len() {
            self.loops[index] = self.loosened(self.loops[index]);
        }
        self.count = self.count.baked_if(run_time & job.reduced == 0);

        if ((axes | ragged_axes(job)) & reduced).count_ones() > 1 {
            for port in members(self.formula.read & !self.formula.written) {
                let may_vary = possible_axes(job, port) & reduced != 0;
                self.operands[port].per_lane |=
                    may_vary && !self.is_stored_per_result(Node::Load(port as u8));
            }
        }
        let likeliest = |ports| {
            members(ports).min_by_key(|&port| {
                Reverse((self.is_per_lane(port), self.weight(port) / self.bits(port)))
            })
        };
        let destination = likeliest(self.formula.written).expect("a job has a store");
        (self.source, self.destination) =
            (likeliest(self.formula.read).unwrap_or(destination), destination);
    }

    /// The axes whose position is taken to vary within a result, whether or not their extent is 1.
    fn per_element_positions(&self, job: &Job<'_>) -> Axes {
        let axes = members((job.reduced & (job.run_time_axes() | !job.unit_axes())).into());
        axes.filter(|&axis| !self.is_map && !self.is_stored_per_result(Node::Position(axis as u8)))
            .fold(0, |set, axis| set | 1 << axis)
    }

    /// Whether an output with one element for each result, or a selection's target, depends on a load or a position,
    /// other than through a fold.
    fn is_stored_per_result(&self, leaf: Node) -> bool {
        let mut depends = Vec::with_capacity(self.formula.terms.len());
        for term in &self.formula.terms {
            let through = |operand: &crate::formula::Id| depends[usize::from(operand.0)];
            let inherits = !term.node.takes_a_pass() && term.node.operands().iter().any(through);
            depends.push(term.node == leaf || inherits);
        }
        let stores = self.formula.stores.iter().filter(|store| !self.is_per_item(store));
        let targets = self.formula.selections().map(|(_, [.., target])| target);
        stores.map(|store| store.value).chain(targets).any(|id| depends[usize::from(id.0)])
    }

    /// Makes it a loop that could be any of the call's: it moves the channels in use and those `also`, by arguments,
    /// and no others.
    #[inline(never)]
    pub fn loosen(&self, each: &mut Loop, also: &[Channel]) {
        let offsets = self.ports().map(Channel::offset);
        let own = std::mem::replace(&mut each.strides, Strides::ZERO);
        for channel in offsets.chain(self.counters()).chain(also.iter().copied()) {
            each.strides.set(channel, Quantity::argument(own.get(channel).get));
        }
        each.extent.baked = false;
    }

    pub fn loosened(&self, mut each: Loop) -> Loop {
        self.loosen(&mut each, &[]);
        each
    }

    /// The channels in use that are not offsets.
    pub fn counters(&self) -> impl Iterator<Item = Channel> {
        let tiles = self.ports().filter(|&port| self.tile(port).is_some()).map(Channel::tile);
        let positions = members(self.formula.positions.into()).map(Channel::axis);
        tiles.chain(positions).chain(self.formula.finds_position().then_some(Channel::POSITION))
    }

    /// Analyses the formula for [`axes`].
    pub fn analyse(&mut self) {
        let mut formula = std::mem::take(&mut self.formula);
        formula.analyse(axes::REDUCED, &|leaf| self.axes_of(leaf));
        self.formula = formula;
    }

    /// The [`axes`] along which a port or a position varies.
    pub fn axes_of(&self, leaf: Node) -> Axes {
        let (channels, per_element) = match leaf {
            Node::Load(port) => {
                let port = usize::from(port);
                let k = self.tile(port).map(|_| Channel::tile(port));
                ([Some(Channel::offset(port)), k], self.is_per_lane(port))
            }
            Node::Position(axis) => {
                ([Some(Channel::axis(axis.into())), None], self.reduced_positions >> axis & 1 == 1)
            }
            Node::Count if self.ragged.is_some() => return axes::KEPT,
            Node::Scan(..) => return axes::KEPT | axes::REDUCED | axes::RUN,
            _ => return 0,
        };
        let moves = |each: &Loop| {
            channels
                .into_iter()
                .flatten()
                .any(|channel| each.strides.get(channel) != Quantity::ZERO)
        };
        let along = self.strands.iter().map(|strand| &strand.along).paired(axes::STRANDS);
        let along = along.chain([(&self.loops[0], axes::RUN)]).filter(|&(each, _)| moves(each));
        let own = if per_element && !self.is_map { axes::KEPT | axes::REDUCED } else { axes::KEPT };
        along.fold(own, |set, (_, axis)| set | axis)
    }
}

/// The rows and their places.
fn ragged_axes(job: &Job<'_>) -> Axes {
    job.ragged.map_or(0, |ragged| ragged.rows() | ragged.places())
}

/// The axes along which a port varies, or might at other run-time extents.
fn possible_axes(job: &Job<'_>, port: usize) -> Axes {
    let port = &job.ports[port];
    let may_grow = |&axis: &usize| port.own_axis(axis).is_some_and(|own| !own.static_extent);
    members(job.run_time_axes().into())
        .filter(may_grow)
        .fold(port.varies, |set, axis| set | 1 << axis)
}

/// A static axis of whole or many packets that every port either runs along or is broadcast along, if there is one.
fn anchor(job: &Job<'_>) -> Axes {
    let suits = |&axis: &usize| {
        let mut own = members(job.formula.read | job.formula.written)
            .filter_map(|port| Some((job.ports[port].axis(axis)?, job.ports[port].layout.tile)))
            .peekable();
        job.shape[axis].baked
            && own.peek().is_some()
            && own.all(|(own, tile)| {
                let fills = own.extent >= ANCHOR_EXTENT || own.extent % MAX_LANES as usize == 0;
                fills && own.stride == 1 && tile.is_none()
            })
    };
    (0..job.shape.len()).find(suits).map_or(0, |axis| 1 << axis)
}
