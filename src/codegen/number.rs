//! Elements in registers.

use super::code::Width::{B16, B32, Pred};
use super::code::{Code, Reg, Width, compute};
use crate::element::kind::{Class, Kind};
use crate::lean::Lean;

/// An element. An integer of under 32 bits is extended to 32 as its sign asks, and a float of under 16 with zeros.
#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub kind: Kind,
    pub re: Reg,
    /// Present if the kind is complex.
    pub im: Option<Reg>,
}

/// The register that holds a real number, or one part of a complex one.
#[inline(never)]
pub fn width_of(kind: Kind) -> Width {
    match kind {
        Kind::Bool => Pred,
        Kind::F16 | Kind::Bf16 => B16,
        _ => Width::of_bytes(kind.part().size()),
    }
}

/// The PTX type of a real number, or of one part of a complex one.
#[inline(never)]
pub fn ptx_type(kind: Kind) -> String {
    let letter = match kind.class() {
        _ if kind == Kind::Bf16 => "bf",
        Class::Signed => "s",
        Class::Unsigned | Class::Bool => "u",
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
        [self.re].into_iter().chain(self.im).listed()
    }

    pub fn assign(self, code: &mut Code, value: Number) {
        code.assign_each(&self.parts(), &value.parts());
    }

    pub fn map(self, mut each: impl FnMut(Reg) -> Reg) -> Self {
        Number { kind: self.kind, re: each(self.re), im: self.im.map(each) }
    }
}

/// A value in each lane of a packet.
#[derive(Clone, Debug)]
pub struct Vector {
    /// Where there are fewer than lanes, each stands for as many neighbours as the others do.
    pub numbers: Vec<Number>,
    /// The same values as memory would hold them in some type, if they came that way or were made so.
    pub packed: Option<(Kind, Vec<Reg>)>,
}

impl Vector {
    #[inline(never)]
    pub fn lane(&self, lane: usize, lanes: usize) -> Number {
        self.numbers[lane * self.numbers.len() / lanes]
    }

    pub fn spread(&self, lanes: usize) -> Vec<Number> {
        (0..lanes).map(|lane| self.lane(lane, lanes)).listed()
    }
}

impl FromIterator<Number> for Vector {
    fn from_iter<I: IntoIterator<Item = Number>>(numbers: I) -> Self {
        Vector { numbers: numbers.into_iter().listed(), packed: None }
    }
}

/// A float instruction that names its rounding, which keeps ptxas from fusing it with another.
pub fn arithmetic(code: &mut Code, name: &str, a: Reg, b: Reg) -> Reg {
    let bits = a.width.bits();
    compute!(code, a.width, "{name}.rn.f{bits}"; "{a}, {b}")
}

pub fn fused(code: &mut Code, a: Reg, b: Reg, c: Reg) -> Reg {
    let bits = a.width.bits();
    compute!(code, a.width, "fma.rn.f{bits}"; "{a}, {b}, {c}")
}

/// Extends the low bits of a register, if they are those of an integer of under 32.
pub fn wrap(code: &mut Code, kind: Kind, x: Reg) -> Reg {
    match (kind.bits(), kind.class()) {
        (bits @ ..32, Class::Signed) => compute!(code, B32, "bfe.s32"; "{x}, 0, {bits}"),
        (bits @ ..32, Class::Unsigned | Class::Float) => {
            compute!(code, B32, "and.b32"; "{x}, {}", (1 << bits) - 1)
        }
        _ => x,
    }
}

/// A constant of type f32 or f64.
pub fn float(code: &mut Code, kind: Kind, value: f64) -> Reg {
    let bits =
        if kind.part() == Kind::F32 { (value as f32).to_bits().into() } else { value.to_bits() };
    code.constant(width_of(kind), bits)
}

pub fn flip_sign(code: &mut Code, x: Reg) -> Reg {
    let width = x.width;
    compute!(code, width, "xor.{width}"; "{x}, {:#x}", 1_u64 << (width.bits() - 1))
}

pub fn clear_sign(code: &mut Code, x: Reg) -> Reg {
    let width = x.width;
    compute!(code, width, "and.{width}"; "{x}, {:#x}", (1_u64 << (width.bits() - 1)) - 1)
}
