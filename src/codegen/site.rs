//! Where a packet is, and which of its lanes exist.

use super::code::Width::{B32, Pred};
use super::code::{Code, Reg, compute};
use super::index::{self, Place};
use crate::plan::channel::Channel;
use crate::plan::gpu::kernel::{Edge, Input, Kernel, Step};
use crate::plan::gpu::name::{Name, Walk};

/// The part of a packet that is within its run or its row, in steps of `unit` lanes.
#[derive(Clone, Copy)]
pub struct Bounds {
    first: Option<Reg>,
    end: Reg,
    unit: usize,
    /// Whether that is all of it, and it is live.
    pub whole: Reg,
}

#[derive(Clone)]
pub struct Site<'a> {
    pub kernel: &'a Kernel,
    /// That of the first lane.
    pub place: Place,
    pub lanes: usize,
    /// How many neighbouring lanes have the same result.
    pub fold: usize,
    /// Whether any lane exists, unless that is sure.
    pub live: Option<Reg>,
    pub bounds: Option<Bounds>,
    /// The place of each lane, where they are not evenly spaced and some port needs them.
    pub walked: Vec<Place>,
}

impl<'a> Site<'a> {
    /// A packet that is all there.
    pub fn new(kernel: &'a Kernel, place: Place, lanes: usize, fold: usize) -> Self {
        Site { kernel, place, lanes, fold, live: None, bounds: None, walked: Vec::new() }
    }

    /// Cuts the packet off at the kernel's ragged edge, if it has one.
    pub fn cut(&mut self, code: &mut Code) {
        let (channel, length, unit) = match self.kernel.packets.edge {
            Edge::None => return,
            Edge::Along => (Channel::ALONG, Name::RunLength, 1),
            Edge::Across => (Channel::ACROSS, Name::RowLength, self.fold),
        };
        let (width, bits, steps) = (self.place.width, self.place.width.bits(), self.lanes / unit);
        let (at, length) =
            (self.place.get(code, channel), index::load(code, width, self.kernel.value(length)));
        let left = compute!(code, width, "sub.s{bits}"; "{length}, {at}");
        if channel == Channel::ALONG {
            let any = compute!(code, Pred, "setp.gt.s{bits}"; "{left}, 0");
            self.live = code.both(self.live, Some(any));
        }
        let end = compute!(code, width, "min.s{bits}"; "{left}, {steps}");
        let end = index::resize(code, end, B32);
        let mut whole = compute!(code, Pred, "setp.eq.s32"; "{end}, {steps}");
        let first = self.kernel.packets.early.then(|| {
            let before = compute!(code, width, "min.s{bits}"; "{at}, 0");
            let before = index::resize(code, before, B32);
            whole = compute!(code, Pred, "setp.eq.and.s32"; "{before}, 0, {whole}");
            compute!(code, B32, "neg.s32"; "{before}")
        });
        let whole = code.both(self.live, Some(whole)).unwrap_or(whole);
        self.bounds = Some(Bounds { first, end, unit, whole });
    }

    /// Whether a lane exists, unless that is sure.
    pub fn has(&self, code: &mut Code, lane: usize) -> Option<Reg> {
        let Some(Bounds { first, end, unit, .. }) = self.bounds else { return self.live };
        let mut inside = compute!(code, Pred, "setp.gt.s32"; "{end}, {}", lane / unit);
        if let Some(first) = first {
            inside = compute!(code, Pred, "setp.le.and.s32"; "{first}, {}, {inside}", lane / unit);
        }
        code.both(self.live, Some(inside))
    }

    fn stride(&self, walk: Walk, channel: Channel) -> Option<Input> {
        self.kernel.walk(walk).find_map(|step| match step {
            Step::Stride(own, stride) if own == channel && stride != Input::Baked(0) => {
                Some(stride)
            }
            Step::Stride(..) | Step::Digit(_) => None,
        })
    }

    /// Whether a channel may differ from lane to lane.
    pub fn moves(&self, channel: Channel) -> bool {
        let moves = |walk, steps| steps > 1 && self.stride(walk, channel).is_some();
        !self.walked.is_empty()
            || moves(Walk::Within, self.fold)
            || moves(Walk::Abreast, self.lanes / self.fold)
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
        let steps = [(Walk::Abreast, lane / self.fold), (Walk::Within, lane % self.fold)];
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
