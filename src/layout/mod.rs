//! Layouts: where each element of a tensor lies.
//!
//! Every decision is made on a [`description::Description`], by a `const fn` that is not generic.
//! The types are a shell that runs it at build time where all is static, and else at run time.

mod any;
pub(crate) mod check;
mod cuda;
pub(crate) mod derived;
pub(crate) mod description;
pub(crate) mod dim;
mod facts;
mod into_layout;
pub(crate) mod proof;
pub(crate) mod quantised;
mod ready_made;
mod rearrange;
mod strided;
mod swizzle;
mod tile;
pub(crate) mod traits;

pub(crate) mod public {
    pub use super::any::AnyLayout;
    pub use super::dim::{Dim, Dims, Shape, StaticShape};
    pub use super::into_layout::IntoLayout;
    pub use super::strided::{ColMajor, RowMajor, Strided};
    pub use super::tile::Tile;
    pub use super::traits::Layout;

    /// Ready-made layouts, and the types that the methods of [`Layout`] return.
    pub mod layouts {
        pub use crate::layout::derived::{
            Broadcast, Flipped, Merged, Permuted, Repeated, Sliced, Split, Windows,
        };
        pub use crate::layout::quantised::{BlockScales, gptq, q4_0, q8_0};
        pub use crate::layout::ready_made::{Blocked, Morton, MortonOrder, Padded};
        pub use crate::layout::swizzle::Swizzle;
    }
}

pub(crate) mod hidden {
    #[cfg(feature = "std")]
    pub use super::any::{repeat_layout, tile_layout};
    pub use super::description::MAX_RANK;
}
