//! Fused jobs that reduce each row and then map it: softmax and the norms.

use ndarray::{ArrayView1, ArrayViewMut1, Axis, Zip};
use tilex::{ConvertTo, Device, Element, Real, Value, bf16, f16};

use crate::compare::{Job, Timing, array, array_mut, blank, compare, values, view, view_mut, wide};

pub const JOBS: &[Job] = &[
    ("cross_entropy", cross_entropy),
    ("softmax_197", || softmax::<f16>([20_000, 197, 1])),
    ("softmax_4096", || softmax::<bf16>([1024, 4096, 1])),
    ("softmax_32768", || softmax::<bf16>([128, 32768, 1])),
    ("softmax_131072", || softmax::<f32>([32, 131_072, 1])),
    ("softmax_channels", || softmax::<f32>([1, 21, 400 * 500])),
    ("decode_softmax", || softmax::<f32>([8, 151_936, 1])),
    ("causal_softmax", causal_softmax),
    ("rms_norm_128", || rms_norm([65536, 128])),
    ("rms_norm_4096", || rms_norm([2048, 4096])),
    ("decode_rms_norm", || rms_norm([32, 4096])),
    ("one_rms_norm", || rms_norm([1, 576])),
    ("add_rms_norm", add_rms_norm),
    ("layer_norm_768", layer_norm),
    ("group_norm_silu", group_norm_silu),
];

pub fn normalised(x: Value<f32>, weight: Value<f32>) -> Value<f32> {
    x * ((x * x).mean() + 1e-6).rsqrt() * weight
}

/// The factor of an RMS norm.
pub fn rms_factor<T: Real>(row: ArrayView1<'_, T>) -> f32 {
    (row.fold(0.0, |sum, x| sum + wide(x) * wide(x)) / row.len() as f32 + 1e-6).sqrt().recip()
}

/// `powers` has the row, and is used up.
fn softmax_of<T: Element>(mut powers: ArrayViewMut1<'_, f32>, y: ArrayViewMut1<'_, T>) {
    let max = powers.fold(f32::NEG_INFINITY, |max, &x| max.max(x));
    powers.mapv_inplace(|x| (x - max).exp());
    let factor = powers.sum().recip();
    Zip::from(y).and(&powers).for_each(|y, power| *y = (power * factor).convert());
}

fn cross_entropy() -> Timing {
    let shape = [128, 50257];
    let (x, targets) =
        (values::<bf16>(128 * 50257, 0), (0..128).map(|row| row * 389).collect::<Vec<i64>>());
    compare(
        2 * x.len(),
        blank::<f32>(128),
        1e-4,
        |cpu, y| {
            cpu.map_axes(
                (
                    view(&x, shape),
                    view(&x, shape).table(),
                    view(&targets, [128, 1]),
                    view_mut(y, [128]),
                ),
                [1],
                |(x, logits, target, y)| {
                    let (max, picked) = (x.max(), logits.at((Value::position(0), target)));
                    // Added to a large maximum first, the logarithm would be rounded away.
                    y.set((max - picked) + (x - max).exp().sum().ln());
                },
            )
        },
        |y| {
            Zip::from(&mut y[..]).and(array(&x, shape).rows()).and(&targets).for_each(
                |y, x, &target| {
                    let max = x.fold(f32::NEG_INFINITY, |max, x| max.max(wide(x)));
                    *y = (max - wide(&x[target as usize]))
                        + x.fold(0.0, |sum, x| sum + (wide(x) - max).exp()).ln();
                },
            );
        },
    )
}

/// Along the middle axis.
fn softmax<T: Real<Widened = f32>>(shape: [usize; 3]) -> Timing {
    let x = values::<T>(shape.iter().product(), 0);
    compare(
        size_of_val(&x[..]),
        blank::<T>(x.len()),
        if size_of::<T>() == 4 { 1e-4 } else { 1e-2 },
        |cpu, y| {
            cpu.map_axes((view(&x, shape), view_mut(y, shape)), [1], |(x, y)| y.set(x.softmax()))
        },
        |y| {
            let mut row = ndarray::Array1::zeros(shape[1]);
            Zip::from(array_mut(y, shape).lanes_mut(Axis(1)))
                .and(array(&x, shape).lanes(Axis(1)))
                .for_each(|y, x| {
                    Zip::from(&mut row).and(x).for_each(|copy, x| *copy = wide(x));
                    softmax_of(row.view_mut(), y);
                });
        },
    )
}

fn causal_softmax() -> Timing {
    let (shape, x) = ([4, 1024, 1024], values::<f16>(4 << 20, 0));
    compare(
        2 * x.len(),
        blank::<f16>(x.len()),
        1e-2,
        |cpu, y| {
            cpu.map_axes((view(&x, shape), view_mut(y, shape)), [2], |(x, y)| {
                y.set(
                    Value::position(2)
                        .le(Value::position(1))
                        .select(x * 0.125, f32::NEG_INFINITY)
                        .softmax(),
                );
            })
        },
        |y| {
            let mut row = ndarray::Array1::zeros(1024);
            Zip::indexed(array_mut(y, shape).rows_mut()).and(array(&x, shape).rows()).for_each(
                |(_, query), y, x| {
                    Zip::indexed(&mut row).and(x).for_each(|key, copy, x| {
                        *copy = if key <= query { wide(x) * 0.125 } else { f32::NEG_INFINITY };
                    });
                    softmax_of(row.view_mut(), y);
                },
            );
        },
    )
}

fn rms_norm(shape: [usize; 2]) -> Timing {
    let (x, weight) = (values::<bf16>(shape[0] * shape[1], 0), values::<bf16>(shape[1], 1));
    compare(
        2 * x.len(),
        blank::<bf16>(x.len()),
        1e-2,
        |cpu, y| {
            cpu.map_axes(
                (view(&x, shape), view(&weight, [shape[1]]), view_mut(y, shape)),
                [1],
                |(x, w, y)| y.set(normalised(x, w)),
            )
        },
        |y| {
            Zip::from(array_mut(y, shape).rows_mut()).and(array(&x, shape).rows()).for_each(
                |y, x| {
                    let factor = rms_factor(x);
                    Zip::from(y)
                        .and(x)
                        .and(&weight)
                        .for_each(|y, x, w| *y = bf16::from_f32(wide(x) * factor * wide(w)));
                },
            );
        },
    )
}

fn add_rms_norm() -> Timing {
    let (shape, len) = ([1024, 5120], 1024 * 5120);
    let (x, residual, weight) =
        (values::<bf16>(len, 0), values::<bf16>(len, 1), values::<bf16>(5120, 2));
    compare(
        4 * len,
        (blank::<bf16>(len), blank::<bf16>(len)),
        1e-2,
        |cpu, (y, h)| {
            let operands = (
                view(&x, shape),
                view(&residual, shape),
                view(&weight, [5120]),
                view_mut(y, shape),
                view_mut(h, shape),
            );
            cpu.map_axes(operands, [1], |(x, residual, w, y, h)| {
                h.set(x + residual);
                y.set(normalised(x + residual, w));
            })
        },
        |(y, h)| {
            let (mut y, mut h, mut row) =
                (array_mut(y, shape), array_mut(h, shape), ndarray::Array1::zeros(5120));
            let rows = Zip::from(y.rows_mut()).and(h.rows_mut());
            rows.and(array(&x, shape).rows()).and(array(&residual, shape).rows()).for_each(
                |y, h, x, residual| {
                    Zip::from(&mut row)
                        .and(x)
                        .and(residual)
                        .for_each(|sum, x, r| *sum = wide(x) + wide(r));
                    let factor = rms_factor(row.view());
                    Zip::from(y).and(h).and(&row).and(&weight).for_each(|y, h, &sum, w| {
                        (*y, *h) = (bf16::from_f32(sum * factor * wide(w)), bf16::from_f32(sum));
                    });
                },
            );
        },
    )
}

fn standardised(x: Value<f32>, weight: Value<f32>, bias: Value<f32>) -> Value<f32> {
    (x - x.mean()) * (x.variance(0) + 1e-5).rsqrt() * weight + bias
}

/// Copies a row, and gives its mean and the factor that standardises it.
fn statistics(copy: &mut [f32], x: &[f16]) -> (f32, f32) {
    Zip::from(&mut *copy).and(x).for_each(|copy, x| *copy = x.to_f32());
    let (row, count) = (ArrayView1::from(&*copy), x.len() as f32);
    let mean = row.sum() / count;
    (mean, (row.fold(0.0, |sum, x| sum + (x - mean) * (x - mean)) / count + 1e-5).sqrt().recip())
}

fn layer_norm() -> Timing {
    let (shape, x) = ([8192, 768], values::<f16>(8192 * 768, 0));
    let [weight, bias] = [1, 2].map(|seed| values::<f16>(768, seed));
    compare(
        2 * x.len(),
        blank::<f16>(x.len()),
        2e-3,
        |cpu, y| {
            let operands =
                (view(&x, shape), view(&weight, [768]), view(&bias, [768]), view_mut(y, shape));
            cpu.map_axes(operands, [1], |(x, w, b, y)| y.set(standardised(x, w, b)))
        },
        |y| {
            let mut row = [0.0; 768];
            for (y, x) in y.chunks_mut(768).zip(x.chunks(768)) {
                let (mean, factor) = statistics(&mut row, x);
                Zip::from(y).and(&row).and(&weight).and(&bias).for_each(|y, x, w, b| {
                    *y = f16::from_f32((x - mean) * factor * wide(w) + wide(b));
                });
            }
        },
    )
}

fn group_norm_silu() -> Timing {
    let (shape, x) = ([4, 32, 10, 4096], values::<f16>(4 * 320 * 4096, 0));
    let [weight, bias] = [1, 2].map(|seed| values::<f16>(320, seed));
    compare(
        2 * x.len(),
        blank::<f16>(x.len()),
        2e-3,
        |cpu, y| {
            let operands = (
                view(&x, shape),
                view(&weight, [32, 10, 1]),
                view(&bias, [32, 10, 1]),
                view_mut(y, shape),
            );
            cpu.map_axes(operands, [2, 3], |(x, w, b, y)| y.set(standardised(x, w, b).silu()))
        },
        |y| {
            let mut group = vec![0.0; 40960];
            for (number, (y, x)) in y.chunks_mut(40960).zip(x.chunks(40960)).enumerate() {
                let (mean, factor) = statistics(&mut group, x);
                let [w, b] =
                    [&weight, &bias].map(|all| array(&all[number % 32 * 10..][..10], [10, 1]));
                let elements = Zip::from(array_mut(y, [10, 4096])).and(array(&group, [10, 4096]));
                elements.and_broadcast(w).and_broadcast(b).for_each(|y, x, w, b| {
                    let x = (x - mean) * factor * wide(w) + wide(b);
                    *y = f16::from_f32(x / (1.0 + (-x).exp()));
                });
            }
        },
    )
}
