//! Floats of 16 bits and complex numbers in ragged rows, and gathers of narrow rows inside reductions.

use tilex::{AnyLayout, Complex, Device, Result, Value, bf16, f16};

use super::bad_data;

/// It starts at an odd place, and has empty rows and one that several warps share.
const ENDS: [u32; 7] = [3, 3, 8, 9, 9, 1500, 1533];
const LEN: usize = 1540;

fn rows() -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
    ENDS.windows(2).map(|ends| ends[0] as usize..ends[1] as usize).enumerate()
}

fn halves_are_changed_in_place<D: Device>(device: &D) -> Result<()> {
    let number = |k: usize| (k * 7 % 61) as f32;
    let halves = |numbers: &[f32]| Vec::from_iter(numbers.iter().copied().map(f16::from_f32));
    let (mut expected, bias) =
        (Vec::from_iter((0..LEN).map(number)), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    let mut x = device.tensor(&halves(&expected), (LEN,))?;
    let (offsets, biases) = (device.tensor(&ENDS, (7,))?, device.tensor(&halves(&bias), (6, 1))?);
    device.map_axes((x.view_mut().ragged(&offsets)?, &biases), [1], |(x, bias)| {
        x.set(x.get() - x.get().max() + bias)
    })?;
    for (row, places) in rows() {
        let max = places.clone().map(number).fold(0.0, f32::max);
        expected[places].iter_mut().for_each(|x| *x += bias[row] - max);
    }
    assert_eq!(device.read(&x)?, halves(&expected));
    Ok(())
}

fn complex_rows_have_complex_weights<D: Device>(device: &D) -> Result<()> {
    let number = |k: usize| Complex::new((k % 5) as f64, (k % 3) as f64 - 1.0);
    let x = device.tensor(&Vec::from_iter((0..LEN).map(number)), (LEN,))?;
    let weights = device.tensor(&Vec::from_iter((0..6).map(number)), (6, 1))?;
    let (offsets, mut y) =
        (device.tensor(&ENDS, (7,))?, device.zero_tensor::<Complex<f64>, _>((6,))?);
    device.map_axes((x.view().ragged(&offsets)?, &weights, &mut y), [1], |(x, weight, y)| {
        y.set((x * weight).sum())
    })?;
    let sums = rows().map(|(row, places)| places.map(|k| number(k) * number(row)).sum());
    assert_eq!(device.read(&y)?, sums.collect::<Vec<Complex<f64>>>());
    Ok(())
}

fn a_row_that_is_not_finite_leaves_its_neighbours_alone<D: Device>(device: &D) -> Result<()> {
    let mut numbers = vec![f32::NAN; LEN];
    numbers[3..8].fill(f32::NEG_INFINITY);
    numbers[8] = 2.0;
    numbers[9..1500].fill(f32::NEG_INFINITY);
    numbers[1400] = 5.0;
    let (x, offsets) = (device.tensor(&numbers, (LEN,))?, device.tensor(&ENDS, (7,))?);
    let mut y = device.zero_tensor::<f32, _>((6,))?;
    device.map_axes((x.view().ragged(&offsets)?, &mut y), [1], |(x, y)| y.set(x.log_sum_exp()))?;
    let (y, none) = (device.read(&y)?, f32::NEG_INFINITY);
    assert_eq!(y[..5], [none, none, 2.0, none, 5.0]);
    assert!(y[5].is_nan());
    Ok(())
}

fn misaligned_narrow_rows_are_gathered_in_two_passes<D: Device>(device: &D) -> Result<()> {
    let word = |row: usize, column: usize| ((row * 33 + column.min(32)) * 5 % 41) as f32;
    let values = Vec::from_iter((0..5 * 33).map(|k| bf16::from_f32(word(k / 33, k % 33))));
    let words = device.tensor(&values, AnyLayout::new(&[5, 33], &[33, 1], 0)?.specialized())?;
    let ids = [4, 1, 0, 3, 3, 2];
    let places = device.tensor(&ids.map(|id| id as u8), (6, 1))?;
    let mut y =
        device.zero_tensor::<f32, _>(AnyLayout::new(&[6, 40], &[40, 1], 0)?.specialized())?;
    device.map_axes((words.table(), &places, &mut y), [1], |(words, id, y)| {
        let x = words.clamped().at((id, Value::position(1) + 1));
        y.set(x - x.max());
    })?;
    let expected = ids.into_iter().flat_map(|id| {
        let max = (1..=40).map(|column| word(id, column)).fold(0.0, f32::max);
        (1..=40).map(move |column| word(id, column) - max)
    });
    assert_eq!(device.read(&y)?, Vec::from_iter(expected));
    Ok(())
}

fn an_empty_table_has_no_place<D: Device>(device: &D) -> Result<()> {
    let (mut table, places) = (device.zero_tensor::<f32, _>((0,))?, device.tensor(&[0, 1], (2,))?);
    let mut y = device.tensor(&[5.0_f32; 2], (2,))?;
    let call = device.map((table.table(), &places, &mut y), |(table, at, y)| y.set(table.at(at)));
    assert!(bad_data(device, call)?.is_some());
    assert_eq!(device.read(&y)?, [0.0; 2]);
    for writes in [true, false] {
        let call = device.map((table.table_mut(), &places), |(table, at)| {
            table.when(writes).add_unordered(at, 1.0_f32)
        });
        assert_eq!(bad_data(device, call)?.is_some(), writes);
    }
    Ok(())
}

on_every_device!(
    halves_are_changed_in_place,
    complex_rows_have_complex_weights,
    a_row_that_is_not_finite_leaves_its_neighbours_alone,
    misaligned_narrow_rows_are_gathered_in_two_passes,
    an_empty_table_has_no_place,
);
