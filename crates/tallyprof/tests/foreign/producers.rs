//! What Go and perf really write, against their own reports.

use std::collections::BTreeMap;

use super::consumers::{pprof_top, times};
use crate::harness::{Folder, Report};

#[test]
#[ignore = "needs Go"]
fn a_go_test_has_pprofs_times() {
    let folder = Folder::with(&[("go.mod", b"module busy\n")]);
    folder.run("cp \"$TESTS\"/programs/busy_test.go .; go test -cpuprofile cpu");
    let theirs = pprof_top(&folder, "-noinlines -unit=ns cpu");
    assert!(theirs["busy.fib"].0 > 0);
    assert_eq!(times(&folder.functions("cpu")), theirs);
    let with_inlines = pprof_top(&folder, "-unit=ns cpu");
    assert_eq!(
        Some(with_inlines["busy.mix (inline)"].0),
        folder.functions("cpu --inlines")["busy.mix"].self_ns
    );
}

/// Self and total of each function that has any.
pub fn costs(folder: &Folder, arguments: &str, metric: &str) -> BTreeMap<String, (u64, u64)> {
    let mut costs = BTreeMap::<_, (u64, u64)>::new();
    for row in folder.report(&format!("{arguments} --view functions")).rows() {
        let [own, total] =
            ["self", "total"].map(|part| row[format!("{part}_{metric}")]["sum"].as_u64().unwrap());
        let sums = costs.entry(row["function"].as_str().unwrap().to_owned()).or_default();
        *sums = (sums.0 + own, sums.1 + total);
    }
    costs.retain(|_, &mut (_, total)| total > 0);
    costs
}

#[test]
#[ignore = "needs Go"]
fn every_sample_type_of_go_has_pprofs_figures_before_and_after_a_round_trip() {
    let folder = Folder::with(&[("go.mod", b"module costly\n")]);
    folder.run(
        "cp \"$TESTS\"/programs/costly_test.go .; go test -memprofilerate 1 -memprofile heap -mutexprofile mutex -blockprofile block
        for file in heap mutex block; do
            tallyprof merge $file -o $file.tally; tallyprof export $file.tally --to pprof -o $file.again
            tallyprof merge $file $file.again -o $file.twice; done",
    );
    let heap = [
        ("alloc_objects", ""),
        ("alloc_space", "-unit=B"),
        ("inuse_objects", ""),
        ("inuse_space", "-unit=B"),
    ];
    let waits = [("contentions", ""), ("delay", "-unit=ns")];
    for (file, types) in [("heap", &heap[..]), ("mutex", &waits), ("block", &waits)] {
        for (metric, unit) in types {
            let top = |file: &str, options: &str| {
                let mut top = pprof_top(&folder, &format!("{options} -sample_index={metric} {unit} {file}"));
                top.retain(|_, &mut (_, total)| total > 0);
                top
            };
            let theirs = top(file, "-noinlines");
            assert!(theirs.keys().any(|name| name.starts_with("costly.")), "{metric}: {theirs:?}");
            for suffix in ["", ".tally", ".again"] {
                assert_eq!(
                    costs(&folder, &format!("{file}{suffix}"), metric),
                    theirs,
                    "{metric} of {file}{suffix}"
                );
            }
            assert_eq!(top(&format!("{file}.again"), ""), top(file, ""), "{metric} of {file}");
            let twice = theirs.into_iter().map(|(name, (own, total))| (name, (2 * own, 2 * total))).collect();
            assert_eq!(costs(&folder, &format!("{file}.twice"), metric), twice);
        }
    }
    assert_eq!(costs(&folder, "heap --inlines", "alloc_space")["costly.small"].0, 3000 * 48);
    assert_eq!(
        folder.json("tallyprof diff heap heap.twice").row("metric", "self_alloc_space")["change"],
        0.0
    );
}

/// Of each function of `prog`: the sum of the periods of its samples, and its share with its callees.
fn perf_report(folder: &Folder) -> BTreeMap<String, (u64, f64)> {
    let report = folder
        .run("perf report -i perf.data --stdio --children -g none --no-inline -t '|' -F overhead_children,period,dso,sym");
    let row = |line: &str| match line.split('|').map(str::trim).collect::<Vec<_>>()[..] {
        [share, period, "prog", symbol] => Some((
            symbol.strip_prefix("[.] ")?.to_owned(),
            (period.parse().ok()?, share.strip_suffix('%')?.parse().ok()?),
        )),
        _ => None,
    };
    report.lines().filter_map(row).collect()
}

#[test]
#[ignore = "needs perf and perf_event_open"]
fn perf_record_has_perf_reports_times() {
    let folder = Folder::new();
    folder.run("perf record --threads -o many -e cpu-clock -N true");
    folder.says("tallyprof report many", 1, "without --threads");
    for (flags, stacks) in [("-O0", "-g"), ("-O2 -fomit-frame-pointer", "--call-graph dwarf")] {
        folder.run(&format!("cc -g {flags} \"$TESTS\"/foreign/corpus/src/calls.c -o prog"));
        folder.run(&format!(
            "perf record -o perf.data -e cpu-clock -F 999 -N --no-bpf-event {stacks} sh -c './prog 300; true'"
        ));
        let (ours, theirs) = (folder.functions("perf.data"), perf_report(&folder));
        let all_ns = ours.values().filter_map(|row| row.self_ns).sum::<u64>() as f64;
        let header = folder.run("perf report -i perf.data --stdio -g none | grep 'Event count'");
        assert_eq!(header.split_whitespace().last(), Some(&*all_ns.to_string()));
        for name in ["main", "heavy", "light", "leaf", "fib", "ping", "pong", "dispatch"] {
            let share = 100.0 * ours[name].total_ns.unwrap() as f64 / all_ns;
            assert_eq!(ours[name].self_ns, Some(theirs[name].0), "{stacks}: {name}");
            assert!(
                (share - theirs[name].1).abs() < 0.5,
                "{stacks}: {name} has {share}%, not {}",
                theirs[name].1
            );
        }
    }
    folder.run("cc -O1 \"$TESTS\"/foreign/corpus/src/calls.c -o prog");
    folder.says("tallyprof report perf.data", 0, "prog is another build now");
}
