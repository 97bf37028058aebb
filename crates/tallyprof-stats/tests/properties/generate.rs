//! Random inputs that favour the edges.

use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tallyprof_stats::{Counter, Floor, Histogram, Intervals, Merge, Peak, Span, Summary};

pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

pub fn merged<T: Merge + Clone>(left: &T, right: &T) -> T {
    let mut both = left.clone();
    both.merge(right);
    both
}

/// Values of every magnitude, with many near 0 and near the limit.
pub fn value() -> impl Strategy<Value = u64> {
    prop_oneof![
        0..4_u64,
        u64::MAX - 3..=u64::MAX,
        (any::<u64>(), 0..64).prop_map(|(bits, shift)| bits >> shift),
    ]
}

/// Short lists, and long ones; scattered, and clustered around one value.
pub fn values() -> impl Strategy<Value = Vec<u64>> {
    let clustered = (value(), vec(0..4_u64, 0..10))
        .prop_map(|(base, offsets)| offsets.into_iter().map(|offset| base.saturating_add(offset)).collect());
    prop_oneof![vec(value(), 0..4), vec(value(), 0..40), clustered]
}

pub const LAST_TICK: u64 = 48;

/// Stretches that often overlap or touch; some are empty or end before they start.
pub fn stretches() -> impl Strategy<Value = Vec<Range<u64>>> {
    let stretch = (0..LAST_TICK - 8, -2..=8_i64);
    vec(stretch.prop_map(|(start, length)| start..start.saturating_add_signed(length)), 0..10)
}

pub fn counter() -> impl Strategy<Value = Counter> {
    prop_oneof![value().prop_map(u128::from), any::<u128>()].prop_map(Counter::new)
}

pub fn peak() -> impl Strategy<Value = Peak> {
    prop_oneof![Just(Peak::default()), value().prop_map(Peak::new)]
}

pub fn floor() -> impl Strategy<Value = Floor> {
    prop_oneof![Just(Floor::default()), value().prop_map(Floor::new)]
}

/// Summaries of a few values, and of so many copies of them that they saturate or nearly do.
pub fn summary() -> impl Strategy<Value = Summary> {
    (values(), prop_oneof![Just(0), 56..68]).prop_map(|(values, doublings)| {
        (0..doublings).fold(Summary::from_iter(values), |summary, _| merged(&summary, &summary))
    })
}

pub fn histogram() -> impl Strategy<Value = Histogram> {
    vec((value(), value()), 0..8).prop_map(|entries| {
        let mut histogram = Histogram::default();
        entries.into_iter().for_each(|(value, copies)| histogram.record_many(value, copies));
        histogram
    })
}

pub fn span() -> impl Strategy<Value = Span> {
    prop_oneof![Just(Span::default()), (value(), value()).prop_map(|(start, end)| Span::new(start..end))]
}

pub fn intervals() -> impl Strategy<Value = Intervals> {
    let anywhere = vec((value(), value()).prop_map(|(start, end)| start..end), 0..4);
    prop_oneof![stretches(), anywhere].prop_map(Intervals::from_iter)
}
