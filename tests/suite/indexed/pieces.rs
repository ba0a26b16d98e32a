//! Ragged rows that a GPU shares out: whole to a few warps, or in pieces that meet within a block and across blocks.

use tilex::{Const, DataError, Device, Result, Value};

use super::{bad_data, dirty_new_memory};

/// Few and even; few, with one that crosses many blocks; and more than a small GPU has warps.
fn lengths() -> [Vec<usize>; 4] {
    [
        vec![3000, 0, 2999, 1, 3100, 2048, 513],
        vec![700; 100],
        vec![5, 60_000, 0, 9000, 17, 12_000],
        Vec::from_iter((0..300).map(|row| if row % 50 == 7 { 9000 } else { row % 13 })),
    ]
}

/// They start late, and so on no boundary.
fn offsets(lengths: &[usize]) -> Vec<i32> {
    let ends = lengths.iter().scan(3, |end, &length| {
        *end += length as i32;
        Some(*end)
    });
    Vec::from_iter([3].into_iter().chain(ends))
}

fn element(at: usize) -> i32 {
    (at.wrapping_mul(2_654_435_761) >> 9 & 0xfff) as i32 - 2000
}

/// For each row and each of `W` columns: a sum that needs the row's number and each place, and the first greatest place.
fn totals<D: Device, const W: usize>(
    device: &D,
    offsets: &[i32],
    places: usize,
) -> Result<[Vec<i64>; 2]> {
    let x = device.tensor(&Vec::from_iter((0..places * W).map(element)), (places, Const::<W>))?;
    let (shape, offsets) =
        ((offsets.len() - 1, Const::<1>, Const::<W>), device.tensor(offsets, (offsets.len(),))?);
    let (mut sums, mut best) =
        (device.zero_tensor::<i64, _>(shape)?, device.zero_tensor::<i64, _>(shape)?);
    device.map_axes(
        (x.view().ragged(&offsets)?, &mut sums, &mut best),
        [1],
        |(x, sum, best)| {
            let [row, place] = [0, 1].map(|axis| Value::position(axis).to::<i32>());
            sum.set((x * (row + 1) + place).sum());
            best.set(x.argmax().to::<i64>());
        },
    )?;
    Ok([device.read(&sums)?, device.read(&best)?])
}

fn check<D: Device, const W: usize>(device: &D, offsets: &[i32]) -> Result<()> {
    let [sums, best] = totals::<D, W>(device, offsets, offsets[offsets.len() - 1] as usize + 5)?;
    for (at, (sum, best)) in sums.into_iter().zip(best).enumerate() {
        let (row, column) = (at / W, at % W);
        let places = offsets[row] as usize..offsets[row + 1] as usize;
        let values = (0..).zip(places.map(|place| i64::from(element(place * W + column))));
        let expected: i64 = values.clone().map(|(place, x)| x * (row as i64 + 1) + place).sum();
        assert_eq!(sum, expected, "row {row}, column {column} of {W}");
        if let Some((place, _)) = values.min_by_key(|&(_, x)| -x) {
            assert_eq!(best, place, "row {row}, column {column} of {W}");
        }
    }
    Ok(())
}

fn each_place_counts_once<D: Device>(device: &D) -> Result<()> {
    for offsets in lengths().map(|lengths| offsets(&lengths)) {
        check::<D, 1>(device, &offsets)?;
        check::<D, 8>(device, &offsets)?;
    }
    Ok(())
}

/// Warps then disagree on who has a piece of a row, and leave tickets half taken.
fn bad_offsets_leave_nothing_to_the_next_call<D: Device>(device: &D) -> Result<()> {
    dirty_new_memory();
    let good = offsets(&lengths()[2]);
    let places = good[good.len() - 1] as usize + 5;
    for (at, offset) in [(3, 30_000), (1, 75_000), (4, -1)] {
        let mut bad = good.clone();
        bad[at] = offset;
        for (call, is_wide) in
            [(totals::<D, 1> as fn(_, &[i32], _) -> _, false), (totals::<D, 8>, true)]
        {
            let found = bad_data(device, call(device, &bad, places).map(drop))?;
            assert!(matches!(found, Some(DataError::Offset { .. })), "{found:?}");
            if is_wide { check::<D, 8>(device, &good)? } else { check::<D, 1>(device, &good)? }
        }
    }
    Ok(())
}

on_every_device!(each_place_counts_once, bad_offsets_leave_nothing_to_the_next_call);
