use std::collections::BTreeMap;

use proptest::prelude::*;
use tilex::AlgebraError;
use tilex::algebra::{Layout, layout};

use crate::model::{apply, distinct, every_layout, layouts, offsets, seeded};

/// Whether any layout passes through the points, by trying every first mode.
fn some_layout_fits(points: &BTreeMap<usize, usize>) -> bool {
    let (&largest, most) = (points.keys().last().unwrap(), *points.values().max().unwrap());
    let without_mode = |extent: usize, stride: usize| {
        let mut rest = BTreeMap::new();
        for (x, y) in points {
            let y = y.checked_sub(x % extent * stride)?;
            (*rest.entry(x / extent).or_insert(y) == y).then_some(())?;
        }
        Some(rest)
    };
    most == 0
        || (2..=largest + 1).any(|extent| {
            (0..=most)
                .filter_map(|stride| without_mode(extent, stride))
                .any(|r| some_layout_fits(&r))
        })
}

fn check_left_inverse(a: &Layout) -> Result<Layout, AlgebraError> {
    let result = a.left_inverse();
    match result {
        Ok(r) => {
            assert!(apply(&r, offsets(a)).into_iter().eq(0..a.size()), "{a} gave {r}");
            assert!(r.size() >= a.cosize(), "{a} gave {r}");
        }
        Err(AlgebraError::NotInjective { indices, offset, .. }) => {
            assert!(indices[0] != indices[1] && indices.iter().all(|&index| index < a.size()));
            assert_eq!(apply(a, indices), [offset; 2], "{a}");
        }
        Err(error) => assert!(matches!(error, AlgebraError::NoLeftInverse { .. }), "{error}"),
    }
    result
}

#[test]
fn small_left_inverses_are_refused_only_where_none_exists() {
    let pairs = every_layout(2, &[2, 3, 4], &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
    let all = [pairs, every_layout(3, &[2, 3], &[1, 2, 3, 5, 7, 12])].concat();
    let mut given = 0;
    for a in &all {
        let exists =
            distinct(&offsets(a)) && some_layout_fits(&offsets(a).into_iter().zip(0..).collect());
        let result = check_left_inverse(a);
        assert_eq!(result.is_ok(), exists, "{a}");
        assert!(!matches!(result, Err(AlgebraError::NoLeftInverse { proved: false, .. })), "{a}");
        given += usize::from(exists);
    }
    println!("left_inverse: {given} of {} layouts have one, and all were given", all.len());
    assert!(given > all.len() / 10);
}

/// Whether the indices fall into groups of `width` with consecutive offsets in both layouts.
fn splits_into_vectors(a: &Layout, b: &Layout, width: usize) -> bool {
    let mut left: BTreeMap<_, usize> = BTreeMap::new();
    for pair in offsets(a).into_iter().zip(offsets(b)) {
        *left.entry(pair).or_default() += 1;
    }
    while let Some((&(x, y), &count)) = left.first_key_value() {
        for pair in (0..width).map(|i| (x + i, y + i)) {
            match left.remove(&pair) {
                Some(more) if more > count => drop(left.insert(pair, more - count)),
                Some(same) if same == count => {}
                _ => return false,
            }
        }
    }
    true
}

#[test]
fn the_common_vector_is_lawful_and_for_injective_layouts_the_widest() {
    let all = every_layout(2, &[2, 3, 4, 6], &[0, 1, 2, 3, 4, 6, 7]);
    for a in &all {
        for b in all.iter().filter(|b| b.size() == a.size()).step_by(3) {
            let width = a.max_common_vector(b);
            assert!(splits_into_vectors(a, b, width), "{a} and {b} gave {width}");
            if a.left_inverse().is_ok() && b.left_inverse().is_ok() {
                let wider = (width + 1..=a.size()).find(|&w| splits_into_vectors(a, b, w));
                assert_eq!(wider, None, "{a} and {b} gave {width}");
            }
        }
    }
    let transposed = layout("(8,4):(4,1)");
    assert_eq!(transposed.max_common_vector(&transposed), 32);
    assert_eq!(layout("(4,3):(1,5)").max_common_vector(&layout("(6,2):(1,7)")), 2);
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn right_inverses_count_up_to_the_first_gap(a in layouts(4)) {
        let (r, image) = (a.right_inverse(), offsets(&a));
        prop_assert!(r.cosize() <= a.size());
        prop_assert!(apply(&a, offsets(&r)).into_iter().eq(0..r.size()));
        prop_assert!(!distinct(&image) || !image.contains(&r.size()));
    }

    #[test]
    fn left_inverses_undo_the_layout(a in layouts(4)) {
        let result = check_left_inverse(&a);
        prop_assert!(result.is_ok() || a.complement(1).is_err() || !distinct(&offsets(&a)));
    }
}

#[test]
fn right_inverses_pass_over_broadcast_and_overlapping_modes() {
    assert_eq!(layout("(3,4):(0,1)").right_inverse(), layout("4:3"));
    assert_eq!(layout("(4,4):(1,2)").right_inverse(), layout("(2,4):(1,4)"));
}

#[test]
fn refusals_carry_the_mode_and_the_numbers() {
    let refusal = |a| layout(a).left_inverse().unwrap_err().to_string();
    assert!(refusal("(2,3):(6,4)").starts_with("no left inverse: the stride of mode 0 (2:6)"));
    assert!(refusal("(40,40):(2,81)").starts_with("too large to search"));
    assert!(refusal("(4,4):(1,2)").contains("mode 1 (4:2), indices 2 and 4 both have offset 2"));
    assert!(
        refusal("(2,2,2):(2,3,5)").contains("mode 2 (2:5), indices 3 and 4 both have offset 5")
    );
    assert!(
        refusal("(40,40):(2,81)")
            .contains("mode 1 (40:81) should be a multiple of the next smaller stride, 2")
    );
}
