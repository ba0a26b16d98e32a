use core::fmt;

use crate::expr::constant::Message;
use crate::layout::description::MAX_RANK;

/// Why the arguments of a call were refused. Nothing has been written.
///
/// Where the layouts and the axes are static, the same message is a build error.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum CallError {
    /// The destination has the wrong number of axes.
    #[non_exhaustive]
    RankMismatch {
        /// The source's rank, less the reduced axes.
        expected: usize,
        /// The destination's rank.
        found: usize,
    },
    /// The destination differs from the source along an axis.
    #[non_exhaustive]
    ShapeMismatch {
        /// The source's axis.
        source_axis: usize,
        /// The destination's axis that stands for it.
        destination_axis: usize,
        /// The source's extent.
        expected: usize,
        /// The destination's extent.
        found: usize,
    },
    /// An axis to reduce is not one of the source's.
    #[non_exhaustive]
    NoSuchAxis {
        /// The axis asked for.
        axis: usize,
        /// The source's rank.
        rank: usize,
    },
    /// An axis to reduce is listed twice.
    #[non_exhaustive]
    RepeatedAxis {
        /// That axis.
        axis: usize,
    },
    /// More axes are listed than any layout has.
    #[non_exhaustive]
    TooManyAxes {
        /// The length of the list.
        count: usize,
    },
    /// A maximum, a minimum or the position of one was asked of no elements.
    #[non_exhaustive]
    EmptyReduction {
        /// A reduced axis of extent 0.
        axis: usize,
    },
    /// The destination of an arg reduction cannot hold every position.
    #[non_exhaustive]
    PositionOverflow {
        /// The last position.
        last: u64,
        /// The greatest value of the destination's type.
        max: u64,
    },
    /// The destination of an arg reduction chosen at run time is not of integers.
    #[non_exhaustive]
    PositionNotInteger {
        /// The name of the destination's type.
        element: &'static str,
    },
    /// A reduction chosen at run time needs an order, and the values are complex.
    #[non_exhaustive]
    Unordered {
        /// The name of the reduction.
        reduction: &'static str,
        /// The name of the values' type.
        element: &'static str,
    },
    /// A bound of `Clamp` is NaN, or the two are in the wrong order.
    #[non_exhaustive]
    ClampBounds {
        /// The lower bound.
        min: f64,
        /// The upper bound.
        max: f64,
    },
}

impl CallError {
    /// The message of each error that a constant can raise.
    const fn message(self) -> Message {
        macro_rules! message {
            ($text:literal $(, $number:expr)*) => {
                Message::new($text, &[$($number as i128),*])
            };
        }
        match self {
            Self::RankMismatch { expected, found } => message!(
                "the destination has rank {}, and needs rank {}: one axis for each of the source's that is not reduced",
                found,
                expected
            ),
            Self::ShapeMismatch { source_axis, destination_axis, expected, found } => message!(
                "the shapes differ: the destination's axis {} has extent {}, and needs {}, the extent of the source's axis {}",
                destination_axis,
                found,
                expected,
                source_axis
            ),
            Self::NoSuchAxis { axis, rank } => message!(
                "there is no axis {} to reduce: the source has rank {}, and an axis must be below that",
                axis,
                rank
            ),
            Self::RepeatedAxis { axis } => {
                message!("axis {} is repeated; list each axis to reduce once", axis)
            }
            Self::TooManyAxes { count } => message!(
                "{} axes are listed, and a layout has at most {}; list each axis to reduce once",
                count,
                MAX_RANK
            ),
            Self::EmptyReduction { axis } => message!(
                "the reduction is empty: axis {} has extent 0, and only a sum, a product or a mean of nothing has a value",
                axis
            ),
            Self::PositionOverflow { last, max } => message!(
                "the destination's type is too narrow: positions reach {}, and it holds at most {}; use a wider integer",
                last,
                max
            ),
            Self::PositionNotInteger { .. } | Self::Unordered { .. } | Self::ClampBounds { .. } => {
                panic!("this error comes only from run-time values")
            }
        }
    }

    /// Stops the build with the message.
    #[cfg(feature = "std")]
    #[track_caller]
    pub(crate) const fn panic(self) -> ! {
        self.message().panic()
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PositionNotInteger { element } => write!(
                f,
                "argmax and argmin give positions, which {element} cannot hold; use a destination of integers"
            ),
            Self::Unordered { reduction, element } => write!(
                f,
                "there is no {reduction} of {element}, since complex numbers have no order; start the chain with Abs or NormSqr"
            ),
            Self::ClampBounds { min, max } => write!(
                f,
                "cannot clamp between min {min:?} and max {max:?}; neither may be NaN, and min must not exceed max"
            ),
            _ => f.write_str(self.message().as_str()),
        }
    }
}

impl core::error::Error for CallError {}
