//! One function in builds with and without debug information.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tallyprof_profile::metrics::CALLS;
use tallyprof_profile::{Definition, Origin, Profile, RunBuilder, RunId, ThreadCosts};

/// Namesakes: the file that defines each, and its file in the symbol table.
const FUNCTIONS: [(&str, &str); 3] = [("global.c", ""), ("static.c", "static.c"), ("header.h", "user.c")];

#[derive(Clone, Copy, Debug)]
enum Build {
    Debug,
    /// With debug information, in a file that has no symbol keys.
    Unkeyed,
    Bare,
}

fn run(build: Build, calls: [u64; 3], origin: Origin) -> Profile {
    let (mut run, mut thread) = (RunBuilder::default(), ThreadCosts::default());
    let module = run.module("prog", &format!("{build:?}"));
    run.measured_in(&CALLS, module, true);
    for ((file, symbol_key), calls) in FUNCTIONS.into_iter().zip(calls).filter(|&(_, calls)| calls > 0) {
        let (bare, path) = (Definition::physical(module, "f"), format!("/src/{file}"));
        let function = run.function(&match build {
            Build::Debug => bare.in_file(&path, file).without_dwarf(symbol_key),
            Build::Unkeyed => bare.in_file(&path, file),
            Build::Bare => bare.in_file(symbol_key, symbol_key),
        });
        run.count_pair(&mut thread, &CALLS, (function, function), calls);
    }
    run.end_thread(thread, "prog", "prog", 1);
    Profile::from_bytes(&run.finish(origin).to_bytes()).unwrap()
}

fn merged(parts: impl IntoIterator<Item = Profile>) -> Profile {
    let mut all = Profile::default();
    parts.into_iter().for_each(|part| all.merge(&part).unwrap());
    Profile::from_bytes(&all.to_bytes()).unwrap()
}

/// For each row: the sum, least and most of its calls over runs, and their most in a rank.
fn rows(profile: Profile) -> Vec<[u128; 4]> {
    let figures = profile.into_figures();
    let mut rows = Vec::new();
    for function in figures.functions() {
        let [runs, ranks] = [figures.calls().over_runs(function), figures.calls().over_ranks(function)]
            .map(|it| it.self_cost.unwrap().summary().unwrap());
        let [least, most, in_a_rank] = [runs.min(), runs.max(), ranks.max()].map(|it| it.unwrap().into());
        rows.push([runs.sum(), least, most, in_a_rank]);
    }
    rows.sort_unstable();
    rows
}

fn rows_of(runs: &[(Build, [u64; 3])]) -> Vec<[u128; 4]> {
    rows(merged(runs.iter().map(|&(build, calls)| run(build, calls, Origin::Imported))))
}

#[test]
fn without_symbol_keys_only_a_function_without_a_rival_is_joined() {
    assert_eq!(rows_of(&[(Build::Unkeyed, [1, 0, 0]), (Build::Bare, [2, 0, 0])]), [[3, 1, 2, 2]]);
    let both = rows_of(&[(Build::Unkeyed, [1, 10, 0]), (Build::Bare, [2, 20, 0])]);
    assert_eq!(both, [[3, 1, 2, 2], [30, 10, 20, 20]]);
    assert_eq!(rows_of(&[(Build::Unkeyed, [1, 10, 0]), (Build::Bare, [2, 0, 0])]).len(), 3);
}

#[test]
fn runs_too_many_to_be_kept_are_joined() {
    assert_eq!(rows_of(&[(Build::Debug, [1, 0, 0]), (Build::Bare, [2, 0, 0])].repeat(60)), [[180, 1, 2, 2]]);
}

#[test]
fn the_ranks_of_one_job_may_differ_in_their_builds() {
    let rank = |rank| Origin::Rank { job: RunId(1), rank, size: 2 };
    let job = merged([run(Build::Debug, [1, 0, 0], rank(0)), run(Build::Bare, [2, 0, 0], rank(1))]);
    assert_eq!(rows(job), [[3, 3, 3, 2]]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn debug_information_changes_no_figure_in_any_grouping(
        runs in prop::collection::vec((prop_oneof![Just(Build::Debug), Just(Build::Bare)], [0..3u64, 0..3, 0..3]), 1..6),
        split in 0..6usize,
    ) {
        let all_debug: Vec<_> = runs.iter().map(|&(_, calls)| (Build::Debug, calls)).collect();
        prop_assert_eq!(rows_of(&runs), rows_of(&all_debug));
        let profiles: Vec<_> = runs.iter().map(|&(build, calls)| run(build, calls, Origin::Imported)).collect();
        let (first, second) = profiles.split_at(split.min(runs.len()));
        let regrouped = merged([merged(second.iter().rev().cloned()), merged(first.to_vec())]);
        prop_assert_eq!(regrouped.to_bytes(), merged(profiles).to_bytes());
    }
}
