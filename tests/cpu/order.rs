//! Scans and selections: rows that threads share, and each of the ways that the kernels take.

use tilex::{Cpu, Device, Value};

use crate::common::{Random, on_threads, view, view_mut};

const LEN: usize = 300_000;

/// One row, a few along each axis, and two axes with a kept one between them.
const SHAPES: [(&[usize], &[usize]); 4] =
    [(&[LEN], &[0]), (&[2, LEN / 2], &[1]), (&[LEN / 3, 3], &[0]), (&[500, 2, 300], &[0, 2])];

fn scanned(
    cpu: Cpu,
    x: &[f64],
    (shape, axes): (&[usize], &[usize]),
    formula: fn(Value<f64>) -> Value<f64>,
) -> Vec<u64> {
    let mut y = x.to_vec();
    cpu.map_axes(view_mut(&mut y, shape), axes, |y| y.set(formula(y.get()))).unwrap();
    y.into_iter().map(f64::to_bits).collect()
}

#[test]
fn float_scans_have_the_same_bits_at_any_thread_count() {
    let mut random = Random(1);
    let x = Vec::from_iter(
        (0..LEN).map(|_| (random.bits() >> 11) as f64 / (1_u64 << (50 + random.below(12))) as f64),
    );
    let formulas: [fn(Value<f64>) -> Value<f64>; 3] = [
        |x| x.cumsum(),
        |x| Value::recurrence((x * 1e-7 + 1.0).cumprod().recip(), x.exclusive_cumsum()),
        |x| {
            let sums = (x - x.mean()).to::<f32>().cumsum();
            (sums - sums.kth_largest(1000)).cummax().to::<f64>() + sums.to::<f64>()
        },
    ];
    for shape in SHAPES {
        for (number, formula) in formulas.into_iter().enumerate() {
            let expected = on_threads(1, || scanned(Cpu::new(), &x, shape, formula));
            for (cpu, threads) in Cpu::with_each_instruction_set().zip([5, 3]) {
                let found = on_threads(threads, || scanned(cpu, &x, shape, formula));
                assert!(found == expected, "{cpu:?} on {threads} threads: {number} of {shape:?}");
            }
        }
    }
}

#[test]
fn threads_share_nested_scans_and_their_selections() {
    let mut random = Random(2);
    let x = Vec::from_iter((0..LEN).map(|_| random.bits()));
    let (mut sum, mut greatest, mut total) = (0_u64, 0, 0_u64);
    let expected = Vec::from_iter(x.iter().map(|&x| {
        sum = sum.wrapping_add(x);
        greatest = greatest.max(sum);
        total = total.wrapping_add(greatest ^ x);
        total
    }));
    let mut sorted = expected.clone();
    sorted.sort_unstable();
    for threads in [1, 4] {
        let mut y = vec![0_u64; LEN];
        let kth = on_threads(threads, || {
            Cpu::new().map_reduce((view(&x, &[LEN]), view_mut(&mut y, &[LEN])), |(x, y)| {
                let totals = (x.cumsum().cummax() ^ x).cumsum();
                y.set(totals);
                totals.kth_largest(LEN / 3)
            })
        });
        assert!(y == expected && kth == Ok(sorted[LEN - LEN / 3]), "{threads} threads");
    }
}

#[test]
fn columns_of_any_number_are_scanned() {
    let mut random = Random(3);
    for width in [2, 4, 7, 16, 23, 1024, 2071] {
        let (lines, shape) = (131, &[131, width]);
        let x = Vec::from_iter((0..lines * width).map(|_| random.below(100) as f32));
        let mut sums = x.clone();
        (width..x.len()).for_each(|at| sums[at] += sums[at - width]);
        for cpu in Cpu::with_each_instruction_set() {
            let (mut with, mut before) = (x.clone(), x.clone());
            let operands =
                (view(&x, shape), view_mut(&mut with, shape), view_mut(&mut before, shape));
            let call = cpu.map_axes(operands, [0], |(x, with, before)| {
                with.set(x.cumsum());
                before.set(x.exclusive_cumsum());
            });
            call.unwrap();
            assert!(with == sums, "{cpu:?}: {width}");
            assert!(
                before[..width] == vec![0.0; width] && before[width..] == sums[..x.len() - width]
            );
        }
    }
}

#[test]
fn a_sum_wraps_only_where_every_use_truncates_it() {
    type Pair = (fn(Value<i64>) -> Value<i64>, fn(i64) -> i64);

    let mut random = Random(4);
    let x = Vec::from_iter((0..2 * LEN).map(|_| random.bits() as i32));
    for (shape, axis, step) in [([1, 2 * LEN], 1, 1), ([LEN / 10, 20], 0, 20)] {
        let mut sums = Vec::from_iter(x.iter().map(|&x| i64::from(x)));
        (step..x.len()).for_each(|at| sums[at] += sums[at - step]);
        let formulas: [Pair; 3] = [
            (|sum| sum.to::<i32>().to::<i64>(), |sum| (sum as i32).into()),
            (|sum| sum.to::<u8>().to::<i64>(), |sum| (sum as u8).into()),
            (|sum| sum.to::<u32>().to::<i64>() + sum, |sum| i64::from(sum as u32) + sum),
        ];
        for ((formula, plain), threads) in formulas.into_iter().zip([3, 1, 2]) {
            let mut y = vec![0_i64; x.len()];
            let operands = (view(&x, &shape), view_mut(&mut y, &shape));
            on_threads(threads, || {
                Cpu::new().map_axes(operands, [axis], |(x, y)| y.set(formula(x.cumsum())))
            })
            .unwrap();
            assert!(
                y.into_iter().eq(sums.iter().copied().map(plain)),
                "{shape:?} on {threads} threads"
            );
        }
    }
}

#[test]
fn a_selection_finds_any_rank_among_keys_in_any_order() {
    let orders: [fn(u64, u64) -> u64; 6] = [
        |_, bits| bits,
        |at, _| at,
        |at, _| !at,
        |_, _| u64::MAX,
        |_, bits| (bits >> 63).wrapping_neg(),
        |_, bits| 1 << (bits >> 58),
    ];
    let mut random = Random(5);
    for (number, order) in orders.into_iter().enumerate() {
        for len in [2, 16, 17, 65, 1025, 16_384, 40_000] {
            let wide = Vec::from_iter((0..len as u64).map(|at| order(at, random.bits())));
            let narrow = Vec::from_iter(wide.iter().map(|&key| key as u32));
            let (mut wide_order, mut narrow_order) = (wide.clone(), narrow.clone());
            wide_order.sort_unstable();
            narrow_order.sort_unstable();
            for cpu in Cpu::with_each_instruction_set() {
                for k in [1, len / 2, 1 + random.below(len), len] {
                    let operands = (view(&wide, &[len]), view(&narrow, &[len]));
                    let found =
                        cpu.map_reduce(operands, |(a, b)| (a.kth_largest(k), b.kth_largest(k)));
                    assert_eq!(
                        found,
                        Ok((wide_order[len - k], narrow_order[len - k])),
                        "{number}: {k} of {len}"
                    );
                }
            }
        }
    }
}

#[test]
fn short_rows_each_have_their_own_rank() {
    let mut random = Random(6);
    for (len, rows) in [(2, 700), (9, 7), (9, 301), (31, 40), (33, 40)] {
        let x = Vec::from_iter((0..len * rows).map(|_| random.below(40) as f32 - 20.0));
        let ranks = Vec::from_iter((0..rows).map(|_| 1 + random.below(len + 1) as u32));
        let expected = Vec::from_iter((0..rows).map(|row| {
            let mut own = Vec::from_iter(x[row * len..][..len].iter().copied());
            own.sort_by(|a, b| b.total_cmp(a));
            own[len.min(ranks[row] as usize) - 1]
        }));
        for cpu in Cpu::with_each_instruction_set() {
            let (mut narrow, mut wide) = (vec![0.0_f32; rows], vec![0.0_f32; rows]);
            let operands = (
                view(&x, &[rows, len]),
                view(&ranks, &[rows, 1]),
                view_mut(&mut narrow, &[rows]),
                view_mut(&mut wide, &[rows]),
            );
            let call = cpu.map_axes(operands, [1], |(x, k, narrow, wide)| {
                narrow.set(x.kth_largest(k));
                wide.set((x.to::<f64>() + 0.5).kth_largest(k) - 0.5);
            });
            call.unwrap();
            assert!(narrow == expected && wide == expected, "{cpu:?}: {rows} of {len}");
        }
    }
}
