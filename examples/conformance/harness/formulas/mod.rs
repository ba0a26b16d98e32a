//! Every operation of formulas, on every type that has it, against a reference that shares no code with the library.

mod arithmetic;
pub mod case;
mod elementary;
mod inputs;
mod quarter_turns;
mod reductions;
pub mod series;
pub mod truth;
pub mod wide;

use tilex::{Device, bf16, f16};

use self::case::{Case, Cases};
use super::value::{C32, C64};

/// How many inputs a case gets, besides its type's edges.
#[derive(Clone, Copy)]
pub struct Effort {
    /// A type with no more values than this gets them all.
    pub values: usize,
    /// For an elementary function of `f32`.
    pub singles: usize,
    /// For an elementary function of `f64`, whose reference is slow.
    pub doubles: usize,
    /// The rows of a reduction, and their length.
    pub matrix: (usize, usize),
}

pub fn cases<D: Device>() -> Vec<Case<D>> {
    let mut all = Vec::new();
    macro_rules! add {
        ($groups:tt: $($type:ty),*) => {$(add!(@ $type, $groups);)*};
        (@ $type:ty, [$($group:ident)*]) => {$(Cases::<D, $type>::onto(&mut all).$group();)*};
    }
    add!([numbers reals floats elementary]: f16, bf16, f32, f64);
    add!([numbers reals integers]: i8, i16, i32, i64, u8, u16, u32, u64);
    add!([numbers complex]: C32, C64);
    add!([conditions]: u8, f32);
    add!([real_reductions float_reductions]: f16, bf16, f32, f64);
    add!([real_reductions integer_reductions]: i8, i16, i32, i64, u8, u16, u32, u64);
    add!([complex_reductions]: C32, C64);
    add!([condition_reductions]: u8, f32);
    all
}
