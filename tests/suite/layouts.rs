//! The rules of layouts and sizes, each with its stated value.

use tilex::consts::{U2, U3, U4, U72};
use tilex::{
    AnyLayout, Const, Device, Layout, Result, RowMajor, Strided, Tile, View, ViewMut, expr, f16, op,
};

use crate::calls::{assert_refused, dense, reduce_axes};

/// The elements of a view, in row-major order.
fn gather<D: Device>(device: &D, values: &[i32], layout: AnyLayout) -> Result<Vec<i32>> {
    let (source, mut copy) = (device.upload(values)?, device.upload(&vec![-1; layout.len()])?);
    let shape: Vec<usize> = layout.shape().collect();
    device.transform(
        op::Identity,
        View::new(&source, layout)?,
        ViewMut::new(&mut copy, dense(&shape))?,
    )?;
    device.download(&copy)
}

fn any_alignment<D: Device>(device: &D) -> Result<()> {
    let counting = device.upload(&(0..=16_u8).map(f16::from).collect::<Vec<_>>())?;
    let from_one = View::with_offset(&counting, 1, RowMajor::new((Const::<16>,)))?;
    assert_eq!(device.reduce(op::Sum, from_one)?, 136.0);
    let rows: Vec<f32> = reduce_axes(device, op::Sum, &[1_f32; 4 * 129], dense(&[4, 129]), &[1])?;
    assert_eq!(rows, [129.0; 4]);
    Ok(())
}

/// Every pair of starts within a packet, each view ending on its buffer's last element.
fn every_pair_of_offsets<D: Device>(device: &D) -> Result<()> {
    let row = RowMajor::new((Const::<96>,));
    for from in 0..16_u8 {
        let source = device.upload(&(0..from + 96).collect::<Vec<_>>())?;
        let view = View::with_offset(&source, from.into(), row)?;
        assert_eq!(device.reduce(op::Sum, view)?, (from..from + 96).map(u64::from).sum::<u64>());
        for to in 0..16 {
            let mut expected = vec![255_u8; to + 96];
            let mut copy = device.upload(&expected)?;
            device.transform(op::Identity, view, ViewMut::with_offset(&mut copy, to, row)?)?;
            expected.splice(to.., from..from + 96);
            assert_eq!(device.download(&copy)?, expected, "from {from} to {to}");
        }
    }
    Ok(())
}

fn a_source_may_broadcast<D: Device>(device: &D) -> Result<()> {
    let (pair, layout) = ([2_f32, 5.0], AnyLayout::new(&[4, 2], &[0, 1], 0)?);
    assert_eq!(device.reduce(op::Sum, View::new(&device.upload(&pair)?, layout)?)?, 28.0);
    assert_eq!(reduce_axes::<D, f32, f32>(device, op::Sum, &pair, layout, &[0])?, [8.0, 20.0]);
    Ok(())
}

fn strides_may_be_negative<D: Device>(device: &D) -> Result<()> {
    let (values, reversed) = ([1, 9, 3, 4], AnyLayout::new(&[4], &[-1], 3)?);
    assert_eq!(gather(device, &values, reversed)?, [4, 3, 9, 1]);
    assert_eq!(device.reduce(op::ArgMax, View::new(&device.upload(&values)?, reversed)?)?, 2);
    Ok(())
}

fn gaps_are_untouched<D: Device>(device: &D) -> Result<()> {
    let (source, mut padded) = (device.upload(&[1, 2, 3, 4])?, device.upload(&[-1; 8])?);
    let shape = (U2::new(), U2::new());
    let destination = ViewMut::new(&mut padded, Strided::new(shape, (U4::new(), Const::<1>)))?;
    device.transform(op::Identity, View::new(&source, RowMajor::new(shape))?, destination)?;
    assert_eq!(device.download(&padded)?, [1, 2, -1, -1, 3, 4, -1, -1]);
    Ok(())
}

fn rank_0_and_rank_16<D: Device>(device: &D) -> Result<()> {
    let pair = device.upload(&[3_i32, 8])?;
    assert_eq!(device.reduce(op::Max, View::with_offset(&pair, 1, RowMajor::new(()))?)?, 8);
    let bit_reversal =
        AnyLayout::new(&[2; 16], &std::array::from_fn::<_, 16, _>(|axis| 1 << axis), 0)?;
    let counting: Vec<i32> = (0..1 << 16).collect();
    let expected: Vec<i32> = (0..=u16::MAX).map(|k| k.reverse_bits().into()).collect();
    assert!(gather(device, &counting, bit_reversal)? == expected);
    let odd_axes: Vec<usize> = (1..16).step_by(2).collect();
    let peaks: Vec<i32> = reduce_axes(device, op::Max, &counting, dense(&[2; 16]), &odd_axes)?;
    assert_eq!(peaks, (0..1 << 16).filter(|k| k & 0x5555 == 0x5555).collect::<Vec<_>>());
    Ok(())
}

fn an_empty_transform_writes_nothing<D: Device>(device: &D) -> Result<()> {
    let (source, mut target) = (device.zeros::<i32>(0)?, device.upload(&[7])?);
    let empty = dense(&[3, 0, 2]);
    device.transform(
        op::Identity,
        View::new(&source, empty)?,
        ViewMut::new(&mut target, empty)?,
    )?;
    device.transform_in_place(op::Neg, ViewMut::new(&mut target, empty)?)?;
    assert_eq!(device.download(&target)?, [7]);
    Ok(())
}

fn a_destination_may_not_overlap<D: Device>(device: &D) -> Result<()> {
    let mut buffer = device.zeros::<f32>(16)?;
    let mut with = |shape: &[usize], strides: &[isize], offset| {
        ViewMut::new(&mut buffer, AnyLayout::new(shape, strides, offset)?).map(drop)
    };
    assert_refused(with(&[2, 3], &[3, 2], 0), &["may overlap", "3", "5"]);
    assert_refused(with(&[2, 3], &[0, 1], 0), &["overlap"]);
    with(&[2, 3], &[5, 2], 0)?;
    with(&[2, 3], &[-5, 2], 5)?;
    with(&[2, 1, 3], &[3, 0, 1], 0)
}

fn no_grid_limit_shows<D: Device>(device: &D) -> Result<()> {
    const LONG: usize = 2_097_153;
    let counting: Vec<i32> = (0..2 * LONG as i32).collect();
    for (rows, columns) in [(LONG, 2), (2, LONG)] {
        let transposed = AnyLayout::new(&[columns, rows], &[1, columns as isize], 0)?;
        let found = gather(device, &counting, transposed)?;
        let wrong = (0..2 * LONG).find(|&k| found[k] as usize != k % rows * columns + k / rows);
        assert_eq!(wrong, None, "({rows}, {columns})");
    }
    Ok(())
}

fn a_span_counts_the_swizzle<D: Device>(device: &D) -> Result<()> {
    let tile = Tile::<(U72,), expr!(k ^ ((k >> 3) & 56))>::new();
    assert_refused(View::new(&device.zeros::<i32>(79)?, tile), &["79"]);
    let expected: Vec<i32> = (0..64).chain(72..80).collect();
    assert_eq!(gather(device, &(0..80).collect::<Vec<_>>(), tile.to_any()?)?, expected);
    Ok(())
}

fn bad_layouts_are_refused<D: Device>(device: &D) -> Result<()> {
    let mut buffer = device.zeros::<f32>(23)?;
    assert_refused(View::new(&buffer, dense(&[5, 6])), &["29", "23"]);
    assert_refused(View::with_offset(&buffer, 20, dense(&[5])), &["24", "23"]);
    assert_refused(
        AnyLayout::new(&[5], &[-1], 2).and_then(|layout| View::new(&buffer, layout)),
        &["-2"],
    );
    let folded = Tile::<(U2, U3), expr!(k % 5)>::new().to_any()?;
    assert_refused(ViewMut::new(&mut buffer, folded), &["k = 0", "k = 5"]);
    assert_refused(
        View::new(&buffer, RowMajor::new((1_usize << 40, 1_usize << 40))),
        &["1099511627776"],
    );
    assert_refused(AnyLayout::new(&[1; 17], &[1; 17], 0), &["17", "16"]);
    assert_refused(device.zeros::<f32>(1 << 62), &["4611686018427387904"]);
    Ok(())
}

fn bad_calls_write_nothing<D: Device>(device: &D) -> Result<()> {
    let (source, mut target) = (device.zeros::<f32>(35)?, device.upload(&[9_f32; 35])?);
    let matrix = View::new(&source, dense(&[5, 7]))?;
    for (shape, words) in [(&[7, 5][..], ["7", "5"]), (&[35], ["rank 1", "rank 2"])] {
        let copied =
            device.transform(op::Identity, matrix, ViewMut::new(&mut target, dense(shape))?);
        assert_refused(copied, &words);
    }
    let mut sum = |axes: &[usize], shape: &[usize]| {
        device.reduce_axes(op::Sum, matrix, axes, ViewMut::new(&mut target, dense(shape))?)
    };
    assert_refused(sum(&[1], &[7]), &["5", "7"]);
    assert_refused(sum(&[1], &[5, 1]), &["1", "2"]);
    assert_refused(sum(&[1, 1], &[5]), &["axis 1"]);
    assert_refused(sum(&[3], &[5]), &["axis 3", "2"]);
    assert_refused(sum(&[usize::MAX], &[5]), &["18446744073709551615"]);
    assert_eq!(device.download(&target)?, [9.0; 35]);
    Ok(())
}

on_every_device!(
    any_alignment,
    every_pair_of_offsets,
    a_source_may_broadcast,
    strides_may_be_negative,
    gaps_are_untouched,
    rank_0_and_rank_16,
    an_empty_transform_writes_nothing,
    a_destination_may_not_overlap,
    no_grid_limit_shows,
    a_span_counts_the_swizzle,
    bad_layouts_are_refused,
    bad_calls_write_nothing,
);
