//! pprof files that were put together by hand.

use super::by_hand::{FIB, MAIN, message, numbers, pprof};
use super::support::{FIXED_CASE, gzipped};
use crate::harness::{Folder, Report};

#[test]
fn stacks_lines_and_inlined_functions_are_read() {
    let folder = Folder::with(&[("cpu", &gzipped(&pprof("cpu", "milliseconds", &[])))]);
    let times = |arguments| {
        let rows = folder.functions(arguments).into_iter();
        rows.map(|(name, it)| format!("{name} {:?} {:?} {:?}", it.calls, it.self_ns, it.total_ns))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        times("cpu"),
        ["main None Some(1000000) Some(4000000)", "work(int) None Some(3000000) Some(3000000)"]
    );
    assert_eq!(times("cpu --inlines")[1], "step None Some(3000000) Some(3000000)");
    let line = &folder.report("cpu --view lines")["rows"][0];
    assert_eq!((&line["file"], &line["line"]), (&"src/a.cc".into(), &30.into()));
}

#[test]
fn a_line_without_a_function_counts_for_its_module() {
    let location = message(4, &[numbers(&[(1, 30), (2, 1)]), message(4, &numbers(&[(2, 7)]))].concat());
    let more = [location, message(2, &numbers(&[(1, 30), (1, 10), (2, 6)]))].concat();
    let rows = Folder::with(&[("cpu", &pprof("cpu", "nanoseconds", &more))]).functions("cpu");
    assert_eq!((rows["main"].total_ns, rows["[prog]"].self_ns), (Some(10), Some(6)));
}

#[test]
fn counts_of_samples_stand_for_the_period() {
    let folder = Folder::with(&[("counts", &pprof("samples", "count", &[]))]);
    assert_eq!(folder.functions("counts")["main"].total_ns, Some(1_000_000));
}

#[test]
fn what_is_not_cpu_time_is_a_metric_of_its_own() {
    for (name, unit, field, main) in [
        ("inuse_space", "kilobytes", "total_inuse_space", 4096),
        ("delay", "microseconds", "total_delay", 4000),
        ("wall", "nanoseconds", "total_wall_ns", 4),
        ("=Odd |name\n", "things", "total__odd__name_", 4),
        ("ns", "count", "total_ns_2", 4),
    ] {
        let folder = Folder::with(&[("file", &pprof(name, unit, &[]))]);
        folder.run("tallyprof merge file -o file.tally; tallyprof export file.tally --to pprof -o again");
        for file in ["file", "again"] {
            let report = folder.report(&format!("{file} --view functions"));
            let row = report.row("function", "main");
            assert!(row[field]["sum"] == main && row["total_ns"].is_null(), "{file}: {row}");
        }
    }
}

#[test]
fn samples_without_a_period_are_a_count() {
    let folder = Folder::with(&[("counts", &pprof("samples", "count", &numbers(&[(12, 0)])))]);
    let report = folder.report("counts --view functions");
    assert!(
        report.rows()[0]["self_samples"]["sum"] == 3 && report.rows()[0]["self_ns"].is_null(),
        "{report}"
    );
    assert_eq!(folder.run("tallyprof export counts --to folded"), "main 1\nmain;work(int) 3\n");
}

#[test]
fn differences_and_one_name_for_two_units_are_refused() {
    let negative = message(2, &numbers(&[(1, 10), (2, -1i64 as u64)]));
    let folder = Folder::with(&[
        ("difference", &pprof("cpu", "nanoseconds", &negative)),
        ("bytes", &pprof("space", "bytes", &[])),
        ("count", &pprof("space", "count", &[])),
    ]);
    folder.says("tallyprof report difference", 1, "a value is negative");
    folder.says("tallyprof report bytes count", 1, "its metric 'space' has another unit");
}

#[test]
fn bare_addresses_are_named_from_the_program() {
    let location = |id, address: u64| message(4, &numbers(&[(1, id), (2, 2), (3, address + 0x7000_0000)]));
    let more = [
        message(3, &numbers(&[(1, 2), (2, 0x7040_1000), (3, 0x7040_2000), (4, 0x1000), (5, 3)])),
        location(30, FIB + 20),
        location(40, MAIN + 20),
        message(2, &numbers(&[(1, 30), (1, 40), (2, 50)])),
    ];
    let folder = Folder::of_case(FIXED_CASE);
    folder.write("bare", pprof("cpu", "nanoseconds", &more.concat()));
    assert_eq!(folder.functions("bare --exe prog")["fib"].self_ns, Some(50));
    assert_eq!(folder.functions("bare")["[prog]"].self_ns, Some(50));
    folder.says("tallyprof report bare", 0, "/bin/prog cannot be read");
}
