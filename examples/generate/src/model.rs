//! A Llama-style transformer, which reads a batch of tokens. Activations are f32.
//!
//! A single row is bound by its launches, so its norms and its writes to the cache are parts of its products. Several
//! rows are bound by arithmetic, so their products do nothing else.

use tilex::{Const, Device, Ik, Mod, Output, Result, Table, TableMut, Value, View, ViewMut};

use crate::attention::attend;
use crate::batch::{Batch, KEPT_TOKENS};
use crate::cache::Cache;
use crate::config::Config;
use crate::matrix::{COLUMNS, Matrix, Numbers, fixed};
use crate::weights::{Layer, Weights};

/// Where a position's token is in its row's ring.
pub type InRing = Mod<Ik, Const<KEPT_TOKENS>>;

pub struct Model<'a, D: Device> {
    pub dev: &'a D,
    pub config: &'a Config,
    pub weights: &'a Weights<D>,
}

impl<D: Device> Model<'_, D> {
    /// Runs the batch through the layers, and leaves its keys and values in the cache.
    pub fn read(&self, batch: &mut Batch<D>, cache: &mut Cache<D>) -> Result<()> {
        let add = |y: Output<f32>, product| y.set(y.get() + product);
        self.embed(batch)?;
        for (index, layer) in self.weights.layers.iter().enumerate() {
            self.project(layer, batch, cache, index)?;
            attend(self.dev, self.config, batch, cache, index)?;
            self.multiply(&layer.output, batch.rows, &batch.attended, &mut batch.residual, add)?;
            self.gate(layer, batch)?;
            self.multiply(&layer.down, batch.rows, &batch.gated, &mut batch.residual, add)?;
        }
        Ok(())
    }

    /// The logits of the token that follows each row's.
    pub fn predict(&self, batch: &mut Batch<D>, logits: &mut D::Buffer<f32>) -> Result<()> {
        self.normalise(&self.weights.norm, batch)?;
        let head = self.weights.head.as_ref().unwrap_or(&self.weights.embedding);
        self.multiply(head, batch.rows, &batch.normed, logits, Output::set)
    }

    fn embed(&self, batch: &mut Batch<D>) -> Result<()> {
        let Config { vocabulary, hidden, .. } = *self.config;
        let operands = (
            &batch.positions,
            batch.tokens.table(),
            batch.slots.view().broadcast((batch.rows, batch.span))?.table(),
            self.weights.embedding.codes.view(0, fixed([vocabulary, hidden])?)?.table(),
            batch.places.table_mut(),
            ViewMut::new(&mut batch.residual, fixed([batch.rows, hidden])?)?,
        );
        self.dev.map_axes(operands, [1], |(position, tokens, slots, words, places, y)| {
            let [row, channel] = [0, 1].map(Value::position);
            places.put((row, 0), position);
            places.put((row, 1), slots.at((row, position)));
            // The host may not yet have seen that a row's logits were not finite, and that it has no token.
            y.set(words.or(0.0).at((tokens.at((row, position.eval::<InRing>())), channel)));
        })
    }

    /// RMSNorm, from `residual` to `normed`.
    fn normalise(&self, weight: &Numbers<D>, batch: &mut Batch<D>) -> Result<()> {
        let (hidden, rows) = (self.config.hidden, fixed([batch.rows, self.config.hidden])?);
        let (x, y) = (View::new(&batch.residual, rows)?, ViewMut::new(&mut batch.normed, rows)?);
        self.dev.map_axes((x, weight.view(0, fixed([hidden])?)?, y), [1], |(x, weight, y)| {
            y.set(x * self.norm_scale(x) * weight);
        })
    }

    fn norm_scale(&self, x: Value<f32>) -> Value<f32> {
        ((x * x).mean() + self.config.epsilon).rsqrt()
    }

    /// Gives `store` each element of `y`, and that of the matrix's product with each row of `x`.
    fn multiply(
        &self,
        matrix: &Matrix<D>,
        rows: usize,
        x: &D::Buffer<f32>,
        y: &mut D::Buffer<f32>,
        store: impl FnOnce(Output<f32>, Value<f32>),
    ) -> Result<()> {
        let ([codes, scales, zeros], x) = (matrix.whole()?, View::new(x, matrix.vectors(rows)?)?);
        let y = ViewMut::new(y, fixed([rows, 1, matrix.rows()])?)?;
        self.dev.map_axes((codes, scales, zeros, x, y), COLUMNS, |(code, scale, zero, x, y)| {
            store(y, matrix.times([code, scale, zero], x));
        })
    }

    /// Makes each row's queries, and puts its keys and values in the cache.
    fn project(
        &self,
        layer: &Layer<D>,
        batch: &mut Batch<D>,
        cache: &mut Cache<D>,
        index: usize,
    ) -> Result<()> {
        let (&Config { heads, kv_heads, head_size, .. }, rows) = (self.config, batch.rows);
        let (matrix, cached) = (&layer.projection, cache.layout(2 * kv_heads)?);
        if rows > 1 {
            self.normalise(&layer.attention_norm, batch)?;
            self.multiply(matrix, rows, &batch.normed, &mut batch.projected, Output::set)?;
        }
        let (finish, places) = (layer.finish.table(), batch.places.table());
        let queries =
            ViewMut::new(&mut batch.queries, fixed([rows, heads, head_size])?)?.table_mut();
        let cache = cache.layers[index].view_mut(cached)?.table_mut();
        if rows > 1 {
            let half =
                fixed([rows, 2 * kv_heads + heads, head_size])?.slice(2, 0, head_size / 2, 1)?;
            let half = |start| View::with_offset(&batch.projected, start, half.specialized());
            let operands = (half(0)?, half(head_size / 2)?, finish, places, queries, cache);
            return self.dev.map(operands, |(first, second, finish, places, queries, cache)| {
                self.finish_heads([first, second], finish, places, queries, cache);
            });
        }
        let ([[a, b, c], [d, e, f]], vector) = (matrix.halves(head_size)?, matrix.vectors(1)?);
        let (x, weight) =
            (View::new(&batch.residual, vector)?, layer.attention_norm.view(0, vector)?);
        let operands = (a, b, c, d, e, f, x, weight, finish, places, queries, cache);
        self.dev.map_axes(
            operands,
            COLUMNS,
            |(a, b, c, d, e, f, x, weight, finish, places, queries, cache)| {
                let (weighted, scale) = (x * weight, self.norm_scale(x));
                let pair = [[a, b, c], [d, e, f]].map(|half| matrix.times(half, weighted) * scale);
                self.finish_heads(pair, finish, places, queries, cache);
            },
        )
    }

    /// Adds the biases, applies RoPE, and writes each head to its place. The axes are the row, the head and the pair:
    /// element `i` of a head's first half turns with element `i` of its second.
    fn finish_heads(
        &self,
        [first, second]: [Value<f32>; 2],
        finish: Table<f32>,
        places: Table<u32>,
        queries: TableMut<f32>,
        cache: TableMut<f32>,
    ) {
        let [row, head, pair] = [0, 1, 2].map(Value::position);
        let [position, slot] = [0, 1].map(|column| places.at((row, column)));
        let [first_bias, second_bias, frequency] =
            [0, 1, 2].map(|part| finish.at((head, part, pair)));
        let (x, y, angle) =
            (first + first_bias, second + second_bias, frequency * position.to::<f32>());
        let (sin, cos) = (angle.sin(), angle.cos());
        let (half, cached_heads) =
            (self.config.head_size as u64 / 2, 2 * self.config.kv_heads as u64);
        for (channel, turned) in [(pair, x * cos - y * sin), (pair + half, y * cos + x * sin)] {
            cache.when(head.lt(cached_heads)).put((head, slot, channel), turned);
            queries.when(head.ge(cached_heads)).put((row, head - cached_heads, channel), turned);
        }
    }

    /// `silu(gate(x)) * up(x)` of the RMSNorm of `residual`, into `gated`.
    fn gate(&self, layer: &Layer<D>, batch: &mut Batch<D>) -> Result<()> {
        let (matrix, rows) = (&layer.gate_and_up, batch.rows);
        if rows > 1 {
            self.normalise(&layer.mlp_norm, batch)?;
        }
        let x = View::new(
            if rows > 1 { &batch.normed } else { &batch.residual },
            matrix.vectors(rows)?,
        )?;
        let weight = layer.mlp_norm.view(0, matrix.vectors(1)?)?;
        let [[a, b, c], [d, e, f]] = matrix.halves(matrix.rows())?;
        let y = ViewMut::new(&mut batch.gated, fixed([rows, 1, self.config.intermediate])?)?;
        self.dev.map_axes(
            (a, b, c, d, e, f, x, weight, y),
            COLUMNS,
            |(a, b, c, d, e, f, x, weight, y)| {
                let [gate, up] = [[a, b, c], [d, e, f]].map(|half| match rows {
                    1 => matrix.times(half, x * weight) * self.norm_scale(x),
                    _ => matrix.times(half, x),
                });
                y.set(gate.silu() * up);
            },
        )
    }
}
