//! A thread's turn at the network: it loads its items from shared memory, does some stages, and stores them.

use super::item::ordered;
use crate::codegen::code::Width::{B32, Pred};
use crate::codegen::code::{Code, Reg, compute};
use crate::codegen::words::At;
use crate::lean::Lean;
use crate::plan::gpu::sort::item::Item;

/// A thread's items, and where each lies.
pub struct Hand {
    item: Item,
    addresses: Vec<Reg>,
    items: Vec<Vec<Reg>>,
}

impl Hand {
    /// Loads the items whose indices differ in the bits from `low` up. Each half has its own address for the first of all.
    pub fn load(code: &mut Code, item: Item, halves: [&str; 2], low: &str) -> Self {
        let level = item.own().ilog2();
        let mut addresses = Vec::from(halves.map(|first| vec![code.copy(B32, first)]));
        for bit in 0..level {
            // The gaps between items add up as the bits of an index do.
            let apart = compute!(code, B32, "shl.b32"; "{}, {low}", 1 << bit);
            let gaps = compute!(code, B32, "shr.u32"; "{apart}, {level}");
            let cells = compute!(code, B32, "add.u32"; "{apart}, {gaps}");
            for half in &mut addresses {
                let further = |&first: &Reg| compute!(code, B32, "mad.lo.u32"; "{cells}, {}, {first}", item.bytes());
                let further = half.iter().map(further).listed();
                half.extend(further);
            }
        }
        let middle = item.own() as usize / 2;
        let addresses = [&addresses[0][..middle], &addresses[1][middle..]].concat();
        let load = |&address: &Reg| {
            At::new("shared", address).load(code, None, item.bytes() as usize)[..item.words()]
                .to_vec()
        };
        Hand { item, items: addresses.iter().map(load).listed(), addresses }
    }

    pub fn store(self, code: &mut Code) {
        for (address, mut words) in self.addresses.into_iter().paired(self.items) {
            words.resize(self.item.bytes() as usize / 4, words[0]);
            At::new("shared", address).store(code, None, self.item.bytes() as usize, &words);
        }
    }

    /// Puts the lesser of each pair of items first.
    fn order(&mut self, code: &mut Code, pairs: impl Iterator<Item = [usize; 2]>) {
        for [first, second] in pairs {
            [self.items[first], self.items[second]] =
                ordered(code, &self.items[first], &self.items[second]);
        }
    }

    /// The same, if `count` is above `stage`.
    fn order_if(&mut self, code: &mut Code, (count, stage): (&str, u32), pairs: Vec<[usize; 2]>) {
        let (is_wanted, homes) =
            (compute!(code, Pred, "setp.gt.u32"; "{count}, {stage}"), self.items.clone());
        code.when(is_wanted, |code| {
            self.order(code, pairs.into_iter());
            code.assign_each(&homes.concat(), &self.items.concat());
        });
        self.items = homes;
    }

    /// The items whose indices differ in one bit.
    fn pairs(&self, bit: u32) -> Vec<[usize; 2]> {
        (0..self.items.len())
            .filter(|index| index >> bit & 1 == 0)
            .map(|index| [index, index | 1 << bit])
            .listed()
    }

    fn level(&self) -> u32 {
        self.items.len().ilog2()
    }

    /// Sorts each run of 2^`levels` items, or all of them, by Batcher's merges of odd and even places.
    pub fn sort(&mut self, code: &mut Code, levels: &str) {
        for level in 0..self.level() {
            let (half, mut pairs) = (1_usize << level, self.pairs(level));
            for apart in (0..level).rev().map(|bit| 1 << bit) {
                let is_first =
                    |&index: &usize| index & apart != 0 && index % (2 * half) + apart < 2 * half;
                pairs.extend(
                    (0..self.items.len()).filter(is_first).map(|index| [index, index + apart]),
                );
            }
            self.order_if(code, (levels, level), pairs);
        }
    }

    /// Does the last `stages` of a bitonic merge.
    pub fn clean(&mut self, code: &mut Code, stages: &str) {
        (0..self.level()).rev().for_each(|bit| self.order_if(code, (stages, bit), self.pairs(bit)));
    }

    fn clean_below(&mut self, code: &mut Code, bits: u32) {
        (0..bits).rev().for_each(|bit| self.order(code, self.pairs(bit).into_iter()));
    }

    /// Does the first stages of a merge of two sorted runs, of which its halves hold mirror images.
    pub fn merge(&mut self, code: &mut Code) {
        let last = self.items.len() - 1;
        self.order(code, (0..=last / 2).map(|index| [index, last - index]));
        self.clean_below(code, self.level() - 1);
    }

    /// Keeps the lesser of each item and its mirror image in another run, and does the first stages that sort those.
    pub fn prune(&mut self, code: &mut Code, other: Hand) {
        for (own, other) in self.items.iter_mut().paired(other.items.iter().rev()) {
            [*own, _] = ordered(code, own, other);
        }
        self.clean_below(code, self.level());
    }
}
