//! Views: a layout over borrowed memory, checked against it once.

mod check;
mod exclusive;
mod shared;

pub(crate) mod public {
    pub use super::exclusive::ViewMut;
    pub use super::shared::View;
}
