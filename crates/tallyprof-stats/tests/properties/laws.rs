//! Identity, commutativity and associativity of everything that merges.

use std::collections::BTreeMap;

use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use tallyprof_stats::{Histogram, Merge, Peak, Summary};

use crate::generate::{self, merged, seeded};

macro_rules! laws {
    ($($name:ident: $strategy:expr,)*) => {$(
        proptest! {
            #![proptest_config(seeded())]

            #[test]
            fn $name(a in $strategy, b in $strategy, c in $strategy) {
                prop_assert_eq!(&merged(&a, &Default::default()), &a, "right identity");
                prop_assert_eq!(&merged(&Default::default(), &a), &a, "left identity");
                prop_assert_eq!(merged(&a, &b), merged(&b, &a), "commutativity");
                prop_assert_eq!(merged(&merged(&a, &b), &c), merged(&a, &merged(&b, &c)), "associativity");
            }
        }
    )*};
}

#[derive(Clone, Debug, Default, PartialEq, Merge)]
struct Service {
    sizes: BTreeMap<u8, Summary>,
    queue: Peak,
    latency: Option<Histogram>,
}

fn service() -> impl Strategy<Value = Service> {
    let sizes = btree_map(0..3_u8, generate::summary(), 0..3);
    (sizes, generate::peak(), prop::option::of(generate::histogram()))
        .prop_map(|(sizes, queue, latency)| Service { sizes, queue, latency })
}

laws! {
    counter: generate::counter(),
    peak: generate::peak(),
    floor: generate::floor(),
    summary: generate::summary(),
    histogram: generate::histogram(),
    span: generate::span(),
    intervals: generate::intervals(),
    option: prop::option::of(generate::counter()),
    map: btree_map(0..6_u8, generate::counter(), 0..4),
    set: btree_set(0..6_u8, 0..4),
    array: prop::array::uniform3(generate::floor()),
    vector: vec(generate::counter(), 0..4),
    derived_struct: service(),
}
