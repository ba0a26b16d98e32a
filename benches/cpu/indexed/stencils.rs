//! Reading at coordinates that follow from positions.

use tilex::{Device, Value};

use crate::compare::{Job, Timing, blank, compare, values, view, view_mut};

pub const JOBS: &[Job] =
    &[("stencil_5_wrapped", stencil_5), ("stencil_7_clamped", stencil_7), ("resize", resize)];

fn stencil_5() -> Timing {
    let shape @ [n, _] = [2048; 2];
    let u = values::<f32>(n * n, 0);
    compare(
        4 * u.len(),
        blank::<f32>(u.len()),
        1e-5,
        |cpu, y| {
            cpu.map((view(&u, shape).table(), view_mut(y, shape)), |(u, y)| {
                let (u, [i, j]) = (u.wrapped(), [0, 1].map(Value::position));
                let around =
                    u.at((i - 1, j)) + u.at((i + 1, j)) + u.at((i, j - 1)) + u.at((i, j + 1));
                y.set(around - u.at((i, j)) * 4.0)
            })
        },
        |y| {
            let before = |i: usize| if i == 0 { n - 1 } else { i - 1 };
            let after = |i: usize| if i == n - 1 { 0 } else { i + 1 };
            for (i, y) in y.chunks_mut(n).enumerate() {
                let [up, own, down] = [before(i), i, after(i)].map(|i| &u[i * n..][..n]);
                for (j, y) in y.iter_mut().enumerate() {
                    *y = up[j] + down[j] + own[before(j)] + own[after(j)] - own[j] * 4.0;
                }
            }
        },
    )
}

fn stencil_7() -> Timing {
    let shape @ [n, ..] = [160; 3];
    let u = values::<f32>(n * n * n, 0);
    compare(
        4 * u.len(),
        blank::<f32>(u.len()),
        1e-5,
        |cpu, y| {
            cpu.map((view(&u, shape).table(), view_mut(y, shape)), |(u, y)| {
                let (u, [i, j, k]) = (u.clamped(), [0, 1, 2].map(Value::position));
                let across = u.at((i - 1, j, k))
                    + u.at((i + 1, j, k))
                    + u.at((i, j - 1, k))
                    + u.at((i, j + 1, k));
                y.set(across + u.at((i, j, k - 1)) + u.at((i, j, k + 1)) - u.at((i, j, k)) * 6.0)
            })
        },
        |y| {
            let (before, after) = (|i: usize| i.saturating_sub(1), |i: usize| (i + 1).min(n - 1));
            for (line, y) in y.chunks_mut(n).enumerate() {
                let (i, j) = (line / n, line % n);
                let [a, b, c, d, own] =
                    [(before(i), j), (after(i), j), (i, before(j)), (i, after(j)), (i, j)]
                        .map(|(i, j)| &u[(i * n + j) * n..][..n]);
                for (k, y) in y.iter_mut().enumerate() {
                    *y = a[k] + b[k] + c[k] + d[k] + own[before(k)] + own[after(k)] - own[k] * 6.0;
                }
            }
        },
    )
}

fn resize() -> Timing {
    let (from @ [planes, height, width], to) = ([3, 1080, 1920], [3, 720, 1280]);
    let x = values::<f32>(planes * height * width, 0);
    compare(
        4 * x.len(),
        blank::<f32>(to.iter().product()),
        1e-5,
        |cpu, y| {
            cpu.map((view(&x, from).table(), view_mut(y, to)), |(x, y)| {
                let [(i, down), (j, across)] = [1, 2].map(|axis| {
                    let source = Value::position(axis).to::<f32>() * 1.5 + 0.25;
                    (source.floor().to::<i32>(), source - source.floor())
                });
                let at = |i, j| x.clamped().at((Value::position(0), i, j));
                let [upper, lower] =
                    [i, i + 1].map(|i| at(i, j) + (at(i, j + 1) - at(i, j)) * across);
                y.set(upper + (lower - upper) * down)
            })
        },
        |y| {
            let source = |index: usize, extent: usize| {
                let source = index as f32 * 1.5 + 0.25;
                let first = source as usize;
                (first, (first + 1).min(extent - 1), source - first as f32)
            };
            for (line, y) in y.chunks_mut(to[2]).enumerate() {
                let (top, bottom, down) = source(line % to[1], height);
                let rows =
                    [top, bottom].map(|i| &x[(line / to[1] * height + i) * width..][..width]);
                for (j, y) in y.iter_mut().enumerate() {
                    let (left, right, across) = source(j, width);
                    let [upper, lower] =
                        rows.map(|row| row[left] + (row[right] - row[left]) * across);
                    *y = upper + (lower - upper) * down;
                }
            }
        },
    )
}
