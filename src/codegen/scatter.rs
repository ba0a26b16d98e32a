//! Writing tables.

use super::code::Width::Pred;
use super::code::{Code, compute};
use super::gather::sizes;
use super::number::Vector;
use super::port::Port;
use super::scope::Scope;
use super::site::Site;
use super::words::{self, At};
use super::{atomic, bins};
use crate::formula::{Combine, Id, Scatter};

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
        let ([offsets, lives], is_cache) =
            (place.map(|id| self.get_exact(code, site, id)), bins::are_cache(code, own));
        let (has_copies, exists) =
            (code.not(is_cache), site.bounds.map(|bounds| bounds.whole).or(site.live));
        let conditions = lives.numbers.iter().map(|live| live.re).chain(exists);
        let is_plain = conditions
            .fold(has_copies, |all, own| compute!(code, Pred, "and.pred"; "{all}, {own}"));
        let plain = |code: &mut Code| {
            for lane in 0..site.lanes {
                let [offset, value] = [&offsets, values].map(|each| each.lane(lane, site.lanes));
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
        let [offsets, lives] = place.map(|id| self.get_exact(code, site, id));
        let lane_of = |code: &mut Code, lane| {
            let [offset, live, value] =
                [&offsets, &lives, values].map(|each| each.lane(lane, site.lanes));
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
