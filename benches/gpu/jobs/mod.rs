//! The jobs that a table of workloads cannot express. `benches/torch_jobs.py` has their twins in PyTorch.

mod fused;
mod indexed;
mod neighbours;
mod order;
mod quantised;
mod reuse;
mod rows;
mod survey;
mod views;

use std::num::NonZero;

use tilex::{Result, Value};

use crate::job::Job;
use crate::options::Group;

/// The jobs of these groups, each with its leading extent divided by `shrink`.
pub fn of(groups: &[Group], shrink: NonZero<usize>) -> Result<Vec<Job>> {
    let size = &|extent: usize| extent.div_ceil(shrink.get());
    let mut jobs = Vec::new();
    for group in groups {
        match group {
            Group::Fused => {
                let lists =
                    [fused::maps, fused::reductions, fused::rows, quantised::all, fused::decoding];
                for list in lists {
                    jobs.extend(list(size)?);
                }
            }
            Group::Neighbours => jobs.extend(neighbours::all(size)?),
            Group::Views => jobs.extend(views::all(size)?),
            Group::Rows => jobs.extend(rows::sweep(size)?),
            Group::Survey => jobs.extend(survey::all(size)?),
            Group::Reuse => jobs.extend(reuse::all(size)?),
            Group::Tables => jobs.extend(indexed::tables(size)?),
            Group::Gathers => jobs.extend(indexed::sweeps::gathers(size)?),
            Group::Ragged => jobs.extend(indexed::sweeps::ragged(size)?),
            Group::Histograms => jobs.extend(indexed::sweeps::histograms(size)?),
            Group::Order => jobs.extend(order::all(size)?),
            Group::OrderSweeps => jobs.extend(order::sweeps::all(size)?),
            Group::OrderNeighbours => jobs.extend(order::neighbours::all(size)?),
            Group::Workloads | Group::Costs => {}
        }
    }
    Ok(jobs)
}

/// From the extent that a job is defined with to the one that it runs with.
type Size<'a> = &'a dyn Fn(usize) -> usize;

pub fn rms_norm(x: Value<f32>, weight: Value<f32>) -> Value<f32> {
    x * ((x * x).mean() + 1e-6).rsqrt() * weight
}
