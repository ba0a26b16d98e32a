//! Operands whose element type is a run-time value.

use super::bytes::retyped;
use crate::element::kind::Kind;
use crate::{
    AsTable, Buffer, BufferMut, CallError, ConvertTo, Device, ElementType, Integer, IntoLayout,
    Layout, Ragged, Result, Storable, View, ViewMut,
};

/// An operand that a formula sees as `V`, whatever type its elements have in memory.
///
/// Each element that is read is converted to the type that `V` names, and each value that is written is converted
/// once, to the type in memory. So one closure serves every type, and only the kernels that are used are compiled.
///
/// ```
/// use tilex::{Cpu, Device, ElementType, View};
///
/// let (dev, bytes) = (Cpu::new(), [0x38_u8, 0x40]);
/// let sum = |element| dev.map_reduce(View::from_bytes_as::<f32>(&bytes, element, 0, (2,))?, |x| x.sum());
/// assert_eq!((sum(ElementType::U8)?, sum(ElementType::E4m3)?), (120.0, 3.0));
/// # Ok::<(), tilex::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Converted<V> {
    /// Its element type is not that of its memory, so it is never handed out.
    pub(crate) operand: V,
    pub(crate) stored: Kind,
}

impl<'a, D: Device, L: Layout> View<'a, D, u8, L> {
    /// As [`from_bytes`](Self::from_bytes), where the bytes hold `element`s, which a formula sees as `T`.
    ///
    /// # Errors
    /// As `from_bytes`, or if `element` is complex and `T` is not.
    pub fn from_bytes_as<T: Storable>(
        bytes: &'a (impl Buffer<Device = D, Element = u8> + ?Sized),
        element: ElementType,
        offset: usize,
        layout: impl IntoLayout<Layout = L>,
    ) -> Result<Converted<View<'a, D, T, L>>> {
        let (stored, layout) = (element.kind(), layout.into_layout()?);
        check_conversion(stored, T::STORED)?;
        // SAFETY: the bytes are borrowed for `'a`, and a call takes them as the type that they were checked for.
        let operand =
            unsafe { View::from_region(retyped(bytes.region(), stored)?, offset, layout) }?;
        Ok(Converted { operand, stored })
    }
}

impl<'a, D: Device, L: Layout> ViewMut<'a, D, u8, L> {
    /// As [`from_bytes`](Self::from_bytes), where the bytes hold `element`s, which a formula sees as `T`.
    ///
    /// # Errors
    /// As `from_bytes`, or if just one of the two types is complex.
    pub fn from_bytes_as<T: Storable>(
        bytes: &'a mut (impl BufferMut<Device = D, Element = u8> + ?Sized),
        element: ElementType,
        offset: usize,
        layout: impl IntoLayout<Layout = L>,
    ) -> Result<Converted<ViewMut<'a, D, T, L>>> {
        let () = Self::DISTINCT_IF_STATIC;
        let (stored, layout) = (element.kind(), layout.into_layout()?);
        check_conversion(stored, T::STORED)?;
        check_conversion(T::STORED, stored)?;
        let region = retyped(bytes.region_mut(), stored)?;
        // SAFETY: the bytes are borrowed exclusively for `'a`, and a call takes them as the type that they were checked for.
        let operand = unsafe { ViewMut::checked(region, offset, layout, stored.bits() < 8) }?;
        Ok(Converted { operand, stored })
    }
}

fn check_conversion(from: Kind, to: Kind) -> Result<(), CallError> {
    match from.is_complex() && !to.is_complex() {
        true => Err(CallError::ComplexToReal { from: from.name(), to: to.name() }),
        false => Ok(()),
    }
}

impl<'a, D: Device, T: Storable, L: Layout> View<'a, D, T, L> {
    /// The view as an operand that a formula sees as `U`. Views of different types then have one type.
    pub fn converted<U: Storable>(self) -> Converted<View<'a, D, U, L>>
    where
        T::Widened: ConvertTo<U>,
    {
        Converted { operand: self.renamed(), stored: T::STORED }
    }
}

impl<'a, D: Device, T: Storable, L: Layout> ViewMut<'a, D, T, L> {
    /// As [`View::converted`].
    pub fn converted<U: Storable>(self) -> Converted<ViewMut<'a, D, U, L>>
    where
        T::Widened: ConvertTo<U>,
        U::Widened: ConvertTo<T>,
    {
        Converted { operand: self.renamed(), stored: T::STORED }
    }
}

impl<'a, D: Device, T, L: Layout> Converted<View<'a, D, T, L>> {
    /// As [`View::table`].
    pub fn table(self) -> Converted<AsTable<View<'a, D, T, L>>> {
        Converted { operand: self.operand.table(), stored: self.stored }
    }
}

impl<'a, D: Device, T, L: Layout> Converted<ViewMut<'a, D, T, L>> {
    /// As [`ViewMut::table_mut`]. Writes follow the rules of the type in memory.
    pub fn table_mut(self) -> Converted<AsTable<ViewMut<'a, D, T, L>>> {
        Converted { operand: self.operand.table_mut(), stored: self.stored }
    }
}

macro_rules! ragged {
    ($($view:ident),*) => {$(
        impl<'a, D: Device, T, L: Layout> Converted<$view<'a, D, T, L>> {
            /// As [`View::ragged`], with the same errors.
            pub fn ragged<'b, I: Integer, M: Layout>(
                self,
                offsets: impl Into<View<'b, D, I, M>>,
            ) -> Result<Converted<Ragged<'b, D, $view<'a, D, T, L>>>> {
                Ok(Converted { operand: self.operand.ragged(offsets)?, stored: self.stored })
            }
        }
    )*};
}
ragged!(View, ViewMut);
