//! Sines, cosines and tangents. An angle is reduced to whole quarter turns and a rest of about π/4 at most.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};
use std::mem::MaybeUninit;

use super::float::Float;

/// What the rounding of π/2 to `f64` lost.
pub const FRAC_PI_2_REST: f64 = 6.123233995736766e-17;

#[derive(Clone, Copy, PartialEq)]
pub enum Wave {
    Sine,
    Cosine,
    Tangent,
}

impl Wave {
    /// In the order of their numbers.
    pub const ALL: [Wave; 3] = [Wave::Sine, Wave::Cosine, Wave::Tangent];

    /// It takes slices, so that huge angles can be left to a second pass.
    #[inline(always)]
    pub fn of_each<T: Float>(self, angles: &[T], results: &mut [MaybeUninit<T>]) {
        let mut any_huge = false;
        for (result, &angle) in results.iter_mut().zip(angles) {
            any_huge |= is_huge(angle);
            result.write(self.of(angle, reduce(angle.abs())));
        }
        if any_huge {
            for (result, &angle) in results.iter_mut().zip(angles) {
                if is_huge(angle) {
                    result.write(self.of(angle, reduce_huge(angle.abs())));
                }
            }
        }
    }

    #[inline(always)]
    fn of<T: Float>(self, angle: T, Reduced { quarters, rest }: Reduced<T>) -> T {
        let square = rest * rest;
        let odd = square.polynomial(
            &[-0.16666654, 0.008332096, -0.00019505699],
            &[
                -0.1666666666666662,
                0.008333333333319759,
                -0.00019841269827678245,
                2.755731295088038e-6,
                -2.50506417416977e-8,
                1.5890032829369094e-10,
            ],
        );
        let even = square.polynomial(
            &[-0.5, 0.04166664, -0.0013887142, 2.4414254e-5],
            &[
                -0.5,
                0.04166666666666657,
                -0.001388888888886881,
                2.4801587286285235e-5,
                -2.755731345549265e-7,
                2.0875604268060843e-9,
                -1.135361074673433e-11,
            ],
        );
        let (sine, cosine) = ((rest * square).mul_add(odd, rest), square.mul_add(even, T::ONE));
        let (quarters, sign) = match self {
            Wave::Sine => (quarters, T::ONE.copysign(angle)),
            Wave::Cosine => (quarters + T::ONE, T::ONE),
            Wave::Tangent => {
                let is_odd = quarters.low_bit(0);
                let quotient =
                    (if is_odd { -cosine } else { sine }) / if is_odd { sine } else { cosine };
                return quotient * T::ONE.copysign(angle);
            }
        };
        (if quarters.low_bit(0) { cosine } else { sine })
            * if quarters.low_bit(1) { -sign } else { sign }
    }
}

/// The magnitude of an angle.
struct Reduced<T> {
    /// Counted in the low bits.
    quarters: T,
    rest: T,
}

/// Whether three parts of π/2 are too few. They do turn an infinity into NaN.
#[inline(always)]
fn is_huge<T: Float>(angle: T) -> bool {
    (angle.abs() > T::either(262_144.0, 1e12)) & (angle.abs() < T::INFINITY)
}

#[inline(always)]
fn reduce<T: Float>(angle: T) -> Reduced<T> {
    let quarters = angle.mul_add(T::of(FRAC_2_PI), T::ROUNDER);
    let back = T::ROUNDER - quarters;
    let rest = back.mul_add(T::of(FRAC_PI_2), angle);
    let rest = back.mul_add(T::either(-4.371139e-8, FRAC_PI_2_REST), rest);
    let rest = back.mul_add(T::either(-1.7151245e-15, -1.4973849048591698e-33), rest);
    Reduced { quarters, rest }
}

/// The bits of 2/π, from 64 places before the point.
#[rustfmt::skip]
const QUARTERS_PER_RADIAN: [u64; 20] = [
    0x0000000000000000, 0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041,
    0xFE5163ABDEBBC561, 0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E,
    0xE88235F52EBB4484, 0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B,
    0x1FF897FFDE05980F, 0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D,
    0x7527BAC7EBE5F17B, 0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB,
];

/// Payne and Hanek's method: the bits of 2/π that would give whole turns are skipped.
#[inline(never)]
fn reduce_huge<T: Float>(angle: T) -> Reduced<T> {
    let bits = angle.into().to_bits();
    let mantissa = u128::from(bits & ((1 << 52) - 1) | (1 << 52));
    // The angle is mantissa 2^(field - 1075). The first bit that counts makes two quarters of each unit.
    let first = (bits >> 52) as usize + 62 - 1075;
    let [high, middle, low] = [0, 1, 2].map(|word| {
        let pair = &QUARTERS_PER_RADIAN[first / 64 + word..];
        (u128::from(pair[0]) << 64 | u128::from(pair[1])) << (first % 64) >> 64
    });
    // A whole turn is 2^128.
    let turn = mantissa.wrapping_mul(high << 64 | middle).wrapping_add((mantissa * low) >> 64);
    let quarters = turn.wrapping_add(1 << 125) >> 126;
    let fraction = (turn << 2).cast_signed() >> 2;
    let rounded = fraction as f64;
    let lost = ((fraction - rounded as i128) as f64).mul_add(FRAC_PI_2, rounded * FRAC_PI_2_REST);
    let rest = rounded.mul_add(FRAC_PI_2, lost) / (1_u128 << 126) as f64;
    Reduced { quarters: T::of(quarters as f64) + T::ROUNDER, rest: T::of(rest) }
}
