//! What a call computes, as a typed graph. Closures record one, and chains of operators are lowered to one.

mod address;
#[cfg(test)]
mod address_tests;
mod arithmetic;
mod derived;
mod display;
mod draft;
pub(crate) mod fold;
mod function;
mod index;
mod product;
mod random;
mod reductions;
mod rewrite;
mod scan;
mod selection;
mod slope;
mod sort;
mod table;

use std::ops::Index;

pub use self::address::Outside;
pub use self::draft::Draft;
pub use self::fold::Fold;
pub use self::function::{Elementary, Function};
pub use self::index::bound_in_32_bits;
pub use self::product::Product;
pub use self::rewrite::{ExpSums, rewrite};
pub use self::scan::Scan;
pub use self::selection::Demand;
pub use self::sort::{Coding, Order, Sort, Source};
pub use self::table::{Combine, Scatter, TableAxis};
use crate::element::kind::Kind;

/// The most operands of a call.
pub const MAX_OPERANDS: usize = 12;
/// The most values that a call returns to the host. Each has a port, after those of the operands.
pub const MAX_RETURNED: usize = 8;
/// The most 32-bit words of host numbers: half of what a kernel's arguments can hold.
pub const MAX_ARGUMENT_WORDS: usize = 512;

/// The place of a term in its formula. A term's operands come before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub u16);

/// How a term gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The element of a port, in the type that memory holds. Of an output, it is what was there before the call.
    Load(u8),
    /// A host number that starts at this word of the call's arguments. Its bits are as a constant's.
    Argument(u16),
    /// The bits of an f32, an f64, a bool or an integer of 8 to 64 bits, which is extended as its sign asks.
    Constant(u64),
    /// The index along an axis of the whole shape, as a u64.
    Position(u8),
    /// The number of elements that each fold takes, as a u64. Ragged rows each have their own.
    Count,
    /// Operands beyond the function's arity are `Id(0)`.
    Apply(Function, [Id; 3]),
    Fold(Fold, Id),
    /// For each element, the fold of those up to it, in the row-major order of the reduced axes. It is computed within
    /// a pass. Only a recurrence has a second operand; elsewhere that is `Id(0)`.
    Scan(Scan, [Id; 2]),
    /// Of an unsigned key, a u64 weight, and a u64 target that is per result and from 1 to the weights' total: the
    /// greatest key such that the elements whose keys are at least it weigh the target or more. Like a fold, it takes a
    /// pass. Of any other target, it is any value.
    Select([Id; 3]),
    /// Of a bool and a number: that number. If the bool is false, the number is bad data.
    Require(Demand, [Id; 2]),
    /// Of a coordinate, an extent and a bool: whether the bool holds and the coordinate is from 0 to below the extent.
    /// The first two are both i32, u32 or i64. If the bool holds and the rest does not, and an axis is named, that is
    /// bad data.
    Inside(Option<TableAxis>, [Id; 3]),
    /// Of an offset and a bool: the element of a table, in the type that memory holds, or zero bits where the bool is
    /// false. The offset is an i32 or an i64. It counts from the layout's own, and has its tile's part in it.
    Gather(u8, [Id; 2]),
    /// Of an offset, a bool and a value of the term's type: a write, where the bool holds. It has no value of its own,
    /// and happens once for each store that names it.
    Scatter(Scatter, [Id; 3]),
}

/// Some axes of a call, a bit each.
pub type Axes = u32;

/// A node and its type. [`Formula::analyse`] derives the other fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub node: Node,
    pub kind: Kind,
    /// The axes along which it varies.
    pub axes: Axes,
    /// The passes over the elements that must end before it is known.
    pub passes: u8,
    /// Whether an output depends on it.
    pub live: bool,
    /// The passes that need it, a bit each.
    pub needed_in: u16,
}

/// The value that a port is given, which has the port's type. For a table it is a [`Node::Scatter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Store {
    pub port: u8,
    pub value: Id,
}

/// All of a call's arithmetic but the values of its host numbers, so that equal formulas can share a kernel.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Formula {
    pub terms: Vec<Term>,
    /// At most one for each port that is not a table.
    pub stores: Vec<Store>,
    /// The ports that live terms load or gather from, a bit each.
    pub read: u64,
    /// The ports that have a store.
    pub written: u64,
    /// Those of both that are tables.
    pub tables: u64,
    /// Whether a live term can find bad data.
    pub checks: bool,
    /// The axes whose position is live.
    pub positions: Axes,
    /// The axes that the folds run along.
    pub reduced: Axes,
    /// If its job is a sort, and then it has no terms.
    pub sort: Option<Sort>,
    /// The passes that the live folds and selections take: 0 if there is none, and more than 1 if one needs another.
    pub passes: u8,
    /// The pass that stores the per-element outputs. It comes after those, unless the formula has a scan and no
    /// selection, and none of these outputs needs the last.
    pub store_pass: u8,
    /// Whether a scan is live, and whether a selection is.
    pub has_scans: bool,
    pub has_selections: bool,
}

/// The terms that are live. Adapters would do, but each of their many uses would be slow to build.
#[derive(Clone)]
struct Live<'a> {
    terms: &'a [Term],
    first: usize,
}

impl<'a> Iterator for Live<'a> {
    type Item = (Id, &'a Term);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (id, term) = (Id(self.first as u16), self.terms.get(self.first)?);
            self.first += 1;
            if term.live {
                return Some((id, term));
            }
        }
    }
}

impl DoubleEndedIterator for Live<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        while self.first < self.terms.len() {
            let term;
            (term, self.terms) = self.terms.split_last()?;
            if term.live {
                return Some((Id(self.terms.len() as u16), term));
            }
        }
        None
    }
}

impl Node {
    #[inline(never)]
    pub fn operands(&self) -> &[Id] {
        match self {
            Node::Apply(function, operands) => &operands[..function.arity()],
            Node::Fold(_, operand) => std::slice::from_ref(operand),
            Node::Scan(scan, operands) => &operands[..scan.arity()],
            Node::Inside(_, operands) | Node::Scatter(_, operands) | Node::Select(operands) => {
                operands
            }
            Node::Gather(_, operands) | Node::Require(_, operands) => operands,
            Node::Load(_)
            | Node::Argument(_)
            | Node::Constant(_)
            | Node::Position(_)
            | Node::Count => &[],
        }
    }

    /// Whether its value is known only once a pass over the elements has ended.
    #[inline]
    pub fn takes_a_pass(&self) -> bool {
        matches!(self, Node::Fold(..) | Node::Select(_))
    }

    /// The same node, of other operands.
    pub fn with_operands(mut self, mut new: impl FnMut(Id) -> Id) -> Node {
        let operands = match &mut self {
            Node::Apply(function, operands) => &mut operands[..function.arity()],
            Node::Fold(_, operand) => std::slice::from_mut(operand),
            Node::Scan(scan, operands) => &mut operands[..scan.arity()],
            Node::Inside(_, operands) | Node::Scatter(_, operands) | Node::Select(operands) => {
                operands
            }
            Node::Gather(_, operands) | Node::Require(_, operands) => &mut operands[..],
            Node::Load(_)
            | Node::Argument(_)
            | Node::Constant(_)
            | Node::Position(_)
            | Node::Count => &mut [],
        };
        operands.iter_mut().for_each(|id| *id = new(*id));
        self
    }
}

impl Formula {
    /// Empties it, and keeps its memory.
    pub fn clear(&mut self) {
        self.terms.clear();
        self.stores.clear();
        self.sort = None;
    }

    /// The caller keeps the number of terms below 2^16.
    #[inline]
    pub fn push(&mut self, node: Node, kind: Kind) -> Id {
        self.terms.push(Term { node, kind, axes: 0, passes: 0, live: false, needed_in: 0 });
        Id(self.terms.len() as u16 - 1)
    }

    /// Derives all that follows from the nodes and the stores.
    ///
    /// `axes_of` gives the axes along which a position varies, the count, or a scan of a constant; or a port, when it is
    /// asked about that port's load.
    pub fn analyse(&mut self, reduced: Axes, axes_of: &dyn Fn(Node) -> Axes) {
        self.reduced = reduced;
        for index in 0..self.terms.len() {
            let operands = self.terms[index].node.operands().iter().map(|&operand| &self[operand]);
            let (axes, passes) = operands
                .fold((0, 0), |(axes, passes), term| (term.axes | axes, term.passes.max(passes)));
            let term = &mut self.terms[index];
            (term.live, term.needed_in) = (false, 0);
            (term.axes, term.passes) = match term.node {
                Node::Load(_) | Node::Position(_) | Node::Count => (axes_of(term.node), 0),
                Node::Fold(..) | Node::Select(_) => {
                    ((axes | axes_of(Node::Count)) & !reduced, passes + 1)
                }
                Node::Scan(..) => (axes | axes_of(term.node), passes),
                Node::Scatter(Scatter { per_element: true, .. }, _) => (axes | reduced, passes),
                Node::Scatter(..) | Node::Inside(..) | Node::Gather(..) => (axes, passes),
                Node::Apply(..) | Node::Require(..) => (axes, passes),
                Node::Argument(_) | Node::Constant(_) => (0, 0),
            };
        }

        (self.read, self.written, self.tables, self.positions, self.checks) = (0, 0, 0, 0, false);
        (self.has_scans, self.has_selections) = (false, false);
        self.passes = self.stores.iter().map(|store| self[store.value].passes).max().unwrap_or(0);
        self.store_pass = self.passes;
        let mut stores_need = None;
        for store in &self.stores {
            self.written |= 1 << store.port;
            let term = &mut self.terms[usize::from(store.value.0)];
            term.live = true;
            let is_per_element = match term.node {
                Node::Scatter(scatter, _) => scatter.per_element,
                _ => axes_of(Node::Load(store.port)) & reduced != 0,
            };
            stores_need = stores_need.max(is_per_element.then_some(term.passes));
            term.needed_in |= u16::from(is_per_element).unbounded_shl(self.passes.into());
        }
        for index in (0..self.terms.len()).rev() {
            let (earlier, rest) = self.terms.split_at_mut(index);
            let Term { ref node, passes, live: true, mut needed_in, .. } = rest[0] else {
                continue;
            };
            match *node {
                Node::Load(port) => self.read |= 1 << port,
                Node::Gather(port, _) => {
                    (self.read, self.tables) = (self.read | 1 << port, self.tables | 1 << port)
                }
                Node::Scatter(scatter, _) => self.tables |= 1 << scatter.port,
                Node::Inside(axis, _) => self.checks |= axis.is_some(),
                Node::Position(axis) => self.positions |= 1 << axis,
                Node::Require(..) => self.checks = true,
                Node::Scan(..) => self.has_scans = true,
                Node::Fold(..) | Node::Select(_) => {
                    self.has_selections |= matches!(node, Node::Select(_));
                    needed_in = 1_u16.unbounded_shl(u32::from(passes) - 1);
                }
                Node::Apply(..) | Node::Argument(_) | Node::Constant(_) | Node::Count => {}
            }
            for operand in node.operands() {
                let operand = &mut earlier[usize::from(operand.0)];
                (operand.live, operand.needed_in) = (true, operand.needed_in | needed_in);
            }
        }
        let may_store_early = self.has_scans && !self.has_selections;
        if may_store_early && stores_need.is_some_and(|passes| passes < self.passes) {
            self.store_pass -= 1;
            let last = 1_u16.unbounded_shl(self.passes.into());
            for term in &mut self.terms {
                term.needed_in = term.needed_in & !last | (term.needed_in & last) >> 1;
            }
        }
    }

    /// The terms that an output depends on, in order.
    pub fn live(&self) -> impl DoubleEndedIterator<Item = (Id, &Term)> + Clone {
        Live { terms: &self.terms, first: 0 }
    }

    /// Each live fold's term, with its kind of fold and its operand. It runs in pass `self[operand].passes`.
    pub fn folds(&self) -> impl Iterator<Item = (Id, Fold, Id)> + Clone {
        self.live().filter_map(|(id, term)| match term.node {
            Node::Fold(fold, operand) => Some((id, fold, operand)),
            _ => None,
        })
    }

    /// Each live scan's term, with its kind of scan and its operands.
    pub fn scans(&self) -> impl Iterator<Item = (Id, Scan, [Id; 2])> + Clone {
        self.live().filter_map(|(id, term)| match term.node {
            Node::Scan(scan, operands) => Some((id, scan, operands)),
            _ => None,
        })
    }

    /// Each live selection's term, with its key, weight and target. It runs in pass `self[term].passes - 1`.
    pub fn selections(&self) -> impl Iterator<Item = (Id, [Id; 3])> + Clone {
        self.live().filter_map(|(id, term)| match term.node {
            Node::Select(operands) => Some((id, operands)),
            _ => None,
        })
    }

    /// Whether it has a scan or a selection.
    #[inline]
    pub fn has_order(&self) -> bool {
        self.has_scans || self.has_selections
    }

    /// Whether a term varies among the elements of one result.
    #[inline]
    pub fn is_per_element(&self, id: Id) -> bool {
        self[id].axes & self.reduced != 0
    }

    /// The term of a narrower type of which `x` is an exact copy.
    #[inline(never)]
    pub fn widened_from(&self, x: Id) -> Option<Id> {
        let Node::Apply(Function::Convert, [narrow, ..]) = self[x].node else { return None };
        self[x].kind.holds(self[narrow].kind).then_some(narrow)
    }

    /// Whether it needs each element's row-major position among the reduced axes, for a fold or for a scan's order.
    #[inline(never)]
    pub fn finds_position(&self) -> bool {
        self.has_scans || self.passes > 0 && self.folds().any(|(_, fold, _)| fold.finds_position())
    }
}

impl Index<Id> for Formula {
    type Output = Term;

    #[inline]
    fn index(&self, id: Id) -> &Term {
        &self.terms[usize::from(id.0)]
    }
}

// By hand, since the derived `clone_from` would not reuse the lists' memory.
impl Clone for Formula {
    fn clone(&self) -> Self {
        Formula { terms: self.terms.clone(), stores: self.stores.clone(), ..*self }
    }

    fn clone_from(&mut self, other: &Self) {
        self.terms.clone_from(&other.terms);
        self.stores.clone_from(&other.stores);
        self.sort = other.sort;
        (self.read, self.written, self.tables, self.checks) =
            (other.read, other.written, other.tables, other.checks);
        (self.positions, self.reduced, self.passes) =
            (other.positions, other.reduced, other.passes);
        (self.store_pass, self.has_scans, self.has_selections) =
            (other.store_pass, other.has_scans, other.has_selections);
    }
}
