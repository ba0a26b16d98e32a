//! Random formulas in which nearly every operand counts.
//!
//! Most steps are kept inside their domains, so that the plain loop's bounds stay narrow.

use super::case::{Operand, Role};
use super::kind::Kind::{self, *};
use super::kind::{INTEGERS, NARROW_FLOATS};
use super::program::Op::{self, *};
use super::program::Reduction::{self, *};
use super::program::{Id, Program};
use crate::harness::random::Random;
use crate::harness::value::Value;
use crate::random_shape::shuffle;

/// What a formula is drawn for.
pub struct Brief<'a> {
    pub operands: &'a [Operand],
    /// Whether each operand is per element.
    pub per_element: &'a [bool],
    pub rank: usize,
    /// The number of terms of each result.
    pub count: usize,
    pub reductions: usize,
    /// Whether results may feed steps that are per element.
    pub reuses: bool,
}

pub fn random_program(brief: &Brief, random: &mut Random) -> Program {
    let mut writer = Writer { program: Program::default(), brief, random };
    writer.write();
    writer.program
}

struct Writer<'a> {
    program: Program,
    brief: &'a Brief<'a>,
    random: &'a mut Random,
}

impl Writer<'_> {
    /// Gathers the operands into a few strands, reduces some, and shares all out among the outputs.
    fn write(&mut self) {
        let Brief { operands, per_element, reductions, reuses, .. } = *self.brief;
        let outputs = |level: bool| -> Vec<usize> {
            let wanted =
                |&index: &usize| operands[index].role != Role::In && per_element[index] == level;
            (0..operands.len()).filter(wanted).collect()
        };
        let (whole, short) = (outputs(true), outputs(false));
        let (sources, mut results) = self.sources();
        let most = if whole.is_empty() { reductions.min(2) } else { whole.len().max(2) };
        let count = self.random.within(1..=most.min(sources.len()));
        let mut strands = self.share_out(sources, count);

        for turn in 0..reductions {
            let (strand, other) = (turn % count, self.random.below(count));
            let reused =
                reuses && (turn + 1 < reductions || !whole.is_empty()) && !self.random.one_in(5);
            if reused && self.random.one_in(4) {
                let (x, kind) =
                    (self.float(strands[strand]), self.random.pick(&[Softmax, LogSoftmax]));
                let x = self.masked(x, f64::NEG_INFINITY);
                let shares = self.program.reduce(kind, x);
                strands[strand] = if kind == Softmax {
                    self.program.with(Mul, shares, self.brief.count as f64)
                } else {
                    shares
                };
                if whole.is_empty() || !short.is_empty() {
                    results.push(self.program.reduce(LogSumExp, x));
                }
                continue;
            }
            let result = self.reduction(strands[strand]);
            results.push(result);
            if reused {
                strands[other] = self.mix(strands[other], result);
            }
        }

        if short.is_empty() && !reuses {
            strands.append(&mut results);
        }
        for (mut outputs, values) in [(whole, strands), (short, results)] {
            // A reduction needs an output to show in.
            let may_idle = outputs.len() > usize::from(reductions > 0);
            if may_idle && self.random.one_in(6) {
                let idle = outputs.remove(self.random.below(outputs.len()));
                match operands[idle].role {
                    Role::Out => self.set_to_itself(idle),
                    Role::In | Role::Returned => outputs.push(idle),
                }
            }
            let values = self.share_out(values, outputs.len());
            outputs.into_iter().zip(values).for_each(|(output, value)| self.set(output, value));
        }
    }

    /// Gives an output its old value, by a formula that simplifies to nothing.
    fn set_to_itself(&mut self, output: usize) {
        let old = self.program.operand(output, self.brief.operands[output].kind);
        let kind = self.program.kind(old);
        let same = match self.random.below(4) {
            0 if !kind.is_complex() => {
                let bits = self.program.push(ToBits, &[old]);
                self.program.push(FromBits(kind), &[bits])
            }
            1 | 2 => {
                let wide = match kind {
                    _ if kind.is_complex() => C64,
                    _ if kind.is_float() => F64,
                    _ => I64,
                };
                let wide = self.to(old, wide);
                self.to(wide, kind)
            }
            _ => old,
        };
        self.program.sets.push((output, same));
    }

    /// Values that may be per element, and values that are per result.
    fn sources(&mut self) -> (Vec<Id>, Vec<Id>) {
        let (mut sources, mut results) = (Vec::new(), Vec::new());
        for (index, operand) in self.brief.operands.iter().enumerate() {
            if operand.role == Role::In || (operand.role == Role::Out && self.random.one_in(2)) {
                let value = self.program.operand(index, operand.kind);
                let value = if self.random.one_in(2) { self.twist(value) } else { value };
                if !self.brief.per_element[index] && self.random.one_in(2) {
                    results.push(value);
                }
                sources.push(value);
            }
        }
        if self.brief.rank > 0 && (sources.is_empty() || self.random.one_in(4)) {
            let position = self.position();
            let small = self.program.with(Rem, position, 7.0);
            sources.push(self.random.pick(&[position, small, small]));
        } else if sources.is_empty() {
            sources.push(self.number(F32));
        }
        (sources, results)
    }

    /// Makes `count` values, which between them depend on all of `values`.
    fn share_out(&mut self, mut values: Vec<Id>, count: usize) -> Vec<Id> {
        shuffle(&mut values, self.random);
        let mut shares = Vec::new();
        for index in 0..if count == 0 { 0 } else { count.max(values.len()) } {
            let value = values[index % values.len()];
            if index >= count {
                shares[index % count] = self.mix(shares[index % count], value);
            } else if index >= values.len() || self.random.one_in(3) {
                shares.push(self.twist(value));
            } else {
                shares.push(value);
            }
        }
        shares
    }

    fn set(&mut self, output: usize, mut value: Id) {
        let Operand { role, kind, .. } = self.brief.operands[output];
        let from = self.program.kind(value);
        if from == Bool || (from.is_complex() && !kind.is_complex()) {
            value = self.to(value, if kind.is_complex() { kind } else { F32 });
        } else if from.is_float() && kind.is_integer() && kind.bits() > 4 {
            value = if kind.is_signed() { value } else { self.program.push(Abs, &[value]) };
            value = self.program.with(Mul, value, 8.0);
        }
        // An output refuses a position or a count that it may not hold, unless the formula converts it.
        let may_count = self.program.steps.iter().any(|step| {
            matches!(step.op, Position(_) | Reduce(ArgMax | ArgMin | Count | Sum))
                && step.kind.is_integer()
        });
        let value = if role == Role::Returned || may_count { self.to(value, kind) } else { value };
        self.program.sets.push((output, value));
    }

    fn position(&mut self) -> Id {
        let axis = self.random.below(self.brief.rank);
        self.program.push(Position(axis), &[])
    }

    /// Sometimes replaces some elements by `filler`, as a causal mask does.
    fn masked(&mut self, x: Id, filler: f64) -> Id {
        if self.brief.rank == 0 || !self.random.one_in(3) {
            return x;
        }
        let [a, b] = [self.position(), self.position()];
        let (a, filler) =
            (self.program.with(Rem, a, 5.0), self.program.number(self.program.kind(x), filler));
        let visible = self.program.push(Le, &[a, b]);
        self.program.push(Select, &[visible, x, filler])
    }

    fn number(&mut self, kind: Kind) -> Id {
        let mut real = || self.random.pick(&[0.5, 2.0, -1.0, 3.0, 0.25, 1.5, 0.1, -0.7]);
        let value = match kind {
            C32 | C64 => Value::Complex(real(), real()),
            F32 | F64 => Value::Real(real()),
            _ if kind.is_signed() => Value::Integer(self.random.pick(&[1, 2, 3, 5, -3, -1])),
            _ => Value::Integer(self.random.pick(&[1, 2, 3, 5, 7])),
        };
        self.program.push(Number(kind, kind.convert(value)), &[])
    }

    fn pick(&mut self, ops: &[Op], operands: &[Id]) -> Id {
        self.program.push(self.random.pick(ops), operands)
    }

    fn to(&mut self, x: Id, kind: Kind) -> Id {
        match self.program.kind(x) {
            from if from == kind => x,
            from if from.is_complex() && !kind.is_complex() => {
                let real = self.pick(&[Re, Im, Abs, NormSqr], &[x]);
                self.to(real, kind)
            }
            from if kind == Bool => {
                let threshold = self.number(from);
                self.pick(&[Lt, Le, Gt, Ge], &[x, threshold])
            }
            _ => self.program.push(To(kind), &[x]),
        }
    }

    fn float(&mut self, x: Id) -> Id {
        let wide = self.program.kind(x).part() == F64 || self.random.one_in(8);
        self.to(x, if wide { F64 } else { F32 })
    }

    /// Mostly `|x| + 0.5`, and now and then anything.
    fn positive(&mut self, x: Id) -> Id {
        if self.random.one_in(12) {
            return x;
        }
        let magnitude = self.program.push(Abs, &[x]);
        self.program.with(Add, magnitude, 0.5)
    }

    fn clamp(&mut self, x: Id, low: f64, high: f64) -> Id {
        let [low, high] = [low, high].map(|end| self.program.number(self.program.kind(x), end));
        self.program.push(Clamp, &[x, low, high])
    }

    /// A function of one value.
    fn twist(&mut self, x: Id) -> Id {
        let kind = self.program.kind(x);
        if kind == Bool {
            return self.program.push(Not, &[x]);
        }
        match self.random.below(16) {
            0..4 => {
                let number = self.number(kind);
                let operands = self.random.pick(&[[x, number], [x, number], [number, x]]);
                self.pick(&[Add, Sub, Mul, Div], &operands)
            }
            _ if kind.is_complex() => self.pick(&[Neg, Conj, Conj, Abs, NormSqr, Re, Im], &[x]),
            4 => self.pick(&[Neg, Abs], &[x]),
            5 => self.clamp(x, -2.0, 3.0),
            6 => {
                let other =
                    [self.random.pick(&INTEGERS), self.random.pick(&NARROW_FLOATS), I4, U4, F64];
                let other = other[self.random.pick(&[0, 0, 1, 1, 1, 1, 2, 3, 4])];
                self.program.push(To(other), &[x])
            }
            7 => {
                let bits = self.program.push(ToBits, &[x]);
                let changed = self.program.with(Xor, bits, 5.0);
                self.program.push(FromBits(kind), &[changed])
            }
            8..13 if kind.is_integer() => {
                let number = self.number(kind);
                let changed = self.pick(&[Rem, And, Or, Xor, Shl, Shr], &[x, number]);
                if self.random.one_in(4) { self.program.push(Not, &[changed]) } else { changed }
            }
            _ => {
                let x = self.float(x);
                self.float_function(x)
            }
        }
    }

    fn float_function(&mut self, x: Id) -> Id {
        match self.random.below(12) {
            0 | 1 => self.pick(&[Floor, Ceil, Trunc, Round], &[x]),
            2..5 => {
                let x = self.positive(x);
                self.pick(&[Recip, Sqrt, Rsqrt, Ln, Log2, Ln1p], &[x])
            }
            5 | 6 => {
                let x = self.clamp(x, -9.0, 3.5);
                self.pick(&[Exp, Exp2, ExpM1], &[x])
            }
            7 => {
                let (root, test) =
                    (self.program.push(Sqrt, &[x]), self.random.pick(&[IsNan, IsFinite]));
                let found = self.program.push(test, &[root]);
                let [a, b] = if test == IsNan { [x, root] } else { [root, x] };
                self.program.push(Select, &[found, a, b])
            }
            _ => self.pick(&[Sin, Cos, Tanh, Erf, Sigmoid, Silu, Gelu, GeluTanh], &[x]),
        }
    }

    /// A function of two values of any types.
    fn mix(&mut self, a: Id, b: Id) -> Id {
        let kinds = [a, b].map(|x| self.program.kind(x));
        let kind = match kinds {
            [Bool, Bool] => return self.pick(&[And, Or, Xor], &[a, b]),
            [Bool, _] => return self.mix(b, a),
            [_, Bool] if self.random.one_in(2) => {
                let other = self.twist(a);
                let other = self.to(other, kinds[0]);
                return self.program.push(Select, &[b, a, other]);
            }
            [kind, Bool] => kind,
            [C32, F32] | [C64, F64] if self.random.one_in(2) => {
                return self.program.push(Scale, &[a, b]);
            }
            // A float mostly wins over an integer, which would lose its fraction.
            [x, y] if x.is_integer() != y.is_integer() && !self.random.one_in(6) => {
                kinds[usize::from(x.is_integer())]
            }
            _ => self.random.pick(&kinds),
        };
        let (a, b) = (self.to(a, kind), self.to(b, kind));
        match self.random.below(20) {
            0..10 => self.pick(&[Add, Add, Sub, Mul], &[a, b]),
            10 | 11 => {
                let b = if kind.is_float() { self.positive(b) } else { b };
                self.program.push(Div, &[a, b])
            }
            12 | 13 => {
                let tests =
                    if kind.is_complex() { &[Eq, Ne][..] } else { &[Lt, Le, Gt, Ge, Eq, Ne] };
                let (test, other) = (self.pick(tests, &[a, b]), self.program.push(Sub, &[b, a]));
                let chosen = self.program.push(Select, &[test, a, other]);
                self.random.pick(&[test, chosen, chosen, chosen])
            }
            _ if kind.is_complex() => self.pick(&[Add, Sub, Mul], &[a, b]),
            14 => self.pick(&[Minimum, Maximum], &[a, b]),
            _ if kind.is_integer() => self.pick(&[Rem, And, Or, Xor, Xor, Shl, Shr], &[a, b]),
            15 => self.program.push(CopySign, &[a, b]),
            16 => self.program.push(FromParts, &[a, b]),
            17 => {
                let (base, exponent) = (self.positive(a), self.clamp(b, -2.0, 2.0));
                self.program.push(Powf, &[base, exponent])
            }
            _ => {
                let mut operands = [a, b, self.number(kind)];
                shuffle(&mut operands, self.random);
                self.program.push(MulAdd, &operands)
            }
        }
    }

    fn reduction(&mut self, x: Id) -> Id {
        const OF_NOTHING: [Reduction; 13] = [
            Sum,
            Sum,
            Sum,
            Mean,
            Mean,
            Product,
            Variance(0),
            Variance(1),
            Norm,
            LogSumExp,
            Count,
            Any,
            All,
        ];
        let picks = self.brief.count > 0 && self.random.one_in(3);
        let reduction =
            self.random.pick(if picks { &[Max, Max, Min, ArgMax, ArgMin] } else { &OF_NOTHING });
        let kind = self.program.kind(x);
        let x = match reduction {
            Count => self.to(x, Bool),
            // Only the rare large values decide these.
            Any | All => {
                let x = self.float(x);
                self.program.with(if reduction == Any { Gt } else { Le }, x, 4.5)
            }
            Product if kind.is_integer() => self.program.with(Or, x, 1.0),
            Product => {
                let (x, step) = (self.float(x), 1.0 / (self.brief.count + 2) as f64);
                let x = self.clamp(x, -8.0, 8.0);
                let x = self.program.with(Mul, x, step);
                self.program.with(Add, x, 1.0)
            }
            LogSumExp => {
                let x = self.float(x);
                self.masked(x, f64::NEG_INFINITY)
            }
            Sum | Mean if kind != Bool => x,
            Max | Min | ArgMax | ArgMin if kind.is_integer() => x,
            _ => self.float(x),
        };
        self.program.reduce(reduction, x)
    }
}
