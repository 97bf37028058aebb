//! `--calls`: which modules are patched, and what becomes of the counts and the samples.

use crate::harness::{Folder, Report, USUAL, samplers};

pub const C_CALLS: [(&str, u64); 11] = [
    ("main", 1),
    ("fib", 3193),
    ("same", 100),
    ("keeps_registers", 1),
    ("tail_caller", 50),
    ("tail_called", 50),
    ("spins", 50),
    ("leaps", 250),
    ("rarely", 50),
    ("has_cold_part", 50),
    ("aliased", 100),
];

/// Records `source` at each level of optimisation, position-independent and not.
fn assert_counts(compiler: &str, source: &str, output: &str, calls: &[(&str, u64)]) {
    let folder = Folder::build("");
    for level in ["0", "1", "2", "3", "s"] {
        for position in ["-fPIE -pie", "-fno-pie -no-pie -fcf-protection"] {
            folder.run(&format!("{compiler} -O{level} {position} {source} -o prog"));
            let recording = folder.record(USUAL, "--calls ./prog");
            assert_eq!(recording.stdout, output);
            for &(name, calls) in calls {
                assert_eq!(recording.calls_with_clones(name), Some(calls), "{name} at -O{level} {position}");
            }
        }
    }
}

#[test]
fn c_counts_follow_from_the_source() {
    assert_counts("cc", "counts.c", "987 4950 2450 50 25\n", &C_CALLS);
}

#[test]
#[ignore = "needs clang and lld"]
fn clangs_counts_follow_from_the_source() {
    assert_counts("clang -fuse-ld=lld", "counts.c", "987 4950 2450 50 25\n", &C_CALLS);
}

#[test]
#[ignore = "needs g++ and clang++"]
fn cpp_counts_follow_from_the_source() {
    for compiler in ["g++", "clang++"] {
        let calls = [("geometry::Square::area() const", 1000), ("fail(int)", 40)];
        assert_counts(&format!("{compiler} -fno-devirtualize"), "shapes.cpp", "4000 10 40\n", &calls);
    }
}

#[test]
#[ignore = "needs gfortran"]
fn fortran_counts_follow_from_the_source() {
    assert_counts("gfortran -fno-inline -fno-ipa-cp", "grid.f90", "100\n", &[("grid::relax", 300)]);
}

#[test]
fn rust_counts_follow_from_the_source() {
    let folder = Folder::build("");
    for (level, position) in [(0, "pic"), (1, "static"), (2, "pic"), (3, "pic"), (3, "static")] {
        folder.run(&format!(
            "rustc --edition 2024 -Copt-level={level} -Crelocation-model={position} primes.rs -o prog"
        ));
        let recording = folder.record(USUAL, "--calls ./prog");
        assert_eq!(recording.stdout, "17984 5\n");
        recording.assert_calls(&[("primes::is_prime", 199_998), ("primes::give_up", 5)]);
        // Without -g the symbol table names only a unit, whose name would not survive a rebuild.
        assert!(recording.function("primes::is_prime").unwrap()["file"].is_null());
    }
}

#[test]
fn a_tail_call_is_shown_from_where_it_returns_to() {
    let recording = Folder::build("cc -O2 counts.c -o prog").record(USUAL, "--calls ./prog");
    assert_eq!(recording.arc("main", "tail_called").unwrap()["calls"], 50);
}

#[test]
fn threads_children_and_sigkill_lose_nothing() {
    let folder =
        Folder::build("cc threads.c -pthread -o threads; cc fork_child.c -o forks; cc endings.c -o ends");
    for setup in samplers() {
        folder.record(setup, "--calls ./threads").assert_calls(&[("tick", 20_000_000), ("work", 2)]);
        folder.record(setup, "--calls ./forks").assert_calls(&[
            ("before", 1),
            ("in_parent", 1),
            ("in_child", 1),
        ]);
        folder.record_ending(setup, "--calls ./ends kill", 137).assert_calls(&[("work", 1)]);
    }
}

#[test]
fn libraries_are_patched_as_they_are_loaded_and_files_stay_as_they_are() {
    let folder = Folder::build(
        "cc -shared -fPIC shared_lib.c -o libshared.so
         cc shared_main.c ./libshared.so -o linked; cc shared_main.c -DDLOPEN -ldl -o loading",
    );
    let before = folder.run("cksum libshared.so linked loading");
    for program in ["./linked", "./loading"] {
        let recording = folder.record(USUAL, &format!("--calls -r 2 {program}"));
        recording.assert_calls(&[("in_library", 10), ("callback", 10), ("local", 2)]);
    }
    assert_eq!(folder.run("cksum libshared.so linked loading"), before);
}

#[test]
fn system_libraries_are_counted_only_when_named() {
    let folder = Folder::build("cc counts.c -o prog");
    let in_libc = |options: &str| {
        let recording = folder.record(USUAL, &format!("{options} ./prog"));
        recording.assert_calls(&[("leaps", 250)]);
        let counted = recording
            .functions()
            .filter(|row| row["module"] != "prog" && row["calls"]["sum"].as_u64() > Some(0));
        (counted.count(), recording.calls("printf"), recording)
    };
    assert_eq!(in_libc("--calls").0, 0);
    assert_eq!(in_libc("--calls-in libc").1, Some(1));
    in_libc("--calls-in libnothing").2.assert_warns("--calls-in libnothing matches no library");
}

#[test]
fn code_with_and_without_hooks_is_counted_once() {
    for flags in ["-pg", "-pg -mfentry", "-pg -mcmodel=large -fno-pie -no-pie"] {
        let folder = Folder::build(&format!(
            "cc -c -fPIC shared_lib.c; cc {flags} shared_main.c shared_lib.o -o prog"
        ));
        folder.record(USUAL, "--calls ./prog").assert_calls(&[
            ("in_library", 5),
            ("callback", 5),
            ("local", 1),
        ]);
    }
}

#[test]
fn samples_in_trampolines_keep_their_stack_and_are_overhead() {
    for recording in
        Folder::build("cc busy_calls.c entries.s -o prog").record_with_each_sampler("--calls -F 5000 ./prog")
    {
        recording.assert_total_ms(&[("driver", 300)]);
        assert!(recording.ms("[profiler overhead]", "self_ns") > 30.0, "{recording}");
        let strays =
            ["samples_truncated", "samples_in_no_module"].map(|name| recording.statistic(name).unwrap());
        assert!(strays[0] <= 1 && strays[1] == 0, "{strays:?} in {recording}");
        assert_eq!(recording.callers("helper"), ["early_call", "loops_around_call"]);
        assert_eq!(recording.callers("early_call"), ["driver"]);
    }
}

#[test]
fn a_module_that_one_process_could_not_patch_has_no_counts() {
    let folder = Folder::build(
        "cc -fcf-protection=none -no-pie endings.c -o prog
         cc -shared -fPIC -DADDRESS=0x$(nm prog | sed -n 's/ T work$//p') breakpoint.c -o libbreak.so",
    );
    let recording = folder.record(USUAL, "--calls sh -c './prog; LD_AUDIT=./libbreak.so ./prog'");
    recording.assert_warns("could not be patched in every process");
    assert_eq!((recording.calls("work"), recording.statistic("modules_left_alone")), (None, Some(1)));
}

#[test]
#[ignore = "needs Go"]
fn go_is_left_alone() {
    let recording = Folder::build("").record(USUAL, "--calls go version");
    assert!(recording.stdout.starts_with("go version"));
    recording.assert_warns("holds Go");
}

#[test]
fn time_per_call_is_time_over_calls() {
    let recording = Folder::build("cc clones.c -o prog").record(USUAL, "--calls -r 2 ./prog");
    let row = recording.function("by_field").unwrap();
    for time in ["self_ns", "total_ns"] {
        assert_eq!(row[format!("{time}_per_call")].as_f64(), row[time]["sum"].as_f64().map(|ns| ns / 8.0));
    }
    assert!(recording.function("_start").unwrap()["total_ns_per_call"].is_null());
}

#[test]
fn a_program_that_is_given_to_the_loader_is_patched_and_the_loader_is_not() {
    let recording =
        Folder::build("cc counts.c -o prog").record(USUAL, "--calls /lib64/ld-linux-x86-64.so.2 ./prog");
    recording.assert_calls(&[("fib", 3193)]);
    assert!(recording.statistic("functions_patched") < Some(30));
}

#[test]
fn a_fork_in_the_middle_of_loading_costs_no_counts() {
    let folder = Folder::build(
        "cc -shared -fPIC -DWORK=first plugin.c -o libfirst.so; cc fork_while_loading.c -pthread -ldl -o prog",
    );
    folder.record(USUAL, "--calls ./prog").assert_calls(&[("first", 600)]);
}

#[test]
fn relocations_that_are_kept_for_other_tools_are_no_obstacle() {
    let recording = Folder::build("cc -Wl,--emit-relocs counts.c -o prog").record(USUAL, "--calls ./prog");
    recording.assert_calls(&[("fib", 3193)]);
}

#[test]
fn a_library_that_starts_before_the_runtime_is_counted_from_its_start() {
    for flags in ["", "-Wl,-z,initfirst"] {
        let folder = Folder::build(&format!(
            "cc -shared -fPIC -pthread {flags} early_thread.c -o libearly.so
             cc -DMAIN -pthread early_thread.c ./libearly.so -o prog"
        ));
        for recording in (0..5).map(|_| folder.record(USUAL, "--calls ./prog")) {
            recording.assert_calls(&[("tick", recording.stdout.trim().parse().unwrap())]);
        }
    }
}

#[test]
fn calls_are_null_if_a_thread_could_not_count_its_own() {
    let recording =
        Folder::build("cc -fno-stack-protector bare_thread.c -o bare").record(USUAL, "--calls ./bare");
    recording.assert_warns("a thread was made with clone");
    assert!(recording.functions().all(|row| row["calls"].is_null()), "{recording}");
    assert_eq!(recording.statistic("patched_calls"), None);
}

#[test]
fn calls_are_null_if_the_program_discards_the_patches() {
    let recording = Folder::build("cc discards_code.c -o prog").record(USUAL, "--calls ./prog");
    recording.assert_warns("discarded pages of its code");
    assert!(recording.functions().all(|row| row["calls"].is_null()), "{recording}");
}

#[test]
fn a_linkage_stub_has_no_count() {
    let folder = Folder::build("cc -O1 -fno-builtin -fno-pie -no-pie through_stub.c -o prog");
    for options in ["--calls", "--calls-in libc"] {
        let recording = folder.record(USUAL, &format!("{options} ./prog"));
        assert!(recording.function("labs@plt").unwrap()["calls"].is_null(), "{recording}");
    }
}

#[test]
fn a_stall_of_the_programs_own_is_not_overhead() {
    let folder = Folder::build("cc -O2 stalls.c -o prog");
    let recording = folder.record(USUAL, "--calls ./prog");
    recording.assert_calls(&[("stall", 2_000_000)]);
    assert!(recording.ms("[profiler overhead]", "self_ns") < 30.0, "{recording}");
    // The kernel's functions have the time of interrupts.
    let graph = folder.view("graph");
    let interrupts =
        graph.rows().iter().filter(|row| row["caller"] == "stall" && row["callee_module"] == "[kernel]");
    let kernel_ms: f64 = interrupts.map(|row| row["total_ns"].as_f64().unwrap() / 1e6).sum();
    assert!(
        recording.ms("stall", "self_ns") + kernel_ms > recording.ms("stall", "total_ns") - 12.1,
        "{recording}"
    );
}

#[test]
fn thousands_of_libraries_are_all_counted() {
    let folder = Folder::build(
        "cc -shared -fPIC -DWORK=first plugin.c -o libfirst.so; cc many_libraries.c -ldl -o prog; mkdir libraries
         for first in $(seq 0 100 1900); do tee $(seq -f libraries/%g.so $((first + 1)) $((first + 100))) < libfirst.so > /dev/null; done",
    );
    let recording = folder.record(USUAL, "--calls ./prog 2000");
    let calls =
        recording.functions().filter(|row| row["function"] == "first").map(|row| &row["calls"]["sum"]);
    assert_eq!(calls.filter(|&calls| calls == 1).count(), 2000);
}
