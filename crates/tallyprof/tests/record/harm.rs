//! Programs that a profiler could easily kill or disturb.

use crate::harness::{ALL_DENIED, Folder, PERF_DENIED, UNPRIVILEGED, USUAL, permissions};

const CC: &str = "cc -O1 -fno-inline -falign-functions=16 -pthread -Wl,-z,now -D_FORTIFY_SOURCE=2";

#[test]
fn a_program_with_a_seccomp_filter_runs_and_is_recorded() {
    let folder = Folder::build("cc -pthread -Wl,-z,now sandbox.c -o prog");
    for setup in permissions() {
        for (how, options) in ["thread", "fork", "running", "least", "exec", "sleepy"]
            .into_iter()
            .zip(["", "--calls"].repeat(3))
        {
            let recording = folder.record(setup, &format!("{options} ./prog {how}"));
            assert_eq!(recording.stdout, "done\n");
            recording.assert_total_ms(&[("decode", 200)]);
        }
    }
}

fn assert_calls_are_counted_in(modes: &[&str]) {
    for (flags, options) in [("", "--calls"), ("-pg", "--sampler timer")] {
        let folder = Folder::build(&format!("cc {flags} -pthread -Wl,-z,now sandbox.c -o prog"));
        for how in modes {
            let recording = folder.record(USUAL, &format!("{options} ./prog {how}"));
            recording.assert_calls(&[("target10", 40), ("target49", 40), ("call_all", 1)]);
        }
    }
}

#[test]
fn calls_are_counted_under_any_filter() {
    assert_calls_are_counted_in(&["thread", "fork", "running", "least", "exec"]);
}

#[test]
#[ignore = "needs to run without a seccomp filter, which most containers have"]
fn calls_are_counted_in_seccomps_strict_mode() {
    assert_calls_are_counted_in(&["strict"]);
}

#[test]
fn a_filter_that_does_not_pass_through_the_c_library_is_obeyed() {
    let folder = Folder::build("cc -DBARE -pthread -Wl,-z,now sandbox.c -o prog");
    for setup in permissions() {
        let recording = folder.record(setup, "--calls ./prog thread");
        recording.assert_total_ms(&[("decode", 200)]);
        recording.assert_calls(&[("target10", 40)]);
        // The new program knows only that it has a filter.
        folder.record(setup, "--calls ./prog exec").assert_calls(&[("target10", 40)]);
    }
}

#[test]
fn small_stacks_are_left_to_the_program() {
    let folder = Folder::build(&format!("{CC} small_stacks.c -o prog"));
    for setup in permissions().chain([ALL_DENIED]) {
        for how in ["signal", "handler", "overflow", "coroutine"] {
            let recording = folder.record(setup, &format!("--calls ./prog {how}"));
            assert_eq!(recording.stdout, "done\n");
            recording.assert_calls(&[("leaf", 100)]);
            recording.assert_total_ms(&[("work", 200), ("raises", if how == "handler" { 200 } else { 0 })]);
        }
    }
}

#[test]
fn short_handlers_of_short_threads_keep_their_callers() {
    let folder = Folder::build(&format!("{CC} small_stacks.c -o prog"));
    for recording in permissions().map(|setup| folder.record(setup, "./prog threads")) {
        recording.assert_total_ms(&[("briefly", 400), ("raises", 400)]);
    }
}

#[test]
fn a_program_keeps_its_signals_and_its_limits() {
    let folder = Folder::build(&format!("{CC} demands.c -lrt -o prog"));
    for how in [
        "large-handler",
        "chain",
        "overflow",
        "raw-signals",
        "bad-pointers",
        "threads",
        "lock",
        "timers",
        "exec",
    ] {
        let alone = folder.run(&format!("ulimit -c 0; sh -c './prog {how}; echo $?' 2>/dev/null"));
        assert!(alone.ends_with(if how == "overflow" { "139\n" } else { "0\n" }), "{how}: {alone}");
        for setup in permissions() {
            let limit = if how == "timers" { "prlimit --sigpending=400" } else { "" };
            let script = format!(
                "ulimit -c 0; {limit} tallyprof record --sampler {} ./prog {how} || echo $?",
                if setup == PERF_DENIED { "timer" } else { "auto" }
            );
            let recording = folder.record_script(&script, setup == UNPRIVILEGED);
            // The libraries of glibc 2.28 are by themselves more than a user may lock.
            let script = format!("ulimit -c 0; {limit} ./prog {how} || echo $?");
            let alone = folder.shell_as(&script, setup == UNPRIVILEGED).output().unwrap();
            assert_eq!(recording.stdout.as_bytes(), alone.stdout, "{recording}");
            assert!(!recording.stderr.contains("still running"), "{recording}");
            if how == "raw-signals" {
                recording.assert_adds_up();
            }
        }
    }
}

#[test]
#[ignore = "needs Go"]
fn go_handles_its_signals_in_a_dynamic_program() {
    let folder = Folder::build("GOCACHE=$PWD/cache go build -o prog faults.go");
    for recording in permissions().map(|setup| folder.record(setup, "./prog")) {
        assert_eq!(recording.stdout, "recovered 20000\n");
        assert!(recording.statistic("runtime_version").is_some(), "{recording}");
    }
}

#[test]
fn counting_takes_at_most_the_stated_bytes_of_a_stack() {
    for (flags, options, most) in
        [("", "--calls", 400), ("-pg", "", 400), ("-pg -mfentry", "", 400), ("", "--accesses", 2000)]
    {
        let folder =
            Folder::build(&format!("{CC} {flags} small_stacks.c -o prog; {CC} small_stacks.c -o plain"));
        let used = |said: &str| {
            said.split("used ").nth(1).unwrap().split(' ').next().unwrap().parse::<u64>().unwrap()
        };
        let alone = used(&folder.run("./plain fresh 2>&1"));
        let recorded = used(&folder.record(USUAL, &format!("{options} ./prog fresh")).stderr);
        assert!((alone + 1..=alone + most).contains(&recorded), "{alone} and {recorded} bytes with {flags}");
    }
}

#[test]
fn no_system_call_is_cut_short() {
    let folder = Folder::build("cc -O1 -pthread interrupted.c -o prog");
    for recording in permissions().map(|setup| folder.record(setup, "timeout 100 ./prog")) {
        assert_eq!(recording.stdout, "0 cut short\n", "{recording}");
    }
}

#[test]
fn an_old_kernel_gets_a_timer_that_never_expires_in_a_system_call() {
    let folder = Folder::build("cc system_calls.c -o prog; cc -DSTRICTLY deny_perf.c -o deny_all");
    let recording = folder.record_script("setarch --uname-2.6 ./deny_all tallyprof record ./prog", false);
    recording.assert_total_ms(&[("reads", 0)]);
    // Each is 300 ms. Such a kernel divides the time by its ticks, which a busy machine makes unfair.
    recording.assert_times(|recording| {
        let found = ["computes", "[kernel]"].map(|name| recording.ms(name, "total_ns"));
        (!found.iter().all(|ms| (200.0..400.0).contains(ms))).then(|| format!("{found:?} ms"))
    });
    recording.assert_adds_up();
}

#[test]
fn the_c_librarys_own_threads_timers_and_cancellation_work() {
    let folder = Folder::build("cc -pthread own_timer.c -lrt -o prog; echo true > script; chmod +x script");
    for setup in permissions().chain([ALL_DENIED]) {
        let recording = folder.record(setup, "./prog");
        assert_eq!(recording.stdout, "fired\nspawned\ncleaned\n");
        recording.assert_total_ms(&[("afterwards", 200)]);
    }
}

#[test]
#[ignore = "needs the sanitizers' libraries"]
fn a_leak_checker_may_trace_its_own_threads() {
    let folder = Folder::build("cc -fsanitize=address threads.c -pthread -o prog");
    assert!(!folder.record(PERF_DENIED, "setarch -R ./prog").stderr.contains("Sanitizer"));
}
