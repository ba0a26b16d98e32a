//! Fused jobs into and out of the small types.

use ndarray::{Axis, Zip};
use tilex::{ConvertTo, Device, Real, Value, View, ViewMut, bf16, e2m1, e4m3, f16, u4};

use crate::compare::{
    Job, Timing, array, array_mut, blank, bytes, compare, dense, values, view, view_mut, wide,
};
use crate::rows::{normalised, rms_factor};

pub const JOBS: &[Job] = &[
    ("token_i8", || quantise::<i8>([1024, 1, 1, 4096])),
    ("column_i8", column_i8),
    ("group_fp8", || quantise::<e4m3>([32768, 1, 1, 128])),
    ("block_fp8", || quantise::<e4m3>([8, 128, 32, 128])),
    ("rms_norm_fp8", rms_norm_fp8),
    ("mxfp8", mxfp8),
    ("nvfp4", nvfp4),
    ("dequantise_u4", dequantise_u4),
];

const LEN: usize = 1 << 22;

fn scale_of(x: Value<f32>, top: f32) -> Value<f32> {
    x.abs().max().maximum(1e-12) / top
}

fn greater(max: f32, x: &bf16) -> f32 {
    max.max(wide(x).abs())
}

/// With a scale for each block of axes 1 and 3.
fn quantise<U: Real>(shape: [usize; 4]) -> Timing {
    let (x, kept) = (values::<bf16>(LEN, 0), [shape[0], shape[2]]);
    let is_whole = ConvertTo::<f32>::convert(ConvertTo::<U>::convert(0.5_f32)) == 0.0;
    let top = if is_whole { 127.0 } else { 448.0 };
    compare(
        2 * LEN,
        (blank::<U>(LEN), blank::<f32>(kept[0] * kept[1])),
        0.0,
        |cpu, (y, scales)| {
            cpu.map_axes(
                (view(&x, shape), view_mut(y, shape), view_mut(scales, kept)),
                [1, 3],
                |(x, y, scales)| {
                    let scale = scale_of(x, top);
                    y.set(if is_whole { (x / scale).round() } else { x / scale });
                    scales.set(scale);
                },
            )
        },
        |(y, scales)| {
            let (flat, block) = ([shape[0] * shape[1], shape[2] * shape[3]], [shape[1], shape[3]]);
            let (x, mut y) = (array(&x, flat), array_mut(y, flat));
            Zip::from(y.exact_chunks_mut(block))
                .and(x.exact_chunks(block))
                .and(array_mut(scales, kept))
                .for_each(|y, x, slot| {
                    let scale = x.fold(1e-12, greater) / top;
                    *slot = scale;
                    match is_whole {
                        true => Zip::from(y)
                            .and(x)
                            .for_each(|y, x| *y = (wide(x) / scale).round_ties_even().convert()),
                        false => {
                            Zip::from(y).and(x).for_each(|y, x| *y = (wide(x) / scale).convert())
                        }
                    }
                });
        },
    )
}

fn column_i8() -> Timing {
    let (shape, x) = ([1024, 4096], values::<bf16>(LEN, 0));
    compare(
        2 * LEN,
        (blank::<i8>(LEN), blank::<f32>(4096)),
        0.0,
        |cpu, (y, scales)| {
            cpu.map_axes(
                (view(&x, shape), view_mut(y, shape), view_mut(scales, [4096])),
                [0],
                |(x, y, scales)| {
                    y.set((x / scale_of(x, 127.0)).round());
                    scales.set(scale_of(x, 127.0));
                },
            )
        },
        |(y, scales)| {
            let scales = &mut scales[..];
            scales.fill(1e-12);
            for row in array(&x, shape).rows() {
                Zip::from(&mut *scales).and(row).for_each(|max, x| *max = greater(*max, x));
            }
            scales.iter_mut().for_each(|max| *max /= 127.0);
            Zip::from(array_mut(y, shape))
                .and(array(&x, shape))
                .and_broadcast(&*scales)
                .for_each(|y, x, scale| *y = (wide(x) / scale).round_ties_even() as i8);
        },
    )
}

fn rms_norm_fp8() -> Timing {
    let (shape, x, weight) = ([1024, 4096], values::<bf16>(LEN, 0), values::<bf16>(4096, 1));
    // The two sums differ in their last bits, which may move a code by one.
    compare(
        2 * LEN,
        (blank::<e4m3>(LEN), blank::<f32>(1024)),
        0.125,
        |cpu, (y, scales)| {
            let operands = (
                view(&x, shape),
                view(&weight, [4096]),
                view_mut(y, shape),
                view_mut(scales, [1024]),
            );
            cpu.map_axes(operands, [1], |(x, w, y, scales)| {
                let x = normalised(x, w);
                y.set(x / scale_of(x, 448.0));
                scales.set(scale_of(x, 448.0));
            })
        },
        |(y, scales)| {
            let mut row = ndarray::Array1::zeros(4096);
            Zip::from(array_mut(y, shape).rows_mut())
                .and(array(&x, shape).rows())
                .and(&mut scales[..])
                .for_each(|y, x, slot| {
                    let factor = rms_factor(x);
                    Zip::from(&mut row)
                        .and(x)
                        .and(&weight)
                        .for_each(|y, x, w| *y = wide(x) * factor * wide(w));
                    let scale = row.fold(1e-12, |max: f32, x: &f32| max.max(x.abs())) / 448.0;
                    *slot = scale;
                    Zip::from(y).and(&row).for_each(|y, x| *y = e4m3::from_f32(x / scale));
                });
        },
    )
}

fn mxfp8() -> Timing {
    let (shape, x) = ([LEN / 32, 32], values::<bf16>(LEN, 0));
    compare(
        2 * LEN,
        (blank::<e4m3>(LEN), blank::<u8>(LEN / 32)),
        0.0,
        |cpu, (y, exponents)| {
            cpu.map_axes(
                (view(&x, shape), view_mut(y, shape), view_mut(exponents, [LEN / 32])),
                [1],
                |(x, y, exponents)| {
                    let exponent = (x.abs().max().to_bits() >> 23_u32).maximum(8) - 8;
                    y.set(x * Value::<f32>::from_bits((254 - exponent) << 23_u32));
                    exponents.set(exponent);
                },
            )
        },
        |(y, exponents)| {
            Zip::from(array_mut(y, shape).rows_mut())
                .and(array(&x, shape).rows())
                .and(&mut exponents[..])
                .for_each(|y, x, slot| {
                    let exponent = (x.fold(0.0, greater).to_bits() >> 23).saturating_sub(8);
                    let factor = f32::from_bits((254 - exponent) << 23);
                    *slot = exponent as u8;
                    Zip::from(y).and(x).for_each(|y, x| *y = e4m3::from_f32(wide(x) * factor));
                });
        },
    )
}

fn nvfp4() -> Timing {
    let (shape, x, global) = ([LEN / 16, 16], values::<bf16>(LEN, 0), [0.01_f32]);
    compare(
        2 * LEN,
        (blank::<u8>(LEN / 2), blank::<e4m3>(LEN / 16)),
        0.0,
        |cpu, (y, scales)| {
            let codes = ViewMut::from_bytes::<e2m1>(y, 0, dense(&shape))?;
            cpu.map_axes(
                (view(&x, shape), view(&global, [1]), codes, view_mut(scales, [LEN / 16])),
                [1],
                |(x, g, y, scales)| {
                    let scale = (x.abs().max() / 6.0 / g).clamp(1.0 / 64.0, 448.0).to::<e4m3>();
                    y.set(x * (1.0 / g / scale));
                    scales.set(scale);
                },
            )
        },
        |(y, scales)| {
            let (x, mut y) = (array(&x, [LEN / 16, 8, 2]), array_mut(y, [LEN / 16, 8]));
            Zip::from(y.rows_mut()).and(x.outer_iter()).and(&mut scales[..]).for_each(
                |y, x, scale| {
                    *scale = e4m3::from_f32(
                        (x.fold(0.0, greater) / 6.0 / global[0]).clamp(1.0 / 64.0, 448.0),
                    );
                    let factor = 1.0 / global[0] / scale.to_f32();
                    let code = |x| e2m1::from_f32(wide(x) * factor).to_bits();
                    let [low, high] = [0, 1].map(|half| x.index_axis_move(Axis(1), half));
                    Zip::from(y)
                        .and(low)
                        .and(high)
                        .for_each(|y, low, high| *y = code(low) | code(high) << 4);
                },
            );
        },
    )
}

fn dequantise_u4() -> Timing {
    let (shape, codes, scales) = ([LEN / 128, 128], bytes(LEN / 2), values::<f16>(LEN / 128, 0));
    compare(
        LEN / 2 + 2 * scales.len(),
        blank::<f16>(LEN),
        0.0,
        |cpu, y| {
            let codes = View::from_bytes::<u4>(&codes, 0, dense(&shape))?;
            cpu.map((codes, view(&scales, [shape[0], 1]), view_mut(y, shape)), |(q, s, y)| {
                y.set((q.to::<f32>() - 8.0) * s)
            })
        },
        |y| {
            let (codes, mut y) = (
                array(&codes, [shape[0], 64]),
                array_mut(y.as_chunks_mut::<2>().0, [shape[0], 64]),
            );
            Zip::from(y.rows_mut()).and(codes.rows()).and(&scales).for_each(|y, codes, scale| {
                let scale = wide(scale);
                Zip::from(y).and(codes).for_each(|y, q| {
                    *y = [q & 15, q >> 4].map(|q| f16::from_f32((f32::from(q) - 8.0) * scale))
                });
            });
        },
    )
}
