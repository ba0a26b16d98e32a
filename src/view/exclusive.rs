//! A view that is written.

use core::fmt;
use core::marker::PhantomData;

use super::shared::View;
use crate::error::build::require_at_build;
use crate::layout::derived::{Sliced, forward_rearrangements};
use crate::layout::description::Description;
use crate::layout::proof::settle_overlap;
use crate::memory::{BufferMut, Region};
use crate::{AnyLayout, Const, Device, Dim, IntoLayout, Layout, LayoutError, Result};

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
pub struct ViewMut<'a, D: Device, T, L> {
    /// Never handed out for longer than a borrow of `self`.
    view: View<'a, D, T, L>,
    /// Whether `T` takes half a byte. It is a value since the rearrangements have no bound on `T`.
    is_half_byte: bool,
    exclusive: PhantomData<&'a mut [T]>,
}

/// The two sides of a split.
type Part<'a, D, T, L, A> = ViewMut<'a, D, T, Sliced<L, A, usize, usize, Const<1>>>;
type Parts<'a, D, T, L, A> = (Part<'a, D, T, L, A>, Part<'a, D, T, L, A>);

impl<'a, D: Device, T, L: Layout> ViewMut<'a, D, T, L> {
    pub(crate) const DISTINCT_IF_STATIC: () = {
        if let Some(description) = &L::STATIC {
            require_at_build(description.check_distinct());
        }
    };

    /// Views `buffer` from its start, through a layout or a shape. It may be longer than they need.
    ///
    /// # Errors
    /// If the layout overflows, reaches outside the buffer, or may overlap itself.
    #[inline]
    pub fn new<B>(buffer: &'a mut B, layout: impl IntoLayout<Layout = L>) -> Result<Self>
    where
        B: BufferMut<Device = D, Element = T> + ?Sized,
    {
        // Named here, a build error points at the caller's line.
        let () = Self::DISTINCT_IF_STATIC;
        // SAFETY: the whole buffer is borrowed exclusively for `'a`.
        unsafe { Self::from_region(buffer.region_mut(), 0, layout.into_layout()?) }
    }

    /// Views `buffer` from element `offset`. The offset is never baked into a kernel.
    ///
    /// # Errors
    /// If the layout overflows, reaches outside the buffer, or may overlap itself.
    #[inline]
    pub fn with_offset<B>(
        buffer: &'a mut B,
        offset: usize,
        layout: impl IntoLayout<Layout = L>,
    ) -> Result<Self>
    where
        B: BufferMut<Device = D, Element = T> + ?Sized,
    {
        let () = Self::DISTINCT_IF_STATIC;
        // SAFETY: the whole buffer is borrowed exclusively for `'a`.
        unsafe { Self::from_region(buffer.region_mut(), offset, layout.into_layout()?) }
    }

    /// # Safety
    /// For `'a`, each place of the region that the layout names holds a `T` that nothing else reads
    /// or writes.
    #[inline]
    pub(crate) unsafe fn from_region(region: Region<D>, offset: usize, layout: L) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::checked(region, offset, layout, false) }
    }

    /// # Safety
    /// As [`ViewMut::from_region`], and `is_half_byte` is true of `T`.
    #[inline]
    pub(super) unsafe fn checked(
        region: Region<D>,
        offset: usize,
        layout: L,
        is_half_byte: bool,
    ) -> Result<Self> {
        let description = &mut { Description::SCALAR };
        layout.describe(description)?;
        description.check_bounds(offset, region.len)?;
        description.offset = description.offset.wrapping_add_unsigned(offset);
        check_destination(description, is_half_byte)?;
        let view = View { handle: region.handle, offset, layout, borrow: PhantomData };
        Ok(Self { view, is_half_byte, exclusive: PhantomData })
    }

    /// # Safety
    /// As [`ViewMut::from_region`], and the layout has passed its checks against this memory.
    #[inline]
    pub(crate) unsafe fn unchecked(handle: D::Handle, layout: L) -> Self {
        let view = View { handle, offset: 0, layout, borrow: PhantomData };
        Self { view, is_half_byte: false, exclusive: PhantomData }
    }

    /// The same view for a shorter time, to pass to a call and still have this one after.
    pub fn reborrow(&mut self) -> ViewMut<'_, D, T, L> {
        ViewMut { view: self.view, is_half_byte: self.is_half_byte, exclusive: PhantomData }
    }

    /// The same elements, to be read.
    pub fn as_view(&self) -> View<'_, D, T, L> {
        self.view
    }

    /// The layout.
    pub fn layout(&self) -> &L {
        self.view.layout()
    }

    /// The extent of each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.view.shape()
    }

    /// Divides the elements in two: those before `index` along `axis`, and the rest.
    ///
    /// The parts can be two outputs of one call, or go to different threads.
    ///
    /// ```
    /// use tilex::{Cpu, Device};
    ///
    /// let dev = Cpu::new();
    /// let mut x = dev.tensor(&[1, 2, 3, 4], (4,))?;
    /// dev.map(x.view_mut().split_at(0, 2)?, |(front, back)| {
    ///     front.set(-back.get());
    ///     back.set(front.get());
    /// })?;
    /// assert_eq!(dev.read(&x)?, [-3, -4, 1, 2]);
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such axis, `index` is past its extent, or a part would own half a byte.
    pub fn split_at<A: Dim>(self, axis: A, index: usize) -> Result<Parts<'a, D, T, L, A>> {
        // No two elements share a place, in a tile either, so parts with different indices share none.
        let view = View { handle: D::split(self.view.handle), ..self.view };
        let part = |start, len| ViewMut { view, ..self }.slice(axis, start, len, Const::<1>);
        let front = part(0, index)?;
        let extent = view.layout.description().axes[axis.argument().value].extent;
        Ok((front, part(index, extent - index)?))
    }

    /// The same view, with its layout as a value.
    pub(crate) fn into_any(self) -> Result<ViewMut<'a, D, T, AnyLayout>> {
        let Self { view, is_half_byte, exclusive } = self;
        Ok(ViewMut { view: view.to_any()?, is_half_byte, exclusive })
    }

    /// As [`View::renamed`].
    pub(super) fn renamed<U>(self) -> ViewMut<'a, D, U, L> {
        ViewMut {
            view: self.view.renamed(),
            is_half_byte: self.is_half_byte,
            exclusive: PhantomData,
        }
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
impl<'a, D: Device, T, L: Layout> ViewMut<'a, D, T, L> {
    forward_rearrangements!(L => view);

    /// A rearrangement may name a place twice, or leave out half of a byte.
    #[inline]
    fn rearranged<M: Layout>(
        self,
        rearrange: impl FnOnce(L) -> Result<M>,
    ) -> Result<ViewMut<'a, D, T, M>> {
        let () = ViewMut::<D, T, M>::DISTINCT_IF_STATIC;
        let view = self.view.rearranged(rearrange)?;
        check_destination(&mut view.description(), self.is_half_byte)?;
        Ok(ViewMut { view, is_half_byte: self.is_half_byte, exclusive: PhantomData })
    }
}

/// Checks that no two elements share a place, and that no byte is shared with another view.
#[inline]
fn check_destination(description: &mut Description, is_half_byte: bool) -> Result<(), LayoutError> {
    if let (false, Some(tile)) = (description.is_empty(), &mut description.tile) {
        settle_overlap(tile)?;
    }
    description.check_distinct()?;
    if is_half_byte { description.check_whole_bytes() } else { Ok(()) }
}

impl<D: Device, T, L: fmt::Debug> fmt::Debug for ViewMut<'_, D, T, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let View { offset, layout, .. } = &self.view;
        f.debug_struct("ViewMut").field("offset", offset).field("layout", layout).finish()
    }
}
