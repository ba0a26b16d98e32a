//! Jobs that depend on the order of elements. `benches/order_jobs.py` has their twins in PyTorch.

pub mod neighbours;
mod sampling;
mod scans;
mod selections;
mod sorts;
mod sums;
pub mod sweeps;

use tilex::Result;

use super::Size;
use crate::job::Job;

/// Each has its floors in `benches/floors.tsv`.
pub fn all(size: Size) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for list in [sums::all, scans::all, sorts::all, selections::all, sampling::all] {
        jobs.extend(list(size)?);
    }
    Ok(jobs)
}
