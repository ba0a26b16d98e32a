use static_assertions::{assert_type_eq_all, const_assert, const_assert_eq};
use tilex::consts::*;
use tilex::layouts::Swizzle;
use tilex::{
    Add, Const, Coordinate, Device, Expr, Layout, Mult, RowMajor, StaticShape, Substitute, Tile,
    View, ViewMut, expr, op,
};

use crate::{assert_refused, offsets};

assert_type_eq_all!(expr!(k[0] * 33 + k[1]), Add<Mult<Coordinate<0>, U33>, Coordinate<1>>);

// Too large to enumerate, so these are proved by their structure.
type Transposed = Tile<(U4096, U1024), expr!(k[1] * 4096 + k[0])>;
const_assert!(Transposed::IS_BIJECTION);
const_assert!(!Tile::<(U4096, U1024), expr!(k[0] + k[1])>::IS_INJECTIVE);
const_assert!(Tile::<(U4096, U4096), expr!(k[0] * 4096 + (k[1] ^ k[0]))>::IS_BIJECTION);

type Padded = Tile<(U32, U32), expr!(k[0] * 33 + k[1])>;
const_assert_eq!(Padded::SPAN, 1055);
const_assert_eq!(Padded::worst_bank_conflict(0, 4, 1), 1);
const_assert_eq!(Padded::bank_conflict::<expr!(k * 32)>(4, 1), 1);
const_assert_eq!(Tile::<(U3, U0, U2), expr!(k[0] + k[1] + k[2])>::SPAN, 0);

/// The kernels that copy a batch of tiles in, copy it out, and sum along each tile's last axis.
fn kernels(tile: tilex::AnyLayout) -> Vec<String> {
    let shape: Vec<_> = tile.shape().collect();
    let dense = |shape: &[usize]| {
        RowMajor::new((shape.iter().product::<usize>(),)).split(0, shape)?.to_any()
    };
    let calls = tilex::explain(|device| {
        let (mut x, mut y) = (device.zeros::<f32>(tile.span())?, device.zeros::<f32>(tile.len())?);
        let (last, whole) = (shape.len() - 1, dense(&shape)?);
        device.transform(op::Identity, View::new(&y, whole)?, ViewMut::new(&mut x, tile)?)?;
        device.transform(op::Identity, View::new(&x, tile)?, ViewMut::new(&mut y, whole)?)?;
        let sums = ViewMut::new(&mut y, dense(&shape[..last])?)?;
        device.reduce_axes(op::Sum, View::new(&x, tile)?, [last], sums)
    });
    calls.unwrap().iter().map(|call| format!("{call}\n{}", call.ptx())).collect()
}

#[track_caller]
fn assert_same<S: StaticShape, Coordinates: Expr, InK: Expr>() {
    let (ours, theirs) = (Tile::<S, Coordinates>::new(), Tile::<S, InK>::new());
    assert_eq!(ours.description().tile, theirs.description().tile);
    let texts = kernels(ours.to_any().unwrap());
    assert_eq!(texts.iter().filter(|text| text.contains(".entry")).count(), 3);
    assert!(texts == kernels(theirs.to_any().unwrap()), "{ours:?} has other kernels");
}

#[test]
fn a_tile_has_the_proof_and_the_kernels_of_its_spelling_in_k() {
    assert_same::<(U32, U32), expr!(k[0] * 33 + k[1]), expr!(k / 32 * 33 + k % 32)>();
    assert_same::<(U64,), expr!(63 - k[0]), expr!(63 - k)>();
    assert_same::<
        (U3, U5, U8),
        expr!(k[2] * 15 + k[1] * 3 + k[0]),
        expr!(k % 8 * 15 + k / 8 % 5 * 3 + k / 40),
    >();
    // These kernels evaluate the expression itself, and not strides that stand for it.
    assert_same::<(U6, U7), expr!(k[0] * 7 + (k + k[0]) % 7), expr!(k / 7 * 7 + (k + k / 7) % 7)>();
    assert_same::<
        (U8, U64),
        Substitute<Swizzle<3, 3, 3>, expr!(k[1] * 8 + k[0])>,
        Substitute<Swizzle<3, 3, 3>, expr!(k % 64 * 8 + k / 64)>,
    >();
}

#[test]
fn a_coordinate_is_taken_from_what_k_stands_for() {
    type Reversed = expr!(substitute(k[0] * 4 + k[1], 5 - k));
    assert_eq!(offsets(Tile::<(U2, U3), Reversed>::new()), [6, 5, 4, 2, 1, 0]);
}

#[test]
fn generic_code_takes_coordinates() {
    fn padded<const COLUMNS: usize, const AXIS: usize, Inner: Expr>() -> impl Layout {
        Tile::<(U2, Const<COLUMNS>), expr!(k[AXIS] * ({Const<COLUMNS>} + 1) + {Inner})>::new()
    }
    assert_eq!(offsets(padded::<3, 0, expr!(2 - k[1])>()), [2, 1, 0, 6, 5, 4]);
}

#[test]
fn a_proof_at_run_time_has_the_coordinates_too() {
    let data = &mut vec![0_u8; 100_003];
    let squares = Tile::<(U1, Const<100_003>), expr!(k[1] * k[1] % 100_003 + k[0])>::new();
    assert_refused(ViewMut::new(data, squares), &["k = 50001 and k = 50002"]);
}
