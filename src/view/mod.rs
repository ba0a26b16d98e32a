//! Views: a layout over borrowed memory, checked against it once.

mod check;
mod exclusive;
mod shared;

pub(crate) mod public {
    pub use super::exclusive::ViewMut;
    pub use super::shared::View;
}

use crate::Layout;
use crate::layout::description::Description;

/// The description of a checked view that starts at `offset`.
#[inline]
fn placed(layout: &impl Layout, offset: usize) -> Description {
    let mut description = layout.description();
    // An empty view has no element to vouch for its offset, and a back end may form a pointer there.
    description.offset =
        if description.is_empty() { 0 } else { description.offset.wrapping_add_unsigned(offset) };
    description
}
