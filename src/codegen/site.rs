//! Where a packet is, and which of its lanes exist.

use super::code::Width::Pred;
use super::code::{Code, Reg, compute};
use super::index::{self, Cursor};
use crate::lean::{Lean, LeanArray};
use crate::plan::channel::Channel;
use crate::plan::gpu::kernel::{Edge, Kernel};
use crate::plan::gpu::numbers::{Input, Walk, WalkPart};

/// The part of a packet that is within its run or its row, in steps of `unit` lanes.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// The step of the first lane, which is negative if the packet starts early, and the steps that there are.
    at: Reg,
    length: Reg,
    unit: usize,
    steps: usize,
    may_start_early: bool,
    /// Whether that is all of it, and it is live.
    pub whole: Reg,
}

#[derive(Clone)]
pub struct Site<'a> {
    pub kernel: &'a Kernel,
    /// That of the first lane.
    pub place: Cursor,
    pub lanes: usize,
    /// How many neighbouring lanes have the same result.
    pub taps: usize,
    /// Whether any lane exists, unless that is sure.
    pub live: Option<Reg>,
    pub bounds: Option<Bounds>,
    /// The place of each lane, where they are not evenly spaced and some port needs them.
    pub walked: Vec<Cursor>,
    /// Whether its loads are sure to stay within their views.
    pub is_interior: bool,
}

impl<'a> Site<'a> {
    /// A packet that is all there.
    pub fn new(kernel: &'a Kernel, place: Cursor, lanes: usize, taps: usize) -> Self {
        let (live, bounds) = (None, None);
        Site { kernel, place, lanes, taps, live, bounds, walked: Vec::new(), is_interior: false }
    }

    /// The condition on which [`Site::interior`] is right, the ends of the views aside.
    pub fn is_filled(&self) -> Option<Reg> {
        let along = self.bounds.filter(|_| self.kernel.packets.edge == Edge::Along);
        along.map(|bounds| bounds.whole).or(self.live)
    }

    /// The same packet, known to be live, whole along its run, and clear of the ends of every view.
    pub fn interior(self) -> Self {
        // A thread that is at the end of a row is there in every round.
        let bounds = self.bounds.filter(|_| self.kernel.packets.edge != Edge::Along);
        Site { live: None, bounds, is_interior: true, ..self }
    }

    /// Cuts the packet off at the kernel's edge, if it has one.
    pub fn cut(&mut self, code: &mut Code) {
        let geometry = &self.kernel.numbers.geometry;
        let (channel, length, unit, steps) = match self.kernel.packets.edge {
            Edge::None => return,
            Edge::Along => (Channel::ALONG, geometry.run_length, 1, self.lanes),
            // Windows past the end of a row are clipped as they are loaded, and their results are not stored.
            Edge::Both if self.taps > 1 => (Channel::ALONG, geometry.run_length, 1, self.taps),
            Edge::Across | Edge::Both => {
                (Channel::ACROSS, geometry.row_length, self.taps, self.lanes / self.taps)
            }
        };
        let (width, bits) = (self.place.width, self.place.width.bits());
        let (at, length) = (self.place.get(code, channel), index::load(code, width, length));
        if channel == Channel::ALONG {
            let any = compute!(code, Pred, "setp.lt.s{bits}"; "{at}, {length}");
            self.live = code.both(self.live, Some(any));
        }
        let whole = index::is_within(code, at, length, steps);
        let (whole, may_start_early) = (
            code.both(self.live, Some(whole)).unwrap_or(whole),
            self.kernel.packets.early.is_some(),
        );
        self.bounds = Some(Bounds { at, length, unit, steps, may_start_early, whole });
    }

    /// Cuts it off at both ends of a run, in which its first lane is `at`.
    pub fn cut_to(&mut self, code: &mut Code, at: Reg, length: Reg) {
        let (steps, bits) = (self.lanes, at.width.bits());
        let [last, reach] = [at, length]
            .mapped(|each| compute!(code, at.width, "add.s{bits}"; "{each}, {}", steps - 1));
        let any = compute!(code, Pred, "setp.ne.s{bits}"; "{length}, 0");
        self.live = Some(compute!(code, Pred, "setp.lt.and.u{bits}"; "{last}, {reach}, {any}"));
        let whole = index::is_within(code, at, length, steps);
        self.bounds = Some(Bounds { at, length, unit: 1, steps, may_start_early: true, whole });
    }

    /// Whether a run's rows are all alike in the ports that are walked. A thread's packets then have the same columns.
    pub fn is_periodic(&self) -> bool {
        matches!(self.kernel.numbers.walk(Walk::Spliced).last(), Some(WalkPart::Digit(_)))
    }

    /// Gives each lane its row and its column in a run of rows. Even one that is outside the run gets some that exist.
    pub fn find_columns(&mut self, code: &mut Code) {
        let (numbers, width, bits) =
            (&self.kernel.numbers, self.place.width, self.place.width.bits());
        let (mut first, is_periodic) = (self.place.get(code, Channel::ALONG), self.is_periodic());
        let length = index::load(code, width, numbers.geometry.run_length);
        let last = compute!(code, width, "sub.u{bits}"; "{length}, 1");
        if is_periodic {
            // A packet that starts early is in the same columns a few periods on.
            let mut periods = code.constant(width, self.lanes as u64);
            for step in numbers.walk(Walk::Spliced) {
                let WalkPart::Digit(Some(extent)) = step else { continue };
                let extent = index::load(code, width, extent);
                periods = compute!(code, width, "mul.lo.s{bits}"; "{periods}, {extent}");
            }
            first = compute!(code, width, "add.s{bits}"; "{first}, {periods}");
        }
        let place = |lane: usize| {
            let mut element = compute!(code, width, "add.s{bits}"; "{first}, {lane}");
            if !is_periodic {
                element = compute!(code, width, "min.u{bits}"; "{element}, {last}");
            }
            let steps = code.constant(width, lane as u64);
            let place = self.place.walk(code, steps, numbers.walk(Walk::Within));
            place.walk(code, element, numbers.walk(Walk::Spliced))
        };
        self.walked = (0..self.lanes).map(place).listed();
    }

    /// Whether a lane exists, unless that is sure.
    pub fn has(&self, code: &mut Code, lane: usize) -> Option<Reg> {
        let Some(Bounds { at, length, unit, steps, may_start_early, .. }) = self.bounds else {
            return self.live;
        };
        let (step, bits) = (lane / unit % steps, at.width.bits());
        let inside = if may_start_early {
            let own = compute!(code, at.width, "add.s{bits}"; "{at}, {step}");
            compute!(code, Pred, "setp.lt.u{bits}"; "{own}, {length}")
        } else {
            let left = compute!(code, at.width, "sub.s{bits}"; "{length}, {at}");
            compute!(code, Pred, "setp.gt.s{bits}"; "{left}, {step}")
        };
        code.both(self.live, Some(inside))
    }

    pub fn stride(&self, walk: Walk, channel: Channel) -> Option<Input> {
        self.kernel.numbers.walk(walk).find_map(|step| match step {
            WalkPart::Stride(own, stride) if own == channel && stride != Input::Baked(0) => {
                Some(stride)
            }
            WalkPart::Stride(..) | WalkPart::Digit(_) => None,
        })
    }

    /// Whether a channel may differ from lane to lane.
    pub fn moves(&self, channel: Channel) -> bool {
        let moves = |walk, steps| steps > 1 && self.stride(walk, channel).is_some();
        !self.walked.is_empty()
            || moves(Walk::Within, self.taps)
            || moves(Walk::Abreast, self.lanes / self.taps)
    }

    /// `from`, moved on by a channel's stride along one of the lanes' two loops.
    pub fn step(
        &self,
        code: &mut Code,
        walk: Walk,
        channel: Channel,
        from: Reg,
        steps: impl std::fmt::Display,
    ) -> Reg {
        let Some(stride) = self.stride(walk, channel) else { return from };
        let (stride, bits) = (index::load(code, from.width, stride), from.width.bits());
        compute!(code, from.width, "mad.lo.s{bits}"; "{stride}, {steps}, {from}")
    }

    /// `from`, moved on by how far a lane is from the first, where they are evenly spaced.
    pub fn at_lane(&self, code: &mut Code, channel: Channel, from: Reg, lane: usize) -> Reg {
        let steps = [(Walk::Abreast, lane / self.taps), (Walk::Within, lane % self.taps)];
        steps
            .into_iter()
            .filter(|&(_, steps)| steps > 0)
            .fold(from, |at, (walk, steps)| self.step(code, walk, channel, at, steps))
    }

    /// A channel's value in one lane.
    pub fn get(&self, code: &mut Code, channel: Channel, lane: usize) -> Reg {
        if let Some(place) = self.walked.get(lane) {
            return place.get(code, channel);
        }
        let first = self.place.get(code, channel);
        self.at_lane(code, channel, first, lane)
    }
}
