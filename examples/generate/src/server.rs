//! Decides which requests run, and steps them together until all have ended.

use std::collections::VecDeque;
use std::time::Instant;

use tilex::Device;

use crate::Fallible;
use crate::batch::{Batch, KEPT_TOKENS};
use crate::cache::Cache;
use crate::config::Generation;
use crate::model::Model;
use crate::request::Request;
use crate::sampling::{Sampler, Sampling};

/// A prompt is read this many tokens at a time, and its end in the smaller pieces. Each size has its own kernels.
const PROMPT_ROWS: [usize; 2] = [64, 16];
/// The steps from one look at the tokens to the next, where they are a graph. The GPU is idle during a look.
const GRAPH_BURST: usize = 8;

pub struct Server<'a, D: Device> {
    pub model: Model<'a, D>,
    pub generation: &'a Generation,
    pub sampling: Sampling,
    /// The most requests that run together.
    pub batch: usize,
    pub burst: Option<usize>,
    /// Whether each token comes with its logits.
    pub wants_logits: bool,
}

/// A token that has been added to a request.
pub struct Token<'a> {
    pub request: usize,
    pub id: u32,
    /// Whether it is the request's last, and whether that is because the model ended the text.
    pub is_last: bool,
    pub is_end: bool,
    pub logits: &'a [f32],
    /// The time of its step, and the requests that shared that.
    pub seconds: f32,
    pub requests: usize,
}

impl<D: Device> Server<'_, D> {
    /// Requests start in order. Each gets all the pages that it may need, so none ever waits for more.
    pub fn serve(
        &self,
        cache: &mut Cache<D>,
        mut waiting: VecDeque<Request>,
        take: &mut dyn FnMut(Token) -> Fallible<()>,
    ) -> Fallible<()> {
        let mut running = Vec::new();
        loop {
            while running.len() < self.batch
                && let Some(pages) = waiting.front().and_then(|next| cache.lend(next.room()))
                && let Some(request) = waiting.pop_front()
            {
                let request = Request { pages, ..request };
                self.read_prompt(cache, &request)?;
                running.push(request);
            }
            if running.is_empty() {
                assert!(waiting.is_empty(), "each request fits an empty cache");
                return Ok(());
            }
            self.decode(cache, &mut running, take)?;
            for ended in running.extract_if(.., |request| request.tokens_left() == 0) {
                cache.take_back(&ended.pages);
            }
        }
    }

    /// Reads all but the last token, which is left to the step that predicts the next.
    fn read_prompt(&self, cache: &mut Cache<D>, request: &Request) -> Fallible<()> {
        let (&Model { dev, config, .. }, [many, few]) = (&self.model, PROMPT_ROWS);
        let mut start = 0;
        while start < request.position() {
            let rows = if request.position() - start > many - few { many } else { few };
            self.model.read(&mut Batch::of_prompt(dev, config, request, start, rows)?, cache)?;
            start += rows;
        }
        Ok(dev.synchronize()?)
    }

    /// Replays one step until a request ends, or outgrows the span of attention.
    fn decode(
        &self,
        cache: &mut Cache<D>,
        requests: &mut [Request],
        take: &mut dyn FnMut(Token) -> Fallible<()>,
    ) -> Fallible<()> {
        let (&Model { dev, config, .. }, count) = (&self.model, requests.len());
        let batch = Batch::of_last_tokens(dev, config, requests)?;
        let (span, shape) = (batch.span, [batch.rows, config.vocabulary]);
        let sampler =
            Sampler::new(dev, (self.sampling, self.generation.penalty()), shape, requests)?;
        let mut step = dev.record((batch, sampler, cache), |dev, (batch, sampler, cache)| {
            self.model.read(batch, cache)?;
            self.model.predict(batch, &mut sampler.logits)?;
            sampler.advance(dev, batch)
        });

        let steps_left = |request: &Request| request.tokens_left().min(span - request.position());
        while let Some(left @ 1..) = requests.iter().map(steps_left).min() {
            let burst = self.burst.unwrap_or(if step.is_graph() { GRAPH_BURST } else { 1 });
            let (steps, start) =
                (if self.wants_logits { 1 } else { burst.min(left) }, Instant::now());
            (0..steps).try_for_each(|_| step.replay())?;
            let (batch, sampler, _) = step.state();
            let rings = dev.download(batch.tokens.buffer())?;
            let seconds = start.elapsed().as_secs_f32() / steps as f32;
            let logits =
                if self.wants_logits { dev.download(&sampler.logits)? } else { Vec::new() };

            for (row, request) in requests.iter_mut().enumerate() {
                let logits = logits.chunks(config.vocabulary).nth(row).unwrap_or_default();
                for _ in 0..steps {
                    let id = u32::try_from(
                        rings[row * KEPT_TOKENS + request.tokens.len() % KEPT_TOKENS],
                    )
                    .map_err(|_| "the logits are not finite; are the weights damaged?")?;
                    request.tokens.push(id);
                    let is_end = self.generation.ends_at(id);
                    let is_last = is_end || request.tokens_left() == 0;
                    take(Token {
                        request: request.index,
                        id,
                        is_last,
                        is_end,
                        logits,
                        seconds,
                        requests: count,
                    })?;
                    if is_last {
                        request.full = request.tokens.len();
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}
