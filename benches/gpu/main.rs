//! Times jobs on the GPU, each first checked against the CPU, and prints a tab-separated table.
//!
//! `cargo bench --bench gpu -- --help` lists the tables and the flags.

mod bench;
mod compare;
mod costs;
mod job;
mod jobs;
mod options;
mod random;
mod runner;
mod table;
mod task;
mod timing;
mod typed;

use std::env;
use std::error::Error;
use std::panic::{self, AssertUnwindSafe};
use std::process::{Command, ExitCode};

use tilex::Device;

use self::bench::Bench;
use self::options::{Group, Options};
use self::task::Task;

const TIME_COLUMNS: [&str; 3] = ["us", "leading_us", "run_time_us"];

fn main() -> ExitCode {
    match run(&Options::from_command_line()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<(), Box<dyn Error>> {
    let tasks = Task::all(options)?;
    let mut failures = 0;
    if options.plans {
        println!("name\tMB\tplan");
        for task in &tasks {
            failures += attempt(task.name(), || {
                let (megabytes, plan) = (megabytes(task)?, task.plan(options.dump.as_deref())?);
                println!("{}\t{megabytes:.1}\t{plan}", task.name());
                Ok(())
            });
        }
    } else if !options.bench {
        tasks.iter().for_each(|task| println!("{}", task.name()));
    } else {
        match Bench::new() {
            Err(error @ tilex::Error::NoGpu { .. }) => {
                eprintln!("the GPU benchmark did not run: {error}");
            }
            bench => failures = print_table(bench?, &tasks, options)?,
        }
    }
    if failures > 0 { Err(format!("{failures} of the jobs failed").into()) } else { Ok(()) }
}

/// Returns the number of failures.
fn print_table(mut bench: Bench, tasks: &[Task], options: &Options) -> Result<u32, Box<dyn Error>> {
    let has_workloads = tasks.iter().any(|task| matches!(task, Task::Workload(_)));
    let columns = if has_workloads { options.bakings().len() } else { 1 };
    if options.done == 0 {
        println!("# {}", bench.gpu.name());
        println!("name\tMB\tGB/s\tfirst_ms\t{}\tplan", TIME_COLUMNS[..columns].join("\t"));
    }
    let mut failures = 0;
    for (number, task) in tasks.iter().enumerate().skip(options.done) {
        failures += attempt(task.name(), || print_row(&mut bench, task, options, columns));
        if bench.gpu.synchronize().is_err() {
            // A kernel's fault spoils the driver for the rest of the process.
            let mut rest = Command::new(env::current_exe()?);
            rest.args(env::args_os().skip(1)).arg(format!("--done={}", number + 1)).status()?;
            return Err(format!("{} faulted, and a new process ran the rest", task.name()).into());
        }
    }
    if options.groups.contains(&Group::Costs) {
        failures += attempt("padded rows", || costs::padded_rows(&bench.gpu));
        failures += attempt("warm calls", || costs::warm_calls(&bench.gpu));
        failures += attempt("new formulas", || costs::new_formulas(&bench.gpu));
    }
    Ok(failures)
}

fn print_row(
    bench: &mut Bench,
    task: &Task,
    options: &Options,
    columns: usize,
) -> Result<(), Box<dyn Error>> {
    let (megabytes, plan) = (megabytes(task)?, task.plan(None)?);
    let measured = task.measure(bench, options).map_err(|error| format!("{error} ({plan})"))?;
    let time = |column: usize| measured.get(column).and_then(|each| each.microseconds);
    let speed = time(0).map_or("-".into(), |time| format!("{:.0}", megabytes / time * 1e3));
    let times: Vec<String> = (0..columns)
        .map(|column| time(column).map_or("-".into(), |time| format!("{time:.2}")))
        .collect();
    let (name, first) = (task.name(), measured[0].first_call_milliseconds);
    println!("{name}\t{megabytes:.1}\t{speed}\t{first:.1}\t{}\t{plan}", times.join("\t"));
    Ok(())
}

fn megabytes(task: &Task) -> Result<f64, Box<dyn Error>> {
    Ok(task.bytes()? as f64 / 1e6)
}

/// Prints a failure or a panic as a comment of the table, and counts it.
fn attempt(name: &str, work: impl FnOnce() -> Result<(), Box<dyn Error>>) -> u32 {
    let outcome = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err("it panicked".into()));
    let Err(error) = outcome else { return 0 };
    println!("# FAILED {name}: {}", error.to_string().replace('\n', "\n# "));
    1
}
