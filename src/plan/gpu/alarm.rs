//! How a kernel tells the host of bad data: a word that says what it has found, and then its numbers.

#[cfg(feature = "cuda")]
use crate::DataError;
use crate::formula::{Demand, TableAxis};
#[cfg(feature = "cuda")]
use crate::lean::LeanArray;

#[cfg(feature = "cuda")]
pub type Report = [u64; 5];

#[derive(Clone, Copy)]
pub enum Finding {
    /// The coordinate, and the extent.
    Coordinate(TableAxis),
    /// Of this operand's rows: the offset's index, the offset, and the least and greatest that it may be.
    Offset(usize),
    /// The bits of the number.
    Selection(Demand),
}

impl Finding {
    /// It is never 0.
    pub fn word(self) -> u64 {
        match self {
            Finding::Coordinate(TableAxis { port, axis }) => {
                u64::from_le_bytes([1, port, axis, 0, 0, 0, 0, 0])
            }
            Finding::Offset(operand) => u64::from_le_bytes([2, operand as u8, 0, 0, 0, 0, 0, 0]),
            Finding::Selection(demand) => u64::from_le_bytes([3, demand as u8, 0, 0, 0, 0, 0, 0]),
        }
    }
}

#[cfg(feature = "cuda")]
pub fn error([word, a, b, c, d]: Report) -> DataError {
    let [kind, operand, axis, ..] = word.to_le_bytes().mapped(usize::from);
    match kind {
        1 => DataError::Coordinate { operand, axis, coordinate: a as i64, extent: b },
        2 => DataError::Offset { operand, index: a, offset: b as i64, least: c, greatest: d },
        _ => [Demand::Rank, Demand::Quantile, Demand::Nucleus][operand].error(a),
    }
}
