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
        let is_aligned =
            compute!(code, Pred, "setp.eq.and.u32"; "{}, 0, {}", run.shift, run.is_whole);
        code.either(is_aligned, |code, is_aligned| {
            if !is_aligned {
                return self.clone().scatter_lanes(
                    code,
                    site,
                    &port,
                    Combine::Put,
                    [offset, live],
                    &value,
                );
            }
            let words = match &value.packed {
                Some((kind, words))
                    if *kind == port.access.kind && value.numbers.len() == site.lanes =>
                {
                    words.clone()
                }
                _ => words::pack(code, &value.spread(site.lanes)),
            };
            At::new("global", run.start).store(code, None, sizes(&port, site).0, &words);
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
                let combine = if is_cache { bins::combine_in_cache } else { bins::combine };
                for lane in 0..site.lanes {
                    let (only, offset, value) = lane_of(code, lane);
                    combine(code, port, own, how, only, offset, value);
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
