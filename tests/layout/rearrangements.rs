use std::collections::HashSet;

use ndarray::{ArrayD, Axis, Slice};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tilex::consts::{U0, U1, U2, U4, U6, U8};
use tilex::layouts::{Padded, Swizzle};
use tilex::{AnyLayout, Const, Cpu, Device, Layout, RowMajor, Strided, Tile, View, ViewMut, op};

use crate::{assert_refused, offsets};

#[test]
fn max_pooling_is_a_view_and_one_call() -> tilex::Result<()> {
    let (image, mut pooled) = (Vec::from_iter(0..25), vec![0; 4]);
    let windows = View::new(&image, RowMajor::new((5, 5)))?.windows(0, 3, 2)?.windows(1, 3, 2)?;
    let destination = ViewMut::new(&mut pooled, RowMajor::new((2, 2)))?;
    Cpu::new().reduce_axes(op::Max, windows, [2, 3], destination)?;
    assert_eq!(pooled, [12, 14, 22, 24]);
    Ok(())
}

#[test]
fn a_destination_can_be_rearranged() -> tilex::Result<()> {
    let (source, mut data) = (vec![1, 2, 3, 4], vec![0; 8]);
    let whole = ViewMut::new(&mut data, RowMajor::new((8,)))?;
    let part = whole.flip(0)?.windows(0, 2, 4)?.permute([1, 0])?;
    Cpu::new().transform(op::Identity, View::new(&source, RowMajor::new((2, 2)))?, part)?;
    assert_eq!(data, [0, 0, 4, 2, 0, 0, 3, 1]);

    let whole = ViewMut::new(&mut data, RowMajor::new((8,)))?;
    assert_refused(whole.windows(0, 3, 2), &["may overlap"]);
    let tile = ViewMut::new(&mut data, Padded::<U2, U4, U4>::new())?;
    assert_refused(tile.windows(1, 2, 1), &["may overlap"]);
    assert_refused(
        ViewMut::new(&mut data, RowMajor::new((2,)).broadcast((2, 2))?),
        &["may overlap"],
    );
    Ok(())
}

#[test]
fn static_entries_stay_static() -> tilex::Result<()> {
    let (zero, one, two) = (U0::new(), U1::new(), U2::new());
    let fixed = RowMajor::new((U4::new(), U6::new()))
        .split(one, (two, Const::<3>))?
        .merge(zero, one)?
        .slice(zero, one, Const::<3>, two)?
        .flip(one)?
        .windows(one, two, one)?
        .permute((two, zero, one))?
        .broadcast((U8::new(), two, Const::<3>, two))?;
    assert_eq!(size_of_val(&fixed), 0);
    assert_eq!(fixed.to_any()?, AnyLayout::new(&[8, 2, 3, 2], &[0, -1, 6, -1], 5)?.specialized());

    let heads = RowMajor::new((9, Const::<768>)).split(1, (Const::<12>, Const::<64>))?;
    let expected = Strided::new((Const::<12>, 9, Const::<64>), (Const::<64>, Const::<768>, one));
    assert_eq!(heads.permute([1, 0, 2])?.to_any()?, expected.to_any()?);

    let stepped = RowMajor::new((Const::<100>,)).slice(0, 0, Const::<5>, 3)?;
    assert_eq!(stepped.to_any()?, Strided::new((Const::<5>,), (3,)).to_any()?);
    Ok(())
}

#[test]
fn mistakes_are_refused_with_their_numbers() -> tilex::Result<()> {
    let matrix = RowMajor::new((4, 6));
    assert_refused(matrix.flip(2), &["no axis 2", "rank 2"]);
    assert_refused(matrix.permute([1, 1]), &["axis 1 is repeated"]);
    assert_refused(matrix.permute([0; 40]), &["lists 40 axes"]);
    assert_refused(matrix.slice(1, 1, 3, 3), &["3 elements from 1 in steps of 3", "extent 6"]);
    assert_refused(matrix.slice(1, usize::MAX, usize::MAX, usize::MAX), &["passes the end"]);
    assert_refused(matrix.slice(1, 7, 0, 1), &["passes the end"]);
    assert_refused(matrix.slice(1, 0, 1, 0), &["step along axis 1 is 0"]);
    assert_refused(matrix.broadcast((6,)), &["rank 2 to rank 1"]);
    assert_refused(matrix.broadcast((3, 5, 6)), &["axis 0 from extent 4 to 5"]);
    assert_refused(matrix.broadcast((usize::MAX / 8, 4, 6)), &["size overflows"]);
    assert_refused(matrix.split(1, (2, 2)), &["multiply to 4", "extent, 6"]);
    assert_refused(matrix.split(1, (usize::MAX, usize::MAX)), &["cannot split"]);
    assert_refused(matrix.split(1, [1; 16]), &["rank 17"]);
    assert_refused(matrix.merge(1, 0), &["axes 1 to 0"]);
    assert_refused(matrix.slice(1, 0, 5, 1)?.merge(0, 1), &["stride is 6", "have to be 5"]);
    assert_refused(matrix.windows(0, 5, 1), &["window of 5", "extent, 4"]);
    assert_refused(matrix.windows(0, 0, 1), &["window of 0"]);
    assert_refused(Padded::<U2, U4, U6>::new().repeat(2, 12).merge(0, 1), &["inside the tile"]);
    assert_eq!(offsets(matrix.slice(0, 3, 1, usize::MAX)?.split(0, ())?), [18, 19, 20, 21, 22, 23]);
    Ok(())
}

/// Makes one rearrangement of a layout, and the same of its array of offsets.
fn rearrange(
    layout: AnyLayout,
    mut array: ArrayD<u32>,
    [kind, a, b, c]: [usize; 4],
) -> tilex::Result<(AnyLayout, ArrayD<u32>)> {
    let (mut shape, axis) = (array.shape().to_vec(), a % array.ndim());
    let (extent, step) = (shape[axis], 1 + c % 3);
    let reshaped = |shape: &[usize]| array.to_shape(shape).unwrap().into_owned();
    Ok(match kind % 7 {
        0 => {
            let mut order = Vec::from_iter(0..shape.len());
            order.rotate_left(axis);
            order.swap(0, b % shape.len());
            (layout.permute(&order[..])?, array.permuted_axes(order))
        }
        1 => {
            let start = b % (extent / 2 + 2) % (extent + 1);
            array.slice_axis_inplace(Axis(axis), Slice::from(start..).step_by(step as isize));
            (layout.slice(axis, start, array.shape()[axis], step)?, array)
        }
        2 => {
            array.invert_axis(Axis(axis));
            (layout.flip(axis)?, array)
        }
        3 => {
            shape[axis] = if extent == 1 { step } else { extent };
            shape.insert(0, 1 + b % 2);
            (layout.broadcast(&shape[..])?, array.broadcast(shape).unwrap().to_owned())
        }
        4 => {
            let parts = [extent / (1 + b % 4), 1 + b % 4];
            shape.splice(axis..=axis, parts);
            (layout.split(axis, parts)?, reshaped(&shape))
        }
        5 => {
            let last = axis + b % (shape.len() - axis);
            shape.splice(axis..=last, [shape[axis..=last].iter().product()]);
            (layout.merge(axis, last)?, reshaped(&shape))
        }
        _ => {
            let layout = layout.windows(axis, 1 + b % 3, step)?;
            shape[axis] = (extent - 1 - b % 3) / step + 1;
            shape.push(1 + b % 3);
            let windows = ArrayD::from_shape_fn(shape, |index| {
                let mut index = ndarray::Dimension::slice(&index).to_vec();
                index[axis] = index[axis] * step + index.pop().unwrap();
                array[&index[..]]
            });
            (layout, windows)
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn rearrangements_agree_with_ndarray(
        start in 0..3_usize,
        steps in prop::collection::vec(prop::array::uniform4(0..840_usize), 1..7),
    ) {
        let mut layout = [
            RowMajor::new((2, 4, 6)).to_any()?,
            Padded::<U4, U6, Const<13>>::new().repeat(2, 6).to_any()?,
            Tile::<(U4, U6), Swizzle<2, 0, 2>>::new().repeat(2, 24).to_any()?,
        ][start];
        let mut array = ArrayD::from_shape_vec(vec![2, 4, 6], offsets(layout))?;
        let mut data = vec![0_u8; layout.span()];
        for step in steps {
            let Ok(next) = rearrange(layout, array.clone(), step) else { continue };
            (layout, array) = next;
            prop_assert!(layout.shape().eq(array.shape().iter().copied()));
            prop_assert_eq!(offsets(layout), Vec::from_iter(array.iter().copied()));
            prop_assert!(View::new(&data, layout).is_ok());
            let is_distinct = HashSet::<&u32>::from_iter(&array).len() == array.len();
            prop_assert!(is_distinct || ViewMut::new(&mut data, layout).is_err());
        }
    }
}
