//! Prints the drawn jobs' speeds as shares of a copy's, and how those are distributed.

use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::{BAKINGS, Drawn};
use crate::bench::Bench;
use crate::failure::{Outcome, attempt, hand_over_after_fault};
use crate::job::Job;
use crate::options::Options;
use crate::tsv::cell;

/// The jobs that are compiled together. With a few launches for each variant, they still fit the cache of kernels.
const BATCH: usize = 100;

/// Returns the number of failures.
pub fn print_table(mut bench: Bench, jobs: &[Drawn], options: &Options) -> Outcome<u32> {
    let (start, mut compiling) = (Instant::now(), Duration::ZERO);
    let mut copy_speed = None;
    let mut failures = attempt("copy", || {
        copy_speed = bench.measure_copy(options)?;
        Ok(())
    });
    println!(
        "# {}, where a copy moves {} GB/s",
        bench.gpu.name(),
        cell(copy_speed.map(|speed| speed / 1e3), 0)
    );
    if options.done == 0 {
        let titles = ["us", "share", "skeleton"]
            .map(|what| BAKINGS.map(|baking| format!("{}_{what}", baking.name())));
        println!("name\tformula\t{}", titles.as_flattened().join("\t"));
    }
    let mut all_shares = Vec::new();
    for (number, drawn) in jobs.iter().enumerate().skip(options.done) {
        if (number - options.done).is_multiple_of(BATCH) {
            let batch = &jobs[number..jobs.len().min(number + BATCH)];
            compiling += bench.compile(batch.par_iter().flat_map(|drawn| &drawn.variants));
        }
        let (times, failed) = measure(&mut bench, drawn, options);
        let bytes = drawn.variants[0].bytes() as f64;
        let shares = times.map(|time| Some(bytes / time? / copy_speed?));
        let cells = [
            times.map(|time| cell(time, 1)),
            shares.map(|share| cell(share, 3)),
            drawn.variants.each_ref().map(skeletons),
        ];
        println!("{}\t{}\t{}", drawn.name, drawn.formula, cells.as_flattened().join("\t"));
        failures += u32::from(failed);
        all_shares.push(shares);
        hand_over_after_fault(&bench.gpu, &drawn.name, number, options)?;
    }
    println!("# {:.1?} in all, of which {compiling:.1?} to compile", start.elapsed());
    for (variant, baking) in BAKINGS.into_iter().enumerate() {
        print_distribution(
            baking.name(),
            all_shares.iter().filter_map(|shares| shares[variant]).collect(),
        );
    }
    Ok(failures)
}

/// Each variant's microseconds, and whether any has failed.
fn measure(bench: &mut Bench, drawn: &Drawn, options: &Options) -> ([Option<f64>; 2], bool) {
    let mut times = [None; 2];
    let failures = attempt(&drawn.name, || {
        let mut faults = Vec::new();
        let measured = bench.measure(drawn.variants.each_ref(), options)?;
        for (variant, measured) in measured.into_iter().enumerate() {
            match measured {
                Ok(measured) => times[variant] = measured.microseconds,
                Err(error) => faults.push(format!("{}: {error}", BAKINGS[variant].name())),
            }
        }
        if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
    });
    (times, failures > 0)
}

/// Of each launch on an H100, such as `OuterReduce+Stream`.
fn skeletons(job: &Job) -> String {
    let explain = AssertUnwindSafe(|| tilex::explain(|dry| job.rehearse(dry)));
    let Ok(Ok(calls)) = panic::catch_unwind(explain) else { return "-".into() };
    let names = crate::plans::launches(&calls).map(|launch| format!("{:?}", launch.skeleton()));
    names.collect::<Vec<_>>().join("+")
}

fn print_distribution(baking: &str, mut shares: Vec<f64>) {
    shares.sort_by(f64::total_cmp);
    let Some(least) = shares.first() else { return };
    let (count, median, tenth) =
        (shares.len(), shares[shares.len() / 2], shares[shares.len() / 10]);
    println!(
        "# {baking} shares of {count} jobs: median {median:.3}, 10th centile {tenth:.3}, least {least:.3}"
    );
}
