//! Draws coordinates and offsets. `benches/addresses.py` draws the same ones for the peers.

use rayon::prelude::*;

use crate::job::Addresses;
use crate::random::uniform;

const ID_SEED: u32 = 1;
const ORDER_SEED: u32 = 2;
const LENGTH_SEED: u32 = 3;
const COLUMN_SEED: u32 = 4;

/// Ids below `FEW_PLACES` repeat after `PERIOD`, which is quicker to make, and no kinder to a cache.
const FEW_PLACES: usize = 1 << 20;
const PERIOD: usize = 1 << 22;
/// How far a sparse matrix's entries are from its diagonal, at most.
const BAND: usize = 4096;

/// Ids below `places`: a uniform fraction to the power of `skew`, so that over 1 the low ones are common.
pub fn ids<const RANK: usize>(shape: [usize; RANK], places: usize, skew: i32) -> Addresses<RANK> {
    let len: usize = shape.iter().product();
    let len = if places <= FEW_PLACES { len.min(PERIOD) } else { len };
    let id = move |index| (uniform(ID_SEED, index).powi(skew) * places as f64) as i32;
    Addresses(shape, Box::new(move || (0..len).into_par_iter().map(id).collect()))
}

/// Ids below `places`, no two the same.
pub fn distinct_ids<const RANK: usize>(shape: [usize; RANK], places: usize) -> Addresses<RANK> {
    Addresses(shape, Box::new(move || shuffled(places)[..shape.iter().product()].to_vec()))
}

/// The numbers below `len`, in a random order.
pub fn shuffled(len: usize) -> Vec<i32> {
    let mut numbers: Vec<i32> = (0..len as i32).collect();
    let key = |number: i32| uniform(ORDER_SEED, number as usize);
    numbers.par_sort_by(|&a, &b| key(a).total_cmp(&key(b)));
    numbers
}

/// How the lengths of ragged rows are distributed.
#[derive(Clone, Copy)]
pub enum Lengths {
    /// Uniform, from none to twice the mean.
    Even,
    /// Uniform, from half the mean to one and a half times it.
    NearMean,
    /// Most are short, and a few hold much of the whole.
    HeavyTailed,
    /// One row in 16 has any elements.
    MostlyEmpty,
}

impl Lengths {
    /// A number that the row's length is in proportion to.
    fn weight(self, row: usize) -> f64 {
        let fraction = 1.0 - uniform(LENGTH_SEED, row);
        match self {
            Lengths::Even => fraction,
            Lengths::NearMean => fraction + 0.5,
            Lengths::HeavyTailed => fraction.powf(-0.9),
            // The first row is there so that a few rows are not all empty.
            Lengths::MostlyEmpty if row == 0 => 1.0 / 32.0,
            Lengths::MostlyEmpty => (fraction - 15.0 / 16.0).max(0.0),
        }
    }
}

/// Ragged rows that hold the first `elements` of a buffer.
#[derive(Clone, Copy)]
pub struct Rows {
    pub count: usize,
    pub elements: usize,
    pub lengths: Lengths,
}

impl Rows {
    pub fn offsets(self) -> Addresses<1> {
        Addresses([self.count + 1], Box::new(move || self.draw_offsets()))
    }

    pub fn draw_offsets(self) -> Vec<i32> {
        const CHUNK: usize = 1 << 14;
        let running_weights = |chunk: usize| {
            (chunk * CHUNK..self.count.min((chunk + 1) * CHUNK)).scan(0.0, move |sum, row| {
                *sum += self.lengths.weight(row);
                Some(*sum)
            })
        };
        let chunks = (0..self.count.div_ceil(CHUNK)).into_par_iter();
        let weights: Vec<f64> = chunks.filter_map(|chunk| running_weights(chunk).last()).collect();
        let mut before = vec![0.0];
        weights.iter().for_each(|weight| before.push(before[before.len() - 1] + weight));
        let scale = self.elements as f64 / before[weights.len()];
        let mut offsets = vec![0; self.count + 1];
        offsets[1..].par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, ends)| {
            for (end, weight) in ends.iter_mut().zip(running_weights(chunk)) {
                *end = ((before[chunk] + weight) * scale + 0.5) as i32;
            }
        });
        offsets
    }

    /// The column of each entry of a square matrix with these rows: near the diagonal, and wrapped.
    pub fn banded_columns(self) -> Addresses<1> {
        let draw = move || {
            let offsets = self.draw_offsets();
            let column = |entry: usize| {
                let row = offsets.partition_point(|&start| start as usize <= entry) - 1;
                let step = (uniform(COLUMN_SEED, entry) * (2 * BAND) as f64) as usize;
                ((row + step) as i32 - BAND as i32).rem_euclid(self.count as i32)
            };
            (0..self.elements).into_par_iter().map(column).collect()
        };
        Addresses([self.elements], Box::new(draw))
    }
}
