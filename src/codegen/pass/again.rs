//! Taking a pass again by the folds' definitions, where a faster way may have gone wrong.

use super::Passes;
use crate::codegen::code::Width::{B32, Pred};
use crate::codegen::code::{Code, Reg, compute, emit};
use crate::codegen::index::{self};
use crate::codegen::port::Port;
use crate::codegen::site::Site;
use crate::codegen::totals::Totals;
use crate::lean::Lean;
use crate::plan::gpu::kernel::{Edge, Rounds};
use crate::plan::gpu::numbers::Walk;

impl<'a> Passes<'a> {
    /// Takes a thread's items again if its totals may be wrong: by the folds' definitions, one at a time, and from
    /// memory. Each round starts `step` after the last.
    pub fn check(
        &self,
        code: &mut Code,
        pass: u8,
        totals: &Totals<'_>,
        [first, spacing, end, step]: [Reg; 4],
    ) {
        let Some(are_right) = totals.are_right(code).filter(|_| !self.kernel.is_plain) else {
            return;
        };
        let (width, bits, are_wrong) = (first.width, first.width.bits(), code.not(are_right));
        let per_flush = match self.kernel.rounds {
            Rounds::One => 1,
            Rounds::Many { per_flush, .. } => per_flush.unwrap_or(i32::MAX.into()),
        };
        let is_left =
            |code: &mut Code, item: Reg| compute!(code, Pred, "setp.lt.u{bits}"; "{item}, {end}");
        let add_round = |code: &mut Code| {
            code.repeat((0, self.kernel.packets.unroll), ("add.u32", 1), |code, copy| {
                let copy = index::resize(code, copy, width);
                let item = compute!(code, width, "mad.lo.u{bits}"; "{spacing}, {copy}, {first}");
                let live = is_left(code, item);
                self.add_plainly(code, pass, totals, item, live);
            });
            emit!(code, "add.u{bits} {first}, {first}, {step}");
        };
        code.when(are_wrong, |code| {
            totals.reset(code);
            code.do_while(|code| {
                totals.reset_partials(code);
                let rounds = code.constant(B32, 0);
                code.do_while(|code| {
                    add_round(code);
                    emit!(code, "add.u32 {rounds}, {rounds}, 1");
                    let more = is_left(code, first);
                    compute!(code, Pred, "setp.lt.and.u32"; "{rounds}, {per_flush}, {more}")
                });
                totals.flush(code, true);
                is_left(code, first)
            });
        });
    }

    /// A packet of one result is taken a lane at a time, so that this needs fewer registers than the faster way.
    fn add_plainly(&self, code: &mut Code, pass: u8, totals: &Totals<'_>, item: Reg, live: Reg) {
        let (site, packets) = (self.site_of(code, item, Some(live)), &self.kernel.packets);
        if packets.results() > 1 || !matches!(packets.edge, Edge::None | Edge::Along) {
            return self.add_site_plainly(code, pass, totals, site);
        }
        code.repeat((0, packets.lanes), ("add.u32", 1), |code, lane| {
            let lane = index::resize(code, lane, self.base.width);
            let place = site.place.walk(code, lane, self.kernel.numbers.walk(Walk::Within));
            let mut alone = Site { live: site.live, ..Site::new(self.kernel, place, 1, 1) };
            alone.cut(code);
            self.add_site_plainly(code, pass, totals, alone);
        });
    }

    fn add_site_plainly(&self, code: &mut Code, pass: u8, totals: &Totals<'_>, site: Site<'_>) {
        let load = |port: Port<'a>| {
            let flight = port.fetch(code, &site);
            (port, port.arrive(code, &site, flight))
        };
        let arrived: Vec<_> = self.inputs(pass).into_iter().map(load).listed();
        let (mut scope, mut rounds) =
            (self.item_scope(code, &site, pass, &arrived), totals.start_round(false, true));
        rounds.iter_mut().for_each(|round| round.add(code, &mut scope, &site));
        totals.end_round(code, rounds);
    }
}
