//! The commands under "Next".

use std::collections::BTreeSet;

use crate::harness::{Folder, USUAL};

/// With the remark after each, which a shell skips.
fn hints(text: &str) -> impl Iterator<Item = String> {
    let under_next = text.lines().skip_while(|line| !line.starts_with("Next"));
    under_next.filter_map(|line| Some(line[line.find("tallyprof ")?..].to_owned()))
}

/// Runs those of `record`, and then those that they print in turn.
fn follow_all(folder: &Folder, command: &str) -> BTreeSet<String> {
    let (mut waiting, mut done) =
        (Vec::from_iter(hints(&folder.record(USUAL, command).stderr)), BTreeSet::new());
    while let Some(hint) = waiting.pop() {
        if done.insert(hint.clone()) {
            let text = folder.run(&hint);
            let has_figures =
                text.lines().filter(|line| line.contains("  ") && line.contains(char::is_numeric)).count()
                    > 1;
            assert!(has_figures && !text.contains("could not be read"), "{hint}:\n{text}");
            waiting.extend(hints(&text));
        }
    }
    done
}

#[track_caller]
fn assert_has(hints: &BTreeSet<String>, words: &[&str], is_expected: bool) {
    assert_eq!(
        hints.iter().any(|hint| words.iter().all(|it| hint.contains(it))),
        is_expected,
        "{words:?} in {hints:#?}"
    );
}

#[test]
fn each_runs_as_printed_and_follows_from_the_profile() {
    let folder = Folder::build(
        "rustc -O -g --edition 2024 buried.rs -o prog; cc -O1 -g -pthread explored.c -o threaded",
    );
    let hints = follow_all(&folder, "./prog");
    for view in ["lines", "graph"] {
        assert_has(&hints, &[view, "--own", "count_distinct"], true);
    }
    assert_has(&hints, &["asm", "--function"], true);
    ["threads", "heap", "waits", "runs"].iter().for_each(|view| assert_has(&hints, &[view], false));
    let hints = follow_all(&folder, "--instructions -r 2 ./threaded");
    ["--view threads", "--view runs", "--view asm --function spin"]
        .iter()
        .for_each(|it| assert_has(&hints, &[it], true));
    assert_has(&follow_all(&folder, "--heap ./prog"), &["--view heap"], true);
}

#[test]
fn none_leads_to_source_that_is_not_there() {
    let folder = Folder::build("cc -O2 -g inlining.c -o prog; rm inlining.c");
    assert_has(&follow_all(&folder, "./prog spin"), &["--view lines"], false);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn names_with_parameters_and_templates_are_quoted() {
    let folder = Folder::build("c++ -O0 -g buried.cpp -o prog");
    assert_has(&follow_all(&folder, "./prog"), &["lines", "count_distinct"], true);
    let report = folder.run("tallyprof report --view functions --function 'map<…>::operator[](…)'");
    assert!(report.contains("std::map<unsigned int, int"), "{report}");
}
