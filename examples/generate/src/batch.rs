//! The tokens that one step reads, a row for each, and all that the step knows of them. It is all on the device.

use tilex::{AnyLayout, Device, Result, Shape, Value};

use crate::cache::{PAGE_TOKENS, SPARE_PAGE};
use crate::config::Config;
use crate::matrix::{Array, fixed};
use crate::request::Request;

/// The most steps whose tokens the device keeps for the host.
pub const KEPT_TOKENS: usize = 8;
/// Attention covers a multiple of this many positions, and masks those to come.
const SPAN_STEP: usize = 64;
/// In decoding, each longer span is a new graph, which costs several steps' time. So it doubles, but by at most this.
const MOST_SPAN_GROWTH: usize = 256;

pub struct Batch<D: Device> {
    pub rows: usize,
    /// The positions that attention covers.
    pub span: usize,
    pub positions: Array<D, u32>,
    /// For each row, a ring with the token of position `p` at `p % KEPT_TOKENS`.
    pub tokens: Array<D, i32>,
    /// The cache's slot for each position of the span: a row for each of the batch's, or one for them all.
    pub slots: Array<D, u32>,
    /// Each row's position and slot.
    pub places: Array<D, u32>,
    pub residual: D::Buffer<f32>,
    pub normed: D::Buffer<f32>,
    pub projected: D::Buffer<f32>,
    pub queries: D::Buffer<f32>,
    /// If all rows are of one request, room for its keys and for its values in one layer.
    pub unpaged: Option<[D::Buffer<f32>; 2]>,
    /// Its rows are padded to a power of two, so that their softmax has few lengths, and each can be baked in.
    pub scores: Array<D>,
    pub attended: D::Buffer<f32>,
    pub gated: D::Buffer<f32>,
}

/// A row-major layout with all its numbers baked in, but for the span along one axis.
pub fn spanning(shape: impl Shape, axis: usize) -> Result<AnyLayout> {
    Ok(fixed(shape)?.specialized_except([axis]))
}

impl<D: Device> Batch<D> {
    /// The last token of each request. Each number of rows has its own kernels, so it is padded to a power of two.
    pub fn of_last_tokens(dev: &D, config: &Config, requests: &[Request]) -> Result<Self> {
        let rows = requests.len().next_power_of_two();
        let last = |request: &Request| (request.position(), request.tokens[request.position()]);
        let (mut tokens, mut tables): (Vec<_>, Vec<_>) =
            requests.iter().map(|request| (last(request), &request.pages[..])).unzip();
        tokens.resize(rows, (0, 0));
        tables.resize(rows, &[]);
        let len = 1 + requests.iter().map(Request::position).max().unwrap_or(0);
        let span = len.next_power_of_two().min(len.next_multiple_of(MOST_SPAN_GROWTH));
        Self::new(dev, config, &tokens, &tables, span)
    }

    /// Some tokens of one prompt. What a row past its end leaves in the cache is replaced before any token sees it.
    pub fn of_prompt(
        dev: &D,
        config: &Config,
        request: &Request,
        start: usize,
        rows: usize,
    ) -> Result<Self> {
        let token = |position| (position, request.tokens.get(position).copied().unwrap_or(0));
        let tokens = Vec::from_iter((start..start + rows).map(token));
        Self::new(dev, config, &tokens, &[&request.pages], start + rows)
    }

    /// Each token comes with its position.
    fn new(
        dev: &D,
        config: &Config,
        tokens: &[(usize, u32)],
        page_tables: &[&[u32]],
        least_span: usize,
    ) -> Result<Self> {
        let (rows, &Config { heads, kv_heads, .. }) = (tokens.len(), config);
        let positions: Vec<u32> = tokens.iter().map(|&(position, _)| position as u32).collect();
        let span = least_span.next_multiple_of(SPAN_STEP);
        let rings: Vec<i32> =
            tokens.iter().flat_map(|&(_, token)| [token as i32; KEPT_TOKENS]).collect();
        let vectors = |len: usize| dev.zeros(rows * len);
        Ok(Batch {
            rows,
            span,
            positions: dev.tensor(&positions, fixed([rows, 1])?)?,
            tokens: dev.tensor(&rings, fixed([rows, KEPT_TOKENS])?)?,
            slots: slots(dev, page_tables, span)?,
            places: dev.zero_tensor(fixed([rows, 2])?)?,
            residual: vectors(config.hidden)?,
            normed: vectors(config.hidden)?,
            projected: vectors(2 * config.key_size() + config.query_size())?,
            queries: vectors(config.query_size())?,
            unpaged: match page_tables.len() < rows {
                true => Some([
                    dev.zeros(span * config.key_size())?,
                    dev.zeros(span * config.key_size())?,
                ]),
                false => None,
            },
            scores: dev.zero_tensor(fixed([
                rows,
                kv_heads,
                heads / kv_heads,
                span.next_power_of_two(),
                1,
            ])?)?,
            attended: vectors(config.query_size())?,
            gated: vectors(config.intermediate)?,
        })
    }
}

/// Looks each position up in the page tables, once for all layers and steps.
fn slots<D: Device>(dev: &D, page_tables: &[&[u32]], span: usize) -> Result<Array<D, u32>> {
    let (rows, width) = (page_tables.len(), span / PAGE_TOKENS);
    let padded =
        |pages: &&[u32]| Vec::from_iter((0..width).map(|at| *pages.get(at).unwrap_or(&SPARE_PAGE)));
    let pages = dev.tensor(&Vec::from_iter(page_tables.iter().flat_map(padded)), (rows, width))?;
    let mut slots = dev.zero_tensor(spanning([rows, span], 1)?)?;
    dev.map((pages.table(), &mut slots), |(pages, slot)| {
        let ([row, position], len) = ([0, 1].map(Value::position), PAGE_TOKENS as u32);
        let position = position.to::<u32>();
        slot.set(pages.at((row, position / len)) * len + position % len);
    })?;
    Ok(slots)
}
