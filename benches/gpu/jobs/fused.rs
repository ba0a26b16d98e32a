//! The fused jobs of a transformer and of a vision model.

use tilex::{Const, Device, Result, Value, bf16, f16};

use super::{Size, rms_norm};
use crate::job::{Job, dense, job};

const ZERO: Const<0> = Const;
const ONE: Const<1> = Const;

pub fn maps(size: Size) -> Result<Vec<Job>> {
    let (long, parameters, side) = ([size(1 << 27)], [size(1 << 25)], size(8192));
    let (tokens, gated) = ([size(32768), 4096], size(16384));
    let (heads, angles) = ([8, size(4096), 32, 2, 64], [size(4096), 1, 1, 64]);
    let height = size(1080);
    Ok(vec![
        job!("add", (a: bf16 = long, b: bf16 = long) -> (y: bf16 = long), |dev| {
            dev.map((a, b, y), |(a, b, y)| y.set(a + b))
        }),
        job!(
            "add_transposed",
            (a: f32 = [side, 8192], b: f32 = [8192, side]) -> (y: f32 = [side, 8192]),
            |dev| dev.map((a, b.permute((ONE, ZERO))?, y), |(a, b, y)| y.set(a + b)),
        ),
        job!("bias_gelu", (x: bf16 = tokens, bias: bf16 = [4096]) -> (y: bf16 = tokens), |dev| {
            dev.map((x, bias, y), |(x, bias, y)| y.set((x + bias).gelu()))
        }),
        job!("silu_mul", (x: bf16 = [gated, 2, 8192]) -> (y: bf16 = [gated, 1, 8192]), |dev| {
            let (gate, up) = (x.slice(ONE, ZERO, ONE, ONE)?, x.slice(ONE, ONE, ONE, ONE)?);
            dev.map((gate, up, y), |(gate, up, y)| y.set(gate.silu() * up))
        }),
        job!("rope", (x: bf16 = heads, cos: f32 = angles, sin: f32 = angles) -> (y: bf16 = heads), |dev| {
            let (a, b) = (x.slice(Const::<3>, ZERO, ONE, ONE)?, x.slice(Const::<3>, ONE, ONE, ONE)?);
            let (front, back) = y.split_at(Const::<3>, 1)?;
            dev.map((a, b, cos, sin, front, back), |(a, b, cos, sin, front, back)| {
                front.set(a * cos - b * sin);
                back.set(b * cos + a * sin);
            })
        }),
        job!(
            "image_normalize",
            (x: u8 = [16, height, 1920, 3], mean: f32 = [3], scale: f32 = [3])
                -> (y: f16 = dense(&[16, 3, height, 1920], 0)?.permute([0, 2, 3, 1])?),
            |dev| dev.map((x, mean, scale, y), |(x, mean, scale, y)| y.set((x.to::<f32>() - mean) * scale)),
        ),
        job!(
            "adam",
            (p: f32 = parameters, g: f32 = parameters, m: f32 = parameters, v: f32 = parameters)
                -> (new_p: f32 = parameters, new_m: f32 = parameters, new_v: f32 = parameters),
            |dev| dev.map((p, g, m, v, new_p, new_m, new_v), |(p, g, m, v, new_p, new_m, new_v)| {
                let (m, v) = (m * 0.9 + g * 0.1, v * 0.999 + g * 0.001 * g);
                new_p.set(p - m * 1e-3 / (v.abs().sqrt() + 1e-8));
                new_m.set(m);
                new_v.set(v);
            }),
        ),
    ])
}

pub fn reductions(size: Size) -> Result<Vec<Job>> {
    let (long, batch, rows, tokens) = ([size(1 << 26)], size(256), size(32768), size(2048));
    Ok(vec![
        job!("max_abs_diff", (a: f32 = long, b: f32 = long) -> (y: f32 = [1]), |dev| {
            dev.map_axes((a, b, y), [0], |(a, b, y)| y.set((a - b).abs().max()))
        }),
        job!("min_max", (x: bf16 = [size(1 << 27)]) -> (low: bf16 = [1], high: bf16 = [1]), |dev| {
            dev.map_axes((x, low, high), [0], |(x, low, high)| {
                low.set(x.min());
                high.set(x.max());
            })
        }),
        job!("moments_nchw", (x: f32 = [batch, 64, 56, 56]) -> (variance: f32 = [64], mean: f32 = [64]), |dev| {
            dev.map_axes((x, variance, mean), [0, 2, 3], |(x, variance, mean)| {
                variance.set(x.variance(0));
                mean.set(x.mean());
            })
        }),
        job!("moments_nhwc", (x: f16 = [batch, 56, 56, 128]) -> (variance: f16 = [128], mean: f16 = [128]), |dev| {
            dev.map_axes((x, variance, mean), [0, 1, 2], |(x, variance, mean)| {
                variance.set(x.variance(0));
                mean.set(x.mean());
            })
        }),
        job!("matvec", (w: bf16 = [rows, 4096], x: bf16 = [4096]) -> (y: bf16 = [rows]), |dev| {
            dev.map_axes((w, x, y), [1], |(w, x, y)| y.set((w * x).sum()))
        }),
        job!("vecmat", (w: bf16 = [rows, 4096], x: bf16 = [rows, 1]) -> (y: bf16 = [4096]), |dev| {
            dev.map_axes((w, x, y), [0], |(w, x, y)| y.set((w * x).sum()))
        }),
        job!("cross_entropy", (x: bf16 = [tokens, 50257], label: i64 = [tokens, 1]) -> (loss: f32 = [tokens]), |dev| {
            dev.map_axes((x, x.table(), label, loss), [1], |(x, logits, label, loss)| {
                let (max, picked) = (x.max(), logits.at((Value::position(0), label)));
                // Added to a large maximum first, the logarithm would be rounded away.
                loss.set((max - picked) + (x - max).exp().sum().ln());
            })
        }),
    ])
}

macro_rules! softmax {
    ($name:expr, $type:ty, $shape:expr, $axis:expr) => {
        job!($name, (x: $type = $shape) -> (y: $type = $shape), |dev| {
            dev.map_axes((x, y), [$axis], |(x, y)| y.set(x.softmax()))
        })
    };
}

fn rms_norm_of_rows(name: &str, rows: usize, len: usize) -> Result<Job> {
    Ok(job!(name, (x: bf16 = [rows, len], w: bf16 = [len]) -> (y: bf16 = [rows, len]), |dev| {
        dev.map_axes((x, w, y), [1], |(x, w, y)| y.set(rms_norm(x, w)))
    }))
}

fn layer_norm(x: Value<f32>, weight: Value<f32>, bias: Value<f32>) -> Value<f32> {
    (x - x.mean()) * (x.variance(0) + 1e-5).rsqrt() * weight + bias
}

pub fn rows(size: Size) -> Result<Vec<Job>> {
    let (scores, wide, narrow) =
        ([size(128), 1024, 1024], [size(16384), 5120], [size(174_000), 768]);
    let (groups, channels) = ([size(96), 32, 10, 64 * 64], [32, 10, 1]);
    Ok(vec![
        softmax!("softmax_197", f16, [size(680_000), 197], 1),
        softmax!("softmax_4096", bf16, [size(32768), 4096], 1),
        softmax!("softmax_32768", bf16, [size(4096), 32768], 1),
        softmax!("softmax_131072", f32, [size(512), 131_072], 1),
        softmax!("softmax_channels", f32, [16, 21, size(400), 500], 1),
        job!("causal_softmax", (x: f16 = scores) -> (y: f16 = scores), |dev| {
            dev.map_axes((x, y), [2], |(x, y)| {
                let visible = Value::position(2).le(Value::position(1));
                y.set(visible.select(x * 0.125, f32::NEG_INFINITY).softmax());
            })
        }),
        rms_norm_of_rows("rms_norm_128", size(1 << 20), 128)?,
        rms_norm_of_rows("rms_norm_4096", size(32768), 4096)?,
        job!(
            "add_rms_norm",
            (x: bf16 = wide, residual: bf16 = wide, w: bf16 = [5120]) -> (y: bf16 = wide, sum: bf16 = wide),
            |dev| dev.map_axes((x, residual, w, y, sum), [1], |(x, residual, w, y, sum)| {
                let h = x + residual;
                y.set(rms_norm(h, w));
                sum.set(h);
            }),
        ),
        job!("layer_norm_768", (x: f16 = narrow, w: f16 = [768], b: f16 = [768]) -> (y: f16 = narrow), |dev| {
            dev.map_axes((x, w, b, y), [1], |(x, w, b, y)| y.set(layer_norm(x, w, b)))
        }),
        job!("group_norm_silu", (x: f16 = groups, w: f16 = channels, b: f16 = channels) -> (y: f16 = groups), |dev| {
            dev.map_axes((x, w, b, y), [2, 3], |(x, w, b, y)| y.set(layer_norm(x, w, b).silu()))
        }),
    ])
}

/// The small jobs of generating one token for a few sequences.
pub fn decoding(_: Size) -> Result<Vec<Job>> {
    Ok(vec![
        rms_norm_of_rows("decode_rms_norm", 32, 4096)?,
        softmax!("decode_softmax", f32, [8, 151_936], 1),
    ])
}
