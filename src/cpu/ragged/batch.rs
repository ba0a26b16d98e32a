//! Folds several ragged rows together, in a workspace that stays in a cache.
//!
//! For each fold in turn, one job computes its items, and they are folded row by row. Later jobs gather the results.

use super::array::{Array, unpacked};
use super::part::{Over, Part};
use super::segments::{Rows, SPARE_TOTALS};
use crate::cpu::buffer::{Address, Scratch};
use crate::cpu::folding::Folding;
use crate::cpu::tuning::RAGGED_COLUMNS;
use crate::formula::{Axes, Node};
use crate::plan::members;

/// What a thread keeps from one batch to the next.
#[derive(Default)]
pub struct Workspace {
    scratch: Scratch,
    starts: Vec<u32>,
}

/// The kept axes along which a fold's results differ within a row, as those that lie side by side and the rest.
fn columns_and_planes(part: &Part<'_>, fold: &Folding) -> [Axes; 2] {
    let kept = part.call.job.formula[fold.term].axes & !part.call.ragged.rows();
    if part.call.others(kept) >= RAGGED_COLUMNS { [kept, 0] } else { [0, kept] }
}

/// # Safety
/// As [`Part::store`]. The part is a batch: it has less than twice the work of one.
pub unsafe fn run(part: Part<'_>, folds: &[Folding], workspace: &mut Workspace) {
    let (call, job, ragged) = (part.call, part.call.job, part.call.ragged);
    let [of_rows, of_elements] = [Over::Rows, Over::Elements].map(|over| part.shape(over, !0));
    let (mut results, mut end) = (Vec::with_capacity(folds.len()), 0);
    for fold in folds {
        let [columns, planes] = columns_and_planes(&part, fold);
        let array = Array::new(end, fold.result, &of_rows, &[columns, ragged.rows(), planes]);
        end = array.end();
        results.push((fold.term, array));
    }
    // The folds take turns at the rest: their items, then their totals, then spare totals.
    let items_of = |fold: &Folding| {
        let [columns, planes] = columns_and_planes(&part, fold);
        let groups = [columns, job.reduced & !ragged.places(), ragged.places(), planes];
        Array::new(end, fold.item, &of_elements, &groups)
    };
    let totals_bytes = |fold: &Folding, rows: usize| {
        call.others(job.formula[fold.term].axes) * rows * fold.total_size()
    };
    let bytes = |fold| items_of(fold).end() + totals_bytes(fold, part.rows.len() + SPARE_TOTALS);
    let start = workspace.scratch.at_least(folds.iter().map(bytes).max().unwrap_or(0));
    call.offsets.list_starts(&part.rows, call.others(job.reduced), &mut workspace.starts);

    let part =
        Part { results: Some((Address(start), &results)), ..Part::new(call, part.rows.clone()) };
    // SAFETY: the caller's promise. The arrays lie apart, and a fold comes after those that it needs.
    unsafe {
        for (fold, (_, results)) in folds.iter().zip(&results) {
            let items = items_of(fold);
            let first = match items.len {
                0 => start,
                _ => in_place(&part, fold, &items).unwrap_or_else(|| {
                    part.compute(fold.operand, &items, Address(start.add(items.start)));
                    start.add(items.start)
                }),
            };
            let (to, after) = (start.add(results.start), start.add(items.end()));
            let totals = if fold.totals_are_results() { to } else { after };
            let spare = after.add(totals_bytes(fold, part.rows.len()));
            let [columns, planes] = columns_and_planes(&part, fold).map(|axes| call.others(axes));
            for plane in 0..planes {
                let items = first.add(plane * (items.len / planes) * fold.item.size());
                let totals = totals.add(plane * (results.len / planes) * fold.total_size());
                Rows { fold, items, columns, starts: &workspace.starts }.fold(totals, spare);
            }
            fold.finish(to, totals, results.len);
        }
        // The results' outputs come last, since the elements may need what those held.
        part.store(Over::Elements, 0, |store| job.is_per_element(store));
        part.store(Over::Rows, 0, |store| !job.is_per_element(store));
    }
}

/// Where a port has a fold's items already, laid out as the array would be.
fn in_place(part: &Part<'_>, fold: &Folding, items: &Array) -> Option<*mut u8> {
    let job = part.call.job;
    let Node::Load(number) = job.formula[fold.operand].node else { return None };
    let port = &job.ports[usize::from(number)];
    let is_alike = |axis: usize| {
        let stride = port.axis(axis).map(|own| own.stride);
        job.shape[axis].get == 1 || stride == Some(items.strides[axis] as isize)
    };
    let is_plain =
        port.kind == items.kind && port.kind == unpacked(port.kind) && port.layout.tile.is_none();
    let bytes = part.layout(port).offset.wrapping_mul(port.kind.size() as isize);
    (is_plain && members(items.axes.into()).all(is_alike))
        .then(|| part.call.handles[usize::from(number)].0.wrapping_offset(bytes))
}
