//! PTX text under construction, and its registers.

use std::fmt::{self, Display, Write};

use crate::few::FewSet;
use crate::lean::zip;
use crate::plan::gpu::target::Architecture;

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

#[derive(Clone, Copy)]
struct Label(u32);

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "$X{}", self.0)
    }
}

pub struct Code {
    pub architecture: Architecture,
    pub text: String,
    /// What must stand before the kernel: the functions that it calls, and their tables.
    pub definitions: FewSet<&'static str>,
    used: [u32; 4],
    labels: u32,
}

/// The prefix of an instruction that runs only where a predicate holds, if there is one.
#[inline(never)]
pub fn guard(predicate: Option<Reg>) -> String {
    predicate.map(|predicate| format!("@{predicate} ")).unwrap_or_default()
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
    pub fn new(architecture: Architecture) -> Self {
        Code {
            architecture,
            text: String::new(),
            definitions: FewSet::new(),
            used: [0; 4],
            labels: 0,
        }
    }

    #[inline(never)]
    pub fn fresh(&mut self, width: Width) -> Reg {
        self.used[width as usize] += 1;
        Reg { width, number: self.used[width as usize] - 1 }
    }

    /// It is cold so that the compiler spends less time on all that writes PTX, which runs once for each kernel.
    #[cold]
    #[inline(never)]
    pub fn line(&mut self, instruction: fmt::Arguments<'_>) {
        // Writing to a `String` cannot fail.
        let _ = writeln!(self.text, "\t{instruction};");
    }

    #[cold]
    #[inline(never)]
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
    #[inline(never)]
    pub fn copy(&mut self, width: Width, source: impl Display) -> Reg {
        compute!(self, width, "mov.{width}"; "{source}")
    }

    /// A new register with the low bits of `bits`.
    #[inline(never)]
    pub fn constant(&mut self, width: Width, bits: u64) -> Reg {
        match width {
            Width::Pred => compute!(self, width, "setp.ne.u32"; "{bits}, 0"),
            _ => self.copy(width, bits & (u64::MAX >> (64 - width.bits()))),
        }
    }

    #[inline(never)]
    pub fn assign(&mut self, target: impl Display, source: Reg) {
        emit!(self, "mov.{} {target}, {source}", source.width);
    }

    #[inline(never)]
    pub fn assign_each(&mut self, targets: &[impl Display], sources: &[Reg]) {
        for (target, &source) in zip(targets, sources) {
            self.assign(target, source);
        }
    }

    #[inline(never)]
    pub fn select(&mut self, condition: Reg, then: Reg, otherwise: Reg) -> Reg {
        let width = then.width;
        if width != Width::Pred {
            return compute!(self, width, "selp.{width}"; "{then}, {otherwise}, {condition}");
        }
        let chosen = self.copy(width, otherwise);
        emit!(self, "@{condition} mov.pred {chosen}, {then}");
        chosen
    }

    /// Whether both hold. A missing predicate always does.
    #[inline(never)]
    pub fn both(&mut self, a: Option<Reg>, b: Option<Reg>) -> Option<Reg> {
        match (a, b) {
            (Some(a), Some(b)) => Some(compute!(self, Width::Pred, "and.pred"; "{a}, {b}")),
            _ => a.or(b),
        }
    }

    /// Whether `first` or one of the others holds.
    #[inline(never)]
    pub fn any(&mut self, first: Reg, others: &[Reg]) -> Reg {
        others.iter().fold(first, |any, own| compute!(self, Width::Pred, "or.pred"; "{any}, {own}"))
    }

    #[inline(never)]
    pub fn not(&mut self, predicate: Reg) -> Reg {
        compute!(self, Width::Pred, "not.pred"; "{predicate}")
    }

    fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    #[inline(never)]
    fn place(&mut self, label: Label) {
        let _ = writeln!(self.text, "{label}:");
    }

    /// Branches to a new label unless the condition holds.
    #[inline(never)]
    fn skip_unless(&mut self, condition: Reg) -> Label {
        let end = self.label();
        emit!(self, "@!{condition} bra {end}");
        end
    }

    /// Runs `body`, which may branch to the label of its end.
    pub fn skippable(&mut self, body: impl FnOnce(&mut Code, &str)) {
        let end = self.label();
        body(self, &end.to_string());
        self.place(end);
    }

    /// Branches round `body`, for work that few threads have.
    pub fn when(&mut self, condition: Reg, body: impl FnOnce(&mut Code)) {
        let end = self.skip_unless(condition);
        body(self);
        self.place(end);
    }

    pub fn unless(&mut self, condition: Reg, body: impl FnOnce(&mut Code)) {
        let fails = self.not(condition);
        self.when(fails, body);
    }

    pub fn if_else(
        &mut self,
        condition: Reg,
        then: impl FnOnce(&mut Code),
        otherwise: impl FnOnce(&mut Code),
    ) {
        let end = self.label();
        self.when(condition, |code| {
            then(code);
            emit!(code, "bra {end}");
        });
        otherwise(self);
        self.place(end);
    }

    /// Writes `body` twice: for where the condition holds, and for where it does not.
    pub fn either(&mut self, condition: Reg, mut body: impl FnMut(&mut Code, bool)) {
        let end = self.label();
        self.when(condition, |code| {
            body(code, true);
            emit!(code, "bra {end}");
        });
        body(self, false);
        self.place(end);
    }

    /// Runs `body` with a 32-bit counter from `first`, while that is below `end`. `advance` is an instruction's
    /// name and last operand, such as `("add.u32", 1)`.
    pub fn repeat(
        &mut self,
        (first, end): (impl Display, impl Display),
        advance: (&str, impl Display),
        body: impl FnOnce(&mut Code, Reg),
    ) {
        let counter = self.copy(Width::B32, first);
        let is_left =
            |code: &mut Code| compute!(code, Width::Pred, "setp.lt.u32"; "{counter}, {end}");
        let any = is_left(self);
        self.when(any, |code| {
            code.do_while(|code| {
                body(code, counter);
                emit!(code, "{} {counter}, {counter}, {}", advance.0, advance.1);
                is_left(code)
            })
        });
    }

    /// Runs `body` until the predicate that it gives is false.
    pub fn do_while(&mut self, body: impl FnOnce(&mut Code) -> Reg) {
        let start = self.label();
        self.place(start);
        emit!(self, ".pragma \"nounroll\"");
        let more = body(self);
        emit!(self, "@{more} bra {start}");
    }

    /// The two halves of a register, low first.
    #[inline(never)]
    pub fn halves(&mut self, whole: Reg) -> [Reg; 2] {
        let half = if whole.width == Width::B64 { Width::B32 } else { Width::B16 };
        let [low, high] = [self.fresh(half), self.fresh(half)];
        emit!(self, "mov.{} {{{low}, {high}}}, {whole}", whole.width);
        [low, high]
    }

    #[inline(never)]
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
