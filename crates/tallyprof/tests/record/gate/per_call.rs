//! Programs that run for a fixed time.

use super::{blames, passes, row, verdict};
use crate::harness::Folder;

fn harnesses() -> Folder {
    Folder::build("cc -O2 -g fixed_time.c -o old; cc -O2 -g -DROUNDS=3000 fixed_time.c -o new")
}

#[test]
fn more_instructions_for_each_call_are_found_with_no_option() {
    let folder = harnesses();
    let report = verdict(&folder, "compare --instructions -r 3 --fail-above 1% ./old ./new");
    let each = row(&report, "per_call", "measured", "self_instructions");
    assert_eq!(each["fails"], true);
    assert!((each["change"].as_f64().unwrap() - (9002.0 / 6002.0 - 1.0)).abs() < 1e-3, "{each}");
    passes(&folder, "compare --instructions -r 3 --fail-above 1% ./old ./old");
    // A faster function is called more often, and so is all that surrounds it.
    passes(&folder, "compare --instructions -r 3 --fail-above 1% ./new ./old");
}

#[test]
fn more_time_for_each_call_is_found_where_calls_are_counted() {
    let folder = harnesses();
    let outcome = folder.exits("tallyprof compare --calls --fail-above 5% ./old ./new", 3);
    let result = outcome.stdout.lines().find(|line| line.starts_with("Regression")).unwrap();
    assert!(result.contains("measured") && result.contains("for each call"), "{}", outcome.stdout);
}

#[test]
fn per_names_the_unit_of_work_and_leaves_setting_up_as_it_is() {
    let folder = harnesses();
    let gate = "--fail-above 1% --per measured";
    let report = blames(
        &folder,
        &format!("compare --instructions {gate} --save-old a --save-new b ./old ./new"),
        &["measured"],
    );
    assert_eq!(row(&report, "function", "prepare", "self_instructions")["change"], 0.0);
    passes(&folder, &format!("diff b a {gate}"));
    passes(&folder, &format!("compare --instructions {gate} ./old ./old"));
    folder.says("tallyprof diff a b --per absent", 1, "absent");
    folder.says("tallyprof compare -r 2 --per measured ./old ./new", 1, "--calls");
}
