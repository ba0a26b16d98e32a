//! The instructions for each function of a formula, on one lane.

use super::code::Width::{B32, B64, Pred};
use super::code::{Code, Reg, compute};
use super::convert::convert;
use super::number::{
    Number, arithmetic, clear_sign, flip_sign, float, fused, ptx_type, width_of, wrap,
};
use super::{elementary, index, integer, random};
use crate::element::kind::{Class, Kind};
use crate::formula::Function::{self, *};
use crate::lean::{Lean, LeanArray};
use crate::plan::gpu::target::Architecture;

pub fn apply(code: &mut Code, function: Function, operands: &[Number], result: Kind) -> Number {
    let [x, y, z] = [0, 1, 2].mapped(|index| operands[index.min(operands.len() - 1)]);
    let (kind, a, b) = (x.kind, x.re, y.re);
    let (width, ty, is_integer) = (a.width, ptx_type(kind.in_register()), kind.is_integer());
    let signed = format!("s{}", width.bits());
    let wrapping = |code: &mut Code, opcode: &str, operands: std::fmt::Arguments<'_>| {
        let whole = code.compute(width, format_args!("{opcode}.{signed}"), operands);
        wrap(code, kind, whole)
    };
    let whole =
        |code: &mut Code, rounding: &str| compute!(code, width, "cvt.{rounding}.{ty}.{ty}"; "{a}");
    let imaginary = || x.im.expect("the operand is complex");
    let value = match function {
        Convert => return convert(code, x, result),
        Reinterpret => reinterpret(code, a, result),
        Add if is_integer => wrapping(code, "add", format_args!("{a}, {b}")),
        Sub if is_integer => wrapping(code, "sub", format_args!("{a}, {b}")),
        Mul if is_integer => wrapping(code, "mul.lo", format_args!("{a}, {b}")),
        Neg if is_integer => wrapping(code, "neg", format_args!("{a}")),
        Abs if kind.class() == Class::Signed => wrapping(code, "abs", format_args!("{a}")),
        Abs if is_integer => a,
        QuickDiv if kind == Kind::F32 => compute!(code, B32, "div.approx.ftz.f32"; "{a}, {b}"),
        QuickDiv => arithmetic(code, "div", a, b),
        QuickExp2 => compute!(code, B32, "ex2.approx.ftz.f32"; "{a}"),
        Div if !is_integer => arithmetic(code, "div", a, b),
        Div | Rem => divide_integers(code, function, kind, a, b),
        Add | Sub | Mul => arithmetic(code, function.name(), a, b),
        Neg => flip_sign(code, a),
        Abs => clear_sign(code, a),
        Min => extreme(code, "min", kind.in_register(), a, b),
        Max => extreme(code, "max", kind.in_register(), a, b),
        And | Or | Xor => code.compute(
            width,
            format_args!("{}.{width}", function.name()),
            format_args!("{a}, {b}"),
        ),
        Not => {
            let flipped = compute!(code, width, "not.{width}"; "{a}");
            if is_integer { wrap(code, kind, flipped) } else { flipped }
        }
        Shl | Shr => shift(code, function, kind, a, b),
        Eq | Ne if kind == Kind::Bool => {
            let differ = compute!(code, Pred, "xor.pred"; "{a}, {b}");
            if function == Eq { code.not(differ) } else { differ }
        }
        Ne if !is_integer => compute!(code, Pred, "setp.neu.{ty}"; "{a}, {b}"),
        Eq | Ne | Lt | Le => code.compute(
            Pred,
            format_args!("setp.{}.{ty}", function.name()),
            format_args!("{a}, {b}"),
        ),
        Select => {
            let parts: Vec<Reg> =
                y.parts().into_iter().paired(z.parts()).map(|(y, z)| code.select(a, y, z)).listed();
            return Number::from_parts(result, &parts);
        }
        Clamped | Wrapped | Mirrored => integer::border(code, function, a, b),
        Philox => random::word(code, a, b),
        MulAdd => fused(code, a, b, z.re),
        Sqrt => compute!(code, width, "sqrt.rn.{ty}"; "{a}"),
        Floor => whole(code, "rmi"),
        Ceil => whole(code, "rpi"),
        Trunc => whole(code, "rzi"),
        Round => whole(code, "rni"),
        CopySign => compute!(code, width, "copysign.{ty}"; "{b}, {a}"),
        Complex => return Number::from_parts(result, &[a, b]),
        Re => a,
        Im => imaginary(),
        Conjugate => return Number::from_parts(result, &[a, flip_sign(code, imaginary())]),
        Magnitude => magnitude(code, result, a, imaginary()),
        Elementary(function) => elementary::apply(code, function, a, b),
    };
    Number::real(result, value)
}

fn reinterpret(code: &mut Code, x: Reg, to: Kind) -> Reg {
    let resized = index::resize(code, x, width_of(to));
    if resized.width == B32 { wrap(code, to, resized) } else { resized }
}

/// The hardware's answers for a divisor of 0, and for the least integer over -1, are not defined.
fn divide_integers(code: &mut Code, function: Function, kind: Kind, a: Reg, b: Reg) -> Reg {
    let (width, ty, name) = (a.width, ptx_type(kind.in_register()), function.name());
    let mut result = compute!(code, width, "{name}.{ty}"; "{a}, {b}");
    let zero = code.constant(width, 0);
    if kind.class() == Class::Signed {
        let by_minus_one =
            if function == Div { compute!(code, width, "neg.{ty}"; "{a}") } else { zero };
        let is_minus_one = compute!(code, Pred, "setp.eq.{ty}"; "{b}, -1");
        let chosen = code.select(is_minus_one, by_minus_one, result);
        result = wrap(code, kind, chosen);
    }
    let is_zero = compute!(code, Pred, "setp.eq.{ty}"; "{b}, 0");
    code.select(is_zero, zero, result)
}

/// PTX takes a 32-bit count, and shifts every bit out for any count past the width.
fn shift(code: &mut Code, function: Function, kind: Kind, x: Reg, count: Reg) -> Reg {
    let count =
        if count.width == B64 { compute!(code, B64, "min.u64"; "{count}, 64") } else { count };
    let (count, width, ty) =
        (index::resize(code, count, B32), x.width, ptx_type(kind.in_register()));
    if function == Shr {
        return compute!(code, width, "shr.{ty}"; "{x}, {count}");
    }
    let raised = compute!(code, width, "shl.{width}"; "{x}, {count}");
    wrap(code, kind, raised)
}

/// `name` is `min` or `max`. PTX orders -0 below +0, but ignores a NaN unless told otherwise.
pub fn extreme(code: &mut Code, name: &str, kind: Kind, a: Reg, b: Reg) -> Reg {
    let ty = ptx_type(kind);
    if kind == Kind::F32 && code.architecture >= Architecture::Sm80 {
        return compute!(code, B32, "{name}.NaN.f32"; "{a}, {b}");
    }
    let extreme = compute!(code, a.width, "{name}.{ty}"; "{a}, {b}");
    if kind.is_integer() {
        return extreme;
    }
    let either_nan = compute!(code, Pred, "setp.nan.{ty}"; "{a}, {b}");
    let nan = float(code, kind, f64::NAN);
    code.select(either_nan, nan, extreme)
}

/// Scales very large and very small numbers by a power of two, so that their squares neither overflow nor vanish.
fn magnitude(code: &mut Code, kind: Kind, re: Reg, im: Reg) -> Reg {
    let (ty, width) = (ptx_type(kind), re.width);
    let (limit, down, up) = if kind == Kind::F32 { (40, -70, 90) } else { (300, -600, 700) };
    let power = |code: &mut Code, exponent: i32| {
        float(code, kind, f64::from_bits(((1023 + exponent) as u64) << 52))
    };
    let [re, im] = [re, im].mapped(|part| clear_sign(code, part));
    let larger = compute!(code, width, "max.{ty}"; "{re}, {im}");
    let [large, small] = [("gt", limit), ("lt", -limit)].mapped(|(test, exponent)| {
        let limit = power(code, exponent);
        compute!(code, Pred, "setp.{test}.{ty}"; "{larger}, {limit}")
    });
    let [scale, unscale] = [1, -1].mapped(|sign| {
        let [down, up, one] = [down, up, 0].mapped(|exponent| power(code, sign * exponent));
        let unless_large = code.select(small, up, one);
        code.select(large, down, unless_large)
    });
    let [re, im] = [re, im].mapped(|part| arithmetic(code, "mul", part, scale));
    let square = arithmetic(code, "mul", im, im);
    let sum = compute!(code, width, "fma.rn.{ty}"; "{re}, {re}, {square}");
    let root = compute!(code, width, "sqrt.rn.{ty}"; "{sum}");
    let result = arithmetic(code, "mul", root, unscale);
    // An infinite part wins over a NaN.
    let infinite = compute!(code, Pred, "testp.infinite.{ty}"; "{larger}");
    code.select(infinite, larger, result)
}
