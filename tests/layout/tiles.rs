use static_assertions::{assert_eq_size, const_assert, const_assert_eq};
use tilex::consts::*;
use tilex::layouts::{Blocked, Morton, Padded, Repeated, Swizzle};
use tilex::{Const, Ik, Layout, Substitute, Tile, View, ViewMut, eval, expr};

use crate::{assert_refused, offsets};

type Square<E> = Tile<(U4096, U4096), E>;
type Rows = Tile<(Const<65536>, Const<1000>), expr!(k / 1000 * 1024 + k % 1000)>;

assert_eq_size!(Rows, Repeated<Rows, U2, Const<9>>, ());

// None of these could be enumerated at build time.
const_assert!(Rows::IS_INJECTIVE && !Rows::IS_BIJECTION);
const_assert_eq!(Rows::SPAN, 65535 * 1024 + 1000);
const_assert_eq!(Rows::WIDEST_VECTOR, 8);
const_assert!(Square::<expr!(k % 4096 * 4096 + k / 4096)>::IS_BIJECTION);
const_assert!(Square::<expr!((k & 4095) << 12 | k >> 12)>::IS_BIJECTION);
const_assert!(Square::<expr!(0xff_ffff - k)>::IS_BIJECTION);
const_assert!(Square::<expr!(k ^ k >> 1)>::IS_BIJECTION);
const_assert!(Square::<expr!(k + k / 4096)>::IS_INJECTIVE);
const_assert!(!Square::<expr!(k / 3 + k % 3)>::IS_INJECTIVE);
const_assert!(!Square::<expr!(k % 4096)>::IS_INJECTIVE);
const_assert!(Square::<Swizzle<3, 4, 3>>::IS_BIJECTION);
const_assert_eq!(Square::<Swizzle<3, 4, 3>>::WIDEST_VECTOR, 16);
const_assert!(Morton::<U4096, U1024>::IS_BIJECTION);
const_assert!(Blocked::<Const<3000>, Const<1000>, U12, U8>::IS_BIJECTION);
const_assert_eq!(Blocked::<U4096, U4096, U16, U32>::WIDEST_VECTOR, 32);

// Morton order by the usual masks, whose intermediate bits overlap.
type Spread<E> = expr!(substitute(
    substitute((k | k << 1) & 0x55_5555, (k | k << 2) & 0x33_3333),
    substitute((k | k << 4) & 0x0f_0f0f, substitute((k | k << 8) & 0xff_00ff, { E }))
));
const_assert!(
    Square::<expr!({ Spread<expr!(k >> 12)> } * 2 + { Spread<expr!(k & 4095)> })>::IS_BIJECTION
);

const_assert_eq!(Tile::<(U72,), Swizzle<3, 3, 3>>::SPAN, 80);
const_assert!(Tile::<(U5, U7), expr!(k * 3 % 35)>::IS_BIJECTION);
const_assert!(Tile::<(U2, U3), expr!(k / 3 * 3 + k % 3 * 2)>::IS_INJECTIVE);
const_assert_eq!(Tile::<(U0, U3), expr!(1 / k)>::SPAN, 0);
const_assert_eq!(Tile::<(), U7>::SPAN, 8);

const_assert_eq!(Square::<Ik>::worst_bank_conflict(0, 4, 1), 32);
const_assert_eq!(Square::<Ik>::worst_bank_conflict(1, 1, 1), 1);
const_assert_eq!(Square::<Ik>::worst_bank_conflict(0, 4, 4), 8);
const_assert_eq!(Padded::<U4096, U4096, Const<4097>>::worst_bank_conflict(0, 4, 1), 1);
const_assert_eq!(Padded::<U32, U32, U34>::worst_bank_conflict(0, 4, 1), 2);
const_assert_eq!(Padded::<U128, U100, U101>::worst_bank_conflict(1, 4, 1), 2);
const_assert_eq!(Tile::<(U32, U32), Swizzle<5, 0, 5>>::worst_bank_conflict(0, 4, 1), 1);
const_assert_eq!(Tile::<(U64, U64), Swizzle<2, 3, 3>>::worst_bank_conflict(0, 2, 8), 2);
const_assert_eq!(Tile::<(U32, U32), Ik>::bank_conflict::<U5>(4, 1), 1);
const_assert_eq!(Tile::<(U32, U32), Ik>::bank_conflict::<expr!(k * 2)>(4, 1), 2);
const_assert_eq!(Tile::<(U32, U32), Ik>::bank_conflict::<Ik>(8, 1), 1);

#[test]
fn ready_made_tiles_order_their_elements() {
    assert_eq!(offsets(Padded::<U2, U3, U4>::new()), [0, 1, 2, 4, 5, 6]);
    assert_eq!(offsets(Blocked::<U2, U4, U2, U2>::new()), [0, 1, 4, 5, 2, 3, 6, 7]);
    assert_eq!(offsets(Blocked::<U3, U3, U2, U2>::new()), [0, 1, 4, 2, 3, 6, 8, 9, 12]);
    let z = [0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15];
    assert_eq!(offsets(Morton::<U4, U4>::new()), z);
    assert_eq!(offsets(Morton::<U2, U6>::new()), [0, 1, 4, 5, 8, 9, 2, 3, 6, 7, 10, 11]);
    assert_eq!(offsets(Morton::<U4, U2>::new()), [0, 1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(offsets(Morton::<U3, U3>::new()), [0, 1, 4, 2, 3, 6, 8, 9, 12]);
    assert_eq!(offsets(Morton::<U1, U3>::new()), [0, 1, 2]);
    for k in 0..1024 {
        assert_eq!(eval::<Swizzle<3, 3, 3>>(k), k ^ ((k & 0b111_000_000) >> 3));
        assert_eq!(eval::<Swizzle<2, 1, -4>>(k), k ^ ((k & 0b110) << 4));
    }
}

#[test]
fn the_planner_is_told_the_digits_and_the_vector() {
    fn told(tile: impl Layout) -> (Vec<(usize, isize)>, usize) {
        let tile = tile.description().tile.unwrap();
        (tile.digits.iter().map(|digit| (digit.radix, digit.stride)).collect(), tile.vector)
    }
    type Small<E> = Tile<(U32, U32), E>;
    assert_eq!(told(Rows::new()), (vec![(1000, 1), (65536, 1024)], 8));
    assert_eq!(told(Small::<expr!(k % 32 * 32 + k / 32)>::new()), (vec![(32, 32), (32, 1)], 1));
    assert_eq!(told(Small::<expr!(1023 - k)>::new()), (vec![(1024, -1)], 1));
    assert_eq!(told(Small::<expr!(k / 32 * 32 + k % 32)>::new()), (vec![(1024, 1)], 16));
    assert_eq!(told(Small::<expr!((k + 512) % 1024)>::new()), (vec![(512, 1), (2, -512)], 16));
    assert_eq!(told(Small::<Swizzle<3, 2, 3>>::new()), (vec![], 4));
    assert_eq!(
        told(Small::<Substitute<expr!(k + k / 64 * 4), Swizzle<3, 3, 3>>>::new()),
        (vec![], 4)
    );
}

#[test]
fn repeats_may_interleave_but_not_collide() -> tilex::Result<()> {
    let data = &mut vec![0_u8; 4000];
    let tile = Padded::<U32, U32, U33>::new();
    ViewMut::new(data, tile.repeat(3, 1055))?;
    ViewMut::new(data, tile.repeat(1, 0))?;
    ViewMut::new(data, tile.repeat(0, 0))?;
    View::new(data, tile.repeat(3, 1054))?;
    assert_refused(ViewMut::new(data, tile.repeat(3, 1054)), &["may overlap", "1054", "1055"]);
    assert_refused(View::new(data, tile.repeat(4, 1055)), &["0 to 4219", "4000"]);
    assert_refused(View::new(data, tile.repeat(3, usize::MAX / 2)), &["overflow"]);

    let side_by_side = Padded::<U2, U2, U6>::new().repeat(3, 2);
    ViewMut::new(data, side_by_side.repeat(2, 12))?;
    assert_eq!(offsets(side_by_side), [0, 1, 6, 7, 2, 3, 8, 9, 4, 5, 10, 11]);
    assert_refused(ViewMut::new(data, Padded::<U2, U2, U6>::new().repeat(4, 2)), &["may overlap"]);

    let twice = Tile::<(U8,), expr!(k / 2)>::new().repeat(2, 4);
    assert_refused(ViewMut::new(data, twice), &["k = 0 and k = 1", "offset 0"]);
    Ok(())
}

#[test]
fn a_large_irregular_tile_is_checked_when_it_is_viewed() -> tilex::Result<()> {
    type Large<E> = Tile<(Const<100_003>,), E>;
    let data = &mut vec![0_u8; 100_003];
    let scattered = Large::<expr!(k * 7 % 100_003)>::new();
    ViewMut::new(data, scattered)?;
    assert_eq!(offsets(scattered)[20_000], 39_997);
    assert_refused(View::with_offset(data, 1, scattered), &["1 to 100003"]);

    let squares = Large::<expr!(k * k % 100_003)>::new();
    View::new(data, squares)?;
    assert_refused(ViewMut::new(data, squares), &["k = 50001 and k = 50002"]);

    let broken = Large::<expr!(9 / (k * k ^ 4_900_000_000))>::new();
    assert_refused(View::new(data, broken), &["division by zero at k = 70000"]);

    let huge = Tile::<(U1099511627776,), expr!(k * 7 % 100_003)>::new();
    assert_refused(View::new(data, huge), &["1099511627776 elements", "`repeat`"]);
    Ok(())
}

#[test]
fn code_that_is_generic_over_a_constant_builds_tiles() {
    fn transposed<const N: usize>() -> impl Layout {
        Tile::<(Const<N>, Const<N>), expr!(k % {Const<N>} * {Const<N>} + k / {Const<N>})>::new()
    }
    assert_eq!(offsets(transposed::<2>()), [0, 2, 1, 3]);
}

#[test]
fn a_bank_conflict_is_refused_for_an_access_that_no_warp_can_make() {
    type Odd = Padded<U32, U32, U33>;
    let message = |count: fn() -> usize| -> String {
        *std::panic::catch_unwind(count).unwrap_err().downcast().unwrap()
    };
    assert!(message(|| Odd::worst_bank_conflict(2, 4, 1)).contains("no axis 2"));
    assert!(message(|| Odd::worst_bank_conflict(0, 3, 1)).contains("1 elements of 3 bytes"));
    assert!(message(|| Odd::worst_bank_conflict(0, 4, 2)).contains("widest vector, 1"));
    assert!(message(|| Odd::bank_conflict::<expr!(k * 64)>(4, 1)).contains("lane 16"));
    assert!(message(|| Odd::bank_conflict::<expr!(k * 2)>(4, 2)).contains("from k = 32"));
}
