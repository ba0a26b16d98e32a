//! A random call: its shape, the operands that all calls share, and terms drawn over them.

use std::collections::HashSet;

use tilex::{DataError, Device, Result};

use super::access::{Access, Border};
use super::domain::{Domain, Frame};
use super::memory::{Memory, Uploaded};
use super::offsets::{Offsets, any_bits};
use super::term::{ADD, CASTS, FOLDS, MODULO, MUL, SUB, Term};
use crate::harness::random::Random;
use crate::properties::{seeded, seeds};
use crate::random_layout::Baking;

/// The number of the first operand after the three inputs, the two tables and the one that has the whole shape.
pub const FIRST_FREE: usize = 6;
const FIRST_TABLE: usize = 3;
const LARGEST_TABLE: usize = 1 << 17;
const INPUT_BITS: [usize; 3] = [32, 64, 16];

/// What a case may get wrong.
#[derive(Clone, Copy, PartialEq)]
pub enum Mistakes {
    None,
    /// Inputs have any bits, and tables may be too small.
    InCoordinates,
    InOffsets,
}

pub type Verdict = std::result::Result<(), Box<dyn std::error::Error>>;

/// Runs a case for each seed, and reports all that fail.
pub fn for_each_seed(name: &str, cost: u64, mut run: impl FnMut(u64, Random) -> Verdict) {
    let failures = seeds(cost).filter_map(|seed| {
        run(seed, seeded(name, seed)).err().map(|fault| format!("seed {seed} {fault}"))
    });
    let lines: Vec<_> = failures.take(10).collect();
    assert!(lines.is_empty(), "\n{}", lines.join("\n"));
}

pub struct Case {
    pub random: Random,
    pub domain: Domain,
    pub offsets: Offsets,
    pub mistakes: Mistakes,
    /// May turn a term into one of a kind that this file does not draw: for each element, or else for each result.
    pub extension: fn(&mut Case, &Term, bool) -> Option<Term>,
    baking: Baking,
    inputs: Vec<(Frame, Memory)>,
    tables: Vec<Memory>,
    /// The tables that are drawn or being drawn, and the folds.
    tables_begun: usize,
    pub folds: usize,
    /// The operand, the axis, the coordinate and the extent of each that is outside.
    faults: HashSet<(usize, usize, i64, u64)>,
    /// A fault of a result with no elements may go unseen.
    must_fault: bool,
}

impl Case {
    pub fn new(domain: Domain, mistakes: Mistakes, mut random: Random) -> Self {
        let (baking, last) = (Baking::new(&mut random), domain.shape.len() - 1);
        let mut inputs = Vec::new();
        for (number, bits) in INPUT_BITS.into_iter().enumerate() {
            // The third is the same along a row, as the ids of an embedding are.
            let has =
                |axis| if number == 2 { axis != last } else { number == 0 || !random.one_in(3) };
            let mut frame = domain.frame(number < 2 && domain.rows.is_some(), has);
            if frame.is_ragged && number == 1 {
                frame.axes[0].1 += random.pick(&[0, 0, 5]);
            }
            let mut memory = Memory::draw(&frame.shape(), bits, false, baking, &mut random);
            let range = random.pick(&[1, 2, 7, 40, 300, 5000, 60_000]);
            let odds =
                (mistakes == Mistakes::InCoordinates).then(|| random.pick(&[1, 9, memory.len()]));
            memory.fill(|_| match odds {
                Some(odds) if random.one_in(odds) => any_bits(&mut random) as u128,
                _ => random.below(range) as u128,
            });
            inputs.push((frame, memory));
        }
        let mut offsets = Offsets::draw(&domain, baking, &mut random);
        if let (Mistakes::InOffsets, Some(places)) = (mistakes, domain.places()) {
            offsets.spoil(domain.shape[places], &mut random);
        }
        let (tables, tables_begun, folds, faults, must_fault) = Default::default();
        Case {
            random,
            domain,
            offsets,
            mistakes,
            extension: |_, _, _| None,
            baking,
            inputs,
            tables,
            tables_begun,
            folds,
            faults,
            must_fault,
        }
    }

    pub fn memory(&mut self, shape: &[usize], bits: usize, is_written: bool) -> Memory {
        Memory::draw(shape, bits, is_written, self.baking, &mut self.random)
    }

    fn input(&self, number: usize) -> Term {
        let (frame, memory) = &self.inputs[number];
        let per_element = self.domain.is_per_element(frame);
        let value = |index| match memory.get(self.domain.position(frame, index)) {
            bits if number == 0 => i64::from(bits as i32),
            bits => bits as i64,
        };
        let values = self.domain.indices(per_element).iter().map(value).collect();
        Term::new(format!("x{number}"), per_element, values, move |handles| handles.inputs[number])
    }

    fn shifted_position(&mut self, axis: usize) -> Term {
        let position = Term::position(&self.domain, axis);
        match self.random.pick(&[0, 0, 0, 1, 3, -1, -2]) {
            0 => position,
            shift => position.with(&self.domain, ADD, Term::host(&self.domain, shift)),
        }
    }

    pub fn leaf(&mut self) -> Term {
        let (axis, number) = (self.random.below(self.domain.shape.len()), self.random.below(3));
        match self.random.below(8) {
            0 => Term::host(&self.domain, number as i64),
            1 => self.shifted_position(axis),
            2 => self.shifted_position(axis).with(&self.domain, ADD, self.input(2)),
            _ => self.input(number),
        }
    }

    fn coordinate(&mut self) -> Term {
        match self.random.below(8) {
            0 | 1 => self.leaf().cast(self.random.pick(&CASTS)),
            2 => self.read(),
            4 => {
                let leaf = self.leaf();
                (self.extension)(self, &leaf, true).unwrap_or(leaf)
            }
            3 if !self.domain.reduced.is_empty() && self.folds < 3 => {
                let leaf = self.leaf();
                self.fold(leaf)
            }
            _ => self.leaf(),
        }
    }

    pub fn fold(&mut self, x: Term) -> Term {
        if let Some(term) = (self.extension)(self, &x, false) {
            return term;
        }
        self.folds += 1;
        let allowed = FOLDS.len() - if self.domain.has_positions() { 0 } else { 2 };
        x.fold(&self.domain, self.random.pick(&FOLDS[..allowed]))
    }

    /// Draws coordinates, and then a shape for them, whose last extent is a multiple of `multiple`.
    pub fn access(&mut self, border: Border, multiple: usize) -> Access {
        let rank = self.domain.shape.len();
        let mut coordinates: Vec<_> = match self.random.below(5) {
            0 => vec![self.input(2), self.shifted_position(rank - 1)],
            1 => (rank.saturating_sub(3)..rank).map(|axis| self.shifted_position(axis)).collect(),
            _ => (0..self.random.pick(&[1, 1, 2, 3])).map(|_| self.coordinate()).collect(),
        };
        let (mut shape, mut room) = (Vec::new(), LARGEST_TABLE);
        for coordinate in coordinates.iter_mut().rev() {
            let values = coordinate.values();
            let greatest = values.iter().map(|&x| x as u64).max().unwrap_or(0);
            let may_stray = border != Border::None || self.mistakes == Mistakes::InCoordinates;
            let fits = greatest < room as u64 && self.mistakes != Mistakes::InOffsets;
            let extent = if fits && !(may_stray && self.random.one_in(2)) {
                greatest as usize + 1
            } else {
                self.random
                    .pick(&[1, 2, 3, 16, 37, 256, 1000, greatest.max(1) as usize % 9999 + 1])
                    .min(room)
            };
            if !fits && !may_stray {
                *coordinate = coordinate.clone().with(
                    &self.domain,
                    MODULO,
                    Term::host(&self.domain, extent as i64),
                );
            }
            shape.insert(
                0,
                if shape.is_empty() { extent.next_multiple_of(multiple) } else { extent },
            );
            room = (room / shape[0]).max(1);
        }
        let mask = self.random.one_in(4).then(|| self.leaf());
        Access { shape, coordinates, mask, border }
    }

    pub fn border(&mut self) -> Border {
        if self.random.one_in(2) { Border::None } else { self.random.pick(&Border::ALL) }
    }

    /// The position in its table that an access reaches at each element or result. It notes the faults.
    pub fn resolve(
        &mut self,
        access: &Access,
        operand: usize,
        per_element: bool,
    ) -> Vec<Option<usize>> {
        let Case { domain, faults, must_fault, .. } = self;
        let position = |at| {
            if access.mask.as_ref().is_some_and(|mask| mask.at(domain, per_element, at) & 1 == 1) {
                return None;
            }
            // Each axis is tried, since an error may name any on which the coordinate is outside.
            let mut position = Some(0);
            for (axis, (term, &extent)) in access.coordinates.iter().zip(&access.shape).enumerate()
            {
                let coordinate = term.at(domain, per_element, at);
                let index = access.border.index(coordinate, extent);
                if index.is_none() && access.border == Border::None {
                    faults.insert((operand, axis, coordinate, extent as u64));
                    *must_fault |= per_element || !domain.members[at].is_empty();
                }
                position = position.zip(index).map(|(outer, index)| outer * extent + index);
            }
            position
        };
        let positions = (0..domain.indices(per_element).len()).map(position).collect();
        if per_element && !access.is_per_element() {
            // A device may check such an access once for each result.
            self.resolve(access, operand, false);
        }
        positions
    }

    /// A read of a new table, or if there is no room for one, another read of an old one.
    pub fn read(&mut self) -> Term {
        if self.tables_begun == 2 {
            let Some(last) = self.tables.len().checked_sub(1) else { return self.leaf() };
            let shape = self.tables[last].place.shape();
            let coordinates = shape.iter().map(|_| self.leaf()).collect();
            let border = self.random.pick(&Border::ALL);
            return self.read_of(last, Access { shape, coordinates, mask: None, border });
        }
        self.tables_begun += 1;
        let border = self.border();
        let access = self.access(border, 1);
        let (mut table, range) =
            (self.memory(&access.shape, 32, false), self.random.pick(&[4, 50, 1000]));
        table.fill(|_| self.random.below(range) as u128);
        self.tables.push(table);
        self.read_of(self.tables.len() - 1, access)
    }

    fn read_of(&mut self, number: usize, access: Access) -> Term {
        let (per_element, fill) = (access.is_per_element(), 5);
        let positions = self.resolve(&access, FIRST_TABLE + number, per_element);
        let (table, skipped) =
            (&self.tables[number], if access.border == Border::Or { fill } else { 0 });
        let value = |at: Option<usize>| at.map_or(skipped.into(), |at| table.get(at) as i64);
        let text = format!("{{{}}}{}", table.place.describe(), access.describe());
        Term::new(text, per_element, positions.into_iter().map(value).collect(), move |handles| {
            access.read(handles, handles.tables[number], fill.into()).to::<i64>()
        })
    }

    /// A value for each element, perhaps after a pass.
    pub fn value(&mut self) -> Term {
        let is_plain = self.domain.rows.is_some() && self.random.one_in(3);
        let x = if is_plain { self.input(0) } else { self.read() };
        let x = (self.extension)(self, &x, true).unwrap_or(x);
        let (operator, other) = match self.random.below(6) {
            0 => (MUL, self.input(0)),
            1 => (ADD, self.leaf()),
            2 => (ADD, self.read()),
            3 if !self.domain.reduced.is_empty() && self.folds < 5 => (SUB, self.fold(x.clone())),
            _ => return x,
        };
        x.with(&self.domain, operator, other)
    }

    /// A value for each result.
    pub fn result(&mut self) -> Term {
        let value = self.value();
        if self.domain.reduced.is_empty() { value } else { self.fold(value) }
    }

    /// The shared operands on a device: the inputs, the tables, the whole shape and the offsets.
    pub fn upload<D: Device>(&mut self, device: &D) -> Result<Vec<Uploaded<D>>> {
        while self.tables.len() < 2 {
            let unused = self.memory(&[1], 32, false);
            self.tables.push(unused);
        }
        let whole = self.memory(&self.domain.frame(false, |_| true).shape(), 8, false);
        let inputs = self.inputs.iter().map(|(_, memory)| memory);
        let all = inputs.chain(&self.tables).chain([&whole, &self.offsets.memory]);
        all.map(|memory| memory.upload(device)).collect()
    }

    /// Checks the bad data that a call reported.
    pub fn judge(&self, found: Option<DataError>) -> Verdict {
        if let (Mistakes::InOffsets, Some(places)) = (self.mistakes, self.domain.places()) {
            return self.offsets.judge(self.domain.shape[places], found);
        }
        let is_right = match found {
            None => !self.must_fault,
            Some(DataError::Coordinate { operand, axis, coordinate, extent, .. }) => {
                self.faults.contains(&(operand, axis, coordinate, extent))
            }
            Some(_) => false,
        };
        let some = self.faults.iter().next();
        if is_right {
            Ok(())
        } else {
            Err(format!("found {found:?}, and expected {some:?}").into())
        }
    }

    /// Adds to a failure all that is needed to find it.
    pub fn explain(&self, formula: &str, verdict: Verdict) -> Verdict {
        let inputs: Vec<_> =
            self.inputs.iter().map(|(_, memory)| memory.place.describe()).collect();
        let (domain, inputs) = (self.domain.describe(), inputs.join("; "));
        verdict.map_err(|fault| format!("{domain} of {inputs}: {formula}: {fault}").into())
    }
}
