use core::fmt;

use crate::expr::constant::Message;
use crate::layout::check::LIMIT;
use crate::layout::description::MAX_RANK;

/// Why the arguments of a call were refused. Nothing has been written.
///
/// Where static layouts and axes decide it, the same message is a build error.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum CallError {
    /// An axis to reduce is not one of the whole shape's, which in a chain is the source's.
    #[non_exhaustive]
    NoSuchAxis {
        /// The axis asked for.
        axis: usize,
        /// The rank of the whole shape.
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
    /// A maximum, a minimum, the position of one or a selection was asked of no elements.
    #[non_exhaustive]
    EmptyReduction {
        /// A reduced axis of extent 0.
        axis: usize,
    },
    /// An output cannot hold every position or count that it may be given.
    #[non_exhaustive]
    PositionOverflow {
        /// The least that it may be given, but at most 1.
        first: i64,
        /// The greatest that it may be given, but at least 0.
        last: u64,
        /// Its type holds every whole number from this one to `max`.
        min: i64,
        /// The last of those numbers.
        max: u64,
        /// The output, in a call that takes a closure.
        operand: Option<usize>,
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
    /// An element type chosen at run time would have complex numbers converted to real ones.
    #[non_exhaustive]
    ComplexToReal {
        /// The name of the complex type.
        from: &'static str,
        /// The name of the real type.
        to: &'static str,
    },
    /// A bound of `Clamp` is NaN, or the two are in the wrong order.
    #[non_exhaustive]
    ClampBounds {
        /// The lower bound.
        min: f64,
        /// The upper bound.
        max: f64,
    },
    /// Two operands have different extents along an axis, and neither is 1.
    #[non_exhaustive]
    NoBroadcast {
        /// The later operand. Operands are numbered from 0, in the order of the call.
        operand: usize,
        /// Its axis.
        axis: usize,
        /// Its extent.
        found: usize,
        /// The earlier operand.
        other: usize,
        /// That one's extent.
        expected: usize,
    },
    /// An output has neither all the axes of the whole shape, nor just those that are not reduced. The destination
    /// of a chain must have the latter.
    #[non_exhaustive]
    OutputRank {
        /// The output, in a call that takes a closure.
        operand: Option<usize>,
        /// Its rank.
        found: usize,
        /// The rank of the whole shape.
        rank: usize,
        /// That rank, less the reduced axes.
        kept_rank: usize,
    },
    /// An output differs from the whole shape along an axis.
    #[non_exhaustive]
    OutputExtent {
        /// The output, in a call that takes a closure.
        operand: Option<usize>,
        /// Its axis.
        axis: usize,
        /// Its extent.
        found: usize,
        /// The axis of the whole shape that it stands for.
        whole_axis: usize,
        /// The extent of that.
        expected: usize,
    },
    /// The operands broadcast to more elements than any layout has.
    #[non_exhaustive]
    TooManyElements {
        /// Their number, or `u128::MAX` if it is more.
        count: u128,
    },
    /// The closure gave an output no value.
    #[non_exhaustive]
    OutputNotSet {
        /// The output.
        operand: usize,
    },
    /// An output has one element for each result, and its value varies along the reduced axes.
    #[non_exhaustive]
    NotReduced {
        /// The output.
        operand: usize,
        /// The number of elements to each result.
        count: u64,
    },
    /// A value that `map_reduce` should return varies from element to element.
    #[non_exhaustive]
    ReturnNotReduced {
        /// The number of elements.
        count: u64,
    },
    /// The closure of `map` has a reduction.
    #[non_exhaustive]
    ReductionInMap {
        /// The name of the reduction.
        reduction: &'static str,
    },
    /// A host number is a `k` below 1, or a `q` or a `p` that is not from 0 to 1.
    #[non_exhaustive]
    BadSelection {
        /// The method that it was given to.
        method: &'static str,
        /// The number.
        number: f64,
    },
    /// A `k`, a `q` or a `p` varies among the elements that it selects from.
    #[non_exhaustive]
    SelectionVaries {
        /// The method that it was given to.
        method: &'static str,
        /// Its name there.
        argument: &'static str,
    },
    /// A formula asks for the position along an axis that the whole shape lacks.
    #[non_exhaustive]
    NoSuchPositionAxis {
        /// The axis asked for.
        axis: usize,
        /// The rank of the whole shape.
        rank: usize,
    },
    /// A formula has too many operations.
    #[non_exhaustive]
    TooManyOperations {
        /// Their number.
        count: usize,
        /// The most that it may have.
        limit: usize,
    },
    /// A formula has too many reductions.
    #[non_exhaustive]
    TooManyReductions {
        /// Their number.
        count: usize,
        /// The most that it may have.
        limit: usize,
    },
    /// A formula's host numbers do not fit among a kernel's arguments.
    #[non_exhaustive]
    TooManyNumbers {
        /// The bytes that they take.
        bytes: usize,
        /// The most that they may take.
        limit: usize,
    },
    /// A formula uses a `Value` or an `Output` that its own closure did not make.
    #[non_exhaustive]
    ForeignValue,
    /// A slice or a buffer does not have one value for each element of a shape.
    #[non_exhaustive]
    LengthMismatch {
        /// The number of elements in the shape.
        expected: usize,
        /// The number of values.
        found: usize,
    },
    /// A table is given another number of coordinates than it has axes.
    #[non_exhaustive]
    CoordinateCount {
        /// The table.
        operand: usize,
        /// The number of coordinates.
        found: usize,
        /// Its rank.
        rank: usize,
    },
    /// A table with no elements is given a border.
    #[non_exhaustive]
    BorderOfEmptyTable {
        /// The table.
        operand: usize,
        /// Its axis of extent 0.
        axis: usize,
    },
    /// A call writes to one table in two ways.
    #[non_exhaustive]
    MixedWrites {
        /// The table.
        operand: usize,
        /// The method of the earlier write.
        first: &'static str,
        /// The method of the later one.
        second: &'static str,
    },
    /// The closure never writes to a `table_mut`.
    #[non_exhaustive]
    TableNotWritten {
        /// The table.
        operand: usize,
    },
    /// An index expression has a constant that the type of its `k` cannot hold.
    #[non_exhaustive]
    ConstantTooLarge {
        /// The constant.
        constant: u64,
        /// The name of the type.
        element: &'static str,
    },
    /// The keys of a sort lack its axis.
    #[non_exhaustive]
    NoSuchSortAxis {
        /// The axis asked for.
        axis: usize,
        /// The rank of the keys.
        rank: usize,
    },
    /// An operand of a sort has a rank that does not suit the keys'.
    #[non_exhaustive]
    SortRank {
        /// The operand.
        operand: usize,
        /// Its rank.
        found: usize,
        /// The rank of the keys.
        rank: usize,
    },
    /// An operand of a sort has an extent that does not suit the keys, or the other destination.
    #[non_exhaustive]
    SortExtent {
        /// The operand.
        operand: usize,
        /// Its axis.
        axis: usize,
        /// Its extent along that.
        found: usize,
        /// The extent that it should have.
        expected: usize,
    },
    /// A sort has ragged operands, and another that must be ragged too.
    #[non_exhaustive]
    SortNotRagged {
        /// That other operand.
        operand: usize,
    },
    /// The axis of a sort is that of ragged rows, and not that of their places.
    #[non_exhaustive]
    RowsSorted,
    /// The offsets of ragged rows do not have rank 1, or are empty.
    #[non_exhaustive]
    OffsetsShape {
        /// Their rank.
        rank: usize,
        /// Their number.
        len: usize,
    },
    /// Two ragged operands have different views as their offsets.
    #[non_exhaustive]
    DifferentOffsets {
        /// The later operand.
        operand: usize,
        /// The earlier one.
        other: usize,
    },
    /// A ragged operand's rows and places do not lie on the two axes that the call's do.
    #[non_exhaustive]
    RaggedAxes {
        /// The operand.
        operand: usize,
        /// The axes of the whole shape that its rows and places lie on.
        found: [usize; 2],
        /// The axis of the first ragged operand's rows, and the next one.
        expected: [usize; 2],
    },
    /// An operand that is not ragged would have to vary along the places of ragged rows.
    #[non_exhaustive]
    NotRagged {
        /// The operand.
        operand: usize,
        /// Its axis that lies along the places.
        axis: usize,
        /// The extent of that.
        found: usize,
    },
    /// An operand has another number of rows than the offsets give.
    #[non_exhaustive]
    RowCount {
        /// The operand.
        operand: usize,
        /// Its axis that lies along the rows.
        axis: usize,
        /// The extent of that.
        found: usize,
        /// The number of ragged rows.
        rows: usize,
    },
    /// Ragged rows are reduced, and the places in them are not.
    #[non_exhaustive]
    RowsReducedAlone {
        /// The axis of the rows.
        axis: usize,
    },
    /// `argmax`, `argmin` or a scan runs over the places of ragged rows, and over an axis before the rows.
    #[non_exhaustive]
    PositionAcrossRows {
        /// That axis.
        axis: usize,
    },
    /// With the offsets of its ragged rows, a call has too many operands.
    #[non_exhaustive]
    TooManyOperands {
        /// The most that it may have.
        limit: usize,
    },
}

/// Each row is an error that a constant can raise, its text, and a number for each `{}` of that.
macro_rules! messages {
    ($($pattern:pat $(if $guard:expr)? => $text:literal $(, $number:expr)*;)*) => {
        impl CallError {
            const fn message(self) -> Message {
                match self {
                    $($pattern $(if $guard)? => Message::new($text, &[$($number as i128),*]),)*
                    _ => panic!("this error comes only from run-time values"),
                }
            }

            /// Stops the build with the message. Only a constant may call it, and it is generic for that reason.
            #[cfg(feature = "std")]
            pub(crate) const fn refuse<T>(self) -> T {
                match self {
                    $($pattern $(if $guard)? => super::build::refuse_build!($text $(, $number)*),)*
                    _ => panic!("this error comes only from run-time values"),
                }
            }
        }
    };
}

messages! {
    Self::OutputRank { operand: None, found, rank, kept_rank } if rank == kept_rank =>
        "the destination has rank {}, and needs rank {}, since it must have the source's shape; to reshape, view its buffer in that shape",
        found, rank;
    Self::OutputRank { operand: None, found, kept_rank, .. } =>
        "the destination has rank {}, and needs rank {}: one axis for each of the source's that is not reduced",
        found, kept_rank;
    Self::OutputRank { operand: Some(operand), found, rank, kept_rank } if rank == kept_rank =>
        "operand {} is an output of rank {}, and needs rank {}, that of the whole shape",
        operand, found, rank;
    Self::OutputRank { operand: Some(operand), found, rank, kept_rank } =>
        "operand {} is an output of rank {}, and needs rank {}, that of the whole shape, or {}, without the reduced axes",
        operand, found, rank, kept_rank;
    Self::OutputExtent { operand: None, axis, found, whole_axis, expected } =>
        "the shapes differ: the destination's axis {} has extent {}, and needs {}, the extent of the source's axis {}",
        axis, found, expected, whole_axis;
    Self::OutputExtent { operand: Some(operand), axis, found, expected, .. } =>
        "operand {} is an output whose axis {} has extent {}, and needs {}: an output has the whole shape, or one element for each result",
        operand, axis, found, expected;
    Self::NoBroadcast { operand, axis, found, other, expected } =>
        "the shapes do not broadcast: axis {} of operand {} has extent {}, where operand {} has {}; inputs line up from the last axis, and extents must be equal or 1",
        axis, operand, found, other, expected;
    Self::TooManyElements { count } =>
        "the operands broadcast to {} elements or more, and a call takes at most {}",
        if count > i128::MAX as u128 { i128::MAX } else { count as i128 }, LIMIT;
    Self::NoSuchAxis { axis, rank } =>
        "there is no axis {} to reduce: the source has rank {}, and an axis must be below that",
        axis, rank;
    Self::RepeatedAxis { axis } =>
        "axis {} is repeated; list each axis to reduce once",
        axis;
    Self::TooManyAxes { count } =>
        "{} axes are listed, and a layout has at most {}; list each axis to reduce once",
        count, MAX_RANK;
    Self::EmptyReduction { axis } =>
        "the reduction is empty: axis {} has extent 0, and only a sum, a product or a mean of nothing has a value",
        axis;
    Self::PositionOverflow { last, max, operand: Some(operand), .. } if last > max =>
        "the type of operand {} is too narrow: its positions or counts reach {}, and it holds every whole number only up to {}; use a wider type, or convert the value with `to` to accept the loss",
        operand, last, max;
    Self::PositionOverflow { first, min, operand: Some(operand), .. } =>
        "the type of operand {} is too narrow: its positions or counts go down to {}, and it holds every whole number only down to {}; use another type, or convert the value with `to` to accept the loss",
        operand, first, min;
    Self::PositionOverflow { last, max, operand: None, .. } =>
        "the destination's type is too narrow: positions reach {}, and it holds at most {}; use a wider integer",
        last, max;
    Self::TooManyOperands { limit } =>
        "a call has at most {} operands, and the offsets of its ragged rows are one of them; split the call",
        limit;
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
            Self::ComplexToReal { from, to } => write!(
                f,
                "{from} does not convert to {to}; name a complex type for complex elements, and a real type for real ones"
            ),
            Self::ClampBounds { min, max } => write!(
                f,
                "cannot clamp between min {min:?} and max {max:?}; neither may be NaN, and min must not exceed max"
            ),
            Self::OutputNotSet { operand } => write!(
                f,
                "operand {operand} is an output that is never set; call `set` on it, or pass it as an input"
            ),
            Self::NotReduced { operand, count } => write!(
                f,
                "operand {operand} has one element for each result, and is set to a value that has {count}; reduce the value, or give the output the whole shape"
            ),
            Self::ReturnNotReduced { count } => write!(
                f,
                "`map_reduce` returns single values, and the closure returns one that has {count} elements; reduce it, as with `sum` or `max`"
            ),
            Self::ReductionInMap { reduction } => write!(
                f,
                "`{reduction}` is a reduction, and `map` has no axes to reduce; use `map_axes` or `map_reduce`"
            ),
            Self::BadSelection { method, number } => {
                super::data::BadSelection(method, *number).fmt(f)
            }
            Self::SelectionVaries { method, argument } => write!(
                f,
                "the `{argument}` of `{method}` varies along a reduced axis; give it extent 1 there, so that each result has one"
            ),
            Self::NoSuchPositionAxis { axis, rank } => write!(
                f,
                "there is no axis {axis} for `position`: the whole shape has rank {rank}, and an axis must be below that"
            ),
            Self::TooManyOperations { count, limit } => write!(
                f,
                "the formula has {count} operations, and may have at most {limit}; split it into several calls"
            ),
            Self::TooManyReductions { count, limit } => write!(
                f,
                "the formula has {count} reductions, and may have at most {limit}; use a result again, or split it into several calls"
            ),
            Self::TooManyNumbers { bytes, limit } => write!(
                f,
                "the formula's host numbers take {bytes} bytes, and may take at most {limit}; make a repeated one once with `Value::from`, or pass them in a tensor"
            ),
            Self::ForeignValue => f.write_str(
                "the formula uses a `Value` or an `Output` from another call, or from outside any; make each inside this call's closure, on its thread",
            ),
            Self::LengthMismatch { expected, found } => write!(
                f,
                "there are {found} values for a shape of {expected} elements; give one for each element"
            ),
            Self::CoordinateCount { operand, found, rank } => write!(
                f,
                "operand {operand} is a table of rank {rank}, and is given {found} coordinates; give one for each axis, in a tuple or an array"
            ),
            Self::BorderOfEmptyTable { operand, axis } => write!(
                f,
                "operand {operand} is a table whose axis {axis} has extent 0, so it has no border; skip its reads with `when` instead"
            ),
            Self::MixedWrites { operand, first, second } => write!(
                f,
                "operand {operand} is a table that is written by `{first}` and by `{second}`; a call has one kind of write for each table, so split it in two"
            ),
            Self::TableNotWritten { operand } => write!(
                f,
                "operand {operand} is a `table_mut` that is never written; write to it, as with `put`, or pass it as a `table`"
            ),
            Self::ConstantTooLarge { constant, element } => write!(
                f,
                "the expression of `eval` has the constant {constant}, which {element} cannot hold; convert the value to a wider type first"
            ),
            Self::NoSuchSortAxis { axis, rank } => write!(
                f,
                "there is no axis {axis} to sort along: the keys have rank {rank}, and an axis must be below that"
            ),
            Self::SortRank { operand, found, rank } => write!(
                f,
                "operand {operand} of the sort has rank {found}, and the keys have rank {rank}; only values that are not ragged may have another, which must be lower"
            ),
            Self::SortExtent { operand, axis, found, expected } => write!(
                f,
                "axis {axis} of operand {operand} has extent {found}, and needs {expected}; a sort's values broadcast to the shape of its keys, and its destinations have that shape, or are equally short along the sorted axis"
            ),
            Self::SortNotRagged { operand } => write!(
                f,
                "operand {operand} must be ragged, as another of the sort is; only values that are the same for every row and place need not be, and destinations for the first keys of each row"
            ),
            Self::RowsSorted => f.write_str(
                "axis 0 has ragged rows, which differ in length and so cannot be sorted across; to sort each row, give axis 1, their places",
            ),
            Self::OffsetsShape { rank, len } => write!(
                f,
                "the offsets have rank {rank} and {len} elements; they need rank 1, and one element more than there are rows"
            ),
            Self::DifferentOffsets { operand, other } => write!(
                f,
                "operands {other} and {operand} are ragged with different offsets; give all the ragged operands of a call the same view of one buffer"
            ),
            Self::RaggedAxes { operand, found, expected } => write!(
                f,
                "the rows and places of operand {operand} lie on axes {found:?} of the whole shape, and must lie on {expected:?}; operands line up from the last axis, so add axes of extent 1 to the shorter"
            ),
            Self::NotRagged { operand, axis, found } => write!(
                f,
                "operand {operand} is not ragged, and its axis {axis}, of extent {found}, lies along the places of ragged rows; make it `ragged` too, or give it one element for each row, which an output has only if the places are reduced"
            ),
            Self::RowCount { operand, axis, found, rows } => write!(
                f,
                "axis {axis} of operand {operand} has extent {found}, and lies along {rows} ragged rows; there must be one offset more than there are rows"
            ),
            Self::RowsReducedAlone { axis } => write!(
                f,
                "axis {axis} has ragged rows, which differ in length and so cannot be reduced alone; reduce the next axis, their places, too"
            ),
            Self::PositionAcrossRows { axis } => write!(
                f,
                "`argmax`, `argmin` and scans cannot run over the places of ragged rows and over axis {axis}, which is before the rows; reduce that axis in another call"
            ),
            Self::OutputRank { .. }
            | Self::TooManyOperands { .. }
            | Self::OutputExtent { .. }
            | Self::NoBroadcast { .. }
            | Self::TooManyElements { .. }
            | Self::NoSuchAxis { .. }
            | Self::RepeatedAxis { .. }
            | Self::TooManyAxes { .. }
            | Self::EmptyReduction { .. }
            | Self::PositionOverflow { .. } => f.write_str(self.message().as_str()),
        }
    }
}

impl core::error::Error for CallError {}
