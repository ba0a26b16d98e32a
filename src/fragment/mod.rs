//! Operations on fragments: short arrays whose length is a type, as a thread holds in registers.
//!
//! They run on the host, need neither `std` nor an allocator, and convert exactly as kernels do.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use generic_array::functional::FunctionalSequence;
use generic_array::{ArrayLength, GenericArray};

use crate::element::convert::convert;
use crate::expr::constant::{Message, require};
use crate::op::chain::Operator;
use crate::op::{Conjugate, Identity};
use crate::{ConvertTo, Element, Expr};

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

/// The fragment of `M` lanes in which lane `k` is `source[E(k)]`.
///
/// The indices are worked out, and proved to be within `source`, at build time. No check is left
/// at run time.
///
/// ```
/// use tilex::consts::U3;
/// use tilex::generic_array::arr;
/// use tilex::{expr, fragment};
///
/// let odd = fragment::gather::<expr!(2 * k + 1), U3, _, _>(&arr![0, 10, 20, 30, 40, 50]);
/// assert_eq!(odd, arr![10, 30, 50]);
/// ```
#[inline]
pub fn gather<E: Expr, M: ArrayLength, T: Copy, N: ArrayLength>(
    source: &GenericArray<T, N>,
) -> GenericArray<T, M> {
    // SAFETY: the build fails unless every index is below `N`.
    Gather::<E, M, N>::INDICES.map(|index| unsafe { *source.get_unchecked(index) })
}

struct Gather<E, M, N>(PhantomData<(E, M, N)>);

impl<E: Expr, M: ArrayLength, N: ArrayLength> Gather<E, M, N> {
    const INDICES: GenericArray<usize, M> = {
        let mut indices = GenericArray::<usize, M>::uninit();
        let mut k = 0;
        while k < M::USIZE {
            let index = require(E::AST.eval(k as u64));
            if index >= N::U64 {
                let text = "the gather is out of bounds at k = {}: it takes element {}, \
                            but the fragment has {}; every index must be below that";
                Message::new(text, &[k as i128, index as i128, N::U64 as i128]).panic();
            }
            indices.as_mut_slice()[k] = MaybeUninit::new(index as usize);
            k += 1;
        }
        // SAFETY: the loop set all `M` lanes.
        unsafe { GenericArray::assume_init(indices) }
    };
}
