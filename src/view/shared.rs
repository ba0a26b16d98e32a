//! A view that is read.

use core::fmt;
use core::marker::PhantomData;

use crate::expr::constant::require;
use crate::layout::derived::forward_rearrangements;
use crate::layout::description::Description;
use crate::memory::{Buffer, Region};
use crate::{AnyLayout, Device, IntoLayout, Layout, Result};

/// Elements of type `T` on the device `D`, to be read through the layout `L`.
///
/// It is checked against its buffer once, when made, and is `Copy`. It holds a pointer and not a
/// slice, so the gaps between its elements may belong to someone else.
///
/// ```
/// use tilex::{ColMajor, View};
///
/// let data = vec![0.0_f32; 12];
/// assert!(View::new(&data, (3, 4)).is_ok());
/// assert!(View::with_offset(&data, 1, ColMajor::new((3, 4))).is_err());
/// ```
pub struct View<'a, D: Device, T, L> {
    pub(super) handle: D::Handle,
    pub(super) offset: usize,
    pub(super) layout: L,
    pub(super) borrow: PhantomData<&'a [T]>,
}

impl<'a, D: Device, T, L: Layout> View<'a, D, T, L> {
    /// Views `buffer` from its start, through a layout or a shape. It may be longer than they need.
    ///
    /// # Errors
    /// If the layout overflows, or reaches outside the buffer.
    #[inline]
    pub fn new<B>(buffer: &'a B, layout: impl IntoLayout<Layout = L>) -> Result<Self>
    where
        B: Buffer<Device = D, Element = T> + ?Sized,
    {
        Self::with_offset(buffer, 0, layout)
    }

    /// Views `buffer` from element `offset`. The offset is never baked into a kernel.
    ///
    /// # Errors
    /// If the layout overflows, or reaches outside the buffer.
    #[inline]
    pub fn with_offset<B>(
        buffer: &'a B,
        offset: usize,
        layout: impl IntoLayout<Layout = L>,
    ) -> Result<Self>
    where
        B: Buffer<Device = D, Element = T> + ?Sized,
    {
        // SAFETY: the whole buffer is borrowed for `'a`.
        unsafe { Self::from_region(buffer.region(), offset, layout.into_layout()?) }
    }

    /// # Safety
    /// For `'a`, each place of the region that the layout names holds a `T` that nothing writes.
    #[inline]
    pub(crate) unsafe fn from_region(region: Region<D>, offset: usize, layout: L) -> Result<Self> {
        let description = &mut { Description::SCALAR };
        layout.describe(description)?;
        description.check_bounds(offset, region.len)?;
        Ok(Self { handle: region.handle, offset, layout, borrow: PhantomData })
    }

    /// # Safety
    /// As [`View::from_region`], and the layout has passed its checks against this memory.
    #[inline]
    pub(crate) unsafe fn unchecked(handle: D::Handle, layout: L) -> Self {
        Self { handle, offset: 0, layout, borrow: PhantomData }
    }

    /// The layout.
    pub fn layout(&self) -> &L {
        &self.layout
    }

    /// The extent of each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.layout.description().axes().iter().map(|axis| axis.extent).collect()
    }

    pub(crate) fn handle(&self) -> D::Handle {
        self.handle
    }

    /// The same view, with its layout as a value.
    pub(crate) fn to_any(self) -> Result<View<'a, D, T, AnyLayout>> {
        self.rearranged(|layout| layout.to_any())
    }

    /// The same memory under another type's name, which only a `Converted` may hold.
    pub(super) fn renamed<U>(self) -> View<'a, D, U, L> {
        View { handle: self.handle, offset: self.offset, layout: self.layout, borrow: PhantomData }
    }

    /// The layout's description, with the view's offset in it.
    #[inline]
    pub(crate) fn description(&self) -> Description {
        let mut description = Description::SCALAR;
        self.describe(&mut description);
        description
    }

    /// Turns `Description::SCALAR` into [`View::description`].
    #[inline]
    pub(crate) fn describe(&self, description: &mut Description) {
        require(self.layout.describe(description));
        // No element vouches for an empty view's offset, and a back end may form a pointer there.
        description.offset = match description.is_empty() {
            true => 0,
            false => description.offset.wrapping_add_unsigned(self.offset),
        };
    }
}

macro_rules! view {
    ($layout:ty) => { View<'a, D, T, $layout> };
}

/// The same memory through a rearranged layout, with no copy.
impl<'a, D: Device, T, L: Layout> View<'a, D, T, L> {
    forward_rearrangements!(L => view);
    forward_rearrangements!(L => view: broadcast(shape: S: Dims) -> Broadcast;);

    /// A rearrangement names no new place, so the bounds still hold.
    #[inline]
    pub(super) fn rearranged<M>(
        self,
        rearrange: impl FnOnce(L) -> Result<M>,
    ) -> Result<View<'a, D, T, M>> {
        let Self { handle, offset, layout, borrow } = self;
        Ok(View { handle, offset, layout: rearrange(layout)?, borrow })
    }
}

impl<D: Device, T, L: Copy> Clone for View<'_, D, T, L> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: Device, T, L: Copy> Copy for View<'_, D, T, L> {}

impl<D: Device, T, L: fmt::Debug> fmt::Debug for View<'_, D, T, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("offset", &self.offset).field("layout", &self.layout).finish()
    }
}
