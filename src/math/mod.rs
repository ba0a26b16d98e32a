//! Integer arithmetic for sizes, strides and launch shapes, as `const fn`.
//!
//! The functions here take `usize`. Each other primitive integer has a module with the same
//! contents, such as [`math::i32`](self::i32) and [`math::i32::wrapping`](self::i32::wrapping).
//!
//! ```
//! use tilex::math;
//!
//! const BLOCKS: usize = math::div_rounding_up(1000, 256);
//! assert_eq!(BLOCKS, 4);
//! assert_eq!(math::round_up_to_full_warps(33), 64);
//! assert_eq!(math::i32::round_down(-7, 4), -8);
//! assert_eq!(math::i32::gcd(4, -6), 2);
//! ```
//!
//! The value comes first, except in [`divides`] and [`power_of_2_divides`]. A power of two is passed
//! as its value, not its exponent.
//!
//! # Panics
//! A result that does not exist or does not fit is a panic, in release builds too, and hence a
//! compile error in a constant. The message has the arguments and the reason:
//!
//! ```compile_fail,E0080
//! // round_up(4294967295, 2): the result does not fit in u32
//! const PITCH: u32 = tilex::math::u32::round_up(u32::MAX, 2);
//! ```

mod exact;
mod refusal;
mod unchecked;

pub use self::usize::*;

macro_rules! modules {
    ($($int:ident $unsigned:ident,)*) => {$(
        #[doc = concat!("The functions of [`math`](super) for `", stringify!($int), "`.")]
        pub mod $int {
            super::exact::functions!($int, $unsigned);

            /// Cheaper forms, which may be wrong near the type's maximum.
            ///
            /// Each adds first, and wraps if that sum does not fit. Otherwise it equals its namesake.
            pub mod wrapping {
                crate::math::unchecked::functions!($int);
            }
        }
    )*};
}

modules! {
    i8 u8, i16 u16, i32 u32, i64 u64, i128 u128, isize usize,
    u8 u8, u16 u16, u32 u32, u64 u64, u128 u128, usize usize,
}
