//! The benchmark command from outside, on the one job that compiles nothing.

#![cfg(target_os = "linux")]

use std::os::unix::fs::symlink;
use std::process::Command;

/// Returns the exit code, stdout and stderr. The `PATH` has `true` alone, so no peer is found.
fn bench(arguments: &[&str]) -> (Option<i32>, String, String) {
    let folder = tempfile::tempdir().unwrap();
    symlink("/bin/true", folder.path().join("true")).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_tallyprof-bench"))
        .args(arguments)
        .env("PATH", folder.path())
        .env("CARGO", env!("CARGO"))
        .env("CARGO_TARGET_DIR", folder.path())
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code(), text(output.stdout), text(output.stderr))
}

#[test]
fn a_failing_tallyprof_fails_the_benchmark_and_a_missing_peer_does_not() {
    let (code, report, messages) =
        bench(&["--only", "startup", "--rounds", "2", "--tallyprof", "/bin/false"]);
    let outcome = |label: &str| {
        let row = report.lines().find(|line| line.contains(label));
        row.and_then(|row| row.split('|').nth(2)).map(str::trim)
    };
    assert_eq!(outcome("`tallyprof record`"), Some("failed"), "{report}{messages}");
    assert_eq!(outcome("`perf record"), Some("not installed"), "{report}");
    assert!(messages.contains("2 of the commands failed"), "{messages}");
    assert_eq!(code, Some(1));
}

#[test]
fn a_filter_that_matches_nothing_lists_the_jobs() {
    let (code, _, messages) = bench(&["--only", "fortran"]);
    assert!(messages.contains("`fortran`; the jobs are sampled-lua, "), "{messages}");
    assert_eq!(code, Some(1));
}
