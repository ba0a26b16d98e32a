//! A formula as the instructions of a register machine, for blocks of one shape.
//!
//! A value is held once for each iteration of those loops of the block that change it, so a uniform
//! term is one number and a per-result term is one for each result. An instruction is skipped in a block where
//! its value is what it was in the block before.

mod ahead;
mod builder;
mod chain;
mod formula;
mod order;
mod port;
mod registers;
mod table;
mod tile;

use std::sync::Arc;

use self::ahead::Ahead;
pub use self::chain::Move;
use super::MAX_PORTS;
use super::isa::{Compiled, Isa};
use super::kernel::Batch;
use super::kernel::chain::{Chain, Operation};
use super::kernel::copy::Repetition;
use super::kernel::dot::{Last, Products};
use super::kernel::ranks::Ranked;
use super::kernel::scan::Scanned;
use super::kernel::transpose::Matrix;
use super::pattern::{Halves, Pattern};
use super::ragged::Offsets;
use super::reducers::Reducers;
use super::shape::Method;
use super::space::Carry;
use super::table::{Memory, Places};
use crate::element::kind::Kind;
use crate::formula::{Demand, TableAxis};
use crate::plan::Job;
use crate::plan::channel::Channel;
use crate::plan::nest::Nest;

pub use self::builder::Blocking;

/// What all the stages of a job share.
pub struct Context<'a> {
    pub isa: Isa,
    pub job: &'a Job<'a>,
    pub nest: &'a Nest<'a>,
    pub reducers: &'a Arc<Reducers>,
    /// The ports that the whole call writes, a bit each.
    pub outputs: u64,
    /// Those of the ragged rows that the job is a part of.
    pub offsets: Option<&'a Offsets>,
}

/// The part of a formula that a stage computes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// All of it, for a block that has whole rows.
    All,
    /// The folds of one pass, and in the last pass the per-element outputs.
    Pass { number: u8, is_last: bool },
    /// The per-result outputs.
    Results,
    /// What one of the scans needs to bring its states up to date.
    ScanTotals(usize),
    /// A sweep of one of the selections.
    Sweep(usize),
}

#[derive(Default)]
pub struct Stage {
    pub instructions: Vec<Instruction>,
    /// The ports that it reaches, a bit each.
    pub ports: u64,
    pub register_bytes: usize,
    pub has_uncached_stores: bool,
    pub ahead: Ahead,
}

pub struct Instruction {
    pub action: Action,
    pub to: Spot,
    pub from: [Spot; 4],
    /// It runs in a block whose carry is this or more.
    pub level: Carry,
}

impl Instruction {
    /// Its work, roughly, in passes over the block.
    pub fn passes_in_each_block(&self) -> usize {
        match &self.action {
            _ if self.level > 0 => 0,
            Action::Chain { steps, .. } => steps.len() / 2,
            _ => 1,
        }
    }
}

/// The bases after those of the ports, each of which is where the port's part of the block starts.
pub const REGISTERS: u8 = MAX_PORTS as u8;
/// The totals that a stage folds into.
pub const TOTALS: u8 = REGISTERS + 1;
/// The totals of the passes that have ended.
pub const RESULTS: u8 = REGISTERS + 2;
pub const BASES: usize = MAX_PORTS + 3;

/// Where some lines of values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub base: u8,
    /// The bytes from one value to the next, which is 0 if a line has a single value.
    pub size: u8,
    /// In bytes. Of a register, it is the register's number until the stage is complete.
    pub offset: usize,
    /// The bytes from one line to the next.
    pub pitch: isize,
}

impl Spot {
    pub const NONE: Spot = Spot { base: RESULTS, size: 0, offset: 0, pitch: 0 };

    fn has_adjacent_lines(&self, len: usize) -> bool {
        self.pitch == (len * usize::from(self.size)) as isize
    }
}

pub enum Action {
    /// Calls the kernel for each line.
    Apply {
        kernel: Compiled<Batch>,
        /// The same in a chain, if one can do it.
        operation: Option<Operation>,
        lines: usize,
        len: usize,
    },
    /// Each step has its own operand.
    Chain {
        kernel: Chain,
        steps: Vec<Move>,
        lines: usize,
        len: usize,
    },
    Constant(u64),
    /// The host number that starts at this word. It is read in each call, so that calls can share a plan.
    Argument(u16),
    /// A channel's value at the block's start.
    Channel(Channel),
    Table(Vec<i64>),
    Repeat {
        kernel: Compiled<Repetition>,
        len: usize,
        times: usize,
    },
    Transpose {
        kernel: Compiled<Matrix>,
        rows: usize,
        columns: usize,
    },
    /// In these, the second operand has the starts of a pattern that needs them.
    Gather(Pattern),
    Scatter {
        pattern: Pattern,
        is_uncached: bool,
    },
    Halves {
        pattern: Pattern,
        halves: Halves,
        offset: Channel,
    },
    /// In these five, the operands are the bases, the mask and the parts of the places. The values come after them.
    Read {
        places: Box<Places>,
        port: usize,
        memory: Memory,
    },
    /// Finds the ragged row that each element is in.
    Rows(Box<Places>),
    /// Gives the bools of the lanes that are inside.
    Mark(Box<Places>),
    Write {
        places: Box<Places>,
        port: usize,
    },
    /// The mask has a bool for each lane, and the ramp steps only where that holds. Its register is room for a line.
    WriteKept {
        places: Box<Places>,
        port: usize,
    },
    /// Reports bad data. It reads which lanes are inside, which were wanted, their coordinates and the extent.
    Check {
        axis: TableAxis,
        kind: Kind,
        len: usize,
    },
    /// Sums the products of each run, or of each column. It reads weights, factors, zeros and scales.
    Dot {
        kernel: Compiled<Products>,
        /// There are scales if this is given.
        last: Option<Last>,
        lines: usize,
        rows: Option<usize>,
        runs: usize,
        len: usize,
    },
    /// Folds a block into totals. If it has whole rows, the totals start empty and end complete.
    Fold {
        index: usize,
        method: Method,
        lines: usize,
        len: usize,
        is_whole: bool,
    },
    /// Scans each line if the block `has_rows`, and else each column. It reads two operands, and then has its states.
    Scan {
        index: usize,
        kernel: Compiled<Scanned>,
        lines: usize,
        len: usize,
        has_rows: bool,
        is_whole: bool,
    },
    /// Gives keys, weights and targets to the searches of a selection. If the rows are whole, it gives their results.
    Search {
        index: usize,
        lines: usize,
        len: usize,
        has_rows: bool,
        is_whole: bool,
    },
    /// Gives the results of a selection from short whole columns that have no weights. Its operands are a search's.
    Rank {
        kernel: Compiled<Ranked>,
        lines: usize,
        len: usize,
    },
    /// Reports bad data. It reads which numbers are good, and the numbers.
    Require {
        demand: Demand,
        len: usize,
    },
    /// Makes results of complete totals.
    Finish {
        index: usize,
        len: usize,
    },
}
