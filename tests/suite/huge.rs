//! The rules that take gigabytes to test. Build these with `--release`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tilex::{AnyLayout, Device, Result, View, ViewMut, op};

use crate::calls::{dense, reduce_buffer};
use crate::reductions::sums_are_accurate_along;

/// Lets one test at a time hold its memory.
fn turn() -> MutexGuard<'static, ()> {
    static MEMORY: Mutex<()> = Mutex::new(());
    MEMORY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `k % 251` at each `k`: a prime period, so that an index that wraps at a power of two shows.
fn periodic<D: Device>(device: &D, len: usize) -> Result<D::Buffer<u8>> {
    let mut values = (0..251).collect::<Vec<u8>>().repeat(len.div_ceil(251));
    values.truncate(len);
    device.upload(&values)
}

fn periodic_sum(len: usize) -> u64 {
    (len / 251 * (0..251).sum::<usize>() + (0..len % 251).sum::<usize>()) as u64
}

fn positions_pass_31_and_32_bits<D: Device>(device: &D) -> Result<()> {
    let _turn = turn();
    for (len, expected) in [((1 << 31) + 8, 2_147_483_655), ((1 << 32) + 5, 4_294_967_300)] {
        let mut values = device.zeros::<u8>(len)?;
        let last = ViewMut::with_offset(&mut values, len - 1, dense(&[]))?;
        device.transform_in_place(op::Affine { scale: 1.0, shift: 1.0 }, last)?;
        assert_eq!(device.reduce(op::ArgMax, View::new(&values, dense(&[len]))?)?, expected);
    }
    Ok(())
}

fn cast_and_sum_pass_32_bits<D: Device>(device: &D) -> Result<()> {
    const LEN: usize = (1 << 32) + 5;
    let _turn = turn();
    let source = periodic(device, LEN)?;
    let view = View::new(&source, dense(&[LEN]))?;
    assert_eq!(device.reduce(op::Sum, view)?, periodic_sum(LEN));

    let mut cast = device.zeros::<i8>(LEN)?;
    device.transform(op::Identity, view, ViewMut::new(&mut cast, dense(&[LEN]))?)?;
    drop(source);
    let period: Vec<i8> = (0..251).map(|k| k as i8).collect();
    let wrong =
        device.download(&cast)?.chunks(251).position(|chunk| *chunk != period[..chunk.len()]);
    assert_eq!(wrong, None);
    Ok(())
}

fn matrices_pass_32_bits<D: Device>(device: &D) -> Result<()> {
    const ROWS: usize = 65_600;
    const COLUMNS: usize = 65_536;
    let _turn = turn();
    let (source, matrix) = (periodic(device, ROWS * COLUMNS)?, dense(&[ROWS, COLUMNS]));
    let at = |row: usize, column: usize| ((row * COLUMNS + column) % 251) as u64;

    let rows: Vec<u64> = reduce_buffer(device, op::Sum, &source, matrix, &[1])?;
    let row_sum = |row| periodic_sum((row + 1) * COLUMNS) - periodic_sum(row * COLUMNS);
    assert_eq!((0..ROWS).find(|&row| rows[row] != row_sum(row)), None);

    let columns: Vec<u64> = reduce_buffer(device, op::Sum, &source, matrix, &[0])?;
    let sums: Vec<u64> =
        (0..251).map(|column| (0..ROWS).map(|row| at(row, column)).sum()).collect();
    assert_eq!((0..COLUMNS).find(|&column| columns[column] != sums[column % 251]), None);

    let mut copy = device.zeros::<u8>(ROWS * COLUMNS)?;
    let transposed = AnyLayout::new(&[ROWS, COLUMNS], &[1, ROWS as isize], 0)?;
    device.transform(
        op::Identity,
        View::new(&source, matrix)?,
        ViewMut::new(&mut copy, transposed)?,
    )?;
    drop(source);
    let expected: Vec<Vec<u8>> =
        (0..251).map(|column| (0..ROWS).map(|row| at(row, column) as u8).collect()).collect();
    let copy = device.download(&copy)?;
    assert_eq!(copy.chunks(ROWS).zip(expected.iter().cycle()).position(|(a, b)| a != b), None);
    Ok(())
}

fn sums_of_2_to_the_28_terms_are_accurate<D: Device>(device: &D) -> Result<()> {
    let _turn = turn();
    sums_are_accurate_along(device, [1, 1 << 28], 1)?;
    sums_are_accurate_along(device, [2, 1 << 28], 1)?;
    sums_are_accurate_along(device, [1 << 28, 2], 0)?;
    sums_are_accurate_along(device, [1 << 18, 1024], 0)?;
    sums_are_accurate_along(device, [1 << 12, 1 << 16], 0)
}

on_every_device!(
    ignore = "needs gigabytes":
    positions_pass_31_and_32_bits,
    cast_and_sum_pass_32_bits,
    matrices_pass_32_bits,
    sums_of_2_to_the_28_terms_are_accurate,
);
