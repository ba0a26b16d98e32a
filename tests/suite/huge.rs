//! The rules that take gigabytes to test. Build these with `--release`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tilex::{AnyLayout, Device, Result, Value, View, ViewMut, op};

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

/// Checks that each value is `period`'s at its position.
fn assert_periodic(values: &[u8], period: &[u8]) {
    let wrong = values.chunks(period.len()).position(|chunk| *chunk != period[..chunk.len()]);
    assert_eq!(wrong, None);
}

fn formulas_of_one_row_pass_32_bits<D: Device>(device: &D) -> Result<()> {
    const LEN: usize = (1 << 32) + 5;
    let _turn = turn();
    let mut x = device.zero_tensor::<u8, _>((LEN,))?;
    device.map(&mut x, |x| x.set(Value::position(0) % 251))?;
    let found = device.map_reduce(&x, |x| {
        let last = x.eq(4).select(Value::position(0), 0);
        (x.sum(), x.le(250).count(), last.max(), Value::position(0).argmax())
    })?;
    let last = LEN as u64 - 1;
    assert_eq!(found, (periodic_sum(LEN), LEN as u64, last - (last - 4) % 251, last));

    device.map_axes(&mut x, [0], |x| x.set(x.get().max() - x.get()))?;
    assert_periodic(&device.download(x.buffer())?, &Vec::from_iter((0..251).rev()));
    Ok(())
}

/// A GPU holds the shorter rows in registers and in shared memory, and reads the longest again.
fn rows_that_are_reduced_then_mapped_pass_32_bits<D: Device>(device: &D) -> Result<()> {
    let _turn = turn();
    for (rows, columns) in [(1_100_000, 16 * 251), (67_000, 256 * 251), (1100, 16_384 * 251)] {
        let mut buffer = periodic(device, rows * columns)?;
        let mut x = ViewMut::new(&mut buffer, dense(&[rows, columns]))?;
        let mut sums = device.zero_tensor::<u64, _>((rows,))?;
        device.map_axes((x.reborrow(), &mut sums), [1], |(x, sums)| {
            x.set(x.get().max() - x.get());
            sums.set(x.get().sum() + Value::position(0));
        })?;
        let expected = (0..rows as u64).map(|row| periodic_sum(columns) + row);
        assert!(device.read(&sums)?.into_iter().eq(expected), "rows of {columns}");
        assert_periodic(&device.download(&buffer)?, &Vec::from_iter((0..251).rev()));
    }
    Ok(())
}

fn columns_that_are_reduced_then_mapped_pass_32_bits<D: Device>(device: &D) -> Result<()> {
    let _turn = turn();
    // With 251 rows or more, each column has every value of the period.
    for shape in [[256, (1 << 24) + 16], [65_600, 65_536], [(1 << 26) + 1, 64]] {
        let mut buffer = periodic(device, shape[0] * shape[1])?;
        let x = ViewMut::new(&mut buffer, dense(&shape))?;
        device.map_axes(x, [0], |x| x.set(x.get().max() - x.get()))?;
        assert_periodic(&device.download(&buffer)?, &Vec::from_iter((0..251).rev()));
    }
    Ok(())
}

/// No operand is large, and the whole shape is.
fn a_broadcast_passes_32_bits<D: Device>(device: &D) -> Result<()> {
    const SIDE: usize = 65_600;
    let _turn = turn();
    let values = Vec::from_iter(0..SIDE as u32);
    let (column, row) = (device.tensor(&values, (SIDE, 1))?, device.tensor(&values, (SIDE,))?);
    let found = device.map_reduce((&column, &row), |(a, b)| (a.le(b).count(), (a + b).argmax()))?;
    assert_eq!(found, ((SIDE * (SIDE + 1) / 2) as u64, (SIDE * SIDE - 1) as u64));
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

/// The sums are taken in 64 bits, and their remainders have the same period as the terms.
fn a_scan_passes_32_bits<D: Device>(device: &D) -> Result<()> {
    const LEN: usize = (1 << 32) + 5;
    let _turn = turn();
    let mut buffer = periodic(device, LEN)?;
    let last = device.map_reduce(ViewMut::new(&mut buffer, dense(&[LEN]))?, |x| {
        let sums = x.get().cumsum();
        x.set((sums % 251).to::<u8>());
        sums.max()
    })?;
    assert_eq!(last, periodic_sum(LEN));
    let period = Vec::from_iter((1..=251).map(|len| (periodic_sum(len) % 251) as u8));
    assert_periodic(&device.download(&buffer)?, &period);
    Ok(())
}

/// More than 2^32 elements are kept.
fn a_filter_and_a_selection_pass_32_bits<D: Device>(device: &D) -> Result<()> {
    const PERIODS: usize = (1 << 32) / 250 + 9;
    let _turn = turn();
    let (source, mut kept) = (periodic(device, 251 * PERIODS)?, device.zeros::<u8>(250 * PERIODS)?);
    let x = View::new(&source, dense(&[251 * PERIODS]))?;
    let table = ViewMut::new(&mut kept, dense(&[250 * PERIODS]))?.table_mut();
    let count = device.map_reduce((x, table), |(x, kept)| {
        kept.when(x.ne(0)).put(x.ne(0).count_before(), x);
        x.ne(0).count()
    })?;
    assert_eq!(count, 250 * PERIODS as u64);
    assert_eq!(device.map_reduce(x, |x| (x.kth_largest(count), x.kth_largest(count + 1)))?, (1, 0));
    drop(source);
    assert_periodic(&device.download(&kept)?, &Vec::from_iter(1..251));
    Ok(())
}

on_every_device!(
    ignore = "needs gigabytes":
    positions_pass_31_and_32_bits,
    cast_and_sum_pass_32_bits,
    matrices_pass_32_bits,
    formulas_of_one_row_pass_32_bits,
    rows_that_are_reduced_then_mapped_pass_32_bits,
    columns_that_are_reduced_then_mapped_pass_32_bits,
    a_broadcast_passes_32_bits,
    sums_of_2_to_the_28_terms_are_accurate,
    a_scan_passes_32_bits,
    a_filter_and_a_selection_pass_32_bits,
);
