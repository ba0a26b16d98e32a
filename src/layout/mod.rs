//! Layouts: where each element of a tensor lies.
//!
//! Every decision is made on a [`description::Description`], by a `const fn` that is not generic.
//! The types are a shell that runs it at build time where all is static, and else at run time.

mod any;
pub(crate) mod check;
pub(crate) mod description;
mod dim;
pub(crate) mod proof;
mod strided;
mod tile;
pub(crate) mod traits;

pub(crate) mod public {
    pub use super::any::AnyLayout;
    pub use super::dim::{Dim, Dims, Shape, StaticShape};
    pub use super::strided::{ColMajor, RowMajor, Strided};
    pub use super::tile::{Repeated, Tile};
    pub use super::traits::Layout;
}

pub(crate) mod hidden {
    #[cfg(feature = "std")]
    pub use super::any::tile_layout;
}
