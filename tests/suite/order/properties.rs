//! Random formulas of scans and selections, among folds, gathers and scatters, on any layout, against plain loops.
//!
//! To repeat a case, run its test with `TILEX_CASES=1` and the seed that was printed.

use tilex::{Device, Result};

use super::terms::ordered;
use crate::harness::random::Random;
use crate::indexed::case::{Case, Mistakes, for_each_seed};
use crate::indexed::domain::Domain;
use crate::indexed::properties::{small_ragged, try_case};

fn check<D: Device>(
    device: &D,
    (name, cost): (&str, u64),
    mistakes: Mistakes,
    domain: fn(&mut Random) -> Domain,
) -> Result<()> {
    for_each_seed(name, cost, |_, mut random| {
        let mut domains = std::iter::repeat_with(|| domain(&mut random));
        let domain = domains.find(|domain| !domain.reduced.is_empty()).expect("they never end");
        let mut case = Case::new(domain, mistakes, random);
        case.extension = ordered;
        try_case(device, case)
    });
    Ok(())
}

fn small_dense(random: &mut Random) -> Domain {
    Domain::dense(random.pick(&[30, 500, 4000, 12_000]), 1, true, random)
}

fn order_in_formulas<D: Device>(device: &D) -> Result<()> {
    check(device, ("order", 1), Mistakes::None, small_dense)
}

fn order_in_large_formulas<D: Device>(device: &D) -> Result<()> {
    let large = |random: &mut Random| Domain::dense(250_000, 1, true, random);
    check(device, ("large order", 24), Mistakes::None, large)
}

fn order_in_ragged_rows<D: Device>(device: &D) -> Result<()> {
    check(device, ("ragged order", 1), Mistakes::None, small_ragged)
}

fn order_in_long_ragged_rows<D: Device>(device: &D) -> Result<()> {
    let long = |random: &mut Random| Domain::ragged(200_000, random);
    check(device, ("long ragged order", 32), Mistakes::None, long)
}

fn order_with_any_bits_in_offsets<D: Device>(device: &D) -> Result<()> {
    check(device, ("order of bad offsets", 3), Mistakes::InOffsets, small_ragged)
}

on_every_device!(
    order_in_formulas,
    order_in_large_formulas,
    order_in_ragged_rows,
    order_in_long_ragged_rows,
    order_with_any_bits_in_offsets,
);
