//! Tables that are written. Counts and sums start from zero, which is part of the job.

use tilex::{Device, Result, Value, bf16};

use super::Size;
use crate::addresses::{distinct_ids, ids};
use crate::job::{Job, job};

/// Thousands of terms meet in one `f32`, in any order. A term that is lost still shows.
const UNORDERED_SLACK: f64 = 100.0;

pub fn all(size: Size) -> Result<Vec<Job>> {
    let (tokens, words, terms) = (size(65536), size(50257), [size(1 << 25)]);
    let add_rows = job!(
        "add_rows_unordered",
        (x: f32 = [tokens, 1024], id: i32 = ids([tokens, 1], words, 4)) -> (sums: f32 = [words, 1024]),
        |dev| {
            let mut sums = sums;
            dev.map(sums.reborrow(), |sum| sum.set(0.0_f32))?;
            dev.map((x, id, sums.table_mut()), |(x, id, sums)| sums.add_unordered((id, Value::position(1)), x))
        },
    );
    let group_sum = job!(
        "group_sum_unordered",
        (x: f32 = terms, group: i32 = ids(terms, 1000, 1)) -> (sums: f32 = [1000]),
        |dev| {
            let mut sums = sums;
            dev.map(sums.reborrow(), |sum| sum.set(0.0_f32))?;
            dev.map((x, group, sums.table_mut()), |(x, group, sums)| sums.add_unordered(group, x))
        },
    );
    Ok(vec![
        put_rows(size(131_072))?,
        job!("histogram_u8", (x: u8 = ids([size(1 << 28)], 256, 4)) -> (counts: i32 = [256]), |dev| {
            let mut counts = counts;
            dev.map(counts.reborrow(), |count| count.set(0))?;
            dev.map((x, counts.table_mut()), |(x, counts)| counts.add(x, 1))
        }),
        job!("histogram_4096", (x: f32 = [size(1 << 26)]) -> (counts: i32 = [4096]), |dev| {
            let mut counts = counts;
            dev.map(counts.reborrow(), |count| count.set(0))?;
            dev.map((x, counts.table_mut()), |(x, counts)| {
                counts.add((x * 512.0 + 2048.0).clamp(0.0, 4095.0).to::<i32>(), 1);
            })
        }),
        Job { slack: UNORDERED_SLACK, ..add_rows },
        // Its sums are all large, so the same slack would hide more.
        Job { slack: UNORDERED_SLACK / 10.0, ..group_sum },
    ])
}

fn put_rows(rows: usize) -> Result<Job> {
    let width = 1024;
    let job = job!(
        "put_rows",
        (x: bf16 = [rows, width], slot: i64 = distinct_ids([rows, 1], 2 * rows)) -> (pool: bf16 = [2 * rows, width]),
        |dev| dev.map((x, slot, pool.table_mut()), |(x, slot, pool)| pool.put((slot, Value::position(1)), x)),
    );
    Ok(Job { least_bytes: Some(2 * rows * width * size_of::<bf16>()), ..job })
}

/// Counts `len` ids, which fall in the first `used` of the bins.
pub fn histogram(name: &str, len: usize, bins: usize, used: usize) -> Result<Job> {
    Ok(job!(name, (bin: i32 = ids([len], used, 1)) -> (counts: i32 = [bins]), |dev| {
        let mut counts = counts;
        dev.map(counts.reborrow(), |count| count.set(0))?;
        dev.map((bin, counts.table_mut()), |(bin, counts)| counts.add(bin, 1))
    }))
}
