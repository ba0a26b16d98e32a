//! Finds the loops along which results share an operand, so that it is loaded once for all of them.

use super::folding::Folding;
use super::space::{Loop, Order};
use super::tuning::{MAX_SHARERS, SHARED_PORT_BYTES};
use crate::formula::{Axes, Id};
use crate::lean::Lean;
use crate::plan::nest::Nest;
use crate::plan::{Job, members};

/// Of the kept loops between blocks, the short one that leaves the most bytes of large operands where they are.
///
/// It runs faster than any other, reduced ones too. A block of those operands is then read from memory once, and
/// what depends on them alone is computed once.
pub fn sharing_loop(job: &Job<'_>, nest: &Nest<'_>, kept: &[Loop<'_>]) -> Option<usize> {
    let saved = |each: &Loop<'_>| {
        let shared = members(job.formula.read).filter(|&port| each.of.moves(port) == (0, 0));
        let large = shared
            .map(|port| nest.bits_moved(job, port) / 8)
            .filter(|&bytes| bytes >= SHARED_PORT_BYTES as i64);
        large.fold(0, i64::saturating_add).saturating_mul(each.blocks() as i64 - 1)
    };
    let short = kept.iter().enumerate().filter(|(_, each)| each.extent <= MAX_SHARERS);
    let (most, index) = short.map(|(index, each)| (saved(each), index)).max()?;
    (most > 0).then_some(index)
}

/// The kept loops of a matrix times several vectors, which one kernel multiplies in registers.
pub struct SharedMatrix {
    /// Those that change no vector.
    pub rows: Order,
    /// One that changes every vector, and no weight.
    pub vectors: usize,
}

impl SharedMatrix {
    pub fn find(
        job: &Job<'_>,
        folds: &[Folding],
        loops: &[Loop<'_>],
        kept: &Order,
    ) -> Option<Self> {
        if kept.len() < 2 || !job.only_reduces() {
            return None;
        }
        let axes = |x: Id| job.formula[x].axes;
        let (mut any_vector, mut only_vectors) = (0, Axes::MAX);
        for fold in folds {
            let dot = fold.dot?;
            any_vector |= axes(dot.vector);
            only_vectors &= axes(dot.vector) & !axes(dot.weights) & !dot.zero.map_or(0, axes);
        }
        let kept = kept.iter().copied();
        let vectors = kept.clone().find(|&index| loops[index].of.axes & !only_vectors == 0)?;
        let rows: Order = kept.filter(|&index| loops[index].of.axes & any_vector == 0).arrayed();
        (!rows.is_empty()).then_some(SharedMatrix { rows, vectors })
    }
}
