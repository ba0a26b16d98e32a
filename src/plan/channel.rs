//! The numbers that change as a nest of loops runs. Each loop advances each by a stride of its own.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut};

use super::members;
use super::quantity::Quantity;
use crate::formula::MAX_OPERANDS;
use crate::layout::description::MAX_RANK;

/// The ports that have a channel each: a call's operands, and a few more for the steps of a sequence.
pub const SEPARATE_PORTS: usize = MAX_OPERANDS + 4;

const UNTILED: usize = 2 * MAX_OPERANDS;
const AXES: usize = MAX_OPERANDS + SEPARATE_PORTS;
const OTHERS: usize = AXES + MAX_RANK + 1;
const COUNT: usize = OTHERS + 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Channel(u8);

impl Channel {
    /// The places of a ragged row that follow a thread's own. A formula has that as the position of one more axis.
    pub const LEFT: Channel = Channel::axis(MAX_RANK);
    /// The row-major position among the reduced axes, where a fold finds one.
    pub const POSITION: Channel = Channel(OTHERS as u8);
    /// The number of a result. It is the offset of each port past the separate ones, which all have one layout.
    pub const RESULT: Channel = Channel(OTHERS as u8 + 1);
    /// Two coordinates, by which a GPU's kernel finds ragged edges.
    pub const ALONG: Channel = Channel(OTHERS as u8 + 2);
    pub const ACROSS: Channel = Channel(OTHERS as u8 + 3);
    /// An offset in a GPU's shared memory.
    pub const STAGED: Channel = Channel(OTHERS as u8 + 4);

    /// A port's offset, in elements, less its tile's part.
    pub const fn offset(port: usize) -> Channel {
        match port {
            ..MAX_OPERANDS => Channel(2 * port as u8),
            MAX_OPERANDS..SEPARATE_PORTS => Channel((MAX_OPERANDS + port) as u8),
            _ => Channel::RESULT,
        }
    }

    /// The `k` of a port's tile. Only an operand has one.
    pub const fn tile(port: usize) -> Channel {
        assert!(port < MAX_OPERANDS);
        Channel(2 * port as u8 + 1)
    }

    /// The index along an axis of the whole shape, where the formula asks for it.
    pub const fn axis(axis: usize) -> Channel {
        Channel((AXES + axis) as u8)
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match usize::from(self.0) {
            at @ ..UNTILED => write!(f, "operand{}{}", at / 2, ["", "_k"][at % 2]),
            at @ ..AXES => write!(f, "operand{}", at - MAX_OPERANDS),
            at @ ..OTHERS => write!(f, "position({})", at - AXES),
            at => f.write_str(["position", "result", "along", "across", "staged"][at - OTHERS]),
        }
    }
}

/// A value for each channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place([i64; COUNT]);

impl Place {
    pub const ZERO: Place = Place([0; COUNT]);
}

impl Index<Channel> for Place {
    type Output = i64;

    #[inline]
    fn index(&self, channel: Channel) -> &i64 {
        &self.0[usize::from(channel.0)]
    }
}

impl IndexMut<Channel> for Place {
    #[inline]
    fn index_mut(&mut self, channel: Channel) -> &mut i64 {
        &mut self.0[usize::from(channel.0)]
    }
}

/// A stride for each channel. Most are a baked 0, and cost no time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strides {
    values: Place,
    /// A bit for each stride that is not baked, and one for each that is not a baked 0.
    varying: u64,
    moving: u64,
}

impl Hash for Strides {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.varying, self.moving).hash(state);
        self.moving().for_each(|channel| self.values[channel].hash(state));
    }
}

impl Strides {
    pub const ZERO: Strides = Strides { values: Place::ZERO, varying: 0, moving: 0 };

    #[inline]
    pub fn get(&self, channel: Channel) -> Quantity {
        Quantity { get: self.values[channel], baked: self.varying >> channel.0 & 1 == 0 }
    }

    #[inline]
    pub fn set(&mut self, channel: Channel, stride: Quantity) {
        self.values[channel] = stride.get;
        let mark = |set: u64, on: bool| set & !(1 << channel.0) | u64::from(on) << channel.0;
        (self.varying, self.moving) =
            (mark(self.varying, !stride.baked), mark(self.moving, stride != Quantity::ZERO));
    }

    /// The channels whose stride is not a baked 0.
    #[inline]
    pub fn moving(&self) -> impl Iterator<Item = Channel> + Clone + use<> {
        members(self.moving).map(|at| Channel(at as u8))
    }

    pub fn are_baked(&self) -> bool {
        self.varying == 0
    }

    /// Replaces each stride that is not a baked 0.
    #[inline(never)]
    pub fn change(&mut self, new: impl Fn(Quantity) -> Quantity) {
        self.moving().for_each(|channel| self.set(channel, new(self.get(channel))));
    }
}
