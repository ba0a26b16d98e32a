//! The wait for the launch ahead, which may still be running.
//!
//! A kernel with early operands starts a round's loads of those, and waits only before it touches any other memory.

use super::Passes;
use crate::codegen::code::{Code, emit};
use crate::codegen::port::Port;
use crate::formula::{Id, Node};
use crate::plan::gpu::target::Architecture;

impl Passes<'_> {
    pub fn wait_for_stream(&self, code: &mut Code) {
        if self.kernel.early_operands == 0 && self.kernel.architecture >= Architecture::Sm90 {
            self.wait(code);
        }
    }

    /// The wait that a kernel with early operands has put off. Any after the first is over at once.
    pub fn wait_late(&self, code: &mut Code) {
        if self.kernel.early_operands != 0 {
            self.wait(code);
        }
    }

    /// The same, unless some terms are only arithmetic.
    pub(super) fn wait_before(&self, code: &mut Code, roots: &[Id]) {
        use Node::{Apply, Argument, Constant, Count, Position};
        let is_arithmetic = |&id: &Id| {
            let node = self.kernel.formula[id].node;
            matches!(node, Apply(..) | Argument(_) | Constant(_) | Count | Position(_))
        };
        if !self.kept.below(roots.iter().copied()).iter().all(is_arithmetic) {
            self.wait_late(code);
        }
    }

    /// Whether a port's loads come after a round's wait.
    pub(super) fn is_late(&self, port: &Port<'_>) -> bool {
        let early = self.kernel.early_operands;
        early != 0 && early >> port.access.operand & 1 == 0
    }

    fn wait(&self, code: &mut Code) {
        emit!(code, "griddepcontrol.wait");
        // Only a kernel of ours may start early: another library's may read memory before it waits.
        if self.kernel.is_followed {
            emit!(code, "griddepcontrol.launch_dependents");
        }
    }
}
