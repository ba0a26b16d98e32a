//! A thread's passes over its items: what it computes ahead, how it fetches a round, and what it stores.

mod again;
mod deal;
mod early;
mod gathers;
mod holding;
mod order;
mod overhang;
mod quick;
mod relay;
mod rounds;

use std::ops::Range;
use std::rc::Rc;

use self::rounds::Depth;
use super::code::Width::{B32, Pred};
use super::code::{Code, Reg, compute, emit};
use super::divide::Divisor;
use super::index::{self, Cursor};
use super::number::Number;
use super::order::{Scans, Seat, Selections};
use super::port::{Flight, Port};
use super::scope::{LANES_FOR_RECIPROCAL, Scope, is_per_item, is_uniform};
use super::site::Site;
use super::tile::Tile;
use super::totals::Totals;
use crate::element::kind::Kind;
use crate::few::{FewMap, FewSet};
use crate::formula::{Function, Id, Node, Store};
use crate::lean::Lean;
use crate::plan::channel::Channel;
use crate::plan::gpu::access::Pattern;
use crate::plan::gpu::kernel::{Edge, Kernel};
use crate::plan::gpu::numbers::{Walk, WalkPart};
use crate::plan::gpu::skeleton::Skeleton;

/// Items `first`, `first + spacing` and so on, below `end`.
#[derive(Clone, Copy)]
pub struct Items {
    pub first: Reg,
    pub spacing: Reg,
    pub end: Reg,
    /// Whether the thread stores what it computes.
    pub writes: Reg,
    /// Where held packets wait in shared memory, unless this is the only round and they are in registers.
    pub stash: Option<Reg>,
}

/// A walk over a thread's items. A pass that has a selection takes more after its first, which only count keys.
#[derive(Clone, Copy)]
struct Visit<'t> {
    pass: u8,
    /// Those of the pass, in its first walk.
    totals: Option<&'t Totals<'t>>,
}

impl Visit<'_> {
    /// Whether it comes after the first walk of one of these passes.
    fn follows(self, passes: u16) -> bool {
        passes.trailing_zeros() < u32::from(self.pass) + u32::from(self.totals.is_none())
    }
}

/// The registers that outlive a slot, totals aside.
pub struct Passes<'a> {
    pub kernel: &'a Kernel,
    pub ports: Rc<[Port<'a>]>,
    pub base: Cursor,
    /// The values that are the same for all items: the folds', and those that `begin` computes.
    kept: Scope<'a>,
    /// The words of each packet that stays in registers, by port and place in the round.
    held: FewMap<(usize, usize), Vec<Reg>>,
    /// The same for each gather, and for each selection's key.
    gathered: FewMap<(Id, usize), Vec<Reg>>,
    seat: Seat<'a>,
    pub scans: Scans<'a>,
    selections: Option<Selections<'a>>,
    /// If tensor cores take the items, in place of the totals.
    pub tile: Option<Tile<'a>>,
}

impl<'a> Passes<'a> {
    pub fn new(code: &mut Code, kernel: &'a Kernel, kinds: &'a [Kind], base: Cursor) -> Self {
        let ports =
            kernel.accesses.iter().paired(&kernel.numbers.locations).map(|(access, location)| {
                Port {
                    access,
                    location,
                    origin: (location.staging.is_some() || location.bins.is_some())
                        .then(|| code.fresh(B32)),
                }
            });
        let ports: Rc<[Port<'a>]> = ports.collect();
        let count =
            kernel.numbers.offsets.filter(|own| own.counts_places).map(|_| code.fresh(base.width));
        let kept = Scope::new(kernel, kinds, ports.clone(), count);
        let ((held, gathered), seat) = (Default::default(), Seat::new(code, kernel));
        let (scans, selections) = (Scans::new(code, kernel, seat), Selections::new(code, seat));
        let tile = (kernel.skeleton == Skeleton::Matrix).then(|| Tile::new(code, kernel));
        let mut passes =
            Passes { kernel, ports, base, kept, held, gathered, seat, scans, selections, tile };
        let all = 0..=kernel.formula.passes;
        let folds =
            kernel.formula.live().filter(|(_, term)| term.node.takes_a_pass()).map(|(id, _)| id);
        for id in
            all.clone().flat_map(|pass| passes.prepared(pass)).chain(folds).collect::<FewSet<Id>>()
        {
            let count = if is_uniform(&kernel.formula, id) { 1 } else { kernel.packets.results() };
            let value = (0..count).map(|_| Number::fresh(code, kinds[usize::from(id.0)])).collect();
            passes.kept.values.insert(id, value);
        }
        for id in all.flat_map(|pass| passes.divisors(pass)).collect::<FewSet<Id>>() {
            let values = passes.kept.values[&id].numbers.iter();
            passes.kept.divisors.insert(
                id,
                values.map(|x| Divisor { value: x.re, reciprocal: code.fresh(B32) }).listed(),
            );
        }
        passes
    }

    pub fn port(&self, port: usize) -> Port<'a> {
        self.kept.port(port)
    }

    pub fn empty_scope(&self) -> Scope<'a> {
        self.kept.fresh()
    }

    /// Sets the count of a fold from the places that it takes.
    pub fn set_count(&self, code: &mut Code, places: &str) {
        if let Some(count) = self.kept.count {
            let (each, bits) =
                (index::load(code, count.width, self.kernel.numbers.count), count.width.bits());
            emit!(code, "mul.lo.u{bits} {count}, {places}, {each}");
        }
    }

    /// The stores that are made for each item, or those that are made for each result.
    fn stores(&self, per_item: bool) -> impl Iterator<Item = &'a Store> + use<'a> {
        let (kernel, stores) = (self.kernel, &self.kernel.formula.stores);
        stores[..kernel.deal.map_or(stores.len(), |deal| deal.stores)]
            .iter()
            .filter(move |store| kernel.is_per_item(store) == per_item)
    }

    /// The terms that a pass computes for each item.
    fn item_terms(&self, pass: u8) -> impl Iterator<Item = (Id, Node)> + use<'a> {
        let kernel = self.kernel;
        let terms = kernel.formula.live().filter(move |(id, term)| {
            is_per_item(kernel, *id) && (kernel.is_map || term.needed_in >> pass & 1 == 1)
        });
        terms.map(|(id, term)| (id, term.node))
    }

    /// The terms that a pass folds, selects by, or stores for each item.
    pub fn roots(&self, pass: u8) -> impl Iterator<Item = Id> + use<'a> {
        let formula = &self.kernel.formula;
        let folded = formula.folds().map(|(.., x)| x).filter(move |&x| formula[x].passes == pass);
        let stored = self.stores(true).filter(move |_| pass == formula.store_pass);
        folded.chain(self.selected(pass)).chain(stored.map(|store| store.value))
    }

    /// The terms that a pass computes before its items. The first also loads all that later ones need for each
    /// result, since another thread may by then have stored it.
    fn prepared(&self, pass: u8) -> FewSet<Id> {
        let formula = &self.kernel.formula;
        let operands = self.item_terms(pass).flat_map(|(_, node)| node.operands().to_vec());
        let loads = formula.live().filter(|(_, term)| {
            pass == 0 && term.needed_in != 0 && matches!(term.node, Node::Load(_))
        });
        let all = operands.chain(self.roots(pass)).chain(loads.map(|(id, _)| id));
        all.filter(|&id| !is_per_item(self.kernel, id) && !self.is_recomputed(id)).collect()
    }

    /// Whether a term is a part of an offset that comes from positions alone, and is not worth a register for each lane.
    fn is_recomputed(&self, id: Id) -> bool {
        let formula = &self.kernel.formula;
        let is_cheap = |id: &Id| {
            let is_whole = formula[*id].kind.is_integer() || formula[*id].kind == Kind::Bool;
            let node = formula[*id].node;
            is_whole && !(node.takes_a_pass() || matches!(node, Node::Load(_) | Node::Gather(..)))
        };
        formula.tables != 0
            && !formula.has_selections
            && self.kernel.packets.results() > 1
            && self.kept.below([id]).iter().all(is_cheap)
    }

    /// Those of them by which it divides enough lanes to be worth a reciprocal.
    fn divisors(&self, pass: u8) -> Vec<Id> {
        let divisor = |(id, node): (Id, Node)| match node {
            Node::Apply(Function::Div, [_, divisor, _])
                if self.kernel.formula[id].kind == Kind::F32 =>
            {
                Some(divisor)
            }
            _ => None,
        };
        let is_worth = |&id: &Id| {
            !is_per_item(self.kernel, id) && self.kernel.packets.lanes >= LANES_FOR_RECIPROCAL
        };
        self.item_terms(pass).filter_map(divisor).filter(is_worth).listed()
    }

    /// The site of the thread's first `results`.
    fn results_site(&self, code: &mut Code, results: usize) -> Site<'a> {
        let mut site = Site::new(self.kernel, self.base.clone(), results, 1);
        if results > 1 && matches!(self.kernel.packets.edge, Edge::Across | Edge::Both) {
            site.cut(code);
        }
        site
    }

    /// A scope with the kept values that `is_known` accepts, and with the loads that `roots` need besides.
    pub fn scope_for(
        &self,
        code: &mut Code,
        site: &Site<'_>,
        roots: &[Id],
        is_known: impl Fn(Node) -> bool,
    ) -> Scope<'a> {
        let (formula, mut scope) = (&self.kernel.formula, self.kept.fresh());
        let known = self.kept.values.iter().filter(|(id, _)| is_known(formula[**id].node));
        scope
            .values
            .extend(known.map(|(&id, value)| {
                (id, value.numbers.iter().copied().take(site.lanes).collect())
            }));
        for id in scope.below(roots.iter().copied()) {
            let (Node::Load(port), false) = (formula[id].node, scope.values.contains_key(&id))
            else {
                continue;
            };
            scope.values.insert(id, self.port(port.into()).load(code, site));
        }
        scope
    }

    pub fn begin(&self, code: &mut Code, pass: u8) {
        let (site, roots) =
            (self.results_site(code, self.kernel.packets.results()), self.prepared(pass).to_vec());
        self.wait_before(code, &roots);
        let mut scope = self.scope_for(code, &site, &roots, |node| {
            pass > 0 && (node.takes_a_pass() || matches!(node, Node::Load(_)))
        });
        self.start_plain_gathers(code, &site, &mut scope, &roots);
        for id in roots {
            let value = scope.get(code, &site, id);
            self.keep(code, id, &value.spread(self.kept.values[&id].numbers.len()));
        }
        for id in self.divisors(pass) {
            let made: Vec<Divisor> =
                scope.values[&id].numbers.iter().map(|x| Divisor::new(code, x.re)).listed();
            let kept = &self.kept.divisors[&id];
            for (index, divisor) in kept.iter().enumerate() {
                code.assign(divisor.reciprocal, made[index * made.len() / kept.len()].reciprocal);
            }
        }
        self.selections.iter().for_each(|selections| selections.begin(code, pass, &self.kept));
    }

    pub fn keep(&self, code: &mut Code, id: Id, numbers: &[Number]) {
        self.kept.values[&id]
            .numbers
            .iter()
            .paired(numbers)
            .for_each(|(kept, &number)| kept.assign(code, number));
    }

    pub fn store_results(&self, code: &mut Code) {
        let site = self.results_site(code, self.kernel.results_in_hand());
        let roots: Vec<Id> = self.stores(false).map(|store| store.value).listed();
        let mut scope = self.scope_for(code, &site, &roots, |node| node.takes_a_pass());
        self.store(code, &mut scope, &site, false);
    }

    pub fn store(&self, code: &mut Code, scope: &mut Scope<'_>, site: &Site<'_>, per_item: bool) {
        let is_packed =
            |store: &&Store| self.kernel.filters.iter().any(|own| own.write == store.value);
        for store in self.stores(per_item).filter(|store| !is_packed(store)) {
            if let Node::Scatter(scatter, operands) = self.kernel.formula[store.value].node {
                scope.scatter(code, site, scatter, operands);
                continue;
            }
            let value = scope.get_exact(code, site, store.value);
            self.port(store.port.into()).store(code, site, &value);
        }
    }

    /// The ports that a pass reads for each item.
    fn inputs(&self, pass: u8) -> Vec<Port<'a>> {
        self.ports
            .iter()
            .filter(|port| port.access.per_lane && port.access.read_in >> pass & 1 == 1)
            .copied()
            .listed()
    }

    /// A scope for one item, given the words of each input.
    fn item_scope(
        &self,
        code: &mut Code,
        site: &Site<'_>,
        pass: u8,
        packets: &[(Port<'a>, Vec<Reg>)],
    ) -> Scope<'a> {
        let mut scope = self.kept.clone();
        let divisors = self.divisors(pass);
        scope.divisors.retain(|id| divisors.contains(id));
        let (formula, prepared) = (&self.kernel.formula, self.prepared(pass));
        scope.values.retain(|id| {
            let node = formula[*id].node;
            prepared.contains(id) || node.takes_a_pass() || matches!(node, Node::Load(_))
        });
        for (id, node) in self.item_terms(pass) {
            let Some((port, words)) =
                packets.iter().find(|(port, _)| node == Node::Load(port.access.port as u8))
            else {
                continue;
            };
            scope.packets.insert(id, overhang::cleared(code, site, port, words));
            // While gathers are in flight, the other operands wait in fewer registers as they came.
            if formula.tables == 0 {
                scope.get(code, site, id);
            }
        }
        scope
    }

    /// The site of packet `copy` of a round.
    fn item_site(
        &self,
        code: &mut Code,
        items: Items,
        copy: usize,
        depth: Depth,
        stores: bool,
    ) -> Site<'a> {
        let (width, bits) = (self.base.width, self.base.width.bits());
        let item =
            compute!(code, width, "mad.lo.u{bits}"; "{}, {copy}, {}", items.spacing, items.first);
        let is_unsure = copy >= depth.certain;
        let live =
            is_unsure.then(|| compute!(code, Pred, "setp.lt.u{bits}"; "{item}, {}", items.end));
        let live = code.both(live, stores.then_some(items.writes));
        self.site_of(code, item, live)
    }

    fn site_of(&self, code: &mut Code, item: Reg, live: Option<Reg>) -> Site<'a> {
        let (kernel, packets, bits) = (self.kernel, self.kernel.packets, self.base.width.bits());
        let steps = kernel.numbers.walk(Walk::Items).listed();
        // A map has one round, and would only keep the index in one more register.
        let parts = if kernel.is_map { [Vec::new(), steps] } else { index::undivided(&steps) };
        let walk = |place: Cursor, part: Vec<_>| place.walk(code, item, part.into_iter());
        let mut place = parts.into_iter().fold(self.base.clone(), walk);
        if let (Some(lead), Edge::Along) = (packets.early, packets.edge) {
            // The first digit moves by whole packets. Without it, a thread that stays in one run works this out once.
            let mut digits = 0;
            let between_runs = kernel.numbers.walk(Walk::Items).filter(|step| {
                digits += usize::from(matches!(step, WalkPart::Digit(_)));
                digits > 1 || matches!(step, WalkPart::Digit(_))
            });
            let run = self.base.walk(code, item, between_runs);
            let (offset, width) = (run.get(code, Channel::offset(lead)), place.width);
            let lead = self.port(lead);
            let address = lead.global(code, offset);
            let address = index::resize(code, address, width);
            let element = compute!(code, width, "shr.u{bits}"; "{address}, {}", lead.access.kind.size().ilog2());
            let early = compute!(code, width, "and.{width}"; "{element}, {}", lead.access.chunk(&packets) - 1);
            let back = compute!(code, width, "neg.s{bits}"; "{early}");
            place = place.walk(code, back, kernel.numbers.walk(Walk::Within));
        }
        let mut site = Site { live, ..Site::new(kernel, place, packets.lanes, packets.taps) };
        site.cut(code);
        if packets.wraps {
            site.find_columns(code);
        }
        site
    }

    /// Starts the loads of some packets of a round, and then takes each through the scans, the folds or to the outputs.
    fn take_together(
        &mut self,
        code: &mut Code,
        visit: Visit<'_>,
        items: Items,
        (depth, copies): (Depth, Range<usize>),
    ) {
        let (Visit { pass, totals }, formula) = (visit, &self.kernel.formula);
        let (inputs, stores) = (self.inputs(pass), pass == formula.store_pass);
        let is_recalled = |port: &Port<'_>| port.access.held && visit.follows(port.access.read_in);
        let mut packets: Vec<(Site<'_>, Vec<Option<Flight>>)> = Vec::new();
        for copy in copies.clone() {
            let site = self.item_site(code, items, copy, depth, stores);
            let site = if depth.is_interior { site.interior() } else { site };
            let fetch = |(index, port): (usize, &Port<'_>)| match packets.first() {
                Some((_, first))
                    if port.access.pattern == Pattern::Walked && site.is_periodic() =>
                {
                    first[index].clone()
                }
                _ => (!is_recalled(port) && !self.is_late(port)).then(|| port.fetch(code, &site)),
            };
            let flights = inputs.iter().enumerate().map(fetch).listed();
            packets.push((site, flights));
        }
        self.wait_late(code);
        for (site, flights) in &mut packets {
            for (port, flight) in
                inputs.iter().paired(flights).filter(|(port, _)| self.is_late(port))
            {
                *flight = Some(port.fetch(code, site));
            }
        }
        if self.kernel.fences_loads {
            // Only a profiler sees this event, but ptxas moves nothing past it. A barrier does not stop arithmetic.
            emit!(code, "pmevent 0");
        }
        let folded = totals.filter(|_| self.tile.is_none());
        let start =
            |totals| Totals::start_round(totals, items.stash.is_none(), self.kernel.is_plain);
        let (mut rounds, mut waiting) = (folded.map(start).unwrap_or_default(), Vec::new());
        // With gathers, scans or keys to hold, no packet goes on until those of all have started.
        let go_together = formula.tables != 0
            || formula.has_scans
            || formula.has_selections && items.stash.is_none();
        code.skippable(|code, end| {
            for (copy, (site, flights)) in copies.clone().paired(packets) {
                let mut arrived = Vec::new();
                for (&port, flight) in inputs.iter().paired(flights) {
                    let words = match flight {
                        Some(flight) => port.arrive(code, &site, flight),
                        None => self.recall(code, &site, items.stash, (port, copy)),
                    };
                    if port.access.held && !is_recalled(&port) {
                        self.hold(code, &site, items.stash, (port, copy), &words);
                    }
                    arrived.push((port, words));
                }
                let scope = self.item_scope(code, &site, pass, &arrived);
                waiting.push((site, scope));
                if go_together && copy + 1 < copies.end {
                    continue;
                }
                self.gather(code, visit, &mut waiting);
                self.scan(code, visit, &mut waiting, end);
                for (site, mut scope) in waiting.drain(..) {
                    rounds.iter_mut().for_each(|round| round.add(code, &mut scope, &site));
                    self.tile.iter().for_each(|tile| tile.add(code, &mut scope, &site));
                    self.selections.iter().for_each(|own| {
                        own.count(code, (pass, totals.is_some()), &site, &mut scope)
                    });
                    if stores {
                        self.store(code, &mut scope, &site, true);
                    }
                }
            }
            folded
                .into_iter()
                .for_each(|totals| totals.end_round(code, std::mem::take(&mut rounds)));
        });
    }

    /// Maps one packet of a box, whose source's words the skeleton has gathered.
    pub fn map_boxed(&self, code: &mut Code, site: &Site<'_>, gathered: &[Reg]) {
        let inputs = self.inputs(0);
        let fetch = |port: &Port<'_>| {
            (port.access.pattern != Pattern::Boxed).then(|| port.fetch(code, site))
        };
        let flights: Vec<Option<Flight>> = inputs.iter().map(fetch).listed();
        let arrive = |(port, flight): (Port<'a>, Option<Flight>)| {
            (
                port,
                flight.map_or_else(|| gathered.to_vec(), |flight| port.arrive(code, site, flight)),
            )
        };
        let arrived: Vec<_> = inputs.into_iter().paired(flights).map(arrive).listed();
        let mut scope = self.item_scope(code, site, 0, &arrived);
        self.store(code, &mut scope, site, true);
    }
}
