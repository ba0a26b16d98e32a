//! Calls that each reach one of the GPU's ways to scan or select: the ones to run under a sanitiser.

use tilex::{
    AnyLayout, Const, Device, DryRun, Explanation, Layout, Result, RowMajor, Skeleton, Value,
    ViewMut, f16,
};

use super::plain::{self, Matrix, running};
use crate::calls::dense;
use crate::harness::random::Random;

/// Checks the skeleton of a call's last launch. With `TILEX_PTX_DIR` set, its kernels are written there to be assembled.
fn assert_plan<T>(
    name: &str,
    call: impl Fn(&DryRun) -> Result<T>,
    skeleton: Skeleton,
    words: &str,
) -> Result<()> {
    for (major, minor) in [(9, 0), (7, 5)] {
        let plan = &tilex::explain_for((major, minor), 4, &call)?[0];
        let last = std::iter::successors(Some(plan), |own| own.next_launch()).last();
        let text = last.map(Explanation::ptx).unwrap();
        if let Some(folder) = std::env::var_os("TILEX_PTX_DIR") {
            std::fs::write(std::path::Path::new(&folder).join(format!("{name}_{major}.ptx")), text)
                .unwrap();
        }
        let is_right = last.unwrap().skeleton() == skeleton && plan.to_string().contains(words);
        assert!(is_right || major < 9, "{plan}");
    }
    Ok(())
}

fn digit(k: usize) -> f32 {
    (k * k / 7 % 10) as f32
}

fn digits(len: usize) -> Vec<f32> {
    (0..len).map(digit).collect()
}

const KEPT_FROM: usize = 150_001;

/// The odd digits and their places, each behind one unwritten element, and their number.
fn odd_digits<D: Device>(device: &D) -> Result<(Vec<f32>, Vec<u64>, u64)> {
    let x = device.tensor(&digits(KEPT_FROM), (KEPT_FROM,))?;
    let mut values = device.zero_tensor::<f32, _>((KEPT_FROM,))?;
    let mut places = device.zero_tensor::<u64, _>((KEPT_FROM,))?;
    let count = device.map_reduce(
        (&x, values.table_mut(), places.table_mut()),
        |(x, values, places)| {
            let keep = (x.to::<u32>() % 2).eq(1);
            values.when(keep).put(keep.count_before() + 1, x);
            places.when(keep).put(keep.to::<u32>().cumsum(), Value::position(0));
            keep.count()
        },
    )?;
    Ok((device.read(&values)?, device.read(&places)?, count))
}

fn two_filters_are_packed<D: Device>(device: &D) -> Result<()> {
    assert_plan("filters", odd_digits, Skeleton::Chain, "packed in shared memory")?;
    let kept = Vec::from_iter((0..KEPT_FROM).filter(|&k| digit(k) % 2.0 == 1.0));
    let (values, places, count) = odd_digits(device)?;
    assert_eq!(count, kept.len() as u64);
    for k in 0..KEPT_FROM {
        let place = k.checked_sub(1).and_then(|rank| kept.get(rank)).copied();
        assert_eq!(
            (values[k], places[k]),
            (place.map_or(0.0, digit), place.unwrap_or(0) as u64),
            "{k}"
        );
    }
    Ok(())
}

/// The running sums of each column, and its total.
fn column_sums<D: Device>(device: &D, rows: usize, columns: usize) -> Result<[Vec<f32>; 2]> {
    let mut x = device.tensor(&digits(rows * columns), (rows, columns))?;
    let mut totals = device.zero_tensor::<f32, _>((columns,))?;
    device.map_axes((&mut x, &mut totals), [0], |(x, total)| {
        let running = x.get().cumsum();
        total.set(running.max());
        x.set(running);
    })?;
    Ok([device.read(&x)?, device.read(&totals)?])
}

fn columns_are_chained_or_taken_alone<D: Device>(device: &D) -> Result<()> {
    for (rows, columns, skeleton) in [(2500, 44, Skeleton::Chain), (41, 2052, Skeleton::Row)] {
        let name = format!("columns_{columns}");
        assert_plan(&name, |device| column_sums(device, rows, columns), skeleton, "running_sum")?;
        let mut expected = digits(rows * columns);
        (columns..expected.len()).for_each(|k| expected[k] += expected[k - columns]);
        let [running, totals] = column_sums(device, rows, columns)?;
        assert!(running == expected && totals == expected[(rows - 1) * columns..], "{columns}");
    }
    Ok(())
}

/// Along the middle axis: the greatest so far of the sums since the last 0, less the sum of the digits before.
fn nested_scans<D: Device>(device: &D, shape: [usize; 3]) -> Result<Vec<f32>> {
    let mut x = device.tensor(&digits(shape.iter().product()), shape)?;
    device.map_axes(&mut x, [1], |x| {
        let since = Value::<f32>::recurrence(x.get().minimum(1.0), x.get());
        x.set(since.cummax() - x.get().exclusive_cumsum());
    })?;
    device.read(&x)
}

fn short_rows_and_narrow_columns_have_a_thread_each<D: Device>(device: &D) -> Result<()> {
    let rows = [2, 3, 5, 7, 10].map(|len| ([700, len, 3], Skeleton::StagedReduce));
    for (shape @ [_, len, columns], skeleton) in
        rows.into_iter().chain([([300, 50, 12], Skeleton::Row)])
    {
        assert_plan(
            &format!("alone_{len}"),
            |device| nested_scans(device, shape),
            skeleton,
            "recurrence",
        )?;
        for (at, found) in nested_scans(device, shape)?.into_iter().enumerate() {
            let (mut since, mut greatest, mut sum) = (0.0, 0.0_f32, 0.0);
            for x in (0..=at / columns % len).rev().map(|back| digit(at - back * columns)) {
                since = x.min(1.0) * since + x;
                (greatest, sum) = (greatest.max(since), sum + x);
            }
            assert_eq!(found, greatest - (sum - digit(at)), "at {at} of {shape:?}");
        }
    }
    Ok(())
}

/// The sums of each column: of the digits before each, and of those since the last 0.
fn long_strips<D: Device>(device: &D, layout: AnyLayout) -> Result<(Vec<i32>, Vec<f32>)> {
    let x = device.tensor(&digits(layout.len()), layout)?;
    let (mut before, mut since) = (device.zero_tensor(layout)?, device.zero_tensor(layout)?);
    device.map_axes((&x, &mut before), [0], |(x, y)| y.set(x.to::<i32>().exclusive_cumsum()))?;
    device.map_axes((&x, &mut since), [0], |(x, y)| {
        y.set(Value::<f32>::recurrence(x.minimum(1.0), x));
    })?;
    Ok((device.read(&before)?, device.read(&since)?))
}

fn a_thread_takes_neighbouring_rows_of_long_strips<D: Device>(device: &D) -> Result<()> {
    for (rows, columns, is_static) in [(4096, 16, true), (3001, 9, false), (1025, 38, false)] {
        let layout = RowMajor::new((rows, columns)).to_any()?;
        let layout = if is_static { layout.specialized() } else { layout };
        let name = format!("strips_{columns}");
        assert_plan(&name, |device| long_strips(device, layout), Skeleton::Chain, "32 at a time")?;
        let x = digits(rows * columns);
        let (mut before, mut since) = (vec![0; x.len()], x.clone());
        for k in columns..x.len() {
            before[k] = before[k - columns] + x[k - columns] as i32;
            since[k] += x[k].min(1.0) * since[k - columns];
        }
        assert!(long_strips(device, layout)? == (before, since), "{columns}");
    }
    Ok(())
}

/// The sums of each column since its last 0, in 16 bits.
fn since_zero<D: Device>(device: &D, layout: AnyLayout) -> Result<Vec<f32>> {
    let halves = Vec::from_iter(digits(layout.len()).into_iter().map(f16::from_f32));
    let mut x = device.tensor(&halves, layout)?;
    device.map_axes(&mut x, [0], |x| {
        x.set(Value::<f32>::recurrence(x.get().minimum(1.0), x.get()))
    })?;
    Ok(Vec::from_iter(device.read(&x)?.into_iter().map(f32::from)))
}

/// Without it, ptxas puts off most of the loads until the elements before them have been merged.
#[test]
fn a_fence_follows_all_the_loads_of_a_round_of_columns() -> Result<()> {
    let layout = RowMajor::new((3001, 64)).to_any()?;
    let text = tilex::explain(|device| since_zero(device, layout))?[0].ptx();
    let (loads, rest) = text.split_once("pmevent 0").expect("a fence");
    assert!(loads.matches("ld.global.u16").count() >= 16 && !rest.contains("ld.global.u16"));
    Ok(())
}

fn few_columns_have_long_rounds<D: Device>(device: &D) -> Result<()> {
    use Skeleton::{Chain, Row};
    let cases = [
        (100, 2048, false, Row),
        (77, 2048, true, Row),
        (3001, 8, false, Chain),
        (2100, 10, true, Chain),
    ];
    for (rows, columns, is_static, skeleton) in cases {
        let layout = RowMajor::new((rows, columns)).to_any()?;
        let layout = if is_static { layout.specialized() } else { layout };
        let rounds = if skeleton == Row { "8 at a time" } else { "16 at a time" };
        assert_plan(
            &format!("long_rounds_{rows}"),
            |device| since_zero(device, layout),
            skeleton,
            rounds,
        )?;
        let mut since = digits(rows * columns);
        for k in columns..since.len() {
            since[k] += since[k].min(1.0) * since[k - columns];
        }
        since.iter_mut().for_each(|sum| *sum = f16::from_f32(*sum).into());
        assert!(since_zero(device, layout)? == since, "{rows} by {columns}");
    }
    Ok(())
}

fn short_rows<D: Device>(device: &D) -> Result<Vec<f32>> {
    let mut x = device.tensor(&digits(3001 * 9), (3001, 9))?;
    device.map_axes(&mut x, [1], |x| x.set(x.get().cumsum()))?;
    device.read(&x)
}

fn short_rows_are_staged<D: Device>(device: &D) -> Result<()> {
    assert_plan("short", short_rows, Skeleton::StagedReduce, "through shared memory")?;
    let mut expected = digits(3001 * 9);
    (0..expected.len()).filter(|k| k % 9 > 0).for_each(|k| expected[k] += expected[k - 1]);
    assert!(short_rows(device)? == expected);
    Ok(())
}

const WEIGHTS: usize = 40_000;

/// The place at which half of the weight in the nucleus has been passed.
fn middle_of_nucleus<D: Device>(device: &D) -> Result<u64> {
    let weights = device.tensor(&digits(WEIGHTS), (Const::<WEIGHTS>,))?;
    device.map_reduce(&weights, |x| {
        let running = x.ge(x.nucleus(0.5)).select(x, 0.0).cumsum();
        running.le(running.max() * 0.5).count()
    })
}

fn a_cluster_selects_and_scans<D: Device>(device: &D) -> Result<()> {
    assert_plan("cluster", middle_of_nucleus, Skeleton::Row, "in clusters of")?;
    let weights = digits(WEIGHTS);
    let from = |least: f32| weights.iter().map(move |&x| if x >= least { x } else { 0.0 });
    let holds_half = |&least: &f32| 2.0 * from(least).sum::<f32>() >= from(0.0).sum();
    let cut = (0..10).rev().map(|least| least as f32).find(holds_half).unwrap();
    let (half, mut running) = (from(cut).sum::<f32>() / 2.0, 0.0);
    let passed = from(cut).position(|x| {
        running += x;
        running > half
    });
    assert_eq!(Some(middle_of_nucleus(device)? as usize), passed);
    Ok(())
}

const ENDS: [u32; 6] = [2, 9, 9, 30_000, 30_040, 30_041];

fn twice_summed_rows<D: Device>(device: &D) -> Result<Vec<i64>> {
    let (mut x, ends) = (device.tensor(&[1_i64; 30_050], (30_050,))?, device.tensor(&ENDS, (6,))?);
    device.map_axes(x.view_mut().ragged(&ends)?, [1], |x| x.set(x.get().cumsum().cumsum()))?;
    device.read(&x)
}

fn the_pieces_of_a_ragged_row_follow_each_other<D: Device>(device: &D) -> Result<()> {
    assert_plan("pieces", twice_summed_rows, Skeleton::Teams, "only to total a scan")?;
    let mut expected = vec![1; 30_050];
    for ends in ENDS.windows(2) {
        (1..).zip(ends[0]..ends[1]).for_each(|(n, k)| expected[k as usize] = n * (n + 1) / 2);
    }
    assert!(twice_summed_rows(device)? == expected);
    Ok(())
}

const RUN: usize = 40_000;

fn one_long_row<D: Device>(device: &D) -> Result<Vec<f32>> {
    let (x, scale) = (device.tensor(&digits(RUN), (1, RUN))?, device.tensor(&[2.0_f32], (1, 1))?);
    let mut y = device.zero_tensor::<f32, _>((1, RUN))?;
    device.map_axes((&x, &scale, &mut y), [1], |(x, scale, y)| y.set((x * scale).cumsum()))?;
    device.read(&y)
}

fn a_run_beside_an_extent_of_1_has_its_steps_baked_in<D: Device>(device: &D) -> Result<()> {
    assert_plan("run", one_long_row, Skeleton::Chain, "Items: operand0 += i * 4")?;
    assert!(one_long_row(device)? == running(&digits(RUN), 0.0, |sum, x| sum + 2.0 * x));
    Ok(())
}

/// Each row's median, and its elements less the one at a rank of its own.
fn ranked<D: Device>(
    device: &D,
    matrix: Matrix,
    values: &[f32],
    kept: Option<&[usize]>,
) -> Result<[Vec<f32>; 2]> {
    let (height, width) = matrix.shape();
    let layout = dense(&[height, width]);
    let layout = kept.map_or(layout, |kept| layout.specialized_except(kept));
    let ranks = Vec::from_iter((0..matrix.rows).map(|row| 1 + row as u32));
    let (mut buffer, k) = (device.upload(values)?, device.tensor(&ranks, matrix.results())?);
    let mut medians = device.zero_tensor::<f32, _>(matrix.results())?;
    let operands = (ViewMut::new(&mut buffer, layout)?, &k, &mut medians);
    device.map_axes(operands, [matrix.axis], |(x, k, median)| {
        median.set(x.get().median());
        x.set(x.get() - x.get().to::<i8>().kth_largest(k).to::<f32>());
    })?;
    Ok([device.read(&medians)?, device.download(&buffer)?])
}

fn short_rows_are_sorted_in_registers<D: Device>(device: &D) -> Result<()> {
    let mut random = Random(6);
    for len in 2..=32 {
        let matrix = Matrix { rows: 150, len, axis: usize::from(len % 3 > 0) };
        let values = matrix.fill(|_, _| random.below(40) as f32 - 20.0);
        for kept in [None, Some(&[1 - matrix.axis][..])] {
            let call = |device: &DryRun| ranked(device, matrix, &values, kept);
            assert_plan("ranked", call, Skeleton::Row, "threads, 0 bytes of shared memory")?;
            let [medians, rest] = ranked(device, matrix, &values, kept)?;
            for (row, median) in medians.into_iter().enumerate() {
                let own = Vec::from_iter(matrix.row(&values, row).into_iter().map(f64::from));
                let sorted = plain::sorted(&own);
                assert_eq!(f64::from(median), plain::quantile(&sorted, 0.5), "{matrix:?}");
                let kth = plain::kth_largest(&sorted, 1 + row).unwrap();
                let expected = Vec::from_iter(own.iter().map(|x| (x - kth) as f32));
                assert_eq!(matrix.row(&rest, row), expected, "{matrix:?}");
            }
        }
    }
    Ok(())
}

/// The last packet of the last row reaches past it, into a part of the workspace that no step writes.
fn a_packet_may_overhang_the_last_ragged_row<D: Device>(device: &D) -> Result<()> {
    // The scratch, which has been written, is too small for so many.
    let (len, ends) = (200_000, device.tensor(&[5_u32, 2905], (2,))?);
    let x = device.tensor(&Vec::from_iter((0..3 * len).map(|k| (k % 3) as f32)), (len, 3))?;
    let mut y = device.zero_tensor::<f32, _>((1, 1, 3))?;
    device.map_axes((x.view().ragged(&ends)?, &mut y), [1], |(x, y)| {
        let sums = x.cumsum();
        y.set(x.quantile(0.25) + x.nucleus(0.5) + (sums - sums.max()).max())
    })?;
    assert_eq!(device.read(&y)?, [0.0, 2.0, 4.0]);
    Ok(())
}

mod edges {
    use super::*;

    on_every_device!(
        a_run_beside_an_extent_of_1_has_its_steps_baked_in,
        short_rows_are_sorted_in_registers,
        a_packet_may_overhang_the_last_ragged_row,
    );
}

on_every_device!(
    each_architecture:
    two_filters_are_packed,
    columns_are_chained_or_taken_alone,
    short_rows_and_narrow_columns_have_a_thread_each,
    a_thread_takes_neighbouring_rows_of_long_strips,
    few_columns_have_long_rounds,
    short_rows_are_staged,
    a_cluster_selects_and_scans,
    the_pieces_of_a_ragged_row_follow_each_other,
);
