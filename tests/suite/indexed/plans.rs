//! Calls that each reach one of the GPU planner's rules, which random formulas seldom do.

use tilex::{
    AnyLayout, ColMajor, Const, Device, DryRun, Result, RowMajor, Skeleton, Tensor, Value, View,
    bf16, e4m3,
};

/// Checks that on a GPU a call has a skeleton, and some words in its explanation.
fn assert_plan<T>(
    call: impl FnOnce(&DryRun) -> Result<T>,
    skeleton: Skeleton,
    words: &str,
) -> Result<()> {
    let plan = &tilex::explain_for((9, 0), 4, call)?[0];
    assert!(plan.skeleton() == skeleton && plan.to_string().contains(words), "{plan}");
    Ok(())
}

const BINS: usize = 300_000;

/// Half of them crowd into three bins.
fn bin_of(k: usize) -> usize {
    if k.is_multiple_of(2) { k % 3 * 100_001 } else { k * 7919 % BINS }
}

fn large_histogram<D: Device>(device: &D) -> Result<Tensor<D, i64, RowMajor<(usize,)>>> {
    let bins = device.tensor(&Vec::from_iter((0..70_001).map(|k| bin_of(k) as u32)), (70_001,))?;
    let mut sums = device.zero_tensor::<i64, _>((BINS,))?;
    device.map((&bins, sums.table_mut()), |(bin, sums)| sums.add(bin, -3))?;
    Ok(sums)
}

fn a_large_table_is_cached<D: Device>(device: &D) -> Result<()> {
    assert_plan(large_histogram, Skeleton::Tally, "through a cache in shared memory")?;
    let mut expected = vec![0; BINS];
    (0..70_001).for_each(|k| expected[bin_of(k)] -= 3);
    assert!(device.read(&large_histogram(device)?)? == expected);
    Ok(())
}

type Plane = (Const<16>, Const<256>);

fn stencil<D: Device>(device: &D) -> Result<Tensor<D, i32, RowMajor<Plane>>> {
    let shape: Plane = (Const, Const);
    let (u, mut y) = (
        device.tensor(&Vec::from_iter((0..4096).map(|k| k * k)), shape)?,
        device.zero_tensor(shape)?,
    );
    device.map((u.table(), &mut y), |(u, y)| {
        let (u, [i, j]) = (u.wrapped(), [0, 1].map(Value::position));
        y.set(u.at((i - 1, j)) - u.at((i, j + 1)));
    })?;
    Ok(y)
}

fn a_stencil_is_taken_in_patches<D: Device>(device: &D) -> Result<()> {
    assert_plan(stencil, Skeleton::Stream, "position(0) += i / 32 % 8")?;
    let u = |i: i32, j: i32| (i.rem_euclid(16) * 256 + j % 256).pow(2);
    let expected = (0..4096).map(|k| u(k / 256 - 1, k % 256) - u(k / 256, k % 256 + 1));
    assert_eq!(device.read(&stencil(device)?)?, Vec::from_iter(expected));
    Ok(())
}

const WORDS: usize = 7;
const WIDTH: usize = 256;

fn word(row: usize, column: usize) -> f32 {
    ((row * 31 + column) % 50) as f32
}

/// Sums pairs of gathered rows if `axis` is 1, and takes its maximum from each row if it is 2.
fn gathered_rows<D: Device>(device: &D, axis: usize) -> Result<Tensor<D, f32, AnyLayout>> {
    let values = (0..WORDS * WIDTH).map(|k| bf16::from_f32(word(k / WIDTH, k % WIDTH)));
    let words = device.tensor(&Vec::from_iter(values), (Const::<WORDS>, Const::<WIDTH>))?;
    let ids = device.tensor(
        &Vec::from_iter((0..80).map(|k| k % WORDS as u8)),
        (Const::<40>, Const::<2>, Const::<1>),
    )?;
    let strides = [(axis * WIDTH) as isize, WIDTH as isize, 1];
    let mut y =
        device.zero_tensor(AnyLayout::new(&[40, axis, WIDTH], &strides, 0)?.specialized())?;
    device.map_axes((words.table(), &ids, &mut y), [axis], |(words, id, y)| {
        let x = words.at((id, Value::position(2))).to::<f32>();
        y.set(if axis == 1 { x.sum() } else { x - x.max() });
    })?;
    Ok(y)
}

fn a_few_gathered_rows_are_summed<D: Device>(device: &D) -> Result<()> {
    assert_plan(|device| gathered_rows(device, 1), Skeleton::OuterReduce, "blocks of 128 threads")?;
    let sum =
        |k: usize| (0..2).map(|own| word((k / WIDTH * 2 + own) % WORDS, k % WIDTH)).sum::<f32>();
    assert_eq!(device.read(&gathered_rows(device, 1)?)?, Vec::from_iter((0..40 * WIDTH).map(sum)));
    Ok(())
}

fn a_gathered_row_is_held_between_passes<D: Device>(device: &D) -> Result<()> {
    assert_plan(|device| gathered_rows(device, 2), Skeleton::Row, "in packets")?;
    let expected = (0..80 * WIDTH).map(|k| word(k / WIDTH % WORDS, k % WIDTH) - 49.0);
    assert_eq!(device.read(&gathered_rows(device, 2)?)?, Vec::from_iter(expected));
    Ok(())
}

/// More values than a row's cell in shared memory holds.
fn a_ragged_row_may_have_many_values<D: Device>(device: &D) -> Result<()> {
    let ends = [3_u32, 3, 700, 701, 701, 2000];
    let (offsets, weights) =
        (device.tensor(&ends, (6,))?, device.tensor(&[1_i64, 2, 3, 4, 5], (5, 1))?);
    let mut x = device.tensor(&Vec::from_iter(0..2001_i64), (2001,))?;
    device.map((x.view_mut().ragged(&offsets)?, &weights), |(x, weight)| {
        x.set((1..=9).fold(x.get(), |sum, k| sum * 3 + (weight + k) * weight));
    })?;
    let expected =
        (0..2001).map(|place| match ends.partition_point(|&end| i64::from(end) <= place) as i64 {
            weight @ 1..=5 => (1..=9).fold(place, |sum, k| sum * 3 + (weight + k) * weight),
            _ => place,
        });
    assert_eq!(device.read(&x)?, Vec::from_iter(expected));
    Ok(())
}

fn a_position_is_divided_by_any_host_number<D: Device>(device: &D) -> Result<()> {
    let mut y = device.zero_tensor::<u64, _>((300,))?;
    for divisor in [0, 1, 7, u64::from(u32::MAX), 1 << 32, (1 << 32) + 3, u64::MAX] {
        device.map(&mut y, |y| {
            y.set(Value::position(0) / divisor * 1000 + Value::position(0) % divisor)
        })?;
        let expected = (0..300_u64)
            .map(|k| k.checked_div(divisor).map_or(0, |whole| whole * 1000 + k % divisor));
        assert_eq!(device.read(&y)?, Vec::from_iter(expected), "{divisor}");
    }
    Ok(())
}

fn a_gather_of_one_byte_floats_is_held_between_passes<D: Device>(device: &D) -> Result<()> {
    let words = [1.0, 2.0, 4.0].map(e4m3::from_f32);
    let words = device.tensor(&words, (Const::<3>,))?;
    let shape = (Const::<300>, Const::<3>);
    let ids = device.tensor(&[2_u32, 0, 1].repeat(300), shape)?;
    let mut y = device.zero_tensor::<f32, _>(shape)?;
    device.map_axes((words.table(), &ids, &mut y), [1], |(words, id, y)| {
        let x = words.at(id);
        y.set(x - x.max())
    })?;
    assert_eq!(device.read(&y)?, [0.0, -3.0, -2.0].repeat(300));
    Ok(())
}

/// Rows of every length up to a bundle's, and a long one.
const TOKEN_ENDS: [u32; 8] = [1, 2, 2, 4, 7, 11, 16, 299];

/// Each token's product with each of its row's four queries. A token's key is the word of its place in the row.
fn scores<D: Device>(device: &D) -> Result<Vec<f32>> {
    let keys = Vec::from_iter((0..300 * WIDTH).map(|k| word(k / WIDTH, k % WIDTH)));
    let keys = device.tensor(&keys, (Const::<300>, Const::<WIDTH>))?;
    let queries = Vec::from_iter((0..28 * WIDTH).map(|k| (k / WIDTH + k % 3) as f32));
    let queries = device.tensor(&queries, (Const::<7>, Const::<1>, Const::<4>, Const::<WIDTH>))?;
    let ends = device.tensor(&TOKEN_ENDS, (Const::<8>,))?;
    let mut scores = device.zero_tensor::<f32, _>((Const::<300>, Const::<4>, Const::<1>))?;
    let operands = (&queries, keys.table(), scores.view_mut().ragged(&ends)?);
    device.map_axes(operands, [3], |(q, keys, score)| {
        score.set((q * keys.at([1, 3].map(Value::position))).sum())
    })?;
    device.read(&scores)
}

fn the_places_of_ragged_rows_are_bundled<D: Device>(device: &D) -> Result<()> {
    assert_plan(scores, Skeleton::Teams, "4 results share each load of operand0")?;
    let mut expected = vec![0.0; 300 * 4];
    for (row, ends) in TOKEN_ENDS.windows(2).enumerate() {
        let own = &mut expected[ends[0] as usize * 4..ends[1] as usize * 4];
        for (k, score) in own.iter_mut().enumerate() {
            let (place, query) = (k / 4, row * 4 + k % 4);
            let product = |at| word(place, at) * (query + (query * WIDTH + at) % 3) as f32;
            *score = (0..WIDTH).map(product).sum();
        }
    }
    assert_eq!(scores(device)?, expected);
    Ok(())
}

fn neighbours_that_share_a_bin_are_added_together<D: Device>(device: &D) -> Result<()> {
    let bin = |k: usize| k / 7 * 31 % 5000;
    let bins = device.tensor(&Vec::from_iter((0..70_000).map(|k| bin(k) as u32)), (70_000,))?;
    let mut sums = device.zero_tensor::<u32, _>((5000,))?;
    device.map((&bins, sums.table_mut()), |(bin, sums)| sums.add(bin, Value::position(0)))?;
    let mut expected = vec![0; 5000];
    (0..70_000).for_each(|k| expected[bin(k)] += k as u32);
    assert_eq!(device.read(&sums)?, expected);
    Ok(())
}

/// The table is broadcast, so its coordinate serves only a check, and that cannot fail.
fn a_coordinate_may_be_left_unused<D: Device>(device: &D) -> Result<()> {
    const ROWS: usize = 70;
    let seven = device.upload(&[7_u32])?;
    let table = View::new(&seven, AnyLayout::new(&[ROWS], &[0], 0)?.specialized())?.table();
    for columns in [3, 90] {
        let shape = (Const::<ROWS>, columns);
        let numbers = Vec::from_iter(0..(ROWS * columns) as u32);
        let x = device.tensor(&numbers, ColMajor::new(shape))?;
        let (codes, mut y) = (device.tensor(&numbers, shape)?, device.zeros_like(&x)?);
        let expected = Vec::from_iter(device.read(&x)?.into_iter().map(|x| x + 7));
        device.map((&x, table, &mut y), |(x, table, y)| y.set(x + table.at(Value::position(0))))?;
        assert_eq!(device.read(&y)?, expected);
        let mut y = device.zeros_like(&x)?;
        device.map((&codes, &x, table, &mut y), |(code, x, table, y)| {
            y.set(x + table.at(code.eval::<tilex::expr!(k % 3)>()));
        })?;
        assert_eq!(device.read(&y)?, expected);
    }
    Ok(())
}

on_every_device!(
    each_architecture:
    a_coordinate_may_be_left_unused,
    a_large_table_is_cached,
    neighbours_that_share_a_bin_are_added_together,
    the_places_of_ragged_rows_are_bundled,
    a_stencil_is_taken_in_patches,
    a_few_gathered_rows_are_summed,
    a_gathered_row_is_held_between_passes,
    a_ragged_row_may_have_many_values,
    a_position_is_divided_by_any_host_number,
    a_gather_of_one_byte_floats_is_held_between_passes,
);

#[test]
fn an_explanation_has_no_made_up_strides() -> Result<()> {
    let plans = tilex::explain_for((9, 0), 4, |device| {
        let table = device.zero_tensor::<f32, _>((10,))?;
        let mut ids = device.zero_tensor::<u32, _>((Const::<64>,))?;
        device.map((table.table(), &mut ids), |(table, id)| id.set(table.at(id.get())))
    })?;
    assert!(!plans[0].to_string().contains("operand0 +="), "{}", plans[0]);
    Ok(())
}

/// After bad offsets, a workspace may hold anything.
#[test]
fn a_coordinate_from_a_fold_is_clamped_in_the_launch_that_uses_it() -> Result<()> {
    let plans = tilex::explain(|device| {
        let (x, mut y) =
            (device.zero_tensor::<i32, _>((99,))?, device.zero_tensor::<f32, _>((99,))?);
        let (offsets, table) =
            (device.zero_tensor::<u32, _>((4,))?, device.zero_tensor::<f32, _>((7, 5))?);
        let operands = (x.view().ragged(&offsets)?, table.table(), y.view_mut().ragged(&offsets)?);
        device.map_axes(operands, [1], |(x, table, y)| y.set(table.clamped().at((x.max(), x))))
    })?;
    let last = plans[0].next_launch().expect("a launch for each pass").to_string();
    assert_eq!(last.matches("clamped(").count(), 2, "{last}");
    Ok(())
}

#[test]
fn what_is_carried_for_each_channel_of_a_ragged_row_is_read_in_packets() -> Result<()> {
    let plans = tilex::explain(|device| {
        let x = device.zero_tensor::<f32, _>((999, Const::<64>))?;
        let (offsets, mut y) = (device.zero_tensor::<u32, _>((8,))?, device.zeros_like(&x)?);
        let operands = (x.view().ragged(&offsets)?, y.view_mut().ragged(&offsets)?);
        device.map_axes(operands, [1], |(x, y)| y.set(x - x.mean()))
    })?;
    let last = plans[0].next_launch().expect("a launch for each pass").to_string();
    assert_eq!(last.matches("in packets").count(), 3, "{last}");
    Ok(())
}
