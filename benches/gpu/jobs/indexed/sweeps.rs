//! Gathers, ragged sums and histograms over a range of sizes. Their extents are given at run time, so few kernels serve.
//!
//! Names are `family/series/number`, from which `indexed_jobs.py` makes the peer's job, and `chart.py` a point.

use tilex::Result;

use super::{Size, gathers, ragged, scatters};
use crate::addresses::{Lengths, Rows};
use crate::job::Job;
use crate::table::Baking;

const ELEMENTS: usize = 1 << 26;
/// Jobs with tiny rows have fewer elements, since their ids or offsets are as large.
const MOST_ROWS: usize = 1 << 24;

/// The number is a row's bytes.
pub fn gathers(size: Size) -> Result<Vec<Job>> {
    let aligned = (0..=12).map(|power| ("aligned", 1 << power, 0));
    let odd = (2..=12).map(|power| ("odd_length", (1 << power) - 1, 0));
    let late = [4, 32, 256, 4096].map(|width| ("table_starts_late", width, 1));
    let job = |(series, width, late): (&str, usize, usize)| {
        let name = format!("gather/{series}/{}", width * size_of::<f32>());
        let (count, rows) = (size(MOST_ROWS.min(ELEMENTS / width)), size(2 * ELEMENTS / width));
        Ok(gathers::rows_of_f32(&name, count, [rows, width], late)?.baked(Baking::Nothing))
    };
    aligned.chain(odd).chain(late).map(job).collect()
}

/// The number is the mean length of a row.
pub fn ragged(size: Size) -> Result<Vec<Job>> {
    let many = &[1, 3, 10, 30, 100, 300, 1000, 10_000, 100_000, 1_000_000][..];
    let few = &[1, 10, 100, 10_000, 1_000_000][..];
    let mut jobs = Vec::new();
    for (series, lengths, means) in [
        ("even", Lengths::Even, many),
        ("heavy_tailed", Lengths::HeavyTailed, many),
        ("mostly_empty", Lengths::MostlyEmpty, few),
    ] {
        for &mean in means {
            let elements = size(ELEMENTS.min(mean * MOST_ROWS));
            jobs.push(ragged_point(series, mean, lengths, elements, elements)?);
        }
    }
    let capacity = size(4 * ELEMENTS);
    for &mean in few {
        jobs.push(ragged_point(
            "one_percent_full",
            mean,
            Lengths::Even,
            capacity.div_ceil(100),
            capacity,
        )?);
    }
    Ok(jobs)
}

fn ragged_point(
    series: &str,
    mean: usize,
    lengths: Lengths,
    elements: usize,
    capacity: usize,
) -> Result<Job> {
    let rows = Rows { count: elements.div_ceil(mean), elements, lengths };
    Ok(ragged::sums(&format!("ragged_sum/{series}/{mean}"), rows, capacity)?.baked(Baking::Nothing))
}

/// The number is that of the bins.
pub fn histograms(size: Size) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for (series, most_used) in [("uniform", usize::MAX), ("one_bin", 1)] {
        for bins in [2, 8, 32, 256, 1000, 4096, 8192, 16_384, 50_000, 100_000, 262_144, 1_000_000] {
            let name = format!("histogram/{series}/{bins}");
            let job = scatters::histogram(&name, size(ELEMENTS), bins, bins.min(most_used))?;
            jobs.push(job.baked(Baking::Nothing));
        }
    }
    Ok(jobs)
}
