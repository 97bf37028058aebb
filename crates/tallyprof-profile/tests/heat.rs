//! The rule by which buckets coarsen, against a direct working of it.

mod support;

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use support::seeded;
use tallyprof_profile::{Direction, Heat};
use tallyprof_stats::Merge;

const MOST: usize = 8;

fn heat(addresses: &[u64]) -> Heat<MOST> {
    let mut heat = Heat::default();
    addresses.iter().for_each(|&address| heat.at(address).add(Direction::Read, 4, 1));
    heat
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_parts_merge_into_the_finest_buckets_that_are_few_enough(
        parts in prop::collection::vec(prop::collection::vec(prop_oneof![0..40u64, 0..5000u64, any::<u64>(), Just(u64::MAX)], 0..12), 1..5)
    ) {
        let all = parts.concat();
        let bits = (0..64).find(|bits| all.iter().map(|it| it >> bits).collect::<BTreeSet<_>>().len() <= MOST).unwrap();
        let mut expected = BTreeMap::<u64, u64>::new();
        all.iter().for_each(|address| *expected.entry(address >> bits << bits).or_default() += 1);

        let mut merged = Heat::default();
        parts.iter().rev().for_each(|part| merged.merge(&heat(part)));
        for found in [heat(&all), merged] {
            let reads = found.grouped(0).into_iter().map(|(start, it)| (start, it.count(Direction::Read)));
            prop_assert_eq!((found.bits(), reads.collect::<BTreeMap<_, _>>()), (bits, expected.clone()));
        }
    }
}
