//! Long division of any `f64` by π/2, which is worked out here to 1,276 places.

use std::sync::LazyLock;

use super::wide::{Wide, wide};

const WORDS: usize = 20;

/// A number below 16, with its highest word first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Fixed([u64; WORDS]);

impl Fixed {
    const ZERO: Fixed = Fixed([0; WORDS]);

    /// `top` 2^-60.
    fn new(top: u64) -> Fixed {
        let mut number = Fixed::ZERO;
        number.0[0] = top;
        number
    }

    /// Adds `sign` times `other`.
    fn add(mut self, sign: i128, other: Fixed) -> Fixed {
        let mut carry = 0;
        for index in (0..WORDS).rev() {
            carry += i128::from(self.0[index]) + sign * i128::from(other.0[index]);
            (self.0[index], carry) = (carry as u64, carry >> 64);
        }
        self
    }

    fn divide(self, divisor: u128) -> Fixed {
        let mut rest = 0;
        Fixed(self.0.map(|word| {
            let dividend = rest << 64 | u128::from(word);
            rest = dividend % divisor;
            (dividend / divisor) as u64
        }))
    }

    fn wide(self) -> Wide {
        (0..4).fold(wide(0.0), |sum, i| sum + Wide::new(self.0[i].into(), -60 - 64 * i as i32))
    }
}

/// `factor` atan(1 / `n`).
fn arctangent(factor: u64, n: u128) -> Fixed {
    let (mut sum, mut power, mut odd) = (Fixed::ZERO, Fixed::new(factor << 60).divide(n), 1);
    while power != Fixed::ZERO {
        sum = sum.add(if odd % 4 == 1 { 1 } else { -1 }, power.divide(odd));
        (power, odd) = (power.divide(n * n), odd + 2);
    }
    sum
}

/// By Machin's formula.
static QUARTER: LazyLock<Fixed> = LazyLock::new(|| arctangent(8, 5).add(-1, arctangent(2, 239)));
pub static HALF_PI: LazyLock<Wide> = LazyLock::new(|| QUARTER.wide());

/// An angle that is not negative, as quarter turns (modulo 4) and the least rest.
pub fn split(angle: f64) -> (u32, Wide) {
    if angle < 1.0 {
        return (0, wide(angle));
    }
    let doublings = wide(angle).binade() + 1;
    let mut rest = Fixed::new(wide(angle).scale(60 - doublings).to_f64() as u64);
    let (quarter, mut quarters) = (*QUARTER, 0);
    for _ in 0..doublings {
        (rest, quarters) = (rest.add(1, rest), quarters * 2 % 4);
        if rest >= quarter {
            (rest, quarters) = (rest.add(-1, quarter), quarters + 1);
        }
    }
    let short = quarter.add(-1, rest);
    if short < rest { ((quarters + 1) % 4, -short.wide()) } else { (quarters, rest.wide()) }
}
