//! Positions, and the offsets of an irregular tile, as values like any other.

use super::Action;
use super::builder::{Builder, Value};
use crate::cpu::pattern::{Pattern, tabulate};
use crate::element::kind::Kind;
use crate::expr::node::{BinaryOp, Node};
use crate::formula::Function;
use crate::layout::description::TileMap;
use crate::plan::channel::Channel;

const WORD: usize = size_of::<u64>();

impl Builder<'_> {
    fn integer(&mut self, function: Function, a: Value, b: Value) -> Value {
        self.apply(function, Kind::U64, &[a, b], WORD)
    }

    /// How far a channel is from its value at the block's start, unless it stays there.
    fn within_block(&mut self, channel: Channel) -> Option<Value> {
        let mask = self.mask_of(|each| each.stride(channel) != 0);
        (mask != 0).then(|| {
            let table = tabulate(&self.strides(mask, |each| each.stride(channel)));
            self.emit(Action::Table(table), &[], WORD, mask, self.level_of(|_| false))
        })
    }

    pub fn channel(&mut self, channel: Channel) -> Value {
        let level = self.level_of(|each| each.stride(channel) != 0);
        let first = self.emit(Action::Channel(channel), &[], WORD, 0, level);
        self.within_block(channel).map_or(first, |steps| self.integer(Function::Add, steps, first))
    }

    /// The pattern of a port that has a tile, and the starts of its runs.
    pub fn tiled(&mut self, port: usize, tile: &TileMap) -> (Pattern, Value) {
        let k = self.channel(Channel::tile(port));
        let mut starts = self.evaluate(tile.expr, k);
        if let Some(steps) = self.within_block(Channel::offset(port)) {
            starts = self.integer(Function::Add, starts, steps);
        }
        let mask = self.mask_of(|each| each.moves(port) != (0, 0));
        (Pattern::computed(1, self.count(mask)), self.spread(starts, mask))
    }

    /// The expression has been proved, so nothing wraps and no divisor is 0.
    fn evaluate(&mut self, node: &Node, k: Value) -> Value {
        let (operator, a, b) = match *node {
            Node::Index => return k,
            Node::Literal(value) => return self.constant(value, WORD),
            Node::Substitute(outer, inner) => {
                let k = self.evaluate(inner, k);
                return self.evaluate(outer, k);
            }
            Node::Binary(operator, left, right) => {
                (operator, self.evaluate(left, k), self.evaluate(right, k))
            }
        };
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
        let one = self.constant(1, WORD);
        let extra = self.integer(Function::Min, rest, one);
        self.integer(Function::Add, quotient, extra)
    }
}
