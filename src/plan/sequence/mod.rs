//! A job as several steps, one after another. The earlier ones leave values in a workspace, which the later ones read.
//!
//! Each step is an ordinary job, which may in turn become a sequence with a workspace of its own.

mod passes;
mod step;

pub use self::step::{Home, Operand, Step};

/// Each part of a workspace starts at a multiple of this, which is a line of the cache.
const ALIGNMENT: i64 = 128;

#[derive(Default)]
pub struct Sequence {
    pub steps: Vec<Step>,
    /// It saturates, and then no device has that much.
    pub workspace_bytes: i64,
}

impl Sequence {
    /// Some more bytes of the workspace, which hold anything until a step writes them.
    pub fn reserve(&mut self, bytes: i64) -> Home {
        let start = self.workspace_bytes;
        self.workspace_bytes =
            start.saturating_add(bytes).saturating_add(ALIGNMENT - 1) & -ALIGNMENT;
        Home::Workspace(start)
    }

    /// Gives a new part of the workspace to an operand whose strides are not negative.
    pub fn house(&mut self, operand: Operand) -> Operand {
        Operand { home: self.reserve(operand.bytes()), ..operand }
    }
}
