//! The folds that are faster for a batch of values at a time: the squared deviation, and the sum of exponentials.

use super::code::Width::{B32, Pred};
use super::code::{Code, Reg, compute};
use super::elementary;
use super::fold::State;
use super::function::extreme;
use super::number::{arithmetic, float, fused, ptx_type};
use crate::element::kind::Kind;
use crate::formula::Elementary;

/// Joins neighbours until one is left, which keeps both the error and the latency low.
pub fn pairwise<T>(mut items: Vec<T>, mut join: impl FnMut(&T, &T) -> T) -> T {
    let mut gap = 1;
    while gap < items.len() {
        for first in (0..items.len() - gap).step_by(2 * gap) {
            items[first] = join(&items[first], &items[first + gap]);
        }
        gap *= 2;
    }
    items.swap_remove(0)
}

/// `a / max(count, 1)`, to within two ULP.
fn share(code: &mut Code, kind: Kind, a: Reg, count: Reg) -> Reg {
    let (one, ty) = (float(code, kind, 1.0), ptx_type(kind));
    let count = compute!(code, a.width, "max.{ty}"; "{count}, {one}");
    match kind {
        Kind::F32 => compute!(code, B32, "div.approx.ftz.f32"; "{a}, {count}"),
        _ => arithmetic(code, "div", a, count),
    }
}

/// The moments of some values, each of which is absent where its predicate fails.
///
/// Distances from one of the values are exact where the values are close, whatever their size.
pub fn moments(code: &mut Code, kind: Kind, values: &[(Reg, Option<Reg>)]) -> State {
    let (zero, one) = (float(code, kind, 0.0), float(code, kind, 1.0));
    let or_zero = |code: &mut Code, x, present: Option<Reg>| {
        present.map_or(x, |present| code.select(present, x, zero))
    };
    let certain = values.iter().find(|(_, present)| present.is_none());
    let pivot = certain.map_or_else(
        || {
            values.iter().rfold(zero, |pivot, &(x, present)| {
                present.map_or(x, |present| code.select(present, x, pivot))
            })
        },
        |&(x, _)| x,
    );
    let mut count =
        float(code, kind, values.iter().filter(|(_, present)| present.is_none()).count() as f64);
    for &(_, present) in values.iter().filter(|(_, present)| present.is_some()) {
        let weight = or_zero(code, one, present);
        count = arithmetic(code, "add", count, weight);
    }
    let distances: Vec<Reg> = (values.iter())
        .map(|&(x, present)| {
            let distance = arithmetic(code, "sub", x, pivot);
            or_zero(code, distance, present)
        })
        .collect();
    let sum = pairwise(distances.clone(), |&a, &b| arithmetic(code, "add", a, b));
    let inverse = share(code, kind, one, count);
    let mean = arithmetic(code, "mul", sum, inverse);
    let squares = distances.iter().zip(values).fold(zero, |squares, (&distance, &(_, present))| {
        let deviation = arithmetic(code, "sub", distance, mean);
        let deviation = or_zero(code, deviation, present);
        fused(code, deviation, deviation, squares)
    });
    vec![count, pivot, mean, squares]
}

/// Whether moments are neither scaled nor near overflowing, as [`merge_moments`] needs of all that it takes and gives.
pub fn are_tame(code: &mut Code, kind: Kind, state: &[Reg]) -> Reg {
    let (limit, bits) =
        (float(code, kind, if kind == Kind::F32 { 1e37 } else { 1e307 }), state[3].width.bits());
    // As unsigned integers, negative numbers and NaNs are greater still.
    compute!(code, Pred, "setp.lt.u{bits}"; "{}, {limit}", state[3])
}

/// The merge of the fold's definition, less its care for deviations that overflow.
pub fn merge_moments(code: &mut Code, kind: Kind, a: &[Reg], b: &[Reg]) -> State {
    let (ty, zero) = (ptx_type(kind), float(code, kind, 0.0));
    let [a_empty, b_empty] =
        [a, b].map(|state| compute!(code, Pred, "setp.eq.{ty}"; "{}, {zero}", state[0]));
    let (count, pivot) = (arithmetic(code, "add", a[0], b[0]), code.select(a_empty, b[1], a[1]));
    let (pivots, means) =
        (arithmetic(code, "sub", b[1], pivot), arithmetic(code, "sub", b[2], a[2]));
    let gap = arithmetic(code, "add", pivots, means);
    let gap = code.select(b_empty, zero, gap);
    let weight = share(code, kind, b[0], count);
    let step = arithmetic(code, "mul", gap, weight);
    let (pull, squares) =
        (arithmetic(code, "mul", step, a[0]), arithmetic(code, "add", a[3], b[3]));
    vec![count, pivot, arithmetic(code, "add", a[2], step), fused(code, gap, pull, squares)]
}

/// `exp(x - peak)`. Beside the peak's own 1, a term too small for a normal number counts for nothing.
fn term(code: &mut Code, kind: Kind, x: Reg, peak: Reg) -> Reg {
    let distance = arithmetic(code, "sub", x, peak);
    if kind == Kind::F64 {
        return elementary::apply(code, Elementary::Exp, distance, distance);
    }
    let scale = float(code, kind, std::f64::consts::LOG2_E);
    let exponent = arithmetic(code, "mul", distance, scale);
    compute!(code, B32, "ex2.approx.ftz.f32"; "{exponent}")
}

/// A peak to subtract: were it -inf, a masked value would give NaN instead of 0.
fn finite(code: &mut Code, kind: Kind, peak: Reg) -> Reg {
    let (least, ty) = (
        float(code, kind, if kind == Kind::F32 { f32::MIN.into() } else { f64::MIN }),
        ptx_type(kind),
    );
    compute!(code, peak.width, "max.{ty}"; "{peak}, {least}")
}

/// Adds values, of which the absent ones are -inf.
pub fn add_scaled(code: &mut Code, kind: Kind, earlier: Option<&[Reg]>, values: &[Reg]) -> State {
    let candidates = values.iter().copied().chain(earlier.map(|state| state[0])).collect();
    let peak = pairwise(candidates, |&a, &b| extreme(code, "max", kind, a, b));
    let base = finite(code, kind, peak);
    let terms = values.iter().map(|&x| term(code, kind, x, base)).collect();
    let mut sum = pairwise(terms, |&a, &b| arithmetic(code, "add", a, b));
    if let Some(state) = earlier {
        let scale = term(code, kind, state[0], base);
        sum = fused(code, state[1], scale, sum);
    }
    vec![peak, sum]
}
