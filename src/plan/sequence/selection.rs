//! A selection as steps: a sort of ragged rows, or a search that finds some bits of its key at a time, from the highest down.

use super::terms::offset_kind;
use super::{Operand, Sequence, Step};
use crate::element::kind::Kind;
use crate::formula::Function::{Add, And, Eq, Le, Lt, Min, Ne, Not, Or, Shl, Shr, Sub, Xor};
use crate::formula::{Axes, Combine, Fold, Id, Node, Order, Scan, Sort, Source};
use crate::lean::{Lean, LeanArray};
use crate::plan::quantity::Quantity;
use crate::plan::{Job, RaggedAxes, members};

/// With fewer elements than this for each bin, a histogram would be large beside its row.
const ELEMENTS_PER_BIN: i64 = 8;
/// The most bits of a digit. Wide ones save passes, but shared memory holds their bins for only a few rows.
const WIDE_DIGIT: usize = 11;
const NARROW_DIGIT: usize = 8;
const FEW_ROWS: i64 = 32;
/// The bits that one launch of folds finds. A third would take more totals than the segments skeleton has room for.
const SEARCHED_BITS: usize = 2;

/// A [`Node::Select`] of a job.
pub struct Selection<'a> {
    pub job: &'a Job<'a>,
    pub key: Id,
    pub weight: Id,
    pub target: Id,
    /// Makes a step that can import those three terms with no fold, scan or selection.
    pub begin: &'a dyn Fn() -> Step,
    /// Where the keys that are found go.
    pub found: Operand,
}

impl Selection<'_> {
    pub fn add_steps(&self, sequence: &mut Sequence) {
        let (job, bits) = (self.job, self.found.kind.bits());
        let suits = |digit: usize| job.reduced_count().get >= ELEMENTS_PER_BIN << digit;
        if let Some(ragged) = job.ragged.filter(|&ragged| self.suits_a_sort(ragged)) {
            return self.by_sort(sequence, ragged);
        }
        // Histograms for ragged rows would take time and room for each row, however short.
        if job.ragged.is_some() || !suits(NARROW_DIGIT) {
            return self.search(sequence);
        }
        let has_few_rows = self.found.layout.len() as i64 <= FEW_ROWS;
        let widest = if has_few_rows && suits(WIDE_DIGIT) { WIDE_DIGIT } else { NARROW_DIGIT };
        self.by_digits(sequence, bits.div_ceil(widest));
    }

    fn has_unit_weights(&self) -> bool {
        self.job.formula[self.weight].node == Node::Constant(1)
    }

    /// The axes along which keys and weights would be stored. Results that differ along no other share a sort.
    fn stored_axes(&self, ragged: RaggedAxes) -> Axes {
        let (job, whole) = (self.job, self.job.formula);
        whole[self.key].axes
            | whole[self.weight].axes
            | job.reduced
            | ragged.rows()
            | ragged.places()
    }

    /// A sort takes one axis, of rows that come first. A search of one byte is as fast, and needs no copy of the keys.
    fn suits_a_sort(&self, ragged: RaggedAxes) -> bool {
        let (job, keys) = (self.job, self.job.capacity(self.stored_axes(ragged)));
        let has_room = job.ports.iter().any(|port| job.capacity(port.varies) >= keys);
        let has_one_axis = (job.reduced & !job.unit_axes()).count_ones() == 1;
        has_room && has_one_axis && ragged.axis == 0 && self.found.kind.bits() > 8
    }

    /// Sorts the keys with their weights, and takes the first at which the running weight meets the target.
    fn by_sort(&self, sequence: &mut Sequence, ragged: RaggedAxes) {
        let (job, whole, mut storing) = (self.job, self.job.formula, (self.begin)());
        let (axes, along) = (0..job.shape.len(), job.reduced & !job.unit_axes());
        let idle = axes.clone().filter(|axis| self.stored_axes(ragged) >> axis & 1 == 0);
        idle.for_each(|axis| storing.resize(axis, Quantity::ONE));
        let mut sorting = Step::new(&storing.shape, along);

        // For a term: its ports in the sort, and where it is afterwards.
        let mut carry = |term: Id| {
            let operand =
                Operand::ragged(whole[term].kind, &storing.shape, ragged.axis, axes.clone().rev());
            let [before, after] = [operand; 2].mapped(|operand| sequence.house(operand));
            let value = storing.import(whole, term);
            storing.store(before, value);
            (Source::Elements(sorting.add(before) as u8), sorting.add(after) as u8, after)
        };
        let (keys, sorted_keys, key) = carry(self.key);
        let weights = (!self.has_unit_weights()).then(|| carry(self.weight));
        sorting.ragged =
            Some(RaggedAxes { offsets: sorting.add(Operand::of(job, ragged.offsets)), ..ragged });
        sorting.sort(Sort {
            keys,
            sorted_keys: Some(sorted_keys),
            values: weights.map(|(source, port, _)| (source, port)),
            order: Order::Descending,
            bits: key.kind.bits() as u32,
        });

        let mut picking = (self.begin)();
        let running = match weights {
            Some((.., weights)) => {
                let weight = picking.load(weights);
                picking.draft.scan(Scan::of(Fold::Sum), weight)
            }
            None => {
                let place =
                    picking.draft.term(Node::Position(along.trailing_zeros() as u8), Kind::U64);
                picking.draft.with(Add, place, 1)
            }
        };
        let (key, target) = (picking.load(key), picking.import(whole, self.target));
        let draft = &mut picking.draft;
        let (is_enough, least) =
            (draft.binary(Le, target, running), draft.number(self.found.kind, 0));
        let candidate = draft.select(is_enough, key, least);
        let greatest = draft.fold(Fold::Max, candidate);
        // An empty row folds nothing, but the number that its target comes from is still checked.
        let is_checked = draft.binary(Eq, target, target);
        let greatest = draft.select(is_checked, greatest, least);
        picking.store(self.found, greatest);
        sequence.steps.extend([storing, sorting, picking]);
    }

    /// Each launch weighs the keys that reach each of a few candidates, and keeps the greatest that meets the target.
    fn search(&self, sequence: &mut Sequence) {
        let (whole, kind) = (self.job.formula, self.found.kind);
        // The launches are even in number, so the last writes where the first reads.
        let prefixes = [self.found, sequence.house(self.found)];
        sequence.fill(&self.found, 0);
        for (turn, shift) in (0..kind.bits()).step_by(SEARCHED_BITS).rev().enumerate() {
            let mut step = (self.begin)();
            let [key, weight, target] =
                [self.key, self.weight, self.target].mapped(|term| step.import(whole, term));
            let prefix = step.load(prefixes[turn % 2]);
            let draft = &mut step.draft;
            let mut greatest = prefix;
            for digit in 1..1 << SEARCHED_BITS {
                let candidate = draft.with(Or, prefix, Quantity::argument(digit << shift));
                let reaches = draft.binary(Le, candidate, key);
                let total = if self.has_unit_weights() {
                    draft.count_true(reaches)
                } else {
                    let zero = draft.number(Kind::U64, 0);
                    let weight = draft.select(reaches, weight, zero);
                    draft.fold(Fold::Sum, weight)
                };
                let is_enough = draft.binary(Le, target, total);
                greatest = draft.select(is_enough, candidate, greatest);
            }
            step.store(prefixes[1 - turn % 2], greatest);
            sequence.steps.push(step);
        }
    }

    /// Radix selection: for each digit, a histogram of the keys that match so far, and a scan of it that picks a bin.
    fn by_digits(&self, sequence: &mut Sequence, digits: usize) {
        let (job, bits) = (self.job, self.found.kind.bits());
        let width = bits.div_ceil(digits);
        let counts_fit = self.has_unit_weights() && job.reduced_count().get <= u32::MAX.into();
        // The bins take the place of the reduced axes.
        let along = members((job.reduced & !job.unit_axes()).into()).last();
        let along = along.expect("a long row has an axis");
        let mut shape = job.shape.to_vec();
        shape[along] = Quantity::baked(1 << width);
        let order = [along].into_iter().chain(members(self.found.axes.into()));
        let bins = Operand::dense(if counts_fit { Kind::U32 } else { Kind::U64 }, &shape, order);
        let histograms: Vec<_> = (0..digits).map(|_| sequence.house(bins)).listed();
        sequence.fill_from(histograms[0].home, 0);

        let mut known = None;
        for (number, &histogram) in histograms.iter().enumerate() {
            // The last digit may overlap the one before.
            let [above, shift] =
                [number, number + 1].mapped(|done| bits.saturating_sub(done * width) as i64);
            let digit = Digit { histogram, along, shift, mask: (1 << width) - 1, above };
            sequence.steps.push(self.count_digit(&digit, known));
            let next = match number + 1 == digits {
                true => Known { prefix: self.found, target: None },
                false => Known {
                    prefix: sequence.house(self.found),
                    target: Some(sequence.house(Operand { kind: Kind::U64, ..self.found })),
                },
            };
            sequence.steps.push(self.pick_digit(&digit, known, next));
            known = Some(next);
        }
    }

    /// Adds each weight to the bin of its key's digit. The first bin is that of the greatest digit.
    fn count_digit(&self, digit: &Digit, known: Option<Known>) -> Step {
        let (mut step, whole, histogram) = ((self.begin)(), self.job.formula, &digit.histogram);
        let [key, weight] = [self.key, self.weight].mapped(|term| step.import(whole, term));
        let prefix = known.map(|known| step.load(known.prefix));
        let draft = &mut step.draft;
        let kind = draft.kind(key).in_register();
        let key = draft.convert(key, kind);

        let mut counts = draft.constant(Kind::Bool, 1);
        if let Some(prefix) = prefix {
            let prefix = draft.convert(prefix, kind);
            let difference = draft.binary(Xor, key, prefix);
            let high = draft.with(Shr, difference, Quantity::argument(digit.above));
            counts = draft.with(Eq, high, 0);
        }
        let weight = if self.has_unit_weights() {
            draft.number(histogram.kind, 1)
        } else {
            // Keys of no weight are often equal, and would queue at one bin.
            let has_weight = draft.with(Ne, weight, 0);
            counts = draft.binary(And, counts, has_weight);
            weight
        };
        let inverted = draft.unary(Not, key);
        let lowered = draft.with(Shr, inverted, Quantity::argument(digit.shift));
        let bin = draft.with(And, lowered, digit.mask);
        let bin = draft.convert(bin, offset_kind(histogram.layout.len() as i64));
        let offset = draft.add_offset(bin, histogram, |axis| axis != digit.along);
        let table = step.add(histogram.table());
        step.scatter(table, Combine::Add, true, [offset, counts, weight]);
        step
    }

    /// Finds the bin in which the running weight meets the target.
    fn pick_digit(&self, digit: &Digit, known: Option<Known>, next: Known) -> Step {
        let (mut step, job) = ((self.begin)(), self.job);
        members(job.reduced.into()).for_each(|axis| step.resize(axis, Quantity::ONE));
        step.resize(digit.along, Quantity::baked(digit.mask + 1));
        step.keep_count(job);
        let target = match known.and_then(|known| known.target) {
            Some(target) => step.load(target),
            None => step.import(job.formula, self.target),
        };
        let (weight, prefix) =
            (step.load(digit.histogram), known.map(|known| step.load(known.prefix)));

        let draft = &mut step.draft;
        let running = draft.scan(Scan::of(Fold::Sum), weight);
        let falls_short = draft.binary(Lt, running, target);
        let passed = draft.count_true(falls_short);
        let bin = draft.with(Min, passed, digit.mask);
        let own = draft.with(Xor, bin, digit.mask);
        let own = draft.with(Shl, own, Quantity::argument(digit.shift));
        let own = draft.convert(own, self.found.kind);
        let longer = prefix.map_or(own, |prefix| draft.binary(Or, prefix, own));
        step.store(next.prefix, longer);

        if let Some(rest) = next.target {
            let draft = &mut step.draft;
            let zero = draft.number(digit.histogram.kind, 0);
            let passed = draft.select(falls_short, weight, zero);
            let passed = draft.fold(Fold::Sum, passed);
            let lacking = draft.binary(Sub, target, passed);
            step.store(rest, lacking);
        }
        step
    }
}

/// The bits `mask << shift` of a key, when those from `above` up are known.
struct Digit {
    histogram: Operand,
    /// The axis of its bins.
    along: usize,
    shift: i64,
    mask: i64,
    above: i64,
}

/// What some digits have told of each result: the high bits of its key, and the target among the keys that have those.
#[derive(Clone, Copy)]
struct Known {
    prefix: Operand,
    target: Option<Operand>,
}
