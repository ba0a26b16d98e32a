use proptest::prelude::*;
use tilex::AlgebraError;
use tilex::algebra::{Layout, layout, unwrap};

use crate::model::{apply, every_layout, layouts, offsets, refines, seeded, sums};

/// Whether any layout has these offsets, by trying every way to factor their number.
fn is_layout(values: &[usize]) -> bool {
    let n = values.len();
    n == 1
        || (2..=n).filter(|&first| n.is_multiple_of(first)).any(|first| {
            (0..n).all(|i| values[i] == values[i - i % first] + i % first * values[1])
                && is_layout(&values.iter().copied().step_by(first).collect::<Vec<_>>())
        })
}

/// Whether any layout with the shape of `b` obeys the law.
fn composable(a: &Layout, b: &Layout) -> bool {
    let mut total = vec![0];
    for (extent, stride) in b.flat_modes() {
        let alone = apply(a, (0..extent).map(|i| i * stride));
        if !is_layout(&alone) {
            return false;
        }
        total = sums(&total, &alone);
    }
    total == apply(a, offsets(b))
}

/// Checks the law, or that nothing obeys it. Returns whether there was a result.
fn check(a: &Layout, b: &Layout) -> bool {
    match a.compose(b) {
        Ok(r) => {
            assert_eq!(offsets(&r), apply(a, offsets(b)), "{a} ∘ {b} gave {r}");
            assert!(refines(&r, b), "{a} ∘ {b} gave {r}");
            true
        }
        Err(error) => {
            assert!(!composable(a, b), "{a} ∘ {b} exists, but: {error}");
            if let AlgebraError::Carry { index, needed, sum, .. } = error {
                assert_eq!(apply(a, apply(b, [index])), [needed]);
                assert_ne!(needed, sum);
            }
            false
        }
    }
}

#[test]
fn small_compositions_are_refused_only_where_none_exists() {
    let outers = every_layout(3, &[2, 3], &[0, 1, 3, 4]);
    let inners =
        [every_layout(1, &[4, 6, 9], &[1, 2, 3, 5, 7]), every_layout(2, &[2, 3], &[1, 2, 3, 5])];
    let inners = inners.concat();
    let given: usize = outers.iter().map(|a| inners.iter().filter(|b| check(a, b)).count()).sum();
    let pairs = outers.len() * inners.len();
    println!("compose: {given} of {pairs} pairs have a lawful result, and all were given");
    assert!(given > pairs / 10 && given < pairs);
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn random_compositions_are_refused_only_where_none_exists(a in layouts(4), b in layouts(3)) {
        check(&a, &b);
    }

    #[test]
    fn coalescing_keeps_the_function_and_leaves_nothing_to_merge(a in layouts(4)) {
        let r = a.coalesce();
        prop_assert_eq!(offsets(&r), offsets(&a));
        let modes: Vec<_> = r.flat_modes().collect();
        prop_assert!(r == layout("1:0") || modes.iter().all(|mode| mode.0 > 1));
        prop_assert!(modes.windows(2).all(|pair| pair[0].0 * pair[0].1 != pair[1].1));
    }
}

#[test]
fn refusals_carry_the_mode_and_the_numbers() {
    let refusal = |a, b| layout(a).compose(&layout(b)).unwrap_err().to_string();
    assert_eq!(
        refusal("(4,6,8):(2,3,5)", "6:3"),
        "cannot compose: mode 0 (6:3) of the second layout needs offsets 0,6,7,8,9,15, which no \
         layout gives: their pattern breaks after 4, which must divide 6"
    );
    assert_eq!(
        refusal("(2,2):(1,10)", "(2,2):(1,1)"),
        "cannot compose: mode 1 (2:1) of the second layout carries from one mode of the outer \
         layout into the next, so index 3 needs offset 10 where any layout of this shape gives 2"
    );
}

#[test]
fn modes_that_merge_do_not_stand_in_the_way() {
    const R: Layout = unwrap(layout("(2,3):(1,2)").compose(&layout("(2,3):(3,1)")));
    const _: () = assert!(R.equals(&layout("(2,3):(3,1)")));
    assert!(!R.equals(&layout("((2),3):((3),1)")) && !R.equals(&layout("(2,3):(3,2)")));
}

#[test]
fn the_last_mode_runs_on_even_with_an_extent_of_one() {
    assert_eq!(layout("(4,1):(1,7)").compose(&layout("8:1")), Ok(layout("(4,2):(1,7)")));
}

#[test]
fn large_layouts_are_decided_without_visiting_them() {
    let matrix = layout("(1048576,1048576):(1048576,1)");
    assert_eq!(matrix.compose(&matrix), Ok(layout("(1048576,1048576):(1,1048576)")));
    let overlapping = matrix.compose(&layout("(1048576,1048576):(1,1)"));
    assert!(matches!(overlapping, Err(AlgebraError::Carry { .. })), "{overlapping:?}");
    // Each step of 3 carries twice or not at all, and the two carries cancel.
    let cancelling = layout("(2,3,5):(1,3,8)").compose(&layout("1000000000:3"));
    assert_eq!(cancelling, Ok(layout("1000000000:4")));
}

#[test]
fn too_many_cancelling_carries_are_refused_as_unproved() {
    let (a, b) = (layout("(2,3,5):(1,3,8)"), Layout::new(&[2; 13], &[3; 13]).unwrap());
    assert!(matches!(a.compose(&b), Err(AlgebraError::Unproved { tried: 4096, .. })));
    assert!(check(&a, &Layout::new(&[2; 12], &[3; 12]).unwrap()));
}
