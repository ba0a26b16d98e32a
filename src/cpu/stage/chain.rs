//! Joins neighbouring instructions that are cheap into chains, whose values need not pass through memory.

use super::ahead::Ahead;
use super::{Action, Instruction, REGISTERS, Spot};
use crate::cpu::kernel::chain::{Operation, Runner, STRIP};
use crate::cpu::tuning::CHAIN_STEPS;
use crate::lean::LeanArray;

const F32_SIZE: u8 = size_of::<f32>() as u8;

/// A step of a chain, before its operand has an address.
#[derive(Clone, Copy)]
pub struct Move {
    pub operation: Operation,
    pub spot: Spot,
    /// A number by which the operand is first multiplied.
    pub scale: Option<Spot>,
}

/// An instruction as a part of a chain. A copy is a `Load`.
#[derive(Clone, Copy)]
struct Link {
    operation: Operation,
    to: Spot,
    from: [Spot; 2],
    /// Its lines and their length.
    shape: (usize, usize),
    /// The number of operands that are its value.
    uses: usize,
}

impl Link {
    fn of(instruction: &Instruction, later: &[Instruction]) -> Option<Link> {
        let (to, [mut a, b, ..]) = (instruction.to, instruction.from);
        let (operation, shape) = match instruction.action {
            Action::Apply { operation, lines, len, .. } => (operation?, (lines, len)),
            Action::Gather(ref pattern) if pattern.is_one_run() && to.size == F32_SIZE => {
                a = Spot { size: to.size, pitch: to.pitch, ..a };
                let len = to.pitch as usize / usize::from(to.size);
                (Operation::Load, (pattern.run / len, len))
            }
            _ => return None,
        };
        let mut uses = 0;
        for other in later.iter().take_while(|other| !overlap(other.to, to)) {
            uses += other.from.iter().filter(|&&from| overlap(from, to)).count();
        }
        // A single line has no pitch to tell two spots apart.
        let [to, a, b] =
            [to, a, b].mapped(|spot| if shape.0 == 1 { Spot { pitch: 0, ..spot } } else { spot });
        Some(Link { operation, to, from: [a, b], shape, uses })
    }
}

/// Each register has bytes of its own, and a spot starts where its register or its port does.
fn overlap(a: Spot, b: Spot) -> bool {
    (a.base, a.offset) == (b.base, b.offset)
}

/// The instructions that wait to become a chain.
#[derive(Default)]
struct Open {
    instructions: Vec<Instruction>,
    links: Vec<Link>,
}

impl Open {
    /// Whether `clash` holds of a spot that the chain or an instruction writes, and one that the other reaches.
    fn meets(&self, to: Spot, from: &[Spot], clash: fn(Spot, Spot) -> bool) -> bool {
        self.links.iter().any(|link| {
            [link.to, link.from[0], link.from[1]].iter().any(|&spot| clash(spot, to))
                || from.iter().any(|&spot| clash(spot, link.to))
        })
    }

    fn takes(&self, instruction: &Instruction, link: &Link) -> bool {
        let Some(first) = self.instructions.first() else { return true };
        // A link is at most a load, an operation and a store, with two prefetches.
        5 * (self.links.len() + 1) <= CHAIN_STEPS
            && (first.level, self.links[0].shape) == (instruction.level, link.shape)
            && !self.meets(link.to, &link.from, |a, b| overlap(a, b) && a != b)
    }

    /// Whether an instruction that comes after these may run before them.
    fn lets_pass(&self, instruction: &Instruction) -> bool {
        matches!(
            instruction.action,
            Action::Constant(_)
                | Action::Argument(_)
                | Action::Repeat { .. }
                | Action::Apply { .. }
        ) && !self.meets(instruction.to, &instruction.from, overlap)
    }

    /// If a link only scales a value for one later link, that can do it as it reads: the value, and the number.
    fn as_scaled(&self, index: usize) -> Option<(Spot, Spot)> {
        let Link { operation, to, from: [a, b], uses, .. } = self.links[index];
        let (value, number) = if a.size == 0 { (b, a) } else { (a, b) };
        let later = &self.links[index + 1..];
        let user = later.iter().position(|link| link.from.contains(&to))?;
        let suits = (operation, to.base, uses) == (Operation::Mul, REGISTERS, 1)
            && (number.size, number.pitch) == (0, 0)
            && value.size != 0
            && later[..user].iter().all(|link| link.to != value);
        suits.then_some((value, number))
    }

    fn steps(&self) -> Vec<Move> {
        let (mut steps, mut held) = (Vec::<Move>::new(), None::<&Link>);
        let mut put_off = Vec::<(Spot, (Spot, Spot))>::new();
        for (index, link) in self.links.iter().enumerate() {
            let [a, b] = link.from.mapped(|spot| {
                match put_off.iter().position(|&(to, _)| to == spot).map(|at| put_off.remove(at).1)
                {
                    Some((spot, scale)) => {
                        Move { operation: link.operation, spot, scale: Some(scale) }
                    }
                    None => Move { operation: link.operation, spot, scale: None },
                }
            });
            let is_held =
                |own: Move| own.scale.is_none() && held.is_some_and(|held| held.to == own.spot);
            let is_in_memory = [a, b]
                .iter()
                .all(|&own| own.scale.is_none() && !(is_held(own) && own.spot.base == REGISTERS));
            if let Some(scaled) = self.as_scaled(index).filter(|_| is_in_memory) {
                put_off.push((link.to, scaled));
                continue;
            }
            let [a, b] = match link.operation.swapped() {
                Some(operation) if is_held(b) => [b, Move { operation, ..a }],
                _ => [a, b],
            };
            if !is_held(a) {
                steps.push(Move { operation: Operation::Load, ..a });
            } else if held.is_some_and(|held| held.to.base == REGISTERS && held.uses == 1) {
                // Nothing else reads what the last step stored.
                steps.pop();
            }
            if b.operation != Operation::Load {
                steps.push(b);
            }
            steps.push(Move { operation: Operation::Store, spot: link.to, scale: None });
            held = Some(link);
        }
        steps
    }

    fn close(
        &mut self,
        Runner { kernel, ahead_bytes }: Runner,
        ahead: &mut Ahead,
        done: &mut Vec<Instruction>,
    ) {
        if let [first, _, ..] = &self.links[..] {
            let (steps, (mut lines, mut len)) = (self.steps(), first.shape);
            if steps.iter().all(|step| step.spot.has_adjacent_lines(len)) {
                (lines, len) = (1, lines * len);
            }
            if len >= STRIP {
                let steps = with_prefetches(&steps, len, ahead_bytes, ahead);
                let (action, level) =
                    (Action::Chain { kernel, steps, lines, len }, self.instructions[0].level);
                self.instructions.clear();
                done.push(Instruction { action, to: Spot::NONE, from: [Spot::NONE; 4], level });
            }
        }
        self.links.clear();
        done.append(&mut self.instructions);
    }
}

/// Takes over from `ahead` the ports that the steps read, each `len` elements of a line. The first read of each asks for a later strip.
fn with_prefetches(steps: &[Move], len: usize, ahead_bytes: usize, ahead: &mut Ahead) -> Vec<Move> {
    let mut all = Vec::with_capacity(steps.len());
    for &step @ Move { operation, spot, .. } in steps {
        if operation != Operation::Store
            && spot.size > 0
            && let Some(next) = ahead.next_block(spot.base)
        {
            let is_one_stream = next == (len * usize::from(spot.size)) as isize;
            let offset = if is_one_stream { ahead_bytes } else { next as usize };
            all.push(Move {
                operation: Operation::Prefetch,
                spot: Spot { offset, ..spot },
                scale: None,
            });
            ahead.leave_out(spot.base);
        }
        all.push(step);
    }
    all
}

/// The registers of the instructions must have their places.
pub fn join(instructions: Vec<Instruction>, runner: Runner, ahead: &mut Ahead) -> Vec<Instruction> {
    let (mut done, mut open) = (Vec::with_capacity(instructions.len()), Open::default());
    let mut later = instructions.into_iter();
    while let Some(instruction) = later.next() {
        let link = Link::of(&instruction, later.as_slice());
        if !link.is_some_and(|link| open.takes(&instruction, &link)) {
            let is_long = link.is_some_and(|link| link.shape.0 * link.shape.1 >= STRIP);
            if !is_long && open.lets_pass(&instruction) {
                done.push(instruction);
                continue;
            }
            open.close(runner, ahead, &mut done);
        }
        match link {
            Some(link) => {
                open.links.push(link);
                open.instructions.push(instruction);
            }
            None => done.push(instruction),
        }
    }
    open.close(runner, ahead, &mut done);
    done
}
