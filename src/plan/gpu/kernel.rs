//! All that goes into a kernel's text. Calls whose `Kernel`s are equal share one compiled kernel.

use super::access::Access;
use super::accumulator::Positions;
use super::budget::RESIDENT_THREADS;
use super::filter::Filter;
use super::numbers::Numbers;
use super::skeleton::Skeleton;
use super::skeleton::listed::Listed;
use super::target::Architecture;
use crate::formula::{Formula, Store};

/// The coordinate by which a packet may be partly past an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    None,
    /// Each lane is a step along a run.
    Along,
    /// Each result is a step across a row.
    Across,
    /// The same, and each lane of a result is a step along a window.
    Both,
}

/// How a thread takes its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Packets {
    pub lanes: usize,
    /// How many neighbouring lanes go into one result. In a map it is all of them.
    pub taps: usize,
    /// Whether positions fall from one of those to the next.
    pub positions_fall: bool,
    /// Whether the lanes may cross from one loop into another.
    pub wraps: bool,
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
            taps: lanes,
            positions_fall: false,
            wraps: false,
            unroll: 1,
            certain: 1,
            edge: Edge::None,
            early: None,
        }
    }

    /// The same packets in rounds of `unroll`. Of a round that is not `whole`, only the first is sure to exist.
    pub fn in_rounds(self, unroll: i64, whole: bool) -> Self {
        Packets {
            unroll: unroll as usize,
            certain: if whole { unroll as usize } else { 1 },
            ..self
        }
    }

    /// The results that one packet leads to.
    pub fn results(&self) -> usize {
        self.lanes / self.taps
    }
}

/// How a thread goes through its packets in each pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounds {
    One,
    Many {
        /// The rounds after which partials are flushed into totals, if a thread may have that many.
        per_flush: Option<i64>,
        /// Whether rounds that are far from every edge have code of their own, with no masks.
        has_interior: bool,
    },
}

/// The shorter rounds that have code of their own, in a kernel that does not know the length of its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShortRounds {
    None,
    /// A half of the only round, a quarter, and so on.
    Halves,
    /// Each number of packets, for a thread that has a row to itself.
    Exact,
    /// That of a chain's last tile, so that the others need no masks.
    LastTile,
}

/// Whether a round is first tried with no masks, no reports, and only aligned gathers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quick {
    Never,
    Alone,
    /// Neighbours in a run also each compute what they have in common for one packet, and pass that on.
    Relayed,
}

/// How the threads that share a result merge their totals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Merge {
    /// No result is shared.
    Never,
    /// Those of all a packet's results at once.
    Packets,
    /// Those of one result at a time.
    Results,
}

/// The threads that have merged a bundle's totals each finish some of its results, by the terms of its first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Deal {
    /// The results along each strand.
    pub copies: [i64; 2],
    /// The stores of the first result, which lead the formula's.
    pub stores: usize,
    /// If they are known, and all in one block, each ends its merge with only the totals that it needs.
    pub dealers: Option<Dealers>,
}

/// The threads that share a bundle: those of them in one warp, and their warps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dealers {
    pub members: i64,
    pub warps: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub skeleton: Skeleton,
    pub architecture: Architecture,
    /// Whether index arithmetic needs 64 bits.
    pub wide: bool,
    pub positions: Positions,
    /// With a copy of each term for each result of a bundle that it differs in.
    pub formula: Formula,
    pub is_bundled: bool,
    /// The places of a ragged row that a bundle has.
    pub bundled_places: i64,
    pub deal: Option<Deal>,
    pub quick: Quick,
    /// Whether every output is computed with the elements.
    pub is_map: bool,
    /// Whether the next launch is of the same call or graph, and so may start before this one ends.
    pub is_followed: bool,
    /// The operands whose loads may start before the launch ahead has ended, a bit each.
    pub early_operands: u64,
    /// One for each port that the formula reads or writes.
    pub accesses: Vec<Access>,
    /// The two leading ports.
    pub source: usize,
    pub destination: usize,
    pub packets: Packets,
    pub rounds: Rounds,
    pub short_rounds: ShortRounds,
    /// Whether all the loads of a round must start before any is used. To save registers, ptxas would put some off.
    pub fences_loads: bool,
    /// Whether many of its calls have aligned packets, although it cannot count on that.
    pub is_often_tidy: bool,
    /// Whether each of a thread's items has greater positions than those before.
    pub positions_rise: bool,
    /// Whether every fold goes by its definition, since no pass could be taken again.
    pub is_plain: bool,
    pub merge: Merge,
    /// In the segments skeleton.
    pub listed: Listed,
    /// In the chain skeleton.
    pub filters: Vec<Filter>,
    /// Whether a thread's packets follow each other along the scans, so that it takes a round as one long packet.
    pub scans_runs: bool,
    /// The bytes of the totals that are merged together.
    pub cell_bytes: i64,
    /// In memory, the bytes from each 16 of those to the next. Neighbouring threads' cells may lie between.
    pub cell_pitch: i64,
    /// The bytes of a scan's states.
    pub scan_cell_bytes: i64,
    pub max_threads: i64,
    /// The threads that must fit a multiprocessor together, which bounds their registers.
    pub resident_threads: i64,
    pub numbers: Numbers,
}

impl Kernel {
    pub fn access(&self, port: usize) -> &Access {
        let found = self.accesses.iter().find(|access| access.port == port);
        found.expect("a port in use has an access")
    }

    /// Whether no thread ends its merge with all of a bundle's totals.
    pub fn merges_dealt(&self) -> bool {
        self.deal.is_some_and(|deal| deal.dealers.is_some())
    }

    /// For a kernel that would spill, and is faster with half the threads.
    pub fn double_registers(&mut self) {
        self.resident_threads = self.resident_threads.min(RESIDENT_THREADS / 2);
    }

    /// Whether it has a pass that stores an output for each element.
    pub fn maps(&self) -> bool {
        self.formula.stores.iter().any(|store| self.is_per_item(store))
    }

    /// Whether a store is made for each lane of a packet, and not only for each result.
    pub fn is_per_item(&self, store: &Store) -> bool {
        let own = self.formula.scatter(store).map(|scatter| scatter.per_element || self.is_map);
        own.unwrap_or(self.access(store.port.into()).per_lane)
    }

    /// The results whose totals a thread merges and finishes together.
    pub fn results_in_hand(&self) -> usize {
        if self.merge == Merge::Results { 1 } else { self.packets.results() }
    }
}
