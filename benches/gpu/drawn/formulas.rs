//! The formulas that are drawn. `benches/drawn_peers.py` has their twins in PyTorch.

use tilex::{ConvertTo, Device, Float, Storable, Value, bf16};

use super::{Geometry, Layouts};
use crate::compare::Compared;
use crate::failure::Outcome;
use crate::job::{Job, job};
use crate::random::Sample;
use crate::table::Baking;

/// A short row may have almost no variance, and then the rounding of its mean is magnified 300 times.
const STANDARDISE_SLACK: f64 = 10.0;

pub fn job(
    name: &str,
    formula: &str,
    element: &str,
    geometry: &Geometry,
    baking: Baking,
) -> Outcome<Job> {
    let typed = match element {
        "bf16" => typed::<bf16, f32>,
        "f32" => typed::<f32, f32>,
        "f64" => typed::<f64, f64>,
        _ => return Err(format!("there is no type `{element}`, only bf16, f32 and f64").into()),
    };
    typed(name, formula, geometry.layouts(baking)?, geometry.reduced.clone().leak())
}

/// Formulas with operands of the same types share a call, which keeps the build short.
fn typed<T: Sample + Compared + Storable<Widened = W>, W: Float>(
    name: &str,
    formula: &str,
    Layouts { first, whole, weights, results }: Layouts,
    axes: &'static [usize],
) -> Outcome<Job> {
    let unary = |output, f: fn(Value<W>) -> Value<W>| -> Outcome<Job> {
        Ok(job!(name, (x: T = first) -> (y: T = output), |dev| {
            dev.map_axes((x, y), axes, |(x, y)| y.set(f(x)))
        }))
    };
    let binary = |second, output, f: fn(Value<W>, Value<W>) -> Value<W>| -> Outcome<Job> {
        Ok(job!(name, (x: T = first, z: T = second) -> (y: T = output), |dev| {
            dev.map_axes((x, z, y), axes, |(x, z, y)| y.set(f(x, z)))
        }))
    };
    match formula {
        "copy" => unary(whole, |x| x),
        "scale_shift" => {
            Ok(job!(name, (x: T = first, w: T = weights, b: T = weights) -> (y: T = whole), |dev| {
                dev.map((x, w, b, y), |(x, w, b, y)| y.set(x * w + b))
            }))
        }
        "gated" => binary(whole, whole, |x, z| x.silu() * z),
        "blend" => Ok(
            job!(name, (x: T = first, z: T = whole, mask: u8 = weights) -> (y: T = whole), |dev| {
                dev.map((x, z, mask, y), |(x, z, mask, y)| y.set(mask.lt(50).select::<W>(x, z)))
            }),
        ),
        "sum" => unary(results, |x| x.sum()),
        "argmax" => Ok(job!(name, (x: T = first) -> (y: i64 = results), |dev| {
            dev.map_axes((x, y), axes, |(x, y)| y.set(x.argmax()))
        })),
        "variance" => unary(results, |x| x.variance(0)),
        "log_sum_exp" => unary(results, |x| x.log_sum_exp()),
        "dot" => binary(weights, results, |x, w| (x * w).sum()),
        "distance" => binary(whole, results, |x, z| {
            let difference = x - z;
            (difference * difference).sum()
        }),
        "softmax" => unary(whole, |x| x.softmax()),
        "standardise" => {
            let job =
                unary(whole, |x| (x - x.mean()) * (x.variance(0) + number::<W>(1e-5)).rsqrt())?;
            Ok(Job { slack: STANDARDISE_SLACK, ..job })
        }
        "rms_norm" => {
            binary(weights, whole, |x, w| x * ((x * x).mean() + number::<W>(1e-6)).rsqrt() * w)
        }
        "quantise" => {
            Ok(job!(name, (x: T = first) -> (codes: i8 = whole, scales: f32 = results), |dev| {
                dev.map_axes((x, codes, scales), axes, |(x, codes, scales)| {
                    let scale = x.abs().max().maximum(number::<W>(1e-12)) / number::<W>(127.0);
                    scales.set(scale);
                    codes.set((x / scale).round());
                })
            }))
        }
        "softmax_backward" => binary(whole, whole, |x, z| x * (z - (x * z).sum())),
        _ => Err(format!("there is no formula `{formula}`").into()),
    }
}

/// Converted on the host, so that the kernel is the one that a literal would give.
fn number<W: Float>(value: f64) -> W {
    value.convert()
}
