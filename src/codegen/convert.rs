//! Conversions between element types. Each rounds once.

use super::code::Width::{B16, B32, B64, Pred};
use super::code::{Code, Reg, compute};
use super::index::resize;
use super::number::{Number, Vector, arithmetic, clear_sign, float, ptx_type, width_of, wrap};
use super::small_float;
use crate::element::kind::{Class, Kind};
use crate::lean::{Lean, LeanArray};
use crate::plan::gpu::target::Architecture;

/// Converts every lane, two at a time where the hardware can.
pub fn convert_all(code: &mut Code, x: &Vector, to: Kind) -> Vector {
    let (from, lanes) = (x.numbers[0].kind, x.numbers.len());
    if from == to {
        return x.clone();
    }
    let has_fp8 = code.architecture >= Architecture::Sm90;
    let singles: Option<Vec<Reg>> = match &x.packed {
        Some((kind, words)) if kind.is_integer() && kind.bits() <= 8 && to == Kind::F32 => {
            Some((0..lanes).map(|lane| small_integer_to_f32(code, *kind, words, lane)).listed())
        }
        // A shift can go to the unit that multiplies, which a permutation cannot.
        Some((Kind::Bf16, words)) if to == Kind::F32 => {
            let single = |lane: usize| match lane % 2 {
                0 => compute!(code, B32, "shl.b32"; "{}, 16", words[lane / 2]),
                _ => compute!(code, B32, "and.b32"; "{}, 0xffff0000", words[lane / 2]),
            };
            Some((0..lanes).map(single).listed())
        }
        Some((kind @ (Kind::E4m3 | Kind::E5m2), words)) if has_fp8 && lanes > 1 => {
            let pairs = words.iter().flat_map(|&word| code.halves(word)).take(lanes / 2).listed();
            Some(pairs.into_iter().flat_listed(|pair| small_float::decode_pair(code, pair, *kind)))
        }
        _ => None,
    };
    if let Some(singles) = singles {
        return convert_all(
            code,
            &singles.into_iter().map(|single| Number::real(Kind::F32, single)).collect(),
            to,
        );
    }
    if from == Kind::F32 && to.is_integer() {
        return to_integers(code, x, to, "rzi");
    }
    let in_pairs = match to {
        Kind::F16 | Kind::Bf16 => code.architecture >= Architecture::Sm80,
        Kind::E4m3 | Kind::E5m2 => has_fp8,
        _ => false,
    };
    if in_pairs && from == Kind::F32 && lanes >= 4 / to.size() {
        return narrow_in_pairs(code, &x.numbers, to);
    }
    let keeps_values = to.is_integer() && to.holds(from);
    let numbers = x.numbers.iter().map(|&number| convert(code, number, to)).listed();
    Vector { numbers, packed: x.packed.clone().filter(|_| keeps_values) }
}

fn narrow_in_pairs(code: &mut Code, singles: &[Number], to: Kind) -> Vector {
    let pairs = singles.chunks(2).map(|pair| (pair[0].re, pair[1].re));
    let words: Vec<Reg> = match to {
        Kind::F16 | Kind::Bf16 => {
            let ty = ptx_type(to);
            pairs
                .map(|(low, high)| compute!(code, B32, "cvt.rn.{ty}x2.f32"; "{high}, {low}"))
                .listed()
        }
        _ => {
            let halves: Vec<Reg> =
                pairs.map(|(low, high)| small_float::encode_pair(code, low, high, to)).listed();
            halves.chunks(2).map(|pair| code.join(pair[0], pair[1])).listed()
        }
    };
    let numbers =
        (0..singles.len()).map(|lane| super::words::unpack(code, to, &words, lane)).listed();
    Vector { numbers, packed: Some((to, words)) }
}

/// A lane's bits in the fraction of a power of two, and what that adds to its value: the GPU converts at an eighth the rate.
fn biased(code: &mut Code, kind: Kind, words: &[Reg], lane: usize) -> [Reg; 2] {
    let (bits, at) = (kind.bits(), lane * kind.bits());
    let (word, shift) = (words[at / 32], at % 16);
    let word = if at % 32 >= 16 { compute!(code, B32, "shr.u32"; "{word}, 16") } else { word };
    let sign: u32 = if kind.class() == Class::Signed { 1 << (bits - 1) } else { 0 };
    let bias = code.constant(B32, (((1 << (23 - shift)) + sign) as f32).to_bits().into());
    let mask = ((1 << bits) - 1) << shift;
    [compute!(code, B32, "lop3.b32"; "{word}, {mask:#x}, {bias}, 0x6a"), bias]
}

fn small_integer_to_f32(code: &mut Code, kind: Kind, words: &[Reg], lane: usize) -> Reg {
    let [biased, bias] = biased(code, kind, words, lane);
    arithmetic(code, "sub", biased, bias)
}

/// Whether an f32 is a whole number that can join the bias of a conversion exactly.
pub fn is_small_and_whole(code: &mut Code, x: Reg) -> Reg {
    let [rounder, limit] = [3 << 22, 1 << 16].mapped(|x| float(code, Kind::F32, x.into()));
    let raised = arithmetic(code, "add", x, rounder);
    let (whole, size) = (arithmetic(code, "sub", raised, rounder), clear_sign(code, x));
    let is_small = compute!(code, Pred, "setp.le.f32"; "{size}, {limit}");
    compute!(code, Pred, "setp.eq.and.f32"; "{whole}, {x}, {is_small}")
}

/// Packed integers of a byte or less as f32, less a zero point that is such a number.
pub fn centred(code: &mut Code, codes: &Vector, zero: Reg) -> Option<Vector> {
    let (kind, words) = codes.packed.as_ref().filter(|(kind, _)| kind.bits() <= 8)?;
    let lane = |lane| {
        let [biased, bias] = biased(code, *kind, words, lane);
        let both = arithmetic(code, "add", bias, zero);
        Number::real(Kind::F32, arithmetic(code, "sub", biased, both))
    };
    Some((0..codes.numbers.len()).map(lane).collect())
}

#[inline(never)]
pub fn convert(code: &mut Code, x: Number, to: Kind) -> Number {
    let part = |code: &mut Code, part| convert_real(code, part, x.kind.part(), to.part());
    let re = part(code, x.re);
    let im = to.is_complex().then(|| match x.im {
        Some(im) => part(code, im),
        None => float(code, to, 0.0),
    });
    Number { kind: to, re, im }
}

fn convert_real(code: &mut Code, x: Reg, from: Kind, to: Kind) -> Reg {
    if from == to {
        return x;
    }
    let (x, from) = (widen(code, x, from), from.in_register());
    if to.class() == Class::Float && to.bits() <= 8 {
        let single = round_to_odd(code, x, from);
        return small_float::encode(code, single, to);
    }
    let (width, source, target) = (width_of(to), ptx_type(from), ptx_type(to));
    match (from.is_integer(), to.is_integer()) {
        _ if from == to => x,
        (true, true) if to.bits() < 32 => {
            let word = resize(code, x, B32);
            wrap(code, to, word)
        }
        (true, true) => compute!(code, width, "cvt.{target}.{source}"; "{x}"),
        (false, true) => to_integer(code, x, from, to, "rzi"),
        _ if to == Kind::Bf16 => {
            let single = round_to_odd(code, x, from);
            to_bf16(code, single)
        }
        _ if (from, to) == (Kind::F32, Kind::F64) => compute!(code, B64, "cvt.f64.f32"; "{x}"),
        // An integer that f32 rounds is beyond f16, so this rounds once.
        (true, _) if to == Kind::F16 => {
            let single = compute!(code, B32, "cvt.rn.f32.{source}"; "{x}");
            compute!(code, B16, "cvt.rn.f16.f32"; "{single}")
        }
        _ => compute!(code, width, "cvt.rn.{target}.{source}"; "{x}"),
    }
}

/// [`to_integer`] of each lane. Bytes saturate as they are packed, two in an instruction.
pub fn to_integers(code: &mut Code, x: &Vector, to: Kind, rounding: &str) -> Vector {
    let (from, lanes) = (x.numbers[0].kind, x.numbers.len());
    if to.bits() != 8 || lanes < 4 {
        let each = |x: &Number| Number::real(to, to_integer(code, x.re, from, to, rounding));
        return x.numbers.iter().map(each).collect();
    }
    let ty = if to.class() == Class::Signed { "s8" } else { "u8" };
    let word = |four: &[Number]| {
        four.chunks(2).rfold(code.constant(B32, 0), |later, pair| {
            let [low, high] =
                [0, 1].mapped(|at| to_integer(code, pair[at].re, from, Kind::I32, rounding));
            compute!(code, B32, "cvt.pack.sat.{ty}.s32.b32"; "{high}, {low}, {later}")
        })
    };
    let words = x.numbers.chunks(4).map(word).listed();
    super::words::unpack_all(code, to, words, lanes)
}

/// Rounds an f32 or an f64 to a whole number in the way that PTX calls `rounding`, and saturates as `as` does.
fn to_integer(code: &mut Code, x: Reg, from: Kind, to: Kind, rounding: &str) -> Reg {
    if to.bits() < 32 {
        let bits = to.bits() - usize::from(to.class() == Class::Signed);
        let least = if to.class() == Class::Signed { -1 << bits } else { 0 };
        let word = to_integer(code, x, from, Kind::I32, rounding);
        let raised = compute!(code, B32, "max.s32"; "{word}, {least}");
        return compute!(code, B32, "min.s32"; "{raised}, {}", (1 << bits) - 1);
    }
    // The hardware gives NaN the top bit in some widths.
    let (width, source, target) = (width_of(to), ptx_type(from), ptx_type(to));
    let whole = compute!(code, width, "cvt.{rounding}.{target}.{source}"; "{x}");
    if (from, width) == (Kind::F32, B32) {
        return whole;
    }
    let nan = compute!(code, Pred, "setp.nan.{source}"; "{x}, {x}");
    compute!(code, width, "selp.{width}"; "0, {whole}, {nan}")
}

/// To the kind's `in_register`, which is exact.
fn widen(code: &mut Code, x: Reg, kind: Kind) -> Reg {
    match kind {
        Kind::F16 => compute!(code, B32, "cvt.f32.f16"; "{x}"),
        Kind::Bf16 => {
            let zero = code.constant(B16, 0);
            code.join(zero, x)
        }
        Kind::E2m1 | Kind::E4m3 | Kind::E5m2 | Kind::E8m0 => small_float::decode(code, x, kind),
        Kind::Bool => compute!(code, B32, "selp.b32"; "1, 0, {x}"),
        Kind::I4 | Kind::I8 | Kind::I16 | Kind::I32 | Kind::I64 | Kind::F32 | Kind::F64 => x,
        Kind::U4 | Kind::U8 | Kind::U16 | Kind::U32 | Kind::U64 | Kind::C32 | Kind::C64 => x,
    }
}

/// To f32, with the last bit set if any was lost, so that a second rounding is still right.
fn round_to_odd(code: &mut Code, x: Reg, from: Kind) -> Reg {
    if from == Kind::F32 {
        return x;
    }
    let (source, rounding) = (ptx_type(from), if from.is_integer() { ".rzi" } else { "" });
    let truncated = compute!(code, B32, "cvt.rz.f32.{source}"; "{x}");
    let back = compute!(code, x.width, "cvt{rounding}.{source}.f32"; "{truncated}");
    let inexact = compute!(code, Pred, "setp.ne.{source}"; "{back}, {x}");
    let odd = compute!(code, B32, "or.b32"; "{truncated}, 1");
    code.select(inexact, odd, truncated)
}

fn to_bf16(code: &mut Code, x: Reg) -> Reg {
    if code.architecture >= Architecture::Sm80 {
        return compute!(code, B16, "cvt.rn.bf16.f32"; "{x}");
    }
    // Just under half a unit, plus the bit that is kept last, carries exactly when rounding to even goes up.
    let last = compute!(code, B32, "bfe.u32"; "{x}, 16, 1");
    let bias = compute!(code, B32, "add.u32"; "{last}, 0x7fff");
    let rounded = compute!(code, B32, "add.u32"; "{x}, {bias}");
    let nan = compute!(code, Pred, "setp.nan.f32"; "{x}, {x}");
    let chosen = compute!(code, B32, "selp.b32"; "0x7fff0000, {rounded}, {nan}");
    code.halves(chosen)[1]
}
