//! The ways in which many values become one. Other reductions are spelled in these when they are recorded.

use crate::element::kind::Kind;

/// A fold over the reduced axes. Its operand may have any type that is in memory, unless a case says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    Sum,
    Product,
    /// Of real numbers, as are the next three. NaN wins, and +0 is greater than -0.
    Max,
    Min,
    /// The row-major position among the reduced axes of the first NaN, or else of the first greatest number.
    ArgMax,
    ArgMin,
    /// Of integers: the sum in 128 bits, rounded once to f64.
    ExactSum,
    /// Of f32 or f64: the sum of the squared distances from the mean, computed so that it does not cancel.
    /// It is 0 for equal values or none, and NaN if any value is not finite.
    Deviation,
    /// Of f32 or f64: a pair, carried as a complex number. The real part is the maximum, or -inf of nothing.
    /// If that is finite, the imaginary part is the sum of `exp(x - maximum)`; else it means nothing.
    ExpSum,
}

impl Fold {
    pub const fn name(self) -> &'static str {
        match self {
            Fold::Sum => "sum",
            Fold::Product => "product",
            Fold::Max => "max",
            Fold::Min => "min",
            Fold::ArgMax => "argmax",
            Fold::ArgMin => "argmin",
            Fold::ExactSum => "exact_sum",
            Fold::Deviation => "deviation",
            Fold::ExpSum => "exp_sum",
        }
    }

    /// The type of the result.
    pub const fn result(self, operand: Kind) -> Kind {
        match self {
            Fold::Sum | Fold::Product => operand.accumulator(),
            Fold::Max | Fold::Min | Fold::Deviation => operand,
            Fold::ArgMax | Fold::ArgMin => Kind::U64,
            Fold::ExactSum => Kind::F64,
            Fold::ExpSum if matches!(operand, Kind::F32) => Kind::C32,
            Fold::ExpSum => Kind::C64,
        }
    }

    pub const fn finds_position(self) -> bool {
        match self {
            Fold::ArgMax | Fold::ArgMin => true,
            Fold::Sum | Fold::Product | Fold::Max | Fold::Min => false,
            Fold::ExactSum | Fold::Deviation | Fold::ExpSum => false,
        }
    }

    /// Whether the result is one of the values, or the position of one, so that there is none of nothing.
    pub const fn picks(self) -> bool {
        match self {
            Fold::Max | Fold::Min | Fold::ArgMax | Fold::ArgMin => true,
            Fold::Sum | Fold::Product | Fold::ExactSum | Fold::Deviation | Fold::ExpSum => false,
        }
    }
}
