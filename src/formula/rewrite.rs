//! The one pass between a formula as it was recorded and the formula that a back end runs.

use super::Function::{Complex, Im, Re, Sub};
use super::{Draft, Elementary, Fold, Formula, Function, Id, Node, Store};
use crate::lean::LeanArray;

/// How a back end wants a maximum and the sum of `exp(x - maximum)`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExpSums {
    /// As one fold, since a pass over memory is what costs.
    Fused,
    /// As two. The second finds its row in a cache, and shares its exponentials with a softmax.
    Apart,
}

struct Rewriter<'a> {
    formula: &'a Formula,
    exp_sums: ExpSums,
    /// The number of elements that each fold takes, unless ragged rows each have their own.
    count: Option<i64>,
}

/// A better formula with the same values, if there is one. It has yet to be analysed.
pub fn rewrite(formula: &Formula, count: Option<i64>, exp_sums: ExpSums) -> Option<Box<Draft>> {
    let rewriter = Rewriter { formula, exp_sums, count };
    let is_few = matches!(count, Some(0 | 1));
    if !(is_few && formula.has_order()) {
        formula.folds().find(|&(_, fold, x)| rewriter.changes(fold, x))?;
    }
    let mut draft = Draft::take();
    let mut renamed = vec![Id(0); formula.terms.len()];
    for (id, term) in formula.live() {
        let new = |id: Id| renamed[usize::from(id.0)];
        renamed[usize::from(id.0)] = match term.node {
            Node::Fold(fold, x) => rewriter.fold(&mut draft, fold, x, new),
            Node::Scan(scan, [x, b]) if is_few => {
                let taken = if scan.is_exclusive { 0 } else { scan.arity() };
                draft.fold_of_few(scan.fold, formula[x].kind, &[x, b].mapped(new)[..taken])
            }
            Node::Select([key, _, target]) if is_few => {
                // The target is still computed, since that checks the number that it comes from.
                let is_live = draft.binary(Function::Eq, new(target), new(target));
                let zero = draft.constant(term.kind, 0);
                draft.select(is_live, if count == Some(1) { new(key) } else { zero }, zero)
            }
            Node::Apply(Re, [z, ..]) => draft.parts(new(z))[0],
            Node::Apply(Im, [z, ..]) => draft.parts(new(z))[1],
            node => draft.term(node.with_operands(new), term.kind),
        };
    }
    for store in &formula.stores {
        draft.formula.stores.push(Store { value: renamed[usize::from(store.value.0)], ..*store });
    }
    Some(draft)
}

impl Rewriter<'_> {
    fn changes(&self, fold: Fold, x: Id) -> bool {
        matches!(self.count, Some(0 | 1))
            || (fold == Fold::ExpSum && self.exp_sums == ExpSums::Apart)
            || self.shifted(fold, x).is_some()
    }

    fn fold(&self, draft: &mut Draft, fold: Fold, x: Id, new: impl Fn(Id) -> Id) -> Id {
        if let Some(count @ (0 | 1)) = self.count {
            return draft.fold_of_few(fold, self.formula[x].kind, &[new(x)][..count as usize]);
        }
        if let Some(shifted) = self.shifted(fold, x) {
            let [_, is_finite, sum] = draft.exp_sum(new(shifted));
            let sum = draft.or_nan(is_finite, sum);
            if self.count.is_some() {
                return sum;
            }
            let zero = draft.float(draft.kind(sum), 0.0);
            return draft.if_empty(zero, sum);
        }
        let is_exp_sum = |(_, fold, operand)| self.shifted(fold, operand) == Some(x);
        match (fold, self.exp_sums) {
            (Fold::Max, ExpSums::Fused) if self.formula.folds().any(is_exp_sum) => {
                draft.exp_sum(new(x))[0]
            }
            (Fold::ExpSum, ExpSums::Apart) => {
                let max = draft.fold(Fold::Max, new(x));
                let power = draft.exp_below(new(x), max);
                let sum = draft.fold(Fold::Sum, power);
                draft.binary(Complex, max, sum)
            }
            _ => draft.fold(fold, new(x)),
        }
    }

    /// The `x` of a fold that is `(x - x.max()).exp().sum()`, if that should be fused.
    fn shifted(&self, fold: Fold, operand: Id) -> Option<Id> {
        let node = |id: Id| self.formula[id].node;
        let (Fold::Sum, ExpSums::Fused) = (fold, self.exp_sums) else { return None };
        let Node::Apply(Function::Elementary(Elementary::Exp), [below, ..]) = node(operand) else {
            return None;
        };
        let Node::Apply(Sub, [x, max, _]) = node(below) else { return None };
        (node(max) == Node::Fold(Fold::Max, x)).then_some(x)
    }
}
