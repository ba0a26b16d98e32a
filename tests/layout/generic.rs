//! The cases `ui-tests/*/generic_*`, each with its error's suggestion followed.

use tilex::consts::*;
use tilex::generic_array::{GenericArray, IntoArrayLength, arr};
use tilex::layouts::{Blocked, Morton, Padded};
use tilex::typenum::Unsigned;
use tilex::{
    Add, Const, Constant, Div, Divisor, Eval, EvalAt, Expr, Ik, Layout, Mult, StaticShape, eval,
    expr, fragment,
};

use crate::offsets;

#[test]
fn a_divisor_needs_one_bound() {
    fn row<W: Expr + Divisor>(k: usize) -> usize {
        eval::<Div<Ik, W>>(k)
    }
    fn all<W: Divisor>(k: usize) -> usize {
        eval::<expr!((k + 1) % { W } + div_ceil(k, { W }) + round_up(k, { W }) + { W })>(k)
    }
    fn doubled<W: Expr>(k: usize) -> usize
    where
        Mult<W, U2>: Divisor,
    {
        eval::<expr!(k / ({ W } * 2))>(k)
    }
    // One that has `k` on its left is checked at each `k`, whatever `W` is.
    fn varying<W: Expr>(k: usize) -> usize {
        eval::<expr!(100 / (k + { W }))>(k)
    }
    assert_eq!([row::<U3>(10), row::<Const<5>>(10), row::<expr!(k - 8)>(10)], [3, 2, 5]);
    assert_eq!([all::<U4>(10), doubled::<U2>(10), varying::<U0>(10)], [3 + 3 + 12 + 4, 2, 10]);
}

#[test]
fn what_is_built_on_a_divisor_needs_no_bound() {
    fn quotients<W: Divisor>(k: usize) -> [usize; 4] {
        [
            eval::<Div<Ik, Mult<W, U2>>>(k),
            eval::<expr!(k / (2 * { W } * { W } + { W }))>(k),
            eval::<expr!(k / min({ W } << 1, 5))>(k),
            eval::<expr!(k / round_up({ W }, 8))>(k),
        ]
    }
    fn by_one_more<W: Expr>(k: usize) -> usize {
        eval::<expr!(k / ({ W } + 1))>(k)
    }
    assert_eq!((quotients::<U3>(100), by_one_more::<U0>(7)), ([16, 4, 20, 12], 7));
}

#[test]
fn a_computed_extent_is_a_constant_and_a_count_of_lanes() {
    fn value<N: Constant>() -> usize {
        N::VALUE
    }
    fn computed<const R: usize, W: Constant>() -> [usize; 2] {
        [value::<Mult<Const<R>, U2>>(), value::<expr!({ W } * { W } + 1)>()]
    }
    fn odd<const N: usize>(source: &GenericArray<u8, U8>) -> Vec<u8>
    where
        Const<N>: IntoArrayLength,
    {
        fragment::gather::<expr!(2 * k + 1), Const<N>, _, _>(source).to_vec()
    }
    let source = arr![0, 1, 2, 3, 4, 5, 6, 7];
    assert_eq!((computed::<5000, U3>(), odd::<3>(&source)), ([10_000, 10], vec![1, 3, 5]));
    assert_eq!(fragment::gather::<Ik, Mult<Const<2>, U2>, _, _>(&source), arr![0, 1, 2, 3]);
    assert_eq!(Eval::<expr!(k + 1), Mult<Const<3>, U2>>::USIZE, 7);
}

#[test]
fn a_typenum_number_needs_one_bound() {
    fn shifted<W: Unsigned + Constant>(k: usize) -> [usize; 3] {
        [eval::<Add<Ik, W>>(k), W::USIZE, W::VALUE]
    }
    assert_eq!(shifted::<U5>(1), [6, 5, 5]);
}

#[test]
fn each_eval_needs_one_bound() {
    fn one_more<E: EvalAt<K>, K>() -> GenericArray<f32, Eval<Add<E, U1>, K>>
    where
        Add<E, U1>: EvalAt<K>,
    {
        GenericArray::default()
    }
    fn at_three<E: EvalAt<U3>>() -> usize
    where
        Add<E, U1>: EvalAt<U3>,
    {
        Eval::<Add<E, U1>, U3>::USIZE
    }
    assert_eq!(at_three::<expr!(k * 2)>(), 7);
    assert_eq!(one_more::<expr!(k * 2), U3>().len(), 7);
    assert_eq!(one_more::<expr!(k * 2), Const<0>>().len(), 1);
}

#[test]
fn ready_made_tiles_take_generic_extents() {
    fn blocked<R: Expr, C: Divisor>() -> impl Layout {
        Blocked::<R, C, U2, U2>::new()
    }
    fn padded<R: Expr, C: Divisor>() -> impl Layout {
        Padded::<R, C, Add<C, U1>>::new()
    }
    fn morton<R: Expr, C: Expr>() -> impl Layout {
        Morton::<R, C>::new()
    }
    fn morton_of_shape<R: Unsigned, C: Unsigned>() -> Morton<R, C>
    where
        (R, C): StaticShape,
    {
        Morton::new()
    }
    let z = [0, 1, 4, 5, 2, 3, 6, 7];
    assert_eq!(offsets(blocked::<U2, Const<4>>()), z);
    assert_eq!(offsets(morton::<U2, Const<4>>()), z);
    assert_eq!(offsets(morton_of_shape::<U2, U4>()), z);
    assert_eq!(offsets(padded::<U2, U2>()), [0, 1, 3, 4]);
}
