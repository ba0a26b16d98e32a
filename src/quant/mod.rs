//! The standard recipes of quantisation, as functions of [`Value`].
//!
//! A recipe measures its input over the axes that the call reduces, so those choose what shares a
//! scale: the tensor, a channel, a token, a group or a block. It returns values to store, and fuses
//! with whatever made its input. The packings are in [`layouts`](crate::layouts).
//!
//! ```
//! use tilex::{Cpu, Device, e4m3, quant};
//!
//! let dev = Cpu::new();
//! let x = dev.tensor(&[7.0_f32, -14.0, 896.0, 3.0], (2, 2))?;
//! let (mut codes, mut scales) = (dev.zero_tensor::<e4m3, _>((2, 2))?, dev.zero_tensor::<f32, _>((2, 1))?);
//! dev.map_axes((&x, &mut codes, &mut scales), [1], |(x, codes, scales)| {
//!     let (code, scale) = quant::symmetric::<e4m3, f32>(x);
//!     codes.set(code);
//!     scales.set(scale);
//! })?;
//! assert_eq!(dev.read(&scales)?, [1.0 / 32.0, 2.0]);
//! assert_eq!(dev.read(&codes)?, [224.0, -448.0, 448.0, 1.5].map(e4m3::from_f32));
//! # Ok::<(), tilex::Error>(())
//! ```
//!
//! In every recipe, a group of zeros gets the least scale and decodes to zeros. A group too small for
//! that scale gets it too, and uses fewer of the codes. A NaN makes its group's scale NaN, so that the
//! whole group decodes to NaN.

mod types;

pub use self::types::{FloatCode, Scale, SignedCode, UnsignedCode};
pub use crate::layout::quantised::groups;
use crate::{IntoValue, Value, e2m1, e4m3, e8m0};

const EXPONENT_FIELD: u32 = 0xFF << 23;
/// 2^-6, the least normal `e4m3`.
const LEAST_NVFP4_SCALE: f32 = 1.0 / 64.0;
/// 2^-120, the least with which the reciprocal of both scales together is safely finite.
const LEAST_NVFP4_TENSOR_SCALE: f32 = 64.0 * f32::MIN_POSITIVE;

/// Codes of type `C` and a scale of type `S`, which decode as `code.to::<f32>() * scale`.
///
/// The scale is the greatest magnitude over the largest `C`, but no less than the least normal `S`. It
/// is rounded to `S` before the codes are. It is NaN where it would be infinite.
pub fn symmetric<C: SignedCode, S: Scale>(x: Value<f32>) -> (Value<C::Widened>, Value<f32>) {
    let scale = stored::<S>(x.abs().max() / C::LARGEST);
    let steps = x / scale;
    let nearest = if C::STORED.is_integer() { steps.round() } else { steps };
    (nearest.to::<C>(), scale)
}

/// Codes of type `C`, a scale of type `S` and a zero point, which decode as
/// `(code.to::<f32>() - zero.to::<f32>()) * scale`. In `u8`, the difference would wrap.
///
/// The codes span the group's values and zero, so zero is exact. The scale is limited and rounded as
/// in [`symmetric`].
///
/// ```
/// use tilex::{Cpu, Device, quant};
///
/// let dev = Cpu::new();
/// let x = dev.tensor(&[-10.0_f32, 0.0, 7.2, 500.0], (4,))?;
/// let mut codes = dev.zero_tensor::<u8, _>((4,))?;
/// let (mut scales, mut zeros) = (dev.zero_tensor::<f32, _>((1,))?, dev.zero_tensor::<u8, _>((1,))?);
/// dev.map_axes((&x, &mut codes, &mut scales, &mut zeros), [0], |(x, codes, scales, zeros)| {
///     let (code, scale, zero) = quant::asymmetric::<u8, f32>(x);
///     codes.set(code);
///     scales.set(scale);
///     zeros.set(zero);
/// })?;
/// assert_eq!((dev.read(&codes)?, dev.read(&scales)?[0], dev.read(&zeros)?[0]), (vec![0, 5, 9, 255], 2.0, 5));
///
/// let mut y = dev.zero_tensor::<f32, _>((4,))?;
/// dev.map((&codes, &scales, &zeros, &mut y), |(code, scale, zero, y)| {
///     y.set((code.to::<f32>() - zero.to::<f32>()) * scale);
/// })?;
/// assert_eq!(dev.read(&y)?, [-10.0, 0.0, 8.0, 500.0]);
/// # Ok::<(), tilex::Error>(())
/// ```
pub fn asymmetric<C: UnsignedCode, S: Scale>(x: Value<f32>) -> (Value<u8>, Value<f32>, Value<u8>) {
    let (low, high) = (x.min().minimum(0.0), x.max().maximum(0.0));
    // Halved, so that the distance between finite ends is finite.
    let scale = stored::<S>((high * 0.5 - low * 0.5) / (C::LARGEST * 0.5));
    let zero = (-low / scale).round().to::<C>();
    (((x / scale).round() + zero.to::<f32>()).to::<C>(), scale, zero)
}

/// How [`mx`] chooses a block's power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MxRule {
    /// OCP's rule: the greatest magnitude gets the codes' highest exponent, and may saturate there.
    Floor,
    /// NVIDIA's rule: the greatest magnitude over the largest code, rounded up. Nothing saturates.
    Ceil,
}

/// MXFP8 or MXFP4: codes of type `C` and a scale of type [`e8m0`], which decode as `code * scale`.
///
/// The standard's blocks are 32 long. The least scale is 2^-127. An infinity gets the scale 2^127 and
/// the largest code, so it decodes to infinity.
pub fn mx<C: FloatCode>(x: Value<f32>, rule: MxRule) -> (Value<f32>, Value<f32>) {
    let greatest = x.abs().max();
    let ratio = match rule {
        MxRule::Floor => {
            let power = Value::<f32>::from_bits(greatest.to_bits() & EXPONENT_FIELD);
            let highest_power = f32::from_bits(C::LARGEST.to_bits() & EXPONENT_FIELD);
            // The mask made infinity of a NaN, which the minimum brings back.
            power.minimum(greatest) * highest_power.recip()
        }
        MxRule::Ceil => greatest / C::LARGEST,
    };
    let scale = ratio.to::<e8m0>();
    ((x * scale.recip()).to::<C>(), scale)
}

/// NVFP4: codes of type [`e2m1`] and a scale of type [`e4m3`], which decode as
/// `code * scale * tensor_scale`.
///
/// The standard's blocks are 16 long. The scale is from 2^-6 to 448, and what is too large for that
/// saturates, infinity too. `tensor_scale` must be finite and at least 2^-120: take it from
/// [`nvfp4_tensor_scale`] or from calibration, or give 1 for none.
pub fn nvfp4(x: Value<f32>, tensor_scale: impl IntoValue<f32>) -> (Value<f32>, Value<f32>) {
    let ratio = x.abs().max() / e2m1::MAX.to_f32() / tensor_scale;
    let scale = ratio.maximum(LEAST_NVFP4_SCALE).to::<e4m3>();
    ((x * (Value::from(1.0) / tensor_scale / scale)).to::<e2m1>(), scale)
}

/// The `tensor_scale` with which [`nvfp4`] gives the greatest magnitude the largest code and scale.
///
/// It is at least 2^-120. If any value is not finite, neither is it, and all decodes to NaN.
///
/// ```
/// use tilex::{Cpu, Device, quant};
///
/// let dev = Cpu::new();
/// let x = dev.tensor(&[1.0_f32, -3.0 * 448.0], (2,))?;
/// assert_eq!(dev.map_reduce(&x, quant::nvfp4_tensor_scale)?, 0.5);
/// # Ok::<(), tilex::Error>(())
/// ```
pub fn nvfp4_tensor_scale(x: Value<f32>) -> Value<f32> {
    let largest = e2m1::MAX.to_f32() * e4m3::MAX.to_f32();
    (x.abs().max() / largest).maximum(LEAST_NVFP4_TENSOR_SCALE)
}

/// The scale as `S` holds it.
fn stored<S: Scale>(scale: Value<f32>) -> Value<f32> {
    // A subnormal scale could round down by a third, and so saturate much of its group.
    let rounded = scale.maximum(S::LEAST_NORMAL).to::<S>();
    // Under an infinite scale, -inf would get e2m1's code for NaN, and decode to +inf.
    rounded.is_finite().select(rounded, f32::NAN)
}
