//! Runs a job: its groups of results, their passes, and the blocks of each pass.
//!
//! Blocks fold into totals, and totals join in a balanced tree. The tree depends on the layouts alone.
//! Threads only decide who computes each branch, so a floating-point result is the same at any thread count.

use std::ops::Range;
use std::ptr::copy_nonoverlapping;

use super::Cpu;
use super::buffer::{Address, Scratch};
use super::folding::Folding;
use super::kernel::fold::ROW_GROUP;
use super::kernel::uncached::LINE;
use super::machine::Machine;
use super::ragged::Offsets;
use super::shape::{Method, Shape};
use super::space::{FIRST, Loop, Loops, Space, Walk};
use super::stage::{Blocking, Context, Part, Stage};
use super::table::Tables;
use super::tuning::{PARALLEL_BYTES, SEQUENTIAL_ROUNDINGS, TASK_BYTES};
use super::{access, reuse, threads};
use crate::plan::channel::{Channel, Place};
use crate::plan::nest::Nest;
use crate::plan::{Addressing, Job, members};

/// With this many tasks for each thread, none waits long for the last.
const TASKS_PER_THREAD: usize = 8;

/// Runs a job that is not ragged. It may be a part of one that is, which has these `offsets`.
///
/// # Safety
/// As `Backend::run`, but that the tables which it writes belong to `tables`.
pub unsafe fn run(
    cpu: Cpu,
    job: &Job<'_>,
    handles: &[Address],
    tables: &Tables,
    offsets: Option<&Offsets>,
) {
    job.rewritten(cpu.exp_sums(), |job| {
        let mut nest = Nest::EMPTY;
        nest.load(job);
        if job.formula.tables != 0 {
            access::lead_with_table(job, &mut nest);
        }
        let folds: Vec<_> =
            job.formula.folds().map(|fold| Folding::new(cpu, job.formula, &nest, fold)).collect();
        let context = Context { isa: cpu.isa, job, nest: &nest, folds: &folds, tables, offsets };
        // SAFETY: the caller's promise.
        unsafe { run_space(&context, handles, &mut Space::new(&nest)) };
    });
}

/// # Safety
/// As [`run`], for the places that `space` names.
unsafe fn run_space<'a>(context: &'a Context<'a>, handles: &[Address], space: &mut Space<'a>) {
    let shape = Shape::choose(context.job, context.nest, context.folds, space);
    while let Some(mut rest) = space.peel() {
        // SAFETY: it is a part of the space, and no other part has its results.
        unsafe { run_space(context, handles, &mut rest) };
    }
    let mut outer = Loops::new();
    outer.extend(space.between_blocks(true));
    let mut in_group = outer.len();
    outer.extend(space.between_blocks(false));
    if let Some(index) = reuse::sharing_loop(context.job, context.nest, &outer[in_group..]) {
        outer[..=in_group + index].rotate_right(1);
        // If a block has whole rows, each sharer can end before the next begins.
        in_group += usize::from(in_group > 0);
    }
    let plan = Plan::new(context, handles, space, &shape, &outer, in_group);
    // SAFETY: the caller's promise.
    unsafe { plan.run(&outer[in_group..], &space.start) }
}

/// One pass over rows of several blocks.
struct Pass {
    stage: Stage,
    /// For the last block of the ragged loop.
    short: Option<Stage>,
}

/// A job over blocks of one shape.
pub struct Plan<'a> {
    pub context: &'a Context<'a>,
    pub handles: &'a [Address],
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
    /// What runs once for each group, after those.
    last: Stage,
    /// The loops over the blocks of one group, that over sharers first, and which of them has a short last block.
    group_loops: &'a [Loop<'a>],
    ragged: Option<usize>,
    /// The blocks of one sharer.
    depth: usize,
    /// The most blocks that are folded one after another.
    leaf_blocks: usize,
    /// The cost of a block, as the bytes that memory would move in that time.
    block_bytes: usize,
    /// The cost of a task. It is more for several vectors, each of which a task may have to convert.
    task_bytes: usize,
}

fn totals_offset(folds: &[Folding], width: usize, index: usize) -> usize {
    folds[..index].iter().map(|fold| (fold.total_size() * width).next_multiple_of(LINE)).sum()
}

impl<'a> Plan<'a> {
    /// The first `in_group` of `outer` run within a group.
    #[inline]
    fn new(
        context: &'a Context<'a>,
        handles: &'a [Address],
        space: &Space<'_>,
        shape: &Shape,
        outer: &'a [Loop<'a>],
        in_group: usize,
    ) -> Self {
        let Context { job, folds, .. } = *context;
        let (kept, reduced) = shape.kept_and_reduced(space);
        let (width, roundings) = match shape.method {
            Method::Rows => (kept, 1),
            Method::Columns(abreast) => (kept * abreast, reduced.div_ceil(abreast * ROW_GROUP)),
        };
        let totals = &|index| totals_offset(folds, width, index);
        let stage = |space: &Space<'_>, part| {
            Stage::new(context, &Blocking { space, shape, outer, totals }, part)
        };

        let group_loops = &outer[..in_group];
        let blocks = |reduced| {
            group_loops.iter().filter(|each| each.of.reduced == reduced).map(Loop::blocks).product()
        };
        let is_empty = !job.is_map() && job.reduced_count().get == 0;
        let depth = if is_empty { 0 } else { blocks(true) };
        let is_ragged = |each: &Loop<'_>| !each.extent.is_multiple_of(each.chunk);
        let ragged = group_loops.iter().position(is_ragged);
        let mut passes = Vec::new();
        if depth != 1 {
            let short = ragged.map(|_| {
                let mut short = Box::new(space.clone());
                let cut = short.loops.iter_mut().filter(|each| is_ragged(each));
                cut.for_each(|each| each.chunk = each.extent % each.chunk);
                short
            });
            let stores = job.formula.stores.iter().filter(|store| job.is_per_element(store));
            let count = stores.fold(job.formula.passes, |count, store| {
                count.max(job.formula[store.value].passes + 1)
            });
            passes.extend((0..count).map(|number| {
                let part = Part::Pass { number, is_last: number + 1 == count };
                Pass {
                    stage: stage(space, part),
                    short: short.as_ref().map(|short| stage(short, part)),
                }
            }));
        }
        let last = stage(space, if depth == 1 { Part::All } else { Part::Results });

        let stages = passes.iter().flat_map(|pass| pass.short.iter().chain([&pass.stage]));
        let register_bytes =
            stages.fold(last.register_bytes, |bytes, stage| bytes.max(stage.register_bytes));
        let ports = members(job.formula.read | job.formula.written).map(|port| &job.ports[port]);
        let moved: usize = ports
            .filter(|port| {
                port.per_element || reduced == 1 || port.addressing == Addressing::Indexed
            })
            .map(|port| port.kind.size())
            .sum();
        let instructions = passes
            .iter()
            .map(|pass| &pass.stage)
            .chain([&last])
            .flat_map(|stage| &stage.instructions);
        let computed = instructions.filter(|instruction| instruction.level == 0).count() / 4;
        let block_bytes = kept * reduced * (moved + computed).max(1);
        let mut loops = shape.order.iter().map(|&index| space.loops[index].of);
        Plan {
            context,
            handles,
            kept,
            width,
            position_step: loops
                .find(|each| each.reduced)
                .map_or(0, |each| each.stride(Channel::POSITION)),
            register_bytes,
            sharers: blocks(false),
            sharer_bytes: totals(folds.len()),
            passes,
            last,
            group_loops,
            ragged,
            depth,
            leaf_blocks: match folds.iter().all(Folding::is_exact) {
                true => TASK_BYTES / block_bytes,
                false => (SEQUENTIAL_ROUNDINGS / roundings).min(TASK_BYTES / block_bytes),
            }
            .max(1),
            block_bytes,
            task_bytes: TASK_BYTES * shape.vectors,
        }
    }

    /// The bytes of a group's totals.
    pub fn totals_bytes(&self) -> usize {
        self.sharers * self.sharer_bytes
    }

    /// The bytes before a fold's totals.
    pub fn offset(&self, index: usize) -> usize {
        totals_offset(self.context.folds, self.width, index)
    }

    /// The most vectors of totals that a fold has at a time.
    pub fn tree_height(&self) -> usize {
        self.depth.div_ceil(self.leaf_blocks).next_power_of_two().ilog2() as usize + 1
    }

    fn folds_of(&self, pass: usize) -> impl Iterator<Item = (usize, &Folding)> {
        self.context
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
    /// As [`run`], for the groups that `kept_loops` reach from `start`.
    unsafe fn run(&self, kept_loops: &[Loop<'_>], start: &Place) {
        let groups: usize = kept_loops.iter().map(Loop::blocks).product();
        let group_bytes = self.depth.max(1).saturating_mul(self.block_bytes * self.sharers);
        let mut branches = 1;
        if group_bytes >= PARALLEL_BYTES {
            let threads = threads::count();
            if threads > 1 && groups < threads * TASKS_PER_THREAD {
                let most = (self.depth / self.leaf_blocks).min(group_bytes / TASK_BYTES);
                branches = 1 << most.clamp(1, threads * TASKS_PER_THREAD).ilog2();
            }
        }
        let is_shared = branches == 1 && groups.saturating_mul(group_bytes) >= PARALLEL_BYTES;
        let grain = if is_shared { self.task_bytes.div_ceil(group_bytes) } else { groups };
        threads::share(groups.div_ceil(grain), &|task| {
            let mut machine = Machine::new(self);
            let mut walk = Walk::new(kept_loops, start, task * grain);
            for _ in task * grain..groups.min((task + 1) * grain) {
                // SAFETY: each group is visited once, by one thread, and its passes come in order.
                unsafe {
                    for pass in 0..self.passes.len() {
                        self.run_pass(&mut machine, pass, &walk.place, branches);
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

    /// Completes the totals of one pass over the group at `at`. Threads share `branches` parts of the tree.
    ///
    /// # Safety
    /// As [`run`], for that group, whose earlier passes are complete in `machine`.
    unsafe fn run_pass(&self, machine: &mut Machine<'_>, pass: usize, at: &Place, branches: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if branches == 1 {
                self.fold(machine, pass, &mut Walk::new(self.group_loops, at, 0), self.depth, 0);
            } else {
                self.fold_on_threads(Address(machine.totals(0)), pass, at, branches);
            }
            for sharer in 0..self.sharers {
                machine.turn_to(sharer, 0);
                self.folds_of(pass).for_each(|(index, _)| machine.complete(index));
            }
        }
    }

    /// Sets the machine's totals at `height` to the fold of the walk's next `count` blocks of each sharer.
    ///
    /// # Safety
    /// As [`Plan::run_pass`], for those blocks.
    unsafe fn fold(
        &self,
        machine: &mut Machine<'_>,
        pass: usize,
        walk: &mut Walk<'_>,
        count: usize,
        height: usize,
    ) {
        let totals = machine.totals(height);
        // SAFETY: the caller's promise. Halving reaches a leaf within the tree's height.
        unsafe {
            if count > self.leaf_blocks {
                self.fold(machine, pass, walk, count / 2, height);
                self.fold(machine, pass, walk, count - count / 2, height + 1);
                return self.merge(pass, totals, machine.totals(height + 1));
            }
            for (fold, offset) in self.totals_of(pass) {
                fold.reset(totals.add(offset), self.width);
            }
            let Pass { stage, short } = &self.passes[pass];
            for _ in 0..count {
                let short = short
                    .as_ref()
                    .filter(|_| self.ragged.is_some_and(|index| walk.is_short(index)));
                for sharer in 0..self.sharers {
                    machine.turn_to(sharer, height);
                    machine.run(short.unwrap_or(stage), &walk.place, walk.carry);
                    walk.step();
                }
            }
        }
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
    /// As [`Plan::run_pass`], for the machine that has these `results`. No branch is smaller than a leaf.
    #[inline(never)]
    unsafe fn fold_on_threads(&self, results: Address, pass: usize, at: &Place, branches: usize) {
        let bytes = self.totals_bytes();
        let mut scratch = Scratch::new(branches * bytes);
        let first = Address(scratch.start());
        let of_branch = |number: usize| { first }.0.wrapping_add(number * bytes);
        threads::share(branches, &|number| {
            let (mut machine, blocks) = (Machine::new(self), self.branch(number, branches));
            let walk = &mut Walk::new(self.group_loops, at, blocks.start * self.sharers);
            // SAFETY: each branch has blocks and totals of its own, and `results` is only read meanwhile.
            unsafe {
                copy_nonoverlapping({ results }.0, machine.totals(0), bytes);
                self.fold(&mut machine, pass, walk, blocks.len(), 0);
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
