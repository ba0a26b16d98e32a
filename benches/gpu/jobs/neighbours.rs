//! Jobs near the fused ones, of kinds that the drawn jobs lack.

use tilex::{Const, Device, Result, f16};

use super::Size;
use crate::job::{Job, job};

pub fn all(size: Size) -> Result<Vec<Job>> {
    let (groups, channels) = ([size(96), 4096, 32, 10], [32, 10]);
    let (pixels, narrow, column) = (size(80 << 20), [size(699_050), 96], [size(16_384), 4096, 1]);
    let (doubles, odd) = ([size(32_768), 1000], size(131_072));
    Ok(vec![
        job!("group_norm_nhwc", (x: f16 = groups, w: f16 = channels, b: f16 = channels) -> (y: f16 = groups), |dev| {
            dev.map_axes((x, w, b, y), [1, 3], |(x, w, b, y)| {
                y.set((x - x.mean()) * (x.variance(0) + 1e-5).rsqrt() * w + b);
            })
        }),
        grey(pixels)?,
        job!("layer_norm_96", (x: f32 = narrow, w: f32 = [96], b: f32 = [96]) -> (y: f32 = narrow), |dev| {
            dev.map_axes((x, w, b, y), [1], |(x, w, b, y)| {
                y.set((x - x.mean()) * (x.variance(0) + 1e-5).rsqrt() * w + b);
            })
        }),
        job!("softmax_trailing_1", (x: f32 = column) -> (y: f32 = column), |dev| {
            dev.map_axes((x, y), [1], |(x, y)| y.set(x.softmax()))
        }),
        shifted_views([size(8192).max(3), 8192])?,
        job!("log_softmax_f64", (x: f64 = doubles) -> (y: f64 = doubles), |dev| {
            dev.map_axes((x, y), [1], |(x, y)| y.set(x.log_softmax()))
        }),
        job!("max_and_argmax", (x: f16 = [odd, 1001]) -> (best: f16 = [odd], at: i64 = [odd]), |dev| {
            dev.map_axes((x, best, at), [1], |(x, best, at)| {
                best.set(x.max());
                at.set(x.argmax());
            })
        }),
    ])
}

/// The order of a float sum decides a rounding tie, so each level is held to the exact sum and not to the CPU's.
fn grey(pixels: usize) -> Result<Job> {
    let mut job = job!("grey", (x: u8 = [pixels, 3], w: f32 = [3]) -> (y: u8 = [pixels]), |dev| {
        dev.map_axes((x, w, y), [1], |(x, w, y)| y.set((x.to::<f32>() * w).sum().abs().round()))
    });
    job.outputs[0].judge = Some(Box::new(|inputs, levels| {
        let weights = inputs[1].as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes));
        inputs[0].chunks(3).zip(levels).enumerate().find_map(|(index, (pixel, &level))| {
            let parts = pixel.iter().zip(weights.clone()).map(|(&x, w)| x as f64 * w as f64);
            let exact = parts.sum::<f64>().abs().min(255.0);
            let is_wrong = (f64::from(level) - exact).abs() > 0.501;
            is_wrong.then(|| format!("pixel {index} is {level}, and should be {exact}"))
        })
    }));
    Ok(job)
}

/// A 5-point stencil, whose operands are five views of one grid.
fn shifted_views(grid @ [rows, columns]: [usize; 2]) -> Result<Job> {
    const ONE: Const<1> = Const;
    let inside = [rows - 2, columns - 2];
    Ok(job!("stencil_5_views", (x: f32 = grid) -> (y: f32 = inside), |dev| {
        let shifted = |down, across| x.slice(0, down, inside[0], ONE)?.slice(1, across, inside[1], ONE);
        let operands = (shifted(1, 1)?, shifted(0, 1)?, shifted(2, 1)?, shifted(1, 0)?, shifted(1, 2)?, y);
        dev.map(operands, |(centre, up, down, left, right, y)| y.set(up + down + left + right - centre * 4.0))
    }))
}
