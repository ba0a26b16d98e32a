//! Views that see a buffer of bytes as another type.

use std::marker::PhantomData;

use super::exclusive::ViewMut;
use super::shared::View;
use crate::element::kind::Kind;
use crate::memory::{Buffer, BufferMut, Region};
use crate::{Device, Error, IntoLayout, Layout, Result, Storable};

impl<'a, D: Device, L: Layout> View<'a, D, u8, L> {
    /// Views `bytes` as elements of `T`, from element `offset`, with no copy.
    ///
    /// The offset and the layout count elements of `T`. Those of a 4-bit type are halves of a byte, the
    /// low half first. `bool` is a build error, since not every byte is one: use [`from_bytes_as`](Self::from_bytes_as).
    ///
    /// ```
    /// use tilex::{Cpu, Device, View, u4};
    ///
    /// let codes = View::from_bytes::<u4>(&[0x21, 0x43], 1, (3,))?;
    /// assert_eq!(Cpu::new().map_reduce(codes, |code| code.sum())?, 2 + 3 + 4);
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the layout overflows or reaches past the last whole element, or if the bytes do not start at a
    /// multiple of `T`'s size. Of GPU memory that tilex does not own, each call checks the address.
    #[inline]
    pub fn from_bytes<T: Storable>(
        bytes: &'a (impl Buffer<Device = D, Element = u8> + ?Sized),
        offset: usize,
        layout: impl IntoLayout<Layout = L>,
    ) -> Result<View<'a, D, T, L>> {
        let () = AnyBits::<T>::ARE_VALID;
        let layout = layout.into_layout()?;
        // SAFETY: the bytes are borrowed for `'a` and aligned, and any bits in memory are a `T`.
        unsafe { View::from_region(retyped(bytes.region(), T::STORED)?, offset, layout) }
    }
}

impl<'a, D: Device, L: Layout> ViewMut<'a, D, u8, L> {
    /// Views `bytes` as elements of `T` to be written, as [`View::from_bytes`] does to read them.
    ///
    /// A view of a 4-bit type must own both halves of each byte that it touches, since a store writes a
    /// whole byte. That is checked again whenever the view is rearranged or split.
    ///
    /// ```
    /// use tilex::{Cpu, Device, Value, ViewMut, u4};
    ///
    /// let mut bytes = [0_u8; 2];
    /// let codes = ViewMut::from_bytes::<u4>(&mut bytes, 0, (4,))?;
    /// Cpu::new().map(codes, |code| code.set(Value::position(0) + 1))?;
    /// assert_eq!(bytes, [0x21, 0x43]);
    /// assert!(ViewMut::from_bytes::<u4>(&mut bytes, 0, (3,)).is_err());
    /// # Ok::<(), tilex::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`View::from_bytes`], or if the layout may overlap itself or owns half a byte.
    #[inline]
    pub fn from_bytes<T: Storable>(
        bytes: &'a mut (impl BufferMut<Device = D, Element = u8> + ?Sized),
        offset: usize,
        layout: impl IntoLayout<Layout = L>,
    ) -> Result<ViewMut<'a, D, T, L>> {
        let () = Self::DISTINCT_IF_STATIC;
        let () = AnyBits::<T>::ARE_VALID;
        let (region, layout) = (retyped(bytes.region_mut(), T::STORED)?, layout.into_layout()?);
        // SAFETY: the bytes are borrowed exclusively for `'a` and aligned, and any bits in memory are a `T`.
        unsafe { ViewMut::checked(region, offset, layout, T::STORED.bits() < 8) }
    }
}

struct AnyBits<T>(PhantomData<T>);

impl<T: Storable> AnyBits<T> {
    /// A sort moves bytes as they are, so on the host a view of bools must hold only bools. A formula reads any byte.
    const ARE_VALID: () = assert!(
        !matches!(T::STORED, Kind::Bool),
        "not every byte is a bool; use `from_bytes_as` with `ElementType::Bool`, which takes any but 0 as true"
    );
}

/// The whole elements of `kind` in a region of bytes.
pub(super) fn retyped<D: Device>(
    Region { handle, len }: Region<D>,
    kind: Kind,
) -> Result<Region<D>> {
    let len = usize::try_from(len as u128 * 8 / kind.bits() as u128).unwrap_or(usize::MAX);
    match D::host_address(handle) {
        // With no element, nothing is ever read at the address.
        Some(address) if len > 0 && address % kind.size() != 0 => {
            Err(Error::Misaligned { address: address as u64, element_size: kind.size() })
        }
        _ => Ok(Region { handle, len }),
    }
}
