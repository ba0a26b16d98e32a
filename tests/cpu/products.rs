//! Sums of products, which have kernels of their own, give what a plain loop does.

use tilex::{
    AnyLayout, ConvertTo, Cpu, Device, Real, Value, View, ViewMut, bf16, e2m1, e4m3, f16, i4, u4,
};

use crate::common::{Random, row_major};

/// Rows, groups and the length of a group: with and without a tail, in one block and in several.
const SHAPES: [[usize; 3]; 8] = [
    [1, 1, 16],
    [70, 1, 19],
    [31, 1, 576],
    [9, 12, 128],
    [5, 67, 16],
    [3, 5, 83],
    [5, 33, 130],
    [2, 1, 4097],
];

/// From a weight, its group's zero and scale, and the vector's element.
type Term<T> = fn([T; 4]) -> T;

macro_rules! terms {
    ($($term:expr),*) => { [$(($term as Term<Value<f32>>, $term as Term<f32>)),*] };
}

/// `weights` are small and whole, so that each sum is exact in any order. `sum` takes the other operands.
fn check(
    weights: &[f32],
    shape @ [rows, groups, group]: [usize; 3],
    sum: impl Fn(Cpu, [View<'_, Cpu, f32, AnyLayout>; 3], &mut [f32], Term<Value<f32>>),
) {
    let terms = terms![
        |[w, _, _, x]| w * x,
        |[w, _, _, _]| w * w,
        |[w, zero, _, x]| x * (w - zero),
        |[w, zero, scale, x]| (w - zero) * x * scale,
        |[w, _, scale, x]| scale * (w - 3.0) * x
    ];
    let random = &mut Random(1);
    let mut small = |len| (0..len).map(|_| random.below(7) as f32 - 3.0).collect::<Vec<_>>();
    let (zeros, scales, x) = (small(rows), small(rows * groups), small(groups * group));
    for (number, (term, plain)) in terms.into_iter().enumerate() {
        let mut expected = vec![0.0; rows];
        for (at, &w) in weights.iter().enumerate() {
            let row = at / x.len();
            expected[row] += plain([w, zeros[row], scales[at / group], x[at % x.len()]]);
        }
        for cpu in Cpu::with_each_instruction_set() {
            let others = [
                View::new(&zeros, row_major(&[rows, 1, 1])).unwrap(),
                View::new(&scales, row_major(&[rows, groups, 1])).unwrap(),
                View::new(&x, row_major(&[groups, group])).unwrap(),
            ];
            let mut sums = vec![f32::NAN; rows];
            sum(cpu, others, &mut sums, term);
            assert_eq!(sums, expected, "{cpu:?}: term {number} of {shape:?}");
        }
    }
}

macro_rules! sum_with {
    ($weights:expr) => {
        |cpu, [zeros, scales, x], sums, term| {
            let layout = row_major(&[sums.len()]);
            let operands = ($weights, zeros, scales, x, ViewMut::new(sums, layout).unwrap());
            cpu.map_axes(operands, [1, 2], |(w, zero, scale, x, y)| {
                y.set(term([w.to::<f32>(), zero, scale, x]).sum())
            })
            .unwrap()
        }
    };
}

#[test]
fn weights_of_each_type() {
    macro_rules! of {
        ($($type:ty),*) => {$(
            for (seed, shape) in (0..).zip(SHAPES) {
                let (weights, values) = weights::<$type>(seed, shape);
                check(&values, shape, sum_with!(View::new(&weights, row_major(&shape)).unwrap()));
            }
        )*};
    }
    fn weights<T: Real>(seed: u64, shape: [usize; 3]) -> (Vec<T>, Vec<f32>) {
        let mut random = Random(seed);
        let next = |_| (random.below(15) as f32 - 7.0).convert();
        let weights: Vec<T> = (0..shape.iter().product()).map(next).collect();
        let values = weights.iter().map(|&w| w.convert()).collect();
        (weights, values)
    }
    of!(f32, bf16, f16, e4m3, i8, u8);
}

#[test]
fn weights_of_half_a_byte() {
    macro_rules! of {
        ($($type:ty: $decode:expr),*) => {$(
            for shape in SHAPES {
                let (len, mut random) = (shape.iter().product::<usize>(), Random(2));
                let bytes: Vec<_> = (0..len / 2 + 1).map(|_| random.below(256) as u8).collect();
                // They start in the middle of a byte.
                let values: Vec<f32> =
                    (1..=len).map(|at| bytes[at / 2] >> (at % 2 * 4) & 15).map($decode).collect();
                let weights = || View::from_bytes::<$type>(&bytes, 1, row_major(&shape)).unwrap();
                check(&values, shape, sum_with!(weights()));
            }
        )*};
    }
    of!(
        u4: f32::from,
        i4: |code| i8::from(i4::from_bits(code)).into(),
        e2m1: |code| e2m1::from_bits(code).to_f32()
    );
}

#[test]
fn weights_in_any_layout() {
    let random = &mut Random(3);
    for shape in SHAPES.repeat(3) {
        let placed = random.layout(&shape);
        let weights: Vec<_> = (0..placed.buffer_len).map(|_| random.below(9) as u8).collect();
        let values: Vec<_> = placed.offsets.iter().map(|&at| f32::from(weights[at])).collect();
        check(&values, shape, sum_with!(View::new(&weights, &placed.layout).unwrap()));
    }
}

#[test]
fn a_vector_times_a_matrix() {
    macro_rules! of {
        ($($type:ty),*) => {$(
            for shape in [[1, 16], [3, 19], [577, 40], [70, 130], [9, 2049], [22, 4100]] {
                check::<$type>(shape, |cpu, w, x, y| {
                    cpu.map_axes((w, x, y), [0], |(w, x, y)| y.set((x * w.to::<f32>()).sum()))
                });
            }
        )*};
    }
    fn check<T: Real>(
        shape @ [rows, columns]: [usize; 2],
        sum: impl Fn(
            Cpu,
            View<'_, Cpu, T, &AnyLayout>,
            View<'_, Cpu, f32, AnyLayout>,
            ViewMut<'_, Cpu, f32, AnyLayout>,
        ) -> tilex::Result<()>,
    ) {
        let random = &mut Random(rows as u64);
        let x: Vec<_> = (0..rows).map(|_| random.below(7) as f32 - 3.0).collect();
        let placed = random.layout(&shape);
        let (len, dense) = (rows * columns, row_major(&shape));
        let next = |_| (random.below(15) as f32 - 7.0).convert();
        let weights: Vec<T> = (0..placed.buffer_len.max(len)).map(next).collect();
        for (layout, offsets) in [(&dense, (0..len).collect()), (&placed.layout, placed.offsets)] {
            let mut expected = vec![0.0; columns];
            for (at, offset) in offsets.into_iter().enumerate() {
                expected[at % columns] +=
                    x[at / columns] * ConvertTo::<f32>::convert(weights[offset]);
            }
            for cpu in Cpu::with_each_instruction_set() {
                let mut sums = vec![f32::NAN; columns];
                let (w, x) = (View::new(&weights, layout), View::new(&x, row_major(&[rows, 1])));
                let y = ViewMut::new(&mut sums, row_major(&[columns]));
                sum(cpu, w.unwrap(), x.unwrap(), y.unwrap()).unwrap();
                assert!(sums == expected, "{cpu:?}: {layout:?}");
            }
        }
    }
    of!(f32, bf16, f16, e4m3, i8, u8);
}

/// Added one after another, these terms would be far outside the tolerance.
#[test]
fn a_long_vector_times_a_matrix_is_accurate() -> tilex::Result<()> {
    let (cpu, rows) = (Cpu::new(), 1 << 17);
    let w = cpu.tensor(&vec![0.1_f32; rows * 16], (rows, 16))?;
    let (x, mut y) =
        (cpu.tensor(&vec![1.0_f32; rows], (rows, 1))?, cpu.zero_tensor::<f32, _>((16,))?);
    cpu.map_axes((&w, &x, &mut y), [0], |(w, x, y)| y.set((w * x).sum()))?;
    for sum in cpu.read(&y)? {
        assert!((sum / (0.1 * rows as f32) - 1.0).abs() < 1e-6, "{sum}");
    }
    Ok(())
}

#[test]
fn a_scale_keeps_wide_factors_in_range() -> tilex::Result<()> {
    let (x, large) = ([2_f32.powi(70); 64], 2_f32.powi(46));
    let x = View::new(&x, row_major(&[64]))?;
    assert_eq!(Cpu::new().map_reduce(x, |x| (x * 2_f32.powi(-100) * x).sum())?, large);
    Ok(())
}
