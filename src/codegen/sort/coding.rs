//! [`Coding`] in PTX. A key or a code is in the low bits of a register, whose other bits are 0.

use crate::codegen::code::Width::{B32, B64, Pred};
use crate::codegen::code::{Code, Reg, compute, emit};
use crate::formula::Coding;
use crate::lean::LeanArray;

/// The codes that a zero or a NaN is spread over, one for each place in a tile.
const SPREAD: u64 = 1 << 16;

/// The low bits of a number, as many as the register has.
fn literal(register: Reg, number: u64) -> u64 {
    number & u64::MAX >> (64 - register.width.bits())
}

fn compare(code: &mut Code, x: Reg, relation: &str, number: u64) -> Reg {
    let bits = x.width.bits();
    compute!(code, Pred, "setp.{relation}.u{bits}"; "{x}, {number}")
}

/// The code of the zeros, and that of NaN.
fn shared_codes(coding: Coding) -> [u64; 2] {
    [coding.sign, coding.mask].mapped(|ascending| ascending ^ coding.inverted)
}

fn is_nan(code: &mut Code, coding: Coding, key: Reg, greatest: u64) -> Reg {
    if coding.mask == u32::MAX.into() {
        return compute!(code, Pred, "setp.nan.f32"; "{key}, {key}");
    }
    let width = key.width;
    let magnitude = compute!(code, width, "and.{width}"; "{key}, {}", coding.sign - 1);
    compare(code, magnitude, "gt", greatest)
}

pub fn encode(code: &mut Code, coding: Coding, key: Reg) -> Reg {
    let (Coding { mask, sign, inverted, .. }, width, bits) = (coding, key.width, key.width.bits());
    let Some(greatest) = coding.greatest else {
        return compute!(code, width, "xor.{width}"; "{key}, {}", sign ^ inverted);
    };
    let (is_negative, is_nan) =
        (compare(code, key, "ge", sign), is_nan(code, coding, key, greatest));
    let result = compute!(code, width, "xor.{width}"; "{key}, {}", sign ^ inverted);
    match inverted {
        0 => emit!(
            code,
            "@{is_negative} sub.u{bits} {result}, {}, {key}",
            literal(key, mask.wrapping_add(1))
        ),
        _ => emit!(code, "@{is_negative} sub.u{bits} {result}, {key}, 1"),
    }
    emit!(code, "@{is_nan} mov.{width} {result}, {}", mask ^ inverted);
    result
}

/// The key with a code; and whether that is wrong, since several have it.
pub fn decode(code: &mut Code, coding: Coding, coded: Reg) -> (Reg, Option<Reg>) {
    let (Coding { mask, sign, inverted, .. }, width, bits) =
        (coding, coded.width, coded.width.bits());
    let key = compute!(code, width, "xor.{width}"; "{coded}, {}", sign ^ inverted);
    if coding.greatest.is_none() {
        return (key, None);
    }
    let is_negative = compare(code, key, "ge", sign);
    match inverted {
        0 => emit!(
            code,
            "@{is_negative} sub.u{bits} {key}, {}, {coded}",
            literal(key, mask.wrapping_add(1))
        ),
        _ => emit!(code, "@{is_negative} add.u{bits} {key}, {coded}, 1"),
    }
    let [is_zero, is_nan] =
        shared_codes(coding).mapped(|shared| compare(code, coded, "eq", shared));
    (key, Some(compute!(code, Pred, "or.pred"; "{is_zero}, {is_nan}")))
}

/// Gives each zero and each NaN a code of its own, by its place. The codes after the zeros' move up to make room.
pub fn spread(code: &mut Code, coding: Coding, coded: Reg, place: Reg) -> Reg {
    let ([zero, nan], width, bits) = (shared_codes(coding), coded.width, coded.width.bits());
    let result = code.copy(width, coded);
    let [is_after, is_zero, is_nan] = [("gt", zero), ("eq", zero), ("eq", nan)]
        .mapped(|(relation, own)| compare(code, coded, relation, own));
    emit!(code, "@{is_after} add.u{bits} {result}, {coded}, {SPREAD}");
    emit!(code, "@{is_zero} add.u{bits} {result}, {place}, {zero}");
    emit!(code, "@{is_nan} add.u{bits} {result}, {place}, {}", nan & !(SPREAD - 1));
    result
}

/// Undoes that. The place is right only for a zero or a NaN.
pub fn gather(code: &mut Code, coding: Coding, spread: Reg) -> [Reg; 2] {
    let ([zero, nan], width, bits) = (shared_codes(coding), spread.width, spread.width.bits());
    let [past_zero, past_nan] = [zero, nan & !(SPREAD - 1)]
        .mapped(|first| compute!(code, width, "sub.u{bits}"; "{spread}, {first}"));
    let [is_zero, is_nan] = [past_zero, past_nan].mapped(|past| compare(code, past, "lt", SPREAD));
    let (coded, is_after) = (code.copy(width, spread), compare(code, spread, "gt", zero));
    emit!(code, "@{is_after} sub.u{bits} {coded}, {spread}, {SPREAD}");
    emit!(code, "@{is_zero} mov.{width} {coded}, {zero}");
    emit!(code, "@{is_nan} mov.{width} {coded}, {nan}");
    [coded, code.select(is_zero, past_zero, past_nan)]
}

/// A byte of a code.
pub fn digit(code: &mut Code, coded: Reg, byte: &str) -> Reg {
    if coded.width == B64 {
        let [low, high] = code.halves(coded);
        let first = compute!(code, B32, "prmt.b32"; "{low}, {high}, {byte}");
        return compute!(code, B32, "and.b32"; "{first}, 255");
    }
    let selector = compute!(code, B32, "or.b32"; "{byte}, 0x4440");
    compute!(code, B32, "prmt.b32"; "{coded}, 0, {selector}")
}
