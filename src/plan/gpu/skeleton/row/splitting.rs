//! When a launch for each pass is faster than the row skeleton.

use super::sharing::Rows;
use super::{HELD_VALUES, Home};
use crate::plan::channel::Channel;
use crate::plan::gpu::budget::TOTAL_WORDS;
use crate::plan::gpu::call::{LINE, MAX_THREADS, PACKET, SECTOR, WARP};
use crate::plan::nest::{Loop, count};

/// Rows that do not fit the chip are given a block each if every multiprocessor then has this many.
const WAVES: i64 = 8;
/// A strip this long, whose output runs along it, takes longer in single elements than two launches do in packets.
const LONG_STRIP: i64 = 512;

impl Rows<'_> {
    pub fn should_split(&self) -> bool {
        let is_poor = || {
            self.scatter_their_stores()
                || self.fill_multiprocessors()
                || self.waste_sectors()
                || self.store_in_pieces()
                || self.burden_their_clusters()
        };
        self.are_too_few() || (!self.call.formula.has_order() && is_poor())
    }

    /// Whether each store would have a sector to itself, where a map of its own could go through a box.
    fn scatter_their_stores(&self) -> bool {
        let (call, first) = (self.call, &self.call.loops[0]);
        // Neighbouring threads also spread over the loop after a short one, and over the elements of a strip. Those
        // fill sectors if they are a long run, or one that the next result's continues, and are not single bytes.
        let is_spread_over = |port: usize, index: usize| {
            let run = &call.loops[index];
            let fills = run.extent.get >= 2 * LINE / call.size(port)
                || first.follows(run, Channel::offset(port));
            // A strip that ends within the first loop has only a part of each sector.
            let steps = self.threads / self.group * self.packets.lanes as i64 / first.extent.get;
            let is_scrap = !first.reduced
                && first.extent.get > self.width
                && (run.extent.get < SECTOR / call.size(port)
                    || !run.reduced && steps * call.size(port) < SECTOR / 4);
            let leads = call.loops.iter().position(|each| each.reduced) == Some(index);
            (!first.reduced && leads && fills && call.size(port) > 1 && call.count.get < LONG_STRIP)
                || (index == 1 && first.extent.get <= WARP && !is_scrap)
        };
        let is_scattered = |(port, index)| call.writes(port) && !is_spread_over(port, index);
        count(&call.loops).get >= call.capacity()
            && (call.crossings().any(is_scattered) || call.scrapped_outputs() != 0)
    }

    /// Whether a row is runs of less than a sector, or short and misaligned ones, whose sectors other blocks share.
    fn waste_sectors(&self) -> bool {
        let [first, next, ..] = &self.call.loops[..] else { return false };
        let bytes = first.extent.get.saturating_mul(self.call.size(self.call.source));
        let is_tiny = bytes < SECTOR && self.home != Home::Registers;
        let has_several = self.call.count.get > first.extent.get;
        let straddles = bytes < 2 * LINE && bytes % PACKET != 0 && has_several;
        first.reduced && !next.reduced && (is_tiny || straddles)
    }

    /// Whether long strips are misaligned, and so stored in narrow pieces. A map of its own is faster, unless it has
    /// several misaligned totals to read.
    fn store_in_pieces(&self) -> bool {
        let inputs = self.call.heavy_inputs().count();
        let is_long = self.home != Home::Registers || inputs > 1 && self.items.get >= HELD_VALUES;
        self.pieces > 1 && is_long && self.call.total_words() == 1
    }

    /// Whether many clusters would each share a strip whose totals are long, or which has parts of sectors.
    fn burden_their_clusters(&self) -> bool {
        let (call, size) = (self.call, self.call.size(self.call.source));
        let is_odd = |each: &Loop| {
            each.reduced && each.moves(call.source).0.wrapping_mul(size) % SECTOR != 0
        };
        // Where a few strips make a row, they run together, and the L2 joins their parts.
        let are_few = (PACKET..4 * LINE).contains(&call.loops[0].extent.get.saturating_mul(size));
        let has_parts =
            !are_few && call.loops.iter().any(is_odd) && call.crossings().next().is_none();
        let are_many = self.splits > 1 && self.blocks() > call.target.multiprocessors;
        !self.first.reduced && are_many && (has_parts || call.total_words() >= TOTAL_WORDS / 4)
    }

    /// Whether each block would have a multiprocessor to itself, which is then idle while its cluster waits.
    fn fill_multiprocessors(&self) -> bool {
        let target = &self.call.target;
        let is_alone = self.threads == MAX_THREADS || self.shared_bytes() > target.shared_bytes / 2;
        is_alone && self.splits > 1 && self.blocks() > target.multiprocessors
    }

    /// Whether rows that are read again would leave the GPU partly idle.
    fn are_too_few(&self) -> bool {
        // Launches would take a selection through memory as often, and more slowly.
        let waves = if self.call.formula.has_selections { 1 } else { WAVES };
        self.home == Home::Memory
            && self.per_thread() > HELD_VALUES
            && self.blocks() < waves * self.call.target.multiprocessors
    }

    fn blocks(&self) -> i64 {
        (self.results.get / self.width).saturating_mul(self.splits)
    }
}
