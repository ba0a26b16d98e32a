//! Max and min of every real type, as the maximum of signed integer keys of the same width.

use std::marker::PhantomData;
use std::ops::{BitAnd, BitXor};

use super::Batch;
use super::fold::{Fold, Folder, Monoid};
use crate::cpu::isa::{Compiled, Isa, Kernel};
use crate::element::kind::{Class, Kind};

/// A signed integer that stands for the bits of any real type of its size.
pub trait Key: Copy + Ord + BitAnd<Output = Self> + BitXor<Output = Self> + Into<i64> {
    const MIN: Self;
    const MAX: Self;

    fn truncate(value: i64) -> Self;
    /// All ones if negative, else zero.
    fn sign_mask(self) -> Self;
    fn minus(self, other: Self) -> Self;
}

macro_rules! keys {
    ($($type:ty),*) => {$(
        impl Key for $type {
            const MIN: Self = <$type>::MIN;
            const MAX: Self = <$type>::MAX;

            #[inline(always)]
            fn truncate(value: i64) -> Self {
                value as $type
            }

            #[inline(always)]
            fn sign_mask(self) -> Self {
                self >> (<$type>::BITS - 1)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
        }
    )*};
}
keys!(i8, i16, i32, i64);

/// How the bits of one type become keys, so that the wanted extreme has the greatest.
#[derive(Clone, Copy, Default)]
pub struct Keying {
    /// The bits to flip first: they turn a minimum into a maximum, and unsigned order into signed.
    flip: i64,
    /// A float's bits other than the sign; 0 for an integer.
    magnitude: i64,
    /// A float's fraction bits; 0 for an integer.
    fraction: i64,
}

impl Keying {
    pub fn new(kind: Kind, seeks_least: bool) -> Self {
        let sign = -1 << (8 * kind.part().size() - 1);
        let fraction_bits = match kind {
            Kind::F16 => half::f16::MANTISSA_DIGITS - 1,
            Kind::Bf16 => half::bf16::MANTISSA_DIGITS - 1,
            Kind::F32 => f32::MANTISSA_DIGITS - 1,
            Kind::F64 => f64::MANTISSA_DIGITS - 1,
            _ => 0,
        };
        let reverse = -i64::from(seeks_least);
        let (flip, magnitude) = match kind.class() {
            Class::Signed => (reverse, 0),
            Class::Unsigned => (reverse ^ sign, 0),
            Class::Float | Class::Complex => (reverse & sign, !sign),
        };
        Keying { flip, magnitude, fraction: (1 << fraction_bits) - 1 }
    }

    /// Turns a float's sign and magnitude into ones' complement, or back.
    #[inline(always)]
    fn complement<K: Key>(self, bits: K) -> K {
        bits ^ (bits.sign_mask() & K::truncate(self.magnitude))
    }

    /// A key that can be decoded. The subtraction wraps the negative NaNs, which would be least,
    /// round to the top beside the positive ones.
    #[inline(always)]
    pub fn encode<K: Key>(self, bits: K) -> K {
        self.complement(bits ^ K::truncate(self.flip)).minus(K::truncate(self.fraction))
    }

    #[inline(always)]
    pub fn decode<K: Key>(self, key: K) -> K {
        self.complement(key.minus(K::truncate(-self.fraction))) ^ K::truncate(self.flip)
    }

    /// A key under which the two zeros are equal, and so are all NaNs. It is written in masks,
    /// because a choice between values keeps a search for the greatest from vectorising.
    #[inline(always)]
    pub fn rank<K: Key>(self, bits: K) -> K {
        let is_float = K::truncate(-i64::from(self.magnitude != 0));
        let (mask, limit) = match self.magnitude {
            0 => (K::truncate(-1), K::MAX),
            magnitude => (K::truncate(magnitude), K::truncate(magnitude - self.fraction + 1)),
        };
        let flipped = bits ^ K::truncate(self.flip);
        // Every NaN becomes the first one past infinity, and loses its sign.
        let size = (flipped & mask).min(limit);
        let negative = (flipped & size.minus(limit)).sign_mask() & is_float;
        (size ^ negative).minus(negative)
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Greatest<K>(K);

impl<K: Key> Monoid for Greatest<K> {
    const EMPTY: Self = Greatest(K::MIN);

    #[inline(always)]
    fn join(self, other: Self) -> Self {
        Greatest(self.0.max(other.0))
    }
}

impl<K: Key> Fold for Greatest<K> {
    type Item = K;
    type Lane = Self;
    type Total = Self;

    #[inline(always)]
    fn lift(bits: K, keying: Keying) -> Self {
        Greatest(keying.encode(bits))
    }

    #[inline(always)]
    fn widen(lane: Self) -> Self {
        lane
    }
}

struct Decode<K>(PhantomData<K>);

impl<K: Key> Kernel for Decode<K> {
    type Arguments = Batch;

    #[inline(always)]
    unsafe fn run(batch: &Batch) {
        let keying = batch.constants.keying;
        // SAFETY: the caller's promise.
        unsafe { batch.map(|key: K| keying.decode(key)) }
    }
}

/// The folder for elements of `size` bytes, and the stage from its totals back to elements.
pub fn kernels(isa: Isa, size: usize) -> (Folder, Compiled<Batch>) {
    fn of<K: Key>(isa: Isa) -> (Folder, Compiled<Batch>) {
        (Folder::of::<Greatest<K>>(isa), isa.compile::<Decode<K>>())
    }
    match size {
        1 => of::<i8>(isa),
        2 => of::<i16>(isa),
        4 => of::<i32>(isa),
        _ => of::<i64>(isa),
    }
}
