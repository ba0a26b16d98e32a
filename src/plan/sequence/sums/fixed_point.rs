//! Sums in integers, which no order changes. Each place has a scale of its own, set by the largest of its values.
//!
//! One launch finds those values, a second adds, and a third converts the totals. Each part of a complex number is
//! summed apart.

use super::{Sums, Write, baked_if};
use crate::element::kind::Kind;
use crate::formula::Function::{
    Add, And, Complex, Eq, Le, Lt, Max, Mul, Ne, Neg, Or, Round, Shl, Shr, Sub,
};
use crate::formula::{Combine, Draft, Id};
use crate::lean::{Lean, LeanArray};
use crate::math;
use crate::plan::quantity::Quantity;
use crate::plan::sequence::terms::offset_kind;
use crate::plan::sequence::{Operand, Sequence, Step};

/// What an i64 holds of a total, with a bit to spare for rounding.
const TOTAL_BITS: i64 = 62;
/// A limb has no more bits than this, so an f64 takes two at any length.
const MOST_LIMB_BITS: i64 = 52;
/// The bits that are kept below the last of a place's largest value, at the least.
const GUARD_BITS: i64 = 4;
/// Each plane starts at a multiple of this many places, so that it is read in packets.
const PLANE_STEP: i64 = 4;
/// Each write has a few host numbers of its own, and a kernel has room for only so many.
const WRITES_PER_STEP: usize = 16;

/// The workspace has two tables, each of several *planes* with an element for each place.
struct FixedPoint<'a> {
    sums: &'a Sums<'a>,
    /// f32 or f64.
    real: Kind,
    parts: i64,
    /// The integers of each part's total, highest first, and the bits that a value has in each.
    limbs: i64,
    limb_bits: i64,
    /// The places from one plane to the next.
    pitch: i64,
    /// For each part, the greatest [`rank`] of its values.
    peaks: Operand,
    totals: Operand,
}

impl Sums<'_> {
    pub(super) fn in_fixed_point(&self) -> Sequence {
        let (real, parts) =
            (self.table.kind.widened().part(), 1 + i64::from(self.table.kind.is_complex()));
        let carries = i64::from(i64::BITS - self.count(!0).leading_zeros());
        let limb_bits = (TOTAL_BITS - carries).clamp(1, MOST_LIMB_BITS);
        let limbs =
            math::i64::div_rounding_up(i64::from(real.fraction_bits()) + 1 + GUARD_BITS, limb_bits);
        let pitch = math::i64::round_up(self.span().1, PLANE_STEP);

        let mut sequence = Sequence::default();
        let [peaks, totals] =
            [(Kind::U32, parts), (Kind::I64, parts * limbs)].mapped(|(kind, planes)| {
                sequence
                    .house(Operand::flat(kind, Quantity::argument(pitch.saturating_mul(planes))))
            });
        sequence.fill_from(peaks.home, 0);
        let fixed = FixedPoint { sums: self, real, parts, limbs, limb_bits, pitch, peaks, totals };
        let groups: (Vec<Write>, Vec<Write>) =
            self.writes.iter().partition(|write| write.per_element);
        let groups = groups.0.chunks(WRITES_PER_STEP).chain(groups.1.chunks(WRITES_PER_STEP));
        sequence.steps.extend(groups.clone().map(|writes| fixed.find_peaks(writes)));
        sequence.steps.extend(groups.map(|writes| fixed.add_up(writes)));
        sequence.steps.push(fixed.convert_totals());
        sequence
    }
}

impl FixedPoint<'_> {
    fn find_peaks(&self, writes: &[Write]) -> Step {
        let mut step = Step::like(self.sums.job);
        let peaks = step.add(self.peaks.table());
        for write in writes {
            let (place, live, values) = self.import(&mut step, write);
            for (part, x) in (0..).paired(values) {
                let (offset, rank) =
                    (self.in_plane(&mut step.draft, place, part), rank(&mut step.draft, x));
                step.scatter(peaks, Combine::Max, write.per_element, [offset, live, rank]);
            }
        }
        step
    }

    fn add_up(&self, writes: &[Write]) -> Step {
        let mut step = Step::like(self.sums.job);
        let [peaks, totals] = [self.peaks, self.totals].mapped(|planes| step.add(planes.table()));
        for write in writes {
            let (place, live, values) = self.import(&mut step, write);
            for (part, x) in (0..).paired(values) {
                let offset = self.in_plane(&mut step.draft, place, part);
                let peak = step.gather(peaks, [offset, live]);
                for (plane, limb) in
                    (part * self.limbs..).paired(self.split(&mut step.draft, x, peak))
                {
                    let offset = self.in_plane(&mut step.draft, place, plane);
                    step.scatter(totals, Combine::Add, write.per_element, [offset, live, limb]);
                }
            }
        }
        step
    }

    /// A map over the table's span. It writes only where a value was added, and so never to a gap.
    fn convert_totals(&self) -> Step {
        let (least, span) = self.sums.span();
        let places = Quantity::argument(span);
        let mut step = Step::new(&[places], 0);
        let load = |step: &mut Step, planes: Operand, plane: i64| {
            let mut operand = Operand { home: planes.home, ..Operand::flat(planes.kind, places) };
            operand.layout.offset = plane.wrapping_mul(self.pitch) as isize;
            step.load(operand)
        };
        let (mut is_changed, mut parts) = (None, Vec::new());
        for part in 0..self.parts {
            let peak = load(&mut step, self.peaks, part);
            let planes = part * self.limbs..(part + 1) * self.limbs;
            let limbs: Vec<_> = planes.map(|plane| load(&mut step, self.totals, plane)).listed();
            let draft = &mut step.draft;
            parts.push(self.join(draft, &limbs, peak));
            is_changed.get_or_insert_with(|| draft.with(Ne, peak, 0));
        }
        let draft = &mut step.draft;
        let total = if let [re, im] = parts[..] { draft.binary(Complex, re, im) } else { parts[0] };
        let least = draft.number(offset_kind(span), baked_if(0, least));
        let offset = draft.add_position(least, 0, Quantity::ONE);
        self.sums.settle(&mut step, [offset, is_changed.expect("a number has a part")], total);
        step
    }

    /// A write's place in a plane, its bool, and the parts of its value.
    fn import(&self, step: &mut Step, write: &Write) -> (Id, Id, Vec<Id>) {
        let [offset, live, value] = [write.offset, write.live, write.value]
            .mapped(|term| step.import(self.sums.job.formula, term));
        let draft = &mut step.draft;
        let mut place = draft.convert(offset, offset_kind(self.totals.layout.len() as i64));
        let (least, _) = self.sums.span();
        if least != 0 {
            place = draft.with(Sub, place, Quantity::argument(least));
        }
        (place, live, if self.parts == 2 { draft.parts(value).to_vec() } else { vec![value] })
    }

    fn in_plane(&self, draft: &mut Draft, place: Id, plane: i64) -> Id {
        if plane == 0 {
            place
        } else {
            draft.with(Add, place, Quantity::argument(plane.wrapping_mul(self.pitch)))
        }
    }

    /// The [`rank`] of +∞. That of -∞ is the next, and those of NaN are the rest.
    fn infinite_rank(&self) -> i64 {
        (u32::MAX << (32 - self.real.exponent_bits())).into()
    }

    /// The i32 power of two that takes every value up to a peak to below 2^`limb_bits`.
    fn exponent(&self, draft: &mut Draft, peak: Id) -> Id {
        let bits = i64::from(self.real.exponent_bits());
        let biased = draft.with(Shr, peak, 32 - bits);
        let biased = draft.convert(biased, Kind::I32);
        let at_zero =
            draft.number(Kind::I32, Quantity::argument(self.limb_bits + (1 << (bits - 1)) - 2));
        draft.binary(Sub, at_zero, biased)
    }

    /// An f64 times 2^`exponent`.
    fn scaled(&self, draft: &mut Draft, x: Id, exponent: Id) -> Id {
        // The scale of an f64 may be past the range of one, and is applied in halves.
        let mut exponents = vec![exponent];
        if self.real == Kind::F64 {
            let half = draft.with(Shr, exponent, 1);
            exponents = vec![half, draft.binary(Sub, exponent, half)];
        }
        exponents.into_iter().fold(x, |x, exponent| {
            let biased = draft.with(Add, exponent, 1023);
            let biased = draft.convert(biased, Kind::I64);
            let bits = draft.with(Shl, biased, 52);
            let power = draft.reinterpret(bits, Kind::F64);
            draft.binary(Mul, x, power)
        })
    }

    /// The limbs of a value. Where the peak is not finite, the first counts the values that are +∞ instead.
    fn split(&self, draft: &mut Draft, x: Id, peak: Id) -> Vec<Id> {
        let (wide, exponent) = (draft.convert(x, Kind::F64), self.exponent(draft, peak));
        let mut rest = self.scaled(draft, wide, exponent);
        let radix = draft.float_argument(Kind::F64, (1_u64 << self.limb_bits) as f64);
        let mut limb = |_| {
            let whole = draft.unary(Round, rest);
            let fraction = draft.binary(Sub, rest, whole);
            rest = draft.binary(Mul, fraction, radix);
            draft.convert(whole, Kind::I64)
        };
        let mut limbs: Vec<_> = (0..self.limbs).map(&mut limb).listed();
        let infinity = draft.float(self.real, f64::INFINITY);
        let (is_infinity, is_finite) =
            (draft.binary(Eq, x, infinity), draft.with(Lt, peak, self.infinite_rank()));
        let count = draft.convert(is_infinity, Kind::I64);
        limbs[0] = draft.select(is_finite, limbs[0], count);
        limbs
    }

    /// The f64 that a total's limbs stand for.
    fn join(&self, draft: &mut Draft, limbs: &[Id], peak: Id) -> Id {
        let unit = draft.float_argument(Kind::F64, 1.0 / (1_u64 << self.limb_bits) as f64);
        let floats: Vec<_> = limbs.iter().map(|&limb| draft.convert(limb, Kind::F64)).listed();
        let units = floats.into_iter().rev().reduce(|lower, limb| {
            let fraction = draft.binary(Mul, lower, unit);
            draft.binary(Add, limb, fraction)
        });
        let exponent = self.exponent(draft, peak);
        let exponent = draft.unary(Neg, exponent);
        let finite = self.scaled(draft, units.expect("a total has a limb"), exponent);

        let [positive, negative, nan] = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN]
            .mapped(|number| draft.float(Kind::F64, number));
        let (has_no_nan, has_no_positive) =
            (draft.with(Le, peak, self.infinite_rank() + 1), draft.with(Eq, limbs[0], 0));
        let is_negative = draft.binary(And, has_no_nan, has_no_positive);
        let unless_positive = draft.select(is_negative, negative, nan);
        let is_positive = draft.with(Eq, peak, self.infinite_rank());
        let special = draft.select(is_positive, positive, unless_positive);
        let is_finite = draft.with(Lt, peak, self.infinite_rank());
        draft.select(is_finite, finite, special)
    }
}

/// A u32 that orders floats by their exponents: their high bits, with the sign moved to the end. A zero's is 1, so
/// that a peak of 0 means that nothing was added.
fn rank(draft: &mut Draft, x: Id) -> Id {
    let high = if draft.kind(x) == Kind::F32 {
        draft.reinterpret(x, Kind::U32)
    } else {
        // Low bits may be all that tells a NaN from an infinity, or a subnormal from a zero.
        let bits = draft.reinterpret(x, Kind::U64);
        let (high, low) = (draft.with(Shr, bits, 32), draft.convert(bits, Kind::U32));
        let has_low = draft.with(Ne, low, 0);
        let [high, has_low] = [high, has_low].mapped(|x| draft.convert(x, Kind::U32));
        draft.binary(Or, high, has_low)
    };
    let (magnitude, sign) = (draft.with(Shl, high, 1), draft.with(Shr, high, 31));
    let rank = draft.binary(Or, magnitude, sign);
    draft.with(Max, rank, 1)
}
