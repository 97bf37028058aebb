//! Counts that follow from the source, through all that a process can do.

use super::{KINDS, LEAKED_BY_KINDS, assert_leaks_only, assert_sites, built, run_metric, sum};
use crate::harness::{ALL_DENIED, Folder, Report, USUAL, permissions};

fn total(folder: &Folder, function: &str) -> u64 {
    folder.view("functions").row("function", function)["total_allocations"]["sum"].as_u64().unwrap()
}

#[test]
fn each_function_of_the_malloc_family_counts_once() {
    for flags in ["-O0", "-O2"] {
        let folder = built(flags);
        for setup in permissions().chain([ALL_DENIED]) {
            assert_eq!(folder.record(setup, "--heap ./prog kinds").stdout, "1\n");
            assert_sites(&folder, &KINDS);
            assert_leaks_only(&folder, LEAKED_BY_KINDS);
            assert_eq!(run_metric(&folder, "peak_heap_bytes"), Some(1_000_300));
        }
        let heap = folder.view("heap");
        assert_eq!(["churns", "leaks", "grows"].map(|it| sum(&heap, it, "temporary")), [1000, 0, 3]);
        assert!(sum(&heap, "prints", "allocations") > 3, "{heap}");
    }
}

#[test]
fn it_combines_with_the_other_counts() {
    let folder = built("-O2");
    for options in ["--calls", "--instructions"] {
        folder.record(USUAL, &format!("--heap {options} ./prog kinds")).assert_calls(&[("churns", 1)]);
        assert_sites(&folder, &KINDS);
    }
    folder.run("tallyprof instrument cc -g -O2 -pthread heap.c -o prog -ldl");
    folder.record(USUAL, "--heap ./prog kinds");
    assert_sites(&folder, &KINDS);
    assert_eq!(folder.figure("objects", "churns", "allocations/sum"), Some(1000));
}

#[test]
fn a_function_that_is_named_like_an_allocator_is_a_site() {
    let folder = built("-O2 -Dleaks=xreallocarray");
    folder.record(USUAL, "--heap ./prog kinds");
    let row = folder.view("functions").row("function", "xreallocarray").clone();
    assert_eq!(row["self_allocated_bytes"]["sum"], 300);
}

#[test]
fn mappings_are_apart() {
    let folder = built("-O2");
    folder.record(USUAL, "--heap ./prog maps kinds");
    assert_sites(&folder, &[("maps", [0; 4])]);
    let heap = folder.view("heap");
    let [row] = &heap["mappings"].as_array().unwrap()[..] else { panic!("{heap}") };
    assert_eq!(row["function"], "maps");
    assert_eq!(
        ["mapped_bytes", "still_mapped_bytes"].map(|it| row[it]["sum"].as_u64()),
        [Some(40_960), Some(28_672)]
    );
}

#[test]
fn threads_free_each_others_blocks() {
    let folder = built("-O2");
    for setup in permissions() {
        folder.record(setup, "--heap ./prog threads");
        assert_sites(&folder, &[("fills", [80_000, 3_200_000, 3_200_000, 0])]);
        assert_leaks_only(&folder, 0);
        let of_thread = folder.view("heap --thread swapper");
        assert_eq!(sum(&of_thread, "fills", "allocations"), 80_000);
        assert!(of_thread.row("function", "fills")["peak_bytes"].is_null(), "{of_thread}");
        assert_eq!(sum(&folder.view("heap --process prog"), "fills", "peak_bytes"), 3_200_000);
    }
}

#[test]
fn threads_that_follow_each_other_keep_their_blocks() {
    let folder = built("-O2");
    folder.record(USUAL, "--heap ./prog relay");
    assert_sites(&folder, &[("leaks", [6000, 600_000, 600_000, 600_000])]);
}

#[test]
fn a_child_has_its_own_heap_and_exec_frees_it() {
    let folder = built("-O2");
    for setup in permissions() {
        folder.record(setup, "--heap ./prog forks");
        assert_sites(
            &folder,
            &[("before_fork", [1, 5000, 5000, 5000]), ("before_exec", [1, 700, 700, 0]), KINDS[1]],
        );
        assert_eq!(run_metric(&folder, "peak_heap_bytes"), Some(5000));
    }
}

#[test]
fn a_program_that_dies_shows_what_it_held() {
    let folder = built("-O2");
    for (way, status) in [("killed", 137), ("crashes", 139)] {
        folder.record_ending(USUAL, &format!("--heap ./prog {way}"), status);
        assert_sites(&folder, &[KINDS[1]]);
    }
}

#[test]
fn libraries_that_take_each_others_place_are_told_apart() {
    let folder = built("-O2");
    for (name, bytes) in [("odd", 11), ("even", 12)] {
        folder.write(
            "one.c",
            format!(
                "void *malloc(unsigned long), *volatile kept; void {name}(void) {{ kept = malloc({bytes}); }}"
            ),
        );
        folder.run(&format!("cc -g -O2 -shared -fPIC one.c -o lib{name}.so"));
    }
    folder.record(USUAL, "--heap ./prog unloads");
    let heap = folder.view("heap");
    assert_eq!(["odd", "even"].map(|it| sum(&heap, it, "leaked_bytes")), [110, 120]);
    assert_leaks_only(&folder, 230);
}

#[test]
fn stacks_are_whole_whatever_their_frames() {
    for flags in ["-O0", "-O2", "-O2 -fno-omit-frame-pointer", "-O2 -fno-asynchronous-unwind-tables"] {
        let folder = built(&format!("{flags} -Wl,-z,now"));
        folder.record(USUAL, "--heap ./prog stacks");
        let found = ["left", "right", "descends", "coroutine", "main"].map(|it| total(&folder, it));
        assert_eq!(found, [300, 600, 1, 1, 901], "{flags}");
        let folded = folder.run("tallyprof export --to folded --metric allocations");
        assert!(!folded.contains("[truncated]"), "{flags}: {folded}");
        assert_eq!(folded.matches("descends").count(), 1501, "{flags}");
    }
}

#[test]
fn endless_new_stacks_keep_their_totals_in_a_small_file() {
    let folder = built("-O2");
    folder.record(USUAL, "--heap ./prog tree");
    assert_eq!(["tip", "branches", "tree", "main"].map(|it| total(&folder, it)), [1 << 18; 4]);
    assert!(folder.path("profile.tally").metadata().unwrap().len() < 50_000);
}

#[test]
fn a_pause_and_a_reset_apply_and_phases_are_unknown() {
    let folder = built("-O2 -DMARKS");
    folder.record(USUAL, "--heap ./prog controls");
    assert_sites(&folder, &[("swells", [0; 4]), ("churns", [0; 4]), KINDS[1]]);
    assert!(folder.run("tallyprof report --view heap --phase some").contains("not known by phase"));
}

#[test]
fn without_the_runtime_it_is_null() {
    let folder = Folder::build("cc -static only_main.c -o prog");
    folder.record(ALL_DENIED, "--heap ./prog").assert_warns("its allocations and calls cannot be counted");
    assert_eq!(run_metric(&folder, "allocations"), None);
    assert!(folder.run("tallyprof report --view heap").contains("was not measured"));
}

#[test]
fn what_the_c_library_hands_out_can_leak() {
    let folder = built("-O2");
    folder.record(USUAL, "--heap ./prog scans");
    // A table for 10 has 12 entries of 24 bytes.
    assert_leaks_only(&folder, 6 + 12 * 24);
}
