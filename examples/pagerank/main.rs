//! Prints the ten nodes of an edge list that have the greatest PageRank.

mod edges;
mod graph;

use std::fmt::Display;
use std::io::{Write, stdout};
use std::time::Instant;

use clap::Parser;
use tilex::{Cpu, Cuda, Device, Integer};

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// Prints the ten nodes of greatest PageRank, as `id rank`.
#[derive(Parser)]
struct Options {
    /// An edge list: the ids of a source and a target on each line
    file: std::path::PathBuf,
    /// Use the CPU even if there is a GPU
    #[arg(long)]
    cpu: bool,
    /// Build and iterate once before the run that is timed, which then compiles no kernels
    #[arg(long)]
    warm_up: bool,
}

fn rank<D: Device, Id: Integer + Display>(dev: &D, ends: &[Id], options: &Options) -> Outcome {
    let (edges, ends) = (ends.len() / 2, dev.tensor(ends, (ends.len(),))?);
    if options.warm_up {
        graph::Graph::new(dev, &ends)?.ranks(dev)?;
    }
    let start = Instant::now();
    let graph = graph::Graph::new(dev, &ends)?;
    dev.synchronize()?;
    let nodes = graph.ids.shape()[0];
    eprintln!("built {nodes} nodes and {edges} edges in {:.6} s", start.elapsed().as_secs_f64());
    let start = Instant::now();
    let (ranks, iterations) = graph.ranks(dev)?;
    eprintln!("iterated {iterations} times in {:.6} s", start.elapsed().as_secs_f64());
    let best = graph.best(dev, &ranks, 10)?;
    Ok(best.iter().try_for_each(|(id, rank)| writeln!(stdout(), "{id} {rank}"))?)
}

fn run<D: Device>(dev: &D, device: &str, options: &Options) -> Outcome {
    let start = Instant::now();
    let bytes = std::fs::read(&options.file).map_err(|cause| cause.to_string());
    let ends = bytes.and_then(|bytes| edges::parse(&String::from_utf8_lossy(&bytes)));
    let ends = ends.map_err(|cause| format!("{}: {cause}", options.file.display()))?;
    eprintln!("read in {:.6} s, for the {device}", start.elapsed().as_secs_f64());
    // Narrow ids sort in half the passes.
    match ends.iter().map(|&id| u32::try_from(id)).collect::<Result<Vec<_>, _>>() {
        Ok(narrow) => rank(dev, &narrow, options),
        Err(_) => rank(dev, &ends, options),
    }
}

fn main() {
    let options = Options::parse();
    let outcome = match (!options.cpu).then(|| Cuda::new(0)) {
        Some(Ok(gpu)) => run(&gpu, &format!("GPU ({})", gpu.name()), &options),
        Some(Err(reason)) => run(&Cpu::new(), &format!("CPU ({reason})"), &options),
        None => run(&Cpu::new(), "CPU", &options),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}
