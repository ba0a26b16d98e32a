//! Loads and stores. Kernels work on a port's own memory where it is long lines, and else on a copy.

use super::builder::{Builder, Mask, Strides, Value};
use super::{Action, Context, Instruction, REGISTERS, Spot};
use crate::cpu::kernel::chain::Operation;
use crate::cpu::kernel::{copy, transpose, uncached};
use crate::cpu::pattern::{Halves, Pattern, even_stride, leading_run};
use crate::cpu::tuning::{
    AHEAD_PORT_BYTES, LONG_RUN, TRANSPOSED_RUN, UNCACHED_BYTES, UNCACHED_RUN_BYTES,
};
use crate::plan::channel::Channel;
use crate::plan::members;

/// How a port's part of a block lies in memory.
struct Route {
    port: usize,
    size: usize,
    mask: Mask,
    /// The loops in the order in which memory is walked.
    strides: Strides,
    /// If that is not the block's order: the elements of the block's first loops, which memory has last.
    transposed: Option<usize>,
    /// Where kernels can reach it in that order.
    direct: Option<Spot>,
}

impl Builder<'_> {
    fn route(&mut self, port: usize) -> Route {
        self.stage.ports |= 1 << port;
        let kind = self.context.job.ports[port].kind;
        let (size, mask) = (kind.size(), self.mask_of(|each| each.moves(port) != (0, 0)));
        let strides = self.strides(mask, |each| each.moves(port).0);
        let mut route = Route { port, size, mask, strides, transposed: None, direct: None };
        if self.context.nest.tile(port).is_some() {
            return route;
        }
        let strides = &mut route.strides;
        let mut run = leading_run(strides.iter().copied());
        let split = strides.iter().position(|&(_, stride)| stride == 1).filter(|&split| split > 0);
        if let Some(split) = split {
            let rotated = leading_run(strides[split..].iter().chain(&strides[..split]).copied());
            if rotated >= TRANSPOSED_RUN {
                route.transposed =
                    Some(strides[..split].iter().map(|&(extent, _)| extent).product());
                strides.rotate_left(split);
                run = rotated;
            }
        }
        let (dense, len) =
            (self.dense_spot(port as u8, 0, size, mask), self.count(mask & self.line));
        route.direct = match kind.bits() {
            4 => None,
            _ if run == self.count(mask) => Some(dense),
            _ if route.transposed.is_some() || run < len || len < LONG_RUN => None,
            _ => even_stride(&strides[(mask & self.line).count_ones() as usize..])
                .map(|pitch| Spot { pitch: pitch as isize * size as isize, ..dense }),
        };
        route
    }

    /// The pattern of a route, and where the starts of its runs are if they are computed.
    fn pattern(&mut self, route: &Route) -> (Pattern, Spot) {
        let Some(tile) = self.context.nest.tile(route.port) else {
            return (Pattern::new(&route.strides), Spot::NONE);
        };
        let (pattern, starts) = self.tiled(route.port, tile);
        (pattern, starts.spot)
    }

    pub fn is_output(&self, port: usize) -> bool {
        (self.context.job.formula.written | self.context.outputs) >> port & 1 == 1
    }

    fn has_halves(&self, port: usize) -> bool {
        self.context.job.ports[port].kind.bits() == 4
    }

    fn halves(&self, port: usize, pattern: Pattern, writes: bool) -> Action {
        let kernel = if writes { copy::pack } else { copy::unpack }(self.context.isa);
        let halves = Halves { kernel, writes, is_output: self.is_output(port) };
        Action::Halves { pattern, halves, offset: Channel::offset(port) }
    }

    fn transpose(&mut self, value: Value, rows: usize) -> Value {
        let Value { spot, mask, level } = self.dense(value);
        let kernel = transpose::kernel(self.context.isa, value.size());
        let action = Action::Transpose { kernel, rows, columns: self.count(mask) / rows };
        self.emit(action, &[spot], value.size(), mask, level)
    }

    pub fn load(&mut self, port: usize) -> Value {
        let route = self.route(port);
        let (mask, level) = (route.mask, self.level_of(|each| each.moves(port) != (0, 0)));
        if level == 0 {
            self.look_ahead(&route);
        }
        let value = match route.direct.filter(|_| !self.is_output(port)) {
            Some(spot) => Value { spot, mask, level },
            None => {
                let (pattern, starts) = self.pattern(&route);
                let action = match self.has_halves(port) {
                    true => self.halves(port, pattern, false),
                    false => Action::Gather(pattern),
                };
                let memory = Spot { base: port as u8, ..Spot::NONE };
                self.emit(action, &[memory, starts], route.size, mask, level)
            }
        };
        route.transposed.map_or(value, |rows| self.transpose(value, rows))
    }

    fn look_ahead(&mut self, route: &Route) {
        let (Context { job, nest, .. }, port) = (self.context, route.port);
        let (bits, len) = (job.ports[port].kind.bits(), self.count(route.mask));
        let is_one_run =
            route.direct.is_some() && leading_run(route.strides.iter().copied()) == len;
        // A part of a ragged job is small, but its port may not be.
        if let Some(next) = self.blocking.outer.first()
            && is_one_run
            && (self.context.offsets.is_some()
                || nest.bits_moved(job, port) / 8 >= AHEAD_PORT_BYTES as i64)
        {
            let distance =
                (next.of.moves(port).0 as isize).wrapping_mul((next.chunk * bits / 8) as isize);
            self.stage.ahead.add(port as u8, distance, len * bits / 8);
        }
    }

    /// Drops the copy of what an output held, where every instruction that reads it comes before its store.
    pub fn read_in_place(&mut self) {
        let (formula, instructions) = (self.context.job.formula, &mut self.stage.instructions);
        for port in members(formula.read & formula.written).map(|port| port as u8) {
            let is_copy = |instruction: &Instruction| {
                matches!(&instruction.action, Action::Gather(pattern) if pattern.is_one_run())
                    && (instruction.from[0].base, instruction.to.base, instruction.level)
                        == (port, REGISTERS, 0)
            };
            let Some(copy) = instructions.iter().position(is_copy) else { continue };
            let register = instructions[copy].to.offset;
            let is_register = |spot: &Spot| (spot.base, spot.offset) == (REGISTERS, register);
            let mut from_store =
                instructions.iter().skip_while(|instruction| instruction.to.base != port);
            if !from_store.any(|instruction| instruction.from.iter().any(is_register)) {
                instructions.remove(copy);
                let readers = instructions.iter_mut().flat_map(|instruction| &mut instruction.from);
                readers
                    .filter(|spot| is_register(spot))
                    .for_each(|spot| (spot.base, spot.offset) = (port, 0));
            }
        }
    }

    pub fn store(&mut self, port: usize, value: Value) {
        let route = self.route(port);
        let is_uncached = self.is_uncached(&route);
        self.stage.has_uncached_stores |= is_uncached;
        let mut value = self.spread(value, route.mask);
        if let Some(columns) = route.transposed {
            value = self.transpose(value, self.count(route.mask) / columns);
        }
        if let Some(spot) = route.direct {
            if is_uncached || !self.redirect(value, spot) {
                let kernel = if is_uncached { copy::past_caches } else { copy::plain }(route.size);
                self.push(self.calls(kernel, route.mask), spot, &[value.spot], 0);
                let is_plain = !is_uncached && route.size == size_of::<f32>();
                self.may_chain_last(is_plain.then_some(Operation::Load));
            }
            return;
        }
        let (value, (pattern, starts)) = (self.dense(value), self.pattern(&route));
        let action = match self.has_halves(port) {
            true => self.halves(port, pattern, true),
            false => Action::Scatter { pattern, is_uncached },
        };
        self.push(action, Spot { base: port as u8, ..Spot::NONE }, &[value.spot, starts], 0);
    }

    fn is_uncached(&self, route: &Route) -> bool {
        let (job, nest) = (self.context.job, self.context.nest);
        uncached::IS_AVAILABLE
            && job.formula.read >> route.port & 1 == 0
            && leading_run(route.strides.iter().copied()) * route.size >= UNCACHED_RUN_BYTES
            && nest.bits_moved(job, route.port) / 8 >= UNCACHED_BYTES as i64
            && nest.tile(route.port).is_none()
            && !self.has_halves(route.port)
    }

    /// Has the last instruction write straight to `spot`, if it made `value` and can do so.
    fn redirect(&mut self, value: Value, spot: Spot) -> bool {
        let Some((instruction, earlier)) = self.stage.instructions.split_last_mut() else {
            return false;
        };
        let fits = spot.pitch == value.spot.pitch
            || matches!(instruction.action, Action::Apply { .. } | Action::Scan { .. });
        // No kernel may write what it reads, and the copy of an output's old values may yet be dropped.
        let is_old = |from: &Spot| {
            let is_copy = |other: &Instruction| {
                other.from[0].base == spot.base
                    && other.to.offset == from.offset
                    && matches!(other.action, Action::Gather(_))
            };
            from.base == spot.base || from.base == REGISTERS && earlier.iter().any(is_copy)
        };
        let reads_it = instruction.from.iter().any(is_old);
        let made_it = instruction.to == value.spot
            && instruction.to.base == REGISTERS
            && instruction.level == 0;
        if !made_it || !fits || reads_it {
            return false;
        }
        instruction.to = spot;
        let known = self.terms.iter_mut().flatten().chain(self.spreads.iter_mut().flatten());
        known.filter(|other| **other == value).for_each(|other| other.spot = spot);
        true
    }
}
