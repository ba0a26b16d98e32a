//! Tables and ragged rows where there is nothing to reduce.

use tilex::{Device, Result, Value};

use super::bad_data;

fn an_empty_reduced_axis_leaves_elements_in_no_row<D: Device>(device: &D) -> Result<()> {
    let (x, offsets) = (device.zero_tensor::<f32, _>((5, 0))?, device.tensor(&[1, 2, 4], (3,))?);
    let mut y = device.tensor(&[5.0_f32; 5], (5, 1))?;
    let operands = (x.view().ragged(&offsets)?, y.view_mut().ragged(&offsets)?);
    device.map_axes(operands, [2], |(x, y)| y.set(x.sum()))?;
    assert_eq!(device.read(&y)?, [5.0, 0.0, 0.0, 0.0, 5.0]);
    Ok(())
}

fn an_empty_reduced_axis_keeps_rows_apart<D: Device>(device: &D) -> Result<()> {
    let (x, offsets) = (device.zero_tensor::<f32, _>((4, 0))?, device.tensor(&[0, 1, 4], (3,))?);
    let bias = device.tensor(&[10.0_f32, 20.0], (2, 1, 1))?;
    let mut y = device.zero_tensor::<f32, _>((4, 1))?;
    let operands = (x.view().ragged(&offsets)?, &bias, y.view_mut().ragged(&offsets)?);
    device.map_axes(operands, [2], |(x, bias, y)| {
        y.set(x.sum() + bias + Value::position(1).to::<f32>())
    })?;
    assert_eq!(device.read(&y)?, [10.0, 20.0, 21.0, 22.0]);
    Ok(())
}

fn a_read_for_no_element_is_not_checked<D: Device>(device: &D) -> Result<()> {
    let (table, ids) = (device.zero_tensor::<f32, _>((3,))?, device.tensor(&[9, 1], (2, 1))?);
    let (x, mut y) = (device.zero_tensor::<f32, _>((2, 0))?, device.zero_tensor::<f32, _>((2, 1))?);
    let call = device.map_axes((table.table(), &ids, &x, &mut y), [1], |(table, id, x, y)| {
        y.set((table.at(id) * x).sum())
    });
    assert_eq!(bad_data(device, call)?, None);
    Ok(())
}

fn a_lone_offset_is_checked<D: Device>(device: &D) -> Result<()> {
    let (x, offsets) = (device.zero_tensor::<f32, _>((3,))?, device.tensor(&[7], (1,))?);
    let call = device.map_reduce(x.view().ragged(&offsets)?, |x| x.sum());
    assert!(bad_data(device, call.map(drop))?.is_some());
    Ok(())
}

fn offsets_are_checked_with_an_empty_reduced_axis<D: Device>(device: &D) -> Result<()> {
    let (x, offsets) = (device.zero_tensor::<f32, _>((4, 0))?, device.tensor(&[0, 9, 2], (3,))?);
    let mut y = device.zero_tensor::<f32, _>((2,))?;
    let call =
        device.map_axes((x.view().ragged(&offsets)?, &mut y), [1, 2], |(x, y)| y.set(x.sum()));
    assert!(bad_data(device, call)?.is_some());
    Ok(())
}

on_every_device!(
    an_empty_reduced_axis_leaves_elements_in_no_row,
    an_empty_reduced_axis_keeps_rows_apart,
    a_read_for_no_element_is_not_checked,
    a_lone_offset_is_checked,
    offsets_are_checked_with_an_empty_reduced_axis,
);
