//! Gathers and scatters between fragments.

use core::marker::PhantomData;

use generic_array::{ArrayLength, GenericArray, IntoArrayLength};

use super::places::{Coordinates, Direct, Places, Through};
use crate::expr::unroll::{Steps, unroll};
use crate::{Constant, Expr, Layout, LoopBody};

/// The fragment of `M` lanes in which lane `k` is `source[E(k)]`.
///
/// `M` is a [`Constant`] that typenum can spell. The indices are worked out, and proved to be within `source`, at build time. No check is left
/// at run time, and up to 256 lanes, no loop.
///
/// ```
/// use tilex::consts::U3;
/// use tilex::generic_array::arr;
/// use tilex::{expr, fragment};
///
/// let odd = fragment::gather::<expr!(2 * k + 1), U3, _, _>(&arr![0, 10, 20, 30, 40, 50]);
/// assert_eq!(odd, arr![10, 30, 50]);
/// ```
#[inline(always)]
pub fn gather<E: Expr, M: IntoArrayLength, T: Copy, N: ArrayLength>(
    source: &GenericArray<T, N>,
) -> GenericArray<T, M::ArrayLength> {
    // SAFETY: the build fails unless every place is below `N`.
    unsafe { read(&Places::<Direct<E>, M::ArrayLength, N>::READ, source) }
}

/// The fragment of `M` lanes in which lane `k` is the element of `source` at the coordinates `At`.
///
/// `source` has the static layout `L`, and `At` has an expression in `k` for each of its axes. The
/// build fails unless each coordinate is below its extent, and each element is within `source`.
/// The code is that of [`gather`].
///
/// ```
/// use tilex::consts::{U0, U2, U3, U4, U16, U96};
/// use tilex::generic_array::{GenericArray, sequence::GenericSequence};
/// use tilex::{RowMajor, expr, fragment};
///
/// type Operands = RowMajor<(U2, U3, U16)>;
/// let source = GenericArray::<usize, U96>::generate(|offset| offset);
///
/// // Lane k takes the element at (0, 2, k + 8).
/// let lanes = fragment::gather_at::<Operands, (U0, U2, expr!(k + 8)), U4, _, _>(&source);
/// assert_eq!(lanes.into_array(), [40, 41, 42, 43]);
/// ```
#[inline(always)]
pub fn gather_at<L: Layout, At: Coordinates, M: IntoArrayLength, T: Copy, N: ArrayLength>(
    source: &GenericArray<T, N>,
) -> GenericArray<T, M::ArrayLength> {
    // SAFETY: the build fails unless every place is below `N`.
    unsafe { read(&Places::<Through<L, At>, M::ArrayLength, N>::READ, source) }
}

/// Writes lane `k` of `lanes` to `destination[E(k)]`, and leaves the other elements as they are.
///
/// The build fails unless the indices are within `destination`, and all differ. As in [`gather`],
/// no check is left at run time.
///
/// ```
/// use tilex::generic_array::arr;
/// use tilex::{expr, fragment};
///
/// let mut all = arr![0; 5];
/// fragment::scatter::<expr!(2 * k + 1), _, _, _>(&arr![7, 8], &mut all);
/// assert_eq!(all, arr![0, 7, 0, 8, 0]);
/// ```
#[inline(always)]
pub fn scatter<E: Expr, M: ArrayLength, T: Copy, N: ArrayLength>(
    lanes: &GenericArray<T, M>,
    destination: &mut GenericArray<T, N>,
) {
    // SAFETY: the build fails unless every place is below `N`.
    unsafe { write(&Places::<Direct<E>, M, N>::WRITTEN, lanes, destination) }
}

/// Writes lane `k` of `lanes` to the element of `destination` at the coordinates `At`.
///
/// It is the reverse of [`gather_at`], with the same proofs. The build also fails if two lanes would
/// write one element. The other elements stay as they are.
///
/// ```
/// use tilex::consts::{U1, U2, U3};
/// use tilex::generic_array::arr;
/// use tilex::{Ik, RowMajor, fragment};
///
/// // Down the middle column.
/// let mut matrix = arr![0; 6];
/// fragment::scatter_at::<RowMajor<(U2, U3)>, (Ik, U1), _, _, _>(&arr![7, 8], &mut matrix);
/// assert_eq!(matrix, arr![0, 7, 0, 0, 8, 0]);
/// ```
#[inline(always)]
pub fn scatter_at<L: Layout, At: Coordinates, M: ArrayLength, T: Copy, N: ArrayLength>(
    lanes: &GenericArray<T, M>,
    destination: &mut GenericArray<T, N>,
) {
    // SAFETY: the build fails unless every place is below `N`.
    unsafe { write(&Places::<Through<L, At>, M, N>::WRITTEN, lanes, destination) }
}

/// # Safety
/// Every place is below `N`.
#[inline(always)]
unsafe fn read<T: Copy, M: ArrayLength, N: ArrayLength>(
    places: &GenericArray<usize, M>,
    source: &GenericArray<T, N>,
) -> GenericArray<T, M> {
    let mut lanes = GenericArray::<T, M>::uninit();
    each_lane::<M>(
        #[inline(always)]
        |k| {
            // SAFETY: the caller vouches for the place.
            lanes[k].write(unsafe { *source.get_unchecked(places[k]) });
        },
    );
    // SAFETY: each of the `M` lanes was written.
    unsafe { GenericArray::assume_init(lanes) }
}

/// # Safety
/// Every place is below `N`.
#[inline(always)]
unsafe fn write<T: Copy, M: ArrayLength, N: ArrayLength>(
    places: &GenericArray<usize, M>,
    lanes: &GenericArray<T, M>,
    destination: &mut GenericArray<T, N>,
) {
    each_lane::<M>(
        #[inline(always)]
        // SAFETY: the caller vouches for the place.
        |k| unsafe { *destination.get_unchecked_mut(places[k]) = lanes[k] },
    );
}

/// Calls `action` with each number below `M`. Left to itself, the optimiser keeps a long loop.
#[inline(always)]
fn each_lane<M: ArrayLength>(action: impl FnMut(usize)) {
    let mut body = Lane(action);
    unroll::<Unrolled<M>, _>(&mut body);
    (Unrolled::<M>::COUNT..M::USIZE).for_each(body.0);
}

struct Lane<F>(F);

impl<F: FnMut(usize)> LoopBody for Lane<F> {
    #[inline(always)]
    fn step<I: Constant>(&mut self) {
        (self.0)(I::VALUE);
    }
}

/// The lanes that are written out. More would not fit in a thread's registers.
struct Unrolled<M>(PhantomData<M>);

impl<M: ArrayLength> Steps for Unrolled<M> {
    const COUNT: usize = if M::USIZE <= 256 { M::USIZE } else { 0 };
}
