//! Addresses from data: tables, ragged rows, indices and random numbers.
//!
//! A property test draws a [`case::Case`], and builds its formula from [`term::Term`]s, each of which also has the
//! values that a plain loop gives. To repeat a case, run its test with `TILEX_CASES=1` and the seed that was printed.

mod access;
pub mod case;
pub mod domain;
pub mod memory;
mod offsets;
pub mod term;

mod bundles;
mod element_types;
mod empty;
mod expressions;
mod launches;
mod narrow;
mod pieces;
mod plans;
pub mod properties;
mod ragged_floats;
mod ragged_rules;
mod random;
mod refusals;
mod runs;
mod sum_rules;
mod sums;
mod table_rules;

use tilex::{DataError, Device, Error, Result};

/// The bad data that a call found. It must be reported once, by the call or by the next wait.
pub fn bad_data<D: Device>(device: &D, call: Result<()>) -> Result<Option<DataError>> {
    let found = match call.and_then(|()| device.synchronize()) {
        Ok(()) => None,
        Err(Error::Data(found)) => Some(found),
        Err(other) => return Err(other),
    };
    device.synchronize().map(|()| found)
}

/// After bad offsets a launch may read a workspace that none has written, and must bear any bits there.
pub fn dirty_new_memory() {
    #[cfg(all(feature = "cuda", target_os = "linux"))]
    if let Some(driver) = crate::process::mock() {
        driver.dirties_memory.store(1, std::sync::atomic::Ordering::SeqCst);
    }
}
