//! Under tight limits there is a right result, or an error that names the limit.

use std::fs;

use nix::sys::resource::{Resource, getrlimit};

use crate::harness::{Folder, Recording, is_root};

const BUILD: &str = "cc -O1 ticking.c -o prog -ldl; tallyprof record --calls -r 3 -o old.tally ./prog
                     tallyprof record --calls -r 3 -o new.tally ./prog; chmod a+r *.tally";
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
fn sweep(folder: &Folder, (resource, flag): (&str, &str), values: &[u64]) -> usize {
    // Root's processes are not limited in number, and other tests' are nobody's.
    let as_user = if is_root() { "setpriv --reuid 65532 --regid 65532 --clear-groups" } else { "" };
    let mut failures = 0;
    for (command, failure) in COMMANDS {
        for value in values {
            let script =
                format!("rm -f profile.tally*; {as_user} prlimit --{resource}={value} tallyprof {command}");
            let outcome = folder.outcome(&script);
            if outcome.status != Some(0) {
                outcome.says(failure, &format!("ulimit {flag}"));
                assert!(!outcome.stderr.contains("panic") && Some(value) != values.last(), "{outcome}");
                failures += 1;
            } else if command.starts_with("record") {
                let recording = Recording::read(folder, outcome);
                assert_eq!((&*recording.stdout, ticks(&recording)), ("done\n", Some(1000)), "{recording}");
            }
        }
    }
    failures
}

#[test]
fn a_small_stack_is_enough_and_is_the_programs_too() {
    let folder = Folder::build(BUILD);
    assert_eq!(sweep(&folder, ("stack", "-s"), &[32 << 10, 64 << 10, 256 << 10]), 0);
    assert_eq!(folder.run("ulimit -s 64; tallyprof record sh -c 'ulimit -s; ulimit -Hs'"), "64\n64\n");
}

#[test]
fn few_descriptors() {
    assert!(sweep(&Folder::build(BUILD), ("nofile", "-n"), &[5, 8, 11, 14, 17, 20, 23, 26, 1024]) > 0);
}

#[test]
fn few_processes() {
    // An ordinary user may have any number running already.
    let enough = if is_root() { 100 } else { getrlimit(Resource::RLIMIT_NPROC).unwrap().0 };
    assert!(sweep(&Folder::build(BUILD), ("nproc", "-u"), &[1, 2, 3, 4, 5, 6, 7, enough]) > 0);
}

#[test]
fn little_address_space() {
    let folder = Folder::build(BUILD);
    // With less, the loader fails.
    let starts =
        |mb: &u64| folder.outcome(&format!("ulimit -v {}; tallyprof -V", mb << 10)).status == Some(0);
    let least_mb = (8..).step_by(2).find(starts).unwrap();
    let values = [0, 1, 2, 4, 6, 8, 10, 12, 14, 16, 20, 400].map(|more_mb| (least_mb + more_mb) << 20);
    assert!(sweep(&folder, ("as", "-v"), &values) > 0);
}

#[test]
fn more_executables_than_descriptors_are_all_counted_though_each_is_deleted() {
    let folder = Folder::build("cc -O1 ticking.c -o prog -ldl");
    folder.write("all", "for i in $(seq 300); do cp prog p$i; ./p$i; rm p$i; done");
    let recording = folder.record_script("ulimit -n 200; tallyprof record --calls sh all", false);
    assert_eq!(ticks(&recording), Some(300_000), "{recording}");
    assert!(!recording.warnings().contains("cannot read"), "{recording}");
}

#[test]
fn more_libraries_than_descriptors_are_all_counted() {
    let folder = Folder::build("cc -O1 ticking.c -o prog -ldl; cc -O1 -shared -fPIC ticking.c -o lib.so");
    (0..300).for_each(|number| {
        _ = fs::copy(folder.path("lib.so"), folder.path(format!("lib{number}.so"))).unwrap()
    });
    let recording = folder.record_script("ulimit -n 200; tallyprof record --calls ./prog 300", false);
    assert_eq!(ticks(&recording), Some(1300), "{recording}");
}
