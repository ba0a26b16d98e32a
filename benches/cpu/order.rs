//! Scans beside plain loops, and selections beside `select_nth_unstable` on a copy of each row.

use std::cell::RefCell;
use std::iter::zip;

use tilex::{ConvertTo, Device, Element, Value};

use crate::compare::{Job, Timing, blank, compare, values, view, view_mut};
use crate::indexed::{offsets, rows};
use crate::measure::random;

pub const JOBS: &[Job] = &[
    ("cumsum", || cumsum(LEN)),
    ("cumsum_rows_4096", || cumsum(4096)),
    ("cumsum_rows_16", || cumsum(16)),
    ("cumsum_cols_2048", || cumsum_of_columns(2048)),
    ("cumsum_cols_4", || cumsum_of_columns(4)),
    ("cumsum_f64", || scan(LEN, values(LEN, 0), Value::<f64>::cumsum, 0.0, |sum, x| sum + x)),
    ("cumsum_u32", || {
        let lengths = random(LEN, |x| (x * 100.0) as u32);
        scan(LEN, lengths, |x| x.cumsum().to::<u32>(), 0, u32::wrapping_add)
    }),
    ("cummax", || scan(LEN, values(LEN, 0), Value::<f32>::cummax, f32::MIN, f32::max)),
    ("moving_average", || {
        let average = |x: Value<f32>| Value::recurrence(0.875, x * 0.125);
        scan(LEN, values(LEN, 0), average, 0.0, |h, x| 0.875 * h + 0.125 * x)
    }),
    ("ragged_cumsum", ragged_cumsum),
    ("filter_half", || filter(0.0)),
    ("filter_few", || filter(1.96)),
    ("kth_largest", || kth_largest(LEN, LEN / 3)),
    ("kth_largest_vocab", || kth_largest(1 << 17, 50)),
    ("kth_largest_1024", || kth_largest(1024, 8)),
    ("median", || median(LEN - 1)),
    ("median_rows_1023", || median(1023)),
    ("median_rows_9", || median(9)),
    ("nucleus_vocab", nucleus),
];

const LEN: usize = 1 << 22;

/// A plain loop's sums of f32 drift by about this much.
const TOLERANCE: f64 = 1e-3;

fn scan<T: Element<Widened = T> + ConvertTo<f64>>(
    len: usize,
    x: Vec<T>,
    formula: fn(Value<T>) -> Value<T>,
    start: T,
    step: impl Fn(T, T) -> T,
) -> Timing {
    let shape = [LEN / len, len];
    compare(
        size_of_val(&x[..]),
        blank::<T>(LEN),
        TOLERANCE,
        |cpu, y| {
            cpu.map_axes((view(&x, shape), view_mut(y, shape)), [1], |(x, y)| y.set(formula(x)))
        },
        |y| zip(y.chunks_mut(len), x.chunks(len)).for_each(|(y, x)| plain_scan(y, x, start, &step)),
    )
}

fn plain_scan<T: Copy>(y: &mut [T], x: &[T], mut state: T, step: impl Fn(T, T) -> T) {
    for (y, &x) in zip(y, x) {
        state = step(state, x);
        *y = state;
    }
}

fn cumsum(len: usize) -> Timing {
    scan(len, values(LEN, 0), Value::<f32>::cumsum, 0.0, |sum, x| sum + x)
}

fn cumsum_of_columns(width: usize) -> Timing {
    let (x, shape) = (values::<f32>(LEN, 0), [LEN / width, width]);
    compare(
        4 * LEN,
        blank::<f32>(LEN),
        TOLERANCE,
        |cpu, y| {
            cpu.map_axes((view(&x, shape), view_mut(y, shape)), [0], |(x, y)| y.set(x.cumsum()))
        },
        |y| {
            let mut sums = vec![0.0; width];
            for (y, x) in zip(y.chunks_mut(width), x.chunks(width)) {
                for ((y, x), sum) in zip(y, x).zip(&mut sums) {
                    *sum += x;
                    *y = *sum;
                }
            }
        },
    )
}

fn ragged_cumsum() -> Timing {
    let count = LEN / 112;
    let (x, offsets) = (values::<f32>(LEN, 0), offsets(count, LEN, false));
    compare(
        4 * LEN,
        blank::<f32>(LEN),
        TOLERANCE,
        |cpu, y| {
            let offsets = || view(&offsets, [count + 1]);
            let operands =
                (view(&x, [LEN]).ragged(offsets())?, view_mut(y, [LEN]).ragged(offsets())?);
            cpu.map_axes(operands, [1], |(x, y)| y.set(x.cumsum()))
        },
        |y| {
            for row in rows(&offsets) {
                plain_scan(&mut y[row.clone()], &x[row], 0.0, |sum, x| sum + x);
            }
        },
    )
}

fn filter(least: f32) -> Timing {
    let x = values::<f32>(LEN, 0);
    compare(
        4 * LEN,
        blank::<f32>(LEN),
        0.0,
        |cpu, y| {
            cpu.map_axes((view(&x, [LEN]), view_mut(y, [LEN]).table_mut()), [0], |(x, y)| {
                let keep = x.gt(least);
                y.when(keep).put(keep.count_before(), x)
            })
        },
        |y| zip(y, x.iter().filter(|&&x| x > least)).for_each(|(y, &x)| *y = x),
    )
}

/// The peer may reorder its row.
fn select(
    x: &[f32],
    len: usize,
    formula: impl Fn(Value<f32>) -> Value<f32> + Sync,
    peer: impl Fn(&mut [f32]) -> f32,
) -> Timing {
    let (rows, copy) = (x.len() / len, RefCell::new(blank::<f32>(len)));
    compare(
        4 * rows * len,
        blank::<f32>(rows),
        1e-3,
        |cpu, y| {
            cpu.map_axes((view(x, [rows, len]), view_mut(y, [rows])), [1], |(x, y)| {
                y.set(formula(x))
            })
        },
        |y| {
            let copy = &mut copy.borrow_mut()[..];
            for (y, row) in zip(y, x.chunks(len)) {
                copy.copy_from_slice(row);
                *y = peer(copy);
            }
        },
    )
}

fn nth(row: &mut [f32], place: usize) -> f32 {
    *row.select_nth_unstable_by(place, f32::total_cmp).1
}

fn kth_largest(len: usize, k: usize) -> Timing {
    select(&values(LEN, 0), len, |x| x.kth_largest(k), |row| nth(row, len - k))
}

/// The length is odd.
fn median(len: usize) -> Timing {
    select(&values(LEN, 0), len, Value::median, |row| nth(row, len / 2))
}

/// The peer sorts, as samplers do.
fn nucleus() -> Timing {
    let peer = |row: &mut [f32]| {
        row.sort_unstable_by(|a, b| b.total_cmp(a));
        let mut wanted = 0.9 * row.iter().copied().map(f64::from).sum::<f64>();
        let reaches = |&&weight: &&f32| {
            wanted -= f64::from(weight);
            wanted <= 0.0
        };
        *row.iter().find(reaches).expect("the whole row holds its total")
    };
    select(&random(LEN, |x| (20.0 * x).exp()), 1 << 17, |x| x.nucleus(0.9), peer)
}
