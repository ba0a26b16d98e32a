//! The functions that are right or panic, written once for every integer type.

macro_rules! functions {
    ($int:ty, $unsigned:ty) => {
        use crate::math::refusal::{
            Argument, BAD_MODULUS, BAD_POWER, ZERO_DIVISOR, ZERO_STEP, refuse, require,
        };

        const WARP: $int = 32;
        const LARGEST: $unsigned = magnitude(<$int>::MAX);
        const UNFIT: &str = concat!("the result does not fit in ", stringify!($int));

        #[inline]
        #[allow(unused_comparisons, reason = "the type may be unsigned")]
        const fn is_negative(x: $int) -> bool {
            x < 0
        }

        #[inline]
        const fn magnitude(x: $int) -> $unsigned {
            x.abs_diff(0)
        }

        #[inline]
        const fn argument(x: $int) -> Argument {
            (is_negative(x), magnitude(x) as u128)
        }

        /// How far `x` lies above a multiple of `step`.
        #[inline]
        const fn residue(x: $int, step: $int) -> $unsigned {
            x.wrapping_rem_euclid(step) as $unsigned
        }

        #[inline]
        const fn euclid(mut a: $unsigned, mut b: $unsigned) -> $unsigned {
            while b != 0 {
                (a, b) = (b, a % b);
            }
            a
        }

        /// Whether `low <= x <= high`.
        #[inline]
        #[must_use]
        pub const fn between_or_equal(x: $int, low: $int, high: $int) -> bool {
            low <= x && x <= high
        }

        /// Whether `low < x < high`.
        #[inline]
        #[must_use]
        pub const fn strictly_between(x: $int, low: $int, high: $int) -> bool {
            low < x && x < high
        }

        /// Whether `x` is one of 1, 2, 4 and so on.
        #[inline]
        #[must_use]
        pub const fn is_power_of_2(x: $int) -> bool {
            x > 0 && x.count_ones() == 1
        }

        /// `base` to the power `exponent`. Zero to the power zero is 1.
        ///
        /// # Panics
        /// If the result does not fit.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn ipow(base: $int, exponent: u32) -> $int {
            match base.checked_pow(exponent) {
                Some(result) => result,
                None => refuse("ipow", &[argument(base), (false, exponent as u128)], UNFIT),
            }
        }

        /// `x / divisor`, rounded towards positive infinity.
        ///
        /// # Panics
        /// If `divisor` is zero, or the result does not fit.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn div_rounding_up(x: $int, divisor: $int) -> $int {
            require!(divisor != 0, div_rounding_up(x, divisor), ZERO_DIVISOR);
            require!(x.checked_div(divisor).is_some(), div_rounding_up(x, divisor), UNFIT);
            let truncated_down = x % divisor != 0 && is_negative(x) == is_negative(divisor);
            x / divisor + truncated_down as $int
        }

        /// The greatest multiple of `step` that is not above `x`.
        ///
        /// # Panics
        /// If `step` is zero, or the result does not fit.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn round_down(x: $int, step: $int) -> $int {
            require!(step != 0, round_down(x, step), ZERO_STEP);
            let excess = residue(x, step);
            require!(excess <= x.abs_diff(<$int>::MIN), round_down(x, step), UNFIT);
            x.wrapping_sub(excess as $int)
        }

        /// The least multiple of `step` that is not below `x`.
        ///
        /// # Panics
        /// If `step` is zero, or the result does not fit.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn round_up(x: $int, step: $int) -> $int {
            require!(step != 0, round_up(x, step), ZERO_STEP);
            let excess = residue(x, step);
            let shortfall = if excess == 0 { 0 } else { magnitude(step) - excess };
            require!(shortfall <= x.abs_diff(<$int>::MAX), round_up(x, step), UNFIT);
            x.wrapping_add(shortfall as $int)
        }

        /// The greatest multiple of `power` that is not above `x`.
        ///
        /// # Panics
        /// If `power` is not a power of two.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn round_down_to_power_of_2(x: $int, power: $int) -> $int {
            require!(is_power_of_2(power), round_down_to_power_of_2(x, power), BAD_POWER);
            x & !(power - 1)
        }

        /// The least multiple of `power` that is not below `x`.
        ///
        /// # Panics
        /// If `power` is not a power of two, or the result does not fit.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn round_up_to_power_of_2(x: $int, power: $int) -> $int {
            require!(is_power_of_2(power), round_up_to_power_of_2(x, power), BAD_POWER);
            require!(x <= <$int>::MAX - (power - 1), round_up_to_power_of_2(x, power), UNFIT);
            (x + (power - 1)) & !(power - 1)
        }

        /// The greatest multiple of 32 that is not above `x`.
        #[inline]
        #[must_use]
        pub const fn round_down_to_full_warps(x: $int) -> $int {
            round_down_to_power_of_2(x, WARP)
        }

        /// The least multiple of 32 that is not below `x`.
        ///
        /// # Panics
        /// If the result does not fit.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn round_up_to_full_warps(x: $int) -> $int {
            require!(x <= <$int>::MAX - (WARP - 1), round_up_to_full_warps(x), UNFIT);
            round_up_to_power_of_2(x, WARP)
        }

        /// The greatest common divisor, which is never negative. That of 0 and 0 is 0.
        ///
        /// # Panics
        /// If the result does not fit, which takes the minimum of a signed type.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn gcd(a: $int, b: $int) -> $int {
            let result = euclid(magnitude(a), magnitude(b));
            require!(result <= LARGEST, gcd(a, b), UNFIT);
            result as $int
        }

        /// The least common multiple, which is never negative. It is 0 if either argument is.
        ///
        /// # Panics
        /// If the result does not fit.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn lcm(a: $int, b: $int) -> $int {
            if a == 0 || b == 0 {
                return 0;
            }
            let factor = magnitude(a) / euclid(magnitude(a), magnitude(b));
            require!(factor <= LARGEST / magnitude(b), lcm(a, b), UNFIT);
            (factor * magnitude(b)) as $int
        }

        /// Whether `x` is a multiple of `divisor`. Zero divides only zero.
        #[inline]
        #[must_use]
        pub const fn divides(divisor: $int, x: $int) -> bool {
            if divisor == 0 { x == 0 } else { residue(x, divisor) == 0 }
        }

        /// Whether `x` is a multiple of `divisor`. Only zero is divisible by zero.
        #[inline]
        #[must_use]
        pub const fn is_divisible_by(x: $int, divisor: $int) -> bool {
            divides(divisor, x)
        }

        /// `x` modulo `power`, in `0..power`.
        ///
        /// # Panics
        /// If `power` is not a power of two.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn modulo_power_of_2(x: $int, power: $int) -> $int {
            require!(is_power_of_2(power), modulo_power_of_2(x, power), BAD_POWER);
            x & (power - 1)
        }

        /// Whether `x` is a multiple of `power`.
        ///
        /// # Panics
        /// If `power` is not a power of two.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn power_of_2_divides(power: $int, x: $int) -> bool {
            require!(is_power_of_2(power), power_of_2_divides(power, x), BAD_POWER);
            x & (power - 1) == 0
        }

        /// Whether `x` is a multiple of `power`.
        ///
        /// # Panics
        /// If `power` is not a power of two.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn is_divisible_by_power_of_2(x: $int, power: $int) -> bool {
            require!(is_power_of_2(power), is_divisible_by_power_of_2(x, power), BAD_POWER);
            power_of_2_divides(power, x)
        }

        /// Whether `x` is a multiple of 2.
        #[inline]
        #[must_use]
        pub const fn is_even(x: $int) -> bool {
            x & 1 == 0
        }

        /// Whether `x` is not a multiple of 2.
        #[inline]
        #[must_use]
        pub const fn is_odd(x: $int) -> bool {
            !is_even(x)
        }

        /// `x + 1` modulo `modulus`, in `0..modulus`, for any `x`.
        ///
        /// # Panics
        /// If `modulus` is not positive.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn modular_increment(x: $int, modulus: $int) -> $int {
            require!(modulus > 0, modular_increment(x, modulus), BAD_MODULUS);
            let next = x.rem_euclid(modulus) + 1;
            if next == modulus { 0 } else { next }
        }

        /// `x - 1` modulo `modulus`, in `0..modulus`, for any `x`.
        ///
        /// # Panics
        /// If `modulus` is not positive.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn modular_decrement(x: $int, modulus: $int) -> $int {
            require!(modulus > 0, modular_decrement(x, modulus), BAD_MODULUS);
            let current = x.rem_euclid(modulus);
            if current == 0 { modulus - 1 } else { current - 1 }
        }

        /// The logarithm to base 2, rounded down.
        ///
        /// # Panics
        /// If `x` is not positive.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn log2(x: $int) -> u32 {
            require!(x > 0, log2(x), "only a positive number has a logarithm");
            x.ilog2()
        }

        /// The square root, rounded down.
        ///
        /// # Panics
        /// If `x` is negative.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn sqrt(x: $int) -> $int {
            require!(!is_negative(x), sqrt(x), "a negative number has no square root");
            x.isqrt()
        }

        /// The exponent of a power of two.
        ///
        /// # Panics
        /// If `power` is not a power of two.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn log2_of_power_of_2(power: $int) -> u32 {
            require!(is_power_of_2(power), log2_of_power_of_2(power), BAD_POWER);
            power.trailing_zeros()
        }

        /// `x / power`, rounded towards negative infinity.
        ///
        /// # Panics
        /// If `power` is not a power of two.
        #[inline]
        #[must_use]
        #[track_caller]
        pub const fn div_by_power_of_2(x: $int, power: $int) -> $int {
            require!(is_power_of_2(power), div_by_power_of_2(x, power), BAD_POWER);
            x >> power.trailing_zeros()
        }
    };
}
pub(super) use functions;
