//! Layouts as plain lists of offsets, and the layouts that the tests try.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use tilex::algebra::Layout;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}

/// The offset of any index; past the size, the last mode runs on.
pub fn at(layout: &Layout, index: usize) -> u128 {
    let (count, mut below) = (layout.flat_modes().len(), 1);
    let terms = layout.flat_modes().enumerate().map(|(i, (extent, stride))| {
        let digit = if i + 1 == count { index / below } else { index / below % extent };
        below *= extent;
        digit as u128 * stride as u128
    });
    terms.sum()
}

pub fn apply(layout: &Layout, indices: impl IntoIterator<Item = usize>) -> Vec<usize> {
    indices.into_iter().map(|index| at(layout, index).try_into().unwrap()).collect()
}

pub fn offsets(layout: &Layout) -> Vec<usize> {
    apply(layout, 0..layout.size())
}

/// The offsets of the modes whose stride is not 0.
pub fn moving_offsets(layout: &Layout) -> Vec<usize> {
    let (shape, strides): (Vec<_>, Vec<_>) = layout.flat_modes().filter(|mode| mode.1 > 0).unzip();
    offsets(&Layout::new(&shape, &strides).unwrap())
}

/// Every `a + b`, with `a` fastest.
pub fn sums(a: &[usize], b: &[usize]) -> Vec<usize> {
    b.iter().flat_map(|b| a.iter().map(move |a| a + b)).collect()
}

pub fn distinct(values: &[usize]) -> bool {
    values.iter().collect::<BTreeSet<_>>().len() == values.len()
}

/// Whether `fine` has the shape of `coarse`, in which extents may be split.
pub fn refines(fine: &Layout, coarse: &Layout) -> bool {
    if !coarse.to_string().starts_with('(') {
        return fine.size() == coarse.size();
    }
    fine.rank() == coarse.rank()
        && modes(fine).iter().zip(modes(coarse)).all(|(f, c)| refines(f, &c))
}

pub fn modes(layout: &Layout) -> Vec<Layout> {
    (0..layout.rank()).map(|i| layout.mode(i).unwrap()).collect()
}

/// Every flat layout of this rank over the given extents and strides.
pub fn every_layout(rank: usize, extents: &[usize], strides: &[usize]) -> Vec<Layout> {
    let mut lists = vec![(vec![], vec![])];
    for _ in 0..rank {
        let mut longer = Vec::new();
        for (shape, steps) in &lists {
            for (&extent, &stride) in
                extents.iter().flat_map(|e| strides.iter().map(move |s| (e, s)))
            {
                longer.push(([&shape[..], &[extent]].concat(), [&steps[..], &[stride]].concat()));
            }
        }
        lists = longer;
    }
    lists.iter().map(|(shape, strides)| Layout::new(shape, strides).unwrap()).collect()
}

/// Layouts of up to `most` modes, some nested: half have arbitrary strides, and the others are
/// dense or spread, in any order.
pub fn layouts(most: usize) -> impl Strategy<Value = Layout> {
    let mode = (select(&[1, 2, 2, 3, 4, 4, 6, 8][..]), 0..13usize, any::<u8>());
    (prop::collection::vec(mode, 1..=most), any::<bool>(), 0..2 * most).prop_map(
        |(modes, tidy, cut)| {
            let (shape, mut strides): (Vec<_>, Vec<_>) = modes.iter().map(|m| (m.0, m.1)).unzip();
            if tidy {
                let mut order: Vec<_> = (0..modes.len()).collect();
                order.sort_by_key(|&i| modes[i].2);
                let mut span = 1;
                for i in order {
                    strides[i] = span * (1 + strides[i] / 10);
                    span = strides[i] * shape[i];
                }
            }
            let part = |from, to| Layout::new(&shape[from..to], &strides[from..to]).unwrap();
            if (1..shape.len()).contains(&cut) {
                Layout::tuple(&[part(0, cut), part(cut, shape.len())]).unwrap()
            } else {
                part(0, shape.len())
            }
        },
    )
}
