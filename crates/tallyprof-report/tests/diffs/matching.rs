//! Which function of the old profile is which of the new.

use crate::{assert_warns, json, pairs, picked};

/// Each function of `old` is called 1, 2, 3... times, and those of `new` 10, 20, 30...
fn matched(modules: [&'static str; 2], old: &[&str], new: &[&str]) -> Vec<String> {
    let sides = pairs(1, |run, side, _| {
        run.executable(modules[side], ["one", "two"][side]).metric("wall_ns", 1);
        [old, new][side]
            .iter()
            .zip(1..)
            .fold(run, |run, (name, calls)| run.calls(name, calls * [1, 10][side]))
    });
    let mut rows = picked(&json(&sides), "old/sum new/sum").split_off(1);
    rows.sort();
    rows
}

#[test]
fn executables_and_sources_may_have_other_names() {
    assert_eq!(
        matched(["a.out", "b.out"], &["f in old.c", "g in old.c"], &["g in new.c", "f in new.c"]),
        ["1 20", "2 10"]
    );
    assert_eq!(matched(["a.out", "b.out"], &["f"], &["g"]), ["0 10", "1 0"]);
}

#[test]
fn namesakes_are_told_apart_by_file_and_never_guessed() {
    assert_eq!(matched(["p", "p"], &["f in a.c", "f in b.c"], &["f in b.c", "f in a.c"]), ["1 20", "2 10"]);
    assert_eq!(matched(["p", "p"], &["f in a.c", "f in b.c"], &["f in c.c"]), ["0 10", "1 0", "2 0"]);
}

#[test]
fn a_rust_crate_follows_the_name_of_its_executable() {
    let old = ["old_app::run", "<old_app::Grid as core::ops::Drop>::drop", "bold_app::run"];
    let new = ["<new::Grid as core::ops::Drop>::drop", "new::run", "bnew::run"];
    assert_eq!(matched(["old-app", "new"], &old, &new), ["0 30", "1 20", "2 10", "3 0"]);
}

#[test]
fn a_compilers_copies_match_the_closest_name() {
    let old = ["f", "f.part.0", "g.isra.0", "h(int) [clone .constprop.0]"];
    assert_eq!(
        matched(["p", "p"], &old, &["f.part.3", "f", "h(int)", "g"]),
        ["1 20", "2 10", "3 40", "4 30"]
    );
}

#[test]
fn libraries_match_by_name_or_by_their_functions() {
    let sides = pairs(1, |run, side, _| {
        run.executable("prog", "").calls("read", 1).library("libc.so.6", "").calls("read", 2);
        run.library(["libz.so.1", "libz.so.2"][side], "").calls("inflate", 3).calls("init", 4);
        run.library(["libold.so", "libnew.so"][side], "").calls(["x", "y"][side], 5)
    });
    let expected =
        ["y libnew.so null 5", "x libold.so 5 null", "inflate libz.so.2 3 3", "init libz.so.2 4 4"];
    let mut rows = picked(&json(&sides), "name module old/sum new/sum");
    assert_eq!(rows.split_off(4), ["read libc.so.6 2 2", "read prog 1 1"]);
    assert!(expected.iter().all(|row| rows.contains(&(*row).to_owned())), "{rows:?}");
}

#[test]
fn nameless_code_matches_only_in_one_build() {
    let report = |builds: [&'static str; 2]| {
        json(&pairs(4, |run, side, _| {
            run.metric("wall_ns", 1)
                .executable(["a", "b"][side], builds[side])
                .time(["a+0x10", "b+0x10"][side], 500)
        }))
    };
    assert_eq!(picked(&report(["one", "one"]), "verdict old/n new/n")[1..], ["same 4 4"]);
    assert_eq!(
        picked(&report(["one", "two"]), "verdict old/n new/n")[1..],
        ["unsure 4 null", "unsure null 4"]
    );
    assert_warns(&report(["one", "two"]), "the code without symbols in a, b");
}

#[test]
fn a_function_does_not_appear_just_because_the_old_build_was_stripped() {
    let sides = pairs(4, |run, side, _| {
        run.metric("wall_ns", 1).executable("p", ["one", "two"][side]).time(["p+0x10", "f"][side], 500)
    });
    assert_eq!(picked(&json(&sides), "name verdict only_in")[1..], ["f unsure null", "p+0x10 unsure null"]);
}

#[test]
fn a_function_vanishes_only_where_chance_cannot_explain_it() {
    let sides = pairs(1, |run, side, _| match side {
        0 => run.time("main", 50).time("rare", 2).calls("rare", 9).time("hot", 30),
        _ => run.time("main", 50),
    });
    let rows = picked(&json(&sides), "name metric only_in");
    assert_eq!(rows, ["hot self_ns old", "rare self_ns null", "main self_ns null", "rare calls null"]);
}

#[test]
fn a_rust_crate_is_known_by_its_main() {
    let (old, new) = (["before::main", "before::run"], ["after::run", "after::main"]);
    assert_eq!(matched(["bench", "bench"], &old, &new), ["1 20", "2 10"]);
}

#[test]
fn the_calls_of_a_stripped_side_are_unknown_and_not_zero() {
    for builds in [["one", "two"], ["one", "one"]] {
        let report = json(&pairs(1, |run, side, _| {
            run.executable("prog", builds[side]).metric("wall_ns", 1).calls(["f", "prog+0x10"][side], 7)
        }));
        assert_eq!(picked(&report, "name old/sum new/sum")[1..], ["f 7 null", "prog+0x10 null 7"]);
        assert_warns(&report, "the code without symbols in prog");
    }
}
