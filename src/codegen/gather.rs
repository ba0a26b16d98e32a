//! Checking coordinates, and reading tables.

use super::code::Width::{B32, B64, Pred};
use super::code::{Code, Reg, compute, emit};
use super::convert::convert;
use super::number::{Number, Vector};
use super::port::{Flight, Port};
use super::scope::Scope;
use super::site::Site;
use super::statistics::pairwise;
use super::words::{self, At};
use super::{alarm, index, integer};
use crate::element::kind::Kind;
use crate::formula::{Id, Node};
use crate::lean::{Lean, LeanArray};
use crate::plan::gpu::alarm::Finding;

/// The bytes from which the elements of a misaligned packet are loaded one by one. That takes fewer instructions than to cut it.
const WORD: usize = 4;

/// A gather whose loads have started. A thread starts those of all its packets before it waits for any.
#[derive(Clone)]
pub enum Lookup {
    Lanes(Flight),
    Packet(Vec<Reg>),
}

/// The neighbours in a table that a packet reaches, if it does.
#[derive(Clone, Copy)]
pub struct Run {
    /// The address of the first, that of the aligned chunk in which it lies, and the bytes between those.
    pub first: Reg,
    start: Reg,
    shift: Reg,
    offset: Reg,
    /// Whether every lane exists, is live, and lies next to the one before; and whether they are also aligned.
    is_whole: Reg,
    pub is_aligned: Reg,
}

impl Run {
    /// Whether several of one table are all whole, and both it and their offsets are aligned. That takes far fewer
    /// instructions than to test each address.
    pub fn are_plain(code: &mut Code, port: &Port<'_>, site: &Site<'_>, runs: &[Run]) -> Reg {
        let (size, pointer) = (port.access.kind.size(), port.pointer(code));
        let offsets = runs.iter().map(|run| index::resize(code, run.offset, B32)).listed();
        let any = pairwise(offsets, |a, b| compute!(code, B32, "or.b32"; "{a}, {b}"));
        let (pointer, any) =
            (index::resize(code, pointer, B32), compute!(code, B32, "mul.lo.u32"; "{any}, {size}"));
        let unit = 8 * sizes(port, site).1 / port.access.kind.bits() * size;
        let strays = compute!(code, B32, "lop3.b32"; "{pointer}, {any}, {}, 0xa8", unit - 1);
        let are_aligned = compute!(code, Pred, "setp.eq.u32"; "{strays}, 0");
        runs.iter().fold(
            are_aligned,
            |all, run| compute!(code, Pred, "and.pred"; "{all}, {}", run.is_whole),
        )
    }

    /// Whether it can be loaded though it is misaligned. Narrow elements are cut from the chunks around them.
    fn can_shift(&self, code: &mut Code, port: &Port<'_>, site: &Site<'_>) -> Option<Reg> {
        let (kind, (_, chunk)) = (port.access.kind, sizes(port, site));
        let has_room = (8..8 * WORD)
            .contains(&kind.bits())
            .then(|| port.has_room(code, self.offset, chunk / kind.size(), site.lanes));
        code.both(Some(self.is_whole), has_room).filter(|_| kind.bits() >= 8)
    }

    fn load_shifted(&self, code: &mut Code, port: &Port<'_>, site: &Site<'_>) -> Vec<Reg> {
        let (size, (bytes, chunk)) = (port.access.kind.size(), sizes(port, site));
        let mut load = |from, bytes, each| {
            (0..bytes)
                .step_by(each)
                .flat_listed(|done| At::new("global", from).plus(done).load(code, None, each))
        };
        if size >= WORD {
            return load(self.first, bytes, size);
        }
        let around = load(self.start, bytes + chunk, chunk);
        words::realign_all(code, &around, self.shift, chunk, size)
    }
}

/// Whether the lanes exist that one of `count` numbers stands for, unless that is sure.
pub fn exists(code: &mut Code, site: &Site<'_>, number: usize, count: usize) -> Option<Reg> {
    if count == site.lanes { site.has(code, number) } else { site.live }
}

fn any(code: &mut Code, conditions: &[Reg]) -> Reg {
    code.any(conditions[0], &conditions[1..])
}

/// The bytes of a packet of a table, and those of each access to it.
pub fn sizes(port: &Port<'_>, site: &Site<'_>) -> (usize, usize) {
    let bytes = site.lanes * port.access.kind.bits() / 8;
    (bytes, bytes.min(16))
}

impl Scope<'_> {
    pub fn inside(&mut self, code: &mut Code, site: &Site<'_>, operands: [Id; 3]) -> Vector {
        let operands = operands.map(|id| self.get_exact(code, site, id));
        let count = operands.iter().map(|operand| operand.numbers.len()).max().unwrap_or(1);
        let holds = |number| {
            let [x, extent, mask] =
                operands.each_ref().mapped(|operand| operand.lane(number, count).re);
            let is_inside = integer::is_inside(code, x, extent);
            Number::real(Kind::Bool, compute!(code, Pred, "and.pred"; "{is_inside}, {mask}"))
        };
        (0..count).map(holds).collect()
    }

    /// For each lane that exists, whether a mask lets it through and a later check does not.
    fn failures(&mut self, code: &mut Code, site: &Site<'_>, mask_and_check: [Id; 2]) -> Vec<Reg> {
        let [mask, holds] = self.get_both(code, site, mask_and_check);
        let count = mask.numbers.len().max(holds.numbers.len());
        let fails = |number| {
            let (is_outside, exists) =
                (code.not(holds.lane(number, count).re), exists(code, site, number, count));
            let fails =
                compute!(code, Pred, "and.pred"; "{is_outside}, {}", mask.lane(number, count).re);
            code.both(Some(fails), exists).unwrap_or(fails)
        };
        (0..count).map(fails).listed()
    }

    /// Reports any bad coordinate in the chain of checks that ends at `live`. One test serves for all of them.
    pub fn report_outside(&mut self, code: &mut Code, site: &Site<'_>, live: Id) {
        let operands = |id: Id| match site.kernel.formula[id].node {
            Node::Inside(axis, operands) => Some((id, axis, operands)),
            _ => None,
        };
        let chain = std::iter::successors(operands(live), |(.., [.., mask])| operands(*mask));
        let checks = chain.filter_map(|(id, axis, operands)| Some((id, axis?, operands))).listed();
        let Some(&(.., [_, _, first_mask])) = checks.last() else { return };
        let failures = self.failures(code, site, [first_mask, live]);
        let fails = any(code, &failures);
        if let Some(is_usual) = self.is_usual {
            return emit!(code, "@{fails} mov.pred {is_usual}, 0");
        }
        let mut scope = self.clone();
        code.when(fails, |code| {
            for &(id, axis, [x, extent, mask]) in checks.iter().rev() {
                let failures = scope.failures(code, site, [mask, id]);
                let ([x, extent], fails) =
                    (scope.get_both(code, site, [x, extent]), any(code, &failures));
                code.when(fails, |code| {
                    let pick = |later: Reg, (number, &fails): (usize, &Reg)| {
                        code.select(fails, x.lane(number, failures.len()).re, later)
                    };
                    let first_bad = Number {
                        re: failures.iter().enumerate().rfold(x.numbers[0].re, pick),
                        ..x.numbers[0]
                    };
                    let numbers = [first_bad, extent.numbers[0]]
                        .mapped(|number| convert(code, number, Kind::I64).re);
                    alarm::raise(code, Finding::Coordinate(axis), &numbers);
                });
            }
        });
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
        let is_straight = code.both(line.holds, exists);
        let is_whole = code.both(Some(line.level), is_straight)?;
        // The address of a 4-bit type counts halves of a byte.
        let halves = usize::from(port.access.kind.bits() < 8);
        let low = index::resize(code, address, B32);
        let shift = compute!(code, B32, "and.b32"; "{low}, {}", (chunk << halves) - 1);
        let first = compute!(code, B64, "shr.u64"; "{address}, {halves}");
        let start = compute!(code, B64, "and.b64"; "{first}, -{chunk}");
        let is_aligned = compute!(code, Pred, "setp.eq.and.u32"; "{shift}, 0, {is_whole}");
        Some(Run { first, start, shift, offset: line.first, is_whole, is_aligned })
    }

    /// Every way to load a packet is here, so that nothing but its words has to be kept until they arrive.
    pub fn start_gather(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        port: usize,
        operands: [Id; 2],
    ) -> Lookup {
        let port = self.port(port);
        let Some(run) = self.run(code, site, &port, operands) else {
            return Lookup::Lanes(self.gather_lanes(code, site, &port, operands));
        };
        let (bytes, _) = sizes(&port, site);
        let words = (0..bytes.div_ceil(WORD)).map(|_| code.fresh(B32)).listed();
        let set = |code: &mut Code, new: Vec<Reg>| code.assign_each(&words, &new);
        let by_lanes = |code: &mut Code| {
            let flight = self.clone().gather_lanes(code, site, &port, operands);
            let numbers = port.arrive_lanes(code, site, flight).spread(site.lanes);
            let packed = words::pack(code, &numbers);
            set(code, packed);
        };
        let otherwise = |code: &mut Code| match run.can_shift(code, &port, site) {
            None => by_lanes(code),
            Some(can_shift) => code.either(can_shift, |code, can_shift| {
                if can_shift && port.access.kind.size() >= WORD {
                    // A loop of one turn keeps its branch. Under a predicate, these loads would wait for the aligned one.
                    code.do_while(|code| {
                        let shifted = run.load_shifted(code, &port, site);
                        set(code, shifted);
                        compute!(code, Pred, "setp.eq.u32"; "{}, 1", run.shift)
                    });
                } else if can_shift {
                    let shifted = run.load_shifted(code, &port, site);
                    set(code, shifted);
                } else {
                    by_lanes(code);
                }
            }),
        };
        let aligned = |code: &mut Code| {
            At::new(port.space_to_load(), run.first).load_into(code, None, bytes, &words)
        };
        code.if_else(run.is_aligned, aligned, |code| {
            let Some(live) = site.live else { return otherwise(code) };
            let zero = code.constant(B32, 0);
            set(code, vec![zero; words.len()]);
            code.when(live, otherwise);
        });
        Lookup::Packet(words)
    }

    pub fn gather_lanes(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        port: &Port<'_>,
        operands: [Id; 2],
    ) -> Flight {
        self.report_outside(code, site, operands[1]);
        let [offsets, lives] = self.get_both(code, site, operands);
        let count = offsets.numbers.len().max(lives.numbers.len());
        let fetch = |number| {
            let (exists, address) = (
                exists(code, site, number, count),
                port.global(code, offsets.lane(number, count).re),
            );
            let only = code.both(Some(lives.lane(number, count).re), exists);
            port.fetch_element(code, only, address)
        };
        Flight::Lanes((0..count).map(fetch).listed())
    }

    pub fn finish_gather(
        &self,
        code: &mut Code,
        site: &Site<'_>,
        port: usize,
        lookup: Lookup,
    ) -> Vector {
        let (port, kind) = (self.port(port), self.port(port).access.kind);
        match lookup {
            Lookup::Lanes(flight) => port.arrive_lanes(code, site, flight),
            Lookup::Packet(words) => words::unpack_all(code, kind, words, site.lanes),
        }
    }
}
