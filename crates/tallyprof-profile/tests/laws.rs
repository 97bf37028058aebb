//! The laws of merging, on profiles recorded in mixed ways.

mod support;

use proptest::prelude::*;
use support::{FUNCTIONS, Plan, merged, plans, seeded};
use tallyprof_profile::{Origin, Profile, RunId, Spread};

/// Whole runs, imported ones, and the ranks of two jobs, of which the second may stay unfinished.
fn mixed_profiles() -> impl Strategy<Value = Vec<Profile>> {
    prop::collection::vec(plans(), 1..9).prop_map(|plans| {
        let origin = |index: usize| match index {
            0 | 3 => Origin::Recorded(RunId(index as u128)),
            1 | 4 => Origin::Rank { job: RunId(100), rank: index as u32 / 4, size: 2 },
            2 | 5 | 7 => Origin::Rank { job: RunId(200), rank: index as u32 / 3, size: 3 },
            _ => Origin::Imported,
        };
        plans.iter().enumerate().map(|(index, plan)| plan.build(origin(index))).collect()
    })
}

/// Merges pairs that `choices` picks until one is left, through the file each time.
fn merged_by_choices(mut profiles: Vec<Profile>, choices: &[prop::sample::Index]) -> Profile {
    for pair in choices.chunks(2).take(profiles.len() - 1) {
        let taken = profiles.swap_remove(pair[0].index(profiles.len()));
        pair[1].get_mut(&mut profiles).merge(&Profile::from_bytes(&taken.to_bytes()).unwrap()).unwrap();
    }
    profiles.pop().unwrap()
}

fn as_one_run<'a>(ranks: impl IntoIterator<Item = &'a Profile>) -> Profile {
    let mut job = Profile::default();
    ranks.into_iter().for_each(|rank| job.add_rank(rank).unwrap());
    job
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn any_order_and_grouping_gives_the_same_bytes(profiles in mixed_profiles(), choices: [prop::sample::Index; 16]) {
        prop_assert_eq!(merged(&profiles).to_bytes(), merged_by_choices(profiles, &choices).to_bytes());
    }

    #[test]
    fn the_empty_profile_is_the_identity(profiles in mixed_profiles()) {
        let (profile, empty) = (merged(&profiles), Profile::default());
        prop_assert_eq!(merged([&profile, &empty]).to_bytes(), profile.to_bytes());
        prop_assert_eq!(merged([&empty, &profile]).to_bytes(), profile.to_bytes());
    }

    #[test]
    fn ranks_join_in_any_order_and_grouping(plans in prop::collection::vec(plans(), 2..6), split: prop::sample::Index) {
        let rank = |(index, plan): (usize, &Plan)| {
            let mut rank = plan.build(Origin::Recorded(RunId(index as u128)));
            rank.name_rank(&format!("file {index}")).unwrap();
            rank
        };
        let ranks: Vec<_> = plans.iter().enumerate().map(rank).collect();
        let (left, right) = ranks.split_at(1 + split.index(ranks.len() - 1));
        let grouped = as_one_run([&as_one_run(right.iter().rev()), &as_one_run(left)]);
        prop_assert_eq!(grouped.to_bytes(), as_one_run(&ranks).to_bytes());
    }

    #[test]
    fn summaries_hold_the_runs_that_measured(plans in prop::collection::vec(plans(), 1..7)) {
        let runs: Vec<_> = plans.iter().map(|plan| plan.build(Origin::Imported)).collect();
        let figures = merged(&runs).into_figures();
        for function in figures.functions() {
            let Some(index) = (0..FUNCTIONS).find(|&it| support::name(it) == function.name()) else { continue };
            let calls: Vec<u64> = plans.iter().filter_map(|plan| plan.calls_of(index)).collect();
            let totals: Vec<u64> = plans.iter().filter_map(|plan| plan.total_ns_of(index)).collect();
            let expected = |values: Vec<u64>| Spread::of(values.into_iter().collect());
            prop_assert_eq!(figures.calls().over_runs(function).self_cost, expected(calls));
            prop_assert_eq!(figures.cpu().over_runs(function).total_cost, expected(totals));
        }
    }

    #[test]
    fn each_run_is_listed_in_the_order_of_its_start(plans in prop::collection::vec(plans(), 1..7)) {
        let runs: Vec<_> = plans.iter().map(|plan| plan.build(Origin::Imported)).collect();
        let figures = merged(&runs).into_figures();
        let starts: Vec<_> = figures.run_starts().collect();
        prop_assert!(starts.len() == plans.len() && starts.is_sorted());
        for function in figures.functions() {
            for metric in figures.metrics() {
                prop_assert_eq!(Spread::of(metric.each_run(function).into_iter().collect()), metric.over_runs(function).self_cost);
            }
        }
    }

    #[test]
    fn a_job_counts_a_function_only_if_every_rank_that_loaded_it_did(plans in prop::collection::vec(plans(), 1..5)) {
        let ranks: Vec<_> = plans.iter().map(|plan| plan.build(Origin::Imported)).collect();
        let figures = as_one_run(&ranks).into_figures();
        for function in figures.functions() {
            let Some(index) = (0..FUNCTIONS).find(|&it| support::name(it) == function.name()) else { continue };
            let loaded = plans.iter().filter(|plan| plan.loads(index));
            let expected: Option<u64> = loaded.map(|plan| plan.calls_of(index)).sum();
            prop_assert_eq!(figures.calls().over_runs(function).self_cost.map(|calls| calls.sum()), expected.map(u128::from));
        }
    }
}

#[test]
fn the_order_cannot_show_on_either_side_of_the_limit_on_kept_runs() {
    let plans = support::some_plans(102);
    let runs: Vec<_> =
        plans.iter().zip(0..).map(|(plan, id)| plan.build(Origin::Recorded(RunId(id)))).collect();
    let size = |count: usize| {
        let halves = [merged(&runs[count / 2..count]), merged(runs[..count / 2].iter().rev())];
        let bytes = merged(&halves).to_bytes();
        assert_eq!(bytes, merged(&runs[..count]).to_bytes());
        bytes.len()
    };
    assert!(size(101) < size(100), "each run's own totals are dropped past 100 runs");
}
