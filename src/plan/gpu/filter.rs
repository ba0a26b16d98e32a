//! The writes that a warp can pack together in shared memory, and then make with neighbouring threads.

use crate::formula::{Fold, Formula, Id, Node, Scan};
use crate::lean::{Lean, LeanArray};

/// A write of the elements that a mask keeps, at a place that follows from the running count of that mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Filter {
    pub write: Id,
    pub count: Id,
    pub mask: Id,
}

impl Filter {
    /// The bytes of one of its elements in shared memory.
    pub fn cell_bytes(&self, formula: &Formula) -> i64 {
        formula[self.write].kind.size() as i64
    }

    /// `None` also if the value needs a scan.
    pub fn of(formula: &Formula, write: Id) -> Option<Self> {
        let Node::Scatter(_, [offset, live, value]) = formula[write].node else { return None };
        let earlier = |&id: &Id| match formula[id].node {
            Node::Inside(_, [.., mask]) => Some(mask),
            _ => None,
        };
        let mask = std::iter::successors(Some(live), earlier).last()?;
        let is_count = |&(_, scan, [x, _]): &(Id, Scan, [Id; 2])| {
            scan.fold == Fold::Sum
                && formula[x].kind.is_integer()
                && formula.widened_from(x) == Some(mask)
        };
        let (count, ..) = formula.scans().find(is_count)?;
        // For each term: whether it varies along the row other than by those two, and whether it needs a scan.
        let mut facts: Vec<[bool; 2]> = Vec::new();
        for (id, term) in (0..).map(Id).paired(&formula.terms) {
            let any =
                |fact: usize| term.node.operands().iter().any(|x| facts[usize::from(x.0)][fact]);
            let is_scan = matches!(term.node, Node::Scan(..));
            let is_source = is_scan
                || matches!(term.node, Node::Load(_) | Node::Position(_) | Node::Gather(..));
            let varies = formula.is_per_element(id) && (is_source || any(0));
            facts.push([varies && id != count && id != mask, is_scan || any(1)]);
        }
        let [offset, live, value] = [offset, live, value].mapped(|id| facts[usize::from(id.0)]);
        (!offset[0] && !live[0] && !value[1]).then_some(Filter { write, count, mask })
    }
}
