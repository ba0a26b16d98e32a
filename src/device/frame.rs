//! The operands of a call, lined up with its whole shape. Every call becomes a `Job` here.

use arrayvec::ArrayVec;

use super::check::{self, Roles};
use super::reach::Given;
use crate::CallError;
use crate::element::kind::Kind;
use crate::formula::{Axes, Draft, MAX_OPERANDS, MAX_RETURNED};
use crate::layout::description::{Description, MAX_RANK};
use crate::plan::quantity::Quantity;
use crate::plan::{Job, Port, analyse, members};

#[derive(Default)]
pub struct Frame<'a> {
    shape: ArrayVec<Quantity, MAX_RANK>,
    reduced: Axes,
    ports: ArrayVec<Port<'a>, { MAX_OPERANDS + MAX_RETURNED }>,
    roles: Roles,
}

impl<'a> Frame<'a> {
    /// For a source and its destination.
    #[inline]
    pub fn of_chain() -> Self {
        Frame { roles: Roles { outputs: 0, is_chain: true }, ..Frame::default() }
    }

    /// Adds the next port.
    #[inline]
    pub fn add(&mut self, layout: &'a Description, kind: Kind, is_output: bool) {
        self.roles.outputs |= u64::from(is_output) << self.ports.len();
        self.ports.push(check::port(layout, kind));
    }

    /// The rank of the whole shape.
    pub fn rank(&self) -> usize {
        let ports = self.ports.iter().enumerate();
        let shaping = ports.filter(|&(operand, _)| self.roles.shapes_whole(operand));
        shaping.map(|(_, port)| port.layout.rank).max().unwrap_or(0)
    }

    /// Broadcasts the operands to the whole shape, of which the axes `reduced` are reduced.
    pub fn align(&mut self, reduced: Axes) -> Result<(), CallError> {
        self.reduced = reduced;
        self.shape.extend((0..self.rank()).map(|_| Quantity::argument(1)));
        check::align(&mut self.ports, self.roles, &mut self.shape, reduced)
    }

    /// The number of values that become one result.
    pub fn reduced_count(&self) -> u64 {
        check::count(&self.shape, self.reduced)
    }

    /// Checks the formula against the operands, and lends the job to `run` if it has anything to write.
    ///
    /// The stores to ports past the operands, which must be in order, are values that go to the host.
    pub fn run(
        &mut self,
        mut draft: Box<Draft>,
        given: &Given,
        run: &mut dyn FnMut(&Job<'_>) -> crate::Result<()>,
    ) -> crate::Result<()> {
        for store in &draft.formula.stores {
            if usize::from(store.port) == self.ports.len() {
                self.add(&Description::SCALAR, draft.kind(store.value), false);
            }
        }
        let outcome = self.job(&mut draft, given)?.map_or(Ok(()), |job| run(&job));
        draft.recycle();
        outcome
    }

    fn job<'b>(
        &'b self,
        draft: &'b mut Draft,
        given: &Given,
    ) -> Result<Option<Job<'b>>, CallError> {
        let (formula, count) = (&mut draft.formula, self.reduced_count());
        analyse(formula, &self.shape, self.reduced, None, &self.ports);

        if let Some(operand) = members(self.roles.outputs & !formula.written).next() {
            return Err(CallError::OutputNotSet { operand });
        }
        for store in &formula.stores {
            let operand = usize::from(store.port);
            if formula.is_per_element(store.value) && !self.ports[operand].per_element {
                return Err(match self.roles.is_output(operand) {
                    true => CallError::NotReduced { operand, count },
                    false => CallError::ReturnNotReduced { count },
                });
            }
        }

        if self.shape.iter().any(|extent| extent.get == 0) {
            formula.stores.retain(|store| !self.ports[usize::from(store.port)].layout.is_empty());
            analyse(formula, &self.shape, self.reduced, None, &self.ports);
            if formula.folds().any(|(_, fold, _)| fold.picks()) {
                check::has_elements(&self.shape, self.reduced)?;
            }
        }
        if formula.stores.is_empty() {
            return Ok(None);
        }
        // A value that goes to the host keeps its own type.
        if self.roles.outputs != 0 {
            given.try_for_each_tally(draft, &self.shape, count, |operand, reach| {
                check::holds(self.ports[operand].kind, self.roles.number(operand), reach)
            })?;
        }
        Ok(Some(Job {
            shape: &self.shape,
            reduced: self.reduced,
            ragged: None,
            ports: &self.ports,
            formula: &draft.formula,
            arguments: &draft.arguments,
        }))
    }
}
