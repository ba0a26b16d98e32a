//! Operations on fragments: short arrays whose length is a type, as a thread holds in registers.
//!
//! They run on the host, need neither `std` nor an allocator, and convert exactly as kernels do.

mod moves;
mod places;

use generic_array::{ArrayLength, GenericArray};

pub use self::moves::{gather, gather_at, scatter, scatter_at};
pub use self::places::Coordinates;
use crate::element::convert::convert;
use crate::op::chain::Operator;
use crate::op::{Conjugate, Identity};
use crate::{ConvertTo, Element};

/// A transform that works on fragments: [`Identity`] or [`Conjugate`]. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not supported on fragments",
    note = "fragments take `op::Identity` and `op::Conjugate`; for other operators, view the elements and use `Cpu`"
)]
pub trait FragmentTransform: Operator {
    #[doc(hidden)]
    const CONJUGATES: bool;
}

#[diagnostic::do_not_recommend]
impl FragmentTransform for Identity {
    const CONJUGATES: bool = false;
}

#[diagnostic::do_not_recommend]
impl FragmentTransform for Conjugate {
    const CONJUGATES: bool = true;
}

#[inline]
fn apply<O: FragmentTransform, T: Element, U: Element>(value: T) -> U {
    let converted: U = convert(value);
    if O::CONJUGATES { converted.conjugated() } else { converted }
}

/// Writes each lane of `source`, converted and transformed, to the same lane of `destination`.
///
/// ```
/// use tilex::generic_array::arr;
/// use tilex::{Complex, fragment, op};
///
/// let mut wide = arr![Complex::new(0.0_f64, 0.0); 2];
/// fragment::transform(op::Conjugate, &arr![Complex::new(1.0_f32, 2.0); 2], &mut wide);
/// assert_eq!(wide[1], Complex::new(1.0, -2.0));
/// ```
#[inline]
pub fn transform<O: FragmentTransform, T: ConvertTo<U>, U: Element, N: ArrayLength>(
    _operator: O,
    source: &GenericArray<T, N>,
    destination: &mut GenericArray<U, N>,
) {
    for (result, &value) in destination.iter_mut().zip(source) {
        *result = apply::<O, T, U>(value);
    }
}

/// Replaces each lane by its transform.
///
/// ```
/// use tilex::generic_array::arr;
/// use tilex::{Complex, fragment, op};
///
/// let mut lanes = arr![Complex::new(1.0_f32, 2.0)];
/// fragment::transform_in_place(op::Conjugate, &mut lanes);
/// assert_eq!(lanes[0].im, -2.0);
/// ```
#[inline]
pub fn transform_in_place<O: FragmentTransform, T: Element, N: ArrayLength>(
    _operator: O,
    fragment: &mut GenericArray<T, N>,
) {
    for lane in fragment {
        *lane = apply::<O, T, T>(*lane);
    }
}
