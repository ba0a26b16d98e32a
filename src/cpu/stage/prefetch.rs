//! Asks for the next block while this one is computed. Otherwise memory rests during each step that reads registers only.

use super::{Action, Spot, Step};
use crate::cpu::kernel::uncached::LINE;

/// Some of a port's memory: runs of adjacent bytes, evenly spaced.
#[derive(Clone, Copy)]
pub struct Stream {
    pub port: usize,
    /// In bytes, as are the next two. It counts from the start of the block that is running.
    pub offset: isize,
    pub pitch: isize,
    pub len: usize,
    pub runs: usize,
}

impl Stream {
    /// One of `count` parts.
    fn share(self, turn: usize, count: usize) -> Stream {
        let bounds = |whole: usize| [turn, turn + 1].map(|turn| whole * turn / count);
        if self.runs >= count {
            let [first, end] = bounds(self.runs);
            let offset = self.offset.wrapping_add(self.pitch.wrapping_mul(first as isize));
            Stream { offset, runs: end - first, ..self }
        } else {
            let [first, end] = bounds(self.len.div_ceil(LINE)).map(|line| line * LINE);
            Stream { offset: self.offset.wrapping_add(first as isize), len: end - first, ..self }
        }
    }
}

/// Puts a share of each stream before each step that takes long in every block of `block_len` elements.
pub fn interleave(streams: &[Stream], steps: &mut Vec<Step>, block_len: usize) {
    if streams.is_empty() {
        return;
    }
    let is_long = |step: &Step| step.level == 0 && 2 * elements(&step.action) >= block_len;
    let count = steps.iter().filter(|step| is_long(step)).count();
    // A lone step keeps memory busy by itself.
    if count < 2 {
        return;
    }
    let mut turns = 0..count;
    for step in std::mem::take(steps) {
        if is_long(&step)
            && let Some(turn) = turns.next()
        {
            steps.extend(streams.iter().map(|stream| Step {
                action: Action::Prefetch(stream.share(turn, count)),
                to: Spot::NONE,
                from: [Spot::NONE; 3],
                level: 0,
            }));
        }
        steps.push(step);
    }
}

fn elements(action: &Action) -> usize {
    match *action {
        Action::Apply { lines, len, .. } | Action::Fold { lines, len, .. } => lines * len,
        Action::Dot { lines, runs, len, .. } => lines * runs * len,
        Action::Repeat { len, times, .. } => len * times,
        Action::Transpose { rows, columns, .. } => rows * columns,
        Action::Gather(ref pattern)
        | Action::Scatter { ref pattern, .. }
        | Action::Halves { ref pattern, .. } => pattern.elements(),
        Action::Finish { len, .. } => len,
        Action::Constant(_) | Action::Channel(_) | Action::Table(_) | Action::Prefetch(..) => 0,
    }
}
