//! Rust's operators on values.

use std::cmp::Ordering;
use std::ops::*;

use super::Value;
use super::recording::{binary, unary};
use super::types::{IntoValue, Logical, Marked};
use crate::element::{C32, C64};
use crate::formula::{Draft, Function};
use crate::{Element, Integer, Real};

/// Each row is an operator, with a value on its left, or else a host number of a listed type.
macro_rules! operators {
    ($bound:ident $hosts:tt: $($name:ident $method:ident, $assign:ident $assign_method:ident: $spell:expr;)*) => {$(
        impl<T: $bound, R: IntoValue<T>> $name<R> for Value<T> {
            type Output = Self;

            fn $method(self, other: R) -> Self {
                Value::new(binary(self.mark, other.mark(), $spell))
            }
        }

        impl<T, R> $assign<R> for Value<T>
        where
            Self: $name<R, Output = Self>,
        {
            fn $assign_method(&mut self, other: R) {
                *self = $name::$method(*self, other);
            }
        }

        operators!(@ $name $method $hosts);
    )*};
    (@ $name:ident $method:ident [$($host:ty),*]) => {$(
        impl $name<Value<$host>> for $host {
            type Output = Value<$host>;

            #[inline]
            fn $method(self, other: Value<$host>) -> Value<$host> {
                $name::$method(Value::<$host>::from(self), other)
            }
        }
    )*};
}

operators! {
    Element [i8, u8, i16, u16, i32, u32, i64, u64, f32, f64, C32, C64]:
    Add add, AddAssign add_assign: |draft, a, b| draft.part_by_part(Function::Add, a, b);
    Sub sub, SubAssign sub_assign: |draft, a, b| draft.part_by_part(Function::Sub, a, b);
    Mul mul, MulAssign mul_assign: Draft::multiply;
    Div div, DivAssign div_assign: Draft::divide;
}

operators! {
    Real [i8, u8, i16, u16, i32, u32, i64, u64, f32, f64]:
    Rem rem, RemAssign rem_assign: Draft::truncated_remainder;
}

operators! {
    Integer [i8, u8, i16, u16, i32, u32, i64, u64]:
    Shl shl, ShlAssign shl_assign: |draft, a, b| draft.binary(Function::Shl, a, b);
    Shr shr, ShrAssign shr_assign: |draft, a, b| draft.binary(Function::Shr, a, b);
}

operators! {
    Logical [i8, u8, i16, u16, i32, u32, i64, u64, bool]:
    BitAnd bitand, BitAndAssign bitand_assign: |draft, a, b| draft.binary(Function::And, a, b);
    BitOr  bitor,  BitOrAssign  bitor_assign:  |draft, a, b| draft.binary(Function::Or, a, b);
    BitXor bitxor, BitXorAssign bitxor_assign: |draft, a, b| draft.binary(Function::Xor, a, b);
}

impl<T: Element> Neg for Value<T> {
    type Output = Self;

    fn neg(self) -> Self {
        Value::new(unary(self.mark, Draft::negate))
    }
}

impl<T: Logical> Not for Value<T> {
    type Output = Self;

    fn not(self) -> Self {
        Value::new(unary(self.mark, |draft, x| draft.unary(Function::Not, x)))
    }
}

/// A complex value with a real one, or with a real host number.
macro_rules! scalings {
    ($($complex:ty: $($real:ty),*;)*) => {$($(
        impl Mul<$real> for Value<$complex> {
            type Output = Self;

            fn mul(self, factor: $real) -> Self {
                Value::new(binary(self.mark, factor.mark(), |draft, z, x| draft.scale(Function::Mul, z, x)))
            }
        }

        impl Mul<Value<$complex>> for $real {
            type Output = Value<$complex>;

            fn mul(self, z: Value<$complex>) -> Value<$complex> {
                z * self
            }
        }

        impl Div<$real> for Value<$complex> {
            type Output = Self;

            fn div(self, divisor: $real) -> Self {
                Value::new(binary(self.mark, divisor.mark(), |draft, z, x| draft.scale(Function::Div, z, x)))
            }
        }
    )*)*};
}

scalings! {
    C32: f32, Value<f32>;
    C64: f64, Value<f64>;
}

/// Nothing implements it. It gives `==` and `<` on a value an error that says what to write.
#[diagnostic::on_unimplemented(
    message = "a `Value` is compared by a method: `eq`, `ne`, `lt`, `le`, `gt` or `ge`",
    label = "this operator would have to give a `bool` now, before any element is read",
    note = "write `x.gt(0.0)` for `x > 0.0`, and `condition.select(a, b)` for `if`"
)]
pub trait ComparedOnTheHost {
    fn never(&self) -> !;
}

#[doc(hidden)]
impl<T, R: ComparedOnTheHost> PartialEq<R> for Value<T> {
    fn eq(&self, other: &R) -> bool {
        other.never()
    }
}

#[doc(hidden)]
impl<T, R: ComparedOnTheHost> PartialOrd<R> for Value<T> {
    fn partial_cmp(&self, other: &R) -> Option<Ordering> {
        other.never()
    }
}
