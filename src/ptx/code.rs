//! PTX text under construction, and its registers.

use std::fmt::{self, Display, Write};

/// The register files. Each has a prefix that nvcc does not use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Pred,
    B16,
    B32,
    B64,
}

impl Width {
    const ALL: [Width; 4] = [Width::Pred, Width::B16, Width::B32, Width::B64];

    pub fn of_bytes(bytes: usize) -> Self {
        match bytes {
            ..=4 => Width::B32,
            _ => Width::B64,
        }
    }

    pub fn bits(self) -> u32 {
        [1, 16, 32, 64][self as usize]
    }

    fn prefix(self) -> &'static str {
        ["%xp", "%xh", "%xw", "%xd"][self as usize]
    }
}

/// Its type in a `mov`.
impl Display for Width {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["pred", "b16", "b32", "b64"][*self as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg {
    pub width: Width,
    number: u32,
}

impl Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.width.prefix(), self.number)
    }
}

#[derive(Default)]
pub struct Code {
    pub text: String,
    used: [u32; 4],
}

/// Writes one instruction.
macro_rules! emit {
    ($code:expr, $($format:tt)*) => { $code.line(format_args!($($format)*)) };
}

/// Writes one instruction whose result goes to a new register: `compute!(code, B32, "add.s32"; "{a}, {b}")`.
macro_rules! compute {
    ($code:expr, $width:expr, $opcode:literal; $($operands:tt)*) => {
        $code.compute($width, format_args!($opcode), format_args!($($operands)*))
    };
}

pub(super) use {compute, emit};

impl Code {
    pub fn fresh(&mut self, width: Width) -> Reg {
        self.used[width as usize] += 1;
        Reg { width, number: self.used[width as usize] - 1 }
    }

    pub fn line(&mut self, instruction: fmt::Arguments<'_>) {
        // Writing to a `String` cannot fail.
        let _ = writeln!(self.text, "\t{instruction};");
    }

    pub fn compute(
        &mut self,
        width: Width,
        opcode: fmt::Arguments<'_>,
        operands: fmt::Arguments<'_>,
    ) -> Reg {
        let result = self.fresh(width);
        emit!(self, "{opcode} {result}, {operands}");
        result
    }

    /// A new register with the value of a skeleton's register, or of a literal.
    pub fn copy(&mut self, width: Width, source: impl Display) -> Reg {
        compute!(self, width, "mov.{width}"; "{source}")
    }

    /// A new register with the low bits of `bits`.
    pub fn constant(&mut self, width: Width, bits: u64) -> Reg {
        self.copy(width, bits & (u64::MAX >> (64 - width.bits())))
    }

    pub fn assign(&mut self, target: impl Display, source: Reg) {
        emit!(self, "mov.{} {target}, {source}", source.width);
    }

    pub fn select(&mut self, condition: Reg, then: Reg, otherwise: Reg) -> Reg {
        let width = then.width;
        compute!(self, width, "selp.{width}"; "{then}, {otherwise}, {condition}")
    }

    /// The two halves of a register, low first.
    pub fn halves(&mut self, whole: Reg) -> [Reg; 2] {
        let half = if whole.width == Width::B64 { Width::B32 } else { Width::B16 };
        let [low, high] = [self.fresh(half), self.fresh(half)];
        emit!(self, "mov.{} {{{low}, {high}}}, {whole}", whole.width);
        [low, high]
    }

    pub fn join(&mut self, low: Reg, high: Reg) -> Reg {
        let width = if low.width == Width::B32 { Width::B64 } else { Width::B32 };
        compute!(self, width, "mov.{width}"; "{{{low}, {high}}}")
    }

    /// The `.reg` lines for every register given out.
    pub fn declarations(&self) -> String {
        let declare = |width: Width| {
            format!("\t.reg .{width} {}<{}>;\n", width.prefix(), self.used[width as usize] + 1)
        };
        Width::ALL.map(declare).concat()
    }
}
