//! Spacing, correct rounding, and the error in units in the last place.

use super::lane::{Exact, Format, Rounding, Scalar};

/// The error of `result` in units in the last place, as the OpenCL conformance suite defines it.
///
/// That is `result - reference`, over the spacing of the result's type at the reference. At a power
/// of two it is the finer spacing below, and it is never finer than the least subnormal. The spacing
/// of integers is 1.
///
/// An infinite result counts as the power of two after the largest finite value, unless it is the
/// correctly rounded one, when its error is 0. A NaN against a NaN is 0, and against a number is NaN.
/// A float of one byte that has rightly saturated has an error of 0.
///
/// ```
/// use tilex::conformance::ulp_error;
///
/// assert_eq!(ulp_error(1.0_f32.next_up(), 1.0), 2.0);
/// assert_eq!(ulp_error(1.0_f32.next_down(), 1.0), -1.0);
/// assert_eq!(ulp_error(f32::INFINITY, f32::MAX), 1.0);
/// ```
pub fn ulp_error<T: Scalar>(result: T, reference: impl Scalar) -> f64 {
    T::FORMAT.ulp_error(result.lane(0), reference.lane(0))
}

/// `2^exponent`, for exponents from -1074 to 1023.
pub(super) const fn power_of_2(exponent: i32) -> f64 {
    let bits = match exponent + 1023 {
        biased @ 1.. => (biased as u64) << 52,
        biased => 1 << (biased + 51),
    };
    f64::from_bits(bits)
}

impl Format {
    fn spacing(self, at: Exact) -> f64 {
        let Format::Float { precision, min_exponent, .. } = self else { return 1.0 };
        // Stepping down a bit pattern gives a power of two the exponent below it.
        let further_out = at.low * at.high > 0.0;
        let bits = at.high.abs().to_bits().saturating_sub(u64::from(!further_out));
        let exponent = (bits >> 52) as i32 - 1023;
        power_of_2(exponent.max(min_exponent) - precision + 1)
    }

    /// The value that a conversion to this format gives in place of one that is out of its range.
    fn saturated(self, value: Exact) -> Option<Exact> {
        let Format::Float { min_exponent, max_exponent, rounding, .. } = self else { return None };
        let (least, largest, value) = match rounding {
            Rounding::Nearest => return None,
            Rounding::Saturating(largest) => (-largest, largest, value.high),
            Rounding::PowerAbove => {
                (power_of_2(min_exponent), power_of_2(max_exponent), value.high.abs())
            }
        };
        (value < least || value > largest).then(|| Exact::float(value.clamp(least, largest)))
    }

    /// The value that a conversion to this format gives.
    pub(super) fn round(self, value: Exact) -> Exact {
        if let Some(limit) = self.saturated(value) {
            return limit;
        }
        if !value.high.is_finite() {
            return value;
        }
        let spacing = self.spacing(value);
        let steps = value.high / spacing;
        if let Format::Float { rounding: Rounding::PowerAbove, .. } = self {
            let further_out = value.low * value.high > 0.0;
            return Exact::float(if further_out { 2.0 } else { steps.abs().ceil() } * spacing);
        }
        let is_tie = (steps - steps.floor()) == 0.5;
        let nearest = match value.low {
            low if is_tie && low > 0.0 => steps.ceil(),
            low if is_tie && low < 0.0 => steps.floor(),
            _ => steps.round_ties_even(),
        };
        let high = nearest * spacing;
        match self {
            Format::Integer => Exact { high, low: value.low },
            Format::Float { max_exponent, .. } if high.abs() / 2.0 >= power_of_2(max_exponent) => {
                Exact::float(f64::INFINITY.copysign(high))
            }
            Format::Float { .. } => Exact::float(high),
        }
    }

    pub(super) fn ulp_error(self, result: Exact, reference: Exact) -> f64 {
        let both_nan = result.high.is_nan() && reference.high.is_nan();
        let overflowed = result.high.is_infinite() && result == self.round(reference);
        if both_nan
            || overflowed
            || result == reference
            || Some(result) == self.saturated(reference)
        {
            return 0.0;
        }
        if !reference.high.is_finite() {
            return result.minus(reference);
        }
        // Each term is scaled first, since their difference may not be a finite f64.
        let spacing = self.spacing(reference);
        let steps = match self {
            Format::Float { max_exponent, .. } if result.high.is_infinite() => {
                power_of_2(max_exponent) / spacing * 2_f64.copysign(result.high)
            }
            _ => result.high / spacing,
        };
        (steps - reference.high / spacing) + (result.low - reference.low) / spacing
    }
}
