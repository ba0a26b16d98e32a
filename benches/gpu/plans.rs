//! What jobs would launch on an H100. This needs no GPU.

use std::fs;
use std::iter::successors;

use tilex::Explanation;

use crate::drawn::{self, Drawn};
use crate::failure::{Outcome, attempt};
use crate::options::Options;
use crate::table::Baking;
use crate::task::Task;

/// Prints a row for each job and each way of baking it. Returns the number of failures.
pub fn print_table(tasks: &[Task], drawn: &[Drawn], options: &Options) -> u32 {
    println!("name\textents\tMB\tplan");
    let mut failures = 0;
    for task in tasks {
        for &baking in task.bakings(options) {
            failures += attempt(task.name(), || {
                print_row(task.name(), baking, task.bytes()?, &task.explain(baking)?, options)
            });
        }
    }
    for Drawn { name, variants, .. } in drawn {
        for (job, baking) in variants.iter().zip(drawn::BAKINGS) {
            failures += attempt(name, || {
                let calls = tilex::explain(|dry| job.rehearse(dry))?;
                print_row(name, baking, job.bytes(), &calls, options)
            });
        }
    }
    failures
}

fn print_row(
    name: &str,
    baking: Baking,
    bytes: usize,
    calls: &[Explanation],
    options: &Options,
) -> Outcome<()> {
    println!("{name}\t{}\t{:.1}\t{}", baking.name(), bytes as f64 / 1e6, summary(calls));
    let report: String = calls.iter().map(|call| format!("{call}\n")).collect();
    if options.explain {
        report.lines().for_each(|line| println!("# {line}"));
    }
    if let Some(folder) = &options.dump {
        // What follows a colon describes a random job.
        let stem = name.split(':').next().unwrap_or_default().replace('/', "_");
        let path = |ending: &str| folder.join(format!("{stem}.{}.{ending}", baking.name()));
        fs::create_dir_all(folder)?;
        fs::write(path("txt"), format!("{name}\n{report}"))?;
        for (number, launch) in launches(calls).enumerate() {
            fs::write(path(&format!("{number}.ptx")), launch.ptx())?;
        }
    }
    Ok(())
}

pub fn launches(calls: &[Explanation]) -> impl Iterator<Item = &Explanation> {
    calls.iter().flat_map(|call| successors(Some(call), |launch| launch.next_launch()))
}

/// Such as `Stream x8, 1024 blocks of 256 threads, 0 shared`.
pub fn summary(calls: &[Explanation]) -> String {
    let of_call = |call: &Explanation| {
        let report = call.to_string().replace(" bytes of shared memory", " shared");
        let launches: Vec<&str> =
            report.lines().filter(|line| line.contains(" threads")).map(str::trim).collect();
        format!("{:?} x{}, {}", call.skeleton(), call.lanes(), launches.join("; "))
    };
    calls.iter().map(of_call).collect::<Vec<_>>().join("; then ")
}
