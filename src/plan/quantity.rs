//! Numbers that know whether a kernel may bake them in.

use core::ops::{Add, Div, Mul, Neg, Sub};

use crate::math;

/// A number, and whether it is the same in every call that shares a kernel.
///
/// A result is baked only if all its operands are, so a run-time extent never leaks into a kernel's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quantity {
    pub get: i64,
    pub baked: bool,
}

impl Quantity {
    pub const ZERO: Quantity = Quantity::baked(0);
    pub const ONE: Quantity = Quantity::baked(1);

    pub const fn baked(get: i64) -> Self {
        Quantity { get, baked: true }
    }

    pub const fn argument(get: i64) -> Self {
        Quantity { get, baked: false }
    }

    /// The same number, baked only if it is and `condition` holds.
    pub fn baked_if(self, condition: bool) -> Self {
        Quantity { baked: self.baked && condition, ..self }
    }

    /// Itself if it is baked, or else `stand_in`.
    pub fn or(self, stand_in: i64) -> i64 {
        if self.baked { self.get } else { stand_in }
    }

    /// A number computed from this one and `other`.
    pub fn combine(self, other: impl Into<Quantity>, rule: impl FnOnce(i64, i64) -> i64) -> Self {
        let other = other.into();
        Quantity { get: rule(self.get, other.get), baked: self.baked && other.baked }
    }

    pub fn div_ceil(self, divisor: impl Into<Quantity>) -> Self {
        self.combine(divisor, div_rounding_up)
    }
}

#[inline(never)]
fn div_rounding_up(dividend: i64, divisor: i64) -> i64 {
    math::i64::div_rounding_up(dividend, divisor)
}

impl From<i64> for Quantity {
    fn from(get: i64) -> Self {
        Quantity::baked(get)
    }
}

// Offsets wrap, as they do in the kernels: one past the end of an axis may not fit, and is never used.
macro_rules! arithmetic {
    ($($name:ident $method:ident $rule:ident),*) => {$(
        impl<R: Into<Quantity>> $name<R> for Quantity {
            type Output = Quantity;

            fn $method(self, other: R) -> Quantity {
                self.combine(other, i64::$rule)
            }
        }
    )*};
}
arithmetic!(Add add wrapping_add, Sub sub wrapping_sub, Mul mul wrapping_mul, Div div wrapping_div);

impl Neg for Quantity {
    type Output = Quantity;

    fn neg(self) -> Quantity {
        Quantity::ZERO - self
    }
}
