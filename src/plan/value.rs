//! Numbers that know whether a kernel may bake them in.

use core::ops::{Add, Div, Mul, Neg, Sub};

use crate::math;

/// A number, and whether it is the same in every call that shares a kernel.
///
/// A result is baked only if all its operands are, so a run-time extent never leaks into a kernel's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub get: i64,
    pub baked: bool,
}

impl Value {
    pub const ZERO: Value = Value::baked(0);
    pub const ONE: Value = Value::baked(1);

    pub const fn baked(get: i64) -> Self {
        Value { get, baked: true }
    }

    pub const fn argument(get: i64) -> Self {
        Value { get, baked: false }
    }

    /// A number computed from this one and `other`.
    pub fn combine(self, other: impl Into<Value>, rule: impl FnOnce(i64, i64) -> i64) -> Self {
        let other = other.into();
        Value { get: rule(self.get, other.get), baked: self.baked && other.baked }
    }

    pub fn div_ceil(self, divisor: impl Into<Value>) -> Self {
        self.combine(divisor, math::i64::div_rounding_up)
    }
}

impl From<i64> for Value {
    fn from(get: i64) -> Self {
        Value::baked(get)
    }
}

// Offsets wrap, as they do in the kernels: one past the end of an axis may not fit, and is never used.
macro_rules! arithmetic {
    ($($name:ident $method:ident $rule:ident),*) => {$(
        impl<R: Into<Value>> $name<R> for Value {
            type Output = Value;

            fn $method(self, other: R) -> Value {
                self.combine(other, i64::$rule)
            }
        }
    )*};
}
arithmetic!(Add add wrapping_add, Sub sub wrapping_sub, Mul mul wrapping_mul, Div div wrapping_div);

impl Neg for Value {
    type Output = Value;

    fn neg(self) -> Value {
        Value::ZERO - self
    }
}
