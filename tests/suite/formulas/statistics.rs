//! The rules of reductions inside formulas, each with its stated value, in rows of every size.

use tilex::{AnyLayout, Complex, Device, Result, Value, View, f16};

use super::kind::power_of_two;
use crate::harness::random::Random;

const INFINITY: f32 = f32::INFINITY;

/// Rows that a GPU gives to part of a warp, to a block, and to many blocks.
const LENGTHS: [usize; 3] = [12, 3000, 120_000];

type Formula = fn(Value<f32>) -> Value<f32>;

fn reduce<D: Device>(device: &D, values: &[f32], formula: Formula) -> Result<f32> {
    device.map_reduce(&device.tensor(values, (values.len(),))?, formula)
}

fn map_row<D: Device>(device: &D, values: &[f32], formula: Formula) -> Result<Vec<f32>> {
    let x = device.tensor(values, (values.len(),))?;
    let mut y = device.tensor(&vec![-77.0_f32; values.len()], (values.len(),))?;
    device.map_axes((&x, &mut y), [0], |(x, y)| y.set(formula(x)))?;
    device.read(&y)
}

#[track_caller]
fn assert_close(found: f32, expected: f64, error: f64) {
    assert!((f64::from(found) / expected - 1.0).abs() <= error, "{found:e} is not {expected:e}");
}

fn variance_does_not_cancel<D: Device>(device: &D) -> Result<()> {
    let stated = [30_000.0, 30_001.0, 30_002.0, 30_005.0];
    assert_eq!(reduce(device, &stated, |x| x.variance(0))?, 3.5);
    assert_close(reduce(device, &stated, |x| x.variance(1))?, 14.0 / 3.0, 1e-6);
    assert!(reduce(device, &[7.0], |x| x.variance(1))?.is_nan());
    assert_eq!(reduce(device, &[7.0], |x| x.variance(0))?, 0.0);

    let random = &mut Random(1);
    for len in LENGTHS {
        for equal in [0.1, -30_000.7, 3e38, 1e-40] {
            assert_eq!(
                reduce(device, &vec![equal; len], |x| x.variance(0))?,
                0.0,
                "{len} of {equal}"
            );
        }
        // Each has its mean 990 deviations from 0. An outlier comes first, since the first value is a tempting pivot.
        let noise: Vec<f64> = (0..len).map(|_| random.fraction()).collect();
        let ramp = (0..len).map(|k| k as f64).collect();
        let outlier = [&[300.0][..], &noise[1..]].concat();
        for spread in [noise, ramp, outlier] {
            let (mean, variance) = moments(spread.iter().copied());
            let values: Vec<_> =
                spread.iter().map(|x| (x - mean + 990.0 * variance.sqrt()) as f32).collect();
            let (_, expected) = moments(values.iter().map(|&x| f64::from(x)));
            assert_close(reduce(device, &values, |x| x.variance(0))?, expected, 1e-5);

            let buffer =
                device.upload(&values.iter().flat_map(|&x| [x, -x]).collect::<Vec<_>>())?;
            let columns = View::new(&buffer, AnyLayout::new(&[len, 2], &[2, 1], 0)?)?;
            let mut variances = device.zero_tensor::<f32, _>((2,))?;
            device.map_axes((columns, &mut variances), [0], |(x, y)| y.set(x.variance(0)))?;
            device
                .read(&variances)?
                .into_iter()
                .for_each(|found| assert_close(found, expected, 1e-5));
        }
    }
    Ok(())
}

fn moments(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (mean, values.map(|x| (x - mean) * (x - mean)).sum::<f64>() / count)
}

fn norm_neither_overflows_nor_vanishes<D: Device>(device: &D) -> Result<()> {
    for exponent in [70, 125, 0, -70, -140] {
        let unit = power_of_two(exponent) as f32;
        assert_eq!(reduce(device, &[3.0 * unit, 4.0 * unit], |x| x.norm())?, 5.0 * unit);
    }
    for exponent in [600, 1021, -600, -1022] {
        let x = device.tensor(&[3.0, -4.0].map(|x| x * power_of_two(exponent)), (2,))?;
        assert_eq!(device.map_reduce(&x, |x| x.norm())?, 5.0 * power_of_two(exponent));
    }
    for len in LENGTHS {
        let mut values = vec![1e-30; len];
        assert_close(reduce(device, &values, |x| x.norm())?, 1e-30 * (len as f64).sqrt(), 1e-6);
        values[len / 2] = -1e30;
        assert_close(reduce(device, &values, |x| x.norm())?, 1e30, 1e-6);
        assert_eq!(reduce(device, &vec![0.0; len], |x| x.norm())?, 0.0);
    }
    Ok(())
}

fn softmax_ignores_magnitude_and_where_masked_values_stand<D: Device>(device: &D) -> Result<()> {
    assert_eq!(map_row(device, &[0.0, 0.0, -INFINITY], |x| x.softmax())?, [0.5, 0.5, 0.0]);
    for len in LENGTHS {
        let places = [[0, 1], [len - 2, len - 1], [0, len - 1], [len / 3, len / 2]];
        for (visible, level) in places.into_iter().zip([0.0, -3e38, 1e30, -200.0]) {
            let row = |shown: f32, masked: f32| {
                let mut row = vec![masked; len];
                visible.iter().for_each(|&at| row[at] = shown);
                row
            };
            let values = row(level, -INFINITY);
            assert!(
                map_row(device, &values, |x| x.softmax())? == row(0.5, 0.0),
                "{visible:?} of {len}"
            );
            let logs = map_row(device, &values, |x| x.log_softmax())?;
            assert_close(logs[visible[0]], -2_f64.ln(), 4e-7);
            assert!(logs == row(logs[visible[0]], -INFINITY), "{visible:?} of {len}");
            assert_close(
                reduce(device, &values, |x| x.log_sum_exp())?,
                f64::from(level) + 2_f64.ln(),
                4e-7,
            );
        }
    }
    Ok(())
}

fn softmax_of_no_finite_maximum_is_nan<D: Device>(device: &D) -> Result<()> {
    for len in LENGTHS {
        let with = |at: usize, value: f32| {
            let mut row = vec![1.0; len];
            row[at] = value;
            (row, value)
        };
        let all = |value: f32| (vec![value; len], value);
        for (values, total) in [
            all(-INFINITY),
            all(INFINITY),
            with(0, INFINITY),
            with(len - 1, INFINITY),
            with(5, f32::NAN),
        ] {
            assert!(
                map_row(device, &values, |x| x.softmax())?.iter().all(|x| x.is_nan()),
                "{len}, {total}"
            );
            assert!(
                map_row(device, &values, |x| x.log_softmax())?.iter().all(|x| x.is_nan()),
                "{len}, {total}"
            );
            assert_eq!(
                reduce(device, &values, |x| x.log_sum_exp())?.to_string(),
                total.to_string()
            );
        }
    }
    Ok(())
}

fn the_accumulator_is_the_values_type<D: Device>(device: &D) -> Result<()> {
    let x = device.tensor(&[power_of_two(126) as f32; 4], (4,))?;
    let (wide, narrow) = device.map_reduce(&x, |x| (x.to::<f64>().mean(), x.sum()))?;
    assert_eq!((wide, narrow), (power_of_two(126), INFINITY));

    assert_eq!(
        device.map_reduce(&device.tensor(&[f16::ONE; 3001], (3001,))?, |x| x.sum())?,
        3001_f32
    );
    let bytes = device.tensor(&[255_u8; 1000], (1000,))?;
    assert_eq!(
        device.map_reduce(&bytes, |x| (x.sum(), x.max(), x.mean()))?,
        (255_000_u64, 255_u8, 255_f64)
    );
    assert_eq!(
        device.map_reduce(&device.tensor(&[i64::MAX; 2], (2,))?, |x| x.mean())?,
        power_of_two(63)
    );
    let turns = device.tensor(&[Complex::new(1.0_f32, 1.0); 4], (4,))?;
    let (sum, product) = device.map_reduce(&turns, |x| (x.sum(), x.product()))?;
    assert_eq!((sum, product), (Complex::new(4.0, 4.0), Complex::new(-4.0, 0.0)));
    Ok(())
}

fn positions_are_logical_and_the_first_of_equals<D: Device>(device: &D) -> Result<()> {
    let buffer = device.upload(&[1.0_f32, 3.0, 9.0, 9.0, 1.0, 5.0])?;
    let column_major = View::new(&buffer, AnyLayout::new(&[2, 3], &[1, 2], 0)?)?;
    let found =
        device.map_reduce(column_major, |x| (x.argmax(), x.argmin(), (x - 2.0).sqrt().argmax()))?;
    assert_eq!(found, (1, 0, 0));
    let last =
        device.map_reduce(column_major, |x| x.eq(x.max()).select(Value::position(0), 0).max())?;
    assert_eq!(last, 1);
    Ok(())
}

fn reductions_of_nothing<D: Device>(device: &D) -> Result<()> {
    let nothing = device.zero_tensor::<f32, _>((3, 0))?;
    let numbers =
        device.map_reduce(&nothing, |x| (x.sum(), x.product(), x.norm(), x.log_sum_exp()))?;
    assert_eq!(numbers, (0.0, 1.0, 0.0, -INFINITY));
    let truths =
        device.map_reduce(&nothing, |x| (x.gt(0.0).count(), x.gt(0.0).any(), x.gt(0.0).all()))?;
    assert_eq!(truths, (0, false, true));
    let (mean, variance) = device.map_reduce(&nothing, |x| (x.mean(), x.variance(0)))?;
    assert!(mean.is_nan() && variance.is_nan());
    Ok(())
}

fn results_repeat<D: Device>(device: &D) -> Result<()> {
    let runs = if cfg!(debug_assertions) { 3 } else { 30 };
    let random = &mut Random(9);
    let values: Vec<_> = (0..1 << 17)
        .map(|_| ((random.fraction() - 0.5) * power_of_two(random.below(12) as i32 - 8)) as f32)
        .collect();
    for (shape, axis) in [((1, 1 << 17), 1), ((64, 2048), 1), ((1 << 15, 4), 0)] {
        let x = device.tensor(&values, shape)?;
        let run = || -> Result<Vec<u32>> {
            let mut y = device.zero_tensor::<u32, _>(shape)?;
            device.map_axes((&x, &mut y), [axis], |(x, y)| {
                y.set(
                    x.softmax().to_bits()
                        ^ (x - x.mean()).norm().to_bits()
                        ^ x.variance(1).to_bits(),
                );
            })?;
            device.read(&y)
        };
        let first = run()?;
        for _ in 1..runs {
            assert!(run()? == first, "{shape:?} along {axis}");
        }
    }
    Ok(())
}

on_every_device!(
    each_architecture:
    variance_does_not_cancel,
    norm_neither_overflows_nor_vanishes,
    softmax_ignores_magnitude_and_where_masked_values_stand,
    softmax_of_no_finite_maximum_is_nan,
    the_accumulator_is_the_values_type,
    positions_are_logical_and_the_first_of_equals,
    reductions_of_nothing,
    results_repeat,
);
