//! Runs the program on a tiny model. `cargo test -- --ignored` needs a GPU.

mod folder;
mod plain;
mod settings;

use std::fs;

use safetensors::{Dtype, SafeTensors};
use serde_json::json;

use crate::folder::{CONTEXT, Folder, VOCABULARY, words};

/// Generates until the context is full, which is past one step of attention's span, and checks each logit.
fn check_against_plain_loop(folder: &Folder, device: &str, form: Option<&str>) {
    let (prompt, mut weights) = ([7, 49, 0], folder.weights.clone());
    let mut flags = vec!["--record", "record"];
    flags.extend((device == "CPU").then_some("--cpu"));
    if let Some(form) = form {
        flags.extend(["--quantise", form]);
        plain::quantise(&mut weights, form);
    }
    let run = folder.run(&words(&prompt), &flags);
    assert_eq!(run.code, Some(0), "{}", run.stderr);
    assert!(run.stderr.contains(&format!("of weights on the {device}")), "{}", run.stderr);
    assert!(run.stderr.starts_with("stopped, since the model reads at most 70 tokens\n"));

    let bytes = fs::read(folder.path("record")).unwrap();
    let record = SafeTensors::deserialize(&bytes).unwrap();
    let list = |name| record.tensor(name).unwrap().data().as_chunks().0.iter().copied();
    let tokens: Vec<u32> = list("tokens").map(u32::from_le_bytes).collect();
    let logits: Vec<f32> = list("logits").map(f32::from_le_bytes).collect();
    assert_eq!(prompt.len() + tokens.len(), CONTEXT + 1);
    assert_eq!(logits.len(), tokens.len() * VOCABULARY);
    assert_eq!(run.stdout, words(&tokens) + "\n");

    let expected = plain::logits(&weights, &[&prompt, &tokens[..]].concat(), folder.attention);
    for (step, found) in logits.chunks(VOCABULARY).enumerate() {
        for (&found, expected) in found.iter().zip(&expected[prompt.len() - 1 + step]) {
            let error = (f64::from(found) - expected).abs();
            assert!(error < 1e-4, "{form:?}, step {step}: {found}, not {expected}");
        }
        assert!(found.iter().all(|&logit| logit <= found[tokens[step] as usize]));
    }
}

fn check_every_form(device: &str) {
    for (dtype, is_tied, form) in [
        (Dtype::BF16, true, None),
        (Dtype::F16, false, None),
        (Dtype::F32, false, None),
        (Dtype::BF16, false, Some("fp8")),
        (Dtype::BF16, true, Some("int4")),
    ] {
        check_against_plain_loop(&Folder::new(dtype, is_tied), device, form);
    }
    let mut windowed = tiny();
    windowed.configure("model_type", json!("mistral"));
    windowed.configure("sliding_window", json!(4));
    windowed.attention.window = 4;
    check_against_plain_loop(&windowed, device, None);
}

#[test]
fn the_cpu_agrees_with_a_plain_loop() {
    check_every_form("CPU");
}

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_agrees_with_a_plain_loop() {
    check_every_form("GPU");
}

fn tiny() -> Folder {
    Folder::new(Dtype::F32, true)
}

#[track_caller]
fn assert_refused(folder: &Folder, prompt: &str, flags: &[&str], message: &str) {
    let run = folder.run(prompt, &[&["--cpu"], flags].concat());
    assert_eq!((run.code, &*run.stdout), (Some(1), ""), "{}", run.stderr);
    assert!(run.stderr.contains(message), "{}", run.stderr);
}

#[test]
fn a_bad_file_is_named() {
    for name in ["config.json", "tokenizer.json", "model.safetensors"] {
        let folder = tiny();
        let refused = |message: &str| assert_refused(&folder, "t1", &[], message);
        let whole = fs::read(folder.path(name)).unwrap();
        fs::write(folder.path(name), &whole[..whole.len() - 1]).unwrap();
        refused(&format!("{name}: "));
        fs::write(folder.path(name), "version https://git-lfs.github.com/spec/v1\n").unwrap();
        refused(&format!("{name}: a Git LFS pointer"));
        fs::remove_file(folder.path(name)).unwrap();
        refused(&format!("{name}: "));
        refused("the folder needs config.json, tokenizer.json, and all weights");
    }
}

#[test]
fn unusable_weights_are_refused() {
    let mut folder = tiny();
    folder.save_weights(|_| Dtype::I32);
    assert_refused(&folder, "t1", &[], "model.embed_tokens.weight is I32, not F32, F16 or BF16");
    folder.save_weights(|name| if name.ends_with("k_proj") { Dtype::F16 } else { Dtype::BF16 });
    assert_refused(&folder, "t1", &[], "k_proj and model.layers.0.self_attn.v_proj must have one");

    folder.weights.get_mut("model.norm").unwrap()[0][5] = f32::NAN;
    folder.save_weights(|_| Dtype::F32);
    assert_refused(&folder, "t1", &[], "the logits are not finite");

    folder.configure("intermediate_size", json!(40));
    for (name, matrix) in &mut folder.weights {
        match name.rsplit_once("mlp.") {
            Some((_, "down_proj")) => matrix.iter_mut().for_each(|row| row.truncate(40)),
            Some(_) => matrix.truncate(40),
            None => {}
        }
    }
    folder.save_weights(|_| Dtype::F32);
    let message = "cannot quantise model.layers.0.mlp.down_proj: cannot cut 40 elements";
    assert_refused(&folder, "t1", &["--quantise", "int4"], message);
}

#[test]
fn a_prompt_must_fit_the_model() {
    let folder = tiny();
    assert_eq!(folder.run(&words(&[1; CONTEXT]), &["--cpu"]).stdout.split_whitespace().count(), 1);
    let message = "the prompt has 71 tokens, and the model reads at most 70";
    assert_refused(&folder, &words(&[1; CONTEXT + 1]), &[], message);
    assert_refused(&folder, " ", &[], "the prompt has no tokens");
    assert_refused(&folder, "t1 t50", &[], "the tokenizer gave token 50, and the model has 50");
}

#[test]
fn a_record_overwrites_nothing() {
    let flags = ["--record", "model.safetensors"];
    assert_refused(&tiny(), "t1", &flags, "--record would overwrite model.safetensors");
}
