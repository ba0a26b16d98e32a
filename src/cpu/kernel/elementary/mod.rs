//! Elementary functions that vectorise, and give the same bits on every processor.
//!
//! They use only correctly rounded operations, and each `if` chooses between values that are already
//! computed. The polynomials come from `tools/fit.py`.

mod activation;
mod exponential;
mod float;
mod logarithm;
mod trigonometric;

use std::mem::MaybeUninit;

pub use self::float::Float;
use self::trigonometric::Wave;

macro_rules! methods {
    ($($module:ident: $($name:ident)*;)*) => {$($(
        #[inline(always)]
        fn $name(self) -> Self {
            $module::$name(self)
        }
    )*)*};
}

/// Call these as `Elementary::exp(x)`, since `x.exp()` finds the standard library's.
pub trait Elementary: Float {
    methods! {
        exponential: exp exp2 exp_m1 tanh;
        logarithm: ln log2 ln_1p;
        activation: erf sigmoid silu gelu gelu_tanh;
    }

    #[inline(always)]
    fn rsqrt(self) -> Self {
        Self::ONE / self.sqrt()
    }

    #[inline(always)]
    fn powf(self, exponent: Self) -> Self {
        logarithm::powf(self, exponent)
    }

    /// Sets each result to its angle's sine. This takes slices, so that huge angles can be left to a
    /// second pass.
    #[inline(always)]
    fn sin_each(angles: &[Self], results: &mut [MaybeUninit<Self>]) {
        Wave::Sine.of_each(angles, results);
    }

    /// As [`Elementary::sin_each`].
    #[inline(always)]
    fn cos_each(angles: &[Self], results: &mut [MaybeUninit<Self>]) {
        Wave::Cosine.of_each(angles, results);
    }
}

impl Elementary for f32 {}
impl Elementary for f64 {}
