//! Numbers near the limits: nothing panics, and what is returned still obeys its law.

use proptest::prelude::*;
use tilex::algebra::Layout;

use crate::model::{at, seeded};

fn numbers() -> impl Strategy<Value = usize> {
    prop_oneof![
        4 => 0..7usize,
        3 => (0..usize::BITS, 1..4usize).prop_map(|(shift, odd)| odd << shift),
        1 => (0..usize::BITS, 0..3usize).prop_map(|(shift, less)| (usize::MAX >> shift).saturating_sub(less)),
    ]
}

/// As many of up to 40 random modes as fit.
fn huge_layouts() -> impl Strategy<Value = Layout> {
    prop_oneof![4 => 1..4usize, 1 => 4..40usize]
        .prop_flat_map(|count| prop::collection::vec((numbers(), numbers()), count))
        .prop_map(|modes| {
            let (mut shape, mut strides) = (vec![], vec![]);
            for (extent, stride) in modes {
                shape.push(extent);
                strides.push(stride);
                if Layout::new(&shape, &strides).is_err() {
                    shape.pop();
                    strides.pop();
                }
            }
            Layout::new(&shape, &strides).unwrap()
        })
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn results_are_lawful_at_sampled_indices(
        a in huge_layouts(),
        b in huge_layouts(),
        bound in numbers(),
        sample in any::<usize>(),
    ) {
        let samples = |layout: &Layout| [sample % layout.size(), layout.size() - 1];
        let through = |outer: &Layout, inner: &Layout, i| at(outer, at(inner, i) as usize);
        let (flat, right) = (a.coalesce(), a.right_inverse());
        prop_assert!(samples(&a).iter().all(|&i| at(&flat, i) == at(&a, i)));
        prop_assert!(samples(&right).iter().all(|&i| through(&a, &right, i) == i as u128));
        if let Ok(r) = a.compose(&b) {
            prop_assert!(samples(&b).iter().all(|&i| at(&r, i) == through(&a, &b, i)));
        }
        if let Ok(r) = a.left_inverse() {
            prop_assert!(samples(&a).iter().all(|&i| through(&r, &a, i) == i as u128));
        }
        if let Ok(r) = a.complement(bound) {
            prop_assert!(r.cosize() as u128 + a.cosize() as u128 > bound as u128);
        }
        prop_assert_eq!(a.size() % a.max_common_vector(&b), 0);

        for result in [a.logical_divide(&b), a.zipped_divide(&[b]), a.logical_product(&b), a.raked_product(&b), a.compose(&b)] {
            match result {
                Ok(r) => prop_assert_eq!(r.to_string().parse(), Ok(r)),
                Err(error) => prop_assert!(!error.to_string().is_empty()),
            }
        }
    }
}
