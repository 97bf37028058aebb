//! Programs that use what counting uses: the segments, their own code, and memory.

use super::{SPIN, assert_spins, own, spinning, sum};
use crate::harness::{Folder, Report, USUAL, is_root};

fn segments(flags: &str) -> Folder {
    Folder::build(&format!("cc -O2 -fno-stack-protector {flags} -pthread segments.c -o prog"))
}

fn assert_gs_works(folder: &Folder) {
    for (way, calls) in [("gs", 20_001), ("gs_unset", 1), ("gs_shared", 100_000)] {
        folder.run(&format!("./prog {way}"));
        assert_spins(folder, &folder.record(USUAL, &format!("--instructions ./prog {way}")), calls);
    }
}

fn assert_fs_works(folder: &Folder) {
    folder.run("./prog fs");
    folder.record(USUAL, "--instructions ./prog fs").assert_warns("moves its thread pointer");
    let functions = folder.view("functions");
    assert_eq!([own(&functions, "spin"), sum(&functions, "spin", "calls")], [Some(20_001 * SPIN), None]);
}

#[test]
fn a_program_keeps_its_gs_and_its_counts() {
    assert_gs_works(&segments(""));
}

#[test]
fn a_program_keeps_its_fs_and_loses_only_its_calls() {
    assert_fs_works(&segments(""));
}

#[test]
#[ignore = "needs a CPU and a kernel with FSGSBASE"]
fn gs_may_be_set_without_the_kernel() {
    assert_gs_works(&segments("-DWRGSBASE"));
}

#[test]
#[ignore = "needs a CPU and a kernel with FSGSBASE"]
fn fs_may_be_set_without_the_kernel() {
    assert_fs_works(&segments("-DWRFSBASE"));
}

#[test]
fn within_gives_up_when_gs_is_taken() {
    let folder = segments("");
    folder.record(USUAL, "--instructions --within main ./prog gs").assert_warns("--within needs");
    assert!(folder.view("functions").rows().iter().all(|row| row["self_instructions"].is_null()));
}

#[test]
fn a_program_that_patches_itself_is_obeyed_and_only_its_module_has_no_counts() {
    let folder = Folder::build("cc self_patching.c -o prog");
    folder.record(USUAL, "--instructions ./prog").assert_warns("/prog ");
    let functions = folder.view("functions");
    let counted_in = |module: &str| {
        let rows = functions.rows().iter().filter(|row| row["module"].to_string().contains(module));
        rows.filter(|row| !row["self_instructions"].is_null()).count()
    };
    assert_eq!(counted_in("prog"), 0);
    assert!(counted_in("libc") > 0);
}

#[test]
#[ignore = "needs root, with the right to lock memory"]
fn as_root_mlockall_does_not_fill_the_memory() {
    assert!(is_root());
    let folder = spinning();
    let resident_mb = |status: &str| {
        let field = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        field.trim_end_matches("kB").trim().parse::<u64>().unwrap() >> 10
    };
    let alone = resident_mb(&folder.run("./prog locks"));
    let recording = folder.record(USUAL, "--instructions ./prog locks");
    assert_spins(&folder, &recording, 3);
    let recorded = resident_mb(&recording.stdout);
    assert!(recorded < alone + 100, "{recorded} MB, and {alone} alone");
}

#[test]
fn a_limit_on_address_space_that_the_program_sets_leaves_it_its_memory() {
    let folder = Folder::build("");
    let script = "ulimit -v 1000000; ulimit -v; for size in 200M 2G; do dd if=counts.c of=/dev/null bs=$size 2> /dev/null; echo $?; done";
    for option in ["--instructions", "--accesses"] {
        let command = format!("sh -c '{script}'");
        assert_eq!(folder.run(&command), "1000000\n0\n1\n");
        assert_eq!(
            folder.record(USUAL, &format!("{option} {command}")).stdout,
            "1000000\n0\n1\n",
            "{option}"
        );
    }
}
