//! What each fold accumulates in.

use super::call::Call;
use super::kernel::Packets;
use crate::element::kind::{Class, Kind};
use crate::formula::fold::Types;
use crate::formula::{Fold, Formula};

/// A key has room for the positions below this.
const KEYED_POSITIONS: i64 = (1 << 24) - 1;

/// The bits that the position of a best value needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Positions {
    Bits24,
    Bits32,
    Bits64,
}

impl Positions {
    /// Those of a kernel with 32-bit indices, whose folds take `count` elements.
    pub fn of(formula: &Formula, count: i64) -> Self {
        let has_keys = || {
            let mut folds = formula.folds();
            folds.any(|(_, fold, x)| {
                Accumulator::of(fold, formula[x].kind, Positions::Bits24).is_keyed
            })
        };
        if count >= KEYED_POSITIONS && has_keys() { Positions::Bits32 } else { Positions::Bits24 }
    }
}

/// A fold, and the types in which it is kept.
#[derive(Clone, Debug)]
pub struct Form {
    pub fold: Fold,
    pub types: Types,
}

/// A thread adds to a partial, and flushes that into its total.
#[derive(Clone, Debug)]
pub struct Accumulator {
    pub partial: Form,
    /// If its state has other types than the partial's, it takes that as one value.
    pub total: Form,
    /// Whether both are the extreme of keys: a byte, and below it a rank by which its first position wins.
    pub is_keyed: bool,
    /// The most packets that a partial should take between flushes.
    pub packets_per_flush: Option<i64>,
}

impl Form {
    /// Its size in 32-bit words.
    pub fn words(&self) -> i64 {
        self.types.state.iter().map(|kind| kind.size() as i64 / 4).sum()
    }
}

impl Accumulator {
    pub fn of(fold: Fold, operand: Kind, positions: Positions) -> Self {
        let position = if positions == Positions::Bits64 { Kind::U64 } else { Kind::U32 };
        let form = |fold: Fold, operand| Form { fold, types: fold.types(operand, position) };
        let same = |form: Form, packets_per_flush| Accumulator {
            partial: form.clone(),
            total: form,
            is_keyed: false,
            packets_per_flush,
        };
        // 2^11 packets of 16-bit values fit 32 bits.
        let short_sum = |short: Kind| {
            let mut partial = form(Fold::Sum, operand);
            (partial.types.state[0], partial.types.result) = (short, short);
            Accumulator { partial, ..same(form(fold, short), Some(1 << 11)) }
        };
        let is_float = matches!(operand.class(), Class::Float | Class::Complex);
        match (fold, operand.size()) {
            (Fold::Sum | Fold::ExactSum, ..=2) if !is_float => short_sum(operand.in_register()),
            (Fold::ExactSum, 4) => short_sum(operand.accumulator()),
            (Fold::ArgMax | Fold::ArgMin, 1) if !is_float && positions == Positions::Bits24 => {
                let extreme = if fold == Fold::ArgMax { Fold::Max } else { Fold::Min };
                Accumulator { is_keyed: true, ..same(form(extreme, operand.in_register()), None) }
            }
            // The error of a longer chain of additions can pass 1e-6.
            _ => same(
                form(fold, operand),
                (is_float && !fold.picks() && fold != Fold::Product).then_some(64),
            ),
        }
    }
}

impl Call {
    /// Each live fold's pass, its copies in a bundle, and its accumulator.
    fn accumulators(&self) -> impl Iterator<Item = (u8, i64, Accumulator)> {
        self.formula.folds().map(|(_, fold, x)| {
            let x = &self.formula[x];
            (x.passes, self.copies(x.axes), Accumulator::of(fold, x.kind, self.positions))
        })
    }

    /// The words that the folds of one pass take together, in the pass where that is most.
    #[inline(never)]
    fn most_words(&self, form: impl Fn(&Accumulator) -> &Form) -> i64 {
        let in_pass = |pass| {
            let own = self.accumulators().filter(|&(own, ..)| own == pass);
            own.map(|(_, copies, each)| copies * form(&each).words()).sum()
        };
        (0..self.formula.passes).map(in_pass).max().unwrap_or(0).max(1)
    }

    /// The words of the totals of one result, or of one bundle.
    #[inline(never)]
    pub fn total_words(&self) -> i64 {
        self.most_words(|accumulator| &accumulator.total)
    }

    #[inline(never)]
    pub fn partial_words(&self) -> i64 {
        self.most_words(|accumulator| &accumulator.partial)
    }

    /// The bytes that the totals of some results take in memory.
    pub fn cell_bytes(&self, results: usize) -> i64 {
        4 * padded(results * self.total_words() as usize) as i64
    }

    /// The most packets that a thread should take between flushes.
    pub fn packets_per_flush(&self, packets: &Packets) -> Option<i64> {
        let most = self.accumulators().filter_map(|(.., each)| each.packets_per_flush).min()?;
        // A bundle adds each product to its partial, and not a packet's sum, so its chains grow faster.
        Some(if self.is_bundled() { most / (packets.taps as i64 / 2).max(1) } else { most })
    }
}

/// The words that `words` take in memory, where they are moved by aligned vectors.
pub fn padded(words: usize) -> usize {
    if words <= 2 { words } else { words.next_multiple_of(4) }
}
