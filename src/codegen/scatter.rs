//! Writing tables.

use super::code::Width::{B32, Pred};
use super::code::{Code, compute, emit};
use super::gather::sizes;
use super::number::Vector;
use super::port::Port;
use super::scope::Scope;
use super::site::Site;
use super::statistics::pairwise;
use super::words::{self, At};
use super::{atomic, bins, function, index};
use crate::formula::{Combine, Function, Id, Scatter};
use crate::lean::LeanArray;
use crate::plan::gpu::numbers::Bins;

/// With more copies of each bin, few of a warp's threads meet in one.
const FEW_COPIES: i64 = 4;

impl Scope<'_> {
    /// Makes a write for each lane that exists.
    pub fn scatter(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        scatter: Scatter,
        [offset, live, value]: [Id; 3],
    ) {
        let (port, value) = (self.port(scatter.port.into()), self.get_exact(code, site, value));
        let run = (scatter.combine == Combine::Put)
            .then(|| self.run(code, site, &port, [offset, live]))
            .flatten();
        let Some(run) = run else {
            return self.scatter_lanes(code, site, &port, scatter.combine, [offset, live], &value);
        };
        let aligned = |code: &mut Code| {
            let words = words::pack_all(code, &value, site.lanes);
            At::new("global", run.first).store(code, None, sizes(&port, site).0, &words);
        };
        code.if_else(run.is_aligned, aligned, |code| {
            self.clone().scatter_lanes(code, site, &port, Combine::Put, [offset, live], &value)
        });
    }

    fn scatter_lanes(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        port: &Port<'_>,
        how: Combine,
        place: [Id; 2],
        values: &Vector,
    ) {
        let Some(own) = port.location.bins else {
            return self.scatter_each(code, site, port, how, place, values);
        };
        code.skippable(|code, end| {
            self.scatter_together(code, site, (port, own, how), place, values, end);
            self.scatter_to_bins(code, site, (port, own, how), place, values);
        });
    }

    /// Makes one write of a packet whose lanes all have one place, and goes to `end`. With few copies of the bins, the
    /// threads that crowd into one take turns.
    fn scatter_together(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        (port, own, how): (&Port<'_>, Bins, Combine),
        place: [Id; 2],
        values: &Vector,
        end: &str,
    ) {
        let kind = values.numbers[0].kind;
        if site.lanes == 1 || kind.bits() < 32 {
            return;
        }
        let [offsets, lives] = self.get_both(code, site, place);
        let (first, copies) = (offsets.numbers[0].re, index::load(code, B32, own.copies));
        let are_few = compute!(code, Pred, "setp.le.u32"; "{copies}, {FEW_COPIES}");
        code.when(are_few, |code| {
            let exists = site.bounds.map(|bounds| bounds.whole).or(site.live);
            let conditions = lives.numbers.iter().map(|live| live.re).chain(exists);
            let are_live = conditions
                .fold(are_few, |all, own| compute!(code, Pred, "and.pred"; "{all}, {own}"));
            let is_one = offsets.numbers[1..].iter().fold(are_live, |all, own| {
                let bits = first.width.bits();
                compute!(code, Pred, "setp.eq.and.s{bits}"; "{}, {first}, {all}", own.re)
            });
            code.when(is_one, |code| {
                let function = match how {
                    Combine::Min => Function::Min,
                    Combine::Max => Function::Max,
                    _ => Function::Add,
                };
                let value = pairwise(values.spread(site.lanes), |&a, &b| {
                    function::apply(code, function, &[a, b], kind)
                });
                let is_cache = bins::are_cache(code, own);
                code.either(is_cache, |code, is_cache| match is_cache {
                    true => bins::combine_in_cache(code, port, own, how, is_one, first, value),
                    false => bins::combine(code, port, own, how, None, first, value),
                });
                emit!(code, "bra {end}");
            });
        });
    }

    fn scatter_to_bins(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        (port, own, how): (&Port<'_>, Bins, Combine),
        place: [Id; 2],
        values: &Vector,
    ) {
        let ([offsets, lives], is_cache) =
            (self.get_both(code, site, place), bins::are_cache(code, own));
        let (has_copies, exists) =
            (code.not(is_cache), site.bounds.map(|bounds| bounds.whole).or(site.live));
        let conditions = lives.numbers.iter().map(|live| live.re).chain(exists);
        let is_plain = conditions
            .fold(has_copies, |all, own| compute!(code, Pred, "and.pred"; "{all}, {own}"));
        let plain = |code: &mut Code| {
            for lane in 0..site.lanes {
                let [offset, value] = [&offsets, values].mapped(|each| each.lane(lane, site.lanes));
                bins::combine(code, port, own, how, None, offset.re, value);
            }
        };
        code.if_else(is_plain, plain, |code| {
            self.clone().scatter_each(code, site, port, how, place, values)
        });
    }

    /// The same, with a test of each lane.
    fn scatter_each(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        port: &Port<'_>,
        how: Combine,
        place: [Id; 2],
        values: &Vector,
    ) {
        self.report_outside(code, site, place[1]);
        let [offsets, lives] = self.get_both(code, site, place);
        let lane_of = |code: &mut Code, lane| {
            let [offset, live, value] =
                [&offsets, &lives, values].mapped(|each| each.lane(lane, site.lanes));
            let exists = site.has(code, lane);
            (code.both(Some(live.re), exists).unwrap_or(live.re), offset.re, value)
        };
        if let Some(own) = port.location.bins {
            let is_cache = bins::are_cache(code, own);
            return code.either(is_cache, |code, is_cache| {
                for lane in 0..site.lanes {
                    let (only, offset, value) = lane_of(code, lane);
                    match is_cache {
                        true => bins::combine_in_cache(code, port, own, how, only, offset, value),
                        false => bins::combine(code, port, own, how, Some(only), offset, value),
                    }
                }
            });
        }
        for lane in 0..site.lanes {
            let (only, offset, value) = lane_of(code, lane);
            let address = port.global(code, offset);
            if how == Combine::Put && value.kind.bits() >= 8 {
                let words = words::pack(code, &[value]);
                At::new("global", address).store(code, Some(only), value.kind.size(), &words);
            } else {
                atomic::combine(code, how, Some(only), address, value);
            }
        }
    }
}
