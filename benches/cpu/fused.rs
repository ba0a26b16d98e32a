//! Fused maps, and reductions to a few results.

use ndarray::{Axis, Zip};
use tilex::{AnyLayout, Device, View, ViewMut, bf16, f16};

use crate::compare::{
    Job, Timing, array, array_mut, blank, bytes, compare, values, view, view_mut, wide,
};

pub const JOBS: &[Job] = &[
    ("add", add),
    ("add_transposed", add_transposed),
    ("bias_gelu", bias_gelu),
    ("silu_mul", silu_mul),
    ("rope", rope),
    ("image_normalize", image_normalize),
    ("adam", adam),
    ("max_abs_diff", max_abs_diff),
    ("min_max", min_max),
    ("moments_nchw", moments_nchw),
    ("moments_nhwc", moments_nhwc),
];

const LEN: usize = 1 << 23;

fn add() -> Timing {
    let (a, b) = (values::<bf16>(LEN, 0), values::<bf16>(LEN, 1));
    compare(
        4 * LEN,
        blank::<bf16>(LEN),
        0.0,
        |cpu, y| {
            cpu.map((view(&a, [LEN]), view(&b, [LEN]), view_mut(y, [LEN])), |(a, b, y)| {
                y.set(a + b)
            })
        },
        |y| Zip::from(&mut y[..]).and(&a).and(&b).for_each(|y, &a, &b| *y = a + b),
    )
}

fn add_transposed() -> Timing {
    let shape = [2048; 2];
    let [a, b] = [0, 1].map(|seed| values::<f32>(2048 * 2048, seed));
    compare(
        8 * a.len(),
        blank::<f32>(a.len()),
        0.0,
        |cpu, y| {
            let b = View::new(&b, AnyLayout::new(&shape, &[1, 2048], 0)?)?;
            cpu.map((view(&a, shape), b, view_mut(y, shape)), |(a, b, y)| y.set(a + b))
        },
        |y| {
            Zip::from(array_mut(y, shape))
                .and(array(&a, shape))
                .and(array(&b, shape).t())
                .for_each(|y, a, b| *y = a + b)
        },
    )
}

fn bias_gelu() -> Timing {
    let shape = [LEN / 4096, 4096];
    let (x, bias) = (values::<bf16>(LEN, 0), values::<bf16>(4096, 1));
    compare(
        2 * LEN,
        blank::<bf16>(LEN),
        1e-2,
        |cpu, y| {
            cpu.map((view(&x, shape), view(&bias, [4096]), view_mut(y, shape)), |(x, b, y)| {
                y.set((x + b).gelu())
            })
        },
        |y| {
            Zip::from(array_mut(y, shape)).and(array(&x, shape)).and_broadcast(&bias).for_each(
                |y, x, b| {
                    let x = wide(x) + wide(b);
                    *y = bf16::from_f32(
                        0.5 * x * (1.0 + libm::erff(x * std::f32::consts::FRAC_1_SQRT_2)),
                    );
                },
            );
        },
    )
}

fn silu_mul() -> Timing {
    let (shape, x) = ([LEN / 16384, 8192], values::<bf16>(LEN, 0));
    compare(
        2 * LEN,
        blank::<bf16>(LEN / 2),
        1e-2,
        |cpu, y| {
            let half = |first| View::new(&x, AnyLayout::new(&shape, &[16384, 1], first)?);
            cpu.map((half(0)?, half(8192)?, view_mut(y, shape)), |(a, b, y)| y.set(a.silu() * b))
        },
        |y| {
            let (a, b) = array(&x, [shape[0], 16384]).split_at(Axis(1), 8192);
            Zip::from(array_mut(y, shape)).and(a).and(b).for_each(|y, a, b| {
                *y = bf16::from_f32(wide(a) / (1.0 + (-wide(a)).exp()) * wide(b));
            });
        },
    )
}

fn rope() -> Timing {
    let (whole, table) = ([2, 1024, 32, 128], [1024, 1, 64]);
    let (x, [cos, sin]) =
        (values::<bf16>(LEN, 0), [1, 2].map(|seed| values::<f32>(1024 * 64, seed)));
    compare(
        2 * LEN,
        blank::<bf16>(LEN),
        0.0,
        |cpu, y| {
            let half = |first| {
                View::new(&x, AnyLayout::new(&[2, 1024, 32, 64], &[1 << 22, 4096, 128, 1], first)?)
            };
            let (low, high) = view_mut(y, whole).split_at(3, 64)?;
            let operands = (half(0)?, half(64)?, view(&cos, table), view(&sin, table), low, high);
            cpu.map(operands, |(a, b, cos, sin, low, high)| {
                low.set(a * cos - b * sin);
                high.set(b * cos + a * sin);
            })
        },
        |y| {
            let ((a, b), (low, high)) =
                (array(&x, whole).split_at(Axis(3), 64), array_mut(y, whole).split_at(Axis(3), 64));
            let halves = Zip::from(low).and(high).and(a).and(b);
            halves.and_broadcast(array(&cos, table)).and_broadcast(array(&sin, table)).for_each(
                |low, high, a, b, cos, sin| {
                    *low = bf16::from_f32(wide(a) * cos - wide(b) * sin);
                    *high = bf16::from_f32(wide(b) * cos + wide(a) * sin);
                },
            );
        },
    )
}

fn image_normalize() -> Timing {
    let (pixels, mean, scale) = (1080 * 1920, [124.0_f32, 116.0, 104.0], [0.017_f32, 0.018, 0.019]);
    let x = bytes(3 * pixels);
    compare(
        x.len(),
        blank::<f16>(x.len()),
        0.0,
        |cpu, y| {
            let y = ViewMut::new(y, AnyLayout::new(&[pixels, 3], &[1, pixels as isize], 0)?)?;
            cpu.map(
                (view(&x, [pixels, 3]), view(&mean, [3]), view(&scale, [3]), y),
                |(x, m, s, y)| y.set((x.to::<f32>() - m) * s),
            )
        },
        |y| {
            let (x, mut y) = (array(&x, [pixels, 3]), array_mut(y, [3, pixels]));
            Zip::from(y.rows_mut()).and(x.columns()).and(&mean).and(&scale).for_each(
                |y, x, m, s| {
                    Zip::from(y).and(x).for_each(|y, x| *y = f16::from_f32((wide(x) - m) * s));
                },
            );
        },
    )
}

/// The state is updated in place, so it drifts while it is timed.
fn adam() -> Timing {
    const N: usize = LEN / 2;

    let [p, g, m, v] = [0, 1, 2, 3].map(|seed| values::<f32>(N, seed));
    compare(
        16 * N,
        (p, (m, v)),
        0.0,
        |cpu, (p, (m, v))| {
            cpu.map(
                (view_mut(p, [N]), view(&g, [N]), view_mut(m, [N]), view_mut(v, [N])),
                |(p, g, m, v)| {
                    let (first, second) =
                        (0.9 * m.get() + 0.1 * g, 0.999 * v.get() + 0.001 * g * g);
                    p.set(p.get() - 1e-3 * first / (second.abs().sqrt() + 1e-8));
                    m.set(first);
                    v.set(second);
                },
            )
        },
        |(p, (m, v))| {
            Zip::from(&mut p[..]).and(&g).and(&mut m[..]).and(&mut v[..]).for_each(|p, g, m, v| {
                (*m, *v) = (0.9 * *m + 0.1 * g, 0.999 * *v + 0.001 * g * g);
                *p -= 1e-3 * *m / (v.abs().sqrt() + 1e-8);
            });
        },
    )
}

fn max_abs_diff() -> Timing {
    let (a, b) = (values::<f32>(LEN, 0), values::<f32>(LEN, 1));
    compare(
        8 * LEN,
        blank::<f32>(1),
        0.0,
        |cpu, y| {
            cpu.map_reduce((view(&a, [LEN]), view(&b, [LEN])), |(a, b)| (a - b).abs().max())
                .map(|max| y[0] = max)
        },
        |y| y[0] = Zip::from(&a).and(&b).fold(0.0, |max: f32, a, b| max.max((a - b).abs())),
    )
}

fn min_max() -> Timing {
    let x = values::<bf16>(LEN, 0);
    compare(
        2 * LEN,
        blank::<f32>(2),
        0.0,
        |cpu, y| {
            cpu.map_reduce(view(&x, [LEN]), |x| (x.min(), x.max()))
                .map(|found| (y[0], y[1]) = found)
        },
        |y| {
            (y[0], y[1]) = Zip::from(&x)
                .fold((f32::MAX, f32::MIN), |(min, max), x| (min.min(wide(x)), max.max(wide(x))))
        },
    )
}

/// The peers of both moments take one pass, with sums in f64.
fn moments_nchw() -> Timing {
    let shape = [32, 64, 56 * 56];
    let (x, count) = (values::<f32>(shape.iter().product(), 0), f64::from(32 * 56 * 56));
    compare(
        4 * x.len(),
        (blank::<f32>(64), blank::<f32>(64)),
        1e-4,
        |cpu, (mean, variance)| {
            cpu.map_axes(
                (view(&x, shape), view_mut(mean, [64]), view_mut(variance, [64])),
                [0, 2],
                |(x, mean, variance)| {
                    mean.set(x.mean());
                    variance.set(x.variance(0));
                },
            )
        },
        |(mean, variance)| {
            Zip::from(&mut mean[..])
                .and(&mut variance[..])
                .and(array(&x, shape).axis_iter(Axis(1)))
                .for_each(|mean, variance, x| {
                    let (sum, squares) = x.fold((0.0, 0.0), |(sum, squares), &x| {
                        (sum + f64::from(x), squares + f64::from(x * x))
                    });
                    (*mean, *variance) =
                        ((sum / count) as f32, (squares / count - (sum / count).powi(2)) as f32);
                });
        },
    )
}

fn moments_nhwc() -> Timing {
    let shape = [LEN / 128, 128];
    let (x, count) = (values::<f16>(LEN, 0), shape[0] as f64);
    compare(
        2 * LEN,
        (blank::<f32>(128), blank::<f32>(128)),
        1e-4,
        |cpu, (mean, variance)| {
            cpu.map_axes(
                (view(&x, shape), view_mut(mean, [128]), view_mut(variance, [128])),
                [0],
                |(x, mean, variance)| {
                    mean.set(x.mean());
                    variance.set(x.variance(0));
                },
            )
        },
        |(mean, variance)| {
            let (mut sums, mut squares) = ([0.0; 128], [0.0; 128]);
            for row in array(&x, shape).rows() {
                Zip::from(&mut sums).and(&mut squares).and(row).for_each(|sum, squares, x| {
                    (*sum, *squares) = (*sum + x.to_f64(), *squares + x.to_f64().powi(2));
                });
            }
            Zip::from(&mut mean[..]).and(&mut variance[..]).and(&sums).and(&squares).for_each(
                |mean, variance, sum, squares| {
                    (*mean, *variance) =
                        ((sum / count) as f32, (squares / count - (sum / count).powi(2)) as f32);
                },
            );
        },
    )
}
