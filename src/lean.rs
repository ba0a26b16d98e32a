//! Loops that take little time to build, for code that runs once for each kernel.
//!
//! The standard library collects through some eight layers, and the compiler optimises a closure again in each.
//! These reach the closure by a pointer, so it is optimised once, and their loops are shared by every caller.

pub trait Lean: Iterator + Sized {
    /// `collect`, into a `Vec`.
    #[inline]
    fn listed(mut self) -> Vec<Self::Item> {
        drain(&mut || self.next())
    }

    /// `flat_map`, and then `collect`.
    #[inline]
    fn flat_listed<I: IntoIterator>(
        mut self,
        mut each: impl FnMut(Self::Item) -> I,
    ) -> Vec<I::Item> {
        drain_each(&mut || Some(each(self.next()?)))
    }
}

impl<I: Iterator> Lean for I {}

#[inline(never)]
fn drain<T>(next: &mut dyn FnMut() -> Option<T>) -> Vec<T> {
    let mut items = Vec::new();
    while let Some(item) = next() {
        items.push(item);
    }
    items
}

#[inline(never)]
fn drain_each<I: IntoIterator>(next: &mut dyn FnMut() -> Option<I>) -> Vec<I::Item> {
    let mut items = Vec::new();
    while let Some(more) = next() {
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
