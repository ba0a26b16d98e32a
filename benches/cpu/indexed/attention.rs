//! Attention over a paged cache, for requests of different lengths.

use std::iter::zip;

use tilex::consts::U16;
use tilex::{Device, Div, Ik, Mod, Table, Value, bf16};

use super::{offsets, rows, shuffled};
use crate::compare::{Job, Timing, blank, compare, values, view, view_mut, wide};

pub const JOBS: &[Job] =
    &[("paged_attention", || attention(16, 4096)), ("paged_attention_long", || attention(2, 4096))];

const PAGE: usize = 16;
const HEADS: usize = 8;
/// The queries that share a head of the cache.
const GROUP: usize = 4;
const CHANNELS: usize = 128;

/// The axes are request, token, head, query and channel.
fn cached(pool: Table<bf16>, pages: Table<i32>) -> Value<f32> {
    let [request, token, head, channel] = [0, 1, 2, 4].map(Value::position);
    let page = pages.at((request, token.eval::<Div<Ik, U16>>()));
    pool.at((page, token.eval::<Mod<Ik, U16>>(), head, channel))
}

fn attention(requests: usize, tokens: usize) -> Timing {
    let offsets = offsets(requests, tokens, false);
    let most = rows(&offsets).map(|row| row.len().div_ceil(PAGE)).max().unwrap();
    let pool = [tokens / PAGE + requests, PAGE, HEADS, CHANNELS];
    let (mut pages, mut free) = (vec![-1; requests * most], shuffled(pool[0]));
    for (pages, row) in zip(pages.chunks_mut(most), rows(&offsets)) {
        pages[..row.len().div_ceil(PAGE)].fill_with(|| free.pop().unwrap());
    }
    let [keys, cache] = [0, 1].map(|seed| values::<bf16>(pool.iter().product(), seed));
    let (of_queries, of_scores) =
        ([requests, 1, HEADS, GROUP, CHANNELS], [tokens, HEADS, GROUP, 1]);
    let queries = values::<f32>(of_queries.iter().product(), 2);
    compare(
        4 * tokens * HEADS * CHANNELS,
        (blank::<f32>(tokens * HEADS * GROUP), blank::<f32>(queries.len())),
        1e-3,
        |cpu, (scores, y)| {
            let (offsets, pages) =
                (|| view(&offsets, [requests + 1]), || view(&pages, [requests, most]));
            let to = view_mut(scores, of_scores).ragged(offsets())?;
            let operands =
                (view(&queries, of_queries), view(&keys, pool).table(), pages().table(), to);
            cpu.map_axes(operands, [4], |(q, keys, pages, score)| {
                score.set((q * cached(keys, pages)).sum() * 0.1)
            })?;
            let from = view(scores, of_scores).ragged(offsets())?;
            let operands =
                (from, view(&cache, pool).table(), pages().table(), view_mut(y, of_queries));
            cpu.map_axes(operands, [1], |(score, cache, pages, y)| {
                y.set((score.softmax() * cached(cache, pages)).sum())
            })
        },
        |(scores, y)| {
            for (request, row) in rows(&offsets).enumerate() {
                for query in 0..HEADS * GROUP {
                    let start = |token: usize| {
                        let slot =
                            pages[request * most + token / PAGE] as usize * PAGE + token % PAGE;
                        (slot * HEADS + query / GROUP) * CHANNELS
                    };
                    let at = (request * HEADS * GROUP + query) * CHANNELS;
                    let (q, y) = (&queries[at..][..CHANNELS], &mut y[at..][..CHANNELS]);
                    let score = |token: usize| (row.start + token) * HEADS * GROUP + query;
                    let (mut max, mut sum) = (f32::NEG_INFINITY, 0.0);
                    for token in 0..row.len() {
                        let dot: f32 =
                            zip(q, &keys[start(token)..]).map(|(q, k)| q * wide(k)).sum();
                        (scores[score(token)], max) = (dot * 0.1, max.max(dot * 0.1));
                    }
                    y.fill(0.0);
                    for token in 0..row.len() {
                        let weight = (scores[score(token)] - max).exp();
                        sum += weight;
                        zip(&mut *y, &cache[start(token)..])
                            .for_each(|(y, v)| *y += weight * wide(v));
                    }
                    y.iter_mut().for_each(|y| *y /= sum);
                }
            }
        },
    )
}
