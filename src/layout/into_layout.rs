//! Shapes, where they stand for their row-major layouts.

use super::dim::{Argument, Dim, Shape};
use super::traits::Sealed as SealedLayout;
use crate::{AnyLayout, Layout, Result, RowMajor};

/// A [`Layout`], or a shape, which stands for its row-major layout. The trait is sealed.
///
/// A [`Shape`] becomes a [`RowMajor`]. A slice or a `Vec` of extents, whose rank is known only at run time,
/// becomes an [`AnyLayout`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a shape nor a layout",
    label = "expected a tuple such as `(rows, Const::<32>)` or `(n,)`, a slice of extents, or a layout",
    note = "in code that is generic over `S: Shape`, pass `RowMajor::new(shape)`"
)]
pub trait IntoLayout: Sealed {
    /// The layout that it stands for.
    type Layout: Layout;

    #[doc(hidden)]
    const IS_SHAPE: bool;

    #[doc(hidden)]
    fn into_layout(self) -> Result<Self::Layout>;
}

/// Seals [`IntoLayout`].
pub trait Sealed {}

impl<L: SealedLayout> Sealed for L {}

#[diagnostic::do_not_recommend]
impl<L: Layout> IntoLayout for L {
    type Layout = L;
    const IS_SHAPE: bool = false;

    #[inline]
    fn into_layout(self) -> Result<L> {
        Ok(self)
    }
}

macro_rules! shapes {
    ($([$($generics:tt)*] $shape:ty;)*) => {$(
        impl<$($generics)*> Sealed for $shape {}

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> IntoLayout for $shape
        where
            Self: Shape,
        {
            type Layout = RowMajor<Self>;
            const IS_SHAPE: bool = true;

            #[inline]
            fn into_layout(self) -> Result<RowMajor<Self>> {
                Ok(RowMajor::new(self))
            }
        }
    )*};
    ($(($($dim:ident)*))*) => {
        shapes!($([$($dim: Dim),*] ($($dim,)*);)*);
    };
}
shapes!([const N: usize] [usize; N];);
shapes!(() (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F) (A B C D E F G) (A B C D E F G H));

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty;)*) => {$(
        impl<$($generics)*> Sealed for $list {}

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> IntoLayout for $list {
            type Layout = AnyLayout;
            const IS_SHAPE: bool = true;

            fn into_layout(self) -> Result<AnyLayout> {
                AnyLayout::row_major(&(&self[..]).argument())
            }
        }
    )*};
}
lists!([] &[usize]; [const N: usize] &[usize; N];);
#[cfg(feature = "std")]
lists!([] Vec<usize>; [] &Vec<usize>;);
