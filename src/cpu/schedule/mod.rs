//! Runs a job: its groups of results, their passes, and the blocks of each pass.
//!
//! Blocks fold into totals, and totals join in a balanced tree. The tree depends on the layouts alone.
//! Threads only decide who computes each branch, so a floating-point result is the same at any thread count.

mod cache;
mod order;
mod planning;

use std::ops::Range;
use std::ptr::copy_nonoverlapping;
use std::sync::Arc;

use self::order::Starts;
use super::buffer::{Address, Scratch};
use super::folding::Folding;
use super::machine::Machine;
use super::ragged::Offsets;
use super::reducers::Reducers;
use super::space::{FIRST, Leap, Walk};
use super::stage::Stage;
use super::table::Tables;
use super::tuning::{PARALLEL_BYTES, TASK_BYTES};
use super::{Cpu, threads};
use crate::plan::Job;
use crate::plan::channel::Place;

/// With this many tasks for each thread, none waits long for the last.
const TASKS_PER_THREAD: usize = 8;

/// A job that is not ragged, and its memory.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub job: &'a Job<'a>,
    pub handles: &'a [Address],
    pub tables: &'a Tables,
    /// Those of the ragged rows that the job is a part of.
    pub offsets: Option<&'a Offsets>,
}

/// # Safety
/// As `Backend::run`, but that the tables which it writes belong to the call's `tables`.
pub unsafe fn run(cpu: Cpu, call: Call<'_>) {
    for plan in cache::plans(cpu, call).iter() {
        // SAFETY: the caller's promise, and the plan was made for this job or for its equal.
        unsafe { plan.run(call) };
    }
}

/// The stages of one walk over rows of several blocks.
struct Pass {
    stage: Stage,
    /// For the last block of the ragged loop.
    short: Option<Stage>,
}

/// A job over blocks of one shape.
pub struct Plan {
    pub reducers: Arc<Reducers>,
    /// The first group, and the loops from one to the next.
    start: Place,
    kept_loops: Vec<Leap>,
    /// The results of a block.
    pub kept: usize,
    /// The length of a vector of totals.
    pub width: usize,
    pub position_step: i64,
    pub register_bytes: usize,
    /// The blocks of results in a group. There are several if they take turns at each block of an operand.
    sharers: usize,
    /// The bytes of one sharer's totals: a vector for each fold.
    pub sharer_bytes: usize,
    /// None if a block has whole rows.
    passes: Vec<Pass>,
    /// The same for each scan, if threads may share a row, and for each selection.
    scan_totals: Vec<Pass>,
    sweeps: Vec<Pass>,
    /// What runs once for each group, after those.
    last: Stage,
    /// The loops over the blocks of one group, that over sharers first, and which of them has a short last block.
    group_loops: Vec<Leap>,
    ragged: Option<usize>,
    /// The blocks of one sharer.
    depth: usize,
    /// The most blocks that are folded one after another.
    leaf_blocks: usize,
    /// The segments of a scan's row. It is a power of two, and 1 if there is no scan.
    segments: usize,
    /// The cost of a block, as the bytes that memory would move in that time.
    block_bytes: usize,
    /// The cost of a task. It is more for several vectors, each of which a task may have to convert.
    task_bytes: usize,
}

impl Plan {
    /// The cost of a group, as that of a block.
    fn group_bytes(&self) -> usize {
        self.depth.max(1).saturating_mul(self.block_bytes * self.sharers)
    }

    /// The most branches, up to a limit, that are each worth a task.
    fn branches(&self, limit: usize) -> usize {
        let most = (self.depth / self.leaf_blocks).min(self.group_bytes() / TASK_BYTES);
        1 << most.clamp(1, limit).ilog2()
    }

    /// The bytes of a group's totals.
    pub fn totals_bytes(&self) -> usize {
        self.sharers * self.sharer_bytes
    }

    /// The bytes before a fold's totals.
    pub fn offset(&self, index: usize) -> usize {
        self.reducers.offset(self.width, index)
    }

    /// The most vectors of totals that a fold has at a time.
    pub fn tree_height(&self) -> usize {
        self.depth.div_ceil(self.leaf_blocks).next_power_of_two().ilog2() as usize + 1
    }

    fn folds_of(&self, pass: usize) -> impl Iterator<Item = (usize, &Folding)> {
        self.reducers
            .folds
            .iter()
            .enumerate()
            .filter(move |(_, fold)| usize::from(fold.pass) == pass)
    }

    /// Each vector of totals that a pass folds into, as its fold and the bytes before it in a group's totals.
    fn totals_of(&self, pass: usize) -> impl Iterator<Item = (&Folding, usize)> {
        self.folds_of(pass).flat_map(move |(index, fold)| {
            let first = self.offset(index);
            (0..self.sharers).map(move |sharer| (fold, first + sharer * self.sharer_bytes))
        })
    }

    /// # Safety
    /// As [`run`], for a call whose job is the plan's.
    unsafe fn run(&self, call: Call<'_>) {
        let groups: usize = self.kept_loops.iter().map(Leap::blocks).product();
        let group_bytes = self.group_bytes();
        let mut branches = 1;
        if group_bytes >= PARALLEL_BYTES {
            let threads = threads::count();
            if !self.reducers.scans.is_empty() {
                // To share a scan's row takes another walk, so threads have whole groups if there are enough.
                branches = if groups < threads { self.segments } else { 1 };
            } else if threads > 1 && groups < threads * TASKS_PER_THREAD {
                branches = self.branches(threads * TASKS_PER_THREAD);
            }
        }
        let is_shared = branches == 1 && groups.saturating_mul(group_bytes) >= PARALLEL_BYTES;
        let grain = if is_shared { self.task_bytes.div_ceil(group_bytes) } else { groups };
        threads::share(groups.div_ceil(grain), &|task| {
            let (mut machine, starts) = (Machine::new(self, call), Starts::new(self, branches));
            let mut walk = Walk::new(&self.kept_loops, &self.start, task * grain);
            for _ in task * grain..groups.min((task + 1) * grain) {
                // SAFETY: each group is visited once, by one thread, and its passes come in order.
                unsafe {
                    for pass in 0..self.passes.len() {
                        self.run_pass(&mut machine, pass, &walk.place, (branches, starts.first()));
                    }
                    if self.depth == 1 {
                        machine.run(&self.last, &walk.place, walk.carry);
                    } else {
                        self.end_group(&mut machine, &walk.place);
                    }
                }
                walk.step();
            }
        });
    }

    /// Stores the results of each sharer.
    ///
    /// # Safety
    /// As [`run`], for the group at `at`, whose passes are complete in `machine`.
    unsafe fn end_group(&self, machine: &mut Machine<'_>, at: &Place) {
        let mut walk = Walk::new(&self.group_loops[..usize::from(self.sharers > 1)], at, 0);
        for sharer in 0..self.sharers {
            machine.turn_to(sharer, 0);
            // SAFETY: the caller's promise.
            unsafe { machine.run(&self.last, &walk.place, FIRST) };
            walk.step();
        }
    }

    /// Completes the totals of one pass over the group at `at`. Threads share `branches` parts of the tree, at whose
    /// `starts` the scans' states are kept.
    ///
    /// # Safety
    /// As [`run`], for that group, whose earlier passes are complete in `machine`.
    unsafe fn run_pass(
        &self,
        machine: &mut Machine<'_>,
        pass: usize,
        at: &Place,
        (branches, starts): (usize, Option<Address>),
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            if !self.reducers.scans.is_empty() || !self.reducers.selections.is_empty() {
                self.prepare_pass(machine, pass, at, (branches, starts));
                if self.passes[pass].stage.instructions.is_empty() {
                    return;
                }
            }
            if branches == 1 {
                let walk = &mut Walk::new(&self.group_loops, at, 0);
                self.fold(machine, pass, walk, [self.depth, self.segments], 0);
            } else {
                self.fold_on_threads(machine, pass, at, (branches, starts));
            }
            for sharer in 0..self.sharers {
                machine.turn_to(sharer, 0);
                self.folds_of(pass).for_each(|(index, _)| machine.complete(index));
            }
        }
    }

    /// Sets the machine's totals at `height` to the fold of the walk's next `count` blocks of each sharer, which
    /// are that many `segments` of each scan.
    ///
    /// # Safety
    /// As [`Plan::run_pass`], for those blocks.
    unsafe fn fold(
        &self,
        machine: &mut Machine<'_>,
        pass: usize,
        walk: &mut Walk<'_>,
        [count, segments]: [usize; 2],
        height: usize,
    ) {
        let totals = machine.totals(height);
        // SAFETY: the caller's promise. Halving reaches a leaf within the tree's height.
        unsafe {
            if count > self.leaf_blocks {
                self.fold(machine, pass, walk, [count / 2, segments / 2], height);
                if segments > 1 {
                    self.advance_scans(machine.totals(0));
                }
                self.fold(machine, pass, walk, [count - count / 2, segments / 2], height + 1);
                return self.merge(pass, totals, machine.totals(height + 1));
            }
            for (fold, offset) in self.totals_of(pass) {
                fold.reset(totals.add(offset), self.width);
            }
            for _ in 0..count {
                let stage = self.stage_at(&self.passes[pass], walk);
                for sharer in 0..self.sharers {
                    machine.turn_to(sharer, height);
                    machine.run(stage, &walk.place, walk.carry);
                    walk.step();
                }
            }
        }
    }

    /// The one of some stages that fits the block where a walk is.
    #[inline]
    fn stage_at<'b>(&self, stages: &'b Pass, walk: &Walk<'_>) -> &'b Stage {
        let is_short = self.ragged.is_some_and(|index| walk.is_short(index));
        stages.short.as_ref().filter(|_| is_short).unwrap_or(&stages.stage)
    }

    /// # Safety
    /// Both hold totals of the pass's folds, and they do not overlap.
    unsafe fn merge(&self, pass: usize, to: *mut u8, from: *const u8) {
        for (fold, offset) in self.totals_of(pass) {
            // SAFETY: the caller's promise.
            unsafe { fold.merge(to.add(offset), from.add(offset), self.width) };
        }
    }

    /// The blocks of one of the `branches` at some height of the tree that [`Plan::fold`] makes.
    fn branch(&self, number: usize, branches: usize) -> Range<usize> {
        (0..branches.ilog2()).rev().fold(0..self.depth, |Range { start, end }, bit| {
            let middle = start + (end - start) / 2;
            if number >> bit & 1 == 0 { start..middle } else { middle..end }
        })
    }

    /// # Safety
    /// As [`Plan::run_pass`], and no branch is smaller than a leaf.
    #[inline(never)]
    unsafe fn fold_on_threads(
        &self,
        machine: &Machine<'_>,
        pass: usize,
        at: &Place,
        (branches, starts): (usize, Option<Address>),
    ) {
        let (call, results, bytes) =
            (machine.call, Address(machine.totals(0)), self.totals_bytes());
        let mut scratch = Scratch::new(branches * bytes);
        let first = Address(scratch.start());
        let of_branch = |number: usize| { first }.0.wrapping_add(number * bytes);
        threads::share(branches, &|number| {
            let blocks = self.branch(number, branches);
            let walk = &mut Walk::new(&self.group_loops, at, blocks.start * self.sharers);
            // SAFETY: each branch has blocks and totals of its own, and `results` is only read meanwhile.
            unsafe {
                let mut machine = self.machine_for(call, number, results, starts);
                self.fold(&mut machine, pass, walk, [blocks.len(), 1], 0);
                copy_nonoverlapping(machine.totals(0), of_branch(number), bytes);
            }
        });
        // SAFETY: every branch has set its totals, beside its copy of those of the earlier passes.
        unsafe {
            for gap in (0..branches.ilog2()).map(|height| 1 << height) {
                for left in (0..branches).step_by(2 * gap) {
                    self.merge(pass, of_branch(left), of_branch(left + gap));
                }
            }
            copy_nonoverlapping(of_branch(0), results.0, bytes);
        }
    }
}
