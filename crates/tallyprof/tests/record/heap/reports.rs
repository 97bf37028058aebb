//! What is made of a heap's figures: views, merges, gates, periods and exports.

use serde_json::{Value, json};

use super::{FIELDS, built, sum};
use crate::harness::{Report, USUAL};

#[test]
fn the_summary_leads_with_the_peak_and_sites_have_their_sizes() {
    let folder = built("-O2");
    let recording = folder.record(USUAL, "--heap ./prog kinds");
    assert!(
        recording.stderr.contains("peak heap 977 KiB") && recording.stderr.contains("--view heap"),
        "{recording}"
    );
    assert_eq!(folder.view("heap").rows()[0]["function"], "swells");
    assert_eq!(folder.view("heap --metric leaked").rows()[0]["function"], "grows");
    let size = |least: u64, most: u64| json!({"least_bytes": least, "most_bytes": most, "allocations": 1});
    let sizes = json!([size(513, 1024), size(1025, 2048), size(2049, 4096), size(4097, 8192)]);
    assert_eq!(folder.view("heap").row("function", "grows")["sizes"], sizes);
    assert!(folder.run("tallyprof report --format svg --metric peak").contains("swells"));
}

#[test]
fn runs_merge_into_spreads() {
    let folder = built("-O2");
    folder.run("tallyprof record --heap -o a ./prog leaks; tallyprof record --heap -o b ./prog leaks leaks");
    folder.run("tallyprof record -o c ./prog leaks; tallyprof merge a b c -o profile.tally; tallyprof merge c b a -o other");
    folder.run("cmp profile.tally other");
    let heap = folder.view("heap");
    let peak = &heap.row("function", "leaks")["peak_bytes"];
    assert_eq!(["n", "min", "max"].map(|it| peak[it].as_u64().unwrap()), [2, 300, 600]);
}

#[test]
fn one_more_allocation_in_a_loop_fails_the_gate_which_names_its_line() {
    let folder = built("-O2");
    folder.run("cc -g -O2 -DEXTRA=1 -pthread heap.c -o more -ldl; cc -g -O2 -Dloops=renamed -pthread heap.c -o renamed -ldl");
    let gate = "tallyprof compare --heap --fail-on allocations --fail-above 1% './prog kinds loops'";
    let line = 1 + folder.read("heap.c").lines().position(|line| line.contains("the extra one")).unwrap();
    let report = folder.exits(&format!("{gate} './more kinds loops'"), 3);
    assert!(report.stdout.contains(&format!("heap.c:{line}")), "{report}");
    assert!(report.stdout.contains("loops (allocations) +100"), "{report}");
    folder.run(&format!("{gate} './prog kinds loops'; {gate} './renamed kinds loops'"));
    let clean =
        folder.exits("tallyprof compare --heap --fail-on still_mapped --fail-above 1% ./prog ./prog", 0);
    assert!(!clean.stderr.contains("cannot fail"), "{clean}");
    folder.says(
        "tallyprof compare --within absent --fail-above 1% ./prog ./prog",
        1,
        "a --within that matches",
    );
    folder.exits(
        "tallyprof compare --heap --fail-on leaked,peak --fail-above 1% './prog leaks' './prog leaks leaks'",
        3,
    );
}

#[test]
fn each_period_has_its_own_peak_and_what_is_live_at_its_end() {
    let folder = built("-O2");
    folder.run("mkdir out; tallyprof record --heap --every 300ms -o out/it.tally ./prog drips");
    let periods = Vec::from_iter(
        folder.list("out").iter().map(|name| folder.report(&format!("out/{name} --view heap"))),
    );
    let of = |function, field| Vec::from_iter(periods.iter().map(|period| sum(period, function, field)));
    let (made, live) = (of("drips", "allocated_bytes"), of("drips", "leaked_bytes"));
    assert!(
        periods.len() >= 3 && made.iter().sum::<u64>() == 90_000 && live.is_sorted(),
        "{made:?} {live:?}"
    );
    assert!(live[0] < 60_000 && live.last() == Some(&90_000), "{live:?}");
    assert_eq!(of("swells", "peak_bytes").iter().filter(|&&it| it > 0).collect::<Vec<_>>(), [&1_000_000]);
    assert_eq!(of("drips", "peak_bytes").last(), Some(&90_000));
}

#[test]
fn the_heaps_size_is_kept_over_time() {
    let folder = built("-O2");
    folder.record(USUAL, "--heap ./prog drips");
    let heap = folder.view("heap");
    let sizes =
        Vec::from_iter(heap["over_time"].as_array().unwrap().iter().map(|it| it["bytes"].as_u64().unwrap()));
    let after = &sizes[1 + sizes.iter().rposition(|&it| it == 1_000_000).unwrap()..];
    assert!(
        after.len() > 10 && after.is_sorted() && after[0] < 45_000 && after.last() == Some(&90_000),
        "{sizes:?}"
    );
}

#[test]
fn a_pprof_export_comes_back_with_its_figures() {
    let folder = built("-O2");
    folder.record(USUAL, "--heap ./prog kinds");
    folder.run("tallyprof export --to pprof -o heap.pb.gz");
    let totals =
        |report: Value| FIELDS.map(|it| report.row("function", "kinds")[format!("total_{it}")].clone());
    assert_eq!(totals(folder.report("heap.pb.gz --view functions")), totals(folder.view("functions")));
}

#[test]
#[ignore = "needs Go"]
fn pprof_knows_the_export_for_a_heap_profile() {
    let folder = built("-O2");
    folder.record(USUAL, "--heap ./prog kinds");
    folder.run("tallyprof export --to pprof -o heap.pb.gz");
    let right = [
        ("alloc_objects", "churns", "1000"),
        ("alloc_space", "churns", "24000B"),
        ("inuse_objects", "leaks", "3"),
        ("inuse_space", "grows", "8000B"),
    ];
    for (option, function, flat) in right {
        let unit = if flat.ends_with('B') { "-unit=B" } else { "" };
        let top = folder.run(&format!("go tool pprof -{option} {unit} -nodefraction=0 -top heap.pb.gz"));
        let row = top.lines().find(|line| line.ends_with(function)).unwrap();
        assert_eq!(row.split_whitespace().next(), Some(flat), "{top}");
    }
}
