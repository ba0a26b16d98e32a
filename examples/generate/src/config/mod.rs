//! A model's `config.json`. Each field is honoured, known to be harmless, or refused by name.

mod generation;
pub mod json;
mod rope;
mod unread;

use serde::{Deserialize, Deserializer};

pub use self::generation::Generation;
use self::rope::Rope;
use self::unread::{Unread, model_rule};
use crate::Fallible;

/// No product of two sizes up to this overflows.
const LARGEST_SIZE: usize = 1 << 24;
/// What transformers gives a Mistral model that names no window.
const MISTRAL_WINDOW: usize = 4096;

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
    /// The most tokens that one token attends to, with itself.
    pub window: usize,
    pub epsilon: f32,
    /// RoPE's angle for each pair of a head's elements, at position 1.
    pub frequencies: Vec<f32>,
    /// Whether the embedding is the output matrix, if the weights have no other.
    pub is_tied: bool,
    /// Whether the queries, keys and values have biases.
    pub has_biases: bool,
}

/// Read first, since another kind of model would fail on some lesser field.
#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Kind {
    model_type: Option<ModelType>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum ModelType {
    Llama,
    Mistral,
    Qwen2,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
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
    rope_parameters: Option<Rope>,
    rope_scaling: Option<Rope>,
    /// To Mistral, an absent window is not the same as a null one.
    #[serde(default, deserialize_with = "present")]
    sliding_window: Option<Option<usize>>,
    layer_types: Option<Vec<String>>,
    #[serde(default)]
    tie_word_embeddings: bool,
    #[serde(flatten)]
    unread: Unread,
}

fn present<'a, D: Deserializer<'a>>(field: D) -> Result<Option<Option<usize>>, D::Error> {
    Deserialize::deserialize(field).map(Some)
}

impl Config {
    pub fn parse(bytes: &[u8]) -> Fallible<Self> {
        let Kind { model_type } = json::parse(bytes)?;
        let fields: Fields = json::parse(bytes)?;
        fields.unread.check(model_rule)?;
        if fields.layer_types.iter().flatten().any(|kind| kind != "full_attention") {
            return Err(r#"layer_types may only have "full_attention""#.into());
        }
        if fields.layer_types.is_some() && model_type != Some(ModelType::Qwen2) {
            return Err(r#"layer_types needs model_type "qwen2""#.into());
        }
        let model_type = model_type
            .ok_or(r#"model_type is missing, and must be "llama", "mistral" or "qwen2""#)?;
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
        let epsilon = fields.rms_norm_eps;
        if !(0.0..f32::INFINITY).contains(&epsilon) {
            return Err(
                format!("rms_norm_eps is {epsilon}, and must be finite and 0 or more").into()
            );
        }
        let context = size("max_position_embeddings", fields.max_position_embeddings)?;
        let window = match (model_type, fields.sliding_window) {
            (ModelType::Mistral, None) => MISTRAL_WINDOW,
            (ModelType::Mistral, Some(Some(window))) => size("sliding_window", window)?,
            // transformers would apply it to the new tokens, but not within the prompt.
            (ModelType::Llama, Some(Some(window))) if window < context => {
                return Err(format!(
                    r#"sliding_window is {window}, which needs model_type "mistral""#
                )
                .into());
            }
            // Qwen2 has one only with `use_sliding_window`, which is refused.
            _ => context,
        };
        let rope = Rope::either(fields.rope_parameters, fields.rope_scaling)?;
        Ok(Config {
            layers: size("num_hidden_layers", fields.num_hidden_layers)?,
            hidden,
            intermediate: size("intermediate_size", fields.intermediate_size)?,
            heads,
            kv_heads,
            head_size,
            vocabulary: size("vocab_size", fields.vocab_size)?,
            context,
            window,
            epsilon,
            frequencies: rope.frequencies(fields.rope_theta, head_size, context)?,
            is_tied: fields.tie_word_embeddings,
            has_biases: model_type == ModelType::Qwen2,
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
