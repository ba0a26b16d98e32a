//! The rules of tables, each on a small case.

use tilex::{
    Const, DataError, Device, Element, Real, Result, RowMajor, Strided, Value, View, bf16, e4m3,
    e8m0, f16, indices, u4,
};

use super::access::Border;
use super::bad_data;

fn rows_of_a_transposed_table<D: Device>(device: &D) -> Result<()> {
    let matrix = device.tensor(&std::array::from_fn::<_, 12, _>(|k| k as i32), (3, 4))?;
    let (ids, mut y) =
        (device.tensor(&[3_u8, 0, 3], (3, 1))?, device.zero_tensor::<i32, _>((3, 3))?);
    device.map((matrix.view().permute([1, 0])?.table(), &ids, &mut y), |(table, id, y)| {
        y.set(table.at((id, Value::position(1))))
    })?;
    assert_eq!(device.read(&y)?, [3, 7, 11, 0, 4, 8, 3, 7, 11]);
    Ok(())
}

fn an_offset_needs_64_bits_where_no_coordinate_does<D: Device>(device: &D) -> Result<()> {
    let rows = (1 << 21) + 1;
    let mut table = device.zero_tensor::<u8, _>((rows, 1024))?;
    let last_two: Vec<u8> = (0..2048).map(|k| (k % 251) as u8).collect();
    device.write(table.view_mut().slice(0, rows - 2, 2, 1)?, &last_two)?;
    let ids = device.tensor(&[(1_i32 << 21) - 1, 1 << 21], (2, 1))?;
    let mut y = device.zero_tensor::<u8, _>((2, 1024))?;
    device.map((table.table(), &ids, &mut y), |(table, id, y)| {
        y.set(table.at((id, Value::position(1))))
    })?;
    assert_eq!(device.read(&y)?, last_two);

    device.map((table.table_mut(), &ids, &y), |(table, id, x)| {
        table.add((id, Value::position(1)), x)
    })?;
    let doubled: Vec<u8> = last_two.iter().map(|x| x.wrapping_mul(2)).collect();
    assert_eq!(device.read(table.view().slice(0, rows - 2, 2, 1)?)?, doubled);
    Ok(())
}

fn a_mirror_does_not_repeat_the_edge<D: Device>(device: &D) -> Result<()> {
    let (x, mut y) = (device.tensor(&[4, 5, 6], (3,))?, device.zero_tensor::<i32, _>((11,))?);
    device.map((x.table(), &mut y), |(x, y)| y.set(x.mirrored().at(Value::position(0) - 1)))?;
    assert_eq!(device.read(&y)?, [5, 4, 5, 6, 5, 4, 5, 6, 5, 4, 5]);
    Ok(())
}

fn borders_hold_at_any_distance<D: Device>(device: &D) -> Result<()> {
    let edges = [0, 1 << 7, 1 << 31, 1 << 32, i64::MAX, i64::MIN, -1 << 31];
    let far: Vec<i64> =
        edges.iter().flat_map(|edge| (-9..=9).map(|step| edge.wrapping_add(step))).collect();
    let coordinates = device.tensor(&far, (far.len(),))?;
    let mut y = device.zero_tensor::<i32, _>((3, far.len()))?;
    for extent in [1, 2, 5] {
        let x = device.tensor(&[10, 11, 12, 13, 14][..extent], (extent,))?;
        for border in Border::ALL {
            device.map((x.table(), &coordinates, &mut y), |(x, at, y)| {
                let (x, row) = (border.around(x, Value::from(-1)), Value::position(0));
                let short = row.eq(1).select(x.at(at.to::<i32>()), x.at(at.to::<u32>()));
                y.set(row.eq(0).select(x.at(at.to::<u64>()), short));
            })?;
            let casts: [fn(i64) -> i64; 3] = [|x| x, |x| (x as i32).into(), |x| (x as u32).into()];
            let element = |at| border.index(at, extent).map_or(-1, |index| 10 + index as i32);
            let expected: Vec<_> =
                casts.iter().flat_map(|cast| far.iter().map(|&at| element(cast(at)))).collect();
            assert_eq!(device.read(&y)?, expected, "{border:?} of {extent}");
        }
    }
    Ok(())
}

/// A broadcast table can have any extent.
fn extents_beyond_32_bits_are_compared_exactly<D: Device>(device: &D) -> Result<()> {
    let (seven, at) = (device.upload(&[7])?, device.tensor(&[-1, i32::MAX, i32::MIN, 0], (4,))?);
    let mut y = device.zero_tensor::<i32, _>((4,))?;
    for (extent, expected) in [
        ((1 << 31) - 1, [0, 0, 0, 77]),
        (1 << 31, [0, 77, 0, 77]),
        ((1 << 32) - 1, [0, 77, 7, 77]),
        ((1 << 32) + 1, [7, 77, 7, 77]),
    ] {
        let table = View::new(&seven, Strided::new((extent,), (0,)))?.table();
        device.map((table, &at, &mut y), |(table, at, y)| {
            y.set(
                table.or(0).at(at) * 10 + table.or(0).at(at.to::<u32>()) + table.mirrored().at(at)
                    - 7,
            )
        })?;
        assert_eq!(device.read(&y)?, expected, "{extent}");
    }
    Ok(())
}

fn a_bad_write_is_dropped_and_reported_once<D: Device>(device: &D) -> Result<()> {
    let (x, at) = (device.tensor(&[7, 8, 9], (3,))?, device.tensor(&[1, -1, 0], (3,))?);
    let mut table = device.tensor(&[1, 2, 3, 4], (4,))?;
    let call = device.map((&x, &at, table.table_mut()), |(x, at, table)| table.put(at, x));
    let found = bad_data(device, call)?;
    assert!(
        matches!(
            found,
            Some(DataError::Coordinate { operand: 2, axis: 0, coordinate: -1, extent: 4, .. })
        ),
        "{found:?}"
    );
    assert_eq!(device.read(&table)?, [9, 7, 3, 4]);
    Ok(())
}

fn each_call_that_waits_reports_bad_data<D: Device>(device: &D) -> Result<()> {
    let (x, mut y) = (device.tensor(&[5, 6], (2,))?, device.tensor(&[9; 3], (3,))?);
    for wait in 0..4 {
        let call = device.map((x.table(), &mut y), |(x, y)| y.set(x.at(Value::position(0))));
        let waited = call.and_then(|()| match wait {
            0 => device.read(&y).map(drop),
            1 => device.download(y.buffer()).map(drop),
            2 => device.map_reduce(&y, |y| y.sum()).map(drop),
            _ => device.synchronize(),
        });
        let message = waited.expect_err("coordinate 2 is outside").to_string();
        assert!(
            message.starts_with("coordinate 2 is outside axis 0 of operand 0, whose extent is 2")
        );
        assert_eq!(device.read(&y)?, [5, 6, 0]);
    }
    Ok(())
}

fn a_skipped_read_is_not_checked<D: Device>(device: &D) -> Result<()> {
    let scales = device.tensor(&[e8m0::from_bits(128)], (1,))?;
    let (nothing, mut y) =
        (device.zero_tensor::<f32, _>((0, 3))?, device.zero_tensor::<f32, _>((3,))?);
    device.map((scales.table(), nothing.table(), &mut y), |(scales, nothing, y)| {
        let i = Value::position(0);
        let first = scales.when(i.le(1)).when(i.ne(1));
        y.set(first.at(i) + nothing.when(false).at((i, 0)) + scales.or(8.0).when(i.ne(0)).at(0));
    })?;
    assert_eq!(device.read(&y)?, [10.0, 2.0, 2.0]);
    assert_eq!(device.map_reduce(scales.table(), |scales| scales.when(false).at(0))?, 0.0);

    let call = device.map((nothing.table(), &mut y), |(nothing, y)| y.set(nothing.at((0, 0))));
    assert!(matches!(
        bad_data(device, call)?,
        Some(DataError::Coordinate { axis: 0, extent: 0, .. })
    ));
    assert_eq!(device.read(&y)?, [0.0; 3]);
    Ok(())
}

fn a_check_is_left_out_only_where_no_code_is_outside<D: Device>(device: &D) -> Result<()> {
    let (bytes, squares) = (
        device.upload(&[0xF1_u8, 0x30])?,
        device.upload(&std::array::from_fn::<_, 16, _>(|k| (k * k) as i32))?,
    );
    let codes = View::from_bytes::<u4>(&bytes, 0, RowMajor::new((4,)))?;
    let whole = View::new(&squares, RowMajor::new((Const::<16>,)))?;
    assert_eq!(
        device.map_reduce((codes, whole.table()), |(code, table)| table.at(code).sum())?,
        235
    );
    let short = View::new(&squares, RowMajor::new((Const::<15>,)))?;
    let call = device.map_reduce((codes, short.table()), |(code, table)| table.at(code).sum());
    assert!(matches!(
        bad_data(device, call.map(drop))?,
        Some(DataError::Coordinate { coordinate: 15, .. })
    ));
    Ok(())
}

fn a_write_is_per_result_unless_an_operand_is_per_element<D: Device>(device: &D) -> Result<()> {
    let (one, mut counts) =
        (device.tensor(&[1], (Const::<1>,))?, device.zero_tensor::<i32, _>((5,))?);
    for (rows, columns, expected) in
        [(3, 5, [3, 15, 15, 3, 15]), (3, 0, [6, 15, 15, 6, 15]), (0, 5, [6, 15, 15, 6, 15])]
    {
        device.map_axes(
            (indices((rows, columns)), one.table(), counts.table_mut()),
            [1],
            |(i, one, counts)| {
                counts.add(0, 1);
                counts.add(i.clamp(1, 1), 1);
                counts.when(i.ge(0)).add(2, 1);
                counts.when(i.ge(0).all()).add(3, 1);
                counts.add(4, one.clamped().at(i));
            },
        )?;
        assert_eq!(device.read(&counts)?, expected, "{rows} by {columns}");
    }
    Ok(())
}

fn a_table_may_be_the_only_operand<D: Device>(device: &D) -> Result<()> {
    let (mut matrix, mut scalar) =
        (device.zero_tensor::<u8, _>((2, 2))?, device.tensor(&[4_u8], ())?);
    device.map(matrix.table_mut(), |matrix| matrix.put([1_usize, 0], 300.0))?;
    device.map(scalar.table_mut(), |scalar| (0..2).for_each(|_| scalar.add((), 1)))?;
    assert_eq!(device.read(&matrix)?, [0, 0, 255, 0]);
    assert_eq!(device.map_reduce(scalar.table(), |scalar| scalar.at(()))?, 6);
    Ok(())
}

fn extremes_of<D: Device, T: Real + Element<Widened = W>, W: Real>(device: &D) -> Result<()> {
    let x = device.tensor(&[f32::NAN, 3.0, -0.0, 0.0, 0.0, -0.0, -f32::NAN, 2.0], (8,))?;
    let mut tables = [device.zero_tensor::<T, _>((4,))?, device.zero_tensor::<T, _>((4,))?];
    let ([least, greatest], mut y) = (&mut tables, device.zero_tensor::<f32, _>((2, 4))?);
    device.map((&mut *least, &mut *greatest), |(least, greatest)| {
        least.set(1.0);
        greatest.set(-1.0);
    })?;
    device.map((&x, least.table_mut(), greatest.table_mut()), |(x, least, greatest)| {
        least.minimum(Value::position(0) / 2, x);
        greatest.maximum(Value::position(0) / 2, x);
    })?;
    device.map((&*least, &*greatest, &mut y), |(least, greatest, y)| {
        y.set(Value::position(0).eq(0).select(least, greatest))
    })?;
    assert_eq!(format!("{:?}", device.read(&y)?), "[NaN, -0.0, -0.0, NaN, NaN, 0.0, 0.0, NaN]");
    Ok(())
}

fn nan_wins_and_zeros_are_ordered_in_a_table<D: Device>(device: &D) -> Result<()> {
    extremes_of::<D, f32, _>(device)?;
    extremes_of::<D, f64, _>(device)?;
    extremes_of::<D, f16, _>(device)?;
    extremes_of::<D, bf16, _>(device)?;
    extremes_of::<D, e4m3, _>(device)
}

fn subnormals_are_added<D: Device>(device: &D) -> Result<()> {
    let (mut sums, places) =
        (device.tensor(&[0.0, 1e-40_f32], (2,))?, device.tensor(&[0, 1], (2,))?);
    let terms = device.tensor(&[1e-40_f32, 0.0], (2,))?;
    device.map((sums.table_mut(), &places, &terms), |(sums, place, x)| {
        sums.add_unordered(place, x)
    })?;
    assert_eq!(device.read(&sums)?, [1e-40, 1e-40]);
    Ok(())
}

on_every_device!(
    each_architecture:
    subnormals_are_added,
    rows_of_a_transposed_table,
    a_mirror_does_not_repeat_the_edge,
    borders_hold_at_any_distance,
    extents_beyond_32_bits_are_compared_exactly,
    a_bad_write_is_dropped_and_reported_once,
    each_call_that_waits_reports_bad_data,
    a_skipped_read_is_not_checked,
    a_check_is_left_out_only_where_no_code_is_outside,
    a_write_is_per_result_unless_an_operand_is_per_element,
    a_table_may_be_the_only_operand,
    nan_wins_and_zeros_are_ordered_in_a_table,
);

/// Little of its table is touched, so the CPU's pages cost nothing. The emulator's would.
mod wide {
    use super::an_offset_needs_64_bits_where_no_coordinate_does;

    on_every_device!(@ #[cfg(test)] #[ignore = "needs a GPU"] an_offset_needs_64_bits_where_no_coordinate_does);
}
