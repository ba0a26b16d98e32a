//! Philox4x32-10. Four neighbouring counters share a block.

use super::code::Width::{B32, B64, Pred};
use super::code::{Code, Reg, compute};
use super::number::{Number, Vector};
use super::scope::Scope;
use super::site::Site;
use super::{index, words};
use crate::element::kind::Kind;
use crate::formula::Id;
use crate::lean::{Lean, LeanArray};

const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
const ROUNDS: u32 = 10;

/// The four words of the block that a counter is in.
fn block(code: &mut Code, seed: Reg, counter: Reg) -> [Reg; 4] {
    let (key, zero) = (code.halves(seed), code.constant(B32, 0));
    let number = compute!(code, B64, "shr.u64"; "{counter}, 2");
    let [low, high] = code.halves(number);
    (0..ROUNDS).fold([low, high, zero, zero], |state, round| {
        let [first, second] = [0, 1].mapped(|half| {
            let product = compute!(code, B64, "mul.wide.u32"; "{}, {}", state[2 * half], MULTIPLIERS[half]);
            code.halves(product)
        });
        let [a, c] = [(0, second), (1, first)].mapped(|(half, product)| {
            let key = compute!(code, B32, "add.u32"; "{}, {}", key[half], KEY_STEPS[half].wrapping_mul(round));
            compute!(code, B32, "lop3.b32"; "{}, {}, {key}, 0x96", product[1], state[2 * half + 1])
        });
        [a, second[0], c, first[0]]
    })
}

/// The bytes from the start of its block to a counter's word.
fn shift(code: &mut Code, counter: Reg) -> Reg {
    let low = index::resize(code, counter, B32);
    let word = compute!(code, B32, "and.b32"; "{low}, 3");
    compute!(code, B32, "shl.b32"; "{word}, 2")
}

pub fn word(code: &mut Code, seed: Reg, counter: Reg) -> Reg {
    let (block, shift) = (block(code, seed, counter), shift(code, counter));
    words::realign(code, &block, &block, shift, 16, 4)[0]
}

impl Scope<'_> {
    pub fn random(&mut self, code: &mut Code, site: &Site<'_>, [seed, counter]: [Id; 2]) -> Vector {
        let each_lane = |scope: &mut Scope<'_>, code: &mut Code| {
            let [seeds, counters] = scope.get_both(code, site, [seed, counter]);
            let lanes = seeds.numbers.len().max(counters.numbers.len());
            (0..lanes)
                .map(|lane| word(code, seeds.lane(lane, lanes).re, counters.lane(lane, lanes).re))
                .listed()
        };
        let line = site
            .lanes
            .is_multiple_of(4)
            .then(|| self.line(code, site, counter, seed, None))
            .flatten();
        let Some(line) = line else {
            return each_lane(self, code)
                .into_iter()
                .map(|word| Number::real(Kind::U32, word))
                .collect();
        };
        let block_at = |code: &mut Code, lane: usize| {
            let counter = compute!(code, B64, "add.u64"; "{}, {lane}", line.first);
            block(code, line.level, counter)
        };
        let blocks: Vec<Reg> = (0..site.lanes).step_by(4).flat_listed(|lane| block_at(code, lane));
        let (shift, results) =
            (shift(code, line.first), blocks.iter().map(|&word| code.copy(B32, word)).listed());
        let is_shifted = compute!(code, Pred, "setp.ne.u32"; "{shift}, 0");
        code.when(is_shifted, |code| {
            let all = [&blocks[..], &block_at(code, site.lanes)].concat();
            let cut = words::realign_all(code, &all, shift, 16, 4);
            code.assign_each(&results, &cut);
        });
        if let Some(holds) = line.holds {
            let is_bent = code.not(holds);
            code.when(is_bent, |code| {
                let words = each_lane(&mut self.clone(), code);
                code.assign_each(&results, &words);
            });
        }
        results.into_iter().map(|word| Number::real(Kind::U32, word)).collect()
    }
}
