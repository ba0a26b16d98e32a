//! The classes that a call may have. A class can be had only from a menu, so menus bound a call site's kernels.
//!
//! A site's types and the order of its strides choose its menus: one for its regular calls, and one for those that have
//! an extent of 1 or need 64-bit indices. A call with no run-time number has one kernel, and may have any class.

use super::alignment::Alignment;
use super::bundle::Bundle::{self, Few, Many};
use super::call::{Call, MAX_LANES, Tier};
use super::load::Role;
use super::skeleton::Scheme;
use super::skeleton::chain::Chain;
use super::skeleton::inner_reduce::InnerReduce;
use super::skeleton::matrix::{self, Matrix};
use super::skeleton::network::Network;
use super::skeleton::outer_reduce::Finish::{self, Direct, Merged, Periodic};
use super::skeleton::outer_reduce::{OuterReduce, Runs};
use super::skeleton::radix::Radix;
use super::skeleton::row::Holding::{self, Alone, Fixed, Sparse, Told};
use super::skeleton::row::Home::{Memory, Registers, Shared};
use super::skeleton::row::{Row, has_static_rows};
use super::skeleton::runs::Crowd::{self, Huge, Large, Small, Tiny};
use super::skeleton::segments::Segments;
use super::skeleton::staged_reduce::StagedReduce::{self, Flat, Nested};
use super::skeleton::staged_transform::Gather::{self, Even, TwoLoops, Walked, WrapsOnce};
use super::skeleton::staged_transform::StagedTransform;
use super::skeleton::stream::Stream;
use super::skeleton::tally::Tally;
use super::skeleton::teams::Teams;
use crate::lean::LeanArray;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    pub scheme: Scheme,
    pub bundle: Bundle,
    /// One of the four below.
    variant: Variants,
}

/// A set of the ways to align packets and to size indices, which are tried in this order.
type Variants = u8;
const TIDY: Variants = 1;
const UNTIDY: Variants = 2;
const WIDE_TIDY: Variants = 4;
const WIDE_UNTIDY: Variants = 8;
const NARROW: Variants = TIDY | UNTIDY;
const WIDE: Variants = WIDE_TIDY | WIDE_UNTIDY;

/// A class for each of several variants.
type Offer = Class;

impl Class {
    /// That of no call.
    pub const EMPTY: Class = stream(0);

    const fn of(self, bundle: Bundle) -> Self {
        Class { bundle, ..self }
    }
}

const fn offer(scheme: Scheme, variant: Variants) -> Offer {
    Class { scheme, bundle: Bundle::None, variant }
}

const fn stream(variants: Variants) -> Offer {
    offer(Scheme::Stream(Stream::Packed), variants)
}

const fn single(variants: Variants) -> Offer {
    offer(Scheme::Stream(Stream::Single), variants)
}

const fn tally(variants: Variants) -> Offer {
    offer(Scheme::Tally(Tally), variants)
}

const fn teams(variants: Variants) -> Offer {
    offer(Scheme::Teams(Teams), variants)
}

const fn segments(variants: Variants) -> Offer {
    offer(Scheme::Segments(Segments), variants)
}

const fn fixed_box(is_small: bool) -> Offer {
    offer(Scheme::StagedTransform(StagedTransform::Fixed { is_small }), TIDY)
}

const fn told_box(gather: Gather, is_deep: bool, variants: Variants) -> Offer {
    offer(Scheme::StagedTransform(StagedTransform::Told { gather, is_deep }), variants)
}

const fn stretch(slabs: StagedReduce, variants: Variants) -> Offer {
    offer(Scheme::StagedReduce(slabs), variants)
}

const fn inner(variants: Variants) -> Offer {
    offer(Scheme::InnerReduce(InnerReduce::Told), variants)
}

const fn fixed_inner(crowd: Crowd) -> Offer {
    offer(Scheme::InnerReduce(InnerReduce::Fixed(crowd)), TIDY)
}

const fn outer(finish: Finish, variants: Variants) -> Offer {
    offer(Scheme::OuterReduce(OuterReduce(Runs::None, finish)), variants)
}

const fn tapped(runs: Runs, finish: Finish, variants: Variants) -> Offer {
    offer(Scheme::OuterReduce(OuterReduce(runs, finish)), variants)
}

const fn along(holding: Holding, variants: Variants) -> Offer {
    offer(Scheme::Row(Row::Along(holding)), variants)
}

const fn across(holding: Holding, variants: Variants) -> Offer {
    offer(Scheme::Row(Row::Across(holding)), variants)
}

const fn ranked(room: Option<u8>, variants: Variants) -> Offer {
    offer(Scheme::Row(Row::Ranked(room)), variants)
}

const fn chain(scheme: Chain, variants: Variants) -> Offer {
    offer(Scheme::Chain(scheme), variants)
}

const fn network(network: Network) -> Offer {
    offer(Scheme::Network(network), UNTIDY | WIDE_UNTIDY)
}

const fn lines(reads_across: bool, writes_across: bool) -> Offer {
    network(Network::Lines { reads_across, writes_across })
}

const fn radix(radix: Radix) -> Offer {
    offer(Scheme::Radix(radix), UNTIDY | WIDE_UNTIDY)
}

type Offers = &'static [Offer];

const FIXED_STRETCH: Offer = stretch(StagedReduce::Fixed, NARROW);
const FLAT_STRETCH: Offer = stretch(Flat, UNTIDY);
const NESTED_STRETCH: Offer = stretch(Nested { stages_all: true }, UNTIDY);
const NESTED_SOURCE: Offer = stretch(Nested { stages_all: false }, UNTIDY);

const SPLICED: Offer = offer(Scheme::Stream(Stream::Spliced), UNTIDY);
const JOINED: Offer = tapped(Runs::Joined, Merged, UNTIDY);
const MATRIX: Offer = offer(Scheme::Matrix(Matrix), TIDY);

const FIXED_INNERS: Offers =
    &[fixed_inner(Tiny), fixed_inner(Small), fixed_inner(Large), fixed_inner(Huge)];
const INNER_BUNDLES: Offers = &[inner(NARROW).of(Few), inner(TIDY).of(Many)];
const FIXED_BUNDLES: Offers = &[fixed_inner(Huge).of(Few), fixed_inner(Huge).of(Many)];
const OUTER_BUNDLES: Offers =
    &[outer(Merged, NARROW).of(Few), outer(Merged, TIDY).of(Many), outer(Direct, TIDY).of(Few)];
const TAPS: Offers = &[tapped(Runs::Tapped, Direct, NARROW), tapped(Runs::Tapped, Merged, UNTIDY)];
const LONG_SCANS: Offers =
    &[across(Alone, NARROW), chain(Chain::Along, NARROW), chain(Chain::Across, NARROW)];
const FIXED_ALONG: Offers = &[
    along(Fixed(Tiny), TIDY),
    along(Fixed(Small), TIDY),
    along(Fixed(Large), TIDY),
    along(Fixed(Huge), TIDY),
];
const FIXED_ACROSS: Offers = &[
    across(Fixed(Tiny), TIDY),
    across(Fixed(Small), TIDY),
    across(Fixed(Large), TIDY),
    across(Fixed(Huge), TIDY),
];

#[derive(Clone, Copy)]
pub struct Menu(Option<&'static [Offers]>);

macro_rules! menus {
    ($($(#[$doc:meta])* $name:ident: $($group:ident)* [$($offer:expr),*];)*) => {$(
        $(#[$doc])*
        const $name: Menu = Menu(Some(&[$($group,)* &[$($offer),*]]));
    )*};
}

menus! {
    MAPS: [
        stream(NARROW), single(UNTIDY), SPLICED, stream(TIDY).of(Few), stream(TIDY).of(Many), FIXED_STRETCH,
        fixed_box(false), fixed_box(true), told_box(Even, false, NARROW), told_box(Even, true, UNTIDY),
        told_box(WrapsOnce, false, UNTIDY), told_box(TwoLoops, false, UNTIDY), told_box(TwoLoops, true, UNTIDY),
        told_box(Walked, false, UNTIDY), told_box(Walked, true, UNTIDY)
    ];
    GENERAL_MAPS: [
        stream(NARROW | WIDE), single(UNTIDY | WIDE_UNTIDY), stream(TIDY).of(Few), told_box(Even, false, NARROW),
        told_box(Even, true, WIDE_UNTIDY), told_box(TwoLoops, false, UNTIDY), told_box(Walked, true, UNTIDY | WIDE_UNTIDY)
    ];
    /// Maps that write a table by atomics, in any tier.
    TALLIES: [stream(NARROW | WIDE), single(UNTIDY | WIDE_UNTIDY), tally(NARROW | WIDE)];
    /// Each launch over ragged rows.
    RAGGED_ROWS: [segments(NARROW | WIDE_UNTIDY), teams(NARROW | WIDE_UNTIDY), teams(TIDY).of(Few), teams(TIDY).of(Many)];
    GENERAL_RAGGED_ROWS: [teams(NARROW | WIDE_UNTIDY), teams(TIDY).of(Few)];

    /// Reductions whose first loop is kept.
    COLUMNS: OUTER_BUNDLES TAPS [outer(Merged, NARROW), outer(Direct, NARROW), outer(Periodic, NARROW), FIXED_STRETCH, NESTED_STRETCH];
    /// Those whose first loop is reduced, and static and shorter than any packet, or static, or neither.
    SHORT_RUNS: FIXED_INNERS TAPS [inner(NARROW), outer(Merged, NARROW), outer(Direct, NARROW), JOINED, FIXED_STRETCH, NESTED_STRETCH];
    STATIC_RUNS: FIXED_INNERS INNER_BUNDLES FIXED_BUNDLES [
        inner(NARROW), tapped(Runs::Tapped, Direct, NARROW), JOINED, FIXED_STRETCH, NESTED_STRETCH
    ];
    /// Those of them that tensor cores might take. Few have runs so short that they would be joined.
    PRODUCTS: FIXED_INNERS INNER_BUNDLES FIXED_BUNDLES [
        inner(NARROW), tapped(Runs::Tapped, Direct, NARROW), MATRIX, FIXED_STRETCH, NESTED_STRETCH
    ];
    RUNS: INNER_BUNDLES TAPS [
        inner(NARROW), outer(Merged, UNTIDY), outer(Direct, UNTIDY), JOINED, FLAT_STRETCH, NESTED_STRETCH, NESTED_SOURCE,
        tapped(Runs::Of(2), Direct, TIDY), tapped(Runs::Of(4), Direct, TIDY), tapped(Runs::Of(8), Direct, TIDY)
    ];
    ANCHORED_COLUMNS: OUTER_BUNDLES [outer(Merged, NARROW | WIDE), outer(Direct, NARROW), outer(Periodic, NARROW), NESTED_STRETCH];
    ANCHORED_RUNS: FIXED_INNERS FIXED_BUNDLES [inner(NARROW | WIDE), inner(TIDY).of(Few), inner(TIDY).of(Many), FLAT_STRETCH];
    GENERAL_REDUCTIONS: [
        inner(NARROW | WIDE), inner(TIDY).of(Few), outer(Merged, NARROW | WIDE_UNTIDY), outer(Merged, TIDY).of(Few),
        outer(Direct, TIDY), outer(Periodic, NARROW), FLAT_STRETCH
    ];

    /// Calls of several passes, whose first loop is reduced or kept, and whose rows are static or not.
    STATIC_ROWS: FIXED_ALONG [
        along(Told(Registers), UNTIDY), along(Told(Memory), UNTIDY),
        across(Told(Registers), UNTIDY), across(Told(Memory), UNTIDY), FIXED_STRETCH
    ];
    STATIC_STRIPS: FIXED_ACROSS [
        across(Told(Registers), UNTIDY), across(Told(Shared), UNTIDY), across(Told(Memory), UNTIDY), FIXED_STRETCH, NESTED_STRETCH
    ];
    ROWS: [
        along(Told(Registers), NARROW), along(Told(Shared), NARROW), along(Told(Memory), UNTIDY), FLAT_STRETCH,
        NESTED_STRETCH, NESTED_SOURCE, across(Told(Registers), UNTIDY), across(Told(Memory), UNTIDY)
    ];
    STRIPS: [
        across(Told(Registers), NARROW), across(Told(Shared), NARROW), across(Told(Memory), NARROW), NESTED_STRETCH, NESTED_SOURCE
    ];
    ANCHORED_STATIC_ROWS: FIXED_ALONG [
        along(Told(Registers), WIDE), along(Told(Shared), WIDE_UNTIDY), along(Told(Memory), WIDE_UNTIDY), FLAT_STRETCH
    ];
    ANCHORED_ROWS: [
        along(Told(Registers), NARROW | WIDE_UNTIDY), along(Told(Shared), NARROW | WIDE_UNTIDY),
        along(Told(Memory), WIDE), NESTED_STRETCH
    ];
    ANCHORED_STRIPS: [
        across(Told(Registers), NARROW | WIDE_UNTIDY), across(Told(Shared), NARROW | WIDE_UNTIDY),
        across(Told(Memory), WIDE), NESTED_STRETCH
    ];
    GENERAL_ROWS: [
        along(Told(Registers), TIDY | WIDE_UNTIDY), along(Told(Shared), TIDY | WIDE_UNTIDY),
        along(Told(Memory), WIDE_UNTIDY), across(Told(Registers), TIDY | WIDE_UNTIDY), across(Told(Memory), WIDE_UNTIDY),
        FLAT_STRETCH
    ];

    /// Jobs of one pass that have a scan, whose rows are static or not.
    STATIC_SCANS: FIXED_ALONG LONG_SCANS [along(Told(Registers), UNTIDY), FIXED_STRETCH];
    SCANS: LONG_SCANS [along(Told(Registers), NARROW), across(Sparse, TIDY), chain(Chain::Strips, NARROW), FLAT_STRETCH, NESTED_STRETCH];
    GENERAL_SCANS: [
        along(Told(Registers), NARROW | WIDE_UNTIDY), across(Alone, NARROW | WIDE_UNTIDY),
        chain(Chain::Along, NARROW | WIDE), chain(Chain::Across, NARROW | WIDE_UNTIDY), chain(Chain::Run, TIDY)
    ];

    /// Regular calls that select from short rows, whose length is static or not.
    STATIC_RANKED_ROWS: [ranked(None, NARROW)];
    RANKED_ROWS: [ranked(Some(8), UNTIDY), ranked(Some(16), UNTIDY), ranked(Some(32), UNTIDY)];

    /// The launches of a call that takes several.
    MAP_PARTS: [stream(NARROW), SPLICED];
    CROSSED_MAP_PARTS: [told_box(Even, true, UNTIDY), told_box(Walked, true, UNTIDY), stream(UNTIDY)];
    PERMUTED_MAP_PARTS: [stream(NARROW), told_box(Walked, true, UNTIDY)];
    RUN_PARTS: [inner(NARROW), JOINED];
    COLUMN_PARTS: [outer(Merged, NARROW), outer(Periodic, UNTIDY)];
    GENERAL_MAP_PARTS: [stream(WIDE)];
    GENERAL_REDUCTION_PARTS: [inner(WIDE_UNTIDY), outer(Merged, WIDE_UNTIDY)];
    TRIVIAL: [stream(WIDE_UNTIDY)];

    /// The launches of a sort.
    SORTS: [
        lines(false, false), lines(false, true), lines(true, false), lines(true, true), network(Network::Rows { selects: false }), network(Network::Rows { selects: true }),
        network(Network::Selection), radix(Radix::Count { selects: false }), radix(Radix::Count { selects: true }),
        radix(Radix::Sum), radix(Radix::Move { selects: false }), radix(Radix::Move { selects: true })
    ];
}

impl Menu {
    pub fn of(call: &Call, role: Role) -> Menu {
        use Tier::{Anchored, General, Regular, Static};
        let first = &call.loops[0];
        let pick =
            |is_first: bool, first: Menu, second: Menu| if is_first { first } else { second };
        match (call.tier, role) {
            (_, Role::Sort(_)) => SORTS,
            (Static, _) => Menu(None),
            (tier, _) if call.ragged.is_some() => {
                pick(tier == Regular, RAGGED_ROWS, GENERAL_RAGGED_ROWS)
            }
            (_, Role::Trivial) => TRIVIAL,
            (Regular, _) if call.scans_once() => pick(has_static_rows(call), STATIC_SCANS, SCANS),
            _ if call.scans_once() => GENERAL_SCANS,
            (Regular, Role::Part) if call.is_map && call.crossings().next().is_some() => {
                CROSSED_MAP_PARTS
            }
            (Regular, Role::Part) if call.is_map && call.is_permuted() => PERMUTED_MAP_PARTS,
            (Regular, Role::Part) => {
                pick(call.is_map, MAP_PARTS, pick(first.reduced, RUN_PARTS, COLUMN_PARTS))
            }
            (_, Role::Part) => pick(call.is_map, GENERAL_MAP_PARTS, GENERAL_REDUCTION_PARTS),
            _ if call.is_map && call.combined_tables().count() > 0 => TALLIES,
            (tier, _) if call.is_map => pick(tier == Regular, MAPS, GENERAL_MAPS),
            (General, _) => pick(call.only_reduces, GENERAL_REDUCTIONS, GENERAL_ROWS),
            (Anchored, _) if call.only_reduces => {
                pick(first.reduced, ANCHORED_RUNS, ANCHORED_COLUMNS)
            }
            (Anchored, _) if first.reduced => {
                pick(has_static_rows(call), ANCHORED_STATIC_ROWS, ANCHORED_ROWS)
            }
            (Anchored, _) => ANCHORED_STRIPS,
            (Regular, _) if matrix::might_suit(call) => PRODUCTS,
            (Regular, _) if call.only_reduces && first.reduced => pick(
                first.extent.baked,
                pick(first.extent.get < MAX_LANES, SHORT_RUNS, STATIC_RUNS),
                RUNS,
            ),
            (Regular, _) if call.only_reduces => COLUMNS,
            (Regular, _) if first.reduced => pick(has_static_rows(call), STATIC_ROWS, ROWS),
            (Regular, _) => pick(has_static_rows(call), STATIC_STRIPS, STRIPS),
        }
    }

    /// What a call that selects has beside its own menu. It takes the place of the stretches, which cannot select.
    pub fn of_ranked_rows(call: &Call) -> Option<Menu> {
        match call.tier {
            Tier::Static => Some(Menu(None)),
            Tier::Regular if has_static_rows(call) => Some(STATIC_RANKED_ROWS),
            Tier::Regular => Some(RANKED_ROWS),
            Tier::Anchored | Tier::General => None,
        }
    }

    fn offers(self) -> impl Iterator<Item = &'static Offer> {
        self.0.into_iter().flatten().copied().flatten()
    }

    #[inline(never)]
    fn variants(self, scheme: Scheme, bundle: Bundle) -> Variants {
        let own = self.offers().filter(|offer| (offer.scheme, offer.bundle) == (scheme, bundle));
        own.fold(if self.0.is_none() { NARROW | WIDE } else { 0 }, |variants, offer| {
            variants | offer.variant
        })
    }

    pub fn has(self, scheme: impl Into<Scheme>) -> bool {
        self.variants(scheme.into(), Bundle::None) != 0
    }

    /// Whether a call whose first loop is reduced may put a kept one first instead.
    pub fn spreads(self) -> bool {
        let [rows, scans] = [Told(Memory), Alone].mapped(|holding| Row::Across(holding).into());
        let schemes: [Scheme; 3] = [OuterReduce(Runs::None, Merged).into(), rows, scans];
        schemes.into_iter().any(|scheme| self.has(scheme))
    }

    /// The best class of a scheme that is right for a call, which then has that class's alignment and indices.
    #[inline(never)]
    pub fn settle(
        self,
        call: &mut Call,
        scheme: impl Into<Scheme>,
        is_tidy: bool,
    ) -> Option<Class> {
        self.settle_as(call, scheme.into(), Bundle::None, is_tidy)
    }

    #[inline(never)]
    fn settle_as(
        self,
        call: &mut Call,
        scheme: Scheme,
        bundle: Bundle,
        is_tidy: bool,
    ) -> Option<Class> {
        let tidy = TIDY | WIDE_TIDY;
        let right = if is_tidy && self.0.is_some() { NARROW | WIDE } else { !tidy }
            & if call.wide { WIDE } else { !0 };
        let variants = self.variants(scheme, bundle) & right;
        let variant = (variants != 0).then(|| 1 << variants.trailing_zeros())?;
        if self.0.is_some() {
            call.alignment = if variant & tidy != 0 { Alignment::Tidy } else { Alignment::Untidy };
        }
        if variant & WIDE != 0 {
            call.widen();
        }
        Some(Class { scheme, bundle, variant })
    }

    /// The same for a scheme that the menu is sure to have, with the largest bundle that `add` gives the call.
    pub fn settle_with_bundle(
        self,
        call: &mut Call,
        scheme: impl Into<Scheme>,
        is_tidy: bool,
        add: impl Fn(&mut Call, Bundle) -> bool,
    ) -> Class {
        let (scheme, wanted) = (scheme.into(), call.wanted_bundle());
        let mut bundles = [Many, Few, Bundle::None].into_iter().filter(|&bundle| bundle <= wanted);
        let class = bundles.find_map(|bundle| {
            self.settle_as(call, scheme, bundle, is_tidy)
                .filter(|_| bundle == Bundle::None || add(call, bundle))
        });
        class.expect("a menu has a class for every call")
    }

    /// A class with a better scheme, if the menu has that.
    pub fn refine(self, class: Class, scheme: impl Into<Scheme>) -> Class {
        let scheme = scheme.into();
        if self.variants(scheme, class.bundle) & class.variant != 0 {
            Class { scheme, ..class }
        } else {
            class
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::gpu::KERNELS_PER_SITE;

    fn most(menus: &[Menu]) -> usize {
        let len =
            |menu: &Menu| menu.offers().map(|offer| offer.variant.count_ones() as usize).sum();
        menus.iter().map(len).max().unwrap()
    }

    #[test]
    fn ranked_rows_add_no_more_kernels_than_stretches_would() {
        let selecting = |menu: Menu| {
            let offers = menu.offers().filter(|own| !matches!(own.scheme, Scheme::StagedReduce(_)));
            offers.map(|offer| offer.variant.count_ones() as usize).sum::<usize>()
        };
        let [fixed, told] = [STATIC_RANKED_ROWS, RANKED_ROWS].map(selecting);
        for (menu, ranked) in
            [(STATIC_ROWS, fixed), (STATIC_STRIPS, fixed), (ROWS, told), (STRIPS, told)]
        {
            assert!(selecting(menu) + ranked <= most(&[STATIC_ROWS, STATIC_STRIPS, ROWS, STRIPS]));
        }
    }

    /// The call whose run-time extents are all 1 is static, and has a kernel for each launch.
    #[test]
    fn the_menus_of_a_call_site_are_within_the_bound() {
        let map = 1 + most(&[MAPS]) + most(&[GENERAL_MAPS]);
        let reduction = 1
            + most(&[TRIVIAL])
            + most(&[COLUMNS, SHORT_RUNS, STATIC_RUNS, PRODUCTS, RUNS])
            + most(&[ANCHORED_COLUMNS, ANCHORED_RUNS, GENERAL_REDUCTIONS]);
        let parts = [
            &[MAP_PARTS, CROSSED_MAP_PARTS, PERMUTED_MAP_PARTS][..],
            &[RUN_PARTS, COLUMN_PARTS],
            &[GENERAL_MAP_PARTS],
            &[GENERAL_REDUCTION_PARTS],
        ];
        let two_passes = 2
            + most(&[TRIVIAL])
            + most(&[STATIC_ROWS, STATIC_STRIPS, ROWS, STRIPS])
            + most(&[ANCHORED_STATIC_ROWS, ANCHORED_ROWS, ANCHORED_STRIPS, GENERAL_ROWS])
            + parts.into_iter().map(most).sum::<usize>();
        // Ragged rows may be regular, or have a first loop that is reduced or one that is kept, in each of two launches.
        let ragged = 2 * (most(&[RAGGED_ROWS]) + 2 * most(&[GENERAL_RAGGED_ROWS]));
        let scan = 1
            + most(&[TRIVIAL])
            + most(&[STATIC_SCANS, SCANS])
            + most(&[CROSSED_MAP_PARTS])
            + most(&[GENERAL_SCANS]);
        // With a crossed input, a copy and parts take the place of the regular menu. They may be wide too.
        let copy = most(&[CROSSED_MAP_PARTS]) + most(&[GENERAL_MAP_PARTS]);
        let crossed_reduction = reduction
            - most(&[COLUMNS, SHORT_RUNS, STATIC_RUNS, PRODUCTS, RUNS])
            + copy
            + most(&[RUN_PARTS, COLUMN_PARTS])
            + most(&[GENERAL_REDUCTION_PARTS]);
        let crossed_rows = two_passes - most(&[STATIC_ROWS, STATIC_STRIPS, ROWS, STRIPS])
            + copy
            + most(&[GENERAL_MAP_PARTS])
            + most(&[GENERAL_REDUCTION_PARTS]);
        let tallies = 1 + 2 * most(&[TALLIES]);
        let sites =
            [scan, map, tallies, reduction, two_passes, ragged, crossed_reduction, crossed_rows];
        assert!(sites.iter().all(|&kernels| kernels <= KERNELS_PER_SITE), "{sites:?}");
    }
}
