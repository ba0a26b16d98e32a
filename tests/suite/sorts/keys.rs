//! Keys of any type, made from their bits.

use std::cmp::Ordering;

use tilex::{Element, Real};

use crate::harness::random::Random;

#[derive(Clone, Copy, Debug)]
pub enum Keys {
    /// Any bits.
    Random,
    /// Both zeros, the extremes, infinities and NaNs of both signs, each many times.
    Special,
    /// A few random ones, each many times.
    Few,
    /// Neighbouring bit patterns, which differ only in their low digits.
    Close,
    Equal,
    Sorted,
    Reversed,
}

pub fn from_bits<T: Element>(bits: u128) -> T {
    let bytes = bits.to_le_bytes();
    // SAFETY: no element has more than 16 bytes, and any bits are a valid one.
    unsafe { bytes.as_ptr().cast::<T>().read_unaligned() }
}

pub fn to_bits<T: Element>(value: T) -> u128 {
    let mut bytes = [0; 16];
    // SAFETY: as above, and no element has padding.
    unsafe { bytes.as_mut_ptr().cast::<T>().write_unaligned(value) };
    u128::from_le_bytes(bytes)
}

pub fn any<T: Element>(random: &mut Random) -> T {
    from_bits(u128::from(random.bits()) << 64 | u128::from(random.bits()))
}

/// The type's own order, with every NaN at its top.
pub fn compare<T: Real>(a: &T, b: &T) -> Ordering {
    let is_nan = |x: &T| x.partial_cmp(x).is_none();
    a.partial_cmp(b).unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)))
}

impl Keys {
    pub const ALL: [Keys; 7] = {
        use Keys::*;
        [Random, Special, Few, Close, Equal, Sorted, Reversed]
    };

    pub fn draw<T: Real>(self, len: usize, random: &mut Random) -> Vec<T> {
        let (bits, few) = (8 * size_of::<T>(), [(); 5].map(|()| any::<T>(random)));
        let mut one = || match self {
            Keys::Random | Keys::Sorted | Keys::Reversed => any(random),
            Keys::Special => {
                // The exponent of each float is one of these runs of ones.
                let (sign, ones) = (1_u128 << (bits - 1), random.pick(&[0, 4, 5, 8, 11, 63]));
                let magnitude =
                    (sign - (sign >> ones).max(1)).wrapping_add(random.pick(&[0, 0, 1, !0]));
                from_bits(magnitude ^ random.pick(&[0, sign]))
            }
            Keys::Few => random.pick(&few),
            Keys::Close => from_bits(to_bits(few[0]) ^ random.below(700) as u128),
            Keys::Equal => few[0],
        };
        let mut keys: Vec<T> = (0..len).map(|_| one()).collect();
        match self {
            Keys::Sorted => keys.sort_by(compare),
            Keys::Reversed => keys.sort_by(|a, b| compare(b, a)),
            _ => {}
        }
        keys
    }
}
