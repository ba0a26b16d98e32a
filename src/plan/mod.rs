//! From a checked call to the way it runs. Nothing here is generic, so it compiles once.

pub(crate) mod channel;
pub(crate) mod gpu;
pub(crate) mod nest;
pub(crate) mod quantity;
mod recover;

use self::quantity::Quantity;
use crate::element::kind::Kind;
use crate::formula::{Axes, Draft, ExpSums, Formula, Node, rewrite};
use crate::layout::description::{Axis, Description};

/// An operand of a job, or a value that it returns to the host.
#[derive(Clone, Copy, Debug)]
pub struct Port<'a> {
    /// It counts elements, which are halves of a byte in a 4-bit type.
    pub layout: &'a Description,
    pub kind: Kind,
    /// Bit `i` is set if the layout has the whole shape's axis `i`.
    pub axes: Axes,
    /// Those of them along which its extent is not 1.
    pub varies: Axes,
    /// Whether it has a reduced axis whose extent is not 1.
    pub per_element: bool,
}

/// A call whose arguments agree with each other.
///
/// 1. No kept axis has extent 0. If a reduced one has, no per-element port has a store, and no live fold picks.
/// 2. Along each axis that it has, a port has the whole extent or 1. An output has the whole extent along each kept
///    axis, and along either every reduced axis or none.
/// 3. The formula has been analysed for these ports, has a store, and stores no per-element value per result.
#[derive(Clone, Copy, Debug)]
pub struct Job<'a> {
    /// The whole shape, slowest axis first.
    pub shape: &'a [Quantity],
    /// Bit `i` is set if axis `i` is reduced.
    pub reduced: Axes,
    pub ports: &'a [Port<'a>],
    pub formula: &'a Formula,
    /// The formula's host numbers. One of 64 bits starts at an even word, low half first.
    pub arguments: &'a [u32],
}

impl Port<'_> {
    /// Its own axis for one of the whole shape, unless it is broadcast along that.
    pub fn axis(&self, whole: usize) -> Option<&Axis> {
        self.own_axis(whole).filter(|axis| axis.extent != 1)
    }

    /// The same, given the whole extent. If that is a run-time 1, so is the axis that moves with it.
    fn moving_axis(&self, whole: usize, extent: Quantity) -> Option<&Axis> {
        self.own_axis(whole)
            .filter(|axis| axis.extent != 1 || (extent.get == 1 && !axis.static_extent))
    }

    fn own_axis(&self, whole: usize) -> Option<&Axis> {
        let own = (self.axes & ((1 << whole) - 1)).count_ones() as usize;
        (self.axes >> whole & 1 == 1).then(|| &self.layout.axes[own])
    }
}

/// Analyses a formula for the ports and the shape of a job.
pub fn analyse(formula: &mut Formula, shape: &[Quantity], reduced: Axes, ports: &[Port<'_>]) {
    formula.analyse(reduced, |node| match node {
        Node::Load(port) => ports[usize::from(port)].varies,
        Node::Position(axis) => Axes::from(shape[usize::from(axis)].get != 1) << axis,
        _ => 0,
    });
}

impl Job<'_> {
    /// Lends the job to `run`, with its formula as [`rewrite`] leaves it.
    #[inline]
    pub fn rewritten<T>(&self, exp_sums: ExpSums, run: impl FnOnce(&Job<'_>) -> T) -> T {
        let mut draft = rewrite(self.formula, self.reduced_count().get, exp_sums);
        if let Some(draft) = &mut draft {
            analyse(&mut draft.formula, self.shape, self.reduced, self.ports);
        }
        let formula = draft.as_ref().map_or(self.formula, |draft| &draft.formula);
        let outcome = run(&Job { formula, ..*self });
        draft.into_iter().for_each(Draft::recycle);
        outcome
    }

    /// The number of values that become one result.
    pub fn reduced_count(&self) -> Quantity {
        let reduced = (0..self.shape.len()).filter(|axis| self.reduced >> axis & 1 == 1);
        reduced.fold(Quantity::ONE, |count, axis| count * self.shape[axis])
    }

    /// Whether an output is per element, if `per_element`, or else whether one is per result.
    pub fn writes(&self, per_element: bool) -> bool {
        self.formula
            .stores
            .iter()
            .any(|store| self.ports[usize::from(store.port)].per_element == per_element)
    }

    /// Whether one pass over the elements gives every output, and each has one element for a result.
    pub fn only_reduces(&self) -> bool {
        self.formula.passes == 1 && !self.writes(true)
    }

    /// Whether each iteration of its nest can compute every output on its own.
    pub fn is_map(&self) -> bool {
        self.formula.passes == 0 && !(self.writes(true) && self.writes(false))
    }
}

/// The numbers of the bits that are set.
pub fn members(mut set: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(first)
    })
}
