//! Times jobs on the GPU, each first checked against the CPU, and prints a tab-separated table.
//!
//! `cargo bench --bench gpu -- --help` lists the tables and the flags.

mod addresses;
mod bench;
mod compare;
mod costs;
mod drawn;
mod failure;
mod indexed_table;
mod inputs;
mod job;
mod jobs;
mod options;
mod plans;
mod random;
mod runner;
mod table;
mod task;
mod timing;
mod tsv;
mod typed;

use std::process::ExitCode;

use self::bench::Bench;
use self::failure::{Outcome, attempt, hand_over_after_fault};
use self::options::{Group, Options};
use self::table::Baking;
use self::task::Task;

const TIME_COLUMNS: [&str; 3] = ["us", "leading_us", "run_time_us"];

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Outcome<()> {
    let options = &Options::from_command_line()?;
    let (tasks, drawn) = match &options.drawn {
        Some(path) => {
            let drawn = drawn::parse(&options.read(path)?, options.shrink)?;
            (Vec::new(), options.select(drawn, |drawn| &drawn.name)?)
        }
        None => (Task::all(options)?, Vec::new()),
    };
    let mut failures = 0;
    if options.plans {
        failures = plans::print_table(&tasks, &drawn, options);
    } else if !options.bench {
        tasks.iter().for_each(|task| println!("{}", task.name()));
        drawn.iter().for_each(|drawn| println!("{}", drawn.name));
    } else {
        match Bench::new() {
            Err(error @ tilex::Error::NoGpu { .. }) => {
                eprintln!("the GPU benchmark did not run: {error}");
            }
            bench if options.drawn.is_some() => {
                failures = drawn::shares::print_table(bench?, &drawn, options)?;
            }
            bench if options.is_indexed() => {
                failures = indexed_table::print(bench?, &tasks, options)?;
            }
            bench => failures = print_table(bench?, &tasks, options)?,
        }
    }
    if failures > 0 { Err(format!("{failures} of the jobs failed").into()) } else { Ok(()) }
}

/// Returns the number of failures.
fn print_table(mut bench: Bench, tasks: &[Task], options: &Options) -> Outcome<u32> {
    let has_workloads = tasks.iter().any(|task| matches!(task, Task::Workload(_)));
    let columns = if has_workloads { options.bakings().len() } else { 1 };
    if options.done == 0 {
        println!("# {}", bench.gpu.name());
        println!("name\tMB\tGB/s\tfirst_ms\t{}\tplan", TIME_COLUMNS[..columns].join("\t"));
    }
    let mut failures = 0;
    for (number, task) in tasks.iter().enumerate().skip(options.done) {
        failures += attempt(task.name(), || print_row(&mut bench, task, options, columns));
        hand_over_after_fault(&bench.gpu, task.name(), number, options)?;
    }
    if options.groups.contains(&Group::Costs) {
        failures += attempt("padded rows", || costs::padded_rows(&bench.gpu));
        failures += attempt("warm calls", || costs::warm_calls(&bench.gpu));
        failures += attempt("new formulas", || costs::new_formulas(&bench.gpu));
    }
    Ok(failures)
}

fn print_row(bench: &mut Bench, task: &Task, options: &Options, columns: usize) -> Outcome<()> {
    let megabytes = task.bytes()? as f64 / 1e6;
    let plan = plans::summary(&task.explain(Baking::All)?);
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
