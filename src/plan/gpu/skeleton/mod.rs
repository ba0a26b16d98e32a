//! The rules of each precompiled kernel. Each has a `classify` for the first stage, and [`Rules`] for the others.

mod box_shape;
pub mod chain;
pub mod crossed;
pub mod inner_reduce;
mod joined;
pub mod listed;
pub mod matrix;
pub mod network;
pub mod outer_reduce;
mod patch;
pub mod radix;
pub mod row;
pub mod runs;
pub mod segments;
mod slab;
mod spliced;
pub mod staged_reduce;
pub mod staged_transform;
pub mod stream;
pub mod stretch;
mod strips;
pub mod tally;
pub mod taps;
pub mod teams;

use super::access::Lanes;
use super::bind::Grid;
use super::call::Call;
use super::kernel::Kernel;
use super::numbers::Writer;

/// What a skeleton does with a call that has been classified for it.
pub trait Rules {
    /// The loops that its packets lie along.
    fn lanes<'a>(&self, call: &'a Call) -> Lanes<'a> {
        runs::along_first(call)
    }

    /// How many times its kernel is launched to prepare for the launch that does the job.
    fn preparations(&self, _: &Call) -> i64 {
        0
    }

    /// The kernel for a key's outline, all but its numbers.
    fn choose(&self, call: &Call) -> Kernel;

    /// Writes its parameters and walks. Whether a number is baked must not depend on any that is not.
    fn bind(&self, kernel: &Kernel, writer: &mut Writer<'_>) -> Grid;
}

/// A skeleton's file in ptx.
pub struct Precompiled {
    pub entry_point: &'static str,
    /// With 32-bit and with 64-bit indices.
    pub texts: [&'static str; 2],
    /// The names of its own parameters.
    pub names: &'static [&'static str],
}

macro_rules! skeletons {
    ($($(#[$doc:meta])* $skeleton:ident: $module:ident;)*) => {
        /// The precompiled kernels.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Skeleton {
            $($(#[$doc])* $skeleton),*
        }

        /// A skeleton, and what its kernel must know of run-time numbers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Scheme {
            $($skeleton($module::$skeleton)),*
        }

        impl Skeleton {
            #[cfg(test)]
            pub(crate) const ALL: &[Skeleton] = &[$(Skeleton::$skeleton),*];

            pub(crate) fn precompiled(self) -> Precompiled {
                match self {
                    $(Skeleton::$skeleton => Precompiled {
                        entry_point: concat!("tilex_", stringify!($module)),
                        texts: [
                            include_str!(concat!("../../../../ptx/", stringify!($module), "_32.ptx")),
                            include_str!(concat!("../../../../ptx/", stringify!($module), "_64.ptx")),
                        ],
                        names: $module::NAMES,
                    }),*
                }
            }
        }

        impl Scheme {
            pub fn rules(&self) -> &dyn Rules {
                match self {
                    $(Scheme::$skeleton(rules) => rules),*
                }
            }
        }

        $(impl From<$module::$skeleton> for Scheme {
            fn from(rules: $module::$skeleton) -> Self {
                Scheme::$skeleton(rules)
            }
        })*
    };
}

skeletons! {
    /// A map in which each thread moves whole packets, or gathers single elements.
    Stream: stream;
    /// A map through shared memory, for operands that run along different axes.
    StagedTransform: staged_transform;
    /// A reduction whose fastest axis is reduced.
    InnerReduce: inner_reduce;
    /// A reduction whose fastest axis is kept.
    OuterReduce: outer_reduce;
    /// Many small slabs, such as short misaligned rows or irregular tiles, through shared memory.
    StagedReduce: staged_reduce;
    /// Scans, selections, and reductions whose results are used again, with each row kept on the chip where it fits.
    Row: row;
    /// A scan of long rows in one pass. Each block takes a tile, and learns from earlier ones what comes before it.
    Chain: chain;
    /// A map that adds many elements into a small table, through copies of it in shared memory.
    Tally: tally;
    /// A call over ragged rows of single elements, which are read as one run whatever the rows' lengths.
    Segments: segments;
    /// Any other call over ragged rows, each of which a team of threads takes.
    Teams: teams;
    /// A sort of short lines in shared memory, or a selection of the first few keys of long ones.
    Network: network;
    /// One of the launches that sort long lines, a byte of their keys at a time.
    Radix: radix;
    /// Sums of products of a matrix's rows and several vectors, on tensor cores.
    Matrix: matrix;
}

impl Scheme {
    /// Whether the loops of a slab are among a kernel's arguments.
    pub fn tells_slabs(self) -> bool {
        matches!(self, Scheme::StagedReduce(staged_reduce::StagedReduce::Nested { .. }))
    }
}
