//! Markers in real programs.

use std::process::Command;

use serde_json::Value;

use crate::harness::{Folder, Report, USUAL, samplers};

fn build() -> Folder {
    Folder::build("tallyprof header > tallyprof.h; cc -O2 -g -pthread markers.c -o markers")
}

fn names(view: &Value, key: &str) -> Vec<String> {
    let mut names = Vec::from_iter(view.rows().iter().map(|row| row[key].as_str().unwrap().to_owned()));
    names.sort();
    names
}

#[track_caller]
fn figure(view: &Value, name: &str, field: &str) -> u64 {
    let is_it = |row: &&Value| ["phase", "name", "function"].iter().any(|key| row[key] == name);
    let row = view.rows().iter().find(is_it);
    row.and_then(|row| row.pointer(&format!("/{field}"))?.as_u64())
        .unwrap_or_else(|| panic!("{name} {field}: {view}"))
}

#[track_caller]
fn assert_cycles(folder: &Folder, runs: u64) {
    let (phases, counters) = (folder.view("phases"), folder.view("counters"));
    assert_eq!(names(&phases, "phase"), ["compact", "compact/fixup", "compact/move"]);
    let of_move = |field| figure(&phases, "compact/move", field);
    assert_eq!(["span_ns/n", "workers/min", "workers/max"].map(of_move), [2 * runs, 2, 2]);
    assert_eq!(of_move("covered_ns/sum"), of_move("busy_ns/sum"));
    assert!(of_move("busy_ns/min") >= 115_000_000, "{phases}");
    assert!(of_move("span_ns/sum") >= of_move("covered_ns/sum") + runs * 100_000_000, "{phases}");
    let expected = [
        ("compact/moved_bytes", "value/min", 4000),
        ("compact/moved_bytes", "per_cycle/max", 2000),
        ("compact/reason=forced", "value/sum", runs),
        ("compact/reason=heap fragmented", "value/sum", runs),
        ("heap_bytes", "value/max", 4096),
        ("latency_ns", "value/mean", 15),
        ("latency_ns", "p99", 20),
    ];
    for (name, field, value) in expected {
        assert_eq!(figure(&counters, name, field), value, "{name} {field}");
    }
}

#[test]
fn phases_counters_and_the_samples_of_a_phase_are_recorded_in_every_way() {
    let folder = build();
    for setup in samplers() {
        let recording = folder.record(setup, "./markers cycles");
        assert_cycles(&folder, 1);
        // Each thread has a sampling error of its own.
        for (phase, inside, threads, ms) in
            [("move", &["in_move"][..], 4, 240), ("compact", &["in_fixup", "in_move"], 5, 320)]
        {
            recording.assert_times(|recording| {
                let functions = folder.view(&format!("functions --phase {phase}"));
                let mut burners = names(&functions, "function");
                burners.retain(|name| ["in_move", "in_fixup", "outside"].contains(&name.as_str()));
                assert_eq!(burners, inside, "{setup:?}");
                let ns: u64 = inside.iter().map(|name| figure(&functions, name, "total_ns/sum")).sum();
                (!recording.is_close_ms((ns / threads) as f64 / 1e6, ms / threads))
                    .then(|| format!("{ns} ns in {phase}"))
            });
        }
    }
}

#[test]
fn stat_collects_them_and_is_told_of_those_in_a_child() {
    let folder = build();
    let summary = folder.run("tallyprof stat -r 2 -o profile.tally --summary - ./markers cycles");
    assert!(summary.contains("compact/move") && summary.contains("compact/moved_bytes"), "{summary}");
    assert_cycles(&folder, 2);
    for (option, phases) in [("", 0), ("--markers", 26)] {
        folder.run(&format!("tallyprof stat {option} -o profile.tally sh -c './markers lengths; true'"));
        assert_eq!(names(&folder.view("phases"), "phase").len(), phases);
    }
}

#[test]
fn no_mark_of_any_thread_or_child_is_lost() {
    let folder = build();
    folder.record(USUAL, "./markers flood");
    assert_eq!(figure(&folder.view("phases"), "tiny", "span_ns/n"), 1_500_001);
    assert_eq!(figure(&folder.view("counters"), "steps", "value/sum"), 1_500_000);
}

#[test]
fn pause_resume_and_reset_govern_marks_calls_and_samples() {
    let folder = build();
    for recording in folder.record_with_each_sampler("--calls ./markers control") {
        recording.assert_calls(&[("step", 3000), ("in_move", 1), ("in_fixup", 0), ("outside", 0)]);
        recording.assert_total_ms(&[("in_move", 60)]);
        assert_eq!(
            recording.ms("outside", "total_ns") + recording.ms("in_fixup", "total_ns"),
            0.0,
            "{recording}"
        );
        assert_eq!(names(&folder.view("phases"), "phase"), ["kept"]);
        assert_eq!(figure(&folder.view("counters"), "steps", "value/sum"), 3000);
    }
}

#[test]
fn mistakes_are_named_and_leave_the_rest_right() {
    let folder = build();
    let recording = folder.record(USUAL, "./markers mistakes");
    for words in ["an end of 'stray'", "ended inside 'deserted'", "has no name", "was cut", "too many names"]
    {
        recording.assert_warns(words);
    }
    assert_eq!(figure(&folder.view("phases"), "good", "span_ns/n"), 3);
    assert_eq!(figure(&folder.view("counters"), "steps", "value/sum"), 10_005);
}

#[test]
fn a_signal_handler_and_the_marker_that_it_interrupts_both_count() {
    let folder = build();
    let recording = folder.record(USUAL, "./markers signals");
    assert!(!recording.warnings().contains("marker"), "{recording}");
    let [in_loop, in_handler] =
        ["loop", "handler"].map(|name| figure(&folder.view("phases"), name, "span_ns/n"));
    assert_eq!(format!("{in_loop} {in_handler}"), recording.stdout);
    folder.run("cc -O2 -fPIC -fno-plt deserted_marker.c -o deserted");
    folder.record(USUAL, "./deserted").assert_warns("never returned");
}

#[test]
fn what_was_finished_survives_sigkill() {
    let folder = build();
    folder.record_ending(USUAL, "./markers killed", 137).assert_warns("ended inside 'last'");
    assert_eq!(figure(&folder.view("phases"), "done", "span_ns/n"), 100);
    assert_eq!(figure(&folder.view("counters"), "steps", "value/sum"), 200);
}

#[test]
fn the_header_works_however_the_program_is_built() {
    let folder = build();
    let alphabet = Vec::from_iter((1..=26).map(|length| &"abcdefghijklmnopqrstuvwxyz"[..length]));
    for (flags, expected) in [
        ("-O0 -pg", &alphabet[..]),
        ("-O2 -fno-pie -no-pie", &alphabet),
        ("-O2 -flto -masm=intel", &alphabet),
        ("-O2 -DTALLYPROF_DISABLED", &[]),
        ("-O2 -static", &alphabet),
    ] {
        folder.run(&format!("cc {flags} -Wall -Wextra -Werror -pthread markers.c -o built; ./built lengths"));
        let recording = folder.record(USUAL, "./built lengths");
        assert_eq!(names(&folder.view("phases"), "phase"), expected, "{flags}");
        assert!(!recording.summary.to_string().contains("\"tallyprof_"), "{recording}");
    }
    folder.run("cc -O2 -shared -fPIC -Wl,-z,defs -Dmain=run -pthread markers.c -o libmarkers.so");
    folder.run("echo 'int run(int, char **); int main(int n, char **a) { return run(n, a); }' | cc -xc - -xnone ./libmarkers.so -o built");
    folder.record(USUAL, "./built lengths");
    assert_eq!(names(&folder.view("phases"), "phase"), alphabet);
}

#[test]
#[ignore = "needs g++ and clang"]
fn guards_end_with_their_scope_in_cpp() {
    let folder = build();
    for compiler in ["g++", "clang++"] {
        folder.run(&format!(
            "{compiler} -std=c++11 -Wall -Wextra -Wpedantic -Wold-style-cast -Werror guards.cpp -o guards"
        ));
        assert!(!folder.record(USUAL, "./guards").warnings().contains("unbalanced"));
        assert_eq!(names(&folder.view("phases"), "phase"), ["gc", "gc/sweep"]);
    }
}

fn compactor(features: &str) -> String {
    let build = ["build", "--offline", "--message-format=json", "-ptallyprof-probe", "--example=compactor"];
    // A folder of its own, where this build disturbs no other.
    let target = concat!("--target-dir=", env!("CARGO_TARGET_TMPDIR"), "/compactor");
    let output =
        Command::new(env!("CARGO")).args(build).args([target, "--features", features]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    messages.find_map(|message| Some(message.unwrap()["executable"].as_str()?.to_owned())).unwrap()
}

#[test]
fn the_example_collectors_own_statistics_agree_with_its_markers() {
    let folder = Folder::build("true");
    let own = folder.record(USUAL, &format!("'{}' 3 400000", compactor(""))).outcome.stdout;
    let (phases, counters) = (folder.view("phases"), folder.view("counters"));
    let (times, counts) = own.split_once("\n\n").unwrap();
    assert_eq!(
        (times.lines().count(), counts.contains("reason="), counts.contains("prevented=")),
        (5, true, true),
        "{own}"
    );
    for (name, count) in counts.lines().map(|line| line.split_once(": ").unwrap()) {
        let cycle = if name.starts_with("prevented") { "" } else { "compact/" };
        assert_eq!(figure(&counters, &format!("{cycle}{name}"), "value/sum").to_string(), count);
    }
    for (name, rest) in times.lines().skip(1).map(|line| line.split_at(12)) {
        let own = Vec::from_iter(rest.split_whitespace().map(|number| number.parse::<f64>().unwrap()));
        let marked = |field| figure(&phases, &format!("compact/{}", name.trim()), field) as f64;
        assert_eq!(marked("span_ns/n"), own[0]);
        assert!((marked("workers/sum") / own[0] - own[4]).abs() < 0.051, "{name}");
        // The markers enclose the collector's own readings of the clock.
        assert!(marked("busy_ns/sum") / own[0] >= (own[3] - 0.1) * 1e3, "{name}");
    }

    let unmarked = folder.record(USUAL, &format!("'{}' 3 400000", compactor("disabled"))).outcome.stdout;
    assert!(unmarked.ends_with(counts) && names(&folder.view("phases"), "phase").is_empty());
}

#[test]
fn a_static_program_has_its_markers_unless_its_header_was_older() {
    let folder = build();
    folder.run(
        r#"cc -static -s -O2 -Wl,--gc-sections -pthread markers.c -o built; cc -static only_main.c -o without
           echo '__asm__(".pushsection .tallyprof.markers; .byte 1; .popsection");' | cc -static only_main.c -xc - -o older"#,
    );
    for command in ["record", "stat -r 1 -o profile.tally"] {
        folder.run(&format!("rm -f profile.tally; tallyprof {command} ./built lengths"));
        assert_eq!(folder.view("phases").rows().len(), 26, "{command}");
        folder.says(&format!("tallyprof {command} ./older"), 0, "those markers are not recorded");
    }
    assert!(!folder.record(USUAL, "./without").warnings().contains("markers"));
}
