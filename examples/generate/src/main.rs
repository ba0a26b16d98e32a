//! Serves a batch of prompts with a Llama-style model from a Hugging Face folder, with tilex alone.

mod attention;
mod batch;
mod cache;
mod config;
mod folder;
mod matrix;
mod model;
mod options;
mod printer;
mod prompts;
mod record;
mod request;
mod sampling;
mod server;
mod weights;

use std::collections::VecDeque;
use std::error::Error;
use std::process::ExitCode;

use clap::Parser;
use tilex::{Cpu, Cuda, Device};
use tokenizers::Tokenizer;

use crate::cache::{Cache, PAGE_TOKENS};
use crate::config::Config;
use crate::model::Model;
use crate::options::Options;
use crate::printer::Printer;
use crate::prompts::Prompt;
use crate::record::Record;
use crate::request::Request;
use crate::server::Server;
use crate::weights::Weights;

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// The requests, none of which outgrows the model or an empty cache, and the pages of that cache.
fn plan(
    prompts: &[Prompt],
    config: &Config,
    options: &Options,
) -> Fallible<(VecDeque<Request>, u32)> {
    let given = options.cache.map(|tokens| (tokens.get() as usize).next_multiple_of(PAGE_TOKENS));
    let room = given.map_or(config.context, |given| given.min(config.context));
    let mut requests = VecDeque::new();
    for (index, Prompt { label, tokens }) in prompts.iter().enumerate() {
        let len = tokens.len();
        if len > room {
            let fault = format!("the prompt has {len} tokens, and the cache holds {room}");
            return Err(format!("{label}{fault}; raise --cache").into());
        }
        let full = len.saturating_add(options.tokens.get()).min(room + 1);
        requests.push_back(Request { index, tokens: tokens.clone(), full, pages: Vec::new() });
    }
    let mut needs: Vec<_> = requests.iter().map(|each| each.room().div_ceil(PAGE_TOKENS)).collect();
    needs.sort();
    let enough: usize = needs.iter().rev().take(options.batch.get()).sum();
    let pages = given.map_or(enough, |given| enough.min(given / PAGE_TOKENS));
    Ok((requests, u32::try_from(pages)?))
}

fn generate<D: Device>(dev: &D, device: String, options: &Options) -> Fallible<Record> {
    let Options { folder, sampling, .. } = options;
    let config = &folder::load(folder, "config.json", Config::parse)?;
    let generation = &folder::load_generation(folder)?;
    if generation.asks_for_sampling() && sampling.temperature == 0.0 {
        eprintln!(
            "do_sample is true, but with no --temperature above 0 the likeliest token is taken"
        );
    }
    let mut tokenizer = folder::load(folder, "tokenizer.json", |json| Tokenizer::from_bytes(json))?;
    tokenizer.with_padding(None).with_truncation(None)?;
    let prompts =
        prompts::encode_all(&tokenizer, config, &options.prompts, options.prompt_file.as_deref())?;
    let (requests, pages) = plan(&prompts, config, options)?;
    let weights = &folder::load_tensors(folder, |tensors| {
        Weights::load(dev, config, tensors, options.quantise, options.quantise_output)
    })?;
    let mut cache = Cache::new(dev, config, pages, options.cache_type)
        .map_err(|cause| format!("no room for the cache, so lower --cache or --tokens: {cause}"))?;

    let server = Server {
        model: Model { dev, config, weights },
        generation,
        sampling: *sampling,
        batch: options.batch.get(),
        burst: options.burst.map(usize::from),
        wants_logits: options.record.is_some(),
    };
    let fulls: Vec<usize> = requests.iter().map(|request| request.full).collect();
    let mut printer = Printer::new(&tokenizer, &prompts, options.json)?;
    let mut record = Record::new(device, weights.bytes, &prompts);
    server.serve(&mut cache, requests, &mut |token| {
        printer.print(&token)?;
        record.add(&token);
        let (Prompt { label, tokens }, full) = (&prompts[token.request], fulls[token.request]);
        if token.is_last && !token.is_end && full - tokens.len() < options.tokens.get() {
            let limit = if full > config.context { "the model reads" } else { "the cache holds" };
            eprintln!("{label}stopped, since {limit} at most {} tokens", full - 1);
        }
        Ok(())
    })?;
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
        record.tokens(),
        record.tokens_a_second(),
        record.weight_bytes as f64 / 1e6,
        record.device,
    );
    options.record.as_ref().map_or(Ok(()), |path| folder::about(path, record.save(path)))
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
