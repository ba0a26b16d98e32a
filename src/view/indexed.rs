//! Operands that are not streamed through a layout: tables, ragged rows and indices.

use core::fmt;
use core::marker::PhantomData;

use crate::element::kind::Kind;
use crate::layout::description::{Description, MAX_RANK};
use crate::memory::Backend;
use crate::{CallError, Device, Integer, Layout, LayoutError, Result, Shape, View, ViewMut};

/// A [`View`] or a [`ViewMut`] as an operand that a formula reaches at coordinates. It takes no part in broadcasting.
///
/// The closure gets a [`Table`](crate::Table) or a [`TableMut`](crate::TableMut).
#[derive(Clone, Copy, Debug)]
pub struct AsTable<V>(pub(crate) V);

/// A [`View`] or a [`ViewMut`] whose first axis is cut into rows of any length. See [`View::ragged`].
pub struct Ragged<'a, D: Device, V> {
    pub(crate) view: V,
    pub(crate) offsets: Offsets<D>,
    borrow: PhantomData<&'a [u8]>,
}

/// A view of the offsets of ragged rows, without its types. It has rank 1 and an element.
pub struct Offsets<D: Backend> {
    pub handle: D::Handle,
    pub layout: Description,
    pub kind: Kind,
}

/// An input with no memory, on the device `D`. See [`indices`].
pub struct Indices<D, S> {
    pub(crate) shape: S,
    device: PhantomData<fn() -> D>,
}

/// An input of this shape whose elements are their own row-major indices, as `u64`. It takes no memory.
///
/// It broadcasts as any input does, so it also gives a call a shape that no other operand has.
///
/// ```
/// use tilex::{Cpu, Device, indices};
///
/// let dev = Cpu::new();
/// let mut y = dev.zero_tensor::<u8, _>((2, 3))?;
/// dev.map((indices((2, 3)), indices((3,)), &mut y), |(i, column, y)| y.set(i * 10 + column))?;
/// assert_eq!(dev.read(&y)?, [0, 11, 22, 30, 41, 52]);
/// # Ok::<(), tilex::Error>(())
/// ```
pub fn indices<D, S: Shape>(shape: S) -> Indices<D, S> {
    Indices { shape, device: PhantomData }
}

impl<D: Device, T, L: Layout> View<'_, D, T, L> {
    /// The view as an operand that a formula reads at coordinates. The closure gets a [`Table`](crate::Table).
    pub fn table(self) -> AsTable<Self> {
        AsTable(self)
    }

    /// The view as an operand whose first axis is two: rows, and places in a row.
    ///
    /// Row `r` has the elements from `offsets[r]` to below `offsets[r + 1]`, and elements in no row are not used. The
    /// offsets are a view or a `&Tensor`. All ragged operands of a call share them, and other operands have extent 1
    /// along the places. Offsets that fall, are negative or pass the end are a [`DataError`](crate::DataError).
    ///
    /// ```
    /// use tilex::{Cpu, Device};
    ///
    /// let dev = Cpu::new();
    /// let (x, offsets) = (dev.tensor(&[3, 7, 2, 50], (4,))?, dev.tensor(&[0_u32, 2, 2, 3], (4,))?);
    /// let mut sums = dev.zero_tensor::<i32, _>((3,))?;
    /// dev.map_axes((x.view().ragged(&offsets)?, &mut sums), [1], |(x, y)| y.set(x.sum()))?;
    /// assert_eq!(dev.read(&sums)?, [10, 0, 2]);
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless the offsets have rank 1 and an element, and the view has a rank from 1 to 15.
    pub fn ragged<'b, I: Integer, M: Layout>(
        self,
        offsets: impl Into<View<'b, D, I, M>>,
    ) -> Result<Ragged<'b, D, Self>> {
        Ragged::new(self.description().rank, self, offsets.into())
    }
}

impl<D: Device, T, L: Layout> ViewMut<'_, D, T, L> {
    /// The view as an operand that a formula writes at coordinates. The closure gets a [`TableMut`](crate::TableMut).
    pub fn table_mut(self) -> AsTable<Self> {
        AsTable(self)
    }

    /// As [`View::ragged`]. Elements in no row are not written.
    ///
    /// # Errors
    /// As [`View::ragged`].
    pub fn ragged<'b, I: Integer, M: Layout>(
        self,
        offsets: impl Into<View<'b, D, I, M>>,
    ) -> Result<Ragged<'b, D, Self>> {
        Ragged::new(self.description().rank, self, offsets.into())
    }
}

impl<'a, D: Device, V> Ragged<'a, D, V> {
    fn new<I: Integer, M: Layout>(
        rank: usize,
        view: V,
        offsets: View<'a, D, I, M>,
    ) -> Result<Self> {
        let layout = offsets.description();
        check_ragged(rank, &layout)?;
        let offsets = Offsets { handle: offsets.handle(), layout, kind: I::KIND };
        Ok(Ragged { view, offsets, borrow: PhantomData })
    }
}

fn check_ragged(rank: usize, offsets: &Description) -> Result<()> {
    if rank == 0 {
        Err(LayoutError::NoSuchAxis { axis: 0, rank }.into())
    } else if rank == MAX_RANK {
        Err(LayoutError::RankTooHigh { rank: rank + 1 }.into())
    } else if offsets.rank != 1 || offsets.is_empty() {
        Err(CallError::OffsetsShape { rank: offsets.rank, len: offsets.len() }.into())
    } else {
        Ok(())
    }
}

impl<D: Backend> Offsets<D> {
    /// Whether both name the same places.
    pub fn is_same(&self, other: &Self) -> bool {
        let places = |layout: &Description| {
            let axis = &layout.axes[0];
            let start = (layout.offset, layout.tile, layout.tile_start);
            (start, axis.extent, axis.stride, axis.tile_stride)
        };
        D::is_same_buffer(self.handle, other.handle)
            && self.kind == other.kind
            && places(&self.layout) == places(&other.layout)
    }
}

impl<D: Backend> Clone for Offsets<D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: Backend> Copy for Offsets<D> {}

impl<D: Device, V: Copy> Clone for Ragged<'_, D, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: Device, V: Copy> Copy for Ragged<'_, D, V> {}

impl<D: Device, V: fmt::Debug> fmt::Debug for Ragged<'_, D, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.offsets.layout.len() - 1;
        f.debug_struct("Ragged").field("view", &self.view).field("rows", &rows).finish()
    }
}

impl<D, S: Copy> Clone for Indices<D, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D, S: Copy> Copy for Indices<D, S> {}

impl<D, S: Shape> fmt::Debug for Indices<D, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Indices").field(&self.shape.argument()).finish()
    }
}
