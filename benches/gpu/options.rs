//! The command line.

use std::num::NonZero;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::table::Baking;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Group {
    /// The unary jobs of workloads.tsv, or of --table
    Workloads,
    /// Formulas of transformers, vision models and quantisation
    Fused,
    /// Tiles, windows, images, and ArgMax of narrow elements
    Views,
    /// Softmax and RMSNorm, by the length of a row
    Rows,
    /// Random views and random tile expressions
    Survey,
    /// The host's time for a warm call, and the wait for a new formula
    Costs,
}

/// Times jobs on the GPU, each first checked against the CPU, and prints a tab-separated table.
#[derive(Parser)]
#[command(name = "gpu", args_override_self = true)]
pub struct Options {
    /// Only the job of each name, or else those whose names contain it
    names: Vec<String>,
    /// The tables to run [default: workloads,fused,views, and costs if no job is named]
    #[arg(long, value_delimiter = ',')]
    pub groups: Vec<Group>,
    /// Workloads from this file, in the format of workloads.tsv
    #[arg(long, value_name = "FILE")]
    pub table: Option<PathBuf>,
    /// Time workloads only with every extent baked in, as the other jobs are
    #[arg(long)]
    static_only: bool,
    /// Take each operand's first extent at run time (not for workloads)
    #[arg(long)]
    pub leading: bool,
    /// Make the jobs about N times smaller (not for workloads)
    #[arg(long, value_name = "N", default_value = "1")]
    pub shrink: NonZero<usize>,
    /// Only time
    #[arg(long, group = "mode")]
    no_check: bool,
    /// Only check
    #[arg(long, group = "mode")]
    check_only: bool,
    /// Print the table with only its plans, for an H100. This needs no GPU
    #[arg(long, group = "mode")]
    pub plans: bool,
    /// With --plans, write each job's whole explanation and its PTX into this folder
    #[arg(long, value_name = "FOLDER", requires = "plans")]
    pub dump: Option<PathBuf>,
    /// Passed by `cargo bench`. Without it the jobs are only listed.
    #[arg(long, hide = true)]
    pub bench: bool,
    /// The jobs that an earlier process has run.
    #[arg(long, hide = true, default_value_t = 0)]
    pub done: usize,
}

impl Options {
    pub fn from_command_line() -> Self {
        let mut options = Self::parse();
        if options.table.is_some() {
            options.groups.push(Group::Workloads);
        } else if options.groups.is_empty() {
            options.groups = vec![Group::Workloads, Group::Fused, Group::Views];
            if options.names.is_empty() && options.times() {
                options.groups.push(Group::Costs);
            }
        }
        options
    }

    pub fn checks(&self) -> bool {
        !self.no_check && !self.plans
    }

    pub fn times(&self) -> bool {
        !self.check_only && !self.plans
    }

    /// The ways in which a workload is run.
    pub fn bakings(&self) -> &'static [Baking] {
        match self.static_only {
            true => &[Baking::All],
            false => &[Baking::All, Baking::AllButLeading, Baking::Nothing],
        }
    }

    /// Whether each of these jobs is asked for.
    pub fn select(&self, jobs: &[&str]) -> Result<Vec<bool>, String> {
        let mut chosen = vec![self.names.is_empty(); jobs.len()];
        for name in self.names.iter().map(String::as_str) {
            let is_whole = jobs.contains(&name);
            let is_meant = |job: &str| if is_whole { job == name } else { job.contains(name) };
            if !jobs.iter().any(|job| is_meant(job)) {
                return Err(format!("no job of these groups has `{name}` in its name"));
            }
            chosen.iter_mut().zip(jobs).for_each(|(chosen, job)| *chosen |= is_meant(job));
        }
        Ok(chosen)
    }
}
