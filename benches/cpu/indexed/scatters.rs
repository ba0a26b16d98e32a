//! Writing by data. Sums start from zero, and that is timed too.

use std::iter::zip;

use tilex::{Device, Value, bf16};

use super::{ids, shuffled};
use crate::compare::{Job, Timing, blank, compare, values, view, view_mut};

pub const JOBS: &[Job] = &[
    ("put_rows", || put_rows([8192, 1024], 16_384, &shuffled(16_384)[..8192])),
    ("put_rows_of_2", || put_short_rows(2)),
    ("put_rows_of_8", || put_short_rows(8)),
    ("histogram_u8", histogram_of_bytes),
    ("histogram_4096", histogram_of_floats),
    ("add_rows_unordered", || add_rows([8192, 1024], 6000)),
    ("add_rows_of_3", || add_rows([1 << 20, 3], CACHED_ROWS)),
    ("add_rows_of_8", || add_rows([1 << 19, 8], CACHED_ROWS)),
    ("add_rows_of_16", || add_rows([1 << 18, 16], CACHED_ROWS)),
    ("group_sum_unordered", || group_sum(1 << 22, 1000)),
    ("group_sum_1m", || group_sum(1 << 22, 1 << 20)),
    ("group_sum_16m", || group_sum(1 << 22, 1 << 24)),
];

/// A table of this many short rows fits a cache.
const CACHED_ROWS: usize = 4096;

fn put_short_rows(width: usize) -> Timing {
    let count = (1 << 22) / width;
    put_rows([count, width], CACHED_ROWS, &ids(count, CACHED_ROWS, 1))
}

/// Rows that go to one slot are equal, since any of them may be the one that stays.
fn put_rows(shape @ [count, width]: [usize; 2], places: usize, slots: &[i32]) -> Timing {
    let rows = values::<bf16>(places * width, 0);
    let row = |&slot: &i32| &rows[slot as usize * width..][..width];
    let x = Vec::from_iter(slots.iter().flat_map(row).copied());
    compare(
        0,
        blank::<bf16>(rows.len()),
        0.0,
        |cpu, pool| {
            let operands = (
                view(&x, shape),
                view(slots, [count, 1]),
                view_mut(pool, [places, width]).table_mut(),
            );
            cpu.map(operands, |(x, slot, pool)| pool.put((slot, Value::position(1)), x))
        },
        |pool| {
            for (x, &slot) in zip(x.chunks(width), slots) {
                pool[slot as usize * width..][..width].copy_from_slice(x);
            }
        },
    )
}

fn histogram_of_bytes() -> Timing {
    let x: Vec<u8> = ids(1 << 23, 256, 4).into_iter().map(|id| id as u8).collect();
    compare(
        x.len(),
        blank::<u32>(256),
        0.0,
        |cpu, counts| {
            counts.fill(0);
            cpu.map((view(&x, [x.len()]), view_mut(counts, [256]).table_mut()), |(x, counts)| {
                counts.add(x, 1)
            })
        },
        |counts| {
            counts.fill(0);
            x.iter().for_each(|&x| counts[usize::from(x)] += 1);
        },
    )
}

fn histogram_of_floats() -> Timing {
    let x = values::<f32>(1 << 22, 0);
    compare(
        4 * x.len(),
        blank::<u32>(4096),
        0.0,
        |cpu, counts| {
            counts.fill(0);
            cpu.map((view(&x, [x.len()]), view_mut(counts, [4096]).table_mut()), |(x, counts)| {
                counts.add((x * 512.0 + 2048.0).clamp(0.0, 4095.0).to::<i32>(), 1)
            })
        },
        |counts| {
            counts.fill(0);
            x.iter().for_each(|x| counts[(x * 512.0 + 2048.0).clamp(0.0, 4095.0) as usize] += 1);
        },
    )
}

fn add_rows(shape @ [count, width]: [usize; 2], places: usize) -> Timing {
    let (x, ids) = (values::<f32>(count * width, 0), ids(count, places, 4));
    compare(
        4 * x.len(),
        blank::<f32>(places * width),
        1e-3,
        |cpu, sums| {
            sums.fill(0.0);
            let operands = (
                view(&x, shape),
                view(&ids, [count, 1]),
                view_mut(sums, [places, width]).table_mut(),
            );
            cpu.map(operands, |(x, id, sums)| sums.add_unordered((id, Value::position(1)), x))
        },
        |sums| {
            sums.fill(0.0);
            for (x, &id) in zip(x.chunks(width), &ids) {
                zip(&mut sums[id as usize * width..], x).for_each(|(sum, x)| *sum += x);
            }
        },
    )
}

fn group_sum(len: usize, groups: usize) -> Timing {
    let (x, ids) = (values::<f32>(len, 1), ids(len, groups, 1));
    compare(
        8 * len,
        blank::<f32>(groups),
        1e-3,
        |cpu, sums| {
            sums.fill(0.0);
            let operands =
                (view(&x, [len]), view(&ids, [len]), view_mut(sums, [groups]).table_mut());
            cpu.map(operands, |(x, id, sums)| sums.add_unordered(id, x))
        },
        |sums| {
            sums.fill(0.0);
            zip(&x, &ids).for_each(|(x, &id)| sums[id as usize] += x);
        },
    )
}
