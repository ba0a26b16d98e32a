//! Runs every operator over every element type, and prints the worst error of each.
//!
//! `cargo run --release --example conformance [-- --cpu | --sm-75]`

#[allow(dead_code, reason = "the test suite uses the rest")]
mod harness;

use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, thread};

use harness::judge::{Effort, Verdict, judge};
use harness::model::Model;
use harness::value::Type;
use indicatif::ProgressBar;
use tilex::{Cpu, Cuda, Device};

const USAGE: &str = "usage: conformance [--cpu | --sm-75]
  --cpu    use the CPU even if there is a GPU
  --sm-75  use the GPU, and do in software all that sm_75 lacks";

/// Enough for every value of the 8- and 16-bit types.
const EFFORT: Effort = Effort { values: 1 << 16, matrices: 32 };

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(|argument| argument.to_str()).collect();
    match arguments[..] {
        [] => match Cuda::new(0) {
            Ok(gpu) => run(&gpu, &format!("the GPU ({})", gpu.name())),
            Err(reason) => run(&Cpu::new(), &format!("the CPU ({reason})")),
        },
        [Some("--cpu")] => run(&Cpu::new(), "the CPU"),
        [Some("--sm-75")] => match Cuda::emulating_sm_75(0) {
            Ok(gpu) => run(&gpu, &format!("the GPU ({}), as sm_75", gpu.name())),
            Err(reason) => {
                eprintln!("error: {reason}");
                ExitCode::FAILURE
            }
        },
        [Some("--help" | "-h")] => {
            println!("{USAGE}");
            ExitCode::SUCCESS
        }
        _ => {
            eprintln!("{USAGE}");
            ExitCode::from(2)
        }
    }
}

fn run<D: Device>(device: &D, name: &str) -> ExitCode {
    println!("Running on {name}.");
    let kernels = harness::table::kernels::<D>();
    let (progress, next) = (ProgressBar::new(kernels.len() as u64), AtomicUsize::new(0));
    // Most of a GPU's time goes to compiling kernels, which threads can share.
    let work = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(kernel) = kernels.get(index) else { return done };
            done.push((index, judge(device, kernel, EFFORT)));
            progress.inc(1);
        }
    };
    let mut done: Vec<_> = thread::scope(|scope| {
        let count = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a case panicked")).collect()
    });
    progress.finish_and_clear();
    done.sort_by_key(|&(index, _)| index);
    let verdicts: Vec<_> =
        kernels.iter().zip(done).map(|(kernel, (_, verdict))| (&kernel.model, verdict)).collect();

    let failures: Vec<_> =
        verdicts.iter().filter_map(|(_, verdict)| verdict.as_ref().err()).collect();
    for failure in &failures {
        println!("FAIL {failure}");
    }
    print_table(&verdicts);
    println!("{} of {} cases passed.", verdicts.len() - failures.len(), verdicts.len());
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn print_table(verdicts: &[(&Model, Verdict)]) {
    let mut rows: Vec<&Model> = Vec::new();
    for (model, _) in verdicts {
        if rows.iter().all(|row| row.operator() != model.operator()) {
            rows.push(model);
        }
    }
    rows.sort_by_key(|row| (row.reducer.is_some(), row.steps.len()));
    let width = rows.iter().map(|row| row.operator().len()).max().unwrap_or(0);
    let print = |label: &str, cells: [String; 14]| {
        println!("{label:width$}{}", cells.map(|cell| format!("{cell:>5}")).concat());
    };
    println!("Worst error in ULPs, by source type. 0 is the specified result; - has no case.");
    print("", Type::ALL.map(|source| source.name().to_lowercase()));
    for operator in rows.iter().map(|row| row.operator()) {
        let cell = |source: Type| {
            let mut errors = verdicts
                .iter()
                .filter(|(model, _)| model.source == source && model.operator() == operator)
                .map(|(_, verdict)| verdict.as_ref().ok());
            match errors.try_fold(-1.0, |worst, error| Some(error?.max(worst))) {
                None => "FAIL".into(),
                Some(..0.0) => "-".into(),
                Some(0.0) => "0".into(),
                Some(worst) => format!("{worst:.1}"),
            }
        };
        print(&operator, Type::ALL.map(cell));
    }
}
