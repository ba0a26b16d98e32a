//! Elements picked by their place in the sorted order.

use tilex::{Device, Result};

use super::Size;
use crate::job::{Floats, Job, job};
use crate::random::Distribution::Normal;

pub fn all(size: Size) -> Result<Vec<Job>> {
    Ok(vec![medians("median_rows", [size(16384), 4095], 1)?])
}

pub fn medians(name: &str, shape: [usize; 2], axis: usize) -> Result<Job> {
    let job = job!(name, (x: f32 = Floats(shape, Normal)) -> (y: f32 = [shape[1 - axis]]), |dev| {
        dev.map_axes((x, y), [axis], |(x, y)| y.set(x.median()))
    });
    let is_an_element = shape[axis] % 2 == 1;
    Ok(if is_an_element { job.exact() } else { job })
}
