//! What reaches a kernel's text, and what must not.

use std::collections::HashSet;

use tilex::consts::U32;
use tilex::{
    AnyLayout, ColMajor, Const, Device, DryRun, Explanation, Layout, Result, RowMajor, Skeleton,
    Tile, View, ViewMut, expr, op,
};

use crate::{dense, permuted};

fn one(call: impl FnOnce(&DryRun) -> Result<()>) -> Explanation {
    tilex::explain(call).unwrap().remove(0)
}

fn sum_axis(layout: impl Layout, offset: usize, axis: usize, to: impl Layout) -> Explanation {
    one(|device| {
        let (x, mut y) = (device.zeros::<f32>(1 << 40)?, device.zeros::<f32>(1 << 40)?);
        device.reduce_axes(
            op::Sum,
            View::with_offset(&x, offset, layout)?,
            [axis],
            ViewMut::new(&mut y, to)?,
        )
    })
}

fn copy(from: impl Layout, to: impl Layout) -> Explanation {
    one(|device| {
        let (x, mut y) = (device.zeros::<f32>(1 << 40)?, device.zeros::<f32>(1 << 40)?);
        device.transform(op::Identity, View::new(&x, from)?, ViewMut::new(&mut y, to)?)
    })
}

#[test]
fn static_extents_are_in_the_text_and_run_time_ones_are_not() {
    let mentions =
        |call: Explanation| [", 7919;", ", 1237;"].map(|number| call.ptx().contains(number));
    let kept = RowMajor::new((7919,));
    assert_eq!(
        mentions(sum_axis(RowMajor::new((Const::<7919>, Const::<1237>)), 0, 1, kept)),
        [true, true]
    );
    assert_eq!(mentions(sum_axis(RowMajor::new((7919, Const::<1237>)), 0, 1, kept)), [false, true]);
    assert_eq!(mentions(sum_axis(RowMajor::new((7919, 1237)), 0, 1, kept)), [false, false]);
}

#[test]
fn a_specialized_layout_gets_the_kernel_of_the_static_type() {
    let typed = sum_axis(
        RowMajor::new((Const::<500>, Const::<1056>)),
        0,
        1,
        RowMajor::new((Const::<500>,)),
    );
    assert_eq!(
        typed.ptx(),
        sum_axis(dense(&[500, 1056]).specialized(), 0, 1, dense(&[500]).specialized()).ptx()
    );
}

#[test]
fn moving_a_view_changes_its_kernel_only_by_alignment() {
    let at = |offset| {
        sum_axis(
            RowMajor::new((Const::<500>, Const::<1056>)),
            offset,
            1,
            RowMajor::new((Const::<500>,)),
        )
        .ptx()
    };
    assert_eq!(
        HashSet::<String>::from_iter((0..24).chain([1 << 33, 999_999_999]).map(at)).len(),
        2
    );
}

#[test]
fn run_time_extents_lead_to_few_kernels() {
    let extents = || (1..200).map(|step: usize| 1000 + step * step * 23);
    let families: [&dyn Fn(usize) -> Explanation; 5] = [
        &|n| sum_axis(RowMajor::new((n, Const::<1000>)), 0, 1, RowMajor::new((n,))),
        &|n| sum_axis(RowMajor::new((n, Const::<1000>)), 0, 0, RowMajor::new((Const::<1000>,))),
        &|n| sum_axis(RowMajor::new((n,)), 0, 0, RowMajor::new(())),
        &|n| copy(RowMajor::new((n,)), RowMajor::new((n,))),
        &|n| copy(ColMajor::new((n, Const::<512>)), RowMajor::new((n, Const::<512>))),
    ];
    for (index, family) in families.iter().enumerate() {
        let kernels: HashSet<String> = extents().map(|n| family(n).ptx()).collect();
        assert!(kernels.len() <= 12, "family {index} has {} kernels", kernels.len());
    }
}

#[test]
fn an_affine_tile_gets_the_kernel_of_its_strides() {
    let padded = Tile::<(Const<65_536>, Const<1000>), expr!(k / 1000 * 1024 + k % 1000)>::new();
    let strided = AnyLayout::new(&[65_536, 1000], &[1024, 1], 0).unwrap().specialized();
    let kept = RowMajor::new((Const::<65_536>,));
    assert_eq!(sum_axis(padded, 0, 1, kept).ptx(), sum_axis(strided, 0, 1, kept).ptx());

    let transposed =
        Tile::<(Const<1024>,), expr!(k % 32 * 32 + k / 32)>::new().repeat(500, Const::<1024>);
    assert_eq!(
        copy(transposed, RowMajor::new((500, Const::<1024>))).skeleton(),
        Skeleton::StagedTransform
    );
}

#[test]
fn an_irregular_tile_is_evaluated_in_the_kernel_at_its_widest_vector() {
    let swizzled = Tile::<(U32, U32), expr!(k ^ (k >> 3 & 0x1C))>::new();
    let call = copy(swizzled, RowMajor::new((32, 32)));
    assert_eq!((call.skeleton(), call.lanes()), (Skeleton::Stream, 4));
    assert!(call.to_string().contains("tile: operand0 += k ^"), "{call}");
}

#[test]
fn strides_and_sizes_choose_the_skeleton() {
    let reduce = |shape: [usize; 2], axis: usize| {
        sum_axis(dense(&shape), 0, axis, dense(&[shape[1 - axis]])).skeleton()
    };
    assert_eq!(reduce([5000, 1000], 1), Skeleton::InnerReduce);
    assert_eq!(reduce([5000, 1000], 0), Skeleton::OuterReduce);
    assert_eq!(reduce([5000, 7], 1), Skeleton::StagedReduce);
    assert_eq!(
        copy(permuted(&[50, 60, 128], &[1, 0, 2]), dense(&[60, 50, 128])).skeleton(),
        Skeleton::Stream
    );
    assert_eq!(
        copy(permuted(&[50, 60, 3], &[1, 0, 2]), dense(&[60, 50, 3])).skeleton(),
        Skeleton::StagedTransform
    );
    assert_eq!(
        [1 << 30, 1 << 31].map(|len| copy(dense(&[len]), dense(&[len])).index_bits()),
        [32, 64]
    );
}

#[test]
fn rows_take_a_launch_for_each_pass_if_their_blocks_would_fill_multiprocessors() {
    let launches_of = |shape: [usize; 2]| {
        let softmax = one(|device| {
            let x = device.zero_tensor::<f32, _>(shape)?;
            let mut y = device.zeros_like(&x)?;
            device.map_axes((&x, &mut y), [1], |(x, y)| y.set(x.softmax()))
        });
        crate::launches(&softmax).count()
    };
    assert_eq!([[224, 100_000], [8, 300_000], [224, 300_000]].map(launches_of), [1, 1, 2]);
}

#[test]
fn so_do_long_rows_across_their_input_and_rows_of_short_misaligned_runs() {
    let launches_of = |shape: [usize; 3], order: [usize; 3], axes: &[usize]| {
        let softmax = one(|device| {
            let x = device.zero_tensor::<f32, _>(shape)?;
            let mut y = device.zero_tensor::<f32, _>(order.map(|axis| shape[axis]))?;
            device.map_axes((x.view().permute(order)?, &mut y), axes, |(x, y)| y.set(x.softmax()))
        });
        crate::launches(&softmax).count()
    };
    assert_eq!([100, 768].map(|len| launches_of([len, 80, 1000], [1, 2, 0], &[2])), [1, 2]);
    assert_eq!([32, 30].map(|run| launches_of([1000, 2048, run], [0, 1, 2], &[0, 2])), [1, 2]);
}

#[test]
fn a_gpu_that_is_too_old_is_refused() {
    let message = tilex::explain_for((7, 0), 80, |_| Ok(())).unwrap_err().to_string();
    assert_eq!(
        message,
        "no usable GPU: the GPU has compute capability 7.0; tilex needs 7.5 or newer"
    );
}
