//! Layouts in which each axis has a stride.

use core::fmt;

use super::description::{Axis, Description};
use super::dim::{Entries, Entry, Shape};
use super::traits::{Layout, Sealed};
use crate::LayoutError;
use crate::error::build::require_at_build;
use crate::expr::constant::attempt;

impl Description {
    pub(super) const fn row_major(shape: &Entries) -> Result<Self, LayoutError> {
        let mut description = Self::SCALAR;
        attempt!(description.set_dense(shape, true));
        Ok(description)
    }

    /// Becomes a dense layout, in which the last axis is fastest, or else the first.
    #[inline]
    const fn set_dense(&mut self, shape: &Entries, row_major: bool) -> Result<(), LayoutError> {
        let shape = attempt!(shape.get());
        let mut stride = Entry { value: 1, is_static: true };
        while self.rank < shape.len() {
            let axis = if row_major { shape.len() - 1 - self.rank } else { self.rank };
            let extent = shape[axis];
            self.axes[axis] = attempt!(Axis::new(axis, extent, stride));
            if extent.value > 1 {
                stride.value = stride.value.saturating_mul(extent.value);
            }
            if stride.value > isize::MAX as usize {
                return Err(LayoutError::SizeOverflow { axis, extent: extent.value });
            }
            stride.is_static &= extent.is_static;
            self.rank += 1;
        }
        Ok(())
    }

    #[inline]
    const fn set_strided(&mut self, shape: &Entries, strides: &Entries) -> Result<(), LayoutError> {
        let (shape, strides) = (attempt!(shape.get()), attempt!(strides.get()));
        while self.rank < shape.len() {
            let axis = self.rank;
            self.axes[axis] = attempt!(Axis::new(axis, shape[axis], strides[axis]));
            self.rank += 1;
        }
        self.check()
    }
}

macro_rules! dense_layout {
    ($(#[$doc:meta])* $name:ident, $row_major:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name<S> {
            shape: S,
        }

        impl<S> $name<S> {
            /// The layout of this shape. A size that overflows is refused when it is viewed, or
            /// at build time if the shape is static.
            pub const fn new(shape: S) -> Self where S: Shape {
                let _ = Self::STATIC;
                Self { shape }
            }
        }

        impl<S: Shape> fmt::Debug for $name<S> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).field("shape", &self.shape.argument()).finish()
            }
        }

        impl<S: Shape> Sealed for $name<S> {}

        impl<S: Shape> Layout for $name<S> {
            const RANK: Option<usize> = S::COUNT;
            const STATIC: Option<Description> = match &S::KNOWN {
                Some(shape) => {
                    let mut description = Description::SCALAR;
                    require_at_build(description.set_dense(shape, $row_major));
                    Some(description)
                }
                None => None,
            };

            #[inline]
            fn describe(&self, description: &mut Description) -> Result<(), LayoutError> {
                description.set_dense(&self.shape.argument(), $row_major)
            }
        }
    };
}

dense_layout! {
    /// A dense layout whose last axis is fastest, as in C and NumPy.
    ///
    /// ```
    /// use tilex::{Const, Layout, RowMajor};
    ///
    /// let rows = 8;
    /// assert_eq!(RowMajor::new((rows, Const::<1056>)).to_any()?.offset_at(&[2, 5]), Some(2117));
    /// assert_eq!(size_of_val(&RowMajor::new((Const::<8>, Const::<1056>))), 0);
    /// # Ok::<(), tilex::Error>(())
    /// ```
    RowMajor, true
}

dense_layout! {
    /// A dense layout whose first axis is fastest, as in Fortran and BLAS.
    ///
    /// ```
    /// use tilex::{ColMajor, Layout};
    ///
    /// assert_eq!(ColMajor::new((8, 100)).to_any()?.offset_at(&[2, 5]), Some(42));
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ColMajor, false
}

/// A layout with a stride, in elements, for each axis.
///
/// Strides are unsigned; [`Layout::flip`] reverses an axis. A source may have a stride of 0.
///
/// ```
/// use tilex::{Const, Layout, Strided};
///
/// let padded = Strided::new((4, Const::<1000>), (Const::<1024>, Const::<1>));
/// assert_eq!(padded.to_any()?.offset_at(&[1, 2]), Some(1026));
/// # Ok::<(), tilex::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Strided<S, T> {
    shape: S,
    strides: T,
}

impl<S, T> Strided<S, T> {
    /// The layout of this shape and these strides. Lists of unequal length are a build error.
    pub const fn new(shape: S, strides: T) -> Self
    where
        S: Shape,
        T: Shape,
    {
        let _ = Self::STATIC;
        Self { shape, strides }
    }
}

impl<S: Shape, T: Shape> fmt::Debug for Strided<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shape, strides) = (self.shape.argument(), self.strides.argument());
        f.debug_struct("Strided").field("shape", &shape).field("strides", &strides).finish()
    }
}

impl<S: Shape, T: Shape> Sealed for Strided<S, T> {}

impl<S: Shape, T: Shape> Layout for Strided<S, T> {
    const RANK: Option<usize> = S::COUNT;
    const STATIC: Option<Description> = match (S::COUNT, T::COUNT, &S::KNOWN, &T::KNOWN) {
        (Some(extents), Some(strides), ..) if extents != strides => {
            LayoutError::StrideCount { extents, strides }.refuse()
        }
        (.., Some(shape), Some(strides)) => {
            let mut description = Description::SCALAR;
            require_at_build(description.set_strided(shape, strides));
            Some(description)
        }
        _ => None,
    };

    #[inline]
    fn describe(&self, description: &mut Description) -> Result<(), LayoutError> {
        // `Default` makes a layout too, and the lists must match in length however it was made.
        let _ = Self::STATIC;
        description.set_strided(&self.shape.argument(), &self.strides.argument())
    }
}
