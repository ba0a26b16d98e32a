//! Views: a layout over borrowed memory, checked against it once.

mod bytes;
mod check;
mod converted;
mod exclusive;
mod halves;
pub(crate) mod indexed;
mod shared;

pub(crate) mod public {
    pub use super::converted::Converted;
    pub use super::exclusive::ViewMut;
    pub use super::indexed::{AsTable, Indices, Ragged, indices};
    pub use super::shared::View;
}
