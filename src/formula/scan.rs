//! Scans: folds that keep their prefixes.

use super::{Draft, Fold, Id, Node};
use crate::element::kind::Kind;
use crate::lean::LeanArray;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    /// A sum, a product, a maximum, a minimum or a recurrence.
    ///
    /// Where a sum of floats has no negative term, it never falls, and does not move at a zero.
    pub fold: Fold,
    /// Whether each element is left out of its own value.
    pub is_exclusive: bool,
}

impl Scan {
    pub const fn of(fold: Fold) -> Self {
        Scan { fold, is_exclusive: false }
    }

    pub const EXCLUSIVE_SUM: Scan = Scan { fold: Fold::Sum, is_exclusive: true };

    pub fn multiplies(self) -> bool {
        matches!(self.fold, Fold::Product | Fold::Recurrence)
    }

    #[inline]
    pub fn arity(self) -> usize {
        1 + usize::from(self.fold == Fold::Recurrence)
    }
}

impl Draft {
    /// A scan of one operand, taken before integers are widened.
    pub fn scan(&mut self, scan: Scan, x: Id) -> Id {
        let x = self.as_number(x);
        let narrow = self.narrowed(x);
        let node = Node::Scan(scan, [narrow, Id(0)]);
        let running = self.term(node, scan.fold.result(self.kind(narrow)));
        self.convert(running, scan.fold.result(self.kind(x)))
    }

    pub fn count_before(&mut self, condition: Id) -> Id {
        let ones = self.convert(condition, Kind::U8);
        self.scan(Scan::EXCLUSIVE_SUM, ones)
    }

    pub fn recurrence(&mut self, a: Id, b: Id) -> Id {
        let kind = self.kind(a).accumulator();
        let operands = [a, b].mapped(|x| self.convert(x, kind));
        self.term(Node::Scan(Scan::of(Fold::Recurrence), operands), kind)
    }
}
