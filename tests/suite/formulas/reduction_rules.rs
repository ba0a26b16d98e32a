//! What each reduction may give, in whatever order a device takes the terms.

use super::bounds::{Bounds, Span, round, ulp};
use super::kind::Kind::{self, F32, F64};
use super::kind::power_of_two;
use super::program::Op;
use super::program::Reduction::{self, *};
use super::step_rules::apply;
use crate::harness::value::Value;

/// The most roundings that a term is taken to meet, however long its sum: long sums must not stall.
/// The stated accuracy, for terms whose errors mostly cancel, is that of 17.
const DEEPEST_SUM: usize = 128;

/// One value, or for a softmax one for each term. `factors` are those of a last product, which a sum may rearrange.
pub fn reduce(
    reduction: Reduction,
    from: Kind,
    to: Kind,
    terms: &[Bounds],
    factors: Option<[&[Bounds]; 2]>,
) -> Vec<Bounds> {
    let fold = |op, first| terms.iter().fold(first, |a, &b| apply(op, to, to, [a, b, b]));
    let integer = |n| Bounds::Integer(n, n);
    let spans = || terms.iter().map(|term| term.real()).collect::<Vec<_>>();
    let total = |terms: &[Span]| {
        let total = sum(from.part(), terms, factors);
        let mean = total.map(|x| x / terms.len() as f64).within_ulps(from.part(), 1.0);
        if reduction == Mean { mean } else { total }
    };
    vec![match reduction {
        Max => fold(Op::Maximum, terms[0]),
        Min => fold(Op::Minimum, terms[0]),
        Any => fold(Op::Maximum, integer(0)),
        All => fold(Op::Minimum, integer(1)),
        ArgMax | ArgMin => position(reduction, from, terms),
        Sum | Count if to.is_integer() => fold(Op::Add, integer(0)),
        Product if to.is_integer() => fold(Op::Mul, integer(1)),
        Mean if from.is_integer() => {
            let ends = terms.iter().map(|term| term.integer());
            let (low, high) = ends.fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
            Bounds::Real(Span::between(low as f64, high as f64).map(|x| x / terms.len() as f64))
        }
        Sum | Mean if from.is_complex() => {
            let (re, im): (Vec<_>, Vec<_>) = terms.iter().map(|term| term.parts()).unzip();
            Bounds::Complex(total(&re), total(&im))
        }
        Sum | Mean | Count => Bounds::Real(total(&spans())),
        Product => Bounds::Real(product(from, &spans())),
        Variance(correction) => Bounds::Real(variance(from, &spans(), correction)),
        Norm => Bounds::Real(norm(from, &spans())),
        LogSumExp | Softmax | LogSoftmax => return exponential(reduction, from, &spans()),
    }]
}

/// The sum of finite numbers, in about twice the precision of f64.
fn accurate_sum(terms: &[Span], term: impl Fn(Span) -> f64) -> f64 {
    let (mut total, mut lost) = (0.0, 0.0);
    for &span in terms {
        let x = term(span);
        let next = total + x;
        let taken = next - total;
        lost += (total - (next - taken)) + (x - taken);
        total = next;
    }
    total + lost
}

/// The error of a sum of `count` terms, relative to the sum of their magnitudes.
fn sum_error(kind: Kind, count: usize) -> f64 {
    (count.min(DEEPEST_SUM) + 2) as f64 * ulp(kind, 0.5)
}

/// A power of two that divides each value; 0 if one is not known exactly.
fn quantum(values: impl Iterator<Item = Span>) -> f64 {
    let mut least = 64;
    for span in values {
        let bits = span.low.to_bits();
        if span.low != span.high {
            return 0.0;
        } else if span.low != 0.0 {
            let zeros = (bits | 1 << 52).trailing_zeros() as i32;
            least = least.min((bits >> 52 & 0x7FF) as i32 - 1075 + zeros);
        }
    }
    if least < -60 { 0.0 } else { power_of_two(least) }
}

fn sum(kind: Kind, terms: &[Span], factors: Option<[&[Bounds]; 2]>) -> Span {
    let size = accurate_sum(terms, |x| if x.is_finite() { x.magnitude() } else { 0.0 });
    let mut special = terms.iter().filter(|term| !term.is_finite()).peekable();
    if !round(kind, 2.0 * size).is_finite() || (special.peek().is_some() && factors.is_some()) {
        return Span::ANY;
    } else if special.peek().is_some() {
        return special.fold(Span::exact(0.0), |a, &b| a.corners(b, |a, b| a + b));
    }
    let parts = |values: &[Bounds]| {
        quantum(values.iter().flat_map(|value| <[Span; 2]>::from(value.parts())))
    };
    let step = factors.map_or(f64::MAX, |[a, b]| parts(a) * parts(b));
    let step = step.min(quantum(terms.iter().copied()));
    let total = Span::between(accurate_sum(terms, |x| x.low), accurate_sum(terms, |x| x.high));
    // Whole multiples of a step add with no rounding while they fit the significand.
    match size * ulp(kind, 0.5) < step {
        true if total.meets_zero() => Span::between(-0.0, 0.0),
        true => total,
        false => total.widen(kind, |_| {
            size * sum_error(kind, terms.len()) + terms.len() as f64 * ulp(kind, 0.0)
        }),
    }
}

fn product(kind: Kind, terms: &[Span]) -> Span {
    // Unless the terms are near 1, what overflows or vanishes depends on the order.
    let reach = |x: Span| x.abs().map(f64::log2).magnitude();
    if terms.iter().any(|x| !x.is_finite()) || terms.iter().map(|&x| reach(x)).sum::<f64>() > 120.0
    {
        return Span::ANY;
    }
    let exact = terms.iter().fold(Span::exact(1.0), |a, &b| a.corners(b, |a, b| a * b));
    let roundings = terms.iter().filter(|x| x.low != x.high || x.low.abs() != 1.0).count();
    exact.within_ulps(kind, roundings as f64)
}

fn position(reduction: Reduction, kind: Kind, terms: &[Bounds]) -> Bounds {
    let at = |index: usize| Bounds::Integer(index as i128, index as i128);
    let unordered = |term: &Bounds| matches!(term, Bounds::Real(x) if x.is_nan() || x.is_any());
    if let Some(first) = terms.iter().position(unordered) {
        let anywhere = at(0).hull(at(terms.len() - 1));
        return if terms[first].is_exact() { at(first) } else { anywhere };
    }
    let (pick, beats) =
        if reduction == ArgMax { (Op::Maximum, Op::Gt) } else { (Op::Minimum, Op::Lt) };
    let best = terms.iter().fold(terms[0], |a, &b| apply(pick, kind, kind, [a, b, b]));
    let mut found: Option<Bounds> = None;
    for (index, &term) in terms.iter().enumerate() {
        let (certain, possible) = apply(beats, kind, Kind::Bool, [best, term, term]).integer();
        if certain == 0 {
            found = Some(found.map_or(at(index), |found| found.hull(at(index))));
        }
        if possible == 0 {
            break;
        }
    }
    found.expect("a best term")
}

fn variance(kind: Kind, terms: &[Span], correction: u8) -> Span {
    let (count, correction) = (terms.len() as f64, f64::from(correction));
    if terms.iter().any(|x| x.is_exact() && !x.is_finite()) || count == correction {
        return if count == correction && count > 1.0 { Span::ANY } else { Span::NAN };
    } else if count < correction || terms.iter().any(|x| x.magnitude() > 1e15) {
        return Span::ANY;
    }
    let shifted = |x: Span| x.low - terms[0].low;
    let shift = accurate_sum(terms, shifted) / count;
    let squares = accurate_sum(terms, |x| (shifted(x) - shift) * (shifted(x) - shift));
    // The root of the squares is a length, so it moves no further than the terms do.
    let doubt = accurate_sum(terms, |x| (x.high - x.low) * (x.high - x.low)).sqrt();
    if squares == 0.0 && doubt == 0.0 {
        return Span::exact(0.0);
    }
    let root = Span::between((squares.sqrt() - doubt).max(0.0), squares.sqrt() + doubt);
    // The stated error holds while the mean is within 1,000 deviations.
    let least = (terms[0].low + shift).powi(2) / 1e6;
    let error = 1e-5 * ulp(kind, 1.0) / ulp(F32, 1.0) + 8.0 * ulp(F64, 1.0);
    let variance = root.map(|root| root * root / (count - correction));
    variance.widen(kind, |x| error * x.max(least) + count * ulp(kind, 0.0))
}

fn norm(kind: Kind, terms: &[Span]) -> Span {
    let special = terms.iter().filter(|x| !x.is_finite()).map(|x| x.abs());
    if let Some(special) = special.reduce(Span::hull) {
        return if special.is_exact() { special } else { Span::ANY };
    }
    let largest = terms.iter().fold(1e-300, |largest, x| x.magnitude().max(largest));
    let root = |end: fn(Span) -> f64| {
        accurate_sum(terms, |x| (end(x.abs()) / largest).powi(2)).sqrt() * largest
    };
    let error = sum_error(kind, terms.len()) / ulp(kind, 2.0);
    Span::between(root(|x| x.low), root(|x| x.high)).within_ulps(kind, error + 4.0)
}

fn exponential(reduction: Reduction, kind: Kind, terms: &[Span]) -> Vec<Bounds> {
    let all = |span| vec![Bounds::Real(span); if reduction == LogSumExp { 1 } else { terms.len() }];
    let top = terms.iter().fold(f64::NEG_INFINITY, |top, x| x.high.max(top));
    if terms.iter().any(|x| x.is_nan()) {
        return all(Span::NAN);
    } else if terms.iter().any(|x| !x.is_exact() && !x.is_finite()) {
        return all(Span::ANY);
    } else if top.is_infinite() {
        return all(if reduction == LogSumExp { Span::exact(top) } else { Span::NAN });
    }
    let total = |end: fn(Span) -> f64| accurate_sum(terms, |x| (end(x) - top).exp()).ln();
    // Besides the sum's error, each term has that of its exponential, and of being scaled to a new maximum.
    let error = sum_error(kind, terms.len()) + 32.0 * ulp(kind, 1.0);
    let log = Span::between(total(|x| x.low), total(|x| x.high)).widen(F64, |_| error);
    if reduction == LogSumExp {
        return all(log.map(|log| log + top).within_ulps(kind, 2.0));
    }
    let share = |x: &Span| {
        if x.high == f64::NEG_INFINITY {
            return Bounds::exact(Value::Real(if reduction == Softmax { 0.0 } else { x.high }));
        }
        let log = x.corners(log, |x, log| x - top - log).widen(F64, |x| 2.0 * ulp(kind, x));
        Bounds::Real(
            if reduction == Softmax { log.map(f64::exp) } else { log }.within_ulps(kind, 4.0),
        )
    };
    terms.iter().map(share).collect()
}
