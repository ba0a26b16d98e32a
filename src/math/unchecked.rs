//! The contents of each `wrapping` module.

macro_rules! functions {
    ($int:ty) => {
        use super::{WARP, argument, is_negative, is_power_of_2, magnitude};
        use crate::math::refusal::{BAD_MODULUS, BAD_POWER, ZERO_DIVISOR, ZERO_STEP, require};

        /// The least multiple of `step` that is not below `x`, if `x + |step| - 1` fits.
        ///
        /// # Panics
        /// If `step` is zero.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn round_up(x: $int, step: $int) -> $int {
            require!(step != 0, round_up(x, step), ZERO_STEP);
            let raised = x.wrapping_add((magnitude(step) - 1) as $int);
            raised.wrapping_sub(raised.wrapping_rem_euclid(step))
        }

        /// The least multiple of `power` that is not below `x`, if that fits.
        ///
        /// # Panics
        /// If `power` is not a power of two.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn round_up_to_power_of_2(x: $int, power: $int) -> $int {
            require!(is_power_of_2(power), round_up_to_power_of_2(x, power), BAD_POWER);
            x.wrapping_add(power - 1) & !(power - 1)
        }

        /// The least multiple of 32 that is not below `x`, if that fits.
        #[inline]
        #[must_use]
        pub const fn round_up_to_full_warps(x: $int) -> $int {
            round_up_to_power_of_2(x, WARP)
        }

        /// `x / divisor` rounded towards positive infinity, if that and `x + divisor - 1` fit.
        ///
        /// # Panics
        /// If `divisor` is zero.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn div_rounding_up(x: $int, divisor: $int) -> $int {
            require!(divisor != 0, div_rounding_up(x, divisor), ZERO_DIVISOR);
            // Euclidean division by a negative number already rounds up.
            let bias = if is_negative(divisor) { 0 } else { divisor - 1 };
            x.wrapping_add(bias).wrapping_div_euclid(divisor)
        }

        /// `x + 1` modulo `modulus`, in `0..modulus`, if `x + 1` fits.
        ///
        /// # Panics
        /// If `modulus` is not positive.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn modular_increment(x: $int, modulus: $int) -> $int {
            require!(modulus > 0, modular_increment(x, modulus), BAD_MODULUS);
            x.wrapping_add(1).rem_euclid(modulus)
        }

        /// `x - 1` modulo `modulus`, in `0..modulus`, if `x + modulus - 1` fits.
        ///
        /// # Panics
        /// If `modulus` is not positive.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn modular_decrement(x: $int, modulus: $int) -> $int {
            require!(modulus > 0, modular_decrement(x, modulus), BAD_MODULUS);
            x.wrapping_add(modulus - 1).rem_euclid(modulus)
        }
    };
}
pub(super) use functions;
