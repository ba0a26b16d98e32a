//! Scans and selections that are refused at the call, and numbers that the device finds to be bad.

use tilex::{DataError, Device, Result, Value};

use crate::calls::assert_refused;
use crate::indexed::bad_data;

type Formula = fn(Value<f32>) -> Value<f32>;

fn bad_formulas_are_refused_before_anything_is_written<D: Device>(device: &D) -> Result<()> {
    let mut x = device.tensor(&[7.0_f32; 6], (2, 3))?;
    let cases: [(Formula, &[&str]); 11] = [
        (|x| x.kth_largest(0), &["`kth_largest`", "counts from 1", "given 0"]),
        (|x| x.kth_largest(-2_i8), &["`kth_largest`", "given -2"]),
        (|x| x.quantile(1.5), &["`quantile`", "from 0 to 1", "1.5"]),
        (|x| x.quantile(f32::NAN), &["`quantile`", "NaN"]),
        (|x| x.nucleus(-0.25), &["`nucleus`", "from 0 to 1", "-0.25"]),
        (|x| x.nucleus(f64::INFINITY), &["`nucleus`", "inf"]),
        (|x| x.kth_largest(Value::position(1) + 1), &["`k` of `kth_largest`", "reduced axis"]),
        (|x| x.quantile(x), &["`q` of `quantile`"]),
        (|x| x.nucleus(x), &["`p` of `nucleus`"]),
        (|x| (0..9).fold(x, |x, _| x.cumsum()), &["9 reductions"]),
        (|x| (0..3).fold(x, |x, _| x.nucleus(0.5)), &["9 reductions"]),
    ];
    for (formula, words) in cases {
        assert_refused(device.map_axes(&mut x, [1], |x| x.set(formula(x.get()))), words);
    }
    assert_refused(device.map(&mut x, |x| x.set(x.get().cumsum())), &["cumsum", "map_axes"]);
    assert_refused(device.map(&mut x, |x| x.set(x.get().median())), &["median", "map_axes"]);
    assert_eq!(device.read(&x)?, [7.0; 6]);
    Ok(())
}

fn outputs_that_cannot_hold_a_scan_are_refused<D: Device>(device: &D) -> Result<()> {
    let x = device.zero_tensor::<f32, _>((2, 257))?;
    assert_refused(device.map_reduce(&x, |x| x.cumsum()), &["514"]);
    let (mut per_row, mut bytes) =
        (device.zero_tensor::<f32, _>((2,))?, device.zero_tensor::<u8, _>((2, 257))?);
    assert_refused(
        device.map_axes((&x, &mut per_row), [1], |(x, y)| y.set(x.cummax())),
        &["operand 1", "257"],
    );
    let counted = device.map_axes((&x, &mut bytes), [1], |(x, y)| y.set(x.eq(0.0).count_before()));
    assert_refused(counted, &["operand 1", "reach 256", "255"]);
    Ok(())
}

fn a_selection_from_nothing_is_refused<D: Device>(device: &D) -> Result<()> {
    let (x, mut y) = (device.zero_tensor::<f32, _>((2, 0))?, device.zero_tensor::<f32, _>((2,))?);
    let selections: [Formula; 3] = [|x| x.kth_largest(1), Value::median, |x| x.nucleus(0.5)];
    for select in selections {
        assert_refused(
            device.map_axes((&x, &mut y), [1], |(x, y)| y.set(select(x))),
            &["axis 1", "extent 0"],
        );
    }
    Ok(())
}

fn a_scan_cannot_step_over_ragged_rows<D: Device>(device: &D) -> Result<()> {
    let (x, offsets) = (device.zero_tensor::<f32, _>((4,))?, device.tensor(&[0, 1, 4], (3,))?);
    let scales = device.zero_tensor::<f32, _>((5, 1, 1))?;
    let call = device
        .map_reduce((x.view().ragged(&offsets)?, &scales), |(x, scale)| (x * scale).cumsum().max());
    assert_refused(call, &["scans", "axis 0"]);
    Ok(())
}

/// One row has a bad number. The nearest good one is used there, and the other rows are as ever.
fn a_bad_number_on_the_device_is_reported_once<D: Device>(device: &D) -> Result<()> {
    type Selection = fn(Value<f32>, Value<f64>) -> Value<f32>;
    let kth_largest: Selection = |x, k| x.kth_largest(k.to::<i32>());
    let cases: [(&str, Selection, f64, [bool; 3]); 6] = [
        ("kth_largest", kth_largest, 0.0, [true; 3]),
        ("kth_largest", kth_largest, -3.0, [true; 3]),
        ("quantile", Value::quantile, -0.5, [true, false, true]),
        ("quantile", Value::quantile, f64::NAN, [true, false, true]),
        ("nucleus", Value::nucleus, 1.25, [false; 3]),
        ("nucleus", Value::nucleus, -1e-300, [false, true, false]),
    ];
    for len in [1, 5, 9000] {
        let values = Vec::from_iter((1..=len).map(|x| x as f32));
        let (x, mut y) = (device.tensor(&values, (len,))?, device.zero_tensor::<f32, _>((3,))?);
        for (name, select, bad, are_greatest) in cases {
            let numbers = device.tensor(&[1.0, bad, 1.0], (3, 1))?;
            let call =
                device.map_axes((&x, &numbers, &mut y), [1], |(x, n, y)| y.set(select(x, n)));
            let found = bad_data(device, call)?;
            let Some(DataError::Selection { method, number, .. }) = found else {
                panic!("{name} of {bad} gave {found:?}");
            };
            assert_eq!((method, number.to_string()), (name, bad.to_string()));
            let expected =
                are_greatest.map(|is_greatest| if is_greatest { len as f32 } else { 1.0 });
            assert_eq!(device.read(&y)?, expected, "{name} of {bad} in {len}");
        }
    }
    Ok(())
}

fn a_bad_number_of_a_ragged_row_is_reported<D: Device>(device: &D) -> Result<()> {
    let (x, offsets) = (device.tensor(&[1, 2, 3, 4], (4,))?, device.tensor(&[0, 2, 4], (3,))?);
    let (k, mut y) = (device.tensor(&[2_u8, 0], (2, 1))?, device.zero_tensor::<i32, _>((2,))?);
    let call = device.map_axes((x.view().ragged(&offsets)?, &k, &mut y), [1], |(x, k, y)| {
        y.set(x.kth_largest(k))
    });
    let message = bad_data(device, call)?.map(|found| found.to_string());
    assert_eq!(message.as_deref(), Some("`kth_largest` counts from 1, and was given 0"));
    assert_eq!(device.read(&y)?, [1, 4]);
    Ok(())
}

/// Even if no output needs it, and wherever the row is among the others.
fn a_bad_number_of_an_empty_row_is_reported<D: Device>(device: &D) -> Result<()> {
    type Selection = fn(Value<f32>, Value<i32>) -> Value<f32>;
    let selections: [Selection; 4] = [
        |x, k| x.kth_largest(k),
        |x, k| x.to::<u8>().kth_largest(k).to::<f32>(),
        |x, q| x.quantile(q.to::<f32>()),
        |x, p| x.nucleus(p.to::<f32>()),
    ];
    let cases: [(&[u32], &[i32], &[usize]); 4] = [
        (&[2, 2], &[-1], &[1]),
        (&[2, 2, 2], &[1, -1], &[1]),
        (&[0, 3, 3, 4], &[1, -1, 1], &[1]),
        (&[2, 2, 2], &[-1], &[0, 1]),
    ];
    let (x, mut y) = (device.zero_tensor::<f32, _>((4,))?, device.zero_tensor::<f32, _>((4,))?);
    for (ends, numbers, axes) in cases {
        let (offsets, shape) = (device.tensor(ends, (ends.len(),))?, (numbers.len(), 1));
        let (x, numbers) = (x.view().ragged(&offsets)?, device.tensor(numbers, shape)?);
        let mut results = device.zero_tensor::<f32, _>(shape)?;
        for (turn, select) in selections.into_iter().enumerate() {
            let operands = (x, &numbers, y.view_mut().ragged(&offsets)?);
            let call = device.map_axes(operands, axes, |(x, n, y)| y.set(x - select(x, n)));
            let unused = bad_data(device, call)?;
            let call =
                device.map_axes((x, &numbers, &mut results), axes, |(x, n, y)| y.set(select(x, n)));
            for found in [unused, bad_data(device, call)?] {
                let is_reported = matches!(found, Some(DataError::Selection { number: -1.0, .. }));
                assert!(is_reported, "selection {turn} of {ends:?} along {axes:?} gave {found:?}");
            }
        }
    }
    Ok(())
}

on_every_device!(
    bad_formulas_are_refused_before_anything_is_written,
    outputs_that_cannot_hold_a_scan_are_refused,
    a_selection_from_nothing_is_refused,
    a_scan_cannot_step_over_ragged_rows,
    a_bad_number_on_the_device_is_reported_once,
    a_bad_number_of_a_ragged_row_is_reported,
    a_bad_number_of_an_empty_row_is_reported,
);
