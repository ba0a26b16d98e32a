//! Positions, and the offsets of an irregular tile, as values like any other.

use super::Action;
use super::builder::{Builder, Mask, Value};
use crate::cpu::pattern::{Pattern, tabulate};
use crate::element::kind::Kind;
use crate::expr::node::{BinaryOp, Node};
use crate::formula::{Function, bound_in_32_bits};
use crate::layout::description::TileMap;
use crate::plan::channel::Channel;
use crate::plan::members;

const WORD: usize = size_of::<u64>();

impl Builder<'_> {
    fn integer(&mut self, function: Function, a: Value, b: Value) -> Value {
        let kind = if a.size() == WORD { Kind::U64 } else { Kind::U32 };
        self.apply(function, kind, &[a, b], a.size())
    }

    /// How far a channel is from its value at the block's start, unless it stays there.
    /// An iteration of the first loop that moves it stands for `run` of that loop's own.
    fn within_block(
        &mut self,
        channel: Channel,
        kind: Kind,
        run: usize,
        among: Mask,
    ) -> Option<Value> {
        let mask = among & self.mask_of(|each| each.stride(channel) != 0);
        let mut strides = self.strides(mask, |each| each.stride(channel));
        strides.first_mut()?.1 *= run as i64;
        let level = self.level_of(|_| false);
        let table = self.emit(Action::Table(tabulate(&strides)), &[], WORD, mask, level);
        Some(self.convert(table, Kind::U64, kind))
    }

    /// `run` is as in [`Builder::within_block`].
    pub fn channel(&mut self, channel: Channel, kind: Kind, run: usize) -> Value {
        self.channel_among(channel, kind, run, Mask::MAX)
    }

    /// The same, at the first iteration of each loop of the block that is not `among` these.
    pub fn channel_among(
        &mut self,
        channel: Channel,
        kind: Kind,
        run: usize,
        among: Mask,
    ) -> Value {
        let level = self.level_of(|each| each.stride(channel) != 0);
        let first = self.emit(Action::Channel(channel), &[], WORD, 0, level);
        let first = self.convert(first, Kind::U64, kind);
        let steps = self.within_block(channel, kind, run, among);
        steps.map_or(first, |steps| self.integer(Function::Add, steps, first))
    }

    /// The pattern of a port that has a tile, and the starts of its runs.
    pub fn tiled(&mut self, port: usize, tile: &TileMap) -> (Pattern, Value) {
        let mask = self.mask_of(|each| each.moves(port) != (0, 0));
        let (run, kind) = (self.run_in(port, tile, mask), self.offset_kind(port, tile));
        // While the starts are computed, the fastest loop counts runs.
        let fastest = members(mask).next();
        fastest.inspect(|&index| self.loops[index].chunk /= run);
        let k = self.channel(Channel::tile(port), kind, run);
        let mut starts = self.evaluate(tile.expr, k);
        if let Some(steps) = self.within_block(Channel::offset(port), kind, 1, mask) {
            starts = self.integer(Function::Add, starts, steps);
        }
        let (starts, runs) = (self.spread(starts, mask), self.count(mask));
        fastest.inspect(|&index| self.loops[index].chunk *= run);
        (Pattern::computed(run, runs, kind == Kind::U32), starts)
    }

    /// How many elements are adjacent in memory, throughout every block. `mask` has the port's loops.
    fn run_in(&self, port: usize, tile: &TileMap, mask: Mask) -> usize {
        let (k, mut loops) = (Channel::tile(port), members(mask).map(|index| self.loops[index]));
        let Some(fastest) = loops.next().filter(|each| each.of.moves(port) == (0, 1)) else {
            return 1;
        };
        let within = loops.map(|each| each.of.stride(k));
        let between = self.blocking.outer.iter().map(|each| each.of.stride(k) * each.chunk as i64);
        let first = [self.blocking.space.start[k], fastest.chunk as i64, tile.vector as i64];
        1 << within.chain(between).chain(first).fold(0, |bits, step| bits | step).trailing_zeros()
    }

    /// U32 if the expression's values fit that, and the starts fit an i32.
    fn offset_kind(&self, port: usize, tile: &TileMap) -> Kind {
        let reach = self.loops.iter().fold(tile.span as u64, |reach, each| {
            let stride = each.of.moves(port).0.unsigned_abs();
            reach.saturating_add(stride.saturating_mul(each.chunk as u64))
        });
        let last = u32::try_from(tile.len.saturating_sub(1)).ok();
        let fits = last.and_then(|last| bound_in_32_bits(tile.expr, last)).is_some();
        if fits && i32::try_from(reach).is_ok() { Kind::U32 } else { Kind::U64 }
    }

    /// The expression has been proved, so nothing wraps and no divisor is 0.
    fn evaluate(&mut self, node: &Node, k: Value) -> Value {
        let (operator, left, right) = match *node {
            Node::Index => return k,
            Node::Literal(value) => return self.constant(value, k.size()),
            Node::Substitute(outer, inner) => {
                let k = self.evaluate(inner, k);
                return self.evaluate(outer, k);
            }
            Node::Binary(operator, left, right) => (operator, left, right),
        };
        let (operator, right) = match (operator, *right) {
            (BinaryOp::Div, Node::Literal(divisor)) if divisor.is_power_of_two() => {
                (BinaryOp::Shr, Node::Literal(divisor.ilog2().into()))
            }
            (BinaryOp::Mod, Node::Literal(divisor)) if divisor.is_power_of_two() => {
                (BinaryOp::And, Node::Literal(divisor - 1))
            }
            other => other,
        };
        let (a, b) = (self.evaluate(left, k), self.evaluate(&right, k));
        let function = match operator {
            BinaryOp::Add => Function::Add,
            BinaryOp::Sub => Function::Sub,
            BinaryOp::Mult => Function::Mul,
            BinaryOp::Div => Function::Div,
            BinaryOp::Mod => Function::Rem,
            BinaryOp::Min => Function::Min,
            BinaryOp::Max => Function::Max,
            BinaryOp::And => Function::And,
            BinaryOp::Or => Function::Or,
            BinaryOp::Xor => Function::Xor,
            BinaryOp::Shl => Function::Shl,
            BinaryOp::Shr => Function::Shr,
            BinaryOp::DivCeil => return self.quotient_up(a, b),
            BinaryOp::RoundUp => {
                let quotient = self.quotient_up(a, b);
                return self.integer(Function::Mul, quotient, b);
            }
        };
        self.integer(function, a, b)
    }

    fn quotient_up(&mut self, a: Value, b: Value) -> Value {
        let (quotient, rest) =
            (self.integer(Function::Div, a, b), self.integer(Function::Rem, a, b));
        let one = self.constant(1, a.size());
        let extra = self.integer(Function::Min, rest, one);
        self.integer(Function::Add, quotient, extra)
    }
}
