use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use static_assertions::{assert_eq_size, assert_impl_all, assert_not_impl_any};
use tilex::__private::MAX_RANK;
use tilex::consts::{U0, U4};
use tilex::{AnyLayout, ColMajor, Const, Cpu, Layout, RowMajor, Strided, View, ViewMut};

use crate::{assert_refused, offsets};

assert_eq_size!(RowMajor<(U4, Const<1056>)>, ColMajor<()>, Strided<(U4,), (U0,)>, ());
assert_eq_size!(RowMajor<(usize, Const<1056>)>, usize);
assert_impl_all!(View<'static, Cpu, f32, AnyLayout>: Copy, Send, Sync);
assert_impl_all!(ViewMut<'static, Cpu, f32, AnyLayout>: Send, Sync);
assert_not_impl_any!(ViewMut<'static, Cpu, f32, AnyLayout>: Clone);

#[test]
fn each_layout_orders_its_elements() {
    assert_eq!(offsets(RowMajor::new((2, Const::<3>))), [0, 1, 2, 3, 4, 5]);
    assert_eq!(offsets(ColMajor::new([2, 3])), [0, 2, 4, 1, 3, 5]);
    assert_eq!(offsets(Strided::new((2, 2), (U4::new(), 1))), [0, 1, 4, 5]);
    assert_eq!(offsets(AnyLayout::new(&[2, 2], &[0, -3], 4).unwrap()), [4, 1, 4, 1]);
    assert_eq!(offsets(RowMajor::new(())), [0]);
    let never_stepped = AnyLayout::new(&[1, 2, 1], &[isize::MAX, 1, -isize::MAX], 0).unwrap();
    assert_eq!(offsets(never_stepped), [0, 1]);
    assert_eq!(offsets(RowMajor::new((1, 1, 1, 2, 1, 1, 1, 2))), [0, 1, 2, 3]);
}

#[test]
fn specializing_bakes_in_what_the_static_type_does() -> tilex::Result<()> {
    let any = AnyLayout::new(&[8, 4, 16], &[64, 16, 1], 0)?;
    let (a, b, c) = (Const::<8>, Const::<4>, Const::<16>);
    assert_eq!(any.specialized(), RowMajor::new((a, b, c)).to_any()?);
    assert_eq!(any.specialized_except([0]), RowMajor::new((8, b, c)).to_any()?);
    assert_eq!(any.specialized_except([1]), RowMajor::new((a, 4, c)).to_any()?);
    assert_eq!(any.specialized_except(vec![2, 0]), RowMajor::new((8, b, 16)).to_any()?);
    assert_ne!(any, any.specialized());
    let one_row = AnyLayout::new(&[8, 1, 16], &[16, 16, 1], 0)?;
    assert_eq!(one_row.specialized_except([1]), RowMajor::new((a, 1, c)).to_any()?);
    Ok(())
}

#[test]
fn a_view_stays_inside_its_buffer() -> tilex::Result<()> {
    let data = [0_u8; 12];
    View::with_offset(&data[..], 11, RowMajor::new(()))?;
    assert_refused(View::with_offset(&data[..], 12, RowMajor::new(())), &["12 to 12", "has 12"]);
    assert_refused(View::new(&data[..], RowMajor::new((13,))), &["0 to 12", "has 12"]);
    assert_refused(
        View::with_offset(&data[..], usize::MAX, RowMajor::new((2,))),
        &["out of bounds"],
    );
    let backwards = AnyLayout::new(&[4], &[-1], 0)?;
    View::with_offset(&data[..], 3, backwards)?;
    assert_refused(View::with_offset(&data[..], 2, backwards), &["-1 to 2"]);
    Ok(())
}

#[test]
fn an_empty_view_needs_no_memory() -> tilex::Result<()> {
    let mut none = Vec::<f32>::new();
    ViewMut::new(&mut none, Strided::new((3, 0), (0, 0)))?;
    ViewMut::new(&mut none, AnyLayout::new(&[0, 5], &[1, -7], 100)?)?;
    assert_refused(View::with_offset(&none, 1, RowMajor::new((0,))), &["out of bounds"]);
    Ok(())
}

#[test]
fn a_destination_keeps_its_elements_apart() -> tilex::Result<()> {
    let data = &mut vec![0_u8; 64];
    ViewMut::new(data, Strided::new((2, 1, 3), (3, 0, 1)))?;
    ViewMut::new(data, AnyLayout::new(&[2, 3], &[1, -2], 4)?)?;
    assert_refused(
        ViewMut::new(data, Strided::new((2, 3), (3, 2))),
        &["may overlap", "stride 3", "least 5"],
    );
    assert_refused(ViewMut::new(data, Strided::new((2, 2), (1, 1))), &["may overlap"]);
    assert_refused(ViewMut::new(data, Strided::new((4, 2), (0, 1))), &["axis 0 has stride 0"]);
    Ok(())
}

#[test]
fn sizes_that_overflow_are_refused() {
    let (data, huge) = (vec![0_u8; 4], 1_usize << 32);
    assert_refused(
        View::new(&data, RowMajor::new((huge, huge))),
        &["size overflows", "4294967296"],
    );
    assert_refused(View::new(&data, ColMajor::new((0, huge, huge))), &["size overflows"]);
    assert_refused(View::new(&data, Strided::new((huge, huge), (0, 0))), &["size overflows"]);
    assert_refused(View::new(&data, Strided::new((2,), (usize::MAX,))), &["18446744073709551615"]);
    assert_refused(AnyLayout::new(&[2, 2], &[isize::MAX, -1], 0), &["offsets overflow"]);
    assert_refused(AnyLayout::new(&[1], &[isize::MIN], 0), &["offsets overflow"]);
    assert_refused(AnyLayout::new(&[], &[], usize::MAX), &["offset 18446744073709551615"]);
    assert_refused(AnyLayout::new(&[2], &[1], isize::MAX as usize), &["overflows"]);
    assert_refused(AnyLayout::new(&[1; 17], &[1; 17], 0), &["rank 17", "16"]);
    assert_refused(AnyLayout::new(&[1, 2], &[1], 0), &["2 extents and 1 strides"]);
    assert_eq!(
        AnyLayout::new(&[1; MAX_RANK], &[1; MAX_RANK], 0).map(|layout| layout.rank()),
        Ok(16)
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn views_are_accepted_by_what_their_offsets_are(
        axes in prop::collection::vec((0..4_usize, -9..10_isize), 0..4),
        (inner, outer) in (0..15_usize, 0..15_usize),
    ) {
        let (shape, strides): (Vec<_>, Vec<_>) = axes.iter().copied().unzip();
        let places = axes.iter().fold(vec![(inner + outer) as isize], |places, &(extent, stride)| {
            places.iter().flat_map(|place| (0..extent as isize).map(move |i| place + i * stride)).collect()
        });
        let (layout, data) = (AnyLayout::new(&shape, &strides, inner)?, &mut vec![0_u8; 32]);
        let is_inside = places.iter().all(|place| (0..32).contains(place));
        prop_assert_eq!(View::with_offset(data, outer, layout).is_ok(), is_inside);
        if ViewMut::with_offset(data, outer, layout).is_ok() {
            prop_assert!(is_inside && HashSet::<&isize>::from_iter(&places).len() == places.len());
        }
    }
}
