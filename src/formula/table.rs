//! Reading and writing tables. All the arithmetic from coordinates to an offset is ordinary terms.

use super::{Formula, Node, Store};
use crate::plan::members;

/// An axis of a table, as an error names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TableAxis {
    pub port: u8,
    pub axis: u8,
}

/// How a value joins the element that a table has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    /// It replaces it. Of several for one place, one is stored, whole.
    Put,
    /// Integers wrap. Floats are f32 or f64, and are added in any order.
    Add,
    /// Of floats of any type, whose values come widened: they are added so that the result repeats, and rounded once to
    /// the table's type. No kernel of the GPU does that, so there it takes a [sequence](crate::plan::sequence).
    Sum,
    /// Of real numbers, as [`Function::Min`](super::Function::Min) and its like.
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scatter {
    pub port: u8,
    /// It is the same for all of a table's writes.
    pub combine: Combine,
    /// Whether it happens for each element, and not once for each result. If not, none of its operands is per element.
    pub per_element: bool,
}

impl Formula {
    /// How a table is written, if it is.
    pub fn combine(&self, port: usize) -> Option<Combine> {
        let store = self.stores.iter().find(|store| usize::from(store.port) == port)?;
        self.scatter(store).map(|scatter| scatter.combine)
    }

    /// The tables that get a [`Combine::Sum`], a bit each.
    #[inline]
    pub fn summed(&self) -> u64 {
        let tables = members(self.tables & self.written);
        tables
            .filter(|&port| self.combine(port) == Some(Combine::Sum))
            .fold(0, |set, port| set | 1 << port)
    }

    /// Makes each write per element if one of its operands is. If any is, the formula must be analysed again.
    pub fn settle_scatters(&mut self) -> bool {
        let mut has_changed = false;
        for store in &self.stores {
            let term = &mut self.terms[usize::from(store.value.0)];
            if let Node::Scatter(scatter, _) = &mut term.node {
                scatter.per_element = term.axes & self.reduced != 0;
                has_changed |= scatter.per_element;
            }
        }
        has_changed
    }

    /// The write that a store makes, if its port is a table.
    pub fn scatter(&self, store: &Store) -> Option<Scatter> {
        match self[store.value].node {
            Node::Scatter(scatter, _) => Some(scatter),
            _ => None,
        }
    }
}
