//! Tensor layouts as types, and reductions and transforms specialised to them.
#![cfg_attr(not(any(feature = "std", test)), no_std)]

pub mod algebra;
mod element;
mod error;
mod expr;
pub mod fragment;
mod layout;
pub mod math;
pub mod op;
pub mod picture;

#[cfg(feature = "std")]
pub mod conformance;
#[cfg(feature = "std")]
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "std")]
mod device;
#[cfg(feature = "std")]
mod explain;
#[cfg(any(feature = "cudarc-019", feature = "ndarray-017"))]
pub mod interop;
#[cfg(feature = "std")]
mod memory;
#[cfg(feature = "std")]
mod plan;
#[cfg(feature = "std")]
mod ptx;
#[cfg(feature = "std")]
mod view;

#[cfg(feature = "cuda")]
pub use self::cuda::{Cuda, CudaBuffer};
#[cfg(feature = "std")]
pub use self::explain::{DryRun, Explanation, Skeleton, explain, explain_for};
pub use generic_array;
pub use half::{bf16, f16};
pub use num_complex::Complex;
pub use typenum::{self, consts};

#[cfg(feature = "std")]
pub use self::{
    cpu::public::*,
    device::public::*,
    memory::{Buffer, BufferMut},
    view::public::*,
};
pub use self::{element::public::*, error::*, expr::public::*, layout::public::*};

/// Used by this crate's macros and tests. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::{expr::hidden::*, layout::hidden::*};
}
