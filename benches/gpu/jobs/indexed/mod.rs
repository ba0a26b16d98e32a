//! Jobs whose addresses come from data. `benches/indexed_jobs.py` has their twins in PyTorch.

mod attention;
mod gathers;
mod neighbours;
mod noise;
mod ragged;
mod scatters;
pub mod sweeps;

use tilex::Result;

use super::Size;
use crate::job::Job;

/// Each has its floors in `benches/floors.tsv`.
pub fn tables(size: Size) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for list in
        [attention::all, gathers::all, neighbours::all, scatters::all, ragged::all, noise::all]
    {
        jobs.extend(list(size)?);
    }
    Ok(jobs)
}
