//! What each operator must give, one value at a time.

use std::cmp::Ordering;
use std::fmt;

use super::value::{Family, Type, Value};

/// The library's transforms, by the same names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Identity,
    Conjugate,
    Neg,
    Abs,
    Square,
    NormSqr,
    Sqrt,
    Round,
    Clamp { min: f64, max: f64 },
    Affine { scale: f64, shift: f64 },
}

/// The library's reductions, by the same names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reducer {
    Sum,
    Product,
    Mean,
    Max,
    Min,
    ArgMax,
    ArgMin,
}

/// An operator with its types.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub source: Type,
    pub destination: Type,
    pub steps: &'static [Step],
    pub reducer: Option<Reducer>,
    working: Type,
}

impl Step {
    fn result(self, operand: Type) -> Type {
        match self {
            Step::Neg if operand == Type::U64 => Type::I64,
            Step::Abs | Step::NormSqr => operand.part(),
            _ => operand,
        }
    }

    /// The result before its last rounding or wrapping.
    ///
    /// An f32 sum, product or root may go through f64: with over twice the digits, rounding twice is safe.
    fn apply(self, operand: Type, value: Value) -> Value {
        let single = operand.part() == Type::F32;
        let round = |x: f64| if single { x as f32 as f64 } else { x };
        let fused = |x: f64, a: f64, b: f64| match single {
            true => (x as f32).mul_add(a as f32, b as f32) as f64,
            false => x.mul_add(a, b),
        };
        match value {
            Value::Integer(n) => Value::Integer(match self {
                Step::Identity | Step::Conjugate => n,
                Step::Neg => -n,
                Step::Abs => n.abs(),
                Step::Square => n.wrapping_mul(n),
                _ => unreachable!("{self:?} works in floating point"),
            }),
            Value::Real(x) => Value::Real(match self {
                Step::Identity | Step::Conjugate => x,
                Step::Neg => -x,
                Step::Abs => x.abs(),
                Step::Square | Step::NormSqr => x * x,
                Step::Sqrt => x.sqrt(),
                Step::Round => x.round_ties_even(),
                Step::Clamp { min, .. } if x < round(min) => min,
                Step::Clamp { max, .. } if x > round(max) => max,
                Step::Clamp { .. } => x,
                Step::Affine { scale, shift } => fused(x, scale, shift),
            }),
            Value::Complex(re, im) => match self {
                Step::Identity => value,
                Step::Conjugate => Value::Complex(re, -im),
                Step::Neg => Value::Complex(-re, -im),
                Step::Abs => Value::Real(magnitude(re, im)),
                Step::Square => {
                    Value::Complex(round(re * re) - round(im * im), 2.0 * round(re * im))
                }
                Step::NormSqr => Value::Real(round(re * re) + round(im * im)),
                Step::Affine { scale, shift } => {
                    Value::Complex(fused(re, scale, shift), im * round(scale))
                }
                _ => unreachable!("{self:?} takes real numbers"),
            },
        }
    }
}

impl Model {
    pub fn new(
        source: Type,
        destination: Type,
        steps: &'static [Step],
        reducer: Option<Reducer>,
    ) -> Self {
        let demand = steps.iter().map(|step| match step {
            Step::Identity | Step::Conjugate => 0,
            Step::Neg | Step::Abs | Step::Square => 1,
            _ => 2,
        });
        let working = match (demand.max(), source.family()) {
            (None | Some(0), _) => source,
            (Some(1), Family::Signed) => Type::I64,
            (Some(1), Family::Unsigned) => Type::U64,
            _ if source.size() <= 2 => Type::F32,
            _ if source.is_integer() => Type::F64,
            _ => source,
        };
        Model { source, destination, steps, reducer, working }
    }

    /// The type after the last step.
    pub fn mapped_type(&self) -> Type {
        self.steps.iter().fold(self.working, |operand, step| step.result(operand))
    }

    /// The type of the result, before its conversion to the destination's.
    pub fn result_type(&self) -> Type {
        let mapped = self.mapped_type();
        match (self.reducer, mapped.family()) {
            (None | Some(Reducer::Max | Reducer::Min), _) => mapped,
            (Some(Reducer::ArgMax | Reducer::ArgMin), _) => Type::U64,
            (Some(Reducer::Mean), _) if mapped.is_integer() => Type::F64,
            (_, Family::Signed) => Type::I64,
            (_, Family::Unsigned) => Type::U64,
            _ if mapped.size() == 2 => Type::F32,
            _ => mapped,
        }
    }

    /// Whether each element must arrive bit for bit, NaN payloads included.
    pub fn copies_bits(&self) -> bool {
        let idle = |step: &Step| {
            *step == Step::Identity || (*step == Step::Conjugate && !self.source.is_complex())
        };
        self.source == self.destination && self.reducer.is_none() && self.steps.iter().all(idle)
    }

    /// Whether it takes a complex magnitude, the one step whose last bits are free.
    pub fn takes_magnitude(&self) -> bool {
        self.source.is_complex() && self.steps.contains(&Step::Abs)
    }

    /// Whether a zero may have either sign, as the order of a complex product decides it.
    pub fn frees_zero_sign(&self) -> bool {
        self.reducer == Some(Reducer::Product) && self.source.is_complex()
    }

    fn map(&self, input: Value) -> Value {
        let mut operand = self.working;
        let mut value = if operand == self.source { input } else { operand.convert(input) };
        for step in self.steps {
            value = step.apply(operand, value);
            operand = step.result(operand);
            value = operand.convert(value);
        }
        value
    }

    /// An integer that works in f64 keeps every bit, if no step does more than change its sign.
    fn left_whole(&self, input: Value) -> Option<i128> {
        let (Value::Integer(n), Type::F64) = (input, self.working) else { return None };
        self.steps.iter().try_fold(n, |n, &step| match step {
            Step::Identity | Step::Conjugate | Step::Round => Some(n),
            Step::Neg => Some(-n),
            Step::Abs => Some(n.abs()),
            Step::Clamp { min, max } => {
                (min.ceil() as i128..=max.floor() as i128).contains(&n).then_some(n)
            }
            Step::Square | Step::NormSqr | Step::Sqrt | Step::Affine { .. } => None,
        })
    }

    /// The value that the destination must hold, given one input or all those of a reduction.
    ///
    /// For a float sum, product or mean that is so only if no partial result is rounded.
    pub fn result(&self, inputs: &[Value]) -> Value {
        if self.reducer.is_some() {
            return self.destination.convert(self.result_type().convert(self.reduce(inputs)));
        }
        if let Some(n) = self.left_whole(inputs[0]).filter(|_| self.destination.is_integer()) {
            let (least, greatest) = self.destination.range();
            return Value::Integer(n.clamp(least, greatest));
        }
        let mapped = self.map(inputs[0]);
        let conjugates = self.steps.iter().rev().take_while(|&&step| step == Step::Conjugate);
        match (mapped, self.destination.convert(mapped)) {
            (Value::Complex(..), converted) => converted,
            (_, Value::Complex(re, im)) if conjugates.count() % 2 == 1 => Value::Complex(re, -im),
            (_, converted) => converted,
        }
    }

    /// A reduction, taken in `f64` or `i128`.
    pub fn reduce(&self, inputs: &[Value]) -> Value {
        let values = inputs.iter().map(|&input| self.map(input));
        let start = |n| match self.mapped_type().family() {
            Family::Signed | Family::Unsigned => Value::Integer(n),
            Family::Float => Value::Real(n as f64),
            Family::Complex => Value::Complex(n as f64, 0.0),
        };
        let count = inputs.len() as f64;
        match self.reducer.expect("a reduction") {
            Reducer::Sum => values.fold(start(0), add),
            Reducer::Product => values.fold(start(1), multiply),
            Reducer::Mean => match values.fold(start(0), add) {
                Value::Complex(re, im) => Value::Complex(re / count, im / count),
                sum => Value::Real(sum.parts().0 / count),
            },
            Reducer::Max => extreme(values, Ordering::Greater, true).1,
            Reducer::Min => extreme(values, Ordering::Less, true).1,
            Reducer::ArgMax => Value::Integer(extreme(values, Ordering::Greater, false).0 as i128),
            Reducer::ArgMin => Value::Integer(extreme(values, Ordering::Less, false).0 as i128),
        }
    }

    /// The operator without its parameters and types, such as `Abs.Max`.
    pub fn operator(&self) -> String {
        let steps = self.steps.iter().map(|step| format!("{step:?}"));
        let names = steps.chain(self.reducer.map(|reducer| format!("{reducer:?}")));
        let words: Vec<String> = names.map(|name| name.split(' ').take(1).collect()).collect();
        words.join(".")
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}->{}", self.operator(), self.source.name(), self.destination.name())
    }
}

/// `|re + im·i|`, all but correctly rounded, without the `hypot` that a back end may use.
pub fn magnitude(re: f64, im: f64) -> f64 {
    let largest = re.abs().max(im.abs());
    if largest.is_infinite() || largest == 0.0 {
        return if largest == 0.0 { re.abs() + im.abs() } else { largest };
    }
    let scale = 2_f64.powi(if largest > 1e100 {
        600
    } else if largest < 1e-100 {
        -600
    } else {
        0
    });
    let (a, b) = (largest / scale, if re.abs() == largest { im / scale } else { re / scale });
    // One Newton step, on a residual in which every rounding error is kept.
    let root = (a * a + b * b).sqrt();
    let lost = |x: f64| x.mul_add(x, -(x * x));
    let residual = (a * a - root * root + b * b) + (lost(a) + lost(b) - lost(root));
    (root + residual / (2.0 * root)) * scale
}

fn add(a: Value, b: Value) -> Value {
    match (a, b) {
        (Value::Integer(a), Value::Integer(b)) => Value::Integer(a + b),
        (Value::Real(a), Value::Real(b)) => Value::Real(a + b),
        (Value::Complex(a, b), Value::Complex(c, d)) => Value::Complex(a + c, b + d),
        _ => unreachable!("terms have one type"),
    }
}

fn multiply(a: Value, b: Value) -> Value {
    match (a, b) {
        (Value::Integer(a), Value::Integer(b)) => Value::Integer(a.wrapping_mul(b)),
        (Value::Real(a), Value::Real(b)) => Value::Real(a * b),
        (Value::Complex(a, b), Value::Complex(c, d)) => {
            Value::Complex(a * c - b * d, a * d + b * c)
        }
        _ => unreachable!("factors have one type"),
    }
}

/// The first NaN, or else the first value that no other is beyond, with its position.
fn extreme(
    values: impl Iterator<Item = Value>,
    beyond: Ordering,
    signed_zeros: bool,
) -> (usize, Value) {
    let beats = |new: Value, best: Value| match (new, best) {
        _ if best.is_nan() || new.is_nan() => !best.is_nan(),
        (Value::Integer(new), Value::Integer(best)) => new.cmp(&best) == beyond,
        (Value::Real(new), Value::Real(best)) => {
            new.total_cmp(&best) == beyond && (signed_zeros || new != best)
        }
        _ => unreachable!("only real numbers have an order"),
    };
    let best = values.enumerate().reduce(|best, new| if beats(new.1, best.1) { new } else { best });
    best.expect("at least one value")
}
