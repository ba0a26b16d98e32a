//! The calls that take a closure.

use super::check::{axis_set, every_axis};
use super::frame::Frame;
use crate::layout::dim::Entries;
use crate::memory::{Backend, Returned};
use crate::plan::Job;
use crate::value::operands::OperandList;
use crate::value::recording::{self, CallId, Setting};
use crate::{Operands, Result};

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
pub fn run<D: Backend, O: Operands<D>>(
    device: &D,
    mut operands: O,
    axes: Reduces<'_>,
    returned: &mut Returned,
    formula: impl FnOnce(O::Values, CallId, usize),
) -> Result<()> {
    let mut list = OperandList::new();
    operands.list(&mut list);
    let (mut formula, first_free) = (Some(formula), list.handles.len());
    let write = &mut |call| {
        if let Some(formula) = formula.take() {
            formula(O::values(call), call, first_free);
        }
    };
    // SAFETY: `operands` still holds the views, each checked against its memory, and the outputs exclusively.
    unsafe { run_listed(device, &list, axes, returned, write) }
}

/// # Safety
/// As [`Backend::run`], where the ports with a store are the list's outputs.
unsafe fn run_listed<D: Backend>(
    device: &D,
    list: &OperandList<D>,
    axes: Reduces<'_>,
    returned: &mut Returned,
    write: &mut dyn FnMut(CallId),
) -> Result<()> {
    let mut frame = Frame::default();
    for (layout, &(kind, is_output)) in list.layouts.iter().zip(&list.roles) {
        frame.add(layout, kind, is_output);
    }
    // SAFETY: the caller's promise. Only an `Output` of this call makes a store to an operand.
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
    let reduced_count = reduced.map(|_| frame.reduced_count());
    let (draft, given) = recording::record(Setting { rank, reduced_count }, write)?;
    frame.run(draft, &given, run)
}
