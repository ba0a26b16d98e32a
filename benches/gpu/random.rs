//! Seeded random numbers, each made from its index alone, so that threads can share the work.

use std::any::type_name;
use std::f32::consts::TAU;

use rayon::prelude::*;
use tilex::{Storable, bf16, e4m3, e5m2, f16, u4};

/// The output function of SplitMix64.
fn scramble(index: u64) -> u64 {
    let x = index.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ x >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let x = (x ^ x >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ x >> 31
}

/// Number `index` of a sequence that is uniform in `[0, 1)`.
pub fn uniform(seed: u32, index: usize) -> f64 {
    (scramble((u64::from(seed) << 32) + index as u64) >> 11) as f64 / (1_u64 << 53) as f64
}

/// The sum of four uniform numbers: nearly normal, of variance 1, and never zero.
fn normal(bits: u64) -> f32 {
    let sum: i32 = [0, 16, 32, 48].map(|shift| i32::from((bits >> shift) as u16)).iter().sum();
    (sum as f32 - 131_069.5) / 37_837.0
}

pub trait Sample: Storable {
    /// Fills one element, or one byte of a narrower type.
    fn write(bits: u64, bytes: &mut [u8]);
}

macro_rules! samples {
    ($($($type:ty),+ => |$bits:ident| $value:expr;)*) => {$($(
        impl Sample for $type {
            #[inline]
            fn write($bits: u64, bytes: &mut [u8]) {
                bytes.copy_from_slice(&$value.to_ne_bytes());
            }
        }
    )+)*};
}

samples! {
    u4, u8, i8 => |bits| bits as u8;
    i16 => |bits| bits as i16;
    i32 => |bits| bits as i32;
    // Class labels.
    i64 => |bits| bits % 100;
    e4m3 => |bits| e4m3::from_f32(normal(bits)).to_bits();
    e5m2 => |bits| e5m2::from_f32(normal(bits)).to_bits();
    f16 => |bits| f16::from_f32(normal(bits));
    bf16 => |bits| bf16::from_f32(normal(bits));
    f32 => |bits| normal(bits);
    // The factor fills the bits that an f32 lacks.
    f64 => |bits| f64::from(normal(bits)) * (1.0 + 1e-8);
}

/// `len` bytes of random elements, which differ from type to type.
pub fn bytes<T: Sample>(len: usize) -> Vec<u8> {
    const CHUNK: usize = 1 << 20;
    let seed =
        type_name::<T>().bytes().fold(0, |seed, letter| scramble(seed + u64::from(letter)) >> 1);
    let mut bytes = vec![0; len];
    bytes.par_chunks_mut(CHUNK).enumerate().for_each(|(number, chunk)| {
        let indices = seed + (number * CHUNK) as u64..;
        for (element, index) in chunk.chunks_exact_mut(size_of::<T>()).zip(indices) {
            T::write(scramble(index), element);
        }
    });
    bytes
}

/// Unlike those of [`bytes`], these floats have true tails and few ties, which matters to a sort or a selection.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Distribution {
    Normal,
    /// From 0 to just below 1.
    Uniform,
}

/// `len` bytes of `f32`.
pub fn floats(distribution: Distribution, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    bytes.par_chunks_exact_mut(size_of::<f32>()).enumerate().for_each(|(index, element)| {
        let bits = scramble(((distribution as u64 + 1) << 48) + index as u64);
        let [first, second] =
            [40, 0].map(|shift| (bits >> shift & 0xFF_FFFF) as f32 / (1 << 24) as f32);
        let number = match distribution {
            Distribution::Normal => (-2.0 * (1.0 - first).ln()).sqrt() * (TAU * second).cos(),
            Distribution::Uniform => first,
        };
        element.copy_from_slice(&number.to_ne_bytes());
    });
    bytes
}

/// A seeded sequence of choices.
pub struct Draw(u64);

impl Draw {
    pub fn new(seed: usize) -> Self {
        Draw(scramble(seed as u64 + 1) >> 1)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0 += 1;
        (scramble(self.0) % bound as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// The numbers below `len`, in a random order.
    pub fn order(&mut self, len: usize) -> Vec<usize> {
        let mut rest: Vec<usize> = (0..len).collect();
        (1..=len).rev().map(|left| rest.swap_remove(self.below(left))).collect()
    }
}
