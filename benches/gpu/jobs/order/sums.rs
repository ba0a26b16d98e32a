//! Floats that are added into a table, with results that repeat. Sums start from zero, which is part of the job.

use tilex::{Device, Result, Value};

use super::Size;
use crate::addresses::ids;
use crate::job::{Job, job};

/// Thousands of terms meet in one `f32`, in an order that each device chooses. A term that is lost still shows.
const CROWDED_SLACK: f64 = 100.0;

pub fn all(size: Size) -> Result<Vec<Job>> {
    let (tokens, words, terms) = (size(65536), size(50257), [size(1 << 25)]);
    let add_rows = job!(
        "add_rows",
        (x: f32 = [tokens, 1024], id: i32 = ids([tokens, 1], words, 4)) -> (sums: f32 = [words, 1024]),
        |dev| {
            let mut sums = sums;
            dev.map(sums.reborrow(), |sum| sum.set(0.0_f32))?;
            dev.map((x, id, sums.table_mut()), |(x, id, sums)| sums.add((id, Value::position(1)), x))
        },
    );
    let group_sum = job!(
        "group_sum",
        (x: f32 = terms, group: i32 = ids(terms, 1000, 1)) -> (sums: f32 = [1000]),
        |dev| {
            let mut sums = sums;
            dev.map(sums.reborrow(), |sum| sum.set(0.0_f32))?;
            dev.map((x, group, sums.table_mut()), |(x, group, sums)| sums.add(group, x))
        },
    );
    Ok(vec![
        Job { slack: CROWDED_SLACK, ..add_rows },
        // Its sums are all large, so the same slack would hide more.
        Job { slack: CROWDED_SLACK / 10.0, ..group_sum },
    ])
}
