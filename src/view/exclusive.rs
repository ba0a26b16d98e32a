//! A view that is written.

use core::fmt;
use core::marker::PhantomData;

use super::shared::View;
use crate::expr::constant::require;
use crate::layout::derived::forward_rearrangements;
use crate::layout::description::Description;
use crate::layout::proof::settle_overlap;
use crate::memory::{Backend, BufferMut, Region};
use crate::{Layout, LayoutError, Result};

/// Elements of type `T` on the device `D`, to be written through the layout `L`.
///
/// Beyond a [`View`]'s checks, no two elements may share a place: each stride, by magnitude, must
/// pass the span of the smaller ones, and a tile must be injective. For a static layout, that is
/// checked at build time. The gaps between the elements are never written.
///
/// ```
/// use tilex::{Strided, ViewMut};
///
/// let mut data = vec![0.0_f32; 8];
/// assert!(ViewMut::new(&mut data, Strided::new((2, 2), (4, 1))).is_ok());
/// assert!(ViewMut::new(&mut data, Strided::new((2, 2), (0, 1))).is_err());
/// ```
pub struct ViewMut<'a, D: Backend, T, L> {
    /// Never handed out for longer than a borrow of `self`.
    view: View<'a, D, T, L>,
    exclusive: PhantomData<&'a mut [T]>,
}

impl<'a, D: Backend, T, L: Layout> ViewMut<'a, D, T, L> {
    const DISTINCT_IF_STATIC: () = {
        if let Some(description) = &L::STATIC {
            require(description.check_distinct());
        }
    };

    /// Views `buffer` from its start.
    ///
    /// # Errors
    /// If the layout overflows, reaches outside the buffer, or may overlap itself.
    #[inline]
    pub fn new<B>(buffer: &'a mut B, layout: L) -> Result<Self>
    where
        B: BufferMut<Device = D, Element = T> + ?Sized,
    {
        // Named here, a build error points at the caller's line.
        let () = Self::DISTINCT_IF_STATIC;
        // SAFETY: the whole buffer is borrowed exclusively for `'a`.
        unsafe { Self::from_region(buffer.region_mut(), 0, layout) }
    }

    /// Views `buffer` from element `offset`. The offset is never baked into a kernel.
    ///
    /// # Errors
    /// If the layout overflows, reaches outside the buffer, or may overlap itself.
    #[inline]
    pub fn with_offset<B>(buffer: &'a mut B, offset: usize, layout: L) -> Result<Self>
    where
        B: BufferMut<Device = D, Element = T> + ?Sized,
    {
        let () = Self::DISTINCT_IF_STATIC;
        // SAFETY: the whole buffer is borrowed exclusively for `'a`.
        unsafe { Self::from_region(buffer.region_mut(), offset, layout) }
    }

    /// # Safety
    /// For `'a`, each place of the region that the layout names holds a `T` that nothing else reads
    /// or writes.
    #[inline]
    pub(crate) unsafe fn from_region(region: Region<D>, offset: usize, layout: L) -> Result<Self> {
        let description = &mut { Description::SCALAR };
        layout.describe(description)?;
        description.check_bounds(offset, region.len)?;
        check_destination(description)?;
        let view = View { handle: region.handle, offset, layout, borrow: PhantomData };
        Ok(Self { view, exclusive: PhantomData })
    }

    /// The same view for a shorter time, to pass to a call and still have this one after.
    pub fn reborrow(&mut self) -> ViewMut<'_, D, T, L> {
        ViewMut { view: self.view, exclusive: PhantomData }
    }

    /// The same elements, to be read.
    pub fn as_view(&self) -> View<'_, D, T, L> {
        self.view
    }

    /// The layout.
    pub fn layout(&self) -> &L {
        self.view.layout()
    }

    pub(crate) fn handle(&self) -> D::Handle {
        self.view.handle()
    }

    #[inline]
    pub(crate) fn description(&self) -> Description {
        self.view.description()
    }
}

macro_rules! view {
    ($layout:ty) => { ViewMut<'a, D, T, $layout> };
}

/// The same memory through a rearranged layout, with no copy. Windows that overlap are refused.
impl<'a, D: Backend, T, L: Layout> ViewMut<'a, D, T, L> {
    forward_rearrangements!(L => view);

    /// A rearrangement may name a place twice.
    #[inline]
    fn rearranged<M: Layout>(
        self,
        rearrange: impl FnOnce(L) -> Result<M>,
    ) -> Result<ViewMut<'a, D, T, M>> {
        let () = ViewMut::<D, T, M>::DISTINCT_IF_STATIC;
        let view = self.view.rearranged(rearrange)?;
        check_destination(&mut view.description())?;
        Ok(ViewMut { view, exclusive: PhantomData })
    }
}

/// Checks that no two elements share a place.
#[inline]
fn check_destination(description: &mut Description) -> Result<(), LayoutError> {
    if let (false, Some(tile)) = (description.is_empty(), &mut description.tile) {
        settle_overlap(tile)?;
    }
    description.check_distinct()
}

impl<D: Backend, T, L: fmt::Debug> fmt::Debug for ViewMut<'_, D, T, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let View { offset, layout, .. } = &self.view;
        f.debug_struct("ViewMut").field("offset", offset).field("layout", layout).finish()
    }
}
