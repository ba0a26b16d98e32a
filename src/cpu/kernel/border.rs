//! Checks coordinates against an extent, or brings them inside it.

use super::{Batch, Same, elementwise};
use crate::cpu::isa::{Compiled, Isa};
use crate::element::kind::Kind;
use crate::formula::Function;

/// Takes coordinates, one extent, and the bools of the lanes that are wanted.
pub fn inside(isa: Isa, kind: Kind) -> Compiled<Batch> {
    // As unsigned, a negative coordinate is above every extent.
    match kind.size() {
        4 => elementwise!(isa.compile, |x: u32, extent: Same<u32>, is_wanted: bool| is_wanted
            & (x < extent)),
        _ => elementwise!(isa.compile, |x: u64, extent: Same<u64>, is_wanted: bool| is_wanted
            & (x < extent)),
    }
}

pub fn kernel(isa: Isa, border: Function, kind: Kind) -> Compiled<Batch> {
    macro_rules! of {
        ($t:ty) => {
            match border {
                Function::Clamped => {
                    elementwise!(isa.compile_narrow, |x: $t, extent: $t| x.min(extent - 1).max(0))
                }
                Function::Wrapped => elementwise!(isa.compile_once, |x: $t, extent: $t| {
                    phase(x.into(), extent as u64) as $t
                }),
                _ => elementwise!(isa.compile_once, |x: $t, extent: $t| {
                    mirrored(x.into(), extent.into()) as $t
                }),
            }
        };
    }
    if kind == Kind::I32 { of!(i32) } else { of!(i64) }
}

/// How far `x` is into its lap. It takes no division within a lap of the first.
#[inline(always)]
pub fn phase(x: i64, period: u64) -> u64 {
    // The complement of a negative number counts backwards from -1.
    let distance = (if x < 0 { !x } else { x }) as u64;
    let rest = match distance.checked_sub(period) {
        None => distance,
        Some(beyond) if beyond < period => beyond,
        Some(beyond) => beyond % period,
    };
    if x < 0 { period - 1 - rest } else { rest }
}

#[inline(always)]
pub fn mirrored(x: i64, extent: i64) -> i64 {
    let period = 2 * (extent as u64 - 1);
    let at = phase(x, period.max(1));
    at.min(period - at) as i64
}
