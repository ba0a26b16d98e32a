//! Gives each register its bytes. Those of a value that is no longer needed are used again.

use super::{REGISTERS, Step};
use crate::cpu::kernel::uncached::LINE;

#[derive(Default)]
pub struct Registers(Vec<Register>);

struct Register {
    bytes: usize,
    offset: usize,
    /// The last step that reads it, or `usize::MAX` if its bytes cannot go to another.
    needed_until: usize,
}

impl Registers {
    /// The number of a new register.
    pub fn add(&mut self, bytes: usize) -> usize {
        self.0.push(Register { bytes: bytes.next_multiple_of(LINE), offset: 0, needed_until: 0 });
        self.0.len() - 1
    }

    /// Turns the numbers in `steps` into offsets, and gives the bytes that all take.
    pub fn place(&mut self, steps: &mut [Step], has_many_blocks: bool) -> usize {
        for (index, step) in steps.iter().enumerate() {
            for spot in step.from.iter().filter(|spot| spot.base == REGISTERS) {
                self.0[spot.offset].needed_until = index;
            }
        }
        let (mut total, mut free) = (0, Vec::<usize>::new());
        for (index, step) in steps.iter_mut().enumerate() {
            if step.to.base == REGISTERS {
                let (number, bytes) = (step.to.offset, self.0[step.to.offset].bytes);
                let outlasts_block = has_many_blocks && step.level > 0;
                let vacant =
                    free.iter().rposition(|&other| !outlasts_block && self.0[other].bytes == bytes);
                step.to.offset = match vacant {
                    Some(at) => self.0[free.remove(at)].offset,
                    None => {
                        total += bytes;
                        total - bytes
                    }
                };
                self.0[number].offset = step.to.offset;
                if outlasts_block {
                    self.0[number].needed_until = usize::MAX;
                }
            }
            for spot in step.from.iter_mut().filter(|spot| spot.base == REGISTERS) {
                let register = &mut self.0[spot.offset];
                if register.needed_until == index && register.bytes > LINE {
                    register.needed_until = usize::MAX;
                    free.push(spot.offset);
                }
                spot.offset = register.offset;
            }
        }
        total
    }
}
