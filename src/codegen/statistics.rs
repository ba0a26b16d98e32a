//! The folds that are faster for a batch of values at a time: the squared deviation, and the sum of exponentials.

use super::code::Width::{B32, Pred};
use super::code::{Code, Reg, compute};
use super::fold::State;
use super::function::extreme;
use super::number::{arithmetic, float, fused, ptx_type};
use crate::element::kind::Kind;
use crate::lean::{Lean, LeanArray};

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
    // The lanes of a packet share a predicate, and are masked together.
    let groups = values.chunk_by(|a, b| a.1 == b.1).listed();
    let masked = |code: &mut Code, group: &[(Reg, Option<Reg>)], x, otherwise| {
        group[0].1.map_or(x, |present| code.select(present, x, otherwise))
    };
    let certain = values.iter().filter(|(_, present)| present.is_none());
    let pivot = match certain.clone().next() {
        Some(&(x, _)) => x,
        None => groups.iter().rfold(zero, |pivot, group| masked(code, group, group[0].0, pivot)),
    };
    let mut count = float(code, kind, certain.count() as f64);
    for group in groups.iter().filter(|group| group[0].1.is_some()) {
        let weight = float(code, kind, group.len() as f64);
        let more = arithmetic(code, "add", count, weight);
        count = masked(code, group, more, count);
    }
    let (mut distances, mut sums) = (Vec::new(), Vec::new());
    for group in &groups {
        let own = group.iter().map(|&(x, _)| arithmetic(code, "sub", x, pivot)).listed();
        let sum = pairwise(own.clone(), |&a, &b| arithmetic(code, "add", a, b));
        sums.push(masked(code, group, sum, zero));
        distances.push(own);
    }
    let sum = pairwise(sums, |&a, &b| arithmetic(code, "add", a, b));
    let inverse = share(code, kind, one, count);
    let mean = arithmetic(code, "mul", sum, inverse);
    let squares = groups.iter().paired(distances).fold(zero, |before, (group, distances)| {
        let after = distances.into_iter().fold(before, |squares, distance| {
            let deviation = arithmetic(code, "sub", distance, mean);
            fused(code, deviation, deviation, squares)
        });
        masked(code, group, after, before)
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
        [a, b].mapped(|state| compute!(code, Pred, "setp.eq.{ty}"; "{}, {zero}", state[0]));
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

/// Whether `so_far` holds, and a thread's moments can be pooled with those of a warp: they are too small to overflow
/// then, and the first thread, whose count is given, has a pivot for them.
pub fn can_pool(code: &mut Code, kind: Kind, own: &[Reg], first_count: Reg, so_far: Reg) -> Reg {
    let (ty, is_tame) = (ptx_type(kind), are_tame(code, kind, own));
    let [zero, limit] =
        [0.0, if kind == Kind::F32 { 6e10 } else { 1e90 }].mapped(|x| float(code, kind, x));
    let is_empty = compute!(code, Pred, "setp.eq.{ty}"; "{}, {zero}", own[0]);
    let mut can = compute!(code, Pred, "setp.gt.or.{ty}"; "{first_count}, {zero}, {is_empty}");
    for part in &own[..3] {
        let size = compute!(code, part.width, "abs.{ty}"; "{part}");
        can = compute!(code, Pred, "setp.lt.and.{ty}"; "{size}, {limit}, {can}");
    }
    let can = compute!(code, Pred, "and.pred"; "{can}, {is_tame}");
    compute!(code, Pred, "and.pred"; "{can}, {so_far}")
}

/// Gives moments another pivot, and for their mean the sum of their distances from it. It returns their count and mean.
pub fn move_to_pivot(code: &mut Code, state: &[Reg], pivot: Reg) -> [Reg; 2] {
    let (count, pivots) =
        (code.copy(state[0].width, state[0]), arithmetic(code, "sub", state[1], pivot));
    let mean = arithmetic(code, "add", pivots, state[2]);
    let sum = arithmetic(code, "mul", mean, count);
    code.assign_each(&state[1..3], &[pivot, sum]);
    [count, mean]
}

/// Once counts and distances are summed: gives them the mean of all, and this thread's deviation from that.
pub fn move_to_mean(code: &mut Code, kind: Kind, state: &[Reg], [own_count, own_mean]: [Reg; 2]) {
    let mean = share(code, kind, state[2], state[0]);
    let gap = arithmetic(code, "sub", own_mean, mean);
    let pull = arithmetic(code, "mul", gap, own_count);
    let deviation = fused(code, gap, pull, state[3]);
    code.assign_each(&state[2..], &[mean, deviation]);
}

/// `exp(x - peak)`. Beside the peak's own 1, a term too small for a normal number counts for nothing.
fn term(code: &mut Code, kind: Kind, x: Reg, peak: Reg) -> Reg {
    let distance = arithmetic(code, "sub", x, peak);
    if kind == Kind::F64 {
        return decay(code, distance);
    }
    let scale = float(code, kind, std::f64::consts::LOG2_E);
    let exponent = arithmetic(code, "mul", distance, scale);
    compute!(code, B32, "ex2.approx.ftz.f32"; "{exponent}")
}

/// `exp(x)` for an f64 that is not positive, in a third of the instructions that any other would take.
fn decay(code: &mut Code, x: Reg) -> Reg {
    use std::f64::consts::{LN_2, LOG2_E};
    /// Adding this rounds to an integer, and leaves it in the low word.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    /// What `LN_2` lacks of the logarithm.
    const LN_2_REST: f64 = 2.3190468138462996e-17;
    /// The next term of Taylor's series is below 2^-57.
    const DEGREE: u64 = 13;
    let number = |code: &mut Code, value: f64| float(code, Kind::F64, value);
    let [log2_e, rounder] = [LOG2_E, ROUNDER].mapped(|value| number(code, value));
    let rounded = fused(code, x, log2_e, rounder);
    let whole = arithmetic(code, "sub", rounded, rounder);
    let rest = [LN_2, LN_2_REST].into_iter().fold(x, |rest, part| {
        let part = number(code, -part);
        fused(code, whole, part, rest)
    });
    let coefficient = |power| 1.0 / (1..=power).product::<u64>() as f64;
    let series = (0..DEGREE).rfold(number(code, coefficient(DEGREE)), |series, power| {
        let own = number(code, coefficient(power));
        fused(code, series, rest, own)
    });
    let ([low, high], [exponent, _]) = (code.halves(series), code.halves(rounded));
    let high = compute!(code, B32, "mad.lo.s32"; "{exponent}, {}, {high}", 1 << 20);
    let (power, zero) = (code.join(low, high), number(code, 0.0));
    // As unsigned integers, the high words of negative numbers grow with their size.
    let ([_, size], limit) = (code.halves(x), (-708_f64).to_bits() >> 32);
    let is_normal = compute!(code, Pred, "setp.lt.u32"; "{size}, {limit}");
    code.select(is_normal, power, zero)
}

/// The greatest of some values, or NaN if any is.
fn greatest(code: &mut Code, kind: Kind, values: Vec<Reg>) -> Reg {
    if kind == Kind::F32 {
        return pairwise(values, |&a, &b| extreme(code, "max", kind, a, b));
    }
    // No instruction for f64 passes a NaN on, so one test serves each two values.
    let any_nan = values.chunks(2).fold(code.constant(Pred, 0), |any, pair| {
        compute!(code, Pred, "setp.nan.or.f64"; "{}, {}, {any}", pair[0], pair[pair.len() - 1])
    });
    let peak = pairwise(values, |a, b| compute!(code, a.width, "max.f64"; "{a}, {b}"));
    let nan = float(code, kind, f64::NAN);
    code.select(any_nan, nan, peak)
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
    let candidates = values.iter().copied().chain(earlier.map(|state| state[0])).listed();
    let peak = greatest(code, kind, candidates);
    let base = finite(code, kind, peak);
    let terms = values.iter().map(|&x| term(code, kind, x, base)).listed();
    let mut sum = pairwise(terms, |&a, &b| arithmetic(code, "add", a, b));
    if let Some(state) = earlier {
        let scale = term(code, kind, state[0], base);
        sum = fused(code, state[1], scale, sum);
    }
    vec![peak, sum]
}

/// Scales a sum of exponentials, which was taken below `own_peak`, to the peak that its state has now.
pub fn move_to_peak(code: &mut Code, kind: Kind, state: &[Reg], own_peak: Reg) {
    let base = finite(code, kind, state[0]);
    let scale = term(code, kind, own_peak, base);
    let sum = arithmetic(code, "mul", state[1], scale);
    code.assign(state[1], sum);
}
