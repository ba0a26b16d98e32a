//! From a checked call to the way it runs. Nothing here is generic, so it compiles once.

pub(crate) mod gpu;
pub(crate) mod nest;
mod recover;
pub(crate) mod value;

use crate::layout::description::Description;
use crate::op::pipeline::{Parameters, Pipeline};

/// A call whose arguments agree with each other.
///
/// The destination's axes are the source's, less the reduced ones. It has at least one element,
/// and a reduction of nothing is a sum, a product or a mean.
#[derive(Clone, Copy, Debug)]
pub struct Job<'a> {
    pub source: &'a Description,
    pub destination: &'a Description,
    /// Bit `i` is set if the source's axis `i` is reduced.
    pub reduced: u32,
    pub pipeline: &'a Pipeline,
    pub parameters: &'a Parameters,
}
