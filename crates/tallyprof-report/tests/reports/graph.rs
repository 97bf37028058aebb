use tallyprof_profile::Profile;
use tallyprof_profile::metrics::{CALLS, CPU};
use tallyprof_report::View;

use crate::profiles::{MS, merged, one_run, program, run_of, three_runs};
use crate::{assert_has, mentions, picked, text, view, view_with};

const PAIR: [&str; 4] = ["caller", "callee", "calls", "total_ns"];

#[test]
fn pairs_hold_totals_over_all_runs() {
    let expected = [
        "main work 9 540000000",
        "work memcpy null 90000000",
        "work leaf 3000 30000000",
        "work [profiler overhead] null 30000000",
    ];
    assert_eq!(picked(&three_runs(), &view(View::Graph), &PAIR), expected);
    let ends = picked(
        &three_runs(),
        &view(View::Graph),
        &["caller_module", "caller_file", "callee_module", "callee_file"],
    );
    assert_eq!(ends[1], "prog /gone/src/prog.c libc.so.6 null");
}

#[test]
fn a_block_divides_each_figure_by_the_runs_that_measured_it() {
    let block = [
        "180 ms 4.5* ← main",
        "90.0% 180 ms ±50% 130 ms ±50% 4.5* ±47% work",
        "30.0 ms - → memcpy",
        "10.0 ms 1,500* → leaf",
    ];
    assert_has(
        &text(&three_runs(), &view_with(View::Graph, |options| options.function = Some("work".into()))),
        &block,
    );
}

#[test]
fn calls_stay_on_the_physical_pair_when_time_goes_through_inlined_code() {
    let options =
        view_with(View::Graph, |options| (options.inlines, options.function) = (true, Some("leaf".into())));
    assert_eq!(picked(&one_run(), &options, &PAIR), ["square leaf null 5000000", "work leaf 1000 0"]);
    assert_eq!(
        picked(&program("/src", 1, false).into_figures(), &options, &PAIR),
        ["square leaf null 5000000"]
    );
}

#[test]
fn calls_that_only_some_ranks_of_a_job_counted_give_no_mean() {
    let mut job = Profile::default();
    [true, false].iter().for_each(|&counted| job.add_rank(&program("/src", 1, counted)).unwrap());
    let figures = merged([job, program("/src", 1, true)]);
    let text = text(&figures, &view_with(View::Graph, |options| options.function = Some("leaf".into())));
    assert_has(&text, &["7.50 ms - ← work", "5.0% 7.50 ms ±47% 7.50 ms ±47% 1,000* leaf"]);
}

#[test]
fn a_function_without_arcs_has_its_block() {
    let run = run_of(&["alone"], false, |run, thread, ids| run.sample(thread, &CPU, &[ids[0].into()], MS));
    assert_has(&text(&run.into_figures(), &view(View::Graph)), &["100.0% 1.00 ms 1.00 ms alone"]);
}

/// Quadratic work would not end.
#[test]
fn one_caller_of_very_many_functions_is_shown_in_part_or_whole() {
    let names: Vec<_> = (0..=100_000).map(|index| format!("f{index}")).collect();
    let run = run_of(&names.iter().map(String::as_str).collect::<Vec<_>>(), true, |run, thread, ids| {
        run.sample(thread, &CPU, &[ids[0].into()], MS);
        ids[1..].iter().for_each(|&callee| run.count_pair(thread, &CALLS, (ids[0], callee), 1));
    });
    let figures = run.into_figures();
    assert!(mentions(&text(&figures, &view(View::Graph)), "→ … 99,994 more"));
    let whole = text(&figures, &view_with(View::Graph, |options| options.top = Some(0)));
    assert_eq!(whole.iter().filter(|line| line.ends_with("← f0")).count(), 100_000);
    assert_eq!(whole.iter().filter(|line| line.contains("→ f")).count(), 100_000);
}
