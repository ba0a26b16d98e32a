//! Running values, and a filter.

use tilex::{Device, Result, Value};

use super::Size;
use crate::job::{Floats, Job, job};
use crate::random::Distribution::Uniform;

pub fn all(size: Size) -> Result<Vec<Job>> {
    let steps = [size(8192), 4096];
    Ok(vec![
        cumsum("cumsum", [size(1 << 26)], 0)?,
        cumsum("cumsum_rows", [size(65536), 1000], 1)?,
        cumsum("cumsum_columns", [size(16384), 4096], 0)?,
        job!("recurrence", (a: f32 = Floats(steps, Uniform), b: f32 = steps) -> (h: f32 = steps), |dev| {
            dev.map_axes((a, b, h), [1], |(a, b, h)| h.set(Value::recurrence(a, b)))
        }),
        compact(size(1 << 26))?,
    ])
}

pub fn cumsum<const RANK: usize>(name: &str, shape: [usize; RANK], axis: usize) -> Result<Job> {
    Ok(job!(name, (x: f32 = shape) -> (y: f32 = shape), |dev| {
        dev.map_axes((x, y), [axis], |(x, y)| y.set(x.cumsum()))
    }))
}

/// Half of the elements are kept. Their number stays on the device, so the call does not wait.
fn compact(len: usize) -> Result<Job> {
    let job = job!("compact", (x: f32 = [len]) -> (y: f32 = [len], kept: i64 = [1]), |dev| {
        dev.map_axes((x, y.table_mut(), kept), [0], |(x, y, kept)| {
            let keep = x.gt(0.0);
            y.when(keep).put(keep.count_before(), x);
            kept.set(keep.count());
        })
    });
    Ok(Job { least_bytes: Some((len + len / 2) * size_of::<f32>()), ..job.exact() })
}
