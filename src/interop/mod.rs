//! Types of other crates. Each module is behind the feature of its name, which carries that crate's version.

#[cfg(feature = "cudarc-019")]
pub mod cudarc_019;
#[cfg(feature = "ndarray-017")]
pub mod ndarray_017;
