//! All that goes into a kernel's text. Calls whose `Kernel`s are equal share one compiled kernel.

use super::access::Access;
use super::accumulator::Positions;
use super::name::{Name, Walk};
use super::target::Architecture;
use crate::formula::Formula;
use crate::plan::channel::Channel;

/// The precompiled kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Skeleton {
    /// A map in which each thread moves whole packets, or gathers single elements.
    Stream,
    /// A map through shared memory, for operands that run along different axes.
    StagedTransform,
    /// A reduction whose fastest axis is reduced.
    InnerReduce,
    /// A reduction whose fastest axis is kept.
    OuterReduce,
    /// Many small slabs, such as short ragged rows or irregular tiles, through shared memory.
    StagedReduce,
    /// Reductions whose results are used again, with each row kept on the chip where it fits.
    Row,
}

/// Where a kernel finds a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Baked(i64),
    /// The index of a 64-bit argument.
    Argument(usize),
    /// The same, for a divisor whose multiplier and shift are the next two arguments.
    Divisor(usize),
}

/// A part of a walk: a digit of its index, and then what that digit adds to each channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// The last digit has no radix: it takes what is left of the index.
    Digit(Option<Input>),
    Stride(Channel, Input),
}

/// The coordinate by which a packet may be partly past an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    None,
    /// Each lane is a step along a run, of `RunLength`.
    Along,
    /// Each result is a step across a row, of `RowLength`.
    Across,
    /// The same, and each lane of a result is a step along a window, of `RunLength`.
    Both,
}

/// How a thread takes its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Packets {
    pub lanes: usize,
    /// How many neighbouring lanes go into one result. In a map it is all of them.
    pub fold: usize,
    /// Whether positions fall from one lane of a fold to the next.
    pub positions_fall: bool,
    /// The packets of a round, which a thread has in flight together.
    pub unroll: usize,
    /// How many of them are sure to exist.
    pub certain: usize,
    pub edge: Edge,
    /// If each run's packets start before it does: the port in which that aligns them.
    pub early: Option<usize>,
}

impl Packets {
    /// Whole packets, one at a time, whose lanes all go into one result.
    pub const fn of(lanes: i64) -> Self {
        let lanes = lanes as usize;
        Packets {
            lanes,
            fold: lanes,
            positions_fall: false,
            unroll: 1,
            certain: 1,
            edge: Edge::None,
            early: None,
        }
    }

    /// The results that one packet leads to.
    pub fn results(&self) -> usize {
        self.lanes / self.fold
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub skeleton: Skeleton,
    pub architecture: Architecture,
    /// Whether index arithmetic needs 64 bits.
    pub wide: bool,
    pub positions: Positions,
    pub formula: Formula,
    /// Whether every output is computed with the elements, whatever its level.
    pub is_map: bool,
    /// One for each port that the formula reads or writes.
    pub accesses: Vec<Access>,
    /// The two leading ports.
    pub source: usize,
    pub destination: usize,
    pub packets: Packets,
    pub max_threads: i64,
    /// Blocks that must fit a multiprocessor together, which bounds their registers.
    pub min_blocks: i64,
    /// The first values of the channels that are not offsets.
    pub starts: Vec<(Channel, Input)>,
    pub values: Vec<(Name, Input)>,
    pub steps: Vec<(Walk, Step)>,
    pub argument_count: usize,
}

impl Kernel {
    /// # Panics
    /// If the plan has not set it.
    pub fn value(&self, name: Name) -> Input {
        let found = self.values.iter().find(|(known, _)| *known == name);
        found.unwrap_or_else(|| panic!("the plan for {:?} has no {name:?}", self.skeleton)).1
    }

    /// Whether this flag is set in any launch of the kernel.
    pub fn has(&self, name: Name) -> bool {
        self.values.iter().any(|&(known, input)| known == name && input != Input::Baked(0))
    }

    pub fn walk(&self, walk: Walk) -> impl Iterator<Item = Step> {
        self.steps.iter().filter(move |(known, _)| *known == walk).map(|&(_, step)| step)
    }

    pub fn access(&self, port: usize) -> &Access {
        self.accesses
            .iter()
            .find(|access| access.port == port)
            .expect("a port in use has an access")
    }
}

/// Division by multiplication: for `n < 2^(bits - 1)`, `n / divisor = (high(n · multiplier) + n) >> shift`.
#[derive(Clone, Copy, Debug)]
pub struct Reciprocal {
    pub multiplier: u64,
    pub shift: u32,
}

impl Reciprocal {
    pub fn new(divisor: u64, bits: u32) -> Self {
        let shift = divisor.next_power_of_two().trailing_zeros();
        let excess = (1_u128 << shift) - u128::from(divisor);
        Reciprocal { multiplier: ((excess << bits) / u128::from(divisor)) as u64 + 1, shift }
    }
}
