use tallyprof_profile::metrics::{CALLS, CPU};
use tallyprof_profile::{Definition, Fact, Figures, Origin, Profile, RunBuilder, RunId, ThreadCosts};
use tallyprof_report::View;

use crate::profiles::{MS, program, run_of};
use crate::{assert_has, picked, text, view, view_with};

/// Two workers run `work`, for 10 and 30 ms, of which 8 and 29 are inlined code. A third does not.
fn workers() -> Figures {
    let mut run = RunBuilder::default();
    let module = run.module("prog", "build");
    run.measured_in(&CALLS, module, true);
    let [start, work] = ["start", "work"].map(|name| run.function(&Definition::physical(module, name)));
    let step = run.function(&Definition::inlined(module, "step"));
    for (number, own_ms, inlined_ms, calls) in [(1, 2, 8, 1), (2, 1, 29, 4), (3, 0, 0, 0)] {
        let mut thread = ThreadCosts::default();
        run.sample(&mut thread, &CPU, &[start.into()], MS);
        run.sample(&mut thread, &CPU, &[start.into(), work.into()], own_ms * MS);
        run.sample(&mut thread, &CPU, &[start.into(), work.into(), step.into()], inlined_ms * MS);
        run.count_pair(&mut thread, &CALLS, (start, work), calls);
        run.end_thread(thread, "prog", "worker", number);
    }
    run.finish(Origin::Imported).into_figures()
}

#[test]
fn a_thread_counts_only_for_what_it_ran() {
    let fields = ["function", "self_ns/n", "self_ns/min", "self_ns/max", "calls/sum", "slowest"];
    let expected = ["work 2 10000000 30000000 5 worker#2", "start 3 1000000 1000000 0 worker#1"];
    assert_eq!(picked(&workers(), &view(View::Threads), &fields), expected);
    assert_has(
        &text(&workers(), &view(View::Threads)),
        &["2 10.0 ms 20.0 ms 30.0 ms 125.0% 1 2.5 4 worker#2 work"],
    );
    assert_has(&text(&workers(), &view(View::Summary)), &["Per thread (3 threads in 1 run)"]);
}

#[test]
fn no_thread_is_called_slowest_for_time_that_the_row_leaves_out() {
    let options = view_with(View::Threads, |options| options.inlines = true);
    let rows = picked(&workers(), &options, &["function", "self_ns/max", "slowest"]);
    assert_eq!(rows[..2], ["step 29000000 worker#2", "work 2000000 null"]);
}

#[test]
fn a_rank_counts_as_zero_for_what_it_never_ran() {
    let idle = run_of(&["wait"], true, |run, thread, ids| run.sample(thread, &CPU, &[ids[0].into()], MS));
    let mut job = Profile::default();
    for (name, mut rank) in [("a", program("/src", 1, true)), ("b", program("/src", 2, true)), ("c", idle)] {
        rank.name_rank(name).unwrap();
        job.add_rank(&rank).unwrap();
    }
    let text = text(&job.into_figures(), &view(View::Ranks));
    assert_has(&text, &["Per rank (3 ranks in 1 run)"]);
    assert_has(&text, &["3 0 65.0 ms 130 ms 100.0% 0 3 6 b work"]);
}

/// Each rank takes 100 ms, and spins under `MPI_Barrier` for what it does not work.
#[test]
fn the_slowest_rank_is_the_one_that_the_others_wait_for() {
    let mut job = Profile::default();
    for (rank, work_ms) in (0..).zip([20, 100, 60, 20]) {
        let mut run = run_of(&["work", "MPI_Barrier", "poll"], true, |run, thread, ids| {
            run.sample(thread, &CPU, &[ids[0].into()], work_ms * MS);
            run.sample(thread, &CPU, &[ids[1].into(), ids[2].into()], (100 - work_ms) * MS);
            run.fact(Fact::Host, &format!("node{}", rank / 2));
        });
        run.become_rank(RunId(1), rank, Some(4)).unwrap();
        job.merge(&Profile::from_bytes(&run.to_bytes()).unwrap()).unwrap();
    }
    let figures = job.into_figures();
    let expected = [
        "20.0 ms 50.0 ms 100 ms 100.0% rank 1 node0 CPU time outside MPI",
        "0 50.0 ms 80.0 ms 60.0% rank 0 node0 CPU time in MPI",
        "The slowest is rank 1: its CPU time outside MPI is 100.0% above the mean.",
    ];
    expected.iter().for_each(|line| assert_has(&text(&figures, &view(View::Ranks)), &[line]));
    let rows = picked(&figures, &view(View::Ranks), &["function", "imbalance", "slowest"]);
    assert_eq!(rows, ["poll 0.6 rank 0", "work 1.0 rank 1", "MPI_Barrier null null"]);
    assert!(picked(&figures, &view(View::Threads), &["slowest"])[1].ends_with(" of rank 1"));
}

/// Rank 0 works 150 ms in one burst and ends. Rank 1 works 100 ms in each of four periods.
#[test]
fn over_periods_the_slowest_has_the_most_in_all_and_ranks_that_ended_are_not_missed() {
    let period = |(rank, number, work_ms, is_last): (u32, u128, u64, bool)| {
        let mut run = run_of(&["work"], true, |run, thread, ids| {
            run.sample(thread, &CPU, &[ids[0].into()], work_ms * MS)
        });
        run.become_rank(RunId(number), rank, Some(2)).unwrap();
        if is_last {
            run.end_periods(RunId(number), rank);
        }
        Profile::from_bytes(&run.to_bytes()).unwrap()
    };
    let merged = |burst_in, is_last| {
        let mut job = period((0, burst_in, 150, is_last));
        (1..=4).for_each(|number| job.merge(&period((1, number, 100, number == 4))).unwrap());
        job.into_figures()
    };
    let slowest =
        "The slowest over all runs together is rank 1: its CPU time outside MPI is 45.5% above the mean.";
    assert_has(&text(&merged(1, true), &view(View::Ranks)), &[slowest]);
    let missed = |figures: tallyprof_profile::Figures| {
        figures.warnings().iter().filter(|it| it.contains("lacks 1 of its 2 ranks (0)")).count()
    };
    assert_eq!([merged(1, true), merged(3, true), merged(1, false)].map(missed), [0, 2, 3]);
}
