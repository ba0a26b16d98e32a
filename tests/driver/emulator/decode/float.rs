//! The table of arithmetic on floats. What PTX only approximates is computed accurately.

use super::format::{F32, F64, Format, Rounding, odd_sum};
use super::opcode::{Opcode, Type};
use crate::emulator::program::{Function, low_bits};

pub const ROUNDINGS: [&str; 4] = ["rn", "rz", "rm", "rp"];

/// How an instruction takes its operands and gives its result.
#[derive(Clone, Copy)]
pub struct Mode {
    pub format: Format,
    pub rounding: Rounding,
    pub flushes: bool,
    pub saturates: bool,
}

impl Mode {
    pub fn value(self, code: u64) -> f64 {
        self.format.value(if self.flushes { self.format.flush(code) } else { code })
    }

    pub fn code(self, x: f64) -> u64 {
        let x = match self.saturates {
            true if x > 0.0 => x.min(1.0),
            true => 0.0,
            false => x,
        };
        let code = self.format.code(x, self.rounding);
        if self.flushes { self.format.flush(code) } else { code }
    }

    /// Computes in f64, on each number of a packed pair.
    fn function<const N: usize>(
        self,
        bits: u32,
        exact: impl Fn([f64; N]) -> f64 + Send + Sync + Copy + 'static,
    ) -> Function {
        let width = self.format.bits();
        let part = move |codes: [u64; N], shift: u32| {
            self.code(exact(codes.map(|code| self.value(code >> shift & low_bits(width))))) << shift
        };
        Function::new(bits, [bits; N], move |codes| {
            part(codes, 0) | if bits > width { part(codes, width) } else { 0 }
        })
    }
}

fn single<const N: usize>(f: impl Fn([f32; N]) -> f32 + Send + Sync + Copy + 'static) -> Function {
    Function::new(32, [32; N], move |codes| {
        let result = f(codes.map(|code| f32::from_bits(code as u32)));
        if result.is_nan() { F32.nan() } else { result.to_bits().into() }
    })
}

fn double<const N: usize>(f: impl Fn([f64; N]) -> f64 + Send + Sync + Copy + 'static) -> Function {
    Function::new(64, [64; N], move |codes| f(codes.map(f64::from_bits)).to_bits())
}

/// Orders -0 below +0.
fn extreme(a: f64, b: f64, is_max: bool, keeps_nan: bool) -> f64 {
    match (a.is_nan(), b.is_nan()) {
        (false, false) if a.total_cmp(&b).is_gt() == is_max => a,
        (true, _) if keeps_nan => a,
        (false, true) if !keeps_nan => a,
        _ => b,
    }
}

pub fn function(
    opcode: &mut Opcode<'_>,
    Type { bits, .. }: Type,
    format: Format,
) -> Option<Function> {
    let rounding = opcode.rounding(ROUNDINGS).unwrap_or(Rounding::Nearest);
    let mode =
        Mode { format, rounding, flushes: opcode.take("ftz"), saturates: opcode.take("sat") };
    let is_plain = rounding == Rounding::Nearest && !mode.flushes && !mode.saturates;
    let (is_single, is_double) = (is_plain && format == F32, is_plain && format == F64);
    if format == F64 && rounding != Rounding::Nearest {
        return None;
    }
    let (name, sign) = (opcode.name, format.sign());
    Some(match (name, opcode.take("approx")) {
        ("add", false) if is_single => single(|[a, b]| a + b),
        ("sub", false) if is_single => single(|[a, b]| a - b),
        ("mul", false) if is_single => single(|[a, b]| a * b),
        ("fma", false) if is_single => single(|[a, b, c]| a.mul_add(b, c)),
        ("add", false) if is_double => double(|[a, b]| a + b),
        ("sub", false) if is_double => double(|[a, b]| a - b),
        ("fma", false) if is_double => double(|[a, b, c]| a.mul_add(b, c)),
        ("add" | "sub" | "fma", _) if format == F64 => return None,
        ("add", false) => mode.function(bits, move |[a, b]| odd_sum(a, b, rounding)),
        ("sub", false) => mode.function(bits, move |[a, b]| odd_sum(a, -b, rounding)),
        ("fma", false) => mode.function(bits, move |[a, b, c]| odd_sum(a * b, c, rounding)),
        ("mul", false) => mode.function(bits, |[a, b]| a * b),
        ("div", false) => mode.function(bits, |[a, b]| a / b),
        // It multiplies by a reciprocal, which vanishes for the largest divisors.
        ("div", true) => mode.function(bits, |[a, b]| {
            if b.abs() > 1.0 / f64::from(f32::MIN_POSITIVE) { a * 0_f64.copysign(b) } else { a / b }
        }),
        ("rcp", _) => mode.function(bits, |[a]| 1.0 / a),
        ("sqrt", _) => mode.function(bits, |[a]| a.sqrt()),
        ("rsqrt", true) => mode.function(bits, |[a]| 1.0 / a.sqrt()),
        ("ex2", true) => mode.function(bits, |[a]| a.exp2()),
        ("lg2", true) => mode.function(bits, |[a]| a.log2()),
        ("sin", true) => mode.function(bits, |[a]| a.sin()),
        ("cos", true) => mode.function(bits, |[a]| a.cos()),
        ("tanh", true) => mode.function(bits, |[a]| a.tanh()),
        ("abs", false) => mode.function(bits, |[a]| a.abs()),
        ("neg", false) => mode.function(bits, |[a]| -a),
        ("min" | "max", false) => {
            let (is_max, keeps_nan) = (name == "max", opcode.take("NaN"));
            mode.function(bits, move |[a, b]| extreme(a, b, is_max, keeps_nan))
        }
        ("copysign", false) => {
            Function::new(bits, [bits; 2], move |[a, b]| a & sign | b & !sign).bitwise()
        }
        ("testp", false) => {
            let test: fn(f64) -> bool = match opcode.modifiers.pop()? {
                "finite" => f64::is_finite,
                "infinite" => f64::is_infinite,
                "notanumber" => f64::is_nan,
                "number" => |x| !x.is_nan(),
                _ => return None,
            };
            Function::new(1, [bits], move |[a]| test(format.value(a)).into())
        }
        _ => return None,
    })
}
