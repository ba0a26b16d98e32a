//! Bad data that kernels have found, kept until a call that waits can return it.

use std::sync::Arc;

use cudarc::driver::result;

use super::buffer::Allocation;
use super::driver::{Doing, beside_captures};
use super::host::HostSlot;
use crate::Result;
use crate::plan::gpu::alarm::{self, Report};
use crate::plan::gpu::target::ALARM;

pub struct Alarm {
    report: HostSlot<Report>,
    scratch: Arc<Allocation>,
}

impl Alarm {
    /// It waits for the scratch's stream.
    pub fn new(scratch: Arc<Allocation>) -> Result<Self> {
        let report = HostSlot::new(scratch.queue.context())?;
        let (words, turn) = ([0, report.address], scratch.queue.turn()?);
        // SAFETY: the alarm's two words are in the scratch. The driver may go on reading `words` until the wait.
        beside_captures(|| unsafe {
            result::memcpy_htod_async(scratch.address + ALARM as u64, &words, turn.stream())
        })
        .doing("copy to the GPU")?;
        turn.finish()?;
        Ok(Alarm { report, scratch })
    }

    /// The error that a kernel has reported since the last one, if any.
    pub fn take(&mut self, call: &'static str) -> Result<()> {
        // A kernel writes the first word last, and no other writes a report until the alarm is reset.
        let Some(report) = self.report.read_if_marked() else { return Ok(()) };
        let turn = self.scratch.queue.uncaptured_turn(call)?;
        self.report.unmark();
        // SAFETY: the alarm is in the scratch.
        unsafe {
            result::memset_d8_async(self.scratch.address + ALARM as u64, 0, 4, turn.stream())
        }
        .doing("clear a buffer")?;
        // A graph may be replayed on another stream next.
        turn.finish()?;
        Err(alarm::error(report).into())
    }
}
