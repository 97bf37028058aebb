//! Runs that fail, are killed or are interrupted.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use super::{NUMBERED, with_subject};
use crate::harness::{Folder, Outcome};

const MIXED: &str = "case $n in 2) exit 7;; 4) kill -KILL $$;; esac";

#[test]
fn failed_runs_are_left_out_and_named_also_in_the_profile() {
    let folder = Folder::new();
    let outcome = folder.stat_script("-r 5 -o p", MIXED);
    assert_eq!((folder.runs_started(), outcome.figure("wall_ns", "n")), (5, 3));
    let report = folder.outcome("tallyprof report p");
    for how in ["exited with status 7", "was killed by SIGKILL"] {
        let warning = format!("in 1 of 5 runs the program {how}; their figures are left out");
        outcome.says(7, &warning);
        report.says(0, &warning);
    }
}

#[test]
fn failed_runs_that_count_are_named_in_every_format() {
    let kept = Folder::new().stat_script("-r 5 --keep-failed", MIXED);
    kept.says(7, "in 1 of 5 runs the program was killed by SIGKILL; their figures are included");
    assert_eq!(kept.figure("wall_ns", "n"), 5);
    for format in ["", "-x,", "--format json", "--format json --summary out"] {
        let outcome = Folder::new().stat(&format!("-r 2 {format} sh -c 'kill -TERM $$'"));
        outcome.says(143, "in 2 of 2 runs the program was killed by SIGTERM");
    }
}

#[test]
fn a_failed_warm_up_gives_its_status() {
    let outcome = Folder::new().stat_script("-r 2 --warmup 1", "[ $n -gt 1 ] || exit 4");
    assert_eq!(
        outcome.says(4, "in a warm-up run the program exited with status 4").figure("wall_ns", "n"),
        2
    );
}

#[test]
fn a_failed_preparation_ends_the_series_and_keeps_its_runs() {
    let folder = Folder::new();
    let outcome =
        folder.stat_script("-r 5 --summary out --prepare 'test ! -e done'", "[ $n = 1 ] || : > done");
    outcome.says(125, "the --prepare command failed (exit status: 1)");
    assert!(folder.runs_started() == 2 && folder.read("out").contains("\"runs\":2"));
}

#[test]
fn a_command_that_cannot_start_has_a_shells_status() {
    let folder = Folder::new();
    folder.outcome("echo true > plain; echo '#!/no/such/shell' > lost; chmod +x lost");
    folder.stat("no-such-program").says(127, "command not found");
    folder.stat("./lost").says(127, "its #! line");
    folder.stat("./plain").says(126, "cannot run ./plain");
}

/// Sends the signal once the script has printed a line. A `target` of `-` is the group, as for Ctrl-C.
fn interrupted(folder: &Folder, options: &[&str], script: &str, signal: &str, target: &str) -> Outcome {
    let mut command = folder.command("tallyprof");
    command.args(["stat", "--format", "json"]).args(options).args([
        "sh",
        "-c",
        &format!("{NUMBERED} {script}"),
    ]);
    let mut child = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    assert_eq!(folder.outcome(&format!("kill -{signal} {target}{}", child.id())).status, Some(0));
    Outcome::new(script.to_owned(), child.wait_with_output().unwrap())
}

const HANGS: &str = "echo waiting; exec sleep 600";

#[test]
fn an_interruption_reports_and_saves_the_runs_that_finished() {
    // Not SIGINT, which tests that were started in the background inherit as ignored.
    for target in ["-", ""] {
        let folder = Folder::new();
        let script = format!("[ $n -lt 4 ] || {{ {HANGS}; }}");
        let outcome = interrupted(&folder, &["-r", "9", "-o", "p"], &script, "TERM", target);
        outcome.says(143, "interrupted at run 4, which is left out");
        assert_eq!((folder.runs_started(), outcome.figure("wall_ns", "n")), (4, 3));
        assert!(folder.outcome("tallyprof report p --view runs").stdout.contains("Metrics of 3 runs"));
    }
}

#[test]
fn ctrl_c_leaves_out_a_run_that_takes_it_well() {
    let folder = with_subject();
    let script = format!("{NUMBERED} trap \"exit 0\" INT; [ $n -lt 3 ] || kill -INT 0");
    let mut command = folder.command("./subject");
    command.args(["heed-ctrl-c", "tallyprof", "stat", "--format", "json", "-r", "9", "sh", "-c", &script]);
    let outcome = Outcome::of(command.process_group(0));
    assert_eq!(outcome.says(130, "interrupted at run 3").figure("wall_ns", "n"), 2);
}

#[test]
fn an_interrupted_first_run_is_shown_as_cut_short() {
    let folder = Folder::new();
    let outcome = interrupted(&folder, &["-r", "9"], HANGS, "TERM", "-");
    assert_eq!(outcome.says(143, "the program was killed by SIGTERM").figure("wall_ns", "n"), 1);
    assert_eq!(folder.runs_started(), 1);
}

#[test]
fn an_interruption_before_the_first_run_leaves_no_figures() {
    for (options, started) in [(["--warmup", "3"], 1), (["--prepare", HANGS], 0)] {
        let folder = Folder::new();
        let outcome = interrupted(&folder, &[&options[..], &["-o", "p"]].concat(), HANGS, "TERM", "");
        outcome.says(143, "interrupted before any run was measured");
        assert_eq!((folder.runs_started(), folder.path("p").exists()), (started, false));
    }
}
