//! Moving states between registers, threads and memory.

use crate::codegen::code::{Code, Reg};
use crate::codegen::fold::State;
use crate::codegen::totals::{state_like, words_of};
use crate::codegen::warp;
use crate::codegen::words::At;
use crate::lean::Lean;
use crate::plan::gpu::accumulator::padded;
use crate::plan::gpu::call::WARP;

/// A state for each result of a packet.
pub type Row = Vec<State>;

/// The same values, in registers that may be assigned to.
pub fn copy(code: &mut Code, row: &Row) -> Row {
    row.iter().map(|state| state.iter().map(|reg| code.copy(reg.width, reg)).listed()).listed()
}

#[inline(never)]
pub fn assign(code: &mut Code, target: &Row, row: &Row) {
    code.assign_each(&target.concat(), &row.concat());
}

/// The words of a row in memory.
pub fn words(code: &mut Code, row: &Row) -> Vec<Reg> {
    let mut words = words_of(code, row);
    words.resize(padded(words.len()), words[0]);
    words
}

fn from_words(code: &mut Code, like: &Row, words: Vec<Reg>) -> Row {
    let mut words = words.into_iter();
    let mut word = |_: &mut Code| words.next().expect("a row has its words");
    like.iter().map(|state| state_like(code, state, &mut word)).listed()
}

pub fn store(code: &mut Code, at: At<'_, Reg>, only: Option<Reg>, row: &Row) {
    let words = words(code, row);
    at.store(code, only, 4 * words.len(), &words);
}

/// A row of the same types as another.
pub fn load(code: &mut Code, at: At<'_, Reg>, like: &Row) -> Row {
    let count = like.concat().iter().map(|reg| reg.width.bits() as usize / 32).sum();
    let words = at.load(code, None, 4 * padded(count));
    from_words(code, like, words)
}

/// The row that another lane of the warp has.
pub fn from_lane(code: &mut Code, row: &Row, lane: Reg) -> Row {
    let words = words_of(code, row).into_iter();
    let words = words.map(|word| warp::shuffle(code, word, "idx", &lane, WARP));
    let words = words.listed();
    from_words(code, row, words)
}
