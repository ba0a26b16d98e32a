//! Between a view of any layout and a row-major list on the host, by way of a dense buffer.

use std::borrow::Cow;
use std::mem::ManuallyDrop;

use super::Device;
use crate::element::convert::convert;
use crate::{CallError, Element, IntoLayout, Layout, Result, Storable, View, ViewMut};

pub fn read<D: Device, T: Storable, L: Layout>(
    device: &D,
    source: View<'_, D, T, L>,
) -> Result<Vec<T>> {
    let layout = source.shape().into_layout()?;
    let mut buffer = device.zeros::<T::Carrier>(layout.len())?;
    device.map((source, ViewMut::new(&mut buffer, layout)?), |(x, y)| y.copy(x))?;
    let carried = device.download(&buffer)?;
    if T::STORED != T::Carrier::KIND {
        return Ok(carried.into_iter().map(convert).collect());
    }
    let mut carried = ManuallyDrop::new(carried);
    // SAFETY: each kind belongs to one type, so this is the same vector.
    Ok(unsafe {
        Vec::from_raw_parts(carried.as_mut_ptr().cast(), carried.len(), carried.capacity())
    })
}

pub fn write<D: Device, T: Storable, L: Layout>(
    device: &D,
    destination: ViewMut<'_, D, T, L>,
    values: &[T],
) -> Result<()> {
    let layout = destination.shape().into_layout()?;
    if values.len() != layout.len() {
        return Err(
            CallError::LengthMismatch { expected: layout.len(), found: values.len() }.into()
        );
    }
    let carried: Cow<'_, [T::Carrier]> = match T::STORED == T::Carrier::KIND {
        // SAFETY: each kind belongs to one type, so this is the same slice.
        true => Cow::Borrowed(unsafe {
            std::slice::from_raw_parts(values.as_ptr().cast(), values.len())
        }),
        false => values.iter().copied().map(convert).collect(),
    };
    let buffer = device.upload(&carried)?;
    device.map((View::new(&buffer, layout)?, destination), |(x, y)| y.copy(x))
}
