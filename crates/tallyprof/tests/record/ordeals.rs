//! Programs and machines that are hard on the recorder.

use super::FOR_CHORES;
use crate::harness::{Folder, TIMER, USUAL, is_root, samplers};

fn build(compiler: &str) -> Folder {
    Folder::build(&format!("{FOR_CHORES}; {compiler} -pthread ordeals.c -o prog"))
}

#[test]
fn a_thousand_live_threads_or_short_processes_lose_nothing() {
    for (compiler, setup) in [("cc", USUAL), ("tallyprof instrument cc", TIMER)] {
        let folder = build(compiler);
        for ordeal in ["threads", "processes"] {
            let recording = folder.record(setup, &format!("--calls ./prog {ordeal}"));
            recording.assert_calls(&[("tick", 2000), ("visit", 1000)]);
            let mut names = recording.functions().filter_map(|row| row["function"].as_str());
            assert_eq!(names.find(|name| name.starts_with("__tsan_")), None, "{recording}");
            assert_eq!(folder.figure("phases", "visit", "span_ns/n"), Some(1000), "{recording}");
            assert_eq!(recording.statistic(ordeal), Some(1001), "{recording}");
            assert!(!recording.stderr.contains("wrote over"), "{recording}");
        }
    }
}

#[test]
fn a_program_may_close_every_descriptor() {
    let folder = build("cc");
    for setup in samplers() {
        folder.run("rm -f bait");
        let recording = folder.record(setup, "--calls ./prog descriptors");
        recording.assert_calls(&[("tick", 6), ("first", 3)]);
        recording.assert_total_ms(&[("compute", 200)]);
        assert_eq!(
            (folder.figure("phases", "visit", "span_ns/n"), folder.run("cat bait").len()),
            (Some(3), 0)
        );
    }
}

#[test]
fn a_program_keeps_its_own_profiling_timer() {
    for (compiler, options) in [("cc -pg", ""), ("cc", "--calls")] {
        for recording in build(compiler).record_with_each_sampler(&format!("{options} ./prog signals")) {
            let handled = recording.stdout.trim().parse().unwrap();
            assert!((5..100).contains(&handled), "{handled} signals in {recording}");
            recording.assert_calls(&[("on_profiling_signal", handled)]);
            recording.assert_total_ms(&[("compute", 200)]);
        }
    }
}

#[test]
fn a_programs_own_allocator_is_never_entered_for_the_profiler() {
    for (compiler, options) in [("cc -pg", ""), ("tallyprof instrument cc", "--calls")] {
        let folder = Folder::build(&format!("{FOR_CHORES}; {compiler} -pthread own_allocator.c -o prog"));
        for setup in [USUAL, TIMER] {
            let recording = folder.record(setup, &format!("{options} ./prog"));
            assert_eq!(recording.arc("tick", "malloc").unwrap()["calls"], 4000, "{recording}");
            recording.assert_calls(&[("malloc", recording.stdout.trim().parse().unwrap())]);
            recording.assert_total_ms(&[("compute", 200)]);
        }
    }
}

#[test]
fn a_program_outlives_a_killed_recorder() {
    for (compiler, options) in [("cc -pg", "--sampler timer"), ("tallyprof instrument cc", "--calls")] {
        let folder = build(compiler);
        for ordeal in ["kill", "kill-later"] {
            let said = folder.run(&format!("tallyprof record {options} ./prog {ordeal} 2>&1 | cat"));
            assert_eq!(said.replace("Killed\n", ""), "child\nsurvived\n", "{compiler} {ordeal}");
        }
    }
}

#[test]
fn a_stopped_recorder_holds_the_program_up_once_and_says_so() {
    let recording = build("tallyprof instrument cc").record(USUAL, "--calls ./prog stop");
    assert_eq!(recording.stdout, "child\nsurvived\n");
    recording.assert_warns("the recorder stalled");
}

#[test]
fn a_profile_that_fits_nowhere_is_said_to_be_lost_and_the_old_one_stays() {
    let folder = build("cc");
    folder.run("tallyprof record true; cp profile.tally before");
    assert!(folder.run("ulimit -f 0; tallyprof record true 2>&1 || :").contains("raise ulimit -f"));
    let said = folder.run("tallyprof record ./prog no-room 2>&1 || echo $?");
    assert!(
        said.contains("cannot write profile.tally") && said.contains("is lost") && said.ends_with("125\n"),
        "{said}"
    );
    assert_eq!(folder.run("cmp before profile.tally; ls -A | grep tally$"), "profile.tally\n");
}

#[test]
#[ignore = "needs root, and the right to mount"]
fn as_root_a_full_disk_is_found_at_the_start_or_the_profile_is_saved_elsewhere() {
    assert!(is_root());
    let folder = Folder::build("mkdir small rescue; cc -pg uneven.c -o prog");
    let script =
        "mount -t tmpfs -o size=64k none small; mount --bind rescue /dev/shm; export TMPDIR=$PWD/small
        tallyprof record -o small/p.tally sh -c \"./prog; cat /dev/zero > small/filler\" || echo $?
        tallyprof record -o small/p.tally touch ran || echo $?
        tallyprof stat -o small/p.tally touch ran || echo $?
        tallyprof compare --save-new small/p.tally true \"touch ran\" || :";
    let said = folder.run(&format!("unshare --mount sh -ec '{script}' 2>&1"));
    assert!(said.contains("was saved as /dev/shm/rescued-") && said.matches("125\n").count() == 3, "{said}");
    assert!(!folder.path("ran").exists());
    folder.record_script("cp rescue/* profile.tally", false).assert_calls(&[("work", 100)]);
}

#[test]
fn a_child_that_is_left_at_the_last_moment_is_warned_of() {
    let folder = Folder::build("");
    let times_warned = |command: &str| {
        let said =
            folder.run(&format!("for run in $(seq 8); do tallyprof record sh -c '{command}' 2>&1; done"));
        said.matches("still running").count()
    };
    assert_eq!(["sleep 3 >/dev/null 2>&1 &", "sleep 0 & wait"].map(times_warned), [8, 0]);
}
