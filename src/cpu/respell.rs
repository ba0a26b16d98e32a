//! Spells a sum of exponentials as a maximum and then a sum. The second pass finds its row in cache,
//! and a softmax, which spells its exponentials in the same way, shares them.

use std::f64::consts::LOG2_E;

use crate::formula::{Draft, Elementary, Fold, Function, Id, Node};
use crate::plan::Job;

/// The job's formula without [`Fold::ExpSum`], if it has one.
pub fn without_exp_sums(job: &Job<'_>) -> Option<Box<Draft>> {
    job.formula.folds().find(|&(_, fold, _)| fold == Fold::ExpSum)?;
    let mut draft = Draft::take();
    let mut renamed = vec![Id(0); job.formula.terms.len()];
    for (id, term) in job.formula.live() {
        let new = |id: Id| renamed[usize::from(id.0)];
        renamed[usize::from(id.0)] = match term.node {
            Node::Fold(Fold::ExpSum, x) => {
                let max = draft.fold(Fold::Max, new(x));
                let below = draft.binary(Function::Sub, new(x), max);
                let log2_e = draft.float(draft.kind(below), LOG2_E);
                let exponent = draft.binary(Function::Mul, below, log2_e);
                let power = draft.unary(Function::Elementary(Elementary::Exp2), exponent);
                let sum = draft.fold(Fold::Sum, power);
                draft.binary(Function::Complex, max, sum)
            }
            Node::Fold(fold, x) => draft.fold(fold, new(x)),
            Node::Apply(Function::Re, [z, ..]) => draft.parts(new(z))[0],
            Node::Apply(Function::Im, [z, ..]) => draft.parts(new(z))[1],
            Node::Apply(function, mut operands) => {
                operands[..function.arity()].iter_mut().for_each(|id| *id = new(*id));
                draft.term(Node::Apply(function, operands), term.kind)
            }
            Node::Load(_)
            | Node::Argument(_)
            | Node::Constant(_)
            | Node::Position(_)
            | Node::Count => draft.term(term.node, term.kind),
        };
    }
    for store in &job.formula.stores {
        draft.store(store.port.into(), renamed[usize::from(store.value.0)]);
    }
    let ports = job.ports.iter().rev().fold(0, |set, port| set << 1 | u64::from(port.per_element));
    let axes = job.shape.iter().rev().fold(0, |set, extent| set << 1 | u32::from(extent.get != 1));
    draft.formula.analyse(ports, axes & job.reduced);
    Some(draft)
}
