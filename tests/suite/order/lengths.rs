//! Rows of every length around a power of two, where tiles, blocks and segments end.

use tilex::{Device, Result};

use super::plain::{self, Matrix, assert_same, running};
use crate::harness::random::Random;

/// One row, a few and many, along each axis. None has many more than `2^bits` elements.
fn matrices(bits: u32) -> Vec<Matrix> {
    let mut matrices = Vec::new();
    for (rows, axis, bits) in
        [(1, 1, bits), (3, 1, bits - 2), (3, 0, bits - 2), (70, 1, bits - 7), (70, 0, bits - 7)]
    {
        let around = (2..=bits).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1]);
        matrices.extend([0, 1, 2].into_iter().chain(around).map(|len| Matrix { rows, len, axis }));
    }
    matrices
}

/// The terms are small, so the sums are exact.
fn scans_up_to<D: Device>(device: &D, bits: u32) -> Result<()> {
    let mut random = Random(1);
    for matrix in matrices(bits) {
        let values = matrix.fill(|_, _| random.below(8) as f32 - 3.0);
        let (mut x, mut totals) = (
            device.tensor(&values, matrix.shape())?,
            device.tensor(&vec![f32::NAN; matrix.rows], matrix.results())?,
        );
        device.map_axes((&mut x, &mut totals), [matrix.axis], |(x, total)| {
            total.set(x.get().sum());
            x.set(x.get().cumsum());
        })?;
        let (sums, totals) = (device.read(&x)?, device.read(&totals)?);
        for (row, &total) in totals.iter().enumerate() {
            let expected = running(&matrix.row(&values, row), 0.0, |sum, x| sum + x);
            assert_same(&matrix.row(&sums, row), &expected, (matrix, row));
            assert_eq!(total, expected.last().copied().unwrap_or(0.0), "{matrix:?}");
        }
    }
    Ok(())
}

fn selections_up_to<D: Device>(device: &D, bits: u32) -> Result<()> {
    let mut random = Random(2);
    for matrix in matrices(bits).into_iter().filter(|matrix| matrix.len > 0) {
        let values = matrix.fill(|_, _| random.fraction() as f32 - 0.25);
        let ranks =
            Vec::from_iter((0..matrix.rows).map(|_| random.within(1..=matrix.len + 1) as u32));
        let (x, k) =
            (device.tensor(&values, matrix.shape())?, device.tensor(&ranks, matrix.results())?);
        let mut y = device.zero_tensor::<f32, _>(matrix.results())?;
        device.map_axes((&x, &k, &mut y), [matrix.axis], |(x, k, y)| y.set(x.kth_largest(k)))?;
        let expected = (0..matrix.rows).filter_map(|row| {
            let mut sorted = matrix.row(&values, row);
            sorted.sort_unstable_by(f32::total_cmp);
            plain::kth_largest(&sorted, ranks[row] as usize)
        });
        assert_same(&device.read(&y)?, &Vec::from_iter(expected), matrix);
    }
    Ok(())
}

fn scans_of_every_length<D: Device>(device: &D) -> Result<()> {
    scans_up_to(device, 16)
}

fn selections_of_every_length<D: Device>(device: &D) -> Result<()> {
    selections_up_to(device, 16)
}

fn scans_of_great_lengths<D: Device>(device: &D) -> Result<()> {
    scans_up_to(device, 24)
}

fn selections_of_great_lengths<D: Device>(device: &D) -> Result<()> {
    selections_up_to(device, 23)
}

on_every_device!(scans_of_every_length, selections_of_every_length);

mod large {
    use super::*;

    on_every_device!(ignore = "needs --release": scans_of_great_lengths, selections_of_great_lengths);
}
