//! `compare` and `diff` on a real program, whose change is known exactly.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use serde_json::Value;

use crate::harness::{Folder, Report};

/// The two builds differ in their name and in that of their source.
fn build() -> Folder {
    Folder::build(
        "cp regression.c changed.c; cc -g -pg regression.c -o old; cc -g -pg -DEXTRA=50 changed.c -o new",
    )
}

/// The exit status, stdout and stderr. The log starts empty.
fn tallyprof(folder: &Folder, arguments: &str) -> (i32, String, String) {
    let outcome = folder.outcome(&format!(": > log; exec tallyprof {arguments}"));
    (outcome.status.unwrap(), outcome.stdout, outcome.stderr)
}

fn log(folder: &Folder) -> String {
    folder.read("log")
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn calls_of_step(report: &Value) -> &Value {
    report.rows().iter().find(|row| row["name"] == "step" && row["metric"] == "calls").unwrap()
}

#[test]
fn ten_pairs_are_taken_in_turn_and_the_saved_profiles_give_the_same_report() {
    let folder = build();
    let (status, report, messages) =
        tallyprof(&folder, "compare --format json --save-old a --save-new b './old o' './new n'");
    assert_eq!((status, log(&folder)), (0, "onno".repeat(5)), "{messages}");
    assert_eq!((&json(&report)["paired"], &json(&report)["old_runs"]), (&true.into(), &10.into()));
    let step = calls_of_step(&json(&report)).clone();
    assert_eq!(
        (&step["verdict"], &step["change"], &step["new"]["sum"]),
        (&"changed".into(), &0.5.into(), &1500.into())
    );
    assert_eq!(tallyprof(&folder, "diff --format json a b").1, report);
}

#[test]
fn a_regression_exits_with_3_in_every_format() {
    let folder = build();
    let gate = "--fail-above 49% --fail-on calls";
    let (status, text, _) =
        tallyprof(&folder, &format!("compare -r 1 {gate} --save-old a --save-new b './old o' './new n'"));
    assert!(status == 3 && text.contains("Regression above 49%: step (calls) +50%."), "{text}");
    let (status, nothing, messages) =
        tallyprof(&folder, &format!("diff a b {gate} --format markdown -o comment.md"));
    assert!(status == 3 && nothing.is_empty() && messages.contains("Regression above"), "{messages}");
    assert!(
        folder
            .run("cat comment.md")
            .contains("| **changed** | **+50%** | **exact** | **100** | **150** | **`step`** |")
    );
    assert_eq!(tallyprof(&folder, &format!("diff b a {gate}")).0, 0);
    assert_eq!(tallyprof(&folder, "diff a b --fail-above 50% --fail-on calls").0, 0);
    assert_eq!(tallyprof(&folder, "diff a b --fail-above 5%").0, 0, "only times fail by default");
}

#[test]
fn warm_ups_are_left_out_and_every_run_reads_the_same_input() {
    let folder = build();
    folder.run("printf . > input");
    let (_, report, _) =
        tallyprof(&folder, "compare -r 2 --warmup 1 --format json './old o' './new n' < input");
    assert_eq!((log(&folder).as_str(), &json(&report)["runs"]), ("o.n.n.o.o.n.", &4.into()));
}

#[test]
fn every_run_is_prepared_and_what_that_prints_stays_out_of_the_report() {
    let folder = build();
    let options = "-r 2 --warmup 1 --prepare 'printf p | tee -a log' --format json";
    let (status, report, messages) = tallyprof(&folder, &format!("compare {options} './old o' './new n'"));
    assert_eq!((status, log(&folder).as_str()), (0, "popnpnpopopn"), "{messages}");
    assert_eq!(json(&report)["runs"], 4);
}

#[test]
fn a_failed_preparation_ends_the_series_and_its_pair_is_left_out() {
    let folder = build();
    let options = "--prepare '[ $(wc -c < log) -lt 3 ]' --format json";
    let (status, report, messages) = tallyprof(&folder, &format!("compare {options} './old o' './new n'"));
    assert_eq!((status, log(&folder).as_str(), &json(&report)["runs"]), (1, "onn", &2.into()));
    assert!(messages.contains("the --prepare command failed (exit status: 1)"), "{messages}");
}

#[test]
#[ignore = "needs qemu-user"]
fn emulated_programs_are_compared_by_their_exact_counts() {
    let folder = Folder::build("cc regression.c -o old; cc -DEXTRA=50 regression.c -o new");
    let options =
        "-r 2 --emulate --fail-above 0% --fail-on fetches --label how=emulated --save-new b --format json";
    let (status, report, messages) = tallyprof(&folder, &format!("compare {options} './old o' './new n'"));
    assert_eq!((status, log(&folder).as_str()), (3, "onno"), "{messages}");
    let report = json(&report);
    let is_wanted = |row: &&Value| row["name"] == "step" && row["metric"].to_string().contains("fetches");
    assert_eq!(report.rows().iter().find(is_wanted).unwrap()["change"], 0.5, "{report}");
    assert!(folder.run("tallyprof report b --format json").contains("how=emulated"));
}

#[test]
fn every_option_of_record_is_taken_or_refused_with_a_reason() {
    let folder = Folder::new();
    let (record, compare) = (folder.run("tallyprof record -h"), folder.run("tallyprof compare -h"));
    let options = |help: &str| -> Vec<String> {
        let rows = help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
        rows.filter_map(|row| Some(row.split(' ').find(|word| word.starts_with("--"))?.to_owned())).collect()
    };
    let (wanted, taken) = (options(&record), options(&compare));
    assert!(wanted.contains(&"--emulate".to_owned()), "{record}");
    for option in wanted.iter().filter(|option| !taken.contains(option)) {
        let advice = format!("use `tallyprof record {option}` for each side");
        folder.says(&format!("tallyprof compare {option} 1 true true"), 2, &advice);
    }
}

#[test]
fn a_pipe_that_only_the_first_run_could_read_is_pointed_out() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b".").unwrap();
    drop(writer);
    let folder = build();
    let output = folder.shell("tallyprof compare -r 1 './old o' './new n'").stdin(reader).output().unwrap();
    assert_eq!(log(&folder), "o.n");
    assert!(String::from_utf8_lossy(&output.stderr).contains("a pipe that ran dry"));
}

#[test]
fn calls_are_compared_in_plain_builds_too() {
    let folder = Folder::build("cc regression.c -o old; cc -DEXTRA=50 regression.c -o new");
    let (_, report, _) = tallyprof(&folder, "compare -r 1 --calls --format json './old o' './new n'");
    assert_eq!(calls_of_step(&json(&report))["change"], 0.5);
}

#[test]
fn the_profiles_of_stat_can_be_compared() {
    let folder = build();
    folder.run("tallyprof stat -r 3 -o a ./old o; tallyprof stat -r 4 -o b ./new n");
    let (status, report, _) = tallyprof(&folder, "diff a b --format json");
    let (report, wall) = (json(&report), json(&report)["rows"][0].clone());
    assert_eq!(
        (status, &wall["name"], &wall["old"]["n"], &wall["new"]["n"]),
        (0, &"wall_ns".into(), &3.into(), &4.into())
    );
    assert!(wall["low"].is_number() && report["paired"] == false, "{report}");
}

#[test]
fn programs_that_a_shell_starts_are_matched_too() {
    let (_, report, _) = tallyprof(&build(), "compare -r 1 --format json './old o | cat' 'X=1 ./new n'");
    assert_eq!(calls_of_step(&json(&report))["change"], 0.5);
}

#[test]
fn both_programs_inherit_the_signals_limits_and_descriptors_of_a_plain_run() {
    let folder = Folder::build("true");
    for probe in ["grep -E '^SigBlk' /proc/self/status", "cat /proc/self/limits", "ls /proc/self/fd"] {
        let compare = format!("tallyprof compare -r 1 --show-output -o report \"{probe}\" \"{probe}\"");
        let output = |command: &str| folder.run(&format!("ulimit -Sn 200; {command}"));
        assert_eq!(output(&compare), output(probe).repeat(2));
    }
}

#[test]
fn a_run_that_fails_or_is_killed_ends_the_series_and_its_pair_is_left_out() {
    let folder = build();
    for (ending, how) in [("exit", "exit status: 7"), ("kill", "SIGKILL")] {
        let (status, report, messages) =
            tallyprof(&folder, &format!("compare --format json './old o' './new n 6 {ending}'"));
        assert_eq!((status, log(&folder).as_str(), &json(&report)["runs"]), (1, "onnoon", &4.into()));
        assert!(
            messages.contains("the new command failed in pair 3 of 10") && messages.contains(how),
            "{messages}"
        );
    }
}

#[test]
fn a_failed_run_is_averaged_only_on_request_and_with_a_warning() {
    let folder = build();
    let warning = "new: in 1 of 2 runs the program exited with status 7";
    let (status, _, messages) = tallyprof(
        &folder,
        "compare -r 2 --ignore-failure --save-old a --save-new b './old o' './new n 2 exit'",
    );
    assert!(status == 0 && messages.contains(warning), "{messages}");
    let (status, markdown, messages) = tallyprof(&folder, "diff a b --format markdown");
    assert!(status == 0 && messages.contains(warning) && markdown.contains(warning), "{markdown}");
    let (status, _, messages) = tallyprof(&folder, "diff a b --fail-above 5%");
    assert!(status == 1 && messages.contains("b holds a run that exited with status 7"), "{messages}");
    assert_eq!(tallyprof(&folder, "diff a b --fail-above 5% --fail-on calls --ignore-failure").0, 3);
}

#[test]
fn an_interruption_reports_and_saves_the_pairs_that_finished() {
    for (signal, aim, length, status) in [("INT", "-", 5, 130), ("INT", "-", 6, 130), ("TERM", "", 6, 143)] {
        let folder = build();
        let commands = format!("'./old o {length} wait' './new n {length} wait'");
        let mut shell = folder.shell(&format!(
            "exec env --default-signal tallyprof compare --format json --save-new b {commands}"
        ));
        shell.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut compare = shell.spawn().unwrap();
        let (mut stderr, mut messages) = (BufReader::new(compare.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut messages).unwrap();
        assert_eq!(messages, "waiting\n");
        folder.run(&format!("kill -s {signal} -- {aim}{}", compare.id()));
        let output = compare.wait_with_output().unwrap();
        stderr.read_to_string(&mut messages).unwrap();
        assert!(messages.contains("pair 3 of 10 was interrupted"), "{messages}");
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(report["warnings"].to_string().contains("only 2 of the 10 pairs"), "{report}");
        assert_eq!(
            (output.status.code(), &report["old_runs"], &report["new_runs"]),
            (Some(status), &2.into(), &2.into())
        );
        assert_eq!(json(&folder.run("tallyprof report b --format json"))["runs"], 2);
    }
}

#[test]
fn mistakes_are_named_before_the_runs_are_spent() {
    let folder = build();
    folder.run("tallyprof record -o a ./old o");
    let mistakes = [
        ("compare './old o' ./absent", 1, "./absent: command not found", ""),
        ("compare './old o' ''", 2, "the command is empty", ""),
        ("compare './old o' './new \"n'", 2, "close the quote", ""),
        ("compare './old o' './new n' --save-old x --save-new ./x", 1, "is named twice", ""),
        ("compare './old o' './new n' --save-new no/x", 1, "cannot write no/x", ""),
        ("compare './old o' './new n' -o no/x", 1, "cannot write no/x", ""),
        ("compare './old o' './new n' -o a", 1, "a is a profile", ""),
        ("compare './old o' './new n' --fail-above 5% --fail-on clock", 1, "wall_ns", "on"),
        ("compare --emulate './old o' './new n | cat'", 2, "--emulate would count only the shell", ""),
        ("compare --emulate --fail-above 1% --fail-on time a b", 2, "measures no time", ""),
        ("compare --emulate --calls './old o' './new n'", 2, "cannot be used with '--calls'", ""),
        ("compare -p 1 './old o' './new n'", 2, "from its start to its end", ""),
        ("diff a a --fail-above -5%", 2, "a percentage of 0 or more", ""),
        ("diff a a --fail-on calls", 2, "--fail-above", ""),
        ("diff a absent", 1, "there is no absent", ""),
        ("diff a regression.c", 1, "regression.c", ""),
    ];
    for (arguments, expected, message, runs) in mistakes {
        let (status, report, messages) = tallyprof(&folder, arguments);
        assert_eq!(
            (status, report.as_str(), log(&folder).as_str()),
            (expected, "", runs),
            "{arguments}: {messages}"
        );
        assert!(messages.contains(message), "{arguments}: {messages}");
    }
}
