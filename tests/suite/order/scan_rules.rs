//! The rules of scans, each on a small case.

use tilex::{ColMajor, Complex, Device, Result, RowMajor, Value, View};

use super::plain::{Matrix, assert_same};

const INFINITY: f32 = f32::INFINITY;
const NAN: f32 = f32::NAN;

type Scan = fn(Value<f32>) -> Value<f32>;

fn scanned<D: Device>(device: &D, values: &[f32], scan: Scan) -> Result<Vec<f32>> {
    let mut x = device.tensor(values, (values.len(),))?;
    device.map_axes(&mut x, [0], |x| x.set(scan(x.get())))?;
    device.read(&x)
}

fn each_scan_works_in_place<D: Device>(device: &D) -> Result<()> {
    let cases: [(Scan, [f32; 5]); 7] = [
        (Value::cumsum, [3.0, 2.0, 6.0, 4.0, 9.0]),
        (Value::exclusive_cumsum, [0.0, 3.0, 2.0, 6.0, 4.0]),
        (Value::cumprod, [3.0, -3.0, -12.0, 24.0, 120.0]),
        (Value::cummax, [3.0, 3.0, 4.0, 4.0, 5.0]),
        (Value::cummin, [3.0, -1.0, -1.0, -2.0, -2.0]),
        (|x| x.gt(0.0).count_before().to::<f32>(), [0.0, 1.0, 1.0, 2.0, 2.0]),
        (|x| Value::recurrence(0.5, x), [3.0, 0.5, 4.25, 0.125, 5.0625]),
    ];
    for (scan, expected) in cases {
        let x = [3.0, -1.0, 4.0, -2.0, 5.0];
        assert_eq!(scanned(device, &x, scan)?, expected);
        assert_eq!(scanned(device, &x[..1], scan)?, expected[..1]);
        assert_eq!(scanned(device, &[], scan)?, [0_f32; 0]);
    }
    Ok(())
}

fn a_sum_does_not_move_at_a_zero<D: Device>(device: &D) -> Result<()> {
    let sums = scanned(device, &[16_777_216.0, 1.0, 1.0, 0.0], Value::cumsum)?;
    assert!(sums[0] == 16_777_216.0 && sums.is_sorted() && sums[2] == sums[3], "{sums:?}");
    Ok(())
}

fn infinities_and_nans_reach_later_elements_only<D: Device>(device: &D) -> Result<()> {
    let x = [1.0, INFINITY, 2.0, -INFINITY, NAN, 3.0];
    let cases: [(Scan, [f32; 6]); 6] = [
        (Value::cumsum, [1.0, INFINITY, INFINITY, NAN, NAN, NAN]),
        (|x| x.to::<f64>().cumsum().to::<f32>(), [1.0, INFINITY, INFINITY, NAN, NAN, NAN]),
        (Value::exclusive_cumsum, [0.0, 1.0, INFINITY, INFINITY, NAN, NAN]),
        (Value::cumprod, [1.0, INFINITY, INFINITY, -INFINITY, NAN, NAN]),
        (Value::cummax, [1.0, INFINITY, INFINITY, INFINITY, NAN, NAN]),
        (Value::cummin, [1.0, 1.0, 1.0, -INFINITY, NAN, NAN]),
    ];
    for (number, (scan, expected)) in cases.into_iter().enumerate() {
        assert_same(&scanned(device, &x, scan)?, &expected, number);
    }
    // What makes up for a long sum's roundings must not turn an infinity into a NaN.
    let mut long = vec![1.0; 40_000];
    long[5] = INFINITY;
    for scan in [cases[0].0, cases[1].0] {
        assert_same(&scanned(device, &long, scan)?[5..], &[INFINITY; 39_995], "long");
    }
    Ok(())
}

fn extremes_tell_the_zeros_apart<D: Device>(device: &D) -> Result<()> {
    let signs = |x: Vec<f32>| Vec::from_iter(x.into_iter().map(f32::is_sign_negative));
    assert_eq!(signs(scanned(device, &[-0.0, 0.0, -0.0], Value::cummax)?), [true, false, false]);
    assert_eq!(signs(scanned(device, &[0.0, -0.0, 0.0], Value::cummin)?), [false, true, true]);
    Ok(())
}

/// The scan of one line in each of the ways that a device has: alone, among many rows or columns, and as a ragged row.
fn scanned_every_way<D: Device>(device: &D, line: &[f32], scan: Scan) -> Result<Vec<Vec<f32>>> {
    let (len, mut found) = (line.len(), vec![scanned(device, line, scan)?]);
    for axis in [0, 1] {
        let matrix = Matrix { rows: (20_000 / len).max(3), len, axis };
        let mut x = device.tensor(&matrix.fill(|_, place| line[place]), matrix.shape())?;
        device.map_axes(&mut x, [axis], |x| x.set(scan(x.get())))?;
        found.push(matrix.row(&device.read(&x)?, matrix.rows - 1));
    }
    let rows = (300 / len).max(2);
    let ends = Vec::from_iter((0..=rows).map(|row| (row * len) as u32));
    let offsets = device.tensor(&ends, (rows + 1,))?;
    let mut x = device.tensor(&line.repeat(rows), (rows * len,))?;
    device.map_axes(x.view_mut().ragged(&offsets)?, [1], |x| x.set(scan(x.get())))?;
    found.push(device.read(&x)?.split_off((rows - 1) * len));
    Ok(found)
}

/// A sum starts from +0. The other scans keep the sign.
fn negative_zeros_are_scanned_as_in_a_plain_loop<D: Device>(device: &D) -> Result<()> {
    let cases: [(Scan, [f32; 2]); 6] = [
        (Value::cumsum, [0.0, 0.0]),
        (Value::exclusive_cumsum, [0.0, 0.0]),
        (|x| x.to::<Complex<f64>>().cumsum().re().to::<f32>(), [0.0, 0.0]),
        (Value::cumprod, [-0.0, 0.0]),
        (Value::cummax, [-0.0, -0.0]),
        (Value::cummin, [-0.0, -0.0]),
    ];
    for (number, (scan, pair)) in cases.into_iter().enumerate() {
        for len in [1, 2, 4, 7, 9000] {
            for (way, found) in
                scanned_every_way(device, &vec![-0.0; len], scan)?.iter().enumerate()
            {
                let is_right = |(place, x): (usize, &f32)| x.to_bits() == pair[place % 2].to_bits();
                assert!(
                    found.iter().enumerate().all(is_right),
                    "scan {number} of {len}, way {way}"
                );
            }
        }
    }
    Ok(())
}

/// Products of neighbours, and the running values themselves, leave the range of f32 and come back.
fn products_and_recurrences_outlast_an_overflow<D: Device>(device: &D) -> Result<()> {
    let [large, small] = [100, -100].map(|exponent| 2_f32.powi(exponent));
    let states: Scan = |a| Value::recurrence(a, 1.0);
    let first: Scan = |a| Value::recurrence(a, a.eq(3.0).select(2_f32.powi(-100), 0.0));
    let cases: [(Scan, [f32; 5], [f32; 5]); 5] = [
        (states, [0.0, large, large, 0.0, 1.0], [1.0, large, INFINITY, 1.0, 2.0]),
        (states, [0.0, large, -large, small, 0.0], [1.0, large, -INFINITY, -large, 1.0]),
        (first, [3.0, large, large, small, 0.0], [small, 1.0, large, 1.0, 0.0]),
        (Value::cumprod, [large, large, small, small, 1.0], [large, INFINITY, large, 1.0, 1.0]),
        (Value::cumprod, [small, small, large, large, 1.0], [small, 0.0, small, 1.0, 1.0]),
    ];
    for (number, (scan, factors, expected)) in cases.into_iter().enumerate() {
        // A period of 5 puts each factor at each place in a packet.
        for times in [1, 12, 2000] {
            for (way, found) in
                scanned_every_way(device, &factors.repeat(times), scan)?.iter().enumerate()
            {
                assert_same(found, &expected.repeat(times), (number, times, way));
            }
        }
    }
    Ok(())
}

fn several_axes_are_taken_in_row_major_order<D: Device>(device: &D) -> Result<()> {
    let (x, mut y) = (device.upload(&[1, 2, 3, 4, 5, 6])?, device.zero_tensor::<i64, _>((2, 3))?);
    let columns = View::new(&x, ColMajor::new((2, 3)))?;
    for axes in [[0, 1], [1, 0]] {
        device.map_axes((columns, &mut y), axes, |(x, y)| y.set(x.cumsum()))?;
        assert_eq!(device.read(&y)?, [1, 4, 9, 11, 15, 21]);
    }
    let flipped = View::new(&x, RowMajor::new((2, 3)))?.flip(1)?;
    device.map_axes((flipped, &mut y), [0, 1], |(x, y)| y.set(x.cumsum()))?;
    assert_eq!(device.read(&y)?, [3, 5, 6, 12, 17, 21]);
    Ok(())
}

fn a_scan_of_what_is_broadcast_runs_along_the_whole_shape<D: Device>(device: &D) -> Result<()> {
    let (x, mut y) = (device.tensor(&[1, 10], (2, 1))?, device.zero_tensor::<i64, _>((2, 3))?);
    device.map_axes((&x, &mut y), [1], |(x, y)| {
        y.set(x.cumsum() + Value::<i64>::from(100).cumsum())
    })?;
    assert_eq!(device.read(&y)?, [101, 202, 303, 110, 220, 330]);
    Ok(())
}

fn ragged_rows_start_again_unless_they_are_scanned_too<D: Device>(device: &D) -> Result<()> {
    let offsets = device.tensor(&[1_u8, 3, 3, 4], (4,))?;
    for (axes, expected) in [
        (&[1][..], [9, 9, 1, 2, 3, 4, 5, 6, 9, 9]),
        (&[1, 2], [9, 9, 1, 3, 5, 7, 5, 11, 9, 9]),
        (&[2], [9, 9, 1, 3, 2, 4, 5, 11, 9, 9]),
        (&[0, 1], [9, 9, 1, 2, 3, 4, 8, 10, 9, 9]),
        (&[0, 1, 2], [9, 9, 1, 3, 5, 7, 12, 18, 9, 9]),
    ] {
        let mut x = device.tensor(&[9_i64, 9, 1, 2, 2, 2, 5, 6, 9, 9], (5, 2))?;
        device.map_axes(x.view_mut().ragged(&offsets)?, axes, |x| x.set(x.get().cumsum()))?;
        assert_eq!(device.read(&x)?, expected, "{axes:?}");
    }
    Ok(())
}

fn complex_numbers_are_scanned<D: Device>(device: &D) -> Result<()> {
    let (len, i) = (5000, Complex::new(0.0_f32, 1.0));
    let x = device.tensor(&vec![i; len], (len,))?;
    let [mut sums, mut products, mut states] =
        [(); 3].map(|()| device.zero_tensor::<Complex<f32>, _>((len,)).expect("memory"));
    device.map_axes(
        (&x, &mut sums, &mut products, &mut states),
        [0],
        |(x, sums, products, states)| {
            sums.set(x.cumsum());
            products.set(x.cumprod());
            states.set(Value::recurrence(x, x));
        },
    )?;
    let (one, zero) = (Complex::new(1.0, 0.0), Complex::new(0.0, 0.0));
    assert!(device.read(&sums)?.into_iter().eq((1..=len).map(|count| i * count as f32)));
    assert!(device.read(&products)? == [i, -one, -i, one].repeat(len / 4));
    assert!(device.read(&states)? == [i, i - one, -one, zero].repeat(len / 4));
    Ok(())
}

/// The factors' product overflows many times over, while `h` is 0 or is made so.
fn a_recurrence_at_rest_stays_there<D: Device>(device: &D) -> Result<()> {
    let len = 300_000;
    let (mut a, mut b) = (vec![1e30_f32; len], vec![0.0_f32; len]);
    (b[len - 4], a[len - 3], b[len - 3], a[len - 2], a[len - 1]) = (7.0, 0.0, 2.0, 3.0, NAN);
    let (a, mut h) = (device.tensor(&a, (len,))?, device.tensor(&b, (len,))?);
    device.map_axes((&a, &mut h), [0], |(a, h)| h.set(Value::recurrence(a, h.get())))?;
    b[len - 2..].copy_from_slice(&[6.0, NAN]);
    assert_same(&device.read(&h)?, &b, "at rest");
    Ok(())
}

fn a_moving_average_is_accurate<D: Device>(device: &D) -> Result<()> {
    for matrix in
        [Matrix { rows: 1, len: 200_000, axis: 1 }, Matrix { rows: 5, len: 9000, axis: 0 }]
    {
        let values = matrix.fill(|row, place| ((row + place * place) % 1009) as f32);
        let mut x = device.tensor(&values, matrix.shape())?;
        device.map_axes(&mut x, [matrix.axis], |x| {
            x.set(Value::recurrence(0.875, x.get() * 0.125))
        })?;
        let found = device.read(&x)?;
        for row in 0..matrix.rows {
            let mut h = 0.0;
            for (x, found) in matrix.row(&values, row).into_iter().zip(matrix.row(&found, row)) {
                h = 0.875 * h + 0.125 * f64::from(x);
                assert!((f64::from(found) - h).abs() <= 2e-6 * h, "{matrix:?}: {found} for {h}");
            }
        }
    }
    Ok(())
}

on_every_device!(
    each_architecture:
    each_scan_works_in_place,
    a_sum_does_not_move_at_a_zero,
    several_axes_are_taken_in_row_major_order,
    ragged_rows_start_again_unless_they_are_scanned_too,
);

mod edges {
    use super::*;

    on_every_device!(
        infinities_and_nans_reach_later_elements_only,
        extremes_tell_the_zeros_apart,
        a_scan_of_what_is_broadcast_runs_along_the_whole_shape,
        complex_numbers_are_scanned,
        a_recurrence_at_rest_stays_there,
        negative_zeros_are_scanned_as_in_a_plain_loop,
        products_and_recurrences_outlast_an_overflow,
        a_moving_average_is_accurate,
    );
}
