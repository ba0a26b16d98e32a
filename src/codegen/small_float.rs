//! Floats of 8 and 4 bits, to and from f32. The software gives the bits that the hardware does.

use super::code::Width::{B16, B32, Pred};
use super::code::{Code, Reg, compute};
use super::number::{arithmetic, clear_sign, float, fused};
use crate::element::kind::Kind;
use crate::lean::LeanArray;
use crate::plan::gpu::target::Architecture;

const NAN: u32 = 0x7FFF_FFFF;

fn power(code: &mut Code, exponent: i32) -> Reg {
    float(code, Kind::F32, 2_f64.powi(exponent))
}

/// The exponent's bias and the largest number, of a float of one byte that has a sign.
fn format(kind: Kind) -> (i32, f64) {
    if kind == Kind::E4m3 { (7, 448.0) } else { (15, 57344.0) }
}

pub fn encode_pair(code: &mut Code, low: Reg, high: Reg, to: Kind) -> Reg {
    let ty = to.name();
    compute!(code, B16, "cvt.rn.satfinite.{ty}x2.f32"; "{high}, {low}")
}

pub fn decode_pair(code: &mut Code, pair: Reg, from: Kind) -> [Reg; 2] {
    let ty = from.name();
    let halves = compute!(code, B32, "cvt.rn.f16x2.{ty}x2"; "{pair}");
    code.halves(halves).mapped(|half| compute!(code, B32, "cvt.f32.f16"; "{half}"))
}

pub fn encode(code: &mut Code, x: Reg, to: Kind) -> Reg {
    match to {
        Kind::E2m1 => encode_e2m1(code, x),
        Kind::E8m0 => encode_e8m0(code, x),
        Kind::E4m3 | Kind::E5m2 if code.architecture >= Architecture::Sm90 => {
            let zero = code.constant(B32, 0);
            let pair = encode_pair(code, x, zero, to);
            compute!(code, B32, "cvt.u32.u16"; "{pair}")
        }
        Kind::E4m3 | Kind::E5m2 => encode_byte(code, x, to),
        _ => unreachable!("{to:?} is no small float"),
    }
}

/// The code grows by 2, then by 1, then by a half for each unit, so it is the least of three lines. Adding 2^23
/// rounds each to even, and makes of a NaN the greatest positive one.
fn encode_e2m1(code: &mut Code, x: Reg) -> Reg {
    let (size, start) = (compute!(code, B32, "abs.f32"; "{x}"), f64::from(1 << 23));
    let mut least = float(code, Kind::F32, start + 7.0);
    for (slope, intercept) in [(2.0, 0.0), (1.0, 2.0), (0.5, 4.0)] {
        let [slope, intercept] =
            [slope, start + intercept].mapped(|value| float(code, Kind::F32, value));
        let line = fused(code, size, slope, intercept);
        least = compute!(code, B32, "min.u32"; "{least}, {line}");
    }
    // A product has its factor's sign, but is positive if that is NaN.
    let two = float(code, Kind::F32, 2.0);
    let doubled = arithmetic(code, "mul", x, two);
    let top = compute!(code, B32, "shr.u32"; "{doubled}, 28");
    compute!(code, B32, "lop3.b32"; "{least}, {top}, 7, 0xe4")
}

fn encode_e8m0(code: &mut Code, x: Reg) -> Reg {
    let size = clear_sign(code, x);
    let raised = compute!(code, B32, "add.u32"; "{size}, 0x7fffff");
    let exponent = compute!(code, B32, "shr.u32"; "{raised}, 23");
    let finite = compute!(code, B32, "min.u32"; "{exponent}, 254");
    let is_least = compute!(code, Pred, "setp.le.u32"; "{size}, 0x400000");
    let number = compute!(code, B32, "selp.b32"; "0, {finite}, {is_least}");
    let is_nan = compute!(code, Pred, "setp.nan.f32"; "{x}, {x}");
    compute!(code, B32, "selp.b32"; "255, {number}, {is_nan}")
}

fn encode_byte(code: &mut Code, x: Reg, to: Kind) -> Reg {
    let ((bias, largest), fraction) = (format(to), to.fraction_bits() as i32);
    let (size, largest, dropped) =
        (clear_sign(code, x), float(code, Kind::F32, largest), 23 - fraction);
    let size = compute!(code, B32, "min.u32"; "{size}, {largest}");
    // The spacing of f32 at this power is that of the subnormals, so the addition does the rounding.
    let start = power(code, 24 - bias - fraction);
    let shifted = arithmetic(code, "add", size, start);
    let subnormal = compute!(code, B32, "sub.u32"; "{shifted}, {start}");
    let last = compute!(code, B32, "bfe.u32"; "{size}, {dropped}, 1");
    let nudge = compute!(code, B32, "add.s32"; "{last}, {}", (1 << (dropped - 1)) - 1 - ((127 - bias) << 23));
    let rounded = compute!(code, B32, "add.u32"; "{size}, {nudge}");
    let normal = compute!(code, B32, "shr.u32"; "{rounded}, {dropped}");
    let is_normal = compute!(code, Pred, "setp.ge.u32"; "{size}, {}", (128 - bias) << 23);
    let magnitude = code.select(is_normal, normal, subnormal);
    let top = compute!(code, B32, "shr.u32"; "{x}, 24");
    let signed = compute!(code, B32, "lop3.b32"; "{top}, 0x80, {magnitude}, 0xea");
    let is_nan = compute!(code, Pred, "setp.nan.f32"; "{x}, {x}");
    compute!(code, B32, "selp.b32"; "0x7f, {signed}, {is_nan}")
}

pub fn decode(code: &mut Code, x: Reg, from: Kind) -> Reg {
    match from {
        Kind::E2m1 => rescale(code, x, from, 1),
        Kind::E4m3 => {
            let number = rescale(code, x, from, format(from).0);
            let magnitude = compute!(code, B32, "and.b32"; "{x}, 0x7f");
            let is_nan = compute!(code, Pred, "setp.eq.u32"; "{magnitude}, 0x7f");
            compute!(code, B32, "selp.b32"; "{NAN}, {number}, {is_nan}")
        }
        Kind::E5m2 => {
            let raised = compute!(code, B32, "shl.b32"; "{x}, 8");
            let half = code.halves(raised)[0];
            compute!(code, B32, "cvt.f32.f16"; "{half}")
        }
        Kind::E8m0 => {
            let normal = compute!(code, B32, "shl.b32"; "{x}, 23");
            let number = compute!(code, B32, "max.u32"; "{normal}, 0x400000");
            let is_nan = compute!(code, Pred, "setp.eq.u32"; "{x}, 255");
            compute!(code, B32, "selp.b32"; "{NAN}, {number}, {is_nan}")
        }
        _ => unreachable!("{from:?} is no small float"),
    }
}

/// Moves the sign and the magnitude to where f32 has them, and makes up for the other bias, subnormals included.
fn rescale(code: &mut Code, x: Reg, from: Kind, bias: i32) -> Reg {
    let (bits, shift) = (from.bits() as u32, 23 - from.fraction_bits());
    let [sign, magnitude] =
        [32 - bits, shift].mapped(|shift| compute!(code, B32, "shl.b32"; "{x}, {shift}"));
    let magnitude =
        compute!(code, B32, "and.b32"; "{magnitude}, {:#x}", ((1 << (bits - 1)) - 1) << shift);
    let tiny = compute!(code, B32, "lop3.b32"; "{sign}, 0x80000000, {magnitude}, 0xea");
    let scale = power(code, 127 - bias);
    arithmetic(code, "mul", tiny, scale)
}
