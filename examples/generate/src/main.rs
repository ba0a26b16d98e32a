//! Runs a Llama-style model from a Hugging Face folder, with tilex alone.

mod config;
mod matrix;
mod model;
mod record;
mod weights;

use std::error::Error;
use std::fs;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use tilex::{Cpu, Cuda, Device};
use tokenizers::Tokenizer;

use crate::config::{Config, Generation};
use crate::matrix::Quantisation;
use crate::model::Model;
use crate::record::Record;
use crate::weights::Weights;

/// How the text starts that a clone without Git LFS has in place of a large file.
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// Continues a prompt with a Llama-style model, always by the likeliest token.
#[derive(Parser)]
struct Options {
    /// A folder with config.json, tokenizer.json, model.safetensors and any generation_config.json
    folder: PathBuf,
    /// The text to continue. No chat template is added
    prompt: String,
    /// The most tokens to add
    #[arg(long, default_value = "200")]
    tokens: NonZeroUsize,
    /// Quantise the layers' matrices as they load
    #[arg(long, value_name = "FORM")]
    quantise: Option<Quantisation>,
    /// Use the CPU even if there is a GPU
    #[arg(long)]
    cpu: bool,
    /// Save each new token with its logits and its time, in a new file
    #[arg(long, value_name = "FILE.safetensors")]
    record: Option<PathBuf>,
}

/// Reads and parses one of a model's files, and names it in any error.
fn load<T>(folder: &Path, name: &str, parse: impl FnOnce(&[u8]) -> Fallible<T>) -> Fallible<T> {
    let path = folder.join(name);
    let parsed = match fs::read(&path) {
        Ok(bytes) if bytes.starts_with(LFS_POINTER) => {
            Err("a Git LFS pointer, not the file itself; fetch that with `git lfs pull`".into())
        }
        Ok(bytes) => parse(&bytes),
        Err(cause) => Err(format!(
            "{cause}; the folder needs config.json, tokenizer.json, and all weights in model.safetensors"
        )
        .into()),
    };
    parsed.map_err(|cause| format!("{}: {cause}", path.display()).into())
}

/// As in transformers, `generation_config.json` replaces all that `config.json` says on its subject.
fn load_generation(folder: &Path) -> Fallible<Generation> {
    let name = "generation_config.json";
    // A dangling link, as a copy from the hub's cache has, is a lost file and not an absent one.
    match folder.join(name).symlink_metadata() {
        Ok(_) => load(folder, name, Generation::parse),
        Err(_) => load(folder, "config.json", Generation::parse_among_model),
    }
}

fn encode(tokenizer: &mut Tokenizer, config: &Config, text: &str) -> Fallible<Vec<u32>> {
    tokenizer.with_padding(None).with_truncation(None)?;
    let prompt = tokenizer.encode(text, true)?.get_ids().to_vec();
    let (len, Config { context, vocabulary, .. }) = (prompt.len(), config);
    match prompt.iter().max() {
        None => Err("the prompt has no tokens".into()),
        Some(_) if len > *context => {
            Err(format!("the prompt has {len} tokens, and the model reads at most {context}")
                .into())
        }
        Some(&token) if token as usize >= *vocabulary => {
            Err(format!("the tokenizer gave token {token}, and the model has {vocabulary}").into())
        }
        Some(_) => Ok(prompt),
    }
}

fn generate<D: Device>(dev: &D, device: String, options: &Options) -> Fallible<Record> {
    let config = load(&options.folder, "config.json", Config::parse)?;
    let generation = load_generation(&options.folder)?;
    if generation.asks_for_sampling() {
        eprintln!("do_sample is true, but this program always takes the likeliest token");
    }
    let mut tokenizer =
        load(&options.folder, "tokenizer.json", |json| Tokenizer::from_bytes(json))?;
    let prompt = encode(&mut tokenizer, &config, &options.prompt)?;
    let weights = load(&options.folder, "model.safetensors", |bytes| {
        Weights::load(dev, &config, bytes, options.quantise)
    })?;

    // The last new token is never read, so it needs no room.
    let most = options.tokens.get().min(config.context - prompt.len() + 1);
    let mut model = Model::new(dev, &config, &weights, prompt.len() + most - 1)?;
    let (earlier, mut token) = (&prompt[..prompt.len() - 1], prompt[prompt.len() - 1]);
    earlier.iter().try_for_each(|&token| model.read(token))?;

    // A token's text depends on those before it: on whether it is the first, for one.
    let (mut text, mut stdout) = (tokenizer.decode_stream(true), io::stdout().lock());
    prompt.iter().try_for_each(|&token| text.step(token).map(drop))?;

    let mut record = Record { device, weight_bytes: weights.bytes, prompt, ..Record::default() };
    for _ in 0..most {
        let start = Instant::now();
        model.read(token)?;
        token = model.predict()?.ok_or("the logits are not finite; are the weights damaged?")?;
        record.seconds.push(start.elapsed().as_secs_f32());
        record.tokens.push(token);
        if options.record.is_some() {
            record.logits.extend(model.logits()?);
        }
        if generation.ends_at(token) {
            break;
        }
        write!(stdout, "{}", text.step(token)?.unwrap_or_default())?;
        stdout.flush()?;
    }
    writeln!(stdout)?;
    if most < options.tokens.get() && !generation.ends_at(token) {
        eprintln!("stopped, since the model reads at most {} tokens", config.context);
    }
    Ok(record)
}

fn run(options: &Options) -> Fallible<()> {
    if let Some(path) = options.record.as_ref().filter(|path| path.exists()) {
        return Err(format!("--record would overwrite {}", path.display()).into());
    }
    let record = match (!options.cpu).then(|| Cuda::new(0)) {
        Some(Ok(gpu)) => generate(&gpu, format!("GPU ({})", gpu.name()), options),
        Some(Err(reason)) => generate(&Cpu::new(), format!("CPU ({reason})"), options),
        None => generate(&Cpu::new(), "CPU".into(), options),
    }?;
    eprintln!(
        "{} tokens at {:.1} a second, from {:.1} MB of weights on the {}",
        record.tokens.len(),
        record.tokens_a_second(),
        record.weight_bytes as f64 / 1e6,
        record.device,
    );
    let Some(path) = &options.record else { return Ok(()) };
    record.save(path).map_err(|cause| format!("{}: {cause}", path.display()).into())
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
