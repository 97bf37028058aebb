//! The programs that gprof gets wrong, under each compiler, sampler and kind of user.

use crate::harness::{Folder, USUAL, samplers};

macro_rules! for_each_compiler {
    ($($case:ident),* $(,)?) => {
        mod cc {
            $(#[test]
            fn $case() {
                super::$case("cc -g -pg");
            })*
        }

        mod clang {
            $(#[test]
            #[ignore = "needs clang"]
            fn $case() {
                super::$case("clang -g -pg");
            })*
        }
    };
}

for_each_compiler!(
    two_threads_lose_no_call,
    time_goes_to_the_costly_caller,
    shared_libraries_are_counted,
    a_forked_child_adds_only_its_own,
    every_ending_keeps_the_profile,
    sampling_interrupts_no_system_call,
    arcs_are_not_limited_by_the_size_of_the_code,
    time_in_the_c_library_is_under_its_caller,
    main_alone_has_a_graph,
    clones_keep_their_own_row,
    tail_calls_count_and_inlined_code_has_time,
    parallel_regions_keep_their_own_row,
);

fn two_threads_lose_no_call(cc: &str) {
    let folder = Folder::build(&format!("{cc} threads.c -pthread -o prog"));
    for recording in folder.record_with_each_sampler("./prog") {
        recording.assert_calls(&[("tick", 20_000_000), ("work", 2), ("body", 2), ("main", 1)]);
        recording.assert_total_ms(&[("work", 1000)]);
        assert_eq!(recording.statistic("threads"), Some(3));
        let tick = &folder.view("threads --function tick")["rows"][0]["calls"];
        assert_eq!([&tick["n"], &tick["min"], &tick["max"]], [2, 10_000_000, 10_000_000]);
    }
    assert!(!folder.path("gmon.out").exists());
}

fn time_goes_to_the_costly_caller(cc: &str) {
    for recording in Folder::build(&format!("{cc} uneven.c -o prog")).record_with_each_sampler("./prog") {
        recording.assert_total_ms(&[("costly", 500), ("cheap", 0), ("main", 500)]);
        assert!(recording.ms("work", "self_ns") > 350.0, "{recording}");
        let calls = ["cheap", "costly"].map(|caller| &recording.arc(caller, "work").unwrap()["calls"]);
        assert_eq!(calls, [99, 1]);
    }
}

fn shared_libraries_are_counted(cc: &str) {
    let folder = Folder::build(&format!(
        "{cc} -shared -fPIC shared_lib.c -o libshared.so
         {cc} shared_main.c ./libshared.so -o linked
         {cc} shared_main.c -DDLOPEN -ldl -o loading"
    ));
    for recording in
        folder.record_with_each_sampler("./linked").chain(folder.record_with_each_sampler("./loading"))
    {
        recording.assert_calls(&[("in_library", 5), ("callback", 5), ("local", 1)]);
        recording.assert_total_ms(&[("in_library", 500)]);
        assert_eq!(recording.function("in_library").unwrap()["module"], "libshared.so");
        assert_eq!(recording.callers("callback"), ["in_library"]);
    }
}

fn a_forked_child_adds_only_its_own(cc: &str) {
    for recording in Folder::build(&format!("{cc} fork_child.c -o prog")).record_with_each_sampler("./prog") {
        recording.assert_calls(&[("main", 1), ("before", 1), ("in_parent", 1), ("in_child", 1)]);
        recording.assert_total_ms(&[("before", 100), ("in_parent", 200), ("in_child", 400)]);
        assert_eq!(recording.statistic("processes"), Some(2));
    }
}

fn every_ending_keeps_the_profile(cc: &str) {
    let folder =
        Folder::build(&format!("{cc} endings.c -o prog; cc only_main.c -o plain; mkdir -m 777 elsewhere"));
    let endings =
        [("_exit", 0), ("term", 143), ("kill", 137), ("crash", 139), ("fail", 7), ("chdir", 0), ("exec", 0)];
    for (setup, (how, status)) in samplers().flat_map(|setup| endings.map(|ending| (setup, ending))) {
        let recording = folder.record_ending(setup, &format!("./prog {how}"), status);
        recording.assert_calls(&[("work", 1)]);
        recording.assert_total_ms(&[("work", 200)]);
        assert_eq!(recording.warnings().contains("the program"), status != 0, "{recording}");
        assert_eq!(recording.functions().any(|row| row["module"] == "plain"), how == "exec");
    }
    assert_eq!(folder.run("find . -name gmon.out"), "");
}

fn sampling_interrupts_no_system_call(cc: &str) {
    for recording in
        Folder::build(&format!("{cc} eintr.c -pthread -o prog")).record_with_each_sampler("./prog")
    {
        assert_eq!(recording.stdout, "0 calls failed with EINTR\n", "{recording}");
        recording.assert_total_ms(&[("busy", 500)]);
    }
}

fn arcs_are_not_limited_by_the_size_of_the_code(cc: &str) {
    for recording in Folder::build(&format!("{cc} arc_table.c -o prog")).record_with_each_sampler("./prog") {
        for (caller, target) in (10..50).flat_map(|caller| (10..50).map(move |target| (caller, target))) {
            let arc = recording.arc(&format!("caller{caller}"), &format!("target{target}"));
            assert_eq!(arc.unwrap()["calls"], 1);
        }
    }
}

fn time_in_the_c_library_is_under_its_caller(cc: &str) {
    for recording in Folder::build(&format!("{cc} no_time.c -o prog")).record_with_each_sampler("./prog") {
        recording.assert_total_ms(&[("in_libc", 500), ("waits", 0)]);
        assert!(recording.statistic("idle_ns") > Some(400_000_000));
        let hottest = recording.functions().next().unwrap();
        assert!(hottest["module"].as_str().unwrap().starts_with("libc") && hottest["calls"].is_null());
    }
}

fn main_alone_has_a_graph(cc: &str) {
    for recording in Folder::build(&format!("{cc} only_main.c -o prog")).record_with_each_sampler("./prog") {
        recording.assert_total_ms(&[("main", 300)]);
        assert_eq!((recording.calls("main"), recording.callers("main").len()), (Some(1), 1));
    }
}

fn clones_keep_their_own_row(cc: &str) {
    let folder = Folder::build(&format!("{cc} -O2 clones.c -o prog"));
    let symbol = folder.run("nm prog | grep -o 'by_field.*'");
    for recording in folder.record_with_each_sampler("./prog") {
        recording.assert_calls(&[(symbol.trim(), 4)]);
        recording.assert_total_ms(&[(symbol.trim(), 400), ("frame_dummy", 0)]);
    }
}

fn tail_calls_count_and_inlined_code_has_time(cc: &str) {
    let folder = Folder::build(&format!("{cc} -O2 vanish.c -o prog"));
    for recording in folder.record_with_each_sampler("./prog") {
        recording.assert_calls(&[("outer", 3), ("inner", 3)]);
        recording.assert_total_ms(&[("inner", 300)]);
        let folded = &folder.view("functions --inlines --function folded")["rows"][0];
        assert!(folded["calls"].is_null() && folded["self_ns"]["sum"].as_u64() > Some(200_000_000));
    }
}

fn parallel_regions_keep_their_own_row(cc: &str) {
    let folder = Folder::build(&format!("{cc} -fopenmp openmp.c -o prog"));
    let symbol = folder.run("nm prog | grep -E -o '[^ ]*(_omp_fn|omp_outlined).*' | sort | head -n 1");
    for recording in folder.record_with_each_sampler("./prog") {
        recording.assert_calls(&[("solve", 1), (symbol.trim(), 2), ("idle", 0)]);
        recording.assert_total_ms(&[(symbol.trim(), 600), ("idle", 0)]);
    }
}

#[test]
#[ignore = "takes half a minute"]
fn counts_pass_32_bits() {
    let recording = Folder::build("cc -pg arc_wrap.c -o prog").record(USUAL, "./prog");
    recording.assert_calls(&[("tick", (1 << 32) + 5), ("tock", (1 << 32) + 5)]);
}

#[test]
fn the_programs_own_profiling_signals_are_not_samples() {
    for recording in Folder::build("cc -pg bin_wrap.c -o prog").record_with_each_sampler("./prog") {
        assert!(recording.ms("hot", "total_ns") < 10_000.0, "{recording}");
        recording.assert_calls(&[("hot", 1)]);
    }
}

#[test]
#[ignore = "maps 8 GiB"]
fn a_slow_fork_returns() {
    for recording in Folder::build("cc -pg fork_big.c -o prog").record_with_each_sampler("./prog") {
        assert!(recording.stdout.starts_with("fork took"), "{recording}");
    }
}

#[test]
fn the_file_follows_what_ran_and_not_the_size_of_the_code() {
    let folder = Folder::build("cc -pg sparse.c -o prog");
    folder.record(USUAL, "./prog").assert_calls(&[("work", 1)]);
    assert!(folder.path("profile.tally").metadata().unwrap().len() < 10_000);
}
