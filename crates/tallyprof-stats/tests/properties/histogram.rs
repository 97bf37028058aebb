//! `Histogram` against sorted lists, and its fixed layout.

use proptest::collection::vec;
use proptest::prelude::*;
use tallyprof_stats::{Bucket, Histogram};

use crate::generate::{histogram, merged, seeded, value, values};

fn bucket_of(value: u64) -> Bucket {
    Histogram::from_iter([value]).buckets().next().unwrap()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_percentile_is_within_one_percent(mut values in vec(value(), 1..120)) {
        let histogram = Histogram::from_iter(values.clone());
        values.sort_unstable();
        prop_assert_eq!(histogram.count(), values.len() as u64);
        for percent in 0..=100 {
            let exact = values[(values.len() * percent).div_ceil(100).saturating_sub(1)];
            let found = histogram.quantile(percent as f64 / 100.0).unwrap();
            prop_assert!(found.abs_diff(exact) <= exact / 100, "{percent}%: {found} for {exact}");
        }
    }

    #[test]
    fn merging_equals_seeing_everything(left in values(), right in values()) {
        let whole = Histogram::from_iter([&left[..], &right[..]].concat());
        prop_assert_eq!(merged(&Histogram::from_iter(left), &Histogram::from_iter(right)), whole);
    }

    #[test]
    fn its_buckets_restore_it(histogram in histogram()) {
        let restored = Histogram::from_buckets(histogram.buckets().map(|bucket| (bucket.lowest, bucket.count)));
        prop_assert_eq!(restored, Some(histogram));
    }
}

#[test]
fn the_buckets_tile_all_values_and_are_narrow_at_both_ends() {
    let next = |bucket: &Bucket| bucket.highest.checked_add(1).map(bucket_of);
    let buckets: Vec<Bucket> = std::iter::successors(Some(bucket_of(0)), next).collect();
    assert_eq!(buckets.len(), 3776);
    assert!(buckets.windows(2).all(|pair| pair[0].highest + 1 == pair[1].lowest));
    for bucket in buckets {
        assert_eq!(bucket_of(bucket.highest), bucket);
        for edge in [bucket.lowest, bucket.highest] {
            let found = Histogram::from_iter([edge]).quantile(0.5).unwrap();
            assert!(found.abs_diff(edge) <= edge / 100, "{found} for {edge}");
        }
    }
}

#[test]
fn a_fraction_that_floats_overstate_keeps_its_rank() {
    assert_eq!(Histogram::from_iter(1..=100).quantile(0.07), Some(7));
}

#[test]
fn there_is_no_quantile_of_nothing_or_outside_the_unit_range() {
    assert_eq!(Histogram::default().quantile(0.5), None);
    for fraction in [-0.1, 1.1, f64::NAN] {
        assert_eq!(Histogram::from_iter([1]).quantile(fraction), None);
    }
}

#[test]
fn counts_saturate_and_quantiles_still_work() {
    let mut histogram = Histogram::default();
    for value in [1, 2, 2, 3] {
        histogram.record_many(value, u64::MAX);
    }
    assert_eq!(histogram.count(), u64::MAX);
    assert_eq!([0.0, 0.5, 1.0].map(|fraction| histogram.quantile(fraction)), [Some(1), Some(2), Some(3)]);
}

#[test]
fn damaged_buckets_are_refused() {
    assert_eq!(Histogram::from_buckets([(129, 1)]), None, "not the start of a bucket");
    assert_eq!(Histogram::from_buckets([(128, 0)]), None, "unoccupied");
    assert_eq!(Histogram::from_buckets([(128, 1), (128, 1)]), None, "repeated");
}
