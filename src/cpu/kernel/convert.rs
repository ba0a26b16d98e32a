//! Conversions between element types.

use half::{bf16, f16};

use super::{Batch, elementwise};
use crate::cpu::isa::{Compiled, Isa};
use crate::element::convert::convert;
use crate::element::kind::{Class, Kind};
use crate::element::public::{e2m1, e4m3, e5m2, e8m0, i4};
use crate::element::short_float::{f64_to_odd_f32, i64_to_odd_f32, u64_to_odd_f32};
use crate::element::{C32, C64, Element, Storable};

/// The next kernel on the way from `from` to `to`, if the bits change, and the type that it gives.
/// A detour is taken only where it rounds no extra time. A 4-bit value is its code, in a byte.
pub fn leg(isa: Isa, from: Kind, to: Kind) -> (Option<Compiled<Batch>>, Kind) {
    use Kind::*;

    let by = |kernel, next| (Some(kernel), next);
    let toward = |next| leg(isa, from, next);
    match from {
        Bool | U4 => (None, U8),
        I4 => by(elementwise!(isa.compile_once, |code: u8| i8::from(i4::from_bits(code))), I8),
        E2m1 | E4m3 | E5m2 | E8m0 | F16 | Bf16 => by(direct(isa, from, F32), F32),
        C32 | C64 => by(direct(isa, from, to), to),
        I8 | U8 | I16 | U16 | I32 | U32 | I64 | U64 | F32 | F64 => match to {
            Bool => unreachable!("nothing converts to bool"),
            I4 | U4 => match from {
                I8 | U8 => by(elementwise!(isa.compile_once, |x: u8| x & 0xF), to),
                F32 | F64 => by(saturating(isa, from, to), to),
                I16 | U16 | I32 | U32 | I64 | U64 => toward(U8),
                _ => unreachable!("no route leads from {from:?} to {to:?}"),
            },
            I8 | U8 | I16 | U16 | I32 | U32 | I64 | U64 => match from.class() {
                Class::Float => by(saturating(isa, from, to), to),
                Class::Signed | Class::Unsigned if from.size() == to.size() => (None, to),
                Class::Signed | Class::Unsigned => by(between_integers(isa, from, to.size()), to),
                Class::Bool | Class::Complex => unreachable!("{from:?} has a route of its own"),
            },
            E2m1 | E4m3 | E5m2 | E8m0 | F16 | Bf16 => match from {
                F32 => by(direct(isa, F32, to), to),
                F64 => by(elementwise!(isa.compile_narrow, |x: f64| f64_to_odd_f32(x)), F32),
                I64 => by(elementwise!(isa.compile_once, |x: i64| i64_to_odd_f32(x)), F32),
                U64 => by(elementwise!(isa.compile_once, |x: u64| u64_to_odd_f32(x)), F32),
                I32 | U32 => toward(F64),
                I8 | U8 | I16 | U16 => toward(F32),
                _ => unreachable!("no route leads from {from:?} to {to:?}"),
            },
            C32 | C64 if from != to.part() => toward(to.part()),
            F32 | F64 | C32 | C64 => by(direct(isa, from, to), to),
        },
    }
}

fn direct(isa: Isa, from: Kind, to: Kind) -> Compiled<Batch> {
    macro_rules! table {
        ($($compile:ident: $($from:ty => $to:ty),*;)*) => {
            match (from, to) {
                $($((<$from>::STORED, <$to>::STORED) => {
                    elementwise!(isa.$compile, |x: $from| convert::<$from, $to>(x))
                })*)*
                _ => unreachable!("no route has a leg from {from:?} to {to:?}"),
            }
        };
    }
    #[cfg(target_arch = "x86_64")]
    match (from, to) {
        (Kind::F16, Kind::F32) if isa.has_f16c() => return f16c::widen,
        (Kind::F32, Kind::F16) if isa.has_f16c() => return f16c::narrow,
        _ => {}
    }
    table! {
        compile: i8 => f32, u8 => f32, bf16 => f32, f32 => bf16, f32 => e4m3;
        compile_narrow: i16 => f32, u16 => f32, i32 => f32, u32 => f32, f64 => f32, f32 => f64;
        compile_narrow: e2m1 => f32, e4m3 => f32, e5m2 => f32, e8m0 => f32;
        compile_narrow: f32 => e2m1, f32 => e5m2, f32 => e8m0;
        compile_narrow: i8 => f64, u8 => f64, i16 => f64, u16 => f64, i32 => f64, u32 => f64;
        compile_once: i64 => f32, u64 => f32, i64 => f64, u64 => f64, f16 => f32, f32 => f16;
        compile_once: f32 => C32, f64 => C64, C32 => C64, C64 => C32;
    }
}

/// Rust's `as` from a float to an integer, in a form that vectorises, which `as` itself does not on x86.
fn saturating(isa: Isa, from: Kind, to: Kind) -> Compiled<Batch> {
    macro_rules! saturate {
        ($compile:ident, $float:ty, $integer:ty, $via:ty, $min:expr, $max:expr, $mask:expr) => {
            elementwise!(isa.$compile, |x: $float| {
                const LOW: $float = $min as $float;
                const HIGH: $float = (($max as i128 + 1) as $float).next_down();

                let number = if x.is_nan() { 0.0 } else { x };
                let raised = if number > LOW { number } else { LOW };
                let limited = if raised < HIGH { raised } else { HIGH };
                // SAFETY: it is finite, and its whole part is within the integer type.
                let whole = unsafe { limited.to_int_unchecked::<$via>() } as $integer;
                let falls_short = const { (HIGH as $integer) < $max };
                (if falls_short && x > HIGH { $max } else { whole }) & $mask
            })
        };
    }
    macro_rules! table {
        ($($kind:ident: $single:ident, $double:ident, $integer:ty, $via:ty, $($limit:expr),*;)*) => {
            match (from, to) {
                $(
                    (Kind::F32, Kind::$kind) => saturate!($single, f32, $integer, $via, $($limit),*),
                    (Kind::F64, Kind::$kind) => saturate!($double, f64, $integer, $via, $($limit),*),
                )*
                _ => unreachable!("no route has a leg from {from:?} to {to:?}"),
            }
        };
    }
    table! {
    //  to   from f32        from f64        type via  least     greatest  bits
        I4:  compile_narrow, compile_once,   i8,  i32, -8,       7,        0xF;
        U4:  compile_narrow, compile_once,   u8,  i32, 0,        15,       0xF;
        I8:  compile,        compile_once,   i8,  i32, i8::MIN,  i8::MAX,  !0;
        U8:  compile,        compile_once,   u8,  i32, 0,        u8::MAX,  !0;
        I16: compile_narrow, compile_once,   i16, i32, i16::MIN, i16::MAX, !0;
        U16: compile_narrow, compile_once,   u16, i32, 0,        u16::MAX, !0;
        I32: compile_narrow, compile_narrow, i32, i32, i32::MIN, i32::MAX, !0;
        U32: compile_narrow, compile_once,   u32, u32, 0,        u32::MAX, !0;
        I64: compile_once,   compile_once,   i64, i64, i64::MIN, i64::MAX, !0;
        U64: compile_once,   compile_once,   u64, u64, 0,        u64::MAX, !0;
    }
}

/// The sign matters only to a source that is widened.
fn between_integers(isa: Isa, from: Kind, size: usize) -> Compiled<Batch> {
    macro_rules! table {
        ($($($kind:ident)|*: $from:ty => $($to:ty),*;)*) => {$(
            if matches!(from, $(Kind::$kind)|*) {
                $(if size == size_of::<$to>() {
                    return elementwise!(isa.compile_narrow, |x: $from| x as $to);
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
        let (from, to) = (batch.from[0].cast::<T>(), batch.to.cast::<U>());
        // SAFETY: no vector ends past `len`. The last may overlap the one before, which is harmless.
        unsafe {
            let Some(last) = batch.len.checked_sub(LANES) else {
                return (0..batch.len).for_each(|at| *to.add(at) = convert(*from.add(at)));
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
