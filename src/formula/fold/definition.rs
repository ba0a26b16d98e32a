//! A fold's rules as formulas, for a back end to run.

use super::{Fold, Parts, Types};
use crate::element::kind::Kind;
use crate::formula::{Draft, Formula, Id};
use crate::lean::Lean;

/// Each formula loads its inputs from ports 0, 1 and so on, and has a store for each of its outputs, in order.
#[derive(Clone, Debug)]
pub struct Definition {
    pub fold: Fold,
    pub types: Types,
    /// From nothing to a state.
    pub identity: Formula,
    /// From a value and its position to a state.
    pub lift: Formula,
    /// From two states to one.
    pub merge: Formula,
    /// From a state to the result.
    pub finish: Formula,
}

impl Definition {
    /// `types` are those of [`Fold::types`], or else have a narrower state that is enough, or wider floats.
    pub fn new(fold: Fold, types: Types) -> Self {
        let (rules, state) = (fold.rules(), &types.state[..]);
        let finish = |draft: &mut Draft, state: &[Id]| {
            let value = (rules.finish)(draft, &types, state);
            super::parts([draft.convert(value, types.result)])
        };
        Definition {
            identity: formula(&[], &|draft, _| (rules.identity)(draft, &types)),
            lift: formula(&[types.operand, types.position], &|draft, inputs| {
                (rules.lift)(draft, &types, inputs[0], inputs[1])
            }),
            merge: formula(&state.repeat(2), &|draft, inputs| {
                let (a, b) = inputs.split_at(state.len());
                (rules.merge)(draft, a, b)
            }),
            finish: formula(state, &finish),
            fold,
            types,
        }
    }
}

fn formula(inputs: &[Kind], rule: &dyn Fn(&mut Draft, &[Id]) -> Parts<Id>) -> Formula {
    let mut draft = Draft::take();
    let loads: Vec<Id> = (0..inputs.len()).map(|port| draft.load(port, inputs[port])).listed();
    for (output, value) in rule(&mut draft, &loads).into_iter().enumerate() {
        draft.store(inputs.len() + output, value);
    }
    draft.formula.analyse(0, &|leaf| (leaf != crate::formula::Node::Count).into());
    let formula = draft.formula.clone();
    draft.recycle();
    formula
}
