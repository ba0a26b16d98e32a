//! Reductions over a short first loop and a long later one, with a kept loop between them.
//!
//! The first two loops are read as one row of kept columns. Only at the end does a block merge each result's columns.

use crate::plan::channel::Channel;
use crate::plan::gpu::call::{Call, SECTOR, Tier, WARP};
use crate::plan::members;
use crate::plan::nest::{Loop, count};
use crate::plan::quantity::Quantity;

/// With fewer elements in a column, the last merge is much of the work.
const LEAST_ROWS: i64 = 16;

/// Whether a call's runs are too short to read as packets, and every input goes on from each to the next.
pub fn suits(call: &Call) -> bool {
    let [run, row, others @ ..] = &call.loops[..] else { return false };
    let formula = &call.formula;
    (run.reduced && !row.reduced && run.moves(call.source) == (1, 0))
        && matches!(call.tier, Tier::Static | Tier::Regular)
        && call.only_reduces
        && run.extent.get <= WARP
        && run.extent.get * call.size(call.source) < 2 * SECTOR
        && count(others.iter().filter(|each| each.reduced)).get >= LEAST_ROWS
        && (formula.positions, formula.tables) == (0, 0)
        && !formula.finds_position()
        && call.inputs_run_on(run, row)
        && members(formula.written).all(|port| call.tile(port).is_none())
}

/// Makes one loop of the first two, which moves only the inputs.
pub fn arrange(call: &mut Call) {
    let (run, mut results) = (call.loops.remove(0), call.loops[0]);
    call.loops[0] = Loop { extent: run.extent * results.extent, reduced: false, ..run };
    members(call.formula.read)
        .for_each(|port| results.strides.set(Channel::offset(port), Quantity::ZERO));
    call.joined = Some(Loop { extent: run.extent, ..results });
}

/// The columns of each result.
pub fn columns(call: &Call) -> Quantity {
    call.joined.map_or(Quantity::ONE, |joined| joined.extent)
}
