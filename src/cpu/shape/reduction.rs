//! The block of a job that has reduced loops: a matrix of kept by reduced elements.

use super::{Method, Shape, size_in_block};
use crate::cpu::folding::Folding;
use crate::cpu::kernel::fold::ROW_GROUP;
use crate::cpu::kernel::uncached::LINE;
use crate::cpu::reuse::SharedMatrix;
use crate::cpu::space::{Loop, Order, Space};
use crate::cpu::tuning::{
    DOT_BLOCK, DOT_ROWS, FOLD_BYTES, LONG_RUN, MAX_SHARERS, REGISTER_BYTES, SCANNED_COLUMNS,
    SCANNED_LINES, SEARCHES, SEQUENTIAL_ROUNDINGS, TOTALS_BYTES, WHOLE_ROW,
};
use crate::formula::Node;
use crate::plan::{Job, members};

/// With fewer elements than this, a block's overhead outweighs reading it in memory order.
const MIN_ROWS_BLOCK: usize = 128;
/// Rows of fewer bytes than this are transposed, so that vectors run across them.
const SHORT_ROW_BYTES: usize = 64;
/// Fewer columns than this are laid side by side, several lines to a vector of totals.
const NARROW_COLUMNS: usize = 128;

/// What a formula allows of a block, in elements.
struct Limits {
    block: usize,
    /// That of a block of several rows, or of columns.
    wide_block: usize,
    kept: usize,
    /// The lines that a fold of columns takes.
    lines: usize,
    /// Rows shorter than this are transposed.
    short_row: usize,
    /// Whether a block that has whole rows would save a pass.
    wants_whole_rows: bool,
    finds_position: bool,
}

impl Limits {
    fn new(job: &Job<'_>, folds: &[Folding]) -> Self {
        let formula = job.formula;
        let writes = job.writes(true);
        let is_load = |fold: &Folding| match fold.dot {
            Some(dot) => dot.is_direct,
            None => matches!(formula[fold.operand].node, Node::Load(_)),
        };
        let is_direct = !writes && !formula.has_order() && folds.iter().all(is_load);
        let terms = formula.live().filter(|&(id, _)| !is_direct && formula.is_per_element(id));
        let items = folds.iter().map(|fold| fold.item.size());
        let widest =
            terms.map(|(_, term)| size_in_block(job, term)).chain(items.clone()).max().unwrap_or(4);
        let block = if is_direct { FOLD_BYTES } else { REGISTER_BYTES } / widest;
        let total_size = folds.iter().map(Folding::total_size).max().unwrap_or(1);
        let finds_position = formula.finds_position();
        let rounds_in_sequence =
            (finds_position || has_dot(folds)) && folds.iter().any(|fold| !fold.is_exact());
        let wants_whole_rows = formula.passes + u8::from(writes) > 1 || formula.has_selections;
        let is_swept =
            formula.has_selections && job.reduced_count().get > (WHOLE_ROW / LONG_RUN) as i64;
        Limits {
            block,
            wide_block: if is_direct && has_dot(folds) { DOT_BLOCK } else { block },
            kept: if is_swept { SEARCHES } else { TOTALS_BYTES / total_size },
            lines: if rounds_in_sequence { ROW_GROUP * SEQUENTIAL_ROUNDINGS } else { usize::MAX },
            short_row: if wants_whole_rows {
                LONG_RUN
            } else {
                SHORT_ROW_BYTES / items.max().unwrap_or(widest)
            },
            wants_whole_rows,
            finds_position,
        }
    }
}

fn has_dot(folds: &[Folding]) -> bool {
    folds.iter().any(|fold| fold.dot.is_some())
}

/// Adds `candidates` to `group` while it has at most `limit` elements, cutting the last to a power of two.
fn fill(loops: &mut [Loop<'_>], group: &mut Order, candidates: &[usize], limit: usize) -> usize {
    let mut len: usize = group.iter().map(|&index| loops[index].chunk).product();
    for &index in candidates {
        let room = limit / len;
        if room < 2 {
            break;
        }
        let each = &mut loops[index];
        each.chunk = if each.extent <= room { each.extent } else { 1 << room.ilog2() };
        len *= each.chunk;
        group.push(index);
    }
    len
}

fn volume(loops: &[Loop<'_>], reduced: bool) -> usize {
    loops.iter().filter(|each| each.of.reduced == reduced).map(|each| each.extent).product()
}

/// The one reduced loop that a block of an arg reduction has, so that positions in it are evenly
/// spaced: the fastest that fills a block well, or else the longest.
fn position_loop(loops: &[Loop<'_>]) -> Option<usize> {
    let results = volume(loops, false);
    let reduced = (0..loops.len()).filter(|&index| loops[index].of.reduced);
    reduced
        .rev()
        .max_by_key(|&index| loops[index].extent.saturating_mul(results).min(MIN_ROWS_BLOCK))
}

/// The one of `candidates` along which an output of every element has its neighbours, and how many of those a block
/// should have. With fewer, each line of the cache would be fetched for several blocks.
fn stored_run(job: &Job<'_>, loops: &[Loop<'_>], candidates: &Order) -> Option<(usize, usize)> {
    let mut outputs = members(job.formula.written).filter(|&port| job.ports[port].per_element);
    outputs.find_map(|port| {
        let at = candidates.iter().position(|&index| loops[index].of.moves(port).0.abs() == 1)?;
        Some((at, LONG_RUN.min(2 * LINE / job.ports[port].kind.size())))
    })
}

pub fn choose(job: &Job<'_>, folds: &[Folding], space: &mut Space<'_>) -> Shape {
    let limits = Limits::new(job, folds);
    let loops = &mut space.loops[..];
    // A scan's loops are in the order of its elements, so any block of the first few has evenly spaced positions.
    let only =
        if limits.finds_position && !job.formula.has_scans { position_loop(loops) } else { None };
    let (mut reduced, mut kept) = (Order::new(), Order::new());
    for (index, each) in loops.iter().enumerate() {
        match each.of.reduced {
            true if only.is_some_and(|only| only != index) => {}
            true => reduced.push(index),
            false => kept.push(index),
        }
    }
    let leading = |group: &Order, other: &Order| {
        group.partition_point(|index| other.first().is_none_or(|first| index < first))
    };
    let leading_reduced = leading(&reduced, &kept);
    let row = volume(loops, true);
    let (mut down, mut across) = (Order::new(), Order::new());

    if leading_reduced > 0 {
        let len = if limits.wants_whole_rows && row <= WHOLE_ROW {
            fill(loops, &mut across, &reduced, WHOLE_ROW)
        } else {
            fill(loops, &mut across, &reduced[..leading_reduced], limits.block)
        };
        if let Some(SharedMatrix { rows, vectors }) = SharedMatrix::find(job, folds, loops, &kept) {
            let most = (limits.wide_block / len).clamp(DOT_ROWS, limits.kept / MAX_SHARERS);
            let rows = fill(loops, &mut down, &rows, most);
            fill(loops, &mut down, &[vectors], rows * MAX_SHARERS);
            return Shape { vectors: loops[vectors].chunk, ..matrix(across, &down, Method::Rows) };
        }
        let mut most = limits.wide_block / len;
        if let Some((at, run)) = stored_run(job, loops, &kept) {
            kept[..=at].rotate_right(1);
            most = most.max(run);
        }
        let rows = fill(loops, &mut down, &kept, limits.kept.min(most));
        if has_dot(folds) {
            return matrix(across, &down, Method::Rows);
        }
        if len < limits.short_row && rows > len && rows * len >= MIN_ROWS_BLOCK {
            return matrix(down, &across, Method::Columns(1));
        }
        if rows * len >= MIN_ROWS_BLOCK || leading_reduced == reduced.len() {
            return matrix(across, &down, Method::Rows);
        }
        loops.iter_mut().for_each(|each| each.chunk = 1);
        down.clear();
        across.clear();
    }

    let (block, min_lines) = match limits.wants_whole_rows && row <= WHOLE_ROW / LONG_RUN {
        true => (limits.block.max(row * LONG_RUN), row.max(ROW_GROUP)),
        false if job.formula.has_scans => {
            let columns = volume(loops, false).min(SCANNED_COLUMNS).min(limits.block / 2);
            (limits.block.max(columns * SCANNED_LINES), SCANNED_LINES)
        }
        false => (limits.wide_block, ROW_GROUP),
    };
    let crossed = stored_run(job, loops, &reduced).filter(|_| leading_reduced == 0);
    let min_lines = crossed.map_or(min_lines, |(_, run)| run.max(min_lines));
    let vectors = folds.iter().filter_map(|fold| fold.dot).map(|dot| dot.vector);
    let vector_axes = vectors.fold(0, |axes, vector| axes | job.formula[vector].axes);
    kept.retain(|index| loops[*index].of.axes & vector_axes == 0);
    let (near, far) = kept.split_at(leading(&kept, &reduced));
    let max_kept = limits.kept.min(block / min_lines);
    let len = fill(loops, &mut across, near, max_kept);
    let lines = fill(loops, &mut down, &reduced, limits.lines.min(block / len));
    let len = fill(loops, &mut across, far, max_kept.min(block / lines));
    let is_one_abreast = limits.finds_position || has_dot(folds);
    let wanted = if is_one_abreast { 1 } else { NARROW_COLUMNS.div_ceil(len).next_power_of_two() };
    matrix(across, &down, Method::Columns(wanted.min(1 << (lines / ROW_GROUP).max(1).ilog2())))
}

fn matrix(mut order: Order, lines: &[usize], method: Method) -> Shape {
    let line = order.len();
    order.extend(lines.iter().copied());
    Shape { order, line, method, vectors: 1 }
}
