//! Results have the same bits at any thread count, address and instruction set.

use tilex::op::{self, ReductionOp, Transform};
use tilex::{
    ColMajor, Complex, ConvertTo, Cpu, Device, Element, Layout, RowMajor, View, ViewMut, bf16, f16,
};

use crate::common::{Random, on_threads, row_major};

/// Values of mixed size and sign, whose sum depends on the order of adding.
fn mixed(len: usize) -> Vec<f32> {
    let mut random = Random(1);
    let mut next = || (random.below(2_000_001) as f32 - 1e6) / (1 << random.below(24)) as f32;
    (0..len).map(|_| next()).collect()
}

fn sum_bits(cpu: Cpu, data: &[f32], shape: &[usize], axis: usize) -> Vec<u32> {
    let mut kept = shape.to_vec();
    kept.remove(axis);
    let mut sums = vec![0.0_f32; kept.iter().product()];
    let destination = ViewMut::new(&mut sums, row_major(&kept)).unwrap();
    cpu.reduce_axes(
        ReductionOp::Sum,
        View::new(data, row_major(shape)).unwrap(),
        [axis],
        destination,
    )
    .unwrap();
    sums.into_iter().map(f32::to_bits).collect()
}

#[test]
fn float_sums() {
    let data = mixed(1_200_000);
    let forward: f32 = data.iter().sum();
    assert_ne!(forward, data.iter().rev().sum(), "the order must matter, or this proves nothing");
    let shifted = [&[0.0; 3], &data[..]].concat();

    let cases: [(&[usize], usize); 5] = [
        (&[1_200_000], 0),
        (&[400_000, 3], 0),
        (&[1200, 1000], 0),
        (&[1200, 1000], 1),
        (&[4, 300_000], 1),
    ];
    for (shape, axis) in cases {
        let expected = on_threads(1, || sum_bits(Cpu::new(), &data, shape, axis));
        for (cpu, threads) in Cpu::with_each_instruction_set().zip([5, 2, 3]) {
            let got = on_threads(threads, || sum_bits(cpu, &shifted[3..], shape, axis));
            assert!(got == expected, "{cpu:?} on {threads} threads: axis {axis} of {shape:?}");
        }
    }
}

#[test]
fn sums_of_products() {
    let data = mixed(600_000);
    let bits = |cpu: Cpu, rows: usize| {
        let (len, mut sums) = (data.len() / rows, vec![0.0_f32; rows]);
        let operands = (
            View::new(&data, row_major(&[rows, len])).unwrap(),
            View::new(&data[data.len() - len..], row_major(&[len])).unwrap(),
            ViewMut::new(&mut sums, row_major(&[rows])).unwrap(),
        );
        cpu.map_axes(operands, [1], |(w, x, y)| y.set((w * x).sum())).unwrap();
        let mut column_sums = vec![0.0_f32; len];
        let operands = (
            View::new(&data, row_major(&[rows, len])).unwrap(),
            View::new(&data[..rows], row_major(&[rows, 1])).unwrap(),
            ViewMut::new(&mut column_sums, row_major(&[len])).unwrap(),
        );
        cpu.map_axes(operands, [0], |(w, x, y)| y.set((w * x).sum())).unwrap();
        sums.into_iter().chain(column_sums).map(f32::to_bits).collect::<Vec<_>>()
    };
    for rows in [2, 600] {
        let expected = on_threads(1, || bits(Cpu::new(), rows));
        for (cpu, threads) in Cpu::with_each_instruction_set().zip([5, 2, 3]) {
            assert!(on_threads(threads, || bits(cpu, rows)) == expected, "{cpu:?}: {rows} rows");
        }
    }
}

/// The destination is large enough for stores that bypass the caches.
#[test]
fn threads_share_large_transforms() -> tilex::Result<()> {
    fn check<T: ConvertTo<f64>>(
        input: &[T],
        layout: impl Layout,
        place: impl Fn(usize) -> usize,
    ) -> tilex::Result<()> {
        // Shifted, so that the destination's rows start anywhere in a cache line.
        let mut output = vec![-1.0; input.len() + 2];
        let source = View::new(input, RowMajor::new(SHAPE))?;
        let destination = ViewMut::with_offset(&mut output, 1, layout)?;
        on_threads(4, || Cpu::new().transform(op::Identity, source, destination))?;
        assert!((0..input.len()).all(|at| output[1 + place(at)] == at as f64));
        assert_eq!([output[0], output[input.len() + 1]], [-1.0; 2]);
        Ok(())
    }
    const SHAPE: (usize, usize) = (2179, 2063);

    let narrow: Vec<u32> = (0..(SHAPE.0 * SHAPE.1) as u32).collect();
    let wide: Vec<f64> = narrow.iter().copied().map(f64::from).collect();
    check(&narrow, RowMajor::new(SHAPE), |at| at)?;
    check(&wide, RowMajor::new(SHAPE), |at| at)?;
    check(&wide, ColMajor::new(SHAPE), |at| at % SHAPE.1 * SHAPE.0 + at / SHAPE.1)
}

/// Asserts that each instruction set gives what `rule` does. `Debug` tells zeros apart, but not NaNs.
fn agrees<T: Element, U: Element>(
    operator: impl Transform<T, U>,
    input: &[T],
    rule: impl Fn(T) -> U,
) {
    let layout = RowMajor::new((input.len(),));
    for cpu in Cpu::with_each_instruction_set() {
        let mut output = vec![U::default(); input.len()];
        let destination = ViewMut::new(&mut output, layout).unwrap();
        cpu.transform(operator, View::new(input, layout).unwrap(), destination).unwrap();
        for (&operand, got) in input.iter().zip(output) {
            let expected = rule(operand);
            let is_same = got == expected && got != U::default()
                || format!("{got:?}") == format!("{expected:?}");
            assert!(is_same, "{cpu:?}: {operand:?} gave {got:?}, not {expected:?}");
        }
    }
}

/// Floats of every exponent, with the neighbours of each tie of `f16` and `bf16`.
fn edges() -> Vec<f32> {
    let fractions = [0, 0x1000, 0x3000, 0x8000, 0x1_8000, 0x40_0000, 0x7F_8000, 0x7F_F000];
    let centres = (0..512).flat_map(|high: u32| fractions.map(|fraction| high << 23 | fraction));
    centres.flat_map(|bits| [bits.wrapping_sub(1), bits, bits + 1]).map(f32::from_bits).collect()
}

#[test]
fn short_floats_convert_alike() {
    agrees(op::Identity, &(0..=u16::MAX).map(f16::from_bits).collect::<Vec<_>>(), f16::to_f32);
    agrees(op::Identity, &edges(), f16::from_f32);
    agrees(op::Identity, &edges(), bf16::from_f32);
}

#[test]
fn floats_saturate_alike() {
    let narrow = edges();
    let wide: Vec<_> =
        narrow.iter().flat_map(|&x| [f64::from(x), f64::from(x).next_down()]).collect();
    macro_rules! check {
        ($($integer:ty),*) => {$(
            agrees(op::Identity, &narrow, |x| x as $integer);
            agrees(op::Identity, &wide, |x| x as $integer);
        )*};
    }
    check!(i8, u8, i16, u16, i32, u32, i64, u64);
}

#[test]
fn arithmetic_rounds_alike() {
    let reals = [mixed(2000), edges()].concat();
    agrees(op::Affine { scale: 0.1, shift: -0.3 }, &reals, |x| x.mul_add(0.1, -0.3));
    agrees(op::Round, &reals, f32::round_ties_even);
    agrees(op::Sqrt, &reals, f32::sqrt);
    let complex: Vec<_> = reals.windows(2).map(|pair| Complex::new(pair[0], pair[1])).collect();
    agrees(op::NormSqr, &complex, |z| z.re * z.re + z.im * z.im);
    agrees(op::Square, &complex, |z| {
        Complex::new(z.re * z.re - z.im * z.im, z.re * z.im + z.im * z.re)
    });
}
