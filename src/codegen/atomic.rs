//! Joining a number to an element that other threads may be changing.

use super::code::Width::{B32, B64, Pred};
use super::code::{Code, Reg, compute, emit, guard};
use super::convert::convert;
use super::function::extreme;
use super::number::{Number, arithmetic, ptx_type};
use super::{index, words};
use crate::element::kind::Kind;
use crate::formula::Combine;
use crate::lean::LeanArray;

/// The address is in shared memory if it has 32 bits. For a 4-bit type it counts halves of a byte.
///
/// Only such a type is put here: a wider one needs no atomic for that.
pub fn combine(code: &mut Code, how: Combine, only: Option<Reg>, address: Reg, value: Number) {
    let (kind, space) =
        (value.kind, if address.width == B32 { "cta.shared" } else { "gpu.global" });
    let update = |code: &mut Code| swap_until_joined(code, how, space, address, value);
    match (kind.is_integer(), how, only) {
        (true, Combine::Add, _) if kind.bits() == 64 && address.width == B32 => {
            add_halves(code, only, address, value.re)
        }
        (_, Combine::Add, _) if kind == Kind::F32 && address.width == B64 => {
            add_single(code, only, address, value)
        }
        (true, ..) | (_, Combine::Add, _) if kind.bits() >= 32 => {
            // A sum's bits are the same for either sign, and PTX has no signed one of 64.
            let ty = if how == Combine::Add && kind == Kind::I64 {
                ptx_type(Kind::U64)
            } else {
                ptx_type(kind)
            };
            emit!(
                code,
                "{}red.relaxed.{space}.{}.{ty} [{address}], {}",
                guard(only),
                name(how),
                value.re
            );
        }
        (.., Some(only)) => code.when(only, update),
        (.., None) => update(code),
    }
}

pub fn name(how: Combine) -> String {
    format!("{how:?}").to_lowercase()
}

/// In global memory the hardware takes a subnormal for 0. That changes no sum with a term of this size or more.
const LEAST_SAFE_TERM: f32 = f32::MIN_POSITIVE * (1 << 25) as f32;

fn add_single(code: &mut Code, only: Option<Reg>, address: Reg, value: Number) {
    let (x, size) = (value.re, compute!(code, B32, "abs.f32"; "{}", value.re));
    let is_tiny =
        compute!(code, Pred, "setp.lt.f32"; "{size}, 0f{:08X}", LEAST_SAFE_TERM.to_bits());
    let is_safe = code.not(is_tiny);
    let [is_tiny, is_safe] =
        [is_tiny, is_safe].mapped(|each| code.both(Some(each), only).unwrap_or(each));
    emit!(code, "@{is_safe} red.relaxed.gpu.global.add.f32 [{address}], {x}");
    code.when(is_tiny, |code| {
        let is_zero = compute!(code, Pred, "setp.eq.u32"; "{size}, 0");
        // Zeros are common, and change only a -0. They need not wait for an answer.
        let zero = |code: &mut Code| {
            compute!(code, B32, "atom.relaxed.gpu.global.cas.b32"; "[{address}], 0x80000000, {x}");
        };
        code.if_else(is_zero, zero, |code| {
            swap_until_joined(code, Combine::Add, "gpu.global", address, value)
        });
    });
}

/// Shared memory adds only 32 bits at once, and the high half of a count is seldom needed.
fn add_halves(code: &mut Code, only: Option<Reg>, address: Reg, value: Reg) {
    let ([low, high], before) = (code.halves(value), code.constant(B32, 0));
    emit!(code, "{}atom.relaxed.cta.shared.add.u32 {before}, [{address}], {low}", guard(only));
    compute!(code, B32, "add.cc.u32"; "{before}, {low}");
    let high = compute!(code, B32, "addc.u32"; "{high}, 0");
    let is_needed = compute!(code, Pred, "setp.ne.u32"; "{high}, 0");
    let is_needed = code.both(Some(is_needed), only);
    emit!(code, "{}red.relaxed.cta.shared.add.u32 [{address}+4], {high}", guard(is_needed));
}

/// For what the hardware has no atomic: a float's extreme, a sum of subnormals, and a type that is part of a word.
fn swap_until_joined(code: &mut Code, how: Combine, space: &str, address: Reg, value: Number) {
    let (kind, bits) = (value.kind, value.kind.bits());
    let (width, zero) = (if bits == 64 { B64 } else { B32 }, code.constant(B32, 0));
    let (word, shift) = match bits {
        32.. => (address, zero),
        _ => {
            let (halves, low) = (u32::from(bits < 8), index::resize(code, address, B32));
            let within = compute!(code, B32, "and.b32"; "{low}, {}", (4 << halves) - 1);
            let byte = compute!(code, B64, "shr.u64"; "{address}, {halves}");
            (
                compute!(code, B64, "and.b64"; "{byte}, -4"),
                compute!(code, B32, "shl.b32"; "{within}, {}", 3 - halves),
            )
        }
    };
    let own = if matches!(bits, 4 | 64) { value.re } else { words::pack(code, &[value])[0] };
    let (wide, seen) = (
        convert(code, value, kind.in_register()),
        compute!(code, width, "ld.relaxed.{space}.{width}"; "[{word}]"),
    );
    code.do_while(|code| {
        let lowered = compute!(code, width, "shr.{width}"; "{seen}, {shift}");
        let old = if bits == 64 {
            Number::real(kind, seen)
        } else {
            words::unpack(code, kind, &[lowered], 0)
        };
        let old = convert(code, old, wide.kind);
        let mut new = if how == Combine::Put {
            own
        } else if how == Combine::Add && kind == Kind::F32 {
            arithmetic(code, "add", lowered, own)
        } else if how == Combine::Add {
            compute!(code, B32, "add.u32"; "{lowered}, {own}")
        } else {
            // One of the two is stored as it is, so no conversion back can change it.
            let chosen = extreme(code, &name(how), wide.kind, old.re, wide.re);
            let mut stays = compute!(code, Pred, "setp.eq.{width}"; "{chosen}, {}", old.re);
            if !kind.is_integer() {
                let ty = ptx_type(wide.kind);
                stays = compute!(code, Pred, "setp.nan.or.{ty}"; "{0}, {0}, {stays}", old.re);
            }
            code.select(stays, lowered, own)
        };
        if bits < 32 {
            new = compute!(code, B32, "bfi.b32"; "{new}, {seen}, {shift}, {bits}");
        }
        let (expected, changes) =
            (code.copy(width, seen), compute!(code, Pred, "setp.ne.{width}"; "{new}, {seen}"));
        emit!(
            code,
            "@{changes} atom.relaxed.{space}.cas.{width} {seen}, [{word}], {expected}, {new}"
        );
        compute!(code, Pred, "setp.ne.{width}"; "{seen}, {expected}")
    });
}

/// What a bin holds before anything has joined it.
pub fn identity(how: Combine, kind: Kind) -> u64 {
    let sign = 1 << (kind.bits() - 1);
    let infinity =
        if kind == Kind::F32 { f32::INFINITY.to_bits().into() } else { f64::INFINITY.to_bits() };
    let least = if matches!(kind, Kind::I32 | Kind::I64) { sign } else { 0 };
    match (how, kind.is_integer()) {
        (Combine::Add | Combine::Put, true) => 0,
        (Combine::Add | Combine::Put, false) => sign,
        (Combine::Max, true) => least,
        (Combine::Min, true) => !least,
        (Combine::Max, false) => sign | infinity,
        (Combine::Min, false) => infinity,
        (Combine::Sum, _) => unreachable!("a repeatable sum is a sequence of other writes"),
    }
}
