//! The hooks that count calls, in awkward places.

use crate::harness::{Folder, USUAL};

/// Each way to have calls counted: the compiler's flags, and `record`'s.
/// Without glibc's `-pg` start-up code the hooks are called; with it, trampolines replace those calls.
const COUNTING: [(&str, &str); 6] = [
    ("-pg", ""),
    ("-pg -mfentry", ""),
    ("-pg -Wl,--wrap=__monstartup,--defsym=__wrap___monstartup=_fini", ""),
    ("-pg -mfentry -Wl,--wrap=__monstartup,--defsym=__wrap___monstartup=_fini", ""),
    ("-pg", "--calls"),
    ("", "--calls"),
];

/// Builds `sources` into `prog` in each way, after `libraries`, where `$CC` is the compiler.
fn each_counting(libraries: &str, sources: &str) -> impl Iterator<Item = (Folder, String)> {
    COUNTING.into_iter().map(move |(flags, options)| {
        let folder = Folder::build(&format!("CC='cc {flags}'\n{libraries}\n$CC {sources} -o prog"));
        (folder, format!("{options} ./prog"))
    })
}

#[test]
fn arguments_and_errno_survive() {
    for (folder, command) in each_counting("", "arguments.c -pthread") {
        let recording = folder.record(USUAL, &command);
        let vectors = if is_x86_feature_detected!("avx") { 500 } else { 0 };
        recording.assert_calls(&[("scalars", 500), ("variadic", 500), ("vectors", vectors)]);
    }
}

#[test]
fn signal_handlers_count_in_the_middle_of_counting() {
    for (folder, command) in each_counting("", "handlers.c -pthread") {
        for recording in folder.record_with_each_sampler(&command) {
            recording.assert_calls(&[("tick", recording.stdout.trim().parse().unwrap())]);
        }
    }
}

#[test]
fn finished_threads_give_their_memory_back() {
    for (folder, command) in each_counting("", "short_threads.c -pthread").step_by(5) {
        for recording in folder.record_with_each_sampler(&command) {
            recording.assert_calls(&[("body", 10_000), ("tick", 30_000)]);
            assert_eq!(recording.statistic("threads"), Some(10_001), "{recording}");
            // A table for each would take 80 MB.
            assert!(recording.statistic("arc_table_bytes").unwrap() < 4 << 20);
        }
    }
}

#[test]
fn a_library_keeps_its_calls_when_another_takes_its_address() {
    let libraries =
        "for name in first other; do $CC -shared -fPIC -DWORK=$name plugin.c -o lib$name.so; done";
    for (folder, command) in each_counting(libraries, "unload.c -ldl") {
        folder.record(USUAL, &command).assert_calls(&[("first", 10), ("other", 5)]);
    }
}

#[test]
fn calls_before_and_after_main_count() {
    for (folder, command) in each_counting("", "outside_main.c") {
        let recording = folder.record(USUAL, &command);
        recording.assert_calls(&[("chosen", 1), ("construct", 1), ("at_exit", 1), ("destruct", 1)]);
        // It shares its address with the name that it resolves, and runs before any patching.
        let resolver = recording.function("choose").or(recording.function("dispatch")).unwrap();
        let has_hook =
            recording.statistic("mcount_calls") > Some(0) || recording.statistic("fentry_calls") > Some(0);
        assert_eq!(resolver["calls"]["sum"].as_u64(), has_hook.then_some(1));
    }
}

#[test]
fn children_are_followed_however_they_start() {
    for (folder, command) in each_counting("", "children.c") {
        for recording in folder.record_with_each_sampler(&command) {
            recording.assert_calls(&[("in_child", 6), ("before", 1), ("main", 6)]);
        }
    }
}

#[test]
fn moncontrol_pauses_counts_and_samples() {
    for recording in Folder::build("cc -pg pausing.c -o prog").record_with_each_sampler("./prog") {
        recording.assert_calls(&[("seen", 2), ("unseen", 0)]);
        recording.assert_total_ms(&[("seen", 200), ("unseen", 0)]);
    }
}

#[test]
fn code_compiled_without_hooks_is_unmeasured_and_not_zero() {
    let folder = Folder::build("cc -c shared_lib.c; cc -pg shared_main.c shared_lib.o -o prog");
    let recording = folder.record(USUAL, "./prog");
    assert_eq!((recording.calls("in_library"), recording.calls("callback")), (None, Some(5)));
}

#[test]
fn the_account_adds_up() {
    let recording = Folder::build("cc -pg arc_table.c -o prog").record(USUAL, "./prog");
    let sum = |names: &[&str]| names.iter().map(|name| recording.statistic(name).unwrap()).sum::<u64>();
    let lengths = ["1", "2", "3_to_4", "5_to_8", "over_8"].map(|length| format!("probe_length_{length}"));
    // The direct calls of `main` need no table. Those through a pointer, and that of `main` itself, do.
    assert_eq!([sum(&["mcount_calls"]), sum(&["calls_counted_at_sites"])], [3201, 1600]);
    assert_eq!(sum(&lengths.each_ref().map(String::as_str)), 1601);
    assert_eq!(sum(&["first_probe_hits", "table_searches"]), 1601);
    assert_eq!([sum(&["functions"]), sum(&["arcs"])], [81, 1641]);
    assert_eq!(sum(&["fentry_calls", "overflows", "calls_to_unknown_code", "calls_from_unknown_code"]), 0);
}

#[test]
fn the_recorder_survives_a_program_that_writes_over_its_memory() {
    let folder = Folder::build("cc -pg scribble.c -o prog");
    for seed in 0..8 {
        let recording = folder.record_script(&format!("tallyprof record ./prog {seed}"), false);
        recording.assert_warns("wrote over the profiler's memory");
    }
}

#[test]
#[ignore = "needs the sanitizers' libraries"]
fn sanitized_programs_run() {
    for sanitizer in ["address", "thread"] {
        let folder = Folder::build(&format!("cc -pg -fsanitize={sanitizer} threads.c -pthread -o prog"));
        // ThreadSanitizer cannot cope with the address randomisation of some kernels.
        for recording in folder.record_with_each_sampler("setarch -R ./prog") {
            recording.assert_calls(&[("tick", 20_000_000)]);
            recording.assert_total_ms(&[("work", 1000)]);
        }
    }
}

#[test]
fn a_library_that_would_bypass_the_hooks_is_counted_or_said_not_to_be() {
    let folder =
        Folder::build("cc -pg -shared -fPIC shared_lib.c -o libshared.so; cc isolated.c -ldl -o prog");
    folder.record(USUAL, "./prog").assert_calls(&[("in_library", 1)]);
    let recording = folder.record(USUAL, "./prog apart");
    assert!(recording.function("in_library").is_none_or(|row| row["calls"].is_null()), "{recording}");
    assert!(
        ["namespace of their own", "left out as incomplete"].iter().any(|it| recording.stderr.contains(it))
    );
}
