//! The parts of a chain, as values.

/// The most steps in a chain.
pub const MAX_STEPS: usize = 16;

/// One step of a chain, as `ReductionOp` is its end. `Identity` is no step at all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TransformOp {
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
