//! The rules of conversions and transforms, each with its stated value.

use tilex::conformance::ulp_error;
use tilex::op::{self, Transform};
use tilex::{Complex, Device, Element, Result, View, ViewMut, bf16, f16};

use crate::calls::{assert_refused, dense, reduce, transform};

type C32 = Complex<f32>;

fn one<U: Element, T: Element>(
    device: &impl Device,
    op: impl Transform<T, U>,
    value: T,
) -> Result<U> {
    Ok(transform(device, op, &[value])?[0])
}

fn bits(z: C32) -> (u32, u32) {
    (z.re.to_bits(), z.im.to_bits())
}

fn a_float_is_rounded_once<D: Device>(device: &D) -> Result<()> {
    let two = |exponent| 2_f64.powi(exponent);
    assert_eq!(one::<f16, _>(device, op::Identity, 1.0 + two(-11) + two(-40))?.to_bits(), 0x3C01);
    assert_eq!(one::<bf16, _>(device, op::Identity, 1.0 + two(-8) + two(-30))?.to_bits(), 0x3F81);
    assert_eq!(
        one::<bf16, i32>(device, op::Identity, (1 << 24) + (1 << 16) + 1)?.to_bits(),
        0x4B81
    );
    Ok(())
}

fn nan_stays_nan<D: Device>(device: &D) -> Result<()> {
    assert!(one::<bf16, _>(device, op::Identity, f32::from_bits(0x7F80_0001))?.is_nan());
    assert!(one::<f16, _>(device, op::Identity, f64::from_bits(0x7FF0_0000_0000_0001))?.is_nan());
    Ok(())
}

fn an_integer_is_as_rust_casts<D: Device>(device: &D) -> Result<()> {
    let saturated: Vec<i32> = transform(device, op::Identity, &[f32::NAN, f32::INFINITY])?;
    assert_eq!(saturated, [0, i32::MAX]);
    assert_eq!(one::<i64, _>(device, op::Identity, f64::NAN)?, 0);
    assert_eq!(one::<u32, _>(device, op::Identity, -3_f32)?, 0);
    assert_eq!(one::<u8, _>(device, op::Identity, 300_i32)?, 44);
    Ok(())
}

fn identity_copies_bits<D: Device>(device: &D) -> Result<()> {
    let singles = [0x7F80_0001, 0xFFC1_2345, 0x8000_0000];
    let copied: Vec<f32> = transform(device, op::Identity, &singles.map(f32::from_bits))?;
    assert_eq!(copied.into_iter().map(f32::to_bits).collect::<Vec<_>>(), singles);
    let halves = [0x7C01, 0xFE55, 0x8000];
    let copied: Vec<f16> = transform(device, op::Identity, &halves.map(f16::from_bits))?;
    assert_eq!(copied.into_iter().map(f16::to_bits).collect::<Vec<_>>(), halves);
    Ok(())
}

fn conjugate_converts_then_flips<D: Device>(device: &D) -> Result<()> {
    let (above, below) = (C32::new(3.0, 0.0), C32::new(3.0, -0.0));
    assert_eq!(bits(one(device, op::Conjugate, above)?), bits(below));
    assert_eq!(bits(one(device, op::Conjugate, below)?), bits(above));
    assert_eq!(bits(one(device, op::Conjugate, 3_f32)?), bits(below));
    assert_eq!(one::<f32, _>(device, op::Conjugate, -3_i32)?, -3.0);
    Ok(())
}

fn a_chain_widens_and_converts_once<D: Device>(device: &D) -> Result<()> {
    assert_eq!(reduce(device, op::Square.then(op::Sum), &[f16::from_f32(300.0)])?, 90000_f32);
    let quantise = op::Affine { scale: 100.0, shift: 0.0 }.then(op::Round);
    assert_eq!(one::<i8, _>(device, quantise, 0.009_f32)?, 1);
    // f32 cannot hold the first result, and f64 could have held the second.
    let add = op::Affine { scale: 1.0, shift: 16_777_216.0 };
    assert_eq!(one::<f64, _>(device, add, 1_i32)?, 16_777_217.0);
    assert_eq!(one::<f64, _>(device, add, 1_i16)?, 16_777_216.0);
    Ok(())
}

fn integer_chains_wrap_in_64_bits<D: Device>(device: &D) -> Result<()> {
    assert_eq!(one::<i32, _>(device, op::Abs, -128_i8)?, 128);
    assert_eq!(one::<i64, _>(device, op::Abs, i64::MIN)?, i64::MIN);
    assert_eq!(one::<u64, _>(device, op::Abs, u64::MAX)?, u64::MAX);
    assert_eq!(one::<f32, _>(device, op::Neg, 200_u8)?, -200.0);
    assert_eq!(one::<i64, _>(device, op::Square, (1_i64 << 32) + 1)?, (1 << 33) + 1);
    assert_eq!(reduce(device, op::Abs.then(op::Max), &[5_i8, -128])?, 128_i64);
    Ok(())
}

fn only_affine_is_fused<D: Device>(device: &D) -> Result<()> {
    // The square of x is 1 + 2^-11 + 2^-24, whose last term only a fused operation keeps.
    let (x, square) = (1.0 + 1_f32 / 4096.0, 1.0 + 1_f32 / 2048.0);
    assert_eq!(
        one::<f32, _>(device, op::Affine { scale: x, shift: -square }, x)?,
        f32::EPSILON / 2.0
    );
    let subtract = op::Affine { scale: 1.0, shift: -square };
    assert_eq!(one::<f32, _>(device, op::Square.then(subtract), x)?, 0.0);
    assert_eq!(one::<C32, _>(device, op::Square, C32::new(x, x))?.re, 0.0);
    Ok(())
}

fn round_and_sqrt_are_exact<D: Device>(device: &D) -> Result<()> {
    let rounded: Vec<f32> = transform(device, op::Round, &[2.5_f32, 3.5, -2.5])?;
    assert_eq!(rounded, [2.0, 4.0, -2.0]);
    assert_eq!(one::<f32, _>(device, op::Sqrt, 2_f32)?, std::f32::consts::SQRT_2);
    assert_eq!(one::<f64, _>(device, op::Sqrt, 2_f64)?, std::f64::consts::SQRT_2);
    Ok(())
}

fn clamp_keeps_nan_and_needs_ordered_bounds<D: Device>(device: &D) -> Result<()> {
    let clamp = |min: f64, max| {
        transform::<D, f32, f32>(device, op::Clamp { min, max }, &[-5.0, -0.0, 5.0, f32::NAN])
    };
    let clamped = clamp(0.0, 1.0)?;
    assert_eq!(
        [clamped[0], clamped[1], clamped[2]].map(f32::to_bits),
        [0.0, -0.0, 1.0].map(f32::to_bits)
    );
    assert!(clamped[3].is_nan());
    assert_eq!(clamp(-2.0, 3.0)?[..3], [-2.0, 0.0, 3.0]);
    assert_refused(clamp(7.0, 3.0), &["7", "3"]);
    assert_refused(clamp(f64::NAN, 3.0), &["NaN"]);
    assert_refused(clamp(0.0, f64::NAN), &["NaN"]);
    Ok(())
}

fn complex_magnitudes<D: Device>(device: &D) -> Result<()> {
    assert!(ulp_error(one::<f32, _>(device, op::Abs, C32::new(3e30, 4e30))?, 5e30).abs() <= 2.0);
    assert!(ulp_error(one::<f32, _>(device, op::Abs, C32::new(3e-30, 4e-30))?, 5e-30).abs() <= 2.0);
    assert!(
        ulp_error(one::<f64, _>(device, op::Abs, Complex::new(3e300, 4e300))?, 5e300).abs() <= 2.0
    );
    assert_eq!(one::<f32, _>(device, op::NormSqr, C32::new(3.0, 4.0))?, 25.0);
    Ok(())
}

fn a_real_gains_a_positive_zero<D: Device>(device: &D) -> Result<()> {
    assert_eq!(bits(one(device, op::Identity, -3_i32)?), bits(C32::new(-3.0, 0.0)));
    assert_eq!(bits(one(device, op::Neg, 3_f32)?), bits(C32::new(-3.0, 0.0)));
    Ok(())
}

fn only_the_in_place_call_changes_its_input<D: Device>(device: &D) -> Result<()> {
    let (mut source, mut other) = (device.upload(&[1_i32, -2])?, device.zeros::<i32>(2)?);
    let view = View::new(&source, dense(&[2]))?;
    device.transform(op::Neg, view, ViewMut::new(&mut other, dense(&[2]))?)?;
    device.reduce_axes(op::Neg.then(op::Sum), view, [0], ViewMut::new(&mut other, dense(&[]))?)?;
    assert_eq!(device.reduce(op::Square.then(op::Sum), view)?, 5);
    assert_eq!((device.download(&source)?, device.download(&other)?), (vec![1, -2], vec![1, 2]));
    device.transform_in_place(op::Neg, ViewMut::new(&mut source, dense(&[2]))?)?;
    assert_eq!(device.download(&source)?, [-1, 2]);
    Ok(())
}

fn another_rank_is_refused_as_another_shape<D: Device>(device: &D) -> Result<()> {
    let (source, mut results) = (device.zeros::<u8>(24)?, device.zeros::<u8>(24)?);
    let (from, to) =
        (View::new(&source, dense(&[4, 6]))?, ViewMut::new(&mut results, dense(&[24]))?);
    let refusal = device.transform(op::Identity, from, to);
    assert!(refusal.as_ref().is_err_and(|error| !error.to_string().contains("reduced")));
    assert_refused(refusal, &["has rank 1", "needs rank 2", "the source's shape"]);
    Ok(())
}

on_every_device!(
    each_architecture:
    another_rank_is_refused_as_another_shape,
    a_float_is_rounded_once,
    nan_stays_nan,
    an_integer_is_as_rust_casts,
    identity_copies_bits,
    conjugate_converts_then_flips,
    a_chain_widens_and_converts_once,
    integer_chains_wrap_in_64_bits,
    only_affine_is_fused,
    round_and_sqrt_are_exact,
    clamp_keeps_nan_and_needs_ordered_bounds,
    complex_magnitudes,
    a_real_gains_a_positive_zero,
    only_the_in_place_call_changes_its_input,
);
