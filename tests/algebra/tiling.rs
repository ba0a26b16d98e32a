use proptest::prelude::*;
use tilex::AlgebraError;
use tilex::algebra::{Layout, layout};

use crate::model::{
    apply, distinct, layouts, modes, moving_offsets, offsets, refines, seeded, sums,
};

fn tuple(parts: &[&[Layout]]) -> Layout {
    Layout::tuple(&parts.concat()).unwrap()
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn division_lists_each_element_once_and_the_first_tile_first(a in layouts(3), b in layouts(2)) {
        let Ok(r) = a.logical_divide(&b) else {
            let rest = b.complement(a.size());
            prop_assert!(rest.and_then(|rest| a.compose(&tuple(&[&[b, rest]]))).is_err());
            return Ok(());
        };
        prop_assert!(r.rank() == 2 && refines(&modes(&r)[0], &b));
        prop_assert_eq!(offsets(&modes(&r)[0]), apply(&a, offsets(&b)));
        if distinct(&offsets(&b)) {
            let (mut divided, mut whole) = (offsets(&r), apply(&a, 0..r.size()));
            divided.sort();
            whole.sort();
            prop_assert!(r.size() >= a.size() && divided == whole);
        }
    }

    #[test]
    fn operations_by_mode_regroup_the_results_for_each_mode(
        parts in prop::collection::vec((layouts(2), layouts(1)), 1..3),
        others in prop::collection::vec(layouts(2), 0..2),
    ) {
        let (tiled, tilers): (Vec<_>, Vec<_>) = parts.iter().copied().unzip();
        let a = tuple(&[&tiled, &others]);
        let each = |operation: fn(&Layout, &Layout) -> Result<Layout, AlgebraError>| {
            parts.iter().map(|(mode, tiler)| operation(mode, tiler).ok()).collect::<Option<Vec<_>>>()
        };
        prop_assert_eq!(a.compose_by_mode(&tilers).ok(), each(Layout::compose).map(|r| tuple(&[&r, &others])));

        let divided = each(Layout::logical_divide);
        let results = [Layout::logical_divide_by_mode, Layout::zipped_divide, Layout::tiled_divide, Layout::flat_divide]
            .map(|operation| operation(&a, &tilers).ok());
        let expected = divided.map_or([None; 4], |divided| {
            let (tiles, rests): (Vec<_>, Vec<_>) = divided.iter().map(|r| (modes(r)[0], modes(r)[1])).unzip();
            let tile = [tuple(&[&tiles])];
            [
                tuple(&[&divided, &others]),
                tuple(&[&tile, &[tuple(&[&rests, &others])]]),
                tuple(&[&tile, &rests, &others]),
                tuple(&[&tiles, &rests, &others]),
            ].map(Some)
        });
        prop_assert_eq!(results, expected);
    }

    #[test]
    fn products_place_copies_apart_in_the_order_of_the_pattern(a in layouts(3), b in layouts(2)) {
        let result = a.logical_product(&b);
        if let Ok(gaps) = a.complement(a.size() * b.cosize()) {
            let expected = gaps.compose(&b).ok();
            prop_assert_eq!(result.ok().map(|r| offsets(&modes(&r)[1])), expected.as_ref().map(offsets));
        }
        let Ok(r) = result else { return Ok(()) };
        let copies = modes(&r)[1];
        prop_assert!(r.rank() == 2 && modes(&r)[0] == a && refines(&copies, &b));
        let mut placed: Vec<_> = offsets(&b).into_iter().zip(offsets(&copies)).collect();
        placed.sort();
        placed.dedup();
        let starts: Vec<_> = placed.iter().map(|copy| copy.1).collect();
        prop_assert!(starts.is_sorted() && distinct(&sums(&moving_offsets(&a), &starts)));

        let copies = if b.rank() == 1 { vec![copies] } else { modes(&copies) };
        let (blocked, raked) = (a.blocked_product(&b).unwrap(), a.raked_product(&b).unwrap());
        prop_assert!(blocked.rank() == a.rank().max(b.rank()) && raked.rank() == blocked.rank());
        for i in 0..blocked.rank() {
            let [tile, copy] = [&modes(&a), &copies].map(|all| *all.get(i).unwrap_or(&layout("1:0")));
            prop_assert_eq!(modes(&blocked)[i], tuple(&[&[tile, copy]]));
            prop_assert_eq!(modes(&raked)[i], tuple(&[&[copy, tile]]));
        }
    }
}

#[test]
fn a_tiler_that_does_not_divide_gives_a_last_tile_past_the_end() {
    assert_eq!(layout("10:1").logical_divide(&layout("4:1")), Ok(layout("(4,3):(1,4)")));
}

#[test]
fn a_padded_tile_is_repeated_with_its_padding() {
    let copies = layout("(4,8):(1,5)").logical_product(&layout("3:1"));
    assert_eq!(copies, Ok(layout("((4,8),3):((1,5),40)")));
}

#[test]
fn refusals_say_which_mode_was_being_tiled() {
    let a = layout("(8,(3,4)):(1,(8,100))");
    let refusal = |tilers: &[&str]| {
        let tilers: Vec<_> = tilers.iter().map(|text| layout(text)).collect();
        a.zipped_divide(&tilers).unwrap_err().to_string()
    };
    let message = refusal(&["2:1", "2:1"]);
    assert!(
        message.contains("mode 0 (6:2) of the tiler's complement (tiling mode 1)"),
        "{message}"
    );
    assert!(refusal(&["2:1", "3:1", "2:1"]).contains("no mode 2 in a layout of rank 2"));
    assert_eq!(a.zipped_divide(&[]), Err(AlgebraError::Empty));
}
