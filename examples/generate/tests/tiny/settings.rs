//! Each field of `config.json` and `generation_config.json` is honoured, harmless, or refused by name.

use std::f64::consts::TAU;
use std::fs;

use safetensors::Dtype;
use serde_json::{Value as Json, json};

use crate::folder::{CONTEXT, Folder, THETA, VOCABULARY, words};
use crate::{assert_refused, check_against_plain_loop, tiny};

fn tiny_with(fields: Json) -> Folder {
    let folder = tiny();
    folder.edit_config(|config| config.extend(fields.as_object().unwrap().clone()));
    folder
}

fn first_tokens(folder: &Folder, count: usize) -> Vec<u32> {
    let run = folder.run("t7", &["--cpu", "--tokens", &count.to_string()]);
    assert_eq!(run.code, Some(0), "{}", run.stderr);
    run.stdout.split_whitespace().map(|word| word[1..].parse().unwrap()).collect()
}

#[test]
fn plain_rope_is_read_in_each_spelling() {
    for fields in [
        json!({"rope_scaling": {"rope_type": "default"}}),
        json!({"rope_parameters": {"rope_type": "default"}}),
        json!({"rope_theta": null, "rope_parameters": {"rope_type": "default", "rope_theta": THETA}}),
        json!({"rope_theta": 9, "rope_parameters": {"rope_theta": THETA}, "rope_scaling": {}}),
    ] {
        check_against_plain_loop(&tiny_with(fields), "CPU", None);
    }
}

#[test]
fn linear_rope_scaling_is_honoured() {
    for fields in [
        json!({"rope_parameters": {"type": "linear", "factor": 4}}),
        json!({"rope_scaling": {"rope_type": "linear", "type": "linear", "factor": 4.0}}),
    ] {
        let mut folder = tiny_with(fields);
        folder.attention.rescale = |frequency| frequency / 4.0;
        check_against_plain_loop(&folder, "CPU", None);
    }
}

#[test]
fn llama3_rope_scaling_is_honoured() {
    let mut folder = tiny_with(json!({"rope_scaling": {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 40,
    }}));
    // The wavelengths start 6.3, 13.7, 29.7 and 64.6, so each band has one.
    folder.attention.rescale = |frequency| match TAU / frequency {
        ..10.0 => frequency,
        40.0.. => frequency / 8.0,
        wavelength => frequency / 8.0 * (1.0 + 7.0 * (40.0 / wavelength - 1.0) / 3.0),
    };
    check_against_plain_loop(&folder, "CPU", None);
}

#[test]
fn a_window_that_hides_nothing_is_accepted() {
    for fields in [
        json!({"model_type": "mistral", "architectures": ["MistralForCausalLM"]}),
        json!({"model_type": "mistral", "sliding_window": null}),
        json!({"sliding_window": null}),
        json!({"sliding_window": CONTEXT}),
    ] {
        check_against_plain_loop(&tiny_with(fields), "CPU", None);
    }
}

#[test]
fn an_output_matrix_of_its_own_undoes_a_tie() {
    let folder = Folder::new(Dtype::F32, false);
    folder.configure("tie_word_embeddings", json!(true));
    check_against_plain_loop(&folder, "CPU", None);
}

#[test]
fn a_copy_of_a_tied_embedding_takes_no_memory() {
    let weight_bytes = |folder: &Folder| {
        folder.run("t7", &["--cpu", "--tokens", "1", "--record", "record"]);
        let record = fs::read(folder.path("record")).unwrap();
        let (_, header) = safetensors::SafeTensors::read_metadata(&record).unwrap();
        header.metadata().as_ref().unwrap()["weight_bytes"].clone()
    };
    let mut folder = tiny();
    folder.weights.insert("lm_head".into(), folder.weights["model.embed_tokens"].clone());
    folder.save_weights(|_| Dtype::F32);
    assert_eq!(weight_bytes(&folder), weight_bytes(&tiny()));
}

/// The first three tokens, and those that come before the third one's first appearance.
fn text_and_start() -> (Vec<u32>, Vec<u32>) {
    let text = first_tokens(&tiny(), 3);
    assert_eq!(text.len(), 3);
    let start: Vec<_> = text.iter().copied().take_while(|&token| token != text[2]).collect();
    assert!(!start.is_empty());
    (text, start)
}

#[test]
fn an_end_token_in_either_file_stops_the_text() {
    let (text, start) = text_and_start();
    for end in [json!(text[2]), json!([VOCABULARY, text[2]])] {
        let (fields, separate) = (json!({"eos_token_id": end}), tiny());
        separate.set_generation(fields.clone());
        for folder in [separate, tiny_with(fields)] {
            let run = folder.run("t7", &["--cpu"]);
            assert_eq!(run.stdout, words(&start) + "\n");
            assert!(!run.stderr.contains("stopped"), "{}", run.stderr);
        }
    }
}

#[test]
fn the_generation_file_replaces_the_models_end_tokens() {
    let (text, start) = text_and_start();
    let folder = tiny_with(json!({"eos_token_id": text[0]}));
    folder.set_generation(json!({"eos_token_id": text[2]}));
    assert_eq!(first_tokens(&folder, 3), start);
    folder.set_generation(json!({}));
    assert_eq!(first_tokens(&folder, 3), text);
}

#[test]
fn the_usual_fields_of_real_folders_change_nothing() {
    let folder = tiny_with(json!({
        "_name_or_path": "tiny", "architectures": ["LlamaForCausalLM"], "attention_bias": false,
        "attention_dropout": 0.1, "bos_token_id": 1, "dtype": "bfloat16", "hidden_act": "silu",
        "initializer_range": 0.02, "is_causal": true, "is_llama_config": true, "mlp_bias": false,
        "pad_token_id": 2, "partial_rotary_factor": 1.0, "pretraining_tp": 2,
        "rope_interleaved": false, "rope_scaling": null, "torch_dtype": "bfloat16",
        "transformers.js_config": {}, "transformers_version": "4.42.3", "use_cache": true,
    }));
    folder.set_generation(json!({
        "_from_model_config": true, "bos_token_id": 1, "max_length": 2, "min_length": null,
        "num_beams": 1, "pad_token_id": 2, "repetition_penalty": 1.0,
        "transformers_version": "4.42.3",
    }));
    check_against_plain_loop(&folder, "CPU", None);
}

#[test]
fn a_wish_for_sampling_gets_the_likeliest_tokens_and_a_note() {
    let folder = tiny();
    folder.set_generation(json!({"do_sample": true, "temperature": 9, "top_k": 40, "top_p": 0.9}));
    let run = folder.run("t7", &["--cpu", "--tokens", "9"]);
    assert_eq!(run.stdout, words(&first_tokens(&tiny(), 9)) + "\n");
    assert!(run.stderr.starts_with("do_sample is true, but"), "{}", run.stderr);
}

#[test]
fn an_unsupported_model_is_refused() {
    for (name, value, message) in [
        (
            "model_type",
            json!("gpt2"),
            "model_type: unknown variant `gpt2`, expected one of `llama`,",
        ),
        ("architectures", json!(["LlamaModel"]), r#"architectures is ["LlamaModel"]"#),
        ("auto_map", json!({}), r#""auto_map" is an unknown field"#),
        ("hidden_act", json!("gelu"), r#"hidden_act is "gelu", and only "silu" is supported"#),
        ("attention_bias", json!(true), "attention_bias is true"),
        ("mlp_bias", json!(true), "mlp_bias is true"),
        ("is_causal", json!(false), "is_causal is false, and only true is supported"),
        ("sliding_window", json!(4), r#"sliding_window is 4, which needs model_type "mistral""#),
        ("partial_rotary_factor", json!(0.5), "partial_rotary_factor is 0.5"),
        ("rope_interleaved", json!(true), "rope_interleaved is true"),
        ("quantization_config", json!({}), "quantization_config is {}"),
        ("repetition_penalty", json!(0), "repetition_penalty is 0, and must be"),
        ("use_sliding_window", json!(true), "use_sliding_window is true"),
        ("layer_types", json!(["sliding_attention"]), "layer_types may only have"),
        ("rms_norm_eps", json!(-1), "rms_norm_eps is -1, and must be"),
        ("rope_theta", json!(0), "rope_theta is 0, and must be"),
        ("vocab_size", json!("50"), r#"vocab_size: invalid type: string "50""#),
        ("num_attention_heads", json!(0), "num_attention_heads is 0, and must be from 1"),
        ("head_dim", json!(1_u64 << 62), "and must be from 1 to 16777216"),
        ("num_key_value_heads", json!(4), "6 heads cannot share 4 key-value heads"),
        ("head_dim", json!(15), "head_dim is 15, and RoPE needs an even one"),
        ("intermediate_size", json!(9), "is [64, 32], but config.json makes it [9, 32]"),
        ("tie_word_embeddings", json!(false), "there is no tensor lm_head.weight"),
    ] {
        assert_refused(&tiny_with(json!({name: value})), "t1", &[], message);
    }
}

#[test]
fn a_model_of_no_type_is_refused() {
    let folder = tiny();
    folder.edit_config(|config| drop(config.remove("model_type")));
    assert_refused(&folder, "t1", &[], "model_type is missing");
    for name in ["residual_multiplier", "scale_emb"] {
        folder.configure(name, json!(12));
        assert_refused(&folder, "t1", &[], &format!("{name:?} is an unknown field"));
    }
}

#[test]
fn an_unsupported_rope_is_refused() {
    let no_band =
        json!({"type": "llama3", "factor": 8, "low_freq_factor": 4, "high_freq_factor": 4});
    for name in ["rope_parameters", "rope_scaling"] {
        for (rope, message) in [
            (json!({"rope_type": "yarn"}), "rope_type: unknown variant `yarn`"),
            (json!({"type": "dynamic", "factor": 2}), "type: unknown variant `dynamic`"),
            (json!({"factor": 8}), "factor needs a rope_type that uses it"),
            (json!({"type": "linear"}), "this rope_type needs factor"),
            (json!({"type": "linear", "factor": 0}), "factor is 0, and must be"),
            (no_band.clone(), "high_freq_factor must be above"),
            (json!({"partial_rotary_factor": 0.5}), "partial_rotary_factor is 0.5"),
            (json!({"mscale": 2}), r#""mscale" is an unknown field"#),
        ] {
            assert_refused(&tiny_with(json!({name: rope})), "t1", &[], message);
        }
    }
    let both = tiny_with(json!({
        "rope_parameters": {"rope_theta": THETA},
        "rope_scaling": {"type": "linear", "factor": 2},
    }));
    assert_refused(&both, "t1", &[], "rope_parameters and rope_scaling differ");
}

#[test]
fn an_unsupported_generation_is_refused() {
    let folder = tiny();
    for (fields, message) in [
        (json!({"repetition_penalty": -1}), "repetition_penalty is -1, and must be"),
        (json!({"num_beams": 4}), "num_beams is 4, and only 1 is supported"),
        (json!({"min_new_tokens": 5}), "min_new_tokens is 5"),
        (json!({"suppress_tokens": [3]}), "suppress_tokens is [3]"),
        (json!({"stop_strings": ["t3"]}), r#"stop_strings is ["t3"]"#),
        (json!({"cache_implementation": "quantized"}), r#"cache_implementation is "quantized""#),
        (json!({"eos_token_ids": [3]}), r#""eos_token_ids" is an unknown field"#),
        (json!({"eos_token_id": "3"}), "eos_token_id: expected a token's number or a list"),
        (json!([3]), "invalid type: sequence, expected an object"),
    ] {
        folder.set_generation(fields);
        assert_refused(&folder, "t1", &[], &format!("generation_config.json: {message}"));
    }
}

#[test]
fn a_typed_file_is_read_or_its_fault_is_named() {
    let ((text, start), folder) = (text_and_start(), tiny());
    let write = |text: &str| fs::write(folder.path("generation_config.json"), text).unwrap();
    write(&format!("\u{feff}{{\r\n\t\"eos_token_id\": {}\r\n}}\r\n", text[2]));
    assert_eq!(first_tokens(&folder, 3), start);
    for (text, message) in [
        (r#"{"eos_token_id": 1,}"#, "not plain JSON in UTF-8: trailing comma at line 1"),
        (r#"{} {"eos_token_id": 1}"#, "trailing characters"),
        (r#"{"eos_token_id": 1, "eos_token_id": 2}"#, "duplicate field `eos_token_id`"),
    ] {
        write(text);
        assert_refused(&folder, "t1", &[], message);
    }
}

#[test]
#[cfg(unix)]
fn a_dangling_generation_file_is_not_taken_for_none() {
    let folder = tiny();
    std::os::unix::fs::symlink("gone", folder.path("generation_config.json")).unwrap();
    assert_refused(&folder, "t1", &[], "generation_config.json: No such file");
}
