//! A sort, a map and a set for a few items, such as loops or terms.
//!
//! The standard library's take about half a second to build for each type, and are no faster at these sizes.

use std::ops::Index;

/// A stable sort, by insertion.
#[inline(never)]
pub fn sort_few<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    for mut place in 1..items.len() {
        while place > 0 && key(&items[place]) < key(&items[place - 1]) {
            items.swap(place, place - 1);
            place -= 1;
        }
    }
}

/// Items in rising order, each once.
#[derive(Clone, Debug)]
pub struct FewSet<T>(Vec<T>);

impl<T: Ord> FewSet<T> {
    pub const fn new() -> Self {
        FewSet(Vec::new())
    }

    /// Whether the item is new.
    #[inline(never)]
    pub fn insert(&mut self, item: T) -> bool {
        self.0.binary_search(&item).map_err(|place| self.0.insert(place, item)).is_err()
    }

    #[inline(never)]
    pub fn contains(&self, item: &T) -> bool {
        self.0.binary_search(item).is_ok()
    }

    #[inline(never)]
    pub fn retain(&mut self, keeps: impl FnMut(&T) -> bool) {
        self.0.retain(keeps);
    }
}

impl<T> std::ops::Deref for FewSet<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Ord> Extend<T> for FewSet<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        for item in items {
            self.insert(item);
        }
    }
}

impl<T: Ord> FromIterator<T> for FewSet<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut set = FewSet::new();
        set.extend(items);
        set
    }
}

impl<T> IntoIterator for FewSet<T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// Values in the order of their keys.
#[derive(Clone)]
pub struct FewMap<K, V> {
    keys: Vec<K>,
    values: Vec<V>,
}

impl<K: Ord, V> FewMap<K, V> {
    pub const fn new() -> Self {
        FewMap { keys: Vec::new(), values: Vec::new() }
    }

    #[inline(never)]
    pub fn get(&self, key: &K) -> Option<&V> {
        Some(&self.values[self.keys.binary_search(key).ok()?])
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.keys.binary_search(key).is_ok()
    }

    #[inline(never)]
    pub fn insert(&mut self, key: K, value: V) {
        match self.keys.binary_search(&key) {
            Ok(place) => self.values[place] = value,
            Err(place) => {
                self.keys.insert(place, key);
                self.values.insert(place, value);
            }
        }
    }

    pub fn get_or_insert_with(&mut self, key: K, value: impl FnOnce() -> V) -> &V {
        let place = self.keys.binary_search(&key).unwrap_or_else(|place| {
            self.values.insert(place, value());
            self.keys.insert(place, key);
            place
        });
        &self.values[place]
    }

    #[inline(never)]
    pub fn remove(&mut self, key: &K) -> Option<V> {
        let place = self.keys.binary_search(key).ok()?;
        self.keys.remove(place);
        Some(self.values.remove(place))
    }

    #[inline(never)]
    pub fn retain(&mut self, keeps: impl Fn(&K) -> bool) {
        let mut keys = self.keys.iter();
        self.values.retain(|_| keys.next().is_some_and(&keeps));
        self.keys.retain(keeps);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.keys.iter().zip(&self.values)
    }
}

impl<K: Ord, V> Default for FewMap<K, V> {
    fn default() -> Self {
        FewMap::new()
    }
}

impl<K: Ord, V> Extend<(K, V)> for FewMap<K, V> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}

impl<K: Ord, V> Index<&K> for FewMap<K, V> {
    type Output = V;

    fn index(&self, key: &K) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;

    #[test]
    fn they_agree_with_the_standard_library() {
        let pairs = Vec::from_iter((0..40).map(|place| (place * place % 17, place)));
        let (mut ours, mut theirs) = (pairs.clone(), pairs.clone());
        sort_few(&mut ours, |pair| pair.0);
        theirs.sort_by_key(|pair| pair.0);
        assert_eq!(ours, theirs);

        let keys = || pairs.iter().map(|pair| pair.0);
        assert!(FewSet::from_iter(keys()).into_iter().eq(BTreeSet::from_iter(keys())));

        let (mut ours, mut theirs) = (FewMap::new(), BTreeMap::from_iter(pairs.clone()));
        ours.extend(pairs);
        assert_eq!(ours.remove(&9), theirs.remove(&9));
        for key in [3, 4] {
            assert_eq!(ours.get_or_insert_with(key, || 99), theirs.entry(key).or_insert(99));
        }
        ours.retain(|key| key % 8 != 0);
        theirs.retain(|key, _| key % 8 != 0);
        assert!(ours.iter().eq(&theirs));
    }
}
