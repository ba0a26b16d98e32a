//! What keeps the kernels of one call site few, whatever its run-time extents.
//!
//! - A choice that depends on such an extent is an argument, or else one of a few classes.
//! - A walk has a digit for each loop that it could have, and takes their numbers as arguments.
//! - Alignment has two classes. In a *tidy* call, every run-time number is a multiple of whatever the plan asks. In a
//!   *ragged* one, none counts as a multiple of anything.
//! - Plans that few calls need have one kernel each, which is ragged and has 64-bit indices.

use std::cell::Cell;

use crate::plan::channel::{Channel, Strides};
use crate::plan::nest::{Loop, Nest};
use crate::plan::quantity::Quantity;
use crate::plan::{Job, members};

/// What a job is taken for, until its numbers show otherwise.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Tidy,
    Ragged,
    /// One of a call's several launches. If the call's first loop is not static, it is `Rare` instead.
    Part,
    Rare,
}

pub struct Variants {
    /// Whether the job has a run-time extent. If not, it has one kernel for each alignment of its views.
    pub loose: bool,
    /// Whether the loop that would be first at other extents has one iteration, so that another is.
    pub displaced: bool,
    /// Whether the job gets only a skeleton's general plan, and whether that takes one element at a time.
    pub rare: bool,
    pub plain: bool,
    /// Whether kept and reduced loops take turns, and can merge in so many ways that there are no kernels to spare.
    pub crowded: bool,
    class: Class,
    /// The kept and the reduced loops that the nest could have.
    digits: [usize; 2],
    /// It moves each channel that a loop could.
    channels: Strides,
    ragged: Cell<bool>,
    trusted: Cell<bool>,
}

impl Variants {
    pub fn new(job: &Job<'_>, class: Class) -> Self {
        Variants {
            loose: job.shape.iter().any(|extent| !extent.baked),
            displaced: false,
            rare: class == Class::Rare,
            plain: false,
            crowded: false,
            class,
            digits: [0; 2],
            channels: Strides::ZERO,
            ragged: matches!(class, Class::Ragged | Class::Rare).into(),
            trusted: false.into(),
        }
    }

    /// Moves the loops of one iteration out of the rules' way, to the end.
    pub fn arrange(&mut self, job: &Job<'_>, nest: &mut Nest<'_>) {
        if !self.loose {
            return;
        }
        let (formula, loops) = (job.formula, &mut nest.loops);
        let mut passed_unit = [false; 2];
        self.digits = nest.merged;
        for each in loops.iter_mut() {
            let kind = usize::from(each.reduced);
            each.extent = each.extent.baked_if(!passed_unit[kind]);
            passed_unit[kind] |= each.extent.get == 1;
            self.digits[kind] += 1;
        }
        self.displaced = loops[0].extent.get == 1 && loops.iter().any(|each| each.extent.get != 1);
        loops.sort_by_key(|each| each.extent.get == 1);

        let ports = members(formula.read | formula.written);
        let tiles = ports.clone().filter(|&port| nest.tile(port).is_some()).map(Channel::tile);
        let axes = members(formula.positions.into()).map(Channel::axis);
        let position = formula.finds_position().then_some(Channel::POSITION);
        for channel in ports.map(Channel::offset).chain(tiles).chain(axes).chain(position) {
            self.channels.set(channel, Quantity::ONE);
        }
        let has_passes = self.rare || !(job.is_map() || job.only_reduces());
        let reduces_one = !job.is_map() && job.reduced_count() == Quantity::argument(1);
        self.plain = (self.displaced && has_passes) || reduces_one;
        if self.plain {
            self.rare = true;
            self.make_ragged();
            nest.loops[0].extent.baked = false;
            return nest.loops[0].strides.loosen(&self.channels);
        }
        let stretches_of_reduced_axes = (job.reduced & !(job.reduced << 1)).count_ones();
        self.crowded = stretches_of_reduced_axes > 1 && self.digits[0] + self.digits[1] > 3;
        let first = &mut nest.loops[0];
        let may_grow = self.crowded && has_passes && !first.reduced;
        first.extent = first.extent.baked_if(!(self.displaced || may_grow));
        for channel in first.strides.moving() {
            // A port's pattern already depends on so short a step.
            let stride = first.strides.get(channel).baked_if(!self.displaced);
            first
                .strides
                .set(channel, Quantity { baked: stride.baked || stride.get.abs() <= 1, ..stride });
        }
    }

    /// Whether the plan may count on `number` being a multiple of `divisor`.
    pub fn divides(&self, divisor: i64, number: Quantity) -> bool {
        let divides = number.get % divisor == 0;
        if number.baked || !self.loose || divisor == 1 || number.get == 0 {
            return divides;
        }
        self.ragged.set(self.ragged.get() || !divides);
        self.is_tidy()
    }

    pub fn is_tidy(&self) -> bool {
        self.trusted.set(self.trusted.get() || !self.ragged.get());
        !self.ragged.get()
    }

    /// For a rare plan, which is not worth a kernel of each class.
    pub fn make_ragged(&self) {
        self.ragged.set(true);
    }

    /// Whether the call proved ragged after a rule had taken it for tidy, so that it must be planned again.
    pub fn changed_class(&self) -> bool {
        self.trusted.get() && self.ragged.get()
    }

    /// Whether it has 64-bit indices at any size.
    pub fn are_wide(&self) -> bool {
        self.rare || (self.class == Class::Part && self.loose)
    }

    /// The most loops that are reduced, or kept.
    pub fn digits(&self, reduced: bool) -> usize {
        self.digits[usize::from(reduced)]
    }

    /// A loop that could be any of the nest's.
    pub fn loosened(&self, mut each: Loop) -> Loop {
        each.strides.loosen(&self.channels);
        Loop { extent: Quantity::argument(each.extent.get.max(1)), ..each }
    }
}

/// A count of results by which to share out rows of a static length. A run-time one has four classes.
pub fn nominal(results: Quantity) -> i64 {
    match results.get {
        _ if results.baked => results.get,
        ..32 => 8,
        32..512 => 128,
        512..8192 => 2048,
        _ => 1 << 20,
    }
}
