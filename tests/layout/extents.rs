use static_assertions::{assert_not_impl_any, const_assert_eq};
use tilex::consts::*;
use tilex::layouts::{Blocked, Morton};
use tilex::{Add, Const, Dim, Div, Layout, Mult, RowMajor, Strided, Tile, expr};

use crate::offsets;

type Twice<const N: usize> = Mult<Const<N>, U2>;

assert_not_impl_any!(Div<U4, U0>: Dim);
assert_not_impl_any!(Add<U4, usize>: Dim);
const_assert_eq!(Tile::<(expr!(substitute(k * k, 3)), Twice<5>), expr!(k)>::LEN, 90);

/// Both are zero-sized, and have the same entries, all baked in.
#[track_caller]
fn assert_same<A: Layout, B: Layout>(computed: A, plain: B) {
    assert_eq!((size_of::<A>(), size_of::<B>()), (0, 0));
    assert_eq!(A::STATIC.unwrap().axes(), B::STATIC.unwrap().axes());
    assert_eq!(computed.description().axes(), plain.description().axes());
}

#[test]
fn an_expression_with_no_k_is_a_static_extent_or_stride() -> tilex::Result<()> {
    fn dense<const R: usize>() -> impl Layout {
        RowMajor::new((Twice::<R>::default(), Add::<Const<R>, U1>::default()))
    }
    fn strided<const R: usize>() -> impl Layout {
        Strided::new((Const::<R>,), (<expr!(round_up({ Const<R> }, 8))>::default(),))
    }
    assert_same(dense::<3>(), RowMajor::new((Const::<6>, Const::<4>)));
    assert_same(strided::<5>(), Strided::new((Const::<5>,), (Const::<8>,)));

    let one = <expr!(3 - 2)>::default();
    let sliced = dense::<3>().slice(one, one, Twice::<1>::default(), one)?;
    assert_same(sliced, dense::<3>().slice(U1::new(), U1::new(), U2::new(), U1::new())?);
    Ok(())
}

#[test]
fn a_computed_extent_stays_static_beside_one_given_at_run_time() {
    let description = RowMajor::new((7, Twice::<4>::default())).description();
    let axes = description.axes().iter().map(|axis| (axis.extent, axis.static_extent));
    assert!(axes.eq([(7, false), (8, true)]));
}

#[test]
fn computed_extents_shape_tiles() {
    fn transposed<const R: usize>() -> impl Layout {
        Tile::<(Twice<R>, Add<Const<R>, U2>), expr!(k[1] * { Twice<R> } + k[0])>::new()
    }
    assert_eq!(offsets(transposed::<1>()), [0, 2, 4, 1, 3, 5]);
    assert_eq!(offsets(Morton::<Twice<1>, Twice<2>>::new()), [0, 1, 4, 5, 2, 3, 6, 7]);
    assert_eq!(offsets(Blocked::<Twice<1>, Twice<2>, U2, U2>::new()), [0, 1, 4, 5, 2, 3, 6, 7]);
}

#[test]
fn a_typenum_extent_prints_as_its_number() -> tilex::Result<()> {
    use tilex::consts::{U0, U1, U4};

    let layout = tilex::Strided::new((U4::new(), 3), (Const::<3>, U1::new())).flip(U0::new())?;
    assert_eq!(
        format!("{layout:?}"),
        "Flipped { layout: Strided { shape: [4, 3], strides: [3, 1] }, axis: 0 }"
    );
    assert_eq!(format!("{:?}", RowMajor::new((U4::new(),))), "RowMajor { shape: [4] }");
    Ok(())
}
