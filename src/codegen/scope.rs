//! Evaluating a formula's terms, for all lanes of a packet at once.

use std::rc::Rc;

use super::code::Width::{B32, Pred};
use super::code::{Code, Reg, compute};
use super::convert::{centred, convert_all, to_integers};
use super::divide::{Divisor, divide_all};
use super::gather::Lookup;
use super::number::{Number, Vector, width_of};
use super::port::Port;
use super::site::Site;
use super::{function, index, integer};
use crate::element::kind::Kind;
use crate::few::{FewMap, FewSet};
use crate::formula::{Formula, Function, Id, Node};
use crate::layout::description::MAX_RANK;
use crate::lean::Lean;
use crate::plan::channel::Channel;
use crate::plan::gpu::kernel::Kernel;
use crate::plan::gpu::numbers::FIRST_HOST_NUMBER;
use crate::plan::gpu::order::scan_form;

/// The lanes from which a shared divisor is worth its reciprocal.
pub const LANES_FOR_RECIPROCAL: usize = 4;
/// The lanes from which a shared zero point is worth adding to the bias of a conversion.
pub const LANES_FOR_CENTRING: usize = 16;

/// Whether a term is computed for each item, and not once for a whole pass.
pub fn is_per_item(kernel: &Kernel, id: Id) -> bool {
    let term = &kernel.formula[id];
    kernel.formula.is_per_element(id)
        || (kernel.is_map && (term.axes != 0 || matches!(term.node, Node::Scatter(..))))
}

/// Whether a term is the same throughout a launch.
pub fn is_uniform(formula: &Formula, id: Id) -> bool {
    formula[id].axes == 0 && formula[id].passes == 0
}

/// The integer of up to `bits` that a term is converted from, if there is one.
pub fn converted_integer(formula: &Formula, id: Id, bits: usize) -> Option<Id> {
    let Node::Apply(Function::Convert, [x, ..]) = formula[id].node else { return None };
    (formula[x].kind.is_integer() && formula[x].kind.bits() <= bits).then_some(x)
}

/// The type in which each term is held. A u64 that is sure to fit the kernel's indices is held as one of those.
pub fn held_kinds(kernel: &Kernel) -> Vec<Kind> {
    use Function::*;
    let mut kinds: Vec<Kind> = Vec::new();
    for term in &kernel.formula.terms {
        let is_short = |id: &Id| kinds[usize::from(id.0)] != Kind::U64;
        let fits = match term.node {
            Node::Position(_) | Node::Count => true,
            Node::Constant(bits) => bits < 1 << 31,
            Node::Fold(fold, _) => fold.finds_position(),
            Node::Scan(scan, [x, _]) => {
                scan_form(&kernel.formula, scan, x, kernel.wide).types.result == Kind::U32
            }
            // The place of a copy in a bundle.
            Node::Apply(Add, [_, steps, _]) => {
                let left = kernel.formula[steps].node.operands().first();
                left.is_some_and(|&left| {
                    kernel.formula[left].node == Node::Position(MAX_RANK as u8)
                })
            }
            Node::Apply(Div | Rem, [dividend, ..]) => is_short(&dividend),
            Node::Apply(Min | Max | And | Or | Xor | Shr | Select, _) => {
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
    pub kernel: &'a Kernel,
    kinds: &'a [Kind],
    pub ports: Rc<[Port<'a>]>,
    /// The register with the count of a fold, if that differs from row to row.
    pub count: Option<Reg>,
    pub values: FewMap<Id, Vector>,
    /// Loads that have arrived and have yet to be unpacked, and gathers that have yet to arrive.
    pub packets: FewMap<Id, Vec<Reg>>,
    pub lookups: FewMap<Id, Lookup>,
    pub divisors: FewMap<Id, Vec<Divisor>>,
    /// Whether each uniform zero point has been found to be small and whole.
    pub has_whole_zero_points: bool,
    /// In a quick round: whether all has gone well so far. A read outside a table clears it, in place of a report.
    pub is_usual: Option<Reg>,
}

impl<'a> Scope<'a> {
    pub fn new(
        kernel: &'a Kernel,
        kinds: &'a [Kind],
        ports: Rc<[Port<'a>]>,
        count: Option<Reg>,
    ) -> Self {
        let (values, packets, lookups, divisors, has_whole_zero_points, is_usual) =
            Default::default();
        Scope {
            kernel,
            kinds,
            ports,
            count,
            values,
            packets,
            lookups,
            divisors,
            has_whole_zero_points,
            is_usual,
        }
    }

    /// A scope of the same kernel, in which nothing is known.
    #[inline(never)]
    pub fn fresh(&self) -> Self {
        Scope::new(self.kernel, self.kinds, self.ports.clone(), self.count)
    }

    /// The same scope, with only the values that all the elements of a result share.
    pub fn per_result(&self) -> Self {
        let mut scope = Scope { values: self.values.clone(), ..self.fresh() };
        scope.values.retain(|&id| !is_per_item(self.kernel, id));
        scope
    }

    /// The type in which a term is held.
    pub fn kind(&self, id: Id) -> Kind {
        self.kinds[usize::from(id.0)]
    }

    pub fn port(&self, port: usize) -> Port<'a> {
        *self
            .ports
            .iter()
            .find(|known| known.access.port == port)
            .expect("a port in use has an access")
    }

    /// Some terms, and in order all that they need, down to those at which `descends` fails.
    #[inline(never)]
    fn reach(
        &self,
        roots: impl IntoIterator<Item = Id>,
        descends: impl Fn(Id) -> bool,
    ) -> FewSet<Id> {
        let (mut reached, mut next) = (FewSet::new(), roots.into_iter().listed());
        while let Some(id) = next.pop() {
            if reached.insert(id) && descends(id) {
                next.extend(self.kernel.formula[id].node.operands());
            }
        }
        reached
    }

    /// The same, down to loads, folds and selections.
    pub fn below(&self, roots: impl IntoIterator<Item = Id>) -> FewSet<Id> {
        self.reach(roots, |id| !self.kernel.formula[id].node.takes_a_pass())
    }

    /// The same, down to what is known.
    pub fn needed_for(&self, roots: impl IntoIterator<Item = Id>) -> FewSet<Id> {
        let mut needed = self.reach(roots, |id| !self.values.contains_key(&id));
        needed.retain(|id| !self.values.contains_key(id));
        needed
    }

    /// A term's value. Every load and fold that it needs must be known.
    pub fn get(&mut self, code: &mut Code, site: &Site<'_>, root: Id) -> Vector {
        // These may need only the first lane of their operands.
        let is_eager = |id: Id| {
            !matches!(
                self.kernel.formula[id].node,
                Node::Gather(..) | Node::Apply(Function::Philox, _)
            )
        };
        for id in self.reach([root], |id| !self.values.contains_key(&id) && is_eager(id)) {
            if !self.values.contains_key(&id) {
                let value = self.compute(code, site, id);
                self.values.insert(id, value);
            }
        }
        self.values[&root].clone()
    }

    /// The same, in the term's own type.
    #[inline(never)]
    pub fn get_exact(&mut self, code: &mut Code, site: &Site<'_>, id: Id) -> Vector {
        let value = self.get(code, site, id);
        convert_all(code, &value, self.kernel.formula[id].kind)
    }

    /// [`Scope::get_exact`] of each.
    #[inline(never)]
    pub fn get_both(&mut self, code: &mut Code, site: &Site<'_>, [a, b]: [Id; 2]) -> [Vector; 2] {
        [self.get_exact(code, site, a), self.get_exact(code, site, b)]
    }

    fn compute(&mut self, code: &mut Code, site: &Site<'_>, id: Id) -> Vector {
        let (node, kind) = (self.kernel.formula[id].node, self.kind(id));
        let width = width_of(kind);
        let one = |reg| Vector::from_iter([Number::real(kind, reg)]);
        match node {
            Node::Load(port) if self.packets.contains_key(&id) => {
                self.port(port.into()).unpack(code, site, &self.packets[&id])
            }
            Node::Load(_)
            | Node::Fold(..)
            | Node::Scan(..)
            | Node::Select(_)
            | Node::Scatter(..) => {
                unreachable!("{node:?} is needed where it is not known")
            }
            Node::Require(demand, operands) => self.require(code, site, demand, operands),
            Node::Inside(_, operands) => self.inside(code, site, operands),
            Node::Gather(port, operands) => {
                let started = self.lookups.remove(&id);
                let lookup =
                    started.unwrap_or_else(|| self.start_gather(code, site, port.into(), operands));
                self.finish_gather(code, site, port.into(), lookup)
            }
            Node::Apply(Function::Philox, [seed, counter, _]) => {
                self.random(code, site, [seed, counter])
            }
            Node::Constant(bits) => one(code.constant(width, bits)),
            Node::Count => one(self
                .count
                .unwrap_or_else(|| index::load(code, width, self.kernel.numbers.count))),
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
            Node::Apply(function, _) => self.apply(code, function, node.operands(), kind),
        }
    }

    fn apply(&mut self, code: &mut Code, function: Function, ids: &[Id], kind: Kind) -> Vector {
        let formula = &self.kernel.formula;
        let mut operands: Vec<Vector> = ids.iter().map(|id| self.values[id].clone()).listed();
        let lanes = operands.iter().map(|operand| operand.numbers.len()).max().unwrap_or(1);
        match (function, formula[ids[0]].node) {
            // One instruction rounds and converts.
            (Function::Convert, Node::Apply(Function::Round, [x, ..]))
                if kind.is_integer() && self.values.contains_key(&x) =>
            {
                return to_integers(code, &self.values[&x], kind, "rni");
            }
            (Function::Convert, _) => return convert_all(code, &operands[0], kind),
            (Function::Sub, _) if kind == Kind::F32 && lanes >= LANES_FOR_CENTRING => {
                let codes = self.centred_codes([ids[0], ids[1]]);
                if let (Some(codes), [zero]) =
                    (codes.and_then(|id| self.values.get(&id)), &operands[1].numbers[..])
                    && let Some(results) = centred(code, codes, zero.re)
                {
                    return results;
                }
            }
            (Function::Div | Function::Rem, _) if kind.is_integer() => {
                if let Some(results) =
                    self.divide_by_constant(code, function, &operands[0], ids, kind)
                {
                    return results;
                }
            }
            (Function::Div, _) if kind == Kind::F32 && lanes >= LANES_FOR_RECIPROCAL => {
                if let Some(divisors) = self.divisors(code, ids[1], lanes) {
                    let pair = |lane| {
                        (operands[0].lane(lane, lanes).re, divisors[lane * divisors.len() / lanes])
                    };
                    let pairs: Vec<(Reg, Divisor)> = (0..lanes).map(pair).listed();
                    return divide_all(code, &pairs)
                        .into_iter()
                        .map(|quotient| Number::real(kind, quotient))
                        .collect();
                }
            }
            _ => {}
        }
        let is_long = |kind| kind == Kind::U64;
        let divides = matches!(function, Function::Div | Function::Rem) && !is_long(kind);
        let compares =
            matches!(function, Function::Eq | Function::Ne | Function::Lt | Function::Le);
        if (compares || divides)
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
        for (operand, &id) in operands.iter_mut().paired(ids).filter(|_| widens) {
            *operand = convert_all(code, operand, formula[id].kind);
        }
        let lane = |lane| {
            let numbers: Vec<Number> =
                operands.iter().map(|operand| operand.lane(lane, lanes)).listed();
            function::apply(code, function, &numbers, kind)
        };
        (0..lanes).map(lane).collect()
    }

    /// The narrow integers in the first operand of a subtraction, if the second is known to be small and whole.
    fn centred_codes(&self, [x, zero]: [Id; 2]) -> Option<Id> {
        let formula = &self.kernel.formula;
        let is_whole = converted_integer(formula, zero, 16).is_some()
            || self.has_whole_zero_points && is_uniform(formula, zero);
        converted_integer(formula, x, 8).filter(|_| is_whole)
    }

    /// Whether a float is known to be a whole number.
    pub fn is_whole(&self, id: Id) -> bool {
        match self.kernel.formula[id].node {
            Node::Apply(Function::Sub, [x, zero, _]) => self.centred_codes([x, zero]).is_some(),
            _ => converted_integer(&self.kernel.formula, id, 64).is_some(),
        }
    }

    fn divide_by_constant(
        &self,
        code: &mut Code,
        function: Function,
        dividends: &Vector,
        ids: &[Id],
        kind: Kind,
    ) -> Option<Vector> {
        let Node::Constant(divisor @ 2..0x8000_0000) = self.kernel.formula[ids[1]].node else {
            return None;
        };
        let is_short = kind != self.kernel.formula[ids[0]].kind;
        let divide = |&x| {
            integer::divide(code, x, divisor as i64, is_short)
                [usize::from(function == Function::Rem)]
        };
        Some(
            dividends.numbers.iter().map(divide).map(|result| Number::real(kind, result)).collect(),
        )
    }

    /// A divisor with its reciprocals, if those are known or several lanes share each.
    fn divisors(&mut self, code: &mut Code, id: Id, lanes: usize) -> Option<Vec<Divisor>> {
        let numbers = &self.values[&id].numbers;
        if !self.divisors.contains_key(&id) && numbers.len() * LANES_FOR_RECIPROCAL <= lanes {
            self.divisors
                .insert(id, numbers.iter().map(|number| Divisor::new(code, number.re)).listed());
        }
        self.divisors.get(&id).cloned()
    }
}
