//! A prompt, and the tokens that have been added to it.

pub struct Request {
    /// Its place among the prompts.
    pub index: usize,
    pub tokens: Vec<u32>,
    /// The number of tokens at which it ends, with the prompt's.
    pub full: usize,
    /// Its part of the cache, while it runs.
    pub pages: Vec<u32>,
}

impl Request {
    /// That of its last token, which the model has yet to read.
    pub fn position(&self) -> usize {
        self.tokens.len() - 1
    }

    /// The tokens that it needs room for in the cache. The very last is never read.
    pub fn room(&self) -> usize {
        self.full - 1
    }

    pub fn tokens_left(&self) -> usize {
        self.full - self.tokens.len()
    }
}
