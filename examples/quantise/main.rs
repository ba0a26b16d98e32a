//! Quantises a model's matrices to MXFP8, MXFP4 and NVFP4, decodes its Q8_0 and Q4_0 blocks, and
//! compares every byte with what torchao and gguf make.
//!
//! Try `model.safetensors` of `HuggingFaceTB/SmolLM2-135M-Instruct`:
//!
//! ```text
//! python examples/quantise/reference.py model.safetensors references
//! cargo run --release --example quantise -- references/*
//! ```

mod compare;

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use indicatif::ProgressIterator;
use tilex::{Cpu, Cuda, Device};

use self::compare::{Fallible, Tallies, Tally, compare};

/// Compares quantised matrices with those of torchao and gguf, and fails if a byte differs.
#[derive(Parser)]
#[command(name = "quantise")]
struct Options {
    /// The files that reference.py wrote
    #[arg(value_name = "FILE.safetensors", required = true)]
    references: Vec<PathBuf>,
    /// Use the CPU, and not the first GPU
    #[arg(long)]
    cpu: bool,
}

fn compare_all<D: Device>(device: &D, paths: &[PathBuf]) -> Fallible<Tallies> {
    let mut tallies = Tallies::new();
    for path in paths.iter().progress() {
        let compared = fs::read(path).map_err(Into::into);
        let compared = compared.and_then(|file| compare(device, &file, &mut tallies));
        compared.map_err(|cause| format!("{}: {cause}", path.display()))?;
    }
    Ok(tallies)
}

fn run(Options { references, cpu }: Options) -> Fallible<()> {
    let (device, tallies) = if cpu {
        ("CPU".into(), compare_all(&Cpu::new(), &references)?)
    } else {
        let gpu = Cuda::new(0).map_err(|cause| format!("{cause}; --cpu needs no GPU"))?;
        (format!("GPU ({})", gpu.name()), compare_all(&gpu, &references)?)
    };

    let mut out = io::stdout();
    writeln!(out, "Device: {device}. Matrices: {}.", references.len())?;
    writeln!(out, "{:24}{:>12}{:>12}", "result", "bytes", "different")?;
    for (name, Tally { bytes, different }) in &tallies {
        writeln!(out, "{name:24}{bytes:12}{different:12}")?;
    }
    match tallies.values().map(|tally| tally.different).sum() {
        0_usize => Ok(()),
        different => Err(format!("bytes that differ from the references: {different}").into()),
    }
}

fn main() -> ExitCode {
    match run(Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
