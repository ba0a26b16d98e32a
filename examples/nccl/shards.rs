//! What each rank does before and after the all-reduce. It runs on any device.
//!
//! NCCL does not promise that a NaN wins its maximum, or that +0 is above -0. So it is asked only
//! to add. Each rank writes its partials to its own row of a table, and -0 to the other rows, since
//! `x + -0` is `x` for every `x`. The sum of the tables holds every partial unchanged, and tilex
//! reduces its columns, in an order that does not depend on the network.

use tilex::op::{self, ReductionOp};
use tilex::{Const, Device, Element, Result, RowMajor, View, ViewMut, f16};

/// f32: a partial sum of f16 may not fit in one.
pub type Partial = <f16 as Element>::Accumulator;

/// Each column's operator, and what an empty shard puts there.
const COLUMNS: [(ReductionOp, Partial); 3] = [
    (ReductionOp::Sum, 0.0),
    (ReductionOp::Max, Partial::NEG_INFINITY),
    (ReductionOp::Min, Partial::INFINITY),
];
const WIDTH: usize = COLUMNS.len();

#[derive(Clone, Copy, Debug)]
pub struct Summary {
    pub sum: Partial,
    /// The minimum and the maximum, unless there are no elements.
    pub range: Option<[Partial; 2]>,
}

/// Tells the zeros apart, and takes one NaN for another.
impl PartialEq for Summary {
    fn eq(&self, other: &Self) -> bool {
        let bits = |value: Partial| (!value.is_nan()).then_some(value.to_bits());
        let key = |of: &Self| (bits(of.sum), of.range.map(|range| range.map(bits)));
        key(self) == key(other)
    }
}

/// The table that `rank` brings to the all-reduce.
pub fn reduce_shard<D: Device>(
    device: &D,
    shard: &[f16],
    rank: usize,
    ranks: usize,
) -> Result<D::Buffer<Partial>> {
    let mut table = vec![[-0.0; WIDTH]; ranks];
    table[rank] = COLUMNS.map(|(_, identity)| identity);
    let mut table = device.upload(table.as_flattened())?;
    if !shard.is_empty() {
        let values = device.upload(shard)?;
        let values = View::new(&values, RowMajor::new((shard.len(),)))?;
        for (column, (operator, _)) in COLUMNS.into_iter().enumerate() {
            let cell = ViewMut::with_offset(&mut table, rank * WIDTH + column, RowMajor::new(()))?;
            device.reduce_axes(operator, values, [0], cell)?;
        }
    }
    Ok(table)
}

/// The result, from the sum of all ranks' tables.
pub fn join<D: Device>(device: &D, table: &D::Buffer<Partial>, ranks: usize) -> Result<Summary> {
    let table = View::new(table, RowMajor::new((ranks, Const::<WIDTH>)))?;
    let column = |column: usize| table.slice(1, column, 1, 1);
    let sum = device.reduce(op::Sum, column(0)?)?;
    let (max, min) = (device.reduce(op::Max, column(1)?)?, device.reduce(op::Min, column(2)?)?);
    // Only the two identities are in this order.
    Ok(Summary { sum, range: if max < min { None } else { Some([min, max]) } })
}

#[cfg(test)]
mod tests {
    use tilex::{Cpu, f16};

    use super::{Summary, join, reduce_shard};

    const INFINITY: f32 = f32::INFINITY;
    const NAN: f32 = f32::NAN;

    /// A plain sum stands in for NCCL.
    fn merge(shards: &[&[f16]]) -> Summary {
        let (cpu, ranks) = (Cpu::new(), shards.len());
        let tables = (0..ranks).map(|rank| reduce_shard(&cpu, shards[rank], rank, ranks).unwrap());
        let sum = tables.reduce(|a, b| a.iter().zip(b).map(|(a, b)| a + b).collect());
        join(&cpu, &sum.unwrap(), ranks).unwrap()
    }

    /// Tries one rank, and each way to cut each rotation into three shards, empty ones included.
    #[track_caller]
    fn assert_merges(values: &[f32], sum: f32, range: Option<[f32; 2]>) {
        let mut values: Vec<f16> = values.iter().copied().map(f16::from_f32).collect();
        let (expected, len) = (Summary { sum, range }, values.len());
        for _ in 0..len.max(1) {
            assert_eq!(merge(&[&values]), expected);
            for (a, b) in (0..=len).flat_map(|b| (0..=b).map(move |a| (a, b))) {
                let shards = [&values[..a], &values[a..b], &values[b..]];
                assert_eq!(merge(&shards), expected, "{shards:?}");
            }
            values.rotate_left(len.min(1));
        }
    }

    #[test]
    fn nan_wins_in_any_shard() {
        assert_merges(&[4.0, NAN, 9.0], NAN, Some([NAN, NAN]));
        assert_merges(&[NAN], NAN, Some([NAN, NAN]));
    }

    #[test]
    fn signed_zeros_are_ordered() {
        assert_merges(&[-0.0, 0.0], 0.0, Some([-0.0, 0.0]));
        assert_merges(&[-0.0, -5.0], -5.0, Some([-5.0, -0.0]));
        assert_merges(&[0.0, 5.0], 5.0, Some([0.0, 5.0]));
    }

    #[test]
    fn an_empty_shard_changes_nothing() {
        assert_merges(&[-8.0, -2.0, -6.0], -16.0, Some([-8.0, -2.0]));
        assert_merges(&[INFINITY; 2], INFINITY, Some([INFINITY; 2]));
        assert_merges(&[-INFINITY; 2], -INFINITY, Some([-INFINITY; 2]));
    }

    #[test]
    fn no_elements_have_a_sum_but_no_range() {
        assert_merges(&[], 0.0, None);
    }

    #[test]
    fn partials_keep_the_accumulators_range() {
        assert_merges(&[6e4, 6e4, -6e4, -6e4], 0.0, Some([-6e4, 6e4]));
    }

    #[test]
    fn summaries_differ_by_the_sign_of_a_zero_and_by_a_nan() {
        let with_max = |max| Summary { sum: 0.0, range: Some([-1.0, max]) };
        assert_ne!(with_max(0.0), with_max(-0.0));
        assert_ne!(with_max(0.0), with_max(NAN));
    }
}
