//! `Counter`, `Peak` and `Floor` against the standard library.

use proptest::prelude::*;
use tallyprof_stats::{Counter, Floor, Peak};

use crate::generate::{seeded, values};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn they_hold_the_sum_the_maximum_and_the_minimum(values in values()) {
        let (mut counter, mut peak, mut floor) = (Counter::default(), Peak::default(), Floor::default());
        for &value in &values {
            counter.add(value);
            peak.record(value);
            floor.record(value);
        }
        prop_assert_eq!(counter.get(), values.iter().copied().map(u128::from).sum::<u128>());
        prop_assert_eq!(peak.get(), values.iter().copied().max());
        prop_assert_eq!(floor.get(), values.iter().copied().min());
    }
}

#[test]
fn a_counter_saturates() {
    let mut counter = Counter::new(u128::MAX - 1);
    counter.add(5);
    assert_eq!(counter.get(), u128::MAX);
}
