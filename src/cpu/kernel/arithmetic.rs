//! Sums and products, as folds.

use std::marker::PhantomData;

use half::bf16;

use super::fold::{Finish, Lift, Monoid};
use super::order::Keying;
use crate::element::short_float::bf16_to_f32;
use crate::element::{C32, C64};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Added<T>(T);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Multiplied<T>(T);

macro_rules! monoids {
    ($($name:ident<$type:ty>: $empty:expr, $exact:literal, $join:path;)*) => {$(
        impl Monoid for $name<$type> {
            const EMPTY: Self = $name($empty);
            const IS_EXACT: bool = $exact;

            #[inline(always)]
            fn join(self, other: Self) -> Self {
                $name($join(self.0, other.0))
            }
        }
    )*};
}
monoids! {
    Added<i32>: 0, true, i32::wrapping_add;
    Added<i64>: 0, true, i64::wrapping_add;
    Added<i128>: 0, true, i128::wrapping_add;
    Added<f32>: 0.0, false, std::ops::Add::add;
    Added<f64>: 0.0, false, std::ops::Add::add;
    Added<C32>: C32::new(0.0, 0.0), false, std::ops::Add::add;
    Added<C64>: C64::new(0.0, 0.0), false, std::ops::Add::add;
    Multiplied<i64>: 1, true, i64::wrapping_mul;
    Multiplied<f32>: 1.0, false, std::ops::Mul::mul;
    Multiplied<f64>: 1.0, false, std::ops::Mul::mul;
    Multiplied<C32>: C32::new(1.0, 0.0), false, std::ops::Mul::mul;
    Multiplied<C64>: C64::new(1.0, 0.0), false, std::ops::Mul::mul;
}

impl Finish for Added<i128> {
    type Total = i128;
    type Result = f64;

    #[inline(always)]
    fn finish(sum: i128, _: Keying) -> f64 {
        sum as f64
    }
}

pub struct Sum<Item, Lane, Total>(PhantomData<(Item, Lane, Total)>);

impl<Item: Copy + Into<Lane>, Lane: Into<Total>, Total> Lift for Sum<Item, Lane, Total>
where
    Added<Lane>: Monoid,
    Added<Total>: Monoid,
{
    type Item = Item;
    type Lane = Added<Lane>;
    type Total = Added<Total>;

    #[inline(always)]
    fn lift(item: Item, _: Keying) -> Added<Lane> {
        Added(item.into())
    }

    #[inline(always)]
    fn widen(lane: Added<Lane>) -> Added<Total> {
        Added(lane.0.into())
    }
}

/// The sum of `bf16`, which widens by a shift and so needs no stage of its own.
pub struct SumOfBf16;

impl Lift for SumOfBf16 {
    type Item = bf16;
    type Lane = Added<f32>;
    type Total = Added<f32>;

    #[inline(always)]
    fn lift(item: bf16, _: Keying) -> Added<f32> {
        Added(bf16_to_f32(item))
    }

    #[inline(always)]
    fn widen(lane: Added<f32>) -> Added<f32> {
        lane
    }
}

pub struct Product<T>(PhantomData<T>);

impl<T: Copy> Lift for Product<T>
where
    Multiplied<T>: Monoid,
{
    type Item = T;
    type Lane = Multiplied<T>;
    type Total = Multiplied<T>;

    #[inline(always)]
    fn lift(item: T, _: Keying) -> Multiplied<T> {
        Multiplied(item)
    }

    #[inline(always)]
    fn widen(lane: Multiplied<T>) -> Multiplied<T> {
        lane
    }
}
