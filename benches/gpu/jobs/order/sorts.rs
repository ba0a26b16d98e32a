//! Whole sorts, and sorts into a shorter destination. Places are `i64`, as PyTorch's are.

use tilex::Order::{Ascending, Descending};
use tilex::{Device, Result, bf16, indices};

use super::Size;
use crate::addresses::ids;
use crate::job::{Floats, Job, job};
use crate::random::Distribution::Normal;

pub fn all(size: Size) -> Result<Vec<Job>> {
    let (keys, scores, tokens) = ([size(1 << 26)], [size(1 << 24)], size(262_144));
    Ok(vec![
        job!("sort", (x: i32 = ids(keys, 1 << 31, 1)) -> (y: i32 = keys), |dev| dev.sort(x, 0, Ascending, y)).exact(),
        job!("argsort", (x: f32 = Floats(scores, Normal)) -> (places: i64 = scores), |dev| {
            dev.argsort(x, 0, Ascending, places)
        }),
        sort("sort_rows", [size(32768), 1000], 1)?,
        top::<50>("top_50", [size(256), 128_256], 1)?,
        job!("top_8_of_256", (x: bf16 = [tokens, 256]) -> (top: bf16 = [tokens, 8], places: i64 = [tokens, 8]), |dev| {
            dev.sort_by_key((x, indices((256,))), 1, Descending, (top, places))
        })
        .exact(),
    ])
}

pub fn sort(name: &str, shape: [usize; 2], axis: usize) -> Result<Job> {
    let job = job!(name, (x: f32 = Floats(shape, Normal)) -> (y: f32 = shape), |dev| dev.sort(x, axis, Ascending, y));
    Ok(job.exact())
}

/// The `K` greatest of each row, or all of a shorter one, with their places.
pub fn top<const K: usize>(name: &str, shape: [usize; 2], axis: usize) -> Result<Job> {
    let (mut kept, mut row) = (shape, [1, 1]);
    (kept[axis], row[axis]) = (K.min(shape[axis]), shape[axis]);
    let job = job!(name, (x: f32 = Floats(shape, Normal)) -> (top: f32 = kept, places: i64 = kept), |dev| {
        dev.sort_by_key((x, indices((row[0], row[1]))), axis, Descending, (top, places))
    });
    Ok(job.exact())
}
