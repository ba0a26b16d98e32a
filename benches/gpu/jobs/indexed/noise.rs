//! Random numbers inside a formula.

use tilex::{Device, Result, bf16, indices, random};

use super::Size;
use crate::job::{Job, job};

const SEED: u64 = 2024;
const DROPPED: f32 = 0.1;

pub fn all(size: Size) -> Result<Vec<Job>> {
    let (activations, samples) = ([size(1 << 27)], [size(1 << 26)]);
    Ok(vec![
        job!("dropout", (x: bf16 = activations) -> (y: bf16 = activations), |dev| {
            dev.map((x, indices((activations[0],)), y), |(x, index, y)| {
                let is_kept = random::uniform(SEED, index).ge(DROPPED);
                y.set(is_kept.select(x * (1.0 - DROPPED).recip(), 0.0));
            })
        }),
        job!("add_noise", (x: f32 = samples) -> (y: f32 = samples), |dev| {
            dev.map((x, indices((samples[0],)), y), |(x, index, y)| y.set(x + 0.1 * random::normal(SEED, index)))
        }),
    ])
}
