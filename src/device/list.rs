//! The operands of a call that takes a closure, without their types.

use arrayvec::ArrayVec;

use crate::element::kind::Kind;
use crate::formula::MAX_OPERANDS;
use crate::layout::description::{Axis, Description};
use crate::memory::Backend;
use crate::plan::Addressing;
use crate::view::indexed::Offsets;
use crate::{CallError, Error, Result};

/// What a call does with an operand.
#[derive(Clone, Copy)]
pub struct Role {
    pub kind: Kind,
    pub is_output: bool,
    pub addressing: Addressing,
}

/// It is large, so it is filled in place and lent.
pub struct OperandList<D: Backend> {
    pub handles: ArrayVec<D::Handle, MAX_OPERANDS>,
    pub layouts: ArrayVec<Description, MAX_OPERANDS>,
    pub roles: ArrayVec<Role, MAX_OPERANDS>,
    /// The first ragged operand, and its offsets.
    offsets: Option<(usize, Offsets<D>)>,
    /// The first mistake.
    refusal: Option<Error>,
}

impl<D: Backend> OperandList<D> {
    #[inline]
    pub fn new() -> Self {
        let (handles, layouts, roles) = Default::default();
        OperandList { handles, layouts, roles, offsets: None, refusal: None }
    }

    /// Adds a streamed operand, whose layout the caller must then describe.
    pub fn add(&mut self, handle: D::Handle, kind: Kind, is_output: bool) -> &mut Description {
        self.handles.push(handle);
        self.roles.push(Role { kind, is_output, addressing: Addressing::Streamed });
        self.layouts.push(Description::SCALAR);
        &mut self.layouts[self.roles.len() - 1]
    }

    /// Adds an input that has a shape and no memory.
    pub fn add_shape(&mut self, dense: Result<Description, crate::LayoutError>) {
        let mut shape = dense.unwrap_or_else(|error| {
            self.refusal.get_or_insert(error.into());
            Description::SCALAR
        });
        // Strides would only sway the order of the loops.
        shape.axes.iter_mut().for_each(|axis| (axis.stride, axis.static_stride) = (0, true));
        *self.add(D::NOWHERE, Kind::U64, false) = shape;
    }

    /// Makes a table of the last operand.
    pub fn index_last(&mut self) {
        let last = self.roles.len() - 1;
        self.roles[last].addressing = Addressing::Indexed;
    }

    /// Says what the memory of the last operand holds, in place of the type that its view names.
    pub fn retype_last(&mut self, stored: Kind) {
        let last = self.roles.len() - 1;
        self.roles[last].kind = stored;
    }

    /// Cuts the last operand into rows.
    pub fn cut_last(&mut self, offsets: &Offsets<D>) {
        let operand = self.roles.len() - 1;
        self.roles[operand].addressing = Addressing::Ragged;
        let (other, first) = self.offsets.get_or_insert((operand, *offsets));
        if !first.is_same(offsets) {
            self.refusal
                .get_or_insert(CallError::DifferentOffsets { operand, other: *other }.into());
        }
    }

    /// Ends the list. If it has ragged operands, this gives them their rows, adds their offsets as a last port, and
    /// returns their [capacity](crate::plan::RaggedAxes::capacity).
    #[inline]
    pub fn close(&mut self) -> Result<Option<usize>> {
        match (self.refusal.take(), &self.offsets) {
            (Some(refusal), _) => Err(refusal),
            (None, None) => Ok(None),
            (None, &Some((_, offsets))) => self.add_rows(&offsets).map(Some),
        }
    }

    fn add_rows(&mut self, offsets: &Offsets<D>) -> Result<usize> {
        let is_ragged = |operand: &usize| self.roles[*operand].addressing == Addressing::Ragged;
        let ragged = (0..self.roles.len()).filter(is_ragged);
        let extents = ragged.clone().map(|operand| self.layouts[operand].axes[0].extent);
        let (capacity, ends) = (extents.min().unwrap_or(0), offsets.layout.axes[0]);
        let rows =
            Axis { extent: ends.extent - 1, static_extent: ends.static_extent, ..Axis::UNIT };
        for operand in ragged {
            let layout = &mut self.layouts[operand];
            // An extent of 1 would be taken for one that broadcasts.
            (layout.axes[0].extent, layout.axes[0].static_extent) = (capacity.max(2), false);
            layout.axes.copy_within(..layout.rank, 1);
            (layout.axes[0], layout.rank) = (rows, layout.rank + 1);
            layout.check()?;
        }
        *self.add(offsets.handle, offsets.kind, false) = offsets.layout;
        self.index_last();
        Ok(capacity)
    }
}
