//! Where a job stands in its call: the memory that its ports lead into, and what comes around it.

use super::bind::Memory;
use super::phase;
use crate::plan::Job;
use crate::plan::sequence::{Home, Operand, Step};

/// The place of the element at a port's offset: some memory of the call, and a [distance](super::bind::Pointer) into it.
type Origin = (Memory, i64);

#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// One for each port, unless those are the call's own.
    pub origins: Option<&'a [Origin]>,
    /// The [`phase`] of each port.
    pub phases: &'a [u8],
    /// What the sequences around the job have taken of the workspace.
    pub workspace_bytes: i64,
    /// As [`Binding::inherited_words`](super::bind::Binding::inherited_words).
    pub inherited_words: usize,
    /// Whether a later job is of the same call.
    pub is_followed: bool,
}

impl<'a> Setting<'a> {
    pub fn of_call(job: &Job<'_>, phases: &'a [u8]) -> Self {
        let inherited_words = job.arguments.len();
        Setting { origins: None, phases, workspace_bytes: 0, inherited_words, is_followed: false }
    }

    pub fn origin(&self, port: usize) -> Origin {
        self.origins.map_or((Memory::Port(port), 0), |origins| origins[port])
    }

    /// The origin and the phase of each port of a step of `job`.
    pub fn locate(&self, job: &Job<'_>, step: &Step) -> (Vec<Origin>, Vec<u8>) {
        let locate = |operand: &Operand| {
            let (offset, size) = (operand.layout.offset as i64, operand.kind.size() as i64);
            match operand.home {
                Home::Port(port) => {
                    let (memory, distance) = self.origin(port);
                    let further = offset.wrapping_sub(job.ports[port].layout.offset as i64);
                    let position =
                        further.wrapping_add(self.phases[port].into()).wrapping_mul(size);
                    let distance = distance.wrapping_add(further.wrapping_mul(size));
                    ((memory, distance), phase(operand.kind, position as u64))
                }
                Home::Workspace(start) => {
                    let distance =
                        self.workspace_bytes.wrapping_add(start).wrapping_add(offset * size);
                    ((Memory::Workspace, distance), phase(operand.kind, distance as u64))
                }
            }
        };
        step.operands.iter().map(locate).unzip()
    }
}
