//! Why the layout algebra refused, in words that a constant can print too.

use core::fmt;

use super::culprit::{Culprit, Operand};
use crate::expr::constant::Message;

/// The most modes that a [`Layout`](crate::algebra::Layout) has, with nesting removed.
pub const MAX_MODES: usize = 32;

/// The deepest that the tuples of a [`Layout`](crate::algebra::Layout) nest.
pub const MAX_DEPTH: usize = 16;

/// Why the [layout algebra](crate::algebra) refused a text or an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AlgebraError {
    /// The text is not a layout.
    #[non_exhaustive]
    Syntax {
        /// The character at which it goes wrong, counted from 1.
        column: usize,
        /// What would be accepted there.
        expected: &'static str,
    },
    /// A number in the text does not fit a `usize`.
    #[non_exhaustive]
    NumberTooLarge {
        /// The character at which the number starts, counted from 1.
        column: usize,
    },
    /// The shape and the strides differ in length or in nesting.
    #[non_exhaustive]
    Incongruent {
        /// The first mode at which they differ, with nesting removed.
        mode: usize,
        /// The number of extents.
        extents: usize,
        /// The number of strides.
        strides: usize,
    },
    /// A tuple, or a list of tilers, is empty.
    Empty,
    /// The layout would have more than [`MAX_MODES`] modes.
    TooManyModes,
    /// The layout would nest deeper than [`MAX_DEPTH`].
    TooDeep,
    /// An extent is 0.
    #[non_exhaustive]
    ZeroExtent {
        /// The mode that has it.
        mode: Culprit,
    },
    /// A size or a cosize would not fit a `usize`.
    #[non_exhaustive]
    Overflow {
        /// The mode that takes it past the limit.
        mode: Culprit,
    },
    /// A mode was asked for, or given a tiler, that the layout does not have.
    #[non_exhaustive]
    NoSuchMode {
        /// The mode that was asked for.
        mode: usize,
        /// The number of top-level modes that the layout has.
        rank: usize,
    },
    /// No layout gives the offsets that one mode of a composition needs.
    #[non_exhaustive]
    Irregular {
        /// The mode.
        mode: Culprit,
        /// The length of the first regular run of offsets that does not divide its extent.
        run: usize,
        /// Its first offsets; those past its extent are 0.
        offsets: [usize; 8],
    },
    /// The steps of a composition do not add up to the offset that the law needs.
    #[non_exhaustive]
    Carry {
        /// The last mode that takes part in the index.
        mode: Culprit,
        /// An index at which the law would break.
        index: usize,
        /// The offset that the law needs there.
        needed: usize,
        /// The offset that the steps add up to.
        sum: usize,
    },
    /// A composition has carries that cancel, too many to check them all.
    #[non_exhaustive]
    Unproved {
        /// The mode that was being checked.
        mode: Culprit,
        /// The number of indices that were tried.
        tried: usize,
    },
    /// A mode starts inside, or out of step with, the span of the modes with smaller strides.
    #[non_exhaustive]
    NoComplement {
        /// The mode.
        mode: Culprit,
        /// The extent times the stride of the mode with the next smaller stride.
        span: usize,
    },
    /// Two indices have one offset, so there is no left inverse.
    #[non_exhaustive]
    NotInjective {
        /// The last mode in which the two indices differ.
        mode: Culprit,
        /// The two indices.
        indices: [usize; 2],
        /// The offset that they share.
        offset: usize,
    },
    /// The strides do not divide one another, and a search found no left inverse.
    #[non_exhaustive]
    NoLeftInverse {
        /// The mode whose stride is no multiple of the next smaller one.
        mode: Culprit,
        /// The next smaller stride.
        smaller: usize,
        /// Whether the search tried everything, so that there is none.
        proved: bool,
    },
}

impl AlgebraError {
    /// The mode that is blamed, if there is one.
    pub(crate) const fn culprit_mut(&mut self) -> Option<&mut Culprit> {
        match self {
            Self::ZeroExtent { mode }
            | Self::Overflow { mode }
            | Self::Irregular { mode, .. }
            | Self::Carry { mode, .. }
            | Self::Unproved { mode, .. }
            | Self::NoComplement { mode, .. }
            | Self::NotInjective { mode, .. }
            | Self::NoLeftInverse { mode, .. } => Some(mode),
            _ => None,
        }
    }

    pub(crate) const fn message(&self) -> Sentence {
        let text = Sentence::new();
        match *self {
            Self::Syntax { column, expected } => {
                text.fill("malformed layout: at column {}, expected ", &[column]).text(expected)
            }
            Self::NumberTooLarge { column } => text.fill(
                "the number at column {} is too large; the largest is {}",
                &[column, usize::MAX],
            ),
            Self::Incongruent { mode, extents, strides } => text.fill(
                "the shape and the strides differ at mode {} (extents: {}, strides: {}); \
                 they must nest alike, as in (4,(2,3)):(1,(4,8))",
                &[mode, extents, strides],
            ),
            Self::Empty => text.text("a tuple has no modes; it needs 1 or more"),
            Self::TooManyModes => text.fill(
                "too many modes: a layout has at most {}, with nesting removed",
                &[MAX_MODES],
            ),
            Self::TooDeep => text.fill("too deep: tuples nest at most {} deep", &[MAX_DEPTH]),
            Self::ZeroExtent { mode } => {
                blame(text, mode).text(" has no elements; an extent is 1 or more")
            }
            Self::Overflow { mode } => blame(text.text("too large: "), mode)
                .fill(" takes a size or a cosize past {}", &[usize::MAX]),
            Self::NoSuchMode { mode, rank } => text.fill(
                "there is no mode {} in a layout of rank {}; modes count from 0",
                &[mode, rank],
            ),
            Self::Irregular { mode, run, offsets } => {
                let mut text = blame(text.text("cannot compose: "), mode).text(" needs offsets 0");
                let mut i = 1;
                while i < offsets.len() && i < mode.extent {
                    text = text.fill(",{}", &[offsets[i]]);
                    i += 1;
                }
                text.text(if i < mode.extent { ",..." } else { "" }).fill(
                    ", which no layout gives: their pattern breaks after {}, which must divide {}",
                    &[run, mode.extent],
                )
            }
            Self::Carry { mode, index, needed, sum } => blame(text.text("cannot compose: "), mode)
                .fill(
                    " carries from one mode of the outer layout into the next, so index {} needs \
                     offset {} where any layout of this shape gives {}",
                    &[index, needed, sum],
                ),
            Self::Unproved { mode, tried } => blame(text.text("cannot compose: "), mode).fill(
                " carries from one mode of the outer layout into the next; the carries cancel at \
                 the {} indices tried, but there are too many to prove; compose smaller layouts",
                &[tried],
            ),
            Self::NoComplement { mode, span } => blame(text.text("no complement: "), mode).fill(
                if mode.stride < span {
                    " starts inside the span of the smaller strides, {}; its stride must be a \
                     multiple of that"
                } else {
                    " leaves gaps that no layout fills; its stride must be a multiple of {}, the \
                     span of the smaller strides"
                },
                &[span],
            ),
            Self::NotInjective { mode, indices, offset } => {
                blame(text.text("no left inverse: through "), mode).fill(
                    ", indices {} and {} both have offset {}; each needs an offset of its own",
                    &[indices[0], indices[1], offset],
                )
            }
            Self::NoLeftInverse { mode, smaller, proved } => {
                let verdict = if proved {
                    "no left inverse"
                } else {
                    "too large to search for a left inverse"
                };
                blame(text.text(verdict).text(": the stride of "), mode)
                    .fill(" should be a multiple of the next smaller stride, {}", &[smaller])
            }
        }
    }
}

const fn blame(text: Sentence, mode: Culprit) -> Sentence {
    let text = text.fill("mode {} ({}:{})", &[mode.position, mode.extent, mode.stride]);
    let text = text.text(match mode.operand {
        Operand::Only => "",
        Operand::First => " of the first layout",
        Operand::Second => " of the second layout",
        Operand::Complement => " of the tiler's complement",
        Operand::Result => " of the result",
    });
    match mode.tiling {
        Some(tiled) => text.fill(" (tiling mode {})", &[tiled as usize]),
        None => text,
    }
}

impl fmt::Display for AlgebraError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message().as_str())
    }
}

impl core::error::Error for AlgebraError {}

/// Messages, joined end to end. The longest, with every number at 20 digits, has under 400 bytes.
pub(crate) struct Sentence {
    bytes: [u8; 512],
    len: usize,
}

impl Sentence {
    const fn new() -> Self {
        Self { bytes: [0; 512], len: 0 }
    }

    const fn text(mut self, text: &str) -> Self {
        let free = self.bytes.split_at_mut(self.len).1;
        free.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
        self.len += text.len();
        self
    }

    /// Adds the template, with the next of up to three numbers in place of each `{}`.
    const fn fill(self, template: &str, numbers: &[usize]) -> Self {
        let (mut wide, mut i) = ([0; 3], 0);
        while i < numbers.len() {
            wide[i] = numbers[i] as i128;
            i += 1;
        }
        self.text(Message::new(template, &wide).as_str())
    }

    pub(crate) const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    }
}
