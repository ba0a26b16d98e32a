//! Sorts beside rayon's stable `par_sort`, and the top k beside `select_nth_unstable` on one thread.

use std::iter::zip;

use rayon::iter::ParallelIterator;
use rayon::slice::ParallelSliceMut;
use tilex::Order::{Ascending, Descending};
use tilex::{Device, Real, bf16, indices};

use crate::compare::{Job, Timing, blank, compare, values, view, view_mut, wide};
use crate::measure::random;

pub const JOBS: &[Job] = &[
    ("sort", sort),
    ("argsort", argsort),
    ("sort_rows", || sort_rows(1000)),
    ("sort_rows_of_8", || sort_rows(8)),
    ("top_50", || top::<f32>([32, 128_256], 50)),
    ("top_8_of_256", || top::<bf16>([16_384, 256], 8)),
    ("top_100000", || top::<f32>([1, LEN], 100_000)),
];

const LEN: usize = 1 << 22;

fn sort() -> Timing {
    let x = random(LEN, |x| (x * i32::MAX as f32) as i32);
    compare(
        4 * LEN,
        blank::<i32>(LEN),
        0.0,
        |cpu, y| cpu.sort(view(&x, [LEN]), 0, Ascending, view_mut(y, [LEN])),
        |y| {
            y.copy_from_slice(&x);
            y.par_sort();
        },
    )
}

fn argsort() -> Timing {
    let x = values::<f32>(LEN, 0);
    compare(
        4 * LEN,
        blank::<u32>(LEN),
        0.0,
        |cpu, y| cpu.argsort(view(&x, [LEN]), 0, Ascending, view_mut(y, [LEN])),
        |y| {
            let mut pairs = Vec::from_iter(zip(x.iter().copied(), 0..));
            pairs.par_sort_by(|a, b| a.0.total_cmp(&b.0));
            zip(y, pairs).for_each(|(y, (_, place))| *y = place);
        },
    )
}

fn sort_rows(len: usize) -> Timing {
    let shape = [LEN / len, len];
    let x = values::<f32>(shape[0] * len, 0);
    compare(
        4 * x.len(),
        blank::<f32>(x.len()),
        0.0,
        |cpu, y| cpu.sort(view(&x, shape), 1, Ascending, view_mut(y, shape)),
        |y| {
            y.copy_from_slice(&x);
            y.par_chunks_mut(len).for_each(|row| row.sort_by(f32::total_cmp));
        },
    )
}

fn top<T: Real>([rows, len]: [usize; 2], kept: usize) -> Timing {
    let (x, shape) = (values::<T>(rows * len, 0), [rows, kept]);
    compare(
        size_of_val(&x[..]),
        (blank::<T>(rows * kept), blank::<u32>(rows * kept)),
        0.0,
        |cpu, (top, places)| {
            let sources = (view(&x, [rows, len]), indices((len,)));
            cpu.sort_by_key(sources, 1, Descending, (view_mut(top, shape), view_mut(places, shape)))
        },
        |(top, places)| {
            let order = |a: &(f32, u32), b: &(f32, u32)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
            let (mut pairs, mut outputs) = (Vec::new(), zip(top, places));
            for row in x.chunks(len) {
                pairs.clear();
                pairs.extend(zip(row.iter().map(wide), 0..));
                pairs.select_nth_unstable_by(kept, order);
                pairs[..kept].sort_unstable_by(order);
                for (&(_, place), (key, own)) in zip(&pairs[..kept], &mut outputs) {
                    (*key, *own) = (row[place as usize], place);
                }
            }
        },
    )
}
