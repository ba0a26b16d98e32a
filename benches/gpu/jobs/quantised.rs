//! The fused jobs that write or read 8 and 4 bits.

use tilex::quant::{self, MxRule};
use tilex::{Device, Result, bf16, e2m1, e4m3, e8m0, f16, u4};

use super::{Size, rms_norm};
use crate::job::{Job, job};

macro_rules! symmetric {
    ($name:expr, $code:ty, $shape:expr, $axes:expr, $scales:expr) => {
        job!($name, (x: bf16 = $shape) -> (codes: $code = $shape, scales: f32 = $scales), |dev| {
            dev.map_axes((x, codes, scales), $axes, |(x, codes, scales)| {
                let (code, scale) = quant::symmetric::<$code, f32>(x);
                codes.set(code);
                scales.set(scale);
            })
        })
    };
}

pub fn all(size: Size) -> Result<Vec<Job>> {
    let (rows, columns, blocks, outputs) = (size(32768), size(32768), size(128), size(65536));
    let (by_16, by_32, by_128) = ([rows, 256, 16], [rows, 128, 32], [rows, 32, 128]);
    Ok(vec![
        symmetric!("token_i8", i8, [rows, 4096], [1], [rows]),
        symmetric!("column_i8", i8, [4096, columns], [0], [columns]),
        symmetric!("group_fp8", e4m3, by_128, [2], [rows, 32]),
        symmetric!("block_fp8", e4m3, [blocks, 128, 64, 128], [1, 3], [blocks, 64]),
        job!(
            "rms_norm_fp8",
            (x: bf16 = [rows, 4096], w: bf16 = [4096]) -> (codes: e4m3 = [rows, 4096], scales: f32 = [rows]),
            |dev| dev.map_axes((x, w, codes, scales), [1], |(x, w, codes, scales)| {
                let (code, scale) = quant::symmetric::<e4m3, f32>(rms_norm(x, w));
                codes.set(code);
                scales.set(scale);
            }),
        ),
        job!("mxfp8", (x: bf16 = by_32) -> (codes: e4m3 = by_32, scales: e8m0 = [rows, 128]), |dev| {
            dev.map_axes((x, codes, scales), [2], |(x, codes, scales)| {
                let (code, scale) = quant::mx::<e4m3>(x, MxRule::Floor);
                codes.set(code);
                scales.set(scale);
            })
        }),
        job!("nvfp4", (x: bf16 = by_16, global: f32 = [1]) -> (codes: e2m1 = by_16, scales: e4m3 = [rows, 256]), |dev| {
            dev.map_axes((x, global, codes, scales), [2], |(x, global, codes, scales)| {
                // The input is random, and a tensor's scale is positive.
                let (code, scale) = quant::nvfp4(x, global.abs());
                codes.set(code);
                scales.set(scale);
            })
        }),
        job!("dequantise_u4", (codes: u4 = by_128, scales: f16 = [rows, 32, 1]) -> (y: f16 = by_128), |dev| {
            dev.map((codes, scales, y), |(code, scale, y)| y.set((code.to::<f32>() - 8.0) * scale))
        }),
        job!(
            "matvec_u4",
            (codes: u4 = [outputs, 64, 128], scales: f16 = [outputs, 64, 1], x: f16 = [64, 128]) -> (y: f32 = [outputs]),
            |dev| dev.map_axes((codes, scales, x, y), [1, 2], |(code, scale, x, y)| {
                y.set(((code.to::<f32>() - 8.0) * scale * x).sum());
            }),
        ),
    ])
}
