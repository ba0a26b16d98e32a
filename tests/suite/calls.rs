//! One call on a device, from host values to host values.

use tilex::op::{Reduction, ReductionInto, Transform};
use tilex::{AnyLayout, Device, Element, Result, RowMajor, View, ViewMut};

pub fn dense(shape: &[usize]) -> AnyLayout {
    let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
    AnyLayout::new(shape, &(0..shape.len()).map(stride).collect::<Vec<_>>(), 0).unwrap()
}

pub fn reduce<D: Device, T: Element, O: Reduction<T>>(
    device: &D,
    op: O,
    values: &[T],
) -> Result<O::Output> {
    let buffer = device.upload(values)?;
    device.reduce(op, View::new(&buffer, RowMajor::new((values.len(),)))?)
}

pub fn reduce_axes<D: Device, T: Element, U: Element>(
    device: &D,
    op: impl ReductionInto<T, U>,
    values: &[T],
    layout: AnyLayout,
    axes: &[usize],
) -> Result<Vec<U>> {
    reduce_buffer(device, op, &device.upload(values)?, layout, axes)
}

/// Reduces into a dense destination.
pub fn reduce_buffer<D: Device, T: Element, U: Element>(
    device: &D,
    op: impl ReductionInto<T, U>,
    source: &D::Buffer<T>,
    layout: AnyLayout,
    axes: &[usize],
) -> Result<Vec<U>> {
    let kept = layout.shape().enumerate().filter(|(axis, _)| !axes.contains(axis));
    let kept = dense(&kept.map(|(_, extent)| extent).collect::<Vec<_>>());
    let mut results = poisoned::<D, U>(device, kept.len())?;
    device.reduce_axes(op, View::new(source, layout)?, axes, ViewMut::new(&mut results, kept)?)?;
    device.download(&results)
}

pub fn transform<D: Device, T: Element, U: Element>(
    device: &D,
    op: impl Transform<T, U>,
    values: &[T],
) -> Result<Vec<U>> {
    let (source, mut results) = (device.upload(values)?, poisoned::<D, U>(device, values.len())?);
    let layout = RowMajor::new((values.len(),));
    device.transform(op, View::new(&source, layout)?, ViewMut::new(&mut results, layout)?)?;
    device.download(&results)
}

/// A buffer that no test expects, so that a result that was never written is not taken for zero.
fn poisoned<D: Device, T: Element>(device: &D, len: usize) -> Result<D::Buffer<T>> {
    let mut values = vec![T::default(); len];
    // SAFETY: the vector holds `len` elements, and any bytes are a valid element.
    unsafe { values.as_mut_ptr().write_bytes(0x5A, len) };
    device.upload(&values)
}

/// Checks that a call was refused, in a message with each of `words`.
#[track_caller]
pub fn assert_refused<T>(result: Result<T>, words: &[&str]) {
    let Err(error) = result else { panic!("accepted, and not refused with {words:?}") };
    let message = error.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}
