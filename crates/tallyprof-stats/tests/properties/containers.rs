//! What the standard containers merge to.

use std::collections::{BTreeMap, BTreeSet};

use tallyprof_stats::Counter;

use crate::generate::merged;

#[test]
fn options_add_what_was_measured() {
    let some = |total| Some(Counter::new(total));
    assert_eq!(merged(&some(2), &some(3)), some(5));
    assert_eq!(merged(&None, &some(0)), some(0));
}

#[test]
fn maps_merge_by_key() {
    let map = |entries: &[(char, u128)]| -> BTreeMap<_, _> {
        entries.iter().map(|&(key, total)| (key, Counter::new(total))).collect()
    };
    let both = merged(&map(&[('a', 1), ('b', 2)]), &map(&[('b', 10), ('c', 0)]));
    assert_eq!(both, map(&[('a', 1), ('b', 12), ('c', 0)]));
}

#[test]
fn sets_unite() {
    assert_eq!(merged(&BTreeSet::from([1, 2]), &BTreeSet::from([2, 3])), BTreeSet::from([1, 2, 3]));
}

#[test]
fn arrays_and_vectors_merge_by_index() {
    let (short, long) = ([1, 2].map(Counter::new), [10, 20, 30].map(Counter::new));
    assert_eq!(merged(&short, &short), [2, 4].map(Counter::new));
    assert_eq!(merged(&short.to_vec(), &long.to_vec()), [11, 22, 30].map(Counter::new));
}
