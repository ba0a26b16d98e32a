//! The rules of ragged rows, each on a small case.

use tilex::{DataError, Device, Element, Real, Result, Value, bf16, e4m3, f16};

use super::{bad_data, dirty_new_memory};

fn elements_in_no_row_are_not_used<D: Device>(device: &D) -> Result<()> {
    let (mut x, offsets) = (device.tensor(&[3, 7, 2, 50], (4,))?, device.tensor(&[0, 2, 3], (3,))?);
    let (mut sums, mut maxima) =
        (device.zero_tensor::<i32, _>((2,))?, device.zero_tensor::<i32, _>((2,))?);
    let operands = (x.view_mut().ragged(&offsets)?, &mut sums, &mut maxima);
    device.map_axes(operands, [1], |(x, sums, maxima)| {
        sums.set(x.get().sum());
        maxima.set(x.get().max());
        x.set(x.get() - x.get().max());
    })?;
    assert_eq!((device.read(&sums)?, device.read(&maxima)?), (vec![10, 2], vec![7, 2]));
    assert_eq!(device.read(&x)?, [-4, 0, 0, 50]);
    Ok(())
}

/// Checks the sum, the mean, the extremes and their positions of an empty row, between two that are not.
fn empty_row_of<
    D: Device,
    T: Real + Element<Widened = W>,
    W: Real<Accumulator: Real, Mean: Real>,
>(
    device: &D,
    [least, greatest]: [f64; 2],
) -> Result<()> {
    let (mut x, offsets) =
        (device.zero_tensor::<T, _>((3,))?, device.tensor(&[0_u8, 2, 2, 3], (4,))?);
    device.map(&mut x, |x| x.set(Value::position(0) + 1))?;
    let mut y = device.zero_tensor::<f64, _>((3, 1, 6))?;
    device.map_axes((x.view().split(0, (3, 1))?.ragged(&offsets)?, &mut y), [1], |(x, y)| {
        let [sum, mean] = [x.sum().to::<f64>(), x.mean().to::<f64>()];
        let [max, min] = [x.max(), x.min()].map(Value::to::<f64>);
        let [argmax, argmin] = [x.argmax(), x.argmin()].map(Value::to::<f64>);
        let later = (1..).zip([mean, max, min, argmax, argmin]);
        y.set(later.fold(sum, |chosen, (column, next)| {
            Value::position(2).eq(column).select(next, chosen)
        }));
    })?;
    let expected = [
        [3.0, 1.5, 2.0, 1.0, 1.0, 0.0],
        [0.0, f64::NAN, least, greatest, 0.0, 0.0],
        [3.0, 3.0, 3.0, 3.0, 0.0, 0.0],
    ];
    assert_eq!(format!("{:?}", device.read(&y)?), format!("{:?}", expected.as_flattened()));
    Ok(())
}

fn an_empty_row_has_each_reduction<D: Device>(device: &D) -> Result<()> {
    let infinities = [f64::NEG_INFINITY, f64::INFINITY];
    empty_row_of::<D, i8, _>(device, [-128.0, 127.0])?;
    empty_row_of::<D, u16, _>(device, [0.0, 65_535.0])?;
    empty_row_of::<D, i32, _>(device, [i32::MIN.into(), i32::MAX.into()])?;
    empty_row_of::<D, u64, _>(device, [0.0, u64::MAX as f64])?;
    empty_row_of::<D, e4m3, _>(device, infinities)?;
    empty_row_of::<D, f16, _>(device, infinities)?;
    empty_row_of::<D, bf16, _>(device, infinities)?;
    empty_row_of::<D, f64, _>(device, infinities)
}

fn the_extreme_of_an_empty_row_is_that_of_the_values_type<D: Device>(device: &D) -> Result<()> {
    let (x, offsets) = (device.tensor(&[1_u8, 2], (2,))?, device.tensor(&[1, 1], (2,))?);
    let extremes = device
        .map_reduce(x.view().ragged(&offsets)?, |x| (x.to::<i32>().max(), x.to::<i64>().min()))?;
    assert_eq!(extremes, (i32::MIN, i64::MAX));
    Ok(())
}

/// A capacity of 1 is no axis that broadcasts, and no promise that a row has an element.
fn buffers_of_one_element_or_none<D: Device>(device: &D) -> Result<()> {
    let mut y = device.zero_tensor::<f32, _>((3,))?;
    for (values, ends, expected) in
        [(&[5.0_f32][..], [0, 0, 1, 1], [0.0, 6.0, 0.0]), (&[], [0; 4], [0.0; 3])]
    {
        let (mut x, offsets) =
            (device.tensor(values, (values.len(),))?, device.tensor(&ends, (4,))?);
        device.map(x.view_mut().ragged(&offsets)?, |x| x.set(x.get() + 1.0))?;
        device.map_axes((x.view().ragged(&offsets)?, &mut y), [1], |(x, y)| y.set(x.sum()))?;
        assert_eq!(device.read(&y)?, expected);

        let past = device.tensor(&[0, values.len() as i32 + 1], (2,))?;
        let found = bad_data(device, device.map(x.view_mut().ragged(&past)?, |x| x.set(x.get())))?;
        let capacity = values.len() as u64;
        assert!(
            matches!(found, Some(DataError::Offset { index: 1, greatest, .. }) if greatest == capacity),
            "{found:?}"
        );
    }
    Ok(())
}

fn one_offset_makes_no_rows<D: Device>(device: &D) -> Result<()> {
    let (mut x, offsets) = (device.tensor(&[1_i32, 2, 3], (3,))?, device.tensor(&[2], (1,))?);
    device.map(x.view_mut().ragged(&offsets)?, |x| x.set(0))?;
    assert_eq!(device.map_reduce(x.view().ragged(&offsets)?, |x| x.sum())?, 0);
    assert_eq!(device.read(&x)?, [1, 2, 3]);
    Ok(())
}

fn a_bad_offset_is_named<D: Device>(device: &D) -> Result<()> {
    let (x, mut y) = (device.zero_tensor::<f32, _>((5,))?, device.zero_tensor::<f32, _>((2,))?);
    for (ends, expected) in
        [([0, 4, 3], (2, 3, 4)), ([-1, 2, 5], (0, -1, 0)), ([1, 2, 6], (2, 6, 2))]
    {
        let offsets = device.tensor(&ends, (3,))?;
        let call =
            device.map_axes((&mut y, x.view().ragged(&offsets)?), [1], |(y, x)| y.set(x.sum()));
        let found = bad_data(device, call)?;
        let Some(DataError::Offset { operand: 1, index, offset, least, greatest: 5, .. }) = found
        else {
            panic!("{ends:?} gave {found:?}");
        };
        assert_eq!((index, offset, least), expected);
    }
    Ok(())
}

/// The workspace is too large for the scratch. Only the first row's keys reach it, and the sort reads the last row's too.
fn bad_offsets_leave_a_workspace_unwritten<D: Device>(device: &D) -> Result<()> {
    dirty_new_memory();
    let x = device.tensor(&vec![2.0_f64; 200_000], (200_000,))?;
    let mut y = device.zero_tensor::<f64, _>((3,))?;
    for (ends, bad_index) in [([0, 9, 4, 50], Some(2)), ([0, 4, 9, 50], None)] {
        let offsets = device.tensor(&ends, (4,))?;
        let operands = (x.view().ragged(&offsets)?, &mut y);
        let call = device.map_axes(operands, [1], |(x, y)| y.set(x.cumsum().median()));
        let index = bad_data(device, call)?.map(|found| match found {
            DataError::Offset { index, .. } => index,
            other => panic!("{other}"),
        });
        assert_eq!(index, bad_index);
    }
    assert_eq!(device.read(&y)?, [5.0, 6.0, 42.0]);
    Ok(())
}

fn a_sum_of_negative_zeros_is_positive<D: Device>(device: &D) -> Result<()> {
    let (x, offsets) = (device.tensor(&[-0.0_f32; 3], (3,))?, device.tensor(&[0, 1, 3], (3,))?);
    let mut sums = device.zero_tensor::<f32, _>((2,))?;
    device.map_axes((x.view().ragged(&offsets)?, &mut sums), [1], |(x, y)| y.set(x.sum()))?;
    assert!(device.read(&sums)?.iter().all(|sum| sum.to_bits() == 0));
    Ok(())
}

on_every_device!(
    each_architecture:
    a_sum_of_negative_zeros_is_positive,
    elements_in_no_row_are_not_used,
    an_empty_row_has_each_reduction,
    the_extreme_of_an_empty_row_is_that_of_the_values_type,
    buffers_of_one_element_or_none,
    one_offset_makes_no_rows,
    a_bad_offset_is_named,
    bad_offsets_leave_a_workspace_unwritten,
);
