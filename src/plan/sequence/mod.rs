//! A job as several steps, one after another. The earlier ones leave values in a workspace, which the later ones read.
//!
//! Each step is an ordinary job, which may in turn become a sequence with a workspace of its own.

mod crossed;
mod passes;
mod selection;
mod step;
mod sums;
mod terms;

use std::cmp::Reverse;

pub use self::step::{Home, Operand, Step};

use super::quantity::Quantity;
use crate::element::kind::Kind;
use crate::few::sort_few;

/// Each part of a workspace starts at a multiple of this, which is a line of the cache, unless it is [packed](Sequence::pack).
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
    #[inline(never)]
    pub fn house(&mut self, operand: Operand) -> Operand {
        Operand { home: self.reserve(operand.bytes()), ..operand }
    }

    /// Closes the gaps between the `parts`, which are all that have been housed. The widest elements go first, so that
    /// each stays aligned. The end is not, so no step may then take more of the workspace.
    pub fn pack(&mut self, parts: &mut [Operand]) {
        sort_few(parts, |part| Reverse(part.kind.size()));
        let bytes =
            |parts: &[Operand]| parts.iter().map(Operand::bytes).fold(0, i64::saturating_add);
        for operand in self.steps.iter_mut().flat_map(|step| &mut step.operands) {
            if let Some(index) = parts.iter().position(|part| part.home == operand.home) {
                operand.home = Home::Workspace(bytes(&parts[..index]));
            }
        }
        self.workspace_bytes = bytes(parts);
    }

    /// Adds a step that gives each 32 bits of an operand in the workspace one value.
    pub fn fill(&mut self, operand: &Operand, word: u32) {
        self.fill_bytes(operand.home, operand.bytes(), word);
    }

    /// The same, for all that has been reserved from `home` on.
    pub fn fill_from(&mut self, home: Home, word: u32) {
        let Home::Workspace(start) = home else { unreachable!("only the workspace is filled") };
        self.fill_bytes(home, self.workspace_bytes - start, word);
    }

    fn fill_bytes(&mut self, home: Home, bytes: i64, word: u32) {
        // With whole lines and no number baked in, every fill has one kernel.
        let words = Quantity::argument((bytes.saturating_add(ALIGNMENT - 1) & -ALIGNMENT) / 4);
        let mut step = Step::new(&[words], 0);
        let word = step.draft.argument(Kind::U32, word.into());
        step.store(Operand { home, ..Operand::flat(Kind::U32, words) }, word);
        self.steps.push(step);
    }
}
