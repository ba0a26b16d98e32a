//! Runs the program on a tiny model. `cargo test -- --ignored` needs a GPU.

mod folder;
mod plain;
mod sampling;
mod serving;
mod settings;

use std::fs;

use safetensors::Dtype;
use serde_json::json;

use crate::folder::{CONTEXT, Folder, VOCABULARY, words};

/// Checks each logit of each prompt, and gives their new tokens.
fn check_batch(
    folder: &Folder,
    prompts: &[Vec<u32>],
    flags: &[&str],
    form: Option<&str>,
) -> Vec<Vec<u32>> {
    let (mut weights, mut flags) =
        (folder.weights.clone(), [flags, &["--record", "record"]].concat());
    if let Some(form) = form {
        flags.extend(["--quantise", form]);
        plain::quantise(&mut weights, form);
    }
    _ = fs::remove_file(folder.path("record"));
    let run = folder.run_all(prompts, &flags);
    assert_eq!(run.code, Some(0), "{}", run.stderr);
    let device = if flags.contains(&"--cpu") { "CPU" } else { "GPU" };
    assert!(run.stderr.contains(&format!("of weights on the {device}")), "{}", run.stderr);

    let texts: Vec<_> = (0..prompts.len()).map(|index| folder.recorded("tokens", index)).collect();
    for (index, (prompt, tokens)) in prompts.iter().zip(&texts).enumerate() {
        let logits =
            Vec::from_iter(folder.recorded("logits", index).into_iter().map(f32::from_bits));
        assert_eq!(logits.len(), tokens.len() * VOCABULARY);
        assert!(run.stdout.contains(&(words(tokens) + "\n")));
        let text = [prompt, &tokens[..]].concat();
        let mut expected = plain::logits(&weights, &text, folder.attention);
        plain::penalise(&mut expected, &text, folder.penalty);
        for (step, found) in logits.chunks(VOCABULARY).enumerate() {
            for (&found, expected) in found.iter().zip(&expected[prompt.len() - 1 + step]) {
                let error = (f64::from(found) - expected).abs();
                assert!(
                    error < 1e-4,
                    "{flags:?}, prompt {index}, step {step}: {found}, not {expected}"
                );
            }
            assert!(found.iter().all(|&logit| logit <= found[tokens[step] as usize]));
        }
    }
    texts
}

/// Generates until the context is full, which is past one step of attention's span.
fn check_against_plain_loop(folder: &Folder, device: &str, form: Option<&str>) {
    let flags: &[&str] = if device == "CPU" { &["--cpu"] } else { &[] };
    assert_eq!(check_batch(folder, &[vec![7, 49, 0]], flags, form)[0].len(), CONTEXT - 2);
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
    check_against_plain_loop(&qwen2(), device, None);
}

#[test]
fn the_cpu_agrees_with_a_plain_loop() {
    check_every_form("CPU");
}

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_agrees_with_a_plain_loop() {
    check_every_form("GPU");
    serving::check_serving("GPU");
    sampling::check_sampling("GPU");
}

/// With biases and a repetition penalty, and the other fields that Qwen2.5's folders have.
fn qwen2() -> Folder {
    let mut folder = tiny();
    for (name, matrix) in folder.weights.clone() {
        if ["q_proj", "k_proj", "v_proj"].iter().any(|part| name.ends_with(part)) {
            let biases = matrix.iter().map(|row| 8.0 * row[0]).collect();
            folder.weights.insert(format!("{name}.bias"), vec![biases]);
        }
    }
    folder.save_weights(|_| Dtype::BF16);
    let fields = json!({
        "model_type": "qwen2", "architectures": ["Qwen2ForCausalLM"], "max_window_layers": 1,
        "sliding_window": 4, "use_sliding_window": false, "use_mrope": false,
        "layer_types": ["full_attention", "full_attention"],
    });
    folder.edit_config(|config| config.extend(fields.as_object().unwrap().clone()));
    folder.set_generation(json!({"repetition_penalty": 1.25}));
    folder.penalty = 1.25;
    folder
}

#[test]
fn each_request_has_its_own_repetitions() {
    let prompts = [vec![1, 2, 3], vec![40; 20], vec![9]];
    check_batch(&qwen2(), &prompts, &["--cpu", "--tokens", "9", "--batch", "2"], None);
}

#[test]
fn weights_may_be_in_several_files() {
    let folder = tiny();
    let whole = fs::read(folder.path("model.safetensors")).unwrap();
    fs::remove_file(folder.path("model.safetensors")).unwrap();
    let tensors = safetensors::SafeTensors::deserialize(&whole).unwrap().tensors();
    let mut files = serde_json::Map::new();
    for (number, part) in tensors.chunks(7).enumerate() {
        let file = format!("model-{number}.safetensors");
        safetensors::serialize_to_file(part.to_vec(), None, &folder.path(&file)).unwrap();
        files.extend(part.iter().map(|(name, _)| (name.clone(), json!(file))));
    }
    let index = json!({"metadata": {}, "weight_map": files});
    fs::write(folder.path("model.safetensors.index.json"), index.to_string()).unwrap();
    check_against_plain_loop(&folder, "CPU", None);
    fs::remove_file(folder.path("model-1.safetensors")).unwrap();
    assert_refused(&folder, "t1", &[], "model-1.safetensors: ");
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
    let run = folder.run(&words(&[1; CONTEXT]), &["--cpu"]);
    assert_eq!(
        run.stdout,
        words(&serving::texts(&folder, &[vec![1; CONTEXT]], &["--cpu"])[0][..1]) + "\n"
    );
    assert!(run.stderr.starts_with("stopped, since the model reads at most 70 tokens\n"));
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
