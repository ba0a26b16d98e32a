//! How the threads and blocks of the outer-reduce skeleton share a matrix whose rows are kept.

use crate::math;
use crate::plan::channel::Channel;
use crate::plan::gpu::budget::{RESIDENT_THREADS, STAGE_BYTES};
use crate::plan::gpu::call::{
    Call, LINE, PACKET, SECTOR, Tier, WARP, power_above, power_below, widest,
};
use crate::plan::gpu::kernel::Packets;
use crate::plan::gpu::target::{TICKETS, TOTALS_BYTES};
use crate::plan::nest::{Loop, Loops, count};
use crate::plan::quantity::Quantity;

use super::runs::most_threads_each;
use super::{crossed, joined, patch};

const THREADS: i64 = 256;
/// The rows that a thread takes before it shares its column with another.
pub const DEPTH: i64 = 32;
/// The same, where a warp takes several rows anyway.
const SHALLOW: i64 = 8;
/// A job up to this size ends sooner in strips one line wide than in blocks that must merge their totals.
const NARROW_JOB_BYTES: i64 = 64 << 20;

/// The most waves of blocks that share tiles, and the rounds that each block of several waves must have.
const WAVES: i64 = 4;
const SHARE_ROUNDS: i64 = 16;

/// Whether a partial needs as many words again while a batch joins it.
#[inline(never)]
pub fn is_bulky(call: &Call) -> bool {
    call.partial_words() >= 4 && !call.is_bundled()
}

/// Whether fewer threads are resident, to have registers for longer batches. With run-time loops those would spill.
pub fn is_roomy(call: &Call, packets: &Packets) -> bool {
    is_bulky(call)
        && packets.results() as i64 * call.partial_words() > 8
        && call.tier == Tier::Static
}

pub fn resident_threads(call: &Call, packets: &Packets) -> i64 {
    if is_roomy(call, packets) { RESIDENT_THREADS * 3 / 4 } else { call.resident_threads() }
}

/// A block: `height` rows of `width` threads, which is at most `most`.
pub struct Strips {
    pub width: i64,
    pub height: i64,
    pub most: i64,
    /// The results of a block.
    pub columns: Quantity,
    /// The kept and the reduced loops, with the first of one of them taking a step of a whole thread or block.
    pub kept: Loops,
    pub reduced: Loops,
    /// If it takes a [`patch`]: the runs of that.
    pub patch_runs: Option<Quantity>,
}

/// The most threads of any block, whose totals must fit shared memory.
pub fn most_threads(call: &Call, packets: &Packets) -> i64 {
    let fitting = power_below(STAGE_BYTES / (packets.results() as i64 * call.cell_bytes(1)));
    fitting.min(2 * THREADS).min(call.block_threads())
}

/// The rows that a warp should take together, if one of each would leave sectors partly read.
fn warp_rows(call: &Call) -> Option<i64> {
    let [row, next, ..] = &call.loops[..] else { return None };
    let bytes = row.extent.get.saturating_mul(call.bits(call.source)) / 8;
    let is_scrap = bytes < 2 * SECTOR
        && next.reduced
        && next.follows(row, Channel::offset(call.source))
        && call.joined.is_none()
        && call.taps.is_none();
    crossed::warp_rows(call).or(is_scrap.then(|| power_below(LINE / bytes.max(PACKET))))
}

impl Strips {
    /// With `is_periodic`, the first two loops are read as one run. A thread that `is_alone` shares no result.
    pub fn new(call: &Call, packets: &Packets, is_periodic: bool, is_alone: bool) -> Self {
        let part = |reduced| {
            call.loops.iter().filter(|each| each.reduced == reduced).copied().collect::<Loops>()
        };
        let (mut kept, mut reduced, row, totals) =
            (part(false), part(true), call.loops[0], packets.results() as i64);
        // A block has whole results, so its packets come in multiples of this.
        let unit = joined::columns(call)
            .combine(totals, |columns, totals| columns / math::i64::gcd(columns, totals));
        let padded = row.extent.div_ceil(totals).combine(unit, math::i64::round_up);
        let (row_packets, items) = (padded.get, count(&reduced).get);
        let all = row_packets * count(&kept[1..]).get;
        // Where columns are few, larger blocks leave fewer totals to merge.
        let are_few = all.saturating_mul(THREADS / WARP) < call.capacity()
            && all.saturating_mul(items) > call.capacity();
        // A static period has one block, however many rows there are.
        let is_settled = is_periodic && row.extent.baked && call.tier != Tier::Static;
        let is_large = is_settled || (are_few && !is_roomy(call, packets));
        let most = most_threads(call, packets)
            .min(THREADS << u32::from(is_large) >> u32::from(call.is_brief_gather()));
        let chosen = |get| Quantity { get, baked: call.tier == Tier::Static || is_settled };

        if is_periodic {
            // A block reads a whole number of rows in each step, and of lines too where the period allows.
            let period = row.extent.get / math::i64::gcd(row.extent.get, totals);
            let unit = math::i64::lcm(
                period,
                widest(LINE / PACKET, |packets| math::i64::lcm(period, packets) <= most / 2),
            );
            let width = (most / unit).max(1) * unit;
            let step = chosen(width * totals);
            kept.remove(0);
            reduced[0] = reduced[0].stepped(step / row.extent).with(Channel::ALONG, step);
            return Strips {
                width,
                height: 1,
                most,
                columns: row.extent,
                kept,
                reduced,
                patch_runs: None,
            };
        }
        let deep = power_below(items / DEPTH);
        let busy = power_above(2 * call.capacity() / all).min(power_below(items / 2));
        // Only a wide block would use whole sectors of an input whose neighbours are a run of columns apart.
        let is_wide = is_alone || call.crossed_input() == Some(1) && all >= most;
        let height = if is_wide { 1 } else { deep.max(busy).min(most_threads_each(all)) };
        let (packet_bytes, multiprocessors) =
            (call.packet_bytes(packets.lanes), call.target.multiprocessors);
        let line = (LINE / packet_bytes).clamp(1, WARP);
        let (width, height, most) = if !is_alone
            && row_packets < 2 * WARP
            && height.saturating_mul(row_packets) >= most
        {
            // Where tiles abound, a smaller block has fewer totals to merge for each packet that it reads.
            let enough = power_above(items.saturating_mul(row_packets) / 16).max(64);
            let most =
                if all / row_packets >= call.capacity() / 64 { most.min(enough) } else { most };
            (row_packets, most / row_packets, most)
        } else if let Some(rows) = warp_rows(call).filter(|&rows| !is_alone && items >= 2 * rows) {
            let width = (WARP / rows).max(1);
            let tall = power_below(items / SHALLOW).max(height).max(2 * WARP / width);
            let most = most.min(tall * width);
            (width, most / width, most)
        } else {
            let is_narrow = are_few
                && all.saturating_mul(items) <= NARROW_JOB_BYTES / packet_bytes
                && all / line >= multiprocessors;
            let height = height.min(most / if is_narrow { line } else { WARP });
            let width = (most / height / unit.get).max(1) * unit.get;
            (width, height.min(most / width), most)
        };
        kept[0] = Loop { extent: padded, ..row.stepped(totals).with(Channel::ACROSS, totals) };
        if packets.early.is_some() {
            kept[0].extent = (row.extent + (totals - 1)).div_ceil(totals);
        }
        let patch_runs = (!is_alone && call.joined.is_none())
            .then(|| patch::of_columns(call, &mut kept, packet_bytes, width))
            .flatten();
        Strips { width, height, most, columns: chosen(width * totals), kept, reduced, patch_runs }
    }

    /// The rounds that a column would take one block.
    pub fn rounds(&self, packets: &Packets) -> i64 {
        count(&self.reduced).div_ceil(self.height * packets.unroll as i64).get
    }

    /// The blocks that share each of `tiles`.
    pub fn splits(&self, call: &Call, packets: &Packets, tiles: i64) -> i64 {
        // The levels of a merge take twice the room of the first.
        let room = TICKETS.min(TOTALS_BYTES / call.cell_bytes(1) / self.columns.get) / 2;
        let wave = call.target.multiprocessors * resident_threads(call, packets) / self.most;
        let rounds = self.rounds(packets);
        // A wave that is not nearly full leaves some multiprocessors with less to do. Several waves even that out.
        let is_even = |waves: i64| waves * wave / tiles * tiles * 8 >= waves * wave * 7;
        let is_long = |waves: i64| rounds >= SHARE_ROUNDS * (waves * wave / tiles);
        let waves = (1..=WAVES).take_while(|&waves| is_long(waves)).find(|&waves| is_even(waves));
        let wanted = (wave * waves.unwrap_or(1)).min(room) / tiles;
        if wanted < 2 || rounds <= 2 {
            return 1;
        }
        math::i64::div_rounding_up(rounds, math::i64::div_rounding_up(rounds, wanted))
    }
}
