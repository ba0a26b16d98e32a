//! Dealing out a bundle's results among the threads that have its totals, so that each finishes and stores few.

use super::Passes;
use crate::codegen::code::Width::{B32, Pred};
use crate::codegen::code::{Code, Reg, compute};
use crate::codegen::index;
use crate::codegen::number::Number;
use crate::codegen::site::Site;
use crate::codegen::totals::Members;
use crate::lean::{Lean, LeanArray};
use crate::plan::channel::Channel;
use crate::plan::gpu::call::{axes, power_above};
use crate::plan::gpu::kernel::Deal;
use crate::plan::gpu::numbers::Walk;

/// The number at an index, a bit of that at a time.
fn pick(code: &mut Code, mut numbers: Vec<Number>, index: Reg) -> Number {
    for bit in 0..numbers.len().next_power_of_two().ilog2() {
        let own = compute!(code, B32, "and.b32"; "{index}, {}", 1 << bit);
        let is_odd = compute!(code, Pred, "setp.ne.u32"; "{own}, 0");
        let of_pair = |pair: &[Number]| {
            let mut odd = pair[pair.len() - 1].parts().into_iter();
            pair[0].map(|even| code.select(is_odd, odd.next().unwrap_or(even), even))
        };
        numbers = numbers.chunks(2).map(of_pair).listed();
    }
    numbers[0]
}

impl Passes<'_> {
    pub fn store_dealt(&self, code: &mut Code, deal: Deal, member: Reg, members: Members) {
        let results = deal.copies.mapped(power_above).into_iter().product::<i64>();
        match members {
            Members::In(members) => {
                code.repeat((member, results), ("add.u32", members), |code, result| {
                    self.store_one(code, deal, result)
                })
            }
            Members::Baked(members) => {
                // This tells the compiler which bits of each result's number are known.
                let member = compute!(code, B32, "and.b32"; "{member}, {}", members - 1);
                for first in (0..results).step_by(members as usize) {
                    let result = compute!(code, B32, "or.b32"; "{member}, {first}");
                    self.store_one(code, deal, result);
                }
            }
        }
    }

    /// The low bits of `result` count along the first strand, and the others along the second.
    fn store_one(&self, code: &mut Code, Deal { copies, .. }: Deal, result: Reg) {
        let (kernel, width, bits) = (self.kernel, self.base.width, self.base.width.bits());
        let low = power_above(copies[0]);
        let copy = [
            compute!(code, B32, "and.b32"; "{result}, {}", low - 1),
            compute!(code, B32, "shr.u32"; "{result}, {}", low.ilog2()),
        ];
        let (mut place, mut exists) = (self.base.clone(), code.constant(Pred, 1));
        for at in 0..2 {
            exists =
                compute!(code, Pred, "setp.lt.and.u32"; "{}, {}, {exists}", copy[at], copies[at]);
            let copy = index::resize(code, copy[at], width);
            let (steps, walk) = match kernel.numbers.strands[at] {
                Some(extents) => {
                    let [extent, part] = extents.mapped(|each| index::load(code, width, each));
                    let start = compute!(code, width, "mul.lo.u{bits}"; "{part}, {copy}");
                    let last = compute!(code, width, "sub.u{bits}"; "{extent}, {part}");
                    // Only a part that others cover wholly starts past the end.
                    exists =
                        compute!(code, Pred, "setp.lt.and.u{bits}"; "{start}, {extent}, {exists}");
                    (
                        compute!(code, width, "min.u{bits}"; "{start}, {last}"),
                        Walk::Strand(at as u8),
                    )
                }
                None => {
                    let left = self.base.get(code, Channel::LEFT);
                    exists =
                        compute!(code, Pred, "setp.le.and.u{bits}"; "{copy}, {left}, {exists}");
                    (copy, Walk::Places)
                }
            };
            place = place.walk(code, steps, kernel.numbers.walk(walk));
        }
        code.when(exists, |code| {
            let site = Site::new(kernel, place, 1, 1);
            let roots = self.stores(false).map(|store| store.value).listed();
            let mut scope = self.scope_for(code, &site, &roots, |_| false);
            let mut folds = scope.below(roots);
            folds.retain(|&id| kernel.formula[id].node.takes_a_pass());
            for id in folds {
                // A fold's copies follow it, with the first strand's fastest.
                let extent = |at: usize| {
                    if kernel.formula[id].axes & axes::STRANDS[at] == 0 { 1 } else { copies[at] }
                };
                let all = self.kept.values.iter().skip_while(|(own, _)| **own != id);
                let all = all
                    .take((extent(0) * extent(1)) as usize)
                    .map(|(_, value)| value.numbers[0])
                    .listed();
                let rows = all
                    .chunks(extent(0) as usize)
                    .map(|row| pick(code, row.to_vec(), copy[0]))
                    .listed();
                let own = pick(code, rows, copy[1]);
                scope.values.insert(id, [own].into_iter().collect());
            }
            self.store(code, &mut scope, &site, false);
        });
    }
}
