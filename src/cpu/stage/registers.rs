//! Gives each register its bytes. Those of a value that is no longer needed are used again.

use super::{Instruction, REGISTERS};
use crate::cpu::kernel::uncached::LINE;

#[derive(Default)]
pub struct Registers(Vec<Register>);

struct Register {
    bytes: usize,
    offset: usize,
    /// The last instruction that reads it, or `usize::MAX` if its bytes cannot go to another.
    needed_until: usize,
}

impl Registers {
    /// The number of a new register.
    pub fn add(&mut self, bytes: usize) -> usize {
        self.0.push(Register { bytes: bytes.next_multiple_of(LINE), offset: 0, needed_until: 0 });
        self.0.len() - 1
    }

    /// Turns the numbers in `instructions` into offsets, and gives the bytes that all take.
    pub fn place(&mut self, instructions: &mut [Instruction], has_many_blocks: bool) -> usize {
        for (index, instruction) in instructions.iter().enumerate() {
            for spot in instruction.from.iter().filter(|spot| spot.base == REGISTERS) {
                self.0[spot.offset].needed_until = index;
            }
        }
        let (mut total, mut free) = (0, Vec::<usize>::new());
        for (index, instruction) in instructions.iter_mut().enumerate() {
            if instruction.to.base == REGISTERS {
                let (number, bytes) = (instruction.to.offset, self.0[instruction.to.offset].bytes);
                let outlasts_block = has_many_blocks && instruction.level > 0;
                let vacant =
                    free.iter().rposition(|&other| !outlasts_block && self.0[other].bytes == bytes);
                instruction.to.offset = match vacant {
                    Some(at) => self.0[free.remove(at)].offset,
                    None => {
                        total += bytes;
                        total - bytes
                    }
                };
                self.0[number].offset = instruction.to.offset;
                if outlasts_block {
                    self.0[number].needed_until = usize::MAX;
                }
            }
            for spot in instruction.from.iter_mut().filter(|spot| spot.base == REGISTERS) {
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
