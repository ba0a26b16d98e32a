//! Conversions of the 16-bit floats, free of branches so that loops over them vectorise.

use half::{bf16, f16};

const SIGN: u32 = 1 << 31;
const INFINITY: u32 = 0xFF << 23;
/// The difference between the exponent biases of f32 and f16, in f32's exponent field.
const REBIAS: u32 = (127 - 15) << 23;
/// 2^-14, the least normal f16.
const F16_LEAST_NORMAL: u32 = REBIAS + (1 << 23);
/// 2^16, past which no exponent of f16 reaches.
const F16_OVERFLOW: u32 = (127 + 16) << 23;

#[inline(always)]
pub fn bf16_to_f32(value: bf16) -> f32 {
    f32::from_bits(u32::from(value.to_bits()) << 16)
}

#[inline(always)]
pub fn f32_to_bf16(value: f32) -> bf16 {
    let bits = value.to_bits();
    let rounded = bits.wrapping_add(0x7FFF + (bits >> 16 & 1));
    let quiet = bits | 1 << 22;
    bf16::from_bits(((if value.is_nan() { quiet } else { rounded }) >> 16) as u16)
}

#[inline(always)]
pub fn f16_to_f32(value: f16) -> f32 {
    let bits = u32::from(value.to_bits());
    let magnitude = bits & 0x7FFF;
    let widened = if magnitude < 0x0400 {
        (magnitude as i32 as f32 / (1 << 24) as f32).to_bits()
    } else if magnitude < 0x7C00 {
        (magnitude << 13) + REBIAS
    } else {
        magnitude << 13 | INFINITY
    };
    f32::from_bits(widened | bits << 16 & SIGN)
}

#[inline(always)]
pub fn f32_to_f16(value: f32) -> f16 {
    let magnitude = value.to_bits() & !SIGN;
    let narrowed = if magnitude < F16_LEAST_NORMAL {
        // The spacing of f32 at 0.5 is that of f16's subnormals, so the addition does the rounding.
        (f32::from_bits(magnitude) + 0.5).to_bits() - 0.5_f32.to_bits()
    } else if magnitude < F16_OVERFLOW {
        (magnitude - REBIAS + 0x0FFF + (magnitude >> 13 & 1)) >> 13
    } else if magnitude <= INFINITY {
        0x7C00
    } else {
        0x7E00 | magnitude >> 13 & 0x03FF
    };
    f16::from_bits((narrowed | (value.to_bits() & SIGN) >> 16) as u16)
}

/// Rounds to odd: an inexact result has its last bit set, so that rounding it again to 16 bits or fewer gives
/// what one rounding would.
#[inline(always)]
pub fn f64_to_odd_f32(value: f64) -> f32 {
    let nearest = value as f32;
    let (got, wanted) = (f64::from(nearest).abs(), value.abs());
    let toward_zero = nearest.to_bits() - u32::from(got > wanted);
    f32::from_bits(toward_zero | u32::from(got != wanted))
}

/// Rounds to odd, as [`f64_to_odd_f32`] does.
#[inline(always)]
pub fn u64_to_odd_f32(value: u64) -> f32 {
    let lost = (1 << (64 - f32::MANTISSA_DIGITS).saturating_sub(value.leading_zeros())) - 1;
    let sticky = if value & lost == 0 { 0 } else { lost + 1 };
    (value & !lost | sticky) as f32
}

/// Rounds to odd, as [`f64_to_odd_f32`] does.
#[inline(always)]
pub fn i64_to_odd_f32(value: i64) -> f32 {
    let magnitude = u64_to_odd_f32(value.unsigned_abs());
    if value < 0 { -magnitude } else { magnitude }
}
