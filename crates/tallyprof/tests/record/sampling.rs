//! Stacks and time, in programs that were not built for profiling.

use crate::harness::{ALL_DENIED, Folder, UNPRIVILEGED, USUAL, is_root, permissions};

#[test]
fn a_plain_program_has_time_and_no_counts() {
    let folder = Folder::build("cc -O2 -fno-inline -fno-optimize-sibling-calls -g uneven.c -o prog");
    for recording in folder.record_with_each_sampler("./prog") {
        recording.assert_total_ms(&[("costly", 500), ("main", 500)]);
        assert_eq!(recording.calls("costly"), None);
        for statistic in ["mcount_calls", "functions", "arcs", "longest_probe", "overflows"] {
            assert_eq!(recording.statistic(statistic), None, "{statistic}");
        }
        let line = &folder.view("lines")["rows"][0];
        assert!(line["file"].as_str().unwrap().ends_with("/uneven.c") && line["line"] == 3, "{line}");
    }
}

#[test]
fn system_calls_are_under_the_function_that_made_them() {
    for recording in Folder::build("cc system_calls.c -o prog").record_with_each_sampler("./prog") {
        recording.assert_total_ms(&[("reads", 300), ("computes", 300)]);
        assert!(recording.statistic("samples_in_kernel") > Some(10), "{recording}");
    }
}

#[test]
fn recursion_counts_once_in_total_time() {
    for recording in Folder::build("cc deep.c -o prog").record_with_each_sampler("./prog 300") {
        recording.assert_total_ms(&[("descend", 200), ("through", 200)]);
        assert_eq!(recording.callers("descend"), ["descend", "through"]);
    }
}

#[test]
fn very_deep_recursion_keeps_its_callers() {
    for recording in Folder::build("cc deep.c -o prog").record_with_each_sampler("./prog 50000") {
        recording.assert_total_ms(&[("bottom", 200), ("[truncated]", 0), ("through", 200)]);
        assert!(recording.callers("descend").ends_with(&["descend", "through"]), "{recording}");
    }
}

#[test]
fn large_and_untouched_frames_keep_their_own_callers() {
    let folder = Folder::build("cc -O1 -fno-inline big_frames.c -o prog");
    for recording in permissions().map(|setup| folder.record(setup, "./prog")) {
        let main_ms = recording.ms("main", "total_ns");
        assert!((1100.0..1400.0).contains(&main_ms), "{recording}");
        for callee in ["unused_buffer", "first_caller", "same_array", "descend"] {
            assert!(
                (recording.ms(callee, "total_ns") / main_ms - 0.25).abs() < 0.05,
                "{callee} in {recording}"
            );
        }
    }
}

#[test]
fn a_stack_that_cannot_be_finished_says_so() {
    let folder = Folder::build("cc through_made_code.c -o prog");
    for recording in folder.record_with_each_sampler("./prog") {
        recording.assert_total_ms(&[("bottom", 200), ("[truncated]", 200), ("main", 0)]);
        recording.assert_warns("of stacks are truncated");
    }
}

#[test]
fn the_timer_steps_in_where_perf_is_denied() {
    let folder = Folder::build("cc deny_perf.c -o deny_perf; cc only_main.c -o prog");
    let recording = folder.record_script("./deny_perf tallyprof record ./prog", false);
    recording.assert_warns("so the timer sampler was used");
    recording.assert_total_ms(&[("main", 300)]);
    let refusal = folder.run("./deny_perf tallyprof record --sampler perf echo ran 2>&1 || echo $?");
    assert!(refusal.ends_with("use --sampler timer, or --sampler auto\n125\n"), "{refusal}");
}

#[test]
fn stripped_code_is_named_by_its_entry() {
    let folder = Folder::build("cc -pg uneven.c -o whole; strip whole -o prog");
    let entry = folder.run("nm whole | sed -n 's/^0*\\(.*\\) T work$/\\1/p'");
    let (recording, name) = (folder.record(USUAL, "./prog"), format!("prog+0x{}", entry.trim()));
    recording.assert_calls(&[(&name, 100)]);
    recording.assert_total_ms(&[(&name, 500)]);
}

#[test]
fn a_debug_file_is_taken_from_the_cache_of_debuginfod() {
    let folder = Folder::build(
        "cc -g -Wl,--build-id=0xabcdef01 only_main.c -o whole; strip whole -o prog
        mkdir -p cache/abcdef01; mv whole cache/abcdef01/debuginfo",
    );
    folder.run("DEBUGINFOD_CACHE_PATH=cache tallyprof record -o named.tally -- ./prog");
    assert_eq!(folder.report("named.tally --view functions")["rows"][0]["function"], "main");
}

#[test]
fn code_in_anonymous_memory_or_a_memfd_keeps_its_name() {
    let folder =
        Folder::build("cc -g odd_places.c -o prog -ldl; cc -g -shared -fPIC shared_lib.c -o plugin.so");
    for (command, function) in [("./prog", "moved"), ("./prog plugin.so", "in_library")] {
        for recording in folder.record_with_each_sampler(command) {
            recording.assert_total_ms(&[(function, 300), ("main", 300)]);
        }
    }
}

#[test]
#[ignore = "needs perf_event_open"]
fn perf_samples_a_static_program() {
    Folder::build("cc -static only_main.c -o prog").record(USUAL, "./prog").assert_total_ms(&[("main", 300)]);
}

#[test]
#[ignore = "needs root, and a temporary folder that honours the setuid bit"]
fn as_root_a_setuid_program_runs_and_is_explained() {
    assert!(is_root());
    let folder = Folder::build("cp \"$(command -v id)\" prog; chmod 4755 prog");
    let recording = folder.record(UNPRIVILEGED, "./prog -u");
    assert_eq!(recording.stdout, "0\n");
    recording.assert_warns("is setuid or setgid");
    assert!(!recording.stderr.contains("ld.so"), "{recording}");
}

#[test]
fn time_that_no_sampler_saw_has_a_row() {
    let folder = Folder::build("cc -static only_main.c -o prog");
    let recording = folder.record(ALL_DENIED, "sh -c './prog; :'");
    recording.assert_total_ms(&[("[unsampled]", 300)]);
    recording.assert_warns("the rest is [unsampled]");
    recording.assert_adds_up();
}

#[test]
fn sampling_goes_on_after_the_c_library_starts_a_thread() {
    for recording in Folder::build("cc library_thread.c -lrt -o prog").record_with_each_sampler("./prog") {
        recording.assert_total_ms(&[("afterwards", 300)]);
    }
}

#[test]
fn repeats_are_not_sampled_at_the_same_points() {
    let folder = Folder::build("cc only_main.c -o prog");
    let recording = folder.record(USUAL, "-F 10 -r 6 ./prog");
    let main = &recording.function("main").unwrap()["total_ns"];
    assert!(main["min"] != main["max"], "{main}");
    assert_eq!(recording.statistic("sampling_rate_hz"), Some(10));
}
