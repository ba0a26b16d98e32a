//! The rules of each scan: running sums, products, extremes and recurrences.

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

    #[inline(always)]
    fn is_finite(self) -> bool {
        true
    }

    /// As [`Rule::steps`], of a sum. Each half of the four adds its left neighbour's last sum to all of its own. So sums
    /// of terms that are not negative never fall, and do not move at a zero.
    #[inline(always)]
    fn plus_each(self, [a, b, c, d]: [Self; 4]) -> ([Self; 4], Self) {
        let (two, last_two) = (a.plus(b), c.plus(d));
        let last = self.plus(two.plus(last_two));
        ([self.plus(a), self.plus(two), self.plus(two.plus(c)), last], last)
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
    fn is_finite(self) -> bool {
        f64::is_finite(self)
    }

    /// The same sums, in vectors that the compiler does not find by itself.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn plus_each(self, x: [f64; 4]) -> ([f64; 4], f64) {
        use std::arch::x86_64::*;
        use std::mem::transmute;

        // SAFETY: every x86-64 has SSE2, and any bits are floats.
        unsafe {
            let [low, high] = transmute::<[f64; 4], [__m128d; 2]>(x);
            let paired = |pair| _mm_add_pd(pair, _mm_unpacklo_pd(_mm_setzero_pd(), pair));
            let low = paired(low);
            let (high, start) =
                (_mm_add_pd(paired(high), _mm_unpackhi_pd(low, low)), _mm_set1_pd(self));
            let sums = [_mm_add_pd(start, low), _mm_add_pd(start, high)];
            (
                transmute::<[__m128d; 2], [f64; 4]>(sums),
                self + _mm_cvtsd_f64(_mm_unpackhi_pd(high, high)),
            )
        }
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

    fn is_finite(self) -> bool {
        self.re.is_finite() && self.im.is_finite()
    }

    fn lost_in_sum(self, other: Self) -> Self {
        C64::new(self.re.lost_in_sum(other.re), self.im.lost_in_sum(other.im))
    }

    fn flushed(self) -> Self {
        C64::new(self.re.flushed(), self.im.flushed())
    }
}

/// A type in memory, and the one that it is carried in.
pub trait Carried: Copy {
    type Wide: Number;

    fn widen(self) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self;
}

impl<T: Number> Carried for T {
    type Wide = T;

    #[inline(always)]
    fn widen(self) -> T {
        self
    }

    #[inline(always)]
    fn narrow(wide: T) -> T {
        wide
    }
}

impl Carried for f32 {
    type Wide = f64;

    #[inline(always)]
    fn widen(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn narrow(wide: f64) -> f32 {
        wide as f32
    }
}

#[inline(always)]
fn widened<T: Carried>([a, b, c, d]: [T; 4]) -> [T::Wide; 4] {
    [a.widen(), b.widen(), c.widen(), d.widen()]
}

/// Of integers, in 64 bits.
pub struct WholeSum<Item>(PhantomData<Item>);

impl<Item: Copy + Into<i64>> Rule for WholeSum<Item> {
    type Item = Item;
    type State = i64;
    type Value = i64;

    const EMPTY: i64 = 0;
    const IS_EXACT: bool = true;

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

/// Of integers, where only the low 32 bits are wanted.
pub struct WrappedSum;

impl Rule for WrappedSum {
    type Item = u32;
    type State = u32;
    type Value = u32;

    const EMPTY: u32 = 0;
    const IS_EXACT: bool = true;

    #[inline(always)]
    fn step(sum: u32, [x, _]: [u32; 2], _: Keying) -> u32 {
        sum.wrapping_add(x)
    }

    #[inline(always)]
    fn merge(before: u32, running: u32) -> u32 {
        before.wrapping_add(running)
    }

    #[inline(always)]
    fn finish(sum: u32, _: Keying) -> u32 {
        sum
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn steps(sum: u32, [x, _]: [[u32; 4]; 2], _: Keying) -> ([u32; 4], u32) {
        use std::arch::x86_64::*;
        use std::mem::transmute;

        // SAFETY: every x86-64 has SSE2, and any bits are integers.
        unsafe {
            let x = transmute::<[u32; 4], __m128i>(x);
            let pairs = _mm_add_epi32(x, _mm_slli_si128::<4>(x));
            let own = _mm_add_epi32(pairs, _mm_slli_si128::<8>(pairs));
            let sums = _mm_add_epi32(own, _mm_set1_epi32(sum as i32));
            let [sums, own] = transmute::<[__m128i; 2], [[u32; 4]; 2]>([sums, own]);
            (sums, sum.wrapping_add(own[3]))
        }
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
    fn steps(sum: f64, [x, _]: [[f32; 4]; 2], _: Keying) -> ([f64; 4], f64) {
        sum.plus_each(widened(x))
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
    fn steps([large, small]: [T; 2], [x, _]: [[T; 4]; 2], _: Keying) -> ([[T; 2]; 4], [T; 2]) {
        let ([a, b, c, d], last) = small.plus_each(x);
        ([[large, a], [large, b], [large, c], [large, d]], [large, last])
    }

    #[inline(always)]
    fn settled([large, small]: [T; 2]) -> [T; 2] {
        [large.plus(small), large.lost_in_sum(small)]
    }
}

pub struct Product<T>(PhantomData<T>);

impl<T: Carried> Rule for Product<T> {
    type Item = T;
    type State = T::Wide;
    type Value = T;

    const EMPTY: T::Wide = Number::ONE;

    #[inline(always)]
    fn step(product: T::Wide, [x, _]: [T; 2], _: Keying) -> T::Wide {
        product.times(x.widen())
    }

    #[inline(always)]
    fn merge(before: T::Wide, running: T::Wide) -> T::Wide {
        before.times(running)
    }

    #[inline(always)]
    fn finish(product: T::Wide, _: Keying) -> T {
        T::narrow(product)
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

impl<T: Carried> Rule for Recurrence<T> {
    type Item = T;
    type State = [T::Wide; 2];
    type Value = T;

    const EMPTY: Self::State = [Number::ONE, Number::ZERO];

    #[inline(always)]
    fn step(state: Self::State, [a, b]: [T; 2], _: Keying) -> Self::State {
        let (a, b) = (a.widen(), b.widen());
        let [product, h] = Self::merge(state, [a, b]);
        [product, if a.is_nan() { a } else { h }]
    }

    /// A product of factors can overflow where `h` does not. So 0 times that is 0, whether it is a factor or an `h`.
    #[inline(always)]
    fn merge([earlier, h]: Self::State, [a, b]: Self::State) -> Self::State {
        let product = earlier.times(a);
        [
            if product.is_nan() { Number::ZERO } else { product },
            if h == Number::ZERO { b } else { a.times(h).plus(b) },
        ]
    }

    #[inline(always)]
    fn finish([_, h]: Self::State, _: Keying) -> T {
        T::narrow(h)
    }

    /// The four steps are joined first, so that only one waits for the state. None tests for a zero.
    #[inline(always)]
    fn steps(
        state: Self::State,
        [a, b]: [[T; 4]; 2],
        _: Keying,
    ) -> ([Self::State; 4], Self::State) {
        let then =
            |[earlier, h]: Self::State, [a, b]: Self::State| [earlier.times(a), a.times(h).plus(b)];
        let (a, b) = (widened(a), widened(b));
        let (two, last_two) = (then([a[0], b[0]], [a[1], b[1]]), then([a[2], b[2]], [a[3], b[3]]));
        let (middle, last) = (then(state, two), then(state, then(two, last_two)));
        ([then(state, [a[0], b[0]]), middle, then(middle, [a[2], b[2]]), last], last)
    }

    #[inline(always)]
    fn is_in_doubt([product, h]: Self::State) -> bool {
        !(product.is_finite() & h.is_finite())
    }

    #[inline(always)]
    fn settled([product, h]: Self::State) -> Self::State {
        [product.flushed(), h]
    }
}
