//! Correctly rounded division of many f32 by one divisor, from its reciprocal.
//!
//! A product with the rounded reciprocal, corrected once by its exact remainder, is the rounded quotient (Brisebarre,
//! Muller and Raina, 2004), unless a step leaves the range of normal numbers. A packet that might is divided plainly.

use super::code::Width::{B32, Pred};
use super::code::{Code, Reg, compute};
use super::number::{arithmetic, fused};
use crate::lean::Lean;

/// The bits of 2^`exponent`.
const fn power(exponent: i32) -> u32 {
    ((127 + exponent) as u32) << 23
}

#[derive(Clone, Copy)]
pub struct Divisor {
    pub value: Reg,
    /// NaN unless the divisor is positive, and far from the ends of the range.
    pub reciprocal: Reg,
}

impl Divisor {
    pub fn new(code: &mut Code, value: Reg) -> Self {
        let above_least = compute!(code, B32, "sub.u32"; "{value}, {}", power(-40));
        let is_tame =
            compute!(code, Pred, "setp.le.u32"; "{above_least}, {}", power(40) - power(-40));
        let reciprocal = compute!(code, B32, "rcp.rn.f32"; "{value}");
        Divisor {
            value,
            reciprocal: compute!(code, B32, "selp.b32"; "{reciprocal}, 0x7fffffff, {is_tame}"),
        }
    }
}

pub fn divide_all(code: &mut Code, pairs: &[(Reg, Divisor)]) -> Vec<Reg> {
    let (mut least, mut greatest) = (code.constant(B32, u64::MAX), code.constant(B32, 0));
    let mut quotients = Vec::new();
    for &(x, Divisor { value, reciprocal }) in pairs {
        let estimate = arithmetic(code, "mul", x, reciprocal);
        // With these signs, the quotient of a zero keeps its own.
        let negated = compute!(code, B32, "neg.f32"; "{x}");
        let excess = fused(code, value, estimate, negated);
        let lack = compute!(code, B32, "neg.f32"; "{excess}");
        quotients.push(fused(code, lack, reciprocal, estimate));
        // Doubling drops the sign, and a zero wraps round to pass for large.
        let size = compute!(code, B32, "mad.lo.s32"; "{x}, 2, -1");
        least = compute!(code, B32, "min.u32"; "{least}, {size}");
        // An estimate that is huge or NaN makes this so.
        greatest = fused(code, estimate, estimate, greatest);
    }
    let is_tiny = compute!(code, Pred, "setp.lt.u32"; "{least}, {}", 2 * power(-60));
    let is_wild =
        compute!(code, Pred, "setp.gtu.or.f32"; "{greatest}, 0f{:08X}, {is_tiny}", power(120));
    code.when(is_wild, |code| {
        for (quotient, &(x, divisor)) in quotients.iter().paired(pairs) {
            let exact = arithmetic(code, "div", x, divisor.value);
            code.assign(quotient, exact);
        }
    });
    quotients
}
