//! The keys and values of all requests, in pages that are lent out and given back.

use clap::ValueEnum;
use tilex::{AnyLayout, Device, ElementType, Result};

use crate::config::Config;
use crate::matrix::{Numbers, fixed};

pub const PAGE_TOKENS: usize = 16;
/// Pads page tables, and takes what the rows that pad a batch write. No request has it.
pub const SPARE_PAGE: u32 = 0;

#[derive(Clone, Copy, ValueEnum)]
pub enum CacheType {
    F32,
    Bf16,
}

pub struct Cache<D: Device> {
    /// For each layer: the heads of values and then those of keys, each with a row for each slot of each page.
    pub layers: Vec<Numbers<D>>,
    slots: usize,
    head_size: usize,
    free: Vec<u32>,
}

impl<D: Device> Cache<D> {
    pub fn new(dev: &D, config: &Config, pages: u32, cache_type: CacheType) -> Result<Self> {
        let element = match cache_type {
            CacheType::F32 => ElementType::F32,
            CacheType::Bf16 => ElementType::Bf16,
        };
        let slots = (pages as usize + 1) * PAGE_TOKENS;
        let layer = |_| Numbers::zeros(dev, element, slots.saturating_mul(2 * config.key_size()));
        Ok(Cache {
            layers: (0..config.layers).map(layer).collect::<Result<_>>()?,
            slots,
            head_size: config.head_size,
            free: (SPARE_PAGE + 1..=pages).rev().collect(),
        })
    }

    pub fn layout(&self, heads: usize) -> Result<AnyLayout> {
        // The slots are an argument, so that a cache of another size compiles nothing.
        Ok(fixed([heads, self.slots, self.head_size])?.specialized_except([1]))
    }

    /// Pages for some tokens, if enough are free.
    pub fn lend(&mut self, tokens: usize) -> Option<Vec<u32>> {
        let left = self.free.len().checked_sub(tokens.div_ceil(PAGE_TOKENS))?;
        Some(self.free.drain(left..).rev().collect())
    }

    pub fn take_back(&mut self, pages: &[u32]) {
        self.free.extend(pages.iter().rev());
    }
}
