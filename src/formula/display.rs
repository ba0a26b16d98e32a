//! A formula as text: a line for each fold, scan and selection, each term that is used twice, and each output.
//!
//! Each function here is `#[inline]`, so that only a program that calls it builds it.

use std::fmt::{self, Display, Formatter};

use super::{Formula, Function, Id, Node};
use crate::element::kind::{Class, Kind};
use crate::lean::Lean;

struct Printer<'a> {
    formula: &'a Formula,
    /// The terms that have a line of their own.
    named: Vec<Id>,
}

#[inline]
fn symbol(function: Function) -> Option<&'static str> {
    use Function::*;
    let symbols = [
        (Add, "+"),
        (Sub, "-"),
        (Mul, "*"),
        (Div, "/"),
        (Rem, "%"),
        (And, "&"),
        (Or, "|"),
        (Xor, "^"),
    ];
    let more = [(Shl, "<<"), (Shr, ">>"), (Eq, "=="), (Ne, "!="), (Lt, "<"), (Le, "<=")];
    symbols.into_iter().chain(more).find(|&(known, _)| known == function).map(|(_, symbol)| symbol)
}

#[inline]
fn constant(bits: u64, kind: Kind) -> String {
    match kind.class() {
        Class::Float if kind == Kind::F32 => format!("{:?}", f32::from_bits(bits as u32)),
        Class::Float | Class::Complex => format!("{:?}", f64::from_bits(bits)),
        Class::Signed => (bits as i64).to_string(),
        Class::Unsigned => bits.to_string(),
        Class::Bool => (bits != 0).to_string(),
    }
}

impl Printer<'_> {
    #[inline]
    fn operand(&self, id: Id, in_infix: bool) -> String {
        match (self.named.binary_search(&id), self.formula[id].node) {
            (Ok(number), _) => format!("t{number}"),
            (_, Node::Apply(function, _)) if in_infix && symbol(function).is_some() => {
                format!("({})", self.term(id))
            }
            _ => self.term(id),
        }
    }

    #[inline]
    fn operands(&self, id: Id) -> String {
        let operands = self.formula[id].node.operands().iter();
        operands.map(|&x| self.operand(x, false)).listed().join(", ")
    }

    /// `None` if it always holds.
    #[inline]
    fn condition(&self, id: Id) -> Option<String> {
        (self.formula[id].node != Node::Constant(1)).then(|| self.operand(id, false))
    }

    #[inline]
    fn term(&self, id: Id) -> String {
        let term = &self.formula[id];
        match term.node {
            Node::Load(port) => format!("operand{port}"),
            Node::Argument(_) => "{number}".into(),
            Node::Constant(bits) => constant(bits, term.kind),
            Node::Position(axis) => format!("position({axis})"),
            Node::Count => "count".into(),
            Node::Fold(fold, operand) => {
                format!("{}({})", fold.name(), self.operand(operand, false))
            }
            Node::Scan(scan, _) => {
                let which = if scan.is_exclusive { "exclusive" } else { "running" };
                format!("{which}_{}({})", scan.fold.name(), self.operands(id))
            }
            Node::Select(_) => format!("select_key({})", self.operands(id)),
            Node::Require(_, [_, x]) => format!("checked({})", self.operand(x, false)),
            Node::Inside(_, [x, extent, mask]) => {
                let inside =
                    format!("0 <= {} < {}", self.operand(x, true), self.operand(extent, true));
                self.condition(mask).map_or(inside.clone(), |mask| format!("{mask} and {inside}"))
            }
            Node::Gather(port, [offset, live]) => {
                let only =
                    self.condition(live).map(|live| format!(" if {live}")).unwrap_or_default();
                format!("operand{port}[{}{only}]", self.operand(offset, false))
            }
            Node::Scatter(scatter, [offset, live, value]) => {
                let only =
                    self.condition(live).map(|live| format!(" if {live}")).unwrap_or_default();
                let verb = format!("{:?}", scatter.combine).to_lowercase();
                format!(
                    "{verb} {} at {}{only}",
                    self.operand(value, false),
                    self.operand(offset, false)
                )
            }
            Node::Apply(Function::Convert, [x, ..]) => {
                format!("{}({})", term.kind.name(), self.operand(x, false))
            }
            Node::Apply(function, [a, b, _]) => match symbol(function) {
                Some(symbol) => {
                    format!("{} {symbol} {}", self.operand(a, true), self.operand(b, true))
                }
                None => format!("{}({})", function.name(), self.operands(id)),
            },
        }
    }
}

impl Display for Formula {
    #[inline]
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(sort) = &self.sort {
            return sort.fmt(f);
        }
        let mut uses = vec![0_usize; self.terms.len()];
        let operands = self.live().flat_map(|(_, term)| term.node.operands());
        operands
            .chain(self.stores.iter().map(|store| &store.value))
            .for_each(|id| uses[usize::from(id.0)] += 1);
        let named = self.live().filter(|(id, term)| match term.node {
            Node::Fold(..) | Node::Scan(..) | Node::Select(_) => true,
            Node::Apply(..) | Node::Inside(..) | Node::Gather(..) => uses[usize::from(id.0)] > 1,
            _ => false,
        });
        let printer = Printer { formula: self, named: named.map(|(id, _)| id).listed() };
        for (number, &id) in printer.named.iter().enumerate() {
            writeln!(f, "t{number} = {}", printer.term(id))?;
        }
        let line = |store: &super::Store| {
            writeln!(f, "operand{} = {}", store.port, printer.operand(store.value, false))
        };
        self.stores.iter().try_for_each(line)
    }
}
