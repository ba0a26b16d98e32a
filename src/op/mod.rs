//! Operators.

pub(crate) mod pipeline;
