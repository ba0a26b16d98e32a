//! Rounds that are far from every edge. They have code of their own, with no masks.

use super::code::Width::{B32, Pred};
use super::code::{Code, Reg, compute, emit};
use super::port::Port;
use super::scope::{Scope, is_per_item};
use super::site::Site;
use crate::formula::{Function, Id, Node};
use crate::plan::gpu::kernel::{Kernel, Step};
use crate::plan::gpu::name::Walk;

/// The terms that pick out one position, and so are false in nearly every round. Where one is true counts as an edge.
pub fn picks(kernel: &Kernel) -> impl Iterator<Item = Id> {
    let is_pick = |position: Id, other: Id| {
        matches!(kernel.formula[position].node, Node::Position(_))
            && is_per_item(kernel, position)
            && !is_per_item(kernel, other)
    };
    kernel.formula.live().filter_map(move |(id, term)| match term.node {
        Node::Apply(Function::Eq, [a, b, _]) if is_pick(a, b) || is_pick(b, a) => Some(id),
        _ => None,
    })
}

/// Whether every packet of a round is interior, in every thread of the warp: one that took both ways would wait twice.
pub fn test(code: &mut Code, sites: &[Site<'_>], inputs: &[Port<'_>], kept: &Scope<'_>) -> Reg {
    let kernel = sites[0].kernel;
    let digits = kernel.walk(Walk::Items).filter(|step| matches!(step, Step::Digit(_)));
    let is_straight = digits.count() == 1 && inputs.iter().all(|port| port.access.tile.is_none());
    let mut edges = Vec::new();
    // In one straight run, the packets at a round's ends vouch for those between.
    for site in sites.iter().step_by(if is_straight { (sites.len() - 1).max(1) } else { 1 }) {
        edges.extend(site.is_filled().map(|is_filled| code.not(is_filled)));
        edges.extend(inputs.iter().filter_map(|port| port.overhangs(code, site)));
    }
    for site in sites {
        for id in picks(kernel) {
            edges.extend(kept.clone().get(code, site, id).numbers.iter().map(|lane| lane.re));
        }
    }
    let (none, active) = (code.constant(Pred, 0), code.fresh(B32));
    let any = edges.into_iter().fold(none, |a, b| compute!(code, Pred, "or.pred"; "{a}, {b}"));
    emit!(code, "activemask.b32 {active}");
    compute!(code, Pred, "vote.sync.all.pred"; "!{any}, {active}")
}
