//! A buffer that knows its layout.

use std::fmt;

use crate::explain::DryBuffer;
use crate::{
    AsTable, Buffer, BufferMut, CallError, Device, Element, IntoLayout, Layout, Result, View,
    ViewMut,
};

pub(crate) mod public {
    pub use super::{OwnedBuffer, Tensor};
}

/// A buffer of `T` on the device `D`, with the layout `L`.
///
/// [`Device::tensor`] and [`Device::zero_tensor`] make one. In a formula, `&tensor` is an input and
/// `&mut tensor` an output. Its layout passes the checks of a [`ViewMut`], so to broadcast it, take a view.
///
/// ```
/// use tilex::{Cpu, Device};
///
/// let dev = Cpu::new();
/// let matrix = dev.tensor(&[1, 2, 3, 4, 5, 6], (2, 3))?;
/// assert_eq!(matrix.shape(), [2, 3]);
/// assert_eq!(dev.read(matrix.view().permute([1, 0])?)?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), tilex::Error>(())
/// ```
pub struct Tensor<D: Device, T: Element, L> {
    /// Never lent out mutably, since a `Vec` could then shrink.
    buffer: D::Buffer<T>,
    layout: L,
}

impl<D: Device, T: Element, L: Layout> Tensor<D, T, L> {
    /// Joins a buffer to a layout or a shape, with no copy.
    ///
    /// ```
    /// use tilex::{ColMajor, Cpu, Device, Tensor};
    ///
    /// let matrix = Tensor::from_buffer(vec![1, 2, 3, 4], ColMajor::new((2, 2)))?;
    /// assert_eq!(Cpu::new().read(&matrix)?, [1, 3, 2, 4]);
    /// assert_eq!(matrix.into_buffer(), [1, 2, 3, 4]);
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`ViewMut::new`], or if a shape has fewer elements than the buffer. The buffer is then dropped.
    pub fn from_buffer<B, S>(mut buffer: B, layout: S) -> Result<Self>
    where
        B: BufferMut<Device = D, Element = T>,
        D: Device<Buffer<T> = B>,
        S: IntoLayout<Layout = L>,
    {
        // Named here, a build error points at the caller's line.
        let () = ViewMut::<D, T, L>::DISTINCT_IF_STATIC;
        let (layout, found) = (layout.into_layout()?, buffer.region().len);
        let expected = layout.to_any()?.len();
        if S::IS_SHAPE && found != expected {
            return Err(CallError::LengthMismatch { expected, found }.into());
        }
        ViewMut::new(&mut buffer, layout)?;
        Ok(Tensor { buffer, layout })
    }

    /// A copy with the same layout, gaps included. [`Device::copy`] makes a dense one, of a view too.
    ///
    /// # Errors
    /// If there is not enough memory, or the device fails.
    pub fn try_clone(&self, device: &D) -> Result<Self> {
        let whole = (self.buffer.len(),);
        let mut buffer = device.zeros(whole.0)?;
        let operands = (View::new(&self.buffer, whole)?, ViewMut::new(&mut buffer, whole)?);
        device.map(operands, |(x, y)| y.copy(x))?;
        Ok(Tensor { buffer, layout: self.layout })
    }

    /// Its buffer, to see through another layout or to lend to other code.
    pub fn buffer(&self) -> &D::Buffer<T> {
        &self.buffer
    }

    /// Gives up the layout, and keeps the buffer.
    pub fn into_buffer(self) -> D::Buffer<T> {
        self.buffer
    }

    /// The layout.
    pub fn layout(&self) -> &L {
        &self.layout
    }

    /// The extent of each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.view().shape()
    }

    /// All its elements, to be read or rearranged.
    #[inline]
    pub fn view(&self) -> View<'_, D, T, L> {
        // SAFETY: the layout was checked against the buffer, which is borrowed.
        unsafe { View::unchecked(self.buffer.region().handle, self.layout) }
    }

    /// All its elements, to be written or rearranged.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_, D, T, L> {
        // SAFETY: the layout was checked as a destination's against the buffer, which is borrowed exclusively.
        unsafe { ViewMut::unchecked(self.buffer.region_mut().handle, self.layout) }
    }

    /// The tensor as an operand that a formula reads at coordinates. The closure gets a [`Table`](crate::Table).
    #[inline]
    pub fn table(&self) -> AsTable<View<'_, D, T, L>> {
        self.view().table()
    }

    /// The tensor as an operand that a formula writes at coordinates. The closure gets a [`TableMut`](crate::TableMut).
    #[inline]
    pub fn table_mut(&mut self) -> AsTable<ViewMut<'_, D, T, L>> {
        self.view_mut().table_mut()
    }
}

impl<'a, D: Device, T: Element, L: Layout> From<&'a Tensor<D, T, L>> for View<'a, D, T, L> {
    fn from(tensor: &'a Tensor<D, T, L>) -> Self {
        tensor.view()
    }
}

impl<'a, D: Device, T: Element, L: Layout> From<&'a mut Tensor<D, T, L>> for ViewMut<'a, D, T, L> {
    fn from(tensor: &'a mut Tensor<D, T, L>) -> Self {
        tensor.view_mut()
    }
}

impl<D: Device, T: Element, L: fmt::Debug> fmt::Debug for Tensor<D, T, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tensor")
            .field("element", &T::KIND.name())
            .field("layout", &self.layout)
            .finish()
    }
}

/// A [`Device::Buffer`], for code that is generic over the device. The trait is sealed.
///
/// ```
/// use tilex::{Cpu, Device, OwnedBuffer};
///
/// fn twice_as_long<D: Device>(dev: &D, buffer: &D::Buffer<f32>) -> tilex::Result<D::Buffer<f32>> {
///     dev.zeros(2 * buffer.len())
/// }
///
/// assert_eq!(twice_as_long(&Cpu::new(), &vec![1.0; 3])?, [0.0; 6]);
/// # Ok::<(), tilex::Error>(())
/// ```
// On `Buffer`, these would shadow an array's own `len`, which is a `const fn`.
pub trait OwnedBuffer: BufferMut + Send + Sync {
    /// The number of elements.
    fn len(&self) -> usize {
        self.region().len
    }

    /// Whether it has no elements.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<T: Element> OwnedBuffer for Vec<T> {}
impl<T: Element> OwnedBuffer for DryBuffer<T> {}
#[cfg(feature = "cuda")]
impl<T: Element> OwnedBuffer for crate::CudaBuffer<T> {}
