//! How a folder wants its text chosen and ended.

use serde::Deserialize;

use super::json;
use super::unread::{Unread, generation_rule};
use crate::Fallible;

#[derive(Deserialize)]
#[serde(expecting = "an object")]
pub struct Generation {
    eos_token_id: Option<Tokens>,
    do_sample: Option<bool>,
    repetition_penalty: Option<f32>,
    #[serde(flatten)]
    unread: Unread,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a token's number or a list of them")]
enum Tokens {
    One(u32),
    Many(Vec<u32>),
}

impl Generation {
    /// From `generation_config.json`.
    pub fn parse(bytes: &[u8]) -> Fallible<Self> {
        let generation: Self = json::parse(bytes)?;
        generation.unread.check(generation_rule)?;
        generation.checked()
    }

    /// From `config.json`, whose other fields are for `Config` to check.
    pub fn parse_among_model(bytes: &[u8]) -> Fallible<Self> {
        json::parse::<Self>(bytes)?.checked()
    }

    fn checked(self) -> Fallible<Self> {
        match self.repetition_penalty.filter(|&penalty| penalty <= 0.0 || penalty.is_infinite()) {
            Some(bad) => {
                Err(format!("repetition_penalty is {bad}, and must be finite and above 0").into())
            }
            None => Ok(self),
        }
    }

    /// What a token's logit is moved down by, as a factor, once the text has that token.
    pub fn penalty(&self) -> Option<f32> {
        self.repetition_penalty.filter(|&penalty| penalty != 1.0)
    }

    pub fn ends_at(&self, token: u32) -> bool {
        match &self.eos_token_id {
            Some(Tokens::One(end)) => *end == token,
            Some(Tokens::Many(ends)) => ends.contains(&token),
            None => false,
        }
    }

    pub fn asks_for_sampling(&self) -> bool {
        self.do_sample == Some(true)
    }
}
