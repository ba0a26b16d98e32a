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
    if workloads.is_empty() && path.is_some() {
        return Err(
            "no workload is left; the table needs a header, and then a line for each".into()
        );
    }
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
    let measured =
        bakings.iter().map(|&baking| runner.measure(gpu, baking)).collect::<Result<Vec<_>, _>>()?;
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
