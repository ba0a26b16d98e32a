//! The first stage: a call's class. The first rule that suits it, and whose kernel is on its menu, decides.

use super::call::{Call, PACKET, WARP};
use super::load::Role;
use super::menu::{Class, Menu};
use super::skeleton::stretch::Search;
use super::skeleton::{
    chain, crossed, inner_reduce, matrix, outer_reduce, row, segments, staged_reduce,
    staged_transform, stream, tally, taps, teams,
};

/// Arranges a call's loops for its class. `None` if it should be a launch for each pass instead.
pub fn classify(call: &mut Call, role: Role) -> Option<Class> {
    let is_crossed = !matches!(role, Role::Sort(_)) && crossed::arrange(call);
    let menu = Menu::of(call, role);
    if let Role::Sort(part) = role {
        return menu.settle(call, part.scheme, false);
    }
    match (call.ragged, call.is_map) {
        (Some(_), _) => segments::classify(call, menu).or_else(|| teams::classify(call, menu)),
        (None, true) => Some(map(call, menu)),
        (None, false) if is_crossed => Some(outer_reduce::classify(call, menu)),
        (None, false) => reduction(call, menu, role),
    }
}

fn map(call: &mut Call, menu: Menu) -> Class {
    tally::classify(call, menu)
        .or_else(|| staged_reduce::classify(call, menu, |search: Search<'_>| search.gaps()))
        .or_else(|| stream::classify_spliced(call, menu))
        .or_else(|| staged_transform::classify(call, menu))
        .or_else(|| staged_reduce::classify(call, menu, |search| search.tiles()))
        .unwrap_or_else(|| stream::classify(call, menu))
}

fn reduction(call: &mut Call, menu: Menu, role: Role) -> Option<Class> {
    let tapped = |call: &mut Call, find: fn(&Call) -> Option<taps::Taps>| {
        outer_reduce::classify_taps(call, menu, find(call)?)
    };
    let staged = |call: &mut Call| {
        let may_stage = !call.formula.has_selections;
        may_stage.then(|| staged_reduce::classify(call, menu, |search| search.rows()))?
    };
    let special = tapped(call, taps::whole_runs)
        .or_else(|| tapped(call, taps::overlapping))
        .or_else(|| staged(call))
        .or_else(|| outer_reduce::classify_joined(call, menu))
        .or_else(|| tapped(call, taps::odd_runs))
        .or_else(|| row::classify_ranked(call));
    if special.is_some() {
        return special;
    }
    if menu.spreads() && has_tiny_runs(call) {
        call.loops.swap(0, 1);
    }
    match (call.only_reduces, call.loops[0].reduced) {
        (true, true) => {
            matrix::classify(call, menu).or_else(|| Some(inner_reduce::classify(call, menu)))
        }
        (true, false) => Some(outer_reduce::classify(call, menu)),
        (false, _) if call.scans_once() => {
            row::classify_scan(call, menu).or_else(|| chain::classify(call, menu))
        }
        (false, _) => row::classify(call, menu, role == Role::Whole),
    }
}

/// Whether threads that shared a run would waste most of each sector, and should spread over the next loop instead.
fn has_tiny_runs(call: &Call) -> bool {
    let [first, next, ..] = &call.loops[..] else { return false };
    let bytes = first.extent.get.saturating_mul(call.bits(call.source)) / 8;
    let few_and_untidy = first.extent.get < 8 && bytes % PACKET != 0 && next.extent.get >= WARP;
    first.reduced && !next.reduced && next.extent.get > 1 && (bytes < PACKET || few_and_untidy)
}
