//! One row of the table: a workload or a job.

use std::error::Error;
use std::fs;
use std::path::Path;

use tilex::Explanation;

use crate::bench::{self, Bench};
use crate::job::Job;
use crate::options::{Group, Options};
use crate::runner::{self, Measurement, Runner};
use crate::table::{self, Workload};

pub enum Task {
    Workload(Workload),
    Job(Job),
}

impl Task {
    /// Those that the command line asks for.
    pub fn all(options: &Options) -> Result<Vec<Task>, Box<dyn Error>> {
        let mut tasks: Vec<Task> = workloads(options)?.into_iter().map(Task::Workload).collect();
        for mut job in crate::jobs::of(&options.groups, options.shrink)? {
            if options.leading {
                job.take_leading_extents_at_run_time();
            }
            tasks.push(Task::Job(job));
        }
        let chosen = options.select(&tasks.iter().map(Task::name).collect::<Vec<_>>())?;
        Ok(tasks.into_iter().zip(chosen).filter_map(|(task, keep)| keep.then_some(task)).collect())
    }

    pub fn name(&self) -> &str {
        match self {
            Task::Workload(workload) => &workload.name,
            Task::Job(job) => &job.name,
        }
    }

    /// Each input read once, and each output written once.
    pub fn bytes(&self) -> Result<usize, Box<dyn Error>> {
        match self {
            Task::Workload(workload) => runner::bytes(workload),
            Task::Job(job) => Ok(job.bytes()),
        }
    }

    /// One measurement for each way of baking.
    pub fn measure(
        &self,
        bench: &mut Bench,
        options: &Options,
    ) -> Result<Vec<Measurement>, Box<dyn Error>> {
        match self {
            Task::Workload(workload) => {
                let runner = Runner::new(&bench.gpu, workload, options)?;
                options.bakings().iter().map(|&baking| runner.measure(&bench.gpu, baking)).collect()
            }
            Task::Job(job) => Ok(vec![bench.measure(job, options)?]),
        }
    }

    /// The plan for an H100, in one line. The whole of it and its PTX go into `folder`.
    pub fn plan(&self, folder: Option<&Path>) -> Result<String, Box<dyn Error>> {
        let calls = match self {
            Task::Workload(workload) => runner::explain(workload)?,
            Task::Job(job) => bench::explain(job)?,
        };
        let [call] = &calls[..] else {
            return Err(format!("there are {} calls, and a job is one", calls.len()).into());
        };
        if let Some(folder) = folder {
            // What follows a colon describes a random job.
            let stem = self.name().split(':').next().unwrap_or_default().replace('/', "_");
            fs::create_dir_all(folder)?;
            fs::write(folder.join(format!("{stem}.txt")), format!("{}\n{call}\n", self.name()))?;
            fs::write(folder.join(format!("{stem}.ptx")), call.ptx())?;
        }
        Ok(summary(call))
    }
}

/// Such as `Stream x8, 1024 blocks of 256 threads, 0 shared`.
fn summary(call: &Explanation) -> String {
    let report = call.to_string().replace(" bytes of shared memory", " shared");
    let launches: Vec<&str> =
        report.lines().filter(|line| line.contains(" threads")).map(str::trim).collect();
    format!("{:?} x{}, {}", call.skeleton(), call.lanes(), launches.join("; "))
}

fn workloads(options: &Options) -> Result<Vec<Workload>, Box<dyn Error>> {
    let text = match &options.table {
        Some(path) => fs::read_to_string(path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?,
        None if options.groups.contains(&Group::Workloads) => {
            include_str!("../workloads.tsv").into()
        }
        None => return Ok(Vec::new()),
    };
    let workloads = table::parse(&text)?;
    if workloads.is_empty() {
        return Err("the table needs a header, and then a line for each workload".into());
    }
    Ok(workloads)
}
