//! Reductions in which a packet has a run of elements for each of several neighbouring results.

use super::access::{Lanes, Pattern};
use super::call::{Call, MAX_LANES, lanes_for, power_below};
use super::kernel::Packets;
use super::tuning;
use crate::plan::nest::{Loop, count};
use crate::plan::quantity::Quantity;

pub struct Fold {
    /// The number of the loop along a result's run. The other of the first two leads from result to result.
    pub run: usize,
    /// The elements of a run that a packet has, and its results.
    pub taps: i64,
    pub results: i64,
}

impl Fold {
    pub fn packets(&self) -> Packets {
        Packets { fold: self.taps as usize, ..Packets::of(self.taps * self.results) }
    }

    /// The lanes of one result.
    pub fn within(&self, call: &Call<'_>) -> Loop {
        Loop { extent: Quantity::baked(self.taps), ..call.nest.loops[self.run] }
    }

    /// Whether results are enough to fill words, and every input is read in windows, or is the same for a whole packet.
    fn has_only_windows(&self, call: &Call<'_>) -> bool {
        let (within, packets) = (&self.within(call), self.packets());
        let lanes = Lanes { within, abreast: &call.nest.loops[1 - self.run], others: &[] };
        self.results >= 4
            && call.ports().filter(|&port| call.reads(port) && call.is_per_lane(port)).all(|port| {
                matches!(
                    lanes.pattern(call, port, &packets).0,
                    Pattern::Windows(_) | Pattern::Repeated
                )
            })
    }
}

/// The first two loops, if one is reduced and runs along the source, and the other is kept. The number is the former's.
fn run_and_row<'a>(call: &'a Call<'_>) -> Option<(usize, &'a Loop, &'a Loop)> {
    let ([first, second, ..], source) = (&call.nest.loops[..], call.nest.source) else {
        return None;
    };
    let (number, run, row) = if first.reduced { (0, first, second) } else { (1, second, first) };
    let suits = run.reduced && !row.reduced && run.moves(source) == (1, 0) && row.extent.get > 1;
    (suits && call.nest.tile(source).is_none() && !call.variants.displaced)
        .then_some((number, run, row))
}

fn most_results(call: &Call<'_>, row: &Loop, most: i64) -> i64 {
    lanes_for(row.extent, power_below(most.min(tuning::TOTAL_WORDS / call.total_words())))
}

/// Runs of 2, 4 or 8 with no gap between them, several of which fill one access.
pub fn whole_runs(call: &Call<'_>) -> Option<Fold> {
    let ((number, run, row), source) = (run_and_row(call)?, call.nest.source);
    let taps = run.extent.get;
    if row.moves(source).0 != taps || ![2, 4, 8].contains(&taps) || taps >= call.per_packet(source)
    {
        return None;
    }
    // Each run-time length is a kernel, so it gets the commonest plan only.
    let is_common = || {
        let items = count(call.nest.loops[2..].iter().filter(|each| each.reduced));
        items.get <= tuning::OUTER_DEPTH
            && (taps == 2 || !call.variants.crowded)
            && row.moves(call.nest.destination) == (1, 0)
            && call.variants.is_tidy()
    };
    let results = most_results(call, row, call.natural_lanes() / taps);
    (run.extent.baked || is_common()).then_some(Fold { run: number, taps, results })
}

/// Runs of another static length below 8, such as the channels of a pixel.
pub fn odd_runs(call: &Call<'_>) -> Option<Fold> {
    let (number, run, row) = run_and_row(call)?;
    let taps = run.extent.get;
    let is_odd =
        run.extent.baked && (3..8).contains(&taps) && row.moves(call.nest.source).0 == taps;
    let results = most_results(call, row, call.natural_lanes().min(tuning::WINDOW_RESULTS));
    Some(Fold { run: number, taps, results })
        .filter(|fold| is_odd && row.extent.get >= 4 * results && fold.has_only_windows(call))
}

/// Windows that share most of their elements with the next.
pub fn overlapping(call: &Call<'_>) -> Option<Fold> {
    let (number, run, row) = run_and_row(call)?;
    let (step, length) = (row.moves(call.nest.source).0, run.extent.get);
    let taps = if run.extent.baked { length.min(tuning::WINDOW_TAPS) } else { tuning::WINDOW_TAPS };
    let lanes = 4 * MAX_LANES / (1 + call.work() / tuning::HEAVY_WORK);
    let results = most_results(call, row, tuning::WINDOW_RESULTS.min(lanes / taps.max(1)));
    let overlaps = (1..=2).contains(&step) && length >= 3 * step;
    Some(Fold { run: number, taps, results })
        .filter(|fold| overlaps && row.extent.get >= 4 * results && fold.has_only_windows(call))
}
