//! Products of a matrix and a vector, with the weights in each type that language models use.

use ndarray::Zip;
use tilex::{Device, Real, View, bf16, e2m1, e4m3, f16, u4};

use crate::compare::{
    Job, Timing, array, blank, bytes, compare, dense, values, view, view_mut, wide,
};

pub const JOBS: &[Job] = &[
    ("matvec_f32", || matvec::<f32>([4096, 4096])),
    ("matvec_bf16", || matvec::<bf16>([8192, 4096])),
    ("matvec_f16", || matvec::<f16>([8192, 4096])),
    ("matvec_fp8", || matvec::<e4m3>([8192, 4096])),
    ("matvec_u4", || matvec_u4([8192, 32, 128])),
    ("matvec_nvfp4", matvec_nvfp4),
    ("vecmat", vecmat),
    ("decode_f32", || matvec::<f32>([1536, 576])),
    ("decode_bf16", || matvec::<bf16>([1536, 576])),
    ("decode_bf16_1536", || matvec::<bf16>([576, 1536])),
    ("decode_fp8", || matvec::<e4m3>([1536, 576])),
    ("decode_u4", || matvec_u4([1536, 9, 64])),
];

fn matvec<T: Real<Widened = f32>>(shape @ [rows, len]: [usize; 2]) -> Timing {
    let (weights, x) = (values::<T>(rows * len, 0), values::<f32>(len, 1));
    compare(
        size_of_val(&weights[..]),
        blank::<f32>(rows),
        1e-4,
        |cpu, y| {
            cpu.map_axes(
                (view(&weights, shape), view(&x, [len]), view_mut(y, [rows])),
                [1],
                |(w, x, y)| y.set((w * x).sum()),
            )
        },
        |y| {
            Zip::from(&mut y[..]).and(array(&weights, shape).rows()).for_each(|y, row| {
                *y = Zip::from(row).and(&x).fold(0.0, |sum, w, x| sum + wide(w) * x)
            });
        },
    )
}

/// The peer of 4-bit weights, which have a scale for each `group`.
fn by_groups<S: Real>(
    y: &mut [f32],
    codes: &[u8],
    scales: &[S],
    x: &[f32],
    group: usize,
    decode: impl Fn(u8) -> f32,
) {
    let (rows, groups) = (y.len(), x.len() / group);
    let (codes, x) =
        (array(codes, [rows, groups, group / 2]), array(x.as_chunks::<2>().0, [groups, group / 2]));
    Zip::from(y).and(codes.outer_iter()).and(array(scales, [rows, groups]).rows()).for_each(
        |y, codes, scales| {
            *y = Zip::from(codes.rows()).and(x.rows()).and(scales).fold(
                0.0,
                |sum, codes, x, scale| {
                    let pair = |sum, q: &u8, x: &[f32; 2]| {
                        sum + (decode(q & 15) * x[0] + decode(q >> 4) * x[1])
                    };
                    sum + wide(scale) * Zip::from(codes).and(x).fold(0.0, pair)
                },
            );
        },
    );
}

fn matvec_u4(shape @ [rows, groups, group]: [usize; 3]) -> Timing {
    let (codes, scales, x) = (
        bytes(rows * groups * group / 2),
        values::<f16>(rows * groups, 0),
        values::<f32>(groups * group, 1),
    );
    compare(
        codes.len() + 2 * scales.len(),
        blank::<f32>(rows),
        1e-4,
        |cpu, y| {
            let codes = View::from_bytes::<u4>(&codes, 0, dense(&shape))?;
            let operands = (
                codes,
                view(&scales, [rows, groups, 1]),
                view(&x, [groups, group]),
                view_mut(y, [rows]),
            );
            cpu.map_axes(operands, [1, 2], |(q, s, x, y)| {
                y.set(((q.to::<f32>() - 8.0) * s * x).sum())
            })
        },
        |y| by_groups(y, &codes, &scales, &x, group, |q| f32::from(q) - 8.0),
    )
}

fn matvec_nvfp4() -> Timing {
    let (codes, scales, x) =
        (bytes(8192 * 2048), values::<e4m3>(8192 * 256, 0), values::<f32>(4096, 1));
    let table: [f32; 16] = std::array::from_fn(|code| e2m1::from_bits(code as u8).to_f32());
    compare(
        codes.len() + scales.len(),
        blank::<f32>(8192),
        1e-4,
        |cpu, y| {
            let codes = View::from_bytes::<e2m1>(&codes, 0, dense(&[8192, 256, 16]))?;
            let operands =
                (codes, view(&scales, [8192, 256, 1]), view(&x, [256, 16]), view_mut(y, [8192]));
            cpu.map_axes(operands, [1, 2], |(q, s, x, y)| y.set((q * s * x).sum()))
        },
        |y| by_groups(y, &codes, &scales, &x, 16, |q| table[usize::from(q)]),
    )
}

fn vecmat() -> Timing {
    let (shape, weights, x) =
        ([8192, 4096], values::<bf16>(8192 * 4096, 0), values::<bf16>(8192, 1));
    compare(
        2 * weights.len(),
        blank::<f32>(4096),
        1e-4,
        |cpu, y| {
            cpu.map_axes(
                (view(&weights, shape), view(&x, [8192, 1]), view_mut(y, [4096])),
                [0],
                |(w, x, y)| y.set((w * x).sum()),
            )
        },
        |y| {
            y.fill(0.0);
            Zip::from(array(&weights, shape).rows()).and(&x).for_each(|row, x| {
                let x = wide(x);
                Zip::from(&mut y[..]).and(row).for_each(|y, w| *y += wide(w) * x);
            });
        },
    )
}
