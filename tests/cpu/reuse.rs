//! Results that share an operand are what each would be in a call of its own.

use rayon::ThreadPoolBuilder;
use tilex::{AnyLayout, ConvertTo, Cpu, Device, Real, Result, Value, View, ViewMut};
use tilex::{bf16, e4m3, f16};

use crate::common::{Random, row_major};

/// From a weight, a vector's element, and the scale of a vector's row.
type Formula = fn([Value<f32>; 3]) -> Value<f32>;

/// The values are small and whole, so that each sum is exact in any order.
fn small<T: Real>(random: &mut Random, len: usize) -> Vec<T> {
    (0..len).map(|_| (random.below(9) as f32 - 4.0).convert()).collect()
}

/// The shape is that of vectors, rows, and the groups of a row and their length, which are reduced.
fn check<T: Real>(
    [vectors, rows, groups, len]: [usize; 4],
    by_columns: bool,
    per_element: bool,
    formula: Formula,
) -> Result<()> {
    let (random, row) = (&mut Random(len as u64), groups * len);
    let (w, x) = (small::<T>(random, rows * row), small::<f32>(random, vectors * row));
    let scales = small::<f32>(random, vectors * rows * groups);
    let strides = if by_columns { [1, len * rows, rows] } else { [row, len, 1] };
    let layout = AnyLayout::new(&[rows, groups, len], &strides.map(|stride| stride as isize), 0)?;
    let run = |cpu: Cpu, first: usize, count: usize| {
        let shape = [count, rows, groups, len];
        let shape = if per_element { &shape[..] } else { &shape[..2] };
        let mut y = vec![f32::NAN; shape.iter().product()];
        let operands = (
            View::new(&w, &layout)?,
            View::new(&x[first * row..], row_major(&[count, 1, groups, len]))?,
            View::new(&scales[first * rows * groups..], row_major(&[count, rows, groups, 1]))?,
            ViewMut::new(&mut y, row_major(shape))?,
        );
        cpu.map_axes(operands, [2, 3], |(w, x, scale, y)| {
            y.set(formula([w.to::<f32>(), x, scale]))
        })?;
        Ok(y)
    };
    let apart: Result<Vec<_>> = (0..vectors).map(|vector| run(Cpu::new(), vector, 1)).collect();
    let expected = apart?.concat();
    for (cpu, threads) in Cpu::with_each_instruction_set().zip([1, 3, 2]) {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build().expect("a pool");
        let shape = [vectors, rows, groups, len];
        assert!(pool.install(|| run(cpu, 0, vectors))? == expected, "{cpu:?}: {shape:?}");
    }
    Ok(())
}

#[test]
fn a_matrix_times_several_vectors() -> Result<()> {
    let formulas: [Formula; 4] = [
        |[w, x, _]| (w * x).sum(),
        |[w, x, scale]| ((w - 3.0) * scale * x).sum(),
        |[w, x, scale]| ((w - scale) * x).sum(),
        |[w, x, _]| (w.abs() * x).sum() - (w * (x + 1.0)).sum(),
    ];
    let shapes = [
        [2, 2, 1, 16],
        [3, 7, 1, 19],
        [8, 9, 3, 83],
        [16, 21, 5, 32],
        [19, 37, 1, 130],
        [5, 6, 1, 4200],
    ];
    for (shape, formula) in
        shapes.into_iter().flat_map(|shape| formulas.map(|formula| (shape, formula)))
    {
        for check in [check::<bf16>, check::<f16>, check::<e4m3>, check::<i8>] {
            check(shape, false, false, formula)?;
        }
        check::<f32>(shape, true, false, formula)?;
    }
    Ok(())
}

/// Each shared operand is too large for a cache. Its rows take one block, several, or several threads.
#[test]
fn any_formula_may_share_a_large_operand() -> Result<()> {
    let formulas: [(bool, Formula); 6] = [
        (false, |[w, x, _]| (w * x).sum()),
        (false, |[w, x, scale]| (w.abs() - x * scale).abs().sum() + w.min()),
        (false, |[w, x, _]| (w * 9.0 + x).argmax().to::<f32>()),
        (false, |[w, x, _]| ((w - w.max()) * (x + w - (x * w).max())).sum()),
        (true, |[w, x, _]| w * x - (w + x).sum()),
        (true, |[w, x, scale]| w.abs() * x + scale),
    ];
    for (shape, by_columns) in [
        ([3, 67, 1, 500], false),
        ([2, 4, 3, 3001], false),
        ([3, 1, 1, 90_001], false),
        ([5, 530, 2, 33], true),
    ] {
        for (per_element, formula) in formulas {
            check::<f64>(shape, by_columns, per_element, formula)?;
        }
    }
    Ok(())
}

#[test]
fn one_vector_among_several_may_need_its_scale_first() -> Result<()> {
    let (cpu, [vectors, rows, len]) = (Cpu::new(), [3, 6, 64]);
    let (large, scale) = (2_f32.powi(120), 2_f32.powi(-100));
    let (code, x) = (|row: usize| 100 + row as i8, [1.0, large, -2.0]);
    let codes: Vec<_> = (0..rows * len).map(|at| code(at / len)).collect();
    let xs: Vec<_> = (0..vectors * len).map(|at| x[at / len]).collect();
    let (codes, xs) = (cpu.tensor(&codes, (rows, len))?, cpu.tensor(&xs, (vectors, 1, len))?);
    let mut y = cpu.zero_tensor::<f32, _>((vectors, rows))?;
    cpu.map_axes((&codes, &xs, &mut y), [2], |(code, x, y)| {
        y.set((code.to::<f32>() * scale * x).sum())
    })?;
    let expected = |at: usize| f32::from(code(at % rows)) * scale * x[at / rows] * len as f32;
    assert_eq!(cpu.read(&y)?, (0..vectors * rows).map(expected).collect::<Vec<_>>());
    Ok(())
}
