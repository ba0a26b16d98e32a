//! The workloads in ndarray, at its best: fixed ranks, results allocated ahead, and whichever of the
//! natural loop orders proves faster.

use ndarray::{
    ArrayView, ArrayView1, ArrayView2, ArrayView3, ArrayViewMut, ArrayViewMut1, ArrayViewMut2,
};
use ndarray::{Dimension, Ix1, Ix2, Ix3, Ix4, Ix5, Ix6, Zip};

use crate::measure::fastest;
use crate::table::Workload;

/// A reduction with elements `T`, an accumulator `A` and results `U`.
pub trait Reducer<T: Copy, A: Copy, U> {
    fn start() -> A;
    fn step(total: A, item: T) -> A;
    fn join(total: A, other: A) -> A;
    fn finish(total: A) -> U;

    /// Overridden where ndarray has a method of its own.
    fn lane(lane: ArrayView1<'_, T>) -> A {
        lane.fold(Self::start(), |total, &item| Self::step(total, item))
    }
}

/// Reduces the middle axis of `input`. Returns the time, and leaves the result in `output`.
fn reduce_middle<T: Copy, A: Copy, U>(
    input: ArrayView3<'_, T>,
    output: &mut [U],
    start: A,
    step: impl Fn(A, T) -> A,
    lane: impl Fn(ArrayView1<'_, T>) -> A,
    finish: impl Fn(A) -> U,
) -> f64 {
    let (outer, len, inner) = input.dim();
    // Each matrix has one column for each result. With no inner axis, the outer one makes the columns.
    let matrices: Vec<ArrayView2<'_, T>> = match inner {
        1 => vec![input.into_shape_with_order((outer, len)).unwrap().reversed_axes()],
        _ => input.outer_iter().collect(),
    };
    let width = matrices[0].ncols();
    let mut output = ArrayViewMut2::from_shape((matrices.len(), width), output).unwrap();
    let by_lanes = fastest(|| {
        for (matrix, results) in matrices.iter().zip(output.rows_mut()) {
            Zip::from(results)
                .and(matrix.columns())
                .for_each(|result, column| *result = finish(lane(column)));
        }
    });
    // One or two columns, or long and contiguous ones, are never faster the other way.
    if width < 3 || inner == 1 && len > 16 {
        return by_lanes;
    }
    let mut totals = vec![start; width];
    let mut totals = ArrayViewMut1::from(&mut totals);
    let by_rows = fastest(|| {
        for (matrix, mut results) in matrices.iter().zip(output.rows_mut()) {
            totals.fill(start);
            for row in matrix.rows() {
                totals.zip_mut_with(&row, |total, &item| *total = step(*total, item));
            }
            results.zip_mut_with(&totals, |result, &total| *result = finish(total));
        }
    });
    by_lanes.min(by_rows)
}

/// Reduces one run of adjacent axes at a time, the longest first. Returns the time.
pub fn reduce<R: Reducer<T, A, U>, T: Copy, A: Copy, U>(
    workload: &Workload,
    input: &[T],
    output: &mut [U],
) -> f64 {
    let mut axes = workload.merged();
    let mut passes = Vec::new();
    while let Some(axis) =
        (0..axes.len()).rev().filter(|&axis| axes[axis].1).max_by_key(|&axis| axes[axis].0)
    {
        let len = axes.remove(axis).0;
        let product = |axes: &[(usize, bool)]| axes.iter().map(|axis| axis.0).product::<usize>();
        passes.push((product(&axes[..axis]), len, product(&axes[axis..])));
    }
    let input = ArrayView3::from_shape(passes[0], input).unwrap();
    match passes[..] {
        [_] => reduce_middle(input, output, R::start(), R::step, R::lane, R::finish),
        [(outer, _, inner), second] => {
            let mut partial = vec![R::start(); outer * inner];
            let first =
                reduce_middle(input, &mut partial, R::start(), R::step, R::lane, |total| total);
            let partial = ArrayView3::from_shape(second, &partial).unwrap();
            let lane = |lane: ArrayView1<'_, A>| {
                lane.fold(R::start(), |total, &other| R::join(total, other))
            };
            first + reduce_middle(partial, output, R::start(), R::join, lane, R::finish)
        }
        _ => panic!("{} reduces more than two runs of axes", workload.name),
    }
}

fn permute<D: Dimension, T: Copy, U>(
    workload: &Workload,
    input: &[T],
    output: &mut [U],
    rule: impl Fn(T) -> U,
) -> f64 {
    let dimension = |values: &[usize]| D::from_dimension(&ndarray::IxDyn(values)).unwrap();
    let order = &workload.axes;
    let inverse: Vec<_> =
        (0..order.len()).map(|axis| order.iter().position(|&to| to == axis).unwrap()).collect();
    let input = ArrayView::from_shape(dimension(&workload.shape), input).unwrap();
    let permuted = input.clone().permuted_axes(dimension(order));
    let mut output = ArrayViewMut::from_shape(permuted.raw_dim(), output).unwrap();
    let copy = |result: &mut U, &item: &T| *result = rule(item);

    let by_output = fastest(|| Zip::from(&mut output).and(&permuted).for_each(copy));
    // Where the order is kept or reversed, `Zip` picks the loop order itself.
    if order.is_sorted() || order.iter().rev().is_sorted() {
        return by_output;
    }
    let mut output = output.permuted_axes(dimension(&inverse));
    by_output.min(fastest(|| Zip::from(&mut output).and(&input).for_each(copy)))
}

/// Writes the permuted input through `rule`. Returns the time.
pub fn transform<T: Copy, U>(
    workload: &Workload,
    input: &[T],
    output: &mut [U],
    rule: impl Fn(T) -> U,
) -> f64 {
    match workload.shape.len() {
        1 => permute::<Ix1, T, U>(workload, input, output, rule),
        2 => permute::<Ix2, T, U>(workload, input, output, rule),
        3 => permute::<Ix3, T, U>(workload, input, output, rule),
        4 => permute::<Ix4, T, U>(workload, input, output, rule),
        5 => permute::<Ix5, T, U>(workload, input, output, rule),
        6 => permute::<Ix6, T, U>(workload, input, output, rule),
        rank => panic!("ndarray has no fixed rank {rank}"),
    }
}

/// Declares a [`Reducer`] by its four rules, and optionally its own way to fold a lane.
macro_rules! reducer {
    ($name:ident<$t:ty, $a:ty, $u:ty>: $start:expr, $step:expr, $join:expr, $finish:expr $(, $lane:expr)?) => {
        impl Reducer<$t, $a, $u> for $name {
            fn start() -> $a {
                $start
            }

            #[inline]
            fn step(total: $a, item: $t) -> $a {
                apply($step, total, item)
            }

            #[inline]
            fn join(total: $a, other: $a) -> $a {
                apply($join, total, other)
            }

            #[inline]
            fn finish(total: $a) -> $u {
                $finish(total)
            }

            $(#[inline]
            fn lane(lane: ArrayView1<'_, $t>) -> $a {
                $lane(&lane)
            })?
        }
    };
}

/// Gives a closure its argument types.
#[inline]
fn apply<A, T>(rule: impl Fn(A, T) -> A, total: A, item: T) -> A {
    rule(total, item)
}

fn greater<T: PartialOrd>(best: T, item: T) -> T {
    if item > best { item } else { best }
}

fn lesser<T: PartialOrd>(best: T, item: T) -> T {
    if item < best { item } else { best }
}

pub use self::reducers::*;

mod reducers {
    use std::convert::identity;
    use std::ops::{Add, Mul};

    use ndarray::ArrayRef1;
    use tilex::{bf16, f16};

    use super::{ArrayView1, Reducer, apply, greater, lesser};

    pub struct Sum;
    pub struct Product;
    pub struct Max;
    pub struct Min;
    pub struct ArgMax;

    reducer!(Sum<f32, f32, f32>: 0.0, Add::add, Add::add, identity, ArrayRef1::sum);
    reducer!(Sum<f16, f32, f32>: 0.0, |sum, x| sum + x.to_f32(), Add::add, identity);
    reducer!(Sum<bf16, f32, f32>: 0.0, |sum, x| sum + x.to_f32(), Add::add, identity);
    reducer!(Sum<bf16, f32, bf16>: 0.0, |sum, x| sum + x.to_f32(), Add::add, bf16::from_f32);
    reducer!(Sum<i8, i64, i64>: 0, |sum, x| sum + i64::from(x), Add::add, identity);
    reducer!(Sum<u8, i64, i64>: 0, |sum, x| sum + i64::from(x), Add::add, identity);
    reducer!(Product<f64, f64, f64>: 1.0, Mul::mul, Mul::mul, identity, ArrayRef1::product);
    reducer!(Max<f16, f16, f16>: f16::NEG_INFINITY, greater, greater, identity);
    reducer!(Max<bf16, bf16, bf16>: bf16::NEG_INFINITY, greater, greater, identity);
    reducer!(Min<f32, f32, f32>: f32::INFINITY, lesser, lesser, identity);
    // The accumulator is the best value, its position, and the next position.
    reducer!(ArgMax<bf16, (f32, i64, i64), i64>:
        (f32::NEG_INFINITY, 0, 0),
        |(best, at, next), x| if x.to_f32() > best { (x.to_f32(), next, next + 1) } else { (best, at, next + 1) },
        |_, _| panic!("argmax is measured over one run of axes"),
        |(_, at, _)| at
    );
}
