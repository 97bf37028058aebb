//! `--within`, and `--phase` for instructions.

use serde_json::Value;

use super::{SPIN, all_counted, own, spinning, sum};
use crate::harness::{Folder, Report, USUAL};

fn build(compiler: &str) -> Folder {
    Folder::build(&format!("{compiler} -O2 -pthread within.c -o prog"))
}

fn total(functions: &Value, name: &str) -> Option<u64> {
    sum(functions, name, "total_instructions")
}

#[track_caller]
fn assert_within(folder: &Folder, name: &str, way: &str, status: i32, spins: u64) -> Value {
    let command = format!("--instructions --within {name} ./prog {way}");
    let recording = folder.record_ending(USUAL, &command, status);
    let functions = folder.view("functions");
    let found = ["inside", "outside"].map(|it| own(&functions, it));
    assert_eq!(found, [Some(spins * SPIN), Some(0)], "{recording}");
    assert_eq!(total(&functions, name), Some(all_counted(&functions)), "{recording}");
    assert_eq!(total(&functions, "inside"), None, "{recording}");
    functions
}

#[test]
fn recursion_counts_once_and_to_the_outermost_return() {
    let functions = assert_within(&build("cc"), "recurses", "recursion", 0, 8);
    assert_eq!(total(&functions, "recurses"), own(&functions, "recurses").map(|own| own + 8 * SPIN));
    assert_eq!(own(&functions, "main"), Some(0));
}

#[test]
fn longjmp_ends_it() {
    let functions = assert_within(&build("cc"), "leaps", "leap", 0, 12);
    assert_eq!(["main", "descend"].map(|it| own(&functions, it)), [Some(0); 2]);
}

#[test]
#[ignore = "needs g++"]
fn an_exception_ends_it_after_its_destructors() {
    let functions = assert_within(&build("g++ -xc++"), "throws", "exceptions", 0, 24);
    assert_eq!(["main", "descend"].map(|it| own(&functions, it)), [Some(0); 2]);
}

#[test]
fn tail_calls_lead_into_it_and_belong_to_it() {
    let functions = assert_within(&build("cc"), "jumps_on", "tail_calls", 0, 2);
    assert_eq!(["main", "jumps_in"].map(|it| own(&functions, it)), [Some(0); 2]);
}

#[test]
fn a_thread_counts_only_by_its_own_stack_and_a_child_inherits_it() {
    let folder = build("cc");
    assert_within(&folder, "starts_thread", "threads", 0, 3);
    assert_within(&folder, "forks", "child", 0, 3);
}

#[test]
fn the_program_may_end_inside() {
    let folder = build("cc");
    assert_within(&folder, "exits", "exit_inside", 0, 2);
    assert_within(&folder, "dies", "killed", 137, 1);
}

#[test]
fn nested_functions_have_a_total_each_by_name_or_by_wildcard() {
    let folder = build("cc");
    for options in ["--within step_outer --within step_inner", "--within 'step_*'", "--within 's*p_*er'"] {
        folder.record(USUAL, &format!("--instructions {options} ./prog nesting"));
        let functions = folder.view("functions");
        let [outer, inner, spins @ ..] = ["step_outer", "step_inner", "inside", "deepest", "outside"]
            .map(|it| own(&functions, it).unwrap());
        assert_eq!(spins, [SPIN, 3 * SPIN, 0], "{options}");
        // It has no branch, so each of its three calls costs the same.
        let each_inner = inner / 3 + SPIN;
        assert_eq!(total(&functions, "step_inner"), Some(3 * each_inner), "{options}");
        assert_eq!(total(&functions, "step_outer"), Some(outer + SPIN + 2 * each_inner), "{options}");
    }
}

#[test]
fn a_name_that_matches_nothing_is_warned_of_and_gives_no_zeros() {
    let folder = build("cc");
    let recording = folder.record(USUAL, "--instructions --within recurse ./prog recursion");
    recording.assert_warns("--within recurse matches no function");
    assert!(folder.view("functions").rows().iter().all(|row| row["self_instructions"].is_null()));
    assert_eq!(folder.figure("runs", "executed_instructions", "value/sum"), None);
}

#[test]
fn a_phase_has_its_instructions_and_a_cycle_those_of_its_workers() {
    let folder = spinning();
    folder.record(USUAL, "--instructions ./prog cycles");
    let spins = |options: &str| own(&folder.view(&format!("functions {options}")), "spin");
    let found = ["", "--phase compact", "--phase move", "--phase fixup"].map(spins);
    assert_eq!(found, [1242, 242, 40, 200].map(|calls| Some(calls * SPIN)));
}

#[test]
fn phases_and_within_combine() {
    let folder = spinning();
    folder.record(USUAL, "--instructions --within main ./prog cycles");
    let spins = |options: &str| own(&folder.view(&format!("functions {options}")), "spin");
    // The workers are not within `main`.
    assert_eq!(
        ["", "--phase compact", "--phase fixup"].map(spins),
        [1202, 202, 200].map(|it| Some(it * SPIN))
    );
}
