//! A job as one nest of loops over all its ports, as few and as long as the layouts allow.

use arrayvec::ArrayVec;

use super::channel::{Channel, Place, Strides};
use super::quantity::Quantity;
use super::{Job, members, recover};
use crate::few::sort_few;
use crate::formula::{Axes, MAX_OPERANDS};
use crate::layout::description::TileMap;
use crate::lean::Lean;

/// The most loops in a nest: axes, and the digits recovered from tiles.
pub const MAX_LOOPS: usize = 32;

/// Large enough that moving one shows in a small call, so they are filled in place and lent.
pub type Loops = ArrayVec<Loop, MAX_LOOPS>;
/// The numbers of some loops.
pub type Indices = ArrayVec<usize, MAX_LOOPS>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    pub extent: Quantity,
    pub strides: Strides,
    pub reduced: bool,
    /// The axes of the whole shape that it runs along.
    pub axes: Axes,
}

/// Those of a first loop and of some later ones that are reduced, or those that are kept.
#[derive(Clone)]
pub struct Part<'a> {
    first: Option<&'a Loop>,
    later: std::slice::Iter<'a, Loop>,
    reduced: bool,
}

impl<'a> Part<'a> {
    pub fn of(first: &'a Loop, later: &'a [Loop], reduced: bool) -> Self {
        Part { first: (first.reduced == reduced).then_some(first), later: later.iter(), reduced }
    }
}

impl<'a> Iterator for Part<'a> {
    type Item = &'a Loop;

    fn next(&mut self) -> Option<&'a Loop> {
        self.first.take().or_else(|| self.later.find(|each| each.reduced == self.reduced))
    }
}

/// The loops of a job, fastest in the source first.
///
/// No loop has extent 1, and a reduction of nothing has one reduced loop, of extent 0. A map has no reduced loop.
/// Strides are not negative in a map's destination, nor in the source of any other job.
#[derive(Clone, Debug)]
pub struct Nest<'a> {
    pub loops: Loops,
    /// Each channel's value at the first iteration.
    pub start: Place,
    /// The tiles that are not affine: a port's offset adds its `expr` of the port's `k`.
    tiles: [Option<&'a TileMap>; MAX_OPERANDS],
    /// The port from which the most bytes are read; the destination, if none is read.
    pub source: usize,
    /// The port to which the most bytes are written.
    pub destination: usize,
}

impl Loop {
    /// A loop of one iteration.
    pub const fn unit(reduced: bool) -> Self {
        Loop { extent: Quantity::ONE, strides: Strides::ZERO, reduced, axes: 0 }
    }

    #[inline]
    pub fn stride(&self, channel: Channel) -> i64 {
        self.strides.get(channel).get
    }

    /// How far a step moves a port's offset, and its tile's `k`.
    #[inline(never)]
    pub fn moves(&self, port: usize) -> (i64, i64) {
        let k = if port < MAX_OPERANDS { self.stride(Channel::tile(port)) } else { 0 };
        (self.stride(Channel::offset(port)), k)
    }

    /// The same loop, with another stride in one channel.
    #[inline(never)]
    pub fn with(mut self, channel: Channel, stride: impl Into<Quantity>) -> Self {
        self.strides.set(channel, stride.into());
        self
    }

    /// The loop that takes `step` of this one's iterations at a time.
    pub fn stepped(mut self, step: impl Into<Quantity>) -> Self {
        let step = step.into();
        self.extent = self.extent.div_ceil(step);
        self.strides.change(|stride| stride * step);
        self
    }

    /// Runs the loop backwards, moving `start` to its other end.
    pub fn flip(&mut self, start: &mut Place) {
        for channel in self.strides.moving() {
            start[channel] += (self.extent.get - 1) * self.stride(channel);
        }
        self.strides.change(|stride| -stride);
    }

    /// Orders loops by how far they move a port. Those that do not move it come last.
    pub fn pace(&self, port: usize) -> (bool, u64, u64) {
        let (linear, tile) = self.moves(port);
        (linear == 0 && tile == 0, linear.unsigned_abs(), tile.unsigned_abs())
    }

    /// Whether none of its numbers changes with a run-time extent.
    pub fn is_baked(&self) -> bool {
        self.extent.baked && self.strides.are_baked()
    }

    /// The same for its stride in a port.
    pub fn is_baked_in(&self, port: usize) -> bool {
        self.strides.get(Channel::offset(port)).baked
    }

    /// Whether a step of this loop moves a channel as far as all of `inner` does.
    pub fn follows(&self, inner: &Loop, channel: Channel) -> bool {
        inner.stride(channel).checked_mul(inner.extent.get) == Some(self.stride(channel))
    }

    fn continues(&self, inner: &Loop) -> bool {
        let mut moving = self.strides.moving().chain(inner.strides.moving());
        self.reduced == inner.reduced && moving.all(|channel| self.follows(inner, channel))
    }
}

impl<'a> Nest<'a> {
    /// As a constant, it would be written whole, with the room for its loops.
    #[inline]
    pub fn empty() -> Self {
        Nest {
            loops: Loops::new(),
            start: Place::ZERO,
            tiles: [None; _],
            source: 0,
            destination: 0,
        }
    }

    /// Fills an empty nest.
    pub fn load(&mut self, job: &Job<'a>) {
        self.load_weighing(job, job.is_map(), |_| 0, 0);
    }

    /// The same, but `weight` ranks the ports before their sizes do, and the axes `apart` merge with no others.
    pub fn load_weighing(
        &mut self,
        job: &Job<'a>,
        is_map: bool,
        weight: impl Fn(usize) -> i64,
        apart: Axes,
    ) {
        let formula = job.formula;
        // An empty port is never read, and its strides were never checked.
        let is_empty = job.reduced_count().get == 0;
        let ports = members(formula.read | formula.written)
            .filter(|&port| !(is_empty && job.ports[port].per_element));
        for port in ports.clone() {
            let layout = job.ports[port].layout;
            self.start[Channel::offset(port)] = layout.offset as i64;
            if let Some(tile) = &layout.tile {
                self.start[Channel::tile(port)] = layout.tile_start as i64;
                self.tiles[port] = Some(tile);
            }
        }
        self.join(job, is_map, ports.clone());
        // Ragged rows keep their two loops as they are, and a tile's digits do not line up with their offsets.
        let ragged = job.ragged.map_or(0, |ragged| ragged.rows() | ragged.places());
        if is_empty && !is_map {
            self.loops.retain(|each| !each.reduced);
            self.loops.push(Loop { extent: Quantity::ZERO, ..Loop::unit(true) });
        }
        for port in ports.filter(|_| ragged == 0) {
            if self.tile(port).is_some_and(|tile| recover::dissolve(self, tile, port)) {
                self.tiles[port] = None;
            }
        }
        self.loops.retain(|each| each.extent.get != 1);

        let heaviest = |ports| {
            let rank = |&port: &usize| {
                (job.ports[port].per_element, weight(port), self.bits_moved(job, port))
            };
            // Of equals, the first.
            members(ports).min_by_key(|port| std::cmp::Reverse(rank(port)))
        };
        let destination = heaviest(formula.written).expect("a job has a store");
        let source = heaviest(formula.read).unwrap_or(destination);
        (self.source, self.destination) = (source, destination);
        let leading = if is_map { destination } else { source };
        for each in &mut self.loops {
            if each.moves(leading) < (0, 0) && each.axes & ragged == 0 {
                each.flip(&mut self.start);
            }
        }
        sort_few(&mut self.loops, |each| {
            (each.pace(source), each.pace(destination), each.stride(Channel::POSITION))
        });
        merge(&mut self.loops, apart | ragged);
    }

    pub fn tile(&self, port: usize) -> Option<&'a TileMap> {
        self.tiles.get(port).copied().flatten()
    }

    /// The bits of a port that the job reads or writes, each counted once.
    pub fn bits_moved(&self, job: &Job<'_>, port: usize) -> i64 {
        let elements = count(self.loops.iter().filter(|each| each.moves(port) != (0, 0)));
        elements.get.saturating_mul(job.ports[port].kind.bits() as i64)
    }

    /// Makes a loop of each axis of the whole shape.
    fn join(&mut self, job: &Job<'_>, is_map: bool, ports: impl Iterator<Item = usize> + Clone) {
        let finds_position = job.formula.finds_position();
        let mut position = Quantity::ONE;
        for (index, &extent) in job.shape.iter().enumerate().rev() {
            let reduced = job.reduced >> index & 1 == 1;
            if extent.get == 1 || (reduced && is_map && !job.writes(true)) {
                continue;
            }
            let mut each = Loop { extent, axes: 1 << index, ..Loop::unit(reduced && !is_map) };
            for port in ports.clone() {
                let Some(axis) = job.ports[port].axis(index) else { continue };
                let stride =
                    |stride: isize| Quantity { get: stride as i64, baked: axis.static_stride };
                each.strides.set(Channel::offset(port), stride(axis.stride));
                if self.tile(port).is_some() {
                    each.strides.set(Channel::tile(port), stride(axis.tile_stride));
                }
            }
            if job.formula.positions >> index & 1 == 1 {
                each.strides.set(Channel::axis(index), Quantity::ONE);
            }
            if reduced && finds_position {
                each.strides.set(Channel::POSITION, position);
                position = position * extent;
            }
            self.loops.push(each);
        }
    }
}

/// Joins each pair of loops that one loop could walk.
pub fn merge(loops: &mut Loops, apart: Axes) {
    let mut inner = 0;
    while inner < loops.len() {
        let joins = |each: &Loop| {
            (each.axes | loops[inner].axes) & apart == 0 && each.continues(&loops[inner])
        };
        let Some(outer) = (inner + 1..loops.len()).find(|&at| joins(&loops[at])) else {
            inner += 1;
            continue;
        };
        let outer = loops.remove(outer);
        loops[inner].extent = loops[inner].extent * outer.extent;
        loops[inner].axes |= outer.axes;
    }
}

/// Makes the reduced loops take their elements in row-major order. The kept loops stay where they are.
pub fn put_in_scan_order(loops: &mut [Loop], start: &mut Place) {
    for each in loops.iter_mut().filter(|each| each.stride(Channel::POSITION) < 0) {
        each.flip(start);
    }
    let mut reduced: Loops = loops.iter().copied().filter(|each| each.reduced).arrayed();
    sort_few(&mut reduced, |each| each.stride(Channel::POSITION));
    let slots = loops.iter_mut().filter(|each| each.reduced);
    slots.paired(reduced).for_each(|(slot, each)| *slot = each);
}

/// The product of the extents.
#[inline(never)]
pub fn count<'a>(loops: impl IntoIterator<Item = &'a Loop>) -> Quantity {
    loops.into_iter().fold(Quantity::ONE, |product, each| product * each.extent)
}
