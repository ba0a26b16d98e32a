//! Rows whose lengths come from offsets.

use tilex::{Device, Result, Value};

use super::Size;
use crate::addresses::Lengths::{Even, HeavyTailed};
use crate::addresses::{Rows, ids};
use crate::job::{Job, job};

/// The error of a long row's sum is far above that of a typical row's.
const LONG_ROW_SLACK: f64 = 30.0;

pub fn all(size: Size) -> Result<Vec<Job>> {
    let rows =
        |count, elements, lengths| Rows { count: size(count), elements: size(elements), lengths };
    let len = size(1 << 26);
    Ok(vec![
        sums("ragged_sum_short", rows(5_000_000, 1 << 26, Even), len)?,
        sums("ragged_sum_skewed", rows(100_000, 1 << 26, HeavyTailed), len)?,
        job!(
            "ragged_softmax",
            (x: f32 = [len], offsets: i32 = rows(600_000, 1 << 26, Even).offsets()) -> (y: f32 = [len]),
            |dev| dev.map_axes((x.ragged(offsets)?, y.ragged(offsets)?), [1], |(x, y)| y.set(x.softmax())),
        ),
        embedding_bag(rows(32768, 1 << 20, Even), size(1 << 22))?,
        sparse_product(rows(1 << 21, 1 << 25, HeavyTailed))?,
    ])
}

/// Of the buffer's `capacity`, only the elements in rows count.
pub fn sums(name: &str, rows: Rows, capacity: usize) -> Result<Job> {
    let job = job!(name, (x: f32 = [capacity], offsets: i32 = rows.offsets()) -> (y: f32 = [rows.count]), |dev| {
        dev.map_axes((x.ragged(offsets)?, y), [1], |(x, y)| y.set(x.sum()))
    });
    let least_bytes = job.bytes() - (capacity - rows.elements) * size_of::<f32>();
    Ok(Job { least_bytes: Some(least_bytes), slack: LONG_ROW_SLACK, ..job })
}

fn embedding_bag(bags: Rows, words: usize) -> Result<Job> {
    let width = 128;
    let job = job!(
        "embedding_bag",
        (id: i32 = ids([bags.elements, 1], words, 1), table: f32 = [words, width], offsets: i32 = bags.offsets())
            -> (y: f32 = [bags.count, 1, width]),
        |dev| dev.map_axes((id.ragged(offsets)?, table.table(), y), [1], |(id, table, y)| {
            y.set(table.at((id, Value::position(2))).sum());
        }),
    );
    let rows_not_read = words - bags.elements;
    Ok(Job { least_bytes: Some(job.bytes() - rows_not_read * width * size_of::<f32>()), ..job })
}

fn sparse_product(rows: Rows) -> Result<Job> {
    let job = job!(
        "spmv",
        (offsets: i32 = rows.offsets(), column: i32 = rows.banded_columns(), a: f32 = [rows.elements], x: f32 = [rows.count])
            -> (y: f32 = [rows.count]),
        |dev| {
            let operands = (a.ragged(offsets)?, column.ragged(offsets)?, x.table(), y);
            dev.map_axes(operands, [1], |(a, column, x, y)| y.set((a * x.at(column)).sum()))
        },
    );
    Ok(Job { slack: LONG_ROW_SLACK, ..job })
}
