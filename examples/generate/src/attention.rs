//! Grouped attention over a layer of the paged cache.
//!
//! The axes are the row, the key-value head, the query head that shares it, the position, and the channel.

use tilex::{Const, Device, Layout, Result, Table, Value, View, ViewMut};

use crate::batch::{Batch, spanning};
use crate::cache::Cache;
use crate::config::Config;
use crate::matrix::{Array, fixed};

/// From the batch's `queries` to its `attended`.
pub fn attend<D: Device>(
    dev: &D,
    config: &Config,
    batch: &mut Batch<D>,
    cache: &Cache<D>,
    layer: usize,
) -> Result<()> {
    let (&Config { heads, kv_heads, head_size, .. }, span) = (config, batch.span);
    let per_head = fixed([batch.rows, kv_heads, heads / kv_heads, 1, head_size])?;
    let (queries, attended) =
        (View::new(&batch.queries, per_head)?, ViewMut::new(&mut batch.attended, per_head)?);
    let (layer, half) = (&cache.layers[layer], cache.layout(kv_heads)?);
    let (values, keys) = (layer.view(0, half)?.table(), layer.view(half.len(), half)?.table());
    let slots =
        View::new(batch.slots.buffer(), spanning([batch.slots.shape()[0], 1, 1, span, 1], 3)?)?;

    let positions = View::new(batch.positions.buffer(), fixed([batch.rows, 1, 1, 1, 1])?)?;
    let soften = |scores: &mut Array<D>| {
        dev.map_axes((positions, scores), [3], |(newest, score)| {
            // The age of a position to come wraps around, to more than any window.
            let is_visible = (newest - Value::position(3).to::<u32>()).lt(config.window as u32);
            let scaled = score.get() * (head_size as f32).sqrt().recip();
            score.set(is_visible.select(scaled, f32::NEG_INFINITY).softmax());
        })
    };
    let scores = &mut batch.scores;
    let Some([own_keys, own_values]) = &mut batch.unpaged else {
        dev.map_axes(
            (queries, keys, slots, in_span(scores, span)?),
            [4],
            |(query, keys, slot, score)| {
                score.set((query * cached(keys, slot)).sum());
            },
        )?;
        soften(scores)?;
        let shares = in_span(scores, span)?;
        return dev.map_axes(
            (shares.as_view(), values, slots, attended),
            [3],
            |(share, values, slot, y)| {
                y.set((share * cached(values, slot)).sum());
            },
        );
    };

    // A prompt's rows all read the same pages. Out of those, each product is a matrix times many vectors.
    let by_channel = spanning([1, kv_heads, 1, head_size, span], 4)?.permute([0, 1, 2, 4, 3])?;
    let mut own_keys = ViewMut::new(own_keys, by_channel.specialized_except([3]))?;
    let mut own_values = ViewMut::new(own_values, spanning([1, kv_heads, 1, span, head_size], 3)?)?;
    let operands = (keys, values, slots, own_keys.reborrow(), own_values.reborrow());
    dev.map(operands, |(keys, values, slot, key, value)| {
        key.set(cached(keys, slot));
        value.set(cached(values, slot));
    })?;
    dev.map_axes(
        (queries, own_keys.as_view(), in_span(scores, span)?),
        [4],
        |(query, key, score)| score.set((query * key).sum()),
    )?;
    soften(scores)?;
    let shares = in_span(scores, span)?;
    dev.map_axes((shares.as_view(), own_values.as_view(), attended), [3], |(share, value, y)| {
        y.set((share * value).sum())
    })
}

fn in_span<D: Device>(
    scores: &mut Array<D>,
    span: usize,
) -> Result<ViewMut<'_, D, f32, impl Layout + use<D>>> {
    scores.view_mut().slice(Const::<3>, Const::<0>, span, Const::<1>)
}

fn cached(heads: Table<f32>, slot: Value<u32>) -> Value<f32> {
    heads.at((Value::position(1), slot, Value::position(4)))
}
