//! What Go and perf really write, against their own reports.

use std::collections::BTreeMap;

use super::consumers::{pprof_top, times};
use crate::harness::Folder;

#[test]
#[ignore = "needs Go"]
fn a_go_test_has_pprofs_times() {
    let folder = Folder::with(&[("go.mod", b"module busy\n")]);
    folder.run("cp \"$TESTS\"/programs/busy_test.go .; go test -cpuprofile cpu -memprofile heap");
    let theirs = pprof_top(&folder, "-noinlines -unit=ns cpu");
    assert!(theirs["busy.fib"].0 > 0);
    assert_eq!(times(&folder.functions("cpu")), theirs);
    let with_inlines = pprof_top(&folder, "-unit=ns cpu");
    assert_eq!(
        Some(with_inlines["busy.mix (inline)"].0),
        folder.functions("cpu --inlines")["busy.mix"].self_ns
    );
    folder.says("tallyprof report heap", 1, "alloc_space");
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
