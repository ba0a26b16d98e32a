//! One row of the table: a workload or a job.

use tilex::Explanation;

use crate::bench::Bench;
use crate::failure::Outcome;
use crate::job::Job;
use crate::options::{Group, Options};
use crate::runner::{self, Measurement, Runner};
use crate::table::{self, Baking, Workload};

pub enum Task {
    Workload(Workload),
    Job(Job),
}

impl Task {
    /// Those that the command line asks for.
    pub fn all(options: &Options) -> Outcome<Vec<Task>> {
        let mut tasks: Vec<Task> = workloads(options)?.into_iter().map(Task::Workload).collect();
        for job in crate::jobs::of(&options.groups, options.shrink)? {
            tasks.push(Task::Job(match options.baking_of_jobs() {
                Some(baking) => job.baked(baking),
                None => job,
            }));
        }
        Ok(options.select(tasks, Task::name)?)
    }

    pub fn name(&self) -> &str {
        match self {
            Task::Workload(workload) => &workload.name,
            Task::Job(job) => &job.name,
        }
    }

    pub fn job(&self) -> Option<&Job> {
        match self {
            Task::Workload(_) => None,
            Task::Job(job) => Some(job),
        }
    }

    /// Each input read once, and each output written once.
    pub fn bytes(&self) -> Outcome<usize> {
        match self {
            Task::Workload(workload) => runner::bytes(workload),
            Task::Job(job) => Ok(job.bytes()),
        }
    }

    pub fn bakings(&self, options: &Options) -> &[Baking] {
        match self {
            Task::Workload(_) => options.bakings(),
            Task::Job(job) => std::slice::from_ref(&job.baking),
        }
    }

    /// One measurement for each of its bakings.
    pub fn measure(&self, bench: &mut Bench, options: &Options) -> Outcome<Vec<Measurement>> {
        match self {
            Task::Workload(workload) => {
                let runner = Runner::new(&bench.gpu, workload, options)?;
                options.bakings().iter().map(|&baking| runner.measure(&bench.gpu, baking)).collect()
            }
            Task::Job(job) => bench.measure([job], options)?.into_iter().collect(),
        }
    }

    /// Its calls on an H100. Only a workload has a choice of `baking`.
    pub fn explain(&self, baking: Baking) -> Outcome<Vec<Explanation>> {
        match self {
            Task::Workload(workload) => runner::explain(workload, baking),
            Task::Job(job) => Ok(tilex::explain(|dry| job.rehearse(dry))?),
        }
    }
}

fn workloads(options: &Options) -> Result<Vec<Workload>, String> {
    match &options.table {
        Some(path) => table::parse(&options.read(path)?),
        None if options.groups.contains(&Group::Workloads) => {
            table::parse(include_str!("../workloads.tsv"))
        }
        None => Ok(Vec::new()),
    }
}
