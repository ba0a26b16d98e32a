//! Softmax and RMSNorm over 256 MB of bf16, by the length of a row, along the last axis and the first.

use tilex::{Device, Result, bf16};

use super::{Size, rms_norm};
use crate::job::{Job, dense, job};

const ELEMENTS: usize = 128_000_000;
const LENGTHS: [usize; 30] = [
    2, 3, 5, 8, 13, 17, 32, 61, 64, 127, 197, 256, 509, 768, 1000, 2053, 4096, 5120, 8191, 12_288,
    16_384, 20_011, 32_768, 50_257, 65_536, 100_003, 131_072, 262_144, 500_009, 1_000_000,
];
/// These also run with every operand starting one element late.
const MISALIGNED: [usize; 7] = [3, 64, 1000, 4096, 32_768, 131_072, 1_000_000];

/// Names are `family/type/length/start`, as `chart.py` reads them.
pub fn sweep(size: Size) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for (axis, side) in [(1, "last"), (0, "first")] {
        let points = LENGTHS.map(|len| (len, 0)).into_iter().chain(MISALIGNED.map(|len| (len, 1)));
        for (len, late) in points {
            let (mut shape, mut weights) = ([size(ELEMENTS / len); 2], [1; 2]);
            (shape[axis], weights[axis]) = (len, len);
            let (matrix, weights) = (dense(&shape, late)?, dense(&weights, late)?);
            let name = |family| format!("{family}_{side}/bf16/{len}/{late}");
            jobs.push(job!(name("softmax"), (x: bf16 = matrix) -> (y: bf16 = matrix), |dev| {
                dev.map_axes((x, y), [axis], |(x, y)| y.set(x.softmax()))
            }));
            jobs.push(job!(name("rms_norm"), (x: bf16 = matrix, w: bf16 = weights) -> (y: bf16 = matrix), |dev| {
                dev.map_axes((x, w, y), [axis], |(x, w, y)| y.set(rms_norm(x, w)))
            }));
        }
    }
    Ok(jobs)
}
