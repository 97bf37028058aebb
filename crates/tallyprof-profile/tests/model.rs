//! Figures that follow from small, hand-made runs.

mod support;

use support::merged;
use tallyprof_profile::metrics::{CALLS, CPU, USER, WALL};
use tallyprof_profile::{
    Definition, Figures, Frame, Function, MergeError, Origin, Profile, RunBuilder, RunId, Spread, Statistic,
    ThreadCosts,
};

fn function<'a>(figures: &'a Figures, name: &str) -> Function<'a> {
    figures.functions().find(|function| function.name() == name).unwrap()
}

/// One thread per entry of `work_ns`, each calling `work` once, and an idle one.
fn run_of(origin: Origin, work_ns: &[u64]) -> Profile {
    let mut run = RunBuilder::default();
    let module = run.module("prog", "1");
    run.measured_in(&CALLS, module, true);
    let [main, work] = ["main", "work"].map(|name| run.function(&Definition::physical(module, name)));
    for (&ns, number) in work_ns.iter().zip(2..) {
        let mut thread = ThreadCosts::default();
        run.count_pair(&mut thread, &CALLS, (main, work), 1);
        run.sample(&mut thread, &CPU, &[main.into(), work.into()], ns);
        run.end_thread(thread, "prog", "worker", number);
    }
    run.end_thread(ThreadCosts::default(), "prog", "prog", 1);
    run.run_metric(&WALL, work_ns.iter().copied().max().unwrap_or(0));
    run.run_metric(&USER, work_ns.iter().sum());
    run.finish(origin)
}

fn rank(rank: u32, size: u32, ns: u64) -> Profile {
    run_of(Origin::Rank { job: RunId(9), rank, size }, &[ns])
}

#[test]
fn the_deviation_of_huge_values_does_not_cancel() {
    let runs = [0, 1, 2].map(|extra| run_of(Origin::Imported, &[10u64.pow(18) + extra]));
    let figures = Profile::from_bytes(&merged(&runs).to_bytes()).unwrap().into_figures();
    assert_eq!(
        figures.cpu().over_runs(function(&figures, "work")).self_cost.unwrap().summary().unwrap().stddev(),
        Some(1.0)
    );
}

#[test]
fn threads_that_ran_a_function_are_summarised_and_the_slowest_is_named() {
    let figures = run_of(Origin::Imported, &[10, 30, 30]).into_figures();
    let spread = figures.cpu().over_threads(function(&figures, "work"));
    assert_eq!(spread.self_cost, Spread::of([10, 30, 30].into_iter().collect()));
    assert_eq!((spread.slowest, figures.threads()), (Some("worker#3"), 4));
    let alone = run_of(Origin::Imported, &[10]).into_figures();
    assert_eq!(alone.cpu().over_threads(function(&alone, "work")).slowest, Some("worker"));
}

#[test]
fn ranks_add_up_into_one_run() {
    let figures = merged(&[rank(2, 3, 5), rank(0, 3, 10), rank(1, 3, 40)]).into_figures();
    let work = function(&figures, "work");
    assert_eq!((figures.runs(), figures.ranks(), figures.warnings()), (1, 3, &[][..]));
    assert_eq!(figures.cpu().over_runs(work).self_cost, Spread::of([55].into_iter().collect()));
    assert_eq!(figures.cpu().over_ranks(work).self_cost, Spread::of([5, 10, 40].into_iter().collect()));
    assert_eq!(figures.cpu().over_ranks(work).slowest, Some("rank 1"));
    let metrics: Vec<_> =
        figures.run_metrics().map(|metric| (&metric.metric.name[..], metric.values)).collect();
    assert_eq!(metrics, [("user_ns", vec![55]), ("wall_ns", vec![40])]);
}

#[test]
fn a_missing_rank_is_named() {
    let figures = merged(&[rank(0, 3, 10), rank(2, 3, 5)]).into_figures();
    assert_eq!(figures.runs(), 1);
    assert!(figures.warnings()[0].contains("lacks 1 of its 3 ranks (1)"), "{:?}", figures.warnings());
}

#[test]
fn nothing_is_counted_twice_and_a_refused_merge_changes_nothing() {
    let recorded = run_of(Origin::Recorded(RunId(1)), &[1]);
    let mut job = Profile::default();
    job.add_rank(&recorded).unwrap();
    job.add_rank(&run_of(Origin::Recorded(RunId(2)), &[1])).unwrap();
    let finished = merged(&[rank(0, 2, 1), rank(1, 2, 1)]);
    for (ours, theirs, error) in [
        (&recorded, &recorded, MergeError::SameRun(RunId(1))),
        (&job, &recorded, MergeError::SameRun(RunId(1))),
        (&rank(0, 2, 1), &rank(0, 2, 1), MergeError::SameRank(RunId(9), 0)),
        (&rank(0, 2, 1), &rank(1, 3, 1), MergeError::JobSize(RunId(9), 2, 3)),
        (&finished, &rank(1, 2, 1), MergeError::SameRun(RunId(9))),
        (&rank(1, 2, 1), &finished, MergeError::SameRun(RunId(9))),
    ] {
        let mut after = ours.clone();
        assert_eq!(after.merge(theirs), Err(error));
        assert_eq!(after.to_bytes(), ours.to_bytes());
    }
}

#[test]
fn recursion_counts_once_per_sample_and_inlined_code_belongs_to_its_host() {
    let mut run = RunBuilder::default();
    let module = run.module("prog", "1");
    let [even, odd] = ["even", "odd"].map(|name| run.function(&Definition::physical(module, name)));
    let small = run.function(&Definition::inlined(module, "small"));
    let mut thread = ThreadCosts::default();
    run.sample(&mut thread, &CPU, &[even, odd, even, odd, small].map(Frame::from), 7);
    run.end_thread(thread, "prog", "prog", 1);
    let figures = run.finish(Origin::Imported).into_figures();
    let times = |name| {
        let spread = figures.cpu().over_runs(function(&figures, name));
        [spread.self_cost, spread.leaf_cost, spread.total_cost].map(|summary| summary.unwrap().sum())
    };
    assert_eq!([times("even"), times("odd"), times("small")], [[0, 0, 7], [7, 0, 7], [0, 7, 7]]);
    let arcs: Vec<_> = figures
        .arcs()
        .into_iter()
        .map(|arc| {
            (
                arc.caller.name(),
                arc.callee.name(),
                figures.cpu().of_arc(arc, false),
                figures.calls().of_arc(arc, false),
            )
        })
        .collect();
    assert_eq!(
        arcs,
        [("even", "odd", Some(7), None), ("odd", "even", Some(7), None), ("odd", "small", Some(0), None)]
    );
}

#[test]
fn builds_in_other_folders_merge_but_nameless_code_does_not() {
    let build = |folder: &str| {
        let mut run = RunBuilder::default();
        let (module, path) = (run.module("prog", folder), format!("/{folder}/a.c"));
        let named = run.function(&Definition::physical(module, "f").in_file(&path, "a.c"));
        let nameless = run.function(&Definition::physical(module, "prog+0x10").only_in_build(folder));
        let mut thread = ThreadCosts::default();
        run.sample(&mut thread, &CPU, &[named.into(), nameless.into()], 1);
        run.end_thread(thread, "prog", "prog", 1);
        run.finish(Origin::Imported)
    };
    let figures = merged(&[build("new"), build("old")]).into_figures();
    let mut rows: Vec<_> = figures.functions().map(|function| (function.name(), function.file())).collect();
    rows.sort_unstable();
    assert_eq!(rows, [("f", Some("/new/a.c")), ("prog+0x10", None), ("prog+0x10", None)]);
    assert!(figures.warnings()[0].contains("different builds of prog"));
}

#[test]
fn endless_new_stacks_take_bounded_memory_and_leave_the_figures_exact() {
    let mut run = RunBuilder::default();
    let module = run.module("prog", "1");
    let functions = ["left", "right"].map(|name| run.function(&Definition::physical(module, name)));
    let mut thread = ThreadCosts::default();
    for sample in 1..=20_000u64 {
        let bits = sample.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
        let frames: Vec<_> = (0..64).map(|bit| Frame::from(functions[(bits >> bit & 1) as usize])).collect();
        run.sample(&mut thread, &CPU, &frames, 1);
    }
    run.end_thread(thread, "prog", "prog", 1);
    let figures = run.finish(Origin::Imported).into_figures();
    assert!(
        figures.cpu().stacks().len() < 250_100 && figures.statistic(Statistic::SamplesPruned) > Some(10_000)
    );
    assert_eq!(figures.cpu().stacks().iter().map(|stack| stack.self_cost).sum::<u128>(), 20_000);
    assert_eq!(figures.cpu().over_runs(function(&figures, "right")).total_cost.unwrap().sum(), 20_000);
}

#[test]
fn imported_time_is_not_held_against_the_kernels_figure() {
    let run = |sampled_ns, cpu_ns: Option<u64>| {
        let mut run = RunBuilder::default();
        run.measured(&CPU);
        run.account(Statistic::SamplingRate, 1000);
        run.account(Statistic::SampledNs, sampled_ns);
        cpu_ns.into_iter().for_each(|ns| run.account(Statistic::CpuNs, ns));
        run.finish(Origin::Imported)
    };
    let beside_an_import = |sampled_ns| {
        let runs = [run(sampled_ns, Some(1_000_000_000)), run(500_000_000, None)];
        merged(&runs).into_figures().warnings().join("\n")
    };
    assert_eq!(beside_an_import(1_000_000_000), "");
    assert!(beside_an_import(500_000_000).contains("0.500 s of CPU time but the kernel accounts 1.000 s"));
}

#[test]
fn time_without_stacks_is_named_beside_time_with_them() {
    let flat = |origin| {
        let (mut run, mut thread) = (RunBuilder::default(), ThreadCosts::default());
        let module = run.module("prog", "1");
        let work = run.function(&Definition::physical(module, "work"));
        run.sample(&mut thread, &CPU, &[work.into()], 100);
        run.end_all_threads(thread);
        run.finish(origin)
    };
    let warnings = |runs: &[Profile]| merged(runs).into_figures().warnings().join("\n");
    let stacked = || run_of(Origin::Imported, &[300]);
    assert!(
        warnings(&[flat(Origin::Imported), stacked()]).starts_with("25.0% of the time is from files without")
    );
    assert_eq!(warnings(&[flat(Origin::Imported), flat(Origin::Imported)]), "");
    assert_eq!(warnings(&[flat(Origin::Recorded(RunId(1))), stacked()]), "");
    assert_eq!(warnings(&[stacked(), stacked()]), "");
}

#[test]
fn warnings_follow_from_the_account() {
    let warnings = |account: &[(Statistic, u64)]| {
        let mut run = RunBuilder::default();
        let module = run.module("prog", "build");
        run.measured_in(&CALLS, module, true);
        run.measured(&CPU);
        run.account(Statistic::SamplingRate, 1000);
        account.iter().for_each(|&(statistic, value)| run.account(statistic, value));
        run.finish(Origin::Imported).into_figures().warnings().join("\n")
    };
    let time = |sampled| warnings(&[(Statistic::CpuNs, 1_000_000_000), (Statistic::SampledNs, sampled)]);
    assert_eq!(time(950_000_000), "");
    assert!(time(500_000_000).contains("0.500 s of CPU time but the kernel accounts 1.000 s"));
    assert!(time(1_500_000_000).contains("1.500 s"));
    let unsampled = |ms: u64| {
        let [all, rest] = [2000, ms].map(|ms| ms * 1_000_000);
        warnings(&[
            (Statistic::SamplingRate, 1000),
            (Statistic::CpuNs, all),
            (Statistic::SampledNs, all - rest),
            (Statistic::UnsampledNs, rest),
        ])
    };
    assert_eq!(unsampled(900), "");
    assert!(unsampled(1100).contains("the rest is [unsampled]"));
    let truncated = |count| warnings(&[(Statistic::Samples, 1000), (Statistic::SamplesTruncated, count)]);
    assert_eq!(truncated(10), "");
    assert!(truncated(11).contains("1.1% of stacks are truncated"));
    assert!(
        warnings(&[(Statistic::Samples, 90), (Statistic::SamplesLost, 10)])
            .contains("10.0% of samples were lost")
    );
    assert!(warnings(&[(Statistic::Overflows, 3)]).contains("3 calls were not counted"));
}
