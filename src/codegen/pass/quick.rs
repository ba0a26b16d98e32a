//! Quick rounds. A warp whose gathers are all aligned packets within their tables needs no branch for each.
//!
//! Nothing is changed until that is known, so the warp can give up at any time and start the round again.

use super::relay::is_common;
use super::rounds::Depth;
use super::{Items, Passes, Visit};
use crate::codegen::code::{Code, Reg, compute, emit};
use crate::codegen::gather::{Lookup, Run, sizes};
use crate::codegen::port::Port;
use crate::codegen::scope::Scope;
use crate::codegen::site::Site;
use crate::codegen::totals::Totals;
use crate::codegen::words::At;
use crate::codegen::{index, interior, warp};
use crate::lean::Lean;
use crate::plan::gpu::kernel::Quick;

impl<'a> Passes<'a> {
    pub(super) fn quickly_or_not(&mut self, code: &mut Code, visit: Visit<'_>, items: Items) {
        let (Depth { packets, certain, .. }, width) = (Depth::of(self.kernel), items.first.width);
        let totals = visit.totals.expect("a reduction has one walk");
        code.skippable(|code, end| {
            code.skippable(|code, slowly| {
                self.quickly(code, totals, items, slowly);
                emit!(code, "bra {end}");
            });
            // In a loop, this shares no predicate with the quick round, which would have to keep them all.
            let half = if packets % 2 == 0 { packets / 2 } else { 1 };
            let certain = if certain == packets { half } else { 0 };
            code.repeat((0, packets), ("add.u32", half), |code, done| {
                let (done, bits) = (index::resize(code, done, width), width.bits());
                let first = compute!(code, width, "mad.lo.u{bits}"; "{}, {done}, {}", items.spacing, items.first);
                let depth = Depth { packets: half, certain, is_interior: false };
                self.take_packets(code, visit, Items { first, ..items }, depth);
            });
        });
    }

    fn quickly(&self, code: &mut Code, totals: &Totals<'_>, items: Items, slowly: &str) {
        let (depth, mut inputs) = (Depth::of(self.kernel), self.inputs(0));
        let sites =
            (0..depth.packets).map(|copy| self.item_site(code, items, copy, depth, false)).listed();
        let is_usual = interior::test(code, &sites, &inputs);
        emit!(code, "@!{is_usual} bra {slowly}");
        let mut relay = (self.kernel.quick == Quick::Relayed)
            .then(|| self.start_relay(code, items, &mut inputs, (is_usual, slowly)));

        let enter = |site: Site<'a>| {
            let site = site.interior();
            let scope = self.quick_scope(code, &site, &inputs, is_usual);
            (site, scope)
        };
        let mut packets = sites.into_iter().map(enter).listed();
        relay.iter_mut().for_each(|relay| relay.pass_coordinates(code, &mut packets));
        let mut gathers = self.gathers(0, &packets[0].1);
        gathers.retain(|own| relay.is_none() || !is_common(self.kernel, own.1));
        for level in gathers.chunk_by(|a, b| a.0 == b.0) {
            let mut runs = Vec::new();
            for (copy, (site, scope)) in packets.iter_mut().enumerate() {
                for &(_, id, port, operands) in level {
                    let port = self.port(port.into());
                    if let Some(run) = scope.run(code, site, &port, operands) {
                        runs.push((copy, id, port, run));
                    } else {
                        let lanes = scope.gather_lanes(code, site, &port, operands);
                        scope.lookups.insert(id, Lookup::Lanes(lanes));
                    }
                }
            }
            for own in runs.chunk_by(|a, b| a.2.access.port == b.2.access.port) {
                let all = own.iter().map(|&(.., run)| run).listed();
                let are_plain = Run::are_plain(code, &own[0].2, &packets[0].0, &all);
                emit!(code, "and.pred {is_usual}, {is_usual}, {are_plain}");
            }
            if !runs.is_empty() || level.last() == gathers.last() {
                let goes_on = warp::all(code, is_usual);
                emit!(code, "@!{goes_on} bra {slowly}");
            }
            for (copy, id, port, run) in runs {
                let (site, scope) = &mut packets[copy];
                let words =
                    At::new(port.space_to_load(), run.first).load(code, None, sizes(&port, site).0);
                scope.lookups.insert(id, Lookup::Packet(words));
            }
        }

        let mut rounds = totals.start_round(items.stash.is_none(), self.kernel.is_plain);
        for (copy, (site, mut scope)) in packets.into_iter().enumerate() {
            relay.iter_mut().for_each(|relay| relay.pass_values(code, copy, &mut scope));
            rounds.iter_mut().for_each(|round| round.add(code, &mut scope, &site));
        }
        totals.end_round(code, rounds);
    }

    /// Starts the loads of a packet. An interior one needs no branch before their words are used.
    pub(super) fn quick_scope(
        &self,
        code: &mut Code,
        site: &Site<'a>,
        inputs: &[Port<'a>],
        is_usual: Reg,
    ) -> Scope<'a> {
        let load = |&port: &Port<'a>| {
            let flight = port.fetch(code, site);
            (port, port.arrive(code, site, flight))
        };
        let arrived = inputs.iter().map(load).listed();
        let mut scope = self.item_scope(code, site, 0, &arrived);
        scope.is_usual = Some(is_usual);
        scope
    }
}
