//! Rounds that are far from every edge. They have code of their own, with no masks.

use super::code::Width::Pred;
use super::code::{Code, Reg};
use super::port::Port;
use super::site::Site;
use super::warp;
use crate::plan::gpu::numbers::{Walk, WalkPart};

/// Whether every packet of a round is interior, in every thread of the warp: one that took both ways would wait twice.
pub fn test(code: &mut Code, sites: &[Site<'_>], inputs: &[Port<'_>]) -> Reg {
    let kernel = sites[0].kernel;
    let digits = kernel.numbers.walk(Walk::Items).filter(|step| matches!(step, WalkPart::Digit(_)));
    let is_straight = digits.count() == 1 && inputs.iter().all(|port| port.access.tile.is_none());
    let mut edges = Vec::new();
    // In one straight run, the packets at a round's ends vouch for those between.
    for site in sites.iter().step_by(if is_straight { (sites.len() - 1).max(1) } else { 1 }) {
        edges.extend(site.is_filled().map(|is_filled| code.not(is_filled)));
        edges.extend(inputs.iter().filter_map(|port| port.overhangs(code, site)));
    }
    let none = code.constant(Pred, 0);
    let any = code.any(none, &edges);
    let is_clear = code.not(any);
    warp::all(code, is_clear)
}
