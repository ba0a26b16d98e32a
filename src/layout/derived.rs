//! The types of rearranged layouts. Each holds a layout and its arguments, so a static one is empty.

use core::fmt;

use super::description::Description;
use super::dim::{Dim, Dims};
use super::traits::{Layout, Sealed};
use crate::LayoutError;
use crate::error::build::require_at_build;

/// Each row is a type, the method of `Description` that it stands for, and its rank.
macro_rules! derived_layouts {
    ($(
        $(#[$doc:meta])*
        $name:ident = $method:ident($($argument:ident: $type:ident: $bound:ident),*),
        rank: $known:expr, $pattern:pat => $rank:expr;
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<L, $($type),*> {
            pub(super) layout: L,
            $(pub(super) $argument: $type),*
        }

        impl<L: Layout, $($type: $bound),*> fmt::Debug for $name<L, $($type),*> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("layout", &self.layout)
                    $(.field(stringify!($argument), &self.$argument.argument()))*
                    .finish()
            }
        }

        impl<L: Layout, $($type: $bound),*> Sealed for $name<L, $($type),*> {}

        impl<L: Layout, $($type: $bound),*> Layout for $name<L, $($type),*> {
            const RANK: Option<usize> = match $known {
                $pattern => Some($rank),
                _ => None,
            };
            const STATIC: Option<Description> = match (L::STATIC, $(&$type::KNOWN),*) {
                (Some(mut description), $(Some($argument)),*) => {
                    require_at_build(description.$method($($argument),*));
                    Some(description)
                }
                _ => None,
            };

            #[inline]
            fn describe(&self, description: &mut Description) -> Result<(), LayoutError> {
                if let Some(known) = &Self::STATIC {
                    *description = *known;
                    return Ok(());
                }
                self.layout.describe(description)?;
                description.$method($(&self.$argument.argument()),*)
            }
        }
    )*};
}

derived_layouts! {
    /// Copies of a tile along a new leading axis, made by [`Tile::repeat`](crate::Tile::repeat).
    Repeated = repeat(count: N: Dim, stride: T: Dim),
    rank: L::RANK, Some(rank) => rank + 1;

    /// A layout with its axes in another order, made by [`Layout::permute`].
    Permuted = permute(order: P: Dims),
    rank: (L::RANK, P::COUNT), (Some(rank), _) | (_, Some(rank)) => rank;

    /// Part of a layout, made by [`Layout::slice`].
    Sliced = slice(axis: A: Dim, start: S: Dim, len: N: Dim, step: T: Dim),
    rank: L::RANK, Some(rank) => rank;

    /// A layout with an axis reversed, made by [`Layout::flip`].
    Flipped = flip(axis: A: Dim),
    rank: L::RANK, Some(rank) => rank;

    /// A layout that repeats its elements, made by [`Layout::broadcast`].
    Broadcast = broadcast(shape: S: Dims),
    rank: S::COUNT, Some(rank) => rank;

    /// A layout with an axis split into several, made by [`Layout::split`].
    Split = split(axis: A: Dim, parts: S: Dims),
    rank: (L::RANK, S::COUNT), (Some(rank @ 1..), Some(parts)) => rank - 1 + parts;

    /// A layout with several axes made one, made by [`Layout::merge`].
    Merged = merge(first: A: Dim, last: B: Dim),
    rank: (L::RANK, A::KNOWN, B::KNOWN), (Some(rank), Some(first), Some(last)) =>
        rank.saturating_sub(last.value.saturating_sub(first.value));

    /// Sliding windows over a layout, made by [`Layout::windows`].
    Windows = windows(axis: A: Dim, size: N: Dim, step: T: Dim),
    rank: L::RANK, Some(rank) => rank + 1;
}

impl<L, N, T> Repeated<L, N, T> {
    /// `count` copies of all this, `stride` elements apart, along another leading axis.
    pub const fn repeat<M: Dim, U: Dim>(self, count: M, stride: U) -> Repeated<Self, M, U> {
        Repeated { layout: self, count, stride }
    }
}

/// Gives a holder of a layout the rearrangements of [`Layout`], but for `broadcast`.
///
/// `$output!(layout type)` is what they return, and the holder's `rearranged` makes one.
macro_rules! forward_rearrangements {
    ($layout:ty => $output:ident) => {
        $crate::layout::derived::forward_rearrangements! {
            $layout => $output:
            permute(order: P: Dims) -> Permuted;
            slice(axis: A: Dim, start: S: Dim, len: N: Dim, step: U: Dim) -> Sliced;
            flip(axis: A: Dim) -> Flipped;
            split(axis: A: Dim, parts: S: Dims) -> Split;
            merge(first: A: Dim, last: B: Dim) -> Merged;
            windows(axis: A: Dim, size: N: Dim, step: U: Dim) -> Windows;
        }
    };
    ($layout:ty => $output:ident: $($method:ident($($argument:ident: $type:ident: $bound:ident),*) -> $name:ident;)*) => {$(
        #[doc = concat!("As [`Layout::", stringify!($method), "`], with the same errors.")]
        #[inline]
        pub fn $method<$($type: $crate::$bound),*>(
            self,
            $($argument: $type),*
        ) -> $crate::Result<$output!($crate::layouts::$name<$layout, $($type),*>)> {
            let _ = $crate::layouts::$name::<$layout, $($type),*>::STATIC;
            self.rearranged(|layout| Layout::$method(layout, $($argument),*))
        }
    )*};
}
pub(crate) use forward_rearrangements;
