use core::fmt;

use super::build::refuse_build;
use crate::expr::constant::Message;
use crate::expr::node::{MAX_DEPTH, MAX_SIZE};
use crate::layout::description::MAX_RANK;

/// Declares each variant beside its message, in which every `{}` takes the next field.
///
/// The messages are built by a `const fn`, so a build error and a run-time error read the same.
macro_rules! layout_errors {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* } $text:literal $(+ $limit:expr)*;)*) => {
        /// Why an expression, a layout or a view was refused.
        ///
        /// Where everything is static, the same message is a build error.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum LayoutError {
            $(
                $(#[$doc])*
                #[non_exhaustive]
                $name { $(#[doc = "As in the message."] $field: $type),* },
            )*
        }

        impl LayoutError {
            const fn message(self) -> Message {
                match self {
                    $(Self::$name { $($field),* } => {
                        Message::new($text, &[$($field as i128,)* $($limit as i128),*])
                    })*
                }
            }

            /// Stops the build with the message. Only a constant may call it, and it is generic for that reason.
            pub(crate) const fn refuse<T>(self) -> T {
                match self {
                    $(Self::$name { $($field),* } => refuse_build!($text $(, $field)* $(; $limit)*),)*
                }
            }
        }
    };
}

layout_errors! {
    /// An expression divides by zero.
    DivisionByZero { k: u64, dividend: u64 }
        "division by zero at k = {}: {} / 0; a divisor must be 1 or more at every k";
    /// An expression takes a remainder by zero.
    ModuloByZero { k: u64, dividend: u64 }
        "modulo by zero at k = {}: {} % 0; a divisor must be 1 or more at every k";
    /// An expression subtracts a larger value from a smaller.
    NegativeResult { k: u64, left: u64, right: u64 }
        "negative result at k = {}: {} - {}; values are unsigned, so add before subtracting";
    /// A step of an expression does not fit in 64 bits.
    Overflow { k: u64, left: u64, right: u64 }
        "overflow at k = {}: the result of an operation on {} and {} must fit in 64 bits";
    /// The value of an expression is too large to be an offset.
    ValueTooLarge { k: u64, value: u64, limit: usize }
        "overflow at k = {}: the value is {}, and must be at most {}";
    /// An expression is nested too deeply.
    ExpressionTooDeep {}
        "the expression is too deep: with substitutions written out, it may nest at most {} levels"
        + MAX_DEPTH;
    /// An expression has too many terms.
    ExpressionTooLarge {}
        "the expression is too large: with substitutions written out, it may have at most {} terms"
        + MAX_SIZE;
    /// A tile has no structure to prove it by, and too many elements to try each.
    TileTooLarge { len: usize, limit: usize }
        "the tile is irregular and has {} elements, but at most {} can be checked one by one; \
         make it smaller and `repeat` it";
    /// A layout has too many axes.
    RankTooHigh { rank: usize } "the layout has rank {}, and may have at most {}" + MAX_RANK;
    /// A shape and its strides differ in length.
    StrideCount { extents: usize, strides: usize }
        "the layout has {} extents and {} strides; give one stride for each extent";
    /// The number of elements does not fit in an `isize`.
    SizeOverflow { axis: usize, extent: usize }
        "the size overflows at axis {}, of extent {}: the extents may multiply to at most {}"
        + isize::MAX;
    /// A stride or an offset does not fit in an `isize`.
    StrideOverflow { axis: usize, extent: usize, stride: i128 }
        "the offsets overflow at axis {}, of extent {} and stride {}: \
         a stride, and the distance between two elements, may be at most {}" + isize::MAX;
    /// The first element's offset does not fit in an `isize`.
    OffsetOverflow { offset: i128 } "the offset {} overflows: it may be at most {}" + isize::MAX;
    /// A view reaches outside its buffer.
    OutOfBounds { first: i128, last: i128, len: usize }
        "the view is out of bounds: it reaches offsets {} to {}, \
         but the buffer has {} elements; every offset must be 0 or more and below that";
    /// A destination's strides do not keep its elements apart.
    MayOverlap { axis: usize, stride: isize, span: usize }
        "the destination may overlap itself: axis {} has stride {}, \
         and needs a magnitude of at least {}, the span of the smaller strides";
    /// A destination's tile puts two elements in one place.
    TileOverlaps { first: usize, second: usize, offset: usize }
        "the destination overlaps itself: its tile maps both k = {} and k = {} to offset {}; \
         such a tile can only be read";
    /// A destination of a 4-bit type owns only one half of a byte.
    HalfByte { offset: isize, byte: isize }
        "the destination owns half a byte: it has element {}, but not the other half of byte {}; \
         a store writes a whole byte, so each run of 4-bit elements needs an even start and length";
    /// A destination of a 4-bit type has a tile that is too large to search for half-owned bytes.
    HalvesUnproved { len: usize, limit: usize }
        "the destination may own half a byte: {} elements of its tile would have to be checked one by one, \
         and at most {} can be; make the tile smaller and `repeat` it";
    /// An axis is named that the layout lacks.
    NoSuchAxis { axis: usize, rank: usize }
        "there is no axis {}: the layout has rank {}, and an axis must be below that";
    /// A permutation has the wrong length.
    PermutationLength { len: usize, rank: usize }
        "the permutation lists {} axes, and the layout has {}; list each axis once";
    /// A permutation lists an axis twice.
    RepeatedAxis { axis: usize } "axis {} is repeated; list each axis once";
    /// A slice or a window steps by zero.
    ZeroStep { axis: usize } "the step along axis {} is 0, and must be 1 or more";
    /// A slice reaches past its axis.
    SliceOutOfRange { len: usize, start: usize, step: usize, axis: usize, extent: usize }
        "a slice of {} elements from {} in steps of {} passes the end of axis {}, of extent {}";
    /// A window is empty, or longer than its axis.
    WindowSize { size: usize, axis: usize, extent: usize }
        "a window of {} elements does not fit axis {}; its size must be from 1 to the extent, {}";
    /// A broadcast would drop axes.
    BroadcastRank { rank: usize, target: usize }
        "cannot broadcast rank {} to rank {}; the new shape needs at least as many axes";
    /// A broadcast would change an extent other than 1.
    BroadcastExtent { axis: usize, extent: usize, target: usize }
        "cannot broadcast axis {} from extent {} to {}; only an extent of 1 can change";
    /// The parts of a split do not multiply to the extent.
    SplitMismatch { axis: usize, product: usize, extent: usize }
        "cannot split axis {} into parts that multiply to {}; they must multiply to its extent, {}";
    /// The axes to merge are given in the wrong order.
    MergeOrder { first: usize, last: usize }
        "cannot merge axes {} to {}; the first must not come after the last";
    /// No single stride steps through the axes to merge.
    NotMergeable { axis: usize, stride: isize, needed: i128 }
        "cannot merge axis {} with the next without a copy: its stride is {}, and would have to be {}";
    /// The axes to merge lie on either side of a tile's edge.
    MergeAcrossTile { axis: usize }
        "cannot merge axis {} with the next without a copy: both must be inside the tile, or both outside";
    /// A function's name is not a C++ identifier.
    FunctionName { position: usize }
        "the function's name is not an identifier, at byte {}; \
         use ASCII letters, digits and `_`, and do not start with a digit";
    /// An axis is not a whole number of groups.
    ShortGroup { len: usize, size: usize, rest: usize }
        "cannot cut {} elements into groups of {}: the last would have only {}; \
         pad the axis, or slice those off for a call of their own";
    /// A group has no elements.
    EmptyGroup {} "the size of a group is 0, and must be 1 or more";
}

impl LayoutError {
    /// Stops with the message: a build error in a constant, else a panic.
    #[cold]
    #[track_caller]
    pub(crate) const fn panic(self) -> ! {
        self.message().panic()
    }
}

impl fmt::Display for LayoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message().as_str())
    }
}

impl core::error::Error for LayoutError {}
