//! Mistakes that only the device can find, since they are in the data.

use core::fmt;

/// A number in an operand, or one that a formula computed, that cannot be used.
///
/// Nothing outside an operand was touched, and the rest of the call ran. The error is returned once: by that call, or by
/// the next one that waits for the device.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum DataError {
    /// A coordinate is outside a table that has no border. The read gave 0, or the write was dropped.
    #[non_exhaustive]
    Coordinate {
        /// The table's place among the call's operands.
        operand: usize,
        /// The table's axis.
        axis: usize,
        /// The coordinate. A `u64` is read as an `i64`.
        coordinate: i64,
        /// The table's extent on that axis.
        extent: u64,
    },
    /// An offset of ragged rows falls, is negative or passes the end. The outputs' values are unspecified.
    #[non_exhaustive]
    Offset {
        /// The place of the first ragged view among the call's operands.
        operand: usize,
        /// The offset's place among the offsets.
        index: u64,
        /// The offset. A `u64` is read as an `i64`.
        offset: i64,
        /// The offset before it, or 0.
        least: u64,
        /// The first extent of the shortest ragged view.
        greatest: u64,
    },
    /// A `k` is below 1, or a `q` or a `p` is not from 0 to 1. The nearest good number was used, or 0 for a NaN.
    #[non_exhaustive]
    Selection {
        /// The method that it was given to.
        method: &'static str,
        /// The number.
        number: f64,
    },
}

impl fmt::Display for DataError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Coordinate { operand, axis, coordinate, extent } => write!(
                f,
                "coordinate {coordinate} is outside axis {axis} of operand {operand}, whose extent is {extent}; keep it inside, skip it with `when`, or give a table that is read a border"
            ),
            Self::Offset { operand, index, offset, least, greatest } => write!(
                f,
                "offset {index} of the rows on axis 0 of operand {operand} is {offset}; it must be from {least} to {greatest}, since offsets never fall or pass the end"
            ),
            Self::Selection { method, number } => BadSelection(method, number).fmt(f),
        }
    }
}

impl core::error::Error for DataError {}

/// The message for a method and the number that it was given.
pub(super) struct BadSelection(pub &'static str, pub f64);

impl fmt::Display for BadSelection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(method, number) = *self;
        let range =
            if method == "kth_largest" { "counts from 1" } else { "needs a number from 0 to 1" };
        write!(f, "`{method}` {range}, and was given {number}")
    }
}
