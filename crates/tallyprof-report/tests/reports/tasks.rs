use tallyprof_profile::metrics::{CALLS, CPU};
use tallyprof_profile::{Definition, Origin, Placeholder, Profile, RunBuilder, ThreadCosts};
use tallyprof_report::{Options, View, select};

use crate::profiles::{MS, merged};
use crate::{assert_has, json, picked, text, view, view_with};

/// Each thread spends its time, times `scale`, in the function that is named as its work is.
fn server(scale: u64) -> Profile {
    let mut run = RunBuilder::default();
    let module = run.module("server", "build");
    run.measured_in(&CALLS, module, true);
    let threads = [
        ("a_server_with_a", "worker-1", "serve", 10),
        ("a_server_with_a", "worker-2", "serve", 30),
        ("a_server_with_a", "io", "poll", 5),
        ("helper", "worker-1", "serve", 4),
    ];
    for ((process, name, work, ms), number) in threads.into_iter().zip(1..) {
        let [start, work] = ["start", work].map(|name| run.function(&Definition::physical(module, name)));
        let mut thread = ThreadCosts::default();
        run.sample(&mut thread, &CPU, &[start.into(), work.into()], ms * scale * MS);
        run.count_pair(&mut thread, &CALLS, (start, work), ms);
        run.end_thread(thread, process, name, number);
    }
    let (mut rest, unsampled) = (ThreadCosts::default(), run.placeholder(Placeholder::Unsampled));
    run.sample(&mut rest, &CPU, &[unsampled.into()], scale * MS);
    run.end_all_threads(rest);
    run.finish(Origin::Imported)
}

fn only(view: View, process: Option<&str>, thread: Option<&str>) -> Options {
    view_with(view, |it| (it.process, it.thread) = (process.map(str::to_owned), thread.map(str::to_owned)))
}

#[test]
fn tasks_have_their_threads_and_costs_over_runs() {
    let figures = merged([server(1), server(3)]);
    let fields = ["process", "thread", "threads/mean", "cpu_ns/min", "cpu_ns/max", "calls/sum"];
    let expected = [
        "a_server_with_a worker-# 2 40000000 120000000 80",
        "a_server_with_a io 1 5000000 15000000 10",
        "helper worker-# 1 4000000 12000000 8",
        "null null absent 1000000 3000000 0",
    ];
    assert_eq!(picked(&figures, &view(View::Tasks), &fields), expected);
    assert_has(&text(&figures, &view(View::Summary)), &["80.0% 80.0 ms ±71% 40 2 a_server_with_a worker-#"]);
}

#[test]
fn a_process_and_a_thread_restrict_every_view_of_costs() {
    let rows = |options: Options, fields: &[&str]| {
        picked(&select(merged([server(1), server(3)]), &options).unwrap(), &options, fields)
    };
    let functions = ["function", "self_ns/min", "self_ns/max", "calls/sum"];
    assert_eq!(
        rows(only(View::Functions, None, Some("WORK")), &functions),
        ["serve 44000000 132000000 88", "start 0 0 0"]
    );
    let long_name = Some("a_server_with_a_long_name");
    assert_eq!(
        rows(only(View::Graph, long_name, Some("worker")), &["callee", "calls", "total_ns"]),
        ["serve 80 160000000"]
    );
    assert_eq!(rows(only(View::Lines, Some("helper"), None), &["function", "self_ns"]), ["serve 16000000"]);
    assert_eq!(
        rows(only(View::Threads, None, Some("io")), &["function", "self_ns/n"]),
        ["poll 2", "start 2"]
    );
    assert_eq!(rows(only(View::Tasks, None, Some("io")), &["thread", "cpu_ns/sum"]), ["io 20000000"]);
}

#[test]
fn past_100_runs_a_thread_has_means_and_no_deviations() {
    let options = only(View::Functions, None, Some("io"));
    let figures = select(merged((0..101).map(|run| server(1 + run % 2))), &options).unwrap();
    let fields = ["self_ns/n", "self_ns/sum", "self_ns/stddev", "self_ns/max"];
    assert_eq!(picked(&figures, &options, &fields)[0], "101 755000000 null null");
}

#[test]
fn a_name_that_is_not_one_tasks_is_explained() {
    let error = |process, thread| {
        select(merged([server(1)]), &only(View::Summary, process, thread)).unwrap_err().to_string()
    };
    assert_eq!(
        error(Some("helper"), Some("io")),
        "no thread in the profile matches 'io'; choose from worker-#"
    );
    assert_eq!(
        error(Some("er"), None),
        "'er' is part of several process names; give one of a_server_with_a, helper"
    );
    assert!(tallyprof_report::Report::check(&only(View::Runs, None, Some("io"))).unwrap_err().is_usage());
    let options = only(View::Functions, None, Some("worker-2"));
    let report = json(&select(merged([server(1)]), &options).unwrap(), &options);
    assert!(
        report["thread"] == "worker-#"
            && report["warnings"][0].as_str().unwrap().contains("stands for all of worker-#")
    );
}
