//! `Span` and `Intervals` against a check of every tick.

use proptest::prelude::*;
use tallyprof_stats::{Intervals, Span};

use crate::generate::{LAST_TICK, merged, seeded, stretches};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn intervals_are_the_longest_runs_of_covered_ticks(left in stretches(), right in stretches()) {
        let is_covered = |tick: &u64| left.iter().chain(&right).any(|stretch| stretch.contains(tick));
        let ticks: Vec<u64> = (0..LAST_TICK).filter(is_covered).collect();
        let runs = ticks.chunk_by(|tick, next| tick + 1 == *next).map(|run| run[0]..run[0] + run.len() as u64);
        let hull = ticks.first().zip(ticks.last()).map(|(&first, &last)| first..last + 1);

        let union = merged(&Intervals::from_iter(left), &Intervals::from_iter(right));
        prop_assert_eq!(Vec::from_iter(union.iter()), Vec::from_iter(runs));
        prop_assert_eq!(union.covered(), ticks.len() as u64);
        prop_assert_eq!(union.span().get(), hull);
    }

    #[test]
    fn a_span_is_the_hull(stretches in stretches()) {
        let mut span = Span::default();
        stretches.iter().for_each(|stretch| span.record(stretch.clone()));
        let start = stretches.iter().map(|stretch| stretch.start).min();
        let end = stretches.iter().flat_map(|stretch| [stretch.start, stretch.end]).max();
        prop_assert_eq!(span.get(), start.zip(end).map(|(start, end)| start..end));
        prop_assert_eq!(span.length(), start.zip(end).map(|(start, end)| end - start));
    }
}

#[test]
fn an_instant_at_zero_is_not_the_empty_span() {
    assert_eq!(Span::new(0..0).length(), Some(0));
    assert_eq!(merged(&Span::new(0..0), &Span::new(5..8)).get(), Some(0..8));
}

#[test]
fn all_of_time_can_be_covered() {
    assert_eq!(Intervals::from_iter([5..u64::MAX, 0..5]).covered(), u64::MAX);
}
