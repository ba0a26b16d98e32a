//! The rounds of a formula that has scans or selections.

use super::rounds::Depth;
use super::{Items, Passes, Visit};
use crate::codegen::code::Width::Pred;
use crate::codegen::code::{Code, Reg, compute, emit, guard};
use crate::codegen::convert::convert;
use crate::codegen::number::{Number, width_of};
use crate::codegen::order::rank;
use crate::codegen::scope::{Scope, is_per_item};
use crate::codegen::site::Site;
use crate::codegen::words;
use crate::element::kind::Kind;
use crate::formula::{Id, Node};
use crate::plan::gpu::kernel::Rounds;

impl<'a> Passes<'a> {
    pub fn take_seat(&self, code: &mut Code, numbers: &[&str]) {
        self.seat.take(code, numbers);
        self.scans.start(code);
        self.selections.iter().for_each(|selections| selections.clear(code));
    }

    /// Whether a term needs a scan of its own pass.
    pub(super) fn follows_scan(&self, id: Id) -> bool {
        let is_scan = |id: &Id| matches!(self.kernel.formula[*id].node, Node::Scan(..));
        self.kernel.formula.has_scans && self.kept.below([id]).iter().any(is_scan)
    }

    /// Gives a round's packets the values of the scans of a pass. A round that stops early goes to `end`.
    pub(super) fn scan(
        &self,
        code: &mut Code,
        visit: Visit<'_>,
        packets: &mut [(Site<'a>, Scope<'a>)],
        end: &str,
    ) {
        let formula = &self.kernel.formula;
        let needed = match visit.totals {
            Some(_) => self.kept.below(self.roots(visit.pass)),
            None => self.kept.below(self.selected(visit.pass)),
        };
        let is_scanned = |id: Id| needed.contains(&id) && formula[id].passes <= visit.pass;
        self.scans.run(code, is_scanned, packets, end);
    }

    /// The operands of the selections of a pass.
    pub(super) fn selected(&self, pass: u8) -> impl Iterator<Item = Id> + use<'a> {
        let formula = &self.kernel.formula;
        let own = formula.selections().filter(move |&(id, _)| formula[id].passes == pass + 1);
        own.flat_map(|(_, operands)| operands)
    }

    /// Finds the values of the selections of a pass that has ended. Each round starts `step` after the last.
    pub fn select(
        &mut self,
        code: &mut Code,
        pass: u8,
        [first, spacing, end, step, overrun]: [Reg; 5],
        [stash, stash_step]: [Reg; 2],
    ) {
        let Some(selections) = self.selections.clone() else {
            let writes = code.constant(Pred, 0);
            return self.rank(code, pass, Items { first, spacing, end, writes, stash: None });
        };
        let (width, bits, visit) = (first.width, first.width.bits(), Visit { pass, totals: None });
        selections.find(code, pass, &self.kept.clone(), |code| {
            self.scans.reset(code);
            let (first, writes) = (code.copy(width, first), code.constant(Pred, 0));
            let items = Items { first, spacing, end, writes, stash: None };
            if self.kernel.rounds == Rounds::One {
                return self.take_packets(code, visit, items, Depth::of(self.kernel));
            }
            let stash = code.copy(stash.width, stash);
            let stop = compute!(code, width, "add.u{bits}"; "{end}, {overrun}");
            let is_left =
                |code: &mut Code| compute!(code, Pred, "setp.lt.u{bits}"; "{first}, {stop}");
            let has_items = is_left(code);
            code.when(has_items, |code| {
                code.do_while(|code| {
                    self.take_packets(
                        code,
                        visit,
                        Items { stash: Some(stash), ..items },
                        Depth::of(self.kernel),
                    );
                    emit!(code, "add.u{bits} {first}, {first}, {step}");
                    emit!(code, "add.u32 {stash}, {stash}, {stash_step}");
                    is_left(code)
                })
            });
        });
    }

    /// The same with no histograms, where the thread holds all of a row's keys.
    fn rank(&self, code: &mut Code, pass: u8, items: Items) {
        let (formula, lanes) = (&self.kernel.formula, self.kernel.packets.lanes);
        let own = formula.selections().filter(|&(id, _)| formula[id].passes == pass + 1);
        for (id, [key, _, target]) in own {
            let kind = formula[id].kind;
            if !is_per_item(self.kernel, key) {
                let same = convert(code, self.kept.values[&key].numbers[0], kind);
                self.keep(code, id, &[same]);
                continue;
            }
            let (mut keys, least) = (Vec::new(), code.constant(width_of(kind), 0));
            for copy in 0..self.kernel.packets.unroll {
                let live = self.item_site(code, items, copy, Depth::of(self.kernel), false).live;
                let held =
                    words::unpack_all(code, kind, self.gathered[&(key, copy)].clone(), lanes);
                let own =
                    |key: &Number| live.map_or(key.re, |live| code.select(live, key.re, least));
                keys.extend(held.numbers.iter().map(own));
            }
            let target = convert(code, self.kept.values[&target].numbers[0], Kind::U32);
            let found = rank::key_at(code, keys, target.re);
            self.keep(code, id, &[Number::real(kind, found)]);
        }
    }

    /// Asks the L2 for a round's packets.
    pub fn prefetch(&self, code: &mut Code, pass: u8, [first, spacing, end]: [Reg; 3]) {
        let items = Items { first, spacing, end, writes: code.constant(Pred, 0), stash: None };
        let mut inputs = self.inputs(pass);
        inputs.retain(|port| port.access.pattern.is_packed() && !port.access.is_light);
        for copy in 0..self.kernel.packets.unroll {
            let site = self.item_site(code, items, copy, Depth::of(self.kernel), false);
            for port in &inputs {
                let address = port.packet_address(code, &site);
                emit!(code, "{}prefetch.global.L2 [{address}]", guard(site.live));
            }
        }
    }
}
