//! `record` as a command: its files, streams, signals and exit statuses.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use crate::harness::{Folder, Outcome, Recording, USUAL};

#[test]
fn repeated_runs_give_a_spread_and_leave_the_warm_up_out() {
    let folder = Folder::build("cc -pg arc_table.c -o prog");
    let recording = folder.record(USUAL, "-r 3 --warmup 2 --label branch=main -- sh -c 'echo ran; ./prog'");
    assert_eq!(recording.stdout, "ran\n".repeat(5));
    let calls = &recording.function("target10").unwrap()["calls"];
    assert_eq!([&calls["n"], &calls["sum"], &calls["max"]], [3, 120, 40]);
    assert_eq!(recording.summary["labels"][0]["text"], "branch=main");
    assert!(recording.stderr.contains("tallyprof report"), "{recording}");
}

#[test]
fn a_preparation_precedes_every_run_and_is_not_recorded() {
    let folder = Folder::build("cc -pg uneven.c -o prog");
    let recording = folder.record(USUAL, "-r 2 --warmup 1 --prepare './prog; echo ready' -- echo ran");
    assert_eq!(recording.stdout, "ready\nran\n".repeat(3));
    assert!(recording.function("work").is_none(), "{recording}");
}

#[test]
fn every_run_reads_the_same_input_file() {
    let recording = Folder::build("echo line > input").record(USUAL, "-r 2 cat < input");
    assert_eq!(recording.stdout, "line\nline\n");
}

#[test]
fn a_pipe_that_only_the_first_run_could_read_is_pointed_out() {
    let folder = Folder::build("mkfifo written");
    let script = "{ seq 9; echo > written; } | { read _ < written; tallyprof record -r 3 wc -l; }";
    folder.record_script(script, false).assert_warns("in 2 of 3 runs: standard input is a pipe that ran dry");
}

#[test]
fn the_first_failure_is_the_exit_status() {
    let folder = Folder::build("echo 'echo >> runs; exit $(( $(wc -l < runs) - 1 ))' > job; chmod +x job");
    folder
        .record_ending(USUAL, "-r 3 ./job", 1)
        .assert_warns("in 1 of 3 runs the program exited with status 2");
}

#[test]
fn the_program_inherits_what_it_would_alone() {
    let folder = Folder::build("");
    // The C library keeps the two signals above 31 for itself, and a digit holds four.
    let signals = r"sed -n 's/^Sig[BI].*\(.\{7\}\)$/\1/p' /proc/self/status";
    let probes = [signals, "ls /proc/self/fd", "cat /proc/self/limits"];
    for (setup, probe) in
        [":", "trap '' PIPE INT CHLD; ulimit -Sn 100"].iter().flat_map(|it| probes.map(|p| (it, p)))
    {
        for sampler in ["auto", "timer"] {
            let recorded = folder.run(&format!("{setup}; exec tallyprof record --sampler {sampler} {probe}"));
            assert_eq!(recorded, folder.run(&format!("{setup}; exec {probe}")));
        }
    }
}

#[test]
fn peak_memory_is_the_programs_own() {
    let folder = Folder::build("");
    let peak = |command| {
        folder.record(USUAL, command);
        folder.view("runs --filter max_rss")["rows"][0]["value"]["max"].as_u64().unwrap() >> 20
    };
    assert!(peak("-r 3 true") < 8);
    assert!((64..80).contains(&peak("dd if=/dev/zero of=/dev/null bs=64M count=1")));
}

#[test]
fn a_profile_that_is_replaced_is_kept() {
    let folder = Folder::build("tallyprof record true; cp profile.tally first; tallyprof record true");
    let [first, old, new] =
        ["first", "profile.tally.old", "profile.tally"].map(|name| std::fs::read(folder.path(name)).unwrap());
    assert!(first == old && old != new);
}

#[test]
fn mistakes_are_found_before_anything_runs() {
    let folder = Folder::build("mkdir -m 555 locked; printf '#!/no/such/shell\\n' > orphan; chmod +x orphan");
    let mistakes = [
        ("no-such-program", 127, "no-such-program: command not found"),
        ("burn.h", 127, "write ./burn.h"),
        ("./orphan", 127, "the interpreter on its #! line is not there"),
        ("./burn.h", 126, "cannot run ./burn.h"),
        ("./locked", 126, "cannot run ./locked"),
        ("-o missing/out.tally touch ran", 125, "missing/out.tally"),
        ("-o locked touch ran", 125, "locked"),
        ("-r 0 touch ran", 125, "--runs"),
        ("--label nameless touch ran", 125, "KEY=VALUE"),
        ("", 125, "COMMAND"),
    ];
    Outcome::of(&mut folder.shell_as("tallyprof record -o locked/out.tally touch ran", true))
        .says(125, "locked/out.tally");
    for (arguments, status, message) in mistakes {
        folder.says(&format!("tallyprof record {arguments}"), status, message);
        assert!(!folder.path("ran").exists() && !folder.path("profile.tally").exists());
    }
}

/// `aim` is `-` for the whole process group, as a terminal does it, or empty for the recorder alone.
fn interrupt(signal: &str, aim: &str) -> Recording {
    let folder = Folder::build("cc -pg pauses.c -o prog");
    let mut shell = folder.shell("exec env --default-signal tallyprof record -r 5 ./prog");
    let mut recorder = shell.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(recorder.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    folder.run(&format!("kill -s {signal} -- {aim}{}", recorder.id()));
    Recording::read(&folder, Outcome::new(format!("{signal} {aim}"), recorder.wait_with_output().unwrap()))
}

#[test]
fn an_interrupted_recording_is_still_written() {
    for (signal, aim, status) in [("INT", "-", 130), ("TERM", "", 143), ("HUP", "", 129)] {
        let recording = interrupt(signal, aim);
        assert_eq!((recording.status, &recording.summary["runs"]), (Some(status), &1.into()), "{recording}");
        recording.assert_calls(&[("work", 1)]);
        recording.assert_warns(&format!("was killed by SIG{signal}"));
    }
}

#[test]
fn a_program_that_deletes_itself_keeps_its_names() {
    let folder = Folder::build("cc -pg uneven.c -o prog");
    folder.record(USUAL, "sh -c './prog; rm prog'").assert_calls(&[("work", 100)]);
}

#[test]
fn a_file_that_is_no_profile_is_never_lost() {
    let folder = Folder::build("echo precious > notes; tallyprof record -o notes true");
    let refusal = folder.run("tallyprof record -o notes true 2>&1 || echo $?");
    assert!(refusal.contains("notes.old, which is not a profile") && refusal.ends_with("125\n"), "{refusal}");
    assert_eq!(folder.run("cat notes.old"), "precious\n");
}

#[test]
fn a_link_to_a_file_yet_to_come_is_followed() {
    let folder = Folder::build("ln -s real link; tallyprof record -o link true");
    assert!(folder.path("link").is_symlink() && folder.path("real").is_file());
}

#[test]
fn waiting_for_the_reader_of_a_pipe_can_be_interrupted() {
    let folder = Folder::build("mkfifo pipe");
    assert_eq!(folder.run("timeout -k 20 0.2 tallyprof record -o pipe true || echo $?"), "124\n");
    folder.run("cat pipe > profile.tally & tallyprof record -o pipe true; wait; tallyprof report");
}
