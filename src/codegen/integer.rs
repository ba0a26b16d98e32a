//! Integer functions of several instructions: a table's borders, and division by a constant.

use super::code::Width::Pred;
use super::code::{Code, Reg, compute};
use super::index;
use super::number::Number;
use crate::element::kind::Class;
use crate::formula::Function;
use crate::plan::gpu::numbers::{Input, Reciprocal};

/// Whether a coordinate is from 0 to below an extent.
pub fn is_inside(code: &mut Code, x: Reg, extent: Reg) -> Reg {
    let bits = x.width.bits();
    compute!(code, Pred, "setp.lt.u{bits}"; "{x}, {extent}")
}

/// Few coordinates are outside, and only those are divided.
pub fn border(code: &mut Code, function: Function, x: Reg, extent: Reg) -> Reg {
    let (width, bits) = (x.width, x.width.bits());
    let last = compute!(code, width, "sub.s{bits}"; "{extent}, 1");
    if function == Function::Clamped {
        let raised = compute!(code, width, "max.s{bits}"; "{x}, 0");
        return compute!(code, width, "min.s{bits}"; "{raised}, {last}");
    }
    let (result, is_inside) = (code.copy(width, x), is_inside(code, x, extent));
    code.unless(is_inside, |code| {
        let inside = if function == Function::Wrapped {
            let rest = compute!(code, width, "rem.s{bits}"; "{x}, {extent}");
            let is_negative = compute!(code, Pred, "setp.lt.s{bits}"; "{rest}, 0");
            let raised = compute!(code, width, "add.s{bits}"; "{rest}, {extent}");
            code.select(is_negative, raised, rest)
        } else {
            let there_and_back = compute!(code, width, "shl.b{bits}"; "{last}, 1");
            let period = compute!(code, width, "max.u{bits}"; "{there_and_back}, 1");
            let distance = compute!(code, width, "abs.s{bits}"; "{x}");
            let there = compute!(code, width, "rem.u{bits}"; "{distance}, {period}");
            let back = compute!(code, width, "sub.u{bits}"; "{period}, {there}");
            compute!(code, width, "min.u{bits}"; "{there}, {back}")
        };
        code.assign(result, inside);
    });
    result
}

/// The quotient and the remainder, for a divisor from 2 that the type holds. `is_short` promises a clear top bit.
pub fn divide(code: &mut Code, x: Number, divisor: i64, is_short: bool) -> [Reg; 2] {
    let (width, bits, is_signed) = (x.re.width, x.re.width.bits(), x.kind.class() == Class::Signed);
    if is_short {
        return index::divide(code, x.re, Input::Baked(divisor));
    }
    let magnitude = if is_signed { compute!(code, width, "abs.s{bits}"; "{}", x.re) } else { x.re };
    let Reciprocal { multiplier, shift } = Reciprocal::new(divisor as u64, bits);
    let mut quotient = if (divisor as u64).is_power_of_two() {
        compute!(code, width, "shr.u{bits}"; "{magnitude}, {shift}")
    } else {
        // The sum of the product's high half and the dividend is halved first, so that it fits.
        let high = compute!(code, width, "mul.hi.u{bits}"; "{magnitude}, {multiplier}");
        let gap = compute!(code, width, "sub.u{bits}"; "{magnitude}, {high}");
        let half = compute!(code, width, "shr.u{bits}"; "{gap}, 1");
        let mean = compute!(code, width, "add.u{bits}"; "{half}, {high}");
        compute!(code, width, "shr.u{bits}"; "{mean}, {}", shift - 1)
    };
    if is_signed {
        let is_negative = compute!(code, Pred, "setp.lt.s{bits}"; "{}, 0", x.re);
        let negated = compute!(code, width, "neg.s{bits}"; "{quotient}");
        quotient = code.select(is_negative, negated, quotient);
    }
    let multiple = compute!(code, width, "mul.lo.u{bits}"; "{quotient}, {divisor}");
    [quotient, compute!(code, width, "sub.u{bits}"; "{}, {multiple}", x.re)]
}
