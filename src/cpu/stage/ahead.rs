//! Asks for the next block's inputs while this one is computed.
//!
//! An instruction that waits for memory does nothing else, and one on registers leaves memory idle. Requests between
//! the instructions keep both busy.

use super::{Action, Instruction};
use crate::cpu::kernel::uncached::LINE;
use crate::cpu::table::Lanes;
use crate::cpu::tuning::{AHEAD_BYTES, AHEAD_INSTRUCTIONS, LONG_RUN};

#[derive(Default)]
pub struct Ahead {
    /// Each is a port, the bytes from its base, and a number of cache lines.
    spans: Vec<(u8, isize, usize)>,
    /// Those lines, each as a port and the bytes from its base.
    lines: Vec<(u8, isize)>,
    per_instruction: usize,
}

impl Ahead {
    /// Adds `bytes` of a port, which start `distance` after its base.
    pub fn add(&mut self, port: u8, distance: isize, bytes: usize) {
        let lines: usize = self.spans.iter().map(|&(.., lines)| lines).sum();
        if lines * LINE + bytes <= AHEAD_BYTES {
            self.spans.push((port, distance, bytes.div_ceil(LINE)));
        }
    }

    /// The bytes from a port's base to its next block, if that is to be asked for.
    pub fn next_block(&self, port: u8) -> Option<isize> {
        self.spans.iter().find(|&&(other, ..)| other == port).map(|&(_, distance, _)| distance)
    }

    pub fn leave_out(&mut self, port: u8) {
        self.spans.retain(|&(other, ..)| other != port);
    }

    /// The ports take turns, since one core gets more from memory as several streams than as one after another.
    fn take_lines(&mut self) -> Vec<(u8, isize)> {
        let (spans, mut lines) = (std::mem::take(&mut self.spans), Vec::new());
        for turn in 0..spans.iter().map(|&(.., lines)| lines).max().unwrap_or(0) {
            for &(port, distance, _) in spans.iter().filter(|&&(.., lines)| turn < lines) {
                lines.push((port, distance.wrapping_add((turn * LINE) as isize)));
            }
        }
        lines
    }

    /// Hands the lines to an instruction that walks a list, which is slow enough to hide them all. If there is none, it
    /// drops them unless there is enough work beside that on coordinates.
    pub fn fit_to_tables(&mut self, instructions: &mut [Instruction]) {
        let mut long = 0;
        for instruction in instructions.iter_mut().filter(|instruction| instruction.level == 0) {
            match &mut instruction.action {
                Action::Read { places, .. } | Action::Write { places, .. }
                    if places.len >= LONG_RUN =>
                {
                    if let Lanes::Listed { .. } = places.lanes {
                        places.ahead = self.take_lines();
                    }
                    long += 1;
                }
                Action::Apply { len: LONG_RUN.., .. }
                | Action::Dot { .. }
                | Action::Fold { .. }
                | Action::Scan { .. } => long += 1,
                _ => {}
            }
        }
        if long < AHEAD_INSTRUCTIONS {
            self.spans.clear();
        }
    }

    pub fn spread_over(&mut self, instructions: &[Instruction]) {
        let work: usize = instructions.iter().map(Instruction::passes_in_each_block).sum();
        let instructions = instructions.iter().filter(|instruction| instruction.level == 0).count();
        if work >= AHEAD_INSTRUCTIONS {
            self.lines = self.take_lines();
        }
        self.per_instruction = self.lines.len().div_ceil(instructions.max(1));
    }

    /// The lines to ask for before each instruction.
    pub fn turns(&self) -> impl Iterator<Item = &[(u8, isize)]> {
        self.lines.chunks(self.per_instruction.max(1))
    }
}
