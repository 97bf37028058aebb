use std::fs;
use std::path::Path;
use std::time::SystemTime;

use tallyprof_profile::metrics::CPU;
use tallyprof_profile::{Definition, Frame};
use tallyprof_report::{Options, View};

use crate::profiles::{MS, one_run, program, run_of, three_runs};
use crate::{assert_has, mentions, picked, text, view, view_with};

fn numbered(lines: u32) -> String {
    (1..=lines).map(|line| format!("    step{line}();\n")).collect()
}

fn annotating(name: &str, folder: &Path) -> Options {
    view_with(View::Lines, |options| {
        options.function = Some(name.into());
        options.source_dirs.push(folder.into());
    })
}

#[test]
fn rows_hold_the_self_time_of_each_line() {
    let fields = ["function", "file", "line", "self_ns"];
    let expected = [
        "work /gone/src/prog.c 20 40000000",
        "work /gone/src/util.h 2 25000000",
        "memcpy null null 15000000",
        "main /gone/src/prog.c 3 10000000",
        "[profiler overhead] null null 5000000",
        "leaf /gone/src/prog.c 30 5000000",
    ];
    assert_eq!(picked(&one_run(), &view(View::Lines), &fields), expected);
    let inlines = view_with(View::Lines, |options| options.inlines = true);
    assert_eq!(picked(&one_run(), &inlines, &fields)[1], "square /gone/src/util.h 2 25000000");
    assert_has(&text(&three_runs(), &view(View::Lines)), &["40.0% 80.0 ms prog.c:20 work"]);
}

#[test]
fn source_has_time_in_its_margin_with_cold_stretches_folded_and_inlined_code_after_it() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("prog.c"), numbered(41)).unwrap();
    fs::write(folder.path().join("util.h"), numbered(9)).unwrap();
    let figures = program(folder.path().to_str().unwrap(), 1, true).into_figures();
    let text = text(&figures, &view_with(View::Lines, |options| options.function = Some("work".into())));
    assert_has(&text, &["work", "self 65.0 ms (65.0%), total 90.0 ms (90.0%)"]);
    assert_has(&text, &["self total line source", "17 step17();"]);
    assert_has(&text, &["40.0 ms 45.0 ms 20 step20();", "30.0 ms 21 step21();"]);
    assert_has(&text, &["24 step24();", "⋮ (12 lines)", "37 step37();"]);
    assert_has(&text, &["15.0 ms 40 step40();", "41 step41();", "", "square [inlined]"]);
    assert_has(&text, &["1 step1();", "25.0 ms 25.0 ms 2 step2();", "5.00 ms 3 step3();"]);
}

#[test]
fn a_missing_source_gives_the_lines_and_the_reason() {
    let empty = tempfile::tempdir().unwrap();
    let text = text(&one_run(), &annotating("work", empty.path()));
    assert_has(&text, &["40.0 ms 45.0 ms prog.c:20 work", "30.0 ms prog.c:21 work"]);
    assert_has(&text, &["25.0 ms 25.0 ms util.h:2 square [inlined]"]);
    assert!(mentions(&text, "Cannot show /gone/src/prog.c: No such file") && mentions(&text, "--source-dir"));
}

#[test]
fn a_moved_source_is_found_by_the_longest_end_of_its_path() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("src")).unwrap();
    fs::write(folder.path().join("src/prog.c"), numbered(9)).unwrap();
    fs::write(folder.path().join("prog.c"), "another();\n".repeat(9)).unwrap();
    assert_has(&text(&one_run(), &annotating("main", folder.path())), &["10.0 ms 10.0 ms 3 step3();"]);
}

#[test]
fn the_way_a_source_was_saved_does_not_move_its_lines() {
    let folder = tempfile::tempdir().unwrap();
    let shown = |bytes: &[u8]| {
        fs::write(folder.path().join("prog.c"), bytes).unwrap();
        text(&one_run(), &annotating("main", folder.path()))
    };
    let source = numbered(9);
    let expected = shown(source.as_bytes());
    assert_has(&expected, &["1 step1();"]);
    let variants = [
        source.replace('\n', "\r\n"),
        source.replace('\n', "\r"),
        format!("\u{feff}{source}"),
        source.replace("    ", "\t"),
    ];
    variants.iter().for_each(|variant| assert_eq!(shown(variant.as_bytes()), expected));
    assert_has(
        &shown(b"// caf\xe9\n\nhot(\x1b);\ncall();\n"),
        &["1 // caf\u{fffd}", "2", "10.0 ms 10.0 ms 3 hot(\\u{1b});"],
    );
}

#[test]
fn a_source_that_cannot_be_the_compiled_one_is_pointed_out() {
    let folder = tempfile::tempdir().unwrap();
    let mut options = annotating("main", folder.path());
    fs::write(folder.path().join("prog.c"), numbered(9)).unwrap();
    options.profile_modified = fs::metadata(folder.path().join("prog.c")).unwrap().modified().ok();
    assert!(!mentions(&text(&one_run(), &options), "modified"));
    options.profile_modified = Some(SystemTime::UNIX_EPOCH);
    assert!(mentions(&text(&one_run(), &options), "prog.c was modified after the profile"));

    fs::write(folder.path().join("prog.c"), numbered(3)).unwrap();
    let text = text(&one_run(), &options);
    assert!(mentions(&text, "has only 3 lines"));
    assert_has(&text, &["90.0 ms prog.c:4 main"]);
}

#[test]
fn only_regular_files_of_a_sane_size_are_read() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("prog.c")).unwrap();
    fs::File::create(folder.path().join("util.h")).unwrap().set_len(65 << 20).unwrap();
    let figures = program(folder.path().to_str().unwrap(), 1, true).into_figures();
    let text = text(&figures, &annotating("work", folder.path()));
    assert!(
        mentions(&text, "prog.c: it is not a regular file")
            && mentions(&text, "util.h: it is larger than 64 MiB")
    );
}

#[test]
fn copies_of_an_inlined_line_add_up_unless_they_share_a_stack() {
    let shown = |nested: bool| {
        let run = run_of(&["outer", "inner"], false, |run, thread, ids| {
            let module = run.module("prog", "build");
            let function = run.function(&Definition::inlined(module, "apply"));
            let apply = Frame { address: 0, function, file: Some(run.file("/gone/apply.h")), line: 7 };
            let stack = [ids[0].into(), apply, ids[1].into(), apply];
            run.sample(thread, &CPU, &stack[..2], MS);
            run.sample(thread, &CPU, if nested { &stack } else { &stack[2..] }, 2 * MS);
        });
        let options = view_with(View::Lines, |options| {
            (options.inlines, options.function) = (true, Some("apply".into()))
        });
        text(&run.into_figures(), &options)
    };
    assert_has(&shown(false), &["3.00 ms 3.00 ms apply.h:7 apply [inlined]"]);
    assert_has(&shown(true), &["self line function", "3.00 ms apply.h:7 apply [inlined]"]);
}
