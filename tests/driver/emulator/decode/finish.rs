//! Resolves labels, finds the harmless branches, and packs the registers so that a warp's fit a cache.

use std::collections::HashMap;

use super::builder::Builder;
use crate::emulator::program::{Instruction, Op, Program, Reg, WARP};

/// Where a register is used.
#[derive(Clone, Copy)]
struct Life {
    /// The straight run of code that holds every use, if the first of them writes it. Only such a register can share
    /// its place, since it is never read unwritten.
    run: Option<usize>,
    last: usize,
}

fn reads(instruction: &mut Instruction) -> impl Iterator<Item = &mut Reg> {
    instruction.sources.iter_mut().chain(instruction.guard.as_mut().map(|(predicate, _)| predicate))
}

fn lives(program: &mut Program, labels: &[usize]) -> Vec<Option<Life>> {
    let mut is_entered = vec![false; program.code.len() + 1];
    labels.iter().for_each(|&at| is_entered[at] = true);
    let (mut lives, mut run) = (vec![None::<Life>; program.masks.len()], 0);
    for (at, instruction) in program.code.iter_mut().enumerate() {
        run += usize::from(is_entered[at]);
        let mut note = |register: Reg, is_set: bool| {
            let is_local = lives[register].map_or(is_set, |life| life.run == Some(run));
            lives[register] = Some(Life { run: is_local.then_some(run), last: at });
        };
        reads(instruction).for_each(|source| note(*source, false));
        instruction.targets.iter().for_each(|&target| note(target, instruction.guard.is_none()));
    }
    lives
}

/// Whether the ways from a branch meet again after nothing but arithmetic.
fn skips_only_arithmetic(code: &[Instruction], branch: usize) -> bool {
    let (mut at, mut end) = (branch, branch + 1);
    while at < end {
        match code[at].op {
            _ if code[at].is_harmless => {}
            Op::Compute(_) => {}
            Op::Branch(target) if target > at => end = end.max(target),
            _ => return false,
        }
        at += 1;
    }
    true
}

pub fn finish(Builder { mut program, constants, labels, .. }: Builder<'_>) -> Program {
    for instruction in &mut program.code {
        if let Op::Branch(target) = &mut instruction.op {
            *target = labels[*target];
        }
    }
    for at in 0..program.code.len() {
        program.code[at].is_harmless = skips_only_arithmetic(&program.code, at);
    }
    let lives = lives(&mut program, &labels);
    let old_masks = std::mem::take(&mut program.masks);
    let mut numbers = vec![None; old_masks.len()];
    for (value, register) in constants {
        numbers[register] = Some(program.masks.len());
        program.masks.push(u64::MAX);
        program.constants.push([value; WARP]);
    }
    let mut free: HashMap<u64, Vec<Reg>> = HashMap::new();
    for (at, instruction) in program.code.iter_mut().enumerate() {
        let (mut targets, mut ended) = (std::mem::take(&mut instruction.targets), Vec::new());
        for register in reads(instruction).chain(&mut targets) {
            let (mask, life) = (old_masks[*register], lives[*register].expect("it is used here"));
            *register = *numbers[*register].get_or_insert_with(|| {
                life.run.and_then(|_| free.get_mut(&mask)?.pop()).unwrap_or_else(|| {
                    program.masks.push(mask);
                    program.masks.len() - 1
                })
            });
            if life.run.is_some() && life.last == at && !ended.contains(register) {
                ended.push(*register);
            }
        }
        instruction.targets = targets;
        ended
            .into_iter()
            .for_each(|register| free.entry(program.masks[register]).or_default().push(register));
    }
    for (register, _) in &mut program.specials {
        *register = numbers[*register].expect("a special register is made by its use");
    }
    program
}
