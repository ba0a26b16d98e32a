//! The rules of each scan: running sums, products, extremes and recurrences.

use std::array::from_fn;
use std::marker::PhantomData;

use super::order::{Key, Keying};
use super::scan::Rule;
use crate::element::C64;

/// A type that sums, products and recurrences are carried in. Integers wrap.
pub trait Number: Copy + PartialEq {
    const ZERO: Self;
    const ONE: Self;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    #[inline(always)]
    fn is_nan(self) -> bool {
        false
    }

    /// What the rounded sum lacks of the true one, or 0 if that is not finite.
    #[inline(always)]
    fn lost_in_sum(self, _other: Self) -> Self {
        Self::ZERO
    }

    /// Zero in place of a subnormal number, on which some processors are a hundred times slower.
    #[inline(always)]
    fn flushed(self) -> Self {
        self
    }
}

impl Number for i64 {
    const ZERO: Self = 0;
    const ONE: Self = 1;

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }
}

impl Number for f64 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self + other
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self * other
    }

    #[inline(always)]
    fn is_nan(self) -> bool {
        f64::is_nan(self)
    }

    #[inline(always)]
    fn lost_in_sum(self, other: Self) -> Self {
        let sum = self + other;
        let of_other = sum - self;
        let lost = (self - (sum - of_other)) + (other - of_other);
        if lost.is_finite() { lost } else { 0.0 }
    }

    #[inline(always)]
    fn flushed(self) -> Self {
        if self.abs() < f64::MIN_POSITIVE { 0.0 } else { self }
    }
}

impl Number for C64 {
    const ZERO: Self = C64::new(0.0, 0.0);
    const ONE: Self = C64::new(1.0, 0.0);

    fn plus(self, other: Self) -> Self {
        self + other
    }

    fn times(self, other: Self) -> Self {
        self * other
    }

    fn is_nan(self) -> bool {
        self.re.is_nan() || self.im.is_nan()
    }

    fn lost_in_sum(self, other: Self) -> Self {
        C64::new(self.re.lost_in_sum(other.re), self.im.lost_in_sum(other.im))
    }

    fn flushed(self) -> Self {
        C64::new(self.re.flushed(), self.im.flushed())
    }
}

/// The running sums of four numbers. Each half adds its left neighbour's last sum to all of its own, so the sums of
/// terms that are not negative never fall, and do not move at a zero. The zeros make each step one of vectors.
#[inline(always)]
fn sums_of_four<T: Number>(x: [T; 4]) -> [T; 4] {
    let add = |a: [T; 4], b: [T; 4]| [0, 1, 2, 3].map(|at| a[at].plus(b[at]));
    let pairs = add(x, [T::ZERO, x[0], T::ZERO, x[2]]);
    add(pairs, [T::ZERO, T::ZERO, pairs[1], pairs[1]])
}

/// Of integers, in 64 bits.
pub struct WholeSum<Item>(PhantomData<Item>);

impl<Item: Copy + Into<i64>> Rule for WholeSum<Item> {
    type Item = Item;
    type State = i64;
    type Value = i64;

    const EMPTY: i64 = 0;

    #[inline(always)]
    fn step(sum: i64, [x, _]: [Item; 2], _: Keying) -> i64 {
        sum.plus(x.into())
    }

    #[inline(always)]
    fn merge(before: i64, running: i64) -> i64 {
        before.plus(running)
    }

    #[inline(always)]
    fn finish(sum: i64, _: Keying) -> i64 {
        sum
    }
}

/// Of f32, carried in f64 so that it does not stall.
pub struct WidenedSum;

impl Rule for WidenedSum {
    type Item = f32;
    type State = f64;
    type Value = f32;

    const EMPTY: f64 = 0.0;

    #[inline(always)]
    fn step(sum: f64, [x, _]: [f32; 2], _: Keying) -> f64 {
        sum + f64::from(x)
    }

    #[inline(always)]
    fn merge(before: f64, running: f64) -> f64 {
        before + running
    }

    #[inline(always)]
    fn finish(sum: f64, _: Keying) -> f32 {
        sum as f32
    }

    #[inline(always)]
    fn steps(sum: f64, [x, _]: [[f32; 4]; 2], _: Keying) -> [f64; 4] {
        sums_of_four(x.map(f64::from)).map(|own| sum + own)
    }
}

/// Of a type that has no wider one. The state is a large sum and a small one. Terms are added to the small one, and what
/// the large one cannot take of it stays there.
pub struct CompensatedSum<T>(PhantomData<T>);

impl<T: Number> Rule for CompensatedSum<T> {
    type Item = T;
    type State = [T; 2];
    type Value = T;

    const EMPTY: [T; 2] = [T::ZERO; 2];

    #[inline(always)]
    fn step([large, small]: [T; 2], [x, _]: [T; 2], _: Keying) -> [T; 2] {
        [large, small.plus(x)]
    }

    #[inline(always)]
    fn merge([before, _]: [T; 2], [large, small]: [T; 2]) -> [T; 2] {
        [before.plus(large.plus(small)), T::ZERO]
    }

    #[inline(always)]
    fn finish([sum, _]: [T; 2], _: Keying) -> T {
        sum
    }

    #[inline(always)]
    fn steps([large, small]: [T; 2], [x, _]: [[T; 4]; 2], _: Keying) -> [[T; 2]; 4] {
        sums_of_four(x).map(|own| [large, small.plus(own)])
    }

    #[inline(always)]
    fn settled([large, small]: [T; 2]) -> [T; 2] {
        [large.plus(small), large.lost_in_sum(small)]
    }
}

pub struct Product<T>(PhantomData<T>);

impl<T: Number> Rule for Product<T> {
    type Item = T;
    type State = T;
    type Value = T;

    const EMPTY: T = T::ONE;

    #[inline(always)]
    fn step(product: T, [x, _]: [T; 2], _: Keying) -> T {
        product.times(x)
    }

    #[inline(always)]
    fn merge(before: T, running: T) -> T {
        before.times(running)
    }

    #[inline(always)]
    fn finish(product: T, _: Keying) -> T {
        product
    }
}

/// A maximum or a minimum, as the keying has it.
pub struct Extreme<K>(PhantomData<K>);

impl<K: Key> Rule for Extreme<K> {
    type Item = K;
    type State = K;
    type Value = K;

    const EMPTY: K = K::MIN;

    #[inline(always)]
    fn step(greatest: K, [bits, _]: [K; 2], keying: Keying) -> K {
        greatest.max(keying.encode(bits))
    }

    #[inline(always)]
    fn merge(before: K, running: K) -> K {
        before.max(running)
    }

    #[inline(always)]
    fn finish(greatest: K, keying: Keying) -> K {
        keying.decode(greatest)
    }
}

/// The state is the product of the factors, and the `h` that they leave if it starts at 0.
pub struct Recurrence<T>(PhantomData<T>);

impl<T: Number> Rule for Recurrence<T> {
    type Item = T;
    type State = [T; 2];
    type Value = T;

    const EMPTY: [T; 2] = [T::ONE, T::ZERO];

    #[inline(always)]
    fn step(state: [T; 2], [a, b]: [T; 2], _: Keying) -> [T; 2] {
        let [product, h] = Self::merge(state, [a, b]);
        [product, if a.is_nan() { a } else { h }]
    }

    /// A product of factors can overflow where `h` does not. So 0 times that is 0, whether it is a factor or an `h`.
    #[inline(always)]
    fn merge([earlier, h]: [T; 2], [a, b]: [T; 2]) -> [T; 2] {
        let product = earlier.times(a);
        [
            if product.is_nan() { T::ZERO } else { product },
            if h == T::ZERO { b } else { a.times(h).plus(b) },
        ]
    }

    #[inline(always)]
    fn finish([_, h]: [T; 2], _: Keying) -> T {
        h
    }

    /// No step waits for a test. Where one was needed, the last state has a NaN.
    #[inline(always)]
    fn steps(state: [T; 2], [a, b]: [[T; 4]; 2], keying: Keying) -> [[T; 2]; 4] {
        let [mut product, mut h] = state;
        let steps: [[T; 2]; 4] = from_fn(|at| {
            (product, h) = (product.times(a[at]), a[at].times(h).plus(b[at]));
            [product, h]
        });
        if product.is_nan() | h.is_nan() { careful_steps(state, [a, b], keying) } else { steps }
    }

    #[inline(always)]
    fn settled([product, h]: [T; 2]) -> [T; 2] {
        [product.flushed(), h]
    }
}

#[cold]
fn careful_steps<T: Number>(mut state: [T; 2], [a, b]: [[T; 4]; 2], keying: Keying) -> [[T; 2]; 4] {
    from_fn(|at| {
        state = Recurrence::step(state, [a[at], b[at]], keying);
        state
    })
}
