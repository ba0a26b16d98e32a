//! Scans and selections whose rows threads share.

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
