//! Packets of neighbouring places, each of which may be in another ragged row.

use super::code::Width::{B16, B64};
use super::code::{Code, Reg, Width, compute, emit};
use super::index::Cursor;
use super::number::{Number, Vector, width_of};
use super::pass::Passes;
use super::port::{Flight, Port};
use super::scope::Scope;
use super::site::Site;
use super::words::At;
use crate::element::kind::Kind;
use crate::formula::{Id, Node};
use crate::lean::{Lean, LeanArray};
use crate::plan::gpu::accumulator::padded;
use crate::plan::gpu::call::WARP;
use crate::plan::gpu::numbers::Walk;

/// A thread's first place in a chunk, and the places of its span.
#[derive(Clone, Copy)]
pub struct Places {
    pub first: Reg,
    pub span: [Reg; 2],
}

/// A packet whose ragged operands are being loaded. Its rows have yet to be found.
pub struct Packet<'a> {
    site: Site<'a>,
    first: Reg,
    flights: Vec<(Id, Port<'a>, Flight)>,
}

/// Computes what is listed of the row at the thread's base, and stores it at an address in shared memory.
pub fn list_row(code: &mut Code, passes: &Passes<'_>, address: Reg, start: Reg) {
    let (listed, site) =
        (&passes.kernel.listed, Site::new(passes.kernel, passes.base.clone(), 1, 1));
    let mut scope = passes.scope_for(code, &site, &listed.terms, |_| false);
    let numbers = listed.terms.iter().map(|&id| scope.get(code, &site, id).numbers[0]).listed();
    let parts = listed
        .has_start
        .then_some(start)
        .into_iter()
        .chain(numbers.into_iter().flat_map(Number::parts));
    let words = |part: Reg| match part.width {
        B16 => vec![code.join(part, part)],
        B64 => code.halves(part).to_vec(),
        _ => vec![part],
    };
    let mut words = parts.flat_listed(words);
    if let Some(&first) = words.first() {
        words.resize(padded(words.len()), first);
        At::new("shared", address).store(code, None, 4 * words.len(), &words);
    }
}

/// The start of a listed row, or else 0, and the value of each of its terms.
fn read_row(code: &mut Code, scope: &Scope<'_>, index: Width, address: Reg) -> (Reg, Vec<Number>) {
    let listed = &scope.kernel.listed;
    let kinds = listed.terms.iter().map(|&id| scope.kind(id)).listed();
    let count = kinds.iter().map(|kind| kind.size().div_ceil(4)).sum::<usize>()
        + usize::from(listed.has_start) * index.bits() as usize / 32;
    let mut words = At::new("shared", address).load(code, None, 4 * padded(count)).into_iter();
    let mut part = |code: &mut Code, width| {
        let mut word = || words.next().expect("a row has its words");
        match width {
            B16 => code.halves(word())[0],
            B64 => code.join(word(), word()),
            _ => word(),
        }
    };
    let start = if listed.has_start { part(code, index) } else { code.constant(index, 0) };
    let number = |kind: Kind| {
        let parts = (0..kind.bits() / kind.part().bits()).map(|_| part(code, width_of(kind)));
        Number::from_parts(kind, &parts.listed())
    };
    (start, kinds.into_iter().map(number).listed())
}

impl Places {
    pub fn fetch<'a>(
        self,
        code: &mut Code,
        passes: &Passes<'a>,
        start: &Cursor,
    ) -> Vec<Packet<'a>> {
        let (kernel, width, bits) = (passes.kernel, start.width, start.width.bits());
        let (lanes, [from, to]) = (kernel.packets.lanes, self.span);
        let offsets = kernel.numbers.offsets.expect("a kernel of ragged rows has offsets");
        let needed = passes.empty_scope().below(passes.roots(0));
        let packet = |copy: usize| {
            let first = compute!(code, width, "add.u{bits}"; "{}, {}", self.first, copy * WARP as usize * lanes);
            let cursor = |lane| {
                let place = compute!(code, width, "add.u{bits}"; "{first}, {lane}");
                start.walk(code, place, kernel.numbers.walk(Walk::Starts))
            };
            let walked = (0..lanes).map(cursor).listed();
            let mut site = Site {
                walked: walked.clone(),
                ..Site::new(kernel, walked[0].clone(), lanes, lanes)
            };
            let [at, length] =
                [first, to].mapped(|end| compute!(code, width, "sub.s{bits}"; "{end}, {from}"));
            site.cut_to(code, at, length);
            let fetch = |&id: &Id| match kernel.formula[id].node {
                Node::Load(port) if offsets.moves(port.into()) => {
                    let port = passes.port(port.into());
                    Some((id, port, port.fetch(code, &site)))
                }
                _ => None,
            };
            Packet { flights: needed.iter().filter_map(fetch).listed(), site, first }
        };
        (0..kernel.packets.unroll).map(packet).listed()
    }
}

impl<'a> Packet<'a> {
    /// Its site, and a scope that knows its loads and all that is listed of its `rows`. `least` is the first place of any.
    pub fn arrive(
        self,
        code: &mut Code,
        passes: &Passes<'a>,
        rows: &[Reg],
        least: Reg,
    ) -> (Site<'a>, Scope<'a>) {
        let (Packet { mut site, first, flights }, mut scope) = (self, passes.empty_scope());
        let (kernel, width, bits) = (site.kernel, first.width, first.width.bits());
        let listed = rows.iter().map(|&row| read_row(code, &scope, width, row)).listed();
        for (index, &id) in kernel.listed.terms.iter().enumerate() {
            scope
                .values
                .insert(id, Vector::from_iter(listed.iter().map(|(_, values)| values[index])));
        }
        for (lane, (at, (start, _))) in site.walked.iter_mut().paired(&listed).enumerate() {
            let place = compute!(code, width, "add.u{bits}"; "{first}, {lane}");
            for (walk, from, to) in [(Walk::Earlier, least, *start), (Walk::Places, *start, place)]
            {
                let steps = compute!(code, width, "sub.s{bits}"; "{to}, {from}");
                *at = at.walk(code, steps, kernel.numbers.walk(walk));
            }
        }
        if !kernel.is_map && kernel.listed != Default::default() {
            // Running totals take the place of the list.
            emit!(code, "bar.warp.sync -1");
        }
        for (id, port, flight) in flights {
            let words = port.arrive(code, &site, flight);
            scope.values.insert(id, port.unpack(code, &site, &words));
        }
        (site, scope)
    }
}
