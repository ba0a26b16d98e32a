//! The terms that an address is spelled in, on which the back ends' speed depends.

use super::{Draft, Function, Node, Outside};
use crate::consts::U32;
use crate::element::kind::Kind;
use crate::{Add, Const, Div, Ik, Layout, Mod, Mult, RowMajor, Tile};

/// Reads a table twice at loads of these types. Gives the functions and checks that it took, and the words of arguments.
fn spelling(layout: impl Layout, coordinates: &[Kind], outside: Outside) -> (String, usize) {
    let mut draft = Draft::take();
    let loads: Vec<_> =
        (1..).zip(coordinates).map(|(port, &kind)| draft.load(port, kind)).collect();
    let [first, second] =
        [(); 2].map(|()| draft.address((0, &layout.description()), &loads, outside, None));
    assert_eq!(first, second);
    let names = draft.formula.terms.iter().filter_map(|term| match term.node {
        Node::Apply(function, _) => Some(format!("{}.{}", function.name(), term.kind.name())),
        Node::Inside(_, [x, ..]) => Some(format!("inside.{}", draft.kind(x).name())),
        _ => None,
    });
    (names.collect::<Vec<_>>().join(" "), draft.arguments.len())
}

#[test]
fn only_run_time_numbers_are_arguments() {
    let rows = "inside.i32 mul.i32 inside.i32 add.i32".to_string();
    let of = |layout| spelling(layout, &[Kind::I32; 2], Outside::Reported);
    assert_eq!(of(RowMajor::new((Const::<9>, Const::<8>)).to_any().unwrap()), (rows.clone(), 0));
    assert_eq!(of(RowMajor::new((9, Const::<8>)).to_any().unwrap()), (rows.clone(), 1));
    assert_eq!(of(RowMajor::new((9, 8)).to_any().unwrap()), (rows, 3));
}

#[test]
fn only_a_static_extent_spares_a_check() {
    assert_eq!(
        spelling(RowMajor::new((Const::<256>,)), &[Kind::U8], Outside::Reported).0,
        "to.i32"
    );
    assert_eq!(
        spelling(RowMajor::new((256,)), &[Kind::U8], Outside::Reported).0,
        "to.i32 inside.i32"
    );
}

#[test]
fn short_coordinates_stay_short() {
    let large = RowMajor::new((1 << 21, 1 << 10));
    assert_eq!(
        spelling(large, &[Kind::I32, Kind::U32], Outside::Reported).0,
        "inside.i32 to.i64 mul.i64 inside.u32 to.i64 add.i64",
    );
    let wrapped = Outside::Moved(Function::Wrapped);
    assert_eq!(spelling(RowMajor::new((7,)), &[Kind::I32], wrapped).0, "wrapped.i32");
    assert_eq!(spelling(RowMajor::new((Const::<8>,)), &[Kind::U32], wrapped).0, "and.u32 to.i32");
}

#[test]
fn a_tile_is_spelled_in_32_bits_where_each_part_fits() {
    let padded = Tile::<(U32,), Add<Ik, Div<Ik, Const<8>>>>::new();
    assert_eq!(
        spelling(padded, &[Kind::U32], Outside::Reported).0,
        "inside.u32 shr.u32 add.u32 to.i32"
    );
    let hashed = Tile::<(U32,), Mod<Mult<Ik, Const<2654435761>>, U32>>::new();
    assert_eq!(
        spelling(hashed, &[Kind::U32], Outside::Reported).0,
        "inside.u32 to.u64 mul.u64 and.u64 to.i32"
    );
}
