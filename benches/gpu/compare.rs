//! Whether an output of the GPU is the CPU's.
//!
//! The devices may add in different orders, and their elementary functions may differ in the last bits of an
//! f32. So a narrow float may be one step off, but seldom: a sum that misses a term moves many of them.

use rayon::prelude::*;
use tilex::{
    AnyLayout, Cpu, Device, Real, Result, Storable, View, bf16, e2m1, e4m3, e5m2, e8m0, f16,
};

/// The relative error of arithmetic in `f32`.
const F32_ERROR: f64 = 1e-5;
/// What cancellation may add to a float's error: this many times the relative error of the output's root mean square.
const CANCELLATION: f64 = 3.0;
/// The share of an output of narrow floats that may round the other way.
const OFF_BY_A_STEP: f64 = 0.01;

pub enum Tolerance {
    Exact,
    Relative(f64),
    /// The greatest relative distance between neighbouring normal values, and the distance between subnormals.
    Step(f64, f64),
}

pub trait Compared: Storable<Widened: Real> {
    const TOLERANCE: Tolerance;
}

macro_rules! tolerances {
    ($($($type:ty),+ => $tolerance:expr;)*) => {$($(
        impl Compared for $type {
            const TOLERANCE: Tolerance = $tolerance;
        }
    )+)*};
}

tolerances! {
    u8, i8, i32, i64, e2m1, e8m0 => Tolerance::Exact;
    f32 => Tolerance::Relative(F32_ERROR);
    f64 => Tolerance::Relative(1e-12);
    f16 => Tolerance::Step(1.0 / 1024.0, 6e-8);
    bf16 => Tolerance::Step(1.0 / 128.0, 0.0);
    e4m3 => Tolerance::Step(1.0 / 8.0, 1.0 / 512.0);
    e5m2 => Tolerance::Step(1.0 / 4.0, 1.0 / 65536.0);
}

/// What is wrong with `actual`, if anything. Both buffers were zeros before the call.
pub fn difference<T: Compared>(
    layout: &AnyLayout,
    expected: &[u8],
    actual: &[u8],
    slack: f64,
) -> Result<Option<String>> {
    if expected.iter().all(|&byte| byte == 0) {
        return Ok(Some("the CPU gives only zeros, so the check would show nothing".into()));
    }
    if expected.par_chunks(1 << 20).zip_eq(actual.par_chunks(1 << 20)).all(|(a, b)| a == b) {
        return Ok(None);
    }
    let (cpu, len) = (Cpu::new(), layout.len());
    let views =
        (View::from_bytes::<T>(expected, 0, layout)?, View::from_bytes::<T>(actual, 0, layout)?);
    let typical = cpu.map_reduce(views.0, |x| (x.to::<f64>() * x.to::<f64>()).mean().sqrt())?;
    let cancelled = slack * CANCELLATION * typical;
    let tolerance = if slack == 0.0 { Tolerance::Exact } else { T::TOLERANCE };
    let (relative, absolute, may_differ) = match tolerance {
        Tolerance::Exact => (0.0, 0.0, 0),
        Tolerance::Relative(error) => (error, error * cancelled, len),
        Tolerance::Step(normal, subnormal) => {
            (normal, subnormal + F32_ERROR * cancelled, 2 + (OFF_BY_A_STEP * len as f64) as usize)
        }
    };
    let (unequal, far, first) = cpu.map_reduce(views, |(expected, actual)| {
        let (expected, actual) = (expected.to::<f64>(), actual.to::<f64>());
        let far = !(expected - actual).abs().le(expected.abs() * relative + absolute);
        (expected.ne(actual).count(), far.count(), far.to::<u8>().argmax())
    })?;
    if far > 0 {
        let mut index: Vec<usize> = layout.shape().collect();
        let mut rest = first as usize;
        for extent in index.iter_mut().rev() {
            (rest, *extent) = (rest / *extent, rest % *extent);
        }
        let offset = layout.offset_at(&index).expect("an element") as usize;
        let read =
            |bytes| cpu.read(View::from_bytes::<T>(bytes, offset, AnyLayout::new(&[], &[], 0)?)?);
        let (expected, actual) = (read(expected)?[0], read(actual)?[0]);
        return Ok(Some(format!(
            "{far} of {len} elements are wrong: {index:?} is {actual:?}, but {expected:?} on the CPU"
        )));
    }
    Ok(match unequal as usize {
        0 => Some("something is written outside the view, or a zero has the other sign".into()),
        unequal if unequal > may_differ => Some(format!(
            "{unequal} of {len} elements are a step from the CPU's, and {may_differ} may be"
        )),
        _ => None,
    })
}
