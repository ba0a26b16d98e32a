//! Evaluating a formula's terms, for all lanes of a packet at once.

use std::collections::{BTreeMap, BTreeSet};

use super::code::Width::{B32, Pred};
use super::code::{Code, Reg, compute};
use super::convert::{convert_all, to_integer};
use super::divide::{Divisor, divide_all};
use super::number::{Number, Vector, width_of};
use super::site::Site;
use super::{function, index};
use crate::element::kind::Kind;
use crate::formula::{Function, Id, Node};
use crate::plan::channel::Channel;
use crate::plan::gpu::kernel::Kernel;
use crate::plan::gpu::numbers::FIRST_HOST_NUMBER;

/// The lanes from which a shared divisor is worth its reciprocal.
pub const LANES_FOR_RECIPROCAL: usize = 4;

/// Whether a term is computed for each item, and not once for a whole pass.
pub fn is_per_item(kernel: &Kernel, id: Id) -> bool {
    kernel.formula.is_per_element(id) || (kernel.is_map && kernel.formula[id].axes != 0)
}

/// The type in which each term is held. A u64 that is sure to fit the kernel's indices is held as one of those.
pub fn held_kinds(kernel: &Kernel) -> Vec<Kind> {
    use Function::*;
    let mut kinds: Vec<Kind> = Vec::new();
    for term in &kernel.formula.terms {
        let is_short = |id: &Id| kinds[usize::from(id.0)] != Kind::U64;
        let fits = match term.node {
            Node::Position(_) | Node::Count => true,
            Node::Fold(fold, _) => fold.finds_position(),
            Node::Apply(Min | Max | Div | Rem | And | Or | Xor | Shr | Select, _) => {
                term.node.operands().iter().all(is_short)
            }
            _ => false,
        };
        kinds.push(if fits && term.kind == Kind::U64 && !kernel.wide {
            Kind::U32
        } else {
            term.kind
        });
    }
    kinds
}

/// The values that are known at some point of a kernel.
#[derive(Clone)]
pub struct Scope<'a> {
    kernel: &'a Kernel,
    kinds: &'a [Kind],
    pub values: BTreeMap<Id, Vector>,
    pub divisors: BTreeMap<Id, Vec<Divisor>>,
}

impl<'a> Scope<'a> {
    pub fn new(kernel: &'a Kernel, kinds: &'a [Kind]) -> Self {
        Scope { kernel, kinds, values: BTreeMap::new(), divisors: BTreeMap::new() }
    }

    /// The terms that `roots` need and that are not known yet, in order.
    pub fn missing(&self, roots: impl IntoIterator<Item = Id>) -> BTreeSet<Id> {
        let (mut missing, mut next) = (BTreeSet::new(), Vec::from_iter(roots));
        while let Some(id) = next.pop() {
            if !self.values.contains_key(&id) && missing.insert(id) {
                next.extend(self.kernel.formula[id].node.operands());
            }
        }
        missing
    }

    /// A term's value. Every load and fold that it needs must be known.
    pub fn get(&mut self, code: &mut Code, site: &Site<'_>, root: Id) -> Vector {
        for id in self.missing([root]) {
            let value = self.compute(code, site, id);
            self.values.insert(id, value);
        }
        self.values[&root].clone()
    }

    /// The same, in the term's own type.
    pub fn get_exact(&mut self, code: &mut Code, site: &Site<'_>, id: Id) -> Vector {
        let value = self.get(code, site, id);
        convert_all(code, &value, self.kernel.formula[id].kind)
    }

    fn compute(&mut self, code: &mut Code, site: &Site<'_>, id: Id) -> Vector {
        let (node, kind) = (self.kernel.formula[id].node, self.kinds[usize::from(id.0)]);
        let width = width_of(kind);
        let one = |reg| Vector::from_iter([Number::real(kind, reg)]);
        match node {
            Node::Inside(..) | Node::Gather(..) | Node::Scatter(..) => todo!(),
            Node::Load(_) | Node::Fold(..) => {
                unreachable!("{node:?} is needed where it is not known")
            }
            Node::Constant(bits) => one(code.constant(width, bits)),
            Node::Count => one(index::load(code, width, self.kernel.numbers.count)),
            Node::Argument(word) => {
                let (at, stored) = (
                    8 * FIRST_HOST_NUMBER + 4 * usize::from(word),
                    if width == Pred { B32 } else { width },
                );
                let bits = compute!(code, stored, "ld.param.{stored}"; "[arguments+{at}]");
                one(if width == Pred {
                    compute!(code, Pred, "setp.ne.u32"; "{bits}, 0")
                } else {
                    bits
                })
            }
            Node::Position(axis) => {
                let channel = Channel::axis(axis.into());
                let lanes = if site.moves(channel) { site.lanes } else { 1 };
                (0..lanes).map(|lane| Number::real(kind, site.get(code, channel, lane))).collect()
            }
            Node::Apply(function, _) => self.apply(code, site, function, node.operands(), kind),
        }
    }

    fn apply(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        function: Function,
        ids: &[Id],
        kind: Kind,
    ) -> Vector {
        let formula = &self.kernel.formula;
        let mut operands: Vec<Vector> = ids.iter().map(|id| self.values[id].clone()).collect();
        let lanes = operands.iter().map(|operand| operand.numbers.len()).max().unwrap_or(1);
        match (function, formula[ids[0]].node) {
            // One instruction rounds and converts.
            (Function::Convert, Node::Apply(Function::Round, [x, ..]))
                if kind.is_integer() && self.values.contains_key(&x) =>
            {
                let numbers = self.values[&x].numbers.iter();
                return numbers
                    .map(|x| Number::real(kind, to_integer(code, x.re, x.kind, kind, "rni")))
                    .collect();
            }
            (Function::Convert, _) => return convert_all(code, &operands[0], kind),
            (Function::Div, _) if kind == Kind::F32 && lanes >= LANES_FOR_RECIPROCAL => {
                if let Some(divisors) = self.divisors(code, ids[1], lanes) {
                    let pair = |lane| {
                        (operands[0].lane(lane, lanes).re, divisors[lane * divisors.len() / lanes])
                    };
                    let pairs: Vec<(Reg, Divisor)> = (0..lanes).map(pair).collect();
                    return divide_all(code, &pairs)
                        .into_iter()
                        .map(|quotient| Number::real(kind, quotient))
                        .collect();
                }
            }
            _ => {}
        }
        let is_long = |kind| kind == Kind::U64;
        let compares =
            matches!(function, Function::Eq | Function::Ne | Function::Lt | Function::Le);
        if compares
            && is_long(formula[ids[0]].kind)
            && operands.iter().any(|x| !is_long(x.numbers[0].kind))
        {
            // One that is held short is below the greatest u32, to which the other can then be cut.
            for x in operands.iter_mut().filter(|x| is_long(x.numbers[0].kind)) {
                let cut = |x: &Number| {
                    Number::real(Kind::U32, compute!(code, B32, "cvt.sat.u32.u64"; "{}", x.re))
                };
                *x = x.numbers.iter().map(cut).collect();
            }
        }
        let widens = is_long(kind)
            || function == Function::Reinterpret
            || operands.iter().any(|x| is_long(x.numbers[0].kind));
        for (operand, &id) in operands.iter_mut().zip(ids).filter(|_| widens) {
            *operand = convert_all(code, operand, formula[id].kind);
        }
        if matches!(function, Function::Eq | Function::Ne) && !widens {
            for side in 0..2 {
                if let Node::Position(axis) = formula[ids[side]].node {
                    count_from_first_lane(
                        code,
                        site,
                        Channel::axis(axis.into()),
                        &mut operands,
                        side,
                    );
                }
            }
        }
        let lane = |lane| {
            let numbers: Vec<Number> =
                operands.iter().map(|operand| operand.lane(lane, lanes)).collect();
            function::apply(code, function, &numbers, kind)
        };
        (0..lanes).map(lane).collect()
    }

    /// A divisor with its reciprocals, if those are known or several lanes share each.
    fn divisors(&mut self, code: &mut Code, id: Id, lanes: usize) -> Option<Vec<Divisor>> {
        let numbers = &self.values[&id].numbers;
        if !self.divisors.contains_key(&id) && numbers.len() * LANES_FOR_RECIPROCAL <= lanes {
            self.divisors
                .insert(id, numbers.iter().map(|number| Divisor::new(code, number.re)).collect());
        }
        self.divisors.get(&id).cloned()
    }
}

/// Takes the first lane's position from both sides of an equality, so that each lane's is a constant.
fn count_from_first_lane(
    code: &mut Code,
    site: &Site<'_>,
    channel: Channel,
    sides: &mut [Vector],
    own: usize,
) {
    let ([first, _, ..], [other]) = (&sides[own].numbers[..], &sides[1 - own].numbers[..]) else {
        return;
    };
    if !site.walked.is_empty() {
        return;
    }
    let (first, zero) = (*first, code.constant(B32, 0));
    let distance = compute!(code, B32, "sub.u32"; "{}, {}", other.re, first.re);
    sides[1 - own] = Vector::from_iter([Number::real(first.kind, distance)]);
    let from_first = |lane| Number::real(first.kind, site.at_lane(code, channel, zero, lane));
    sides[own] = (0..site.lanes).map(from_first).collect();
}
