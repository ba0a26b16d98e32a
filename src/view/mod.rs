//! Views: a layout over borrowed memory, checked against it once.

mod bytes;
mod check;
mod exclusive;
mod halves;
mod shared;

pub(crate) mod public {
    pub use super::exclusive::ViewMut;
    pub use super::shared::View;
}
