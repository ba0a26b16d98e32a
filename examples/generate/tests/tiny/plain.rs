//! The model as plain loops in f64.

use std::collections::BTreeMap;

use tilex::{e4m3, f16};

use crate::folder::{EPSILON, HEAD_SIZE, HEADS, KV_HEADS, LAYERS, Matrix, THETA};

pub type Weights = BTreeMap<String, Matrix>;

/// What a folder's settings change in the model.
#[derive(Clone, Copy)]
pub struct Attention {
    pub window: usize,
    /// From each of RoPE's plain frequencies to the one that is used.
    pub rescale: fn(f64) -> f64,
}

pub const FULL: Attention = Attention { window: usize::MAX, rescale: |frequency| frequency };

/// Replaces the layers' matrices by what their codes decode to.
pub fn quantise(weights: &mut Weights, form: &str) {
    for (_, matrix) in weights.iter_mut().filter(|(name, _)| name.contains("_proj")) {
        for row in matrix {
            match form {
                "fp8" => round_to_fp8(row),
                "int4" => row.chunks_mut(32).for_each(round_to_int4),
                _ => panic!("no form is called {form}"),
            }
        }
    }
}

fn round_to_fp8(row: &mut [f32]) {
    let scale = row.iter().fold(0.0, |most, x| x.abs().max(most)) / 448.0;
    row.iter_mut().for_each(|x| *x = e4m3::from_f32(*x / scale).to_f32() * scale);
}

fn round_to_int4(group: &mut [f32]) {
    let (low, high) = group.iter().fold((0.0, 0.0), |(low, high), x| (x.min(low), x.max(high)));
    let scale = f16::from_f32((high - low) / 15.0).to_f32();
    let zero = (-low / scale).round_ties_even();
    for x in group {
        *x = (((*x / scale).round_ties_even() + zero).clamp(0.0, 15.0) - zero) * scale;
    }
}

fn dot<T: Copy + Into<f64>>(a: &[T], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(&a, b)| a.into() * b).sum()
}

fn times(matrix: &Matrix, x: &[f64]) -> Vec<f64> {
    matrix.iter().map(|row| dot(row, x)).collect()
}

fn norm(weight: &Matrix, x: &[f64]) -> Vec<f64> {
    let root = (dot(x, x) / x.len() as f64 + EPSILON).sqrt();
    x.iter().zip(&weight[0]).map(|(x, &weight)| x / root * f64::from(weight)).collect()
}

fn rotate(mut x: Vec<f64>, position: usize, rescale: fn(f64) -> f64) -> Vec<f64> {
    for head in x.chunks_mut(HEAD_SIZE) {
        for (i, j) in (0..HEAD_SIZE / 2).zip(HEAD_SIZE / 2..) {
            let angle = position as f64 * rescale(THETA.powf(-2.0 * i as f64 / HEAD_SIZE as f64));
            let (sin, cos) = angle.sin_cos();
            (head[i], head[j]) = (head[i] * cos - head[j] * sin, head[j] * cos + head[i] * sin);
        }
    }
    x
}

fn attend(queries: &[f64], keys: &[Vec<f64>], values: &[Vec<f64>]) -> Vec<f64> {
    let mut attended = Vec::new();
    for (head, query) in queries.chunks(HEAD_SIZE).enumerate() {
        let start = head / (HEADS / KV_HEADS) * HEAD_SIZE;
        let share = |key: &Vec<f64>| (dot(query, &key[start..]) / (HEAD_SIZE as f64).sqrt()).exp();
        let shares: Vec<f64> = keys.iter().map(share).collect();
        for element in start..start + HEAD_SIZE {
            let column: Vec<f64> = values.iter().map(|value| value[element]).collect();
            attended.push(dot(&shares, &column) / shares.iter().sum::<f64>());
        }
    }
    attended
}

/// Lowers the logits of the tokens that the text has had so far.
pub fn penalise(logits: &mut [Vec<f64>], tokens: &[u32], penalty: f64) {
    for (position, row) in logits.iter_mut().enumerate() {
        for (_, logit) in (0..).zip(row).filter(|(token, _)| tokens[..=position].contains(token)) {
            *logit = (*logit / penalty).min(*logit * penalty);
        }
    }
}

/// The logits after each of `tokens`.
pub fn logits(weights: &Weights, tokens: &[u32], attention: Attention) -> Vec<Vec<f64>> {
    let Attention { window, rescale } = attention;
    let embedding = &weights["model.embed_tokens"];
    let head = weights.get("lm_head").unwrap_or(embedding);
    let add = |x: &mut [f64], y: Vec<f64>| x.iter_mut().zip(y).for_each(|(x, y)| *x += y);
    let mut caches = vec![(Vec::new(), Vec::new()); LAYERS];
    let mut logits = Vec::new();
    for (position, &token) in tokens.iter().enumerate() {
        let mut x: Vec<f64> = embedding[token as usize].iter().map(|&x| x.into()).collect();
        for (layer, (keys, values)) in caches.iter_mut().enumerate() {
            let weight = |name| &weights[&format!("model.layers.{layer}.{name}")];
            let normed = norm(weight("input_layernorm"), &x);
            let [queries, key, value] = ["q", "k", "v"].map(|part| {
                let name = format!("model.layers.{layer}.self_attn.{part}_proj");
                let mut product = times(&weights[&name], &normed);
                if let Some(biases) = weights.get(&format!("{name}.bias")) {
                    add(&mut product, biases[0].iter().map(|&bias| bias.into()).collect());
                }
                product
            });
            let queries = rotate(queries, position, rescale);
            keys.push(rotate(key, position, rescale));
            values.push(value);
            if keys.len() > window {
                keys.remove(0);
                values.remove(0);
            }
            add(&mut x, times(weight("self_attn.o_proj"), &attend(&queries, keys, values)));

            let normed = norm(weight("post_attention_layernorm"), &x);
            let (gate, up) =
                (times(weight("mlp.gate_proj"), &normed), times(weight("mlp.up_proj"), &normed));
            let gated: Vec<f64> =
                gate.iter().zip(up).map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up).collect();
            add(&mut x, times(weight("mlp.down_proj"), &gated));
        }
        logits.push(times(head, &norm(&weights["model.norm"], &x)));
    }
    logits
}
