//! What a call refuses before it writes anything, and what it then says.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tilex::{Device, Result, Value};

use crate::calls::{assert_refused, dense};

fn shapes_that_do_not_fit_are_refused<D: Device>(device: &D) -> Result<()> {
    let zeros = |shape: &[usize]| device.zero_tensor::<f32, _>(dense(shape));
    let mut first = device.tensor(&[7.0_f32; 24], dense(&[4, 6]))?;
    let mut call = |input: &[usize], output: &[usize], axes: &[usize]| {
        let operands = (&mut first, &zeros(input)?, &mut zeros(output)?);
        device.map_axes(operands, axes, |(first, x, y)| {
            first.set(x);
            y.set(x.sum());
        })
    };
    let words = ["axis 0 of operand 1 has extent 4", "operand 0 has 6"];
    assert_refused(call(&[4], &[4], &[1]), &words);
    assert_refused(
        call(&[6], &[6], &[1]),
        &["axis 0 of operand 2 has extent 6", "operand 0 has 4"],
    );
    assert_refused(call(&[6], &[], &[1]), &["operand 2", "rank 0", "rank 2", "or 1"]);
    assert_refused(call(&[6], &[1, 6], &[1]), &["operand 2", "axis 0 has extent 1", "needs 4"]);
    assert_refused(call(&[6], &[1, 6], &[0, 1]), &["operand 2", "axis 0 has extent 1", "needs 4"]);
    assert_refused(call(&[3, 4, 6], &[3, 4, 6], &[]), &["operand 0", "rank 2", "needs rank 3"]);
    assert_refused(call(&[6], &[4], &[2]), &["no axis 2", "rank 2"]);
    assert_refused(call(&[6], &[4], &[1, 1]), &["axis 1 is repeated"]);
    assert_eq!(device.read(&first)?, [7.0; 24]);
    Ok(())
}

fn formulas_that_do_not_fit_are_refused<D: Device>(device: &D) -> Result<()> {
    let x = device.zero_tensor::<f32, _>((2, 300))?;
    let mut y = device.tensor(&[7.0_f32; 600], (2, 300))?;
    let mut results = device.tensor(&[7_u8; 2], (2,))?;
    let unset = device.map_axes((&x, &mut y, &mut results), [1], |(x, y, _)| y.set(x));
    assert_refused(unset, &["operand 2", "never set"]);

    let mut call = |result: &dyn Fn(Value<f32>) -> Value<u64>| {
        device.map_axes((&x, &mut y, &mut results), [1], |(x, y, results)| {
            y.set(x);
            results.set(result(x));
        })
    };
    assert_refused(
        call(&|x| x.to::<u64>()),
        &["operand 2", "one element for each result", "has 300"],
    );
    assert_refused(call(&|x| x.argmin() + Value::position(1)), &["operand 2", "has 300"]);
    assert_refused(call(&|x| x.argmax()), &["operand 2", "reach 299", "only up to 255"]);
    assert_refused(call(&|_| Value::position(2)), &["no axis 2", "rank 2"]);
    assert_refused(
        call(&|_| (0..257).fold(Value::from(1), |n, _| n * n)),
        &["257 operations", "256"],
    );
    let sums = |x: Value<f32>| (0..9).fold(x, |sum, _| (x + sum).sum()).to::<u64>();
    assert_refused(call(&sums), &["9 reductions", "8"]);
    let kept = Value::from(1);
    assert_refused(call(&|_| kept), &["another call"]);
    assert!(catch_unwind(AssertUnwindSafe(|| call(&|_| panic!("halfway")))).is_err());

    assert_refused(
        device.map((&x, &mut y), |(x, y)| y.set(x.softmax())),
        &["`softmax`", "map_axes"],
    );
    assert_refused(device.map_reduce(&x, |x| (x.sum(), x)), &["600 elements"]);
    let nothing = device.zero_tensor::<f32, _>((2, 0))?;
    let greatest = device.map_axes((&nothing, &mut results), [1], |(x, y)| y.set(x.max()));
    assert_refused(greatest, &["axis 1 has extent 0"]);
    assert_eq!((device.read(&y)?, device.read(&results)?), (vec![7.0; 600], vec![7; 2]));

    device.map_axes((&y, &mut results), [1], |(y, results)| results.set(y.max() + 1.0))?;
    assert_eq!(device.read(&results)?, [8; 2]);
    Ok(())
}

fn a_call_with_no_results_refuses_no_reduction<D: Device>(device: &D) -> Result<()> {
    for shape in [(0, 1000), (0, 0)] {
        let (x, mut y) = (device.zero_tensor::<f32, _>(shape)?, device.zero_tensor::<u8, _>((0,))?);
        device.map_axes((&x, &mut y), [1], |(x, y)| y.set(x.argmax()))?;
    }
    Ok(())
}

on_every_device!(
    shapes_that_do_not_fit_are_refused,
    formulas_that_do_not_fit_are_refused,
    a_call_with_no_results_refuses_no_reduction,
);
