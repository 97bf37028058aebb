//! `Summary` against big integers, and `from_parts` against exhaustive search.

use std::collections::{BTreeMap, BTreeSet};

use num_bigint::BigInt;
use num_traits::ToPrimitive;
use proptest::prelude::*;
use tallyprof_stats::Summary;

use crate::generate::{merged, seeded, summary, value, values};

fn restored(summary: Summary) -> Option<Summary> {
    let (min, max) = (summary.min().unwrap_or(0), summary.max().unwrap_or(0));
    Summary::from_parts(summary.count(), summary.sum(), summary.sum_of_squares(), min, max)
}

/// By the definition, Σ(x − mean)² / (n − 1), with each deviation scaled by n to keep it whole.
fn two_pass_variance(values: &[u64]) -> Option<f64> {
    let count = values.len();
    let sum: BigInt = values.iter().sum();
    let scaled: BigInt = values.iter().map(|&value| (BigInt::from(value) * count - &sum).pow(2)).sum();
    (count > 1).then(|| scaled.to_f64().unwrap() / (count * count * (count - 1)) as f64)
}

fn is_close(found: Option<f64>, expected: Option<f64>) -> bool {
    match (found, expected) {
        (Some(found), Some(expected)) => (found - expected).abs() <= expected * 4.0 * f64::EPSILON,
        _ => found == expected,
    }
}

fn has_sane_figures(summary: Summary) -> bool {
    let range = summary.min().unwrap_or(0) as f64..=summary.max().unwrap_or(0) as f64;
    summary.mean().is_none_or(|mean| range.contains(&mean)) && summary.stddev().is_none_or(f64::is_finite)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_integers_are_exact(values in values()) {
        let summary = Summary::from_iter(values.clone());
        let squares = summary.sum_of_squares().iter().rev().fold(BigInt::ZERO, |high, &word| (high << 64) + word);
        prop_assert_eq!(summary.count(), values.len() as u64);
        prop_assert_eq!(BigInt::from(summary.sum()), values.iter().sum::<BigInt>());
        prop_assert_eq!(squares, values.iter().map(|&value| BigInt::from(value).pow(2)).sum::<BigInt>());
        prop_assert_eq!(summary.min(), values.iter().copied().min());
        prop_assert_eq!(summary.max(), values.iter().copied().max());
    }

    #[test]
    fn the_floats_are_off_by_rounding_alone(values in values()) {
        let summary = Summary::from_iter(values.clone());
        let sum = values.iter().sum::<BigInt>().to_f64().unwrap();
        let variance = two_pass_variance(&values);
        prop_assert!(is_close(summary.mean(), (!values.is_empty()).then(|| sum / values.len() as f64)));
        prop_assert!(is_close(summary.variance(), variance));
        prop_assert!(is_close(summary.stddev(), variance.map(f64::sqrt)));
    }

    #[test]
    fn merging_equals_seeing_everything(left in values(), right in values()) {
        let whole = Summary::from_iter([&left[..], &right[..]].concat());
        prop_assert_eq!(merged(&Summary::from_iter(left), &Summary::from_iter(right)), whole);
    }

    #[test]
    fn padding_equals_recording_zeros(mut values in values(), count in 0..12_usize) {
        let padded = Summary::from_iter(values.clone()).padded_to(count as u64);
        values.resize(count.max(values.len()), 0);
        prop_assert_eq!(padded, Summary::from_iter(values));
    }

    #[test]
    fn every_summary_can_be_restored(left in summary(), right in summary(), count in value()) {
        for summary in [left, merged(&left, &right), left.padded_to(count)] {
            prop_assert_eq!(restored(summary), Some(summary));
            prop_assert!(has_sane_figures(summary));
        }
    }

    #[test]
    fn damaged_parts_are_refused_or_harmless(sound in summary(), word in 0..8_usize, damage in value()) {
        let [low, middle, high] = sound.sum_of_squares();
        let (sum, min, max) = (sound.sum(), sound.min().unwrap_or(0), sound.max().unwrap_or(0));
        let mut words = [sound.count(), sum as u64, (sum >> 64) as u64, low, middle, high, min, max];
        words[word] ^= damage;
        let [count, sum_low, sum_high, low, middle, high, min, max] = words;
        let sum = u128::from(sum_high) << 64 | u128::from(sum_low);
        if let Some(accepted) = Summary::from_parts(count, sum, [low, middle, high], min, max) {
            let both = merged(&accepted, &sound);
            prop_assert!(has_sane_figures(accepted) && has_sane_figures(both));
            prop_assert_eq!(restored(both), Some(both));
        }
    }
}

#[test]
fn a_small_spread_survives_among_large_values() {
    for base in [10_u64.pow(18), u64::MAX - 2] {
        assert_eq!(Summary::from_iter([base, base + 1, base + 2]).stddev(), Some(1.0));
    }
}

#[test]
fn the_most_values_of_the_greatest_size_are_still_exact() {
    let mut summary = Summary::of(u64::MAX);
    for _ in 1..64 {
        summary = merged(&summary, &summary);
        summary.record(u64::MAX);
    }
    assert_eq!(summary.count(), u64::MAX);
    assert_eq!(summary.sum(), u128::from(u64::MAX).pow(2));
    assert_eq!(summary.sum_of_squares(), [u64::MAX, 2, u64::MAX - 2]);
    assert_eq!(summary.variance(), Some(0.0));

    let saturated = merged(&summary, &summary);
    assert_eq!(saturated.count(), u64::MAX);
    assert_eq!(saturated.sum(), u128::MAX);
    assert_eq!(saturated.sum_of_squares(), [u64::MAX; 3]);
}

/// The sums of squares of all lists of `count` values below `limit`, by their sum, minimum and maximum.
fn reachable_squares(count: u32, limit: u64) -> BTreeMap<[u64; 3], BTreeSet<u64>> {
    let mut reachable = BTreeMap::<_, BTreeSet<_>>::new();
    for digits in 0..limit.pow(count) {
        let values = || (0..count).map(|place| digits / limit.pow(place) % limit);
        let key = [values().sum(), values().min().unwrap_or(0), values().max().unwrap_or(0)];
        reachable.entry(key).or_default().insert(values().map(|value| value * value).sum());
    }
    reachable
}

#[test]
fn the_bounds_on_parts_are_those_that_data_reaches() {
    const LIMIT: u64 = 5;
    for count in 0..=5 {
        let reachable = reachable_squares(count, LIMIT);
        let ranges = (0..LIMIT).flat_map(|min| (0..LIMIT).map(move |max| (min, max)));
        for (sum, (min, max)) in ranges.flat_map(|range| (0..25).map(move |sum| (sum, range))) {
            let is_accepted = |&squares: &u64| {
                Summary::from_parts(count.into(), sum.into(), [squares, 0, 0], min, max).is_some()
            };
            let expected: Vec<u64> = match reachable.get(&[sum, min, max]) {
                Some(squares) => (*squares.first().unwrap()..=*squares.last().unwrap()).step_by(2).collect(),
                None => Vec::new(),
            };
            let accepted: Vec<u64> = (0..100).filter(is_accepted).collect();
            assert_eq!(accepted, expected, "{count} values in {min}..={max} that add up to {sum}");
        }
    }
}
