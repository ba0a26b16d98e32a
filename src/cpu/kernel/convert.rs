//! Conversions between element types.

use std::marker::PhantomData;

use half::{bf16, f16};

use super::{Batch, stage};
use crate::cpu::isa::{Compiled, Isa, Kernel};
use crate::element::convert::convert;
use crate::element::kind::Kind;
use crate::element::{C32, C64, Element};

/// The next type on the way from `from` to `to`. A detour is taken only where it rounds no extra time.
pub fn next_on_route(from: Kind, to: Kind) -> Kind {
    let is_short_float = |kind| matches!(kind, Kind::F16 | Kind::Bf16);
    if is_short_float(from) || is_short_float(to) && from.size() <= 2 {
        Kind::F32
    } else if from.is_complex() || from == to.part() {
        to
    } else {
        to.part()
    }
}

struct Convert<T, U>(PhantomData<(T, U)>);

impl<T: Element, U: Element> Kernel for Convert<T, U> {
    type Arguments = Batch;

    #[inline(always)]
    unsafe fn run(batch: &Batch) {
        // SAFETY: the caller's promise.
        unsafe { batch.map(convert::<T, U>) }
    }
}

/// The kernel of one leg of a route, or none if it leaves the bits as they are.
pub fn kernel(isa: Isa, from: Kind, to: Kind) -> Option<Compiled<Batch>> {
    macro_rules! table {
        ($($from:ty => $($to:ty),*;)*) => {
            match (from, to) {
                $($((<$from>::KIND, <$to>::KIND) => isa.compile::<Convert<$from, $to>>(),)*)*
                _ => unreachable!("no route has a leg from {from:?} to {to:?}"),
            }
        };
    }
    if from.is_integer() && to.is_integer() {
        return (from.size() != to.size()).then(|| between_integers(isa, from, to.size()));
    }
    #[cfg(target_arch = "x86_64")]
    match (from, to) {
        (Kind::F16, Kind::F32) if isa.has_f16c() => return Some(f16c::widen),
        (Kind::F32, Kind::F16) if isa.has_f16c() => return Some(f16c::narrow),
        _ => {}
    }
    if to.is_integer() {
        return Some(saturating(isa, from, to));
    }
    Some(table! {
        i8 => f32, f64;
        u8 => f32, f64;
        i16 => f32, f64;
        u16 => f32, f64;
        i32 => f16, bf16, f32, f64;
        u32 => f16, bf16, f32, f64;
        i64 => f16, bf16, f32, f64;
        u64 => f16, bf16, f32, f64;
        f16 => f32;
        bf16 => f32;
        f32 => f16, bf16, f64, C32;
        f64 => f16, bf16, f32, C64;
        C32 => C64;
        C64 => C32;
    })
}

/// Rust's `as` from a float to an integer, in a form that vectorises, which `as` itself does not on x86.
fn saturating(isa: Isa, from: Kind, to: Kind) -> Compiled<Batch> {
    macro_rules! saturate {
        ($float:ty, $integer:ty, $via:ty) => {
            stage!(isa, |x: $float| {
                const LOW: $float = <$integer>::MIN as $float;
                const HIGH: $float = ((<$integer>::MAX as i128 + 1) as $float).next_down();

                let number = if x.is_nan() { 0.0 } else { x };
                let raised = if number > LOW { number } else { LOW };
                let limited = if raised < HIGH { raised } else { HIGH };
                // SAFETY: it is finite, and its whole part is within the integer type.
                let whole = unsafe { limited.to_int_unchecked::<$via>() } as $integer;
                let falls_short = const { (HIGH as $integer) < <$integer>::MAX };
                if falls_short && x > HIGH { <$integer>::MAX } else { whole }
            })
        };
    }
    macro_rules! table {
        ($($integer:ty: $via:ty),*) => {
            match (from, to) {
                $(
                    (Kind::F32, <$integer>::KIND) => saturate!(f32, $integer, $via),
                    (Kind::F64, <$integer>::KIND) => saturate!(f64, $integer, $via),
                )*
                _ => unreachable!("no route has a leg from {from:?} to {to:?}"),
            }
        };
    }
    table!(i8: i32, u8: i32, i16: i32, u16: i32, i32: i32, u32: u32, i64: i64, u64: u64)
}

/// The sign matters only to a source that is widened.
fn between_integers(isa: Isa, from: Kind, size: usize) -> Compiled<Batch> {
    macro_rules! table {
        ($($($kind:ident)|*: $from:ty => $($to:ty),*;)*) => {$(
            if matches!(from, $(Kind::$kind)|*) {
                $(if size == size_of::<$to>() {
                    return isa.compile::<Convert<$from, $to>>();
                })*
            }
        )*};
    }
    table! {
        I8: i8 => u16, u32, u64;
        U8: u8 => u16, u32, u64;
        I16: i16 => u32, u64;
        U16: u16 => u32, u64;
        I32: i32 => u64;
        U32: u32 => u64;
        I16 | U16: u16 => u8;
        I32 | U32: u32 => u8, u16;
        I64 | U64: u64 => u8, u16, u32;
    }
    unreachable!("{from:?} is no integer, or already has {size} bytes")
}

pub fn wide_sum_to_f64(isa: Isa) -> Compiled<Batch> {
    stage!(isa, |sum: i128| sum as f64)
}

/// The compiler cannot find these instructions by itself, since Rust has no stable `f16`.
#[cfg(target_arch = "x86_64")]
mod f16c {
    use std::arch::x86_64::{
        __m128i, __m256, _MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph,
    };

    use super::{Batch, Element, convert, f16};

    const LANES: usize = 8;

    /// # Safety
    /// As [`Batch`] states; `V` and `W` are vectors of [`LANES`] of `T` and of `U`.
    #[inline(always)]
    unsafe fn by_vectors<T: Element, U: Element, V, W>(batch: &Batch, rule: impl Fn(V) -> W) {
        let (from, to) = (batch.from.cast::<T>(), batch.to.cast::<U>());
        // SAFETY: no vector ends past `len`. The last may overlap the one before, which is harmless.
        unsafe {
            let Some(last) = batch.len.checked_sub(LANES) else {
                return batch.map(convert::<T, U>);
            };
            let vector = |at: usize| {
                to.add(at)
                    .cast::<W>()
                    .write_unaligned(rule(from.add(at).cast::<V>().read_unaligned()));
            };
            for index in 0..last.div_ceil(LANES) {
                vector(index * LANES);
            }
            vector(last);
        }
    }

    /// # Safety
    /// As [`Batch`] states, and the processor has F16C.
    #[target_feature(enable = "avx,f16c")]
    pub unsafe fn widen(batch: &Batch) {
        // SAFETY: the caller's promise.
        unsafe { by_vectors::<f16, f32, __m128i, __m256>(batch, |x| _mm256_cvtph_ps(x)) }
    }

    /// # Safety
    /// As [`widen`].
    #[target_feature(enable = "avx,f16c")]
    pub unsafe fn narrow(batch: &Batch) {
        let rule = |x| _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(x);
        // SAFETY: the caller's promise.
        unsafe { by_vectors::<f32, f16, __m256, __m128i>(batch, rule) }
    }
}
