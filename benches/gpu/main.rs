//! Times a table of workloads on the GPU, and prints a tab-separated table.
//!
//! `cargo bench --bench gpu -- [--table FILE] [--static-only] [NAME...]`

mod costs;
mod runner;
mod table;
mod timing;
mod typed;

use std::error::Error;
use std::process::ExitCode;

use tilex::Cuda;

use self::runner::Runner;
use self::table::{Baking, Workload};

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let (mut path, mut names, mut benchmarking) = (None, Vec::new(), false);
    let mut bakings = &[Baking::All, Baking::AllButLeading, Baking::Nothing][..];
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--bench" => benchmarking = true,
            "--table" => path = Some(arguments.next().ok_or("--table needs a file")?),
            "--static-only" => bakings = &bakings[..1],
            _ => names.push(argument),
        }
    }
    let text = match &path {
        Some(path) => {
            std::fs::read_to_string(path).map_err(|error| format!("cannot read {path}: {error}"))?
        }
        None => include_str!("../workloads.tsv").into(),
    };
    let mut workloads = table::parse(&text)?;
    workloads.retain(|workload| {
        names.is_empty() || names.iter().any(|name| workload.name.contains(name))
    });
    if !benchmarking {
        workloads.iter().for_each(|workload| println!("{workload:?}"));
        return Ok(());
    }
    let gpu = match Cuda::new(0) {
        Err(error @ tilex::Error::NoGpu { .. }) => {
            eprintln!("the GPU benchmark did not run: {error}");
            return Ok(());
        }
        gpu => gpu?,
    };
    if let Ok(file) = std::env::var("TUNE") {
        return tune(&gpu, &workloads, &file);
    }

    println!("# {}", gpu.name());
    println!(
        "name\tMB\tGB/s\tfirst_ms\t{}",
        ["us", "leading_us", "run_time_us"][..bakings.len()].join("\t")
    );
    let mut failures = 0;
    for workload in &workloads {
        match row(&gpu, workload, bakings) {
            Ok(row) => println!("{row}"),
            Err(error) => {
                eprintln!("{}: {error}", workload.name);
                failures += 1;
            }
        }
    }
    if path.is_none() && names.is_empty() {
        costs::padded_rows(&gpu)?;
        costs::warm_calls(&gpu)?;
    }
    if failures > 0 { Err(format!("{failures} workloads failed").into()) } else { Ok(()) }
}

fn row(gpu: &Cuda, workload: &Workload, bakings: &[Baking]) -> Result<String, Box<dyn Error>> {
    let runner = Runner::new(gpu, workload)?;
    let measured = bakings
        .iter()
        .map(|&baking| runner.measure(gpu, baking, true))
        .collect::<Result<Vec<_>, _>>()?;
    let times: Vec<String> =
        measured.iter().map(|each| format!("{:.2}", each.microseconds)).collect();
    let (megabytes, first) = (runner.bytes as f64 / 1e6, &measured[0]);
    let speed = megabytes / first.microseconds * 1e3;
    Ok(format!(
        "{}\t{megabytes:.1}\t{speed:.0}\t{:.1}\t{}",
        workload.name,
        first.first_call_milliseconds,
        times.join("\t")
    ))
}

// TUNE
fn tune(gpu: &Cuda, workloads: &[Workload], file: &str) -> Result<(), Box<dyn Error>> {
    for line in std::fs::read_to_string(file)?.lines() {
        let Some((names, variants)) = line.split_once('|') else { continue };
        let variants: Vec<&str> = variants.split_whitespace().collect();
        let gpus: Vec<Cuda> = variants
            .iter()
            .map(|v| {
                // SAFETY: none.
                unsafe { std::env::set_var("TILEX_TUNING", v) };
                Cuda::new(0).unwrap()
            })
            .collect();
        for w in workloads.iter().filter(|w| names.split_whitespace().any(|n| n == w.name)) {
            let runner = Runner::new(gpu, w)?;
            gpu.synchronize()?;
            for (v, g) in variants.iter().zip(&gpus) {
                match runner.measure(g, Baking::All, false) {
                    Ok(m) => println!(
                        "{}\t{v}\t{:.2}\t{:.0}",
                        w.name,
                        m.microseconds,
                        runner.bytes as f64 / m.microseconds / 1e3
                    ),
                    Err(e) => println!("{}\t{v}\t99999\t0\t{e}", w.name),
                }
            }
        }
    }
    Ok(())
}
