//! The reductions, and what else needs a whole row.

use std::cmp::Ordering::{self, Greater, Less};

use tilex::{Device, Element, Float, Integer, Real, Value};

use super::arithmetic::{compare, extreme, flag, host};
use super::case::Model::{Reduction, Rowwise};
use super::case::{Cases, Outcome};
use super::inputs::Terms::{Assorted, Logits, NearOne, Odd, Offset, Scaled, Sparse};
use super::series;
use super::truth::Truth::{self, Exact, Near, NearComplex};
use super::wide::{Wide, wide};
use crate::harness::value::{Item, Value as Number};

/// A relative error of about 1e-6 in `f32`.
const SUM_LIMIT: f64 = 16.0;
/// Every factor is rounded, and there are up to 1,000.
const PRODUCT_LIMIT: f64 = 128.0;
/// A relative error of at most 1e-5 in `f32`.
const VARIANCE_LIMIT: f64 = 83.0;

impl<D: Device, T: Item<Widened = W>, W: Real + Outcome> Cases<'_, D, T> {
    pub fn real_reductions(&mut self) {
        self.add(
            "max",
            0.0,
            |[x, ..]| x.max(),
            Reduction(Assorted, |row| Exact(best(Greater, row))),
        );
        self.add("min", 0.0, |[x, ..]| x.min(), Reduction(Assorted, |row| Exact(best(Less, row))));
        self.add(
            "argmax",
            0.0,
            |[x, ..]| x.argmax(),
            Reduction(Assorted, |row| place(Greater, row)),
        );
        self.add("argmin", 0.0, |[x, ..]| x.argmin(), Reduction(Assorted, |row| place(Less, row)));
    }
}

impl<D: Device, T: Item<Widened = W>, W: Float + Outcome> Cases<'_, D, T> {
    pub fn float_reductions(&mut self) {
        let model = Reduction(NearOne, |row| Near(sum(reals(row))));
        self.add("sum", SUM_LIMIT, |[x, ..]| x.sum(), model);
        let model = Reduction(NearOne, |row| Near(product(row).0));
        self.add("product", PRODUCT_LIMIT, |[x, ..]| x.product(), model);
        let model = Reduction(NearOne, |row| Near(sum(reals(row)) / count(row)));
        self.add("mean", SUM_LIMIT, |[x, ..]| x.mean(), model);
        self.add("variance", VARIANCE_LIMIT, |[x, ..]| x.variance(1), Reduction(Offset, variance));
        let model = Reduction(Scaled, |row| Near(sum(reals(row).map(|x| x * x)).sqrt()));
        self.add("norm", SUM_LIMIT, |[x, ..]| x.norm(), model);
        let model = Reduction(Logits, |row| Near(log_sum_exp(row)));
        self.add("log_sum_exp", SUM_LIMIT, |[x, ..]| x.log_sum_exp(), model);
        let model = Rowwise(Logits, |row| shares(row, 0.0, series::exp));
        self.add("softmax", 2.0 * SUM_LIMIT, |[x, ..]| x.softmax(), model);
        let model = Rowwise(Logits, |row| shares(row, f64::NEG_INFINITY, |log| log));
        self.add("log_softmax", SUM_LIMIT, |[x, ..]| x.log_softmax(), model);
    }
}

impl<D: Device, T: Integer<Accumulator: Outcome> + Item> Cases<'_, D, T> {
    pub fn integer_reductions(&mut self) {
        let model = Reduction(Assorted, |row| Exact(Number::Integer(integers(row).sum())));
        self.add("sum", 0.0, |[x, ..]| x.sum(), model);
        let model =
            Reduction(Odd, |row| Exact(Number::Integer(integers(row).fold(1, i128::wrapping_mul))));
        self.add("product", 0.0, |[x, ..]| x.product(), model);
        let model = Reduction(Assorted, |row| Near(Wide::new(integers(row).sum(), 0) / count(row)));
        self.add("mean", 2.0, |[x, ..]| x.mean(), model);
    }
}

impl<D: Device, T: Item<Widened = T, Accumulator = T, Mean = T> + Outcome> Cases<'_, D, T> {
    pub fn complex_reductions(&mut self) {
        let model = Reduction(NearOne, |row| complex_sum(row, wide(1.0)));
        self.add("sum", SUM_LIMIT, |[z, ..]| z.sum(), model);
        let model = Reduction(NearOne, |row| NearComplex(product(row).0, product(row).1));
        self.add("product", PRODUCT_LIMIT, |[z, ..]| z.product(), model);
        let model = Reduction(NearOne, |row| complex_sum(row, count(row)));
        self.add("mean", SUM_LIMIT, |[z, ..]| z.mean(), model);
    }
}

impl<D: Device, T: Item + Element<Widened = T>> Cases<'_, D, T> {
    pub fn condition_reductions(&mut self) {
        let model = Reduction(Sparse, |row| Exact(Number::Integer(ones(row))));
        self.add("count", 0.0, |[x, ..]| x.ne(host::<T>(0)).count(), model);
        let model = Reduction(Sparse, |row| Exact(flag(ones(row) > 0)));
        self.add("any", 0.0, |[x, ..]| x.ne(host::<T>(0)).any(), model);
        let model = Reduction(Sparse, |row| Exact(flag(ones(row) == 0)));
        self.add("all", 0.0, |[x, ..]| x.eq(host::<T>(0)).all(), model);
        let model =
            Rowwise(Sparse, |row| (0..row.len() as i128).map(Number::Integer).map(Exact).collect());
        self.add("position", 0.0, |_| Value::position(1), model);
    }
}

fn best(direction: Ordering, row: &[Number]) -> Number {
    row.iter().fold(row[0], |best, &x| extreme(direction, best, x))
}

fn place(direction: Ordering, row: &[Number]) -> Truth {
    let best = best(direction, row);
    let is_best = |&x: &Number| x.is_nan() || compare(x, best) == Some(Ordering::Equal);
    Exact(Number::Integer(row.iter().position(is_best).expect("is in the row") as i128))
}

fn ones(row: &[Number]) -> i128 {
    row.iter().filter(|x| x.parts().0 == 1.0).count() as i128
}

fn integers(row: &[Number]) -> impl Iterator<Item = i128> {
    row.iter().map(|x| x.integer())
}

/// The real parts that are not masked.
fn reals(row: &[Number]) -> impl Iterator<Item = Wide> {
    row.iter().map(|x| x.parts().0).filter(|&x| x != f64::NEG_INFINITY).map(wide)
}

fn count(row: &[Number]) -> Wide {
    wide(row.len() as f64)
}

fn sum(terms: impl Iterator<Item = Wide>) -> Wide {
    terms.fold(wide(0.0), |sum, term| sum + term)
}

fn complex_sum(row: &[Number], divisor: Wide) -> Truth {
    NearComplex(sum(reals(row)) / divisor, sum(row.iter().map(|z| wide(z.parts().1))) / divisor)
}

fn product(row: &[Number]) -> (Wide, Wide) {
    row.iter().fold((wide(1.0), wide(0.0)), |(a, b), z| {
        let (c, d) = (wide(z.parts().0), wide(z.parts().1));
        (a * c - b * d, a * d + b * c)
    })
}

fn variance(row: &[Number]) -> Truth {
    let mean = sum(reals(row)) / count(row);
    Near(sum(reals(row).map(|x| (x - mean) * (x - mean))) / (count(row) - wide(1.0)))
}

fn log_sum_exp(row: &[Number]) -> Wide {
    series::ln(sum(reals(row).map(series::exp)))
}

/// A function of each element's log-softmax.
fn shares(row: &[Number], if_masked: f64, of_logarithm: fn(Wide) -> Wide) -> Vec<Truth> {
    let total = log_sum_exp(row);
    let share = |x: &Number| match x.parts().0 {
        f64::NEG_INFINITY => Exact(Number::Real(if_masked)),
        x => Near(of_logarithm(wide(x) - total)),
    };
    row.iter().map(share).collect()
}
