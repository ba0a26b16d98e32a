//! What a kernel may assume of where packets start.

use super::call::{Call, Tier};
use crate::plan::channel::Channel;
use crate::plan::nest::Loop;
use crate::plan::quantity::Quantity;

/// What is known of the numbers that are not baked in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alignment {
    /// Whatever is true of them: there are none, or no class has been chosen yet.
    Exact,
    /// Each port that moves in packets starts on one, and run-time numbers keep it so.
    Tidy,
    Untidy,
}

impl Call {
    /// Whether it is [tidy](Alignment::Tidy) for packets of up to `lanes` along the first loop.
    pub fn is_tidy(&self, lanes: i64) -> bool {
        let extent = self.loops[0].extent;
        (extent.baked || extent.get % lanes == 0)
            && self.ports().all(|port| self.is_tidy_in(port, 1, lanes))
    }

    /// The same for one port, whose runs are made of the first `depth` loops.
    pub fn is_tidy_in(&self, port: usize, depth: usize, lanes: i64) -> bool {
        let all_divide = |divisor: i64, channel: Channel| {
            let mut strides = self.loops[depth..].iter().map(|each| each.strides.get(channel));
            strides.all(|stride| stride.baked || stride.get % divisor == 0)
        };
        let is_aligned =
            |chunk: i64, first: i64| first % chunk == 0 && all_divide(chunk, Channel::offset(port));
        let (first, chunk) = (self.operands[port].first, lanes.min(self.per_packet(port)));
        match self.loops[0].moves(port) {
            _ if self.taps.is_some_and(|taps| taps.run.moves(port) == (1, 0)) => {
                is_aligned(self.per_packet(port), first)
            }
            (1, _) => is_aligned(chunk, first),
            (-1, _) => is_aligned(chunk, first + 1),
            (0, 1) => {
                let k = Channel::tile(port);
                is_aligned(chunk, first) && self.start[k] % lanes == 0 && all_divide(lanes, k)
            }
            _ => true,
        }
    }

    /// Whether a kernel may count on `number` being a multiple of `divisor`.
    #[inline(never)]
    pub fn divides(&self, divisor: i64, number: Quantity) -> bool {
        match self.alignment {
            Alignment::Tidy if !number.baked => true,
            Alignment::Untidy if !number.baked => divisor == 1,
            _ => number.get % divisor == 0,
        }
    }

    /// The elements from a 16-byte boundary to a port's first.
    pub fn first(&self, port: usize) -> Quantity {
        Quantity { get: self.operands[port].first, baked: self.tier == Tier::Static }
    }

    /// Whether a port's first element starts an aligned access of `lanes`, or of as many as the widest holds.
    pub fn starts_aligned(&self, port: usize, lanes: i64) -> bool {
        self.operands[port].first % lanes.min(self.per_packet(port)) == 0
    }

    /// Whether each step of a loop keeps that alignment.
    pub fn keeps_aligned(&self, each: &Loop, port: usize, lanes: i64) -> bool {
        each.moves(port).0 % lanes.min(self.per_packet(port)) == 0
    }

    /// Whether a kernel may count on every run of the first loop starting an aligned access of `lanes`.
    pub fn trusts_runs(&self, port: usize, lanes: i64) -> bool {
        let strides = self.loops[1..].iter().map(|each| each.strides.get(Channel::offset(port)));
        let chunk = lanes.min(self.per_packet(port));
        strides.chain([self.first(port)]).all(|number| self.divides(chunk, number))
    }

    /// Whether a kernel learns only from its arguments how each port moves from lane to lane.
    pub fn hides_steps(&self) -> bool {
        self.tier == Tier::General && self.alignment != Alignment::Exact
    }

    /// Whether packets can start early, so that they are aligned in a port.
    pub fn can_start_early(&self, port: usize) -> bool {
        (self.hides_steps() || self.loops[0].moves(port) == (1, 0))
            && self.tile(port).is_none()
            && !self.is_table(port)
            && self.bits(port) >= 8
    }
}
