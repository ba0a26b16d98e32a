use proptest::prelude::*;
use tilex::algebra::{Layout, layout};

use crate::model::{distinct, every_layout, layouts, moving_offsets, offsets, seeded, sums};

/// The starts of copies that fill `0..n`, for the least `n` from `bound` on. The first free
/// offset must start a copy, so there is only one way to try.
fn fill(a: &Layout, bound: usize) -> Option<Vec<usize>> {
    let tile = moving_offsets(a);
    let limit = bound + 2 * a.cosize();
    let mut taken = vec![false; limit + a.cosize()];
    let mut starts = Vec::new();
    for free in 0..=limit {
        if taken[free] {
            continue;
        }
        if free >= bound.max(1) && free == starts.len() * tile.len() {
            return Some(starts);
        }
        if tile.iter().any(|offset| std::mem::replace(&mut taken[free + offset], true)) {
            return None;
        }
        starts.push(free);
    }
    None
}

fn check(a: &Layout, bound: usize) -> bool {
    let result = a.complement(bound);
    assert_eq!(result.ok().as_ref().map(offsets), fill(a, bound), "{a} in {bound}: {result:?}");
    result.inspect(|r| assert!(distinct(&sums(&moving_offsets(a), &offsets(r))))).is_ok()
}

#[test]
fn small_complements_are_refused_only_where_none_exists() {
    let all = every_layout(3, &[1, 2, 3], &[0, 1, 2, 3, 4, 6, 12]);
    let given = all.iter().filter(|a| check(a, 50)).count();
    println!("complement: {given} of {} layouts have one, and all were given", all.len());
    assert!(given > all.len() / 10 && given < all.len());
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn random_complements_fill_the_range(a in layouts(4), bound in 0..300usize) {
        check(&a, bound);
    }
}

#[test]
fn refusals_carry_the_mode_and_the_numbers() {
    let refusal = |a| layout(a).complement(100).unwrap_err().to_string();
    assert_eq!(
        refusal("(4,8):(1,5)"),
        "no complement: mode 1 (8:5) leaves gaps that no layout fills; its stride must be a \
         multiple of 4, the span of the smaller strides"
    );
    assert!(
        refusal("(2,4):(2,1)")
            .contains("mode 0 (2:2) starts inside the span of the smaller strides, 4")
    );
}
