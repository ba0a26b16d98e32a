//! Elements in registers, and the conversions between their types.

use super::code::Width::{B16, B32, B64, Pred};
use super::code::{Code, Reg, Width, compute};
use crate::element::kind::{Class, Kind};
use crate::plan::gpu::accumulator::register_kind;
use crate::plan::gpu::builder::float_bits;
use crate::plan::gpu::target::Architecture;

/// An element. An integer of under 32 bits is extended to 32, as its sign asks.
#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub kind: Kind,
    pub re: Reg,
    /// Present if the kind is complex.
    pub im: Option<Reg>,
}

/// The register that holds a real number, or one part of a complex one.
pub fn width_of(kind: Kind) -> Width {
    match kind {
        Kind::F16 | Kind::Bf16 => B16,
        _ => Width::of_bytes(kind.part().size()),
    }
}

/// The PTX type of a real number, or of one part of a complex one.
pub fn ptx_type(kind: Kind) -> String {
    let letter = match kind.class() {
        _ if kind == Kind::Bf16 => "bf",
        Class::Signed => "s",
        Class::Unsigned => "u",
        Class::Float | Class::Complex => "f",
    };
    format!("{letter}{}", 8 * kind.part().size())
}

impl Number {
    pub fn real(kind: Kind, re: Reg) -> Self {
        Number { kind, re, im: None }
    }

    /// A number in new registers that hold nothing yet.
    pub fn fresh(code: &mut Code, kind: Kind) -> Self {
        let width = width_of(kind);
        Number { kind, re: code.fresh(width), im: kind.is_complex().then(|| code.fresh(width)) }
    }

    pub fn from_parts(kind: Kind, parts: &[Reg]) -> Self {
        Number { kind, re: parts[0], im: kind.is_complex().then(|| parts[1]) }
    }

    pub fn parts(self) -> Vec<Reg> {
        [self.re].into_iter().chain(self.im).collect()
    }

    pub fn map(self, mut each: impl FnMut(Reg) -> Reg) -> Self {
        Number { kind: self.kind, re: each(self.re), im: self.im.map(each) }
    }
}

/// A constant of type f32 or f64.
pub fn float(code: &mut Code, kind: Kind, value: f64) -> Reg {
    code.constant(width_of(kind), float_bits(value, kind.part()))
}

pub fn flip_sign(code: &mut Code, x: Reg) -> Reg {
    let width = x.width;
    compute!(code, width, "xor.{width}"; "{x}, {:#x}", 1_u64 << (width.bits() - 1))
}

pub fn clear_sign(code: &mut Code, x: Reg) -> Reg {
    let width = x.width;
    compute!(code, width, "and.{width}"; "{x}, {:#x}", (1_u64 << (width.bits() - 1)) - 1)
}

pub fn convert(code: &mut Code, architecture: Architecture, x: Number, to: Kind) -> Number {
    let part =
        |code: &mut Code, part| convert_real(code, architecture, part, x.kind.part(), to.part());
    let re = part(code, x.re);
    let im = to.is_complex().then(|| match x.im {
        Some(im) => part(code, im),
        None => float(code, to, 0.0),
    });
    Number { kind: to, re, im }
}

fn convert_real(code: &mut Code, architecture: Architecture, x: Reg, from: Kind, to: Kind) -> Reg {
    if from == to {
        return x;
    }
    let (x, from) = (widen(code, x, from), register_kind(from));
    let (width, source, target) = (width_of(to), ptx_type(from), ptx_type(to));
    match (from.is_integer(), to.is_integer()) {
        _ if from == to => x,
        (true, true) => compute!(code, width, "cvt.{target}.{source}"; "{x}"),
        (false, true) if to.size() < 4 => {
            let bits = 8 * to.size() - usize::from(to.class() == Class::Signed);
            let least = if to.class() == Class::Signed { -1 << bits } else { 0 };
            let word = convert_real(code, architecture, x, from, Kind::I32);
            let raised = compute!(code, B32, "max.s32"; "{word}, {least}");
            compute!(code, B32, "min.s32"; "{raised}, {}", (1 << bits) - 1)
        }
        (false, true) => {
            // The hardware saturates as `as` does, but gives NaN the top bit in some widths.
            let truncated = compute!(code, width, "cvt.rzi.{target}.{source}"; "{x}");
            if (from, width) == (Kind::F32, B32) {
                return truncated;
            }
            let nan = compute!(code, Pred, "setp.nan.{source}"; "{x}, {x}");
            compute!(code, width, "selp.{width}"; "0, {truncated}, {nan}")
        }
        _ if to == Kind::Bf16 => {
            let single = round_to_odd(code, x, from);
            to_bf16(code, architecture, single)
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

/// To the kind's `register_kind`, which is exact.
fn widen(code: &mut Code, x: Reg, kind: Kind) -> Reg {
    match kind {
        Kind::F16 => compute!(code, B32, "cvt.f32.f16"; "{x}"),
        Kind::Bf16 => {
            let zero = code.constant(B16, 0);
            code.join(zero, x)
        }
        _ => x,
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

fn to_bf16(code: &mut Code, architecture: Architecture, x: Reg) -> Reg {
    if architecture >= Architecture::Sm80 {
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
