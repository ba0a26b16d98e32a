//! Selections and scans in calls that a GPU runs as several launches, against plain loops.

use tilex::{AnyLayout, Device, Result, Value, explain_for};

use super::case::{Verdict, for_each_seed};
use super::domain::Domain;
use super::memory::Memory;
use super::offsets::Offsets;
use crate::harness::random::Random;
use crate::random_layout::Baking;

/// A formula, whether it is per element, and the same on the host: of a row, a value for each element or one for all.
type Formula = (bool, fn(Value<i32>) -> Value<i64>, fn(&[i32]) -> Vec<i64>);

/// The least i32 if there is none.
fn kth_largest(row: impl IntoIterator<Item = i64>, k: usize) -> i64 {
    let mut sorted = Vec::from_iter(row);
    sorted.sort_unstable_by(|a, b| b.cmp(a));
    sorted[..k.min(sorted.len())].last().copied().unwrap_or(i32::MIN.into())
}

fn wide(row: &[i32]) -> impl Iterator<Item = i64> {
    row.iter().map(|&x| x.into())
}

fn running(row: impl IntoIterator<Item = i64>) -> Vec<i64> {
    let add = |sum: &mut i64, x| {
        *sum += x;
        Some(*sum)
    };
    row.into_iter().scan(0, add).collect()
}

/// The greatest weight such that those at least as great hold half of the total.
fn half_nucleus(weights: impl Iterator<Item = i64>) -> i64 {
    let mut sorted = Vec::from_iter(weights);
    sorted.sort_unstable_by(|a, b| b.cmp(a));
    let (sums, total) = (running(sorted.clone()), sorted.iter().sum::<i64>());
    sums.iter().position(|sum| 2 * sum >= total).map_or(0, |at| sorted[at])
}

const FORMULAS: [Formula; 7] = [
    (false, |x| x.kth_largest(3).to::<i64>(), |row| vec![kth_largest(wide(row), 3)]),
    (
        true,
        |x| x.to::<i64>() - x.kth_largest(x.gt(0).count() + 1).to::<i64>(),
        |row| {
            let pivot = kth_largest(wide(row), row.iter().filter(|&&x| x > 0).count() + 1);
            wide(row).map(|x| x - pivot).collect()
        },
    ),
    (
        false,
        |x| x.to::<u8>().kth_largest(2).to::<i64>() + x.to::<i16>().kth_largest(700).to::<i64>(),
        |row| {
            let bytes = kth_largest(wide(row).map(|x| x & 0xFF), 2).max(0);
            let shorts = kth_largest(row.iter().map(|&x| (x as i16).into()), 700);
            vec![bytes + shorts.max(i16::MIN.into())]
        },
    ),
    (
        true,
        |x| x.cumsum() - x.cumsum().kth_largest(5),
        |row| {
            let sums = running(wide(row));
            let pivot = kth_largest(sums.clone(), 5);
            sums.iter().map(|sum| sum - pivot).collect()
        },
    ),
    (
        true,
        |x| {
            let sums = (x & 7).to::<f32>().cumsum();
            (sums.max() - sums).to::<i64>()
        },
        |row| {
            let sums = running(wide(row).map(|x| x & 7));
            sums.iter().map(|sum| sums[sums.len() - 1] - sum).collect()
        },
    ),
    (
        false,
        |x| (x & 0xFFF).to::<f32>().nucleus(0.5).maximum(0.0).to::<i64>(),
        |row| vec![half_nucleus(wide(row).map(|x| x & 0xFFF))],
    ),
    (
        true,
        |x| x.ge(x.kth_largest(4)).count_before().to::<i64>(),
        |row| {
            let pivot = kth_largest(wide(row), 4);
            let counts = running(wide(row).map(|x| (x >= pivot).into()));
            [0].into_iter().chain(counts).take(row.len()).collect()
        },
    ),
];

fn draw_value(spread: u32, random: &mut Random) -> i32 {
    random.bits() as i32 >> spread
}

fn run_ragged<D: Device>(
    device: &D,
    domain: &Domain,
    formula: Formula,
    random: &mut Random,
) -> Verdict {
    let (per_element, recorded, plain) = formula;
    let (baking, frame) = (Baking::new(random), domain.frame(true, |_| true));
    let target = domain.output(per_element).expect("no axis before the rows");
    let (offsets, spread) = (Offsets::draw(domain, baking, random), random.pick(&[0, 12, 29]));
    let mut input = Memory::draw(&frame.shape(), 32, false, baking, random);
    input.fill(|_| draw_value(spread, random) as u128);
    let mut output = Memory::draw(&target.shape(), 64, true, baking, random);

    let (ends, x, mut y) =
        (offsets.memory.upload(device)?, input.upload(device)?, output.upload(device)?);
    let (x, axes) = (offsets.cut(&ends, x.view::<i32>()), &domain.reduced[..]);
    match target.is_ragged {
        true => device.map_axes((x, offsets.cut(&ends, y.view_mut::<i64>())), axes, |(x, y)| {
            y.set(recorded(x))
        }),
        false => device.map_axes((x, y.view_mut::<i64>()), axes, |(x, y)| y.set(recorded(x))),
    }?;
    let found = output.download(device, &y)?;

    for (result, members) in domain.results.iter().zip(&domain.members) {
        let indices = Vec::from_iter(members.iter().map(|&element| &domain.elements[element]));
        let row = Vec::from_iter(
            indices.iter().map(|index| input.get(domain.position(&frame, index)) as i32),
        );
        for (index, value) in
            if per_element { indices } else { vec![result] }.into_iter().zip(plain(&row))
        {
            output.set(domain.position(&target, index), value as u128);
        }
    }
    output.compare(&found).map_err(|fault| format!("{}: {fault}", domain.describe()).into())
}

/// The places may be kept, so that the values that launches hand on are ragged too.
fn order_in_ragged_rows<D: Device>(device: &D) -> Result<()> {
    for_each_seed("ragged order", 3, |seed, mut random| {
        let budget = random.pick(&[20, 500, 2000]);
        let domain = std::iter::repeat_with(|| Domain::ragged(budget, &mut random))
            .find(|domain| {
                domain.places() == Some(1)
                    && domain.reduced.iter().any(|&axis| domain.varies_along(axis))
            })
            .expect("the draws never end");
        run_ragged(device, &domain, FORMULAS[seed as usize % FORMULAS.len()], &mut random)
    });
    Ok(())
}

fn run_dense<D: Device>(
    device: &D,
    values: &[i32],
    layout: &AnyLayout,
    formula: Formula,
) -> Result<Vec<i64>> {
    let ((per_element, recorded, _), (rows, len)) = (formula, (ROWS, values.len() / ROWS));
    let buffer = device.upload(values)?;
    let mut y = device.zero_tensor::<i64, _>((rows, if per_element { len } else { 1 }))?;
    device
        .map_axes((tilex::View::new(&buffer, layout)?, &mut y), [1], |(x, y)| y.set(recorded(x)))?;
    device.read(&y)
}

const ROWS: usize = 2;

fn order_in_few_long_rows<D: Device>(device: &D) -> Result<()> {
    let (mut random, len) = (Random(2), 150_001);
    for (number, formula) in FORMULAS.into_iter().enumerate() {
        let values =
            Vec::from_iter((0..ROWS * len).map(|_| draw_value([0, 12][number % 2], &mut random)));
        let strides = if number % 3 == 1 { [1, ROWS] } else { [len, 1] };
        let layout = AnyLayout::new(&[ROWS, len], &strides.map(|stride| stride as isize), 0)?;
        let plans = explain_for((7, 5), 4, |device| run_dense(device, &values, &layout, formula))?;
        assert!(plans[0].next_launch().is_some(), "formula {number} is one launch");

        let row = |row: usize| {
            Vec::from_iter((0..len).map(|at| values[row * strides[0] + at * strides[1]]))
        };
        let expected = Vec::from_iter((0..ROWS).flat_map(|number| formula.2(&row(number))));
        assert!(run_dense(device, &values, &layout, formula)? == expected, "formula {number}");
    }
    Ok(())
}

/// The threshold is shared by many results, and so is found ahead of them.
fn a_selection_that_results_share<D: Device>(device: &D) -> Result<()> {
    let (mut random, (rows, len, width)) = (Random(3), (3, 200, 40));
    let scores = Vec::from_iter((0..rows * len).map(|_| draw_value(20, &mut random)));
    let values = Vec::from_iter((0..rows * len * width).map(|_| draw_value(20, &mut random)));
    let (s, v) =
        (device.tensor(&scores, (rows, len, 1))?, device.tensor(&values, (rows, len, width))?);
    let mut y = device.zero_tensor::<i64, _>((rows, width))?;
    device.map_axes((&s, &v, &mut y), [1], |(s, v, y)| {
        let sums = s.to::<f32>().cumsum();
        y.set(sums.ge(sums.kth_largest(9)).select(v, 0).sum());
    })?;
    let mut expected = vec![0; rows * width];
    for (row, scores) in scores.chunks(len).enumerate() {
        let sums = running(wide(scores));
        let pivot = kth_largest(sums.clone(), 9);
        for at in (0..len * width).filter(|at| sums[at / width] >= pivot) {
            expected[row * width + at % width] += i64::from(values[row * len * width + at]);
        }
    }
    assert_eq!(device.read(&y)?, expected);
    Ok(())
}

fn launches_read_what_outputs_held_before_the_call<D: Device>(device: &D) -> Result<()> {
    let mut x = device.tensor(&[5.0_f32, 1.0, 3.0, 9.0, 2.0, 8.0], (6,))?;
    let (offsets, mut k) =
        (device.tensor(&[0, 3, 3, 5], (4,))?, device.tensor(&[2_u32, 1, 1], (3, 1))?);
    device.map_axes((x.view_mut().ragged(&offsets)?, &mut k), [1], |(x, k)| {
        let (sums, pivot) = (x.get().cumsum(), x.get().kth_largest(k.get()));
        k.set(sums.ge(pivot).count().to::<u32>() + 10);
        x.set(sums - pivot + k.get().to::<f32>());
    })?;
    assert_eq!(
        (device.read(&x)?, device.read(&k)?),
        (vec![4.0, 5.0, 8.0, 1.0, 3.0, 8.0], vec![13, 10, 12])
    );
    Ok(())
}

on_every_device!(each_architecture: order_in_few_long_rows);

mod short {
    use super::{
        a_selection_that_results_share, launches_read_what_outputs_held_before_the_call,
        order_in_ragged_rows,
    };

    on_every_device!(
        order_in_ragged_rows,
        a_selection_that_results_share,
        launches_read_what_outputs_held_before_the_call
    );
}
