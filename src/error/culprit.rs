//! The mode that a refusal blames.

/// The mode that an [`AlgebraError`](crate::AlgebraError) blames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Culprit {
    /// Its place in its layout, counted from 0 with nesting removed.
    pub position: usize,
    /// Its extent.
    pub extent: usize,
    /// Its stride.
    pub stride: usize,
    pub(crate) operand: Operand,
    /// In an operation by mode, the top-level mode that was being tiled.
    pub(crate) tiling: Option<u8>,
}

/// The layout that a [`Culprit`] is a mode of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Only,
    First,
    Second,
    Complement,
    Result,
}
