//! The `Layout` trait.

use core::fmt::{Debug, Display};

use super::cuda::LayoutFunction;
use super::derived::{Broadcast, Flipped, Merged, Permuted, Sliced, Split, Windows};
use super::description::Description;
use super::dim::{Dim, Dims};
use crate::expr::constant::require;
use crate::expr::cuda::Name;
use crate::{AnyLayout, LayoutError, Result};

/// Seals [`Layout`].
pub trait Sealed {}

/// Where each element of a tensor lies in a buffer. The trait is sealed.
///
/// Its methods rearrange the axes with no copy; views and [`AnyLayout`] have the same methods. Each
/// argument is a [`Dim`]. An extent or a stride stays static if all that it is computed from is,
/// and where the layout and every argument are static, the result is zero-sized and a mistake is a
/// build error.
///
/// ```
/// use tilex::{Const, Layout, RowMajor};
///
/// // (tokens, 768) as (12 heads, tokens, 64).
/// let tokens = 100;
/// let heads = RowMajor::new((tokens, Const::<768>))
///     .split(1, (Const::<12>, Const::<64>))?
///     .permute([1, 0, 2])?;
/// assert_eq!(heads.to_any()?.offset_at(&[2, 1, 3]), Some(768 + 2 * 64 + 3));
/// # Ok::<(), tilex::Error>(())
/// ```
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

    /// Turns `Description::SCALAR` into this layout's, in place since a description is large.
    #[doc(hidden)]
    fn describe(&self, description: &mut Description) -> Result<(), LayoutError>;

    /// The description, which has passed `Description::check`.
    #[doc(hidden)]
    #[inline]
    fn try_description(&self) -> Result<Description, LayoutError> {
        let mut description = Description::SCALAR;
        self.describe(&mut description)?;
        Ok(description)
    }

    /// The description of a layout that is known to be good, such as a view's. Panics otherwise.
    #[doc(hidden)]
    #[inline]
    fn description(&self) -> Description {
        let mut description = Description::SCALAR;
        require(self.describe(&mut description));
        description
    }

    /// The same layout as a value, to inspect or to store. Its static entries stay baked in.
    ///
    /// # Errors
    /// If a size or an offset overflows, or a tile fails the proof that it left for run time.
    fn to_any(&self) -> Result<AnyLayout> {
        Ok(AnyLayout { description: self.try_description()? })
    }

    /// Reorders the axes: axis `i` of the result is axis `order[i]` of this.
    ///
    /// ```
    /// # use tilex::{Layout, RowMajor};
    /// let channels_first = RowMajor::new((480, 640, 3)).permute([2, 0, 1])?;
    /// assert!(channels_first.to_any()?.shape().eq([3, 480, 640]));
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless `order` lists each axis once.
    #[inline]
    fn permute<P: Dims>(self, order: P) -> Result<Permuted<Self, P>> {
        let _ = Permuted::<Self, P>::STATIC;
        checked(Permuted { layout: self, order })
    }

    /// Keeps `len` elements of `axis`: those at `start`, `start + step`, and so on.
    ///
    /// It takes a length and not an end, so that a static extent can have a run-time start.
    ///
    /// ```
    /// # use tilex::{Layout, RowMajor};
    /// let odd_columns = RowMajor::new((4, 10)).slice(1, 1, 5, 2)?;
    /// assert_eq!(odd_columns.to_any()?.offset_at(&[0, 4]), Some(9));
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such axis, `step` is 0, or the slice passes the end.
    #[inline]
    fn slice<A: Dim, S: Dim, N: Dim, T: Dim>(
        self,
        axis: A,
        start: S,
        len: N,
        step: T,
    ) -> Result<Sliced<Self, A, S, N, T>> {
        let _ = Sliced::<Self, A, S, N, T>::STATIC;
        checked(Sliced { layout: self, axis, start, len, step })
    }

    /// Reverses `axis`.
    ///
    /// ```
    /// # use tilex::{Layout, RowMajor};
    /// assert_eq!(RowMajor::new((4, 10)).flip(0)?.to_any()?.offset_at(&[0, 0]), Some(30));
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such axis.
    #[inline]
    fn flip<A: Dim>(self, axis: A) -> Result<Flipped<Self, A>> {
        let _ = Flipped::<Self, A>::STATIC;
        checked(Flipped { layout: self, axis })
    }

    /// Repeats the elements to fill `shape`, as NumPy does: new axes lead, and extents of 1 stretch.
    ///
    /// ```
    /// # use tilex::{Layout, RowMajor};
    /// let bias = RowMajor::new((64, 1)).broadcast((8, 64, 100))?;
    /// assert_eq!(bias.to_any()?.offset_at(&[7, 5, 99]), Some(5));
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `shape` has fewer axes, changes an extent other than 1, or is too large.
    #[inline]
    fn broadcast<S: Dims>(self, shape: S) -> Result<Broadcast<Self, S>> {
        let _ = Broadcast::<Self, S>::STATIC;
        checked(Broadcast { layout: self, shape })
    }

    /// Replaces `axis` by axes with the extents `parts`, slowest first.
    ///
    /// With no parts, `()`, it removes an axis of extent 1.
    ///
    /// ```
    /// # use tilex::{Layout, RowMajor};
    /// assert!(RowMajor::new((5, 768)).split(1, (12, 64))?.to_any()?.shape().eq([5, 12, 64]));
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such axis, the parts do not multiply to its extent, or the rank passes 16.
    #[inline]
    fn split<A: Dim, S: Dims>(self, axis: A, parts: S) -> Result<Split<Self, A, S>> {
        let _ = Split::<Self, A, S>::STATIC;
        checked(Split { layout: self, axis, parts })
    }

    /// Makes one axis of those from `first` to `last`, both included.
    ///
    /// ```
    /// # use tilex::{Layout, RowMajor};
    /// let image = RowMajor::new((3, 480, 640));
    /// assert!(image.merge(1, 2)?.to_any()?.shape().eq([3, 480 * 640]));
    /// assert!(image.flip(2)?.merge(1, 2).is_err());
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are no such axes, no single stride steps through them, or some are inside a tile and
    /// some outside.
    #[inline]
    fn merge<A: Dim, B: Dim>(self, first: A, last: B) -> Result<Merged<Self, A, B>> {
        let _ = Merged::<Self, A, B>::STATIC;
        checked(Merged { layout: self, first, last })
    }

    /// Slides a window of `size` elements along `axis`, `step` at a time.
    ///
    /// `axis` then counts the whole windows, and a new last axis runs through each. Windows that
    /// overlap can be read but not written.
    ///
    /// ```
    /// # use tilex::{Layout, RowMajor};
    /// let patches = RowMajor::new((224, 224)).windows(0, 16, 16)?.windows(1, 16, 16)?;
    /// assert!(patches.to_any()?.shape().eq([14, 14, 16, 16]));
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such axis, `size` is 0 or over its extent, `step` is 0, or the rank passes 16.
    #[inline]
    fn windows<A: Dim, N: Dim, T: Dim>(
        self,
        axis: A,
        size: N,
        step: T,
    ) -> Result<Windows<Self, A, N, T>> {
        let _ = Windows::<Self, A, N, T>::STATIC;
        checked(Windows { layout: self, axis, size, step })
    }

    /// The text of a CUDA C++ function, `long long name(unsigned long long k)`, for your own kernel.
    ///
    /// It gives the offset of the element at row-major position `k`, which must be below the number
    /// of elements. Run-time entries are written with the values that they have now. The function is
    /// `constexpr`, needs no header, and compiles for the device, the host, and as plain C++14.
    ///
    /// ```
    /// use tilex::consts::{U8, U64};
    /// use tilex::{Layout, Tile, layouts::Swizzle};
    ///
    /// let text = Tile::<(U8, U64), Swizzle<3, 3, 3>>::new().cuda_function("slot")?.to_string();
    /// assert!(text.contains("constexpr long long slot(unsigned long long k)"));
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `name` is not an identifier, or as [`to_any`](Self::to_any).
    fn cuda_function(self, name: &str) -> Result<impl Display> {
        Ok(LayoutFunction { name: Name::new(name)?, description: self.try_description()? })
    }
}

/// Its callers name `STATIC` themselves, so that a build error points at the line that called them.
#[inline]
fn checked<L: Layout>(layout: L) -> Result<L> {
    layout.describe(&mut { Description::SCALAR })?;
    Ok(layout)
}

impl<L: Layout> Sealed for &L {}

impl<L: Layout> Layout for &L {
    const RANK: Option<usize> = L::RANK;
    const STATIC: Option<Description> = L::STATIC;

    #[inline]
    fn describe(&self, description: &mut Description) -> Result<(), LayoutError> {
        L::describe(self, description)
    }
}
