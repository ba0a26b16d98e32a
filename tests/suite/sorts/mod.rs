//! Sorts and top-k. A [`case::Case`] is one call, which is compared with the standard library's stable sort.
//!
//! To repeat a case of a property test, run that with `TILEX_CASES=1` and the seed that was printed.

mod case;
mod keys;

mod halves;
mod lengths;
mod properties;
mod ragged;
mod refusals;
mod rules;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod wide;

/// Whether the build is not optimised or the GPU is emulated, so that there is time for few elements.
fn is_slow() -> bool {
    cfg!(debug_assertions) || std::env::var_os("TILEX_MOCK_DRIVER").is_some()
}
