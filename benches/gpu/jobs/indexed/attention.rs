//! One step of decoding on a paged cache, for requests of different lengths.
//!
//! The axes are requests, tokens, key heads, the query heads of each, and channels.

use tilex::consts::U16;
use tilex::typenum::Unsigned;
use tilex::{Device, Div, Ik, Mod, Result, Table, Value, bf16};

use super::Size;
use crate::addresses::{Lengths, Rows, shuffled};
use crate::job::{Addresses, Job, job};

type PageTokens = U16;
const KEY_HEADS: usize = 8;
const QUERIES_OF_A_KEY: usize = 4;
const CHANNELS: usize = 128;

pub fn all(size: Size) -> Result<Vec<Job>> {
    Ok(vec![
        attention("paged_attention", 64, size(2048))?,
        attention("paged_attention_long", 2, size(65536))?,
    ])
}

fn cached(pool: Table<bf16>, pages: Table<i32>) -> Value<f32> {
    let [request, token, head, channel] = [0, 1, 2, 4].map(Value::position);
    let page = pages.at((request, token.eval::<Div<Ik, PageTokens>>()));
    pool.at((page, token.eval::<Mod<Ik, PageTokens>>(), head, channel))
}

fn attention(name: &str, requests: usize, mean_tokens: usize) -> Result<Job> {
    let tokens = requests * mean_tokens;
    let rows = Rows { count: requests, elements: tokens, lengths: Lengths::NearMean };
    let (pool_pages, page_table) = page_table(rows);
    let pool = [pool_pages, PageTokens::USIZE, KEY_HEADS, CHANNELS];
    let heads = [requests, 1, KEY_HEADS, QUERIES_OF_A_KEY, CHANNELS];
    let job = job!(
        name,
        (q: bf16 = heads, keys: bf16 = pool, values: bf16 = pool, pages: i32 = page_table, offsets: i32 = rows.offsets())
            -> (scores: f32 = [tokens, KEY_HEADS, QUERIES_OF_A_KEY, 1], y: bf16 = heads),
        |dev| {
            let mut scores = scores;
            let operands = (q, keys.table(), pages.table(), scores.reborrow().ragged(offsets)?);
            dev.map_axes(operands, [4], |(q, keys, pages, score)| {
                score.set((q * cached(keys, pages)).sum() * (CHANNELS as f32).sqrt().recip());
            })?;
            let operands = (scores.as_view().ragged(offsets)?, values.table(), pages.table(), y);
            dev.map_axes(operands, [1], |(score, values, pages, y)| {
                y.set((score.softmax() * cached(values, pages)).sum());
            })
        },
    );
    // What one fused kernel moves on a dense cache.
    let elements = 2 * (tokens + requests * QUERIES_OF_A_KEY) * KEY_HEADS * CHANNELS;
    Ok(Job { least_bytes: Some(elements * size_of::<bf16>()), ..job })
}

/// The number of pages in use, and each request's pages, shuffled, followed by -1.
fn page_table(rows: Rows) -> (usize, Addresses<2>) {
    let pages_of = |ends: &[i32]| ((ends[1] - ends[0]) as usize).div_ceil(PageTokens::USIZE);
    let counts: Vec<usize> = rows.draw_offsets().windows(2).map(pages_of).collect();
    let (total, most) = (counts.iter().sum(), *counts.iter().max().expect("a request"));
    let draw = move || {
        let (mut free, mut table) = (shuffled(total).into_iter(), Vec::new());
        for &count in &counts {
            table.extend(free.by_ref().take(count));
            table.extend(std::iter::repeat_n(-1, most - count));
        }
        table
    };
    (total, Addresses([rows.count, most], Box::new(draw)))
}
