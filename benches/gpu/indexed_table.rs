//! Prints the table of the jobs that take addresses or order from data, with each speed as a share of a copy's.

use std::time::Instant;

use rayon::prelude::*;

use crate::bench::Bench;
use crate::failure::{Outcome, attempt, hand_over_after_fault};
use crate::options::Options;
use crate::plans;
use crate::table::Baking;
use crate::task::Task;
use crate::tsv::cell;

/// Returns the number of failures.
pub fn print(mut bench: Bench, tasks: &[Task], options: &Options) -> Outcome<u32> {
    let start = Instant::now();
    let compiling = bench.compile(tasks.par_iter().skip(options.done).filter_map(Task::job));
    let mut copy_speed = None;
    let mut failures = attempt("copy", || {
        copy_speed = bench.measure_copy(options)?;
        Ok(())
    });
    let gigabytes_a_second = |speed: Option<f64>| cell(speed.map(|speed| speed / 1e3), 0);
    println!("# {}, where a copy moves {} GB/s", bench.gpu.name(), gigabytes_a_second(copy_speed));
    if options.done == 0 {
        println!("name\tMB\tGB/s\tus\tshare\tplan");
    }
    for (number, task) in tasks.iter().enumerate().skip(options.done) {
        failures += attempt(task.name(), || {
            let (bytes, plan) = (task.bytes()? as f64, plans::summary(&task.explain(Baking::All)?));
            let measured = task.measure(&mut bench, options);
            let time = measured.map_err(|error| format!("{error} ({plan})"))?[0].microseconds;
            let speed = time.map(|time| bytes / time);
            let share = speed.zip(copy_speed).map(|(speed, copy)| speed / copy);
            let cells = [gigabytes_a_second(speed), cell(time, 2), cell(share, 3), plan];
            println!("{}\t{:.1}\t{}", task.name(), bytes / 1e6, cells.join("\t"));
            Ok(())
        });
        hand_over_after_fault(&bench.gpu, task.name(), number, options)?;
    }
    println!("# {:.1?} in all, of which {compiling:.1?} to compile", start.elapsed());
    Ok(failures)
}
