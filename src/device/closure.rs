//! The calls that take a closure.

use super::check::{axis_set, every_axis};
use super::frame::Frame;
use super::list::OperandList;
use crate::layout::description::Description;
use crate::layout::dim::Entries;
use crate::memory::{Backend, Returned};
use crate::plan::Job;
use crate::value::recording::{self, CallId};
use crate::{Device, Operands, Result};

/// The axes that a call reduces.
#[derive(Clone, Copy)]
pub enum Reduces<'a> {
    /// It allows no reduction.
    Nothing,
    Listed(&'a Entries),
    /// It also waits, and returns values to the host.
    All,
}

/// Records `formula`, checks the call and runs it. `formula` is also told the call, and its first free port.
///
/// This is all that is compiled for each closure, so it does as little as it can.
#[inline]
pub fn run<D: Device, O: Operands<D>>(
    device: &D,
    mut operands: O,
    axes: Reduces<'_>,
    returned: &mut Returned,
    formula: impl FnOnce(O::Values, CallId, usize),
) -> Result<()> {
    let mut list = OperandList::new();
    operands.list(&mut list);
    let mut formula = Some(formula);
    let write = &mut |call, layouts: &[Description]| {
        if let Some(formula) = formula.take() {
            formula(O::values(call, layouts), call, layouts.len());
        }
    };
    // SAFETY: `operands` still holds the views, each checked against its memory, and the outputs exclusively.
    unsafe { run_listed(device, &mut list, axes, returned, write) }
}

/// # Safety
/// As [`Backend::run`], where the ports with a store are the list's outputs.
unsafe fn run_listed<D: Backend>(
    device: &D,
    list: &mut OperandList<D>,
    axes: Reduces<'_>,
    returned: &mut Returned,
    write: &mut dyn FnMut(CallId, &[Description]),
) -> Result<()> {
    let mut frame = Frame::of_closure(list.close()?);
    for (layout, &role) in list.layouts.iter().zip(&list.roles) {
        frame.add_as(layout, role);
    }
    let write = &mut |call| write(call, &list.layouts);
    // SAFETY: the caller's promise. Only an `Output` or a `TableMut` of this call makes a store to an operand.
    with_job(&mut frame, axes, write, &mut |job| unsafe {
        match axes {
            Reduces::All => device.run_to_host(job, &list.handles).map(|values| *returned = values),
            Reduces::Nothing | Reduces::Listed(_) => device.run(job, &list.handles),
        }
    })
}

/// Records and checks the formula, and lends its job to `run` if it has anything to write.
fn with_job(
    frame: &mut Frame<'_>,
    axes: Reduces<'_>,
    write: &mut dyn FnMut(CallId),
    run: &mut dyn FnMut(&Job<'_>) -> Result<()>,
) -> Result<()> {
    let rank = frame.rank();
    let reduced = match axes {
        Reduces::Nothing => None,
        Reduces::Listed(axes) => Some(axis_set(axes, rank)?),
        Reduces::All => Some(every_axis(rank)),
    };
    frame.align(reduced.unwrap_or(0))?;
    let (draft, given) = recording::record(frame.setting(reduced.is_some()), write)?;
    frame.run(draft, &given, run)
}
