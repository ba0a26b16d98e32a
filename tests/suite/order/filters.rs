//! Scans that give a scatter its places.

use tilex::{DataError, Device, Result, RowMajor, Value, ViewMut, indices, u4};

use super::plain::{Matrix, assert_same};
use crate::harness::random::Random;
use crate::indexed::bad_data;

fn filter_lengths<D: Device>(device: &D, lengths: &[usize]) -> Result<()> {
    let mut random = Random(1);
    for &len in lengths {
        let values = Vec::from_iter((0..len).map(|_| random.fraction() as f32));
        let x = device.tensor(&values, (len,))?;
        for least in [0.0, 0.5, 0.999, 1.5] {
            let mut y = device.tensor(&vec![-1.0; len], (len,))?;
            let count = device.map_reduce((&x, y.table_mut()), |(x, y)| {
                let keep = x.ge(least);
                y.when(keep).put(keep.count_before(), x);
                keep.count()
            })?;
            let mut expected = Vec::from_iter(values.iter().copied().filter(|&x| x >= least));
            assert_eq!(count as usize, expected.len(), "{len} from {least}");
            expected.resize(len, -1.0);
            assert_same(&device.read(&y)?, &expected, (len, least));
        }
    }
    Ok(())
}

fn a_filter_keeps_the_order_and_leaves_the_rest<D: Device>(device: &D) -> Result<()> {
    filter_lengths(device, &[0, 1, 2, 33, 1024, 4097, 70_001])
}

fn so_does_a_long_one<D: Device>(device: &D) -> Result<()> {
    filter_lengths(device, &[1 << 20, 20_000_003])
}

/// The first element that is not kept comes after all those that are, so this takes two passes.
fn each_row_is_partitioned<D: Device>(device: &D) -> Result<()> {
    let mut random = Random(2);
    for (rows, len, axis) in [(1, 50_000, 1), (3, 5000, 1), (200, 37, 1), (20, 700, 0)] {
        let matrix = Matrix { rows, len, axis };
        let values = matrix.fill(|_, _| random.bits() as i32);
        let (x, mut y) =
            (device.tensor(&values, matrix.shape())?, device.zero_tensor::<i32, _>((rows, len))?);
        device.map_axes((&x, y.table_mut()), [axis], |(x, y)| {
            let (is_first, place) = (x.lt(0), Value::position(axis));
            let before = is_first.count_before();
            y.put(
                (
                    Value::position(1 - axis),
                    is_first.select(before, is_first.count() + place - before),
                ),
                x,
            );
        })?;
        let expected = (0..rows).flat_map(|row| {
            let mut row = matrix.row(&values, row);
            row.sort_by_key(|&x| x >= 0);
            row
        });
        assert_same(&device.read(&y)?, &Vec::from_iter(expected), matrix);
    }
    Ok(())
}

fn a_filter_that_overflows_its_table_fills_it<D: Device>(device: &D) -> Result<()> {
    let (x, mut y) = (device.tensor(&[3, 0, 4, 5, 0], (5,))?, device.zero_tensor::<i32, _>((2,))?);
    let call = device.map_axes((&x, y.table_mut()), [0], |(x, y)| {
        y.when(x.ne(0)).put(x.ne(0).count_before(), x)
    });
    let found = bad_data(device, call)?;
    assert!(
        matches!(found, Some(DataError::Coordinate { operand: 1, coordinate: 2, extent: 2, .. })),
        "{found:?}"
    );
    assert_eq!(device.read(&y)?, [3, 4]);
    Ok(())
}

fn a_filter_writes_halves_of_bytes<D: Device>(device: &D) -> Result<()> {
    const LEN: usize = 60_000;
    let mut bytes = device.upload(&[0xFF_u8; LEN / 4 + 1])?;
    let table = ViewMut::from_bytes::<u4>(&mut bytes, 0, RowMajor::new((LEN / 2 + 2,)))?;
    device.map_axes((indices((LEN,)), table.table_mut()), [0], |(i, y)| {
        let keep = (i & 1).eq(0);
        y.when(keep).put(keep.count_before() + 1, (i / 2 % 7).to::<u8>())
    })?;
    let half = |at: usize| if (1..=LEN / 2).contains(&at) { ((at - 1) % 7) as u8 } else { 0xF };
    let expected = Vec::from_iter((0..=LEN / 4).map(|at| half(2 * at) | half(2 * at + 1) << 4));
    assert!(device.download(&bytes)? == expected);
    Ok(())
}

on_every_device!(
    a_filter_writes_halves_of_bytes,
    a_filter_keeps_the_order_and_leaves_the_rest,
    each_row_is_partitioned,
    a_filter_that_overflows_its_table_fills_it,
);

mod large {
    use super::*;

    on_every_device!(ignore = "needs --release": so_does_a_long_one);
}
