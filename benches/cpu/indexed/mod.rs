//! Tables, ragged rows and random numbers, beside the plain loops that would be written for them.

mod attention;
mod gathers;
mod noise;
mod ragged;
mod scatters;
mod stencils;

use crate::compare::Job;
use crate::measure::random;

pub const JOBS: [&[Job]; 6] =
    [attention::JOBS, gathers::JOBS, stencils::JOBS, scatters::JOBS, ragged::JOBS, noise::JOBS];

/// Numbers below a limit. A `skew` above 1 favours the least.
fn ids(len: usize, below: usize, skew: i32) -> Vec<i32> {
    random(len, |x| (f64::from(x).powi(skew) * below as f64) as i32)
}

fn shuffled(len: usize) -> Vec<i32> {
    let (mut order, keys): (Vec<_>, _) = ((0..len as i32).collect(), random(len, f32::to_bits));
    order.sort_by_key(|&index| keys[index as usize]);
    order
}

/// Lengths are uniform from 0 to twice the mean, or have a heavy tail: most are short, and a few hold a large part.
pub fn offsets(rows: usize, total: usize, is_skewed: bool) -> Vec<u32> {
    let weights = random(rows, |x| f64::from(1.0 - x).powf(if is_skewed { -0.9 } else { 1.0 }));
    let (scale, mut end) = (total as f64 / weights.iter().sum::<f64>(), 0.0);
    let ends = weights.iter().map(|weight| {
        end += weight;
        (end * scale).round() as u32
    });
    std::iter::once(0).chain(ends).collect()
}

pub fn rows(offsets: &[u32]) -> impl Iterator<Item = std::ops::Range<usize>> {
    offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
}
