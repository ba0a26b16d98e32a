//! All that goes into a kernel's text. Calls whose `Kernel`s are equal share one compiled kernel.

use super::target::Architecture;
use crate::expr::node::Node;
use crate::op::pipeline::Pipeline;

/// The precompiled kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Skeleton {
    /// A transform in which each thread moves whole packets, or gathers single elements.
    Stream,
    /// A transform through shared memory, for sides that run along different axes.
    StagedTransform,
    /// A reduction whose fastest axis is reduced.
    InnerReduce,
    /// A reduction whose fastest axis is kept.
    OuterReduce,
    /// A reduction of many small slabs, through shared memory.
    StagedReduce,
}

/// Where a kernel finds a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Baked(i64),
    /// The index of a 64-bit argument.
    Argument(usize),
    /// The same, for a divisor whose multiplier and shift are the next two arguments.
    Divisor(usize),
}

/// The arguments that each call sets. The steps' parameters follow, and then the plan's own.
pub const POINTERS: [&str; 3] = ["source", "destination", "scratch"];

/// The fields of a kernel's `Place`, in order. The first five are the channels of a loop.
pub const FIELDS: [&str; 8] =
    ["source", "source_k", "destination", "destination_k", "position", "along", "across", "staged"];
pub const ALONG: usize = 5;
pub const ACROSS: usize = 6;
pub const STAGED: usize = 7;

/// One digit of a named walk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WalkDigit {
    pub walk: &'static str,
    /// The last digit has none: it takes what is left of the index.
    pub radix: Option<Operand>,
    pub strides: [Operand; FIELDS.len()],
}

/// The elements that a packet's lanes hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaneOrder {
    Forward,
    Backward,
    /// One element serves every lane.
    Repeated,
}

/// How a kernel reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub lanes: usize,
    pub order: LaneOrder,
    /// How many neighbouring lanes go into one result.
    pub fold: usize,
    /// Whether positions fall from one lane of a fold to the next.
    pub positions_fall: bool,
    /// Packets that a thread has in flight.
    pub unroll: usize,
    /// Whether source packets may be misaligned.
    pub realign: bool,
    /// Whether a packet may be partly past the end of its run.
    pub masked: bool,
}

impl Access {
    pub const SCALAR: Access = Access {
        lanes: 1,
        order: LaneOrder::Forward,
        fold: 1,
        positions_fall: false,
        unroll: 1,
        realign: false,
        masked: false,
    };

    /// The results that one packet leads to.
    pub fn results(&self) -> usize {
        self.lanes / self.fold
    }

    pub fn packet_bytes(&self, element_size: usize) -> usize {
        if self.order == LaneOrder::Repeated { element_size } else { self.lanes * element_size }
    }
}

/// A tile's expression, and the number of values that its `k` takes.
pub type TileExpr = (&'static Node, usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub skeleton: Skeleton,
    pub architecture: Architecture,
    /// Whether index arithmetic needs 64 bits.
    pub wide: bool,
    pub pipeline: Pipeline,
    pub access: Access,
    pub max_threads: i64,
    /// Blocks that must fit a multiprocessor together, which bounds their registers.
    pub min_blocks: i64,
    pub source_tile: Option<TileExpr>,
    pub destination_tile: Option<TileExpr>,
    pub values: Vec<(&'static str, Operand)>,
    pub digits: Vec<WalkDigit>,
    pub argument_count: usize,
}

impl Kernel {
    pub fn value(&self, name: &str) -> Option<Operand> {
        self.values.iter().find(|(known, _)| *known == name).map(|&(_, operand)| operand)
    }

    pub fn walk<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a WalkDigit> {
        self.digits.iter().filter(move |digit| digit.walk == name)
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
