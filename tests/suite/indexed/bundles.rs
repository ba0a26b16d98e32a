//! Bundles beside tables: rounds of gathers that are tried quickly, and results that are written at coordinates.

use tilex::{DataError, Device, Error, Layout, Result, RowMajor, Value, View, f16};

use crate::faster_ways::baked;
use crate::reuse::rows;

const WORDS: usize = 50;
const WIDTH: usize = 64;
const HEADS: usize = 4;

/// Small whole numbers, so that every sum is exact in any order.
fn number(k: usize) -> i32 {
    (k.wrapping_mul(2_654_435_761) >> 13 & 7) as i32 - 3
}

/// Short rows, an empty one, and two that are cut into pieces.
fn row_ends() -> Vec<u32> {
    let long = 5 * rows() as u32;
    vec![2, 3, 3, 12, 29, 29 + long, 94 + long, 94 + 2 * long]
}

/// For each row and head, the sum of its places' words, by weights that take some work. The table starts at `start`.
fn weighted_words<D: Device>(device: &D, start: usize, ids: &[i32]) -> Result<Vec<f32>> {
    let (ends, places) = (row_ends(), ids.len());
    let words =
        Vec::from_iter((0..start + WORDS * WIDTH).map(|k| number(k + WIDTH - start) as f32));
    let words = device.upload(&words)?;
    let words = View::with_offset(&words, start, baked([WORDS, WIDTH])?)?.table();
    let weights = (0..places * HEADS).map(|k| f16::from_f32(number(k) as f32));
    let weights = device.tensor(&Vec::from_iter(weights), baked([places, HEADS, 1])?)?;
    let ids = device.tensor(ids, baked([places, 1, 1])?)?;
    let mut y = device.zero_tensor::<f32, _>(baked([ends.len() - 1, 1, HEADS, WIDTH])?)?;
    let ends = device.tensor(&ends, baked([ends.len()])?)?;
    let operands = (weights.view().ragged(&ends)?, ids.view().ragged(&ends)?, words, &mut y);
    device.map_axes(operands, [1], |(weight, id, words, y)| {
        let weight = weight.to::<f32>();
        let product = (weight * weight - weight) * words.at((id, Value::position(3)));
        y.set(weight.lt(3.0).select(product, 1.0).sum());
    })?;
    device.read(&y)
}

fn expected_words(ids: &[i32]) -> Vec<f32> {
    let (ends, mut sums) = (row_ends(), Vec::new());
    for (row, k) in ends.windows(2).flat_map(|row| (0..HEADS * WIDTH).map(move |k| (row, k))) {
        let term = |place: usize| match number(place * HEADS + k / WIDTH) {
            weight @ ..3 => {
                (weight * weight - weight) * number((ids[place] as usize + 1) * WIDTH + k % WIDTH)
            }
            _ => 1,
        };
        sums.push((row[0] as usize..row[1] as usize).map(term).sum::<i32>() as f32);
    }
    sums
}

fn good_ids() -> Vec<i32> {
    Vec::from_iter((0..row_ends()[7] as usize + 3).map(|place| (place * 7 % WORDS) as i32))
}

/// A table that starts late has no quick round.
fn what_a_run_has_in_common_is_relayed<D: Device>(device: &D) -> Result<()> {
    let ids = good_ids();
    let plan = &tilex::explain_for((9, 0), 4, |device| weighted_words(device, 0, &ids))?[0];
    assert!(plan.to_string().contains("8 neighbours share"), "{plan}");
    for start in [0, 1] {
        assert_eq!(weighted_words(device, start, &ids)?, expected_words(&ids), "{start}");
    }
    Ok(())
}

fn a_bad_coordinate_in_a_quick_round_is_reported<D: Device>(device: &D) -> Result<()> {
    for place in (200..216).step_by(3) {
        let mut ids = good_ids();
        ids[place] = WORDS as i32;
        let Err(Error::Data(DataError::Coordinate { coordinate, extent, .. })) =
            weighted_words(device, 0, &ids)
        else {
            panic!("place {place} is not reported");
        };
        assert_eq!((coordinate, extent), (WORDS as i64, WORDS as u64));
    }
    Ok(())
}

/// Each product adds itself to a table, so a result that two threads finish would show.
fn each_result_of_a_bundle_writes_a_table_once<D: Device>(device: &D) -> Result<()> {
    for (vectors, n, k, is_baked) in [
        (3, rows(), 512, true),
        (8, rows() + 1, 256, true),
        (5, rows(), 320, false),
        (11, rows(), 96, true),
    ] {
        let layout = |shape: [usize; 3]| match is_baked {
            true => baked(shape),
            false => RowMajor::new(shape).to_any(),
        };
        let [w, x] = [n * k, vectors * k].map(|len| Vec::from_iter((len..2 * len).map(number)));
        let (matrix, batch) =
            (device.tensor(&w, layout([1, n, k])?)?, device.tensor(&x, layout([vectors, 1, k])?)?);
        let mut sums = device.zero_tensor::<i64, _>((n, vectors))?;
        device.map_axes((&matrix, &batch, sums.table_mut()), [2], |(w, x, sums)| {
            sums.add([1, 0].map(Value::position), (w * x).sum().to::<i64>());
        })?;
        let dot = |at: usize| {
            (0..k).map(|i| i64::from(w[at / vectors * k + i] * x[at % vectors * k + i])).sum()
        };
        assert_eq!(
            device.read(&sums)?,
            Vec::<i64>::from_iter((0..n * vectors).map(dot)),
            "{vectors}"
        );
    }
    Ok(())
}

on_every_device!(
    what_a_run_has_in_common_is_relayed,
    a_bad_coordinate_in_a_quick_round_is_reported,
    each_result_of_a_bundle_writes_a_table_once,
);
