//! The offsets of a random call's ragged rows.

use tilex::{AnyLayout, DataError, Device, Ragged, View};

use super::case::Verdict;
use super::domain::Domain;
use super::memory::{Memory, Uploaded};
use crate::harness::random::Random;
use crate::random_layout::Baking;

/// The bits of each type of offsets, and whether it is signed.
const OFFSET_TYPES: [(usize, bool); 8] = [
    (8, true),
    (8, false),
    (16, true),
    (16, false),
    (32, true),
    (32, false),
    (64, true),
    (64, false),
];

/// The offsets of ragged rows, in a random type and layout.
pub struct Offsets {
    pub memory: Memory,
    values: Vec<i64>,
    element: (usize, bool),
}

impl Offsets {
    pub fn draw(domain: &Domain, baking: Baking, random: &mut Random) -> Self {
        let offsets = domain.rows.as_ref().map_or(&[0][..], |rows| &rows.offsets);
        let holds = |&&(bits, is_signed): &&(usize, bool)| {
            (offsets[offsets.len() - 1] as u128) < 1 << (bits - usize::from(is_signed))
        };
        let element = random.pick(&OFFSET_TYPES.iter().filter(holds).copied().collect::<Vec<_>>());
        let mut memory = Memory::draw(&[offsets.len()], element.0, true, baking, random);
        memory.fill(|at| offsets[at] as u128);
        Offsets { memory, values: offsets.iter().map(|&at| at as i64).collect(), element }
    }

    /// Gives one or all of them any bits, or a number near the end.
    pub fn spoil(&mut self, capacity: usize, random: &mut Random) {
        let (one, spare_bits) = (random.below(self.values.len()), 64 - self.element.0);
        for at in if random.one_in(3) { 0..self.values.len() } else { one..one + 1 } {
            let choices =
                [any_bits(random), random.below(capacity + 3) as i64, capacity as i64 + 1];
            let high = random.pick(&choices) << spare_bits;
            self.values[at] = if self.element.1 {
                high >> spare_bits
            } else {
                (high as u64 >> spare_bits) as i64
            };
            self.memory.set(at, self.values[at] as u128);
        }
    }

    /// Cuts a view by the offsets, whatever their type.
    pub fn cut<'a, D: Device, V: Cut<D>>(
        &self,
        uploaded: &'a Uploaded<D>,
        view: V,
    ) -> Ragged<'a, D, V> {
        match self.element {
            (8, true) => view.cut(uploaded.view::<i8>()),
            (8, false) => view.cut(uploaded.view::<u8>()),
            (16, true) => view.cut(uploaded.view::<i16>()),
            (16, false) => view.cut(uploaded.view::<u16>()),
            (32, true) => view.cut(uploaded.view::<i32>()),
            (32, false) => view.cut(uploaded.view::<u32>()),
            (_, true) => view.cut(uploaded.view::<i64>()),
            (_, false) => view.cut(uploaded.view::<u64>()),
        }
    }

    pub fn judge(&self, capacity: usize, found: Option<DataError>) -> Verdict {
        let before = |at: usize| at.checked_sub(1).map_or(0, |before| self.values[before]);
        let is_bad = |at: usize| !(before(at).max(0)..=capacity as i64).contains(&self.values[at]);
        let is_right = match found {
            None => !(0..self.values.len()).any(is_bad),
            Some(DataError::Offset { operand: 0, index, offset, least, greatest, .. }) => {
                let at = index as usize;
                self.values.get(at) == Some(&offset)
                    && is_bad(at)
                    && greatest == capacity as u64
                    // What an offset must be after one that is bad itself is left open.
                    && (least == before(at) as u64 || at > 0 && is_bad(at - 1))
            }
            Some(_) => false,
        };
        if is_right { Ok(()) } else { Err(format!("the offsets gave {found:?}").into()) }
    }
}

/// A `View` or a `ViewMut`.
pub trait Cut<D: Device>: Sized {
    fn cut<I: tilex::Integer>(self, offsets: View<'_, D, I, AnyLayout>) -> Ragged<'_, D, Self>;
}

macro_rules! cut {
    ($($view:ident),*) => {$(
        impl<D: Device, T> Cut<D> for tilex::$view<'_, D, T, AnyLayout> {
            fn cut<I: tilex::Integer>(self, offsets: View<'_, D, I, AnyLayout>) -> Ragged<'_, D, Self> {
                self.ragged(offsets).expect("offsets of rank 1")
            }
        }
    )*};
}
cut!(View, ViewMut);

/// Any bits, and often those at which a narrow or a signed comparison would go wrong.
pub fn any_bits(random: &mut Random) -> i64 {
    let edge = (1_i64 << random.pick(&[7, 8, 15, 16, 31, 32, 63]))
        .wrapping_add(random.below(5) as i64 - 2);
    let bits = random.bits() as i64;
    random.pick(&[bits, bits >> 40, edge, edge.wrapping_neg(), -1])
}
