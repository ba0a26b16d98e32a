//! Elementary functions that vectorise, and give the same bits on every processor.
//!
//! They use only correctly rounded operations, and each `if` chooses between values that are already
//! computed. The polynomials come from `tools/fit.py`.

mod activation;
mod exponential;
mod float;
mod inverse_trigonometric;
mod logarithm;
mod trigonometric;

pub use self::float::Float;
pub use self::trigonometric::Wave;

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
        exponential: exp exp2 exp_m1 sinh cosh tanh;
        logarithm: ln log2 log10 ln_1p;
        inverse_trigonometric: asin acos atan;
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

    #[inline(always)]
    fn atan2(self, x: Self) -> Self {
        inverse_trigonometric::atan2(self, x)
    }
}

impl Elementary for f32 {}
impl Elementary for f64 {}
