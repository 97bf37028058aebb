//! `tallyprof export`, judged by reading its files back. `consumers` has the real readers.

use proptest::prelude::*;
use tallyprof_profile::metrics::{CALLS, CPU};
use tallyprof_profile::{Definition, Frame, Origin, RunBuilder, ThreadCosts};

use super::by_hand::overflowing_gmon;
use super::support::{FIXED_CASE, Row};
use crate::harness::{Folder, seeded};

/// The last is inlined. Two are namesakes.
const FUNCTIONS: [(&str, &str); 5] = [
    ("main", "m.c"),
    ("util", "left/u.c"),
    ("util", "right/u.c"),
    ("f<[u8; 4]>(int, char)", "m.c"),
    ("step", "m.c"),
];

type Stack = (Vec<usize>, u32, u64);

/// Each function that runs is called `calls` times by `main`.
fn profile(stacks: &[Stack], calls: u64) -> Vec<u8> {
    let (mut run, mut thread) = (RunBuilder::default(), ThreadCosts::default());
    let module = run.module("prog", "0123abcd");
    run.measured_in(&CALLS, module, true);
    let frames = FUNCTIONS.map(|(name, path)| {
        let bare = if name == "step" {
            Definition::inlined(module, name)
        } else {
            Definition::physical(module, name)
        };
        Frame {
            address: 0,
            function: run.function(&bare.in_file(path, path)),
            file: Some(run.file(path)),
            line: 0,
        }
    });
    frames[..4]
        .iter()
        .for_each(|callee| run.count_pair(&mut thread, &CALLS, (frames[0].function, callee.function), calls));
    for (functions, line, ns) in stacks {
        let stack: Vec<_> =
            [0].iter().chain(functions).map(|&it| Frame { line: *line, ..frames[it] }).collect();
        run.sample(&mut thread, &CPU, &stack, *ns);
    }
    run.end_thread(thread, "prog", "prog", 1);
    run.finish(Origin::Imported).to_bytes()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn what_a_format_can_hold_comes_back(
        stacks in prop::collection::vec((prop::collection::vec(0..5usize, 0..6), 1..4u32, 1..1u64 << 50), 1..12),
        calls in 1..1u64 << 40,
    ) {
        let folder = Folder::with(&[("profile.tally", &profile(&stacks, calls))]);
        folder.run("tallyprof export --to pprof -o pprof; tallyprof export --to folded > out.folded");
        for view in ["functions", "functions --inlines", "graph", "lines"] {
            let rows = |file| folder.report(&format!("{file} --view {view}"))["rows"].clone();
            prop_assert_eq!(rows("pprof"), rows("profile.tally"));
        }
        let self_times = |file| {
            let rows = folder.functions(file).into_iter().filter(|(_, row)| row.total_ns > Some(0));
            rows.map(|(name, row)| (name.replace(';', ":"), row.self_ns)).collect::<Vec<_>>()
        };
        prop_assert_eq!(self_times("out.folded"), self_times("profile.tally"));
    }
}

#[test]
fn folded_stacks_are_sorted_and_may_have_inlined_frames() {
    let folder = Folder::with(&[(
        "profile.tally",
        &profile(&[(vec![3, 4], 1, 5), (vec![3], 1, 2), (vec![], 1, 1)], 1),
    )]);
    assert_eq!(folder.run("tallyprof export --to folded"), "main 1\nmain;f<[u8: 4]>(int, char) 7\n");
    assert!(
        folder
            .run("tallyprof export --to folded --inlines")
            .ends_with("char) 2\nmain;f<[u8: 4]>(int, char);step 5\n")
    );
}

#[test]
fn callgrind_has_costs_by_line_and_counts_by_call() {
    let folder = Folder::with(&[("profile.tally", &profile(&[(vec![1, 1], 3, 50), (vec![], 9, 4)], 6))]);
    let text = folder.run("tallyprof export --to callgrind");
    for part in [
        "events: ns\nsummary: 54\n",
        "fl=(1) left/u.c\nfn=(1) util\n3 50\n",
        "cfi=(1)\ncfn=(1)\ncalls=6 0\n0 50\n",
    ] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
}

#[test]
fn gmon_comes_back_for_every_cpu_with_its_lines() {
    for case in ["x86_64-pie-O2", "x86_64-cxx", "arm-thumb", "powerpc", "s390x", "i686-bsd43"] {
        let folder = Folder::of_case(case);
        folder.run(
            "tallyprof merge gmon.out --exe prog -o made.tally; tallyprof export made.tally --to gmon --exe prog -o back",
        );
        for view in ["functions", "graph", "lines"] {
            let rows = |file| folder.report(&format!("{file} --exe prog --view {view}"))["rows"].clone();
            let (back, original) = (rows("back"), rows("gmon.out"));
            assert_eq!(back.as_array().unwrap().len(), original.as_array().unwrap().len(), "{case}: {view}");
            for (back, original) in back.as_array().unwrap().iter().zip(original.as_array().unwrap()) {
                assert_eq!(
                    (&back["calls"], &back["self_ns"]),
                    (&original["calls"], &original["self_ns"]),
                    "{case}"
                );
            }
        }
    }
}

#[test]
fn gmon_holds_more_than_its_fields_do() {
    let folder = Folder::of_case(FIXED_CASE);
    folder.write("big", overflowing_gmon());
    folder.run("tallyprof export big big big --to gmon --exe prog -o back");
    let ns = Some(2_100_000_000_000);
    assert_eq!(
        folder.functions("back --exe prog")["leaf"],
        Row { calls: Some(3 * 4_294_967_301), self_ns: ns, total_ns: ns }
    );
}

#[test]
fn nothing_is_destroyed_and_nothing_is_guessed() {
    let folder = Folder::of_case(FIXED_CASE);
    folder.run("tallyprof merge gmon.out --exe prog -o profile.tally; cp gmon.out kept");
    folder.says("tallyprof export gmon.out --exe prog --to gmon -o ./gmon.out", 1, "would destroy");
    folder.says("tallyprof export gmon.out --exe prog --to gmon -o prog", 1, "would destroy");
    folder.says("tallyprof export gmon.out --exe prog --to pprof -o profile.tally", 1, "would destroy");
    folder.says("tallyprof export --to gmon -o gmon.out", 1, "--exe");
    folder.says(
        "tallyprof export --to gmon --exe \"$TESTS\"/foreign/corpus/i686/prog -o gmon.out",
        1,
        "is not in the profile",
    );
    folder.says("tallyprof export --to pprof -o nowhere/out", 1, "cannot write nowhere/out");
    folder.says("tallyprof export --to pprof -o /dev/full", 1, "No space left");
    folder.says("tallyprof export --to pprof --inlines", 2, "--inlines");
    folder.run("cmp gmon.out kept");
}

#[test]
fn an_export_of_stacks_from_a_file_without_any_says_what_it_lacks() {
    let folder = Folder::of_case("x86_64-pie-O0");
    folder.says("tallyprof export gmon.out --exe prog --to pprof -o out.pb", 0, "holds self time alone");
    folder.says("tallyprof report out.pb", 0, "holds self time alone");
}
