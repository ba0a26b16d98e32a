//! Picks the loops of a job's blocks, and how many iterations of each a block takes.

mod map;
mod reduction;

use super::folding::Folding;
use super::space::{Order, Space};
use crate::formula::Term;
use crate::plan::Job;
use crate::plan::nest::Nest;

/// A block, as a matrix: its first loops make a line, and the others go from line to line.
pub struct Shape {
    /// The fastest first. Of the reduced loops, one at most is cut short.
    pub order: Order,
    /// The number of loops in a line.
    pub line: usize,
    pub method: Method,
    /// The vectors that share the block's part of a matrix, or 1.
    pub vectors: usize,
}

/// How a block meets the kernels of a fold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// Each line becomes one result.
    Rows,
    /// Each column does, with this many lines side by side; a power of two.
    Columns(usize),
}

impl Shape {
    /// Sets the chunks of `space`.
    pub fn choose(
        job: &Job<'_>,
        nest: &Nest<'_>,
        folds: &[Folding],
        space: &mut Space<'_>,
    ) -> Self {
        if job.is_map() {
            let sizes = job.formula.live().filter(|(_, term)| term.axes != 0);
            let widest = sizes.map(|(_, term)| size_in_block(job, term)).max().unwrap_or(0);
            map::choose(job, nest, widest.max(job.ports[nest.destination].kind.size()), space)
        } else {
            reduction::choose(job, folds, space)
        }
    }

    /// The results of a block, and the elements that it has for each.
    pub fn kept_and_reduced(&self, space: &Space<'_>) -> (usize, usize) {
        let (line, lines) = self.order.split_at(self.line);
        let (len, lines) = (space.block_len(line), space.block_len(lines));
        if self.method == Method::Rows { (lines, len) } else { (len, lines) }
    }
}

/// The bytes that a term is taken to need for each element. Most wide integers beside a table are coordinates, which
/// are computed once for a line.
fn size_in_block(job: &Job<'_>, term: &Term) -> usize {
    let is_coordinate = job.formula.tables != 0 && term.kind.is_integer();
    if is_coordinate { term.kind.size().min(size_of::<u32>()) } else { term.kind.size() }
}
