//! An operator chain as a value, with the rules that give each stage its type.

use crate::element::kind::{Class, Kind};

/// The most steps in a chain.
pub const MAX_STEPS: usize = 16;

/// One unary operation. `Identity` is no step at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Conjugate,
    Neg,
    Abs,
    Square,
    NormSqr,
    Sqrt,
    Round,
    /// Its parameters are the least and the greatest result.
    Clamp,
    /// Its parameters are the scale and the shift.
    Affine,
}

/// How many values become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    Sum,
    Product,
    Max,
    Min,
    ArgMax,
    ArgMin,
    Mean,
}

/// All that happens to an element between its load and its store, run-time parameters aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pipeline {
    pub source: Kind,
    pub destination: Kind,
    pub step_count: usize,
    /// Those past `step_count` are all `Conjugate`.
    pub steps: [Step; MAX_STEPS],
    pub reducer: Option<Reducer>,
}

/// The run-time parameters of each step, which a back end rounds to the working type.
pub type Parameters = [[f64; 2]; MAX_STEPS];

impl Step {
    /// The type of this step's result, given that of its operand.
    pub const fn result(self, operand: Kind) -> Kind {
        match (self, operand) {
            (Step::Neg, Kind::U64) => Kind::I64,
            (Step::Abs | Step::NormSqr, _) => operand.part(),
            _ => operand,
        }
    }
}

impl Reducer {
    pub const fn finds_position(self) -> bool {
        matches!(self, Reducer::ArgMax | Reducer::ArgMin)
    }

    /// The type of the result, before its one conversion to the destination's.
    pub const fn result(self, operand: Kind) -> Kind {
        match (self, operand.class()) {
            (Reducer::Max | Reducer::Min, _) => operand,
            (Reducer::ArgMax | Reducer::ArgMin, _) => Kind::U64,
            (Reducer::Mean, Class::Signed | Class::Unsigned) => Kind::F64,
            (_, Class::Signed) => Kind::I64,
            (_, Class::Unsigned) => Kind::U64,
            (_, Class::Float) if operand.size() < 4 => Kind::F32,
            _ => operand,
        }
    }
}

impl Pipeline {
    pub fn steps(&self) -> &[Step] {
        &self.steps[..self.step_count]
    }

    /// The steps that run in the working type, and whether the result is conjugated after its conversion.
    ///
    /// A transform's trailing conjugates follow the conversion, so that a real 3 becomes 3-0i.
    /// Any other conjugate of a real value does nothing.
    pub fn split_steps(&self) -> (&[Step], bool) {
        let steps = self.steps();
        if self.reducer.is_some() {
            return (steps, false);
        }
        let trailing = steps.iter().rev().take_while(|&&step| step == Step::Conjugate).count();
        (&steps[..steps.len() - trailing], trailing % 2 == 1 && self.destination.is_complex())
    }

    /// The type that an element is converted to before the first step.
    pub fn working(&self) -> Kind {
        let only = |allowed: &[Step]| self.steps().iter().all(|step| allowed.contains(step));
        let stays_integer = only(&[Step::Conjugate, Step::Neg, Step::Abs, Step::Square]);
        match self.source.class() {
            _ if only(&[Step::Conjugate]) => self.source,
            Class::Signed if stays_integer => Kind::I64,
            Class::Unsigned if stays_integer => Kind::U64,
            Class::Signed | Class::Unsigned if self.source.size() > 2 => Kind::F64,
            _ if self.source.size() <= 2 => Kind::F32,
            _ => self.source,
        }
    }

    /// The type after the last step.
    pub fn mapped(&self) -> Kind {
        self.steps().iter().fold(self.working(), |kind, step| step.result(kind))
    }
}
