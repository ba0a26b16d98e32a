//! ndarray's arrays, as views on the [`Cpu`] with no copy, or copied to and from tensors on any device.
//!
//! Any strides serve: reversed, stepped and broadcast. A view borrows only the array's own elements,
//! so other threads may write what lies between them.
//!
//! ```
//! use tilex::interop::ndarray_017::ndarray::{Array1, array, s};
//! use tilex::interop::ndarray_017::{view, view_mut};
//! use tilex::{Cpu, Device, op};
//!
//! let matrix = array![[1, 2, 3], [4, 5, 6]];
//! let mut sums = Array1::<i64>::zeros(2);
//! let corners = view(matrix.slice(s![..;-1, ..;2]))?;
//! Cpu::new().reduce_axes(op::Sum, corners, [1], view_mut(&mut sums)?)?;
//! assert_eq!(sums, array![10, 4]);
//! # Ok::<(), tilex::Error>(())
//! ```

pub use ndarray;
use ndarray::{ArrayD, ArrayView, ArrayViewMut, Dimension};

use crate::cpu::Address;
use crate::layout::description::MAX_RANK;
use crate::memory::Region;
use crate::{
    AnyLayout, Cpu, Device, Element, Layout, LayoutError, Result, Storable, Tensor, View, ViewMut,
};

/// Views an [`ArrayView`], or a reference to an array.
///
/// # Errors
/// If it has more than 16 axes.
pub fn view<'a, T: Element, D: Dimension>(
    array: impl Into<ArrayView<'a, T, D>>,
) -> Result<View<'a, Cpu, T, AnyLayout>> {
    let array = array.into();
    let (region, layout) = locate(array.as_ptr().cast_mut(), array.shape(), array.strides())?;
    // SAFETY: the layout names exactly the array's elements, which it borrows for `'a`.
    unsafe { View::from_region(region, 0, layout) }
}

/// Views an [`ArrayViewMut`], or a mutable reference to an array, to write it.
///
/// # Errors
/// If it has more than 16 axes.
pub fn view_mut<'a, T: Element, D: Dimension>(
    array: impl Into<ArrayViewMut<'a, T, D>>,
) -> Result<ViewMut<'a, Cpu, T, AnyLayout>> {
    let mut array = array.into();
    let (region, layout) = locate(array.as_mut_ptr(), array.shape(), array.strides())?;
    // SAFETY: the layout names exactly the array's elements, whose exclusive borrow for `'a` ends up in the view.
    unsafe { ViewMut::from_region(region, 0, layout) }
}

/// Copies an [`ArrayView`], or a reference to an array, into a row-major tensor.
///
/// # Errors
/// If it has more than 16 axes, or as [`Device::tensor`].
pub fn to_tensor<'a, Dev: Device, T: Element, D: Dimension>(
    device: &Dev,
    array: impl Into<ArrayView<'a, T, D>>,
) -> Result<Tensor<Dev, T, AnyLayout>> {
    let array = array.into();
    match array.as_slice() {
        Some(values) => device.tensor(values, array.shape()),
        None => device.tensor(&Cpu::new().read(view(array.view())?)?, array.shape()),
    }
}

/// Waits for earlier calls, and copies a view or a `&Tensor` into an array.
///
/// # Errors
/// As [`Device::read`].
pub fn to_array<'a, Dev: Device, T: Storable, L: Layout>(
    device: &Dev,
    source: impl Into<View<'a, Dev, T, L>>,
) -> Result<ArrayD<T>> {
    let source = source.into();
    let array = ArrayD::from_shape_vec(source.shape(), device.read(source)?);
    Ok(array.expect("`read` gives each element, and its dense layout has ndarray's limit on size"))
}

/// The memory from an array's lowest element to its highest, and the array's layout in it.
fn locate<T>(
    first: *mut T,
    shape: &[usize],
    strides: &[isize],
) -> Result<(Region<Cpu>, AnyLayout)> {
    let (rank, mut steps, mut below) = (shape.len(), [0; MAX_RANK], 0);
    let steps = steps.get_mut(..rank).ok_or(LayoutError::RankTooHigh { rank })?;
    // ndarray bounds the distance between two elements, but not a stride that is never taken.
    if !shape.contains(&0) {
        for axis in (0..rank).filter(|&axis| shape[axis] > 1) {
            steps[axis] = strides[axis];
            below += (shape[axis] - 1) * strides[axis].min(0).unsigned_abs();
        }
    }
    let layout = AnyLayout::new(shape, steps, below)?;
    Ok((Region { handle: Address(first.wrapping_sub(below).cast()), len: layout.span() }, layout))
}
