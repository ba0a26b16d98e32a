//! The one error type.

pub(crate) mod algebra;
pub(crate) mod build;
mod call;
pub(crate) mod culprit;
mod data;
mod layout;

use core::fmt;
#[cfg(feature = "std")]
use std::string::String;

pub use self::{algebra::AlgebraError, call::CallError, data::DataError, layout::LayoutError};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Why something was refused, or failed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// A layout is malformed, or does not fit its buffer.
    Layout(LayoutError),
    /// The arguments of a call do not agree with each other.
    Call(CallError),
    /// The device found a number that cannot be used.
    Data(DataError),
    /// The layout algebra has no lawful answer.
    Algebra(AlgebraError),
    /// An allocation is too large for the device.
    #[non_exhaustive]
    OutOfMemory {
        /// The number of elements asked for.
        len: usize,
        /// The size of each, in bytes.
        element_size: usize,
    },
    /// A call has more work than one launch on a GPU can hold.
    #[non_exhaustive]
    TooLarge {
        /// The elements of the call's whole shape.
        elements: u64,
        /// The blocks of threads that they would take.
        blocks: u64,
    },
    /// There is no driver or no GPU, or one of them is too old.
    #[cfg(feature = "std")]
    #[non_exhaustive]
    NoGpu {
        /// What is missing, and what would serve.
        reason: String,
        /// The driver's `CUresult`, if a call to it failed.
        code: Option<u32>,
    },
    /// The memory belongs to another GPU, or another context.
    #[non_exhaustive]
    ForeignMemory {
        /// The ordinal of the GPU that holds the memory.
        owner: usize,
        /// The ordinal of the GPU that was called.
        caller: usize,
    },
    /// An address is not a multiple of the element's size.
    #[non_exhaustive]
    Misaligned {
        /// The address.
        address: u64,
        /// The size of an element, in bytes.
        element_size: usize,
    },
    /// The call cannot be recorded in a CUDA graph.
    #[non_exhaustive]
    Capturing {
        /// The method that was called.
        call: &'static str,
    },
    /// The driver would not compile a kernel.
    #[cfg(feature = "std")]
    #[non_exhaustive]
    KernelRefused {
        /// The driver's name for the error.
        cause: String,
        /// The log of the driver's compiler.
        log: String,
        /// The driver's `CUresult`.
        code: u32,
    },
    /// A call to the driver failed.
    #[cfg(feature = "std")]
    #[non_exhaustive]
    Driver {
        /// What was being done.
        action: &'static str,
        /// The driver's name and description of the error.
        cause: String,
        /// The driver's `CUresult`.
        code: u32,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Layout(error) => error.fmt(f),
            Self::Call(error) => error.fmt(f),
            Self::Data(error) => error.fmt(f),
            Self::Algebra(error) => error.fmt(f),
            Self::OutOfMemory { len, element_size } => write!(
                f,
                "out of memory: cannot allocate {len} elements of {element_size} bytes; ask for fewer, or free a buffer"
            ),
            Self::TooLarge { elements, blocks } => write!(
                f,
                "a call over {elements} elements needs {blocks} blocks, and a launch can have 2^31 - 1; make it in parts, over slices of its operands"
            ),
            #[cfg(feature = "std")]
            Self::NoGpu { reason, .. } => write!(f, "no usable GPU: {reason}"),
            Self::ForeignMemory { owner, caller } => write!(
                f,
                "the memory belongs to another device (a context on GPU {owner}); this one, on GPU {caller}, takes only memory of its own context"
            ),
            Self::Misaligned { address, element_size } => write!(
                f,
                "the address {address:#x} is misaligned; elements of {element_size} bytes must start at a multiple of {element_size}"
            ),
            Self::Capturing { call } => write!(
                f,
                "`{call}` cannot run while the stream is captured; call it before or after the capture"
            ),
            #[cfg(feature = "std")]
            Self::KernelRefused { cause, log, .. } => {
                write!(f, "the driver refused a kernel ({cause}): {log}")
            }
            #[cfg(feature = "std")]
            Self::Driver { action, cause, .. } => {
                write!(f, "the driver failed to {action}: {cause}")
            }
        }
    }
}

impl core::error::Error for Error {}

macro_rules! wrap {
    ($($variant:ident($error:ty)),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::$variant(error)
            }
        }
    )*};
}
wrap!(Layout(LayoutError), Call(CallError), Data(DataError), Algebra(AlgebraError));

#[cfg(feature = "std")]
impl Error {
    /// The `CUresult` of a [`Driver`](Self::Driver), [`KernelRefused`](Self::KernelRefused) or
    /// [`NoGpu`](Self::NoGpu) error, as `cuda.h` numbers it.
    ///
    /// ```
    /// fn spoils_the_context(error: &tilex::Error) -> bool {
    ///     const CUDA_ERROR_ILLEGAL_ADDRESS: u32 = 700;
    ///     error.driver_code() == Some(CUDA_ERROR_ILLEGAL_ADDRESS)
    /// }
    /// ```
    pub fn driver_code(&self) -> Option<u32> {
        match *self {
            Self::Driver { code, .. } | Self::KernelRefused { code, .. } => Some(code),
            Self::NoGpu { code, .. } => code,
            Self::Layout(_)
            | Self::Call(_)
            | Self::Data(_)
            | Self::Algebra(_)
            | Self::OutOfMemory { .. }
            | Self::TooLarge { .. }
            | Self::ForeignMemory { .. }
            | Self::Misaligned { .. }
            | Self::Capturing { .. } => None,
        }
    }
}
