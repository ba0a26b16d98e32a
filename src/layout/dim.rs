//! Numbers that are static or given at run time, and lists of them.

use core::fmt::{self, Debug};

use super::description::MAX_RANK;
use crate::expr::tree::number;
use crate::{Expr, LayoutError};

/// A [`Dim`] as a value.
#[derive(Clone, Copy)]
pub struct Entry {
    pub value: usize,
    pub is_static: bool,
}

/// [`Dims`] as a value.
#[derive(Clone, Copy)]
pub struct Entries {
    /// May pass `MAX_RANK`, which [`Entries::get`] refuses.
    len: usize,
    entries: [Entry; MAX_RANK],
}

impl Entries {
    const EMPTY: Self = Self { len: 0, entries: [Entry { value: 0, is_static: false }; MAX_RANK] };

    /// The list, if every entry is known.
    #[inline]
    const fn known(entries: &[Option<Entry>]) -> Option<Self> {
        let mut list = Self::EMPTY;
        while list.len < entries.len() {
            let Some(entry) = entries[list.len] else { return None };
            list.entries[list.len] = entry;
            list.len += 1;
        }
        Some(list)
    }

    #[inline]
    pub(super) fn new(entries: impl ExactSizeIterator<Item = Entry>) -> Self {
        let mut list = Self { len: entries.len(), ..Self::EMPTY };
        list.entries.iter_mut().zip(entries).for_each(|(slot, entry)| *slot = entry);
        list
    }

    pub const fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub const fn get(&self) -> Result<&[Entry], LayoutError> {
        match self.entries.split_at_checked(self.len) {
            Some((entries, _)) => Ok(entries),
            None => Err(LayoutError::RankTooHigh { rank: self.len }),
        }
    }
}

// Layouts print these in place of their arguments, since a typenum number prints as a nest of bits.
impl Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl Debug for Entries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries.iter().take(self.len)).finish()
    }
}

/// A type whose values the non-generic code sees as a `V`. Unnameable outside the crate.
pub trait Argument<V>: Copy + Debug + Send + Sync {
    /// The value, if the type alone decides it.
    #[doc(hidden)]
    const KNOWN: Option<V>;
    /// The length of a list, if the type alone decides it.
    #[doc(hidden)]
    const COUNT: Option<usize> = None;

    #[doc(hidden)]
    fn argument(&self) -> V;
}

/// An extent, a stride, an axis or a step. The trait is sealed.
///
/// A `usize` is a kernel argument. A typenum number or a [`Const`](crate::Const) is static: it takes
/// no space, is checked at build time, and is baked into the kernel. So is any [`Expr`] with no `k`,
/// which is how generic code computes an extent. One with `k` is a build error.
///
/// ```
/// use tilex::consts::{U1, U2};
/// use tilex::{Add, Const, Layout, Mult, RowMajor};
///
/// fn doubled<const R: usize>() -> impl Layout {
///     RowMajor::new((Mult::<Const<R>, U2>::default(), Add::<Const<R>, U1>::default()))
/// }
/// assert!(doubled::<3>().to_any()?.shape().eq([6, 4]));
/// assert_eq!(size_of_val(&doubled::<3>()), 0);
/// # Ok::<(), tilex::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an extent, a stride or an axis",
    label = "expected a `usize`, `Const<N>`, a typenum number such as `U32`, or an `Expr` with no `k`"
)]
pub trait Dim: Argument<Entry> {}

/// A list of [`Dim`]s: a [`Shape`], or a reference to a slice or an array of `usize`. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of extents or axes",
    label = "expected a tuple such as `(rows, Const::<32>)` or `(n,)`, or an array or slice of `usize`"
)]
pub trait Dims: Argument<Entries> {}

/// A tuple of up to 8 [`Dim`]s, or an array of up to 8 `usize`, slowest axis first. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    label = "expected a tuple of up to 8 extents, such as `(rows, Const::<32>)` or `(n,)`",
    note = "`AnyLayout` takes slices, and ranks up to 16"
)]
pub trait Shape: Dims {}

/// A [`Shape`] with no run-time entry. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a static shape",
    label = "expected a tuple of up to 8 constants, such as `(U32, Const<1000>)` or `(U64,)`",
    note = "a generic extent needs the bound `Expr`, or `Divisor` if the tile divides by it, as `Padded` and `Blocked` do by their columns",
    note = "`repeat` gives a tile an axis whose extent is known at run time"
)]
pub trait StaticShape: Shape {}

impl Argument<Entry> for usize {
    const KNOWN: Option<Entry> = None;

    #[inline]
    fn argument(&self) -> Entry {
        Entry { value: *self, is_static: false }
    }
}

impl Dim for usize {}

impl<E: Expr> Argument<Entry> for E {
    const KNOWN: Option<Entry> = Some(Entry { value: number::<E>(), is_static: true });

    #[inline]
    fn argument(&self) -> Entry {
        const { Self::KNOWN.unwrap() }
    }
}

#[diagnostic::do_not_recommend]
impl<E: Expr> Dim for E {}

macro_rules! shapes {
    ($($rank:literal: ($($dim:ident $index:tt),*);)*) => {$(
        impl<$($dim: Dim),*> Argument<Entries> for ($($dim,)*) {
            const KNOWN: Option<Entries> = Entries::known(&[$($dim::KNOWN),*]);
            const COUNT: Option<usize> = Some($rank);

            #[inline]
            fn argument(&self) -> Entries {
                Entries::new([$(self.$index.argument()),*].into_iter())
            }
        }

        impl<$($dim: Dim),*> Dims for ($($dim,)*) {}
        impl<$($dim: Dim),*> Shape for ($($dim,)*) {}
        #[diagnostic::do_not_recommend]
        impl<$($dim: Expr),*> StaticShape for ($($dim,)*) {}
        impl Shape for [usize; $rank] {}
    )*};
}

shapes! {
    0: ();
    1: (A 0);
    2: (A 0, B 1);
    3: (A 0, B 1, C 2);
    4: (A 0, B 1, C 2, D 3);
    5: (A 0, B 1, C 2, D 3, E 4);
    6: (A 0, B 1, C 2, D 3, E 4, F 5);
    7: (A 0, B 1, C 2, D 3, E 4, F 5, G 6);
    8: (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
}

macro_rules! run_time_lists {
    ($([$($generics:tt)*] $type:ty, $count:expr;)*) => {$(
        impl<$($generics)*> Argument<Entries> for $type {
            const KNOWN: Option<Entries> = None;
            const COUNT: Option<usize> = $count;

            #[inline]
            fn argument(&self) -> Entries {
                Entries::new(self.iter().map(usize::argument))
            }
        }

        impl<$($generics)*> Dims for $type {}
    )*};
}

run_time_lists! {
    [const N: usize] [usize; N], Some(N);
    [const N: usize] &[usize; N], Some(N);
    [] &[usize], None;
}
