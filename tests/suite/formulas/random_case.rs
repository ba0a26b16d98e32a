//! Random operands for a shape: their types, layouts and values, and a formula over them.

use super::case::{Case, Operand, Role};
use super::kind::Kind;
use super::program::Op;
use super::random_program::{Brief, random_program};
use super::signatures::{SIGNATURES, Signature};
use crate::harness::random::Random;
use crate::harness::value::Value;
use crate::plain_loop::{Place, kept};
use crate::random_layout::{Baking, Freedom, guard, strided};
use crate::random_shape::shuffle;
use crate::random_tree;

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Map,
    /// Every output is per result, and no reduction depends on another.
    Reduce,
    /// Results are used again.
    ReduceThenMap,
    /// `map_reduce`.
    Return,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layouts {
    /// Row-major, and in half of the cases all aligned.
    Dense,
    /// Row-major, with gaps between the rows and at any address.
    Untidy,
    Permuted,
    Strided,
    Tiled,
    /// The first input is the largest, and is broadcast along the shortest kept axis.
    Shared,
    /// The first input's last two axes are windows that overlap, and so may others' be.
    Windows,
}

/// The plain loop is slow, so a shape of more elements gets few operands and few reductions.
const LARGE: usize = 1 << 15;

pub fn random_case(
    (shape, axes): (Vec<usize>, Vec<usize>),
    goal: Goal,
    layouts: Layouts,
    random: &mut Random,
) -> Case {
    let axes = match goal {
        Goal::Map => None,
        Goal::Return => Some((0..shape.len()).collect()),
        Goal::Reduce | Goal::ReduceThenMap => Some(axes),
    };
    let reduced = axes.as_deref().unwrap_or_default();
    let count = reduced.iter().map(|&axis| shape[axis]).product();
    let large = shape.iter().product::<usize>() > LARGE;
    let (baking, aligned) = (Baking::new(random), layouts != Layouts::Untidy && random.one_in(2));
    let dresser = Dresser { shape: &shape, reduced, goal, layouts, baking, aligned };

    let mut signatures = SIGNATURES.to_vec();
    shuffle(&mut signatures, random);
    let (operands, per_element): (Vec<_>, Vec<_>) = (signatures.into_iter())
        .filter(|signature| !large || signature.len() <= 5)
        .find_map(|signature| dresser.operands(signature, random))
        .expect("a signature that suits");

    let reductions = match goal {
        Goal::Map => 0,
        _ => random.pick(&[1, 1, 2, 1, 2, 2, 3, 4][..if large { 3 } else { 8 }]),
    };
    let reuses = goal == Goal::ReduceThenMap || (goal == Goal::Return && random.one_in(2));
    let (rank, per_element) = (shape.len(), &per_element[..]);
    let brief = Brief { operands: &operands, per_element, rank, count, reductions, reuses };
    let program = random_program(&brief, random);

    let numbers = Numbers::new(count, random);
    let fill = |(index, operand): (usize, Operand)| {
        let read = program.steps.iter().any(|step| step.op == Op::Operand(index));
        if read { numbers.fill(operand, random) } else { operand }
    };
    let operands = operands.into_iter().enumerate().map(fill).collect();
    Case { program, shape, axes, operands }
}

/// Gives each operand of a call its shape and its layout.
struct Dresser<'a> {
    shape: &'a [usize],
    reduced: &'a [usize],
    goal: Goal,
    layouts: Layouts,
    baking: Baking,
    aligned: bool,
}

impl Dresser<'_> {
    /// With whether each is per element. `None` if the signature does not suit the call.
    fn operands(
        &self,
        signature: Signature,
        random: &mut Random,
    ) -> Option<(Vec<Operand>, Vec<bool>)> {
        let first = |role| signature.iter().position(|slot| slot.0 == role);
        if first(Role::Returned).is_some() != (self.goal == Goal::Return)
            || (first(Role::In).is_none() && self.goal == Goal::Reduce)
        {
            return None;
        }
        let dress = |(index, &(role, kind)): (usize, &(Role, Kind))| {
            let leads = first(role) == Some(index);
            let whole = match (role, self.goal) {
                (Role::In, _) => return Some(self.input(kind, leads, random)),
                (_, Goal::Map) => true,
                (_, Goal::Reduce | Goal::Return) => false,
                _ if leads => first(Role::In).is_none() || !random.one_in(6),
                _ => random.one_in(3),
            };
            Some((self.output(role, kind, whole, random)?, whole))
        };
        signature.iter().enumerate().map(dress).collect()
    }

    fn keeping(&self, mut keeps: impl FnMut(usize) -> bool) -> Vec<usize> {
        (0..self.shape.len()).map(|axis| if keeps(axis) { self.shape[axis] } else { 1 }).collect()
    }

    fn batch(&self) -> Option<usize> {
        let kept = (0..self.shape.len()).filter(|axis| !self.reduced.contains(axis));
        kept.min_by_key(|&axis| self.shape[axis])
    }

    fn shared(&self, random: &mut Random) -> Place {
        let stored = self.keeping(|axis| Some(axis) != self.batch());
        let mut strides = untidy_strides(&stored, random);
        strides[self.batch().expect("a kept axis")] = 0;
        Place::strided(self.shape, &strides)
    }

    fn input(&self, kind: Kind, leads: bool, random: &mut Random) -> (Operand, bool) {
        let shape = match if leads { 0 } else { random.below(10) } {
            0..4 if self.layouts == Layouts::Shared && !leads => {
                self.keeping(|axis| Some(axis) == self.batch() || self.reduced.contains(&axis))
            }
            0..4 => self.shape.to_vec(),
            4 | 5 if self.reduced.is_empty() => self.keeping(|axis| axis + 1 == self.shape.len()),
            4 | 5 => self.keeping(|axis| self.reduced.contains(&axis)),
            6 => self.keeping(|axis| !self.reduced.contains(&axis)),
            7 => self.keeping(|_| false),
            _ => self.keeping(|_| random.one_in(2)),
        };
        let ones = shape.iter().take_while(|&&extent| extent == 1).count();
        let left_out = if leads { 0 } else { random.pick(&[0, ones, ones]) };
        let place = match self.layouts {
            Layouts::Shared if leads => self.settle(self.shared(random), random),
            Layouts::Windows if leads || shape == self.shape && random.one_in(2) => {
                self.settle(windows(&shape, random), random)
            }
            _ => self.place(&shape[left_out..], Freedom::Any, random),
        };
        let varies = self.goal == Goal::Map || self.reduced.iter().any(|&axis| shape[axis] != 1);
        (Operand::new(Role::In, kind, &shape, place), varies)
    }

    fn output(&self, role: Role, kind: Kind, whole: bool, random: &mut Random) -> Option<Operand> {
        let shape = self.keeping(|axis| whole || !self.reduced.contains(&axis));
        let own =
            if whole || random.one_in(3) { shape.clone() } else { kept(&shape, self.reduced) };
        let place = match role {
            Role::Returned => Place::dense(&[]),
            _ if kind.bits() == 4 => self.whole_bytes(&own, random)?,
            _ => self.place(&own, Freedom::Injective, random),
        };
        Some(Operand::new(role, kind, &shape, place))
    }

    fn place(&self, shape: &[usize], most: Freedom, random: &mut Random) -> Place {
        let place = match self.layouts {
            _ if shape.contains(&0) => Place::empty(shape),
            Layouts::Dense => Place::dense(shape),
            Layouts::Untidy => Place::strided(shape, &untidy_strides(shape, random)),
            Layouts::Shared | Layouts::Windows if !random.one_in(3) => Place::dense(shape),
            _ if random.one_in(3) => Place::dense(shape),
            Layouts::Permuted => strided(shape, Freedom::Permuted, random),
            Layouts::Tiled if most == Freedom::Any && random.one_in(2) => {
                random_tree::source(shape, random)
            }
            Layouts::Tiled if random.one_in(2) => random_tree::injective(shape, random),
            _ => strided(shape, most, random),
        };
        self.settle(place, random)
    }

    /// Chooses what is baked in, and the address.
    fn settle(&self, place: Place, random: &mut Random) -> Place {
        let baking = if random.one_in(8) { Baking::new(random) } else { self.baking };
        let place = baking.apply(place, random);
        if self.aligned { place.guarded(64, random.pick(&[0, 64])) } else { guard(place, random) }
    }

    /// A layout of bytes, with one even axis split between their halves.
    fn whole_bytes(&self, shape: &[usize], random: &mut Random) -> Option<Place> {
        let mut order: Vec<usize> = (0..shape.len()).rev().collect();
        let rearranged = !matches!(self.layouts, Layouts::Dense | Layouts::Untidy);
        if rearranged {
            shuffle(&mut order, random);
        }
        if shape.contains(&0) || !shape[*order.first()?].is_multiple_of(2) {
            return None;
        }
        let (mut strides, mut pitch) = (vec![0; shape.len()], 1);
        for (rank, axis) in order.into_iter().enumerate() {
            strides[axis] = if rearranged && random.one_in(5) { -pitch } else { pitch };
            let padded = rank == 0 && self.layouts != Layouts::Dense;
            pitch = pitch * shape[axis] as isize + if padded { random.pick(&[0, 2, 6]) } else { 0 };
        }
        let lead = if self.aligned { 64 } else { 2 * random.below(40) };
        Some(self.baking.apply(Place::strided(shape, &strides), random).guarded(lead, 64))
    }
}

fn untidy_strides(shape: &[usize], random: &mut Random) -> Vec<isize> {
    let (mut strides, mut pitch) = (vec![0; shape.len()], 1);
    for axis in (0..shape.len()).rev() {
        strides[axis] = pitch as isize;
        pitch *= shape[axis];
        if axis + 1 == shape.len() {
            pitch = random.pick(&[pitch, pitch, pitch + 1, pitch + 3, pitch.next_multiple_of(16)]);
        }
    }
    strides
}

fn windows(shape: &[usize], random: &mut Random) -> Place {
    let [outer @ .., count, length] = shape else { panic!("windows have two axes") };
    let step = random.pick(&[1, 1, 2, 2, 3, *length]);
    let mut strides = untidy_strides(&[outer, &[(count - 1) * step + length]].concat(), random);
    strides.insert(outer.len(), step as isize);
    Place::strided(shape, &strides)
}

/// The sort of values that a case has.
pub struct Numbers {
    /// Whether floats are multiples of a half, so that sums are exact and a lost term shows.
    coarse: bool,
    /// Whether a few are zeros, infinities, NaNs or a type's extremes.
    extreme: bool,
    /// About one value in so many stands out, as the first and the last may.
    rarity: usize,
}

impl Numbers {
    /// For results of `count` terms.
    fn new(count: usize, random: &mut Random) -> Self {
        Numbers { coarse: random.one_in(2), extreme: random.one_in(8), rarity: (count / 2).max(16) }
    }

    pub fn ordinary(count: usize) -> Self {
        Numbers { coarse: false, extreme: false, rarity: (count / 2).max(16) }
    }

    pub fn fill(&self, operand: Operand, random: &mut Random) -> Operand {
        let (kind, last) = (operand.kind, operand.place.offsets.len().wrapping_sub(1));
        operand.filled(|position| {
            let rarity = if position == 0 || position == last { 2 } else { self.rarity };
            let extreme = self.extreme && random.one_in(8 * self.rarity);
            let scale = if random.one_in(rarity) { 4.0 } else { 1.0 };
            let mut real = || match random.bits() as f64 / u64::MAX as f64 * 5.0 - 2.0 {
                _ if extreme => {
                    random.pick(&[f64::NAN, f64::INFINITY, -f64::INFINITY, -0.0, 1e-40])
                }
                x if self.coarse => (2.0 * scale * x).round() / 2.0,
                x => scale * x,
            };
            match kind {
                _ if kind.is_float() => Value::Real(real()),
                _ if kind.is_complex() => Value::Complex(real(), real()),
                _ if extreme => Value::Integer(random.bits().into()),
                _ if kind.is_signed() => Value::Integer((3.0 * real()) as i128),
                _ => Value::Integer((3.0 * real()).abs() as i128),
            }
        })
    }
}
