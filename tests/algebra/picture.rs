use std::collections::BTreeSet;
use std::fmt::Display;

use tilex::algebra::layout;
use tilex::picture::{Drawable, Picture};
use tilex::{AnyLayout, Const, RowMajor, Tile, expr};

#[allow(dead_code, reason = "`main` is not called")]
#[path = "../../examples/pictures.rs"]
mod example;

fn picture(layout: &impl Drawable) -> Picture {
    Picture::new(layout).unwrap()
}

fn any(shape: &[usize], strides: &[isize]) -> Picture {
    picture(&AnyLayout::new(shape, strides, 0).unwrap())
}

/// The colour and the texts of each cell.
fn cells(svg: impl Display) -> Vec<(String, Vec<i128>)> {
    let svg = svg.to_string();
    let cell = |line: &str| {
        let color = line.split('#').nth(1).unwrap()[..6].to_string();
        (color, line.split(['<', '>']).filter_map(|text| text.parse().ok()).collect())
    };
    svg.lines().filter(|line| line.starts_with("<rect x=")).map(cell).collect()
}

#[test]
fn each_kind_of_layout_has_the_same_grid() {
    let grid = " 0  1  2\n10 11 12";
    let tile = Tile::<(Const<2>, Const<3>), expr!(k / 3 * 10 + k % 3)>::new();
    assert_eq!(picture(&tile).to_string(), grid);
    assert_eq!(any(&[2, 3], &[10, 1]).to_string(), grid);
    assert_eq!(picture(&layout("(2,3):(10,1)")).to_string(), grid);
}

#[test]
fn every_rank_has_a_grid() {
    assert_eq!(picture(&RowMajor::new(())).to_string(), "0");
    assert_eq!(any(&[3], &[-5]).to_string(), "  0  -5 -10");
    assert_eq!(picture(&RowMajor::new((2, 2, 2))).to_string(), "0 1\n2 3\n\n4 5\n6 7");
    assert_eq!(picture(&layout("3:2")).to_string(), "0 2 4");
    assert_eq!(picture(&layout("(2,2,2):(1,2,4)")).to_string(), "0 2 4 6\n1 3 5 7");
    for empty in [any(&[0, 3], &[3, 1]), any(&[3, 0], &[1, 1])] {
        assert_eq!(empty.to_string(), "(no elements)");
        assert!(empty.svg_by_offset().to_string().contains("(no elements)"));
    }
}

#[test]
fn a_huge_layout_is_clipped_and_says_so() {
    let huge = picture(&layout("(4294967295,4294967295):(4294967295,1)"));
    let note = "(showing 64 of 4294967295 rows and 64 of 4294967295 columns)";
    assert_eq!(huge.to_string().lines().nth(64), Some(note));
    assert!(huge.svg_by_offset().to_string().contains(note));
    assert_eq!(cells(huge.clip(1, usize::MAX).svg_by_bank::<f64>()).len(), 1024);
    assert!(huge.clip(0, 5).to_string().starts_with("(showing 0 of"));
    assert_eq!(cells(picture(&layout("2:18446744073709551614")).svg_by_offset()).len(), 2);
    assert!(Picture::new(&RowMajor::new((usize::MAX, 2))).is_err());
}

#[test]
fn equal_offsets_have_equal_colours() {
    let cells = cells(any(&[2, 3], &[0, 4]).svg_by_offset());
    assert_eq!(cells.iter().map(|cell| cell.1[0]).collect::<Vec<_>>(), [0, 4, 8, 0, 4, 8]);
    assert_eq!(cells[..3], cells[3..]);
    assert_eq!(cells.iter().map(|cell| &cell.0).collect::<BTreeSet<_>>().len(), 3);
}

#[test]
fn banks_follow_the_size_of_the_element() {
    let banks =
        |cells: Vec<(String, Vec<i128>)>| cells.iter().map(|cell| cell.1[1]).collect::<Vec<_>>();
    assert_eq!(banks(cells(any(&[4], &[33]).svg_by_bank::<f32>())), [0, 1, 2, 3]);
    assert_eq!(banks(cells(any(&[4], &[1]).svg_by_bank::<u16>())), [0, 0, 1, 1]);
    assert_eq!(banks(cells(any(&[3], &[8]).svg_by_bank::<f64>())), [0, 16, 0]);
    assert_eq!(banks(cells(any(&[3], &[-3]).svg_by_bank::<u8>())), [0, 31, 30]);

    let cells = cells(any(&[64], &[1]).svg_by_bank::<f32>());
    assert!((0..32).all(|bank| cells[bank].0 == cells[bank + 32].0));
    assert_eq!(cells.iter().map(|cell| &cell.0).collect::<BTreeSet<_>>().len(), 32);
}

#[test]
fn the_pictures_in_the_tutorial_are_current() {
    let (tutorial, pictures) =
        (include_str!("../../docs/layouts.md"), example::pictures().unwrap());
    assert_eq!(tutorial.matches("(img/layout-").count(), pictures.len());
    for (name, svg) in pictures {
        assert!(tutorial.contains(&format!("(img/{name})")), "{name} is not shown");
        let stored = std::fs::read_to_string(format!("docs/img/{name}")).unwrap();
        assert!(stored.lines().eq(svg.lines()), "run `cargo run --example pictures` for {name}");
    }
}
