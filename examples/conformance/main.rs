//! Runs every operator, and every operation of formulas, over every element type, and prints the worst errors.
//!
//! `cargo run --release --example conformance [-- --cpu | --sm-75]`

#[allow(dead_code, reason = "the test suite uses the rest")]
mod harness;

use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, thread};

use harness::formulas;
use harness::judge::{Effort, Verdict, judge};
use harness::value::Type;
use indicatif::ProgressBar;
use tilex::{Cpu, Cuda, Device};

const USAGE: &str = "usage: conformance [--cpu | --sm-75]
  --cpu    use the CPU even if there is a GPU
  --sm-75  use the GPU, and do in software all that sm_75 lacks";

/// Enough for every value of the 8- and 16-bit types.
const EFFORT: Effort = Effort { values: 1 << 16, matrices: 32 };
const FORMULA_EFFORT: formulas::Effort =
    formulas::Effort { values: 1 << 16, singles: 1 << 21, doubles: 1 << 17, matrix: (24, 1000) };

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

/// A case's place in a table, and how it did.
struct Cell {
    operation: String,
    source: Type,
    verdict: Verdict,
}

fn run<D: Device>(device: &D, name: &str) -> ExitCode {
    println!("Running on {name}.");
    let (mut kernels, cases) = (harness::table::kernels::<D>(), formulas::cases::<D>());
    kernels.sort_by_key(|kernel| (kernel.model.reducer.is_some(), kernel.model.steps.len()));
    let cells = in_parallel(kernels.len() + cases.len(), |index| match kernels.get(index) {
        Some(kernel) => Cell {
            operation: kernel.model.operator(),
            source: kernel.model.source,
            verdict: judge(device, kernel, EFFORT),
        },
        None => {
            let case = &cases[index - kernels.len()];
            let verdict = case.judge(device, FORMULA_EFFORT);
            Cell { operation: case.name.into(), source: case.source, verdict }
        }
    });

    let failures: Vec<_> = cells.iter().filter_map(|cell| cell.verdict.as_ref().err()).collect();
    for failure in &failures {
        println!("FAIL {failure}");
    }
    println!("Worst error in ULPs, by source type. 0 is the specified result; - has no case.");
    print_table(&cells[..kernels.len()]);
    println!(
        "The same for formulas. Values of f16 and bf16 arrive as f32, and are measured in its ULPs."
    );
    print_table(&cells[kernels.len()..]);
    println!("{} of {} cases passed.", cells.len() - failures.len(), cells.len());
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Most of a GPU's time goes to compiling kernels, which threads can share.
fn in_parallel(count: usize, job: impl Fn(usize) -> Cell + Sync) -> Vec<Cell> {
    let (progress, next) = (ProgressBar::new(count as u64), AtomicUsize::new(0));
    let work = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            if index >= count {
                return done;
            }
            done.push((index, job(index)));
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
    done.into_iter().map(|(_, cell)| cell).collect()
}

fn print_table(cells: &[Cell]) {
    let mut rows: Vec<&str> = Vec::new();
    for cell in cells {
        if !rows.contains(&cell.operation.as_str()) {
            rows.push(&cell.operation);
        }
    }
    let width = rows.iter().map(|row| row.len()).max().unwrap_or(0);
    let print = |label: &str, cells: [String; 14]| {
        println!("{label:width$}{}", cells.map(|cell| format!("{cell:>5}")).concat());
    };
    print("", Type::ALL.map(|source| source.name().to_lowercase()));
    for operation in rows {
        let worst = |source: Type| {
            let mut errors = cells
                .iter()
                .filter(|cell| cell.source == source && cell.operation == operation)
                .map(|cell| cell.verdict.as_ref().ok());
            match errors.try_fold(-1.0, |worst, error| Some(error?.max(worst))) {
                None => "FAIL".into(),
                Some(..0.0) => "-".into(),
                Some(0.0) => "0".into(),
                Some(worst) => format!("{worst:.1}"),
            }
        };
        print(operation, Type::ALL.map(worst));
    }
}
