//! Index arithmetic. The driver does not turn a division by a constant into a multiplication, so this does.

use super::code::Width::{B32, B64, Pred};
use super::code::{Code, Reg, Width, compute};
use crate::expr::node::{BinaryOp, Node};
use crate::lean::{Lean, LeanArray};
use crate::plan::channel::Channel;
use crate::plan::gpu::access::TileExpr;
use crate::plan::gpu::numbers::{Input, Reciprocal, WalkPart};

#[inline(never)]
pub fn load(code: &mut Code, width: Width, input: Input) -> Reg {
    match input {
        Input::Baked(value) => code.constant(width, value as u64),
        Input::Argument(index) | Input::Divisor(index) => {
            compute!(code, width, "ld.param.{width}"; "[arguments+{}]", 8 * index)
        }
    }
}

/// The top bit of `dividend` must be clear.
fn quotient(code: &mut Code, dividend: Reg, divisor: Input) -> Reg {
    let (width, bits) = (dividend.width, dividend.width.bits());
    match divisor {
        Input::Baked(divisor) if (divisor as u64).is_power_of_two() => {
            compute!(code, width, "shr.u{bits}"; "{dividend}, {}", divisor.trailing_zeros())
        }
        Input::Baked(divisor) => {
            // The dividend's spare bit lets the multiplier drop its lowest, and so fit with no addition.
            let Reciprocal { multiplier, shift } = Reciprocal::new(divisor as u64, bits);
            let multiplier = (1 << (bits - 1)) + multiplier.div_ceil(2);
            let high = compute!(code, width, "mul.hi.u{bits}"; "{dividend}, {multiplier}");
            compute!(code, width, "shr.u{bits}"; "{high}, {}", shift - 1)
        }
        Input::Divisor(index) => {
            let multiplier = load(code, width, Input::Argument(index + 1));
            let shift = load(code, B32, Input::Argument(index + 2));
            let sum =
                compute!(code, width, "mad.hi.u{bits}"; "{dividend}, {multiplier}, {dividend}");
            compute!(code, width, "shr.u{bits}"; "{sum}, {shift}")
        }
        Input::Argument(_) => unreachable!("the planner gives each divisor its reciprocal"),
    }
}

/// The quotient and the remainder.
pub fn divide(code: &mut Code, dividend: Reg, divisor: Input) -> [Reg; 2] {
    let (width, bits) = (dividend.width, dividend.width.bits());
    let quotient = quotient(code, dividend, divisor);
    let remainder = match divisor {
        Input::Baked(divisor) if (divisor as u64).is_power_of_two() => {
            compute!(code, width, "and.{width}"; "{dividend}, {}", divisor - 1)
        }
        _ => {
            let divisor = load(code, width, divisor);
            let multiple = compute!(code, width, "mul.lo.u{bits}"; "{quotient}, {divisor}");
            compute!(code, width, "sub.u{bits}"; "{dividend}, {multiple}")
        }
    };
    [quotient, remainder]
}

/// Whether `count` numbers from `first`, which may be negative, are all from 0 to below `end`.
pub fn is_within(code: &mut Code, first: Reg, end: Reg, count: usize) -> Reg {
    let (width, bits) = (first.width, first.width.bits());
    let room = compute!(code, width, "sub.s{bits}"; "{end}, {}", count - 1);
    let room = compute!(code, width, "max.s{bits}"; "{room}, 0");
    compute!(code, Pred, "setp.lt.u{bits}"; "{first}, {room}")
}

/// The value of each channel that is not known to be 0.
#[derive(Clone, Debug)]
pub struct Cursor {
    pub width: Width,
    pub values: Vec<(Channel, Reg)>,
}

impl Cursor {
    pub fn zero(width: Width) -> Self {
        Cursor { width, values: Vec::new() }
    }

    pub fn get(&self, code: &mut Code, channel: Channel) -> Reg {
        let known = self.values.iter().find(|(known, _)| *known == channel);
        known.map_or_else(|| code.constant(self.width, 0), |&(_, value)| value)
    }

    /// The place that `index` leads to from here: each channel adds its sum of digit times stride.
    pub fn walk(
        &self,
        code: &mut Code,
        index: Reg,
        steps: impl Iterator<Item = WalkPart>,
    ) -> Cursor {
        let (width, bits) = (self.width, self.width.bits());
        let (mut place, mut rest, mut digit) = (self.clone(), index, index);
        for step in steps {
            match step {
                WalkPart::Digit(Some(radix)) => [rest, digit] = divide(code, rest, radix),
                WalkPart::Digit(None) => digit = rest,
                WalkPart::Stride(channel, stride) => {
                    let stride = load(code, width, stride);
                    match place.values.iter_mut().find(|(known, _)| *known == channel) {
                        Some((_, sum)) => {
                            *sum =
                                compute!(code, width, "mad.lo.s{bits}"; "{digit}, {stride}, {sum}")
                        }
                        None => place.values.push((
                            channel,
                            compute!(code, width, "mul.lo.s{bits}"; "{digit}, {stride}"),
                        )),
                    }
                }
            }
        }
        place
    }
}

/// The same walk in two parts, of which the first has the channels that all its digits move as if they were one. In
/// those, a round's packets are known distances apart, which become part of their loads.
pub fn undivided(steps: &[WalkPart]) -> [Vec<WalkPart>; 2] {
    let digits = steps.chunk_by(|_, next| matches!(next, WalkPart::Stride(..))).listed();
    let runs_on = |&step: &WalkPart| {
        let WalkPart::Stride(channel, Input::Baked(mut stride)) = step else { return false };
        digits.windows(2).all(|pair| {
            let WalkPart::Digit(Some(Input::Baked(radix))) = pair[0][0] else { return false };
            stride = stride.wrapping_mul(radix);
            pair[1].contains(&WalkPart::Stride(channel, Input::Baked(stride)))
        })
    };
    let first = digits.first().into_iter().copied().flatten().copied();
    let whole = [WalkPart::Digit(None)].into_iter().chain(first.filter(runs_on)).listed();
    let is_taken = |step: &WalkPart| {
        let moves = |own: &WalkPart| matches!((step, own), (WalkPart::Stride(a, _), WalkPart::Stride(b, _)) if a == b);
        whole.iter().any(moves)
    };
    let rest = steps.iter().copied().filter(|step| !is_taken(step)).listed();
    [whole, rest]
}

/// A tile's offset at `k`, in the width of `k`.
pub fn tile_offset(code: &mut Code, (expr, len): TileExpr, k: Reg) -> Reg {
    let k_term = Term { reg: k, bound: len as u64 - 1, literal: None };
    let offset = evaluate(code, expr, k_term).reg;
    resize(code, offset, k.width)
}

/// A part of an expression, with a bound on its value. Each is as narrow as its bound allows.
#[derive(Clone, Copy)]
struct Term {
    reg: Reg,
    bound: u64,
    literal: Option<u64>,
}

fn width_for(bound: u64) -> Width {
    if bound < 1 << 31 { B32 } else { B64 }
}

#[inline(never)]
pub fn resize(code: &mut Code, value: Reg, width: Width) -> Reg {
    let (from, to) = (value.width.bits(), width.bits());
    if from == to { value } else { compute!(code, width, "cvt.u{to}.u{from}"; "{value}") }
}

fn evaluate(code: &mut Code, node: &Node, k: Term) -> Term {
    match *node {
        Node::Index => k,
        Node::Literal(value) => {
            Term { reg: code.constant(width_for(value), value), bound: value, literal: Some(value) }
        }
        Node::Substitute(outer, inner) => {
            let inner = evaluate(code, inner, k);
            evaluate(code, outer, inner)
        }
        Node::Binary(op, left, right) => {
            let (left, right) = (evaluate(code, left, k), evaluate(code, right, k));
            // The folded value can then serve as a constant divisor.
            if let Some(value) =
                left.literal.zip(right.literal).and_then(|(left, right)| op.apply(left, right))
            {
                return evaluate(code, &Node::Literal(value), k);
            }
            binary(code, op, left, right)
        }
    }
}

/// A tile's proof rules out an overflow, so a bound that saturates is still a bound.
fn bound(op: BinaryOp, left: Term, right: Term) -> u64 {
    let (a, b) = (left.bound, right.bound);
    match op {
        BinaryOp::Add | BinaryOp::RoundUp => a.saturating_add(b),
        BinaryOp::Sub | BinaryOp::DivCeil => a,
        BinaryOp::Mult => a.saturating_mul(b),
        BinaryOp::Div => a / right.literal.unwrap_or(1).max(1),
        BinaryOp::Mod | BinaryOp::Min | BinaryOp::And => a.min(b),
        BinaryOp::Max => a.max(b),
        BinaryOp::Or | BinaryOp::Xor => u64::MAX.unbounded_shr(a.max(b).leading_zeros()),
        BinaryOp::Shl => a.saturating_mul(1 << b.min(63)),
        BinaryOp::Shr => a >> right.literal.unwrap_or(0).min(63),
    }
}

fn binary(code: &mut Code, op: BinaryOp, left: Term, right: Term) -> Term {
    let bound = bound(op, left, right);
    let width = width_for(bound.max(left.bound).max(right.bound));
    let (a, b, bits) =
        (resize(code, left.reg, width), resize(code, right.reg, width), width.bits());
    let division = |code: &mut Code| match right.literal {
        Some(divisor @ 1..0x8000_0000_0000_0000) if left.bound < 1 << 63 => {
            divide(code, a, Input::Baked(divisor as i64))
        }
        _ => ["div", "rem"].mapped(|name| compute!(code, width, "{name}.u{bits}"; "{a}, {b}")),
    };
    let quotient_up = |code: &mut Code| {
        let [quotient, remainder] = division(code);
        let carry = compute!(code, width, "min.u{bits}"; "{remainder}, 1");
        compute!(code, width, "add.u{bits}"; "{quotient}, {carry}")
    };
    let plain = |code: &mut Code, opcode: &str| compute!(code, width, "{opcode}{bits}"; "{a}, {b}");
    let shift = |code: &mut Code, opcode: &str| {
        // PTX takes a 32-bit count, and shifts everything out for any count past the width.
        let count = compute!(code, width, "min.u{bits}"; "{b}, 64");
        let count = resize(code, count, B32);
        compute!(code, width, "{opcode}{bits}"; "{a}, {count}")
    };
    let reg = match op {
        BinaryOp::Add => plain(code, "add.u"),
        BinaryOp::Sub => plain(code, "sub.u"),
        BinaryOp::Mult => plain(code, "mul.lo.u"),
        BinaryOp::Min => plain(code, "min.u"),
        BinaryOp::Max => plain(code, "max.u"),
        BinaryOp::And => plain(code, "and.b"),
        BinaryOp::Or => plain(code, "or.b"),
        BinaryOp::Xor => plain(code, "xor.b"),
        BinaryOp::Shl => shift(code, "shl.b"),
        BinaryOp::Shr => shift(code, "shr.u"),
        BinaryOp::Div => division(code)[0],
        BinaryOp::Mod => division(code)[1],
        BinaryOp::DivCeil => quotient_up(code),
        BinaryOp::RoundUp => {
            let quotient = quotient_up(code);
            compute!(code, width, "mul.lo.u{bits}"; "{quotient}, {b}")
        }
    };
    Term { reg, bound, literal: None }
}
