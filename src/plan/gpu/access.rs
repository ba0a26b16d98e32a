//! How a kernel reaches each port. The ports share a number of lanes, and each has its own way to them.

use super::call::{Call, power_below, widest};
use super::kernel::{Input, Packets};
use super::tuning;
use crate::element::kind::Kind;
use crate::expr::node::Node;
use crate::plan::channel::Channel;
use crate::plan::nest::Loop;

/// Where the elements of a packet lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    /// One element serves every lane.
    Repeated,
    /// They are neighbours.
    Forward,
    Backward,
    /// Each result's are neighbours, and start this many after those of the result before.
    Windows(usize),
    /// Each lane has an address of its own, a step from the one before.
    Strided,
    /// The same, where lanes cross from one loop into another.
    Walked,
    /// The skeleton gathers them from a box in shared memory. It stores them as if `Walked`.
    Boxed,
}

/// A tile's expression, and the number of values that its `k` takes.
pub type TileExpr = (&'static Node, usize);

/// A port's part of a stretch in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Staging {
    /// In bytes, from the start of shared memory.
    pub region: Input,
    /// In elements: from a slab's offset to its first element, from that past its last, and to the next slab.
    pub lowest: Input,
    pub span: Input,
    pub stride: Input,
    /// If it is stored and has gaps: the bytes from an element's place to a mark that says it is one.
    pub marks: Option<Input>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub port: usize,
    pub kind: Kind,
    /// The argument that points to its first element. For a 4-bit type it counts halves of a byte.
    pub pointer: usize,
    pub tile: Option<TileExpr>,
    /// Whether it has an element for each lane of a packet. If not, it has one for each result.
    pub per_lane: bool,
    pub pattern: Pattern,
    /// A packet of neighbours starts at a multiple of this many elements, which fill 16 bytes at most.
    pub aligned: usize,
    /// If a load may pass either end of the view: the bytes from the pointer to its start, and to its end from there.
    pub clip: Option<[Input; 2]>,
    /// The passes that read it, a bit each.
    pub read_in: u16,
    /// Whether the first of them keeps its packets for the others.
    pub held: bool,
    pub staging: Option<Staging>,
    /// Whether it is broadcast so widely that many threads meet the ends of its view.
    pub is_light: bool,
}

impl Pattern {
    pub fn is_packed(self) -> bool {
        matches!(self, Pattern::Forward | Pattern::Backward | Pattern::Windows(_))
    }

    /// The elements of one load or store, in a packet of `lanes` with `fold` for each result.
    pub fn chunk(self, kind: Kind, lanes: usize, fold: usize) -> usize {
        let together = match self {
            Pattern::Windows(0) => fold.next_power_of_two(),
            Pattern::Windows(step) => (lanes / fold) << step.trailing_zeros(),
            _ => lanes,
        };
        together.min(128 / kind.bits())
    }

    /// The neighbours that such a packet loads.
    pub fn span(self, kind: Kind, lanes: usize, fold: usize) -> usize {
        let Pattern::Windows(step) = self else { return lanes };
        ((lanes / fold - 1) * step + fold).next_multiple_of(self.chunk(kind, lanes, fold))
    }

    /// The 32-bit words that hold a packet once it is loaded.
    pub fn words(self, kind: Kind, &Packets { lanes, fold, .. }: &Packets) -> usize {
        match self {
            Pattern::Repeated => kind.bits().div_ceil(32),
            Pattern::Forward | Pattern::Backward | Pattern::Windows(_) => {
                (self.span(kind, lanes, fold) * kind.bits()).div_ceil(32)
            }
            Pattern::Strided | Pattern::Walked | Pattern::Boxed => lanes * kind.bits().div_ceil(32),
        }
    }
}

impl Access {
    /// The lanes of a packet that it has elements for, and how many go into one result.
    fn lanes(&self, packets: &Packets) -> (usize, usize) {
        if self.per_lane { (packets.lanes, packets.fold) } else { (packets.results(), 1) }
    }

    pub fn chunk(&self, packets: &Packets) -> usize {
        let (lanes, fold) = self.lanes(packets);
        self.pattern.chunk(self.kind, lanes, fold)
    }

    /// Whether a load must cut its packet from two aligned ones.
    pub fn realigns(&self, packets: &Packets) -> bool {
        self.pattern.is_packed() && self.aligned < self.chunk(packets)
    }
}

/// The loops of a call, as a packet sees them.
#[derive(Clone, Copy)]
pub struct Lanes<'a> {
    /// The loop along the lanes of one result, and that from one result to the next.
    pub within: &'a Loop,
    pub abreast: &'a Loop,
    /// The other loops.
    pub others: &'a [Loop],
}

impl Lanes<'_> {
    /// How far each lane moves a port from the one before, if all do so equally.
    fn step(&self, port: usize, packets: &Packets, per_lane: bool) -> Option<(i64, i64)> {
        let (within, abreast, fold) =
            (self.within.moves(port), self.abreast.moves(port), packets.fold as i64);
        match packets.results() {
            _ if !per_lane || fold == 1 => Some(abreast),
            1 => Some(within),
            _ => (abreast == (within.0.wrapping_mul(fold), within.1.wrapping_mul(fold)))
                .then_some(within),
        }
    }

    /// The greatest number of elements, up to `most`, at a multiple of which each of a port's packets starts.
    fn alignment(
        &self,
        call: &Call<'_>,
        port: usize,
        direction: i64,
        early: Option<usize>,
        most: i64,
    ) -> i64 {
        if early.is_some() && self.splits_bytes(call, port) {
            return 1;
        }
        // Packets that start early move with their lead, and so are aligned where the two are in step.
        let (lead, follows) = early.map_or((port, 0), |lead| (lead, direction));
        let most = most.min(call.per_packet(lead));
        let first = call.first(port).wrapping_add(i64::from(direction < 0));
        let first = first.wrapping_sub(call.first(lead).wrapping_mul(follows));
        let strides = self.others.iter().map(|each| {
            let [own, led] = [port, lead].map(|port| each.strides.get(Channel::offset(port)));
            let apart = if early.is_some() { own - led * follows } else { own };
            match apart.baked || !call.variants.loose {
                true => apart.get,
                false if call.divides(most, apart) => 0,
                // Whole bytes spare a store its atomics.
                false => 1 + i64::from(call.bits(port) < 8 && apart.get % 2 == 0),
            }
        });
        1 << strides.fold(first | most, |bits, stride| bits | stride).trailing_zeros()
    }

    /// Whether a 4-bit port cannot be reached by whole bytes, even in packets that start on one.
    fn splits_bytes(&self, call: &Call<'_>, port: usize) -> bool {
        // A box has the lanes' own loop among the others, and cuts it into even parts.
        let mut between_runs = self
            .others
            .iter()
            .map(|each| each.strides.get(Channel::offset(port)))
            .filter(|stride| stride.get != 1);
        // Addresses count bytes from the pointer's, and a store to a byte that two runs share would race.
        call.bits(port) < 8
            && (call.first(port) % 2 != 0
                || (call.writes(port) && between_runs.any(|stride| !call.divides(2, stride))))
    }

    /// Whether a tile keeps each `lanes` values of its `k` together, wherever a packet starts.
    fn tile_packs(&self, call: &Call<'_>, port: usize, lanes: i64) -> bool {
        let Some(tile) = call.nest.tile(port) else { return false };
        let along = if self.abreast.moves(port) == (0, 1) { self.abreast } else { self.within };
        let others = self.others.iter().map(|each| each.strides.get(Channel::tile(port)));
        (tile.vector as i64 | call.nest.start[Channel::tile(port)]) % lanes == 0
            && others.chain([along.extent]).all(|k| call.divides(lanes, k))
    }

    /// The pattern of a port whose results have runs that overlap, or that do not fill whole accesses.
    pub fn windows(&self, call: &Call<'_>, port: usize, packets: &Packets) -> Option<Pattern> {
        let (step, fold) = (self.abreast.moves(port).0, packets.fold as i64);
        let is_plain = step == fold && packets.fold.is_power_of_two();
        let fits = packets.results() > 1 && fold > 1 && (0..=fold).contains(&step) && !is_plain;
        let runs = self.within.moves(port) == (1, 0)
            && call.nest.tile(port).is_none()
            && call.bits(port) >= 8;
        let fills_words = step == 0 || packets.results() as i64 * call.bits(port) >= 32;
        (fits && runs && fills_words).then_some(Pattern::Windows(step as usize))
    }

    /// A port's pattern, and the alignment of its packets.
    pub fn pattern(&self, call: &Call<'_>, port: usize, packets: &Packets) -> (Pattern, usize) {
        let per_lane = call.is_per_lane(port);
        let lanes = if per_lane { packets.lanes } else { packets.results() } as i64;
        let chunk = lanes.min(call.per_packet(port));
        let (has_tile, is_half) = (call.nest.tile(port).is_some(), call.bits(port) < 8);
        let aligned_to = |most| self.alignment(call, port, 1, None, most);
        let aligned = |direction| self.alignment(call, port, direction, packets.early, chunk);
        if per_lane && let Some(windows) = self.windows(call, port, packets) {
            let chunk = windows.chunk(call.job.ports[port].kind, packets.lanes, packets.fold);
            return (windows, if aligned_to(chunk as i64) == chunk as i64 { chunk } else { 1 });
        }
        let (pattern, aligned) = match self.step(port, packets, per_lane) {
            _ if lanes == 1 => (Pattern::Strided, 1),
            Some((0, 0)) => (Pattern::Repeated, 1),
            Some((1, 0)) if !has_tile => (Pattern::Forward, aligned(1)),
            Some((-1, 0)) if !has_tile && !is_half => (Pattern::Backward, aligned(-1)),
            Some((0, 1))
                if packets.early.is_none()
                    && self.tile_packs(call, port, lanes)
                    && aligned(1) == chunk =>
            {
                (Pattern::Forward, chunk)
            }
            _ => (Pattern::Strided, 1),
        };
        match aligned < chunk {
            // A load is either aligned or realigned, and halves of a byte are not realigned.
            true if is_half && call.reads(port) => (Pattern::Strided, 1),
            true if !call.writes(port) => (pattern, 1),
            _ => (pattern, aligned as usize),
        }
    }

    /// The words that a packet's loads take, and whether a heavy port's are realigned.
    pub fn loads(&self, call: &Call<'_>, packets: &Packets) -> (i64, bool) {
        let inputs = call.ports().filter(|&port| call.reads(port) && call.is_per_lane(port));
        inputs.fold((0, false), |(words, realigns), port| {
            let ((pattern, aligned), kind) =
                (self.pattern(call, port, packets), call.job.ports[port].kind);
            // A realigned packet is two loads, and twice the registers.
            let shifts =
                pattern.is_packed() && aligned < pattern.chunk(kind, packets.lanes, packets.fold);
            let own = (pattern.words(kind, packets) as i64) << u32::from(shifts);
            (words + own, realigns || (shifts && call.is_heavy(port)))
        })
    }

    /// The packets, up to `most`, that a thread can keep in flight in `room` words.
    pub fn in_flight(&self, call: &Call<'_>, packets: &Packets, most: i64, room: i64) -> i64 {
        let (words, realigns) = self.loads(call, packets);
        let by_work = tuning::UNROLLED_WORK / call.unrolled_work().max(1);
        power_below((most >> u32::from(realigns)).min(room / words.max(1)).min(by_work))
    }

    /// The most lanes, up to `most`, at which the ports that move most of the bytes take whole packets.
    pub fn widest(
        &self,
        call: &Call<'_>,
        most: i64,
        packets: impl Fn(i64) -> Option<Packets>,
    ) -> i64 {
        let is_baked = self.within.extent.baked && self.abreast.extent.baked;
        widest(most, |lanes| {
            // A run-time extent has the most lanes or one.
            let Some(packets) = (is_baked || lanes == most).then(|| packets(lanes)).flatten()
            else {
                return false;
            };
            let balance = call.ports().filter(|&port| call.is_per_lane(port)).map(|port| {
                let is_awkward = self.pattern(call, port, &packets).0 == Pattern::Strided;
                // A gather is best with neighbouring threads on neighbouring elements, and a scatter more so.
                let loss = if call.writes(port) { -4 } else { -2 };
                i128::from(call.weight(port)) * if is_awkward { loss } else { 1 }
            });
            balance.sum::<i128>() >= 0
        })
    }
}
