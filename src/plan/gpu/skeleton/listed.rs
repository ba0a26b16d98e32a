//! What the segments skeleton computes once for each ragged row.

use crate::element::kind::Kind;
use crate::few::FewSet;
use crate::formula::{Id, Node, Term};
use crate::lean::Lean;
use crate::plan::gpu::accumulator::padded;
use crate::plan::gpu::call::Call;

/// With larger cells, too few warps have room in shared memory for one at each place.
pub const MOST_CELL_BYTES: i64 = 32;

/// What the formula needs of a place's row. It is computed once for the row, and listed in shared memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Listed {
    /// Whether the place at which the row starts comes before the terms.
    pub has_start: bool,
    pub terms: Vec<Id>,
    pub bytes: i64,
}

impl Listed {
    pub fn of(call: &Call) -> Self {
        let (formula, offsets) = (&call.formula, call.ragged.expect("the call is ragged"));
        let mut is_per_row = Vec::new();
        for term in &formula.terms {
            is_per_row.push(match term.node {
                Node::Load(port) => !offsets.moves(port.into()),
                Node::Position(axis) => 1 << axis != offsets.places,
                Node::Fold(..) | Node::Scatter(..) => false,
                node => node.operands().iter().all(|id| is_per_row[usize::from(id.0)]),
            });
        }
        let has_start = formula.finds_position() || formula.positions & offsets.places != 0;
        let list = |is_listed: &dyn Fn(&Term) -> bool| {
            let stored = formula.stores.iter().map(|store| store.value).filter(|_| call.is_map);
            let (mut next, mut seen) =
                (stored.chain(formula.folds().map(|(.., x)| x)).listed(), FewSet::new());
            let mut terms = Vec::new();
            while let Some(id) = next.pop() {
                match &formula[id] {
                    term if term.axes == 0 || !seen.insert(id) => {}
                    term if is_per_row[usize::from(id.0)] && is_listed(term) => terms.push(id),
                    term => next.extend(term.node.operands()),
                }
            }
            let words = terms.iter().map(|&id| formula[id].kind.size().div_ceil(4)).sum::<usize>();
            let bytes =
                4 * padded(words + usize::from(has_start) * if call.wide { 2 } else { 1 }) as i64;
            Listed { has_start, terms, bytes }
        };
        // The checks of coordinates are bools, and stay with the places that they are reported for.
        let greatest = list(&|term| term.kind != Kind::Bool);
        if greatest.bytes <= MOST_CELL_BYTES {
            greatest
        } else {
            list(&|term| term.node.operands().is_empty())
        }
    }
}
