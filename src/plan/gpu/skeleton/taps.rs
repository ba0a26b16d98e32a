//! Reductions in which a packet has a run of elements, its taps, for each of several neighbouring results.

use crate::plan::channel::Channel;
use crate::plan::gpu::access::{Lanes, Pattern};
use crate::plan::gpu::budget::{HEAVY_WORK, TOTAL_WORDS};
use crate::plan::gpu::call::{Call, MAX_LANES, Tier, lanes_for, power_below};
use crate::plan::gpu::kernel::Packets;
use crate::plan::nest::Loop;
use crate::plan::quantity::Quantity;

/// The most results of a packet of windows, and the most taps of each.
const MOST: i64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Taps {
    /// The loop along a result's whole run.
    pub run: Loop,
    /// The elements of a run that a packet has, and its most results.
    pub count: i64,
    pub results: i64,
}

impl Taps {
    /// The lanes of one result.
    pub fn within(&self) -> Loop {
        Loop { extent: self.count.into(), ..self.run }
    }

    /// Whether a run's last packet may have too many taps.
    pub fn is_untidy(&self) -> bool {
        self.run.extent.or(1) % self.count != 0
    }

    /// Takes the run out of a call's first two loops, and leaves the steps from packet to packet along it.
    pub fn arrange(mut self, call: &mut Call) {
        let row = usize::from(call.loops[0].reduced);
        call.loops.remove(1 - row);
        if call.loops[0].moves(call.source).0 == self.count && self.run.extent.get == self.count {
            // A kernel for a run-time length serves that length alone.
            self.run.extent.baked = true;
            let length = self.count;
            for port in call.ports().filter(|&port| self.run.moves(port) == (1, 0)) {
                let stride = call.loops[0].strides.get(Channel::offset(port));
                let stride = Quantity { baked: stride.baked || stride.get == length, ..stride };
                call.loops[0].strides.set(Channel::offset(port), stride);
            }
        } else if self.run.extent != self.count.into() {
            call.loops.insert(1, self.run.stepped(self.count).with(Channel::ALONG, self.count));
        }
        call.taps = Some(self);
    }

    /// Whether there are results enough to fill words, and every input is in windows or the same for a whole packet.
    fn has_only_windows(&self, call: &Call, row: &Loop) -> bool {
        let lanes = Lanes { call, within: self.within(), abreast: *row, others: &[] };
        let packets =
            Packets { taps: self.count as usize, ..Packets::of(self.count * self.results) };
        let mut inputs = call.ports().filter(|&port| call.reads(port) && call.is_per_lane(port));
        self.results >= 4
            && row.extent.get >= 4 * self.results
            && inputs.all(|port| {
                matches!(lanes.pattern(port, &packets).0, Pattern::Windows(_) | Pattern::Repeated)
            })
    }
}

/// The first two loops, if one is reduced and runs along the source, and the other is kept.
fn run_and_row(call: &Call) -> Option<(Loop, &Loop)> {
    let [first, second, ..] = &call.loops[..] else { return None };
    let (run, row) = if first.reduced { (first, second) } else { (second, first) };
    let suits =
        run.reduced && !row.reduced && run.moves(call.source) == (1, 0) && row.extent.get > 1;
    let knows_loops = matches!(call.tier, Tier::Static | Tier::Regular);
    (suits
        && knows_loops
        && call.only_reduces
        && call.formula.tables == 0
        && !call.formula.checks
        && call.tile(call.source).is_none())
    .then_some((*run, row))
}

fn most_results(call: &Call, row: &Loop, most: i64) -> i64 {
    lanes_for(row.extent, power_below(most.min(TOTAL_WORDS / call.total_words())))
}

/// Runs of 2, 4 or 8 with no gap between them, several of which fill one access. At a run-time length, one may.
pub fn whole_runs(call: &Call) -> Option<Taps> {
    let (run, row) = run_and_row(call)?;
    let count = run.extent.get;
    let longest = call.per_packet(call.source) >> u32::from(run.extent.baked);
    (row.moves(call.source).0 == count && [2, 4, 8].contains(&count) && count <= longest).then(
        || Taps { run, count, results: most_results(call, row, call.natural_lanes() / count) },
    )
}

/// Runs of another static length below 8, such as the channels of a pixel.
pub fn odd_runs(call: &Call) -> Option<Taps> {
    let (run, row) = run_and_row(call)?;
    let count = run.extent.or(0);
    let taps =
        Taps { run, count, results: most_results(call, row, call.natural_lanes().min(MOST)) };
    ((3..8).contains(&count)
        && row.moves(call.source).0 == count
        && taps.has_only_windows(call, row))
    .then_some(taps)
}

/// Windows that share most of their elements with the next.
pub fn overlapping(call: &Call) -> Option<Taps> {
    let (run, row) = run_and_row(call)?;
    let (step, count) = (row.moves(call.source).0, run.extent.or(MOST).clamp(1, MOST));
    let lanes = 4 * MAX_LANES / (1 + call.work() / HEAVY_WORK);
    let taps = Taps { run, count, results: most_results(call, row, MOST.min(lanes / count)) };
    ((1..=2).contains(&step) && run.extent.get >= 3 * step && taps.has_only_windows(call, row))
        .then_some(taps)
}
