//! The planner's choices and the kernels' texts, seen through `explain`. None of this needs a GPU.
#![cfg(feature = "std")]

mod limits;
mod reports;
mod sorts;
mod specialisation;
mod spread;

use tilex::{AnyLayout, Explanation};

/// A dense array of `shape`, seen with its axes in `order`.
fn permuted(shape: &[usize], order: &[usize]) -> AnyLayout {
    let strides: Vec<isize> =
        order.iter().map(|&axis| shape[axis + 1..].iter().product::<usize>() as isize).collect();
    AnyLayout::new(&order.iter().map(|&axis| shape[axis]).collect::<Vec<_>>(), &strides, 0).unwrap()
}

fn dense(shape: &[usize]) -> AnyLayout {
    permuted(shape, &(0..shape.len()).collect::<Vec<_>>())
}

fn launches(call: &Explanation) -> impl Iterator<Item = &Explanation> {
    std::iter::successors(Some(call), |launch| launch.next_launch())
}
