//! `tallyprof gprof` against GNU gprof's stored answers, and where those are wrong.

use super::by_hand::{FIB, HEAVY, LEAF, MAIN, arc, blocks, gmon, histogram, overflowing_gmon, samples};
use super::support::{FIXED_CASE, cases, flat_rows, unnumbered};
use crate::harness::Folder;

/// The name, self seconds and calls of each row of the flat profile.
#[track_caller]
fn flat(folder: &Folder, arguments: &str) -> String {
    let rows = flat_rows(&folder.run(&format!("tallyprof gprof -b -p {arguments}")));
    let described = rows.iter().map(|row| format!("{} {} {}", row.name, row.seconds, row.calls.unwrap_or(0)));
    described.collect::<Vec<_>>().join(", ")
}

/// The names of the entries of the call graph.
#[track_caller]
fn entries(folder: &Folder, options: &str) -> String {
    let graph = folder.run(&format!("tallyprof gprof -b {options} prog gmon.out"));
    let primary = graph.lines().filter(|line| line.starts_with('['));
    primary.map(|line| line[45..].split(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_listing_of_the_corpus_is_gnus() {
    for case in cases().iter().filter(|case| !case.ends_with("O2")) {
        let folder = Folder::of_case(case);
        let flat = folder.exits("tallyprof gprof -b -p prog", 0);
        assert_eq!((flat.stdout, flat.stderr), (folder.read("flat.txt"), String::new()), "{case}");
        assert_eq!(
            unnumbered(&folder.run("tallyprof gprof -b -q prog")),
            unnumbered(&folder.read("graph.txt")),
            "{case}"
        );
    }
}

#[test]
fn clones_keep_their_own_calls_and_time() {
    for case in ["x86_64-pie-O2", "x86_64-nopie-O2"] {
        let folder = Folder::of_case(case);
        let rows = flat_rows(&folder.run("tallyprof gprof -b -p prog"));
        assert!(rows.is_sorted_by(|a, b| a.seconds >= b.seconds));
        let written = rows
            .iter()
            .map(|row| format!("{}\t{}\t{:.0}", row.name, row.calls.unwrap(), row.seconds * 100.0));
        let mut written: Vec<_> = written.collect();
        written.sort();
        assert_eq!(written, folder.read("right.tsv").lines().skip(1).collect::<Vec<_>>());
    }
}

#[test]
fn several_files_and_their_sum_give_gnus_listing() {
    let folder = Folder::of_case("x86_64-sum3");
    assert_eq!(folder.run("tallyprof gprof -bp prog run1.gmon run2.gmon run3.gmon"), folder.read("flat.txt"));
    assert_eq!(
        folder.run("tallyprof gprof -s prog run1.gmon run2.gmon; tallyprof gprof -s prog gmon.sum run3.gmon"),
        ""
    );
    assert_eq!(folder.run("tallyprof gprof -bp prog gmon.sum"), folder.read("flat.txt"));
    for case in ["powerpc-bsd44", "s390x", "arm-thumb"] {
        let folder = Folder::of_case(case);
        assert_eq!(
            folder.run("tallyprof gprof -s prog; tallyprof gprof -bp prog gmon.sum"),
            folder.read("flat.txt")
        );
    }
}

#[test]
fn a_sum_does_not_wrap() {
    let folder = Folder::of_case(FIXED_CASE);
    folder.write("big", overflowing_gmon());
    folder.run("tallyprof gprof -s prog big big");
    assert_eq!(flat(&folder, "prog gmon.sum"), "leaf 1400 8589934602");
}

#[test]
fn records_that_gnu_gprof_misreads_or_refuses_are_read() {
    let folder = Folder::of_case(FIXED_CASE);
    let in_leaf = LEAF + 10;
    for (records, expected) in [
        (vec![samples(FIB + 10, 200), samples(LEAF, 100)], "fib 2 0, leaf 1 0"),
        (vec![samples(LEAF, 100), histogram(LEAF, 2, 1000, &[1000])], "leaf 2 0"),
        (vec![histogram(in_leaf, 1, 100, &[100, 0, 0, 50])], "leaf 1.5 0"),
        (vec![histogram(LEAF, 2, 100, &[1, 2]), histogram(LEAF + 2, 4, 100, &[4, 8])], "leaf 0.15 0"),
        (vec![samples(LEAF, 100), arc(0, LEAF, 5)], "leaf 1 5"),
        (vec![samples(LEAF, 100), samples(16, 50)], "leaf 1 0, [unknown] 0.5 0"),
        (vec![samples(0x40_1030, 100)], "__stack_chk_fail@plt 1 0"),
    ] {
        folder.write("made", gmon(&records));
        assert_eq!(flat(&folder, "prog made"), expected);
    }
    folder.write("coarse", gmon(&[histogram(LEAF, 160, 100, &[100])]));
    folder.says("tallyprof gprof prog coarse", 0, "wide bins that hold several functions");
}

#[test]
fn basic_blocks_are_listed_and_summed() {
    let folder = Folder::of_case(FIXED_CASE);
    folder.write("made", gmon(&[blocks(&[[LEAF + 20, 42]]), arc(MAIN, HEAVY, 3), blocks(&[[LEAF + 20, 8]])]));
    let expected = format!(
        "calls.c:12: (leaf:{:#x}) 100 executions\ncalls.c:13: (heavy:{HEAVY:#x}) 6 executions\n",
        LEAF + 20
    );
    assert_eq!(
        folder.run("tallyprof gprof -s prog made made; tallyprof gprof -l -C prog gmon.sum"),
        expected
    );
    folder.says("tallyprof gprof prog made", 0, "-l -C lists them");
}

#[test]
fn lines_get_rows_of_their_own() {
    let rows = flat(&Folder::of_case("x86_64-pie-O0"), "-l -pfib -P12 prog");
    assert_eq!(rows, "fib (calls.c:19 @ 12f7) 0.06 0, fib (calls.c:18 @ 12e5) 0 1973");
}

#[test]
fn symspecs_choose_rows_entries_and_arcs() {
    let folder = Folder::of_case("x86_64-pie-O0");
    assert_eq!(flat(&folder, "-pcalls.c:light --flat=12 prog"), "leaf 0.07 1059, light 0.03 1000");
    assert_eq!(flat(&folder, "-pleaf -k light/leaf prog"), "leaf 0.07 59");
    assert_eq!(flat(&folder, "-a -pheavy prog"), "heavy 0.1 1007");
    assert_eq!(flat(&folder, "-z -pnever_called prog"), "never_called 0 0");
    assert_eq!(entries(&folder, "-qlight"), "light leaf");
    assert_eq!(entries(&folder, "-f dispatch -e op_add"), "dispatch op_xor op_mul");
    assert!(folder.run("tallyprof gprof -bq -E light prog").contains("for 2.54% of 0.39 seconds"));
    assert!(folder.run("tallyprof gprof -bq -F light prog").contains("for 10.39% of 0.10 seconds"));
    folder.says("tallyprof gprof -pnothing prog", 0, "no symbol matches nothing");
}

#[test]
fn names_may_stay_mangled() {
    let folder = Folder::of_case("x86_64-cxx");
    assert_eq!(flat(&folder, "--no-demangle -p_Z5scalei prog"), "_Z5scalei 0.04 4");
    assert_eq!(flat(&folder, "'-pgeo::Disc::area() const' prog"), "geo::Disc::area() const 0.09 30");
}

#[test]
fn it_answers_to_gprofs_name_and_defaults() {
    let folder = Folder::of_case("riscv64");
    folder.run("ln -s \"$(command -v tallyprof)\" gprof; ln -s gprof riscv64-linux-gnu-gprof; mv prog a.out");
    assert_eq!(folder.run("./gprof -b -Q"), folder.read("flat.txt"));
    assert_eq!(
        folder.run("cat gmon.out | ./riscv64-linux-gnu-gprof a.out /dev/stdin -p -b"),
        folder.read("flat.txt")
    );
    let parts: Vec<_> = folder.run("./gprof").split("\x0c\n").map(str::to_owned).collect();
    assert!(
        parts[0].contains("\n\n % time")
            && parts[1].contains("explanation follows")
            && parts[2].starts_with("Index")
    );
}

#[test]
fn an_option_that_we_lack_is_refused_by_name() {
    let folder = Folder::of_case("i686");
    for option in
        ["-A", "-c", "-T", "-O", "--static-call-graph", "--traditional", "--demangle=java", "--nonsense"]
    {
        folder.says(
            &format!("tallyprof gprof -b {option} prog"),
            2,
            &format!("the option {option} is not supported"),
        );
    }
    folder.says("tallyprof gprof --no prog", 2, "--no is ambiguous");
    folder.says("tallyprof gprof --brief=yes prog", 2, "--brief");
    folder.says("tallyprof gprof -k main prog", 2, "CALLER/CALLEE");
    folder.says("tallyprof gprof gone", 1, "cannot read gone");
}

#[test]
fn a_profile_of_a_gmon_file_lists_the_same_calls_and_times() {
    let folder = Folder::of_case("x86_64-fortran");
    folder.run("tallyprof merge gmon.out --exe prog -o made.tally");
    let expected = "rod::relax 0.44 240, energy_ 0.13 40, rod::refine 0 40, step.0 0 40, MAIN__ 0 1";
    assert_eq!(flat(&folder, "made.tally"), expected);
    assert_eq!(flat(&folder, "prog made.tally"), expected);
    assert!(
        folder
            .run("tallyprof gprof -bq made.tally")
            .contains("0.37    0.00     200/240         rod::refine [")
    );
    assert_eq!(
        flat(&folder, "-l made.tally").matches("(heat.f90:").count(),
        flat(&folder, "-l made.tally").split(", ").count()
    );
    folder.says("tallyprof gprof -a made.tally", 1, "-a needs a gmon.out");
}

#[test]
fn with_stacks_the_time_of_a_call_is_measured() {
    let folder =
        Folder::with(&[("stacks", b"main;cheap;work 1\nmain;costly;work 60\nmain;costly;work;inner 39\n")]);
    folder.run("tallyprof merge stacks --folded-unit 1s -o made.tally");
    let graph = folder.run("tallyprof gprof -bq made.tally");
    let lines: Vec<_> = graph.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()).collect();
    let work = lines.iter().position(|words| words.len() == 6 && words[4] == "work").unwrap();
    let callers = [&lines[work - 2], &lines[work - 1]].map(|words| [words[0], words[1], words[3]]);
    assert_eq!(callers, [["1.00", "0.00", "cheap"], ["60.00", "39.00", "costly"]]);
}
