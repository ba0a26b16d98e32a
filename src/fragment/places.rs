//! Where each lane lies in a fragment, worked out and proved at build time.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use generic_array::{ArrayLength, GenericArray};

use crate::error::build::{refuse_build, require_at_build};
use crate::expr::node::Node;
use crate::layout::description::Description;
use crate::{Expr, Layout};

/// A tuple of up to 8 expressions in the lane `k`, one for each axis of a layout. The trait is sealed.
///
/// They give the coordinates, so `k[0]`, which reads one inside a tile, has no place in them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of coordinates",
    label = "expected an index expression for each axis, such as `(U0, expr!(k + 8))` or `(Ik,)`"
)]
pub trait Coordinates: Nodes {}

/// Seals [`Coordinates`].
pub trait Nodes {
    #[doc(hidden)]
    const NODES: &'static [&'static Node];
}

macro_rules! tuples {
    ($(($($axis:ident)*))*) => {$(
        impl<$($axis: Expr),*> Nodes for ($($axis,)*) {
            const NODES: &'static [&'static Node] = &[$($axis::AST),*];
        }

        impl<$($axis: Expr),*> Coordinates for ($($axis,)*) {}
    )*};
}

tuples!(() (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F) (A B C D E F G) (A B C D E F G H));

/// A map from a lane to its place.
pub(super) enum Route {
    Direct(&'static Node),
    /// The layout's offset at these coordinates.
    Through(&'static Description, &'static [&'static Node]),
}

/// A [`Route`] as a type.
pub(super) trait Routed {
    const ROUTE: Route;
}

pub(super) struct Direct<E>(PhantomData<E>);

impl<E: Expr> Routed for Direct<E> {
    const ROUTE: Route = Route::Direct(E::AST);
}

pub(super) struct Through<L, At>(PhantomData<(L, At)>);

impl<L: Layout, At: Coordinates> Routed for Through<L, At> {
    const ROUTE: Route = match &L::STATIC {
        Some(layout) if layout.rank == At::NODES.len() => Route::Through(layout, At::NODES),
        Some(layout) => refuse_build!(
            "the layout has rank {}, but the tuple of coordinates has length {}; give one for each axis",
            layout.rank,
            At::NODES.len()
        ),
        None => refuse_build!(
            "the layout of a fragment must be known at build time: \
             it may have no `usize` entry, nor be a large irregular tile"
        ),
    };
}

const fn place<R: Routed>(k: usize) -> i128 {
    let (layout, coordinates) = match R::ROUTE {
        Route::Direct(node) => return require_at_build(node.eval(k as u64)) as i128,
        Route::Through(layout, coordinates) => (layout, coordinates),
    };
    let (mut position, mut axis) = (0, 0);
    while axis < layout.rank {
        let (index, extent) =
            (require_at_build(coordinates[axis].eval(k as u64)), layout.axes[axis].extent);
        if index >= extent as u64 {
            refuse_build!(
                "a coordinate is out of bounds at k = {}: it is {} on axis {}, \
                 of extent {}; every coordinate must be below its extent",
                k,
                index,
                axis,
                extent
            );
        }
        position = position * extent + index as usize;
        axis += 1;
    }
    layout.offset_of(position) as i128
}

/// The places of `M` lanes, each below `len`.
const fn places<R: Routed, M: ArrayLength>(len: usize, is_written: bool) -> GenericArray<usize, M> {
    // Named here, a bad route is refused even if there are no lanes.
    let _ = R::ROUTE;
    let mut places = GenericArray::<usize, M>::uninit();
    let mut k = 0;
    while k < M::USIZE {
        let place = place::<R>(k);
        match place < 0 || place >= len as i128 {
            true if is_written => refuse_build!(
                "the scatter is out of bounds at k = {}: it writes element {}, \
                 but the fragment has {}; every index must be below that",
                k,
                place,
                len
            ),
            true => refuse_build!(
                "the gather is out of bounds at k = {}: it takes element {}, \
                 but the fragment has {}; every index must be below that",
                k,
                place,
                len
            ),
            false => places.as_mut_slice()[k] = MaybeUninit::new(place as usize),
        }
        k += 1;
    }
    // SAFETY: the loop set all `M` lanes.
    unsafe { GenericArray::assume_init(places) }
}

/// The places of `M` lanes in a fragment of `N` elements.
pub(super) struct Places<R, M, N>(PhantomData<(R, M, N)>);

impl<R: Routed, M: ArrayLength, N: ArrayLength> Places<R, M, N> {
    /// Each is below `N`.
    pub const READ: GenericArray<usize, M> = places::<R, M>(N::USIZE, false);

    /// Each is below `N`, and no two are equal.
    pub const WRITTEN: GenericArray<usize, M> = distinct::<M, N>(places::<R, M>(N::USIZE, true));
}

const fn distinct<M: ArrayLength, N: ArrayLength>(
    places: GenericArray<usize, M>,
) -> GenericArray<usize, M> {
    // SAFETY: zero bits are a `usize`.
    let mut writers: GenericArray<usize, N> = unsafe { MaybeUninit::zeroed().assume_init() };
    let mut k = 0;
    while k < M::USIZE {
        let place = places.as_slice()[k];
        // One more than the lane that writes it.
        let writer = &mut writers.as_mut_slice()[place];
        if *writer != 0 {
            refuse_build!(
                "the scatter overlaps itself: both k = {} and k = {} write element {}; \
                 each lane needs a place of its own",
                *writer - 1,
                k,
                place
            );
        }
        k += 1;
        *writer = k;
    }
    // A constant cannot drop an array of generic length.
    core::mem::forget(writers);
    places
}
