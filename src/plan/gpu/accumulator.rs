//! What each fold accumulates in.

use crate::element::kind::{Class, Kind};
use crate::formula::{Fold, Formula};

/// A key has room for the positions below this.
pub const KEYED_POSITIONS: i64 = (1 << 24) - 1;

/// The bits that the position of a best value needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Positions {
    Bits24,
    Bits32,
    Bits64,
}

/// What an accumulator holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Number(Kind),
    /// A signed 128-bit sum.
    Exact,
    /// The best value so far, and its position.
    Best(Kind),
    /// The same for a byte, in one word: the byte, and below it a rank by which the first position wins.
    Keyed(Kind),
    /// A count, one of the values, their mean less that one, and the sum of their squared distances from the mean.
    Moments(Kind),
    /// A maximum, and the sum of `exp(x - maximum)`.
    Scaled(Kind),
}

/// A thread adds to a partial, and flushes that into its total.
#[derive(Clone, Copy, Debug)]
pub struct Accumulator {
    pub partial: Form,
    pub total: Form,
    /// The most packets that a partial should take between flushes.
    pub packets_per_flush: Option<i64>,
}

impl Form {
    /// Its size in 32-bit words.
    pub fn words(self, positions: Positions) -> i64 {
        let words = |kind: Kind| kind.size() as i64 / 4;
        match self {
            Form::Number(kind) | Form::Keyed(kind) => words(kind),
            Form::Exact => 4,
            Form::Best(kind) => words(kind) + 1 + i64::from(positions == Positions::Bits64),
            Form::Moments(kind) => 4 * words(kind),
            Form::Scaled(kind) => 2 * words(kind),
        }
    }
}

impl Accumulator {
    pub fn of(fold: Fold, operand: Kind, positions: Positions) -> Self {
        let (register, sum) = (operand.in_register(), Form::Number(operand.accumulator()));
        // 2^11 packets of 16-bit values fit 32 bits, and the error of a longer float chain can pass 1e-6.
        let (short_sum, chain) = (Some(1 << 11), Some(64));
        let same = |form, limit| (form, form, limit);
        let (partial, total, packets_per_flush) = match (fold, operand.size()) {
            (Fold::Sum, _) if matches!(operand.class(), Class::Float | Class::Complex) => {
                same(sum, chain)
            }
            (Fold::Sum, ..=2) => (Form::Number(register), sum, short_sum),
            (Fold::Sum | Fold::Product, _) => same(sum, None),
            (Fold::ExactSum, ..=2) => (Form::Number(register), Form::Exact, short_sum),
            (Fold::ExactSum, 4) => (sum, Form::Exact, short_sum),
            (Fold::ExactSum, _) => same(Form::Exact, None),
            (Fold::Max | Fold::Min, _) => same(Form::Number(register), None),
            (Fold::ArgMax | Fold::ArgMin, 1)
                if operand.is_integer() && positions == Positions::Bits24 =>
            {
                same(Form::Keyed(register), None)
            }
            (Fold::ArgMax | Fold::ArgMin, _) => same(Form::Best(register), None),
            (Fold::Deviation, _) => same(Form::Moments(operand), chain),
            (Fold::ExpSum, _) => same(Form::Scaled(operand), chain),
        };
        Accumulator { partial, total, packets_per_flush }
    }
}

/// Each live fold's pass and accumulator.
fn accumulators(
    formula: &Formula,
    positions: Positions,
) -> impl Iterator<Item = (u8, Accumulator)> {
    formula.folds().map(move |(_, fold, operand)| {
        (formula[operand].passes, Accumulator::of(fold, formula[operand].kind, positions))
    })
}

/// The words that the folds of one pass take together, in the pass where that is most.
pub fn most_words(
    formula: &Formula,
    positions: Positions,
    form: impl Fn(&Accumulator) -> Form,
) -> i64 {
    let in_pass = |pass| {
        accumulators(formula, positions)
            .filter(|&(own, _)| own == pass)
            .map(|(_, each)| form(&each).words(positions))
            .sum()
    };
    (0..formula.passes).map(in_pass).max().unwrap_or(0).max(1)
}

/// The words of a result's partials.
pub fn partial_words(formula: &Formula, positions: Positions) -> i64 {
    most_words(formula, positions, |accumulator| accumulator.partial)
}

pub fn has_keys(formula: &Formula) -> bool {
    accumulators(formula, Positions::Bits24).any(|(_, each)| matches!(each.total, Form::Keyed(_)))
}

/// The most packets that a thread should take between flushes.
pub fn packets_per_flush(formula: &Formula) -> Option<i64> {
    accumulators(formula, Positions::Bits24)
        .filter_map(|(_, accumulator)| accumulator.packets_per_flush)
        .min()
}

/// The words that `words` take in memory, where they are moved by aligned vectors.
pub fn padded(words: usize) -> usize {
    if words <= 2 { words } else { words.next_multiple_of(4) }
}
