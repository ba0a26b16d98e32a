//! The cache of plans. Each call must give what it does on a thread that has run nothing.

use std::thread;

use tilex::{AnyLayout, Const, Cpu, Device, Element, Tile, Value, View, ViewMut, expr, op};

use crate::common::{view, view_mut};
use crate::heap::HEAP;

fn numbers<T: Element>(first: u8) -> Vec<T> {
    Vec::from_iter((0..200_u8).map(|at| tilex::ConvertTo::convert(at ^ first)))
}

/// Runs calls that each have a result of their own in turn, twice over.
fn check_each(calls: &[&(dyn Fn() -> Vec<f32> + Sync)]) {
    let alone = |call| thread::scope(|scope| scope.spawn(call).join().unwrap());
    let expected = Vec::from_iter(calls.iter().map(alone));
    for (number, call) in calls.iter().enumerate().cycle().take(2 * calls.len()) {
        assert!(!expected[..number].contains(&expected[number]), "call {number} shows nothing");
        assert_eq!(call(), expected[number], "call {number}");
    }
}

/// All that a small reduction depends on.
#[derive(Clone, Copy)]
struct Call {
    first: u8,
    shape: [usize; 2],
    strides: [isize; 2],
    offset: usize,
    axis: usize,
    formula: fn(Value<f32>, f32) -> Value<f32>,
    number: f32,
    pitch: isize,
}

const CALL: Call = Call {
    first: 0,
    shape: [6, 6],
    strides: [6, 1],
    offset: 0,
    axis: 1,
    formula: |x, number| x * number + x.sum(),
    number: 2.0,
    pitch: 8,
};

impl Call {
    fn run<T: Element>(self) -> Vec<f32>
    where
        T::Widened: tilex::ConvertTo<f32>,
    {
        let (x, mut y) = (numbers::<T>(self.first), vec![0.0; 64]);
        let from = AnyLayout::new(&self.shape, &self.strides, self.offset).unwrap();
        let to = AnyLayout::new(&self.shape, &[self.pitch, 1], 0).unwrap();
        let operands = (View::new(&x, from).unwrap(), ViewMut::new(&mut y, to).unwrap());
        let formula = |x: Value<T::Widened>| (self.formula)(x.to::<f32>(), self.number);
        Cpu::new().map_axes(operands, [self.axis], |(x, y)| y.set(formula(x))).unwrap();
        y
    }
}

#[test]
fn calls_that_differ_in_one_thing_share_no_result() {
    check_each(&[
        &|| CALL.run::<u8>(),
        &|| Call { first: 128, ..CALL }.run::<u8>(),
        &|| Call { first: 128, ..CALL }.run::<i8>(),
        &|| Call { number: 3.0, ..CALL }.run::<u8>(),
        &|| Call { shape: [5, 6], ..CALL }.run::<u8>(),
        &|| Call { shape: [6, 5], ..CALL }.run::<u8>(),
        &|| Call { strides: [7, 1], ..CALL }.run::<u8>(),
        &|| Call { strides: [6, 2], ..CALL }.run::<u8>(),
        &|| Call { offset: 1, ..CALL }.run::<u8>(),
        &|| Call { pitch: 9, ..CALL }.run::<u8>(),
        &|| Call { axis: 0, ..CALL }.run::<u8>(),
        &|| Call { formula: |x, number| x * number - x.sum(), ..CALL }.run::<u8>(),
        &|| Call { formula: |x, number| x * number + x.max(), ..CALL }.run::<u8>(),
    ]);
}

#[test]
fn nor_do_tiles_that_differ_in_their_expression() {
    fn read(tile: impl tilex::Layout) -> Vec<f32> {
        let (x, mut y) = (numbers::<f32>(0), vec![0.0; 61]);
        let source = View::new(&x, tile).unwrap();
        Cpu::new().transform(op::Identity, source, view_mut(&mut y, &[61])).unwrap();
        y
    }
    check_each(&[&|| read(Tile::<(Const<61>,), expr!(k * 7 % 61)>::new()), &|| {
        read(Tile::<(Const<61>,), expr!(k * 11 % 61)>::new())
    }]);
}

#[test]
fn nor_do_gathers_that_differ_in_a_host_number() {
    let read = |len: usize, step: u64| {
        let (x, mut y) = (numbers::<f32>(0), vec![0.0; 64]);
        let operands = (view(&x, &[len]).table(), view_mut(&mut y, &[64]));
        Cpu::new().map(operands, |(x, y)| y.set(x.or(-1.0).at(Value::position(0) * step))).unwrap();
        y
    };
    check_each(&[&|| read(100, 1), &|| read(100, 2), &|| read(90, 2)]);
}

#[test]
fn nor_do_the_two_ways_to_fold() {
    // The two add in different orders, and so round differently.
    let x = Vec::from_iter((1..60_000).map(|at| (at as f32).sin() * at as f32));
    let sums = |cpu: Cpu| {
        let sum = |len: usize| cpu.reduce(op::Sum, view(&x, &[len])).unwrap();
        [999, 5000, x.len()].map(sum).to_vec()
    };
    check_each(&[&|| sums(Cpu::new()), &|| sums(Cpu::new().without_fast_folds())]);
}

#[test]
fn a_call_is_planned_once_whatever_its_buffers_and_numbers() {
    let allocations = |call: Call| {
        let before = HEAP.get().0;
        call.run::<u8>();
        HEAP.get().0 - before
    };
    allocations(CALL);
    let (planned, cached) = (Call { offset: 1, ..CALL }, Call { first: 1, number: 5.0, ..CALL });
    assert!(2 * allocations(cached) < allocations(planned));
}

#[test]
fn the_cache_stops_growing() {
    let held_after = |offsets: std::ops::Range<usize>| {
        offsets.for_each(|offset| drop(Call { offset, ..CALL }.run::<u8>()));
        HEAP.get().1
    };
    assert_eq!(held_after(0..64), held_after(64..160));
}
