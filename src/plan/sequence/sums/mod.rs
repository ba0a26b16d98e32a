//! The repeatable `add` of floats, as steps in which no sum depends on the order of threads.

mod fixed_point;
mod sorted;

use self::sorted::Sorted;
use super::{Operand, Sequence, Step};
use crate::formula::Function::Add;
use crate::formula::{Axes, Combine, Id, Node};
use crate::lean::{Lean, LeanArray};
use crate::plan::gpu::tables;
use crate::plan::quantity::Quantity;
use crate::plan::{Job, members};

/// Shared memory holds the totals of a table with up to this many places.
const SMALL_TABLE: i64 = 16 << 10;
/// Fixed point clears and reads a total for each place. With more places than this for each write, a sort costs less.
const PLACES_PER_WRITE: i64 = 4;
/// So it does where this many writes share a key, since their values are then read once and need no atomics.
const WIDE_ROW: i64 = 32;
/// But that is no reason for a workspace of more than this many times the largest operand.
const MOST_GROWTH: i64 = 8;

/// A job that has no fold, and that only adds to one table.
struct Sums<'a> {
    job: &'a Job<'a>,
    table: Operand,
    writes: Vec<Write>,
}

/// One of its scatters.
#[derive(Clone, Copy)]
struct Write {
    offset: Id,
    live: Id,
    value: Id,
    per_element: bool,
}

impl Sequence {
    /// `None` unless the job has a repeatable `add` of floats.
    #[inline]
    pub fn of_sums(job: &Job<'_>) -> Option<Self> {
        let formula = job.formula;
        let port = members(formula.summed()).next()?;
        let is_bare = formula.passes == 0 && !formula.has_scans && formula.written == 1 << port;
        Some(if is_bare { Sums::of(job, port).sequence() } else { Sequence::of_passes(job) })
    }
}

impl<'a> Sums<'a> {
    fn of(job: &'a Job<'a>, port: usize) -> Self {
        let writes = job.formula.stores.iter().map(|store| match job.formula[store.value].node {
            Node::Scatter(scatter, [offset, live, value]) => {
                Write { offset, live, value, per_element: scatter.per_element }
            }
            _ => unreachable!("each store to a table is a scatter"),
        });
        Sums { job, table: Operand::of(job, port), writes: writes.listed() }
    }

    fn sequence(&self) -> Sequence {
        let (sorted, (_, span)) = (Sorted::new(self), self.span());
        let bytes = |port: usize| {
            let (least, greatest) = tables::range(self.job.ports[port].layout);
            (greatest - least + 1).saturating_mul(self.job.ports[port].kind.size() as i64)
        };
        let largest = members(self.job.formula.read | self.job.formula.written).map(bytes).max();
        let has_room = Some(sorted.workspace_bytes() / MOST_GROWTH) <= largest;
        let is_sparse = span / PLACES_PER_WRITE > self.count(!0);
        if span > SMALL_TABLE && (is_sparse || sorted.width().get >= WIDE_ROW && has_room) {
            sorted.sequence()
        } else {
            self.in_fixed_point()
        }
    }

    /// The least offset of the table, and the number from that to its greatest.
    fn span(&self) -> (i64, i64) {
        let (least, greatest) = tables::range(&self.table.layout);
        (least, greatest - least + 1)
    }

    /// The axes along which a write is repeated.
    fn axes(&self, write: &Write) -> Axes {
        ((1 << self.job.shape.len()) - 1) & if write.per_element { !0 } else { !self.job.reduced }
    }

    /// The most writes that differ along some axes.
    fn count(&self, axes: Axes) -> i64 {
        let count = |write| self.job.capacity(self.axes(write) & axes);
        self.writes.iter().map(count).fold(0, i64::saturating_add)
    }

    /// Makes a step add a total to the table's element at an offset, where a bool holds. No other thread may be there.
    fn settle(&self, step: &mut Step, [offset, live]: [Id; 2], total: Id) {
        // A port is either read or written.
        let [before, after] = [self.table; 2].mapped(|table| step.add(table));
        let old = step.gather(before, [offset, live]);
        let old = step.draft.convert(old, step.draft.kind(total));
        let new = step.draft.part_by_part(Add, old, total);
        let new = step.draft.convert(new, self.table.kind);
        step.scatter(after, Combine::Put, false, [offset, live, new]);
    }
}

/// A number that is baked in only if it is the usual one, so that kernels are few and the usual one is lean.
fn baked_if(usual: i64, get: i64) -> Quantity {
    Quantity { get, baked: get == usual }
}
