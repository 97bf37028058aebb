//! The trait, and how containers of statistics merge.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

/// A statistic that can absorb another of its kind.
///
/// Every implementation keeps three laws exactly, writing `a + b` for `a` after `a.merge(&b)`:
///
/// - identity: `a + Default::default() == a`;
/// - commutativity: `a + b == b + a`;
/// - associativity: `(a + b) + c == a + (b + c)`.
///
/// A struct of such statistics keeps them too, and can derive the trait.
pub trait Merge {
    /// Makes `self` describe the observations of `other` as well as its own.
    fn merge(&mut self, other: &Self);
}

/// `None` stands for "not measured", and gives way to any `Some`.
impl<T: Merge + Clone> Merge for Option<T> {
    fn merge(&mut self, other: &Self) {
        match (self.as_mut(), other) {
            (Some(ours), Some(theirs)) => ours.merge(theirs),
            (None, _) => self.clone_from(other),
            (Some(_), None) => {}
        }
    }
}

/// Merges by key, and keeps the keys of both sides.
impl<K: Ord + Clone, V: Merge + Clone> Merge for BTreeMap<K, V> {
    fn merge(&mut self, other: &Self) {
        for (key, theirs) in other {
            // The entry API would clone every key, even those already present.
            if let Some(ours) = self.get_mut(key) {
                ours.merge(theirs);
            } else {
                self.insert(key.clone(), theirs.clone());
            }
        }
    }
}

/// Takes the union.
impl<T: Ord + Clone> Merge for BTreeSet<T> {
    fn merge(&mut self, other: &Self) {
        for item in other {
            if !self.contains(item) {
                self.insert(item.clone());
            }
        }
    }
}

/// Merges by index.
impl<T: Merge, const N: usize> Merge for [T; N] {
    fn merge(&mut self, other: &Self) {
        merge_by_index(self, other);
    }
}

/// Merges by index, and keeps the tail of the longer side.
impl<T: Merge + Clone> Merge for Vec<T> {
    fn merge(&mut self, other: &Self) {
        merge_by_index(self, other);
        self.extend_from_slice(other.get(self.len()..).unwrap_or_default());
    }
}

fn merge_by_index<T: Merge>(ours: &mut [T], theirs: &[T]) {
    for (ours, theirs) in ours.iter_mut().zip(theirs) {
        ours.merge(theirs);
    }
}
