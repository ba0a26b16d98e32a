//! Tables that are read at coordinates from another operand.

use tilex::{Const, Device, Result, Value, bf16, f16};

use super::Size;
use crate::addresses::{distinct_ids, ids};
use crate::job::{Job, dense, job};

pub fn all(size: Size) -> Result<Vec<Job>> {
    let (codes, rows, tokens) = ([size(1 << 27)], [size(32768), 1024], size(16384));
    Ok(vec![
        embedding(size(32768), size(128_256))?,
        rows_of_f32("rows_of_16", size(1 << 22), [size(1 << 23), 16], 0)?,
        elements(size(1 << 24), size(1 << 26))?,
        job!("lookup_256", (code: u8 = codes, table: f16 = [256]) -> (y: f16 = codes), |dev| {
            dev.map((code, table.table(), y), |(code, table, y)| y.set(table.at(code)))
        }),
        job!("take_along", (x: f32 = rows, column: i64 = ids(rows, 1024, 1)) -> (y: f32 = rows), |dev| {
            dev.map((x.table(), column, y), |(x, column, y)| y.set(x.at((Value::position(0), column))))
        }),
        embed_and_norm(size(128), size(200_000))?,
        job!(
            "combine_experts",
            (x: bf16 = [2 * tokens, 4096], row: i64 = distinct_ids([tokens, 2, 1], 2 * tokens), w: f32 = [tokens, 2, 1])
                -> (y: bf16 = [tokens, 1, 4096]),
            |dev| dev.map_axes((x.table(), row, w, y), [1], |(x, row, w, y)| {
                y.set((x.at((row, Value::position(2))) * w).sum());
            }),
        ),
        rope_at(size(32768))?,
    ])
}

/// Of a table, only the rows that are read count.
fn moving_rows<T>(job: Job, count: usize, width: usize) -> Job {
    Job { least_bytes: Some(count * (size_of::<i32>() + 2 * width * size_of::<T>())), ..job }
}

fn embedding(tokens: usize, words: usize) -> Result<Job> {
    let job = job!(
        "embedding",
        (id: i32 = ids([tokens, 1], words, 1), table: bf16 = [words, 4096]) -> (y: bf16 = [tokens, 4096]),
        |dev| dev.map((id, table.table(), y), |(id, table, y)| y.set(table.at((id, Value::position(1))))),
    );
    Ok(moving_rows::<bf16>(job, tokens, 4096))
}

/// The table starts `late` elements into its buffer.
pub fn rows_of_f32(name: &str, count: usize, shape: [usize; 2], late: usize) -> Result<Job> {
    let [rows, width] = shape;
    let job = job!(
        name,
        (id: i32 = ids([count, 1], rows, 1), table: f32 = dense(&shape, late)?) -> (y: f32 = [count, width]),
        |dev| dev.map((id, table.table(), y), |(id, table, y)| y.set(table.at((id, Value::position(1))))),
    );
    Ok(moving_rows::<f32>(job, count, width))
}

fn elements(count: usize, len: usize) -> Result<Job> {
    let job = job!("elements", (id: i32 = ids([count], len, 1), x: f32 = [len]) -> (y: f32 = [count]), |dev| {
        dev.map((id, x.table(), y), |(id, x, y)| y.set(x.at(id)))
    });
    Ok(moving_rows::<f32>(job, count, 1))
}

fn embed_and_norm(batch: usize, words: usize) -> Result<Job> {
    let (tokens, width) = (1024, 768);
    let job = job!(
        "embed_and_norm",
        (id: i32 = ids([batch, tokens, 1], words, 1), table: f16 = [words, width], place: f16 = [tokens, width], w: f16 = [width])
            -> (y: f16 = [batch, tokens, width]),
        |dev| dev.map_axes((id, table.table(), place, w, y), [2], |(id, table, place, w, y)| {
            let x = table.at((id, Value::position(2))) + place;
            y.set((x - x.mean()) * (x.variance(0) + 1e-5).rsqrt() * w);
        }),
    );
    Ok(moving_rows::<f16>(job, batch * tokens, width))
}

fn rope_at(tokens: usize) -> Result<Job> {
    let (heads, angles) = ([tokens, 32, 2, 64], [8192, 64]);
    let (halves, zero, one) = (Const::<2>, Const::<0>, Const::<1>);
    Ok(job!(
        "rope_at",
        (x: bf16 = heads, place: i32 = ids([tokens, 1, 1, 1], angles[0], 1), cos: f32 = angles, sin: f32 = angles)
            -> (y: bf16 = heads),
        |dev| {
            let (a, b) = (x.slice(halves, zero, one, one)?, x.slice(halves, one, one, one)?);
            let (front, back) = y.split_at(halves, 1)?;
            let operands = (a, b, place, cos.table(), sin.table(), front, back);
            dev.map(operands, |(a, b, place, cos, sin, front, back)| {
                let angle = (place, Value::position(3));
                let (cos, sin) = (cos.at(angle), sin.at(angle));
                front.set(a * cos - b * sin);
                back.set(b * cos + a * sin);
            })
        },
    ))
}
