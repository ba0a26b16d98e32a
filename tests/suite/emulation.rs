//! Opens the emulated GPU, with its settings.

use std::sync::atomic::Ordering::SeqCst;

use tilex::{Cuda, Result};

use crate::properties::setting;
use crate::state::State;

/// With so few, a small job is planned as one that fills a GPU is.
pub const MULTIPROCESSORS: u32 = 4;

pub fn open(driver: &State, constructor: fn(usize) -> Result<Cuda>) -> Result<Cuda> {
    let multiprocessors = setting("TILEX_MULTIPROCESSORS", MULTIPROCESSORS.into());
    driver.multiprocessors.store(multiprocessors as u32, SeqCst);
    driver.seed.store(setting("TILEX_SEED", 0), SeqCst);
    let gpu = constructor(0)?;
    assert!(driver.contexts.load(SeqCst) > 0, "a driver other than the mock was opened");
    Ok(gpu)
}
