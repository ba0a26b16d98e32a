//! The operands of a call, lined up with its whole shape. Every call becomes a `Job` here.

use arrayvec::ArrayVec;

use super::check::every_axis;
use crate::CallError;
use crate::element::kind::Kind;
use crate::formula::{Draft, MAX_OPERANDS, MAX_RETURNED};
use crate::layout::check::LIMIT;
use crate::layout::description::{Description, MAX_RANK};
use crate::plan::quantity::Quantity;
use crate::plan::{Job, Port, analyse, members};

#[derive(Default)]
pub struct Frame<'a> {
    shape: ArrayVec<Quantity, MAX_RANK>,
    reduced: u32,
    ports: ArrayVec<Port<'a>, { MAX_OPERANDS + MAX_RETURNED }>,
    /// A bit for each operand that is written.
    outputs: u64,
}

impl<'a> Frame<'a> {
    /// Adds the next port.
    #[inline]
    pub fn add(&mut self, layout: &'a Description, kind: Kind, is_output: bool) {
        self.outputs |= u64::from(is_output) << self.ports.len();
        self.ports.push(Port { layout, kind, axes: 0, varies: 0, per_element: false });
    }

    /// The rank of the whole shape.
    pub fn rank(&self) -> usize {
        self.ports.iter().map(|port| port.layout.rank).max().unwrap_or(0)
    }

    /// Broadcasts the operands to the whole shape, of which the axes `reduced` are reduced.
    pub fn align(&mut self, reduced: u32) -> Result<(), CallError> {
        let rank = self.rank();
        let (all, kept_rank) = (every_axis(rank), rank - reduced.count_ones() as usize);
        self.reduced = reduced;
        self.shape.extend((0..rank).map(|_| Quantity::argument(1)));
        for operand in 0..self.ports.len() {
            let Port { layout, .. } = self.ports[operand];
            let axes = match layout.rank {
                found if found == rank || self.outputs >> operand & 1 == 0 => {
                    all & !every_axis(rank - found)
                }
                found if found == kept_rank => all & !reduced,
                found => return Err(CallError::OutputRank { operand, found, rank, kept_rank }),
            };
            self.ports[operand].axes = axes;
            for ((axis, own), at) in layout.axes().iter().enumerate().zip(members(axes.into())) {
                let (whole, extent) = (&mut self.shape[at], own.extent as i64);
                if extent == whole.get {
                    whole.baked |= own.static_extent;
                } else if whole.get == 1 {
                    *whole = Quantity { get: extent, baked: own.static_extent };
                } else if extent != 1 {
                    return Err(self.clash(operand, axis, at));
                }
                self.ports[operand].varies |= u32::from(extent != 1) << at;
                self.ports[operand].per_element |= extent != 1 && reduced >> at & 1 == 1;
            }
        }
        members(self.outputs).try_for_each(|operand| self.check_output(operand))?;
        self.check_size()
    }

    /// An operand's `axis` disagrees with an earlier operand about the whole shape's axis `at`.
    #[cold]
    fn clash(&self, operand: usize, axis: usize, at: usize) -> CallError {
        let other = self.ports.iter().position(|port| port.axis(at).is_some()).unwrap_or(0);
        let (found, expected) =
            (self.ports[operand].layout.axes[axis].extent, self.shape[at].get as usize);
        CallError::NoBroadcast { operand, axis, found, other, expected }
    }

    fn check_output(&self, operand: usize) -> Result<(), CallError> {
        let port = &self.ports[operand];
        for ((axis, own), at) in
            port.layout.axes().iter().enumerate().zip(members(port.axes.into()))
        {
            let (found, expected) = (own.extent, self.shape[at].get as usize);
            if found != expected && (port.per_element || self.reduced >> at & 1 == 0) {
                return Err(CallError::OutputExtent { operand, axis, found, expected });
            }
        }
        Ok(())
    }

    /// Operands that each fit may broadcast to a shape that does not. As in a layout, extents of 0 do not count.
    fn check_size(&self) -> Result<(), CallError> {
        let count = self
            .shape
            .iter()
            .fold(1, |count: u128, extent| count.saturating_mul(extent.get.max(1) as u128));
        if count > LIMIT as u128 { Err(CallError::TooManyElements { count }) } else { Ok(()) }
    }

    /// The number of values that become one result.
    pub fn reduced_count(&self) -> u64 {
        members(self.reduced.into())
            .fold(1, |count, axis| count.saturating_mul(self.shape[axis].get as u64))
    }

    /// Whether no kept axis is empty.
    pub fn has_results(&self) -> bool {
        self.axes_of_extent(0) & !self.reduced == 0
    }

    /// Checks the formula against the operands, and lends the job to `run` if it has anything to write.
    ///
    /// The stores to ports past the operands, which must be in order, are values that go to the host.
    pub fn run(
        &mut self,
        mut draft: Box<Draft>,
        run: &mut dyn FnMut(&Job<'_>) -> crate::Result<()>,
    ) -> crate::Result<()> {
        for store in &draft.formula.stores {
            if usize::from(store.port) == self.ports.len() {
                self.add(&Description::SCALAR, draft.kind(store.value), false);
            }
        }
        let outcome = self.job(&mut draft)?.map_or(Ok(()), |job| run(&job));
        draft.recycle();
        outcome
    }

    fn job<'b>(&'b self, draft: &'b mut Draft) -> Result<Option<Job<'b>>, CallError> {
        let Draft { formula, arguments, .. } = draft;
        analyse(formula, &self.shape, self.reduced, &self.ports);

        if let Some(operand) = members(self.outputs & !formula.written).next() {
            return Err(CallError::OutputNotSet { operand });
        }
        for store in &formula.stores {
            let operand = usize::from(store.port);
            if formula.is_per_element(store.value) && !self.ports[operand].per_element {
                let count = self.reduced_count();
                return Err(match self.outputs >> operand & 1 {
                    1 => CallError::NotReduced { operand, count },
                    _ => CallError::ReturnNotReduced { count },
                });
            }
        }

        let empty_axes = self.axes_of_extent(0);
        if empty_axes != 0 {
            formula.stores.retain(|store| !self.ports[usize::from(store.port)].layout.is_empty());
            analyse(formula, &self.shape, self.reduced, &self.ports);
            if formula.folds().any(|(_, fold, _)| fold.picks()) {
                return Err(CallError::EmptyReduction {
                    axis: empty_axes.trailing_zeros() as usize,
                });
            }
        }
        if formula.stores.is_empty() {
            return Ok(None);
        }
        Ok(Some(Job {
            shape: &self.shape,
            reduced: self.reduced,
            ports: &self.ports,
            formula,
            arguments,
        }))
    }

    fn axes_of_extent(&self, extent: i64) -> u32 {
        self.shape
            .iter()
            .enumerate()
            .fold(0, |set, (axis, each)| set | u32::from(each.get == extent) << axis)
    }
}
