//! What a running sum of weights promises: it never falls, does not move at a zero, and does not stall.

use std::fmt::Debug;

use tilex::{Device, Result, Value, bf16, f16, random};

use super::plain::Matrix;
use crate::harness::random::Random;

/// The greatest error of a sum, in roundings of its type.
const ROUNDINGS: f64 = 64.0;

/// Weights of 24 bits, with runs of zeros, whose sizes jump about and grow, so that the sum keeps being rounded.
fn wild_weights(len: usize, random: &mut Random) -> Vec<f64> {
    let (mut zeros, spread) = (0, random.pick(&[30, 60]));
    let weight = |place: usize| {
        if zeros == 0 && random.one_in(200) {
            zeros = random.pick(&[3, 40, 300]);
        }
        zeros -= zeros.min(1);
        let exponent = (20 * place / len) as i32 - random.below(spread) as i32;
        let size = random.below(1 << 24) as f64 * 2_f64.powi(exponent);
        if zeros > 0 || random.one_in(3) { 0.0 } else { size }
    };
    (0..len).map(weight).collect()
}

fn judge(weights: &[f64], sums: &[f64], epsilon: f64, case: impl Debug) {
    // The true sum is `exact + lost`.
    let (mut before, mut exact, mut lost) = (0.0, 0.0_f64, 0.0);
    for (place, (&weight, &sum)) in weights.iter().zip(sums).enumerate() {
        let next = exact + weight;
        lost += exact.max(weight) - next + exact.min(weight);
        exact = next;
        let is_in_step = if weight == 0.0 { sum == before } else { sum >= before };
        assert!(is_in_step, "{case:?}: at {place}, {before:e} + {weight:e} gave {sum:e}");
        let error = (sum - exact - lost).abs();
        assert!(
            error <= ROUNDINGS * epsilon / 2.0 * exact,
            "{case:?}: at {place}, {sum:e} for {exact:e}"
        );
        before = sum;
    }
}

/// The sum in one type, as an f64, and that type's epsilon.
type Sum = (fn(Value<f64>) -> Value<f64>, f64);

const SUMS: [Sum; 2] =
    [(|x| x.to::<f32>().cumsum().to::<f64>(), f32::EPSILON as f64), (Value::cumsum, f64::EPSILON)];

fn wild_sums_along<D: Device>(device: &D, shapes: &[(usize, usize, usize)]) -> Result<()> {
    let mut random = Random(3);
    for matrix in shapes.iter().map(|&(rows, len, axis)| Matrix { rows, len, axis }) {
        let rows = Vec::from_iter((0..matrix.rows).map(|_| wild_weights(matrix.len, &mut random)));
        let x = device.tensor(&matrix.fill(|row, place| rows[row][place]), matrix.shape())?;
        let mut y = device.zero_tensor::<f64, _>(matrix.shape())?;
        for (sum, epsilon) in SUMS {
            device.map_axes((&x, &mut y), [matrix.axis], |(x, y)| y.set(sum(x)))?;
            let sums = device.read(&y)?;
            for (row, weights) in rows.iter().enumerate() {
                judge(weights, &matrix.row(&sums, row), epsilon, (matrix, row));
            }
        }
    }
    Ok(())
}

fn wild_sums_in_rows<D: Device>(device: &D, lengths: &[usize]) -> Result<()> {
    let (mut random, mut weights, mut ends) = (Random(4), vec![f64::NAN; 3], vec![3]);
    for &len in lengths {
        weights.extend(wild_weights(len, &mut random));
        ends.push(weights.len() as u32);
    }
    let (x, offsets) =
        (device.tensor(&weights, (weights.len(),))?, device.tensor(&ends, (ends.len(),))?);
    let mut y = device.zero_tensor::<f64, _>((weights.len(),))?;
    for (sum, epsilon) in SUMS {
        let operands = (x.view().ragged(&offsets)?, y.view_mut().ragged(&offsets)?);
        device.map_axes(operands, [1], |(x, y)| y.set(sum(x)))?;
        let sums = device.read(&y)?;
        for row in ends.windows(2).map(|row| row[0] as usize..row[1] as usize) {
            judge(&weights[row.clone()], &sums[row.clone()], epsilon, row);
        }
    }
    Ok(())
}

fn sums_never_fall_nor_move_at_a_zero<D: Device>(device: &D) -> Result<()> {
    let shapes = [
        (1, 200_003, 1),
        (3, 9001, 1),
        (40, 500, 1),
        (900, 13, 1),
        (2, 20_000, 0),
        (70, 300, 0),
        (12, 5000, 0),
    ];
    wild_sums_along(device, &shapes)
}

fn nor_do_those_of_ragged_rows<D: Device>(device: &D) -> Result<()> {
    let short = (0..300).map(|row| row * row % 97);
    wild_sums_in_rows(device, &Vec::from_iter(short.chain([70_000, 0, 1, 5000, 33, 2049])))
}

fn nor_do_long_ones<D: Device>(device: &D) -> Result<()> {
    let shapes = [
        (1, 30_000_001, 1),
        (5, 2_000_000, 1),
        (64, 131_072, 1),
        (3, 3_000_000, 0),
        (2000, 4097, 0),
    ];
    wild_sums_along(device, &shapes)?;
    let short = (0..20_000).map(|row| row * row % 997);
    wild_sums_in_rows(device, &Vec::from_iter(short.chain([9_000_000, 0, 1, 300_000, 33])))
}

fn halves_do_not_stall<D: Device>(device: &D) -> Result<()> {
    let mut halves = device.tensor(&[f16::from_f32(0.5); 5000], (5000,))?;
    let mut short = device.tensor(&[bf16::from_f32(0.5); 5000], (5000,))?;
    device.map_axes((&mut halves, &mut short), [0], |(a, b)| {
        a.set(a.get().cumsum());
        b.set(b.get().cumsum());
    })?;
    let (halves, exact) = (device.read(&halves)?, (1..=5000).map(|count| count as f32 / 2.0));
    assert_eq!(halves[4999].to_f32(), 2500.0);
    assert!(halves.into_iter().eq(exact.clone().map(f16::from_f32)));
    assert!(device.read(&short)?.into_iter().eq(exact.map(bf16::from_f32)));
    Ok(())
}

/// Each term after the first is half a rounding of it.
fn small_terms_are_not_lost_in_a_large_sum<D: Device>(device: &D) -> Result<()> {
    for matrix in [Matrix { rows: 1, len: 50_000, axis: 1 }, Matrix { rows: 4, len: 5000, axis: 0 }]
    {
        for (sum, epsilon) in SUMS {
            let weights = matrix.fill(|_, place| if place == 0 { 1.0 } else { epsilon / 2.0 });
            let mut x = device.tensor(&weights, matrix.shape())?;
            device.map_axes(&mut x, [matrix.axis], |x| x.set(sum(x.get())))?;
            judge(&matrix.row(&weights, 0), &matrix.row(&device.read(&x)?, 0), epsilon, matrix);
        }
    }
    Ok(())
}

/// The maximum takes one pass and the comparison another, so the last sum matches only if both compute the same bits.
fn a_sum_is_the_same_in_each_pass<D: Device>(device: &D) -> Result<()> {
    let mut random = Random(5);
    for (rows, len, axis) in [(1, 200_000, 1), (6, 9000, 1), (30, 300, 1), (5, 6000, 0)] {
        let matrix = Matrix { rows, len, axis };
        let mut x = device.tensor(&matrix.fill(|_, _| random.fraction() as f32), matrix.shape())?;
        device.map_axes(&mut x, [axis], |x| {
            let sums = x.get().cumsum();
            x.set(sums.max() - sums);
        })?;
        let rest = device.read(&x)?;
        for row in (0..rows).map(|row| matrix.row(&rest, row)) {
            assert!(
                row[len - 1] == 0.0 && row[0] > 0.0 && row.is_sorted_by(|a, b| a >= b),
                "{matrix:?}"
            );
        }
    }
    Ok(())
}

fn sampling_never_picks_a_weight_of_zero<D: Device>(device: &D) -> Result<()> {
    let (draws, weights) = (48, wild_weights(3000, &mut Random(6)));
    let (x, mut tokens) =
        (device.tensor(&weights, (1, 3000))?, device.zero_tensor::<u32, _>((draws, 1))?);
    device.map_axes((&x, &mut tokens), [1], |(x, token)| {
        // The powers spread the draws over the small weights too.
        let (sums, draw) = (x.to::<f32>().cumsum(), random::uniform(7, Value::position(0)));
        token.set(sums.le(draw * draw * draw * draw * sums.max()).count());
    })?;
    let tokens = device.read(&tokens)?;
    assert!(tokens.iter().all(|&token| weights[token as usize] > 0.0), "{tokens:?}");
    assert!(tokens.iter().any(|&token| token != tokens[0]), "{tokens:?}");
    Ok(())
}

on_every_device!(
    sums_never_fall_nor_move_at_a_zero,
    nor_do_those_of_ragged_rows,
    halves_do_not_stall,
    small_terms_are_not_lost_in_a_large_sum,
    a_sum_is_the_same_in_each_pass,
    sampling_never_picks_a_weight_of_zero,
);

mod large {
    use super::*;

    on_every_device!(ignore = "needs --release": nor_do_long_ones);
}
