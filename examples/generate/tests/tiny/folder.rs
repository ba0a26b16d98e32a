//! A folder with a tiny model of seeded weights, whose tokens are the words `t0`, `t1` and so on.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Map, Value as Json, json};
use tempfile::TempDir;
use tilex::{bf16, f16};

use crate::plain::{Attention, FULL, Weights};

// No two sizes are equal, so that none can stand in for another.
pub const LAYERS: usize = 2;
pub const HEADS: usize = 6;
pub const KV_HEADS: usize = 3;
pub const HEAD_SIZE: usize = 16;
pub const HIDDEN: usize = 32;
pub const INTERMEDIATE: usize = 64;
pub const VOCABULARY: usize = 50;
pub const CONTEXT: usize = 70;
pub const EPSILON: f64 = 0.01;
pub const THETA: f64 = 500.0;

pub type Matrix = Vec<Vec<f32>>;

pub struct Folder {
    directory: TempDir,
    pub weights: Weights,
    /// What the folder is expected to describe.
    pub attention: Attention,
    pub penalty: f64,
}

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn words(tokens: &[u32]) -> String {
    tokens.iter().map(|token| format!(" t{token}")).collect()
}

fn seeded_weights(is_tied: bool) -> Weights {
    let (mut weights, mut state) = (Weights::new(), 1_u32);
    // Each weight is exact in f16 and bf16.
    let mut next = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        f32::from((state >> 24) as i8) / 128.0
    };
    let mut add = |name: &str, rows: usize, columns: usize| {
        let scale = if rows == 1 { 2.0 } else { 0.25 };
        let matrix = (0..rows).map(|_| (0..columns).map(|_| next() * scale).collect()).collect();
        weights.insert(name.into(), matrix);
    };
    add("model.embed_tokens", VOCABULARY, HIDDEN);
    add("model.norm", 1, HIDDEN);
    for layer in 0..LAYERS {
        for (name, rows, columns) in [
            ("input_layernorm", 1, HIDDEN),
            ("self_attn.q_proj", HEADS * HEAD_SIZE, HIDDEN),
            ("self_attn.k_proj", KV_HEADS * HEAD_SIZE, HIDDEN),
            ("self_attn.v_proj", KV_HEADS * HEAD_SIZE, HIDDEN),
            ("self_attn.o_proj", HIDDEN, HEADS * HEAD_SIZE),
            ("post_attention_layernorm", 1, HIDDEN),
            ("mlp.gate_proj", INTERMEDIATE, HIDDEN),
            ("mlp.up_proj", INTERMEDIATE, HIDDEN),
            ("mlp.down_proj", HIDDEN, INTERMEDIATE),
        ] {
            add(&format!("model.layers.{layer}.{name}"), rows, columns);
        }
    }
    if !is_tied {
        add("lm_head", VOCABULARY, HIDDEN);
    }
    weights
}

impl Folder {
    pub fn new(dtype: Dtype, is_tied: bool) -> Self {
        let folder = Folder {
            directory: TempDir::new().unwrap(),
            weights: seeded_weights(is_tied),
            attention: FULL,
            penalty: 1.0,
        };
        let config = json!({
            "model_type": "llama",
            "num_hidden_layers": LAYERS,
            "num_attention_heads": HEADS,
            "num_key_value_heads": KV_HEADS,
            "head_dim": HEAD_SIZE,
            "hidden_size": HIDDEN,
            "intermediate_size": INTERMEDIATE,
            "vocab_size": VOCABULARY,
            "max_position_embeddings": CONTEXT,
            "rms_norm_eps": EPSILON,
            "rope_theta": THETA,
            "tie_word_embeddings": is_tied,
        });
        // It has one word more than the model, and would cut a prompt short.
        let vocab: Map<_, _> = (0..=VOCABULARY).map(|id| (format!("t{id}"), id.into())).collect();
        let tokenizer = json!({
            "truncation": {"max_length": 2, "strategy": "LongestFirst", "stride": 0},
            "pre_tokenizer": {"type": "WhitespaceSplit"},
            "model": {"type": "WordLevel", "vocab": vocab, "unk_token": "t0"},
        });
        fs::write(folder.path("config.json"), config.to_string()).unwrap();
        fs::write(folder.path("tokenizer.json"), tokenizer.to_string()).unwrap();
        folder.save_weights(|_| dtype);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn save_weights(&self, dtype_of: impl Fn(&str) -> Dtype) {
        let encode = |(name, matrix): (&String, &Matrix)| -> Vec<u8> {
            let values = matrix.iter().flatten();
            match dtype_of(name) {
                Dtype::F16 => values.flat_map(|&x| f16::from_f32(x).to_le_bytes()).collect(),
                Dtype::BF16 => values.flat_map(|&x| bf16::from_f32(x).to_le_bytes()).collect(),
                _ => values.flat_map(|x| x.to_le_bytes()).collect(),
            }
        };
        let data: Vec<_> = self.weights.iter().map(encode).collect();
        let tensors = self.weights.iter().zip(&data).map(|((name, matrix), bytes)| {
            let mut shape = vec![matrix.len(), matrix[0].len()];
            shape.retain(|&extent| extent > 1);
            let ending = if name.ends_with(".bias") { "" } else { ".weight" };
            (format!("{name}{ending}"), TensorView::new(dtype_of(name), shape, bytes).unwrap())
        });
        safetensors::serialize_to_file(tensors, None, &self.path("model.safetensors")).unwrap();
    }

    pub fn configure(&self, name: &str, value: Json) {
        self.edit_config(|config| drop(config.insert(name.into(), value)));
    }

    pub fn edit_config(&self, edit: impl FnOnce(&mut Map<String, Json>)) {
        let path = self.path("config.json");
        let mut config = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        edit(&mut config);
        fs::write(path, Json::Object(config).to_string()).unwrap();
    }

    pub fn set_generation(&self, fields: Json) {
        fs::write(self.path("generation_config.json"), fields.to_string()).unwrap();
    }

    /// The words of one prompt's tensor in the file `record`.
    pub fn recorded(&self, name: &str, index: usize) -> Vec<u32> {
        let name = if index == 0 { name.into() } else { format!("{name}.{}", index + 1) };
        let bytes = fs::read(self.path("record")).unwrap();
        let tensor = SafeTensors::deserialize(&bytes).unwrap().tensor(&name).unwrap();
        tensor.data().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
    }

    pub fn run_all(&self, prompts: &[Vec<u32>], flags: &[&str]) -> Run {
        let texts: Vec<String> = prompts.iter().map(|prompt| words(prompt)).collect();
        let others = texts[1..].iter().map(String::as_str);
        self.run(&texts[0], &Vec::from_iter(others.chain(flags.iter().copied())))
    }

    /// Runs the program from inside the folder.
    pub fn run(&self, prompt: &str, flags: &[&str]) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_generate"));
        let output = command.current_dir(&self.directory).args([".", prompt]).args(flags).output();
        let (output, text) = (output.unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}
