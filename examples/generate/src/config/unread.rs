//! The fields that a parser leaves unread. Each must be known to leave the tokens as they are.

use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use crate::Fallible;

pub enum Rule {
    /// Any value may stay.
    Harmless,
    /// Only these values ask for what the program does anyway.
    Only(Vec<Json>),
}

#[derive(Default, Deserialize, PartialEq)]
pub struct Unread(Map<String, Json>);

impl Unread {
    /// Names every field that breaks its rule, or has none.
    pub fn check(&self, rule_of: impl Fn(&str) -> Option<Rule>) -> Fallible<()> {
        let fault = |(name, found): (&String, &Json)| match rule_of(name) {
            None => Some(format!("{name:?} is an unknown field, and might change the text")),
            Some(Rule::Only(values)) if !values.iter().any(|value| is_same(value, found)) => {
                Some(format!("{name} is {found}, and only {} is supported", values[0]))
            }
            Some(_) => None,
        };
        let faults: Vec<_> = self.0.iter().filter_map(fault).collect();
        if faults.is_empty() { Ok(()) } else { Err(faults.join("; ").into()) }
    }
}

/// 1 and 1.0 are one value.
fn is_same(a: &Json, b: &Json) -> bool {
    a == b || a.is_number() && a.as_f64() == b.as_f64()
}

/// For `config.json`, which has the generation's fields too in older folders.
pub fn model_rule(name: &str) -> Option<Rule> {
    let only = |values: &[Json]| Some(Rule::Only(values.to_vec()));
    match name {
        "architectures" => {
            only(&[json!(["LlamaForCausalLM"]), json!(["MistralForCausalLM"]), json!(["Qwen2ForCausalLM"]), Json::Null])
        }
        "hidden_act" => only(&[json!("silu"), json!("swish")]),
        "is_causal" => only(&[json!(true)]),
        "attention_bias" | "mlp_bias" | "rope_interleaved" | "is_encoder_decoder"
        | "use_sliding_window" | "use_mrope" => {
            only(&[json!(false)])
        }
        "partial_rotary_factor" => only(&[json!(1), Json::Null]),
        "quantization_config" => only(&[Json::Null]),
        // `Kind` and `Generation` read these.
        "model_type" | "eos_token_id" | "do_sample" | "repetition_penalty"
        // For a window that is not used.
        | "max_window_layers"
        // For training.
        | "attention_dropout" | "initializer_range" | "pretraining_tp" | "gradient_checkpointing"
        // How another program should do the same arithmetic.
        | "dtype" | "torch_dtype" | "attn_implementation" | "_attn_implementation_autoset"
        | "_flash_attn_2_enabled" | "transformers.js_config" | "return_dict"
        // Where the folder came from.
        | "_name_or_path" | "is_llama_config" | "unsloth_fixed" | "unsloth_version" => {
            Some(Rule::Harmless)
        }
        _ => generation_rule(name),
    }
}

/// For `generation_config.json`, where null leaves a field unset.
pub fn generation_rule(name: &str) -> Option<Rule> {
    let unset_or = |neutral| Some(Rule::Only(vec![neutral, Json::Null]));
    match name {
        // These act on a greedy search too, or replace it.
        "num_beams" | "num_beam_groups" | "num_return_sequences"
        | "encoder_repetition_penalty" | "guidance_scale" => unset_or(json!(1)),
        "min_length" | "min_new_tokens" | "no_repeat_ngram_size"
        | "encoder_no_repeat_ngram_size" | "penalty_alpha" | "diversity_penalty" => {
            unset_or(json!(0))
        }
        "remove_invalid_values" | "token_healing" => unset_or(json!(false)),
        "suppress_tokens" | "begin_suppress_tokens" => unset_or(json!([])),
        "bad_words_ids" | "force_words_ids" | "forced_bos_token_id" | "forced_eos_token_id"
        | "sequence_bias" | "stop_strings" | "exponential_decay_length_penalty" | "max_time"
        | "watermarking_config" => unset_or(Json::Null),
        "cache_implementation" => Some(Rule::Only(
            ["dynamic", "static", "hybrid"].map(Json::from).into_iter().chain([Json::Null]).collect(),
        )),
        // For beam search, and for sampling, which has its flags.
        "temperature" | "top_k" | "top_p" | "top_h" | "min_p" | "typical_p"
        | "epsilon_cutoff" | "eta_cutoff" | "length_penalty" | "early_stopping"
        // `--tokens` takes their place.
        | "max_length" | "max_new_tokens"
        // The tokenizer starts the prompt, and nothing is padded.
        | "bos_token_id" | "pad_token_id" | "decoder_start_token_id"
        // What transformers keeps or returns beside the tokens.
        | "use_cache" | "output_attentions" | "output_hidden_states" | "output_scores"
        | "output_logits" | "return_dict_in_generate" | "renormalize_logits"
        // Where the file came from.
        | "transformers_version" | "_from_model_config" | "_commit_hash" => Some(Rule::Harmless),
        _ => None,
    }
}
