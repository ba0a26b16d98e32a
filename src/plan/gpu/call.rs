//! What the rules of every skeleton ask about a call.

use super::target::Target;
use super::tuning;
use crate::layout::description::TileMap;
use crate::math;
use crate::op::pipeline::Pipeline;
use crate::plan::Job;
use crate::plan::nest::{DESTINATION, Loop, Nest, SOURCE, count};
use crate::plan::value::Value;

/// The widest access, in bytes.
pub const PACKET: i64 = 16;
/// The unit in which the L2 is read and written, in bytes.
pub const SECTOR: i64 = 32;

/// Below this, 32-bit indices have room for the overshoot of a last block.
const NARROW_LIMIT: i64 = 3 << 29;

pub struct Call<'a> {
    /// Its `start` counts from the views' offsets.
    pub nest: Nest,
    pub pipeline: &'a Pipeline,
    pub target: &'a Target,
    /// The addresses at the source's and the destination's offsets, modulo 16.
    phases: [u64; 2],
    /// The least and the greatest offset in the source, its tile aside.
    pub source_range: (i64, i64),
    pub wide: bool,
    /// The number of values that become one result, whatever a skeleton does to the loops.
    pub reduced_count: Value,
}

impl<'a> Call<'a> {
    pub fn new(job: &Job<'a>, target: &'a Target, phases: [u64; 2]) -> Self {
        let mut nest = Nest::new(job);
        nest.start[SOURCE] = nest.start[SOURCE].wrapping_sub(job.source.offset as i64);
        nest.start[DESTINATION] =
            nest.start[DESTINATION].wrapping_sub(job.destination.offset as i64);
        let [source_range, destination_range] =
            [SOURCE, DESTINATION].map(|side| range(&nest, side));
        let reach = |(least, greatest): (i64, i64), tile: Option<TileMap>| {
            (greatest - least).saturating_add(tile.map_or(0, |tile| tile.span.max(tile.len) as i64))
        };
        let wide = [
            reach(source_range, nest.source_tile),
            reach(destination_range, nest.destination_tile),
            count(&nest.loops).get,
            nest.kept_count().get,
        ]
        .iter()
        .any(|&size| size >= NARROW_LIMIT);
        let reduced_count = nest.reduced_count();
        Call { nest, pipeline: job.pipeline, target, phases, source_range, wide, reduced_count }
    }

    /// The size of a side's elements, in bytes.
    pub fn size(&self, side: usize) -> i64 {
        (if side == SOURCE { self.pipeline.source } else { self.pipeline.destination }).size()
            as i64
    }

    pub fn tile(&self, side: usize) -> Option<TileMap> {
        if side == SOURCE { self.nest.source_tile } else { self.nest.destination_tile }
    }

    /// Whether the side's first address is a multiple of `bytes`, or of 16 if that is less.
    pub fn starts_aligned(&self, side: usize, bytes: i64) -> bool {
        let first = self.nest.start[side].wrapping_mul(self.size(side));
        first.wrapping_add(self.phases[usize::from(side != SOURCE)] as i64) % bytes.min(PACKET) == 0
    }

    /// Whether each step of a loop keeps that alignment.
    pub fn keeps_aligned(&self, each: &Loop, side: usize, bytes: i64) -> bool {
        each.stride(side).wrapping_mul(self.size(side)) % bytes.min(PACKET) == 0
    }

    /// Whether packets of `lanes` are aligned in every run that the first `run` loops make.
    pub fn runs_aligned(&self, side: usize, run: usize, lanes: i64) -> bool {
        let bytes = lanes * self.size(side);
        self.starts_aligned(side, bytes)
            && self.nest.loops[run..].iter().all(|each| self.keeps_aligned(each, side, bytes))
    }

    /// Whether `lanes` iterations of the first loop are neighbours on a side. In a tile they must be whole and aligned too.
    pub fn packs(&self, side: usize, lanes: i64) -> bool {
        let (first, k) = (&self.nest.loops[0], side + 1);
        lanes == 1
            || match self.tile(side) {
                None => first.stride(side) == 1,
                Some(tile) => {
                    (first.stride(side), first.stride(k)) == (0, 1)
                        && [tile.vector as i64, first.extent.get, self.nest.start[k]]
                            .iter()
                            .all(|x| x % lanes == 0)
                        && self.nest.loops[1..].iter().all(|each| each.stride(k) % lanes == 0)
                        && self.runs_aligned(side, 1, lanes)
                }
            }
    }

    /// The threads that keep the whole GPU busy.
    pub fn capacity(&self) -> i64 {
        self.target.multiprocessors * tuning::RESIDENT_THREADS
    }
}

fn range(nest: &Nest, side: usize) -> (i64, i64) {
    let reaches = nest.loops.iter().map(|each| (each.extent.get - 1).max(0) * each.stride(side));
    reaches.fold((nest.start[side], nest.start[side]), |(least, greatest), reach| {
        (least + reach.min(0), greatest + reach.max(0))
    })
}

/// The greatest power of two, up to `most`, that `allowed` accepts; else 1.
pub fn widest(most: i64, allowed: impl Fn(i64) -> bool) -> i64 {
    (1..=math::i64::log2(most.max(1)))
        .rev()
        .map(|power| 1 << power)
        .find(|&lanes| allowed(lanes))
        .unwrap_or(1)
}

/// The greatest power of two that is at most `x`; 1 for anything less.
pub fn power_below(x: i64) -> i64 {
    1 << math::i64::log2(x.max(1))
}

/// The least power of two that is at least `x`, up to 2^62.
pub fn power_above(x: i64) -> i64 {
    (x.clamp(1, 1 << 62) as u64).next_power_of_two() as i64
}
