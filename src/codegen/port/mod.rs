//! Loading and storing a port's packets, in each pattern.

mod ends;

use super::code::Width::{B32, B64, Pred};
use super::code::{Code, Reg, compute, emit, guard};
use super::index;
use super::number::{Number, Vector, width_of, wrap};
use super::site::Site;
use super::words::{self, At};
use crate::element::kind::Class;
use crate::lean::Lean;
use crate::plan::channel::Channel;
use crate::plan::gpu::access::{Access, Caching, Pattern};
use crate::plan::gpu::numbers::{Location, Walk};

#[derive(Clone, Copy)]
pub struct Port<'a> {
    pub access: &'a Access,
    pub location: &'a Location,
    /// If it is staged, or has bins: the address in shared memory that its offset 0 would have.
    pub origin: Option<Reg>,
}

/// A packet whose loads have started. It is apart from [`Port::arrive`] so that a thread starts all before it waits.
#[derive(Clone)]
pub enum Flight {
    /// The words of the aligned chunks that hold the packet at an address, and whether those would pass the view's ends.
    Packed { words: Vec<Reg>, address: Reg, clipped: Option<Reg> },
    /// Each lane's words, and for a 4-bit type its place in its byte.
    Lanes(Vec<(Vec<Reg>, Option<Reg>)>),
}

impl Port<'_> {
    fn space(&self) -> &'static str {
        if self.origin.is_some() { "shared" } else { "global" }
    }

    /// The same, with what a load asks of the caches.
    pub fn space_to_load(&self) -> &'static str {
        match self.access.caching {
            _ if self.origin.is_some() => "shared",
            Caching::Usual => "global",
            Caching::Passing => "global.cs",
            Caching::Swept => "global.L1::no_allocate",
            // Several loads share a sector of 4-bit elements.
            Caching::Lines if self.access.kind.bits() < 8 => "global.L2::128B",
            Caching::Lines => "global.L1::no_allocate.L2::128B",
        }
    }

    fn pattern(&self, site: &Site<'_>) -> Pattern {
        if site.lanes == 1 { Pattern::Strided } else { self.access.pattern }
    }

    /// The neighbours that a packet loads.
    fn span(&self, site: &Site<'_>) -> usize {
        self.access.pattern.span(self.access.kind, site.lanes, site.taps)
    }

    pub fn has_marks(&self) -> bool {
        self.location.staging.is_some_and(|staging| staging.marks.is_some())
    }

    /// The address of the mark of a place in shared memory.
    pub fn mark_of(&self, code: &mut Code, place: Reg) -> Reg {
        let marks =
            self.location.staging.and_then(|staging| staging.marks).expect("the port has marks");
        let distance = index::load(code, B32, marks);
        compute!(code, B32, "add.u32"; "{place}, {distance}")
    }

    pub fn pointer(&self, code: &mut Code) -> Reg {
        let pointer = index::load(code, B64, self.location.pointer);
        self.shifted(code, pointer)
    }

    fn shifted(&self, code: &mut Code, address: Reg) -> Reg {
        match self.location.shift {
            0 => address,
            shift => compute!(code, B64, "add.s64"; "{address}, {shift}"),
        }
    }

    /// The address in global memory, of a byte or of half of one.
    pub fn global(&self, code: &mut Code, offset: Reg) -> Reg {
        let pointer = index::load(code, B64, self.location.pointer);
        let address = advance(code, pointer, offset, self.access.kind.size());
        self.shifted(code, address)
    }

    fn offset(&self, code: &mut Code, site: &Site<'_>, lane: usize) -> Reg {
        let port = self.access.operand;
        let mut offset = site.get(code, Channel::offset(port), lane);
        if let (copy @ 1.., 2..) = (self.access.copy[1], site.kernel.bundled_places) {
            let (left, bits) = (site.place.get(code, Channel::LEFT), offset.width.bits());
            let steps = compute!(code, offset.width, "min.u{bits}"; "{left}, {copy}");
            offset = site.step(code, Walk::Places, Channel::offset(port), offset, steps);
        }
        let Some(tile) = self.access.tile else { return offset };
        let k = site.get(code, Channel::tile(port), lane);
        let (within, bits) = (index::tile_offset(code, tile, k), offset.width.bits());
        compute!(code, offset.width, "add.s{bits}"; "{offset}, {within}")
    }

    fn address(&self, code: &mut Code, offset: Reg) -> Reg {
        let Some(origin) = self.origin else { return self.global(code, offset) };
        let offset = index::resize(code, offset, B32);
        compute!(code, B32, "mad.lo.s32"; "{offset}, {}, {origin}", self.access.kind.size())
    }

    /// The address of each of the first `lanes`.
    fn addresses(&self, code: &mut Code, site: &Site<'_>, lanes: usize) -> Vec<Reg> {
        let is_even = self.access.tile.is_none() && self.origin.is_none() && site.walked.is_empty();
        let offset = self.offset(code, site, 0);
        let first = self.address(code, offset);
        let later = (1..lanes).map(|lane| {
            if !is_even {
                let offset = self.offset(code, site, lane);
                return self.address(code, offset);
            }
            // A baked distance then becomes part of the instruction.
            let zero = code.constant(offset.width, 0);
            let distance = site.at_lane(code, Channel::offset(self.access.operand), zero, lane);
            advance(code, first, distance, self.access.kind.size())
        });
        [first].into_iter().chain(later).listed()
    }

    /// The least offset in a packet of neighbours.
    fn packet_offset(&self, code: &mut Code, site: &Site<'_>) -> Reg {
        let offset = self.offset(code, site, 0);
        if self.access.pattern != Pattern::Backward {
            return offset;
        }
        let bits = offset.width.bits();
        compute!(code, offset.width, "sub.s{bits}"; "{offset}, {}", site.lanes - 1)
    }

    /// The address of its first byte.
    pub fn packet_address(&self, code: &mut Code, site: &Site<'_>) -> Reg {
        let offset = self.packet_offset(code, site);
        let (width, bits) = (offset.width, offset.width.bits());
        if self.access.kind.bits() >= 8 {
            return self.address(code, offset);
        }
        // A copy's distance comes last, to be part of each instruction. Its packets start on a byte too, so it is even.
        let halves = index::load(code, B64, self.location.pointer);
        let pointer = compute!(code, B64, "shr.u64"; "{halves}, 1");
        let bytes = compute!(code, width, "shr.s{bits}"; "{offset}, 1");
        let address = advance(code, pointer, bytes, 1);
        compute!(code, B64, "add.s64"; "{address}, {}", self.location.shift / 2)
    }

    /// Whether its step from lane to lane is this one, if only an argument tells.
    pub fn steps_by(&self, code: &mut Code, site: &Site<'_>, step: i64) -> Option<Reg> {
        (self.pattern(site) == Pattern::Any).then(|| {
            let (zero, bits) = (code.constant(site.place.width, 0), site.place.width.bits());
            let own = site.at_lane(code, Channel::offset(self.access.operand), zero, 1);
            compute!(code, Pred, "setp.eq.s{bits}"; "{own}, {step}")
        })
    }

    pub fn fetch(&self, code: &mut Code, site: &Site<'_>) -> Flight {
        let (access, pattern) = (self.access, self.pattern(site));
        if !pattern.is_packed() {
            return self.fetch_lanes(code, site, pattern == Pattern::Repeated);
        }
        let (address, bits) = (self.packet_address(code, site), access.kind.bits());
        let packets = &site.kernel.packets;
        let (bytes, chunk) = (self.span(site) * bits / 8, access.chunk(packets) * bits / 8);
        let (start, bytes) = match access.realigns(packets) {
            true => (compute!(code, B64, "and.b64"; "{address}, -{chunk}"), bytes + chunk),
            false => (address, bytes),
        };
        let leaves = self.overhangs(code, site);
        let stays = leaves.map(|leaves| code.not(leaves));
        let (only, is_packed) = (code.both(site.live, stays), self.steps_by(code, site, 1));
        let (only, at) = (code.both(only, is_packed), At::new(self.space_to_load(), start));
        let words =
            (0..bytes).step_by(chunk).flat_listed(|done| at.plus(done).load(code, only, chunk));
        Flight::Packed {
            words,
            address,
            clipped: leaves.and_then(|leaves| code.both(site.live, Some(leaves))),
        }
    }

    /// Loads a packet, and waits for it.
    pub fn load(&self, code: &mut Code, site: &Site<'_>) -> Vector {
        let flight = self.fetch(code, site);
        let words = self.arrive(code, site, flight);
        self.unpack(code, site, &words)
    }

    fn fetch_lanes(&self, code: &mut Code, site: &Site<'_>, is_repeated: bool) -> Flight {
        let addresses = self.addresses(code, site, if is_repeated { 1 } else { site.lanes });
        let lanes = addresses.into_iter().enumerate().map(|(lane, address)| {
            let is_inside = is_repeated || self.access.pattern == Pattern::Walked;
            let only = if is_inside { site.live } else { site.has(code, lane) };
            self.fetch_element(code, only, address)
        });
        Flight::Lanes(lanes.listed())
    }

    /// Fills a packet's words with lanes that are not neighbours.
    fn gather_into(&self, code: &mut Code, site: &Site<'_>, words: &[Reg]) {
        let is_repeated = self.steps_by(code, site, 0).expect("its step is an argument");
        code.either(is_repeated, |code, is_repeated| {
            let flight = self.fetch_lanes(code, site, is_repeated);
            let numbers = self.arrive_lanes(code, site, flight).spread(site.lanes);
            let gathered = words::pack(code, &numbers);
            code.assign_each(words, &gathered);
        });
    }

    pub fn fetch_element(
        &self,
        code: &mut Code,
        only: Option<Reg>,
        address: Reg,
    ) -> (Vec<Reg>, Option<Reg>) {
        let space = match self.access.caching {
            _ if address.width == B32 => "shared",
            // The next element is likely to be in the same sector.
            Caching::Swept | Caching::Lines => "global",
            Caching::Usual | Caching::Passing => self.space_to_load(),
        };
        let kind = self.access.kind;
        if kind.bits() < 8 {
            let (byte, shift) =
                (compute!(code, B64, "shr.u64"; "{address}, 1"), half_shift(code, address, 1));
            return (At::new(space, byte).load(code, only, 1), Some(shift));
        }
        if kind.class() == Class::Signed && kind.size() < 4 {
            let word = code.constant(B32, 0);
            emit!(code, "{}ld.{space}.s{} {word}, [{address}]", guard(only), kind.bits());
            return (vec![word], None);
        }
        (At::new(space, address).load(code, only, kind.size()), None)
    }

    /// The packet's words, as many as [`Pattern::words`] says.
    pub fn arrive(&self, code: &mut Code, site: &Site<'_>, flight: Flight) -> Vec<Reg> {
        let kind = self.access.kind;
        let (mut words, address, clipped) = match flight {
            Flight::Packed { words, address, clipped } => (words, address, clipped),
            Flight::Lanes(lanes) => {
                let settle = |(words, shift): (Vec<Reg>, Option<Reg>)| {
                    let Some(shift) = shift else { return words };
                    let lowered = compute!(code, B32, "shr.u32"; "{}, {shift}", words[0]);
                    vec![wrap(code, kind, lowered)]
                };
                return lanes.into_iter().flat_listed(settle);
            }
        };
        if self.access.realigns(&site.kernel.packets) {
            let chunk = self.access.chunk(&site.kernel.packets) * kind.size();
            let low = index::resize(code, address, B32);
            let shift = compute!(code, B32, "and.b32"; "{low}, {}", chunk - 1);
            let cut = words::realign_all(code, &words, shift, chunk, kind.size());
            words = cut.into_iter().map(|word| code.copy(B32, word)).listed();
        }
        if let Some(clipped) = clipped {
            let bytes = self.span(site) * kind.bits() / 8;
            code.when(clipped, |code| match self.access.is_light {
                true => self.load_at_end(code, site, address, &words),
                false => self.load_clipped(code, address, bytes, &words),
            });
        }
        if let Some(is_packed) = self.steps_by(code, site, 1) {
            let is_apart = code.not(is_packed);
            code.when(is_apart, |code| self.gather_into(code, site, &words));
        }
        words
    }

    /// The values of lanes that were loaded alone.
    pub fn arrive_lanes(&self, code: &mut Code, site: &Site<'_>, flight: Flight) -> Vector {
        let words = self.arrive(code, site, flight);
        self.unpack_lanes(code, &words)
    }

    /// The values in a packet's words.
    pub fn unpack(&self, code: &mut Code, site: &Site<'_>, words: &[Reg]) -> Vector {
        let (kind, lanes) = (self.access.kind, site.lanes);
        match self.pattern(site) {
            Pattern::Forward | Pattern::Any => words::unpack_all(code, kind, words.to_vec(), lanes),
            Pattern::Windows(step) => {
                let elements: Vec<Number> =
                    (0..self.span(site)).map(|at| words::unpack(code, kind, words, at)).listed();
                (0..lanes)
                    .map(|lane| elements[lane / site.taps * step + lane % site.taps])
                    .collect()
            }
            Pattern::Backward => {
                (0..lanes).rev().map(|lane| words::unpack(code, kind, words, lane)).collect()
            }
            Pattern::Repeated | Pattern::Strided | Pattern::Walked | Pattern::Boxed => {
                self.unpack_lanes(code, words)
            }
        }
    }

    /// The same, where each element was loaded alone.
    fn unpack_lanes(&self, code: &mut Code, words: &[Reg]) -> Vector {
        let kind = self.access.kind;
        // The load of a short integer has extended it.
        let lane = |words: &[Reg]| match kind.size() < 4 && width_of(kind) == B32 {
            true => Number::real(kind, words[0]),
            false => words::unpack(code, kind, words, 0),
        };
        words.chunks(kind.bits().div_ceil(32)).map(lane).collect()
    }

    pub fn store(&self, code: &mut Code, site: &Site<'_>, value: &Vector) {
        let (access, pattern, bits) = (self.access, self.pattern(site), self.access.kind.bits());
        if self.has_marks() {
            let one = code.constant(B32, 1);
            for (lane, place) in self.addresses(code, site, site.lanes).into_iter().enumerate() {
                let (mark, only) = (self.mark_of(code, place), site.has(code, lane));
                At::new("shared", mark).store(code, only, 1, &[one]);
            }
        }
        let mut numbers = value.spread(site.lanes);
        let chunk = access.aligned * bits / 8;
        if !pattern.is_packed() || chunk == 0 {
            return self.store_lanes(code, site, &numbers);
        }
        let is_packed = self.steps_by(code, site, 1);
        let whole = code.both(site.bounds.map(|bounds| bounds.whole), is_packed);
        if let Some(whole) = whole {
            let partial = code.not(whole);
            let partial = code.both(site.live, Some(partial)).unwrap_or(partial);
            code.when(partial, |code| self.store_lanes(code, site, &numbers));
        }
        if pattern == Pattern::Backward {
            numbers.reverse();
        }
        let is_ready = |kind| {
            kind == access.kind && pattern != Pattern::Backward && value.numbers.len() == site.lanes
        };
        let chunks: Vec<Vec<Reg>> = match &value.packed {
            Some((kind, words)) if is_ready(*kind) && chunk >= 4 => {
                words.chunks(chunk / 4).map(<[Reg]>::to_vec).listed()
            }
            _ => numbers.chunks(access.aligned).map(|numbers| words::pack(code, numbers)).listed(),
        };
        let only = if site.bounds.is_some() { whole } else { code.both(site.live, whole) };
        let address = self.packet_address(code, site);
        for (index, words) in chunks.iter().enumerate() {
            At::new(self.space(), address).plus(index * chunk).store(code, only, chunk, words);
        }
    }

    fn store_lanes(&self, code: &mut Code, site: &Site<'_>, numbers: &[Number]) {
        let (kind, together) = (self.access.kind, (8 / self.access.kind.bits()).max(1));
        // A destination owns whole bytes, so a packet that starts on one has both halves of each or neither.
        if self.pattern(site) == Pattern::Forward && self.access.aligned >= together {
            let first = At::new(self.space(), self.packet_address(code, site));
            for (index, numbers) in numbers.chunks(together).enumerate() {
                let (only, words) = (site.has(code, index * together), words::pack(code, numbers));
                first.plus(index * kind.size()).store(code, only, kind.size(), &words);
            }
            return;
        }
        let addresses = self.addresses(code, site, site.lanes);
        for (lane, (address, &number)) in addresses.into_iter().paired(numbers).enumerate() {
            let only = site.has(code, lane);
            if kind.bits() < 8 {
                store_half(code, only, address, number.re);
            } else {
                let words = words::pack(code, &[number]);
                At::new(self.space(), address).store(code, only, kind.size(), &words);
            }
        }
    }
}

fn advance(code: &mut Code, pointer: Reg, offset: Reg, size: usize) -> Reg {
    let (half, bits) = (if offset.width == B64 { "lo" } else { "wide" }, offset.width.bits());
    compute!(code, B64, "mad.{half}.s{bits}"; "{offset}, {size}, {pointer}")
}

/// The bit at which half of a byte starts, in an aligned unit of `last + 1` halves.
fn half_shift(code: &mut Code, address: Reg, last: u32) -> Reg {
    let low = index::resize(code, address, B32);
    let half = compute!(code, B32, "and.b32"; "{low}, {last}");
    compute!(code, B32, "shl.b32"; "{half}, 2")
}

/// The byte's other half may be another thread's, so an atomic flips just the bits that differ.
fn store_half(code: &mut Code, only: Option<Reg>, address: Reg, value: Reg) {
    let (byte, shift) =
        (compute!(code, B64, "shr.u64"; "{address}, 1"), half_shift(code, address, 1));
    let old = At::new("relaxed.gpu.global", byte).load(code, only, 1)[0];
    let old = compute!(code, B32, "shr.u32"; "{old}, {shift}");
    let difference = compute!(code, B32, "lop3.b32"; "{old}, {value}, 15, 0x28");
    let (word, shift) =
        (compute!(code, B64, "and.b64"; "{byte}, -4"), half_shift(code, address, 7));
    let flips = compute!(code, B32, "shl.b32"; "{difference}, {shift}");
    emit!(code, "{}red.relaxed.gpu.global.xor.b32 [{word}], {flips}", guard(only));
}
