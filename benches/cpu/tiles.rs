//! Irregular tiles, beside a plain loop over `eval`.

use tilex::layouts::Swizzle;
use tilex::{Const, Device, Expr, Tile, View, ViewMut, eval, expr, op};

use crate::compare::{Job, Timing, blank, compare, values, view, view_mut};

type Scattered = expr!(k * 1021 % 4093);
type Skewed = expr!(k / 1000 * 1000 + (k + k / 1000) % 1000);

pub const JOBS: &[Job] = &[
    ("read_swizzle_1024", || read::<Swizzle<5, 0, 10>, 1024, 1024>(1)),
    ("write_swizzle_1024", || write::<Swizzle<5, 0, 10>, 1024, 1024>(1)),
    ("read_swizzle_64", || read::<Swizzle<3, 3, 3>, 64, 64>(256)),
    ("read_skewed_1000", || read::<Skewed, 1000, 1000>(1)),
    ("write_modulo_4093", || write::<Scattered, 1, 4093>(256)),
    ("sum_swizzle_32", sums),
];

fn read<E: Expr, const ROWS: usize, const COLUMNS: usize>(count: usize) -> Timing {
    let (len, x) = (ROWS * COLUMNS, values::<f32>(count * ROWS * COLUMNS, 0));
    let tiles = Tile::<(Const<ROWS>, Const<COLUMNS>), E>::new().repeat(count, len);
    compare(
        4 * x.len(),
        blank::<f32>(x.len()),
        0.0,
        |cpu, y| {
            cpu.transform(op::Identity, View::new(&x, tiles)?, view_mut(y, [count, ROWS, COLUMNS]))
        },
        |y| {
            for (y, x) in y.chunks_mut(len).zip(x.chunks(len)) {
                y.iter_mut().enumerate().for_each(|(k, y)| *y = x[eval::<E>(k)]);
            }
        },
    )
}

fn write<E: Expr, const ROWS: usize, const COLUMNS: usize>(count: usize) -> Timing {
    let (len, x) = (ROWS * COLUMNS, values::<f32>(count * ROWS * COLUMNS, 0));
    let tiles = Tile::<(Const<ROWS>, Const<COLUMNS>), E>::new().repeat(count, len);
    compare(
        4 * x.len(),
        blank::<f32>(x.len()),
        0.0,
        |cpu, y| {
            cpu.transform(op::Identity, view(&x, [count, ROWS, COLUMNS]), ViewMut::new(y, tiles)?)
        },
        |y| {
            for (y, x) in y.chunks_mut(len).zip(x.chunks(len)) {
                x.iter().enumerate().for_each(|(k, &x)| y[eval::<E>(k)] = x);
            }
        },
    )
}

fn sums() -> Timing {
    type E = Swizzle<5, 0, 5>;

    let (x, tiles) =
        (values::<f32>(1 << 20, 0), Tile::<(Const<32>, Const<32>), E>::new().repeat(1024, 1024));
    compare(
        4 * x.len(),
        blank::<f32>(1024),
        1e-4,
        |cpu, y| cpu.reduce_axes(op::Sum, View::new(&x, tiles)?, [1, 2], view_mut(y, [1024])),
        |y| {
            for (y, x) in y.iter_mut().zip(x.chunks(1024)) {
                *y = (0..1024).map(|k| x[eval::<E>(k)]).sum();
            }
        },
    )
}
