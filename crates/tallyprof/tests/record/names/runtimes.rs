//! Code that is made at run time.

use crate::harness::{Folder, PERF_DENIED, Recording, Report, USUAL, samplers};

const RIGHT_MS: [(&str, u64); 4] = [("first", 200), ("second", 400), ("work", 600), ("main", 600)];
const JAVA: &str =
    "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer Loop";
const SCRIPT: &str = "function hot(n) { let x = 1; for (let i = 0; i < n; i++) x = (Math.imul(x, 69069) + 1) | 0; return x; }
    function keys(n) { const all = new Map(); for (let i = 0; i < n; i++) all.set('k' + i, i); return all.size; }
    let sum = 0; for (let i = 0; i < 1000; i++) sum += hot(1e6) + keys(5000); console.log(sum);";

/// The program prints the path of its map.
fn remove_map(folder: &Folder, recording: &Recording) {
    std::fs::remove_file(folder.path(recording.stdout.trim())).unwrap();
}

#[test]
fn maps_and_jitdumps_name_code_also_where_it_is_replaced() {
    let folder = Folder::build("cc -g made_code.c -o prog");
    for (how, setup) in
        ["map", "late", "dump"].into_iter().flat_map(|how| samplers().map(move |setup| (how, setup)))
    {
        let recording = folder.record(setup, &format!("./prog {how}"));
        remove_map(&folder, &recording);
        recording.assert_total_ms(&RIGHT_MS);
        assert_eq!(
            (recording.callers("first"), recording.function("first").unwrap()["module"].as_str()),
            (vec!["main"], Some("[jit]"))
        );
    }
}

#[test]
fn the_last_line_of_a_map_needs_no_end() {
    let folder = Folder::build(
        r#"sed 's|"%lx %zx %s\\n"|"\\n%lx %zx %s"|' made_code.c > open.c; cc -g open.c -o prog"#,
    );
    let recording = folder.record(USUAL, "./prog late");
    assert!(folder.read(recording.stdout.trim()).ends_with(" second"));
    remove_map(&folder, &recording);
    recording.assert_total_ms(&RIGHT_MS);
}

#[test]
fn a_timeline_has_the_names_that_came_late() {
    let folder = Folder::build("cc -g made_code.c -o prog");
    remove_map(&folder, &folder.record(USUAL, "--timeline ./prog late"));
    let exported = folder.run("tallyprof export --to firefox");
    assert!(exported.contains("\"second\"") && !exported.contains("[unknown]"), "{exported}");
}

#[test]
fn the_map_of_an_earlier_process_is_not_believed() {
    let folder = Folder::build("sed 's|/tmp/perf-|unseen-|' made_code.c > silent.c; cc -g silent.c -o prog");
    let stale = "echo 10000 7fffffff0000 stale > /tmp/perf-$$.map; touch -d yesterday /tmp/perf-$$.map; echo $$ > pid; exec ./prog map";
    let recording = folder.record(USUAL, &format!("sh -c '{stale}'"));
    folder.run("rm /tmp/perf-$(cat pid).map");
    recording.assert_total_ms(&[("[unknown]", 600), ("main", 600)]);
    assert!(recording.function("stale").is_none());
}

#[test]
#[ignore = "needs perf"]
fn a_perf_data_is_named_from_them_too() {
    let folder = Folder::build("cc -g made_code.c -o prog");
    for (how, options, is_ambiguous) in [("late", "", false), ("dump", "-k mono", false), ("map", "", true)] {
        let map = folder.run(&format!(
            "perf record -q -o perf.data -e cpu-clock:u -F 1000 --call-graph dwarf {options} ./prog {how}"
        ));
        let report = folder.report("perf.data --view functions");
        std::fs::remove_file(folder.path(map.trim())).unwrap();
        let ms = |name| report.row("function", name)["total_ns"]["sum"].as_f64().unwrap() / 1e6;
        assert_eq!(report.warnings().contains("had the address of other code"), is_ambiguous, "{report}");
        let share = ms("second") / ms("main");
        assert!((share - if is_ambiguous { 1.0 } else { 2.0 / 3.0 }).abs() < 0.1, "{how}: {share}");
    }
}

/// At least 95% of the time has names, and the hottest stack runs from native code into `hot`.
#[track_caller]
fn assert_named(folder: &Folder, recording: &Recording, native: &str) {
    let ns = |row: &serde_json::Value| row["self_ns"]["sum"].as_u64().unwrap();
    let nameless = ["[unknown]", "[unsampled]"]
        .into_iter()
        .filter_map(|name| recording.function(name))
        .map(ns)
        .sum::<u64>();
    assert!(20 * nameless < recording.functions().map(ns).sum(), "{recording}");
    let hottest = folder.run("tallyprof export --to folded | awk '{ print $NF, $0 }' | sort -nr | sed -n 1p");
    assert!(
        hottest.contains(native)
            && hottest.rsplit(';').next().unwrap().contains("hot")
            && !hottest.contains("[truncated]"),
        "{hottest}"
    );
    assert!(!recording.stderr.contains("have names"), "{recording}");
}

#[test]
#[ignore = "needs Java 17 or later"]
fn java_has_its_methods_or_is_told_how_to() {
    let folder = Folder::build("javac Loop.java; cc deny_perf.c -o deny_perf");
    for setup in [USUAL, PERF_DENIED] {
        let recording =
            folder.record(setup, &format!("sh -c 'echo /tmp/perf-$$.map; exec {JAVA} > /dev/null'"));
        remove_map(&folder, &recording);
        assert_named(&folder, &recording, "JavaMain;");
    }
    folder.says("tallyprof record -- java Loop", 0, "-XX:+DumpPerfMapAtExit");
}

#[test]
#[ignore = "needs Node"]
fn node_has_its_functions_or_is_told_how_to() {
    let folder = Folder::build("cc deny_perf.c -o deny_perf");
    folder.write("loop.js", SCRIPT);
    for setup in [USUAL, PERF_DENIED] {
        let recording = folder
            .record(setup, "sh -c 'echo /tmp/perf-$$.map; exec node --perf-basic-prof loop.js > /dev/null'");
        remove_map(&folder, &recording);
        assert_named(&folder, &recording, "node::Start(");
        assert_named(&folder, &folder.record(setup, "node --perf-prof loop.js"), "node::Start(");
    }
    folder.says("tallyprof record -- node loop.js", 0, "--perf-basic-prof");
}
