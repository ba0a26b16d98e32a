//! Types of cudarc and ndarray. Each module is behind the feature of its name, which carries the version.

#[cfg(feature = "cudarc-019")]
pub mod cudarc_019;
#[cfg(feature = "ndarray-017")]
pub mod ndarray_017;
