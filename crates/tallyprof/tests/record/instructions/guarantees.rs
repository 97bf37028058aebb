//! Counts of instructions lose nothing where counts of calls lose nothing.

use super::{SPIN, assert_spins, own, spinning, sum};
use crate::harness::{Folder, Report, TIMER, USUAL, permissions};

#[track_caller]
fn assert_ways(folder: &Folder, ways: &[(&str, u64)]) {
    for &(way, calls) in ways {
        assert_spins(folder, &folder.record(USUAL, &format!("--instructions ./prog {way}")), calls);
    }
}

#[test]
fn threads_that_contend_and_many_short_ones() {
    assert_ways(&spinning(), &[("contention", 400_000), ("short_threads", 6000)]);
}

#[test]
fn both_sides_of_a_fork_even_without_libc() {
    assert_ways(&spinning(), &[("forks", 100_001), ("bare_fork", 100_001)]);
}

#[test]
fn vfork_posix_spawn_and_exec() {
    assert_ways(&spinning(), &[("spawns", 4), ("execs", 3)]);
}

#[test]
fn sigkill() {
    let folder = spinning();
    assert_spins(&folder, &folder.record_ending(USUAL, "--instructions ./prog killed", 137), 11);
}

#[test]
fn a_library_that_is_loaded_again_and_again() {
    let folder = spinning();
    folder.run("echo 'SPINNER(spin)' | cc -include spinner.h -shared -xc - -o libspin.so");
    assert_ways(&folder, &[("reloads", 6)]);
}

#[test]
fn pause_resume_reset_and_moncontrol() {
    assert_ways(&spinning(), &[("markers", 3), ("monitor", 2)]);
}

#[test]
fn longjmp_and_pthread_cancel() {
    assert_ways(&spinning(), &[("leaps", 50), ("cancels", 30)]);
}

#[test]
fn a_handler_that_runs_the_function_that_it_interrupts() {
    let folder = spinning();
    for setup in [USUAL, TIMER] {
        let recording = folder.record(setup, "--instructions ./prog signals");
        assert_spins(&folder, &recording, recording.stdout.trim().parse().unwrap());
    }
}

#[test]
fn any_user_with_or_without_perf() {
    let folder = spinning();
    for setup in permissions() {
        let recording = folder.record(setup, "--instructions sh -c './prog forks; ./prog short_threads'");
        assert_spins(&folder, &recording, 106_001);
    }
}

#[test]
fn periods_add_up_to_the_whole() {
    let folder = spinning();
    let script = "tallyprof record --instructions --every 40ms ./prog periods
                  tallyprof merge profile.*.tally -o profile.tally";
    let recording = folder.record_script(script, false);
    let calls = recording.stdout.trim().parse().unwrap();
    assert!(recording.summary["runs"].as_u64() > Some(6), "{recording}");
    assert_spins(&folder, &recording, calls);
}

#[test]
fn ranks_add_up_and_keep_their_spread() {
    let folder = spinning();
    folder.run(
        "rank() { PMI_SIZE=3 PMI_RANK=$1 tallyprof record --instructions ./prog $2; }
         rank 0 once; rank 1 leaps; rank 2 execs",
    );
    assert_eq!(own(&folder.report("profile.*.tally --view functions"), "spin"), Some(54 * SPIN));
    let ranks = folder.report("profile.*.tally --view ranks");
    let spread = &ranks.row("function", "spin")["self_instructions"];
    assert_eq!(["n", "min", "max"].map(|it| spread[it].as_u64()), [3, SPIN, 50 * SPIN].map(Some), "{spread}");
}

#[test]
fn libc_is_counted_and_the_loader_is_not() {
    let folder = Folder::build("cc counts.c -o prog");
    assert_eq!(folder.record(USUAL, "--instructions ./prog").stdout, "987 4950 2450 50 25\n");
    let functions = folder.view("functions");
    assert_eq!(["printf", "fib"].map(|name| sum(&functions, name, "calls")), [Some(1), Some(3193)]);
    assert!(own(&functions, "printf") > Some(0));
    let mut in_loader = functions.rows().iter().filter(|row| row["module"].to_string().contains("ld-linux"));
    assert!(in_loader.all(|row| row["self_instructions"].is_null()));
}

#[test]
#[ignore = "needs g++"]
fn exceptions_reach_their_landing_pads() {
    for flags in ["-O0", "-O2", "-O2 -fno-pie -no-pie", "-O2 -static-libgcc -static-libstdc++"] {
        let folder = Folder::build(&format!("g++ {flags} -pthread -xc++ within.c -o prog"));
        folder.record(USUAL, "--instructions ./prog exceptions").assert_calls(&[("throws", 12)]);
        let functions = folder.view("functions");
        assert_eq!(["inside", "outside"].map(|it| own(&functions, it)), [24, 14].map(|it| Some(it * SPIN)));
    }
}

#[test]
#[ignore = "needs glibc 2.35 and gcc 12"]
fn the_programs_own_unwinder_gets_out_of_moved_code() {
    let folder = Folder::build(
        "cc backtraces.c entries.s -o prog; g++ -O2 -fnon-call-exceptions faults.cpp -o faults",
    );
    assert_eq!(folder.record(USUAL, "--instructions ./prog").stdout, "0\n");
    assert_eq!(folder.record(USUAL, "--instructions ./faults").stdout, "5\n");
}
