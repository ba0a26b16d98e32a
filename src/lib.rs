//! Your own arithmetic and reductions over any tensor layout, fused into one pass at the speed of GPU memory.
//!
//! A layout is a type: the compiler checks it, and a precompiled kernel is specialised to it. That needs
//! an NVIDIA driver and no CUDA toolkit. With no GPU, the same code runs on the CPU.
//!
//! ```
//! use tilex::{Const, Cpu, Device, Tile, expr};
//!
//! // 32 × 32 elements, with one of padding after each row. `k[0]` and `k[1]` are an element's coordinates.
//! type Padded = Tile<(Const<32>, Const<32>), expr!(k[0] * 33 + k[1])>;
//!
//! let dev = Cpu::new(); // or `Cuda::new(0)?`
//! let x = dev.tensor(&[3.0_f32; 8 * 1056], Padded::new().repeat(8, Const::<1056>))?;
//! let y = dev.tensor(&[1.0_f32; 32], (32,))?;
//! assert_eq!(dev.map_reduce((&x, &y), |(x, y)| (x - y).abs().sum())?, 16384.0);
//! # Ok::<(), tilex::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Write an index expression | [`expr!`], [`Expr`], [`eval`], [`Eval`] |
//! | Say where elements lie | [`RowMajor`], [`ColMajor`], [`Strided`], [`Tile`], [`AnyLayout`], [`layouts`] |
//! | Rearrange axes with no copy | [`Layout`] |
//! | Join a layout to memory | [`Tensor`], [`View`], [`ViewMut`], [`Converted`] |
//! | Fuse arithmetic and reductions over several operands | [`Value`], [`Device::map`], [`Device::map_axes`], [`Device::map_reduce`] |
//! | Gather, scatter, reduce ragged rows, draw random numbers | [`Table`], [`TableMut`], [`View::ragged`], [`indices`], [`random`] |
//! | Scan, filter, or select by rank | [`Value::cumsum`], [`Value::count_before`], [`Value::kth_largest`], [`Value::quantile`] |
//! | Sort, or take the top k | [`Device::sort`], [`Device::argsort`], [`Device::sort_by_key`] |
//! | Reduce and transform | [`Device`], [`op`], [`Cuda`], [`Cpu`] |
//! | Replay calls as one CUDA graph | [`Device::record`], [`Recording`] |
//! | Quantise to 8 and 4 bits | [`quant`], [`Storable`] |
//! | See what a call would do | [`explain`], [`picture`] |
//! | Write kernels of your own | [`algebra`], [`math`], [`fragment`], [`conformance`] |
//! | Use cudarc or ndarray | [`interop`] |
//!
//! The manual is in the package's `docs` folder.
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
mod codegen;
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
#[cfg(feature = "std")]
mod few;
#[cfg(feature = "std")]
mod formula;
#[cfg(any(feature = "cudarc-019", feature = "ndarray-017"))]
pub mod interop;
#[cfg(feature = "std")]
mod lean;
#[cfg(feature = "std")]
mod memory;
#[cfg(feature = "std")]
mod plan;
#[cfg(feature = "std")]
mod print;
#[cfg(feature = "std")]
pub mod quant;
#[cfg(feature = "std")]
pub mod random;
#[cfg(feature = "std")]
mod tensor;
#[cfg(feature = "std")]
mod value;
#[cfg(feature = "std")]
mod view;

#[cfg(feature = "cuda")]
pub use self::cuda::{Cuda, CudaBuffer};
pub use self::error::{AlgebraError, CallError, DataError, Error, LayoutError, Result};
#[cfg(feature = "std")]
pub use self::explain::{DryRun, Explanation, Skeleton, explain, explain_for};
#[doc(no_inline)]
pub use {
    generic_array,
    half::{bf16, f16},
    num_complex::Complex,
    typenum::{self, consts},
};

#[cfg(feature = "std")]
pub use self::{
    cpu::public::*,
    device::public::*,
    memory::{Buffer, BufferMut},
    tensor::public::*,
    value::public::*,
    view::public::*,
};
pub use self::{element::public::*, expr::public::*, layout::public::*};

/// Used by this crate's macros and tests. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::{expr::hidden::*, layout::hidden::*};
}

/// Makes a test of each piece of code in the manual.
#[cfg(all(doctest, feature = "cudarc-019"))]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/algebra.md")]
    struct Algebra;
    #[doc = include_str!("../docs/expressions.md")]
    struct Expressions;
    #[doc = include_str!("../docs/formulas.md")]
    struct Formulas;
    #[doc = include_str!("../docs/indexed.md")]
    struct Indexed;
    #[cfg(feature = "ndarray-017")]
    #[doc = include_str!("../docs/interoperation.md")]
    struct Interoperation;
    #[doc = include_str!("../docs/layouts.md")]
    struct Layouts;
    #[doc = include_str!("../docs/numpy.md")]
    struct Numpy;
    #[doc = include_str!("../docs/operations.md")]
    struct Operations;
    #[doc = include_str!("../docs/order.md")]
    struct Order;
    #[doc = include_str!("../docs/quantisation.md")]
    struct Quantisation;
}
