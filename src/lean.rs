//! Loops that take little time to build.
//!
//! The standard library collects through some eight layers, and the compiler optimises a closure again in each.

use arrayvec::ArrayVec;

pub trait Lean: Iterator + Sized {
    /// `collect`, into a `Vec`. Callers share its loop, which makes a call for each item.
    #[inline]
    fn listed(mut self) -> Vec<Self::Item> {
        drain(&mut self)
    }

    /// The same, into an `ArrayVec` that has room.
    #[inline]
    fn arrayed<const N: usize>(mut self) -> ArrayVec<Self::Item, N> {
        drain_into_array(&mut self)
    }

    /// `flat_map`, and then `collect`.
    #[inline]
    fn flat_listed<I: IntoIterator>(self, each: impl FnMut(Self::Item) -> I) -> Vec<I::Item> {
        drain_each(&mut self.map(each))
    }

    /// `zip`.
    #[inline]
    fn paired<B: IntoIterator>(self, other: B) -> Paired<Self, B::IntoIter> {
        zip(self, other)
    }
}

impl<I: Iterator> Lean for I {}

#[derive(Clone)]
pub struct Paired<A, B>(A, B);

/// As the standard library's, which takes some ten functions for each pair of types.
#[inline]
pub fn zip<A: IntoIterator, B: IntoIterator>(a: A, b: B) -> Paired<A::IntoIter, B::IntoIter> {
    Paired(a.into_iter(), b.into_iter())
}

impl<A: Iterator, B: Iterator> Iterator for Paired<A, B> {
    type Item = (A::Item, B::Item);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        Some((self.0.next()?, self.1.next()?))
    }
}

/// A `dyn Iterator` or a `dyn FnMut` has further methods, and each would get a copy of the closure.
trait Source<T> {
    fn give(&mut self) -> Option<T>;
}

impl<I: Iterator> Source<I::Item> for I {
    fn give(&mut self) -> Option<I::Item> {
        self.next()
    }
}

#[inline(never)]
fn drain<T>(source: &mut dyn Source<T>) -> Vec<T> {
    let mut items = Vec::new();
    while let Some(item) = source.give() {
        items.push(item);
    }
    items
}

#[inline(never)]
fn drain_into_array<T, const N: usize>(source: &mut dyn Source<T>) -> ArrayVec<T, N> {
    let mut items = ArrayVec::new();
    while let Some(item) = source.give() {
        items.push(item);
    }
    items
}

#[inline(never)]
fn drain_each<I: IntoIterator>(source: &mut dyn Source<I>) -> Vec<I::Item> {
    let mut items = Vec::new();
    while let Some(more) = source.give() {
        for item in more {
            items.push(item);
        }
    }
    items
}

pub trait LeanArray<T, const N: usize> {
    /// `map`, of an array that is not empty.
    fn mapped<U: Copy>(self, each: impl FnMut(T) -> U) -> [U; N];
}

impl<T: Copy, const N: usize> LeanArray<T, N> for [T; N] {
    #[inline]
    fn mapped<U: Copy>(self, mut each: impl FnMut(T) -> U) -> [U; N] {
        let mut results = [each(self[0]); N];
        for at in 1..N {
            results[at] = each(self[at]);
        }
        results
    }
}
