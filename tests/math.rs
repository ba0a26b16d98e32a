//! `math` against its definitions, computed in wide arithmetic.

use std::cell::Cell;
use std::panic::{self, UnwindSafe};
use std::sync::Once;

use static_assertions::{const_assert, const_assert_eq};
use tilex::math;

thread_local!(static EXPECTING_PANIC: Cell<bool> = const { Cell::new(false) });

/// The result of `call`, or the message of its panic.
fn outcome<T>(call: impl FnOnce() -> T + UnwindSafe) -> Result<T, String> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !EXPECTING_PANIC.get() {
                print(info);
            }
        }));
    });
    EXPECTING_PANIC.set(true);
    let result = panic::catch_unwind(call);
    EXPECTING_PANIC.set(false);
    result.map_err(|payload| payload.downcast_ref::<String>().cloned().unwrap_or_default())
}

/// The definitions, by search where that is the plainest. `None` where there is no result.
mod wide {
    pub fn power(p: i32) -> Option<i32> {
        (p > 0 && 256 % p == 0).then_some(p)
    }

    pub fn multiple(x: i32, of: i32) -> bool {
        if of == 0 { x == 0 } else { x % of == 0 }
    }

    pub fn round_up(x: i32, step: i32) -> Option<i32> {
        (x..x + step.abs()).find(|&y| multiple(y, step))
    }

    pub fn round_down(x: i32, step: i32) -> Option<i32> {
        round_up(-x, step).map(|y| -y)
    }

    pub fn quotient(x: i32, divisor: i32) -> Option<f64> {
        (divisor != 0).then(|| f64::from(x) / f64::from(divisor))
    }

    pub fn div_rounding_up(x: i32, divisor: i32) -> Option<i32> {
        Some(quotient(x, divisor)?.ceil() as i32)
    }

    pub fn modulo(x: i32, modulus: i32) -> Option<i32> {
        (0..modulus).find(|rest| multiple(x - rest, modulus))
    }

    pub fn gcd(a: i32, b: i32) -> Option<i32> {
        let common = |&d: &i32| multiple(a, d) && multiple(b, d);
        (0..=a.abs().max(b.abs())).rev().find(common)
    }

    pub fn lcm(a: i32, b: i32) -> Option<i32> {
        (1..=b.abs()).map(|n| n * a.abs()).find(|&m| multiple(m, b)).or(Some(0))
    }
}

/// Checks that a function gives `expected` if it exists and fits, and else panics in its own words.
fn agree<T: Into<i64> + TryFrom<i32>>(
    name: &str,
    arguments: &[i32],
    actual: Result<T, String>,
    expected: Option<i32>,
) {
    let expected = expected.filter(|&value| T::try_from(value).is_ok());
    match actual {
        Ok(value) => assert_eq!(Some(value.into()), expected.map(i64::from), "{name}{arguments:?}"),
        Err(message) => {
            assert_eq!(None, expected, "{message}");
            assert!(message.starts_with(&format!("{name}({}", arguments[0])), "{message}");
        }
    }
}

type Definition = fn(i32, i32) -> Option<i32>;

macro_rules! exhaustive {
    ($module:ident, $int:ident) => {
        mod $module {
            use tilex::math::$int::*;

            use super::{Definition, agree, outcome, wide};

            fn all() -> impl Iterator<Item = ($int, i32)> {
                ($int::MIN..=$int::MAX).map(|x| (x, x.into()))
            }

            fn pairs() -> impl Iterator<Item = (($int, i32), ($int, i32))> {
                all().flat_map(|x| all().map(move |y| (x, y)))
            }

            fn unary<T: Into<i64> + TryFrom<i32>>(
                name: &str,
                function: fn($int) -> T,
                definition: fn(i32) -> Option<i32>,
            ) {
                for (x, a) in all() {
                    agree(name, &[a], outcome(|| function(x)), definition(a));
                }
            }

            fn binary(name: &str, function: fn($int, $int) -> $int, definition: Definition) {
                for ((x, a), (y, b)) in pairs() {
                    agree(name, &[a, b], outcome(|| function(x, y)), definition(a, b));
                }
            }

            #[test]
            fn comparisons() {
                for ((low, a), (high, b)) in pairs() {
                    for x in $int::MIN..=$int::MAX {
                        let (above, below) = (x as i32 - a, b - x as i32);
                        assert!(between_or_equal(x, low, high) == (above >= 0 && below >= 0));
                        assert!(strictly_between(x, low, high) == (above > 0 && below > 0));
                    }
                }
            }

            #[test]
            fn predicates() {
                for (x, a) in all() {
                    assert_eq!(is_power_of_2(x), wide::power(a).is_some());
                    assert_eq!((is_even(x), is_odd(x)), (a % 2 == 0, a % 2 != 0));
                }
                for ((x, a), (y, b)) in pairs() {
                    assert_eq!(is_divisible_by(x, y), wide::multiple(a, b));
                    assert_eq!(divides(y, x), wide::multiple(a, b));
                    let expected = wide::power(b).map(|p| wide::multiple(a, p));
                    assert_eq!(outcome(|| is_divisible_by_power_of_2(x, y)).ok(), expected);
                    assert_eq!(outcome(|| power_of_2_divides(y, x)).ok(), expected);
                }
            }

            #[test]
            fn powers_roots_and_logarithms() {
                unary("sqrt", sqrt, |x| (0..=x).rev().find(|root| root * root <= x));
                unary("log2", log2, |x| (0..9).rev().find(|exponent| 1 << exponent <= x));
                unary("log2_of_power_of_2", log2_of_power_of_2, |x| (0..9).find(|e| 1 << e == x));
                for (x, a) in all() {
                    for exponent in 0..=40 {
                        let expected = (0..exponent).try_fold(1, |p: i32, _| p.checked_mul(a));
                        agree("ipow", &[a], outcome(|| ipow(x, exponent)), expected);
                    }
                }
            }

            #[test]
            fn rounding() {
                binary("div_rounding_up", div_rounding_up, wide::div_rounding_up);
                binary("round_up", round_up, wide::round_up);
                binary("round_down", round_down, wide::round_down);
                unary("round_up_to_full_warps", round_up_to_full_warps, |x| wide::round_up(x, 32));
                unary("round_down_to_full_warps", round_down_to_full_warps, |x| {
                    wide::round_down(x, 32)
                });
            }

            #[test]
            fn by_powers_of_2() {
                binary("round_up_to_power_of_2", round_up_to_power_of_2, |x, p| {
                    wide::round_up(x, wide::power(p)?)
                });
                binary("round_down_to_power_of_2", round_down_to_power_of_2, |x, p| {
                    wide::round_down(x, wide::power(p)?)
                });
                binary("modulo_power_of_2", modulo_power_of_2, |x, p| {
                    wide::modulo(x, wide::power(p)?)
                });
                binary("div_by_power_of_2", div_by_power_of_2, |x, p| {
                    Some(wide::quotient(x, wide::power(p)?)?.floor() as i32)
                });
            }

            #[test]
            fn modular() {
                binary("gcd", gcd, wide::gcd);
                binary("lcm", lcm, wide::lcm);
                binary("modular_increment", modular_increment, |x, m| wide::modulo(x + 1, m));
                binary("modular_decrement", modular_decrement, |x, m| wide::modulo(x - 1, m));
            }

            /// A wrapping form panics only where no result exists, and is right where its sum fits.
            fn cheap(
                function: fn($int, $int) -> $int,
                sum: fn(i32, i32) -> i32,
                right: Definition,
            ) {
                for ((x, a), (y, b)) in pairs() {
                    let (actual, expected) = (outcome(|| function(x, y)).ok(), right(a, b));
                    assert_eq!(actual.is_some(), expected.is_some(), "{x}, {y}");
                    if sum(a, b).max(expected.unwrap_or(0)) <= $int::MAX.into() {
                        assert_eq!(actual.map(i32::from), expected, "{x}, {y}");
                    }
                }
            }

            #[test]
            fn wrapping_forms() {
                let biased = |x, y| x + y - 1;
                cheap(wrapping::round_up, |x, step| x + step.abs() - 1, wide::round_up);
                cheap(wrapping::round_up_to_power_of_2, biased, |x, p| {
                    wide::round_up(x, wide::power(p)?)
                });
                let warps = |x, _| wrapping::round_up_to_full_warps(x);
                cheap(warps, |x, _| x + 31, |x, _| wide::round_up(x, 32));
                cheap(wrapping::div_rounding_up, biased, wide::div_rounding_up);
                cheap(wrapping::modular_increment, |x, _| x + 1, |x, m| wide::modulo(x + 1, m));
                cheap(wrapping::modular_decrement, biased, |x, m| wide::modulo(x - 1, m));
            }
        }
    };
}

exhaustive!(signed_bytes, i8);
exhaustive!(unsigned_bytes, u8);

const_assert!(!math::is_power_of_2(0));
const_assert_eq!(math::lcm(0, 0), 0);
const_assert_eq!(math::i32::gcd(4, -6), 2);
const_assert_eq!(math::i32::ipow(2, 16), 65536);
const_assert_eq!(math::i32::div_rounding_up(-7, 2), -3);
const_assert_eq!(math::i32::round_up(-7, 4), -4);
const_assert_eq!(math::i32::round_down(-7, 4), -8);
const_assert_eq!(math::i32::modular_decrement(-1, 5), 3);
const_assert_eq!(math::u64::round_up_to_full_warps((1 << 32) + 33), (1 << 32) + 64);
const_assert_eq!(math::u64::sqrt(u64::MAX), 4294967295);
const_assert_eq!(math::wrapping::round_up(7, 4), 8);

#[test]
fn every_type_works_at_its_limits() {
    macro_rules! check {
        ($($int:ident)*) => {$(
            assert_eq!(math::$int::div_rounding_up($int::MAX, 2), $int::MAX / 2 + 1);
            assert_eq!(math::$int::round_up($int::MAX - 1, $int::MAX), $int::MAX);
            assert_eq!(math::$int::round_down($int::MIN + 1, 2), $int::MIN);
            assert_eq!(math::$int::lcm($int::MAX, $int::MAX), $int::MAX);
            assert_eq!(math::$int::modular_increment($int::MAX, $int::MAX), 1);
            assert_eq!(math::$int::wrapping::round_up($int::MAX, 2), $int::MIN);
            let message = outcome(|| math::$int::round_up_to_power_of_2($int::MIN, $int::MAX));
            assert!(message.unwrap_err().contains(&format!("({}, {}): ", $int::MIN, $int::MAX)));
        )*};
    }
    check!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
}

#[test]
fn a_panic_says_why() {
    assert_eq!(
        outcome(|| math::u32::round_up(u32::MAX, 2)).unwrap_err(),
        "round_up(4294967295, 2): the result does not fit in u32"
    );
    assert_eq!(
        outcome(|| math::log2(0)).unwrap_err(),
        "log2(0): only a positive number has a logarithm"
    );
    assert_eq!(
        outcome(|| math::i32::sqrt(-9)).unwrap_err(),
        "sqrt(-9): a negative number has no square root"
    );
    assert_eq!(
        outcome(|| math::div_by_power_of_2(24, 12)).unwrap_err(),
        "div_by_power_of_2(24, 12): the power must be a power of two: 1, 2, 4 and so on"
    );
}
