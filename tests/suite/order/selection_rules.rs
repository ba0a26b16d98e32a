//! The rules of selections, and keys that make a search by digits hard.

use tilex::{Device, Result, Value};

use super::plain::{self, Matrix, assert_same};
use crate::harness::random::Random;

const INFINITY: f32 = f32::INFINITY;
const NAN: f32 = f32::NAN;

/// A selection from some values, for each of some numbers.
fn selected<D: Device>(
    device: &D,
    values: &[f32],
    numbers: &[f64],
    select: fn(Value<f32>, Value<f64>) -> Value<f32>,
) -> Result<Vec<f32>> {
    let mut y = device.zero_tensor::<f32, _>((numbers.len(),))?;
    let (x, numbers) =
        (device.tensor(values, (values.len(),))?, device.tensor(numbers, (numbers.len(), 1))?);
    device.map_axes((&x, &numbers, &mut y), [1], |(x, number, y)| y.set(select(x, number)))?;
    device.read(&y)
}

fn ranks_count_from_the_top_where_nan_is<D: Device>(device: &D) -> Result<()> {
    let x = [0.0, -NAN, -INFINITY, 2.0, INFINITY, -0.0, NAN, -1.0];
    let ranks = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 1e30];
    let expected = [NAN, NAN, INFINITY, 2.0, 0.0, 0.0, -1.0, -INFINITY, -INFINITY, -INFINITY];
    let kth_largest = |x: Value<f32>, k: Value<f64>| x.kth_largest(k.to::<u64>());
    assert_same(&selected(device, &x, &ranks, kth_largest)?, &expected, "ranks");
    assert_eq!(selected(device, &[7.0], &[1.0, 2.0], kth_largest)?, [7.0; 2]);
    let x = device.tensor(&[3, -1, 4], (3,))?;
    assert_eq!(device.map_reduce(&x, |x| (x.kth_largest(1), x.kth_largest(u64::MAX)))?, (4, -1));
    Ok(())
}

fn a_median_makes_no_nan_of_an_infinity<D: Device>(device: &D) -> Result<()> {
    for (x, expected) in [
        (&[2.0, INFINITY, -1.0, INFINITY, 8.0][..], 8.0),
        (&[1.0, INFINITY, INFINITY, INFINITY], INFINITY),
        (&[1.0, INFINITY], INFINITY),
        (&[1.0, -INFINITY], -INFINITY),
        (&[f32::MAX, f32::MAX, 0.0, f32::MAX], f32::MAX),
        (&[4.0, 1.0, 3.0, 1.0], 2.0),
        (&[4.0, 1.0, 1.0, 1.0], 1.0),
        (&[5.0], 5.0),
        (&[1.0, NAN, 2.0], NAN),
    ] {
        assert_same(&selected(device, x, &[0.0], |x, _| x.median())?, &[expected], x);
    }
    Ok(())
}

fn a_quantile_lies_between_its_neighbours<D: Device>(device: &D) -> Result<()> {
    let shares = [0.0, 0.125, 0.25, 0.5, 0.875, 1.0];
    for (x, expected) in [
        (&[16.0, 0.0, 8.0][..], [0.0, 2.0, 4.0, 8.0, 14.0, 16.0]),
        (&[INFINITY, -INFINITY, 8.0], [-INFINITY, -INFINITY, -INFINITY, 8.0, INFINITY, INFINITY]),
        (&[1.0, 2.0, NAN], [NAN; 6]),
    ] {
        assert_same(&selected(device, x, &shares, Value::quantile)?, &expected, x);
    }
    let ends = device.tensor(&[f64::MAX, f64::MIN], (2,))?;
    assert_eq!(device.map_reduce(&ends, |x| x.median())?, 0.0);
    let upper = device.map_reduce(&ends, |x| x.quantile(0.75))?;
    assert!((upper / f64::MAX - 0.5).abs() < 1e-15, "{upper}");
    Ok(())
}

fn a_nucleus_holds_its_share<D: Device>(device: &D) -> Result<()> {
    let shares = [0.0, 0.5, 0.75, 0.8, 1.0];
    for (x, expected) in [
        (&[0.25, 0.125, 0.5, 0.125][..], [0.5, 0.5, 0.25, 0.125, 0.125]),
        (&[0.0, 3.0, -5.0, 1e-30, 0.0], [3.0, 3.0, 3.0, 3.0, 1e-30]),
        (&[f32::MAX, f32::MAX, 1e38], [f32::MAX, f32::MAX, f32::MAX, f32::MAX, 1e38]),
        (&[0.0, -1.0], [0.0; 5]),
        (&[1.0, INFINITY], [INFINITY; 5]),
        (&[1.0, NAN], [NAN; 5]),
        (&[2.0], [2.0; 5]),
    ] {
        assert_same(&selected(device, x, &shares, Value::nucleus)?, &expected, x);
    }
    Ok(())
}

fn a_nucleus_is_the_same_at_any_scale<D: Device>(device: &D) -> Result<()> {
    let weights = [2_u8, 1, 4, 1];
    for unit in [f32::from_bits(1), f32::MIN_POSITIVE, 1e-20, f32::MAX / 4.0] {
        let x = weights.map(|weight| f32::from(weight) * unit);
        assert_eq!(selected(device, &x, &[0.4, 0.7, 0.9], Value::nucleus)?, [x[2], x[0], x[1]]);
    }
    for unit in [f64::from_bits(1), f64::MIN_POSITIVE, 1e-280, 1e-20, f64::MAX / 4.0] {
        let values = weights.map(|weight| f64::from(weight) * unit);
        let x = device.tensor(&values, (4,))?;
        let found = device.map_reduce(&x, |x| (x.nucleus(0.4), x.nucleus(0.7)))?;
        assert_eq!(found, (values[2], values[0]));
    }
    Ok(())
}

fn an_empty_ragged_row_has_each_selection<D: Device>(device: &D) -> Result<()> {
    let (x, offsets) = (device.tensor(&[1_i8, 3, 5], (3,))?, device.tensor(&[0, 2, 2, 3], (4,))?);
    let [mut kth, mut median, mut nucleus] =
        [(); 3].map(|()| device.zero_tensor::<f32, _>((3,)).expect("memory"));
    let operands = (x.view().ragged(&offsets)?, &mut kth, &mut median, &mut nucleus);
    device.map_axes(operands, [1], |(x, kth, median, nucleus)| {
        kth.set(x.kth_largest(2));
        median.set(x.median());
        nucleus.set(x.to::<f32>().nucleus(0.5));
    })?;
    assert_eq!(device.read(&kth)?, [1.0, -128.0, 5.0]);
    assert_same(&device.read(&median)?, &[2.0, NAN, 5.0], "medians");
    assert_eq!(device.read(&nucleus)?, [3.0, -INFINITY, 5.0]);
    Ok(())
}

/// From a place, the row's length and some random bits.
type Keys = fn(usize, usize, u64) -> f64;

const HARD_KEYS: [(&str, Keys); 8] = [
    ("equal", |_, _, _| 0.1),
    ("sorted", |place, _, _| place as f64),
    ("reversed", |place, len, _| (len / 2) as f64 - place as f64),
    ("NaN", |_, _, bits| f64::from_bits(bits | 0x7FF8 << 48)),
    ("half NaN", |place, _, bits| if bits & 1 == 0 { -f64::NAN } else { place as f64 }),
    ("zeros", |_, _, bits| [0.0, -0.0, 0.0, -0.0, 1.0, -1.0][bits as usize % 6]),
    ("neighbours", |_, _, bits| {
        1.0 + (bits % 5) as f64 * f64::from(f32::EPSILON) + (bits >> 62) as f64 * f64::EPSILON
    }),
    ("any bits", |_, _, bits| f32::from_bits(bits as u32).into()),
];

fn hard_keys_along<D: Device>(device: &D, len: usize, axis: usize) -> Result<()> {
    let (matrix, mut random) = (Matrix { rows: HARD_KEYS.len(), len, axis }, Random(len as u64));
    let values = matrix.fill(|row, place| HARD_KEYS[row].1(place, len, random.bits()));
    let x = device.tensor(&values, matrix.shape())?;
    let (mut wide, mut narrow) = (
        device.zero_tensor::<f64, _>(matrix.results())?,
        device.zero_tensor::<f32, _>(matrix.results())?,
    );
    let rows = Vec::from_iter((0..matrix.rows).map(|row| plain::sorted(&matrix.row(&values, row))));
    for k in [3, len * 5 / 8] {
        device.map_axes((&x, &mut wide, &mut narrow), [axis], |(x, wide, narrow)| {
            wide.set(x.kth_largest(k));
            narrow.set(x.to::<f32>().kth_largest(k));
        })?;
        let expected = Vec::from_iter(rows.iter().map(|row| row[len - k]));
        assert_same(&device.read(&wide)?, &expected, (matrix, k));
        assert_same(
            &device.read(&narrow)?,
            &Vec::from_iter(expected.iter().map(|&x| x as f32)),
            (matrix, k),
        );
    }
    Ok(())
}

fn equal_sorted_reversed_and_nan_keys<D: Device>(device: &D) -> Result<()> {
    [(29, 1), (700, 0), (1500, 1), (20_000, 1)]
        .into_iter()
        .try_for_each(|(len, axis)| hard_keys_along(device, len, axis))
}

fn hard_keys_in_long_rows<D: Device>(device: &D) -> Result<()> {
    [(131_072, 1), (131_072, 0), (3_000_001, 1)]
        .into_iter()
        .try_for_each(|(len, axis)| hard_keys_along(device, len, axis))
}

/// On a GPU one sort serves both columns, though the sum and the scan are kept for each.
fn columns_share_keys_that_come_from_a_sum_and_a_scan<D: Device>(device: &D) -> Result<()> {
    let x = device.tensor(&[1_i32, 5, 2, 7, 3], (5, 1))?;
    let (ends, k) = (device.tensor(&[0, 3, 5], (3,))?, device.tensor(&[1, 2], (2,))?);
    let mut found = device.zero_tensor::<i64, _>((2, 2))?;
    device.map_axes((x.view().ragged(&ends)?, &k, &mut found), [1], |(x, k, found)| {
        found.set((x.cumsum() + x.sum()).kth_largest(k))
    })?;
    assert_eq!(device.read(&found)?, [16, 14, 20, 17]);
    Ok(())
}

on_every_device!(
    each_architecture:
    ranks_count_from_the_top_where_nan_is,
    a_median_makes_no_nan_of_an_infinity,
    a_nucleus_holds_its_share,
);

mod edges {
    use super::*;

    on_every_device!(
        a_quantile_lies_between_its_neighbours,
        a_nucleus_is_the_same_at_any_scale,
        an_empty_ragged_row_has_each_selection,
        columns_share_keys_that_come_from_a_sum_and_a_scan,
        equal_sorted_reversed_and_nan_keys,
    );
}

mod large {
    use super::*;

    on_every_device!(ignore = "needs --release": hard_keys_in_long_rows);
}
