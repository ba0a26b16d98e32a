use std::hint::black_box;
use std::panic::catch_unwind;

use static_assertions::{
    assert_impl_all, assert_not_impl_any, assert_type_eq_all, const_assert_eq,
};
use tilex::__private::{BinaryOp, Node, tile_layout};
use tilex::consts::*;
use tilex::layouts::Swizzle;
use tilex::typenum::Unsigned;
use tilex::{
    Add, And, Const, Div, DivCeil, Eval, EvalAt, Expr, Ik, Max, Min, Mod, Mult, Or, RoundUp, Shl,
    Shr, Sub, Substitute, Xor, eval, expr,
};

use crate::assert_refused;

const WIDTH: usize = 24;

mod sizes {
    pub const PITCH: usize = 1056;
}

assert_type_eq_all!(expr!(k + 5), Add<Ik, U5>);
assert_type_eq_all!(expr!(k - 1 - 2), Sub<Sub<Ik, U1>, U2>);
assert_type_eq_all!(expr!(k / WIDTH % 0x10), Mod<Div<Ik, U24>, U16>);
assert_type_eq_all!(expr!(min(k, max(1, k + 2))), Min<Ik, Max<U1, Add<Ik, U2>>>);
assert_type_eq_all!(expr!(substitute(k * k, { Const<3> })), Substitute<Mult<Ik, Ik>, Const<3>>);
assert_type_eq_all!(expr!(0x0123_4567_89ab_cdef), Eval<expr!(k * 16 + 15), expr!(0x12_3456_789a_bcde)>);
assert_type_eq_all!(expr!(4_294_967_296), U4294967296);
assert_type_eq_all!(Eval<Add<Ik, Const<1000>>, Const<24>>, U1024);
assert_type_eq_all!(Eval<Substitute<expr!(k * k), expr!(k + 1)>, U4>, U25);
const_assert_eq!(eval::<expr!(k * sizes::PITCH)>(2), 2112);
const_assert_eq!(eval::<U4294967296>(0), 1 << 32);

assert_not_impl_any!(Div<Ik, U0>: Expr);
assert_not_impl_any!(Add<U1, Mod<Ik, Sub<U3, U3>>>: Expr);
assert_not_impl_any!(DivCeil<Ik, Div<U1, U2>>: Expr);
assert_not_impl_any!(RoundUp<Ik, Substitute<Ik, U0>>: Expr);
assert_not_impl_any!(Add<Ik, f32>: Expr);
assert_impl_all!(Div<U6, Sub<Ik, U3>>: Expr, EvalAt<U4>);
assert_not_impl_any!(Div<U6, Sub<Ik, U3>>: EvalAt<U3>, EvalAt<U2>);
assert_type_eq_all!(Eval<Shl<U1, Ik>, U63>, U9223372036854775808);
assert_not_impl_any!(Shl<U1, Ik>: EvalAt<U64>, EvalAt<U1000000>);
assert_not_impl_any!(Shl<U0, Ik>: EvalAt<U64>);
assert_not_impl_any!(Shl<U2, Ik>: EvalAt<U63>);
assert_not_impl_any!(Mult<Ik, Ik>: EvalAt<U4294967296>);
assert_not_impl_any!(expr!(k + 0xffff_ffff_ffff_ffff): EvalAt<U1>);
assert_not_impl_any!(expr!(round_up(0xffff_ffff_ffff_ffff, k)): EvalAt<U2>);

/// `Eval`, `eval` and the tree all give `expected`.
#[track_caller]
fn assert_value<E: EvalAt<K>, K: Unsigned>(expected: u64) {
    let values = [Eval::<E, K>::U64, eval::<E>(K::USIZE) as u64, E::AST.eval(K::U64).unwrap()];
    assert_eq!(values, [expected; 3], "{} at {}", E::infix(), K::U64);
}

#[test]
fn each_operator_agrees_with_rust() {
    macro_rules! pairs {
        ($($a:literal, $b:literal;)*) => {$({
            type A = expr!($a);
            type B = expr!($b);
            let (a, b): (u64, u64) = ($a, $b);
            assert_value::<Add<Ik, B>, A>(a + b);
            assert_value::<Sub<Max<Ik, B>, Min<Ik, B>>, A>(a.abs_diff(b));
            assert_value::<Mult<Ik, B>, A>(a * b);
            assert_value::<Div<Ik, B>, A>(a / b);
            assert_value::<Mod<Ik, B>, A>(a % b);
            assert_value::<And<Ik, B>, A>(a & b);
            assert_value::<Or<Ik, B>, A>(a | b);
            assert_value::<Xor<Ik, B>, A>(a ^ b);
            assert_value::<Shl<Ik, Mod<B, U8>>, A>(a << (b % 8));
            assert_value::<Shr<Ik, B>, A>(a.unbounded_shr(b as u32));
            assert_value::<DivCeil<Ik, B>, A>(a.div_ceil(b));
            assert_value::<RoundUp<Ik, B>, A>(a.next_multiple_of(b));
        })*};
    }
    pairs! { 0, 1; 3, 5; 11, 7; 0x6b5, 0x3d7; 0, 7; 1, 1; 7, 2; 6, 3; 5, 9; 24, 24; 255, 16; 1000, 64; 999_983, 1056; 0x1234_5678_9abc, 37; }
}

assert_not_impl_any!(Swizzle<3, 0, 2>: EvalAt<U1>);
assert_not_impl_any!(Swizzle<3, 0, -2>: EvalAt<U1>);
assert_not_impl_any!(Swizzle<1, 62, 1>: EvalAt<U1>);
assert_not_impl_any!(Swizzle<0, 0, 64>: EvalAt<U1>);

#[test]
fn a_swizzle_has_a_value_as_a_type() {
    assert_value::<Swizzle<3, 3, 3>, U1000>(1000 ^ 0b111_000);
    assert_value::<Swizzle<2, 1, -4>, U22>(22 ^ 0b110_0000);
    assert_value::<Swizzle<0, 0, 0>, U5>(5);
    assert_eq!(Eval::<Swizzle<1, 0, -62>, U1>::U64, 1 << 62 | 1);
    assert_value::<Substitute<Swizzle<5, 0, 5>, expr!(k * 32)>, U3>(96 ^ 3);
}

#[test]
fn types_reach_the_top_of_64_bits() {
    assert_eq!(<expr!(0x0123_4567_89ab_cdef)>::U64, 0x0123_4567_89ab_cdef);
    assert_eq!(Eval::<expr!(k + k + 1), expr!(0x7fff_ffff_ffff_ffff)>::U64, u64::MAX);
    assert_eq!(Eval::<expr!(k - 1), U9223372036854775808>::U64, u64::MAX / 2);
    type Most = expr!(0xffff_ffff_ffff_ffff);
    assert_eq!(Eval::<expr!(k / 1000), Most>::U64, u64::MAX / 1000);
    assert_value::<expr!(k % 0xffff_ffff_ffff_fff1), Most>(14);
    assert_eq!(Eval::<expr!(div_ceil(k, 2)), Most>::U64, 1 << 63);
    assert_eq!(Eval::<expr!(k * 0xffff_ffff + 0xffff_ffff), U4294967296>::U64, u64::MAX);
}

#[test]
#[allow(clippy::precedence)]
fn the_macro_reads_and_prints_as_rust_does() {
    macro_rules! same {
        ($k:ident: $($text:literal, [$($token:tt)*];)*) => {$(
            for $k in 0..70_usize {
                assert_eq!(eval::<expr!($($token)*)>($k), $($token)*);
            }
            assert_eq!(<expr!($($token)*)>::infix().to_string(), $text);
        )*};
    }
    same! { k:
        "k / 32 * 33 + k % 32", [k / 32 * 33 + k % 32];
        "k | 3 ^ k & 6 << 1 + k % 2", [k | 3 ^ k & 6 << 1 + k % 2];
        "k * 3 + 1 >> 1 & 13 ^ 5 | 64", [k * 3 + 1 >> 1 & 13 ^ 5 | 64];
        "100 - (k - k / 2)", [100 - (k - (k / 2))];
        "(k | 1) * (k + 2) / (3 * 2)", [(k | 1) * (k + 2) / (3 * 2)];
    }
    type Nested = expr!(substitute(round_up(k, 4) * k, k + 1));
    assert_eq!(Nested::default().to_string(), "round_up(k + 1, 4) * (k + 1)");
}

#[test]
fn eval_panics_with_the_words_and_the_numbers() {
    fn message<E: Expr>(k: usize) -> String {
        *catch_unwind(|| eval::<E>(black_box(k))).unwrap_err().downcast().unwrap()
    }
    assert!(message::<expr!(6 / (k - 3))>(3).starts_with("division by zero at k = 3: 6 / 0"));
    assert!(message::<expr!(1 + 6 % k)>(0).starts_with("modulo by zero at k = 0: 6 % 0"));
    assert!(message::<expr!(round_up(5, k))>(0).starts_with("division by zero"));
    assert!(
        message::<expr!(substitute(k - 9, k * 2))>(4)
            .starts_with("negative result at k = 4: 8 - 9")
    );
    assert!(message::<expr!(k * k)>(1 << 32).starts_with("overflow at k = 4294967296"));
    assert!(message::<expr!(k << 63)>(2).starts_with("overflow"));
    assert!(message::<expr!(k + 1)>(usize::MAX).starts_with("overflow"));
}

#[test]
fn generic_code_needs_one_bound() {
    fn operand<E: Expr>(k: usize) -> usize {
        eval::<expr!(substitute({ E }, { E } - 1) / 2 + { E } % (2 + 1))>(k)
    }
    fn divisor<E>(k: usize) -> usize
    where
        Div<Ik, E>: Expr,
    {
        eval::<Div<Ik, E>>(k)
    }
    assert_eq!(operand::<expr!(k * 2)>(4), 9);
    assert_eq!(divisor::<U3>(10), 3);
}

#[test]
fn bulky_expressions_are_refused_at_once() {
    let grow = |times, step: fn(&'static Node) -> Node| {
        (0..times).fold(&Node::Binary(BinaryOp::Or, &Node::Index, &Node::Index), |node, _| {
            &*Box::leak(Box::new(step(node)))
        })
    };
    let chain = |node| Node::Binary(BinaryOp::Add, node, &Node::Literal(1));
    assert_eq!(tile_layout(&[4], grow(98, chain)).unwrap().span(), 102);
    assert_refused(tile_layout(&[4], grow(99, chain)), &["too deep", "100"]);
    assert_refused(tile_layout(&[4], grow(100_000, chain)), &["too deep"]);
    let doubled = grow(90, |node| Node::Binary(BinaryOp::Or, node, node));
    assert_refused(tile_layout(&[4], doubled), &["too large", "4096"]);
    assert_refused(
        tile_layout(&[4], grow(90, |node| Node::Substitute(node, node))),
        &["too large"],
    );
}
