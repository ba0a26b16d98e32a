//! A fold's definition, as instructions.

use super::code::Width::{B32, Pred};
use super::code::{Code, Reg, Width, compute};
use super::number::{Number, width_of};
use super::{function, statistics};
use crate::element::kind::Kind;
use crate::formula::fold::Definition;
use crate::formula::{Fold, Formula, Node};
use crate::lean::Lean;
use crate::plan::gpu::accumulator::Form;

/// The registers of an accumulator, one for each part of its fold's state.
pub type State = Vec<Reg>;

pub struct Algebra {
    definition: Definition,
    /// Whether its state is a key, of which the fold is the extreme.
    pub is_keyed: bool,
}

/// The outputs of one of a definition's formulas.
fn evaluate(code: &mut Code, formula: &Formula, inputs: &[Number]) -> Vec<Number> {
    let mut values: Vec<Option<Number>> = vec![None; formula.terms.len()];
    let known = |values: &[Option<Number>], id: crate::formula::Id| {
        values[usize::from(id.0)].expect("a term's operands come before it")
    };
    for (id, term) in formula.live() {
        values[usize::from(id.0)] = Some(match term.node {
            Node::Load(input) => inputs[usize::from(input)],
            Node::Constant(bits) => {
                Number::real(term.kind, code.constant(width_of(term.kind), bits))
            }
            Node::Apply(applied, _) => {
                let operands = term.node.operands().iter().map(|&id| known(&values, id)).listed();
                function::apply(code, applied, &operands, term.kind)
            }
            node => unreachable!("a fold's definition has no {node:?}"),
        });
    }
    formula.stores.iter().map(|store| known(&values, store.value)).listed()
}

fn state(numbers: Vec<Number>) -> State {
    numbers.into_iter().map(|number| number.re).listed()
}

impl Algebra {
    pub fn new(Form { fold, types }: Form, is_keyed: bool) -> Self {
        Algebra { definition: Definition::new(fold, types), is_keyed }
    }

    pub fn fold(&self) -> Fold {
        self.definition.fold
    }

    /// The types of a state's parts.
    pub fn kinds(&self) -> &[Kind] {
        &self.definition.types.state
    }

    pub fn widths(&self) -> impl Iterator<Item = Width> {
        self.kinds().iter().map(|&kind| width_of(kind))
    }

    pub fn seeks_greatest(&self) -> bool {
        matches!(self.fold(), Fold::Max | Fold::ArgMax)
    }

    fn numbers(&self, states: &[Reg]) -> Vec<Number> {
        states
            .iter()
            .paired(self.kinds().iter().cycle())
            .map(|(&reg, &kind)| Number::real(kind, reg))
            .listed()
    }

    /// Each part has a register of its own, even if they are equal.
    pub fn identity(&self, code: &mut Code) -> State {
        let parts = evaluate(code, &self.definition.identity, &[]);
        parts.into_iter().map(|part| code.copy(part.re.width, part.re)).listed()
    }

    /// The state of one number, which needs a position only if the fold finds one.
    pub fn lift(&self, code: &mut Code, x: Number, position: Option<Reg>) -> State {
        let types = &self.definition.types;
        let x = super::convert::convert(code, x, types.operand);
        let position = position.map(|position| Number::real(types.position, position));
        state(evaluate(code, &self.definition.lift, &[x].into_iter().chain(position).listed()))
    }

    /// The state of one element of a scan, from its operands.
    pub fn lift_all(&self, code: &mut Code, operands: impl Iterator<Item = Number>) -> State {
        let kind = self.definition.types.operand;
        let operands = operands.map(|x| super::convert::convert(code, x, kind)).listed();
        state(evaluate(code, &self.definition.lift, &operands))
    }

    pub fn merge(&self, code: &mut Code, a: &[Reg], b: &[Reg]) -> State {
        state(evaluate(code, &self.definition.merge, &self.numbers(&[a, b].concat())))
    }

    /// The same, if [`Algebra::is_tame`] holds of both states and of the result.
    pub fn merge_quickly(&self, code: &mut Code, a: &[Reg], b: &[Reg]) -> State {
        match self.fold() {
            Fold::Deviation => statistics::merge_moments(code, self.kinds()[0], a, b),
            _ => self.merge(code, a, b),
        }
    }

    /// `None` if every state is.
    pub fn is_tame(&self, code: &mut Code, state: &[Reg]) -> Option<Reg> {
        (self.fold() == Fold::Deviation).then(|| statistics::are_tame(code, self.kinds()[0], state))
    }

    pub fn finish(&self, code: &mut Code, total: &[Reg]) -> Number {
        if self.is_keyed {
            let (identity, position) =
                (self.identity(code)[0], self.position_in_key(code, total[0]));
            let (is_empty, first) = (
                compute!(code, Pred, "setp.eq.u32"; "{}, {identity}", total[0]),
                code.constant(B32, 0),
            );
            return Number::real(Kind::U32, code.select(is_empty, first, position));
        }
        evaluate(code, &self.definition.finish, &self.numbers(total))[0]
    }

    /// The key of a byte of `word` at a position.
    pub fn key(&self, code: &mut Code, (word, byte): (Reg, usize), position: Reg) -> Reg {
        let rank = self.rank(code, position);
        compute!(code, B32, "prmt.b32"; "{rank}, {word}, {:#x}", (4 + byte) << 12 | 0x210)
    }

    pub fn position_in_key(&self, code: &mut Code, key: Reg) -> Reg {
        let position = self.rank(code, key);
        compute!(code, B32, "and.b32"; "{position}, 0xffffff")
    }

    /// From a position to its rank in a key, and back.
    fn rank(&self, code: &mut Code, x: Reg) -> Reg {
        if self.seeks_greatest() { compute!(code, B32, "not.b32"; "{x}") } else { x }
    }

    /// The same state, with its position moved on.
    pub fn moved(&self, code: &mut Code, state: &[Reg], distance: Reg) -> State {
        let (mut moved, bits) = (state.to_vec(), distance.width.bits());
        let last = moved.last_mut().expect("a state has a part");
        if self.is_keyed {
            let (identity, opcode) =
                (self.identity(code)[0], if self.seeks_greatest() { "sub" } else { "add" });
            let key = compute!(code, B32, "{opcode}.u32"; "{last}, {distance}");
            let is_empty = compute!(code, Pred, "setp.eq.u32"; "{last}, {identity}");
            *last = code.select(is_empty, identity, key);
        } else if self.fold().finds_position() {
            *last = compute!(code, distance.width, "add.s{bits}"; "{last}, {distance}");
        }
        moved
    }
}
