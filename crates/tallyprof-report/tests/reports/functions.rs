use serde_json::json;
use tallyprof_profile::metrics::{CALLS, CPU};
use tallyprof_profile::{Definition, Origin, RunBuilder, ThreadCosts};
use tallyprof_report::{Error, Report, View};

use crate::profiles::{MS, merged, one_run, program, run_of, three_runs};
use crate::{assert_has, mentions, picked, rows, text, view, view_with};

#[test]
fn rows_go_by_self_time_then_total_time_then_calls() {
    let fields = ["function", "self_ns/sum", "total_ns/sum", "calls/sum"];
    let expected = [
        "work 65000000 90000000 3",
        "memcpy 15000000 15000000 absent",
        "main 10000000 100000000 0",
        "leaf 5000000 5000000 1000",
        "[profiler overhead] 5000000 5000000 absent",
    ];
    assert_eq!(picked(&one_run(), &view(View::Functions), &fields), expected);
}

#[test]
fn a_spread_covers_only_the_runs_that_measured_it() {
    let rows = rows(&three_runs(), &view(View::Functions));
    let self_ns =
        json!({"n": 3, "sum": 390 * MS, "mean": 130 * MS, "stddev": 65e6, "min": 65 * MS, "max": 195 * MS});
    assert_eq!(rows[0]["self_ns"], self_ns);
    assert_eq!(
        rows[0]["calls"],
        json!({"n": 2, "sum": 9, "mean": 4.5, "stddev": 4.5_f64.sqrt(), "min": 3, "max": 6})
    );
    assert_eq!(rows[1].get("calls"), Some(&json!(null)));

    let text = text(&three_runs(), &view(View::Functions));
    assert_has(&text, &["65.0% 130 ms ±50% 180 ms ±50% 4.5* ±47% work prog"]);
    assert_has(&text, &["15.0% 30.0 ms ±50% 30.0 ms ±50% - memcpy libc.so.6"]);
    assert!(mentions(&text, "± is the standard deviation") && mentions(&text, "(*) marks a mean of only"));
    assert!(mentions(&text, "[profiler overhead] is the profiler counting"));
}

#[test]
fn text_drops_a_column_that_nothing_measured_and_says_how_to_get_it() {
    let text = text(&program("/src", 1, false).into_figures(), &view(View::Functions));
    assert_has(&text, &["share self total function module", "65.0% 65.0 ms 90.0 ms work prog"]);
    assert!(mentions(&text, "record with --calls"));
}

#[test]
fn inlined_functions_take_their_time_from_their_hosts() {
    let options = view_with(View::Functions, |options| options.inlines = true);
    let rows = picked(&one_run(), &options, &["function", "self_ns/sum", "total_ns/sum", "inlined"]);
    assert_eq!(rows[..2], ["work 40000000 90000000 false", "square 25000000 30000000 true"]);
    assert_has(&text(&one_run(), &options), &["25.0% 25.0 ms 30.0 ms - - - square [inlined] prog"]);
}

#[test]
fn sorting_puts_the_unmeasured_last() {
    let by = |key: &str| {
        picked(
            &one_run(),
            &view_with(View::Functions, |options| options.sort = Some(key.into())),
            &["function"],
        )
    };
    assert_eq!(by("calls"), ["leaf", "work", "main", "memcpy", "[profiler overhead]"]);
    assert_eq!(by("name"), ["[profiler overhead]", "leaf", "main", "memcpy", "work"]);
    assert_eq!(by("total")[0], "main");
    assert_eq!(by("total"), by("total_ns"));
}

#[test]
fn counts_too_close_for_a_float_still_sort() {
    let run = run_of(&["main", "a", "b"], true, |run, thread, ids| {
        run.count_pair(thread, &CALLS, (ids[0], ids[1]), 1 << 60);
        run.count_pair(thread, &CALLS, (ids[0], ids[2]), (1 << 60) + 1);
    });
    assert_eq!(picked(&run.into_figures(), &view(View::Functions), &["function"]), ["b", "a"]);
}

#[test]
fn a_filter_keeps_the_shares_of_the_whole_and_top_says_what_is_left() {
    let options =
        view_with(View::Functions, |options| (options.filter, options.top) = (Some("M".into()), Some(1)));
    assert_eq!(picked(&one_run(), &options, &["function"]), ["memcpy"]);
    assert_has(
        &text(&one_run(), &options),
        &["15.0% 15.0 ms 15.0 ms memcpy libc.so.6", "… 1 more; --top 0 shows all"],
    );
}

#[test]
fn only_text_has_a_default_limit() {
    let names: Vec<_> = (0..40).map(|index| format!("f{index}")).collect();
    let run = run_of(&names.iter().map(String::as_str).collect::<Vec<_>>(), false, |run, thread, ids| {
        ids.iter().for_each(|&id| run.sample(thread, &CPU, &[id.into()], MS));
    });
    let figures = run.into_figures();
    let shown = |options| text(&figures, &options).iter().filter(|line| line.starts_with("2.5%")).count();
    assert_eq!(rows(&figures, &view(View::Functions)).len(), 40);
    assert_eq!(shown(view(View::Functions)), 25);
    assert_eq!(shown(view_with(View::Functions, |options| options.top = Some(0))), 40);
}

#[test]
fn namesakes_are_told_apart_by_their_files() {
    let (mut run, mut thread) = (RunBuilder::default(), ThreadCosts::default());
    let module = run.module("prog", "build");
    for (path, ms) in [("/src/net/util.c", 3), ("/src/disk/util.c", 1)] {
        let function = run.function(&Definition::physical(module, "init").in_file(path, path));
        run.sample(&mut thread, &CPU, &[function.into()], ms * MS);
    }
    run.end_thread(thread, "prog", "prog", 1);
    let text = text(&run.finish(Origin::Imported).into_figures(), &view(View::Functions));
    assert_has(
        &text,
        &["75.0% 3.00 ms 3.00 ms init [net/util.c] prog", "25.0% 1.00 ms 1.00 ms init [disk/util.c] prog"],
    );
}

#[test]
fn a_function_is_chosen_by_its_name_or_a_unique_part() {
    let other =
        run_of(&["work_harder"], false, |run, thread, ids| run.sample(thread, &CPU, &[ids[0].into()], MS));
    let figures = merged([program("/src", 1, true), other]);
    let choosing = |name: &str| view_with(View::Functions, |options| options.function = Some(name.into()));
    assert_eq!(picked(&figures, &choosing("work"), &["function"]), ["work"]);
    assert_eq!(picked(&figures, &choosing("HARD"), &["function"]), ["work_harder"]);

    let error = |name| Report::new(&figures, &choosing(name)).unwrap_err();
    assert_eq!(error("wor").candidates(), ["work", "work_harder"]);
    assert_eq!(error("absent").candidates()[..2], ["work", "memcpy"]);
    assert!(matches!(error("square"), Error::OnlyInlined { .. }));
}

#[test]
fn a_name_without_its_parameters_comes_before_a_part_of_another() {
    let figures = merged([run_of(&["solve_all()", "solve(int)"], false, |run, thread, ids| {
        run.sample(thread, &CPU, &[ids[0].into(), ids[1].into()], MS)
    })]);
    let options = view_with(View::Functions, |options| options.function = Some("solve".into()));
    assert_eq!(picked(&figures, &options, &["function"]), ["solve(int)"]);
}
