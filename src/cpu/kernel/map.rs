//! The steps of a chain, in each working type.

use num_complex::Complex;

use super::{Batch, stage};
use crate::cpu::isa::{Compiled, Isa};
use crate::element::kind::Kind;
use crate::element::{C32, C64};
use crate::op::pipeline::Step;

/// The kernel of `step` on a working type, or none if it leaves the bits as they are.
pub fn step(isa: Isa, step: Step, operand: Kind) -> Option<Compiled<Batch>> {
    macro_rules! real {
        ($type:ty) => {
            match step {
                Step::Conjugate => return None,
                Step::Neg => stage!(isa, |x: $type| -x),
                Step::Abs => stage!(isa, |x: $type| x.abs()),
                Step::Square | Step::NormSqr => stage!(isa, |x: $type| x * x),
                Step::Sqrt => stage!(isa, |x: $type| x.sqrt()),
                Step::Round => stage!(isa, |x: $type| x.round_ties_even()),
                Step::Clamp => {
                    stage!(isa, |x: $type, min, max| clamp(x, min as $type, max as $type))
                }
                Step::Affine => {
                    stage!(isa, |x: $type, scale, shift| x.mul_add(scale as $type, shift as $type))
                }
            }
        };
    }
    macro_rules! complex {
        ($type:ty, $part:ty, $magnitude:ident) => {
            match step {
                Step::Conjugate => stage!(isa, |z: $type| Complex::new(z.re, -z.im)),
                Step::Neg => stage!(isa, |z: $type| Complex::new(-z.re, -z.im)),
                Step::Abs => stage!(isa, |z: $type| $magnitude(z)),
                Step::Square => stage!(isa, |z: $type| z * z),
                Step::NormSqr => stage!(isa, |z: $type| z.re * z.re + z.im * z.im),
                Step::Affine => stage!(isa, |z: $type, scale, shift| {
                    Complex::new(
                        z.re.mul_add(scale as $part, shift as $part),
                        z.im * scale as $part,
                    )
                }),
                Step::Sqrt | Step::Round | Step::Clamp => {
                    unreachable!("{step:?} is for real types")
                }
            }
        };
    }
    Some(match (operand, step) {
        (Kind::F32, _) => real!(f32),
        (Kind::F64, _) => real!(f64),
        (Kind::C32, _) => complex!(C32, f32, magnitude_c32),
        (Kind::C64, _) => complex!(C64, f64, magnitude_c64),
        (_, Step::Conjugate) | (Kind::U64, Step::Abs) => return None,
        (Kind::I64, Step::Abs) => stage!(isa, |x: i64| x.wrapping_abs()),
        (Kind::I64 | Kind::U64, Step::Neg) => stage!(isa, |x: i64| x.wrapping_neg()),
        (Kind::I64 | Kind::U64, Step::Square) => stage!(isa, |x: i64| x.wrapping_mul(x)),
        _ => unreachable!("{operand:?} is not a working type of {step:?}"),
    })
}

/// Divides each part of a mean's sum by the first parameter.
pub fn divide(isa: Isa, sum: Kind) -> Compiled<Batch> {
    match sum {
        Kind::F32 => stage!(isa, |x: f32, count, _| x / count as f32),
        Kind::F64 => stage!(isa, |x: f64, count, _| x / count),
        Kind::C32 => stage!(isa, |z: C32, count, _| z / count as f32),
        Kind::C64 => stage!(isa, |z: C64, count, _| z / count),
        _ => unreachable!("{sum:?} is not the type of a mean"),
    }
}

/// As the standard `clamp`, without its check of the bounds.
#[inline(always)]
fn clamp<T: PartialOrd>(value: T, min: T, max: T) -> T {
    let raised = if value < min { min } else { value };
    if raised > max { max } else { raised }
}

/// The squares of any two `f32` fit in `f64`, so this needs none of `hypot`'s scaling.
#[inline(always)]
fn magnitude_c32(z: C32) -> f32 {
    let (re, im) = (f64::from(z.re), f64::from(z.im));
    let magnitude = (re * re + im * im).sqrt() as f32;
    if z.re.is_infinite() | z.im.is_infinite() { f32::INFINITY } else { magnitude }
}

#[inline(always)]
fn magnitude_c64(z: C64) -> f64 {
    // The C library gives NaN for an infinity beside a signalling NaN.
    if z.re.is_infinite() | z.im.is_infinite() { f64::INFINITY } else { z.re.hypot(z.im) }
}
