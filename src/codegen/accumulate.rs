//! Adding a round's packets to a fold's partials: by its definition, or in a faster way where there is one.

use super::code::Width::{B32, Pred};
use super::code::{Code, Reg, compute, emit};
use super::fold::{Algebra, State};
use super::index::resize;
use super::number::{Vector, ptx_type};
use super::products::Products;
use super::scope::{Scope, is_per_item};
use super::site::Site;
use super::statistics::{self, pairwise};
use crate::element::kind::Kind;
use crate::formula::{Fold, Function, Id, Node};
use crate::lean::{Lean, LeanArray};
use crate::plan::channel::Channel;
use crate::plan::gpu::accumulator::{Accumulator, Positions};
use crate::plan::gpu::kernel::Edge;
use crate::plan::gpu::numbers::Walk;

/// The most values of one result that wait for each other.
const BATCH: usize = 32;

/// One fold during one round.
pub struct Round<'a> {
    algebra: &'a Algebra,
    operand: Id,
    /// Whether it takes no faster way that might go wrong.
    is_plain: bool,
    products: Option<&'a Products>,
    /// For each result: its state, unless that is the identity, and the values that wait to join it.
    states: Vec<Option<State>>,
    waiting: Vec<Vec<(Reg, Option<Reg>)>>,
}

/// Whether some lanes of a live packet may be missing from their fold.
fn is_partial(site: &Site<'_>) -> bool {
    matches!(site.kernel.packets.edge, Edge::Along | Edge::Both)
}

/// Sets the missing lanes of a partial packet to `neutral`. `rows` has the registers of each lane.
pub fn blank(code: &mut Code, site: &Site<'_>, rows: &mut [State], neutral: &[Reg]) {
    let Some(bounds) = site.bounds.filter(|_| is_partial(site)) else { return };
    if site.kernel.packets.edge == Edge::Both {
        for (lane, row) in rows.iter_mut().enumerate() {
            let present = site.has(code, lane).expect("the packet has bounds");
            row.iter_mut()
                .paired(neutral)
                .for_each(|(reg, &value)| *reg = code.select(present, *reg, value));
        }
        return;
    }
    rows.iter_mut().flatten().for_each(|reg| *reg = code.copy(reg.width, *reg));
    let partial = code.not(bounds.whole);
    code.when(partial, |code| {
        for (lane, row) in rows.iter().enumerate() {
            let present = site.has(code, lane).expect("the packet has bounds");
            row.iter().paired(neutral).for_each(|(reg, value)| {
                emit!(code, "@!{present} mov.{} {reg}, {value}", reg.width)
            });
        }
    });
}

/// A word that has a lane's byte, and the byte's number there.
fn byte_of(site: &Site<'_>, value: &Vector, lane: usize) -> (Reg, usize) {
    match &value.packed {
        Some((Kind::I8 | Kind::U8, words)) if value.numbers.len() == site.lanes => {
            (words[lane / 4], lane % 4)
        }
        _ => (value.lane(lane, site.lanes).re, 0),
    }
}

/// Whether `a` wins over `b` whatever their positions. A NaN beats every number.
fn beats(code: &mut Code, algebra: &Algebra, a: Reg, b: Reg) -> Reg {
    let kind = algebra.kinds()[0];
    let (test, ty) = (if algebra.seeks_greatest() { "gt" } else { "lt" }, ptx_type(kind));
    if kind.is_integer() {
        return compute!(code, Pred, "setp.{test}.{ty}"; "{a}, {b}");
    }
    let is_number = compute!(code, Pred, "setp.num.{ty}"; "{b}, {b}");
    compute!(code, Pred, "setp.{test}u.and.{ty}"; "{a}, {b}, {is_number}")
}

impl<'a> Round<'a> {
    pub fn new(
        algebra: &'a Algebra,
        operand: Id,
        products: Option<&'a Products>,
        states: Vec<Option<State>>,
        is_plain: bool,
    ) -> Self {
        let (products, waiting) = (products.filter(|_| !is_plain), vec![Vec::new(); states.len()]);
        Round { algebra, operand, is_plain, products, states, waiting }
    }

    pub fn add(&mut self, code: &mut Code, scope: &mut Scope<'_>, site: &Site<'_>) {
        let fold = self.algebra.fold();
        if fold == Fold::ExpSum || fold == Fold::Deviation && !self.is_plain {
            return self.queue(code, scope, site);
        }
        let states: Vec<State> =
            (0..self.states.len()).map(|result| self.state(code, result)).listed();
        let sums = match site.bounds.filter(|_| site.kernel.packets.edge == Edge::Both) {
            None => self.sums(code, scope, site, &states),
            // Whole windows have code of their own, in which the compiler sees what they share.
            Some(bounds) => {
                let fresh = |state: &State| state.iter().map(|reg| code.fresh(reg.width)).listed();
                let sums: Vec<State> = states.iter().map(fresh).listed();
                let whole = Site { bounds: None, ..site.clone() };
                code.either(bounds.whole, |code, is_whole| {
                    let own = self.sums(
                        code,
                        &mut scope.clone(),
                        if is_whole { &whole } else { site },
                        &states,
                    );
                    code.assign_each(&sums.concat(), &own.concat());
                });
                sums
            }
        };
        let live = site.live.filter(|_| !self.is_ordered(site));
        for ((own, before), after) in self.states.iter_mut().paired(states).paired(sums) {
            let choose =
                |(before, after)| live.map_or(after, |live| code.select(live, after, before));
            *own = Some(before.into_iter().paired(after).map(choose).listed());
        }
    }

    /// Whether it finds a position, and meets them in order.
    fn is_ordered(&self, site: &Site<'_>) -> bool {
        self.algebra.fold().finds_position() && site.kernel.positions_rise
    }

    /// Merges a packet's state into the one before. In order, a tie needs no test, and a dead packet is left out here.
    fn follow(&self, code: &mut Code, site: &Site<'_>, before: &[Reg], own: &[Reg]) -> State {
        if !self.is_ordered(site) {
            return self.algebra.merge(code, before, own);
        }
        let wins = beats(code, self.algebra, own[0], before[0]);
        let wins = code.both(Some(wins), site.live).unwrap_or(wins);
        own.iter().paired(before).map(|(&own, &before)| code.select(wins, own, before)).listed()
    }

    /// Each result's state, with a packet added.
    fn sums(
        &self,
        code: &mut Code,
        scope: &mut Scope<'_>,
        site: &Site<'_>,
        states: &[State],
    ) -> Vec<State> {
        if let Some(products) = self.products {
            return products.add(code, scope, site, states);
        }
        let value = self.value(code, scope, site);
        self.add_bytes(code, site, &value, states)
            .or_else(|| self.add_best_bytes(code, site, &value, states))
            .unwrap_or_else(|| self.add_values(code, site, &value, states))
    }

    /// The state of each result.
    pub fn end(mut self, code: &mut Code) -> Vec<State> {
        self.add_waiting(code);
        (0..self.states.len()).map(|result| self.state(code, result)).listed()
    }

    fn state(&self, code: &mut Code, result: usize) -> State {
        self.states[result].clone().unwrap_or_else(|| self.algebra.identity(code))
    }

    fn value(&self, code: &mut Code, scope: &mut Scope<'_>, site: &Site<'_>) -> Vector {
        let term = site.kernel.formula[self.operand];
        match term.node {
            // The instruction that takes it has this built in. Elsewhere it could change a NaN's bits.
            Node::Apply(Function::Abs, [x, ..])
                if term.kind == Kind::F32 && is_per_item(site.kernel, self.operand) =>
            {
                let numbers = scope.get(code, site, x).numbers.into_iter();
                numbers.map(|x| x.map(|re| compute!(code, B32, "abs.f32"; "{re}"))).collect()
            }
            _ => scope.get(code, site, self.operand),
        }
    }

    fn add_values(
        &self,
        code: &mut Code,
        site: &Site<'_>,
        value: &Vector,
        states: &[State],
    ) -> Vec<State> {
        let (algebra, finds_position) = (self.algebra, self.algebra.fold().finds_position());
        let lift = |lane| {
            if algebra.is_keyed {
                let position = site.get(code, Channel::POSITION, lane);
                return vec![algebra.key(code, byte_of(site, value, lane), position)];
            }
            // The best lane alone needs its position.
            let position = finds_position.then(|| site.place.get(code, Channel::POSITION));
            let mut state = algebra.lift(code, value.lane(lane, site.lanes), position);
            state.truncate(state.len() - usize::from(finds_position));
            state
        };
        let (mut lanes, identity) = ((0..site.lanes).map(lift).listed(), algebra.identity(code));
        blank(code, site, &mut lanes, &identity);
        let add = |(lanes, state): (&[State], &State)| {
            let folded = match finds_position {
                true => self.best(code, site, lanes),
                false => pairwise(lanes.to_vec(), |a, b| algebra.merge(code, a, b)),
            };
            self.follow(code, site, state, &folded)
        };
        lanes.chunks(site.taps).paired(states).map(add).listed()
    }

    /// Where a byte's position is too long for a key, its lane is not.
    fn add_best_bytes(
        &self,
        code: &mut Code,
        site: &Site<'_>,
        value: &Vector,
        states: &[State],
    ) -> Option<Vec<State>> {
        let (fold, byte) = (self.algebra.fold(), value.numbers[0].kind);
        if !(fold.finds_position() && matches!(byte, Kind::I8 | Kind::U8) && site.taps >= 4) {
            return None;
        }
        let keyed = Algebra::new(Accumulator::of(fold, byte, Positions::Bits24).partial, true);
        let falls = site.kernel.packets.positions_fall;
        let key = |lane| {
            let step = lane % site.taps;
            let order = code.constant(B32, if falls { site.taps - 1 - step } else { step } as u64);
            vec![keyed.key(code, byte_of(site, value, lane), order)]
        };
        let (mut keys, identity) = ((0..site.lanes).map(key).listed(), keyed.identity(code));
        blank(code, site, &mut keys, &identity);
        let add = |(keys, state): (&[State], &State)| {
            let best = pairwise(keys.to_vec(), |a, b| keyed.merge(code, a, b));
            let (ty, mut lane) =
                (ptx_type(byte.in_register()), keyed.position_in_key(code, best[0]));
            if falls {
                lane = compute!(code, B32, "sub.u32"; "{}, {lane}", site.taps - 1);
            }
            let found = [
                compute!(code, B32, "shr.{ty}"; "{}, 24", best[0]),
                self.position(code, site, lane),
            ];
            self.follow(code, site, state, &found)
        };
        Some(keys.chunks(site.taps).paired(states).map(add).listed())
    }

    fn position(&self, code: &mut Code, site: &Site<'_>, lane: Reg) -> Reg {
        let (first, lane) =
            (site.place.get(code, Channel::POSITION), resize(code, lane, site.place.width));
        site.step(code, Walk::Within, Channel::POSITION, first, lane)
    }

    /// The best of one result's lanes, and its position.
    fn best(&self, code: &mut Code, site: &Site<'_>, lanes: &[State]) -> State {
        let number = |(lane, value): (usize, &State)| [value[0], code.constant(B32, lane as u64)];
        let mut candidates: Vec<[Reg; 2]> = lanes.iter().enumerate().map(number).listed();
        // Neighbours in the list meet in the order of their positions, so a tie needs no test.
        if site.kernel.packets.positions_fall {
            candidates.reverse();
        }
        let [value, lane] = pairwise(candidates, |earlier, later| {
            let later_wins = beats(code, self.algebra, later[0], earlier[0]);
            [0, 1].mapped(|part| code.select(later_wins, later[part], earlier[part]))
        });
        vec![value, self.position(code, site, lane)]
    }

    /// A dot product with ones and zeros adds any bytes of a word in one instruction.
    fn add_bytes(
        &self,
        code: &mut Code,
        site: &Site<'_>,
        value: &Vector,
        states: &[State],
    ) -> Option<Vec<State>> {
        let (kind @ (Kind::I8 | Kind::U8), words) = value.packed.as_ref()? else { return None };
        let is_short_sum = self.algebra.fold() == Fold::Sum
            && matches!(self.algebra.kinds(), [Kind::I32 | Kind::U32]);
        if !is_short_sum || value.numbers.len() != site.lanes {
            return None;
        }
        let words: Vec<Reg> = words.iter().map(|&word| code.copy(B32, word)).listed();
        if let Some(bounds) = site.bounds.filter(|_| is_partial(site)) {
            let partial = code.not(bounds.whole);
            code.when(partial, |code| {
                for lane in 0..site.lanes {
                    let (present, word) =
                        (site.has(code, lane).expect("the packet has bounds"), words[lane / 4]);
                    emit!(
                        code,
                        "@!{present} and.b32 {word}, {word}, {:#x}",
                        !(0xFF_u32 << (8 * (lane % 4)))
                    );
                }
            });
        }
        let ty = if *kind == Kind::I8 { "s32" } else { "u32" };
        let add = |(result, state): (usize, &State)| {
            let lanes = result * site.taps..(result + 1) * site.taps;
            let ones = |word: usize| {
                (0..4)
                    .filter(|byte| lanes.contains(&(4 * word + byte)))
                    .map(|byte| 1 << (8 * byte))
                    .sum()
            };
            let used = words
                .iter()
                .enumerate()
                .map(|(index, word)| (word, ones(index)))
                .filter(|&(_, ones): &(_, u32)| ones != 0);
            vec![used.fold(state[0], |sum, (word, ones)| compute!(code, B32, "dp4a.{ty}.{ty}"; "{word}, {ones:#x}, {sum}"))]
        };
        Some(states.iter().enumerate().map(add).listed())
    }

    /// Lets a packet's values wait for those of the next ones, since a batch costs less for each.
    fn queue(&mut self, code: &mut Code, scope: &mut Scope<'_>, site: &Site<'_>) {
        let mut lanes: Vec<State> = scope
            .get(code, site, self.operand)
            .spread(site.lanes)
            .iter()
            .map(|x| vec![x.re])
            .listed();
        let (is_scaled, neutral) =
            (self.algebra.fold() == Fold::ExpSum, self.algebra.identity(code)[0]);
        if is_scaled {
            blank(code, site, &mut lanes, &[neutral]);
        }
        for (lane, value) in lanes.iter().enumerate() {
            let entry = match (is_scaled, is_partial(site)) {
                (true, true) => (value[0], None),
                (true, false) => {
                    (site.live.map_or(value[0], |live| code.select(live, value[0], neutral)), None)
                }
                (false, true) => (value[0], site.has(code, lane)),
                (false, false) => (value[0], site.live),
            };
            self.waiting[lane / site.taps].push(entry);
        }
        if self.waiting[0].len() >= BATCH {
            self.add_waiting(code);
        }
    }

    fn add_waiting(&mut self, code: &mut Code) {
        for (state, waiting) in self
            .states
            .iter_mut()
            .paired(&mut self.waiting)
            .filter(|(_, waiting)| !waiting.is_empty())
        {
            let batch = std::mem::take(waiting);
            let kind = self.algebra.kinds()[0];
            *state = Some(if self.algebra.fold() == Fold::ExpSum {
                let values: Vec<Reg> = batch.iter().map(|&(value, _)| value).listed();
                statistics::add_scaled(code, kind, state.as_deref(), &values)
            } else {
                let moments = statistics::moments(code, kind, &batch);
                state.as_ref().map_or(moments.clone(), |state| {
                    statistics::merge_moments(code, kind, state, &moments)
                })
            });
        }
    }
}
