//! `--timeline`, as its export shows it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::built;
use crate::harness::{Folder, Report, USUAL, permissions};

fn exported(folder: &Folder, options: &str) -> Value {
    serde_json::from_str(&folder.run(&format!("tallyprof export --to firefox {options}"))).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// For each function: its milliseconds, and the times of its first and last sample.
fn totals(thread: &Value) -> BTreeMap<&str, [f64; 3]> {
    let cell =
        |table: &str, column: &str, row: &Value| &thread[table][column][row.as_u64().unwrap() as usize];
    let (samples, mut time, mut totals) = (&thread["samples"], 0.0, BTreeMap::new());
    for (row, stack) in list(&samples["stack"]).iter().enumerate() {
        time += samples["timeDeltas"][row].as_f64().unwrap();
        for node in std::iter::successors(Some(stack), |node| {
            Some(cell("stackTable", "prefix", node)).filter(|it| !it.is_null())
        }) {
            let name =
                cell("funcTable", "name", cell("frameTable", "func", cell("stackTable", "frame", node)));
            let name = thread["stringArray"][name.as_u64().unwrap() as usize].as_str().unwrap();
            let [ms, _, last] = totals.entry(name).or_insert([0.0, time, time]);
            (*ms, *last) = (*ms + samples["weight"][row].as_f64().unwrap(), time);
        }
    }
    totals
}

#[test]
fn samples_waits_and_phases_are_in_order_of_time() {
    let folder = built("-O2 -DMARKS");
    for setup in permissions() {
        let recording = folder.record(setup, "--timeline ./prog stages");
        let profile = exported(&folder, "");
        let [thread] = list(&profile["threads"]) else { panic!("{profile}") };
        let totals = totals(thread);
        let [first, naps, last] = ["first", "naps", "last"].map(|name| totals[name]);
        assert!(first[1] < naps[1] && first[2] < naps[2] && naps[2] + 100.0 < last[2], "{totals:?}");
        for name in ["first", "naps", "last"] {
            assert!(
                (totals[name][0] - recording.ms(name, "total_wall_ns")).abs() < 8.0,
                "{name} in {totals:?}"
            );
        }
        let markers = &thread["markers"];
        let phase = list(&markers["data"]).iter().position(|data| data.to_string().contains("Text")).unwrap();
        let [start, end] = ["startTime", "endTime"].map(|it| markers[it][phase].as_f64().unwrap());
        assert!(end - start >= 150.0 && start < naps[1] + 75.0 && naps[2] < end + 75.0, "{markers} {naps:?}");
    }
}

#[test]
fn each_command_of_a_build_has_a_track_and_a_row() {
    let folder = built("-O2");
    for setup in permissions() {
        folder.record(
            setup,
            "--timeline sh -c 'ln -sf prog one; ln -sf prog two; ./one first & ./two naps naps; wait'",
        );
        let profile = exported(&folder, "");
        let argument = |name: &str| {
            [("one", "first"), ("two", "naps"), ("sh", "-c")].into_iter().find(|it| it.0 == name).unwrap().1
        };
        let life = |name: &str| {
            let thread = list(&profile["threads"]).iter().find(|it| it["processName"] == name).unwrap();
            assert!(thread.to_string().contains(&format!("{name} {}", argument(name))), "{thread}");
            thread["unregisterTime"].as_f64().unwrap() - thread["registerTime"].as_f64().unwrap()
        };
        assert!(life("one") >= 190.0 && life("two") >= 290.0 && life("sh") >= life("two"), "{profile}");
        let tasks = folder.view("tasks");
        let cores = ["one", "two"].map(|name| tasks.row("process", name)["cores"].as_f64().unwrap());
        assert!((0.05..0.8).contains(&cores[0]) && cores[1] < 0.05, "{tasks}");
        folder.run("rm one two");
    }
}

#[test]
fn a_merge_drops_timelines_and_says_so_and_its_export_still_has_the_totals() {
    let folder = built("-O2");
    folder.run("for name in a b; do tallyprof record --timeline -o $name ./prog naps first; done");
    folder.says("tallyprof merge a b -o profile.tally", 0, "timelines are dropped");
    folder.run("tallyprof merge a -o copy; cmp a copy");
    let (profile, functions) = (exported(&folder, ""), folder.view("functions"));
    let thread = list(&profile["threads"]).iter().find(|it| it["name"] == "prog").unwrap();
    assert_eq!(thread["markers"]["length"], 0);
    for name in ["naps", "first"] {
        let right = functions.row("function", name)["total_wall_ns"]["sum"].as_f64().unwrap() / 1e6;
        assert!((totals(thread)[name][0] - right).abs() < 5.0, "{name}");
    }
    let on_cpu = exported(&folder, "--metric cpu --thread prog");
    assert!(totals(&on_cpu["threads"][0]).get("naps").is_none_or(|it| it[0] < 20.0));
}

#[test]
#[ignore = "needs Node and `npm ci`"]
fn the_firefox_profilers_own_code_reads_the_export() {
    let folder = built("-O2 -DMARKS");
    for options in ["--timeline", ""] {
        let recording = folder.record(USUAL, &format!("{options} ./prog stages"));
        let said = folder.run(
            r#"tallyprof export --to firefox -o out.json
            export PROFILER_CLI_SESSION_DIR=$PWD/session; ask="$TESTS/../../../node_modules/.bin/profiler-cli"
            trap '$ask stop > /dev/null' EXIT
            $ask load out.json > /dev/null; $ask thread select t-0 > /dev/null; $ask thread functions --include-idle --json"#,
        );
        let said: Value = serde_json::from_str(&said).unwrap();
        for name in ["first", "naps", "last"] {
            let function = list(&said["functions"]).iter().find(|it| it["name"] == name).unwrap();
            let found = function["totalSamples"].as_f64().unwrap();
            assert!((found - recording.ms(name, "total_wall_ns")).abs() < 8.0, "{name}: {said}");
        }
    }
}
