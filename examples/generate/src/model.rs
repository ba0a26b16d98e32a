//! A Llama-style transformer, which reads one token at a time. Activations are f32.

use tilex::{AnyLayout, Device, Output, Result, RowMajor, Value, View, ViewMut};

use crate::config::Config;
use crate::matrix::{Array, fixed};
use crate::weights::{Layer, Weights};

/// Attention covers a multiple of this many positions, and masks those to come. The length is an
/// argument, but a GPU has other kernels for short and ragged ones, and each would cost a compilation.
const SPAN_STEP: usize = 64;

pub struct Model<'a, D: Device> {
    dev: &'a D,
    config: &'a Config,
    weights: &'a Weights<D>,
    /// The number of tokens read so far.
    position: usize,
    /// For each layer, a row for each position: its values, then its keys. The newest position's queries
    /// follow, in room that is not yet needed, so one call makes all three and one rotates the last two.
    caches: Vec<D::Buffer<f32>>,
    frequencies: Array<D>,
    residual: Array<D>,
    normed: Array<D>,
    scores: D::Buffer<f32>,
    attended: Array<D>,
    gated: Array<D>,
    logits: Array<D>,
}

impl<'a, D: Device> Model<'a, D> {
    /// Makes room to read `capacity` tokens.
    pub fn new(
        dev: &'a D,
        config: &'a Config,
        weights: &'a Weights<D>,
        capacity: usize,
    ) -> Result<Self> {
        let span = capacity.next_multiple_of(SPAN_STEP);
        let cache = |_| dev.zeros(span * 2 * config.key_size() + config.query_size());
        let vector = |len: usize| dev.zero_tensor(fixed([len])?);
        Ok(Model {
            dev,
            config,
            weights,
            position: 0,
            caches: (0..config.layers).map(cache).collect::<Result<_>>()?,
            frequencies: dev.tensor(&config.frequencies, fixed([config.head_size / 2])?)?,
            residual: vector(config.hidden)?,
            normed: vector(config.hidden)?,
            scores: dev.zeros(config.heads * span)?,
            attended: vector(config.query_size())?,
            gated: vector(config.intermediate)?,
            logits: vector(config.vocabulary)?,
        })
    }

    /// Runs the next token through the layers.
    pub fn read(&mut self, token: u32) -> Result<()> {
        self.weights.embedding.copy_row(self.dev, token as usize, &mut self.residual)?;
        for (index, layer) in self.weights.layers.iter().enumerate() {
            self.normalise(&layer.attention_norm)?;
            self.project(layer, index)?;
            self.attend(index)?;
            layer.output.multiply(self.dev, &self.attended, self.residual.view_mut(), add)?;
            self.normalise(&layer.mlp_norm)?;
            self.feed_forward(layer)?;
        }
        self.position += 1;
        Ok(())
    }

    /// The likeliest token to follow, or `None` if the logits are not all finite.
    pub fn predict(&mut self) -> Result<Option<u32>> {
        self.normalise(&self.weights.norm)?;
        let head = self.weights.head.as_ref().unwrap_or(&self.weights.embedding);
        head.multiply(self.dev, &self.normed, self.logits.view_mut(), Output::set)?;
        let (best, is_finite) =
            self.dev.map_reduce(&self.logits, |x| (x.argmax(), x.is_finite().all()))?;
        Ok(is_finite.then_some(best as u32))
    }

    /// Those of the last prediction.
    pub fn logits(&self) -> Result<Vec<f32>> {
        self.dev.download(self.logits.buffer())
    }

    /// RMSNorm, from `residual` to `normed`.
    fn normalise(&mut self, weight: &Array<D>) -> Result<()> {
        let epsilon = self.config.epsilon;
        self.dev.map_axes((&self.residual, weight, &mut self.normed), [0], |(x, weight, y)| {
            y.set(x * ((x * x).mean() + epsilon).rsqrt() * weight);
        })
    }

    /// Puts this position's values, keys and queries in a layer's cache, with RoPE on the last two.
    fn project(&mut self, layer: &Layer<D>, index: usize) -> Result<()> {
        let Config { heads, kv_heads, head_size, .. } = *self.config;
        let (cache, key_size) = (&mut self.caches[index], self.config.key_size());
        let row = self.position * 2 * key_size;
        let all = ViewMut::with_offset(cache, row, fixed([2 * key_size + heads * head_size])?)?;
        layer.projection.multiply(self.dev, &self.normed, all, Output::set)?;

        // Element i of a head's first half turns with element i of its second.
        let halves = fixed([kv_heads + heads, 2, head_size / 2])?;
        let (first, second) =
            ViewMut::with_offset(cache, row + key_size, halves)?.split_at(1, 1)?;
        let position = self.position as f32;
        self.dev.map((&self.frequencies, first, second), |(frequency, first, second)| {
            let angle = frequency * position;
            let (x, y, sin, cos) = (first.get(), second.get(), angle.sin(), angle.cos());
            first.set(x * cos - y * sin);
            second.set(y * cos + x * sin);
        })
    }

    /// Grouped attention over a layer's cache, into `attended`.
    ///
    /// The axes are the key-value head, the query head that shares it, the position, and the element.
    fn attend(&mut self, index: usize) -> Result<()> {
        let Config { heads, kv_heads, head_size, .. } = *self.config;
        let (dev, cache, key_size) = (self.dev, &self.caches[index], self.config.key_size());
        let (sharing, span) = (heads / kv_heads, (self.position + 1).next_multiple_of(SPAN_STEP));

        let per_head = fixed([kv_heads, sharing, 1, head_size])?;
        let per_position = RowMajor::new([kv_heads, sharing, span, 1]);
        let strides = [head_size as isize, 0, 2 * key_size as isize, 1];
        let cached = AnyLayout::new(&[kv_heads, 1, span, head_size], &strides, 0)?;
        let cached = cached.specialized_except([2]);

        let values = View::new(cache, cached)?;
        let keys = View::with_offset(cache, key_size, cached)?;
        let queries = View::with_offset(cache, (self.position + 1) * 2 * key_size, per_head)?;
        let mut scores = ViewMut::new(&mut self.scores, per_position)?;
        let attended = self.attended.view_mut().split(0, [kv_heads, sharing, head_size])?;

        let (scale, newest) = ((head_size as f32).sqrt().recip(), self.position as u64);
        let oldest = (self.position + 1).saturating_sub(self.config.window) as u64;
        dev.map_axes((queries, keys, scores.reborrow()), [3], |(query, key, score)| {
            score.set((query * key).sum() * scale);
        })?;
        dev.map_axes(scores.reborrow(), [2], |score| {
            let is_visible = Value::position(2).ge(oldest) & Value::position(2).le(newest);
            score.set(is_visible.select(score.get(), f32::NEG_INFINITY).softmax());
        })?;
        dev.map_axes((scores.as_view(), values, attended), [2], |(share, value, y)| {
            y.set((share * value).sum());
        })
    }

    /// Adds `down(silu(gate(normed)) * up(normed))` to `residual`.
    fn feed_forward(&mut self, layer: &Layer<D>) -> Result<()> {
        let Model { dev, normed, gated, residual, .. } = self;
        layer.up.multiply(dev, normed, gated.view_mut(), Output::set)?;
        layer
            .gate
            .multiply(dev, normed, gated.view_mut(), |y, gate| y.set(gate.silu() * y.get()))?;
        layer.down.multiply(dev, gated, residual.view_mut(), add)
    }
}

fn add(y: Output<f32>, product: Value<f32>) {
    y.set(y.get() + product);
}
