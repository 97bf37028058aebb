//! Fetches, data accesses and cycles by function.

mod support;

use proptest::prelude::*;
use support::{FUNCTIONS, merged, name, seeded};
use tallyprof_profile::{Definition, Origin, Profile, RunBuilder, RunId, Work};

/// Function, kind, count.
type Counts = Vec<(usize, usize, u64)>;

fn runs() -> impl Strategy<Value = Vec<Counts>> {
    let count = (0..FUNCTIONS, 0..Work::ALL.len(), prop_oneof![0..3u64, 0..1u64 << 56]);
    prop::collection::vec(prop::collection::vec(count, 0..10), 1..5)
}

fn build(counts: &Counts, origin: Origin) -> Profile {
    let mut run = RunBuilder::default();
    let module = run.module("prog", "");
    for &(function, kind, count) in counts {
        let function = run.function(&Definition::physical(module, &name(function)));
        run.work(function, Work::ALL[kind], count);
    }
    run.finish(origin)
}

fn total(counts: &Counts, function: &str, kind: usize) -> Option<u64> {
    let of_kind = || counts.iter().filter(|it| it.1 == kind);
    of_kind().next().map(|_| of_kind().filter(|it| name(it.0) == function).map(|it| it.2).sum())
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_count_is_over_the_runs_that_measured_it(runs in runs()) {
        let profiles: Vec<_> = runs.iter().map(|run| build(run, Origin::Imported)).collect();
        let bytes = merged(&profiles).to_bytes();
        prop_assert_eq!(&bytes, &merged(profiles.iter().rev()).to_bytes());
        let figures = Profile::from_bytes(&bytes).unwrap().into_figures();
        for &(function, ..) in runs.iter().flatten().filter(|it| it.2 > 0) {
            let function = figures.functions().find(|it| it.name() == name(function)).unwrap();
            for (kind, work) in Work::ALL.into_iter().enumerate() {
                let mut wanted: Vec<_> = runs.iter().filter_map(|run| total(run, function.name(), kind)).collect();
                let sum = wanted.iter().map(|&count| u128::from(count)).sum::<u128>();
                let found = function.work(work).map(|summary| (summary.count() as usize, summary.sum()));
                prop_assert_eq!(found, (!wanted.is_empty()).then_some((wanted.len(), sum)));
                let mut each = function.work_in_each_run(work);
                each.sort_unstable();
                wanted.sort_unstable();
                prop_assert_eq!(each, wanted);
            }
        }
    }

    #[test]
    fn a_job_has_a_count_only_if_all_its_ranks_do(ranks in runs()) {
        let origin = |rank| Origin::Rank { job: RunId(1), rank, size: ranks.len() as u32 };
        let profiles: Vec<_> = ranks.iter().zip(0..).map(|(counts, rank)| build(counts, origin(rank))).collect();
        let bytes = merged(&profiles).to_bytes();
        prop_assert_eq!(&bytes, &merged(profiles.iter().rev()).to_bytes());
        for function in Profile::from_bytes(&bytes).unwrap().into_figures().functions() {
            for (kind, work) in Work::ALL.into_iter().enumerate() {
                let wanted: Option<u64> = ranks.iter().map(|rank| total(rank, function.name(), kind)).sum();
                prop_assert_eq!(function.work(work).map(|summary| summary.sum() as u64), wanted);
            }
        }
    }
}
