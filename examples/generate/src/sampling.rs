//! Chooses each row's next token from its logits, on the device.

use std::num::NonZeroU32;

use clap::Args;
use tilex::{Device, Result, Value, View, ViewMut, random};

use crate::batch::Batch;
use crate::matrix::{Array, fixed};
use crate::model::InRing;
use crate::request::Request;

/// The token of a row with a logit that is NaN or +∞.
const NO_TOKEN: i32 = -1;

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Sampling")]
pub struct Sampling {
    /// Divides the logits before a token is drawn. At 0, the likeliest is taken
    #[arg(long, default_value = "0", value_parser = temperature, allow_negative_numbers = true)]
    pub temperature: f32,
    /// Draw from the K likeliest tokens
    #[arg(long, value_name = "K", requires = "temperature")]
    top_k: Option<NonZeroU32>,
    /// Then keep the fewest that have a probability of P
    #[arg(long, value_name = "P", value_parser = probability, requires = "temperature")]
    top_p: Option<f32>,
    /// The seed of the first prompt's draws. Each later prompt has the next
    #[arg(long, default_value = "0", requires = "temperature")]
    seed: u64,
}

fn temperature(text: &str) -> Result<f32, &'static str> {
    let number = text.parse().ok().filter(|number| (0.0..f32::INFINITY).contains(number));
    number.ok_or("expected a number of 0 or more")
}

fn probability(text: &str) -> Result<f32, &'static str> {
    let number = text.parse().ok().filter(|number| (0.0..=1.0).contains(number));
    number.ok_or("expected a number from 0 to 1")
}

pub struct Sampler<D: Device> {
    sampling: Sampling,
    vocabulary: usize,
    pub logits: D::Buffer<f32>,
    seeds: Array<D, u64>,
    /// The repetition penalty, and which tokens each row has had.
    penalty: Option<(f32, Array<D, bool>)>,
}

impl<D: Device> Sampler<D> {
    /// For a batch of `rows`, of which the first are those of the requests.
    pub fn new(
        dev: &D,
        (sampling, penalty): (Sampling, Option<f32>),
        [rows, vocabulary]: [usize; 2],
        requests: &[Request],
    ) -> Result<Self> {
        let seed = |request: &Request| sampling.seed.wrapping_add(request.index as u64);
        let mut seeds = Vec::from_iter(requests.iter().map(seed));
        seeds.resize(rows, 0);
        let with_seen = |penalty| -> Result<_> {
            let mut seen = vec![false; rows * vocabulary];
            for (row, request) in seen.chunks_mut(vocabulary).zip(requests) {
                request.tokens.iter().for_each(|&token| row[token as usize] = true);
            }
            Ok((penalty, dev.tensor(&seen, fixed([rows, vocabulary])?)?))
        };
        Ok(Sampler {
            sampling,
            vocabulary,
            logits: dev.zeros(rows * vocabulary)?,
            seeds: dev.tensor(&seeds, fixed([rows, 1])?)?,
            penalty: penalty.map(with_seen).transpose()?,
        })
    }

    /// Moves each row on to its next position, and gives that a token.
    pub fn advance(&mut self, dev: &D, batch: &mut Batch<D>) -> Result<()> {
        let layout = fixed([batch.rows, self.vocabulary])?;
        if let Some((penalty, seen)) = &mut self.penalty {
            let logits = ViewMut::new(&mut self.logits, layout)?;
            dev.map(
                (&batch.positions, batch.tokens.table(), seen, logits),
                |(position, tokens, seen, x)| {
                    let last = tokens.at((Value::position(0), position.eval::<InRing>()));
                    let (is_seen, logit) =
                        (seen.get() | Value::position(1).to::<i32>().eq(last), x.get());
                    seen.set(is_seen);
                    x.set(
                        is_seen.select(
                            logit.lt(0.0).select(logit * *penalty, logit / *penalty),
                            logit,
                        ),
                    );
                },
            )?;
        }
        let logits = View::new(&self.logits, layout)?;
        let operands = (logits, &self.seeds, &mut batch.positions, batch.tokens.table_mut());
        dev.map_axes(operands, [1], |(x, seed, position, tokens)| {
            let (next, peak) = (position.get() + 1, x.max());
            let token = self.sampling.choose(x, peak, random::uniform(seed, next.to::<u64>()));
            let place = (Value::position(0), next.eval::<InRing>());
            tokens.put(place, peak.is_finite().select(token.to::<i32>(), NO_TOKEN));
            position.set(next);
        })
    }
}

impl Sampling {
    fn choose(self, logit: Value<f32>, peak: Value<f32>, draw: Value<f32>) -> Value<u64> {
        if self.temperature == 0.0 {
            return logit.argmax();
        }
        let mut weight = ((logit - peak) / self.temperature).exp();
        if let Some(k) = self.top_k {
            weight = logit.ge(logit.kth_largest(k.get())).select(weight, 0.0);
        }
        if let Some(p) = self.top_p.filter(|&p| p < 1.0) {
            weight = weight.ge(weight.nucleus(p)).select(weight, 0.0);
        }
        let running = weight.cumsum();
        running.le(draw * running.max()).count()
    }
}
