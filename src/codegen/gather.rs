//! Checking coordinates, and reading tables.

use super::code::Width::{B32, B64, Pred};
use super::code::{Code, Reg, compute};
use super::convert::convert;
use super::number::{Number, Vector};
use super::port::{Flight, Port};
use super::scope::Scope;
use super::site::Site;
use super::words::{self, At};
use super::{alarm, index, integer};
use crate::element::kind::Kind;
use crate::formula::{Id, TableAxis};
use crate::plan::gpu::alarm::Finding;

/// The bytes from which the elements of a misaligned packet are loaded one by one. That takes fewer instructions than to cut it.
const WORD: usize = 4;

/// A gather whose loads have started. A thread starts those of all its packets before it waits for any.
#[derive(Clone)]
pub enum Lookup {
    Lanes(Flight),
    Packet { words: Vec<Reg>, run: Run },
}

/// The neighbours in a table that a packet reaches, if it does.
#[derive(Clone, Copy)]
pub struct Run {
    /// The address of the first, that of the aligned chunk in which it lies, and the bytes between those.
    first: Reg,
    pub start: Reg,
    pub shift: Reg,
    offset: Reg,
    /// Whether every lane exists, is live, and lies next to the one before.
    pub is_whole: Reg,
}

/// Whether the lanes exist that one of `count` numbers stands for, unless that is sure.
pub fn exists(code: &mut Code, site: &Site<'_>, number: usize, count: usize) -> Option<Reg> {
    if count == site.lanes { site.has(code, number) } else { site.live }
}

/// The bytes of a packet of a table, and those of each access to it.
pub fn sizes(port: &Port<'_>, site: &Site<'_>) -> (usize, usize) {
    let bytes = site.lanes * port.access.kind.bits() / 8;
    (bytes, bytes.min(16))
}

impl Scope<'_> {
    pub fn inside(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        axis: Option<TableAxis>,
        operands: [Id; 3],
    ) -> Vector {
        let operands = operands.map(|id| self.get_exact(code, site, id));
        let count = operands.iter().map(|operand| operand.numbers.len()).max().unwrap_or(1);
        let (mut holds, mut bad) = (Vec::new(), Vec::new());
        for number in 0..count {
            let [x, extent, mask] = operands.each_ref().map(|operand| operand.lane(number, count));
            let is_inside = integer::is_inside(code, x.re, extent.re);
            holds.push(Number::real(
                Kind::Bool,
                compute!(code, Pred, "and.pred"; "{is_inside}, {}", mask.re),
            ));
            if axis.is_some() {
                let (is_outside, exists) = (code.not(is_inside), exists(code, site, number, count));
                let is_bad = compute!(code, Pred, "and.pred"; "{is_outside}, {}", mask.re);
                bad.push((code.both(Some(is_bad), exists).unwrap_or(is_bad), x, extent));
            }
        }
        if let (Some(axis), Some(&(first, x, extent))) = (axis, bad.first()) {
            let any = bad[1..]
                .iter()
                .fold(first, |any, (own, ..)| compute!(code, Pred, "or.pred"; "{any}, {own}"));
            code.when(any, |code| {
                let pick = |later: Reg, &(is_bad, own, _): &(Reg, Number, Number)| {
                    code.select(is_bad, own.re, later)
                };
                let first_bad = Number { re: bad.iter().rfold(x.re, pick), ..x };
                let numbers = [first_bad, extent].map(|number| convert(code, number, Kind::I64).re);
                alarm::raise(code, Finding::Coordinate(axis), &numbers);
            });
        }
        holds.into_iter().collect()
    }

    /// `None` if a packet's offsets are not known to be neighbours.
    pub fn run(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        port: &Port<'_>,
        [offset, live]: [Id; 2],
    ) -> Option<Run> {
        let line = self.line(code, site, offset, live, port.access.packed_axis)?;
        let (address, (_, chunk)) = (port.global(code, line.first), sizes(port, site));
        let exists = site.bounds.map(|bounds| bounds.whole).or(site.live);
        let is_whole = [line.holds, exists]
            .into_iter()
            .fold(Some(line.level), |all, own| code.both(all, own))?;
        // The address of a 4-bit type counts halves of a byte.
        let halves = usize::from(port.access.kind.bits() < 8);
        let low = index::resize(code, address, B32);
        let shift = compute!(code, B32, "and.b32"; "{low}, {}", (chunk << halves) - 1);
        let bytes = compute!(code, B64, "shr.u64"; "{address}, {halves}");
        let start = compute!(code, B64, "and.b64"; "{bytes}, -{chunk}");
        Some(Run { first: address, start, shift, offset: line.first, is_whole })
    }

    pub fn start_gather(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        port: usize,
        operands: [Id; 2],
    ) -> Lookup {
        let port = self.port(port);
        let Some(mut run) = self.run(code, site, &port, operands) else {
            return Lookup::Lanes(self.gather_lanes(code, site, &port, operands));
        };
        let (bytes, chunk) = sizes(&port, site);
        let mut can_load = compute!(code, Pred, "setp.eq.u32"; "{}, 0", run.shift);
        if let size @ WORD.. = port.access.kind.size() {
            let is_shifted = code.not(can_load);
            let [whole, apart] =
                [can_load, is_shifted].map(|each| code.both(Some(each), Some(run.is_whole)));
            let at = At::new("global", run.first);
            let words = at.load(code, whole, bytes);
            for (lane, element) in words.chunks(size / WORD).enumerate() {
                at.plus(lane * size).load_into(code, apart, size, element);
            }
            return Lookup::Packet { words, run: Run { shift: code.constant(B32, 0), ..run } };
        }
        // A misaligned packet of narrow elements is cut from the chunks around it, if those are within the view.
        if port.access.kind.bits() >= 8 {
            let has_room =
                port.has_room(code, run.offset, chunk / port.access.kind.size(), site.lanes);
            can_load = compute!(code, Pred, "or.pred"; "{can_load}, {has_room}");
        }
        run.is_whole = compute!(code, Pred, "and.pred"; "{}, {can_load}", run.is_whole);
        let load =
            |done| At::new("global", run.start).plus(done).load(code, Some(run.is_whole), chunk);
        Lookup::Packet { words: (0..bytes).step_by(chunk).flat_map(load).collect(), run }
    }

    fn gather_lanes(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        port: &Port<'_>,
        operands: [Id; 2],
    ) -> Flight {
        let [offsets, lives] = operands.map(|id| self.get_exact(code, site, id));
        let count = offsets.numbers.len().max(lives.numbers.len());
        let fetch = |number| {
            let (exists, address) = (
                exists(code, site, number, count),
                port.global(code, offsets.lane(number, count).re),
            );
            let only = code.both(Some(lives.lane(number, count).re), exists);
            port.fetch_element(code, only, address)
        };
        Flight::Lanes((0..count).map(fetch).collect())
    }

    pub fn finish_gather(
        &self,
        code: &mut Code,
        site: &Site<'_>,
        port: usize,
        operands: [Id; 2],
        lookup: Lookup,
    ) -> Vector {
        let (port, kind) = (self.port(port), self.port(port).access.kind);
        let arrive = |code: &mut Code, flight| {
            let words = port.arrive(code, site, flight);
            port.unpack_lanes(code, &words)
        };
        let (words, run) = match lookup {
            Lookup::Lanes(flight) => return arrive(code, flight),
            Lookup::Packet { words, run } => (words, run),
        };
        let replace = |code: &mut Code, new: Vec<Reg>| {
            words.iter().zip(new).for_each(|(word, new)| code.assign(word, new))
        };
        let is_ready =
            compute!(code, Pred, "setp.eq.and.u32"; "{}, 0, {}", run.shift, run.is_whole);
        let is_late = code.not(is_ready);
        let is_late = code.both(Some(is_late), site.live).unwrap_or(is_late);
        code.when(is_late, |code| {
            code.either(run.is_whole, |code, is_whole| match is_whole {
                true if kind.bits() < 8 || kind.size() >= WORD => {}
                // The next thread has just loaded this chunk.
                true => {
                    let (bytes, chunk) = sizes(&port, site);
                    let all = [
                        &words[..],
                        &At::new("global", run.start).plus(bytes).load(code, None, chunk),
                    ]
                    .concat();
                    let cut = words::realign_all(code, &all, run.shift, chunk, kind.size());
                    replace(code, cut);
                }
                false => {
                    let flight = self.clone().gather_lanes(code, site, &port, operands);
                    let numbers = arrive(code, flight).spread(site.lanes);
                    let packed = words::pack(code, &numbers);
                    replace(code, packed);
                }
            })
        });
        let numbers = (0..site.lanes).map(|lane| words::unpack(code, kind, &words, lane)).collect();
        Vector { numbers, packed: Some((kind, words)) }
    }
}
