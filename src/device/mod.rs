//! The calls that every device offers.

mod chain;
pub(crate) mod check;
mod frame;

use self::check::Static;
use crate::element::Element;
use crate::memory::{Backend, BufferMut};
use crate::op::lower::Chain;
use crate::op::{Reduction, ReductionInto, Transform};
use crate::{Dims, Layout, Result, View, ViewMut};

pub(crate) mod public {
    pub use super::Device;
}

/// Where buffers live and operations run: the [`Cpu`](crate::Cpu), or a GPU. The trait is sealed.
///
/// A call is checked before anything is written, and at build time where its layouts and axes are
/// static. On a GPU, the calls that return no data are queued in order and may finish later.
///
/// ```
/// use tilex::{Cpu, Device, RowMajor, View, ViewMut, op};
///
/// fn row_norms<D: Device>(dev: &D, host: &[f32], columns: usize) -> tilex::Result<Vec<f32>> {
///     let rows = host.len() / columns;
///     let (input, mut norms) = (dev.upload(host)?, dev.zeros::<f32>(rows)?);
///     let mut result = ViewMut::new(&mut norms, RowMajor::new((rows,)))?;
///     let matrix = View::new(&input, RowMajor::new((rows, columns)))?;
///     dev.reduce_axes(op::Square.then(op::Sum), matrix, [1], result.reborrow())?;
///     dev.transform_in_place(op::Sqrt, result)?;
///     dev.download(&norms)
/// }
///
/// assert_eq!(row_norms(&Cpu::new(), &[3.0, 4.0, 5.0, 12.0], 2)?, [5.0, 13.0]);
/// # Ok::<(), tilex::Error>(())
/// ```
pub trait Device: Backend + Sized {
    /// Memory that this device owns. On the CPU it is a `Vec`.
    type Buffer<T: Element>: BufferMut<Device = Self, Element = T> + Send + Sync;

    /// Copies `values` into a new buffer.
    ///
    /// # Errors
    /// If there is not enough memory, or the device fails.
    fn upload<T: Element>(&self, values: &[T]) -> Result<Self::Buffer<T>>;

    /// Makes a buffer of `len` zeros.
    ///
    /// # Errors
    /// If there is not enough memory, or the device fails.
    fn zeros<T: Element>(&self, len: usize) -> Result<Self::Buffer<T>>;

    /// Waits for earlier calls, and copies `buffer` to the host.
    ///
    /// # Errors
    /// If the host has not enough memory, or the device fails.
    fn download<T: Element>(&self, buffer: &Self::Buffer<T>) -> Result<Vec<T>>;

    /// Waits until every earlier call has finished.
    ///
    /// # Errors
    /// If the device fails.
    fn synchronize(&self) -> Result<()>;

    /// Reduces a whole view to one value, and waits for it.
    ///
    /// To leave the value on the device, give [`reduce_axes`](Device::reduce_axes) every axis and
    /// a destination of rank 0.
    ///
    /// ```
    /// use tilex::{Cpu, Device, RowMajor, View, op};
    ///
    /// let view = View::new(&[200_u8, 250, 50], RowMajor::new((3,)))?;
    /// assert_eq!(Cpu::new().reduce(op::Sum, view)?, 500_u64);
    /// assert_eq!(Cpu::new().reduce(op::Max, view)?, 250_u8);
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a maximum, a minimum or a position is asked of an empty view, a `Clamp` has bad bounds,
    /// or the device fails.
    #[inline]
    fn reduce<O: Reduction<T>, T: Element, L: Layout>(
        &self,
        operator: O,
        source: View<'_, Self, T, L>,
    ) -> Result<O::Output> {
        // Named here, a chain that is too long is reported at the caller's line.
        let _ = O::STEPS;
        const {
            if let (Some(source), Some(reduction)) = (&L::STATIC, O::REDUCTION) {
                let reduced = check::every_axis(source.rank);
                check::require(check::results(source, reduced, reduction, <O::Output>::KIND));
            }
        }
        let chain = Chain::new::<T, O::Output, O>(operator);
        // SAFETY: the view was checked against memory that it still borrows.
        let bytes =
            unsafe { chain::run_to_host(self, &chain, (source.handle(), &source.description()))? };
        // SAFETY: no element has more than 16 bytes, and any bits are a valid one.
        Ok(unsafe { bytes.as_ptr().cast::<O::Output>().read_unaligned() })
    }

    /// Reduces `axes` of the source. The destination has the other axes, in order, and each result is
    /// converted once to its type.
    ///
    /// The axes, in any order, are an array or a slice, checked at the call, or a tuple of
    /// constants, checked at the build.
    ///
    /// ```
    /// use tilex::{Const, Cpu, Device, RowMajor, View, ViewMut, op};
    ///
    /// let matrix = View::new(&[1, 9, 2, 3, 4, 5], RowMajor::new((2, 3)))?;
    /// let mut best = [0_u8; 2];
    /// let destination = ViewMut::new(&mut best, RowMajor::new((2,)))?;
    /// Cpu::new().reduce_axes(op::ArgMax, matrix, (Const::<1>,), destination)?;
    /// assert_eq!(best, [1, 2]);
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// For each cause in [`CallError`](crate::CallError), or if the device fails.
    #[inline]
    fn reduce_axes<O, T: Element, U: Element, S: Layout, A: Dims, L: Layout>(
        &self,
        operator: O,
        source: View<'_, Self, T, S>,
        axes: A,
        destination: ViewMut<'_, Self, U, L>,
    ) -> Result<()>
    where
        O: ReductionInto<T, U>,
    {
        let _ = O::STEPS;
        const { Static::of::<O, U, S, L>().require_axes::<A>() }
        let (from, to) = (source.description(), destination.description());
        let reduced = check::axis_set(axes, from.rank)?;
        let chain = Chain::new::<T, U, O>(operator);
        // SAFETY: both views were checked against memory that they still borrow, the destination exclusively.
        unsafe {
            chain::run(self, &chain, (source.handle(), &from), reduced, (destination.handle(), &to))
        }
    }

    /// Writes each element of the source, transformed and converted, to the same index of the
    /// destination. Where the layouts differ this is also a transpose, a repack or a gather.
    ///
    /// ```
    /// use tilex::{Cpu, Device, RowMajor, View, ViewMut, op};
    ///
    /// let mut quantised = [0_i8; 3];
    /// Cpu::new().transform(
    ///     op::Affine { scale: 100.0, shift: 0.0 }.then(op::Round),
    ///     View::new(&[0.009_f32, -0.5, 7.0], RowMajor::new((3,)))?,
    ///     ViewMut::new(&mut quantised, RowMajor::new((3,)))?,
    /// )?;
    /// assert_eq!(quantised, [1, -50, 127]);
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the shapes differ, a `Clamp` has bad bounds, or the device fails.
    #[inline]
    fn transform<O: Transform<T, U>, T: Element, U: Element, S: Layout, L: Layout>(
        &self,
        operator: O,
        source: View<'_, Self, T, S>,
        destination: ViewMut<'_, Self, U, L>,
    ) -> Result<()> {
        let _ = O::STEPS;
        const { Static::of::<O, U, S, L>().require(0) }
        let (from, to) = (source.description(), destination.description());
        let chain = Chain::new::<T, U, O>(operator);
        // SAFETY: both views were checked against memory that they still borrow, the destination exclusively.
        unsafe {
            chain::run(self, &chain, (source.handle(), &from), 0, (destination.handle(), &to))
        }
    }

    /// Replaces each element by its transform, converted back to its own type.
    ///
    /// # Errors
    /// If a `Clamp` has bad bounds, or the device fails.
    #[inline]
    fn transform_in_place<O: Transform<T>, T: Element, L: Layout>(
        &self,
        operator: O,
        view: ViewMut<'_, Self, T, L>,
    ) -> Result<()> {
        let _ = O::STEPS;
        let chain = Chain::new::<T, T, O>(operator);
        // SAFETY: the view was checked against memory that it borrows exclusively.
        unsafe { chain::run_in_place(self, &chain, (view.handle(), &view.description())) }
    }
}
