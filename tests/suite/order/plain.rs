//! Scans and selections as plain loops, and the matrices that tests run them along.

use std::cmp::Ordering;
use std::fmt::Debug;

pub fn running<T: Copy, U: Copy>(x: &[T], mut state: U, step: impl Fn(U, T) -> U) -> Vec<U> {
    let next = |&x| {
        state = step(state, x);
        state
    };
    x.iter().map(next).collect()
}

/// NaN is above +∞.
pub fn order(a: &f64, b: &f64) -> Ordering {
    a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}

pub fn sorted(x: &[f64]) -> Vec<f64> {
    let mut sorted = x.to_vec();
    sorted.sort_by(order);
    sorted
}

/// None if there are no values.
pub fn kth_largest<T: Copy>(sorted: &[T], k: usize) -> Option<T> {
    sorted.get(sorted.len().saturating_sub(k)).copied()
}

/// Of finite values, or of some with a NaN.
pub fn quantile(sorted: &[f64], q: f64) -> f64 {
    if sorted.last().is_none_or(|last| last.is_nan()) {
        return f64::NAN;
    }
    let place = q * (sorted.len() - 1) as f64;
    let [a, b] = [place.floor(), place.ceil()].map(|at| sorted[at as usize]);
    a + (b - a) * place.fract()
}

/// Of weights that are not negative, and whose sums are exact.
pub fn nucleus(sorted: &[f64], p: f64) -> f64 {
    let (wanted, mut held) = (p * sorted.iter().sum::<f64>(), 0.0);
    let reaches = |&&weight: &&f64| {
        held += weight;
        held >= wanted
    };
    sorted.iter().rev().find(reaches).copied().unwrap_or(f64::NEG_INFINITY)
}

/// Two NaNs are equal here.
#[track_caller]
pub fn assert_same<T: PartialOrd + Debug>(found: &[T], expected: &[T], case: impl Debug) {
    assert_eq!(found.len(), expected.len(), "{case:?}");
    let is_nan = |x: &T| x.partial_cmp(x).is_none();
    let differs = |(a, b): (&T, &T)| a != b && !(is_nan(a) && is_nan(b));
    if let Some(at) = found.iter().zip(expected).position(differs) {
        panic!("{case:?}: element {at} is {:?}, and not {:?}", found[at], expected[at]);
    }
}

/// A row-major matrix of `rows` rows of `len` elements, which run along `axis`.
#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    pub rows: usize,
    pub len: usize,
    pub axis: usize,
}

impl Matrix {
    pub fn shape(self) -> (usize, usize) {
        if self.axis == 0 { (self.len, self.rows) } else { (self.rows, self.len) }
    }

    /// That of an operand with a value for each row.
    pub fn results(self) -> (usize, usize) {
        Matrix { len: 1, ..self }.shape()
    }

    pub fn position(self, row: usize, place: usize) -> usize {
        if self.axis == 0 { place * self.rows + row } else { row * self.len + place }
    }

    pub fn row<T: Copy>(self, all: &[T], row: usize) -> Vec<T> {
        (0..self.len).map(|place| all[self.position(row, place)]).collect()
    }

    /// Its elements, from each one's row and place.
    pub fn fill<T>(self, mut value: impl FnMut(usize, usize) -> T) -> Vec<T> {
        let element = |at| match self.axis {
            0 => value(at % self.rows, at / self.rows),
            _ => value(at / self.len, at % self.len),
        };
        (0..self.rows * self.len).map(element).collect()
    }
}
