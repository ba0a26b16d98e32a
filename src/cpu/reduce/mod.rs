//! Reductions: blocks fold into a vector of totals, and totals join in a balanced tree.
//!
//! The tree depends on the layout alone. Threads only decide who computes each branch, so a
//! floating-point result is the same at any thread count.

mod blocks;
mod recipe;
mod shape;

use self::blocks::{Blocks, Method, Ragged};
use self::recipe::Recipe;
use self::shape::Shape;
use super::access::{Access, Side};
use super::isa::{Compiled, Isa};
use super::kernel::fold::ROW_GROUP;
use super::kernel::transpose::{self, Matrix};
use super::space::{Loops, Space, Walk, share, volume};
use super::tuning::{
    PARALLEL_BYTES, REDUCTION_BLOCK_BYTES, SEQUENTIAL_ROUNDINGS, TASK_BYTES, TOTALS_BYTES,
};
use crate::op::pipeline::Reducer;
use crate::plan::Job;
use crate::plan::nest::POSITION;

/// Rows of fewer bytes than this are transposed, so that vectors run across them.
const SHORT_ROW_BYTES: usize = 64;
/// Fewer columns than this are laid side by side, several rows to a vector of totals.
const NARROW_COLUMNS: usize = 128;

/// # Safety
/// As `Backend::run`, for the places that `space` names on the two sides.
pub unsafe fn run(
    isa: Isa,
    job: &Job<'_>,
    reducer: Reducer,
    [source, destination]: [&Side; 2],
    space: &mut Space,
) {
    let count = space.loops.iter().filter(|each| each.reduced).map(|each| each.extent).product();
    space.loops.retain(|each| each.extent != 0);
    let recipe = &Recipe::new(isa, job, reducer, count);
    let reduction = Reduction {
        source,
        destination,
        recipe,
        transpose: transpose::kernel(isa, recipe.prepare.result_size()),
        positions: reducer.finds_position(),
        is_empty: count == 0,
    };
    // SAFETY: the caller's promise.
    unsafe { reduction.run(space) }
}

struct Reduction<'a> {
    source: &'a Side,
    destination: &'a Side,
    recipe: &'a Recipe,
    transpose: Compiled<Matrix>,
    positions: bool,
    is_empty: bool,
}

impl Reduction<'_> {
    fn method(&self, by_rows: bool, kept: usize, reduced: usize) -> Method {
        let is_short = reduced * self.recipe.prepare.result_size() < SHORT_ROW_BYTES;
        match by_rows {
            true if is_short && kept > reduced => Method::ShortRows,
            true => Method::Rows,
            false if self.positions => Method::Columns(1),
            false => {
                let wanted = NARROW_COLUMNS.div_ceil(kept).next_power_of_two();
                Method::Columns(wanted.min(1 << (reduced / ROW_GROUP).max(1).ilog2()))
            }
        }
    }

    /// # Safety
    /// As [`run`].
    unsafe fn run(&self, space: &mut Space) {
        let Recipe { prepare, folder, .. } = self.recipe;
        let capacity = REDUCTION_BLOCK_BYTES / self.source.size.max(prepare.result_size());
        let max_kept = TOTALS_BYTES / folder.total_size.max(self.destination.size / 2);
        let shape = Shape::choose(space, capacity, max_kept, self.positions);
        while let Some(rest) = &mut space.peel() {
            // SAFETY: it is a part of the space, and no other part has its results.
            unsafe { self.run(rest) };
        }

        let (kept, reduced) = (space.block_len(&shape.kept), space.block_len(&shape.reduced));
        let method = self.method(shape.by_rows, kept, reduced);
        let (width, roundings) = match method {
            Method::Rows => (kept, 1),
            Method::ShortRows => (kept, reduced.div_ceil(ROW_GROUP)),
            Method::Columns(abreast) => (kept * abreast, reduced.div_ceil(abreast * ROW_GROUP)),
        };
        let (mut reduced_loops, mut kept_loops) = (Loops::new(), Loops::new());
        reduced_loops.extend(space.between_blocks().filter(|each| each.reduced));
        kept_loops.extend(space.between_blocks().filter(|each| !each.reduced));
        let mut cut =
            space.loops.iter().filter(|each| each.reduced && each.chunk < each.extent).enumerate();
        let ragged =
            cut.find(|(_, each)| each.extent % each.chunk != 0).map(|(index, each)| Ragged {
                index,
                last_block: each.extent / each.chunk,
                len: reduced / each.chunk * (each.extent % each.chunk),
            });

        let block_bytes = kept * reduced * self.source.size;
        let task_blocks = TASK_BYTES / block_bytes;
        let (groups, depth) = (volume(&kept_loops), volume(&reduced_loops));
        let parallel = (groups * depth).saturating_mul(block_bytes) >= PARALLEL_BYTES;
        let blocks = Blocks {
            recipe: self.recipe,
            transpose: self.transpose,
            source: Access::new(self.source, space, &shape.order()),
            destination: Access::new(self.destination, space, &shape.kept),
            method,
            kept,
            reduced,
            position_step: shape
                .reduced
                .first()
                .map_or(0, |&index| space.loops[index].strides[POSITION]),
            width,
            reduced_loops: &reduced_loops,
            ragged,
            leaf_blocks: match folder.is_exact {
                true => task_blocks,
                false => (SEQUENTIAL_ROUNDINGS / roundings).clamp(1, task_blocks),
            },
            task_blocks: if parallel { task_blocks } else { usize::MAX },
        };
        let range = 0..if self.is_empty { 0 } else { depth };
        share(0..groups, blocks.task_blocks / depth, &|groups| {
            let mut walk = Walk::new(&kept_loops, &space.start, groups.start);
            for _ in groups {
                // SAFETY: each group of results is visited once, by one thread.
                unsafe { blocks.reduce(&walk.place, range.clone()) };
                walk.step();
            }
        });
    }
}
