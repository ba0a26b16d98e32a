//! Jobs that nothing was tuned for, which show whether the speed of the others is general. They have no peers.

use tilex::{Device, Result, f16};

use super::selections::medians;
use super::{Size, sampling};
use crate::addresses::Lengths::{Even, HeavyTailed, NearMean};
use crate::addresses::{Rows, ids};
use crate::job::{Floats, Job, job};
use crate::random::Distribution::Normal;

pub fn all(size: Size) -> Result<Vec<Job>> {
    let (len, matrix) = (size(1 << 26), [size(16384), 4095]);
    let rows = |count, lengths| Rows { count: size(count), elements: len, lengths };
    // No row is empty, since its median would be a NaN, which equals nothing.
    let filled = rows(600_000, NearMean);
    Ok(vec![
        ragged_cumsum("ragged_cumsum_short", rows(5_000_000, Even))?,
        ragged_cumsum("ragged_cumsum_skewed", rows(100_000, HeavyTailed))?,
        job!(
            "ragged_median",
            (x: f32 = Floats([len], Normal), offsets: i32 = filled.offsets()) -> (y: f32 = [filled.count]),
            |dev| dev.map_axes((x.ragged(offsets)?, y), [1], |(x, y)| y.set(x.median())),
        ),
        medians("median_long", [1, len], 1)?,
        job!("minus_median", (x: f32 = Floats(matrix, Normal)) -> (y: f32 = matrix), |dev| {
            dev.map_axes((x, y), [1], |(x, y)| y.set(x - x.median()))
        })
        .exact(),
        medians("median_columns", [4095, size(16384)], 0)?,
        medians("median_of_9", [len.div_ceil(9), 9], 1)?,
        job!("cumsum_f16", (x: f16 = [2 * len]) -> (y: f16 = [2 * len]), |dev| {
            dev.map_axes((x, y), [0], |(x, y)| y.set(x.cumsum()))
        }),
        job!("cumsum_i32", (x: i32 = ids([len], 16, 1)) -> (y: i32 = [len]), |dev| {
            dev.map_axes((x, y), [0], |(x, y)| y.set(x.cumsum()))
        }),
        job!("cumsum_f64", (x: f64 = [size(1 << 25)]) -> (y: f64 = [size(1 << 25)]), |dev| {
            dev.map_axes((x, y), [0], |(x, y)| y.set(x.cumsum()))
        }),
        job!("cummax", (x: f32 = Floats([len], Normal)) -> (y: f32 = [len]), |dev| {
            dev.map_axes((x, y), [0], |(x, y)| y.set(x.cummax()))
        })
        .exact(),
        sampling::top_k("sample_top_k_batch_1", 1)?,
        sampling::top_p("sample_top_p_batch_1", 1)?,
    ])
}

fn ragged_cumsum(name: &str, rows: Rows) -> Result<Job> {
    Ok(
        job!(name, (x: f32 = [rows.elements], offsets: i32 = rows.offsets()) -> (y: f32 = [rows.elements]), |dev| {
            dev.map_axes((x.ragged(offsets)?, y.ragged(offsets)?), [1], |(x, y)| y.set(x.cumsum()))
        }),
    )
}
