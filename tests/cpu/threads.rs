//! Calls from inside the user's own parallel code.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::ThreadPoolBuilder;
use tilex::{Cpu, Device, RowMajor, View, ViewMut, op};

thread_local! {
    static OPEN_CALLS: Cell<usize> = const { Cell::new(0) };
}

/// A thread that took up other tasks while it waited for its helpers would stack calls without limit.
#[test]
fn a_thread_is_in_one_call_at_a_time() {
    // Large enough for threads to share, by branches of one tree or by groups of results.
    const SHAPE: (usize, usize) = (520, 512);

    let (input, deepest) = (vec![1.0_f64; SHAPE.0 * SHAPE.1], AtomicUsize::new(0));
    let sum_along = |axis: usize| {
        let (count, len) = if axis == 0 { SHAPE } else { (SHAPE.1, SHAPE.0) };
        let mut sums = vec![0.0; len];
        let source = View::new(&input, RowMajor::new(SHAPE)).unwrap();
        let destination = ViewMut::new(&mut sums, RowMajor::new((len,))).unwrap();
        deepest.fetch_max(OPEN_CALLS.replace(OPEN_CALLS.get() + 1) + 1, Relaxed);
        Cpu::new().reduce_axes(op::Sum, source, [axis], destination).unwrap();
        OPEN_CALLS.set(OPEN_CALLS.get() - 1);
        assert_eq!(sums, vec![count as f64; len]);
    };
    ThreadPoolBuilder::new().num_threads(32).build().unwrap().scope(|scope| {
        for task in 0..128 {
            scope.spawn(move |_| sum_along(task % 2));
        }
    });
    assert_eq!(deepest.into_inner(), 1);
}
