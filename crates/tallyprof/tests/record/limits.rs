//! Under tight limits there is a right result, or an error that names the limit.

use std::fs;
use std::process::Output;

use nix::sys::resource::{Resource, getrlimit};

use crate::lab::{Lab, is_root};
use crate::recording::Recording;

const BUILD: &str = "cc -O1 ticking.c -o prog -ldl; ./tallyprof record --calls -r 3 -o old.tally ./prog
                     ./tallyprof record --calls -r 3 -o new.tally ./prog; chmod a+r *.tally";
/// Each with its status on failure.
const COMMANDS: [(&str, i32); 7] = [
    ("record --calls ./prog", 125),
    ("record --calls --sampler timer ./prog", 125),
    ("stat -r 2 ./prog", 125),
    ("compare -r 3 ./prog ./prog", 1),
    ("report old.tally", 1),
    ("merge old.tally new.tally -o both.tally", 1),
    ("diff old.tally new.tally", 1),
];

fn ticks(recording: &Recording) -> Option<u64> {
    recording
        .functions()
        .filter(|row| row["function"] == "tick")
        .map(|row| row["calls"]["sum"].as_u64())
        .sum()
}

/// Every command must succeed with the last value. Returns how often one failed.
fn sweep(lab: &Lab, (resource, flag): (&str, &str), values: &[u64]) -> usize {
    // Root's processes are not limited in number, and other tests' are nobody's.
    let as_user = if is_root() { "setpriv --reuid 65532 --regid 65532 --clear-groups" } else { "" };
    let mut failures = 0;
    for (command, failure) in COMMANDS {
        for value in values {
            let script =
                format!("rm -f profile.tally*; {as_user} prlimit --{resource}={value} ./tallyprof {command}");
            let output = lab.shell(&script).output().unwrap();
            let Output { status, stderr, .. } = &output;
            let said = format!("{}{status}", String::from_utf8_lossy(stderr));
            if !status.success() {
                assert_eq!(status.code(), Some(failure), "{script}: {said}");
                assert!(
                    said.contains(&format!("ulimit {flag}")) && !said.contains("panic"),
                    "{script}: {said}"
                );
                assert_ne!(Some(value), values.last(), "{script}: {said}");
                failures += 1;
            } else if command.starts_with("record") {
                let recording = Recording::read(lab, script, output);
                assert_eq!((&*recording.stdout, ticks(&recording)), ("done\n", Some(1000)), "{recording}");
            }
        }
    }
    failures
}

#[test]
fn a_small_stack_is_enough_and_is_the_programs_too() {
    let lab = Lab::build(BUILD);
    assert_eq!(sweep(&lab, ("stack", "-s"), &[32 << 10, 64 << 10, 256 << 10]), 0);
    assert_eq!(lab.run("ulimit -s 64; ./tallyprof record sh -c 'ulimit -s; ulimit -Hs'"), "64\n64\n");
}

#[test]
fn few_descriptors() {
    assert!(sweep(&Lab::build(BUILD), ("nofile", "-n"), &[5, 8, 11, 14, 17, 20, 23, 26, 1024]) > 0);
}

#[test]
fn few_processes() {
    // An ordinary user may have any number running already.
    let enough = if is_root() { 100 } else { getrlimit(Resource::RLIMIT_NPROC).unwrap().0 };
    assert!(sweep(&Lab::build(BUILD), ("nproc", "-u"), &[1, 2, 3, 4, 5, 6, 7, enough]) > 0);
}

#[test]
fn little_address_space() {
    let lab = Lab::build(BUILD);
    // With less, the loader fails.
    let starts = |mb: &u64| {
        lab.shell(&format!("ulimit -v {}; ./tallyprof -V", mb << 10)).output().unwrap().status.success()
    };
    let least_mb = (8..).step_by(2).find(starts).unwrap();
    let values = [0, 1, 2, 4, 6, 8, 10, 12, 14, 16, 20, 400].map(|more_mb| (least_mb + more_mb) << 20);
    assert!(sweep(&lab, ("as", "-v"), &values) > 0);
}

#[test]
fn more_executables_than_descriptors_are_all_counted_though_each_is_deleted() {
    let lab = Lab::build("cc -O1 ticking.c -o prog -ldl");
    fs::write(lab.path("all"), "for i in $(seq 300); do cp prog p$i; ./p$i; rm p$i; done").unwrap();
    let recording = lab.observe("ulimit -n 200; ./tallyprof record --calls sh all", false);
    assert_eq!(ticks(&recording), Some(300_000), "{recording}");
    assert!(!recording.warnings().contains("cannot read"), "{recording}");
}

#[test]
fn more_libraries_than_descriptors_are_all_counted() {
    let lab = Lab::build("cc -O1 ticking.c -o prog -ldl; cc -O1 -shared -fPIC ticking.c -o lib.so");
    (0..300)
        .for_each(|number| _ = fs::copy(lab.path("lib.so"), lab.path(format!("lib{number}.so"))).unwrap());
    let recording = lab.observe("ulimit -n 200; ./tallyprof record --calls ./prog 300", false);
    assert_eq!(ticks(&recording), Some(1300), "{recording}");
}
