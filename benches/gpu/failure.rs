//! What lets a table go on after a job has failed.

use std::env;
use std::error::Error;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::process::{Command, Stdio};

use tilex::{Cuda, Device};

use crate::options::Options;

pub type Outcome<T> = Result<T, Box<dyn Error>>;

/// Prints a failure or a panic as a comment of the table, and counts it.
pub fn attempt(name: &str, work: impl FnOnce() -> Outcome<()>) -> u32 {
    let outcome = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err("it panicked".into()));
    let Err(error) = outcome else { return 0 };
    println!("# FAILED {name}: {}", error.to_string().replace('\n', "\n# "));
    1
}

/// A kernel's fault spoils the driver for the rest of the process, so another runs the jobs after job `number`.
pub fn hand_over_after_fault(
    gpu: &Cuda,
    name: &str,
    number: usize,
    options: &Options,
) -> Outcome<()> {
    if gpu.synchronize().is_ok() {
        return Ok(());
    }
    let mut rest = Command::new(env::current_exe()?)
        .args(env::args_os().skip(1))
        .arg(format!("--done={}", number + 1))
        .stdin(Stdio::piped())
        .spawn()?;
    let sent = rest.stdin.take().expect("a pipe").write_all(options.standard_input.as_bytes());
    rest.wait()?;
    sent?;
    Err(format!("{name} faulted, and a new process ran the rest").into())
}
