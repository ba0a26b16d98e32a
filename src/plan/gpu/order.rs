//! What scans and selections ask of any skeleton: the order of the loops, registers, and room in shared memory.

use super::access::Lanes;
use super::accumulator::{Form, padded};
use super::budget::UNROLLED_WORK;
use super::call::{Call, WARP, power_below};
use super::kernel::{Edge, Packets};
use super::numbers::{Histograms, Writer};
use crate::element::kind::Kind;
use crate::formula::{Fold, Formula, Id, Node, Scan};
use crate::lean::{Lean, LeanArray};
use crate::math;
use crate::plan::nest::put_in_scan_order;
use crate::plan::quantity::Quantity;

/// The registers in which a round's packets wait for what comes before them.
const WAITING_WORDS: i64 = 40;
/// Those of a thread that takes its round as one packet, and has twice the usual registers.
const RUN_WORDS: i64 = 64;
/// The most bytes of a scan's states for the results of one packet, and the most histograms that those add to.
const MOST_CELL_BYTES: i64 = 32;
const HISTOGRAMS: i64 = 4;
/// With more results in a packet, a tile has few rows, and its hand-over outweighs them.
const SCANNED_RESULTS: i64 = 4;
/// The widest digit of a key, and the most bytes of a block's bins.
const DIGIT_BITS: i64 = 11;
const BINS_BYTES: i64 = 32 << 10;
/// The most words of the keys that a thread sorts in its registers.
const RANKED_WORDS: i64 = 32;
/// What a selection has yet to reach, and the bin that it has chosen.
pub const PROGRESS_BYTES: i64 = 16;

/// How a scan of `x` is kept. A count fits the kernel's indices.
pub fn scan_form(formula: &Formula, scan: Scan, x: Id, wide: bool) -> Form {
    let mut types = scan.fold.types(formula[x].kind, Kind::U32);
    let is_truth = formula.widened_from(x).is_some_and(|own| formula[own].kind == Kind::Bool);
    if scan.fold == Fold::Sum && is_truth && types.result == Kind::U64 && !wide {
        (types.state[0], types.result) = (Kind::U32, Kind::U32);
    }
    // Neighbours are multiplied first, and their product can leave the range of f32 where no running value does.
    if scan.multiplies() && types.state[0] == Kind::F32 {
        types.state.fill(Kind::F64);
    }
    Form { fold: scan.fold, types }
}

impl Form {
    /// Whether it is a sum of floats. That never falls only if each element adds, one at a time, the very prefixes that
    /// made the last value before it.
    pub fn is_stepwise(&self) -> bool {
        self.fold == Fold::Sum && !self.types.state[0].is_integer()
    }
}

/// Whether each key of each selection has a weight of 1.
fn only_counts(formula: &Formula) -> bool {
    formula.selections().all(|(_, [_, weight, _])| formula[weight].node == Node::Constant(1))
}

/// The type of a bin. A count fits the kernel's indices.
pub fn bin_kind(formula: &Formula, wide: bool) -> Kind {
    if !wide && only_counts(formula) { Kind::U32 } else { Kind::U64 }
}

/// The passes that have a selection, a bit each.
pub fn selecting(formula: &Formula) -> u16 {
    formula.selections().fold(0, |set, (id, _)| set | 1 << (formula[id].passes - 1))
}

impl Call {
    /// Puts the reduced loops in row-major order, after a kept one if that is now the fastest in the source.
    pub fn order_for_scans(&mut self) {
        put_in_scan_order(&mut self.loops, &mut self.start);
        let pace = |index: usize| self.loops[index].pace(self.source);
        if let Some(kept) = self.loops.iter().position(|each| !each.reduced)
            && pace(kept) < pace(0)
        {
            self.loops[..=kept].rotate_right(1);
        }
    }

    /// Whether one pass over the elements does it all, and has a scan. Pieces of a row then wait only for earlier ones.
    pub fn scans_once(&self) -> bool {
        let formula = &self.formula;
        let stores_late = self.writes_elements() && formula.store_pass > 0;
        formula.has_scans && !formula.has_selections && formula.passes <= 1 && !stores_late
    }

    pub fn scan_forms(&self) -> impl Iterator<Item = (Id, Form)> {
        let form = |(id, scan, [x, _]): (Id, Scan, [Id; 2])| {
            (id, scan_form(&self.formula, scan, x, self.wide))
        };
        self.formula.scans().map(form)
    }

    /// The bytes in which any scan's states for some results are handed on.
    pub fn scan_cell_bytes(&self, results: usize) -> i64 {
        let words = self.scan_forms().map(|(_, form)| form.words()).max().unwrap_or(0);
        4 * padded(results * words as usize) as i64
    }

    /// Whether it has selections, and one thread could find them all by sorting the keys of so many elements.
    pub fn can_rank(&self, elements: i64) -> bool {
        let formula = &self.formula;
        let words = |kind: Kind| kind.bits().div_ceil(32) as i64;
        let Some(key) = formula.selections().map(|(id, _)| words(formula[id].kind)).max() else {
            return false;
        };
        let inputs = self.ports().filter(|&port| self.reads(port) && self.is_per_lane(port));
        let loaded: i64 = inputs.map(|port| words(self.operands[port].kind)).sum();
        only_counts(formula)
            && !formula.has_scans
            && elements <= RANKED_WORDS / key
            && elements * loaded <= 2 * RANKED_WORDS
            && elements * self.unrolled_work() <= 8 * UNROLLED_WORK
    }

    /// The most selections of one pass.
    fn most_selections(&self) -> i64 {
        let passes = self.formula.selections().map(|(id, _)| self.formula[id].passes);
        let in_pass = |pass| passes.clone().filter(|&own| own == pass).count();
        passes.clone().map(in_pass).max().unwrap_or(0) as i64
    }

    /// The most results that a packet should lead to.
    pub fn most_ordered_results(&self) -> i64 {
        let by_scans = MOST_CELL_BYTES
            .checked_div(self.scan_cell_bytes(1))
            .map(|most| most.min(SCANNED_RESULTS));
        let by_selections = HISTOGRAMS.checked_div(self.most_selections());
        by_scans.into_iter().chain(by_selections).fold(i64::MAX, i64::min)
    }

    /// Whether an input's elements are still needed when the sums of floats have their values.
    fn needs_inputs_after_scans(&self) -> bool {
        let (formula, mut needs) = (&self.formula, Vec::<bool>::new());
        let stepwise = self.scan_forms().filter(|(_, form)| form.is_stepwise()).listed();
        for (id, term) in (0..).map(Id).paired(&formula.terms) {
            let is_input = matches!(term.node, Node::Load(_) | Node::Gather(..));
            let inherits = term.node.operands().iter().any(|x| needs[usize::from(x.0)]);
            let is_sum = stepwise.iter().any(|&(own, _)| own == id);
            needs.push(is_input && formula.is_per_element(id) || inherits && !is_sum);
        }
        formula.stores.iter().any(|store| needs[usize::from(store.value.0)])
    }
}

impl Lanes<'_> {
    /// The most packets of a round that the scans leave registers for.
    pub fn scanned_in_flight(&self, packets: &Packets) -> i64 {
        let call = self.call;
        if !call.formula.has_scans {
            return i64::MAX;
        }
        let states = |(_, form): (Id, Form)| {
            form.words() * if form.is_stepwise() { packets.lanes } else { packets.results() } as i64
        };
        let (states, loads) = (call.scan_forms().map(states).sum::<i64>(), self.loads(packets).0);
        let words =
            if call.needs_inputs_after_scans() { states + loads } else { states.max(loads) };
        power_below(WAITING_WORDS / words)
    }

    /// The same for a thread that takes its round as one long packet. Then only its elements wait, and no prefixes.
    pub fn run_in_flight(&self, packets: &Packets) -> i64 {
        let (call, loads) = (self.call, self.loads(packets).0);
        let (mut states, mut has_sums) = (0, false);
        for ((_, scan, operands), (_, form)) in call.formula.scans().paired(call.scan_forms()) {
            let operands = operands[..scan.arity()].iter();
            let varying = operands.filter(|&&x| call.formula.is_per_element(x)).count();
            // The upper half of a widened integer follows from the lower.
            let is_whole = form.types.state[0].is_integer();
            let words = if is_whole { 1 } else { form.words() / scan.arity() as i64 };
            states += words * (varying.max(1) * packets.lanes) as i64;
            has_sums |= form.is_stepwise();
        }
        let has_both = has_sums && call.needs_inputs_after_scans();
        let words = if has_both { states + loads } else { states.max(loads) };
        // Packets that may be partial each need their bounds too.
        let room = RUN_WORDS >> u32::from(packets.edge != Edge::None);
        power_below((room / words).min(2 * call.round_work() / call.unrolled_work().max(1)))
    }
}

/// The histograms of a block, in which selections find a digit of their keys at a time.
#[derive(Clone, Copy, Default)]
pub struct Digits {
    /// The results of the block, and its histograms.
    results: i64,
    count: i64,
    bits: i64,
    /// That of the first digit, which may be short.
    top_shift: i64,
    /// The threads that search each histogram.
    searchers: i64,
    bin_bytes: i64,
}

impl Digits {
    /// For a block whose results each have about so many `elements`.
    pub fn new(call: &Call, results: i64, elements: i64, threads: i64) -> Self {
        let formula = &call.formula;
        let Some(key_bits) = formula.selections().map(|(id, _)| formula[id].kind.bits()).max()
        else {
            return Digits::default();
        };
        let (count, key_bits) = (results * call.most_selections(), key_bits as i64);
        let bin_bytes = bin_kind(formula, call.wide).size() as i64;
        // More bins than half the elements would take longer to search than to fill.
        let bins = (elements / 2).max(4).min(BINS_BYTES / (count * bin_bytes));
        let widest = i64::from(bins.max(2).ilog2()).min(DIGIT_BITS);
        let digits = math::i64::div_rounding_up(key_bits, widest);
        let bits = math::i64::div_rounding_up(key_bits, digits);
        let searchers = power_below(threads / count).clamp(2, WARP).min(1 << bits);
        Digits { results, count, bits, top_shift: bits * (digits - 1), searchers, bin_bytes }
    }

    /// Where the searchers' sums start, after each selection's progress, and where the bins do and end.
    fn ends(&self) -> [i64; 3] {
        let sums = self.count * PROGRESS_BYTES;
        let bins = math::i64::round_up(sums + self.count * self.searchers * self.bin_bytes, 16);
        [
            sums,
            bins,
            math::i64::round_up(bins + self.count * ((1 << self.bits) + 1) * self.bin_bytes, 16),
        ]
    }

    pub fn bytes(&self) -> i64 {
        self.ends()[2]
    }

    /// Writes the numbers of histograms that start at `region` in shared memory.
    pub fn write(&self, writer: &mut Writer<'_>, region: i64, are_baked: bool) {
        let [sums, bins, end] = self.ends().mapped(|end| region + end);
        let [progress, sums, bins, end, results, digit_bits, top_shift, searcher_bits] = [
            region,
            sums,
            bins,
            end,
            self.results,
            self.bits,
            self.top_shift,
            self.searchers.ilog2().into(),
        ]
        .mapped(|get| writer.input(Quantity { get, baked: are_baked }));
        writer.numbers.histograms = Some(Histograms {
            progress,
            sums,
            bins,
            end,
            results,
            digit_bits,
            top_shift,
            searcher_bits,
        });
    }
}
