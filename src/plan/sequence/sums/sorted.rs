//! Sums by a stable sort. The writes to one place become a ragged row, which is summed in a fixed order.
//!
//! Where each write along an axis goes to the next place along one of the table's, that axis is a *column* and is not
//! sorted. So the rows of an embedding's gradient have a key each, and move in packets.

use super::{Sums, Write, baked_if};
use crate::element::kind::Kind;
use crate::formula::Function::{Add, And, Convert, Div, Eq, Lt, Mul, Ne, Not, Or, Rem, Sub};
use crate::formula::{Axes, Draft, Fold, Formula, Id, Node, Order, Outside, Scan, Sort, Source};
use crate::layout::description::MAX_RANK;
use crate::lean::{Lean, LeanArray};
use crate::math;
use crate::plan::gpu::tables;
use crate::plan::quantity::Quantity;
use crate::plan::sequence::terms::offset_kind;
use crate::plan::sequence::{Operand, Sequence, Step};
use crate::plan::{RaggedAxes, members};

/// The key of a write that is not made.
const NOWHERE: i64 = -1;
/// About what the workspace has for each key, with the sort's own.
const BYTES_PER_KEY: i64 = 32;
/// The scan that finds the rows has a multiple of this many elements, so that it moves whole packets.
const SCAN_STEP: i64 = 16;
/// The axes of the last step. The columns follow them.
const ROWS: usize = 0;
const PLACES: usize = 1;

pub(super) struct Sorted<'a> {
    sums: &'a Sums<'a>,
    /// Each column's axis of the job, and its axis of the table.
    columns: Vec<(usize, usize)>,
    /// The number of keys.
    len: i64,
    /// A key is the offset of a write's first column, less `least` and over `step`. It has `bits` bits.
    least: i64,
    step: i64,
    bits: u32,
}

impl<'a> Sorted<'a> {
    pub fn new(sums: &'a Sums<'a>) -> Self {
        let column = |axis| {
            let mut own = sums.writes.iter().map(|write| table_axis(sums, write, axis));
            let first = own.next()??;
            own.all(|other| other == Some(first)).then_some((axis, first))
        };
        let columns = (0..sums.job.shape.len()).filter_map(column);
        let columns: Vec<_> = columns.take(MAX_RANK - PLACES - 1).listed();

        let mut first_column = sums.table.layout;
        columns.iter().for_each(|&(_, own)| first_column.axes[own].extent = 1);
        let (least, greatest) = tables::range(&first_column);
        let strides =
            first_column.axes().iter().filter(|own| own.extent > 1).map(|own| own.stride as i64);
        let step =
            if first_column.tile.is_some() { 1 } else { strides.fold(0, common_divisor).max(1) };
        // With all these bits set, `NOWHERE` comes after every other key.
        let bits = ((greatest - least) / step + 1).ilog2() + 1;
        let len = sums.count(!column_axes(&columns));
        Sorted { sums, columns, len, least, step, bits }
    }

    /// The writes that share a key.
    pub fn width(&self) -> Quantity {
        self.columns
            .iter()
            .fold(Quantity::ONE, |width, &(axis, _)| width * self.sums.job.shape[axis])
    }

    pub fn workspace_bytes(&self) -> i64 {
        let values = if self.stores_values() {
            self.width().get.saturating_mul(self.value_kind().size() as i64)
        } else {
            0
        };
        self.len.saturating_mul(values.saturating_add(BYTES_PER_KEY))
    }

    /// Whether the values are put in the workspace first. If not, they are computed as they are summed.
    fn stores_values(&self) -> bool {
        self.sums.writes.len() > 1 || self.sums.job.ragged.is_some()
    }

    fn value_kind(&self) -> Kind {
        self.sums.table.kind.widened()
    }

    pub fn sequence(&self) -> Sequence {
        let (mut sequence, len) = (Sequence::default(), Quantity::argument(self.len));
        let key_kind = if self.bits <= 32 { Kind::U32 } else { Kind::U64 };
        let scanned = Quantity::argument(math::i64::round_up(self.len + 1, SCAN_STEP));
        let index_kind = offset_kind(scanned.get);

        let ones = sequence.house(Operand::flat(key_kind, Quantity::ONE));
        let keys = sequence.house(Operand::flat(key_kind, len));
        match self.sums.job.ragged {
            // No step gives a key to an element that is in no row.
            Some(_) => sequence.fill_from(ones.home, u32::MAX),
            None => sequence.fill(&ones, u32::MAX),
        }
        let all_values = Quantity::argument(self.len.saturating_mul(self.width().get));
        let values = self
            .stores_values()
            .then(|| sequence.house(Operand::flat(self.value_kind(), all_values)));
        let mut start = 0;
        for write in &self.sums.writes {
            sequence.steps.push(self.find_keys(
                write,
                ones,
                self.part_of(keys, write, start, false),
            ));
            if let Some(values) = values {
                let mut step = Step::like(self.sums.job);
                let value = step.import(self.sums.job.formula, write.value);
                step.store(self.part_of(values, write, start, true), value);
                sequence.steps.push(step);
            }
            start += self.sums.job.capacity(self.sums.axes(write) & !column_axes(&self.columns));
        }

        let [sorted_keys, order] =
            [key_kind, index_kind].mapped(|kind| sequence.house(Operand::flat(kind, len)));
        let starts = sequence.house(Operand::flat(index_kind, scanned));
        sequence.steps.push(self.sort(keys, sorted_keys, order));
        sequence.steps.push(self.find_rows(sorted_keys, starts, scanned));
        sequence.steps.push(self.sum_rows(sorted_keys, order, starts, values));
        sequence
    }

    /// The axes of a write that are no column, fastest first.
    fn sorted_axes(&self, write: &Write) -> impl Iterator<Item = usize> + use<> {
        let axes = self.sums.axes(write) & !column_axes(&self.columns);
        (0..self.sums.job.shape.len()).rev().filter(move |axis| axes >> axis & 1 == 1)
    }

    /// A write's part of the keys or of the values, after `start` keys of earlier writes.
    fn part_of(&self, all: Operand, write: &Write, start: i64, has_columns: bool) -> Operand {
        let columns = self.columns.iter().rev().filter(|_| has_columns).map(|&(axis, _)| axis);
        let mut part =
            Operand::along(self.sums.job, all.kind, columns.chain(self.sorted_axes(write)));
        part.layout.offset =
            start.wrapping_mul(if has_columns { self.width().get } else { 1 }) as isize;
        Operand { home: all.home, ..part }
    }

    fn find_keys(&self, write: &Write, ones: Operand, keys: Operand) -> Step {
        let mut step = Step::like(self.sums.job);
        self.columns.iter().for_each(|&(axis, _)| step.resize(axis, Quantity::ONE));
        let [mut key, live] =
            [write.offset, write.live].mapped(|term| step.import(self.sums.job.formula, term));
        // Bad coordinates are reported only where a table is reached, so the bool goes through one.
        let (ones, first) = (step.add(ones.table()), step.draft.number(Kind::I32, 0));
        let is_made = step.gather(ones, [first, live]);

        let draft = &mut step.draft;
        if self.least != 0 {
            key = draft.with(Sub, key, Quantity::argument(self.least));
        }
        if self.step != 1 {
            key = draft.with(Div, key, Quantity::argument(self.step));
        }
        let (key, unless_made) = (draft.convert(key, keys.kind), draft.unary(Not, is_made));
        let key = draft.binary(Or, key, unless_made);
        step.store(keys, key);
        step
    }

    fn sort(&self, keys: Operand, sorted_keys: Operand, order: Operand) -> Step {
        let mut step = Step::new(&[Quantity::argument(self.len)], 1);
        let [keys, sorted_keys, order] =
            [keys, sorted_keys, order].mapped(|operand| step.add(operand) as u8);
        step.sort(Sort {
            keys: Source::Elements(keys),
            sorted_keys: Some(sorted_keys),
            values: Some((Source::Places, order)),
            order: Order::Ascending,
            bits: self.bits,
        });
        step
    }

    /// Gives each sorted key the start of its run. As offsets, those make a row of each run at its last key, and an
    /// empty one at every other. So nothing needs the number of runs.
    fn find_rows(&self, sorted_keys: Operand, starts: Operand, scanned: Quantity) -> Step {
        let mut step = Step::new(&[scanned], 1);
        let keys = step.add(sorted_keys.table());
        let draft = &mut step.draft;
        let position = draft.term(Node::Position(0), Kind::U64);
        let index = draft.convert(position, starts.kind);
        let (is_later, is_key) =
            (draft.with(Ne, index, 0), draft.with(Lt, index, Quantity::argument(self.len)));
        let (follows, before) = (draft.binary(And, is_later, is_key), draft.with(Sub, index, 1));
        let [own, earlier] = [index, before].mapped(|offset| step.gather(keys, [offset, follows]));

        let draft = &mut step.draft;
        let is_same = draft.binary(Eq, own, earlier);
        let (continues, zero) = (draft.binary(And, follows, is_same), draft.number(starts.kind, 0));
        let head = draft.select(continues, zero, index);
        let start = draft.scan(Scan::of(Fold::Max), head);
        step.store(starts, start);
        step
    }

    fn sum_rows(
        &self,
        sorted_keys: Operand,
        order: Operand,
        starts: Operand,
        values: Option<Operand>,
    ) -> Step {
        let (job, table) = (self.sums.job, &self.sums.table.layout);
        let mut step = if values.is_some() { Step::new(&[], 0) } else { Step::like(job) };
        step.operands.iter_mut().for_each(|operand| *operand = operand.table());
        let columns = self.columns.iter().map(|&(axis, _)| job.shape[axis]);
        step.shape = [self.len, self.len.max(2)]
            .mapped(Quantity::argument)
            .into_iter()
            .chain(columns)
            .arrayed();
        step.reduced = 1 << PLACES;

        let offsets = Operand::flat(starts.kind, Quantity::argument(self.len + 1));
        let offsets = step.add(Operand { home: starts.home, ..offsets.table() });
        let rows = Operand::ragged(order.kind, &step.shape, ROWS, [PLACES, ROWS]);
        let operand = step.add(Operand { home: order.home, ..rows });
        step.ragged = Some(RaggedAxes { axis: ROWS, offsets, capacity: self.len, operand });
        let (index, key) = (step.draft.load(operand, order.kind), step.load(sorted_keys));
        let is_made = step.draft.with(Ne, key, NOWHERE);
        let value = match values {
            Some(values) => self.stored_value(&mut step, values, index, is_made),
            None => self.computed_value(&mut step, index),
        };

        let draft = &mut step.draft;
        let total = draft.fold(Fold::Sum, value);
        let count = draft.term(Node::Count, Kind::U64);
        let has_values = draft.with(Ne, count, 0);
        let live = draft.binary(And, is_made, has_values);
        let mut offset = draft.convert(key, offset_kind(self.sums.span().1));
        offset = draft.with(Mul, offset, baked_if(1, self.step));
        offset = draft.with(Add, offset, baked_if(0, self.least));
        for (axis, &(_, own)) in (PLACES + 1..).paired(&self.columns) {
            let (get, is_static) = (table.axes[own].stride as i64, table.axes[own].static_stride);
            offset =
                draft.add_position(offset, axis, Quantity { get, baked: is_static || get == 1 });
        }
        self.sums.settle(&mut step, [offset, live], total);
        step
    }

    /// The value of the write that had this index before the sort, from the workspace.
    fn stored_value(&self, step: &mut Step, values: Operand, index: Id, is_made: Id) -> Id {
        let row = Operand::dense(values.kind, &step.shape, (PLACES + 1..step.shape.len()).rev());
        let index = step.draft.convert(index, offset_kind(values.layout.len() as i64));
        let first = step.draft.with(Mul, index, self.width());
        let (offset, values) =
            (step.draft.add_offset(first, &row, |_| true), step.add(values.table()));
        step.gather(values, [offset, is_made])
    }

    /// The same, from the job's formula, whose positions come from the index and whose loads become gathers.
    fn computed_value(&self, step: &mut Step, index: Id) -> Id {
        let (job, write) = (self.sums.job, &self.sums.writes[0]);
        let positions = self.positions(&mut step.draft, write, index);
        step.keep_count(job);
        for (id, term) in job.formula.live() {
            let own = match term.node {
                Node::Position(axis) => step.draft.convert(positions[usize::from(axis)], Kind::U64),
                Node::Load(number) => {
                    let port = &job.ports[usize::from(number)];
                    let first = step.draft.number(Kind::I32, 0);
                    let coordinate = |axis: usize| {
                        if port.varies >> axis & 1 == 1 { positions[axis] } else { first }
                    };
                    let coordinates = members(port.axes.into()).map(coordinate).listed();
                    let place = step.draft.address(
                        (number, port.layout),
                        &coordinates,
                        Outside::Skipped,
                        None,
                    );
                    step.gather(number.into(), place)
                }
                _ => continue,
            };
            step.substitute(id, own);
        }
        step.import(job.formula, write.value)
    }

    /// A write's position along each axis of the job.
    fn positions(&self, draft: &mut Draft, write: &Write, index: Id) -> Vec<Id> {
        let shape = self.sums.job.shape;
        let (mut positions, mut rest) = (vec![draft.number(Kind::I32, 0); shape.len()], index);
        let mut axes = self.sorted_axes(write).filter(|&axis| shape[axis].get != 1).peekable();
        while let Some(axis) = axes.next() {
            positions[axis] = rest;
            if axes.peek().is_some() {
                [positions[axis], rest] =
                    [Rem, Div].mapped(|function| draft.with(function, rest, shape[axis]));
            }
        }
        for (own, &(axis, _)) in (PLACES as u8 + 1..).paired(&self.columns) {
            positions[axis] = draft.term(Node::Position(own), Kind::U64);
        }
        positions
    }
}

fn column_axes(columns: &[(usize, usize)]) -> Axes {
    columns.iter().fold(0, |set, (axis, _)| set | 1 << axis)
}

fn common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { common_divisor(b, a % b) }
}

/// The axis of the table whose coordinate is the position along one of the job's, if that is always inside, and if
/// neither the write's other coordinates nor its mask vary along it.
fn table_axis(sums: &Sums<'_>, write: &Write, axis: usize) -> Option<usize> {
    let (job, formula, extent) = (sums.job, sums.job.formula, sums.job.shape[axis].get);
    let is_ragged =
        job.ragged.is_some_and(|ragged| (ragged.rows() | ragged.places()) >> axis & 1 == 1);
    // The keys are found with one column, which would change the count.
    let is_counted =
        job.reduced >> axis & 1 == 1 && formula.live().any(|(_, term)| term.node == Node::Count);
    let varies = |id: Id| formula[id].axes >> axis & 1 == 1;

    let (mut mask, mut varying) = (write.live, Vec::new());
    while let Node::Inside(Some(name), [coordinate, _, earlier]) = formula[mask].node {
        varying.extend(varies(coordinate).then_some((usize::from(name.axis), coordinate)));
        mask = earlier;
    }
    let [(own, coordinate)] = varying[..] else { return None };
    let layout = sums.table.layout.axes[own];
    let fits = extent <= layout.extent as i64 && layout.stride != 0 && layout.tile_stride == 0;
    // A coordinate whose type keeps it inside the table has no check, and shows only in the offset.
    let is_alone = !varies(mask) && has_one_addend(formula, write.offset, &varies);
    (fits && is_alone && !is_ragged && !is_counted && is_position(formula, coordinate, extent))
        .then_some(own)
}

/// Whether a term is an exact copy of a position below `extent`.
fn is_position(formula: &Formula, x: Id, extent: i64) -> bool {
    let holds = formula[x].kind.whole_numbers()[1] >= i128::from(extent) - 1;
    match formula[x].node {
        Node::Apply(Convert, [from, ..]) => holds && is_position(formula, from, extent),
        node => matches!(node, Node::Position(_)),
    }
}

/// Whether, of the terms that a sum adds up, just one varies.
fn has_one_addend(formula: &Formula, sum: Id, varies: &impl Fn(Id) -> bool) -> bool {
    match formula[sum].node {
        Node::Apply(Add, [a, b, _]) => {
            varies(a) != varies(b) && has_one_addend(formula, if varies(a) { a } else { b }, varies)
        }
        _ => varies(sum),
    }
}
