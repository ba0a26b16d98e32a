//! Finds the sums of products that one kernel can take straight from their factors, as a matrix and a vector have.

use super::tuning::DOT_LANES;
use crate::element::kind::Kind;
use crate::formula::{Formula, Function, Id, Node};
use crate::plan::channel::Channel;
use crate::plan::nest::{self, Nest};

/// The term `(weights - zero) * vector * scale`, in f32. Runs of elements share the zero and the scale.
/// If the fastest loop is kept, there are neither, and every result has the same vector.
#[derive(Clone, Copy)]
pub struct Dot {
    /// Before their conversion to f32.
    pub weights: Id,
    /// Only integer weights have one.
    pub zero: Option<Id>,
    pub vector: Id,
    pub scale: Option<Id>,
    /// Whether each element takes no arithmetic but the kernel's.
    pub is_direct: bool,
}

struct Search<'a> {
    formula: &'a Formula,
    /// The loops that change each term, a bit each.
    changes: Vec<u64>,
}

impl Dot {
    /// The form of a sum's operand, if it has one and the fastest loop is long enough.
    pub fn find(formula: &Formula, nest: &Nest<'_>, operand: Id) -> Option<Dot> {
        let (a, b) = factors(formula, operand).filter(|_| formula[operand].kind == Kind::F32)?;
        let fastest = nest.loops.first()?;
        if fastest.extent.get < DOT_LANES as i64 || formula.finds_position() {
            return None;
        }
        let loops = |holds: &dyn Fn(&nest::Loop) -> bool| {
            nest.loops.iter().rev().fold(0, |set, each| set << 1 | u64::from(holds(each)))
        };
        let kept = loops(&|each| !each.reduced);
        let mut changes = Vec::with_capacity(usize::from(operand.0));
        for term in &formula.terms[..usize::from(operand.0)] {
            changes.push(match term.node {
                Node::Load(port) => loops(&|each| each.moves(port.into()) != (0, 0)),
                Node::Position(axis) => loops(&|each| each.stride(Channel::axis(axis.into())) != 0),
                Node::Fold(..) => kept,
                Node::Apply(..) | Node::Argument(_) | Node::Constant(_) | Node::Count => {
                    term.node.operands().iter().fold(0, |set, x| set | changes[usize::from(x.0)])
                }
            });
        }
        let search = Search { formula, changes };

        let is_load = |x: Id| matches!(formula[x].node, Node::Load(_));
        if !fastest.reduced {
            let (weights, vector) = if search.is_shared(b) { (a, b) } else { (b, a) };
            let weights = search.narrowest(weights);
            let dot = Dot { weights, zero: None, vector, scale: None, is_direct: is_load(weights) };
            return (search.changes(vector) & kept == 0).then_some(dot);
        }
        let ((a, b), scale) = search.split([a, b])?;
        let size = |x| (search.changes(x).count_ones(), search.decoded(x).0 != x);
        let (weights, vector) = if size(a) >= size(b) { (a, b) } else { (b, a) };
        let (weights, zero) = search.decoded(weights);
        let is_direct = is_load(weights) && (is_load(vector) || search.changes(vector) & kept == 0);
        Some(Dot { weights, zero, vector, scale, is_direct })
    }
}

fn factors(formula: &Formula, x: Id) -> Option<(Id, Id)> {
    let Node::Apply(Function::Mul, [a, b, _]) = formula[x].node else { return None };
    Some((a, b))
}

impl Search<'_> {
    fn changes(&self, x: Id) -> u64 {
        self.changes[usize::from(x.0)]
    }

    fn is_shared(&self, x: Id) -> bool {
        self.changes(x) & 1 == 0
    }

    /// The two factors that change along a row, and the scale.
    fn split(&self, [a, b]: [Id; 2]) -> Option<((Id, Id), Option<Id>)> {
        for (product, other) in [(a, b), (b, a)] {
            let inner = factors(self.formula, product);
            if self.is_shared(other) {
                let changing = inner.filter(|&(a, b)| !self.is_shared(a) && !self.is_shared(b));
                return changing.map(|pair| (pair, Some(other)));
            }
            // The scale of a wider type may be all that keeps the products finite.
            let is_code = |x| self.formula[self.decoded(x).0].kind.size() == 1;
            for (codes, scale) in inner.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
                if is_code(codes) && !self.is_shared(codes) && self.is_shared(scale) {
                    return Some(((codes, other), Some(scale)));
                }
            }
        }
        Some(((a, b), None))
    }

    /// The narrowest term of which `x` is an exact copy, less the zero if there is one.
    fn decoded(&self, x: Id) -> (Id, Option<Id>) {
        if let Node::Apply(Function::Sub, [codes, zero, _]) = self.formula[x].node
            && self.is_shared(zero)
            && self.formula[self.narrowest(codes)].kind.is_integer()
        {
            return (self.narrowest(codes), Some(zero));
        }
        (self.narrowest(x), None)
    }

    fn narrowest(&self, mut x: Id) -> Id {
        while let Node::Apply(Function::Convert, [narrow, ..]) = self.formula[x].node {
            let (from, to) = (self.formula[narrow].kind, self.formula[x].kind);
            let is_code = from.is_integer() && from.size() == 1;
            if from.widened() != to && !(is_code && to == Kind::F32) {
                break;
            }
            x = narrow;
        }
        x
    }
}
