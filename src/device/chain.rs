//! The calls that take an operator, once nothing but the device is generic.

use super::check;
use super::frame::Frame;
use super::reach::Given;
use crate::Result;
use crate::formula::Draft;
use crate::layout::description::Description;
use crate::memory::Backend;
use crate::op::lower::Chain;
use crate::plan::Job;

/// Where a chain's results go.
#[derive(Clone, Copy)]
enum Target<'a> {
    Destination(&'a Description),
    Source,
    Host,
}

/// Checks the call and runs it.
///
/// # Safety
/// As [`Backend::run`].
pub unsafe fn run<D: Backend>(
    device: &D,
    chain: &Chain,
    (from, source): (D::Handle, &Description),
    reduced: u32,
    (to, destination): (D::Handle, &Description),
) -> Result<()> {
    with_job(chain, source, reduced, Target::Destination(destination), &mut |job| {
        // SAFETY: the caller's promise.
        unsafe { device.run(job, &[from, to]) }
    })
}

/// Checks a transform of a view into itself, and runs it.
///
/// # Safety
/// As [`Backend::run`].
pub unsafe fn run_in_place<D: Backend>(
    device: &D,
    chain: &Chain,
    (handle, layout): (D::Handle, &Description),
) -> Result<()> {
    // SAFETY: the caller's promise.
    with_job(chain, layout, 0, Target::Source, &mut |job| unsafe { device.run(job, &[handle]) })
}

/// Checks a reduction over every axis, and runs it.
///
/// # Safety
/// As [`Backend::run_to_host`].
pub unsafe fn run_to_host<D: Backend>(
    device: &D,
    chain: &Chain,
    (from, source): (D::Handle, &Description),
) -> Result<[u8; 16]> {
    let mut bytes = [0; 16];
    with_job(chain, source, check::every_axis(source.rank), Target::Host, &mut |job| {
        // SAFETY: the caller's promise.
        bytes = unsafe { device.run_to_host(job, &[from]) }?[0];
        Ok(())
    })?;
    Ok(bytes)
}

/// Checks the call, and lends its job to `run` if it has anything to write.
fn with_job(
    chain: &Chain,
    source: &Description,
    reduced: u32,
    target: Target<'_>,
    run: &mut dyn FnMut(&Job<'_>) -> Result<()>,
) -> Result<()> {
    chain.check()?;
    let mut frame = Frame::of_chain();
    frame.add(source, chain.source, matches!(target, Target::Source));
    if let Target::Destination(layout) = target {
        frame.add(layout, chain.destination, true);
    }
    frame.align(reduced)?;

    let (mut draft, mut given) = (Draft::take(), Given::default());
    let value = chain.lower(&mut draft, frame.reduced_count());
    let port = if let Target::Source = target { 0 } else { 1 };
    given.set(&mut draft, port, chain.destination, value);
    frame.run(draft, &given, run)
}
