//! Arithmetic that a GPU does in fewer instructions than it is written in, at the values where that could show.

use tilex::{AnyLayout, Device, Result, Value, View, explain, u4};

use crate::reuse::rows;

pub fn baked<const RANK: usize>(shape: [usize; RANK]) -> Result<AnyLayout> {
    Ok(AnyLayout::of(&shape[..])?.specialized())
}

fn codes_less_a_zero_point<D: Device>(device: &D) -> Result<()> {
    let bytes = Vec::from_iter(0..=u8::MAX);
    let (unsigned, mut sums) =
        (device.tensor(&bytes, baked([16, 16])?)?, device.zero_tensor((16,))?);
    let signed = device.tensor(&Vec::from_iter(i8::MIN..=i8::MAX), baked([16, 16])?)?;
    for zero in [8.0, -0.0, -3.0, 7.5, 0.1, 65_536.0, 65_537.5, 8_388_609.0, -1e9, f32::INFINITY] {
        // The greatest and the least of each row are picked, so that they have no error of their own.
        let ends = |x: Value<f32>| (x - zero).max() + (x - zero).min() * 0.5;
        let expected = |first: i32| {
            let row = |row| [15, 0].map(|at| (first + 16 * row + at) as f32 - zero);
            Vec::from_iter((0..16).map(row).map(|[greatest, least]| greatest + least * 0.5))
        };
        device.map_axes((&unsigned, &mut sums), [1], |(x, y)| y.set(ends(x.to::<f32>())))?;
        assert_eq!(device.read::<f32, _>(&sums)?, expected(0), "{zero}");
        device.map_axes((&signed, &mut sums), [1], |(x, y)| y.set(ends(x.to::<f32>())))?;
        assert_eq!(device.read(&sums)?, expected(-128), "{zero}");
    }
    Ok(())
}

const GROUP: usize = 32;
const GROUPS: usize = 32;

fn code(at: usize) -> u8 {
    (at.wrapping_mul(2_654_435_761) >> 13 & 15) as u8
}

/// A matrix of 4-bit codes, with a zero point for each group, times a vector of -1, 0 and 1.
fn quantised_product<D: Device>(device: &D, rows: usize) -> Result<Vec<f32>> {
    let pairs = (0..rows * GROUPS * GROUP).step_by(2).map(|at| code(at) | code(at + 1) << 4);
    let bytes = device.upload(&Vec::from_iter(pairs))?;
    let codes = View::from_bytes::<u4>(&bytes, 0, baked([rows, GROUPS, GROUP])?)?;
    let zeros =
        device.tensor(&Vec::from_iter((0..rows * GROUPS).map(code)), baked([rows, GROUPS, 1])?)?;
    let x = Vec::from_iter((0..GROUPS * GROUP).map(|at| (at % 3) as f32 - 1.0));
    let (x, mut y) =
        (device.tensor(&x, baked([GROUPS, GROUP])?)?, device.zero_tensor(baked([rows])?)?);
    device.map_axes((codes, &zeros, &x, &mut y), [1, 2], |(code, zero, x, y)| {
        y.set(((code.to::<f32>() - zero.to::<f32>()) * x).sum())
    })?;
    device.read(&y)
}

/// Enough rows for bundles, which cannot all have as many.
const ROWS: usize = 4301;

fn misaligned_rows_times_a_wider_vector<D: Device>(device: &D) -> Result<()> {
    let (rows, columns) = (rows(), 2051);
    let (codes, x) = (Vec::from_iter((0..rows * columns).map(code)), vec![2.0_f32; columns]);
    let (matrix, x) = (device.tensor(&codes, (rows, columns))?, device.tensor(&x, (columns,))?);
    let mut y = device.zero_tensor::<f32, _>((rows,))?;
    device
        .map_axes((&matrix, &x, &mut y), [1], |(code, x, y)| y.set((code.to::<f32>() * x).sum()))?;
    let twice = |row: &[u8]| row.iter().map(|&code| 2.0 * f32::from(code)).sum::<f32>();
    assert_eq!(device.read(&y)?, Vec::from_iter(codes.chunks(columns).map(twice)));
    Ok(())
}

fn rows_that_share_a_wider_vector<D: Device>(device: &D) -> Result<()> {
    let (rows, columns) = (rows(), GROUPS * GROUP);
    let term = |at: usize| {
        (f32::from(code(at)) - f32::from(code(at / GROUP))) * ((at % columns % 3) as f32 - 1.0)
    };
    let expected = (0..rows).map(|row| (row * columns..(row + 1) * columns).map(term).sum::<f32>());
    assert_eq!(quantised_product(device, rows)?, Vec::from_iter(expected));
    Ok(())
}

#[test]
fn a_wider_vector_is_loaded_once_for_several_rows() -> Result<()> {
    let plan = explain(|device| quantised_product(device, ROWS))?.remove(0).to_string();
    assert!(plan.contains("4 results share each load of operand2"), "{plan}");
    Ok(())
}

fn sums_of_exponentials_in_f64<D: Device>(device: &D) -> Result<()> {
    let below = (0..2000).map(|step| -f64::from(step).powi(2) / 5000.0);
    let below = Vec::from_iter(below.chain([-1e10, -1e300, f64::NEG_INFINITY]));
    let pairs = Vec::from_iter(below.iter().flat_map(|&x| [x, 0.0]));
    let (x, mut y) =
        (device.tensor(&pairs, baked([below.len(), 2])?)?, device.zero_tensor((below.len(),))?);
    device.map_axes((&x, &mut y), [1], |(x, y)| y.set((x - x.max()).exp().sum()))?;
    for (found, x) in device.read::<f64, _>(&y)?.into_iter().zip(below) {
        assert!((found - (1.0 + x.exp())).abs() <= 2.0 * f64::EPSILON, "{found} at {x}");
    }
    Ok(())
}

fn the_first_nan_or_tie_of_a_column<D: Device>(device: &D) -> Result<()> {
    let (rows, nan, least) = (300, f32::NAN, f32::NEG_INFINITY);
    // What each column has at rows 7, 8, 200 and 299, among infinitely small numbers.
    let marks = [[1.0, 1.0, 1.0, 1.0], [-0.0, 0.0, nan, nan], [least, nan, 2.0, nan], [least; 4]];
    let mut values = vec![least; rows * 64];
    for (column, at) in (0..64).flat_map(|column| (0..4).map(move |at| (column, at))) {
        values[[7, 8, 200, 299][at] * 64 + column] = marks[column % 4][at];
    }
    for layout in [baked([rows, 64])?, AnyLayout::of((rows, 64))?] {
        let (x, mut y) = (device.tensor(&values, layout)?, device.zero_tensor((64,))?);
        device.map_axes((&x, &mut y), [0], |(x, y)| y.set(x.argmax()))?;
        assert_eq!(device.read::<u64, _>(&y)?, [7, 200, 8, 0].repeat(16));
    }
    Ok(())
}

/// Threads pool their moments by sums while those are small, and otherwise merge them by the definition.
fn variances_about_any_level<D: Device>(device: &D) -> Result<()> {
    let cases: [(f32, f32); 6] =
        [(0.0, 1.0), (1e6, 1.0), (5e10, 4096.0), (7e10, 8192.0), (0.0, 1e17), (3e38, 0.0)];
    for columns in [37, 768, 5000] {
        let steps = |column: usize| if column == 0 { 90.0 } else { (column * 7 % 23) as f32 };
        let row = |(level, step): (f32, f32)| (0..columns).map(move |at| level + step * steps(at));
        let values = Vec::from_iter(cases.into_iter().flat_map(row));
        for layout in [baked([cases.len(), columns])?, AnyLayout::of((cases.len(), columns))?] {
            let (x, mut y) = (device.tensor(&values, layout)?, device.zero_tensor((cases.len(),))?);
            device.map_axes((&x, &mut y), [1], |(x, y)| y.set(x.variance(0)))?;
            for (found, row) in device.read::<f32, _>(&y)?.into_iter().zip(values.chunks(columns)) {
                let distances = row.iter().map(|&x| f64::from(x) - f64::from(row[0]));
                let mean = distances.clone().sum::<f64>() / columns as f64;
                let exact = distances.map(|x| (x - mean).powi(2)).sum::<f64>() / columns as f64;
                assert!(
                    (f64::from(found) - exact).abs() <= 2e-6 * exact,
                    "{found} for {exact}, of {columns}"
                );
            }
        }
    }
    Ok(())
}

on_every_device!(
    variances_about_any_level,
    codes_less_a_zero_point,
    misaligned_rows_times_a_wider_vector,
    rows_that_share_a_wider_vector,
    sums_of_exponentials_in_f64,
    the_first_nan_or_tie_of_a_column,
);
