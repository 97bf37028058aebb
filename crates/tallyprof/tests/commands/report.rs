//! `tallyprof report` as a process: its files, streams and exit statuses.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tallyprof_profile::metrics::{CALLS, CPU};
use tallyprof_profile::{Definition, Fact, Origin, RunBuilder, RunId, ThreadCosts};
use tallyprof_report::View;

use crate::harness::{Folder, Outcome};

const LONG_NAME: &str =
    "geometry::Mesh<std::vector<geometry::Point>, std::allocator<geometry::Point> >::refine(int)";

/// A run in which `LONG_NAME` is called `calls` times, which is also its ID.
fn profile(calls: u64, warning: Option<&str>) -> Vec<u8> {
    let (mut run, mut thread) = (RunBuilder::default(), ThreadCosts::default());
    let module = run.module("prog", "build");
    run.measured_in(&CALLS, module, true);
    let [main, refine] = ["main", LONG_NAME].map(|name| run.function(&Definition::physical(module, name)));
    run.count_pair(&mut thread, &CALLS, (main, refine), calls);
    run.sample(&mut thread, &CPU, &[main.into(), refine.into()], 1000);
    // Enough rows to overflow the buffers on the way out.
    for index in 0..500 {
        let cold = run.function(&Definition::physical(module, &format!("cold{index}")));
        run.count_pair(&mut thread, &CALLS, (main, cold), 1);
    }
    run.end_thread(thread, "prog", "prog", 1);
    warning.iter().for_each(|warning| run.fact(Fact::Warning, warning));
    run.finish(Origin::Recorded(RunId(calls.into()))).to_bytes()
}

fn recorded() -> Folder {
    Folder::with(&[("profile.tally", &profile(10, None))])
}

fn report(folder: &Folder, arguments: &[&str]) -> Command {
    let mut command = folder.command("tallyprof");
    command.arg("report").args(arguments);
    command
}

#[track_caller]
fn assert_fails(command: &mut Command, expected_status: i32, message: &str) {
    assert_eq!(Outcome::of(command).says(expected_status, message).stdout, "");
}

fn full_disk() -> File {
    File::options().write(true).open("/dev/full").unwrap()
}

#[test]
fn the_default_is_the_summary_of_the_default_file() {
    let Outcome { status, stdout, stderr, .. } = Outcome::of(&mut report(&recorded(), &[]));
    assert_eq!((status, stderr.as_str()), (Some(0), ""));
    assert!(
        stdout.contains(&format!("100 ns  {LONG_NAME}")) && stdout.contains("tallyprof report --view graph")
    );
    assert!(!stdout.contains('\u{1b}'));
    assert_fails(&mut report(&Folder::new(), &[]), 1, "run `tallyprof record");
}

#[test]
fn columns_sets_the_width_of_a_pipe() {
    let Outcome { stdout, .. } = Outcome::of(report(&recorded(), &[]).env("COLUMNS", "60"));
    assert!(
        stdout.lines().all(|line| line.chars().count() <= 60) && stdout.contains("::refine("),
        "{stdout}"
    );
}

#[test]
fn a_folder_stands_for_the_profiles_in_it() {
    let folder = Folder::with(&[
        ("a.tally", &profile(10, None)),
        ("no-extension", &profile(30, None)),
        ("a.tally.old", &profile(500, None)),
        (".hidden", &profile(700, None)),
        ("notes.txt", b"two runs"),
        ("done", b""),
    ]);
    let Outcome { stdout, stderr, .. } =
        Outcome::of(&mut report(&folder, &[".", "--view", "functions", "--format", "json"]));
    let json: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!((json["runs"].as_u64(), json["rows"][0]["calls"]["mean"].as_u64()), (Some(2), Some(20)));
    assert!(stderr.contains("skipped 2 files"), "{stderr}");
}

#[test]
fn a_damaged_profile_is_never_skipped() {
    let whole = profile(10, None);
    let with = |name, bytes| Folder::with(&[("a.tally", &whole), (name, bytes)]);
    assert_fails(&mut report(&with("cut", &whole[..50]), &["."]), 1, "cut: the profile is cut short");
    assert_fails(&mut report(&with("b.tally", &[0; 50]), &["."]), 1, "b.tally: not a tallyprof profile");
    assert_fails(&mut report(&with("copy", &whole), &["."]), 1, "cannot merge ./copy: it repeats run");
    assert_fails(&mut report(&Folder::with(&[("notes.txt", b"none")]), &["."]), 1, "holds no profile");
}

#[test]
fn warnings_reach_stderr_in_every_format() {
    let folder = Folder::with(&[("profile.tally", &profile(10, Some("odd \u{1b}[31m")))]);
    for format in ["text", "json", "csv"] {
        let Outcome { status, stderr, .. } = Outcome::of(&mut report(&folder, &["--format", format]));
        assert_eq!((status, stderr.as_str()), (Some(0), "tallyprof: warning: odd \\u{1b}[31m\n"));
    }
}

#[test]
fn wrong_usage_is_found_before_any_file_is_read() {
    let empty = Folder::new();
    assert_fails(
        &mut report(&empty, &["--view", "runs", "--sort", "self"]),
        2,
        "metric (name), value (mean), median",
    );
    assert_fails(&mut report(&empty, &["--view", "runs", "--function", "main"]), 2, "--filter");
    assert_fails(&mut report(&empty, &["--view", "\u{202e}"]), 2, "\\u{202e}");
}

#[test]
fn errors_name_what_was_given_and_what_could_be() {
    assert_fails(&mut report(&recorded(), &["--function", "old49"]), 1, "\n  cold49\n  cold490\n");
    assert_fails(&mut report(&recorded(), &["a\u{1b}b"]), 1, "there is no a\\u{1b}b; check the name");
    assert_fails(&mut report(&recorded(), &["--source-dir", "gone"]), 1, "gone is not a folder");
}

#[test]
fn the_output_is_a_file_but_never_a_profile() {
    let folder = recorded();
    let expected = Outcome::of(&mut report(&folder, &["--format", "csv"])).stdout;
    let written = Outcome::of(&mut report(&folder, &["--format", "csv", "-o", "out.csv"])).exits(0);
    assert_eq!([written.stdout, written.stderr], [""; 2]);
    assert_eq!(folder.read("out.csv"), expected);
    assert_eq!(Outcome::of(&mut report(&folder, &["--format", "csv", "-o", "-"])).stdout, expected);

    std::os::unix::fs::symlink("profile.tally", folder.path("link")).unwrap();
    for name in ["profile.tally", "link"] {
        assert_fails(&mut report(&folder, &["-o", name]), 1, "is a profile");
    }
    assert_eq!(fs::read(folder.path("profile.tally")).unwrap(), profile(10, None));
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_an_error() {
    let folder = recorded();
    for format in ["text", "json", "csv"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let Outcome { status, stderr, .. } =
            Outcome::of(report(&folder, &["--format", format, "--top", "0"]).stdout(writer));
        assert_eq!((status, stderr.as_str()), (Some(0), ""), "{format}");
        assert_fails(
            report(&folder, &["--format", format, "--top", "1"]).stdout(full_disk()),
            1,
            "No space left",
        );
        assert_fails(&mut report(&folder, &["--format", format, "-o", "/dev/full"]), 1, "to /dev/full");
    }
}

#[test]
fn a_stderr_that_fails_does_not_change_the_status() {
    let folder = Folder::with(&[("profile.tally", &profile(10, Some("odd")))]);
    for (arguments, status) in [(&[][..], 0), (&["gone"], 1), (&["--nonsense"], 2)] {
        assert_eq!(Outcome::of(report(&folder, arguments).stderr(full_disk())).status, Some(status));
    }
}

#[test]
fn the_manual_has_every_view_and_the_recorder_view_explains_its_rows() {
    let manual =
        fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/report.md")).unwrap();
    View::ALL.iter().for_each(|view| assert!(manual.contains(&format!("| `{}` |", view.name())), "{view:?}"));

    let [text, csv] = ["text", "csv"]
        .map(|it| Outcome::of(&mut report(&recorded(), &["--view", "recorder", "--format", it])).stdout);
    assert!(csv.contains("longest_probe,max,"));
    for row in csv.lines().skip(1) {
        let [name, rule, _] = Vec::from_iter(row.split(','))[..] else { panic!("{row}") };
        let line = text.lines().find(|line| line.split(' ').next() == Some(name)).unwrap();
        assert!(line.split_once(&format!("  {rule}  ")).unwrap().1.trim().contains(' '), "{line}");
    }
}
