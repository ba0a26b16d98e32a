//! A tensor's elements as text, in the form that NumPy prints.

// Each function here is `#[inline]`, so that only a program that calls it at run time builds it.
mod floats;
mod nesting;

use std::fmt;

use self::nesting::Extent;
use crate::element::C64;
use crate::element::convert::convert;
use crate::element::kind::{Class, Kind};
use crate::lean::Lean;
use crate::{AnyLayout, Device, Result, Storable, View};

/// With more elements than this, only the ends of each axis are shown.
const MOST_SHOWN_WHOLE: usize = 1000;
/// The elements that are then shown at each end.
const END: usize = 3;

/// The elements that are shown, in row-major order.
pub struct Excerpt {
    shape: Vec<Extent>,
    elements: Elements,
}

enum Elements {
    Bools(Vec<bool>),
    Integers(Vec<i128>),
    /// Of this type, which may be real.
    Floats(Vec<C64>, Kind),
}

/// Copies each corner that is shown into one small tensor, and reads that.
#[inline]
pub fn excerpt<D: Device, T: Storable>(
    device: &D,
    source: View<'_, D, T, AnyLayout>,
) -> Result<Excerpt> {
    let (extents, is_large) = (source.shape(), source.layout().len() > MOST_SHOWN_WHOLE);
    let cut: Vec<usize> =
        (0..extents.len()).filter(|&axis| is_large && extents[axis] > 2 * END).listed();
    let shape: Vec<Extent> = (0..extents.len())
        .map(|axis| if cut.contains(&axis) { Extent::Ends } else { Extent::Whole(extents[axis]) })
        .listed();
    let mut shown =
        device.zero_tensor::<T::Carrier, _>(shape.iter().map(Extent::shown).listed())?;
    for corner in 0..1_usize << cut.len() {
        let (mut from, mut to) = (source, shown.view_mut());
        for (bit, &axis) in cut.iter().enumerate() {
            let side = corner >> bit & 1;
            from = from.slice(axis, side * (extents[axis] - END), END, 1)?.to_any()?;
            to = to.slice(axis, side * END, END, 1)?.into_any()?;
        }
        device.map((from, to), |(x, y)| y.copy(x))?;
    }
    let all = device.download(shown.buffer())?.into_iter();
    let elements = match T::STORED.class() {
        Class::Bool => Elements::Bools(all.map(convert).listed()),
        Class::Signed => Elements::Integers(all.map(|x| convert::<_, i64>(x).into()).listed()),
        Class::Unsigned => Elements::Integers(all.map(|x| convert::<_, u64>(x).into()).listed()),
        Class::Float | Class::Complex => Elements::Floats(all.map(convert).listed(), T::STORED),
    };
    Ok(Excerpt { shape, elements })
}

impl fmt::Display for Excerpt {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_scalar = self.shape.is_empty();
        let words: Vec<String> = match &self.elements {
            Elements::Bools(all) => {
                all.iter().map(|&x| if x { " True" } else { "False" }.into()).listed()
            }
            Elements::Integers(all) => {
                let width = all.iter().map(|x| x.to_string().len()).max().unwrap_or(0);
                all.iter().map(|x| format!("{x:width$}")).listed()
            }
            Elements::Floats(all, kind) => floats::words(all, *kind, f.precision()),
        };
        match &words[..] {
            [] => f.write_str("[]"),
            [word] if is_scalar && word.ends_with('.') && f.precision().is_none() => {
                write!(f, "{word}0")
            }
            [word] if is_scalar => f.write_str(word.trim_start()),
            _ => nesting::write(f, &self.shape, &words),
        }
    }
}
