//! Runs a job: its groups of results, their passes, and the blocks of each pass.
//!
//! Blocks fold into totals, and totals join in a balanced tree. The tree depends on the layouts alone.
//! Threads only decide who computes each branch, so a floating-point result is the same at any thread count.

mod order;

use std::ops::Range;
use std::ptr::copy_nonoverlapping;

use self::order::Starts;
use super::Cpu;
use super::buffer::{Address, Scratch};
use super::folding::Folding;
use super::kernel::fold::ROW_GROUP;
use super::kernel::uncached::LINE;
use super::machine::Machine;
use super::order::{Scanning, Selecting};
use super::ragged::Offsets;
use super::shape::{Method, Shape};
use super::space::{FIRST, Loop, Loops, Space, Walk};
use super::stage::{Blocking, Context, Part, Stage};
use super::table::Tables;
use super::tuning::{MAX_SEGMENTS, PARALLEL_BYTES, SEQUENTIAL_ROUNDINGS, TASK_BYTES};
use super::{access, reuse, threads};
use crate::plan::channel::{Channel, Place};
use crate::plan::nest::{Indices, Nest};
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
        if job.formula.has_scans {
            put_in_scan_order(&mut nest);
        }
        let (scans, selections) =
            (&Scanning::all(cpu.isa, job.formula), &Selecting::all(cpu.isa, job.formula));
        let folds: Vec<_> =
            job.formula.folds().map(|fold| Folding::new(cpu, job.formula, &nest, fold)).collect();
        let context = Context {
            isa: cpu.isa,
            job,
            nest: &nest,
            folds: &folds,
            selections,
            scans,
            tables,
            offsets,
        };
        // SAFETY: the caller's promise.
        unsafe { run_space(&context, handles, &mut Space::new(&nest)) };
    });
}

/// Makes the reduced loops take their elements in row-major order. The kept loops stay where they are.
fn put_in_scan_order(nest: &mut Nest<'_>) {
    let Nest { loops, start, .. } = nest;
    let reduced: Indices = (0..loops.len()).filter(|&index| loops[index].reduced).collect();
    for (done, &index) in reduced.iter().enumerate() {
        let step = |&&other: &&usize| loops[other].stride(Channel::POSITION).unsigned_abs();
        let fastest = reduced[done..].iter().min_by_key(step).map_or(index, |&other| other);
        loops.swap(index, fastest);
        if loops[index].stride(Channel::POSITION) < 0 {
            loops[index].flip(start);
        }
    }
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
    if !context.job.formula.has_order()
        && let Some(index) = reuse::sharing_loop(context.job, context.nest, &outer[in_group..])
    {
        outer[..=in_group + index].rotate_right(1);
        // If a block has whole rows, each sharer can end before the next begins.
        in_group += usize::from(in_group > 0);
    }
    let plan = Plan::new(context, handles, space, &shape, &outer, in_group);
    // SAFETY: the caller's promise.
    unsafe { plan.run(&outer[in_group..], &space.start) }
}

/// The stages of one walk over rows of several blocks.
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
    /// The same for each scan, if threads may share a row, and for each selection.
    scan_totals: Vec<Pass>,
    sweeps: Vec<Pass>,
    /// What runs once for each group, after those.
    last: Stage,
    /// The loops over the blocks of one group, that over sharers first, and which of them has a short last block.
    group_loops: &'a [Loop<'a>],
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

fn totals_offset(context: &Context<'_>, width: usize, index: usize) -> usize {
    let folds = context.folds.iter().map(|fold| fold.total_size() * width);
    let selections = context.selections.iter().map(|selection| selection.item.size() * width);
    let scans = context.scans.iter().map(|scan| scan.states_bytes(width));
    folds.chain(selections).chain(scans).take(index).map(|bytes| bytes.next_multiple_of(LINE)).sum()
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
        let totals = &|index| totals_offset(context, width, index);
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
        let (mut passes, mut scan_totals, mut sweeps) = (Vec::new(), Vec::new(), Vec::new());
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
            let stages = |part| Pass {
                stage: stage(space, part),
                short: short.as_ref().map(|short| stage(short, part)),
            };
            let pass = |number| Part::Pass { number, is_last: number + 1 == count };
            passes.extend((0..count).map(pass).map(stages));
            scan_totals.extend((0..context.scans.len()).map(Part::ScanTotals).map(stages));
            sweeps.extend((0..context.selections.len()).map(Part::Sweep).map(stages));
        }
        let last = stage(space, if depth == 1 { Part::All } else { Part::Results });

        let walks = passes.iter().chain(&scan_totals).chain(&sweeps);
        let stages = walks.flat_map(|pass| pass.short.iter().chain([&pass.stage]));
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
            .chain(&sweeps)
            .map(|pass| &pass.stage)
            .chain([&last])
            .flat_map(|stage| &stage.instructions);
        let computed = instructions.filter(|instruction| instruction.level == 0).count() / 4;
        let block_bytes = kept * reduced * (moved + computed).max(1);
        let mut loops = shape.order.iter().map(|&index| space.loops[index].of);
        let mut plan = Plan {
            context,
            handles,
            kept,
            width,
            position_step: loops
                .find(|each| each.reduced)
                .map_or(0, |each| each.stride(Channel::POSITION)),
            register_bytes,
            sharers: blocks(false),
            sharer_bytes: totals(usize::MAX),
            passes,
            scan_totals,
            sweeps,
            last,
            group_loops,
            ragged,
            depth,
            leaf_blocks: match folds.iter().all(Folding::is_exact) {
                true => TASK_BYTES / block_bytes,
                false => (SEQUENTIAL_ROUNDINGS / roundings).min(TASK_BYTES / block_bytes),
            }
            .max(1),
            segments: 1,
            block_bytes,
            task_bytes: TASK_BYTES * shape.vectors,
        };
        if job.formula.has_scans && plan.group_bytes() >= PARALLEL_BYTES {
            plan.segments = plan.branches(MAX_SEGMENTS);
        }
        plan
    }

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
        totals_offset(self.context, self.width, index)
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
        let group_bytes = self.group_bytes();
        let mut branches = 1;
        if group_bytes >= PARALLEL_BYTES {
            let threads = threads::count();
            if self.context.job.formula.has_scans {
                // To share a scan's row takes another walk, so threads have whole groups if there are enough.
                branches = if groups < threads { self.segments } else { 1 };
            } else if threads > 1 && groups < threads * TASKS_PER_THREAD {
                branches = self.branches(threads * TASKS_PER_THREAD);
            }
        }
        let is_shared = branches == 1 && groups.saturating_mul(group_bytes) >= PARALLEL_BYTES;
        let grain = if is_shared { self.task_bytes.div_ceil(group_bytes) } else { groups };
        threads::share(groups.div_ceil(grain), &|task| {
            let (mut machine, starts) = (Machine::new(self), Starts::new(self, branches));
            let mut walk = Walk::new(kept_loops, start, task * grain);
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
            if self.context.job.formula.has_order() {
                self.prepare_pass(machine, pass, at, (branches, starts));
                if self.passes[pass].stage.instructions.is_empty() {
                    return;
                }
            }
            if branches == 1 {
                let walk = &mut Walk::new(self.group_loops, at, 0);
                self.fold(machine, pass, walk, [self.depth, self.segments], 0);
            } else {
                self.fold_on_threads(Address(machine.totals(0)), pass, at, (branches, starts));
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
    /// As [`Plan::run_pass`], for the machine that has these `results`. No branch is smaller than a leaf.
    #[inline(never)]
    unsafe fn fold_on_threads(
        &self,
        results: Address,
        pass: usize,
        at: &Place,
        (branches, starts): (usize, Option<Address>),
    ) {
        let bytes = self.totals_bytes();
        let mut scratch = Scratch::new(branches * bytes);
        let first = Address(scratch.start());
        let of_branch = |number: usize| { first }.0.wrapping_add(number * bytes);
        threads::share(branches, &|number| {
            let blocks = self.branch(number, branches);
            let walk = &mut Walk::new(self.group_loops, at, blocks.start * self.sharers);
            // SAFETY: each branch has blocks and totals of its own, and `results` is only read meanwhile.
            unsafe {
                let mut machine = self.machine_for(number, results, starts);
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
