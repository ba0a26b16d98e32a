//! The `Layout` trait.

use core::fmt::Debug;

use super::description::Description;
use crate::expr::constant::require;
use crate::{AnyLayout, LayoutError};

/// Seals [`Layout`].
pub trait Sealed {}

/// Where each element of a tensor lies in a buffer. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a layout",
    label = "expected a layout, such as `RowMajor::new((rows, columns))`"
)]
pub trait Layout: Copy + Debug + Send + Sync + Sealed {
    /// The rank, if the type alone decides it.
    #[doc(hidden)]
    const RANK: Option<usize>;

    /// The description, if the type alone decides it. A bad one is a build error.
    #[doc(hidden)]
    const STATIC: Option<Description>;

    /// The description, which has passed `Description::check`.
    #[doc(hidden)]
    fn try_description(&self) -> Result<Description, LayoutError>;

    /// The description of a layout that is known to be good, such as a view's. Panics otherwise.
    #[doc(hidden)]
    #[inline]
    fn description(&self) -> Description {
        require!(self.try_description())
    }

    /// The same layout as a value, to inspect or to store. Its static entries stay baked in.
    ///
    /// # Errors
    /// If a size or an offset overflows, or a tile fails the proof that it left for run time.
    fn to_any(&self) -> crate::Result<AnyLayout> {
        Ok(AnyLayout { description: self.try_description()? })
    }
}

impl<L: Layout> Sealed for &L {}

impl<L: Layout> Layout for &L {
    const RANK: Option<usize> = L::RANK;
    const STATIC: Option<Description> = L::STATIC;

    #[inline]
    fn try_description(&self) -> Result<Description, LayoutError> {
        L::try_description(self)
    }
}
