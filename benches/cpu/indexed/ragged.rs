//! Ragged rows.

use std::iter::zip;

use tilex::{Device, Value};

use super::{ids, offsets, rows};
use crate::compare::{Job, Timing, blank, compare, values, view, view_mut};

pub const JOBS: &[Job] = &[
    ("ragged_sum_tiny", || sums(LEN, false)),
    ("ragged_sum_short", || sums(LEN / 13, false)),
    ("ragged_sum_skewed", || sums(LEN / 670, true)),
    ("ragged_sum_one", || sums(1, false)),
    ("ragged_softmax", softmax),
    ("embedding_bag", embedding_bag),
    ("spmv", sparse_product),
];

const LEN: usize = 1 << 22;

fn sums(count: usize, is_skewed: bool) -> Timing {
    let (x, offsets) = (values::<f32>(LEN, 0), offsets(count, LEN, is_skewed));
    compare(
        4 * (LEN + count),
        blank::<f32>(count),
        2e-3,
        |cpu, y| {
            let x = view(&x, [LEN]).ragged(view(&offsets, [count + 1]))?;
            cpu.map_axes((x, view_mut(y, [count])), [1], |(x, y)| y.set(x.sum()))
        },
        |y| zip(y, rows(&offsets)).for_each(|(y, row)| *y = x[row].iter().sum()),
    )
}

fn softmax() -> Timing {
    let count = LEN / 112;
    let (x, offsets) = (values::<f32>(LEN, 0), offsets(count, LEN, false));
    compare(
        4 * LEN,
        blank::<f32>(LEN),
        1e-5,
        |cpu, y| {
            let offsets = || view(&offsets, [count + 1]);
            let operands =
                (view(&x, [LEN]).ragged(offsets())?, view_mut(y, [LEN]).ragged(offsets())?);
            cpu.map_axes(operands, [1], |(x, y)| y.set(x.softmax()))
        },
        |y| {
            for row in rows(&offsets) {
                let (x, y) = (&x[row.clone()], &mut y[row]);
                let max = x.iter().copied().fold(f32::NEG_INFINITY, f32::max);
                zip(&mut *y, x).for_each(|(y, x)| *y = (x - max).exp());
                let factor = y.iter().sum::<f32>().recip();
                y.iter_mut().for_each(|y| *y *= factor);
            }
        },
    )
}

fn embedding_bag() -> Timing {
    let (shape @ [words, width], len, bags) = ([1 << 17, 128], 1 << 16, 2048);
    let (table, ids, offsets) =
        (values::<f32>(words * width, 0), ids(len, words, 1), offsets(bags, len, false));
    compare(
        4 * len * width,
        blank::<f32>(bags * width),
        1e-4,
        |cpu, y| {
            let ids = view(&ids, [len, 1]).ragged(view(&offsets, [bags + 1]))?;
            let operands = (view(&table, shape).table(), ids, view_mut(y, [bags, 1, width]));
            cpu.map_axes(operands, [1], |(table, id, y)| {
                y.set(table.at((id, Value::position(2))).sum())
            })
        },
        |y| {
            for (y, bag) in zip(y.chunks_mut(width), rows(&offsets)) {
                y.fill(0.0);
                for &id in &ids[bag] {
                    zip(&mut *y, &table[id as usize * width..]).for_each(|(y, x)| *y += x);
                }
            }
        },
    )
}

/// Columns lie within 4,096 of the diagonal, and wrap.
fn sparse_product() -> Timing {
    let count = LEN / 16;
    let (a, x, offsets) =
        (values::<f32>(LEN, 0), values::<f32>(count, 1), offsets(count, LEN, true));
    let mut columns = ids(LEN, 8192, 1);
    for (number, row) in rows(&offsets).enumerate() {
        columns[row]
            .iter_mut()
            .for_each(|j| *j = (*j + number as i32 - 4096).rem_euclid(count as i32));
    }
    compare(
        8 * (LEN + count),
        blank::<f32>(count),
        1e-3,
        |cpu, y| {
            let offsets = || view(&offsets, [count + 1]);
            let (a, columns) =
                (view(&a, [LEN]).ragged(offsets())?, view(&columns, [LEN]).ragged(offsets())?);
            let operands = (a, columns, view(&x, [count]).table(), view_mut(y, [count]));
            cpu.map_axes(operands, [1], |(a, j, x, y)| y.set((a * x.at(j)).sum()))
        },
        |y| {
            for (y, row) in zip(y, rows(&offsets)) {
                *y = zip(&a[row.clone()], &columns[row]).map(|(a, &j)| a * x[j as usize]).sum();
            }
        },
    )
}
