//! ndarray's arrays as views. ndarray's own indexing is the reference.

use std::sync::Barrier;

use ndarray::{
    Array, Array1, Array2, ArrayD, ArrayView, ArrayViewD, Axis, IxDyn, ShapeBuilder, Slice, arr0,
    array, s,
};
use tilex::interop::ndarray_017::{to_array, to_tensor, view, view_mut};
use tilex::{Cpu, Device, Error, Layout, LayoutError, Result, op};

fn counting(shape: &[usize]) -> ArrayD<i32> {
    let len = shape.iter().product::<usize>() as i32;
    Array::from_iter(1..=len).into_shape_with_order(shape).unwrap()
}

/// Whole, reversed, stepped, both, one element, and none.
fn slices() -> [Slice; 6] {
    [(0, None, 1), (0, None, -1), (1, None, 2), (0, None, -3), (2, Some(3), -1), (1, Some(1), -1)]
        .map(|(start, end, step)| Slice::new(start, end, step))
}

fn every_cut() -> impl Iterator<Item = [Slice; 3]> {
    (0..216).map(|case| [case / 36, case / 6 % 6, case % 6].map(|choice| slices()[choice]))
}

fn assert_reads_as_ndarray(array: ArrayViewD<'_, i32>) -> Result<()> {
    let (cpu, source) = (Cpu::new(), view(array.view())?);
    let mut copy = ArrayD::from_elem(array.shape(), -1);
    cpu.transform(op::Identity, source, view_mut(&mut copy)?)?;
    assert_eq!(copy, array);
    assert_eq!(cpu.reduce(op::Sum, source)?, array.sum().into());
    for axis in 0..array.ndim() {
        let expected = array.sum_axis(Axis(axis));
        let mut sums = ArrayD::from_elem(expected.shape(), -1);
        cpu.reduce_axes(op::Sum, source, [axis], view_mut(&mut sums)?)?;
        assert_eq!(sums, expected);
    }
    Ok(())
}

#[test]
fn any_slice_is_read() -> Result<()> {
    let array = counting(&[4, 5, 19]);
    every_cut().try_for_each(|cut| {
        let part = array.slice_each_axis(|axis| cut[axis.axis.index()]);
        assert_reads_as_ndarray(part.view())?;
        assert_reads_as_ndarray(part.permuted_axes(vec![2, 0, 1]))
    })
}

#[test]
fn any_slice_is_written_and_its_gaps_are_not() -> Result<()> {
    for cut in every_cut() {
        let (mut array, mut expected) = (counting(&[4, 5, 19]), counting(&[4, 5, 19]));
        let mut part = expected.slice_each_axis_mut(|axis| cut[axis.axis.index()]);
        let values = counting(part.shape());
        part.assign(&-&values);
        let part = array.slice_each_axis_mut(|axis| cut[axis.axis.index()]);
        Cpu::new().transform(op::Neg, view(&values)?, view_mut(part)?)?;
        assert_eq!(array, expected);
    }
    Ok(())
}

#[test]
fn broadcasts_diagonals_and_scalars_are_read() -> Result<()> {
    let matrix = counting(&[3, 4]);
    let column = matrix.slice(s![..;-1, 1..2]);
    assert_reads_as_ndarray(column.broadcast(IxDyn(&[2, 3, 5])).unwrap())?;
    assert_reads_as_ndarray(column.broadcast(IxDyn(&[3, 0])).unwrap())?;
    assert_reads_as_ndarray(matrix.diag().into_dyn())?;
    assert_reads_as_ndarray(arr0(7).into_dyn().view())
}

#[test]
fn a_stride_that_is_never_taken_may_be_anything() -> Result<()> {
    let shape = (2, 1, 3).strides((3, isize::MAX as usize, 1));
    let array = ArrayView::from_shape(shape, &[1, 2, 3, 4, 5, 6]).unwrap();
    assert_reads_as_ndarray(array.into_dyn())?;
    assert!(view(array)?.merge(0, 2)?.layout().to_any()?.shape().eq([6]));
    Ok(())
}

#[test]
fn positions_are_in_the_arrays_order() -> Result<()> {
    let array = array![1, 9, 3, 4];
    assert_eq!(Cpu::new().reduce(op::ArgMax, view(array.slice(s![..;-1]))?)?, 2);
    Ok(())
}

#[test]
fn a_shared_array_is_unshared_before_it_is_written() -> Result<()> {
    let original = Array1::from(vec![1, 2]).into_shared();
    let mut clone = original.clone();
    Cpu::new().transform_in_place(op::Neg, view_mut(&mut clone)?)?;
    assert_eq!((original.to_vec(), clone.to_vec()), (vec![1, 2], vec![-1, -2]));
    Ok(())
}

#[test]
fn rank_16_is_the_limit() -> Result<()> {
    assert_reads_as_ndarray(counting(&[[1; 8], [2; 8]].concat()).view())?;
    let mut array = counting(&[1; 17]);
    for error in [view(&array).unwrap_err(), view_mut(&mut array).unwrap_err()] {
        assert!(matches!(error, Error::Layout(LayoutError::RankTooHigh { rank: 17, .. })));
    }
    Ok(())
}

/// A back end that wrote a gap back as it had read it would lose some of the other thread's steps.
#[test]
fn two_threads_write_the_even_and_the_odd_columns() {
    let (rows, rounds) = if cfg!(miri) { (3, 2) } else { (64, 200) };
    let mut array = Array2::<f32>::zeros((rows, 131));
    let (even, odd) = array.multi_slice_mut((s![.., ..;2], s![..;-1, 1..;2]));
    let start = &Barrier::new(2);
    std::thread::scope(|scope| {
        for (columns, shift) in [(even, 1.0), (odd, -2.0)] {
            let mut columns = view_mut(columns).unwrap();
            scope.spawn(move || {
                start.wait();
                for _ in 0..rounds {
                    let step = op::Affine { scale: 1.0, shift };
                    Cpu::new().transform_in_place(step, columns.reborrow()).unwrap();
                }
            });
        }
    });
    let expected = |(_, column): (usize, usize)| [1.0, -2.0][column % 2] * rounds as f32;
    assert_eq!(array, Array2::from_shape_fn((rows, 131), expected));
}

#[test]
fn a_formula_takes_any_slices_and_broadcasts_as_ndarray_does() -> Result<()> {
    let source = counting(&[19, 5, 4]).reversed_axes();
    for cut in every_cut() {
        let x = source.slice_each_axis(|axis| cut[axis.axis.index()]);
        let weight = counting(&[x.shape()[1], 1]);
        let sums = (&x * &weight).sum_axis(Axis(1));
        let (mut array, mut expected) = (counting(&[4, 5, 19]), counting(&[4, 5, 19]));
        let mut part = expected.slice_each_axis_mut(|axis| cut[axis.axis.index()]);
        part += &(&x - &sums.view().insert_axis(Axis(1)));

        let part = array.slice_each_axis_mut(|axis| cut[axis.axis.index()]);
        let mut found = ArrayD::from_elem(sums.shape(), -1);
        let operands = (view(x)?, view(&weight)?, view_mut(part)?, view_mut(&mut found)?);
        Cpu::new().map_axes(operands, [1], |(x, weight, y, sums)| {
            let sum = (x * weight).sum().to::<i32>();
            y.set(y.get() + x - sum);
            sums.set(sum);
        })?;
        assert_eq!((array, found), (expected, sums));
    }
    Ok(())
}

#[test]
fn arrays_and_tensors_are_copied_in_row_major_order() -> Result<()> {
    let (cpu, whole) = (Cpu::new(), counting(&[2, 3, 4]));
    let (scalar, empty) = (arr0(7).into_dyn(), counting(&[3, 0]));
    for array in [
        whole.view(),
        whole.t(),
        whole.slice(s![..;-1, 1, ..;3]).into_dyn(),
        scalar.view(),
        empty.view(),
    ] {
        let tensor = to_tensor(&cpu, &array)?;
        assert!(tensor.buffer().iter().eq(&array));
        assert_eq!(to_array(&cpu, &tensor)?, array);
    }
    assert!(to_tensor(&cpu, &counting(&[1; 17])).is_err());
    Ok(())
}
