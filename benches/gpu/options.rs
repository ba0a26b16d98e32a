//! The command line.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::{Parser, ValueEnum};

use crate::table::Baking;
use crate::timing;

/// The path that stands for standard input.
const STANDARD_INPUT: &str = "-";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Group {
    /// The unary jobs of workloads.tsv, or of --table
    Workloads,
    /// Formulas of transformers, vision models and quantisation
    Fused,
    /// Jobs near those, of kinds that the drawn jobs lack
    Neighbours,
    /// Tiles, windows, images, and ArgMax of narrow elements
    Views,
    /// Softmax and RMSNorm, by the length of a row
    Rows,
    /// Random views and random tile expressions
    Survey,
    /// Several results that share an operand: batches of vectors, and attention
    Reuse,
    /// Addresses from data: gathers, scatters, ragged rows and random numbers
    Tables,
    /// Gathered rows, by their size
    Gathers,
    /// Sums of ragged rows, by their mean length
    Ragged,
    /// Histograms, by the number of bins
    Histograms,
    /// Scans, filters, sorts, selections, sampling, and sums into a table that repeat
    Order,
    /// Running sums, sorts and the top 8 and 1,024, by the length of a row
    OrderSweeps,
    /// Jobs near those of `order` that nothing was tuned for
    OrderNeighbours,
    /// The host's time for a warm call, and the wait for a new formula
    Costs,
}

impl Group {
    fn is_indexed(&self) -> bool {
        matches!(self, Group::Tables | Group::Gathers | Group::Ragged | Group::Histograms)
            || matches!(self, Group::Order | Group::OrderSweeps | Group::OrderNeighbours)
    }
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
    /// Only the jobs that draw.py has written to this file, or to `-`, baked and at run-time extents
    #[arg(long, value_name = "FILE", conflicts_with_all = ["groups", "table", "static_only", "extents"])]
    pub drawn: Option<PathBuf>,
    /// Time workloads only with every extent baked in, as the other jobs are
    #[arg(long)]
    static_only: bool,
    /// Take each operand's first extent at run time (not for workloads)
    #[arg(long, group = "extents")]
    leading: bool,
    /// Take every extent at run time, as gathers, ragged, histograms and order-sweeps do anyway (not for workloads)
    #[arg(long, group = "extents")]
    run_time: bool,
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
    /// With --plans, print each job's whole explanation under its row
    #[arg(long, requires = "plans")]
    pub explain: bool,
    /// With --plans, write each job's whole explanation and each launch's PTX into this folder
    #[arg(long, value_name = "FOLDER", requires = "plans")]
    pub dump: Option<PathBuf>,
    /// Passed by `cargo bench`. Without it the jobs are only listed.
    #[arg(long, hide = true)]
    pub bench: bool,
    /// The jobs that an earlier process has run.
    #[arg(long, hide = true, default_value_t = 0)]
    pub done: usize,
    /// Kept for the process that takes over after a fault.
    #[arg(skip)]
    pub standard_input: String,
}

impl Options {
    pub fn from_command_line() -> io::Result<Self> {
        let mut options = Self::parse();
        if options.drawn.iter().chain(&options.table).any(|path| path.as_os_str() == STANDARD_INPUT)
        {
            options.standard_input = io::read_to_string(io::stdin())?;
        }
        if options.table.is_some() {
            options.groups.push(Group::Workloads);
        } else if options.groups.is_empty() && options.drawn.is_none() {
            options.groups = vec![Group::Workloads, Group::Fused, Group::Views];
            if options.names.is_empty() && options.times() {
                options.groups.push(Group::Costs);
            }
        }
        if options.is_indexed() && !options.groups.iter().all(Group::is_indexed) {
            let reason = "tables, gathers, ragged, histograms and the groups of order go only with each other";
            return Err(io::Error::other(reason));
        }
        Ok(options)
    }

    /// Whether the jobs take addresses or order from data. Those have a table of their own.
    pub fn is_indexed(&self) -> bool {
        self.groups.iter().any(Group::is_indexed)
    }

    /// What takes the place of each job's own baking.
    pub fn baking_of_jobs(&self) -> Option<Baking> {
        self.leading.then_some(Baking::AllButLeading).or(self.run_time.then_some(Baking::Nothing))
    }

    /// The text of a table that the command line names.
    pub fn read(&self, path: &Path) -> Result<String, String> {
        if path.as_os_str() == STANDARD_INPUT {
            return Ok(self.standard_input.clone());
        }
        fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
    }

    /// Drawn jobs are many, and only their distribution matters.
    pub fn replays(&self) -> usize {
        if self.drawn.is_some() { 3 } else { timing::REPLAYS }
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

    /// Those of `all` that are asked for.
    pub fn select<T>(&self, all: Vec<T>, name_of: fn(&T) -> &str) -> Result<Vec<T>, String> {
        let jobs: Vec<&str> = all.iter().map(name_of).collect();
        let mut chosen = vec![self.names.is_empty(); jobs.len()];
        for name in self.names.iter().map(String::as_str) {
            let is_whole = jobs.contains(&name);
            let is_meant = |job: &str| if is_whole { job == name } else { job.contains(name) };
            if !jobs.iter().any(|job| is_meant(job)) {
                return Err(format!("no job of these groups has `{name}` in its name"));
            }
            chosen.iter_mut().zip(&jobs).for_each(|(chosen, job)| *chosen |= is_meant(job));
        }
        Ok(all.into_iter().zip(chosen).filter_map(|(job, keep)| keep.then_some(job)).collect())
    }
}
