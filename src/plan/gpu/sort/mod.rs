//! Sorts. `steps` makes a sequence of one, and each step that is not a copy is a launch of the network or the radix skeleton.

pub mod item;
mod load;
pub mod steps;

use super::call::Call;
use super::numbers::{Walk, Writer};
use super::ragged;
use super::skeleton::Scheme;
use crate::element::kind::Kind;
use crate::formula::{Sort, Source};
use crate::plan::quantity::Quantity;

/// What one launch does for its sort.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Part {
    pub scheme: Scheme,
    /// The most keys of a line that it writes.
    pub kept: Quantity,
    pub pass: Pass,
}

/// What the launches of a radix sort agree on. Each is a run-time number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pass {
    /// The byte of the keys' codes that it is about.
    pub digit: i64,
    /// The most keys of a line that it reads.
    pub length: i64,
    pub spans: i64,
    /// Of ragged rows: the longest that the network has sorted, and the blocks that it took.
    pub longest_short: i64,
    pub verdicts: i64,
}

/// The type of a source's elements, given that of each port.
pub fn kind_of(source: Source, kind: impl Fn(usize) -> Kind) -> Kind {
    if let Source::Elements(port) = source { kind(port.into()) } else { Kind::U64 }
}

/// The bytes of a value that reach its destination.
pub fn value_bytes(sort: &Sort, kind: impl Fn(usize) -> Kind) -> i64 {
    let bytes =
        |(source, port): (Source, u8)| kind_of(source, &kind).size().min(kind(port.into()).size());
    sort.values.map_or(0, bytes) as i64
}

impl Call {
    pub fn sort(&self) -> Sort {
        self.formula.sort.expect("the call is a sort")
    }

    /// Whether its lines are ragged rows.
    pub fn sorts_places(&self) -> bool {
        self.ragged.is_some_and(|offsets| offsets.counts_places)
    }

    /// Whether it has lines at each place of ragged rows.
    pub fn keeps_places(&self) -> bool {
        self.ragged.is_some_and(|offsets| !offsets.counts_places)
    }

    /// The lines; or those of each ragged row, or at each of their places.
    pub fn columns(&self) -> Quantity {
        crate::plan::nest::count(&self.dense_loops()[1..])
    }

    /// The same, but at every place that could be in a row.
    pub fn most_columns(&self) -> i64 {
        self.columns().get * if self.keeps_places() { ragged::loops(self)[0].extent.get } else { 1 }
    }

    /// The number of ragged rows, and their capacity.
    pub fn rows_and_capacity(&self) -> [Quantity; 2] {
        self.ragged.map_or([Quantity::ZERO; 2], |offsets| {
            [offsets.rows(), Quantity::argument(offsets.capacity)]
        })
    }
}

/// Writes the walks along a line, from column to column, and over any ragged rows.
pub fn write_walks(writer: &mut Writer<'_>) {
    let call = writer.call;
    let places = call.keeps_places().then(|| *ragged::loops(call)[0]);
    writer.digit(Walk::Items, None, &call.loops[0]);
    writer.walk(Walk::Kept, call.dense_loops()[1..].iter().copied().chain(places));
    if call.ragged.is_some() {
        let [places, rows] = ragged::loops(call);
        ragged::write_walks(writer, rows, places);
    }
}
