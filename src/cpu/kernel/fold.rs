//! Folds a block into totals, along its rows or down its columns.

use std::marker::PhantomData;
use std::slice;

use super::order::Keying;
use crate::cpu::isa::{Compiled, Isa, Kernel};
use crate::element::{C32, C64};

/// The rows that are combined with each other before they meet the totals of their columns.
pub const ROW_GROUP: usize = 4;

/// The arguments of a fold.
///
/// To run one is safe if `rows` rows of `len` aligned items start `pitch` bytes apart from `items`,
/// and `totals`, which overlaps none, holds a total for each row or each column, as the fold needs.
pub struct Block {
    pub items: *const u8,
    pub pitch: isize,
    pub rows: usize,
    pub len: usize,
    pub totals: *mut u8,
    pub keying: Keying,
    /// For arg reductions: the position of each result's first item, and the step to its next.
    pub first_position: i64,
    pub position_step: i64,
}

impl Block {
    /// # Safety
    /// As the type states, for items `T`; `index` is below `rows`.
    #[inline(always)]
    pub unsafe fn row<T>(&self, index: usize) -> &[T] {
        // SAFETY: the caller's promise.
        unsafe {
            slice::from_raw_parts(self.items.offset(index as isize * self.pitch).cast(), self.len)
        }
    }

    /// # Safety
    /// `totals` holds `len` of `T`, and nothing else refers to them.
    #[inline(always)]
    pub unsafe fn totals<'a, T>(&self, len: usize) -> &'a mut [T] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts_mut(self.totals.cast(), len) }
    }
}

/// The arguments of a merge: two vectors of `len` totals that do not overlap.
pub struct Totals {
    pub totals: *mut u8,
    pub others: *const u8,
    pub len: usize,
}

/// The kernels of one reducer on one type.
pub struct Folder {
    pub total_size: usize,
    /// Whether the order of folding leaves the result alone.
    pub is_exact: bool,
    /// Sets this many totals to that of nothing.
    pub reset: unsafe fn(*mut u8, usize),
    /// Folds each row into a total.
    pub rows: Compiled<Block>,
    /// Folds each column into a total.
    pub columns: Compiled<Block>,
    /// Folds each of `others` into one of `totals`.
    pub merge: Compiled<Totals>,
}

impl Folder {
    pub fn of<F: Fold>(isa: Isa) -> Self {
        Folder::new::<F::Total, Rows<F>, Columns<F>>(isa)
    }

    pub fn new<M: Monoid, R: Kernel<Arguments = Block>, C: Kernel<Arguments = Block>>(
        isa: Isa,
    ) -> Self {
        Folder {
            total_size: size_of::<M>(),
            is_exact: M::IS_EXACT,
            reset: reset::<M>,
            rows: isa.compile::<R>(),
            columns: isa.compile::<C>(),
            merge: isa.compile::<Merge<M>>(),
        }
    }
}

/// A value that combines with its like.
pub trait Monoid: Copy {
    const EMPTY: Self;
    const IS_EXACT: bool = true;

    fn join(self, other: Self) -> Self;
}

/// The way from an item to a total.
pub trait Fold {
    type Item: Copy;
    /// A partial result within one block.
    type Lane: Monoid;
    type Total: Monoid;

    fn lift(item: Self::Item, keying: Keying) -> Self::Lane;
    fn widen(lane: Self::Lane) -> Self::Total;
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Added<T>(T);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Multiplied<T>(T);

macro_rules! monoids {
    ($($name:ident<$type:ty>: $empty:expr, $exact:literal, $join:path;)*) => {$(
        impl Monoid for $name<$type> {
            const EMPTY: Self = $name($empty);
            const IS_EXACT: bool = $exact;

            #[inline(always)]
            fn join(self, other: Self) -> Self {
                $name($join(self.0, other.0))
            }
        }
    )*};
}
monoids! {
    Added<i32>: 0, true, i32::wrapping_add;
    Added<i64>: 0, true, i64::wrapping_add;
    Added<i128>: 0, true, i128::wrapping_add;
    Added<f32>: 0.0, false, std::ops::Add::add;
    Added<f64>: 0.0, false, std::ops::Add::add;
    Added<C32>: C32::new(0.0, 0.0), false, std::ops::Add::add;
    Added<C64>: C64::new(0.0, 0.0), false, std::ops::Add::add;
    Multiplied<i64>: 1, true, i64::wrapping_mul;
    Multiplied<f32>: 1.0, false, std::ops::Mul::mul;
    Multiplied<f64>: 1.0, false, std::ops::Mul::mul;
    Multiplied<C32>: C32::new(1.0, 0.0), false, std::ops::Mul::mul;
    Multiplied<C64>: C64::new(1.0, 0.0), false, std::ops::Mul::mul;
}

pub struct Sum<Item, Lane, Total>(PhantomData<(Item, Lane, Total)>);

impl<Item: Copy + Into<Lane>, Lane: Into<Total>, Total> Fold for Sum<Item, Lane, Total>
where
    Added<Lane>: Monoid,
    Added<Total>: Monoid,
{
    type Item = Item;
    type Lane = Added<Lane>;
    type Total = Added<Total>;

    #[inline(always)]
    fn lift(item: Item, _: Keying) -> Added<Lane> {
        Added(item.into())
    }

    #[inline(always)]
    fn widen(lane: Added<Lane>) -> Added<Total> {
        Added(lane.0.into())
    }
}

pub struct Product<T>(PhantomData<T>);

impl<T: Copy> Fold for Product<T>
where
    Multiplied<T>: Monoid,
{
    type Item = T;
    type Lane = Multiplied<T>;
    type Total = Multiplied<T>;

    #[inline(always)]
    fn lift(item: T, _: Keying) -> Multiplied<T> {
        Multiplied(item)
    }

    #[inline(always)]
    fn widen(lane: Multiplied<T>) -> Multiplied<T> {
        lane
    }
}

/// # Safety
/// `totals` has room for `len` of `M`.
unsafe fn reset<M: Monoid>(totals: *mut u8, len: usize) {
    for index in 0..len {
        // SAFETY: the caller's promise.
        unsafe { totals.cast::<M>().add(index).write(M::EMPTY) };
    }
}

struct Merge<M>(PhantomData<M>);

impl<M: Monoid> Kernel for Merge<M> {
    type Arguments = Totals;

    #[inline(always)]
    unsafe fn run(&Totals { totals, others, len }: &Totals) {
        // SAFETY: the caller's promise.
        let (totals, others) = unsafe {
            (
                slice::from_raw_parts_mut(totals.cast::<M>(), len),
                slice::from_raw_parts(others.cast::<M>(), len),
            )
        };
        for (total, &other) in totals.iter_mut().zip(others) {
            *total = total.join(other);
        }
    }
}

/// Folds a row in a fixed order that suits vectors: `LANES` at a time, four such groups side by side.
#[inline(always)]
fn fold_in_lanes<F: Fold, const LANES: usize>(row: &[F::Item], keying: Keying) -> F::Lane {
    #[inline(always)]
    fn join<M: Monoid, const LANES: usize>(
        mut lanes: [M; LANES],
        other: impl Fn(usize) -> M,
    ) -> [M; LANES] {
        for (index, lane) in lanes.iter_mut().enumerate() {
            *lane = lane.join(other(index));
        }
        lanes
    }

    let (vectors, tail) = row.as_chunks::<LANES>();
    let (groups, vectors) = vectors.as_chunks::<4>();
    let mut lanes = [F::Lane::EMPTY; LANES];
    for [a, b, c, d] in groups {
        let pair = |x: F::Item, y: F::Item| F::lift(x, keying).join(F::lift(y, keying));
        lanes = join(lanes, |index| pair(a[index], b[index]).join(pair(c[index], d[index])));
    }
    for vector in vectors {
        lanes = join(lanes, |index| F::lift(vector[index], keying));
    }
    let mut len = LANES;
    while len > 1 {
        len /= 2;
        for index in 0..len {
            lanes[index] = lanes[index].join(lanes[index + len]);
        }
    }
    tail.iter().fold(lanes[0], |lane, &item| lane.join(F::lift(item, keying)))
}

struct Rows<F>(PhantomData<F>);

impl<F: Fold> Kernel for Rows<F> {
    type Arguments = Block;

    #[inline(always)]
    unsafe fn run(block: &Block) {
        let keying = block.keying;
        // SAFETY: there is a total for each row.
        for (index, total) in unsafe { block.totals::<F::Total>(block.rows) }.iter_mut().enumerate()
        {
            // SAFETY: `index` is below `rows`.
            let row = unsafe { block.row::<F::Item>(index) };
            let lane = if F::Lane::IS_EXACT {
                row.iter().fold(F::Lane::EMPTY, |lane, &item| lane.join(F::lift(item, keying)))
            } else {
                fold_in_lanes::<F, 16>(row, keying)
            };
            *total = total.join(F::widen(lane));
        }
    }
}

struct Columns<F>(PhantomData<F>);

impl<F: Fold> Kernel for Columns<F> {
    type Arguments = Block;

    #[inline(always)]
    unsafe fn run(block: &Block) {
        let keying = block.keying;
        let lift = |item| F::lift(item, keying);
        // SAFETY: there is a total for each column.
        let totals = unsafe { block.totals::<F::Total>(block.len) };
        // SAFETY: the loops below ask only for rows below `rows`.
        let row = |index| unsafe { block.row::<F::Item>(index) };
        let grouped = block.rows - block.rows % ROW_GROUP;
        for first in (0..grouped).step_by(ROW_GROUP) {
            let (a, b, c, d) = (row(first), row(first + 1), row(first + 2), row(first + 3));
            for (index, total) in totals.iter_mut().enumerate() {
                let pair = |x: &[F::Item], y: &[F::Item]| lift(x[index]).join(lift(y[index]));
                *total = total.join(F::widen(pair(a, b).join(pair(c, d))));
            }
        }
        for index in grouped..block.rows {
            for (total, &item) in totals.iter_mut().zip(row(index)) {
                *total = total.join(F::widen(lift(item)));
            }
        }
    }
}
