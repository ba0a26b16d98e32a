//! A model's `config.json`.

use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::Fallible;

/// No product of two sizes up to this overflows.
const LARGEST_SIZE: usize = 1 << 24;

pub struct Config {
    pub layers: usize,
    pub hidden: usize,
    pub intermediate: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    pub vocabulary: usize,
    /// The most tokens that the model can read.
    pub context: usize,
    pub epsilon: f32,
    pub rope_theta: f32,
    /// Whether the embedding is also the output matrix.
    pub is_tied: bool,
    pub end_tokens: Vec<u32>,
}

#[derive(Deserialize)]
struct Fields {
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    vocab_size: usize,
    max_position_embeddings: usize,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    /// Where `transformers` keeps `rope_theta` from version 5 on.
    rope_parameters: Option<Rope>,
    #[serde(default)]
    tie_word_embeddings: bool,
    eos_token_id: Option<Tokens>,
}

#[derive(Deserialize)]
struct Rope {
    rope_theta: f32,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "eos_token_id must be a token's number or a list of them")]
enum Tokens {
    One(u32),
    Many(Vec<u32>),
}

impl Config {
    pub fn parse(bytes: &[u8]) -> Fallible<Self> {
        let json: Json = serde_json::from_slice(bytes)?;
        check_architecture(&json)?;
        let fields = Fields::deserialize(json)?;
        let size = |name: &str, size: usize| match size {
            1..=LARGEST_SIZE => Ok(size),
            _ => Err(format!("{name} is {size}, and must be from 1 to {LARGEST_SIZE}")),
        };
        let hidden = size("hidden_size", fields.hidden_size)?;
        let heads = size("num_attention_heads", fields.num_attention_heads)?;
        let kv_heads = size("num_key_value_heads", fields.num_key_value_heads.unwrap_or(heads))?;
        let head_size = size("head_dim", fields.head_dim.unwrap_or(hidden / heads))?;
        if !heads.is_multiple_of(kv_heads) {
            return Err(format!("{heads} heads cannot share {kv_heads} key-value heads").into());
        }
        if !head_size.is_multiple_of(2) {
            return Err(format!("head_dim is {head_size}, and RoPE needs an even one").into());
        }
        let rope_theta = fields.rope_parameters.map(|rope| rope.rope_theta).or(fields.rope_theta);
        Ok(Config {
            layers: size("num_hidden_layers", fields.num_hidden_layers)?,
            hidden,
            intermediate: size("intermediate_size", fields.intermediate_size)?,
            heads,
            kv_heads,
            head_size,
            vocabulary: size("vocab_size", fields.vocab_size)?,
            context: size("max_position_embeddings", fields.max_position_embeddings)?,
            epsilon: fields.rms_norm_eps,
            rope_theta: rope_theta.unwrap_or(10_000.0),
            is_tied: fields.tie_word_embeddings,
            end_tokens: match fields.eos_token_id {
                Some(Tokens::One(token)) => vec![token],
                Some(Tokens::Many(tokens)) => tokens,
                None => Vec::new(),
            },
        })
    }

    /// The elements of one token's queries.
    pub fn query_size(&self) -> usize {
        self.heads * self.head_size
    }

    /// The elements of one token's keys, and so of its values.
    pub fn key_size(&self) -> usize {
        self.kv_heads * self.head_size
    }
}

/// Refuses each setting that would otherwise be ignored, and give wrong text.
fn check_architecture(json: &Json) -> Fallible<()> {
    let supported = [
        ("model_type", json!("llama")),
        ("hidden_act", json!("silu")),
        ("attention_bias", json!(false)),
        ("mlp_bias", json!(false)),
        ("rope_scaling", Json::Null),
        ("rope_parameters/rope_type", json!("default")),
        ("quantization_config", Json::Null),
    ];
    for (name, expected) in supported {
        if let Some(found) = json.pointer(&format!("/{name}"))
            && *found != expected
        {
            return Err(format!("{name} is {found}, and only {expected} is supported").into());
        }
    }
    Ok(())
}
