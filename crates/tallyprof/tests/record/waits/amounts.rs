//! How long each function and each thread waited.

use std::process::Stdio;

use super::{built, mistake, ms, own_ms};
use crate::harness::{
    ALL_DENIED, Folder, PERF_DENIED, Recording, Report, Setup, UNPRIVILEGED, USUAL, permissions, users,
};

const KINDS: [(&str, &str); 9] = [
    ("naps", "sleep"),
    ("contends", "lock"),
    ("awaits", "lock"),
    ("reads", "io"),
    ("joins", "join"),
    ("syncs", "io"),
    ("grows", "sleep"),
    ("large", "sleep"),
    ("reaps", "join"),
];

fn mistake_in(recording: &Recording, name: &str) -> Option<String> {
    mistake(name, recording.ms(name, "total_wait_ns"), own_ms(recording, name), 0.1)
}

/// What is measured, less all that there is to measure.
fn mistake_in_life(folder: &Folder, recording: &Recording, thread: &str) -> Option<String> {
    let tasks = folder.view("tasks");
    let [cpu, wait, ready, wall] =
        ["cpu_ns", "wait_ns", "ready_ns", "wall_ns"].map(|it| ms(&tasks.row("thread", thread)[it]));
    assert!((cpu + wait + ready - wall).abs() < 1e-3, "{tasks}");
    mistake(thread, wall, own_ms(recording, thread), 0.03)
}

fn each_kind_has_its_time_reason_and_callers(flags: &str, setups: impl Iterator<Item = Setup>) {
    let folder = built(flags);
    for setup in setups {
        folder.record(setup, "./prog kinds").assert_times(|recording| {
            let waits = folder.view("waits");
            let mistake_in_row = |(name, reason): (&str, &str)| {
                let rows =
                    waits.rows().iter().filter(|row| row["function"] == name && row["reason"] == reason);
                mistake(reason, rows.map(|row| ms(&row["wait_ns"])).sum(), own_ms(recording, name), 0.1)
            };
            let all = KINDS.iter().map(|(name, _)| own_ms(recording, name)).sum::<f64>() + 140.0;
            let found =
                KINDS.into_iter().find_map(|kind| mistake_in(recording, kind.0).or(mistake_in_row(kind)));
            let of_callers = mistake("main", recording.ms("main", "total_wait_ns"), all, 0.05);
            found.or(of_callers).or(mistake_in_life(&folder, recording, "releaser"))
        });
        let waits = folder.view("waits");
        let contended = waits.row("function", "contends");
        assert_eq!(
            (&contended["lock"], &contended["idle"]),
            (&"table_lock".into(), &false.into()),
            "{waits}"
        );
        assert!(contended["file"].as_str().unwrap().ends_with("waits.c") && contended["line"].is_u64());
    }
}

#[test]
fn optimised() {
    each_kind_has_its_time_reason_and_callers("-O2", permissions());
}

#[test]
fn with_frame_pointers() {
    each_kind_has_its_time_reason_and_callers("-O0", permissions());
}

#[test]
fn in_rewritten_code() {
    let counting = [USUAL, PERF_DENIED].map(|setup| Setup { options: "--instructions", ..setup });
    each_kind_has_its_time_reason_and_callers("-O0", counting.into_iter());
}

#[test]
fn a_static_program_has_its_waits_where_perf_and_ptrace_are_denied() {
    let folder = built("-O2 -static");
    folder
        .record(ALL_DENIED, "./prog kinds")
        .assert_times(|recording| KINDS.iter().find_map(|kind| mistake_in(recording, kind.0)));
    assert_eq!(folder.view("waits").row("function", "contends")["lock"], "table_lock");
    let tasks = folder.view("tasks");
    let releaser = tasks.row("thread", "releaser");
    assert!(
        releaser["process"] == "prog" && releaser["cpu_ns"].is_null() && releaser["wall_ns"].is_null(),
        "{tasks}"
    );
}

fn short_waits_are_shared_out(flags: &str) {
    let folder = built(flags);
    for setup in permissions() {
        folder.record(setup, "./prog many").assert_times(|recording| {
            let all = own_ms(recording, "shorter") + own_ms(recording, "longer");
            // They share the total as they were sampled. Where the shorter hardly ever blocks, it has few samples.
            let of_each = ["shorter", "longer"].iter().find_map(|name| {
                let error = recording.ms(name, "total_wait_ns") - own_ms(recording, name);
                mistake_in(recording, name).filter(|_| error.abs() > 0.02 * all)
            });
            of_each.or(mistake("main", recording.ms("main", "total_wait_ns"), all, 0.05))
        });
    }
}

#[test]
#[ignore = "needs a CPU to spare"]
fn alone_short_waits_optimised() {
    short_waits_are_shared_out("-O2");
}

#[test]
#[ignore = "needs a CPU to spare"]
fn alone_short_waits_with_frame_pointers() {
    short_waits_are_shared_out("-O0");
}

#[test]
fn four_threads_on_one_core_are_ready_and_not_waiting() {
    let folder = built("-O2");
    for setup in permissions() {
        folder.record(setup, "./prog crowds").assert_times(|recording| {
            let (tasks, life) = (folder.view("tasks"), own_ms(recording, "busy"));
            let [wait, ready] = ["wait_ns", "ready_ns"].map(|it| ms(&tasks.row("thread", "busy")[it]));
            // Other programs may want that core too.
            let is_right = wait < 0.03 * life && ready > 0.7 * life;
            let by_stack = mistake("burn", recording.ms("burn", "total_ready_ns"), life - 800.0, 0.05);
            (!is_right)
                .then(|| tasks.to_string())
                .or(by_stack)
                .or(mistake_in_life(&folder, recording, "busy"))
        });
    }
}

#[test]
fn a_program_that_only_computes_has_no_wait() {
    let folder = built("-O2");
    for setup in permissions() {
        folder.record(setup, "./prog first first naps").assert_times(|recording| {
            let of_first = mistake("first", recording.ms("first", "total_wait_ns"), 0.0, 0.0);
            of_first.or(mistake("naps", recording.ms("naps", "total_wait_ns"), 150.0, 0.02))
        });
    }
}

#[test]
fn phases_have_their_waits_and_pauses_none() {
    let folder = built("-O2 -DMARKS");
    folder.record(USUAL, "./prog stages").assert_times(|recording| {
        let in_phase = folder.view("waits --phase rest").rows().iter().map(|row| ms(&row["wait_ns"])).sum();
        let paused = mistake("grows", recording.ms("grows", "total_wait_ns"), 0.0, 0.0);
        mistake("rest", in_phase, own_ms(recording, "naps"), 0.05).or(paused)
    });
}

#[test]
fn each_period_has_its_part_of_a_long_wait() {
    let folder = Folder::build("cc -g -O2 -pthread waits.c -o prog; mkdir out");
    folder.run("tallyprof record --every 100ms -o out/p.tally ./prog naps naps naps naps");
    let periods = folder.list("out");
    let waits = folder.report("out --view waits");
    let naps = &waits.row("function", "naps")["wait_ns"];
    assert!((590.0..700.0).contains(&ms(naps)) && naps["n"] == periods.len(), "{waits}");
    let longest = folder.report("out --view runs").row("metric", "wall_ns")["value"]["max"].as_f64().unwrap();
    assert!(naps["max"].as_f64().unwrap() < longest + 30e6, "{waits}");
}

#[test]
fn a_process_that_may_not_be_inspected_has_its_total_and_a_warning() {
    let folder = built("-O2");
    let recording = folder.record(UNPRIVILEGED, "./prog hidden naps naps");
    recording.assert_warns("no stack and no reason");
    recording.assert_times(|it| mistake("all", it.ms("[unsampled]", "self_wait_ns"), 300.0, 0.05));
}

#[test]
fn no_waits_leaves_them_unmeasured() {
    let folder = built("-O2");
    let recording = folder.record(USUAL, "--no-waits ./prog naps first");
    assert!(recording.function("first").unwrap()["total_wait_ns"].is_null(), "{recording}");
    assert!(folder.run("tallyprof report --view waits").contains("were not measured"));
    folder.says("tallyprof report --metric wait", 1, "no metric 'wait'");
}

#[test]
#[ignore = "needs perf_event_open, and the right to inspect a sibling"]
fn a_running_process_has_its_waits() {
    let folder = built("-O0");
    for Setup { unprivileged, .. } in users() {
        let script = format!("exec ./prog {}", "naps ".repeat(100));
        let mut program = folder.shell_as(&script, unprivileged).stdout(Stdio::null()).spawn().unwrap();
        let recording = folder.record_script(
            &format!("sleep 0.2; tallyprof record -p {} --duration 400ms", program.id()),
            unprivileged,
        );
        recording.assert_times(|it| mistake("naps", it.ms("naps", "total_wait_ns"), 400.0, 0.1));
        program.kill().and_then(|()| program.wait()).unwrap();
    }
}
